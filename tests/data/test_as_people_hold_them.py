"""Columns as files, databases and JSON give them: read rightly, or refused with the cure."""

import csv
import gzip
import io
import pickle
import tracemalloc
from datetime import UTC, date, datetime, time, timedelta, timezone
from pathlib import Path
from zoneinfo import ZoneInfo

import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.base import clone
from subjects import (
    SAVERS,
    answer,
    assert_same_future,
    blobs,
    fitted_attributes,
    is_autoencoder,
    is_incremental,
    make,
    subjects,
    teach,
)

from skdeepstream import AdaptiveDBNClassifier, DBNClassifier, RADAEClassifier, SDAEClassifier
from skdeepstream._data.reading import read_rows
from skdeepstream._data.rows import CATEGORY, NO_KIND, NUMBER, TIME, Rows
from skdeepstream._data.strings import GAP_WORDS, RULES, read_string
from skdeepstream._kernels import get_backend

ROOT = Path(__file__).parents[2]
BERLIN = ZoneInfo("Europe/Berlin")
X, y = blobs(60)


def dicts(cells):
    return [{"a": cell} for cell in cells]


FORMS = {
    "dicts": dicts,
    "lists": lambda cells: [[cell] for cell in cells],
    "object array": lambda cells: np.array(cells, object)[:, None],
    "pandas": lambda cells: pd.DataFrame({"a": cells}),
    "backed by Arrow": lambda cells: pa.table({"a": cells}).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": lambda cells: pl.DataFrame({"a": cells}),
    "pyarrow": lambda cells: pa.table({"a": cells}),
    "narwhals": lambda cells: nw.from_native(pl.DataFrame({"a": cells})),
}
each_form = pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
each_estimator = pytest.mark.parametrize("estimator", subjects(variants=["default"]))
each_stream_estimator = pytest.mark.parametrize(
    "estimator", subjects(lambda each: "chunk_size" in each.get_params(), ["default"])
)


def taught(*calls, **parameters):
    model = make(SDAEClassifier, **parameters)
    for rows in calls:
        model.partial_fit(rows, np.arange(len(rows)) % 2)
    return model


def kind(model):
    return model._schema.kinds[0]


def values(model, rows):
    """The first column as the model gets it, which must be the same one row at a time."""
    whole, *single = (
        Rows.of(read_rows(each, get_backend("cpu"), model)).values[:, 0]
        for each in (rows, *(rows[i : i + 1] for i in range(len(rows))))
    )
    assert_array_equal(np.concatenate(single), whole)
    return whole


def test_the_manual_prints_the_rules():
    manual = " ".join((ROOT / "doc" / "columns.rst").read_text("utf-8").split())
    for rule in RULES:
        assert {read_string(example)[0] for example in rule.examples} == {rule.form}
        examples = ", ".join(f'``"{example}"``' for example in rule.examples)
        assert f"* - {examples} - {rule.reading}" in manual
    assert all(f"``{word}``" in manual.lower() for word in GAP_WORDS)


@each_form
@pytest.mark.parametrize(
    ("cells", "expected_kind", "expected"),
    [
        (["1970-01-02", " 1970-01-01T01:00:00.5 ", "N/A"], TIME, [86_400, 3600.5, np.nan]),
        (
            ["1970-01-01 01:00Z", "1970-01-01T03:00+01:00", "19700101T0300"],
            TIME,
            [3600, 7200, 10800],
        ),
        (["09:30", "23:59:59"], TIME, [34_200, 86_399]),
        ([time(9, 30), None], TIME, [34_200, np.nan]),
        (
            ["1.5", "N/A", "null", "?", " - ", "NULL", "\N{MINUS SIGN}2"],
            NUMBER,
            [1.5, *[np.nan] * 5, -2],
        ),
        (["True", "false", " TRUE ", ""], NUMBER, [1, 0, 1, np.nan]),
        (["20240131", " 7 "], NUMBER, [20240131, 7]),
        ([1, 2, 3, 2**63 - 1], NUMBER, [1, 2, 3, 2.0**63]),
    ],
)
def test_clear_cells_are_read(form, cells, expected_kind, expected):
    model = taught(form(cells))
    assert kind(model) == expected_kind
    assert_array_equal(values(model, form(cells)), expected)


@each_estimator
def test_a_table_of_strings_gives_the_answers_of_the_typed_one(estimator):
    sent = pd.Timestamp("2024-03-01") + pd.to_timedelta(np.arange(60) * 7, unit="h")
    typed = pd.DataFrame({"sent": sent, "size": np.where(y, X[:, 0], np.nan), "paid": y == 1})
    text = typed.to_csv(index=False, na_rep="N/A")
    strings = pd.DataFrame(csv.DictReader(io.StringIO(text)))
    expected = answer(teach(clone(estimator), typed, y), typed)
    assert_array_equal(answer(teach(clone(estimator), strings, y), strings), expected)


def test_a_period_is_its_start():
    frame = pd.DataFrame({"a": pd.PeriodIndex(["1970-02", None], freq="M")})
    for rows in (frame, frame.astype("category"), frame.to_dict("records")):
        model = taught(rows)
        assert kind(model) == TIME
        assert_array_equal(values(model, rows), [31 * 86_400, np.nan])


def test_times_of_day_and_dates_do_not_mix():
    for first, later in [("09:30", "2024-01-31"), (date(2024, 1, 31), time(9, 30))]:
        with pytest.raises(ValueError, match="among the times in column 'a'"):
            taught(dicts([first])).predict({"a": later})


NINE_O_CLOCK = [datetime(2024, 3, day, 9, tzinfo=BERLIN) for day in (30, 31)]  # summer time starts


@each_form
def test_a_time_keeps_the_clock_of_its_first_zone(form):
    shown = [each.replace(tzinfo=UTC).timestamp() for each in NINE_O_CLOCK]
    model = SAVERS[2](taught(form(NINE_O_CLOCK)))
    for zone in (BERLIN, UTC, ZoneInfo("Asia/Kolkata")):
        instants = [each.astimezone(zone) for each in NINE_O_CLOCK]
        assert_array_equal(values(model, form(instants)), shown)
        assert_array_equal(values(model, form([each.isoformat() for each in instants])), shown)


def test_an_offset_is_a_zone_and_a_new_column_has_its_own():
    assert values(taught(dicts(["1970-01-01T09:00+05:30"])), dicts(["1970-01-01T00:00Z"])) == 19_800
    frame = pd.DataFrame({"b": NINE_O_CLOCK, "a": 1.0})
    model = taught(frame[["a"]], frame, column_changes="adapt")
    assert (read_rows(frame, get_backend("cpu"), model).values[:, 1] % 86_400 == 9 * 3600).all()


@pytest.mark.parametrize("form", ["dicts", "pandas", "polars", "pyarrow"])
def test_samples_have_the_times_of_the_training_rows(form):
    def sampled(cells):
        model = make(AdaptiveDBNClassifier).fit(FORMS[form](cells), y)
        rows = model.sample(20, random_state=0)[0]
        assert len(model.predict(rows)) == 20
        return (
            [row["a"] for row in rows] if form == "dicts" else nw.from_native(rows)["a"].to_list()
        )

    for zone in (BERLIN, timezone(timedelta(hours=-3))):
        nine = datetime(2024, 7, 1, 9, 30, tzinfo=zone)
        assert {each.astimezone(zone).hour for each in sampled([nine] * 60)} == {9}
    assert {(type(each), each.hour) for each in sampled([time(9, 30)] * 60)} == {(time, 9)}


@pytest.mark.parametrize("year", ["20000", "-0400", "2500"])
def test_a_far_off_year_is_the_same_in_a_row_and_a_batch(year):
    times = np.array(["2024-01-31", f"{year}-06-01"], "M8[ms]")
    frame, table = pd.DataFrame({"a": times}), pa.table({"a": times})
    zoned, by_arrow = frame["a"].dt.tz_localize("UTC"), table.to_pandas(types_mapper=pd.ArrowDtype)
    days = pl.DataFrame({"a": times}).cast(pl.Date)
    for rows in (frame, zoned.to_frame(), by_arrow, table, pl.DataFrame({"a": times}), days):
        assert_array_equal(values(taught(rows), rows), times.astype(np.int64) / 1000)


@pytest.mark.parametrize("word", ["N/A", "null", "?", "None", "unknown"])
def test_a_word_for_a_gap_settles_nothing(word):
    assert kind(taught(dicts([word]))) == NO_KIND
    assert kind(taught(dicts([word]), dicts(["1.5"]))) == NUMBER
    model = taught(dicts([word]), dicts(["Oslo", "Rome"]))
    assert not np.isnan(values(model, dicts([word]))).any()


NUMBERS = [f"{each:.3f}" for each in X[:30, 0]]


@pytest.mark.parametrize("name", ["pending", "not available"])
def test_one_early_name_settles_nothing(name):
    for calls in ([dicts(NUMBERS)], [dicts([each]) for each in NUMBERS]):
        assert values(taught(dicts([name]), *calls), dicts(["1.5"])) == 1.5
    assert kind(taught(dicts([name]), dicts([None]), dicts(["2024-01-31"] * 9))) == TIME
    assert kind(taught(*[dicts([each]) for each in [name, "7", "B2"] * 10])) == CATEGORY


def test_stray_names_among_numbers_are_refused_wherever_they_come():
    with pytest.raises(ValueError, match="column 'a', such as 'pending'"):
        taught(dicts(["pending"] * 10 + NUMBERS))
    for calls in ([dicts(NUMBERS)], [dicts([each]) for each in NUMBERS]):
        with pytest.raises(ValueError, match=r"'a' began with names.*categorical_features"):
            taught(dicts(["pending"] * 2), *calls)


AMOUNTS = ["5125,73", "5,125.73", "$5125.73", "5.125,73 €", "-£5", "1 234,5", "1'234.50", "12.5%"]
AMOUNTS += ["(1,200.00)", "USD 12.50", "1,23,456", "1.234.567", "R$ 5,10", "1,2E+05"]
DATES = ["01/02/2024", "1.2.2024 14:30", "01-02-24", "2024/02/01", "Feb 1, 2024", "1-Feb-24"]
DATES += ["2/1/2024 9:30 PM", "9:30", "2024-02-01 12:00:00 UTC", "Thu, 01 Feb 2024 12:00:00 GMT"]


@pytest.mark.parametrize("cell", AMOUNTS + DATES)
def test_ambiguous_cells_are_refused_unless_listed(cell):
    cure = "decimal=" if cell in AMOUNTS else "format="
    for form in FORMS.values():
        with pytest.raises(ValueError, match=f"in column ('a'|0): .*{cure}.*categorical_features"):
            taught(form([cell, "N/A"]))
    assert kind(taught(dicts([cell]), categorical_features=["a"])) == CATEGORY
    assert kind(taught(dicts([cell, "red", "blue"]))) == CATEGORY


@each_estimator
def test_every_estimator_refuses_marked_amounts_and_loses_nothing(estimator):
    frame = pd.DataFrame({"price": 1000 * X[:, 0]})
    marked = frame.map("{:,.2f}".format)
    model, twin = (teach(clone(estimator), frame, y) for _ in range(2))
    for each in (model, clone(estimator)):
        with pytest.raises(ValueError, match=r"column 'price'.*thousands="):
            teach(each, marked, y)
    assert_array_equal(answer(model, frame), answer(twin, frame))


@pytest.mark.parametrize(
    "name",
    ["192.168.100.200", "1.2.10", "20240131-0017", "2011-12", "$$", "$10-$20", "1,2,3", "A-17"],
)
def test_names_that_resemble_amounts_or_dates(name):
    assert kind(taught(dicts([name, name]))) == CATEGORY


@each_form
@pytest.mark.parametrize("convert", [int, str])
def test_long_ids_stay_apart(form, convert):
    ids = form([convert(10**18 + i) for i in range(30)])
    assert len(set(values(taught(ids), ids))) == 30


def test_long_ids_in_an_array_and_past_64_bits():
    array = 10**18 + np.arange(30)[:, None]
    wide = pl.read_csv(io.StringIO("\n".join(["a", *(str(10**19 + i) for i in range(30))])))
    for ids in (array, list(array), wide):
        assert len(set(values(taught(ids), ids))) == 30
    with pytest.raises(ValueError, match="lost an id's last digits"):
        taught(array).predict(array.astype(float))


@each_stream_estimator
def test_long_ids_give_the_answers_of_listed_ones(estimator):
    ids = pd.DataFrame({"a": 10**18 + y})
    listed = teach(clone(estimator).set_params(categorical_features=["a"]), ids, y)
    assert_array_equal(answer(teach(clone(estimator), ids, y), ids), answer(listed, ids))


@each_form
def test_surrounding_spaces_do_not_count(form):
    model = taught(form(["red", "blue"]))
    assert len(set(values(model, form(["red", "red ", "\tred\N{NO-BREAK SPACE}"])))) == 1


def test_a_model_of_format_2_keeps_its_codes_and_its_clock():
    saved = ROOT / "tests" / "saved" / "format_2" / "radae_frame.pickle.gz"
    model = SAVERS[0](pickle.loads(gzip.decompress(saved.read_bytes())))
    names, kinds = model._schema.names, model._schema.kinds.tolist()
    name, when = kinds.index(CATEGORY), kinds.index(TIME)
    cells = ["red ", "red", "2024-01-31", time(9, 30), pd.Period("2024-01"), 10**18 + 1]
    rows = [{names[name]: cell, names[when]: NINE_O_CLOCK[0]} for cell in cells]
    read = read_rows(rows, get_backend("cpu"), model).values
    codes_in_release = [
        126056062696354,
        205119453184404,
        185783613090927,
        268686594912818,
        260354176384253,
        7506484844869,
    ]
    assert read[:, name].tolist() == codes_in_release
    assert (read[:, when] == NINE_O_CLOCK[0].timestamp()).all()


@each_estimator
def test_rarer_containers(estimator):
    frame = pd.DataFrame({"a": np.where(y, np.rint(X[:, 0]), np.nan), "b": y})
    with_na = pd.arrays.SparseArray(frame["a"].to_numpy(), fill_value=pd.NA)
    wide = pl.from_pandas(frame).cast(pl.Int128)
    expected = answer(teach(clone(estimator), frame, y), frame)
    for rows in (frame.assign(a=with_na), wide, nw.from_native(frame), nw.from_native(wide)):
        assert_array_equal(answer(teach(clone(estimator), rows, y), rows), expected)


@each_stream_estimator
def test_a_record_array_is_a_table(estimator):
    frame = pd.DataFrame({"size": X[:, 0], "town": np.array(["Oslo", "Rome", "Bern"])[y]})
    frame["sent"] = y.astype("M8[D]").astype("M8[ns]")
    records = frame.to_records(index=False)
    expected = answer(teach(clone(estimator), frame, y), frame)
    assert_array_equal(answer(teach(clone(estimator), records, y), records), expected)


def test_one_long_cell_takes_only_its_own_memory():
    rows = [["red", 1.5]] * 2000 + [["x" * 100_000, 2.5]]
    model = taught(rows[:2])
    tracemalloc.start()
    read_rows(rows, get_backend("cpu"), model)
    with pytest.raises(ValueError, match="reads only numbers"):
        DBNClassifier().fit(rows, np.arange(len(rows)) % 2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5e6


@pytest.mark.parametrize("form", ["dicts", "pandas", "polars", "pyarrow"])
def test_a_table_with_no_known_column_is_refused(form):
    model = taught(pd.DataFrame({"b": [1, 2]}), column_changes="adapt")
    for cells in ([1], [1, 2]):
        with pytest.raises(ValueError, match=r"\['a'\], and none of those .*\['b'\]"):
            model.predict(FORMS[form](cells))
    assert len(taught(dicts([1, 2]), column_changes="adapt").predict({"new word": 1})) == 1


@each_estimator
def test_a_call_of_no_rows_does_nothing(estimator):
    model, twin = clone(estimator), clone(estimator)
    nothing = [X[:0], [], sparse.csr_array(X[:0]), pd.DataFrame(), pl.DataFrame(), pa.table({})]
    for _ in ("unfitted", "fitted"):
        for rows in nothing:
            if is_incremental(model):
                model.partial_fit(rows, [])
            if is_autoencoder(model):
                model.partial_fit_unlabeled(rows)
            with pytest.raises(ValueError, match="no rows"):
                model.fit(rows, [])
        assert bool(fitted_attributes(model)) == bool(fitted_attributes(twin))
        teach(model, X, y), teach(twin, X, y)
    for name in ("predict", "predict_proba", "predict_interval", "transform", "novelty", "explain"):
        if method := getattr(model, name, None):
            for rows in nothing:
                assert_array_equal(method(rows), method(X)[:0], strict=True)
    if hasattr(model, "inverse_transform"):
        assert model.inverse_transform(model.transform([])).shape == X[:0].shape
    assert_same_future(model, twin)


def test_no_rows_of_categories_or_words():
    frame, words = pd.DataFrame({"a": ["to be", "or not"]}), sparse.eye_array(2, 2**20).tocsr()
    for rows in (frame, words):
        model = make(RADAEClassifier).partial_fit(rows, ["x", "y"]).partial_fit(rows[:0], [])
        assert model.predict_proba(rows[:0]).shape == (0, 2)
        assert model.explain(rows[:0]).shape == (0, rows.shape[1])


@each_estimator
def test_what_is_no_table_gets_its_own_cure(estimator):
    frame, texts = pd.DataFrame({"a": X[:, 0], "b": "too late"}), ["too late"] * 60
    with pytest.raises(TypeError, match=r"LazyFrame.*X\.collect\(\)"):
        clone(estimator).fit(pl.from_pandas(frame).lazy(), y)
    with pytest.raises(TypeError, match=r"DictReader.*list\(X\)"):
        clone(estimator).fit(csv.DictReader(texts), y)
    for flat in (
        texts,
        np.array(texts),
        frame["b"],
        pl.Series(texts),
        pa.array(texts),
        frame.iloc[0],
    ):
        with pytest.raises(ValueError, match=r"one column.*to_frame.*one row.*iloc\[\[i\]\]"):
            clone(estimator).fit(flat, y)


def test_fit_without_labels_names_what_learns_without_them():
    with pytest.raises(ValueError, match="partial_fit_unlabeled"):
        RADAEClassifier().fit(X)
    with pytest.raises(ValueError, match="DeepBeliefNetwork"):
        AdaptiveDBNClassifier().fit(X)


@pytest.mark.parametrize("cls", [RADAEClassifier, AdaptiveDBNClassifier, DBNClassifier])
def test_a_mistyped_class_of_weight_zero_is_refused(cls):
    labels = np.array(["ant", "bee", "wasp"])[y]
    with pytest.raises(ValueError, match=r"keys \['wsap'\] of class_weight match no label"):
        make(cls, class_weight={"wsap": 0}).fit(X, labels)
    assert make(cls, class_weight={"wasp": 0}).fit(X, labels).classes_.tolist() == ["ant", "bee"]
