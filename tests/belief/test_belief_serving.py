"""The Adaptive DBN in a service: snapshots, forgetting, novelty and new columns."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal, assert_equal
from subjects import assert_same_future, blobs, leaves, teach_in_calls, through_pickle

from skdeepstream import AdaptiveDBNClassifier
from skdeepstream._belief.class_memory import ClassMemory

MEMORIES = pytest.mark.parametrize("memory", ["per-class", "single"])
X, y = blobs(640)
X_TEST, Y_TEST = blobs(300, seed=1)
MARKED = np.array([[9.123456, -4.123456, 9.654321, -4.654321, 4.567891]])  # beyond all others


def small(**parameters):
    values = {"n_components": 3, "component_rank": 3, "n_bins": 4, "chunk_size": 200}
    if parameters.get("memory") == "single":  # its RBM has to learn a small table in few steps
        values |= {"hidden_layer_sizes": 48, "init_scale": 0.5, "n_epochs": 15, "n_solver_iter": 20}
    return AdaptiveDBNClassifier(random_state=0, **{"hidden_layer_sizes": 16} | values | parameters)


def holds(model, rows):
    """Whether any of these values is in the saved model."""
    state = model.__getstate__()
    return any(np.isin(rows, leaf).any() for leaf in leaves(state) if isinstance(leaf, np.ndarray))


@MEMORIES
def test_a_snapshot_answers_as_the_model_did_and_never_changes(memory):
    model = small(memory=memory).partial_fit(X[:250], y[:250])

    def answers(each):
        return each.predict_proba(X_TEST), each.novelty(X_TEST), each.sample(3, random_state=0)

    snapshot, expected = model.snapshot(), answers(model)
    saved = pickle.dumps(snapshot)
    model.partial_fit(2 * X[250:400], y[250:400] + 1).forget(0)
    assert pickle.dumps(snapshot) == saved
    assert_equal(answers(snapshot), expected)
    assert_equal(answers(pickle.loads(saved)), expected)


@MEMORIES
def test_a_snapshot_without_rows_has_no_value_of_any_row(memory):
    model = small(memory=memory).partial_fit(X[:199], y[:199]).partial_fit(MARKED, [3])
    model.partial_fit(3 * X[200:203], y[200:203])
    bare = model.snapshot(keep_rows=False)
    for rows in (X[:199], MARKED, 3 * X[200:203]):
        assert holds(model, rows)
        assert not holds(bare, rows)
    assert bare.score(X_TEST, Y_TEST) > model.score(X_TEST, Y_TEST) - 0.01
    assert abs(bare.novelty(X_TEST) - model.novelty(X_TEST)).mean() < 0.05
    if memory == "per-class":  # the mean of one row is that row, scaled
        assert model.predict(MARKED) == 3
        assert 3 not in bare.sample(1000, random_state=0)[1]
        assert bare.predict_proba(MARKED)[0, 3] < 1e-9


@MEMORIES
@pytest.mark.parametrize("n_rows", [4, 9, 30])
def test_a_snapshot_without_rows_of_a_few_rows_has_none_of_their_values(memory, n_rows):
    model = small(memory=memory, n_bins=16).partial_fit(X[:n_rows], np.zeros(n_rows, int))
    bare = model.snapshot(keep_rows=False)
    assert holds(model, X[:n_rows])
    assert not holds(bare, X[:n_rows])
    assert not np.isin(bare.sample(200, random_state=0)[0], X[:n_rows]).any()


@MEMORIES
def test_a_snapshot_without_rows_keeps_common_categories_and_no_rare_one(memory):
    frame = pd.DataFrame(X[:, :2], columns=["a", "b"])
    frame["email"] = [f"user{i // 2}@example.org" if i % 8 < 6 else "nobody" for i in range(640)]
    model = small(memory=memory).fit(frame, y).partial_fit(frame[:7], y[:7])
    bare = model.snapshot(keep_rows=False)
    assert b"@example.org" in pickle.dumps(model.snapshot())
    assert b"@example.org" not in pickle.dumps(bare)
    assert set(bare.sample(500, random_state=0)[0]["email"]) == {"nobody"}
    assert bare.score(frame, y) > 0.9


def test_a_column_that_changes_is_named_although_no_row_is_kept():
    rows, labels = blobs(1500)
    model = small(chunk_size=100).partial_fit(rows[:1000], labels[:1000])
    assert not len(model.drifted_features_)
    rows[:, 4] *= 100
    assert model.partial_fit(rows[1000:], labels[1000:]).drifted_features_.tolist() == [4]


@MEMORIES
def test_a_snapshot_without_rows_of_a_model_of_one_row_knows_nothing(memory):
    bare = small(memory=memory).partial_fit(MARKED, [0], classes=[0, 1]).snapshot(keep_rows=False)
    assert not holds(bare, MARKED)
    assert_array_equal(through_pickle(bare).predict_proba(MARKED), [[0.5, 0.5]])


@MEMORIES
@pytest.mark.parametrize("gone", [0, 2])
def test_forgetting_erases_a_class_spares_the_others_and_lets_it_return(memory, gone):
    model = small(memory=memory).partial_fit(X[:430], y[:430])
    others = gone != Y_TEST
    before = model.score(X_TEST[others], Y_TEST[others])
    model.forget(gone)
    assert model.classes_.tolist() == sorted({0, 1, 2} - {gone})
    assert not holds(model, X[400:430][y[400:430] == gone])
    assert holds(model, X[400:430][y[400:430] != gone])
    assert model.score(X_TEST[others], Y_TEST[others]) >= before - 0.02
    assert np.mean(model.sample(300, random_state=0)[0].argmax(axis=1) == gone) < 0.05
    assert_same_future(model, through_pickle(model))
    assert model.partial_fit(X[430:], y[430:]).score(X_TEST, Y_TEST) > 0.9


def test_forgetting_erases_the_values_and_categories_of_a_class():
    frame = pd.DataFrame(np.r_[X[:200], MARKED.repeat(4, axis=0)], columns=list("abcde"))
    frame["who"] = ["anyone"] * 200 + ["Ada Lovelace"] * 4
    model = small().partial_fit(frame, np.r_[y[:200], [3] * 4])
    assert holds(model, MARKED)
    assert b"Lovelace" in pickle.dumps(model)
    assert not holds(model.forget(3), MARKED)
    assert b"Lovelace" not in pickle.dumps(model)
    assert model.score(frame[:200], y[:200]) > 0.95


def test_forgetting_in_a_trial_after_a_drift_reaches_both_memories():
    model = small().partial_fit(X[:400], y[:400]).partial_fit(-X[400:], y[400:])
    for student in (learner := model.forget(1)._model.learner).student, learner.trial.rival:
        assert len(student.memory.models) == 2
        assert not np.isin(-X[y == 1], list(student.coder.sketches.values())).any()
    rows, labels = -X[y != 1], y[y != 1]
    assert model.partial_fit(rows[:200], labels[:200]).score(rows[200:], labels[200:]) > 0.95


@MEMORIES
def test_a_model_goes_on_after_forgetting_all_that_it_has_learned(memory):
    model = small(memory=memory).partial_fit(X[:50], np.ones(50, int), classes=[0, 1]).forget(1)
    assert not holds(model, X[:50])
    assert_array_equal(model.predict(X[:3]), 0)
    with pytest.raises(ValueError, match="Call partial_fit first"):
        model.sample()
    assert model.partial_fit(X[:200], y[:200]).score(X_TEST, Y_TEST) > 0.9


@pytest.mark.parametrize("order", ["shuffled", "class by class"])
def test_novelty_is_calibrated_and_sees_what_lies_beyond_the_codes(order):
    (rows, labels), (ordinary, _) = blobs(3000), blobs(3000, seed=2)
    places = np.arange(3000) if order == "shuffled" else labels.argsort(kind="stable")
    model = small(chunk_size=1000).partial_fit(rows[places], labels[places])
    novelty = model.novelty(ordinary)
    # A class that came only once is judged by a memory of two thirds of its rows, which errs low.
    assert (0.002 if order == "shuffled" else 0) < np.mean(novelty > 0.99) < 0.025
    assert np.mean(novelty > 0.5) == pytest.approx(0.5, abs=0.15)
    assert np.mean(model.novelty(ordinary[:100] + 5 * np.eye(5)[:3].sum(axis=0)) > 0.99) > 0.9
    assert np.all(model.novelty(ordinary[:100] + 100 * np.eye(5)[4]) > 0.99)


@MEMORIES
def test_new_columns_are_learned_without_starting_again(memory):
    rows, labels = blobs(1100)
    frame = pd.DataFrame({"old": rows[:, 0], "number": rows[:, 1] + 50, "noise": rows[:, 4]})
    frame["kind"] = np.where(rows[:, 3] > 0, "this", "that")
    model = small(memory=memory, column_changes="adapt")
    before = model.partial_fit(frame[["old"]][:210], labels[:210]).predict_proba(frame[800:])
    model.partial_fit(frame[210:211], labels[210:211])
    assert model.n_features_in_ == model.components_.shape[1] == 4
    np.testing.assert_allclose(model.predict_proba(frame[800:]), before, atol=0.01)
    resumed = through_pickle(model)
    for each in (model, resumed):
        each.partial_fit(frame[211:800], labels[211:800])
    assert_array_equal(model.predict_proba(frame), resumed.predict_proba(frame))
    assert model.score(frame[800:], labels[800:]) > 0.85  # the old column alone gives 2/3
    assert set(model.sample(50, random_state=0)[0]["kind"]) == {"this", "that"}


def test_a_lesson_does_not_examine_again_the_rows_that_came_in_short_calls(monkeypatch):
    model, whole = (small().partial_fit(X[:400], y[:400]) for _ in range(2))
    whole.partial_fit(X[400:600], y[400:600])
    examine, sizes = ClassMemory.predict, []

    def counted(memory, rows, *arguments):
        sizes.append(len(rows))
        return examine(memory, rows, *arguments)

    monkeypatch.setattr(ClassMemory, "predict", counted)
    teach_in_calls(model, X[400:600], y[400:600], 5)
    assert 10 <= min(sizes) <= max(sizes) <= 25  # short calls share one, and the lesson needs none
    np.testing.assert_allclose(*(m.predict_log_proba(X_TEST) for m in (model, whole)), atol=0.01)
    assert model.history_["error"].tolist() == whole.history_["error"].tolist()
