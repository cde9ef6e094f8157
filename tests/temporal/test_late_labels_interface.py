"""LateLabels as a store of rows: ids, timeouts, limits, refusals, saving and snapshots."""

import pickle
import uuid

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import skops.io
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, clone, is_classifier, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import SGDClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.multioutput import MultiOutputClassifier
from sklearn.neural_network import MLPClassifier

from skdeepstream import AdaptiveDBNClassifier, RADAEClassifier, RADAERegressor
from skdeepstream.model_selection import StreamSplit, prequential_scorer
from skdeepstream.temporal import LateLabels

rng, IDS = np.random.default_rng(0), np.arange(200)
X = pd.DataFrame(
    {
        "sent": pd.date_range("2024-01-01", periods=200, freq="h"),
        "size": rng.normal(size=200),
        "shop": rng.choice(["north", "south"], 200),
        "note": [f"a short note on item number{n % 7}" for n in IDS],
    }
)
y = X["size"].to_numpy() > 0.5
TIMEOUT = {"time": "sent", "timeout": "24h", "default": False}


class Spy(ClassifierMixin, BaseEstimator):
    """Another library's estimator, which keeps its calls."""

    def partial_fit(self, X, y, **options):
        self.calls_ = [*getattr(self, "calls_", []), (X, np.asarray(y).tolist(), options)]
        self.classes_ = np.array([False, True])


def small(**params):
    return RADAEClassifier(8, random_state=0, **params)


def started(convert=lambda rows: rows, **params):
    model = LateLabels(small(), **TIMEOUT | params).partial_fit(convert(X[:100]), y[:100])
    return model.observe(convert(X[100:120]), IDS[100:120]).label([110, 103], [True, True])


def finished(model, convert=lambda rows: rows):
    model.label([115], [True]).observe(convert(X[120:160]), IDS[120:160])
    return model.predict_proba(convert(X[160:]))


@pytest.fixture(scope="module")
def expected():
    return finished(started())


def as_dicts(frame):
    return frame.to_dict("records")


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.Table.from_pandas, as_dicts])
def test_every_container_teaches_the_same(convert, expected):
    assert_array_equal(finished(started(convert), convert), expected)


NUMBERS = rng.normal(size=(200, 3)) * (rng.random((200, 3)) < 0.6)


@pytest.mark.parametrize(
    ("table", "read"),
    [
        (X.astype({"shop": "category"}), as_dicts),
        (pl.from_pandas(X), pl.DataFrame.to_dicts),
        (pa.Table.from_pandas(X), pa.Table.to_pylist),
        (as_dicts(X), list),
        (NUMBERS, np.ndarray.tolist),
        (sparse.csr_array(NUMBERS), lambda rows: rows.toarray().tolist()),
    ],
)
def test_another_librarys_estimator_gets_its_rows_back_in_the_labels_order(table, read):
    model = LateLabels(Spy()).observe(table[:5], IDS[:5]).observe(table[5:9], IDS[5:9])
    model = pickle.loads(pickle.dumps(model)).label([7, 1, 8], y[:3], sample_weight=[1, 2, 3])
    [(rows, labels, options)] = model.calls_
    assert type(rows) is type(table)
    assert read(rows) == [read(table)[row] for row in (7, 1, 8)]
    assert (labels, options["sample_weight"].tolist()) == (y[:3].tolist(), [1, 2, 3])


def test_rows_are_joined_across_a_change_of_type_but_not_of_columns():
    model = LateLabels(Spy()).observe(pd.DataFrame({"a": [1, 2]}), [1, 2])
    model.observe(pd.DataFrame({"a": [0.5]}), [3]).label([2, 3, 1], [True] * 3)
    assert model.calls_[0][0]["a"].tolist() == [2, 0.5, 1]
    with pytest.raises(ValueError, match="columns changed"):
        model.observe(X[:1], [4]).observe(X[["size"]][:1], [5])


def test_the_callers_arrays_are_not_kept():
    rows = NUMBERS[:2].copy()
    model = LateLabels(Spy()).observe(rows, [0, 1])
    rows[:] = 9
    assert_array_equal(model.label([0, 1], y[:2]).calls_[0][0], NUMBERS[:2])


def test_an_id_is_the_same_in_every_spelling():
    key, long = uuid.UUID(int=5), 2**60
    model = LateLabels(Spy()).observe(X[:6], [7, key, ("a", 1), long, long + 1, X["sent"][0]])
    for each in (["7"], str(key), [("a", 1.0)], pl.Series([long]), X["sent"][:1].to_numpy()):
        model.label(each, [True])
    assert (model.n_pending_, model.n_labels_ignored_) == (1, 0)


def test_one_id_takes_one_rows_targets_in_any_form():
    model = LateLabels(Spy()).observe(X[:4], IDS[:4])
    model.label(np.array(0), np.array(1)).label(1, [1]).label(2, [0, 1]).label(3, [[1, 0]])
    assert [labels for _, labels, _ in model.calls_] == [[1], [1], [[0, 1]], [[1, 0]]]


def test_a_numpy_integer_is_an_index_and_a_set_may_be_discarded():
    model = LateLabels(Spy(), time=np.int64(0), timeout=5).observe([[0], [7], [8]], IDS[:3])
    assert model.discard({1, 99}).n_dropped_ == 2


def test_unknown_second_and_overdue_labels_are_ignored_and_counted():
    model = LateLabels(Spy(), **TIMEOUT).observe(X[:3], IDS[:3])
    model.label([1, 99, 1], [True, True, False]).label(1, False)
    assert (model.n_labels_ignored_, model.n_pending_) == (3, 3)
    assert not hasattr(model, "calls_")  # a label is held back until its row's timeout
    model.observe(X[25:26], [25]).label(0, True)
    [(rows, labels, _)] = model.calls_
    assert (rows["sent"].tolist(), labels) == (X["sent"][:2].tolist(), [False, True])
    assert (model.n_labels_ignored_, model.n_timed_out_, model.n_pending_) == (4, 1, 2)
    assert model.observe(X[26:27], [0]).n_observed_ == 5  # a settled id is free again


def test_rows_time_out_in_order_of_time_and_one_wrong_date_does_not_stop_the_clock():
    order = rng.permutation(20)
    model = LateLabels(Spy(), **TIMEOUT).observe(X.iloc[order], order).expire("2024-01-02 09:00")
    assert model.calls_[0][0]["sent"].tolist() == X["sent"][:10].tolist()
    model.observe(X[:1].assign(sent=pd.Timestamp("2200")), ["wrong"]).observe(X[20:30], IDS[20:30])
    assert model.observe(X[30:31], [30]).n_pending_ == 12


def test_without_a_default_labels_are_learned_at_once_and_overdue_rows_dropped():
    rows = np.arange(10.0)[:, None]
    model = LateLabels(Spy(), time=0, timeout=5).observe(rows[:4], IDS[:4]).label(1, True)
    assert len(model.calls_) == 1
    model.observe(rows[7:8], [7])
    assert (model.n_dropped_, model.n_timed_out_, model.n_pending_) == (2, 0, 2)


@pytest.mark.parametrize(("params", "kept"), [({}, [2, 3, 4]), (TIMEOUT, [0, 1, 2])])
def test_a_full_store_drops_rows_and_says_so(params, kept):
    with pytest.warns(UserWarning, match="max_pending=3"):
        model = LateLabels(Spy(), max_pending=3, **params).observe(X[:5], IDS[:5])
    assert (model.n_dropped_, model.n_pending_) == (2, 3)
    assert model.discard([*kept, 99]).n_dropped_ == 5


def test_memory_does_not_grow_behind_a_row_that_stays():
    model = LateLabels(Spy(), time=0, timeout=1e9).observe([[0.0]], ["stays"])
    for row in range(300):
        model.observe([[float(row)]], [row]).discard(row)
    assert len(model._pending._by_time) <= 2


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.observe(X[150:152], [500, 105]), "'105' is already pending"),
        (lambda m: m.observe(X[150:152], [500, 500]), "'500' is twice"),
        (lambda m: m.observe(X[150:152], [500]), "2 rows, but there are 1 ids"),
        (lambda m: m.observe(X[150:152], [500, None]), "no id"),
        (lambda m: m.observe(X[150:152], [500, 2.0**60]), "too large to be exact"),
        (lambda m: m.observe(X[150:152], {500, 501}), "flat sequence"),
        (lambda m: m.observe(X[150:152].drop(columns="sent"), [1, 2]), "no column 'sent'"),
        (lambda m: m.observe(X[150:152].assign(sent=pd.NaT), [1, 2]), "has no time"),
        (lambda m: m.observe(X[150:152].assign(sent=5), [1, 2]), "is not a time"),
        (lambda m: m.observe(X[150:152].assign(size=np.inf), [1, 2]), "infinity"),
        (lambda m: m.label([104, 105], [True]), "1 labels, but there are 2 ids"),
        (lambda m: m.label([104, 105], [True, None]), "missing label"),
        (lambda m: m.label([104], ["yes"]), "label type"),
        (lambda m: m.label([104], [True], sample_weight=[-1]), "negative"),
    ],
)
def test_a_refused_call_says_why_and_loses_nothing(call, message, saved, expected):
    model = pickle.loads(saved)
    with pytest.raises(ValueError, match=message):
        call(model)
    assert (model.n_observed_, model.n_pending_, model.n_labels_ignored_) == (20, 20, 0)
    assert_array_equal(finished(model), expected)


@pytest.fixture(scope="module")
def saved():
    return pickle.dumps(started())


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"timeout": "soon"}, "timeout must be"),
        ({"timeout": None}, "timeout is None"),
        ({"time": None}, "`time`"),
        ({"time": "size", "timeout": 5}, "time cannot change"),
        ({"default": "no"}, "default='no' cannot be learned"),
        ({"max_pending": 0}, "max_pending"),
        ({"estimator": small()}, "estimator cannot change"),
        ({"estimator": RADAEClassifier}, "an instance"),
    ],
)
def test_a_bad_parameter_is_named(params, message, saved):
    with pytest.raises(ValueError, match=message):
        pickle.loads(saved).set_params(**params).observe(X[150:152], [1, 2])


def test_rows_that_the_estimator_refuses_stay_pending_until_they_are_discarded():
    rows = np.array([[0, np.nan], [1, 1], [9, 1]])
    model = LateLabels(SGDClassifier(), time=0, timeout=5, default=0).observe(rows[:2], [0, 1])
    model.label(1, 1, classes=[0, 1])
    with pytest.raises(ValueError, match="discard them"):
        model.observe(rows[2:], [2])
    assert (model.n_pending_, model.n_observed_) == (2, 2)
    assert model.discard(0).observe(rows[2:], [2]).n_pending_ == 1


def test_after_a_diverging_chunk_no_row_is_lost_or_learned_twice(monkeypatch):
    model = LateLabels(small(chunk_size=20)).observe(X[:50], IDS[:50])
    loop = type(model.estimator_._model)

    def learn_once(*arguments, learn=loop.learn):
        monkeypatch.setattr(loop, "learn", lambda *_: 1 / 0)
        learn(*arguments)

    monkeypatch.setattr(loop, "learn", learn_once)
    with pytest.raises(ZeroDivisionError):
        model.label(IDS[:50], y[:50], sample_weight=IDS[:50] > 4)
    monkeypatch.undo()
    assert model.label(IDS[:50], y[:50]).n_samples_seen_ == 45


def by_joblib(model, path):
    joblib.dump(model, path)
    return joblib.load(path, mmap_mode="r")


def by_skops(model, path):
    trusted = ["skdeepstream.temporal.LateLabels", "skdeepstream.RADAEClassifier"]
    return skops.io.loads(skops.io.dumps(model), trusted=[*trusted, "datetime.timedelta"])


@pytest.mark.parametrize("reopened", [by_joblib, by_skops])
def test_a_saved_model_resumes_exactly(reopened, expected, tmp_path):
    model = reopened(started(timeout=pd.Timedelta("1D")), tmp_path / "model")
    assert_array_equal(finished(model), expected)


def test_a_newer_format_is_refused():
    with pytest.raises(ValueError, match="Upgrade"):
        LateLabels(Spy()).__setstate__({"_format": 99})


def test_a_snapshot_holds_no_pending_row_and_never_changes():
    secrets = 1000 + rng.random((100, 3))
    model = LateLabels(small()).partial_fit(NUMBERS[:100], y[:100]).observe(secrets, IDS[:100])
    model.partial_fit(NUMBERS[100:102], [2, 2])  # a new class must not hide which rows are pending

    def holds_secrets(estimator):
        stores = estimator._model.novelty_detector.distances
        return any((each.values > 999).any() for each in (stores.landmarks, stores.sample))

    snapshot, before = model.snapshot(), model.predict_proba(NUMBERS)
    assert holds_secrets(model.estimator_)
    assert not holds_secrets(snapshot.estimator_)
    assert snapshot.n_pending_ == 0
    assert secrets[-1].tobytes() in pickle.dumps(model)
    assert secrets[-1].tobytes() not in pickle.dumps(snapshot)
    model.label(IDS[:100], y[:100])
    assert_array_equal(snapshot.predict_proba(NUMBERS), before)
    for call in (snapshot.observe, snapshot.label, snapshot.partial_fit, snapshot.fit):
        with pytest.raises(ValueError, match="snapshot"):
            call([1], [1])


@pytest.mark.parametrize(
    "estimator", [small(), RADAERegressor(8), AdaptiveDBNClassifier((8,)), SGDClassifier()]
)
def test_rows_may_be_observed_before_anything_is_learned(estimator):
    model = LateLabels(estimator).observe(NUMBERS[:0], []).label([], [])
    model.observe(NUMBERS[:60], IDS[:60])
    with pytest.raises(NotFittedError):
        model.predict(NUMBERS)
    options = {"classes": [0, 1]} if is_classifier(model) else {}
    model.label(IDS[:40], y[:40], **options).observe(NUMBERS[60:80], IDS[60:80])
    assert model.label(IDS[79:39:-1], y[79:39:-1]).predict(NUMBERS).shape == (200,)
    assert is_regressor(model) == hasattr(model, "predict_interval") == is_regressor(estimator)
    assert not hasattr(estimator, "n_features_in_")


def test_a_fitted_estimator_goes_on_but_fit_and_clone_start_afresh():
    fitted = small().partial_fit(X[:50], y[:50])
    model = LateLabels(fitted)
    assert_array_equal(model.predict(X), fitted.predict(X))
    assert model.observe(X[50:60], IDS[50:60]).label(50, True).n_samples_seen_ == 51
    assert model.set_params(estimator__max_iter=1).estimator_.max_iter == 1
    assert not hasattr(clone(model), "classes_")
    assert (model.fit(X[:20], y[:20]).n_samples_seen_, model.n_pending_) == (20, 0)


def test_a_search_finds_the_better_learning_rate():
    search = GridSearchCV(
        LateLabels(small(max_iter=1)),
        {"estimator__learning_rate_init": [1e-7, 1e-2]},
        scoring=prequential_scorer("log_loss", batch_size=20, delay=20),
        cv=StreamSplit(train_size=40),
        error_score="raise",
        refit=False,
    )
    assert search.fit(NUMBERS, NUMBERS[:, 0] > 0).best_index_ == 1


@pytest.mark.parametrize("params", [{}, {"time": 0, "timeout": 5, "default": 0}])
def test_classes_that_come_with_no_usable_label_are_passed_on_later(params):
    rows = np.arange(10.0)[:, None]
    model = LateLabels(SGDClassifier(), **params).label("unknown", 1, classes=[0, 1, 2])
    model = pickle.loads(pickle.dumps(model)).observe(rows, IDS[:10]).label(9, 1)
    assert model.classes_.tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("estimator", "classes"),
    [(MLPClassifier(2), [0, 1]), (MultiOutputClassifier(SGDClassifier()), [[0, 1], [0, 1]])],
)
def test_the_classes_of_several_labels_are_held_back_with_them(estimator, classes):
    model = LateLabels(estimator, time=0, timeout=5, default=[0, 0]).observe([[0], [1]], [0, 1])
    model.label([0], [[1, 0]], classes=classes).expire(9)
    assert model.predict([[0]]).shape == (1, 2)
