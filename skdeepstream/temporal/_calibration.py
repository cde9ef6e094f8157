"""Quantiles that are calibrated on the errors of true forecasts.

The regressor's own calibration is too optimistic here: when it is taught a row, it has already met
other rows of that date. So each row is forecast as it arrives, and its *position* is kept: where
its target fell among a few of the regressor's quantiles, the *knots*. A level's quantile of the
recent positions, mapped back through a new row's knots, is that row's quantile.
"""

from typing import Any

import numpy as np
from scipy.special import logit

_LEVELS = np.array([0.05, 0.25, 0.5, 0.75, 0.95])
_DEFAULT_KNOTS = 0.7 * logit(_LEVELS)  # for errors whose mean size is about 1
_NARROWEST = 0.05 * _DEFAULT_KNOTS  # added to the knots, so that no two are equal
_LINEAR = 3.0  # errors of up to about so many scales are hardly squashed
_FARTHEST = 1000.0  # scales, at which errors are clipped
_SLICES = (np.arange(50) + 0.5) / 50  # levels whose quantiles stand for a whole distribution
_SAMPLE_ROWS, _ROWS_A_TIME = 8192, 64  # so a sample spans many dates, however many series there are


def squashed(errors: np.ndarray) -> np.ndarray:
    """Errors in scales, as the regressor learns them. Large ones grow only as their logarithm, so
    that holidays do not drown ordinary days, and yet a column can explain a tenfold leap."""
    return _LINEAR * np.arcsinh(np.clip(errors, -_FARTHEST, _FARTHEST) / _LINEAR)


def unsquashed(values: np.ndarray) -> np.ndarray:
    farthest = squashed(np.array(_FARTHEST))
    return _LINEAR * np.sinh(np.clip(values, -farthest, farthest) / _LINEAR)


def mean_error(
    means: np.ndarray, knots: np.ndarray, positions: np.ndarray, outcomes: np.ndarray
) -> np.ndarray:
    """Each row's mean error in scales, from the regressor's ``means`` of the squashed errors.

    Squashing shortens the longer tail more, so unsquashing a mean is biased. The bias is measured
    on the row's quantiles, which are clipped to the range of the recent ``outcomes``.
    """
    values = at_positions(knots, sample_quantiles(positions, _SLICES))
    values = np.clip(values, *sample_quantiles(outcomes, _SLICES[[0, -1]]))
    return unsquashed(means) + unsquashed(values).mean(axis=1) - unsquashed(values.mean(axis=1))


def knots_of(regressor: Any, table: Any) -> np.ndarray:
    """Of shape (rows, 5), ascending. Without quantiles, they lie around the prediction."""
    if hasattr(regressor, "predict_quantiles"):
        knots = np.asarray(regressor.predict_quantiles(table, _LEVELS))
        if np.isfinite(knots).all():
            return np.sort(knots) + _NARROWEST
    return np.asarray(regressor.predict(table)).reshape(-1, 1) + _DEFAULT_KNOTS


def positions_among(knots: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """0 at the first knot, 1 at the second, and so on; linear between and beyond them."""
    rows, gaps = np.arange(len(knots)), (knots[:, 1:-1] < targets[:, None]).sum(axis=1)
    return gaps + (targets - knots[rows, gaps]) / np.diff(knots)[rows, gaps]


def at_positions(knots: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """The inverse of ``positions_among``, of shape (rows, positions)."""
    gaps = np.clip(np.floor(positions), 0, knots.shape[1] - 2).astype(np.int64)
    return knots[:, gaps] + (positions - gaps) * np.diff(knots)[:, gaps]


def extended(sample: np.ndarray, times: np.ndarray, values: np.ndarray) -> np.ndarray:
    """A sample of recent values, with these added. Its columns are time, priority and value."""
    if not len(values):
        return sample
    # Random priorities decide which of one time's rows stay, so that no series is favoured.
    seed = np.array([times[0], values[0]]).view(np.uint64)
    priorities = np.random.default_rng(seed).random(len(values))
    n_older = sample[:, 0].searchsorted(times.min())
    newer = np.concatenate([sample[n_older:], np.column_stack([times, priorities, values])])
    newer = newer[np.lexsort((newer[:, 1], newer[:, 0]))]
    ranks = np.arange(len(newer)) - newer[:, 0].searchsorted(newer[:, 0])
    return np.concatenate([sample[:n_older], newer[ranks < _ROWS_A_TIME]])[-_SAMPLE_ROWS:]


def sample_quantiles(sample: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Those of an empty sample are infinite, except the median, which is 0."""
    if not len(sample):
        return np.where(levels == 0.5, 0, np.copysign(np.inf, levels - 0.5))
    return np.quantile(recent_values(sample), levels, method="weibull")


def recent_values(sample: np.ndarray) -> np.ndarray:
    """A young model changes fast, so only the later half of a sample's times count."""
    return sample[sample[:, 0] >= sample[len(sample) // 2, 0], -1]
