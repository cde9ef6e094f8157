"""Quantiles and ramps against NumPy's and SciPy's statistics, and values worked by hand."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from skdeepstream._features.quantiles import Quantiles
from skdeepstream._features.ramps import FIRST_BIN, MISSING, VALUE, Ramps
from skdeepstream._features.scaling import UnitRange, by_quantiles
from skdeepstream._kernels import get_backend

BACKEND = get_backend("cpu")
NOISE = np.random.default_rng(0).normal(size=(1001, 3))


def encoded(ramps, values):
    ramps.rebuild()
    with BACKEND.scope():
        return ramps.encode(values)


def coded(sample, values=None, n_bins=0):
    """The inputs of ``values`` under a coding by ``sample``, and each input's role."""
    with BACKEND.scope():
        columns = np.arange(sample.shape[1])
        ramps = by_quantiles(Ramps(BACKEND), sample, Quantiles(sample), columns, n_bins)
    return encoded(ramps, sample if values is None else values), ramps.roles


def test_medians_spreads_and_counts_skip_missing_values():
    sample = np.exp(NOISE) * [1, 1e-20, 1e3] + [-5, 0, 1.7e9]
    sample[:200, 1:] = np.nan
    found = Quantiles(sample)
    assert_array_equal(found.n_present, [1001, 801, 801])
    assert_array_equal(found.n_distinct[:2], [1001, 801])
    assert_array_equal(found.medians, np.nanmedian(sample, axis=0))
    assert_allclose(found.spreads(), stats.median_abs_deviation(sample, nan_policy="omit"), 0.01)


def test_a_value_that_fills_much_of_a_column_does_not_set_its_spread():
    sample = NOISE.copy()
    sample[:900, 0], sample[:100, 1], sample[:, 2] = 0, -9999, np.nan
    assert_allclose(Quantiles(sample).spreads(), [0.67, 0.67, 0], atol=0.12)


def test_values_that_differ_only_by_rounding_are_one():
    found = Quantiles(np.array([[0.3], [0.1 + 0.2], [0.3]]))
    assert (found.n_distinct[0], found.spreads()[0]) == (1, 0)


def test_knots_are_quantiles_and_a_common_value_leaves_bins_for_the_rest():
    sample = np.exp(NOISE)
    sample[:800, 1] = 0
    found = Quantiles(sample)
    ranks = stats.percentileofscore(sample[:, 0], found.knots(0, 10))
    assert_allclose(ranks, np.linspace(0, 100, 11), atol=1)
    assert np.count_nonzero(found.knots(1, 10)) >= 9


def test_a_ramp_is_a_clipped_line_in_one_column():
    ramps = Ramps(BACKEND).with_coding(VALUE, np.array([1]), 1.7e9, 0.5, -1, 2, 0.25)
    ramps = ramps.with_coding(MISSING, np.array([0]), 0, 0, 0, 0, 1)
    values = np.array([[np.nan, 1.7e9 + 1], [3, 1e300], [-1e300, 0], [0, np.nan]])
    assert_array_equal(encoded(ramps, values), [[0.5, 1], [2, 0], [-1, 0], [0.25, 0]])


@pytest.mark.parametrize(("scale", "offset"), [(1, 1.7e9), (1e-200, 0), (1e200, 0), (1e-9, 3)])
def test_units_change_no_input(scale, offset):
    """Beside a large offset, a few close values count as one, which moves the knots a little."""
    assert_allclose(
        coded(NOISE * scale + offset, n_bins=8)[0], coded(NOISE, n_bins=8)[0], atol=0.05
    )


def test_a_scaled_value_is_centred_and_of_about_unit_size():
    inputs, _ = coded(NOISE * 7 + 100)
    assert_allclose(inputs.mean(axis=0), 0, atol=0.01)
    assert_allclose(inputs.std(axis=0), 1, atol=0.6)


def test_a_missing_value_is_zero_in_every_input_but_its_own_flag():
    sample = NOISE[:, :1].copy()
    sample[::3] = np.nan
    inputs, roles = coded(sample, n_bins=4)
    assert_array_equal(inputs[:, roles == MISSING], np.isnan(sample))
    assert_array_equal(inputs[::3, roles != MISSING], 0)
    assert MISSING not in coded(NOISE)[1]


def test_the_bins_of_a_skewed_column_add_up_to_its_rank():
    sample = np.exp(2 * NOISE[:, :1])
    inputs, roles = coded(sample, n_bins=12)
    bins = inputs[:, roles >= FIRST_BIN]
    filled = (bins - bins.min(axis=0)) / np.ptp(bins, axis=0)
    assert_allclose(filled.mean(axis=1), stats.rankdata(sample) / len(sample), atol=0.08)


def test_a_constant_column_gives_nothing():
    inputs, roles = coded(np.full((100, 3), [0.1, 1.7e9 + 0.1, np.nan]), n_bins=4)
    assert_array_equal(roles, [MISSING])
    assert_array_equal(inputs, 1)


def test_a_wild_value_is_clipped_and_moves_little():
    wild = NOISE.copy()
    wild[300] = [1e300, -1e30, 1e3]
    assert_allclose(coded(wild, NOISE)[0], coded(NOISE)[0], atol=0.05)
    inputs, _ = coded(wild)
    assert_array_equal(np.sign(inputs[300]), [1, -1, 1])
    assert np.abs(inputs).max() < 10


def test_a_rare_flag_does_not_shout():
    flags = (np.arange(1000) % 250 == 0).astype(float)[:, None]
    assert 0.5 < coded(flags)[0].max() < 4.9  # its z-score is 16


def test_the_unit_range_leaves_unit_data_and_maps_the_rest_into_it():
    X, unit_range = np.array([[0.25, 0, -2], [0.5, 255, 6], [np.nan, 51, 0]]), UnitRange(3)
    for row in X:
        unit_range.widen(row[None])
    ramps = unit_range.coded(Ramps(BACKEND), np.arange(3))
    assert_allclose(encoded(ramps, X), [[0.25, 0, 0], [0.5, 1, 1], [0, 0.2, 0.25]], 1e-6)
    assert_array_equal(encoded(ramps, np.array([[9.0, -9, 9]])), [[1, 0, 1]])


def test_a_rounded_coding_has_no_exact_value_and_gives_nearly_the_same_inputs():
    exact = Ramps(BACKEND).with_coding(VALUE, np.arange(3), NOISE[0], NOISE[1], -5, 5, 0)
    assert not np.isin(exact.rounded().coding, NOISE).any()
    assert_allclose(encoded(exact.rounded(), NOISE), encoded(exact, NOISE), atol=0.1)
