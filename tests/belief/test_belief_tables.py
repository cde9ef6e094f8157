"""The belief models on awkward tables, and along chains of regeneration."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import load_digits, make_blobs

from skdeepstream import AdaptiveDBNClassifier, DBNClassifier, DeepBeliefNetwork

X, Y = load_digits(return_X_y=True)
SMALL = {"n_components": 4, "component_rank": 4, "n_epochs": 2, "random_state": 0}
CLASSIFIERS = [AdaptiveDBNClassifier(8, max_iter=1, **SMALL), DBNClassifier(32, **SMALL)]


@pytest.mark.parametrize("estimator", CLASSIFIERS, ids=["adaptive", "static"])
@pytest.mark.parametrize(("share", "sentinel"), [(0.01, -9999), (0.05, -9999), (0.05, 1e30)])
def test_sentinels_cost_no_more_than_missing_values(estimator, share, sentinel):
    holes = np.random.default_rng(0).random(X.shape) < share

    def score(value):
        rows = np.where(holes, value, X)
        model = clone(estimator).set_params(n_bins=1).fit(rows[:1000], Y[:1000])
        return model.score(rows[1000:], Y[1000:])

    assert score(sentinel) > score(np.nan) - 0.02


def test_flags_are_not_taken_for_sentinels():
    y = np.arange(300) % 3
    rows = np.c_[9999.0 * np.eye(3)[y, 1:], np.random.default_rng(0).normal(size=(300, 2))]
    assert clone(CLASSIFIERS[0]).fit(rows, y).score(rows, y) == 1


@pytest.mark.parametrize("estimator", CLASSIFIERS, ids=["adaptive", "static"])
@pytest.mark.parametrize("scale", [1, 7e9])
def test_rounding_error_is_not_spread(estimator, scale):
    useful, y = make_blobs(600, 4, cluster_std=4, random_state=0)
    odd = np.random.default_rng(0).random((600, 4)) < 0.01
    exact = np.c_[useful, np.full((600, 4), 0.3 * scale)]
    rounded = np.c_[useful, np.where(odd, 0.1 + 0.2, 0.3) * scale]
    expected = clone(estimator).fit(exact, y).predict_proba(exact)
    model = clone(estimator).fit(rounded, y)
    assert_allclose(model.predict_proba(rounded.astype(np.float32)), expected, atol=1e-3)


def test_fitting_does_not_memorise_wrong_labels():
    rng = np.random.default_rng(0)
    rows, y = make_blobs(2000, 10, cluster_std=7, random_state=0)
    noisy = np.where(rng.random(1000) < 0.3, (y[:1000] + rng.integers(1, 3, 1000)) % 3, y[:1000])

    def score(model):
        return model.set_params(random_state=0).fit(rows[:1000], noisy).score(rows[1000:], y[1000:])

    assert score(AdaptiveDBNClassifier()) > score(AdaptiveDBNClassifier(max_iter=1)) - 0.02
    static = DBNClassifier(64, n_epochs=10)
    assert score(static) > score(clone(static).set_params(early_stopping=False)) + 0.05


@pytest.mark.parametrize("seed", [None, 5])
@pytest.mark.parametrize("kind", [DeepBeliefNetwork, DBNClassifier])
def test_each_generation_of_a_chain_has_its_own_noise(kind, seed):
    # At this rate the weights stay the noise that they start from.
    first = kind(8, max_iter=1, learning_rate_init=1e-9, n_components=1, n_bins=1, random_state=0)
    second = first.fit(X[:50], Y[:50]).regenerate(50, seed)
    third = second.regenerate(50, seed)
    assert_array_equal(third.components_, second.regenerate(50, seed).components_)
    chain = [second, third, third.regenerate(50, seed)]
    correlations = np.corrcoef([model.components_.ravel() for model in chain])
    assert abs(correlations - np.eye(3)).max() < 0.2
