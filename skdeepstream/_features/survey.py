"""What a sample of rows says of each column of numbers. All on the host."""

from typing import NamedTuple

import numpy as np

_LARGEST = 1e300  # differences between such values are still finite
# Values are wild if they lie beyond a gap: this many times as far from the median as any other.
_GAP, _GAP_IF_REPEATED = 100, 10
_MOST_WILD = 0.3  # of a column's values
_FEWEST_LEVELS = 4  # distinct distances inside a small gap, for it to be more than chance
_ROUNDING, _ROUNDING_IN_FLOAT32 = 2e-14, 3e-7  # relative
_TAIL = 0.005  # of the values, beyond the first knot and the last


class Fences(NamedTuple):
    """A value outside them is wild: a sentinel such as -9999, or a faulty reading."""

    low: np.ndarray
    high: np.ndarray

    @classmethod
    def open(cls, n_columns: int) -> "Fences":
        return cls(np.full(n_columns, -np.inf), np.full(n_columns, np.inf))

    def exclude(self, values: np.ndarray) -> np.ndarray:
        if np.isinf(self).all():
            return np.zeros(values.shape, bool)
        return (values < self.low) | (values > self.high)


class Sorted:
    """Each column's values in ascending order, with the missing ones last."""

    def __init__(self, sample: np.ndarray) -> None:
        self.values = np.sort(np.clip(sample.T, -_LARGEST, _LARGEST, order="C"))
        self.counts = np.count_nonzero(~np.isnan(self.values), axis=1)
        self.is_new = np.ones(self.values.shape, bool)  # the first of each run of equal values
        self.is_new[:, 1:] = self.values[:, 1:] > self.values[:, :-1]
        self.n_distinct = np.minimum(np.count_nonzero(self.is_new, axis=1), self.counts)

    def at(self, level: float) -> np.ndarray:
        """Each column's quantile; NaN if it has no value."""
        places = (level * np.maximum(self.counts - 1, 0)).astype(np.int64)
        return self.values[np.arange(len(places)), places]

    def knots(self, columns: np.ndarray, n_bins: int) -> np.ndarray:
        """Halfway between the quantiles of the values and those of the distinct values, so that a
        value that fills most of the column leaves bins for the rest. A row for each column."""
        knots = np.zeros((len(columns), n_bins + 1))
        levels = np.linspace(_TAIL, 1 - _TAIL, n_bins + 1)
        for own, column in zip(knots, columns, strict=True):
            values = self.values[column]
            for v in (values[: self.counts[column]], values[self.is_new[column]]):
                own += np.interp(levels * (len(v) - 1), np.arange(len(v)), v) / 2
        return knots

    def only_rounding_varies(self) -> np.ndarray:
        """Whether a column is constant but for its last digits, as 0.3 and 0.1 + 0.2 are."""
        low, high = self.at(0), self.at(1)
        in_float32 = (low == low.astype(np.float32)) & (high == high.astype(np.float32))
        # Whole numbers, such as consecutive ids, are exact in any precision.
        limit = np.where(in_float32 & (high - low < 1), _ROUNDING_IN_FLOAT32, _ROUNDING)
        return (high > low) & (high - low <= limit * np.abs(high))


def find_fences(sample: np.ndarray, newest: np.ndarray, old: Fences, alike: bool) -> Fences:
    """Fences for ``sample``. ``alike`` says that the columns are of one sort, like pixels.

    Where most of the ``newest`` rows would be outside, the column has moved, and gets none.
    """
    ordered = Sorted(sample.astype(np.float64, copy=False))
    median = np.where(ordered.counts, ordered.at(0.5), 0)
    inner, outer = _gap(ordered, median)
    if np.isinf(outer).all() and np.isinf(old.high).all():
        return Fences.open(len(median))
    sample = np.clip(sample, -_LARGEST, _LARGEST, dtype=np.float64)
    distances = np.abs(sample - median)
    if alike:  # what is usual in most columns is wild in none
        usual = np.nanmedian(np.fmin(np.fmax.reduce(distances, initial=0), inner))
        outer[outer < _GAP_IF_REPEATED * usual] = np.inf
    # A sentinel is one in every column, also where it is too rare, or too alone, to show a gap.
    suspects, n_columns = np.unique(_first_at(sample, distances == outer), return_counts=True)
    for sentinel in suspects[n_columns > 1][np.argsort(-n_columns[n_columns > 1])[:4]]:
        rest = np.fmax.reduce(np.where(sample == sentinel, 0, distances), initial=0)
        reach = np.abs(sentinel - median)
        is_far = (reach > _GAP_IF_REPEATED * rest) & np.isinf(outer)
        inner, outer = np.where(is_far, rest, inner), np.where(is_far, reach, outer)
    radius = np.where(np.isinf(outer), np.inf, np.sqrt(inner + outer / _GAP) * np.sqrt(outer))
    new = Fences(median - radius, median + radius)
    # Old fences stand while they part the sample as new ones would: wild values may be rare.
    stand = (old.exclude(sample) == new.exclude(sample)).all(axis=0) & np.isfinite(old.high)
    low, high = np.where(stand, old, new)
    has_moved = 2 * Fences(low, high).exclude(newest).sum(axis=0) > len(newest)
    return Fences(*np.where(has_moved, Fences.open(len(low)), (low, high)))


def _gap(ordered: Sorted, median: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's distances from its median on either side of their first gap, or infinity."""
    gaps = np.abs(ordered.values.T - median)
    distances = Sorted(np.where(gaps <= _ROUNDING * np.abs(median), 0, gaps))
    values, counts = distances.values, distances.counts[:, None]
    n_levels = (distances.is_new & (values > 0)).cumsum(axis=1)[:, :-1]
    inner, outer = values[:, :-1], values[:, 1:]
    repeats = np.pad(outer[:, 1:] == outer[:, :-1], ((0, 0), (0, 1)))[:, : outer.shape[1]]
    factor = np.where(repeats & (n_levels >= _FEWEST_LEVELS), _GAP_IF_REPEATED, _GAP)
    is_gap = (inner > 0) & (outer > factor * inner)
    is_gap &= np.arange(1, values.shape[1]) >= (1 - _MOST_WILD) * counts
    # Not between the two smallest of many distances, which may be far apart by chance.
    is_gap &= (n_levels >= _FEWEST_LEVELS) | (2 * n_levels >= n_levels[:, -1:])
    sides = [np.where(is_gap, side, np.inf).min(axis=1, initial=np.inf) for side in (inner, outer)]
    return sides[0], sides[1]


def _first_at(sample: np.ndarray, marked: np.ndarray) -> np.ndarray:
    """The first marked value of each column that has one."""
    columns = np.flatnonzero(marked.any(axis=0))
    return sample[marked.argmax(axis=0)[columns], columns]
