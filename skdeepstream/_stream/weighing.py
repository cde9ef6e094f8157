"""What a row's weight amounts to, beside those of the rows before it."""

import numpy as np

from .._state.parts import Part

_HORIZON = 5000  # rows
_UNEVEN, _BLURRED_ROWS = 0.2, 60  # the weights' worth in plain rows: as a share, and in number
_FULL_SHARE = 0.5  # of the mean weight, from which a row counts as a whole trial


class WeightScale(Part, kind="weight_scale"):
    """The recent mean of the weights, and their mean as weighted by themselves."""

    def __init__(self) -> None:
        self.mean = self.heavy = 1.0
        self.n_rows = 0
        self.carried = 0.0  # the part of a trial that light rows have added up to

    def update(self, weights: np.ndarray) -> None:
        self.n_rows = min(self.n_rows, _HORIZON) + len(weights)
        share, total = len(weights) / self.n_rows, weights.sum()
        old, new = (1 - share) * self.mean, total / self.n_rows
        self.mean = float(old + new)
        self.heavy = float(
            old / self.mean * self.heavy + new / self.mean * (weights / total @ weights)
        )

    def in_trials(self, weights: np.ndarray) -> np.ndarray:
        """Weights whose sum is the number of plain rows that would be as much evidence."""
        return weights / self.heavy

    def blur(self, n_rows: int) -> float:
        """The noise, in scales, that keeps a few heavy rows among so many from being learned by
        heart. None unless the weights are very uneven."""
        evenness = self.mean / self.heavy
        return min((_BLURRED_ROWS / (evenness * n_rows)) ** 0.5, 1.0) * (evenness < _UNEVEN)

    def thinned(self, weights: np.ndarray) -> np.ndarray | slice:
        """Which rows a test that knows no weights should see: light ones only in proportion."""
        full = _FULL_SHARE * self.mean
        if weights.min() >= full:
            return slice(None)
        totals = self.carried + np.where(weights < full, weights / self.mean, 1).cumsum()
        self.carried = float(totals[-1] % 1)
        return np.diff(totals.astype(np.int64), prepend=0) > 0
