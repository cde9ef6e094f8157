"""The published models and the static belief networks give the results of release 0.2.0.

The files in ``tests/recorded`` hold what ``run`` returned under that release. They are never
regenerated: a difference means that a model has changed, and the model is what must be mended.
The runs are short, so that another processor's rounding stays within the tolerance. That is why
the default belief networks make few passes here: over their full number, rounding grows to 0.1.
"""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits

from skdeepstream import (
    AdaptiveDBNClassifier,
    DBNClassifier,
    DeepBeliefNetwork,
    MIDAEClassifier,
    RADAEClassifier,
    SDAEClassifier,
)

RECORDED = Path(__file__).parents[1] / "recorded"
SEEDS = (0, 1)
PIXELS, DIGITS = load_digits(return_X_y=True)
N_ROWS = 600
HELD_OUT = slice(-20, None)


def in_calls(model, size=50, late_class=False, any_range=False, weighted=False):
    X, y = PIXELS - 3 if any_range else PIXELS / 16, DIGITS
    order = np.arange(N_ROWS)
    if late_class:
        order = order[(y[order] != 4) | (order >= N_ROWS // 2)]
    if any_range:  # and the range widens on the way
        X[N_ROWS // 2 :] *= 1.5
    for start in range(0, len(order), size):
        rows = order[start : start + size]
        weights = {"sample_weight": rows % 4 / 2} if weighted else {}
        model.partial_fit(X[rows], y[rows], **weights)
    return X[HELD_OUT]


def at_once(model, any_range=False, weighted=False):
    X = PIXELS - 3 if any_range else PIXELS / 16
    weights = {"sample_weight": np.arange(200) % 4 / 2} if weighted else {}
    model.fit(X[:200], DIGITS[:200], **weights)
    return X[HELD_OUT]


def paper(kind, **shared):
    return lambda **own: kind.from_paper(**shared | own)


# Steps are larger than the papers', so that short runs learn enough for the outputs to differ.
SMALL = {
    "hidden_layer_sizes": (16,),
    "batch_size": 25,
    "chunk_size": 50,
    "pool_size": 150,
    "learning_rate_init": 1.0,
    "loss": "binary",  # these two are what from_paper() gave when the files were recorded
    "n_steps": 1,
}
sdae = paper(SDAEClassifier, **SMALL)
midae = paper(
    MIDAEClassifier,
    **SMALL | {"pool_size": 30},
    action_rows=40,
    pretrain_rows=100,
    increment_init=5,
    increment_step=3,
)
radae = paper(RADAEClassifier, **SMALL, action_rows=100, warm_up=(2, 8))
RBM = {"hidden_layer_sizes": (12,), "batch_size": 50, "learning_rate_init": 0.3, "init_scale": 0.7}
adaptive = paper(
    AdaptiveDBNClassifier, **RBM, chunk_size=200, n_epochs=2, gibbs_steps=2, n_solver_iter=12
)
classifier = paper(DBNClassifier, **RBM, n_epochs=3, max_iter=12)
network = paper(DeepBeliefNetwork, **RBM, max_iter=3)
TWO = {"hidden_layer_sizes": (16, 8)}

# Each case: what builds the model, its parameters, what teaches it, and that function's options.
CASES = {
    "sdae": (sdae, {}, in_calls, {}),
    "sdae_pretrained_two_layers": (sdae, TWO | {"pretrain_rows": 200}, in_calls, {}),
    "sdae_small_calls": (sdae, {}, in_calls, {"size": 7, "late_class": True}),
    "sdae_any_range_weighted": (sdae, {}, in_calls, {"any_range": True, "weighted": True}),
    "sdae_fit": (sdae, {"max_iter": 2}, at_once, {}),
    "midae": (midae, {"batch_size": 5}, in_calls, {}),
    "midae_two_layers_late_class": (midae, TWO | {"batch_size": 5}, in_calls, {"late_class": True}),
    "midae_small_calls_weighted": (midae, {}, in_calls, {"size": 7, "weighted": True}),
    "radae": (radae, {}, in_calls, {}),
    "radae_fixed_step": (radae, {"resize_step": 0.25}, in_calls, {"size": 120}),
    "radae_pretrained_two_layers": (radae, TWO | {"pretrain_rows": 100}, in_calls, {}),
    "radae_small_calls": (radae, {}, in_calls, {"size": 7, "late_class": True}),
    "radae_any_range_weighted": (radae, {}, in_calls, {"any_range": True, "weighted": True}),
    "adaptive": (adaptive, {}, in_calls, {"size": 200}),
    "adaptive_two_layers_late_class": (adaptive, TWO, in_calls, {"size": 200, "late_class": True}),
    "adaptive_small_calls": (adaptive, {}, in_calls, {"size": 30}),
    "adaptive_any_range_weighted": (
        adaptive,
        {},
        in_calls,
        {"size": 200, "any_range": True, "weighted": True},
    ),
    "classifier": (classifier, {}, at_once, {}),
    "classifier_two_layers": (classifier, TWO, at_once, {"any_range": True, "weighted": True}),
    "network": (network, {}, at_once, {}),
    "network_two_layers_any_range": (network, TWO, at_once, {"any_range": True}),
    "network_in_calls": (network, {}, in_calls, {}),
    "default_classifier": (DBNClassifier, {"n_epochs": 3, "max_iter": 6}, at_once, {}),
    "default_classifier_two_layers": (
        DBNClassifier,
        TWO | {"n_epochs": 10, "max_iter": 10, "init_scale": 0.3},
        at_once,
        {"any_range": True, "weighted": True},
    ),
    "default_network": (DeepBeliefNetwork, {"max_iter": 3}, at_once, {"any_range": True}),
    "default_network_two_layers_in_calls": (
        DeepBeliefNetwork,
        TWO | {"init_scale": 0.3},
        in_calls,
        {},
    ),
}


def run(name, seed):
    build, parameters, teach, options = CASES[name]
    model = build(**parameters, random_state=seed)
    X = teach(model, **options)
    predict = model.predict_proba if hasattr(model, "predict_proba") else model.transform
    results = {"output": predict(X), "layers": np.array(model.hidden_layer_sizes_)}
    history = getattr(model, "history_", {})
    return results | {
        key: np.array(history[key].tolist()) for key in ("width", "action") if key in history
    }


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", CASES)
def test_a_model_gives_the_recorded_results(name, seed):
    results = run(name, seed)
    with np.load(RECORDED / f"{name}_{seed}.npz") as recorded:
        for key in sorted(set(recorded) - {"output"}):
            assert_array_equal(results[key], recorded[key], err_msg=key)
        assert_allclose(results["output"], recorded["output"], rtol=0, atol=1e-4)


def test_the_records_hold_every_action_and_widths_that_rise_and_fall():
    actions, steps = set(), set()
    for path in RECORDED.glob("radae*.npz"):
        with np.load(path) as recorded:
            actions.update(recorded["action"])
            steps.update(np.sign(np.diff(recorded["width"])))
    assert actions >= {"pool", "increment", "merge"}
    assert steps == {-1, 0, 1}
