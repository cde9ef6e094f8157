"""Joined streams, alarms, recovery and forgetting, on cases worked by hand."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from river import forest
from river.datasets import synth
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.preprocessing import FunctionTransformer
from small_models import blobs

from skdeepstream import SDAEClassifier
from skdeepstream.datasets import make_class_incremental_stream, make_joined_stream
from skdeepstream.evaluate import prequential
from skdeepstream.pipeline import StreamPipeline

ROWS = np.arange(1000)[:, None]


def concept(number):
    return ROWS, np.full(1000, number)


def whole(stream):
    return map(np.concatenate, zip(*stream, strict=True))


def test_an_abrupt_join_reads_each_stream_from_its_start():
    batches = [(ROWS[start : start + 3], [1] * 3) for start in (0, 3, 6)]
    streams = [concept(0), iter(batches), concept(2)]
    stream = make_joined_stream(streams, drifts=[2, 6], n_samples=7, batch_size=4)
    for _ in range(2):
        X, y = whole(stream)
        assert (X.ravel().tolist(), y.tolist()) == ([0, 1, 0, 1, 2, 3, 0], [0, 0, 1, 1, 1, 1, 2])
    assert (stream.drifts, len(stream)) == ((2, 6), 2)
    assert_allclose(stream.shares, [[1 / 2, 1 / 2, 0], [0, 2 / 3, 1 / 3]])


def test_a_gradual_join_mixes_along_a_ramp_and_keeps_each_order():
    options = {"drifts": [100], "n_samples": 1000, "width": 800, "random_state": 0}
    X, y = whole(make_joined_stream([concept(0), concept(1)], **options))
    assert (y[:100].sum(), y[900:].sum()) == (0, 100)
    assert_allclose(y[100:900].reshape(4, -1).mean(axis=1), np.array([1, 3, 5, 7]) / 8, atol=0.08)
    for number in (0, 1):
        assert_array_equal(X[y == number], ROWS[: np.sum(y == number)])


def test_rivers_generators_and_frames_with_numeric_targets_are_joined():
    first, second = synth.SEA(0, seed=0), synth.SEA(3, seed=1)
    ((rows, labels),) = make_joined_stream([first, second], drifts=[5], n_samples=9)
    assert list(zip(rows, labels, strict=True)) == [*first.take(5), *second.take(4)]
    parts = [(pd.DataFrame({"city": [name] * 3}), pd.Series([1, 1.5, 2])) for name in "ab"]
    stream = make_joined_stream(parts, drifts=[3], n_samples=4)
    ((frame, targets),) = stream
    assert (frame["city"].tolist(), targets.tolist()) == (list("aaab"), [1, 1.5, 2, 1])
    assert not len(stream.classes)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"drifts": 5}, "list of increasing rows"),
        ({"drifts": [10]}, "from 1 to 9"),
        ({"drifts": [6, 3]}, "increasing"),
        ({"drifts": [3, 6]}, "a list of 3"),
        ({"width": 6}, "at most 5"),
        ({"n_samples": 2000}, r"streams\[1\] ended after 1000 rows, but 1995"),
        ({"streams": [concept(0), (ROWS, ["a"] * 1000)]}, "a mix of int, str"),
        ({"streams": [concept(0), ROWS]}, r"streams\[1\] must be a pair"),
    ],
)
def test_a_bad_join_is_refused(options, message):
    usual = {"streams": [concept(0), concept(1)], "drifts": [5], "n_samples": 10}
    with pytest.raises((ValueError, TypeError), match=message):
        make_joined_stream(**usual | options)


class Actor(BaseEstimator):
    """Every target is 1. It misses rows 300 to 349 and from 700 on, and sounds as scripted."""

    def partial_fit(self, X, y):
        self.drift_detected_ = X[-1, 0] + 1 in (100, 300, 330, 360, 520, 900)
        return self

    fit = partial_fit

    def predict(self, X):
        return np.where((X[:, 0] >= 300) & (X[:, 0] < 350) | (X[:, 0] >= 700), 0, 1)


class NumberActor(RegressorMixin, Actor):
    pass


def act(model=None, y=(1,) * 1000, **options):
    options = {"batch_size": 10, "window": 100, "progress": False} | options
    return prequential({"m": model or Actor()}, ROWS, y, **options)


@pytest.mark.parametrize(
    "options",
    [{}, {"metrics": "error"}, {"model": NumberActor()}],
    ids=["accuracy", "error", "regression"],
)
def test_drift_scores_by_hand(options):
    # 330 and 360 are in time. 100 and 300 are early, and 520 and 900 are past the half-way rows.
    # The first drift is overcome from row 350, and the second not in its 300 rows.
    assert act(**options).drift_scores([300, 700])["m"] == {
        "alarm_delay": 30,
        "missed_drifts": 1,
        "false_alarms": 4,
        "recovery_rows": (50 + 300) / 2,
        "unrecovered": 1,
    }


def test_the_deadline_and_the_tolerance_can_be_set():
    scores = act().drift_scores([300, 700], max_delay=250, tolerance=0.25)
    assert list(scores["m"].values()) == [(30 + 200) / 2, 0, 2, (30 + 300) / 2, 1]
    assert np.isnan(scores["majority"]["false_alarms"])
    assert scores["majority"]["recovery_rows"] == 0


def test_recovery_counts_rows_that_have_no_label():
    scores = act(y=[1, None] * 500).drift_scores([300, 700], tolerance=0)
    assert scores["m"]["recovery_rows"] == (50 + 300) / 2


def test_an_alarm_is_dated_when_the_late_label_arrives_and_heard_in_a_pipeline():
    model = StreamPipeline([("same", FunctionTransformer()), ("actor", Actor())])
    assert act(model, delay=20).alarms["m"].tolist() == [120, 320, 350, 380, 540, 920]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"drifts": None}, "did not say where it drifts"),
        ({"drifts": [1000]}, "from 1 to 999"),
        ({"metric": "mae"}, "not 'mae'"),
        ({"tolerance": -1}, "tolerance"),
        ({"max_delay": 0}, "max_delay"),
    ],
)
def test_bad_drift_settings_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        act(batch_size=500).drift_scores(**{"drifts": [300]} | options)


def test_our_models_and_rivers_forest_are_heard():
    X, y = blobs()
    X, y = np.tile(X, (9, 1)), np.tile(y, 9)
    stream = make_joined_stream([(X, y), (X, (y + 1) % 3)], drifts=[600], n_samples=900)
    models = {"ours": SDAEClassifier(random_state=0), "forest": forest.ARFClassifier(1, seed=0)}
    scores = prequential(models, stream, batch_size=50, progress=False).drift_scores()
    for name in models:
        assert (scores[name]["missed_drifts"], scores[name]["false_alarms"]) == (0, 0)


class Goldfish:
    """The column holds the label, but it answers only with the last three classes that it met."""

    def __init__(self):
        self.met = []

    def partial_fit(self, X, y):
        self.met += sorted(set(y.tolist()) - set(self.met))

    def predict(self, X):
        return np.where(np.isin(X[:, 0], self.met[-3:]), X[:, 0], -1)


LABELS = np.repeat(np.arange(6), 5)
HELD_OUT = np.array([0, 1, 1, 1, 2, 3, 4, 5, 9])  # no task has class 9


def goldfish(**options):
    stream = make_class_incremental_stream(LABELS[:, None], LABELS, batch_size=5, random_state=0)
    return prequential(
        Goldfish(), stream, holdout=(HELD_OUT[:, None], HELD_OUT), progress=False, **options
    )


@pytest.mark.parametrize("batch_size", [None, 7])
def test_forgetting_by_hand(batch_size):
    result = goldfish(batch_size=batch_size)
    assert result.task_accuracy["Goldfish"].tolist() == [[1, 0, 0], [3 / 4, 1, 0], [0, 1 / 2, 1]]
    assert result.scores["Goldfish"]["average_accuracy"] == (0 + 1 / 2 + 1) / 3
    assert result.scores["Goldfish"]["backward_transfer"] == (-1 - 1 / 2) / 2


def test_forgetting_with_late_labels_or_a_stream_cut_short():
    late = goldfish(delay=10).task_accuracy["Goldfish"]
    assert_array_equal(late, [[np.nan] * 3, [1, 0, 0], [0, 1 / 2, 1]])
    assert goldfish(max_samples=25).task_accuracy["Goldfish"].tolist() == [[1, 0], [3 / 4, 1]]
    assert np.isnan(goldfish(max_samples=9).scores["Goldfish"]["average_accuracy"])


def test_the_seed_draws_the_order_of_the_classes():
    orders, labels = set(), np.arange(20).repeat(2)
    for seed in (0, 0, 1, 2):
        stream = make_class_incremental_stream(
            labels[:, None], labels, shuffle_classes=True, random_state=seed
        )
        assert [sorted(set(y)) for _, y in stream] == [list(task) for task in stream.tasks]
        orders.add(tuple(np.concatenate(stream.tasks)))
    assert len(orders) == 3
    assert all(sorted(order) == list(range(20)) for order in orders)
