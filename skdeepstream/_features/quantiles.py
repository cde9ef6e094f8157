"""Order statistics of a sample of numbers, which no unit, skew or wild value can mislead."""

import numpy as np

from .._arrays import zero_if_nan

LARGEST = 1e300  # differences between such values are still finite
_ROUNDING = 2e-14  # values that differ by less than this share are one value
_FAR = 10  # times the range of the other values
_MARGIN = 0.01  # of the gap to them. A fence thus holds a placeholder that was rounded to float32.
_TAIL = 0.005  # of the values lie before the first knot, and as many after the last


class Quantiles:
    """Of each column of a sample, without its missing values."""

    def __init__(self, sample: np.ndarray) -> None:
        self._sorted = np.sort(np.clip(sample.T, -LARGEST, LARGEST, dtype=np.float64, order="C"))
        self.n_present = np.count_nonzero(self._sorted == self._sorted, axis=1)  # NaN sorts last
        self._is_first = self._sorted == self._sorted  # of a run of equal values
        steps = np.diff(self._sorted)
        self._is_first[:, 1:] = steps > _ROUNDING * np.abs(self._sorted[:, 1:])
        self.n_distinct = np.count_nonzero(self._is_first, axis=1)
        self.medians = _lower_medians(self._sorted)

    def spreads(self) -> np.ndarray:
        """The median distance of the other distinct values from the median; 0 if there are none.

        A placeholder such as -9999 is one distinct value however often it comes, and a column that
        is mostly 0 is measured by the values that are not.
        """
        distances = np.abs(self._sorted - self.medians[:, None])
        is_other = self._is_first & (distances > _ROUNDING * np.abs(self.medians[:, None]))
        return _lower_medians(np.sort(np.where(is_other, distances, np.nan)))

    def placeholders(self) -> np.ndarray:
        """For each column, a fence just inside its lowest value and one inside its highest, if that
        value repeats and lies very far from all the others, as -9999 does. Otherwise NaN."""
        fences = np.full((2, len(self._sorted)), np.nan)
        columns = np.flatnonzero(self.n_distinct > 3)  # of fewer, each is learned as it is
        ranks = self._is_first[columns].cumsum(axis=1, dtype=np.int32)
        values = self._sorted[columns]

        def distinct(rank: np.ndarray | int) -> np.ndarray:
            return values[np.arange(len(values)), (ranks < np.reshape(rank, (-1, 1))).sum(axis=1)]

        n_distinct = self.n_distinct[columns]
        ends, inner = (np.array([distinct(1 + i), distinct(n_distinct - i)]) for i in (0, 1))
        is_far = np.abs(ends - inner) > _FAR * (inner[1] - inner[0])
        seconds = (
            values[:, 1:2].ravel(),
            values[np.arange(len(values)), self.n_present[columns] - 2],
        )
        is_far &= ends == np.array(seconds)  # a value that came once is only an outlier
        fences[:, columns] = np.where(is_far, ends + (inner - ends) * _MARGIN, np.nan)
        return fences

    def knots(self, column: int, n_bins: int) -> np.ndarray:
        """The edges of bins that are equally full if each distinct value counts as the root of its
        frequency. A value that fills most of the column thus leaves bins for the rest."""
        starts = np.flatnonzero(self._is_first[column])
        masses = np.sqrt(np.diff(starts, append=self.n_present[column]))
        levels = np.linspace(_TAIL, 1 - _TAIL, n_bins + 1) * masses.sum()
        return np.interp(levels, masses.cumsum() - masses / 2, self._sorted[column, starts])


def _lower_medians(ascending: np.ndarray) -> np.ndarray:
    """Of each row, which ends with its NaNs; 0 if it has nothing else."""
    middles = np.maximum(np.count_nonzero(ascending == ascending, axis=1) - 1, 0) // 2
    return zero_if_nan(ascending[np.arange(len(ascending)), middles])
