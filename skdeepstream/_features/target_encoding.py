"""Target encoding: how the targets of each category's earlier rows stood out."""

from typing import Any

import numpy as np

from .._state.packing import packed
from .._state.parts import Part
from .._state.rollback import will_write

HORIZONS = np.array([100_000.0, 500.0])  # rows of the stream: over the long run, and lately
_PRIOR_ROWS, _GAIN = 5, 2
_MEAN_ROWS = 1000  # over which the outcomes are standardised
_SMALLEST_VARIANCE = 1e-3


class TargetEncoding(Part, kind="target_encoding"):
    """For each slot, fading sums of its rows' weights and of their standardised outcomes.

    An outcome is the first target, or whether a row is of the first class. Each stored row keeps
    the encoding that it had when it was predicted, so its own label never leaks into it.
    """

    axes = {"sums": ("slot", None, None), "faded_at": ("slot",)}

    def __init__(self) -> None:
        self.sums = np.zeros((0, 2, len(HORIZONS)), np.float32)  # of weights, then of outcomes
        self.faded_at = np.zeros(0, np.int64)  # a slot's sums fade only when they are read
        self.n_rows = 0
        self.mean = self.variance = 0.0  # of the recent outcomes

    def compact(self, saved: dict[str, Any]) -> dict[str, Any]:
        return saved | {name: packed(saved[name]) for name in self.axes}

    def concept_changed(self, n_since: int) -> None:
        self.sums = np.zeros_like(self.sums)

    def _faded(self, slots: np.ndarray) -> np.ndarray:
        """The sums as of today. The slot -1 has none."""
        ages = (self.faded_at.take(slots) - self.n_rows)[..., None]
        fading = np.exp(ages / HORIZONS, dtype=np.float32) * (slots >= 0)[..., None]
        return self.sums.take(slots, axis=0) * fading[..., None, :]

    def look_up(self, slots: np.ndarray) -> np.ndarray:
        """For a matrix of slots, float32 of shape (rows, sources, horizons)."""
        if not len(self.sums):
            return np.zeros((*slots.shape, len(HORIZONS)), np.float32)
        sums = self._faded(slots)
        return np.arcsinh(_GAIN * sums[..., 1, :] / (sums[..., 0, :] + _PRIOR_ROWS))

    def count(self, slots: np.ndarray, outcomes: np.ndarray, weights: np.ndarray) -> None:
        """Add rows with a matrix of ``slots``, and weights of about 1."""
        self.n_rows += len(slots)
        shares = weights / max(min(self.n_rows, _MEAN_ROWS), weights.sum())
        self.mean += float(shares @ (outcomes - self.mean))
        self.variance += float(shares @ ((outcomes - self.mean) ** 2 - self.variance))
        standardised = (outcomes - self.mean) / np.sqrt(self.variance + _SMALLEST_VARIANCE)
        rows, sources = np.nonzero(slots >= 0)
        used, which = np.unique(slots[rows, sources], return_inverse=True)
        more = [np.bincount(which, w[rows], len(used)) for w in (weights, weights * standardised)]
        self._write(used, self._faded(used) + np.transpose(more)[..., None])

    def clear(self, slots: np.ndarray) -> None:
        self._write(slots, 0)

    def _write(self, slots: np.ndarray, sums: np.ndarray | int) -> None:
        for array, new in ((self.sums, sums), (self.faded_at, self.n_rows)):
            will_write(array, slots)
            array[slots] = new
