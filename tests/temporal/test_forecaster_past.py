"""What describes a row, and what must not."""

import pickle

import numpy as np
import pandas as pd
import pytest
from panels import Spy, forecaster, shops, taught

from skdeepstream.temporal import _shuffling


def in_calls(model, X, y, cuts):
    for rows in np.split(np.arange(len(X)), cuts):
        model.partial_fit(X.iloc[rows], y[rows])
    return model


def numbered(n_shops=3, n_days=90):
    """With gaps, and a column by which a taught row is recognised."""
    X, y, _ = shops(n_shops, n_days)
    kept = np.random.default_rng(1).random(len(X)) < 0.9
    return X[kept].reset_index(drop=True).assign(row=np.arange(kept.sum())), y[kept]


@pytest.mark.parametrize("n_days", [1, 3, 10])
@pytest.mark.parametrize("call_rows", [7, 1000])
def test_no_target_within_the_horizon_describes_a_row(n_days, call_rows):
    X, y = numbered()
    changed_day = X.day.unique()[45]
    tables = [
        taught(
            in_calls(forecaster(Spy(), horizon=f"{n_days}D"), X, own, range(0, len(X), call_rows))
        )
        .set_index("row")
        .drop(columns="target")
        for own in (y, np.where(X.day >= changed_day, -1000 * y, y))
    ]
    differs = (tables[0] != tables[1]).any(axis=1)
    first_affected = X.day[differs.index[differs].astype(int)].min()
    assert first_affected == changed_day + pd.Timedelta(days=n_days)


def test_a_forecast_of_a_learned_day_sees_neither_that_day_nor_later_ones():
    X, y, _ = shops()
    day, asked = X.day.unique()[100], []
    for own in (y, np.where(X.day > day - pd.Timedelta("7D"), 0, y)):
        model = forecaster(Spy(), horizon="7D").fit(X, own)
        model.predict(X[X.day == day])
        asked.append(model.estimator_.asked_)
    pd.testing.assert_frame_equal(*asked)


@pytest.mark.parametrize(("n_shops", "n_days", "call_rows"), [(3, 90, 1), (2, 1800, 300)])
def test_one_call_teaches_what_many_do(n_shops, n_days, call_rows):
    X, y = numbered(n_shops, n_days)
    whole = forecaster(Spy(), horizon="3D").fit(X, y)
    cut = in_calls(forecaster(Spy(), horizon="3D"), X, y, range(0, len(X), call_rows))
    one, many = (taught(model).set_index("row").sort_index() for model in (whole, cut))
    shared = one.index.intersection(many.index)  # the last few rows may still be waiting
    assert len(shared) > 0.95 * max(len(one), len(many)) > 0.8 * len(X)
    pd.testing.assert_frame_equal(one.loc[shared], many.loc[shared], atol=1e-9)


def test_the_order_of_a_calls_rows_changes_no_description():
    X, y, _ = shops()
    past = np.flatnonzero(X.day < X.day.max())
    forecasts = [
        forecaster(Spy()).fit(X.iloc[rows], y[rows]).predict(X.tail(6))
        for rows in (past, np.random.default_rng(0).permutation(past))
    ]
    np.testing.assert_allclose(*forecasts)


@pytest.mark.parametrize("late", [20, 112])
def test_a_row_that_comes_late_takes_its_place_in_the_past(late):
    X, y, _ = shops(1, 130)
    model = forecaster(Spy()).fit(X[:119].drop(index=late), np.delete(y[:119], late))
    model.partial_fit(X.iloc[[late]], y[[late]])
    for day in (late + 7, 119):
        model.predict(X.iloc[[day]])
        row = model.estimator_.asked_.iloc[0]
        ratio = (row.past_season_1_value + row.past_baseline) / (row.past_1 + row.past_baseline)
        assert ratio == pytest.approx(y[day - 7] / y[day - 1])


@pytest.mark.parametrize(
    ("frequency", "horizon", "period", "zone"),
    [
        ("min", "5min", 60, None),
        ("h", "6h", 24, None),
        ("h", "1h", 168, None),
        ("D", "7D", 7, None),
        ("D", "2D", 7, "Europe/Paris"),
        ("B", "1D", 5, None),
        ("W", "4W", 52, None),
        ("MS", "28D", 12, None),
        ("ME", "3mo", 12, None),
        ("QS", "1 quarter", 4, None),
    ],
)
def test_the_season_is_found_from_the_dates(frequency, horizon, period, zone):
    n_rows = 3 * period + 100
    X = pd.DataFrame({"day": pd.date_range("1990-01-01", periods=n_rows, freq=frequency, tz=zone)})
    if frequency == "W":  # a year is a little over 52 weeks
        y = 100 + 50 * np.sin(2 * np.pi * X.day.dt.day_of_year.to_numpy() / 365.25)
    else:
        y = np.resize(np.random.default_rng(0).uniform(50, 150, period), n_rows)
    model = forecaster(Spy(), by=None, horizon=horizon).fit(X, y)
    assert np.abs(model.predict(X[-4:]) - y[-4:]).max() < (2 if frequency == "W" else 0.1)


def test_a_season_follows_the_local_clock_into_summer_time():
    times = pd.date_range("2024-03-01", "2024-04-01 23:00", freq="h", tz="Europe/Paris")
    X, y = pd.DataFrame({"day": times}), np.where(times.hour == 8, 100.0, 10.0)
    forecasts = forecaster(Spy(), by=None, horizon="1h").fit(X, y).predict(X[-24:])
    np.testing.assert_allclose(forecasts, y[-24:], atol=3)


@pytest.mark.parametrize("frequency", ["MS", "ME"])
@pytest.mark.parametrize("n_months", [1, 3])
@pytest.mark.parametrize("zone", [None, "America/New_York", "Asia/Tokyo"])
def test_a_horizon_in_months_is_that_many_rows_in_every_month(frequency, n_months, zone):
    X = pd.DataFrame({"day": pd.date_range("2019-01-01", periods=30, freq=frequency, tz=zone)})
    y = np.random.default_rng(0).uniform(1, 2, 30)
    model = forecaster(Spy(), by=None, horizon=f"{n_months}mo").fit(X, y)
    model.predict(X[6:])
    rows = model.estimator_.asked_
    ratios = (rows.past_1 + rows.past_baseline) / (rows.past_2 + rows.past_baseline)
    np.testing.assert_allclose(ratios, (y[1:] / y[:-1])[5 - n_months : -n_months])


def test_memory_stops_growing():
    X, y, _ = shops(3, 6000)
    model, sizes = forecaster(Spy()), []
    for rows in np.split(np.arange(len(X)), 2):
        model.partial_fit(X.iloc[rows], y[rows])
        model.estimator_.taught_ = model.estimator_.asked_ = []
        sizes.append(len(pickle.dumps(model)))
    assert sizes[1] < 1.02 * sizes[0]
    with pytest.raises(ValueError, match="older than all that is kept"):
        model.partial_fit(X[:1], y[:1])


def test_only_so_many_rows_wait(monkeypatch):
    X, y, _ = shops(20, 60)
    n_warm = len(X) - 20
    assert len(taught(forecaster(Spy()).fit(X, y))) < n_warm - 100
    monkeypatch.setattr(_shuffling, "MOST_WAITING", 30)
    assert len(taught(forecaster(Spy()).fit(X, y))) == n_warm - 30


def test_the_longest_silent_series_give_way():
    X, y, _ = shops(3, 40, noise=0)
    kept = (X.shop != 1) | (X.day < X.day[60])
    model = forecaster(Spy(), max_series=3).fit(X[kept], y[kept])
    day = X.day.max() + pd.Timedelta("1D")
    model.partial_fit({"shop": 9, "day": day}, [5.0])
    assert (model.n_series_, model.n_series_dropped_) == (3, 1)
    first, dropped, last, unseen = model.predict([{"shop": n, "day": day} for n in (0, 1, 2, 77)])
    assert dropped == unseen
    assert (first, last) == pytest.approx((20, 60), rel=0.01)
