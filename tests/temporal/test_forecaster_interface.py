"""Containers, refusals, saving, snapshots and scikit-learn's tools."""

import pickle
from datetime import timedelta

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import skops.io
from numpy.testing import assert_array_equal
from panels import Spy, forecaster, shops, taught
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV

from skdeepstream import RADAEClassifier, RADAERegressor
from skdeepstream.model_selection import StreamSplit, prequential_scorer
from skdeepstream.temporal import Forecaster

X, y, _ = shops(5, 80)
X = X.assign(
    price=np.random.default_rng(0).uniform(1, 2, len(X)),
    weather=np.random.default_rng(0).choice(["rain", "sun", None], len(X)),
    ordered=X.day - pd.Timedelta("36h"),
)
PAST, NEXT, LAST = slice(300), slice(300, 395), slice(395, None)


def answers(model, rows=X[LAST]):
    return np.column_stack([model.predict(rows), model.predict_interval(rows)])


def started(**params):
    return forecaster(RADAERegressor(random_state=0), **params).fit(X[PAST], y[PAST])


@pytest.fixture(scope="module")
def expected():
    return answers(started().partial_fit(X[NEXT], y[NEXT]))


def as_dicts(frame):
    return frame.to_dict("records")


def as_strings(frame):
    return frame.astype({"shop": float}).astype({"shop": str, "day": str})


@pytest.mark.parametrize(
    ("first", "later"),
    [
        (pl.from_pandas, pl.from_pandas),
        (as_dicts, as_dicts),
        (pa.Table.from_pandas, pa.Table.from_pandas),
        (pl.from_pandas, as_dicts),
        (as_dicts, as_strings),
    ],
)
def test_every_container_gives_the_same_forecasts(first, later, expected):
    model = forecaster().fit(first(X[PAST]), y[PAST]).partial_fit(later(X[NEXT]), list(y[NEXT]))
    np.testing.assert_allclose(answers(model, later(X[LAST])), expected, rtol=1e-5)


def test_several_columns_name_a_series_together():
    rows = [{"a": a, "b": b, "day": "2024-01-01"} for a, b in [("1", "23"), ("12", "3"), (1, 3)]]
    model = forecaster(by=["a", "b"]).fit(rows, [1, 2, 3])
    assert model.predict([row | {"day": "2024-01-02"} for row in rows]) == pytest.approx([1, 2, 3])


def test_a_missing_target_is_a_gap():
    has_target = np.arange(len(X)) % 7 > 0
    gappy = forecaster(Spy()).fit(X, np.where(has_target, y, np.nan))
    pd.testing.assert_frame_equal(
        taught(gappy), taught(forecaster(Spy()).fit(X[has_target], y[has_target]))
    )


def test_the_score_leaves_out_the_gaps():
    model, kept = forecaster(Spy()).fit(X[PAST], y[PAST]), np.arange(len(X)) % 7 > 0
    expected = r2_score(y[kept], model.predict(X[kept]), sample_weight=X.price[kept])
    assert model.score(X, np.where(kept, y, np.nan), X.price) == pytest.approx(expected)


def test_no_rows():
    model = started().partial_fit(X[:0], [])
    assert answers(model, X[:0]).shape == (0, 3)
    with pytest.raises(ValueError, match="nothing to fit"):
        model.fit(X[:0], [])
    assert model.n_samples_seen_ == 300


def ending_with(column, cell):
    rows = X[NEXT].astype({column: object})
    rows.loc[rows.index[-1], column] = cell
    return rows


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (ending_with("shop", 3), "more than one row for shop='3', day=2023-03-21"),
        (ending_with("day", X.day[0]), "row for shop='4', day=2023-01-02 has been learned"),
        (ending_with("shop", None), "no value in column 'shop'"),
        (ending_with("day", None), "no time in column 'day'"),
        (ending_with("day", "01/02/2024"), "order of day and month"),
        (ending_with("price", "dear"), "column 'price'"),
        (ending_with("price", np.inf), "infinity.*'price'"),
        (ending_with("weather", ["rain"]), "column 'weather'"),
        (X[NEXT].assign(day=np.arange(95)), "needs dates"),
        (X[NEXT].set_index("day"), "no column 'day'.*reset_index"),
        (X[NEXT].assign(past_1=0), "'past_1'.*Rename"),
        (X[NEXT].assign(extra=0), "extra"),
        (X[NEXT].drop(columns="price"), "price"),
        (X[NEXT].to_numpy(), "without names"),
        (X[NEXT][1:], "inconsistent numbers"),
    ],
)
def test_a_refused_call_says_why_and_loses_nothing(rows, message, expected):
    model = started()
    with pytest.raises((ValueError, TypeError), match=message):
        model.partial_fit(rows, y[NEXT])
    assert_array_equal(answers(model.partial_fit(X[NEXT], y[NEXT])), expected)


def test_a_bad_cell_in_a_column_that_was_empty_is_refused_at_once_and_blocks_nothing():
    model = forecaster().fit(X[PAST].assign(price=np.nan), y[PAST])
    with pytest.raises(ValueError, match="column 'price'"):
        model.partial_fit(ending_with("price", "dear"), y[NEXT])
    assert model.partial_fit(X[NEXT], y[NEXT]).n_samples_seen_ == 395


def test_a_regressor_that_adapts_takes_a_new_column():
    model = forecaster(RADAERegressor(column_changes="adapt")).fit(X[PAST], y[PAST])
    model.partial_fit(X[NEXT].assign(extra="new"), y[NEXT])
    assert "extra" in model.estimator_.feature_names_in_


@pytest.mark.parametrize(
    "params",
    [
        *({"horizon": bad} for bad in (7, "7", "1m", "1M", "0D", "1.5mo", None, timedelta(-1))),
        {"horizon": np.timedelta64(7)},
        {"horizon": pd.NaT},
        {"by": 0},
        {"by": ["shop", "day"]},
        {"time": None},
        {"max_series": 0},
        {"estimator": Ridge()},
        {"estimator": RADAEClassifier()},
    ],
    ids=str,
)
def test_a_bad_parameter_is_named(params):
    model = forecaster(**params)
    with pytest.raises(ValueError, match=next(iter(params))):
        model.fit(X, y)
    with pytest.raises(NotFittedError):
        model.predict(X)


def test_every_spelling_of_a_horizon_is_the_same_horizon():
    model = forecaster(Spy(), horizon="1W").fit(X[PAST], y[PAST])
    spellings = ["7D", "168h", "7 days", timedelta(7), pd.Timedelta("7D"), np.timedelta64(1, "W")]
    for row, horizon in enumerate(spellings, 300):
        model.set_params(horizon=horizon).partial_fit(X.iloc[[row]], y[[row]])
    assert model.n_samples_seen_ == 306


@pytest.mark.parametrize(
    "params", [{"horizon": "2D"}, {"by": None}, {"time": "ordered"}, {"estimator": Spy()}], ids=str
)
def test_what_shapes_the_past_cannot_change_in_mid_stream(params):
    model = pickle.loads(pickle.dumps(started().set_params(**params)))
    with pytest.raises(ValueError, match=f"{next(iter(params))} cannot change"):
        model.partial_fit(X[NEXT], y[NEXT])


def test_the_regressors_parameters_take_effect_in_mid_stream():
    model = forecaster(Spy()).fit(X[PAST], y[PAST])
    before = model.predict(X[LAST])
    assert (model.set_params(estimator__answer=1.0).predict(X[LAST]) > before).all()
    assert not hasattr(model.estimator, "taught_")
    with pytest.raises(ValueError, match="estimator is None"):
        forecaster().set_params(estimator__batch_size=4)


def by_pickle(model, path):
    return pickle.loads(pickle.dumps(model))


def by_joblib(model, path):
    joblib.dump(model, path)
    return joblib.load(path, mmap_mode="r")


def by_skops(model, path):
    trusted = ["skdeepstream.temporal.Forecaster", "skdeepstream.RADAERegressor"]
    trusted += ["datetime.timedelta"]  # only if the horizon is one
    return skops.io.loads(skops.io.dumps(model), trusted=trusted)


@pytest.mark.parametrize("reopened", [by_pickle, by_joblib, by_skops])
@pytest.mark.parametrize(
    "horizon", ["1D", timedelta(1), pd.Timedelta("1D"), np.timedelta64(1, "D")]
)
def test_a_saved_model_resumes_exactly(reopened, horizon, expected, tmp_path):
    model = reopened(started(horizon=horizon), tmp_path / "model")
    assert model.horizon == horizon
    assert_array_equal(answers(model.partial_fit(X[NEXT], y[NEXT])), expected)


def test_a_newer_format_is_refused():
    state = started().__getstate__()
    with pytest.raises(ValueError, match="Upgrade"):
        object.__new__(Forecaster).__setstate__(state | {"_format": state["_format"] + 1})


def test_a_snapshot_never_changes_and_predicting_changes_nothing(expected):
    model = started()
    before, snapshot = answers(model), model.snapshot()
    assert_array_equal(answers(model.partial_fit(X[NEXT], y[NEXT])), expected)
    assert_array_equal(answers(snapshot), before)
    assert_array_equal(answers(by_skops(snapshot, None)), before)
    assert len(pickle.dumps(snapshot)) < 0.7 * len(pickle.dumps(model))
    for method in (snapshot.fit, snapshot.partial_fit):
        with pytest.raises(ValueError, match="snapshot"):
            method(X[NEXT], y[NEXT])
    assert clone(snapshot).fit(X[PAST], y[PAST]).n_series_ == 5


def test_the_callers_arrays_are_not_kept(expected):
    rows, targets = X[PAST].copy(), y[PAST].copy()
    model = forecaster().fit(rows, targets)
    rows.loc[:, "price"], targets[:] = 0.0, 0
    assert_array_equal(answers(model.partial_fit(X[NEXT], y[NEXT])), expected)


def test_a_search_finds_the_unbiased_regressor():
    search = GridSearchCV(
        forecaster(Spy()),
        {"estimator__answer": [-3.0, 0.0, 3.0]},
        scoring=prequential_scorer("mae", batch_size=5),
        cv=StreamSplit(train_size=300),
        error_score="raise",
    ).fit(X, y)
    assert search.best_params_ == {"estimator__answer": 0.0}
    assert search.best_estimator_.reset().fit(X[PAST], y[PAST]).score(X[NEXT], y[NEXT]) > 0.9
