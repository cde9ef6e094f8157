"""Target encoding: how the targets of each category's earlier rows stood out."""

from typing import Any

import numpy as np

from .._kernels import HOST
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

    def look_up(self, slots: np.ndarray) -> np.ndarray:
        """For a matrix of slots, float32 of shape (rows, sources, horizons). The slot -1 has 0."""
        state = self.sums, self.faded_at, self.n_rows
        return HOST.target_encodings(slots, *state, HORIZONS, _PRIOR_ROWS, _GAIN)

    def count(self, slots: np.ndarray, outcomes: np.ndarray, weights: np.ndarray) -> None:
        """Add rows with a matrix of ``slots``, and weights of about 1."""
        self.n_rows += len(slots)
        shares = weights / max(min(self.n_rows, _MEAN_ROWS), weights.sum())
        self.mean += float(shares @ (outcomes - self.mean))
        self.variance += float(shares @ ((outcomes - self.mean) ** 2 - self.variance))
        standardised = (outcomes - self.mean) / np.sqrt(self.variance + _SMALLEST_VARIANCE)
        rows, sources = np.nonzero(slots >= 0)
        used, which = HOST.distinct(slots[rows, sources])
        more = [np.bincount(which, w[rows], len(used)) for w in (weights, weights * standardised)]
        fading = np.exp((self.faded_at.take(used) - self.n_rows)[:, None, None] / HORIZONS)
        self._write(used, self.sums.take(used, axis=0) * fading + np.array(more).T[..., None])

    def clear(self, slots: np.ndarray) -> None:
        self._write(slots, 0)

    def _write(self, slots: np.ndarray, sums: np.ndarray | int) -> None:
        for array, new in ((self.sums, sums), (self.faded_at, self.n_rows)):
            will_write(array, slots)
            array[slots] = new
