"""The two ways of following the columns' sizes. Each writes what it finds into ``Ramps``."""

import numpy as np

from .._state.parts import Part
from .quantiles import LARGEST, Quantiles
from .ramps import CENTRE, FIRST_BIN, MISSING, SLOPE, VALUE, Ramps

_CLIP = 5.0
_SLACK = 1.5  # a factor, by which a column's spread may change before it is scaled anew


def by_quantiles(
    ramps: Ramps, sample: np.ndarray, found: Quantiles, numbers: np.ndarray, n_bins: int
) -> Ramps:
    """``ramps``, with the columns ``numbers`` coded by the order statistics of ``sample``.

    A column that is constant in the sample keeps the coding that it had.
    """
    spreads = found.spreads()
    varied = numbers[spreads[numbers] > 1 / LARGEST]
    medians, slopes = found.medians[varied], 1 / spreads[varied]
    # Centred on the mean, so that a hidden or missing value, which is 0, lies between the others.
    means = np.nanmean(np.clip((sample[:, varied] - medians) * slopes, -_CLIP, _CLIP), axis=0)
    centres = medians + means / slopes
    # Chance moves these figures too, and every move of the coding blurs what has been learned.
    old_centres, old_slopes = ramps.coding[[CENTRE, SLOPE]][:, ramps.places(VALUE, varied)]
    is_off = np.abs(np.log(old_slopes / slopes)) > np.log(_SLACK) * (
        1 + 10 / found.n_distinct[varied]
    )
    is_off |= np.abs(centres - old_centres) * slopes > _SLACK - 1
    ramps = ramps.with_coding(
        VALUE, varied[is_off], centres[is_off], slopes[is_off], -_CLIP, _CLIP, 0
    )
    ramps = ramps.with_coding(
        MISSING, numbers[found.n_present[numbers] < len(sample)], 0, 0, 0, 0, 1
    )
    binned = varied[found.n_distinct[varied] > 2]
    if n_bins and len(binned):
        knots = np.array([found.knots(column, n_bins) for column in binned]).T
        places, widths = np.arange(n_bins)[:, None], np.diff(knots, axis=0)
        lows = (places + 0.5) / n_bins - 1  # so that each input averages about 0
        slopes, centres = np.where(widths > 1 / LARGEST, 1 / widths, 0), knots[:-1] - lows * widths
        ramps = ramps.with_coding(FIRST_BIN + places, binned, centres, slopes, lows, lows + 1, 0)
    return ramps


class UnitRange(Part, kind="unit_range"):
    """Each column's range so far, with 0 and 1 in it, so that data within them stays as it is."""

    axes = {"lows": ("column",), "highs": ("column",)}
    blanks = {"highs": 1.0}

    def __init__(self, n_columns: int) -> None:
        self.lows, self.highs = np.zeros(n_columns), np.ones(n_columns)

    def widen(self, values: np.ndarray) -> None:
        self.lows = np.maximum(np.fmin(self.lows, np.fmin.reduce(values)), -LARGEST)
        self.highs = np.minimum(np.fmax(self.highs, np.fmax.reduce(values)), LARGEST)

    def coded(self, ramps: Ramps, numbers: np.ndarray) -> Ramps:
        """``ramps``, with the ranges of the columns ``numbers`` mapped onto 0 to 1."""
        lows, highs = self.lows[numbers], self.highs[numbers]
        return ramps.with_coding(VALUE, numbers, lows, 1 / (highs - lows), 0, 1, 0)
