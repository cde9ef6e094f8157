"""Quantiles at any level that are exceeded as often as they should be."""

import numpy as np
from scipy.special import expit, logit

from .._state.parts import Part

_GRID = logit([0.005, 0.05, 0.25, 0.5, 0.75, 0.95, 0.995])  # levels that have a correction
_WINDOW = 1000  # positions
_PACE, _MOST_PACE = 0.005, 1.0  # of the corrections, a row; and for all the rows of one update
_MOST_CORRECTION = 3.0  # in log odds, so that a bad spell is not made up for long after
_NARROWEST = 0.05  # of the mean gap between knots: added to each gap, so that none is 0
_WIDTH_ROWS = 200
_FARTHEST = 1e4  # gaps beyond the outermost knot


class Conformal(Part, kind="conformal"):
    """For one target. The network's quantiles for a row are *knots*, and a target's *position* is
    where it fell among them: 0 at the first, 1 at the second, and so on in straight lines.

    A level's quantile of the recent positions, mapped back through a new row's knots, is that row's
    quantile. The level itself is corrected up after a miss, and a little down after a hit: adaptive
    conformal inference (Gibbs and Candès, 2021).
    """

    axes = {"positions": (None,), "corrections": (None,)}

    def __init__(self) -> None:
        self.positions = np.zeros(0)
        self.corrections = np.zeros(len(_GRID))
        self.n_rows = 0
        # The knots' mean span, on new rows and on all. They differ once rows are learned by heart.
        self.new_span = self.span = 0.0
        self.rebuild()

    def rebuild(self) -> None:
        self._ascending = np.sort(self.positions)

    def _knots(self, offsets: np.ndarray) -> np.ndarray:
        middle = offsets.shape[1] // 2
        stretch = self.new_span / self.span if self.span else 1.0
        steps = (np.arange(offsets.shape[1]) - middle) * _NARROWEST * self.new_span / (2 * middle)
        return offsets[:, middle, None] + stretch * (offsets - offsets[:, middle, None]) + steps

    def quantiles(self, offsets: np.ndarray, levels: np.ndarray) -> np.ndarray:
        """Of shape (rows, levels), and measured as ``offsets`` are, from the predicted mean.

        Until a position is known, those away from the median are infinite.
        """
        if not len(self.positions):
            unbounded = np.where(levels == 0.5, 0, np.copysign(np.inf, levels - 0.5))
            return np.broadcast_to(unbounded, (len(offsets), len(levels)))
        corrected = np.maximum.accumulate(_GRID + self.corrections)
        log_odds = logit(levels) + np.interp(logit(levels), _GRID, corrected - _GRID)
        knots, positions = self._knots(offsets), self._positions_at(log_odds)
        gaps = np.clip(np.floor(positions), 0, knots.shape[1] - 2).astype(np.int64)
        return knots[:, gaps] + (positions - gaps) * np.diff(knots)[:, gaps]

    def _positions_at(self, log_odds: np.ndarray) -> np.ndarray:
        """Past the extremes they go on as an exponential tail would."""
        ascending, n_known = self._ascending, len(self.positions)
        inside = np.interp(expit(log_odds) * (n_known + 1) - 1, np.arange(n_known), ascending)
        median = ascending[n_known // 2]
        return median + (inside - median) * np.maximum(np.abs(log_odds) / np.log(n_known + 1), 1)

    def update(self, offsets: np.ndarray, errors: np.ndarray, is_new: np.ndarray) -> None:
        """``errors`` are the targets less their predicted means. Only rows that were new to the
        model are evidence of its errors."""
        spans = offsets[:, -1] - offsets[:, 0]
        if is_new.any() and spans.any():
            self._add(offsets[is_new], errors[is_new], spans[is_new])
        share = min(len(spans) / min(_WIDTH_ROWS, self.n_rows + 1), 1)
        self.span += share * (float(spans.mean()) - self.span)

    def _add(self, offsets: np.ndarray, errors: np.ndarray, spans: np.ndarray) -> None:
        self.n_rows += len(errors)
        if self.new_span:
            knots, rows = self._knots(offsets), np.arange(len(errors))
            gaps = (knots[:, 1:-1] < errors[:, None]).sum(axis=1)
            positions = gaps + (errors - knots[rows, gaps]) / np.diff(knots)[rows, gaps]
            positions = np.clip(np.nan_to_num(positions), -_FARTHEST, _FARTHEST)
            if len(self.positions):
                self._correct(positions)
            # A young model changes fast, so only the later half of its life counts.
            self.positions = np.append(self.positions, positions)[
                -min(_WINDOW, self.n_rows // 2 + 1) :
            ]
            self.rebuild()
        share = min(len(spans) / min(_WIDTH_ROWS, self.n_rows + 1), 1)
        self.new_span += share * (float(spans.mean()) - self.new_span)

    def _correct(self, positions: np.ndarray) -> None:
        levels = expit(_GRID)
        below = (positions <= self._positions_at(_GRID + self.corrections)[:, None]).mean(axis=1)
        steps = (
            min(_PACE * len(positions), _MOST_PACE)
            * (levels - below)
            / np.sqrt(levels * (1 - levels))
        )
        self.corrections = np.clip(self.corrections + steps, -_MOST_CORRECTION, _MOST_CORRECTION)
