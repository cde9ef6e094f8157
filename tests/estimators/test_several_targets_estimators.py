"""A ``y`` of shape (n, k): several numbers in the regressor, or several 0/1 labels."""

import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import r2_score
from streaming import taught

from skdeepstream import (
    AdaptiveDBNClassifier,
    MIDAEClassifier,
    RADAEClassifier,
    RADAERegressor,
    SDAEClassifier,
)

CLASSIFIERS = [SDAEClassifier, MIDAEClassifier, RADAEClassifier]
N_LEARNED, N_NEW = 2000, 1000


def stream(kind):
    """Rows and three targets to learn, and then new ones."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(N_LEARNED + N_NEW, 4))
    signals = np.column_stack([X[:, 0], X[:, 1] - X[:, 0], X[:, 2]])
    if kind is RADAERegressor:
        y = (signals + [0, 0, 20] + 0.1 * rng.normal(size=signals.shape)) * [1e-3, 1, 1e6]
    else:
        y = (signals > [0, -0.5, 1]).astype(int)
    return X[:N_LEARNED], y[:N_LEARNED], X[N_LEARNED:], y[N_LEARNED:]


def outputs(model, X):
    return model.predict(X) if isinstance(model, RADAERegressor) else model.predict_proba(X)


def assert_each_target_is_learned(model, X, y):
    predictions = model.predict(X)
    assert predictions.shape == y.shape
    if isinstance(model, RADAERegressor):
        assert r2_score(y, predictions, multioutput="raw_values").min() > 0.95
    else:
        assert np.mean(predictions == y, axis=0).min() > 0.93


@pytest.fixture(scope="module")
def learned():
    """Gives a copy of the model of a kind that has learned its stream."""
    models = {}

    def of(kind):
        if kind not in models:
            models[kind] = taught(kind(random_state=0), *stream(kind)[:2])
        return copy.deepcopy(models[kind])

    return of


each_classifier = pytest.mark.parametrize("kind", CLASSIFIERS)
each_kind = pytest.mark.parametrize("kind", [*CLASSIFIERS, RADAERegressor])
each_task = pytest.mark.parametrize("kind", [RADAEClassifier, RADAERegressor])


@each_kind
def test_each_target_is_learned_whatever_its_scale_or_rate(learned, kind):
    assert_each_target_is_learned(learned(kind), *stream(kind)[2:])


@each_task
def test_fit_learns_several_targets(kind):
    X, y, X_new, y_new = stream(kind)
    assert_each_target_is_learned(kind(max_iter=2, random_state=0).fit(X, y), X_new, y_new)


@each_task
def test_several_targets_can_come_one_row_at_a_time(kind):
    X, y, X_new, _ = stream(kind)
    model = taught(kind(random_state=0), X[:50], y[:50], size=1)
    assert outputs(model, X_new[:1]).shape == (1, 3)
    assert np.isfinite(outputs(model, X_new)).all()


def test_each_number_has_quantiles_of_its_own(learned):
    _, _, X, y = stream(RADAERegressor)
    model = learned(RADAERegressor)
    quantiles = model.predict_quantiles(X, [0.05, 0.25, 0.5, 0.95])
    assert quantiles.shape == (N_NEW, 3, 4)
    assert np.all(np.diff(quantiles, axis=2) >= 0)
    low, high = quantiles[..., 0], quantiles[..., -1]
    assert_allclose(np.mean((low <= y) & (y <= high), axis=0), 0.9, atol=0.08)
    assert_allclose(model.predict_interval(X, 0.9), np.stack([low, high], axis=2), rtol=1e-5)


@each_classifier
def test_each_label_has_a_probability_of_its_own(learned, kind):
    _, _, X, y = stream(kind)
    model = learned(kind)
    probabilities = model.predict_proba(X)
    assert probabilities.shape == y.shape
    assert np.all((probabilities >= 0) & (probabilities <= 1))
    assert_allclose(probabilities.mean(axis=0), y.mean(axis=0), atol=0.04)
    assert_array_equal(model.predict(X), probabilities > 0.5)
    assert_allclose(np.exp(model.predict_log_proba(X)), probabilities, atol=1e-6)


@each_kind
def test_targets_are_learned_from_the_cells_that_are_known(kind):
    X, y, X_new, y_new = stream(kind)
    y = np.where(np.random.default_rng(1).random(y.shape) < 0.4, np.nan, y)
    y[:200, 2] = np.nan  # one target is not known at all in the first calls
    assert_each_target_is_learned(taught(kind(random_state=0), X, y), X_new, y_new)


@each_task
def test_a_target_that_is_no_longer_known_is_not_unlearned(learned, kind):
    X, y, X_new, y_new = stream(kind)
    y = y * [1, 1, np.nan]
    assert_each_target_is_learned(taught(learned(kind), X[:1000], y[:1000]), X_new, y_new)


@each_kind
def test_a_snapshot_predicts_several_targets(learned, kind):
    _, _, X, y = stream(kind)
    model = learned(kind)
    assert_array_equal(outputs(model.snapshot(), X), outputs(model, X))
    assert_each_target_is_learned(model.snapshot(keep_rows=False), X, y)


@each_kind
def test_a_pickled_model_goes_on_as_the_original_does(learned, kind):
    _, _, X, y = stream(kind)
    model = learned(kind).partial_fit(X[:3], y[:3])
    opened = pickle.loads(pickle.dumps(model))
    assert_array_equal(outputs(opened, X), outputs(model, X))
    for each in (model, opened):
        taught(each, X[:200], y[:200])
    assert_array_equal(outputs(opened, X), outputs(model, X))


@pytest.mark.parametrize("columns", [0, [0, 1], [0, 1, 2, 0]], ids=["one", "fewer", "more"])
@each_task
def test_another_number_of_targets_is_refused_and_changes_nothing(learned, kind, columns):
    _, _, X, y = stream(kind)
    model = learned(kind)
    before = outputs(model, X)
    with pytest.raises(ValueError, match=r"target|label"):
        model.partial_fit(X[:100], y[:100, columns])
    assert_array_equal(outputs(model, X), before)


@each_task
def test_several_targets_are_refused_after_one_until_fit_starts_afresh(kind):
    X, y, _, _ = stream(kind)
    model = kind(max_iter=1, random_state=0).partial_fit(X[:100], y[:100, 0])
    with pytest.raises(ValueError, match=r"target|label"):
        model.partial_fit(X[:100], y[:100])
    assert model.fit(X[:100], y[:100]).predict(X[:5]).shape == (5, 3)


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_the_adaptive_dbn_refuses_several_labels_and_names_the_cure(method):
    X, y, _, _ = stream(AdaptiveDBNClassifier)
    with pytest.raises(ValueError, match=r"RADAEClassifier|MultiOutputClassifier"):
        getattr(AdaptiveDBNClassifier(random_state=0), method)(X[:100], y[:100])


@each_classifier
def test_forget_is_refused_with_several_labels(learned, kind):
    model = learned(kind)
    with pytest.raises(ValueError, match="forget"):
        model.forget(1)


@pytest.mark.parametrize("class_weight", ["balanced", {0: 1, 1: 3}])
@each_classifier
def test_class_weight_is_refused_with_several_labels(kind, class_weight):
    X, y, _, _ = stream(kind)
    with pytest.raises(ValueError, match="class_weight"):
        kind(class_weight=class_weight, random_state=0).partial_fit(X[:100], y[:100])
