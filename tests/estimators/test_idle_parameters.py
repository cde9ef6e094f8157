"""A parameter that was set and does nothing warns once, and truly does nothing."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import load_iris

import skdeepstream as sk

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

X, y = (np.tile(part.T, 2).T[np.arange(300) * 67 % 300] for part in load_iris(return_X_y=True))
SMALL = {"hidden_layer_sizes": 8, "random_state": 0}


def grow(observation):
    return "increment", 1


Q_LEARNING = {
    "discount": 0.9,  # the paper's value, but not brought by from_paper
    "epsilon": 0.9,
    "epsilon_half_life": 1,
    "max_observations": 2,
    "q_learning_rate": 0.1,
    "refit_interval": 1,
    "reward": "accuracy",
    "state_space": 2,
}
RESIZING = {"max_width": 4, "merge_by": "weights", "resize_step": 1.0, "width_price": 99.0}
CASES = [
    (sk.SDAEClassifier, {"loss": "binary"}, {"label_smoothing": 0.3}),
    (sk.SDAEClassifier, {"readout_window": 0}, {"max_waiting": 5}),
    (sk.SDAEClassifier, {"replay_rows": 0}, {"diverse_share": 1.0}),
    (sk.MIDAEClassifier, {"merge_ratio": 0, "pool_size": 20}, {"merge_by": "weights"}),
    (sk.RADAEClassifier, {"policy": "pool"}, Q_LEARNING | RESIZING),
    (sk.RADAEClassifier, {"policy": "random"}, Q_LEARNING | {"width_price": 99.0}),
    (sk.RADAEClassifier, {"policy": grow}, Q_LEARNING | {"resize_step": 1.0, "warm_up": (9, 9)}),
    (sk.RADAEClassifier, {"epsilon": 0}, {"epsilon_half_life": 1}),
    (sk.RADAERegressor, {"policy": "pool"}, {"max_width": 4}),
    (sk.AdaptiveDBNClassifier, {}, {"solver": "irprop+", "n_solver_iter": 2}),
    (sk.AdaptiveDBNClassifier, {"memory": "single", "n_solver_iter": 3}, {"mixture_weight": 0.1}),
    (sk.AdaptiveDBNClassifier, {"n_components": 0}, {"component_rank": 1}),
]


def learned(model):
    for start in range(0, len(y), 25):
        model.partial_fit(X[start : start + 25], y[start : start + 25])
    return getattr(model, "predict_proba", model.predict)(X)


@pytest.mark.parametrize(("cls", "causes", "idle"), CASES)
def test_each_warns_once_at_the_callers_line_and_changes_nothing(cls, causes, idle):
    shared = SMALL | causes | {"chunk_size": 25}
    model = cls(**shared, **idle)
    with pytest.warns(UserWarning, match="has no effect") as caught:
        answers = learned(model)
    assert sorted(str(warning.message).split("=")[0] for warning in caught) == sorted(idle)
    assert {warning.filename for warning in caught} == {__file__}
    assert_array_equal(answers, learned(cls(**shared)))
    model.set_params(max_iter=1).fit(X, y)
    assert b"_warned" not in pickle.dumps(model)


@pytest.mark.parametrize("cls", [sk.DBNClassifier, sk.DeepBeliefNetwork])
def test_the_static_networks_warn_too(cls):
    with pytest.warns(UserWarning, match="component_rank=2 .* while n_components=0"):
        cls(**SMALL, n_components=0, component_rank=2, max_iter=1).fit(X, y)


def test_a_change_in_mid_stream_warns():
    model = sk.RADAEClassifier(**SMALL, epsilon=0.5).partial_fit(X, y)
    with pytest.warns(UserWarning, match="epsilon=0.5 .* while policy='pool'"):
        model.set_params(policy="pool").partial_fit(X, y)


def test_of_the_papers_values_only_those_that_the_user_set_warn():
    sk.RADAEClassifier.from_paper(**SMALL, policy="pool").partial_fit(X, y)
    with pytest.warns(UserWarning, match="discount=0.5") as caught:
        sk.RADAEClassifier.from_paper(**SMALL, policy="pool", discount=0.5).partial_fit(X, y)
    assert len(caught) == 1
