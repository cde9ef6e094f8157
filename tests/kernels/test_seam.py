"""The compiled path holds no copy of the learner's logic: a fault in that changes its results."""

import numpy as np
import pytest

from skdeepstream import RADAEClassifier, RADAERegressor
from skdeepstream._dae import recipes
from skdeepstream._dae.replay import Replay
from skdeepstream._nn import heads, numbers, training
from skdeepstream._stacking.stacker import Stacker
from skdeepstream._stacking.window import Window
from skdeepstream._stream.gate import Gate

# The owner, a function of it, and what to do to that function's result.
FAULTS = {
    "gate": (Gate, "admit", lambda found: found._replace(is_new=~found.is_new)),
    "replay": (Replay, "draw", lambda drawn: (drawn[0] // 2, drawn[1])),
    "recipe": (recipes, "recipe", lambda recipe: recipe._replace(decay=0.01)),
    "schedule": (training, "_schedule", lambda plan: plan._replace(rates=plan.rates / 2)),
    "noise": (training, "_noise", lambda noise: noise._replace(kept_units=None)),
    "class goals": (heads.Classes, "goals", lambda goals: goals._replace(truth=1 - goals.truth)),
    "number goals": (numbers.Numbers, "goals", lambda goals: goals._replace(truth=-goals.truth)),
    "stacker": (heads.Classes, "slopes", lambda found: found._replace(gradient=-found.gradient)),
    "vote": (Window, "vote", lambda vote: vote[..., ::-1]),
}


def answers(regression):
    X = np.random.default_rng(0).normal(size=(420, 3))
    y = X[:, 0] + X[:, 1] ** 2 if regression else X[:, 0] > X[:, 1] ** 2
    model = (RADAERegressor if regression else RADAEClassifier)(random_state=0)
    for start in range(0, 400, 10):
        model.partial_fit(X[start : start + 10], y[start : start + 10])
    return model.predict(X[400:]) if regression else model.predict_proba(X[400:])


@pytest.mark.parametrize("name", FAULTS)
def test_a_planted_fault_changes_the_answers(monkeypatch, name):
    (owner, function, spoil), regression = FAULTS[name], name.startswith("number")
    before, right = answers(regression), getattr(owner, function)
    assert (answers(regression) == before).all()
    monkeypatch.setattr(owner, function, lambda *a, **k: spoil(right(*a, **k)))
    assert np.abs(answers(regression) - before).max() > 1e-3


def test_a_stacker_that_never_learns_changes_the_answers(monkeypatch):
    before = answers(False)
    monkeypatch.setattr(Stacker, "learn", lambda *_: None)
    assert np.abs(answers(False) - before).max() > 1e-3
