"""Legal but extreme data and parameters leave the autoencoders able to learn."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from subjects import (
    CHUNK,
    assert_same_future,
    blobs,
    is_autoencoder,
    learner_of,
    make,
    teach_in_calls,
)
from subjects import subjects as all_subjects

from skdeepstream import MIDAEClassifier, RADAEClassifier, SDAEClassifier

pytestmark = pytest.mark.filterwarnings("error")

X, y = blobs(400)
X_TEST, Y_TEST = blobs(200, seed=1)
each_call_size = pytest.mark.parametrize("size", [1, 100])


def learned(X, size, **params):
    return teach_in_calls(make(SDAEClassifier, chunk_size=100, **params), X, y[: len(X)], size)


def assert_sound(model):
    for network in learner_of(model).experts.networks:
        assert np.isfinite(network.versions).all()
    assert np.isfinite(model.history_["reconstruction_loss"]).all()


@each_call_size
@pytest.mark.parametrize(
    ("scale", "offset"), [(1e-30, 0), (1e30, 0), (1e-280, 0), (1e299, 0), (1, 1.7e9), (1e6, 1.7e18)]
)
def test_units_make_no_difference(scale, offset, size):
    model, plain = learned(X[:150] * scale + offset, size), learned(X[:150], size)
    gaps = np.abs(model.predict_proba(X_TEST * scale + offset) - plain.predict_proba(X_TEST))
    # Training magnifies rounding, which shows in a few rows on the border between two classes.
    assert np.quantile(gaps, 0.98) < 0.05
    assert gaps.mean() < 0.005


@each_call_size
def test_units_at_the_end_of_float64(size):
    model = learned(X * 1e300, size)
    assert model.score(X_TEST * 1e300, Y_TEST) > 0.9
    assert_sound(model.partial_fit(X * 1e307, y))


@each_call_size
@pytest.mark.parametrize("row", [0, 1, 150])
@pytest.mark.parametrize("value", [-9999, 1e30, -1.7e308])
def test_a_wild_row(value, row, size):
    wild = X.copy()
    wild[row] = value
    model = learned(wild, size)
    assert model.score(X_TEST, Y_TEST) > 0.9
    assert_sound(model)


@pytest.mark.parametrize("size", [4, 200])
@pytest.mark.parametrize("value", [999, -9999])
def test_a_wild_first_row_of_a_wide_table(value, size):
    """Wide tables are scaled over a long horizon, so the row would not soon be forgotten."""
    wild = np.tile(X[:200], 40)
    wild[0] = value
    model = learned(wild, size, hidden_layer_sizes=32)
    assert model.score(np.tile(X_TEST, 40), Y_TEST) > 0.9
    assert (learner_of(model).outline(np.tile(X_TEST, 40)).std(axis=0) > 0.1).all()


@each_call_size
@pytest.mark.parametrize("asleep", [0, np.nan, 1e9])
def test_columns_that_wake_late_are_learned(asleep, size):
    late = X * 1e-6
    late[:150, :3] = asleep  # the only columns that tell the classes apart
    model = learned(late, size)
    teach_in_calls(model, X * 1e-6, y, 100)
    assert model.score(X_TEST * 1e-6, Y_TEST) > 0.9


@each_call_size
def test_useless_columns_do_no_harm(size):
    def padded(X, first_row):
        time = 1.7e9 + np.arange(first_row, first_row + len(X))
        return np.column_stack([X, np.full((len(X), 3), [np.nan, 0, 1e-320]), time])

    model = learned(padded(X, 0), size)
    assert model.score(padded(X_TEST, len(X)), Y_TEST) > 0.9
    assert_sound(model)


def test_rows_with_no_values_teach_the_commonest_class():
    model = make(SDAEClassifier).partial_fit(np.full((200, 2), np.nan), np.arange(200) % 5 > 0)
    assert model.predict([[np.nan, np.nan], [1.0, 2.0]]).all()


@pytest.mark.parametrize("class_weight", [None, "balanced", {0: 1e300, 1: 1e300, 2: 1e300}])
@pytest.mark.parametrize("weight", [1e-300, 1e300, 1.7e308])
def test_only_the_ratios_of_weights_matter(weight, class_weight):
    model, plain = (make(SDAEClassifier, class_weight=class_weight) for _ in range(2))
    model.partial_fit(X[:100], y[:100], sample_weight=np.full(100, weight))
    assert_allclose(model.components_, plain.partial_fit(X[:100], y[:100]).components_, atol=1e-3)


def test_weights_that_span_all_of_float64():
    weights = 10.0 ** np.random.default_rng(0).uniform(-320, 308, len(y))
    model = make(RADAEClassifier).partial_fit(X, y, sample_weight=weights)
    assert np.isfinite(model.predict_proba(X)).all()
    assert_sound(model)


@pytest.mark.parametrize("class_weight", [{1: 9}, "balanced"])
def test_a_heavier_class_is_predicted_more(class_weight):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(1000, 3)), (rng.random(1000) < 0.1).astype(int)
    plain, heavier = (
        make(SDAEClassifier, class_weight=each).partial_fit(X, y).predict_proba(X)[:, 1].mean()
        for each in (None, class_weight)
    )
    assert plain == pytest.approx(0.1, abs=0.07)
    assert heavier == pytest.approx(0.5, abs=0.2)


ODD_PARAMETERS = [
    {"chunk_size": 1},
    {"chunk_size": 2, "pool_size": 1},
    {"chunk_size": 10**12, "pool_size": 10**12},
    {"pool_size": 7},
    {"pool_size": 7, "similarity_threshold": 1.0},
    {"similarity_threshold": 0.0},
    {"hidden_layer_sizes": 1},
    {"hidden_layer_sizes": (1, 1), "max_width": 1},
    {"hidden_layer_sizes": np.array([30, 2]), "max_width": 5},
    {"batch_size": 1},
    {"batch_size": 10 * CHUNK},
    {"diverse_share": 0},
    {"diverse_share": 1},
    {"replay_rows": 0},
    {"replay_rows": 1},
    {"max_waiting": 5 * CHUNK},
    {"readout_window": 0},
    {"readout_window": 1, "max_waiting": 0},
    {"action_rows": 0, "max_history": 1, "max_observations": 1, "warm_up": (0, 0)},
    {"averaging_rows": 0, "reconstruction_weight": 0, "self_training": 0},
    {"corruption": 0.999, "reconstruction_share": 1e-9},
    {"pretrain_rows": 3 * CHUNK, "hidden_layer_sizes": (5, 4, 3), "solver": "adam"},
    {"resize_step": 1, "epsilon": 1, "merge_ratio": 100, "activation": "identity"},
    {"chunk_size": np.int8(100), "learning_rate_init": np.float32(0.01), "shuffle": np.True_},
]


@pytest.mark.parametrize("cls", [MIDAEClassifier, RADAEClassifier])
@pytest.mark.parametrize("params", ODD_PARAMETERS, ids=str)
def test_odd_parameters(cls, params):
    model = make(cls, "deep", **{"hidden_layer_sizes": (24,)} | params)
    n_rows = 40 if model.chunk_size < 5 else 260
    model.partial_fit_unlabeled(X[:3])
    for part in np.split(np.arange(n_rows), [1, 2, 9, n_rows - 3, n_rows - 2]):
        model.partial_fit(X[part], y[part])
    model.partial_fit_unlabeled(X[:9])
    assert model.n_samples_seen_ == n_rows + 12
    assert len(model.history_["error"]) == min(n_rows // int(model.chunk_size), model.max_history)
    assert model.score(X_TEST, Y_TEST) > 0.5  # chance is a third
    assert_sound(model)


@pytest.mark.parametrize("estimator", all_subjects(is_autoencoder, ["default"]))
def test_a_single_column(estimator):
    model = make(type(estimator)).fit(X[:, :1], y == 0)
    assert model.score(X_TEST[:, :1], Y_TEST == 0) > 0.9


def test_setting_a_parameter_to_the_value_it_has_changes_nothing():
    model, twin = learned(X[:310], 100), learned(X[:310], 100)
    assert_same_future(model.set_params(diverse_share=np.float64(model.diverse_share)), twin)
