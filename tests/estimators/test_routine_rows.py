"""Short cuts for one row and for a short frame give the model that the general way gives."""

import pickle

import numpy as np
import pandas as pd
import pytest

from skdeepstream import AdaptiveDBNClassifier, RADAEClassifier, RADAERegressor
from skdeepstream._data import reading
from skdeepstream._estimators.stream import StreamEstimator

rng = np.random.default_rng(0)
X = rng.normal(size=(130, 3))
LATE_CLASS = np.where(np.arange(130) > 100, "a", np.where(X[:, 0] > 0, "c", "b"))


def learned(kind, X, y, size):
    model = kind(random_state=0).partial_fit(X[:90], y[:90])
    for start in range(90, len(y), size):
        model.partial_fit(X[start : start + size], y[start : start + size])
    return model


def assert_same(first, second, X):
    method = "predict_proba" if hasattr(first, "classes_") else "predict"
    np.testing.assert_array_equal(getattr(first, method)(X), getattr(second, method)(X))
    np.testing.assert_array_equal(first._class_counts, second._class_counts)
    assert vars(first).keys() == vars(second).keys()
    assert first.n_samples_seen_ == second.n_samples_seen_ == len(X)


@pytest.mark.parametrize(
    ("kind", "y"),
    [(RADAEClassifier, LATE_CLASS), (AdaptiveDBNClassifier, LATE_CLASS), (RADAERegressor, X[:, 0])],
)
def test_one_row(monkeypatch, kind, y):
    taken, short_cut = [], StreamEstimator._learn_routine_row
    monkeypatch.setattr(
        StreamEstimator, "_learn_routine_row", lambda *a: taken.append(short_cut(*a)) or taken[-1]
    )
    quick = learned(kind, X, y, 1)
    assert sum(taken) >= 39
    monkeypatch.setattr(StreamEstimator, "_learn_routine_row", lambda *_: False)
    assert_same(quick, learned(kind, X, y, 1), X)


NUMBERS = pd.DataFrame({"x": X[:, 0], "small": np.float32(X[:, 1]), "n": np.int64(X[:, 2] * 9)})
MORE = {
    "numbers": {},
    "flags": {"flag": X[:, 0] > 1},
    "gaps": {"count": pd.array(np.where(X[:, 0] > 1, None, 3), "Int64")},
    "durations": {"wait": pd.to_timedelta(np.int64(X[:, 0] * 99), "s")},
    "names": {
        "shop": pd.Categorical(LATE_CLASS),
        "town": np.where(X[:, 1] > 1, None, LATE_CLASS),
        "id": 2**60 + np.arange(130) % 3,
    },
}


@pytest.mark.parametrize("name", MORE)
def test_a_short_frame(monkeypatch, name):
    frame = NUMBERS.assign(**MORE[name])
    quick = learned(RADAEClassifier, frame, LATE_CLASS, 20)
    assert reading.few_rows(frame, quick._schema) is not None
    answers = quick.predict_proba(frame)
    monkeypatch.setattr(reading, "few_rows", lambda *_: None)
    assert_same(quick, learned(RADAEClassifier, frame, LATE_CLASS, 20), frame)
    np.testing.assert_array_equal(answers, quick.predict_proba(frame))


def test_a_parameter_that_is_assigned_is_checked_and_reaches_the_model():
    model = learned(RADAEClassifier, X, LATE_CLASS, 1)
    twin = pickle.loads(pickle.dumps(model)).set_params(learning_rate_init=0.05)
    model.learning_rate_init = -1
    with pytest.raises(ValueError, match="learning_rate_init"):
        model.partial_fit(X[:1], LATE_CLASS[:1])
    model.learning_rate_init = 0.05
    for each in (model, twin):
        each.partial_fit(X[:1], LATE_CLASS[:1])
    np.testing.assert_array_equal(model.predict_proba(X), twin.predict_proba(X))
