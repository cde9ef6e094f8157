"""Adaptive conformal inference (Gibbs and Candès, 2021), for any coverage that may be asked."""

import numpy as np

from .._state.parts import Part

_COVERAGES = np.array([0, 0.1, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99])
_WINDOW = 1000  # scores
_PACE, _MOST_PACE = 0.003, 0.5  # the paper's gamma, a row; and in all, for the rows of one update
_MOST_CORRECTED = 0.9  # of the way to 0 or 1, so that a bad spell is not made up for long after


class Conformal(Part, kind="conformal"):
    """A score is a row's error over the error that was expected of it, before it was learned.

    For each of a few coverages it keeps the correction that the paper makes to the quantile's
    level: up after a miss, and a little down after a hit. Those between are interpolated.
    """

    def __init__(self) -> None:
        self.scores = np.zeros(0)
        self.corrections = np.zeros(len(_COVERAGES))
        self.mean_spread = 0.0
        self.rebuild()

    def rebuild(self) -> None:
        self._ascending = np.sort(self.scores)

    def reach(self, coverage: float) -> float:
        """The multiple of a row's expected error that covers so much; infinite if none is known."""
        if not len(self.scores):
            return np.inf
        beyond = max(0, coverage - _COVERAGES[-1]) / (1 - _COVERAGES[-1])
        levels = np.maximum.accumulate(_COVERAGES + self.corrections)
        level = np.interp(coverage, _COVERAGES, levels)
        return float(self._quantiles(np.array([level + beyond * (1 - level)]))[0])

    def _quantiles(self, levels: np.ndarray) -> np.ndarray:
        """Past the largest score they go on as an exponential tail would."""
        ascending, n_scores = self._ascending, len(self.scores)
        inside = np.interp(levels * (n_scores + 1) - 1, np.arange(n_scores), ascending)
        rarity = -np.log(np.maximum(1 - levels, 1e-12)) / np.log(n_scores + 1)
        return inside * np.maximum(rarity, 1)

    def update(self, errors: np.ndarray, spreads: np.ndarray, tested: bool) -> None:
        """Rows that were learned before only show how far the spreads have shrunk by heart."""
        if not len(errors) or not spreads.all():
            return
        old = self.mean_spread or float(spreads.mean())
        self.mean_spread = old + min(1, len(errors) / 100) * (float(spreads.mean()) - old)
        if not tested:
            self.scores = self.scores * (old / self.mean_spread)
        else:
            scores = np.minimum(errors / spreads, 1e100)
            if len(self.scores):
                self._correct(scores)
            self.scores = np.concatenate([self.scores, scores])[-_WINDOW:]
        self.rebuild()

    def _correct(self, scores: np.ndarray) -> None:
        reaches = self._quantiles(_COVERAGES + self.corrections)
        covered = (scores <= reaches[:, None]).mean(axis=1)
        moved = self.corrections + min(_PACE * len(scores), _MOST_PACE) * (_COVERAGES - covered)
        self.corrections = np.clip(
            moved, -_MOST_CORRECTED * _COVERAGES, _MOST_CORRECTED * (1 - _COVERAGES)
        )
