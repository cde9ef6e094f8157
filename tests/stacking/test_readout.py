"""What the read-out adds to a model, and the errors that a model records of itself."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import is_classifier
from subjects import CHUNK, blobs, is_autoencoder, make, subjects

from skdeepstream import SDAEClassifier


def test_labels_that_come_in_runs_are_predicted_from_their_order():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(600, 3)), np.arange(600) // 25 % 3
    model = make(SDAEClassifier, chunk_size=300, learning_rate_init=1e-9)
    for row in range(600):
        model.partial_fit(X[row : row + 1], y[row : row + 1])
    assert model.history_["error"][-1] < 0.1


@pytest.mark.parametrize("estimator", subjects(lambda e: is_autoencoder(e) and is_classifier(e)))
def test_the_recorded_error_is_that_of_a_test_then_train_loop(estimator):
    """Rows that wait, and are scored later, are scored as ``predict`` scored them."""
    rng = np.random.default_rng(0)
    X, y = blobs(14 * CHUNK)
    X += 3 * rng.normal(size=X.shape)  # so that many rows are near a boundary
    y[10 * CHUNK + 7 :: 9] = 3
    model, missed, start = make(type(estimator), **estimator.get_params()), [], 0
    while start < len(y):
        size = min(rng.choice([1, 1, 2, 5]) if start > 6 * CHUNK else 20, CHUNK - start % CHUNK)
        rows, labels = X[start : start + size], y[start : start + size]
        missed.extend(model.predict(rows) != labels if start else [True] * size)
        model.partial_fit(rows, labels)
        if rng.random() < 0.1:
            model.partial_fit_unlabeled(X[rng.integers(len(X), size=30)])
        start += size
    assert_allclose(model.history_["error"], np.reshape(missed, (-1, CHUNK)).mean(axis=1))
