"""The default classifier learns the real stream that comes with the tests."""

from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import log_loss
from streaming import answers

from skdeepstream import RADAEClassifier

pd = pytest.importorskip("pandas")

FLIGHTS = Path(__file__).parents[1] / "streams" / "flights.csv.gz"
UNSCORED = 500
# Release 0.2.0's log loss, as the mean of seeds 0 to 2 (0.4739, 0.4743 and 0.4711).
RELEASED = 0.4731


def test_late_flights_are_predicted_better_than_by_the_prior_and_as_well_as_released():
    X = pd.read_csv(FLIGHTS, parse_dates=["departure"])
    y = X.pop("y").to_numpy()
    prior = np.repeat([y[:start].mean() for start in range(UNSCORED, len(y), 100)], 100)

    def loss(seed):
        model = RADAEClassifier(random_state=seed)
        return log_loss(y[UNSCORED:], answers(model, model.predict_proba, X, y, first=UNSCORED))

    ours = np.mean([loss(seed) for seed in range(3)])
    assert ours < 0.95 * log_loss(y[UNSCORED:], prior)
    assert ours <= 1.01 * RELEASED
