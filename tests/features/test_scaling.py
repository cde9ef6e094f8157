"""The scalers against NumPy's statistics."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skdeepstream._features.scaling import RunningScaler, UnitScaler
from skdeepstream._kernels import get_backend

BACKEND = get_backend("cpu")
NOISE = np.random.default_rng(0).normal(size=(3000, 3))


def fed(scaler, X, size=50):
    for start in range(0, len(X), size):
        scaler.update(X[start : start + size])
    return scaler


def running(X, size=50, horizon=10_000):
    return fed(RunningScaler(BACKEND, X.shape[1], horizon), X, size)


@pytest.mark.parametrize("size", [7, 3000])
def test_gaussian_columns_are_standardised_and_missing_values_skipped(size):
    X = NOISE * [1, 1e-20, 1e3] + [-5, 0, 1.7e12]
    X[::3, 1:] = np.nan
    scaler = running(X, size)
    assert_allclose((scaler.centre - np.nanmean(X, axis=0)) / np.nanstd(X, axis=0), 0, atol=0.01)
    assert_allclose(scaler.factor * np.nanstd(X, axis=0), 1, atol=0.1)
    assert_array_equal(scaler.transform(X)[::3, 1:], 0)


def test_a_constant_column_is_zero():
    X = np.full((100, 3), [0.1, 1.7e9 + 0.1, np.nan])
    assert_array_equal(running(X, 7).transform(X), 0)


@pytest.mark.parametrize(("scale", "offset"), [(1, 100), (1000, 0), (0.01, 0), (1e-9, 3)])
def test_a_change_of_units_is_followed(scale, offset):
    moved = NOISE * scale + offset
    scaled = fed(running(NOISE, horizon=200), moved).transform(moved)
    assert_allclose(scaled.mean(axis=0), 0, atol=0.25)
    assert_allclose(scaled.std(axis=0), 1, atol=0.3)


@pytest.mark.parametrize("size", [1, 500])
@pytest.mark.parametrize("row", [0, 300])
def test_a_wild_value_is_clipped_and_moves_little(row, size):
    wild = NOISE[:500].copy()
    wild[row] = [1e300, -1e30, 1e3]
    scaler, tame = running(wild, size), running(NOISE[:500], size)
    assert_allclose(scaler.centre, tame.centre, atol=0.05)
    assert (scaler.factor > tame.factor / 4).all()
    with BACKEND.scope():
        assert_array_equal(np.sign(scaler.transform(wild)[row]), [1, -1, 1])
        assert np.abs(scaler.transform(wild)).max() < 10


def test_a_rare_flag_does_not_shout():
    flags = (np.arange(1000) % 250 == 0).astype(float)[:, None]
    assert 1 < running(flags).transform(flags).max() < 4.9  # its z-score is 16


def test_the_unit_scaler_leaves_unit_data_and_maps_the_rest_into_it():
    X = np.array([[0.25, 0, -2], [0.5, 255, 6], [np.nan, 51, 0]])
    scaler = fed(UnitScaler(BACKEND, 3), X, 1)
    assert_allclose(scaler.transform(X), [[0.25, 0, 0], [0.5, 1, 1], [0, 0.2, 0.25]], 1e-6)
    assert_array_equal(scaler.transform(np.array([[9.0, -9, 9]])), [[1, 0, 1]])


def test_a_slow_scaler_follows_a_jump_to_a_new_level():
    rng = np.random.default_rng(0)
    scaler = RunningScaler(BACKEND, 3, horizon=500_000, peak_share=1.0)
    for level in [0] * 20 + [2000] * 3:
        rows = level + rng.normal(size=(500, 3))
        scaler.update(rows)
    scaled = scaler.transform(rows)
    assert np.abs(scaled.mean(axis=0)).max() < 0.2
    assert scaled.std(axis=0).min() > 0.15
