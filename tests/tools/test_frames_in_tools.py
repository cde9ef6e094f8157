"""The tools hand a model its frames and dicts with their meaning unchanged."""

from datetime import UTC, date, datetime

import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.feature_extraction import FeatureHasher
from sklearn.linear_model import SGDRegressor
from sklearn.model_selection import cross_validate
from sklearn.preprocessing import FunctionTransformer

from skdeepstream._data.containers import is_missing
from skdeepstream.compat import to_river
from skdeepstream.evaluate import prequential
from skdeepstream.model_selection import StreamSplit, prequential_scorer
from skdeepstream.pipeline import StreamPipeline

ID = 2**60 + 1
NOON = datetime(2024, 5, 1, 12)
ROWS = [
    {"id": ID + row, "sent": NOON, "town": town}
    for row, town in enumerate(["Oslo", None, "Rome", "Lima"])
]
LIBRARIES = {
    "pandas": lambda frame: frame,
    "polars": pl.from_pandas,
    "arrow": lambda frame: pa.Table.from_pandas(frame, preserve_index=False),
}
FORMS = {"dicts": list} | {
    name: lambda rows, convert=convert: convert(pd.DataFrame(rows))
    for name, convert in LIBRARIES.items()
}


class Recorder(RegressorMixin, BaseEstimator):
    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.input_tags.dict = tags.input_tags.categorical = tags.input_tags.allow_nan = True
        return tags

    def fit(self, X, y):
        return self.partial_fit(X, y)

    def partial_fit(self, X, y, sample_weight=None):
        self.lessons_ = [*getattr(self, "lessons_", []), X]
        return self

    def predict(self, X):
        return np.array([float((row["id"] or ID) - ID) for row in records(X)])


def records(X):
    if not isinstance(X, dict | list):
        X = X.to_dict("records") if hasattr(X, "iloc") else nw.from_native(X).rows(named=True)
    rows = [X] if isinstance(X, dict) else X
    return [
        {name: None if is_missing(cell) else cell for name, cell in row.items()} for row in rows
    ]


def joined(frames):
    """What a model is taught when the frames are recut into one batch."""
    batches = [(frame, np.zeros(len(frame))) for frame in frames]
    n_rows = sum(len(frame) for frame in frames)
    result = prequential(Recorder(), [*batches, batches[0]], batch_size=n_rows, progress=False)
    return result.models["Recorder"].lessons_[0]


def frames_of(pieces, library):
    return [LIBRARIES[library](pd.DataFrame({"id": ID, "x": piece})) for piece in pieces]


def times(moment, unit, zone=None):
    return pd.Series(pd.DatetimeIndex(np.array([moment], f"M8[{unit}]")).tz_localize(zone))


EMPTY = pd.Series([np.nan])
CHANGES = {
    "codes": ([pd.Categorical(["b", "a"]), pd.Categorical(["c", "b"])], nw.Categorical),
    "category, string": ([pd.Categorical(["b"]), ["c"], EMPTY], nw.Categorical),
    "zones": (
        [times("2024-05-01", "s", "Europe/Oslo"), EMPTY, times("2024-05-01", "us", "Asia/Tokyo")],
        nw.Datetime,
    ),
    "units": ([times("2024-05-01", "ms"), times("2024-05-01 00:00:00.000001", "us")], nw.Datetime),
    "far future": ([times("2024-05-01", "ns"), times(date(9999, 1, 1), "us")], nw.Datetime),
    "empty, time": ([EMPTY, times("2024-05-01", "us")], nw.Datetime),
    "empty, string": ([EMPTY, ["a"]], nw.String),
    "empty, boolean": ([EMPTY, [True]], nw.Boolean),
    "empty strings, number": ([pd.Series([None], dtype="string"), [1.5], [2]], nw.Float64),
    "ids, empty": ([[ID], EMPTY], nw.Int64),
    "ids, gaps": ([[7, np.nan], [ID]], nw.Int64),
    "unsigned ids": ([np.array([2**63 + 1], np.uint64), [3]], nw.UInt64),
}


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("change", CHANGES)
def test_joined_batches_keep_every_cell_and_the_columns_kind(change, library):
    pieces, kind = CHANGES[change]
    frames = frames_of(pieces, library)
    lesson = joined(frames)
    assert type(lesson) is type(frames[0])
    assert records(lesson) == [row for frame in frames for row in records(frame)]
    assert nw.from_native(lesson).schema["x"] == kind


@pytest.mark.parametrize("library", ["pandas", "arrow"])
def test_numbers_that_are_categories_stay_categories(library):
    lesson = joined(frames_of([pd.Categorical([ID]), EMPTY, pd.Categorical([7, None])], library))
    assert [row["x"] for row in records(lesson)] == [ID, None, 7, None]
    assert nw.from_native(lesson).schema["x"] == nw.Categorical


@pytest.mark.parametrize("table", [pl.DataFrame, pa.table])
def test_dates_join_times_but_naive_times_do_not_join_zoned_ones(table):
    day, naive, zoned = (
        table({"id": [ID], "x": [cell]})
        for cell in (date(2024, 5, 1), NOON, NOON.replace(tzinfo=UTC))
    )
    assert [row["x"] for row in records(joined([day, naive]))] == [datetime(2024, 5, 1), NOON]
    with pytest.raises(ValueError, match=r"column 'x'.*time zone.*one type"):
        joined([naive, zoned])


def test_batches_of_two_libraries_are_not_joined():
    with pytest.raises(TypeError, match="from pandas to polars"):
        joined([FORMS["pandas"](ROWS), FORMS["polars"](ROWS)])


LABELLED = [row | {"y": 0.5} for row in ROWS]
DICT_STREAMS = {
    "list": lambda: (ROWS, [0.5] * 4),
    "pairs": lambda: (((row, 0.5) for row in ROWS),),
    "list with target": lambda: (LABELLED, "y"),
    "rows with target": lambda: (iter(LABELLED), "y"),
    "lists with target": lambda: ([LABELLED[:1], LABELLED[1:]], "y"),
}


@pytest.mark.parametrize("form", DICT_STREAMS)
def test_a_stream_of_dicts(form):
    result = prequential(Recorder(), *DICT_STREAMS[form](), batch_size=2, holdout=(ROWS[3], 1.0))
    assert result.models["Recorder"].lessons_ == [ROWS[:2], ROWS[2:]]
    assert result.scores["Recorder"]["holdout_mae"] == 2


def test_dicts_that_would_be_misread_are_refused():
    with pytest.raises(TypeError, match="A dict is one row, but this one holds columns"):
        prequential(Recorder(), {"id": [1, 2]}, [0.5, 1.5])
    with pytest.raises(ValueError, match="no label column 'Y'"):
        prequential(Recorder(), LABELLED, "Y")


@pytest.mark.parametrize("form", FORMS)
def test_through_a_search_and_a_pipeline(form):
    if form == "arrow":
        pytest.importorskip("sklearn", minversion="1.7", reason="older ones cannot split its rows")
    model = StreamPipeline([("same", FunctionTransformer()), ("model", Recorder())])
    scoring = prequential_scorer("mae", batch_size=2, delay=1)
    results = cross_validate(
        model,
        FORMS[form](ROWS),
        np.arange(4.0),
        scoring=scoring,
        cv=StreamSplit(train_size=1),
        return_estimator=True,
    )
    assert results["test_score"].tolist() == [0]
    fitted = results["estimator"][0].partial_fit(ROWS[1], [0.5], sample_weight=[2])
    assert [records(lesson) for lesson in fitted[-1].lessons_] == [ROWS[:1], ROWS[1:2]]


@pytest.mark.parametrize("in_pipeline", [False, True])
def test_to_river_passes_dicts_with_the_first_rows_features(in_pipeline):
    model = StreamPipeline([("no", None), ("model", Recorder())]) if in_pipeline else Recorder()
    adapter = to_river(model)
    adapter.learn_one(ROWS[0], 0.5)
    with pytest.warns(UserWarning, match=r"new features \['late'\]"):
        adapter.learn_one({"late": 1, "id": ID}, 0.5)
    first, second = (adapter.estimator_[-1] if in_pipeline else adapter.estimator_).lessons_
    assert first == ROWS[0]
    assert records(second) == [{"id": ID, "sent": None, "town": None}]
    assert adapter.predict_one(ROWS[2]) == 2


@pytest.mark.parametrize("library", LIBRARIES)
def test_to_river_passes_frames_in_their_own_library(library):
    adapter, frame = (
        to_river(Recorder(), features=["town", "absent", "id", "sent"]),
        FORMS[library](ROWS),
    )
    adapter.learn_many(frame, np.zeros(4))
    (lesson,) = adapter.estimator_.lessons_
    assert type(lesson) is type(frame)
    assert records(lesson) == [row | {"absent": None} for row in ROWS]
    assert np.asarray(adapter.predict_many(frame)).tolist() == [0, 1, 2, 3]


@pytest.mark.filterwarnings("error")
def test_to_river_lets_a_vectorizer_meet_any_features():
    model = StreamPipeline([("hash", FeatureHasher(32)), ("model", SGDRegressor())])
    adapter, rows = to_river(model), [{"town": "Oslo"}, {"size": 2.0}]
    adapter.learn_one(rows[0], 1.5)
    adapter.learn_many(pd.DataFrame(rows[1:]), [2.5])
    model.partial_fit(rows[:1], [1.5]).partial_fit(rows[1:], [2.5])
    assert adapter.predict_many(pd.DataFrame(rows)).tolist() == model.predict(rows).tolist()
