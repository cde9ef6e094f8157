"""Data as people hold it gives the same result as a clean array."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.exceptions import DataConversionWarning
from subjects import (
    SAVERS,
    answer,
    assert_same_future,
    blobs,
    make,
    subjects,
    teach,
    teach_in_calls,
)

from skdeepstream import DeepBeliefNetwork, SDAEClassifier
from skdeepstream._data.reading import read_rows
from skdeepstream._kernels import get_backend

X, y = blobs(50)
COUNTS = np.maximum(np.rint(10 * X), 0)
FLAGS = (X > 1).astype(np.float64)
HOLED = np.where(np.arange(X.size).reshape(X.shape) % 7, COUNTS, np.nan)
HOLED_FLAGS = np.where(np.isnan(HOLED), np.nan, FLAGS)
SECONDS = 86_400 * (20_000 + HOLED)


def frame(X):
    return pd.DataFrame(X, columns=list("abcde"))


def read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


def dates(X):
    return frame(X).apply(pd.to_datetime, unit="s")


def with_duplicates(X):
    half = sparse.coo_array(X / 2)
    return sparse.coo_array((np.tile(half.data, 2), np.tile(half.coords, 2)), X.shape)


def as_type(dtype):
    return lambda X: X.astype(dtype)


FORMS = {
    "list": (X, np.ndarray.tolist),
    "tuples": (X, lambda X: tuple(map(tuple, X))),
    "list with None": (HOLED, lambda X: np.where(np.isnan(X), None, X).tolist()),
    "Fortran order": (X, np.asfortranarray),
    "strided": (X, lambda X: X.repeat(2, axis=1)[:, ::2]),
    "read-only": (X, read_only),
    "big-endian": (X, as_type(">f8")),
    "np.matrix": (COUNTS, lambda X: sparse.csr_matrix(X).todense()),
    **{name: (COUNTS, as_type(name)) for name in ("uint8", "int16", "int64", "float16")},
    **{name: (HOLED, as_type(name)) for name in ("float32", "longdouble", "object")},
    "bool": (FLAGS, as_type(bool)),
    "masked": (HOLED, lambda X: np.ma.array(np.nan_to_num(X, nan=np.inf), mask=np.isnan(X))),
    "masked integers": (HOLED, lambda X: np.ma.array(np.nan_to_num(X), int, mask=np.isnan(X))),
    "frame": (X, frame),
    "frame with numbered columns": (X, pd.DataFrame),
    "frame with an index": (X, lambda X: frame(X).set_axis(range(len(X), 0, -1))),
    **{
        f"{name} frame": (HOLED, lambda X, name=name: frame(X).astype(name))
        for name in ("Int64", "Float32", "object", "Sparse[float]")
    },
    "Arrow frame": (HOLED, lambda X: frame(X).convert_dtypes(dtype_backend="pyarrow")),
    "boolean frame": (HOLED_FLAGS, lambda X: frame(X).astype("boolean")),
    "mixed frame": (HOLED, lambda X: frame(X).astype({"a": "Int16", "b": object, "c": "Float32"})),
    "values with pandas.NA": (HOLED, lambda X: frame(X).astype("Int64").to_numpy(object)),
    "durations": (HOLED, lambda X: frame(X).apply(pd.to_timedelta, unit="s")),
    "sparse frame": (COUNTS, lambda X: frame(X).astype(pd.SparseDtype(int, 0))),
    "polars": (HOLED, lambda X: pl.from_pandas(frame(X).astype({"a": "Int64"}))),
    "polars flags": (HOLED_FLAGS, lambda X: pl.from_pandas(frame(X).astype({"a": "boolean"}))),
    "pyarrow": (HOLED, lambda X: pa.table(frame(X).astype({"a": "Int64"}))),
    **{
        f"{name}_{kind}": (COUNTS, getattr(sparse, f"{name}_{kind}"))
        for name in ("csr", "csc", "coo", "lil", "dok", "dia", "bsr")
        for kind in ("array", "matrix")
    },
    "sparse with NaN": (HOLED, sparse.csr_array),
    "sparse flags": (FLAGS, lambda X: sparse.csr_array(X.astype(bool))),
    "sparse with duplicates": (COUNTS, with_duplicates),
}


# A column takes these as numbers if it has held numbers, or if the estimator knows no other kind.
NUMBERS_IN_DISGUISE = {
    "datetime64": lambda X: dates(X).to_numpy(),
    "masked days": lambda X: np.ma.array(dates(X).to_numpy("M8[D]"), mask=np.isnan(X)),
    "dates": dates,
    "dates in a time zone": lambda X: dates(X).apply(
        lambda t: t.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")
    ),
    "dates beside numbers": lambda X: frame(X).assign(c=dates(X)["c"]),
    "date objects": lambda X: dates(X).apply(lambda t: t.dt.date),
    "categorical dates": lambda X: dates(X).astype("category"),
    "categorical numbers": lambda X: frame(X).astype("category"),
    "polars dates": lambda X: pl.from_pandas(frame(X).assign(c=dates(X)["c"])),
    "polars days": lambda X: pl.from_pandas(dates(X)).cast(pl.Date),
    "pyarrow timestamps": lambda X: pa.table(frame(X).assign(c=dates(X)["c"])),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("form", NUMBERS_IN_DISGUISE)
def test_dates_and_category_dtypes_as_numbers(form):
    rows = NUMBERS_IN_DISGUISE[form](SECONDS)
    clean = SECONDS if isinstance(rows, np.ndarray) else frame(SECONDS)
    model = make(SDAEClassifier).partial_fit(clean, y)
    assert_array_equal(model.predict_proba(rows), model.predict_proba(clean))
    network, twin = (make(DeepBeliefNetwork).fit(each) for each in (rows, clean))
    assert_array_equal(network.transform(rows), twin.transform(clean))


@pytest.mark.parametrize("estimator", subjects(variants=["default"]))
def test_changing_the_feature_names_in_place_does_no_harm(estimator):
    model = teach(clone(estimator), frame(X), y)
    expected = answer(model, frame(X))
    vars(model)["feature_names_in_"][:] = list("edcba")
    assert_array_equal(answer(model, frame(X)), expected)
    with pytest.raises(ValueError, match="same order"):
        answer(model, frame(X)[list("edcba")])
    assert vars(SAVERS[0](model))["feature_names_in_"].tolist() == list("abcde")


def assert_same_result(estimator, clean, convert):
    model, twin = clone(estimator), clone(estimator)
    for part in (slice(-3), slice(-3, None)):
        teach(model, convert(clean[part]), y[part])
        teach(twin, clean[part], y[part])
    tolerance = 0 if is_classifier(model) else 1e-5  # a transformer keeps its input's precision
    assert_allclose(answer(model, convert(clean)), answer(twin, clean), rtol=0, atol=tolerance)


@pytest.mark.filterwarnings("error", "ignore::PendingDeprecationWarning")
@pytest.mark.parametrize("form", FORMS)
def test_forms_of_rows(form):
    assert_same_result(make(SDAEClassifier), *FORMS[form])


@pytest.mark.parametrize("estimator", subjects(variants=["default"]))
def test_every_estimator_reads_rows_that_way(estimator):
    for form in ("Fortran order", "read-only", "int16", "mixed frame", "coo_matrix"):
        assert_same_result(estimator, *FORMS[form])


def test_the_form_may_change_from_call_to_call():
    model, twin = make(SDAEClassifier), make(SDAEClassifier)
    for rows in (COUNTS.astype(np.uint8), X.astype(np.float32), X + 1e9, COUNTS.astype(np.int16)):
        model.partial_fit(rows, y)
        twin.partial_fit(rows.astype(np.float64), y)
    assert_same_future(model, twin)


def test_a_sparse_frame_stays_sparse():
    assert sparse.issparse(read_rows(FORMS["sparse frame"][1](COUNTS), get_backend("cpu"), None))


WORDS = np.array(["ant", "bee", "wasp"])[y]
LABELS = {
    "list": y.tolist(),
    "uint8": y.astype(np.uint8),
    "negative": y - 5,
    "past float64's integers": y + 2**62,
    "floats": y.astype(np.float32),
    "integer objects": y.astype(object),
    "read-only": read_only(y),
    "strings": WORDS,
    "list of strings": WORDS.tolist(),
    "string objects": WORDS.astype(object),
    "NumPy's StringDType": WORDS.astype(np.dtypes.StringDType()),
    "series with an index": pd.Series(y, index=range(len(y), 0, -1)),
    "nullable": pd.Series(y, dtype="Int64"),
    "pandas strings": pd.Series(WORDS, dtype="string"),
    "categorical": pd.Categorical(WORDS, ["wasp", "unused", "bee", "ant"]),
    "polars": pl.Series(WORDS, dtype=pl.Categorical),
    "dates": (y + 20_000).astype("M8[D]"),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("form", LABELS)
def test_forms_of_labels(form):
    labels = LABELS[form]
    twin = teach_in_calls(make(SDAEClassifier), X, y, 20)
    model = SAVERS[2](teach_in_calls(make(SDAEClassifier), X, labels, 20))
    assert_array_equal(model.predict_proba(X), twin.predict_proba(X))
    values = np.asarray(labels).tolist()
    assert model.classes_.tolist() == sorted(set(values))
    name_of = dict(zip(y, values, strict=True))
    assert model.predict(X).tolist() == [name_of[number] for number in twin.predict(X)]
    assert model.score(X, labels) == twin.score(X, y)


@pytest.mark.parametrize("labels", [y > 0, (y > 0).tolist(), pd.Series(y > 0, dtype="boolean")])
def test_boolean_labels_stay_boolean(labels):
    model = make(SDAEClassifier).partial_fit(X, labels)
    assert model.predict(X).dtype == bool
    assert_array_equal(
        model.predict(X), make(SDAEClassifier).partial_fit(X, y.clip(0, 1)).predict(X)
    )


def test_a_later_label_may_need_a_wider_type():
    words = make(SDAEClassifier).partial_fit(X[:1], np.array(["a"]))
    assert words.partial_fit(X[:1], np.array(["ab"])).classes_.tolist() == ["a", "ab"]
    numbers = make(SDAEClassifier).partial_fit(X[:1], np.array([1], np.uint8))
    assert numbers.partial_fit(X[:2], [257, -1]).classes_.tolist() == [-1, 1, 257]


@pytest.mark.parametrize("classes", [[0, 1, 2], {2, 0, 1}, range(3), dict.fromkeys(y).keys()])
def test_forms_of_declared_classes(classes):
    assert make(SDAEClassifier).partial_fit(X[:1], y[:1], classes).classes_.tolist() == [0, 1, 2]


@pytest.mark.parametrize("column", [y[:, None], y[:, None].tolist(), pd.DataFrame({"label": y})])
def test_a_column_of_labels(column):
    with pytest.warns(DataConversionWarning):
        model = make(SDAEClassifier).partial_fit(X, column)
    assert_same_future(model, make(SDAEClassifier).partial_fit(X, y))


@pytest.mark.parametrize("convert", [list, pd.Series, pl.Series, read_only, as_type(np.uint8)])
def test_forms_of_weights(convert):
    weights = 1.0 + y
    assert_array_equal(
        make(SDAEClassifier).partial_fit(X, y, sample_weight=convert(weights)).predict_proba(X),
        make(SDAEClassifier).partial_fit(X, y, sample_weight=weights).predict_proba(X),
    )


@pytest.mark.parametrize("estimator", subjects(is_classifier, ["default"]))
def test_class_weights_are_sample_weights(estimator):
    by_class = teach(clone(estimator).set_params(class_weight={"bee": 4, "wasp": 0}), X, WORDS)
    by_row = teach(clone(estimator), X, WORDS, sample_weight=np.array([1, 4, 0])[y])
    assert_array_equal(by_class.predict_proba(X), by_row.predict_proba(X))


@pytest.mark.parametrize("save", SAVERS)
@pytest.mark.parametrize("weights", [{True: 2, False: 3}, {np.int64(1): 0.5, 2.0: 4}, {"a": 2}])
def test_class_weights_survive_saving(save, weights):
    assert save(SDAEClassifier(class_weight=weights)).get_params()["class_weight"] == weights
