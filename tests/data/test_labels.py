"""The estimators, the evaluator and the adapters read labels, masks and class weights alike."""

import datetime
import enum
from copy import deepcopy
from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from river.naive_bayes import GaussianNB as RiverBayes
from sklearn.base import clone
from small_models import STREAM_CLASSIFIERS, blobs, small_model
from subjects import SAVERS

from skdeepstream import DBNClassifier
from skdeepstream.compat import ColdStartClassifier, FromRiver, to_river
from skdeepstream.datasets import make_stationary_stream
from skdeepstream.evaluate import prequential

X, Y = blobs(90)
WORDS = np.array(["ant", "bee", "wasp"])
DAYS = np.array(["2020-01-01", "2020-01-02", "2021-05-06"], "M8[D]")
LARGE = 2**62 + np.arange(3)


def model(**params):
    return small_model("SDAEClassifier", **params)


def members(base, values, **options):
    kind = base("Label", dict(zip("ABC", values, strict=True)), **options)
    return list(kind)


def rows_of(classes):
    return [classes[number] for number in Y]


# The labels as the user holds them, and the classes that they are.
FORMS = {
    "str and Enum": (rows_of(members(enum.Enum, WORDS.tolist(), type=str)), WORDS),
    "objects of str and Enum": (
        np.array(members(enum.Enum, WORDS.tolist(), type=str), object)[Y],
        WORDS,
    ),
    "StrEnum": (rows_of(members(enum.StrEnum, WORDS.tolist())), WORDS),
    "IntEnum": (rows_of(members(enum.IntEnum, [3, 5, 9])), [3, 5, 9]),
    "IntFlag": (rows_of(members(enum.IntFlag, [1, 2, 4])), [1, 2, 4]),
    "float and Enum": (rows_of(members(enum.Enum, [1.0, 2.0, 4.0], type=float)), [1, 2, 4]),
    "days": (DAYS[Y], DAYS),
    "nanoseconds": (
        (DAYS.astype("M8[ns]")[0] + np.arange(3))[Y],
        DAYS[0] + np.arange(3).astype("m8[ns]"),
    ),
    "Python's dates": (DAYS[Y].tolist(), DAYS),
    "pandas dates": (pd.Series(DAYS[Y].astype("M8[ns]")), DAYS),
    "dates in a zone": (pd.Series(DAYS[Y]).dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"), DAYS),
    "polars dates": (pl.Series(DAYS[Y]), DAYS),
    "durations": (Y.astype("m8[ns]"), np.arange(3).astype("m8[ns]")),
    "Arrow dictionary": (pa.array(WORDS[Y]).dictionary_encode(), WORDS),
    "large beside a float": (rows_of([1.0, 2**53, 2**53 + 1]), [1, 2**53, 2**53 + 1]),
    "past int64": (rows_of([1, 2**63, 2**63 + 1]), np.array([1, 2**63, 2**63 + 1], np.uint64)),
}
METRICS = ["accuracy", "balanced_accuracy", "temporal_kappa", "log_loss", "f1_macro"]


def evaluated(X, y, learner=None, **options):
    learner = model() if learner is None else learner
    options = {
        "batch_size": 30,
        "metrics": METRICS,
        "progress": False,
        "record_every": 90,
    } | options
    result = prequential({"m": learner}, X, y, **options)
    scores = [[each[name] for name in METRICS] for each in result.scores.values()]
    return np.array(scores), result.models["m"]


@cache
def plain_scores(gaps=False):
    return evaluated(X, MASKED_Y.tolist() if gaps else Y, delay=7)[0]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("form", FORMS)
def test_every_reader_finds_the_same_classes(form):
    labels, classes = FORMS[form]
    fitted = model().partial_fit(X, labels)
    assert_array_equal(fitted.classes_, classes)
    assert fitted.score(X, labels) == model().partial_fit(X, Y).score(X, Y)
    scores, trained = evaluated(X, labels, delay=7)
    assert_array_equal(trained.classes_, classes)
    assert_array_equal(scores, plain_scores())
    assert_array_equal(make_stationary_stream(X, labels, n_batches=1).classes, classes)
    theirs = FromRiver(RiverBayes()).fit(X[:30], labels[:30])
    assert_array_equal(theirs.classes_, classes)
    numbers = FromRiver(RiverBayes()).fit(X[:30], Y[:30]).predict(X[:9])
    assert_array_equal(theirs.predict(X[:9]), np.array(classes)[numbers])


def test_the_adapters_keep_an_enums_value():
    ant, bee, _ = members(enum.Enum, WORDS.tolist(), type=str)
    adapter = to_river(model(), classes=[ant])
    adapter.learn_one({"a": 1.0}, bee)
    assert list(adapter.predict_proba_one({"a": 1.0})) == ["ant", "bee"]
    assert ColdStartClassifier(model(), default=bee).predict(X[:1]).tolist() == ["bee"]


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (rows_of(members(enum.Enum, [1, 2, 3])), r"Label objects. Pass each member's \.name"),
        (rows_of(members(enum.Flag, [1, 2, 4])), r"Label objects. Pass each member's \.name"),
        (rows_of([0, 1, 2**70]), "fit one 64-bit type. Convert them to strings"),
        (rows_of([-1, 1, 2**63 + 1]), "fit one 64-bit type"),
        (rows_of([0, 1, datetime.date(2020, 1, 1)]), "a mix of datetime64, int"),
    ],
)
def test_every_reader_refuses_the_same_labels(labels, message):
    for read in (model().partial_fit, evaluated, make_stationary_stream):
        with pytest.raises(ValueError, match=message):
            read(X, labels)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (LARGE.astype(np.uint64), LARGE),
        (LARGE, LARGE.astype(np.uint64)),
        (DAYS, DAYS.astype("M8[ns]")),
        (WORDS, WORDS.astype(object)),
    ],
)
def test_a_label_is_the_same_in_another_type(first, second):
    mixed = model().partial_fit(X[:50], first[Y[:50]]).partial_fit(X[50:], second[Y[50:]])
    twin = model().partial_fit(X[:50], Y[:50]).partial_fit(X[50:], Y[50:])
    assert_array_equal(mixed.classes_, first, strict=True)
    assert_array_equal(mixed.predict_proba(X), twin.predict_proba(X))


@pytest.mark.parametrize("first", [np.array([1.0]), np.array([1], np.int8), np.array([1], "u8")])
def test_later_labels_are_never_rounded(first):
    later = [-1, *LARGE.tolist()]
    fitted = model().partial_fit(X[:1], first).partial_fit(X[:4], later)
    assert fitted.classes_.tolist() == sorted([1, *later])


def test_a_duration_is_not_its_count_of_nanoseconds():
    with pytest.raises(ValueError, match="Mix of label types"):
        model().partial_fit(X, Y).partial_fit(X[:1], Y[:1].astype("m8[ns]"))
    with pytest.raises(ValueError, match="Mix of label types"):
        model().partial_fit(X, Y.astype("m8[us]")).partial_fit(X[:1], Y[:1])


HIDDEN = np.arange(X.size).reshape(X.shape) % 7 == 0
MASKED, HOLED = np.ma.array(np.where(HIDDEN, 1e6, X), mask=HIDDEN), np.where(HIDDEN, np.nan, X)
UNLABELLED = np.arange(len(Y)) % 4 == 1
MASKED_Y = np.ma.array(np.where(UNLABELLED, 99, Y), mask=UNLABELLED)


@pytest.mark.filterwarnings("ignore:.*converting a masked element")
@pytest.mark.parametrize(
    "rows",
    [MASKED, list(MASKED), [HOLED[0].tolist(), *MASKED[1:]], [list(row) for row in MASKED]],
    ids=["array", "list", "list of both", "list of lists"],
)
def test_a_masked_cell_is_missing(rows):
    expected = model().partial_fit(HOLED, Y).predict_proba(HOLED)
    assert_array_equal(model().partial_fit(rows, Y).predict_proba(rows), expected)
    batches = [(HOLED[:20], Y[:20]), (rows[20:50], Y[20:50]), (rows[50:], Y[50:])]
    expected = evaluated(HOLED, Y, delay=7)[0]
    assert_array_equal(evaluated(rows, Y, delay=7)[0], expected)
    assert_array_equal(evaluated(batches, None, delay=7)[0], expected)


def test_a_made_stream_keeps_the_mask():
    ((rows, _),) = make_stationary_stream(MASKED, Y, n_batches=1, masking=0.5, random_state=0)
    assert rows.max() < 1e6
    assert 0.4 < (rows == 0).mean() < 0.6


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.DataConversionWarning")
@pytest.mark.parametrize(
    "labels",
    [
        MASKED_Y,
        list(MASKED_Y),
        MASKED_Y[:, None],
        list(MASKED_Y[:, None]),
        np.ma.array(WORDS[Y], mask=UNLABELLED),
        np.where(UNLABELLED, np.datetime64("NaT"), DAYS[Y]),
        pd.Series(LARGE[Y], dtype="Int64").mask(UNLABELLED),
        pl.Series(LARGE[Y]).scatter(np.flatnonzero(UNLABELLED), None),
        pa.chunked_array([pa.array(LARGE[Y], mask=UNLABELLED)]),
        pa.chunked_array([pa.array(WORDS[Y], mask=UNLABELLED).dictionary_encode()]),
    ],
)
def test_a_missing_label_is_no_class(labels):
    with pytest.raises(ValueError, match="missing label, first in row 1"):
        model().partial_fit(X, labels)
    assert_array_equal(evaluated(X, labels, delay=7)[0], plain_scores(gaps=True))


def test_a_masked_weight_is_refused():
    with pytest.raises(ValueError, match="masked or infinite"):
        model().partial_fit(X, Y, sample_weight=np.ma.array(np.ones(90), mask=UNLABELLED))


@pytest.mark.parametrize("learner", [model(), FromRiver(RiverBayes())])
def test_arrow_tables_and_batches_that_hold_their_labels(learner):
    frame = pd.DataFrame(X, columns=list("abcde")).assign(label=MASKED_Y.tolist())
    table, expected = pa.Table.from_pandas(frame), evaluated(frame, "label", learner, delay=7)[0]
    for stream in (table, table.to_batches(20)):
        assert_array_equal(evaluated(stream, "label", learner, delay=7)[0], expected)
    with pytest.raises(ValueError, match=r"no label column 'y' among \['a', 'b',"):
        evaluated(table.to_batches(20), "y")


@pytest.mark.parametrize(
    ("classes", "key"),
    [
        (DAYS, DAYS[1]),
        (DAYS, datetime.datetime(2020, 1, 2)),
        (DAYS, DAYS.astype("M8[ns]")[1]),
        (DAYS.astype("M8[ns]"), datetime.date(2020, 1, 2)),
        (DAYS.astype("M8[ns]"), pd.Timestamp("2020-01-02")),
        (DAYS - DAYS[0], datetime.timedelta(days=1)),
        (WORDS, members(enum.Enum, WORDS.tolist(), type=str)[1]),
        (np.arange(3), 1.0),
    ],
)
def test_a_class_weight_finds_its_label_even_after_saving(classes, key):
    expected = model(class_weight={1: 5}).partial_fit(X, Y).predict_proba(X)
    weighted = model(class_weight={key: 5})
    for each in (clone(weighted), *(save(weighted) for save in SAVERS)):
        assert_array_equal(each.partial_fit(X, classes[Y]).predict_proba(X), expected)


@pytest.mark.parametrize(
    ("classes", "weights", "message"),
    [
        (WORDS, {"Bee": 2}, "the key 'Bee', but the label is 'bee'. Correct the key"),
        (WORDS, {"ant": 1, "wasp ": 0}, "the key 'wasp ', but the label is 'wasp'"),
        (WORDS, {"ant": 1, 1: 2}, "keys of class_weight must be labels.*mix of int, str"),
        (np.arange(3), {0.5: 2}, "keys of class_weight must be labels.*fractions"),
        (DAYS, {"2020-01-02": 2}, r"not of the labels' type \(dates\)"),
        (DAYS, {1: 2}, r"not of the labels' type \(dates\)"),
    ],
)
def test_a_class_weight_that_cannot_match_is_refused(classes, weights, message):
    with pytest.raises(ValueError, match=message):
        model(class_weight=weights).partial_fit(X, classes[Y])


@pytest.mark.filterwarnings("error")
def test_a_class_weight_may_wait_for_its_class():
    model(class_weight={"moth": 2}).partial_fit(X, WORDS[Y])
    model(class_weight={"Bee": 2, "bee": 1}).partial_fit(X, WORDS[Y])
    model(class_weight={"Bee": 2}).partial_fit(X[:1], ["Bee"]).partial_fit(X, WORDS[Y])
    model(class_weight={0: 1, 1: 2, 2: 1, 3: 5}).fit(X, Y)
    model(class_weight={1: 0}).fit(X, Y)
    for each in (model(), DBNClassifier(hidden_layer_sizes=4, n_epochs=1, max_iter=1)):
        with pytest.warns(UserWarning, match=r"keys \[3\] of class_weight match no label"):
            each.set_params(class_weight={3: 2}).fit(X, Y)


@pytest.mark.parametrize("name", [*STREAM_CLASSIFIERS, "DBNClassifier"])
def test_changing_an_array_that_was_handed_out_changes_no_model(name):
    static = DBNClassifier(hidden_layer_sizes=4, n_epochs=1, max_iter=3, random_state=0)
    fitted = (static if name == "DBNClassifier" else small_model(name)).fit(X, Y)
    twin = deepcopy(fitted)
    methods = ("predict", "predict_proba", "encode", "reconstruction_error")
    arrays = [getattr(fitted, each) for each in dir(fitted) if each[0] != "_" and each[-1] == "_"]
    arrays += [getattr(fitted, each)(X[:9]) for each in methods if hasattr(fitted, each)]
    arrays += getattr(fitted, "history_", {}).values()
    for array in arrays:
        if isinstance(array, np.ndarray):
            array[...] = np.zeros((), array.dtype)
    assert_array_equal(fitted.predict(X), twin.predict(X))
    assert_array_equal(fitted.predict_proba(X), twin.predict_proba(X))
