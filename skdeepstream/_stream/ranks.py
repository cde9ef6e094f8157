"""Turning a score of oddness, in any units, into the share of recent rows that were less odd."""

import numpy as np

from .._state.parts import Part

N_SCORES = 2000  # of which 20 lie above the 99th percentile


class Ranks(Part, kind="ranks"):
    """The scores of the latest rows, each as it was before the row was learned. Immutable.

    A learned row looks less odd than a new one does, and would give too many false alarms.
    """

    def __init__(self, scores: np.ndarray | None = None) -> None:
        self.scores = np.zeros(0, np.float32) if scores is None else scores  # oldest first
        self.rebuild()

    def rebuild(self) -> None:
        self._ascending = np.sort(self.scores)

    def __len__(self) -> int:
        return len(self.scores)

    def after(self, scores: np.ndarray, n_kept: int = N_SCORES) -> "Ranks":
        """With more scores, from the host. It sorts them all, so give it many at a time."""
        return Ranks(np.concatenate([self.scores, scores], dtype=np.float32)[-n_kept:])

    def shares(self, scores: np.ndarray) -> np.ndarray:
        """Float64, on the host. The row itself counts among the recent ones, so that a few scores
        cannot make it look rare: with none, every share is 0."""
        return self._ascending.searchsorted(scores.astype(np.float32)) / (len(self) + 1)
