"""Forecasts against the processes that made the data."""

import numpy as np
import pandas as pd
import pytest
from panels import Spy, day_by_day, forecaster, shops
from sklearn.linear_model import SGDRegressor


def test_series_a_millionfold_apart_are_each_forecast_and_covered():
    X, y, means = shops(8, 260, sizes=np.logspace(-3, 6, 8))
    model = forecaster()
    bands, scored = day_by_day(
        model, X, y, 140, lambda rows: model.predict_quantiles(rows, [0.05, 0.5, 0.95])
    )
    assert (np.diff(bands) > 0).all()
    errors = np.abs(bands[:, 1] / means[scored] - 1).reshape(-1, 8).mean(axis=0)
    assert errors.max() < 0.04  # last week's sales would be off by that much
    covered = ((bands[:, 0] <= y[scored]) & (y[scored] <= bands[:, 2])).reshape(-1, 8)
    assert covered.mean() == pytest.approx(0.9, abs=0.03)
    assert np.abs(covered.mean(axis=0) - 0.9).max() < 0.1


def test_a_surprise_that_all_series_share_is_not_carried_into_the_next_day():
    X, y, means = shops(60, 130, noise=0.02)
    y = y * np.random.default_rng(1).normal(1, 0.1, 130).repeat(60)
    model = forecaster()
    forecasts, scored = day_by_day(model, X, y, 100, model.predict)
    # Repeating yesterday's surprise would be off by 0.08.
    assert np.abs(forecasts / means[scored] - 1).mean() < 0.07


@pytest.mark.parametrize(
    "coded",
    [lambda on: on, lambda on: np.where(on, "yes", "no"), lambda on: pd.Categorical(7 * on)],
)
def test_another_column_is_learned_from(coded):
    X, y, means = shops(20, 150)
    on_offer = np.random.default_rng(1).random(len(X)) < 0.1
    X, y = X.assign(offer=coded(on_offer)), y * np.where(on_offer, 1.5, 1)
    model = forecaster(horizon="7D").fit(X[:-140], y[:-140])
    for is_on, factor in ((True, 1.5), (False, 1)):
        forecasts = model.predict(X[-140:].assign(offer=coded(np.full(140, is_on))))
        assert forecasts.sum() / means[-140:].sum() == pytest.approx(factor, rel=0.08)


def test_forecasts_of_rare_sales_add_up_and_are_never_negative():
    X, _, _ = shops(100, 70)
    rates = np.linspace(0.02, 0.6, 100)[X.shop]
    y = np.random.default_rng(0).poisson(rates)
    model = forecaster()
    forecasts, scored = day_by_day(model, X, y, 55, model.predict)
    assert forecasts.sum() == pytest.approx(rates[scored].sum(), rel=0.12)
    assert np.corrcoef(forecasts, rates[scored])[0, 1] > 0.75
    assert model.predict_quantiles(X[-100:], [0.001]).min() == 0


def test_zeros_constants_and_negative_values():
    X, noisy, means = shops(4, 100)
    y, truth = (
        np.select([X.shop == 0, X.shop == 1, X.shop == 2], [0, 5, own - 40], -own)
        for own in (noisy, means)
    )
    model = forecaster(horizon="7D").fit(X[:-28], y[:-28])
    errors = np.abs(model.predict(X[-28:]) - truth[-28:]).reshape(7, 4).mean(axis=0)
    assert (errors <= [0, 0.05, 3, 4]).all()


def test_a_new_series_is_forecast_like_other_new_ones_and_then_by_itself():
    X, y, _ = shops(30, 60, sizes=np.linspace(80, 120, 30))
    model = forecaster().fit(X, y)
    rows = [{"shop": "new", "day": X.day.max() + pd.Timedelta(days=n)} for n in range(1, 6)]
    assert model.predict(rows[0]) == pytest.approx(y[:30].mean())
    model.partial_fit(rows[:4], [5000, 5200, 4900, 5100])
    assert 2500 < model.predict(rows[4])[0] < 10_000


def test_bands_further_ahead_than_the_horizon_are_wide_enough():
    X, _, _ = shops(150, 85)
    y = 1000 + np.random.default_rng(0).normal(size=(85, 150)).cumsum(axis=0)
    model = forecaster(Spy()).fit(X[: 60 * 150], y[:60].ravel())
    for n_days in (1, 9, 25):
        low, high = model.predict_interval(X[X.day == X.day.unique()[59 + n_days]]).T
        assert 0.83 < np.mean((low < y[59 + n_days]) & (y[59 + n_days] < high)) < 0.99


def test_before_any_error_is_known_the_band_is_unbounded():
    model = forecaster().fit({"shop": "a", "day": "2024-01-01"}, [3.0])
    row = {"shop": "a", "day": "2024-01-02"}
    assert model.predict(row) == pytest.approx([3])
    assert model.predict_quantiles(row, [0.1, 0.5, 0.9])[0] == pytest.approx([0, 3, np.inf])


def test_another_librarys_regressor_gets_bands_too():
    X, y, _ = shops(20, 200)
    model = forecaster(SGDRegressor(eta0=1e-5, random_state=0), horizon="14D")
    low, high = model.fit(X[:-280], y[:-280]).predict_interval(X[-280:]).T
    assert np.mean((low < y[-280:]) & (y[-280:] < high)) == pytest.approx(0.9, abs=0.06)
    assert np.mean((high - low) / y[-280:]) < 0.3
