"""What an estimator learns from the answers that it gave long before their labels came."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import log_loss

from skdeepstream import RADAEClassifier, RADAERegressor
from skdeepstream.evaluate import prequential
from skdeepstream.temporal import LateLabels

FLIGHTS = Path(__file__).parents[1] / "streams" / "flights.csv.gz"


def small(**params):
    return RADAEClassifier(16, random_state=0, **params)


def answers(model, method, X, y, delay, first=500, size=100):
    """For the rows from ``first`` on. A bare estimator gets each row again with its label."""
    ids, said = np.arange(len(y)), []
    model.partial_fit(X[:first], y[:first])
    for start in range(first, len(y), size):
        new, due = slice(start, start + size), slice(start - delay, start - delay + size)
        said.append(getattr(model, method)(X[new]))
        if isinstance(model, LateLabels):
            model.observe(X[new], ids[new])
        if due.start >= first and isinstance(model, LateLabels):
            model.label(ids[due], y[due])
        elif due.start >= first:
            model.partial_fit(X[due], y[due])
    return np.concatenate(said)


def test_the_stacker_learns_that_the_latest_labels_are_stale():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(4000, 2)), rng.integers(2, size=200).repeat(20)
    late, bare = (
        log_loss(y[2500:], answers(model, "predict_proba", X, y, 200, size=10)[2000:])
        for model in (LateLabels(small()), small())
    )
    assert late < 0.74 < bare


def test_intervals_are_corrected_by_the_misses_of_those_that_were_issued():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(9000, 2)), rng.normal(size=9000) * 2 ** (np.arange(9000) / 1000)
    model = LateLabels(RADAERegressor(16, random_state=0))
    low, high = answers(model, "predict_interval", X, y, 700)[3500:].T
    assert np.mean((low < y[4000:]) & (y[4000:] < high)) == pytest.approx(0.9, abs=0.03)


def test_a_leap_is_followed_once():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3500, 2))
    y = X[:, 0] + rng.normal(0, 0.1, 3500) + 50 * (np.arange(3500) >= 1500)
    errors = answers(LateLabels(RADAERegressor(16, random_state=0)), "predict", X, y, 500) - y[500:]
    assert np.abs(errors[1700:]).mean() < 0.5


def test_a_change_of_concept_is_unlearned_once_and_the_history_shows_the_real_errors():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3500, 2))
    y, model = (X[:, 0] > 0) ^ (np.arange(3500) >= 1500), LateLabels(small())
    wrong = answers(model, "predict", X, y, 500) != y[500:]
    assert_allclose(model.history_["error"][1:], wrong[:2500].reshape(5, -1).mean(axis=1))
    assert model.history_["drift"][3]
    assert wrong[1800:].mean() < 0.05


def test_old_misses_of_a_new_class_do_not_erase_the_past():
    rng = np.random.default_rng(0)
    y = np.where(np.arange(3000) < 1500, rng.integers(2, size=3000), 2)
    X, model = rng.normal(size=(3000, 3)) + 5 * np.eye(3)[y], LateLabels(small())
    answers(model, "predict", X, y, 800)
    assert model.estimator_._model.learner.n_concept_rows == model.n_samples_seen_
    assert model.score(X, y) > 0.9


def test_a_stored_row_keeps_the_encoding_with_which_it_was_answered():
    X = pd.DataFrame({"shop": ["a", "b"] * 20 + ["new", "b"] * 22})
    X["size"], y = np.random.default_rng(0).normal(size=84), X["shop"] != "b"
    model = LateLabels(small(max_waiting=0)).partial_fit(X[:40], y[:40])
    model.observe(X[80:81], "first").partial_fit(X[40:80], y[40:80]).observe(X[82:83], "second")
    replay = model.label(["first", "second"], [True, True]).estimator_._model.learner.replay
    assert replay.store.encodings[replay.latest[-2:]].any(axis=(1, 2)).tolist() == [False, True]


def test_observed_rows_feed_novelty_and_column_drift_once_and_change_no_answer():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(2400, 3)), rng.integers(2, size=2400)
    X[1200:, 1] += 6
    model = LateLabels(small()).partial_fit(X[:1200], y[:1200])
    before, novelty = model.predict_proba(X), model.novelty(X[-100:]).mean()
    model.observe(X[1200:2300], np.arange(1100))
    assert model.drifted_features_.tolist() == [1]
    assert model.novelty(X[-100:]).mean() < 0.8 < novelty
    assert_array_equal(model.predict_proba(X), before)
    loop = model.label(np.arange(1100), y[1200:2300]).estimator_._model
    assert (loop.novelty_detector.n_rows, loop.column_drift.n_blocks) == (2300, 10)


def test_classes_and_columns_may_come_and_go_while_rows_wait():
    rng = np.random.default_rng(0)
    y = rng.choice(["a", "b", "c"], 400)
    rows = [{"x": ord(label) + rng.normal(0, 0.1)} for label in y]
    model = LateLabels(small(column_changes="adapt")).partial_fit(rows[:200], y[:200])
    model.observe(rows[200:250], range(200, 250)).estimator_.forget("a")
    model.observe(rows[250:300], range(250, 300))
    model.observe([row | {"shop": "north"} for row in rows[300:]], range(300, 400))
    for row in rng.permutation(np.arange(200, 400)).reshape(-1, 4):
        model.label(row, y[row])
    model.partial_fit(rows[:1], y[:1])
    assert model.n_features_in_ == 2
    assert model.score(rows, y) > 0.9


@pytest.mark.parametrize("estimator", [small(), RADAERegressor(16, random_state=0)])
def test_several_targets_time_out_together(estimator):
    X = np.column_stack([np.arange(400), np.random.default_rng(0).normal(size=400)])
    model = LateLabels(estimator, time=0, timeout=50, default=[0, 0])
    for ids in np.arange(400).reshape(-1, 50):
        high = ids[X[ids, 1] > 0]
        model.observe(X[ids], ids).label(high, [[1, 0]] * len(high))
    assert np.mean((model.predict(X[350:]) > 0.5) == (X[350:, 1:] > [0, 9])) > 0.9


def silence_means_no(model, X, y):
    """Positives come after an hour, and the others never."""
    times, ids, chances = X["departure"].to_numpy(), np.arange(len(y)), []
    model.partial_fit(X[:1000], y[:1000])
    is_awaited = y & (ids >= 1000)
    for start in range(1000, len(y), 100):
        due = ids[is_awaited & (times + np.timedelta64(1, "h") <= times[start])]
        is_awaited[due] = False
        chances.append(model.label(due, y[due]).predict_proba(X[start : start + 100])[:, 1])
        model.observe(X[start : start + 100], ids[start : start + 100])
    return np.concatenate(chances)


@pytest.mark.parametrize("is_noise", [True, False])
def test_early_positives_do_not_bias_the_model(is_noise):
    X = pd.read_csv(FLIGHTS, parse_dates=["departure"])
    y = X.pop("y").to_numpy()
    if is_noise:
        y = np.random.default_rng(0).random(len(y)) < 0.1
    model = LateLabels(small(), time="departure", timeout="24h", default=False)
    chances = silence_means_no(model, X, y)
    # The real rate falls day by day, and a model can only know that of the rows it has learned.
    assert chances.mean() == pytest.approx(y[: model.n_samples_seen_].mean(), rel=0.25)
    assert model.n_labels_ignored_ == 0


def test_early_positives_correct_the_probabilities_before_their_rows_time_out():
    rng, ids = np.random.default_rng(0), np.arange(6000)
    X = np.column_stack([ids, rng.normal(size=6000)])
    y = rng.random(6000) < rng.choice([0.05, 0.6], 30).repeat(200)
    model = LateLabels(small(), time=0, timeout=1000, default=False).partial_fit(X[:500], y[:500])
    ours, plain = [], []
    for new in ids[500:].reshape(-1, 20):
        ours.extend(model.predict_proba(X[new]))
        plain.extend(model.estimator_.predict_proba(X[new]))
        due = new[y[new - 10]] - 10
        model.observe(X[new], new).label(due, y[due])
    losses = [log_loss(y[3000:], np.array(each[2500:])) for each in (ours, plain)]
    assert losses[0] < 0.9 * losses[1]
    chances = model.predict_proba(X)
    assert model.score(X, y) == np.mean(chances.argmax(axis=1) == y)
    assert_allclose(np.exp(model.predict_log_proba(X)), chances, rtol=1e-5)
    assert_array_equal(model.snapshot().predict_proba(X), chances)
    twins = [each.expire(7000) for each in (pickle.loads(pickle.dumps(model)), model)]
    assert_array_equal(*(each.predict_proba(X) for each in twins))


def test_prequential_gives_our_estimators_their_labels_by_id():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(900, 2)), rng.integers(2, size=900)
    result = prequential({"m": small()}, X, y, pretrain_size=500, delay=200, metrics="log_loss")
    chances = answers(LateLabels(small()), "predict_proba", X, y, 200)
    assert result.scores["m"]["log_loss"] == pytest.approx(log_loss(y[500:], chances))
    assert type(result.models["m"]) is RADAEClassifier
    assert result.models["m"].n_samples_seen_ == 900


def timed_rows():
    rng, sent = np.random.default_rng(0), pd.date_range("2024-01-01", periods=300, freq="h")
    X, hours = pd.DataFrame({"sent": sent, "x": rng.normal(size=300)}), rng.integers(1, 40, 300)
    return X.assign(paid=sent + pd.to_timedelta(hours, "h")), X["x"].to_numpy() > 0, hours


@pytest.mark.parametrize("convert", [pd.DataFrame, lambda X: X.astype(str).to_dict("records")])
def test_a_column_of_arrival_times_is_a_delay_for_each_row_that_no_model_sees(convert):
    X, y, hours = timed_rows()
    options = {"batch_size": 20, "metrics": "log_loss", "holdout": (convert(X[:9]), y[:9])}
    by_time = prequential({"m": small()}, convert(X), y, delay="paid", time="sent", **options)
    options["holdout"] = None
    by_rows = prequential({"m": small()}, X.drop(columns="paid"), y, delay=hours - 1, **options)
    assert by_time.scores["m"]["log_loss"] == pytest.approx(by_rows.scores["m"]["log_loss"])
    assert by_time.models["m"].feature_names_in_.tolist() == ["sent", "x"]


def test_prequential_scores_a_timeout_on_labels_that_never_arrive():
    X, y, _ = timed_rows()
    model = LateLabels(small(), time="sent", timeout="48h", default=False)
    X["paid"] = X["paid"].where(y)
    result = prequential({"m": model}, X, y, delay="paid", time="sent", pretrain_size=100)
    assert result.n_samples_scored == 200
    assert result.models["m"].n_pending_ == 48
    assert result.models["m"].n_timed_out_ > 50


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({}, {"time": None}, "Pass both names"),
        ({}, {"delay": "due"}, "no column 'due'"),
        ({"paid": pd.Timedelta("1h")}, {}, "add the two columns"),
        ({"paid": "soon"}, {}, "times or numbers"),
        ({"sent": pd.NaT}, {}, "no time"),
    ],
)
def test_bad_columns_of_times_are_named(changes, options, message):
    X, y, _ = timed_rows()
    with pytest.raises(ValueError, match=message):
        prequential(small(), X.assign(**changes), y, **{"delay": "paid", "time": "sent"} | options)
