"""RADAERegressor: targets in any units, predictions that stay sane, and honest intervals."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from skdeepstream import RADAEClassifier, RADAERegressor

NOISE = 0.3
BEST = NOISE * np.sqrt(2 / np.pi)  # the mean absolute error of the true function


def stream(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 3))
    return X, 2 * X[:, 0] + np.abs(X[:, 1]), NOISE * rng.normal(size=n_rows)


def predictions(X, y, size=50, method=RADAERegressor.predict):
    """Each made before its row was learned. The first call's rows get the next one's."""
    model, given = RADAERegressor(32, random_state=0).partial_fit(X[:size], y[:size]), []
    for start in range(size, len(y), size):
        given.append(method(model, X[start : start + size]))
        model.partial_fit(X[start : start + size], y[start : start + size])
    return np.concatenate([given[0], *given])


@pytest.mark.parametrize(("factor", "offset"), [(1e-9, 0), (1e12, -3e15), (-1, 1.7e9)])
def test_the_targets_units_change_nothing(factor, offset):
    X, signal, noise = stream(600)
    plain = np.abs(predictions(X, signal + noise) - signal)
    scaled = np.abs((predictions(X, factor * (signal + noise) + offset) - offset) / factor - signal)
    assert plain[300:].mean() < 0.5
    assert_allclose(scaled.reshape(3, -1).mean(1), plain.reshape(3, -1).mean(1), rtol=0.2)


@pytest.mark.parametrize(
    "level",
    [lambda t: 1e6 * (t >= 1510), lambda t: -8.0 * (t >= 1510), lambda t: t / 100],
    ids=["leap", "step", "trend"],
)
def test_it_follows_a_level_that_moves(level):
    X, signal, noise = stream(2500)
    y = signal + noise + level(np.arange(len(X)))
    assert np.abs(predictions(X, y, 20) - y)[1700:].mean() < 2 * BEST


def test_it_follows_a_change_of_units():
    X, signal, noise = stream(3500)
    y = (signal + noise) * np.where(np.arange(len(X)) < 1000, 1, 1000)
    assert np.abs(predictions(X, y) - y)[3000:].mean() < 2000 * BEST


@pytest.mark.parametrize("row", [0, 30, 1020])
def test_a_wild_target_does_no_lasting_harm(row):
    X, signal, noise = stream(1500)
    y = signal + noise
    y[row] = 1e15
    assert np.abs(predictions(X, y) - y)[1100:].mean() < 1.5 * BEST


def test_a_column_that_wakes_up_does_not_blow_up_the_predictions():
    X, signal, noise = stream(700)
    X[:, 2] = np.arange(700) >= 600
    given = predictions(X, 20 + signal + noise, size=1)
    assert 10 < given.min() < given.max() < 30


def test_a_column_may_explain_leaps_that_come_and_go():
    X, signal, noise = stream(4000)
    X[:, 2] = np.arange(len(X)) // 100 % 2
    y = signal + noise + 30 * X[:, 2]
    assert np.abs(predictions(X, y, 50) - y)[3000:].mean() < 1.5


def test_intervals_cover_what_was_asked_widen_with_the_noise_and_recover_from_its_jump():
    X, signal, noise = stream(7000)
    is_loud, coverages = X[:, 2] > 0, (0.5, 0.9, 0.99)
    y = signal + noise * np.where(is_loud, 4, 1) * np.where(np.arange(len(X)) < 4000, 1, 5)
    ends = predictions(
        X, y, 100, lambda model, X: np.stack([model.predict_interval(X, c) for c in coverages], 2)
    )
    covered = (ends[:, 0] <= y[:, None]) & (y[:, None] <= ends[:, 1])
    assert_allclose(covered[1000:].mean(axis=0), coverages, atol=0.02)
    # For a while they make up for the misses at the jump.
    assert_allclose(covered[5000:].mean(axis=0), np.add(coverages, 0.04), atol=0.06)
    widths = (ends[:, 1, 1] - ends[:, 0, 1])[2000:4000]
    assert widths[is_loud[2000:4000]].mean() > 2 * widths[~is_loud[2000:4000]].mean()


def test_intervals_stay_honest_after_many_passes_of_fit():
    X, signal, noise = stream(2000)
    model = RADAERegressor(32, max_iter=5, random_state=0).fit(X[:1000], (signal + noise)[:1000])
    low, high = model.predict_interval(X[1000:]).T
    assert ((low <= (signal + noise)[1000:]) & ((signal + noise)[1000:] <= high)).mean() > 0.86


def test_the_history_has_the_mean_absolute_error_and_a_new_rule_is_drift():
    X, signal, noise = stream(3000)
    y = 1000 * (np.where(np.arange(len(X)) < 2500, signal, -signal) + noise)
    model = RADAERegressor(32, random_state=0)
    for start in range(0, len(y), 100):
        model.partial_fit(X[start : start + 100], y[start : start + 100])
    assert 1000 * BEST < model.history_["error"][4] < 1400 * BEST
    assert model.history_["drift"].tolist() == [False] * 5 + [True]


def test_errors_name_the_cure():
    X, signal, _ = stream(10)
    model = RADAERegressor().partial_fit(X, signal)
    with pytest.raises(ValueError, match=r"'coverage' .* must be"):
        model.predict_interval(X, 90)
    with pytest.raises(ValueError, match="RADAERegressor"):
        RADAEClassifier().partial_fit(X, signal)
