"""A controller that the user wrote."""

from copy import deepcopy

import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from subjects import CHUNK, assert_same_future, blobs, make, through_joblib, through_pickle

from skdeepstream import RADAEClassifier

X, y = blobs(5 * CHUNK)


def grows(observation):
    return "increment", 3


def test_it_is_asked_once_a_chunk_and_obeyed_within_the_limits():
    answers = [("increment", 5), ("merge", 3), ("pool", 0), ("increment", 99), ["merge", 99]]
    seen = []

    def scripted(observation):
        seen.append(observation)
        return answers[len(seen) - 1]

    model = make(RADAEClassifier, hidden_layer_sizes=10, max_width=20, policy=scripted)
    for start in range(0, len(y), 7):
        model.partial_fit(X[start : start + 7], y[start : start + 7])
    history = model.history_
    assert history["action"].tolist() == [action for action, _ in answers]
    assert history["width"].tolist() == [15, 12, 12, 20, 10]
    assert [each["width"] for each in seen] == [10, 15, 12, 12, 20]
    for name in ("n_samples_seen", "error", "reconstruction_loss"):
        assert_array_equal([each[name] for each in seen], history[name])
    assert all(-1 <= each["net_gain"] <= 1 for each in seen)
    with pytest.raises(TypeError):
        seen[0]["width"] = 1


@pytest.mark.parametrize(
    "answer",
    [None, "pool", ("grow", 1), ("merge", -1), ("merge", 1.5), ("merge", True), (2, "merge"), ()],
)
def test_a_bad_answer_is_refused_and_loses_nothing(answer):
    model, twin = (make(RADAEClassifier, policy=grows) for _ in range(2))
    for each in (model, twin):
        each.partial_fit(X[:-3], y[:-3]).partial_fit(X[-3:-1], y[-3:-1])
    with pytest.raises(ValueError, match=r"policy returned .* \(action, n_units\)"):
        model.set_params(policy=lambda observation: answer).partial_fit(X[-1:], y[-1:])
    assert_same_future(model.set_params(policy=grows), twin)


@pytest.mark.parametrize("copy", [deepcopy, through_pickle, through_joblib])
def test_it_survives_copying(copy):
    model = clone(make(RADAEClassifier, hidden_layer_sizes=10, policy=grows)).partial_fit(X, y)
    twin = copy(model)
    assert_same_future(model, twin)
    assert twin.hidden_layer_sizes_ == (10 + 3 * 7,)
