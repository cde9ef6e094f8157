"""The regressor's means add up, and its quantiles and intervals are as often right as they say."""

import functools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.signal import lfilter
from streaming import answers, real_frame, taught

from skdeepstream import RADAERegressor

pd = pytest.importorskip("pandas")

LEVELS = [0.05, 0.25, 0.5, 0.75, 0.95]
SKEWED = ["counts", "amounts", "claims"]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def model():
    return RADAERegressor(random_state=0)


def covered(intervals, y):
    return np.mean((intervals[:, 0] <= y) & (y <= intervals[:, 1]))


def linear(rng, n_rows, noise=1.0):
    X = rng.normal(size=(n_rows, 5))
    return X, X @ [3, -2, 1, 0, 0] + noise * rng.normal(size=n_rows)


def skewed(kind, n_rows=8000):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 4))
    size = np.exp(0.5 * X[:, 0])
    if kind == "counts":
        return X, rng.poisson(0.4 * size).astype(float)
    if kind == "amounts":
        return X, 100 * size * rng.lognormal(0, 1, n_rows)
    return X, (rng.random(n_rows) < 0.1 * size) * rng.gamma(4, 250, n_rows)


@functools.cache
def forecasts(kind):
    """A skewed stream's targets, and the predictions and intervals made before each was learned."""
    X, y = real_frame("bikes") if kind == "bikes" else skewed(kind)
    X, y, model = X[:8000], y[:8000], RADAERegressor(random_state=0)

    def ask(rows):
        return np.column_stack([model.predict(rows), model.predict_interval(rows)])

    said = answers(model, ask, X, y, first=1000)
    return y[1000:], said[:, 0], said[:, 1:]


@pytest.mark.parametrize("kind", SKEWED)
def test_predictions_of_a_skewed_target_add_up_to_its_total(kind):
    y, predictions, _ = forecasts(kind)
    assert predictions.sum() / y.sum() == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("kind", [*SKEWED, "bikes"])
def test_no_prediction_or_bound_is_negative_while_no_target_was(kind):
    _, predictions, intervals = forecasts(kind)
    assert np.mean(predictions < 0) == 0
    assert np.mean(intervals < 0) == 0


def test_predictions_turn_negative_once_targets_do(rng, model):
    X, y = linear(rng, 2500)
    taught(model, X[:500], np.abs(y[:500]))
    taught(model, X[500:], y[500:])
    assert model.predict([[-1.0, 1, 0, 0, 0]])[0] < -3


def test_a_large_target_that_keeps_coming_is_learned(rng, model):
    wholesale = rng.random(10_000) < 0.01
    X = pd.DataFrame({"kind": np.where(wholesale, "wholesale", "retail")})
    X["noise"] = rng.normal(size=10_000)
    y = np.where(wholesale, rng.normal(5000, 100, 10_000), rng.normal(50, 10, 10_000))
    taught(model, X, y)
    new = pd.DataFrame({"kind": ["wholesale", "retail"], "noise": 0.0})
    assert_allclose(model.predict(new), [5000, 50], rtol=0.1)


@pytest.mark.parametrize("n_files", [5, 6])
def test_a_level_that_a_column_explains_is_no_leap(rng, model, n_files):
    for i in range(n_files):
        store, mean = [("small", 10), ("large", 200)][i % 2]
        X = pd.DataFrame({"store": store, "noise": rng.normal(size=1000)})
        model.partial_fit(X, rng.normal(mean, mean / 10, 1000))
    new = pd.DataFrame({"store": ["small", "large"], "noise": 0.0})
    assert_allclose(model.predict(new), [10, 200], rtol=0.1, atol=2)


@pytest.mark.parametrize("order", ["date", "station"])
def test_many_series_in_one_call_are_learned_as_well_as_day_by_day(order):
    X, y = real_frame("chicago")
    X = X.assign(y=y)
    X = X[X["station"].isin(X["station"].unique()[:20])]
    X = X[X["date"].isin(X["date"].unique()[-1095:])][:14_560]
    y = X.pop("y").to_numpy()

    def relative_error(column, size):
        rows = np.argsort(X[column][:14_000].to_numpy(), kind="stable")
        model = taught(RADAERegressor(random_state=0), X.iloc[rows], y[rows], size)
        return np.abs(model.predict(X[14_000:]) - y[14_000:]).sum() / y[14_000:].sum()

    # Series that come in turn are partly forgotten, but none takes the last one's level.
    limit = 1.25 * relative_error("date", 20) if order == "date" else 0.4
    assert relative_error(order, 14_000) < limit


@pytest.mark.parametrize("n_rows", [500, 1000, 1500])
def test_intervals_cover_new_rows_after_fit_on_a_small_table(rng, model, n_rows):
    X, y = linear(rng, n_rows + 2000)
    intervals = model.fit(X[:n_rows], y[:n_rows]).predict_interval(X[n_rows:], coverage=0.9)
    assert np.isfinite(intervals).all()
    assert 0.85 < covered(intervals, y[n_rows:]) < 0.95


def test_intervals_cover_new_rows_after_the_same_rows_came_ten_times(rng, model):
    X, y = linear(rng, 2500)
    for _ in range(10):
        model.partial_fit(X[:500], y[:500])
    assert 0.85 < covered(model.predict_interval(X[500:], coverage=0.9), y[500:]) < 0.99


def test_intervals_cover_new_rows_when_calls_overlap(rng, model):
    X, y = linear(rng, 4000)
    for stop in range(500, 2001, 100):
        model.partial_fit(X[stop - 500 : stop], y[stop - 500 : stop])
    assert 0.85 < covered(model.predict_interval(X[2000:], coverage=0.9), y[2000:]) < 0.99


def test_intervals_mostly_hold_when_targets_come_late(model):
    X, y = real_frame("bikes")
    intervals = answers(model, model.predict_interval, X, y, first=1000, delay=700)
    assert covered(intervals, y[1700:]) > 0.83


def test_a_snapshot_without_rows_has_intervals_for_its_own_errors(rng, model):
    # In small calls the latest residuals foretell such noise, and the snapshot has none of them.
    X, y = linear(rng, 5000, noise=0)
    y += lfilter([1], [1, -0.95], rng.normal(size=5000))
    taught(model, X[:1250], y[:1250], size=5)
    coverages = []
    for start in range(1250, 3000, 250):
        taught(model, X[start : start + 250], y[start : start + 250], size=5)
        intervals = model.snapshot(keep_rows=False).predict_interval(X[3000:], coverage=0.9)
        coverages.append(covered(intervals, y[3000:]))
    assert 0.75 < np.mean(coverages) < 0.98


def test_intervals_keep_their_coverage_through_bursts_of_noise(rng, model):
    in_burst = np.arange(12_000) % 2000 >= 1800
    X, y = linear(rng, 12_000, noise=np.where(in_burst, 20, 1))

    def ask(rows):
        return np.hstack([model.predict_interval(rows, coverage) for coverage in (0.9, 0.99)])

    said = answers(model, ask, X, y, first=2000)
    coverages = [covered(intervals, y[2000:]) for intervals in np.hsplit(said, 2)]
    assert_allclose(coverages, [0.9, 0.99], atol=0.02)


@pytest.fixture(scope="module")
def on_amounts():
    X, y = skewed("amounts", 3300)
    return taught(RADAERegressor(random_state=0), X[:3000], y[:3000]), X[3000:]


@pytest.mark.parametrize("levels", [[0.5], [0.123, 0.9], LEVELS])
def test_quantiles_have_a_column_for_each_level(on_amounts, levels):
    model, X = on_amounts
    assert model.predict_quantiles(X, levels).shape == (len(X), len(levels))
    assert model.predict_quantiles(X[:1], levels).shape == (1, len(levels))


def test_quantiles_never_cross_even_far_from_the_data(on_amounts):
    model, X = on_amounts
    quantiles = model.predict_quantiles(np.vstack([X, 50 * X]), np.linspace(0.01, 0.99, 99))
    assert np.isfinite(quantiles).all()
    assert np.all(np.diff(quantiles, axis=1) >= 0)


def test_a_quantile_does_not_depend_on_which_others_are_asked_for(on_amounts):
    model, X = on_amounts
    together = model.predict_quantiles(X, LEVELS)
    assert_allclose(model.predict_quantiles(X, [0.75])[:, 0], together[:, 3], rtol=1e-5)


@pytest.mark.parametrize("level", [-0.1, 1.5, np.nan])
def test_an_impossible_level_is_refused(on_amounts, level):
    model, X = on_amounts
    with pytest.raises(ValueError, match="quantiles"):
        model.predict_quantiles(X, [0.5, level])


def test_an_interval_is_two_quantiles_and_lopsided_where_the_target_is(on_amounts):
    model, X = on_amounts
    low, median, high = model.predict_quantiles(X, [0.05, 0.5, 0.95]).T
    assert_allclose(model.predict_interval(X, 0.9), np.column_stack([low, high]), rtol=1e-5)
    assert np.median(high - median) > 2.5 * np.median(median - low)  # the true ratio is 5.2


@pytest.mark.parametrize("kind", ["normal", *SKEWED, "bikes"])
def test_each_quantile_is_exceeded_as_often_as_it_should_be(rng, model, kind):
    if kind == "bikes":
        X, y = real_frame("bikes")
    else:
        X, y = linear(rng, 8000) if kind == "normal" else skewed(kind)
    X, y = X[:8000], y[:8000]
    quantiles = answers(model, lambda rows: model.predict_quantiles(rows, LEVELS), X, y, first=1000)
    # A target that equals the quantile may count on either side.
    below, not_above = (y[1000:, None] < quantiles), (y[1000:, None] <= quantiles)
    assert np.all(below.mean(axis=0) < np.add(LEVELS, 0.02)), below.mean(axis=0)
    assert np.all(not_above.mean(axis=0) > np.subtract(LEVELS, 0.02)), not_above.mean(axis=0)
    if y.min() >= 0:
        assert quantiles.min() >= 0
