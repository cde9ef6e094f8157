"""The Adaptive DBN on categories and times: learning them, and generating them."""

import datetime
import enum
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from subjects import leaves, through_skops

from skdeepstream import AdaptiveDBNClassifier

MEMORIES = pytest.mark.parametrize("memory", ["per-class", "single"])
START = pd.Timestamp("2024-01-01")


def small(**parameters):
    values = {"n_components": 4, "component_rank": 6, "n_bins": 4, "chunk_size": 200}
    return AdaptiveDBNClassifier(16, random_state=0, **values | parameters)


def orders(n_rows, seed=0):
    """Night orders come from Oslo or Lima, and day orders from two other cities."""
    rng = np.random.default_rng(seed)
    night = rng.random(n_rows) < 0.5
    hours = 24 * rng.integers(60, size=n_rows) + rng.integers(4, size=n_rows) + 12 * ~night
    cities = np.array(["New York", "Rio de Janeiro", "Oslo", "Lima"])
    frame = pd.DataFrame(
        {
            "city": cities[2 * night + rng.integers(2, size=n_rows)],
            "when": START + pd.to_timedelta(hours, unit="h"),
            "price": rng.normal(50, 5, n_rows),
        }
    )
    return frame, np.where(night, "night", "day")


def with_ids(n_rows, n_ids):
    rng = np.random.default_rng(0)
    ids = rng.integers(n_ids, size=n_rows)
    frame = pd.DataFrame(rng.normal(size=(n_rows, 3)), columns=list("abc")).assign(id=1000 + ids)
    return frame, rng.integers(2, size=n_ids)[ids]


@pytest.mark.parametrize(
    ("memory", "n_ids"), [("per-class", 60), ("per-class", 500), ("single", 60)]
)
def test_ids_are_names_and_not_amounts(memory, n_ids):
    frame, y = with_ids(4000, n_ids)
    model = AdaptiveDBNClassifier(memory=memory, n_components=4, random_state=0)
    model.partial_fit(frame[:3000].astype({"id": "category"}), y[:3000])
    assert model.score(frame[3000:].astype({"id": float}), y[3000:]) > 0.95
    assert model.components_.shape[1] == 4


def test_unique_ids_cost_bounded_memory_and_little_accuracy():
    frame, _ = with_ids(3000, 1)
    y, sizes = frame["a"] + frame["b"] > 0, []
    frame["id"] = [f"order-{i:06}" for i in range(3000)]
    model, plain = small(max_categories=100, max_history=1), small()
    for part in (slice(1000), slice(1000, 2400)):
        state = model.partial_fit(frame[part], y[part]).__getstate__()
        sizes.append(len(pickle.dumps([state["_cells"], state["_model"]["learner"]["student"]])))
    plain.partial_fit(frame[["a", "b", "c"]][:2400], y[:2400])
    assert sizes[1] < 1.02 * sizes[0]
    best = plain.score(frame[["a", "b", "c"]][2400:], y[2400:])
    assert model.score(frame[2400:], y[2400:]) > best - 0.02


@pytest.mark.parametrize("rule", ["hour < 6", "day_of_week >= 5", "month == 7"])
def test_times_count_by_their_place_in_the_calendar(rule):
    seconds = np.random.default_rng(0).integers(8 * 365 * 86_400, size=1500)
    frame = pd.DataFrame({"when": START + pd.to_timedelta(np.sort(seconds), unit="s")})
    y = pd.eval(f"when.{rule}", local_dict={"when": frame["when"].dt}).to_numpy()
    assert small().partial_fit(frame[:1000], y[:1000]).score(frame[1000:], y[1000:]) > 0.96


@MEMORIES
@pytest.mark.parametrize("values", [["yes"], ["a", "b", "c"], [1.0], np.arange(50.0)], ids=len)
def test_a_missing_cell_is_evidence_of_its_own(memory, values):
    rng = np.random.default_rng(0)
    y = rng.random(800) < 0.3
    frame = pd.DataFrame({"noise": rng.normal(size=800), "flag": rng.choice(values, 800)})
    frame["flag"] = frame["flag"].where(y)
    assert small(memory=memory).partial_fit(frame[:600], y[:600]).score(frame[600:], y[600:]) == 1


def test_two_categories_may_matter_only_together():
    pairs = np.random.default_rng(0).integers(2, size=(800, 2))
    rows, y = np.array(["no", "yes"])[pairs], pairs.sum(axis=1) % 2
    assert small().partial_fit(rows[:600], y[:600]).score(rows[600:], y[600:]) == 1


@MEMORIES
def test_categories_and_columns_may_start_late(memory):
    frame, y = orders(1000)
    model = small(memory=memory, n_epochs=20).partial_fit(
        frame[:200].assign(city=None, when=None), y[:200]
    )
    assert model.partial_fit(frame[200:800], y[200:800]).score(frame[800:], y[800:]) > 0.95


def test_categories_follow_their_labels_when_those_switch():
    frame, y = with_ids(3400, 200)
    model = small(categorical_features=["id"]).partial_fit(frame[:2600], y[:2600])
    model.partial_fit(frame[2600:2800], 1 - y[2600:2800])
    assert model.score(frame[2800:], 1 - y[2800:]) > 0.95


def test_the_same_rows_give_the_same_model_in_any_form_and_after_saving():
    frame, y = orders(300)
    frame.loc[:119, "when"], frame.loc[::7, "city"] = None, None
    expected = small(chunk_size=100).partial_fit(frame, y).predict_proba(frame)
    forms = [pl.from_pandas, pa.table, lambda part: part.to_dict("records")]
    model = small(chunk_size=100)
    for start, form in zip((0, 100, 200), forms, strict=True):
        model.partial_fit(form(frame[start : start + 100]), y[start : start + 100])
        model = through_skops(model) if start == 100 else model
    assert_array_equal(model.predict_proba(frame.astype({"city": "category"})), expected)
    plain = {str, int, float, bool, type(None), np.ndarray}
    assert set(map(type, leaves(model.__getstate__()))) <= plain


@MEMORIES
def test_samples_have_real_categories_and_times(memory):
    frame, y = orders(600)
    model = small(memory=memory, n_epochs=20).partial_fit(frame, y)
    rows, _ = model.sample(300, "night", random_state=0)
    assert list(rows) == list(frame)
    assert set(rows["city"]) == {"Oslo", "Lima"}
    assert set(rows["when"].dt.hour) == {0, 1, 2, 3}
    assert (rows["when"].dt.floor("h") == rows["when"]).all()
    assert rows["when"].between(frame["when"].min(), frame["when"].max()).all()
    assert rows["price"].mean() == pytest.approx(50, abs=2)


def test_sampled_cells_go_together_as_real_ones_do():
    frame, y = orders(1000)
    frame["price"] += 100 * (y == "night")
    model = small(n_epochs=30).partial_fit(frame, np.zeros(1000, int))
    rows, _ = model.sample(300, random_state=0)
    night = rows["city"].isin(["Oslo", "Lima"])
    assert (night == (rows["price"] > 100)).mean() > 0.9
    assert (night == (rows["when"].dt.hour < 12)).mean() > 0.9


@pytest.mark.parametrize(
    ("form", "to_pandas"),
    [
        (pl.from_pandas, pl.DataFrame.to_pandas),
        (pa.table, pa.Table.to_pandas),
        (lambda frame: frame.to_dict("records"), pd.DataFrame),
        (pd.DataFrame.to_numpy, lambda rows: pd.DataFrame(rows, columns=["city", "when", "price"])),
    ],
    ids=["polars", "pyarrow", "dicts", "array"],
)
def test_samples_come_in_the_form_of_the_first_call(form, to_pandas):
    frame, y = orders(60)
    rows, _ = small().partial_fit(form(frame), y).sample(20, random_state=0)
    expected, _ = small().partial_fit(frame, y).sample(20, random_state=0)
    assert type(rows) is type(form(frame))
    assert to_pandas(rows).to_dict("list") == expected.to_dict("list")


def test_rare_categories_are_sampled_at_their_rate():
    ids = np.where(np.arange(1000) % 2, 7, 1000 + np.arange(1000))
    model = small(categorical_features=[0]).partial_fit(ids[:, None], np.zeros(1000, int))
    rows, _ = model.sample(1000, random_state=0)
    assert set(rows[:, 0]) <= set(ids)
    assert (rows == 7).mean() == pytest.approx(0.5, abs=0.06)


def test_free_text_is_refused_and_long_names_are_not():
    frame, y = orders(40)
    frame.loc[3, "city"] = "City of San Francisco in the State of California"
    notes = frame.assign(note=[f"the parcel came {i} days late" for i in range(40)])
    model = small().partial_fit(frame.assign(note=None), y)
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match=r"free text in column 'note'.*RADAEClassifier"):
        model.partial_fit(notes, y)
    assert pickle.dumps(model) == before
    assert small(categorical_features=["note"]).partial_fit(notes, y).score(notes, y) == 1


class Shift(str, enum.Enum):  # noqa: UP042
    DAY, NIGHT = "day", "night"


@pytest.mark.parametrize(
    "labels",
    [
        list(Shift),
        list(enum.IntEnum("Level", "LOW HIGH")),
        [datetime.date(2024, 1, 1), datetime.date(2024, 1, 2)],
        list(pd.to_datetime(["2024-01-01", "2024-01-02"]).as_unit("ns")),
        list(np.array([1, 2], "m8[ns]")),
    ],
    ids=["str enum", "int enum", "dates", "timestamps", "durations"],
)
def test_any_kind_of_label_can_be_sampled(labels):
    rows = np.arange(20.0)[:, None] % 2
    model = small().partial_fit(rows, labels * 10)
    for wanted in (labels[1], [labels[1]] * 3, model.classes_[1]):
        samples, given = model.sample(3, wanted, random_state=0)
        assert_array_equal(given, model.classes_[[1, 1, 1]])
        assert samples.min() > 0.5
    with pytest.raises(ValueError, match="No row of class"):
        model.sample(1, np.datetime64("1999-01-01"))
