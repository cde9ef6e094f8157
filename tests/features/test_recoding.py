"""New statistics change the coding of the columns, and not what a model has learned."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from subjects import learner_of, teach_in_calls

from skdeepstream import RADAERegressor, SDAEClassifier
from skdeepstream._data.rows import Rows
from skdeepstream._state.parts import duplicate

RNG = np.random.default_rng(0)
X = RNG.normal(size=(1500, 3))
Y = X[:, 0] + np.abs(X[:, 1]) - 0.8


def change_in_outputs(model, sample, n_learned):
    """That of every expert on ``sample`` when it is recoded by it, as a share of their size."""
    experts = duplicate(learner_of(model).experts)
    before = experts.opinions_on(experts.encoder.encode(Rows(sample))).outputs
    with np.errstate(all="ignore"):
        experts.refit(sample, n_learned)
    return np.std(
        experts.opinions_on(experts.encoder.encode(Rows(sample))).outputs - before
    ) / np.std(before)


@pytest.mark.parametrize(
    "model",
    [
        pytest.param(SDAEClassifier(16, random_state=0), id="bins"),
        pytest.param(SDAEClassifier((16, 8), scaling="running", random_state=0), id="scaled"),
        pytest.param(RADAERegressor(16, random_state=0), id="regressor"),
    ],
)
def test_recoding_keeps_the_function(model):
    model = teach_in_calls(clone(model), X, Y > 0 if hasattr(model, "predict_proba") else Y, 250)
    with_gaps = np.where(RNG.random(X.shape) < 0.1, np.nan, X)
    for sample in (X / 2 + 1, X * [1.3, 0.4, 1] - 0.5, with_gaps):
        assert change_in_outputs(model, sample, len(X)) < 0.07
    # A model that has learned nothing is not converted, which shows what is at stake.
    assert change_in_outputs(model, X / 2 + 1, 0) > 0.3


@pytest.mark.parametrize(("scale", "offset"), [(1, 100), (1000, 0), (0.01, 0), (1e-9, 3)])
def test_a_change_of_units_is_followed(scale, offset):
    model, moved = SDAEClassifier(8, pool_size=1000, random_state=0), X * scale + offset
    for rows in (X, moved):
        teach_in_calls(model, rows, Y > 0, 250)
    scaled = learner_of(model).outline(moved)
    assert_allclose(scaled.mean(axis=0), 0, atol=0.25)
    assert_allclose(scaled.std(axis=0), 1, atol=0.7)


def test_a_wide_table_follows_a_jump_to_a_new_level():
    rng, model = np.random.default_rng(0), SDAEClassifier(8, batch_size=100, random_state=0)
    for level in [0] * 20 + [2000] * 3:
        rows = level + rng.normal(size=(500, 70))
        model.partial_fit(rows, rows[:, 0] > level)
    scaled = learner_of(model).outline(rows)
    assert np.abs(scaled).max() < 5  # none is clipped, though the old rows still pull the centre
    assert scaled.std(axis=0).min() > 0.15
