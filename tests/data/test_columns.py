"""How each kind of column is read: the rows that reach the model, and the errors."""

import enum
import gzip
import io
import os
import pickle
import subprocess
import sys
import tracemalloc
import uuid
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from scipy import sparse
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency

from skdeepstream import SDAEClassifier
from skdeepstream._data.reading import original_cells, read_rows, to_device
from skdeepstream._data.rows import CATEGORY, COLUMN_BITS, COLUMN_MASK, NO_KIND, NUMBER, TIME, Rows
from skdeepstream._data.schema import CATEGORICAL_FEATURES
from skdeepstream._data.words import MAX_CHARACTERS
from skdeepstream._kernels import get_backend
from skdeepstream._state.parts import export, restore

HOST = get_backend("cpu")
CHUNK = 10


class Opted(SDAEClassifier):
    _takes_columns = _takes_text = True


class Reader:
    """An estimator's reading, with no model behind it."""

    def __init__(self, categorical_features=None):
        self.estimator = Opted(chunk_size=CHUNK)
        self.estimator.categorical_features = categorical_features

    def learn(self, X):
        rows, attributes = self.estimator._read_training_rows(X, HOST)
        self.estimator._keep(None, attributes)
        return to_device(rows, HOST)

    def read(self, X):
        return to_device(read_rows(X, HOST, self.estimator), HOST)

    @property
    def kinds(self):
        return self.estimator._schema.kinds.tolist()


def taught(X, categorical_features=None):
    reader = Reader(categorical_features)
    reader.learn(X)
    return reader


def column(*cells):
    return [{"a": cell} for cell in cells]


def contents(rows):
    """Each row's values, keys and amounts, to be compared exactly."""
    rows = rows if isinstance(rows, Rows) else Rows(rows)
    bags = [None if rows.words is None else rows.words[i : i + 1] for i in range(len(rows))]
    return [
        (values.tolist(), *((bag.keys.tolist(), bag.amounts.tolist()) if bag else ([], [])))
        for values, bag in zip(rows.values, bags, strict=True)
    ]


def codes(*cells):
    return Reader(["a"]).learn(column(*cells)).values[:, 0].tolist()


def keys(text):
    return set(contents(Reader(["a"]).learn(column(text)))[0][1])


NAMES = ["when", "city", "id", "price", "paid", "wait", "note"]
CELLS = [
    [datetime(2024, 1, 31, 5, 6, 7, 8000), "Oslo", 2**60 + 1, 1.5, True, timedelta(1), "too late"],
    [None, None, None, None, None, None, None],
    [datetime(1960, 2, 1), "San José", 2**60 + 2, 7.0, False, timedelta(seconds=2.5), "ok"],
]
RECORDS = [dict(zip(NAMES, row, strict=True)) for row in CELLS]
ARROW = pa.Table.from_pylist(RECORDS)
FRAME = ARROW.to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get)
POLARS = pl.DataFrame(RECORDS)
IN_TOKYO = FRAME["when"].dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")
FORMS = {
    "pandas": FRAME,
    "objects": FRAME.astype(object),
    "nullable": FRAME.convert_dtypes(),
    "Python strings": FRAME.astype({"city": "string[python]", "id": "string[python]"}),
    "categories": FRAME.astype(dict.fromkeys(["when", "city", "id", "note"], "category")),
    "zone and unit": FRAME.assign(when=IN_TOKYO.dt.as_unit("ns")),
    "backed by Arrow": ARROW.to_pandas(types_mapper=pd.ArrowDtype),
    "polars": POLARS,
    "polars dtypes": POLARS.with_columns(
        pl.col("when").dt.cast_time_unit("ms").dt.convert_time_zone("Asia/Tokyo"),
        pl.col("city").cast(pl.Enum(["San José", "Bern", "Oslo"])),
        pl.col("note").cast(pl.Categorical),
        pl.col("price").cast(pl.Float32),
    ),
    "pyarrow": ARROW,
    "pyarrow dtypes": ARROW.set_column(0, "when", pa.array(IN_TOKYO)).set_column(
        1, "city", ARROW["city"].dictionary_encode()
    ),
    "record batch": ARROW.to_batches()[0],
    "dicts": RECORDS,
    "dicts from pandas": FRAME.astype(object).to_dict("records"),
    "dicts in any order": [RECORDS[0], {}, dict(reversed(RECORDS[2].items()))],
    "lists": CELLS,
    "object array": np.array(CELLS, object),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_rows(form):
    reader, X = Reader([2]), FORMS[form]
    in_tokyo = form in ("zone and unit", "polars dtypes", "pyarrow dtypes")
    records = FORMS["zone and unit"].astype(object).to_dict("records") if in_tokyo else RECORDS
    expected = contents(Reader(["id"]).learn(records))
    assert_equal(contents(reader.learn(X)), expected)
    assert reader.kinds == [TIME, CATEGORY, CATEGORY, NUMBER, NUMBER, NUMBER, CATEGORY]
    for row in range(3):
        assert_equal(contents(reader.read(X[row : row + 1])), expected[row : row + 1])


@pytest.mark.parametrize("form", [form for form in FORMS if form not in ("lists", "object array")])
def test_one_row_without_words_is_read_as_in_a_table(form):
    def wordless(X):
        if isinstance(X, list):
            return [{name: row.get(name) for name in names} for row in X]
        return X[names] if isinstance(X, pd.DataFrame) else X.select(names)

    names = NAMES[:-1]
    reader, X = Reader(["id"]), wordless(FORMS[form])
    assert_equal(contents(reader.learn(X))[:1], contents(reader.read(X[:1])))


def test_the_values_that_the_model_gets():
    rows = Reader(["id"]).learn(RECORDS)
    assert rows.values[0, [0, 3, 4, 5]].tolist() == [1706677567.008, 1.5, 1, 86_400]
    assert np.isnan(rows.values[1]).all()
    assert rows.values[0, 2] != rows.values[2, 2]
    assert all(code.is_integer() and 0 <= code < 2**48 for code in rows.values[0, [1, 2, 6]])
    assert set(rows.words[:1].keys & COLUMN_MASK) == {6}
    assert set(rows.words[2:].keys & COLUMN_MASK) == {1}


def test_another_process_reads_the_same():
    program = (
        "import sys, types; package = sys.modules['skdeepstream'] = types.ModuleType('');"
        f"package.__path__ = {sys.modules['skdeepstream'].__path__!r};"  # skips scikit-learn
        "from skdeepstream._data import cells, words;"
        "print([cells.as_category(None, False, 'too late').code],"
        "words.word_keys('too late').tolist())"
    )
    environment = os.environ | {"PYTHONHASHSEED": "7"}
    printed = subprocess.check_output([sys.executable, "-c", program], env=environment, text=True)
    assert printed.strip() == f"{codes('too late')} {sorted(keys('too late'))}"


class Colour(enum.Enum):
    RED = "red"
    SEVEN = 7


SPELLINGS = [
    [1007, 1007.0, "1007", "1007.0", np.int16(1007), np.float32(1007), Decimal("1007.00")],
    [7, Colour.SEVEN],
    ["007"],
    [0.1, np.float32(0.1), "0.1", Decimal("0.1")],
    ["0.10"],
    [1, True, np.True_, "True"],
    [0, -0.0, False, "false"],
    [2**53],
    [2**53 + 1, str(2**53 + 1), np.uint64(2**53 + 1)],
    [10**16, 1e16, "1e+16"],
    ["red", Colour.RED, b"red", np.str_("red")],
    ["Red"],
    ["caf\u00e9", "cafe\u0301"],
    ["\ud800"],
    [uuid.UUID(int=5), str(uuid.UUID(int=5))],
    [date(2024, 1, 31), pd.Timestamp("2024-01-31 01:00+01:00"), np.datetime64("2024-01-31")],
]


def test_a_category_goes_by_its_value():
    found = [set(codes(*spellings)) for spellings in SPELLINGS]
    assert [len(each) for each in found] == [1] * len(SPELLINGS)
    assert len(set.union(*found)) == len(SPELLINGS)


def test_what_counts_as_missing():
    gaps = [None, np.nan, np.float32("nan"), pd.NA, pd.NaT, np.datetime64("NaT"), "", " ", "nan"]
    for first in (1.5, "red", date(2024, 1, 31)):
        rows = Reader().learn(column(first, *gaps))
        assert np.isnan(getattr(rows, "values", rows)[1:]).all()


def test_chunks_of_a_csv_file_keep_their_meaning():
    text = "id,kind,n\n1007,,1\n8,,2\n1007,a,\n,b,4\nA1,,5\n1007.0,,6\n"
    reader, whole = Reader(["id"]), Reader(["id"]).learn(pd.read_csv(io.StringIO(text)))
    chunks = [reader.learn(chunk).values for chunk in pd.read_csv(io.StringIO(text), chunksize=2)]
    assert_array_equal(np.vstack(chunks), whole.values)
    assert len(set(whole.values[[0, 2, 5], 0])) == 1


@pytest.mark.parametrize(
    ("X", "kind"),
    [
        (column("1", "2.5", "007"), NUMBER),
        (column("1", "2", "X"), CATEGORY),
        (column(Colour.SEVEN), CATEGORY),
        (column(None, ""), NO_KIND),
        (pd.DataFrame({"a": [1007, 8]}, dtype="category"), CATEGORY),
        (pd.DataFrame({"a": pd.cut([1, 5], 2)}), CATEGORY),
        (pa.table({"a": pa.array([1007, 8]).dictionary_encode()}), CATEGORY),
        (pl.DataFrame({"a": [date(2024, 1, 31), None]}), TIME),
        (pl.DataFrame({"a": [None]}), NO_KIND),
        (np.array([["2024-01-31"]], "M8[ns]"), TIME),
        (np.array([["red"], ["1"]]), CATEGORY),
        (np.array([["red"], ["blue"]], np.dtypes.StringDType()), CATEGORY),
        (np.ma.array([["red"], ["1"]], mask=[[True], [False]]), NUMBER),
        (np.array([[np.nan]]), NO_KIND),
        (sparse.csr_array([[np.nan], [np.nan]]), NO_KIND),
        (sparse.csr_array([[np.nan], [0]]), NUMBER),
    ],
)
def test_first_values_settle_the_kind(X, kind):
    assert taught(X).kinds == [kind]


def test_numbers_alone_stay_a_plain_matrix():
    X = np.array([[1, np.nan], [0, np.nan]], np.float32)
    assert Reader().learn(X) is X
    assert sparse.issparse(Opted()._read_training_rows(sparse.csr_array(X), HOST)[0])
    assert_array_equal(Reader().learn([{"a": "1", "b": None}, {"a": 0}]), X)


def test_a_column_of_numbers_takes_category_dtypes_and_dates():
    reader = taught(column(1.5))
    assert reader.read(pd.DataFrame({"a": [7, 9]}, dtype="category")).tolist() == [[7], [9]]
    assert reader.learn(column(date(1970, 1, 2))).tolist() == [[86_400]]


def test_one_instant_in_many_types():
    noon = datetime(2024, 1, 31, 12)
    same = [noon, np.datetime64(noon, "ns"), pd.Timestamp(noon), "2024-01-31T13:00+01:00"]
    same.append(datetime(2024, 1, 31, 9, tzinfo=timezone(timedelta(hours=-3))))
    assert set(taught(column(noon)).read(column(*same)).values[:, 0]) == {1706702400}


def test_a_call_of_several_chunks_equals_several_calls():
    late = [None] * CHUNK + [*"VWXYZ"] + list(range(3 * CHUNK - 5))
    notes = ["refund"] * (CHUNK + 2) + ["please send it back"] + ["refund"] * (3 * CHUNK - 3)
    X, reader = pd.DataFrame({"late": late, "note": notes}), Reader()
    calls = [contents(reader.learn(X[i : i + CHUNK])) for i in range(0, len(X), CHUNK)]
    whole = contents(Reader().learn(X))
    assert_equal([row for call in calls for row in call], whole)
    assert reader.kinds == [CATEGORY, CATEGORY]
    assert not whole[0][1]
    assert set(whole[-1][1]) & set(contents(reader.read({"note": "refund me"}))[0][1])


@pytest.mark.parametrize("convert", [np.array, list, sparse.csr_array, pd.DataFrame])
def test_predicting_settles_nothing(convert):
    reader, X = taught(convert([[1.0, np.nan]])), convert([[2, 3]])
    assert_array_equal(reader.read(X), [[2, np.nan]])
    assert reader.kinds == [NUMBER, NO_KIND]
    assert_array_equal(reader.learn(X), [[2, 3]])
    assert reader.kinds == [NUMBER, NUMBER]


@pytest.mark.parametrize(
    ("first", "bad", "message"),
    [
        (1.5, "12 kg", "column 'a', such as '12 kg'.*categorical_features"),
        ("1.5", "12 kg", "column 'a', such as '12 kg'"),
        (1.5, 10**400, "column 'a', which is too large"),
        (1.5, np.inf, "contains infinity.*column 'a'"),
        (1.5, "-inf", "contains infinity"),
        ("red", np.inf, "contains infinity"),
        ("red", [1], r"\[1\] in column 'a', of type list"),
        ("red", 1j, "in column 'a', of type complex"),
        ("red", object(), "in column 'a', of type object"),
        (date(2024, 1, 31), 20240131, "20240131 among the times in column 'a'.*to_datetime"),
        (date(2024, 1, 31), "not-yet", "'not-yet' among the times"),
    ],
)
def test_an_ambiguous_cell_is_refused_by_name(first, bad, message):
    with pytest.raises(ValueError, match=message):
        Reader().learn(column(*[first] * (CHUNK - 1), bad))
    reader = taught([{"a": first, "b": None}] * 2)
    with pytest.raises(ValueError, match=message):
        reader.learn({"a": bad, "b": "red"})
    with pytest.raises(ValueError, match=message):
        reader.read({"a": bad})
    assert reader.kinds[1] == NO_KIND


def test_times_and_other_kinds_do_not_mix_later():
    with pytest.raises(ValueError, match="among the categories in column 'a'"):
        taught(column("red", "blue")).read(column(date(2024, 1, 31)))
    reader = taught(np.array([[0]], "M8[s]"))
    for numbers in (np.ones((1, 1)), sparse.csr_array([[1]])):
        with pytest.raises(ValueError, match=r"column 0.* times|times in column 0"):
            read_rows(numbers, HOST, reader.estimator)


def test_a_call_refused_for_its_labels_settles_nothing():
    model = Opted().partial_fit([{"a": 1, "b": None}], [0])
    with pytest.raises(ValueError, match="Mix of label types"):
        model.partial_fit([{"a": 1, "b": "red"}], ["zero"])
    assert model.partial_fit([{"a": 1, "b": 2}], [0])._schema.kinds.tolist() == [NUMBER, NUMBER]


def test_keys_must_be_known_names():
    with pytest.raises(ValueError, match=r"keys \['z'\], unseen"):
        taught(column(1)).read({"a": 1, "z": 2})
    with pytest.raises(ValueError, match="fitted without feature names"):
        taught([[1]]).read({"a": 1})
    for bad in ({}, {0: 1.5}):
        with pytest.raises(ValueError, match="all of them strings"):
            Reader().learn(bad)


def test_names_are_checked_as_scikit_learn_does():
    check_dataframe_column_names_consistency("Opted", Opted(max_iter=1))
    reader = taught(FRAME)
    for other in (FRAME[NAMES[::-1]][:1], POLARS[NAMES[::-1]][:1], ARROW.select(NAMES[::-1])):
        with pytest.raises(ValueError, match="same order"):
            reader.read(other)
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        reader.read(CELLS)
    with pytest.raises(ValueError, match="X has 6 features, but Opted is expecting 7"):
        taught(CELLS).read([row[1:] for row in CELLS])


@pytest.mark.parametrize("listed", [["b"], [1], [False, True], np.array([1]), pd.Index(["b"])])
def test_forms_of_categorical_features(listed):
    assert CATEGORICAL_FEATURES.allows(listed)
    assert taught(pd.DataFrame({"a": [1], "b": [2]}), listed).kinds == [NUMBER, CATEGORY]


def test_bad_categorical_features():
    assert all(map(CATEGORICAL_FEATURES.allows, [None, "from_dtype", []]))
    assert not any(map(CATEGORICAL_FEATURES.allows, ["a", 0, [-1], [0.5], ["a", 0], [[1]]]))
    for listed, X, message in [
        (["z"], column(1), r"names \['z'\], but X has no such column"),
        (["a"], [[1]], "columns of X have none"),
        ([1], [[1]], "index 1, but X has 1"),
        ([True, False], [[1]], "mask of 2"),
    ]:
        with pytest.raises(ValueError, match=message):
            Reader(listed).learn(X)


def test_words_ignore_case_width_and_punctuation():
    assert keys("Straße, ＧＲＯＳＳ!") == keys("strasse gross")  # noqa: RUF001
    assert len(keys("ab cd") ^ keys("cd ab")) == 2  # the pairs
    assert keys("a refund") & keys("the refunds")
    assert not keys("never-married")
    amounts = Reader().learn(column("to be or not to be")).words.amounts
    assert_allclose(amounts, 15 / np.sqrt(len(keys("to be or not to be"))), rtol=1e-6)


def test_other_scripts():
    assert keys("我想要退款") & keys("请尽快退款") - keys("请尽快发货")
    assert keys("ขอคืนเงิน") & keys("คืนเงินด้วย")
    assert not keys("北京")
    assert not keys("कि का") & keys("कु के")  # the same letter, with other vowel marks


def test_long_text_is_cut():
    start = "word " * (MAX_CHARACTERS // 5)
    assert keys(start + "more") == keys(start) != keys(start[5:] + "more")


def test_a_wide_sparse_matrix_is_read_as_words():
    width = 2**40
    data, places = [3e307, 1e308, 1e308, 0, np.nan, 5e-324, 2, -2], [5, 9, 9, 11, 12, 2**39, 1, 1]
    X = sparse.csr_array((data, places, [0, 5, 6, 8, 8]), (4, width))
    reader = Reader()
    rows = reader.learn(X)
    assert (reader.estimator.n_features_in_, rows.shape, reader.kinds) == (width, (4, 1), [NO_KIND])
    assert np.isnan(rows.values).all()
    assert rows.words.sizes.tolist() == [2, 1, 0, 0]
    assert rows.words.keys.tolist() == [index << COLUMN_BITS for index in (5, 9, 2**39)]
    assert_allclose(rows.words.amounts, [*(15 * np.array([3, 20]) / np.hypot(3, 20)), 15], 1e-6)
    assert_equal(contents(reader.read(X)), contents(rows))
    assert_array_equal(X.data, data)
    with pytest.raises(ValueError, match=f"expecting {width} features"):
        reader.read(sparse.csr_array((1, 2**20)))
    with pytest.raises(ValueError, match="more than max_features"):
        Reader([0]).learn(X)


def test_a_sparse_matrix_with_categories_is_never_dense_whole():
    X = sparse.eye_array(20_000, 500, format="csr")
    estimator = Reader([0]).estimator
    tracemalloc.start()
    rows = estimator._read_training_rows(X, HOST)[0]
    piece = to_device(rows[np.arange(20)], HOST)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5e6
    assert_equal(contents(piece), contents(Reader([0]).learn(X[:20].toarray())))


def test_a_sparse_frame_with_categories_stays_sparse():
    X = pd.DataFrame(np.eye(3)).astype(pd.SparseDtype(float, 0))
    assert sparse.issparse(Reader([0]).estimator._read_training_rows(X, HOST)[0].matrix)


def test_rows_pass_through_the_estimator():
    reader = taught(RECORDS)
    model, expected = reader.estimator, contents(reader.read(RECORDS))
    kept = model._read_targets(read_rows(RECORDS, HOST, model), [0, 1, 0], [1, 0, 2], HOST)[0]
    assert_equal(contents(kept), expected[::2])
    model._model = SimpleNamespace(backend=HOST)
    sizes = model._map_rows(RECORDS * 700, lambda _, rows: rows.words.sizes)  # two blocks
    assert sizes.tolist() == [len(row[1]) for row in expected] * 700


def test_a_model_of_the_first_format_reads_every_column_as_numbers():
    saved = Path(__file__).parents[1] / "saved" / "format_1" / "radae.pickle.gz"
    model = pickle.loads(gzip.decompress(saved.read_bytes()))
    days = np.arange(3 * model.n_features_in_).reshape(3, -1)
    expected = model.predict_proba(86_400 * days)
    for X in (pd.DataFrame(86_400 * days, dtype="category"), days.astype("M8[D]")):
        assert_array_equal(model.predict_proba(X), expected)


def test_a_saved_schema_reads_the_same():
    reader = taught([*RECORDS, {"note": "one two three four"}], ["id"])
    before = contents(reader.read(RECORDS))
    reader.estimator._schema = restore(export(reader.estimator._schema), HOST)
    assert_equal(contents(reader.read(RECORDS)), before)


def test_the_cells_behind_the_codes():
    reader = Reader(["id"])
    values, schema = reader.learn(POLARS).values, reader.estimator._schema
    assert schema.library == "polars"
    cells = original_cells(POLARS, HOST, schema)
    assert cells == {j: {values[i, j]: CELLS[i][j] for i in (0, 2)} for j in (1, 2, 6)}
    X = sparse.csr_array([[1, 7], [2, 0]])
    cells = original_cells(X, HOST, taught(X, [1]).estimator._schema)
    assert cells == {1: dict(zip(codes(7, 0), [7, 0], strict=True))}
