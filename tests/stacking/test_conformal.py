"""Calibrated quantiles against distributions that are known."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from skdeepstream._nn.numbers import LEVELS
from skdeepstream._stacking.conformal import Conformal

NORMAL = stats.norm.ppf(LEVELS)  # what the network believes of its errors, rightly or not


def calibrated(errors, scales=1.0, is_new=True, conformal=None):
    conformal, offsets = conformal or Conformal(), np.outer(scales * np.ones(len(errors)), NORMAL)
    for rows in np.split(np.arange(len(errors)), len(errors) // 50):
        conformal.update(offsets[rows], errors[rows], np.full(50, is_new))
    return conformal


def test_before_any_error_only_the_median_is_finite():
    found = Conformal().quantiles(NORMAL[None], np.array([0.1, 0.5, 0.9]))
    assert_array_equal(found, [[-np.inf, 0, np.inf]])


@pytest.mark.parametrize(
    "truth", [stats.norm(), stats.norm(3, 10), stats.expon(), stats.t(2)], ids=lambda d: d.dist.name
)
def test_steady_errors_give_their_own_quantiles_whatever_the_network_believes(truth):
    conformal = calibrated(truth.rvs(5000, random_state=0))
    levels = np.array([0.01, 0.1, 0.3, 0.5, 0.85, 0.99])
    found = truth.cdf(conformal.quantiles(NORMAL[None], levels)[0])
    assert (np.abs(found - levels) < 0.12 * np.sqrt(levels * (1 - levels))).all(), found


def test_levels_beyond_the_measured_errors_go_on_as_an_exponential_tail():
    # Evenly spread, since the largest of a random sample varies too much to extrapolate from.
    errors = stats.expon.ppf(np.random.default_rng(0).permutation(np.arange(1, 2001)) / 2001)
    conformal = calibrated(np.tile(errors, 3))
    levels = np.array([0.9999, 0.999999])
    assert_allclose(
        conformal.quantiles(NORMAL[None], levels)[0], stats.expon.ppf(levels), rtol=0.25
    )


def test_a_row_with_wider_knots_gets_wider_quantiles():
    rng = np.random.default_rng(0)
    scales = rng.choice([1.0, 4.0], 5000)
    conformal = calibrated(2 * scales * rng.normal(size=5000), scales)
    low, high = conformal.quantiles(np.outer([1, 4], NORMAL), np.array([0.05, 0.95])).T
    assert_allclose(high - low, 2 * np.array([1, 4]) * np.ptp(NORMAL), rtol=0.15)


def test_rows_that_were_learned_by_heart_do_not_narrow_the_quantiles():
    errors, levels = stats.norm.rvs(size=2000, random_state=0), np.array([0.05, 0.95])
    conformal = calibrated(errors)
    before = conformal.quantiles(NORMAL[None], levels)
    calibrated(errors / 10, 0.1, is_new=False, conformal=conformal)
    assert_allclose(conformal.quantiles(NORMAL[None] / 10, levels), before, rtol=0.01)


def test_quantiles_never_cross_after_a_wild_spell():
    errors = stats.norm.rvs(size=1000, random_state=0) * np.repeat([1, 1e9, 0, -1e3, 1], 200)
    found = calibrated(errors).quantiles(np.outer([0, 1], NORMAL), np.linspace(1e-4, 1 - 1e-4, 999))
    assert np.isfinite(found).all()
    assert (np.diff(found) >= 0).all()
