"""How evidence turns into probabilities, judged on rows before they are learned."""

from copy import copy
from typing import Any

import numpy as np

from .._kernels import Array, Backend
from .._state.parts import Part

_FIRST_SLOPES = (10.0, 2.0, 0.5)  # where classes come one by one, nothing may ever test them
_STEEPEST = 256.0  # where classes are separable, the best slope is infinite
_SLOPE_PRECISION = 1 / 15**2  # with no record, a slope is free to move by about 15
_OFFSET_PRECISION = 1.0
_HORIZON = 3000  # rows
_CELLS = 2**16  # rows times classes that are examined in a lesson
_FEWEST_MISSED = 5  # rows that a class must fail to bring, for it to count as absent
_N_STEPS = 6
# Newton's method overshoots where probabilities are saturated.
_LONGEST_SLOPE_STEP = 8.0
_LONGEST_OFFSET_STEP = 1.5
_NEVER = -1e4  # the log prior of a class that is left out


class Calibration(Part, kind="calibration"):
    """An online logistic regression: a slope for each kind of evidence, and class offsets.

    A class with few rows explains new ones worse than a common class does, whatever they are. Its
    offset takes that out, so that priors and class weights mean what they say.

    Earlier lessons are summed up by the curvature of their loss, in which offsets do not interact.
    All of it stays on the device.
    """

    on_device = ("slopes", "offsets", "slope_curvature", "cross_curvature", "offset_curvature")

    def __init__(self, backend: Backend) -> None:
        xp = backend.xp
        self.backend = backend
        self.slopes = backend.upload(np.array(_FIRST_SLOPES[:2]))
        self.offsets = xp.zeros(0)
        self.slope_curvature = xp.zeros((2, 2))
        self.cross_curvature = xp.zeros((0, 2))
        self.offset_curvature = xp.zeros(0)
        self.n_rows = 0

    def probabilities(self, evidence: Array, log_priors: Array) -> Array:
        """From finite ``evidence`` of shape (kinds, rows, classes)."""
        slopes = self._for_kinds(len(evidence)).slopes.astype(np.float32)
        logits = (slopes[:, None, None] * evidence).sum(axis=0)
        logits += (log_priors + self._padded(self.offsets, len(log_priors))).astype(np.float32)
        self.backend.softmax(logits)
        return logits

    def unsettled(self, keep_offsets: bool) -> "Calibration":
        """The same values, but free to move."""
        new = self._faded(0.0, len(self.offsets))
        new.offsets, new.n_rows = new.offsets * keep_offsets, 1
        return new

    def of_classes(self, kept: np.ndarray) -> "Calibration":
        new, places = copy(self), self.backend.upload(kept[kept < len(self.offsets)])
        for name in ("offsets", "cross_curvature", "offset_curvature"):
            setattr(new, name, getattr(self, name).take(places, axis=0))
        return new

    def updated(
        self,
        evidence: Array,
        labels: np.ndarray,
        weights: np.ndarray,
        priors: np.ndarray,
        mature: np.ndarray,
    ) -> "Calibration":
        """This calibration after rows whose ``weights`` are 1 if usual for their class.

        Misses on a class that is not ``mature`` are put down to its youth, not to the slopes.
        """
        upload, n_classes = self.backend.upload, len(priors)
        rows = np.flatnonzero(weights)
        stride = 1 + len(rows) * n_classes // _CELLS
        chosen = rows[::stride]
        evidence = evidence.take(upload(chosen), axis=1)
        labels, weights = labels[chosen], weights[chosen]
        # The lesson's own shares are its priors: that a class is absent says nothing against it.
        shares = np.bincount(labels, weights, n_classes) / weights.sum()
        among_present = upload(_log(shares))
        # A class too rare to be expected is left out, or each lesson without it would steepen the
        # slopes against it.
        absent = np.where((shares == 0) & (priors * len(rows) > _FEWEST_MISSED), priors, 0)
        among_all = upload(_log(shares * (1 - absent.sum()) + absent))
        targets = upload(labels)[:, None] == self.backend.xp.arange(n_classes)
        of_all, of_mature = upload(np.array([weights, weights * mature[labels]], np.float32))

        # Early rows were judged by a poorer memory, so they fade even before the horizon.
        worth = float(weights.sum()) * stride
        kept = float(np.exp(-worth / _HORIZON)) * self.n_rows / (self.n_rows + worth)
        old = self._for_kinds(len(evidence))._faded(kept, n_classes)
        new = copy(old)
        for _ in range(_N_STEPS):
            by_slope, by_offset, slope, cross, offset = new._derivatives(
                evidence, targets, of_all[:, None], among_present
            )
            if absent.any():  # they still compete, which tells on the slopes
                more_by_slope, _, more_slope, _, _ = new._derivatives(
                    evidence, targets, of_mature[:, None], among_all
                )
                by_slope, slope = by_slope + more_by_slope, slope + more_slope
            new.slope_curvature = old.slope_curvature + slope
            new.cross_curvature = old.cross_curvature + cross
            new.offset_curvature = old.offset_curvature + offset
            pull_on_slopes, pull_on_offsets = old._pull(new)
            new._step(by_slope + pull_on_slopes, by_offset + pull_on_offsets)
        new.n_rows = self.n_rows + len(rows)
        return new

    def _for_kinds(self, n_kinds: int) -> "Calibration":
        """With a slope for the third kind of evidence, which may come at any time."""
        if n_kinds == len(self.slopes):
            return self
        xp, new = self.backend.xp, copy(self)
        new.slopes = xp.concatenate([self.slopes, xp.full(1, _FIRST_SLOPES[2])])
        new.slope_curvature, new.cross_curvature = (
            xp.concatenate([old, xp.zeros((len(old), 1))], axis=1)
            for old in (self._padded(self.slope_curvature, n_kinds), self.cross_curvature)
        )
        return new

    def _padded(self, by_class: Array, n_classes: int) -> Array:
        xp, n_more = self.backend.xp, n_classes - len(by_class)
        if not n_more:
            return by_class
        return xp.concatenate([by_class, xp.zeros((n_more, *by_class.shape[1:]))])

    def _faded(self, kept: float, n_classes: int) -> "Calibration":
        new = copy(self)
        new.offsets = self._padded(self.offsets, n_classes)
        new.slope_curvature = kept * self.slope_curvature
        new.cross_curvature = kept * self._padded(self.cross_curvature, n_classes)
        new.offset_curvature = kept * self._padded(self.offset_curvature, n_classes)
        return new

    def _derivatives(
        self, evidence: Array, targets: Array, weights: Array, log_priors: Array
    ) -> tuple[Array, Array, Array, Array, Array]:
        """The log loss's gradient by slopes and by offsets, and its three curvatures."""
        xp, flat = self.backend.xp, (len(evidence), -1)
        probabilities = self.probabilities(evidence, log_priors)
        centred = evidence - (evidence * probabilities).sum(axis=2, keepdims=True)
        masses = weights * probabilities
        residuals, moments = masses - weights * targets, centred * masses
        return (
            (centred * residuals).reshape(flat).sum(axis=1),
            residuals.sum(axis=0),
            xp.matmul(moments.reshape(flat), centred.reshape(flat).T),
            moments.sum(axis=1).T,
            # Twice the diagonal bounds the whole matrix, and is exact for two classes.
            2 * (masses * (1 - probabilities)).sum(axis=0),
        )

    def _pull(self, new: "Calibration") -> tuple[Array, Array]:
        """The gradient of the earlier lessons' loss at the values of ``new``."""
        slopes, offsets = new.slopes - self.slopes, new.offsets - self.offsets
        return (
            (self.slope_curvature * slopes).sum(axis=1)
            + (self.cross_curvature * offsets[:, None]).sum(axis=0)
            + _SLOPE_PRECISION * slopes,
            (self.cross_curvature * slopes).sum(axis=1)
            + (self.offset_curvature + _OFFSET_PRECISION) * offsets,
        )

    def _step(self, by_slope: Array, by_offset: Array) -> None:
        """Take a short Newton step that leaves no slope negative."""
        xp = self.backend.xp
        diagonal = self.offset_curvature + _OFFSET_PRECISION
        following = self.cross_curvature / diagonal[:, None]
        # With the offsets eliminated, one equation is left for each slope.
        matrix = self.slope_curvature - xp.matmul(following.T, self.cross_curvature)
        downhill = (following * by_offset[:, None]).sum(axis=0) - by_slope
        padded = xp.maximum(matrix, 0) * 1.001 + _SLOPE_PRECISION
        matrix = xp.where(xp.eye(len(matrix)) > 0, padded, matrix)
        slopes = _bounded_solution(xp, matrix, downhill, -self.slopes, _STEEPEST - self.slopes)
        slopes = slopes / xp.maximum(abs(slopes).max() / _LONGEST_SLOPE_STEP, 1)
        offsets = -by_offset / diagonal - (following * slopes).sum(axis=1)
        self.slopes = self.slopes + slopes
        self.offsets = self.offsets + xp.clip(offsets, -_LONGEST_OFFSET_STEP, _LONGEST_OFFSET_STEP)


def _bounded_solution(xp: Any, matrix: Array, right: Array, lowest: Array, highest: Array) -> Array:
    """About the solution of a few positive definite equations, within bounds.

    Each unknown in turn is solved for with the later ones free, and bounded. Then the earlier
    ones make up for what those were denied.
    """
    n_unknowns = len(right)
    reduced = [(matrix, right)]  # with the last unknown eliminated, then the last two, and so on
    for last in range(n_unknowns - 1, 0, -1):
        rows, values = reduced[-1]
        factors = rows[:last, last] / xp.maximum(rows[last, last], _SLOPE_PRECISION)
        rows = rows[:last, :last] - factors[:, None] * rows[last, :last]
        reduced.append((rows, values[:last] - factors * values[last]))
    solution = xp.zeros(n_unknowns)
    turns = [*enumerate(reversed(reduced)), *((i, reduced[0]) for i in range(n_unknowns - 1))]
    for i, (rows, values) in turns:
        lacking = values[i] - (rows[i] * solution[: len(values)]).sum()
        value = solution[i] + lacking / xp.maximum(rows[i, i], _SLOPE_PRECISION)
        solution[i] = xp.minimum(xp.maximum(value, lowest[i]), highest[i])
    return solution


def _log(shares: np.ndarray) -> np.ndarray:
    return np.log(shares, out=np.full(len(shares), _NEVER), where=shares > 0)
