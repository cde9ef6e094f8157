"""A numeric target, in any units, whose level and spread may change."""

import numpy as np

from .._kernels import Array, Backend
from .._stacking.conformal import Conformal
from .targets import Target, Verdict

N_OUTPUTS = 2  # the amount, and the logarithm of its expected error
LEAP = 3.0  # scales: a few residuals beyond it, one after another, are a new level
_LEAP_ROWS = 8
_TREND, _TREND_ROWS = 0.5, 100  # scales by which the median residual of so many rows may stray
_FIRST_ROWS, _REMEMBERED_ROWS = 64, 1000
_WILD = 30.0  # scales, at which a target is clipped
_TRIMMED = 0.02  # of the deviations, the largest, do not count towards the scale
_RESCALE, _MOST_STRETCH = 2.0, 4.0  # the scale moves when it is off by the first factor
_MARGIN = 0.1  # of the targets' range, by which a prediction may leave it
_SPREAD_WEIGHT = 0.1  # of the second output's loss
_BEND = 0.6  # of the typical error, where the loss turns from a square into a line
_LEAST_ERROR = 0.3  # of the typical one, added to each error so that none seems negligible
_LOG_ERROR_RANGE, _MOST_EXCESS = (-8, 3), 2  # of the second output, and of its gradient
_MISSED = 0.15  # of the rows, those with the largest errors, count as misses
_LARGEST = 1e300


class Amounts(Target, kind="amount_target"):
    """The network predicts ``(target - level) / scale``.

    Both stay put for as long as the network can follow by itself. The pools hold each target less
    the level of its day, so what was learned before a trend or a leap stays true after it.
    """

    least_drift = _MISSED  # while the model improves there are few misses, and then the usual share
    changed_in_place = ("conformal",)

    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self.level = self.scale = 0.0
        self.n_rows = 0
        # Of the latest rows: from the level, and from the network's own prediction.
        self.deviations, self.residuals = np.zeros((2, 0))
        self.errors = np.zeros(0)  # of the answers given, for rows that were tested
        self.lowest = self.highest = 0.0  # deviations, short of the wild ones
        self.last_leap = self.swing = 0.0  # a leap that was undone is for the columns to explain
        self.conformal = Conformal()
        self.rebuild()

    def rebuild(self) -> None:
        """What the device and the read-out need, in scales."""
        unit = self.unit
        margin = _MARGIN * (self.highest - self.lowest)
        self._range = (self.lowest - margin) / unit, (self.highest + margin) / unit
        typical = float(np.median(self.errors)) / unit if len(self.errors) else 1.0
        self._typical_error = min(max(typical, 1e-3), 1.0)

    @property
    def unit(self) -> float:  # type: ignore[override]
        return self.scale or 1.0

    @property
    def unexplained(self) -> float:
        return self._typical_error**2

    @property
    def direct_pace(self) -> float:
        return 1.5

    @property
    def typical_error(self) -> float:
        return self._typical_error

    def finish(self, outputs: Array) -> None:
        xp = self.backend.xp
        outputs[:, 0] = xp.clip(outputs[:, 0], *self._range)
        outputs[:, 1] = xp.exp(xp.clip(outputs[:, 1], *_LOG_ERROR_RANGE))

    def stored(self, labels: np.ndarray) -> np.ndarray:
        return labels - self.level

    def outcomes(self, labels: np.ndarray) -> np.ndarray:
        return np.clip(labels / self.unit, -2 * LEAP, 2 * LEAP)

    def coded(self, labels: Array) -> Array:
        return self.backend.xp.clip(labels / self.unit, -_WILD, _WILD).astype(np.float32)

    def in_scales(self, targets: np.ndarray) -> Array:
        """The user's targets, coded and on the device."""
        return self.coded(self.backend.upload(self.stored(targets)))

    def decoded(self, answers: Array) -> Array:
        """The predicted amounts, in float64 and the user's units."""
        return self.level + self.scale * answers[:, 0].astype(np.float64)

    def intervals(self, answers: Array, coverage: float) -> Array:
        centres, reach = self.decoded(answers), self.conformal.reach(coverage)
        radii = answers[:, 1].astype(np.float64) * (reach * self.scale if reach < np.inf else reach)
        return self.backend.xp.stack([centres - radii, centres + radii], axis=1)

    def delta(
        self, outputs: Array, labels: Array, weights: Array, binary: bool, smoothing: float
    ) -> None:
        """Huber's loss for the amount, and for the logarithm of its error."""
        xp, bend = self.backend.xp, _BEND * self._typical_error
        errors = outputs[:, 0] - labels
        excess = outputs[:, 1] - xp.log(xp.abs(errors) + _LEAST_ERROR * self._typical_error)
        outputs[:, 0] = xp.clip(errors / bend, -1, 1) * weights
        outputs[:, 1] = xp.clip(excess, -_MOST_EXCESS, _MOST_EXCESS) * (_SPREAD_WEIGHT * weights)

    def guesses(self, answers: Array, own: Array, n_known: int) -> Array:
        return self.backend.xp.concatenate([answers[:, 0], answers[:, 1], own[:, 0]])

    def judge(
        self, guesses: np.ndarray, labels: np.ndarray, counted: np.ndarray, tested: bool
    ) -> Verdict:
        given, spreads, own = guesses.reshape(3, -1) * self.scale
        deviations = np.clip(labels, -_LARGEST, _LARGEST) - self.level
        errors, old_scale = np.abs(deviations - given), self.scale
        wrong = np.zeros(len(labels), bool)
        if len(self.errors):
            wrong = errors > np.quantile(self.errors, 1 - _MISSED, method="higher")
        if tested and self.scale:
            self.errors = _latest(self.errors, errors[counted])
        self.conformal.update(errors[counted], spreads[counted], tested)
        if self.n_rows < _FIRST_ROWS:
            deviations = self._start(np.clip(labels, -_LARGEST, _LARGEST))
        else:
            deviations = self._follow_level(deviations, own)
        is_young, self.n_rows = self.n_rows < _FIRST_ROWS, self.n_rows + len(labels)
        self._follow_scale(is_young)
        self.rebuild()
        stretch = 1.0 if is_young or not old_scale else min(old_scale / self.scale, _MOST_STRETCH)
        return Verdict(wrong, errors, deviations, stretch)

    def _start(self, targets: np.ndarray) -> np.ndarray:
        """Until a wild target can be told from the rest, the first are kept whole."""
        earlier = self.residuals if self.n_rows else targets[:0]
        first = np.concatenate([earlier, targets])
        self.level = float(np.median(first))
        self.deviations = (first - self.level)[-_REMEMBERED_ROWS:]
        self.residuals = first if len(first) < _FIRST_ROWS else np.zeros_like(self.deviations)
        self.lowest = self.highest = 0.0
        return targets - self.level

    def _follow_level(self, deviations: np.ndarray, own: np.ndarray) -> np.ndarray:
        """The rows' deviations, from the new level if they have shown that there is one."""
        n_new = len(deviations)
        residuals = np.concatenate([self.residuals, deviations - own])
        deviations = np.concatenate([self.deviations, deviations])
        beyond = np.sign(residuals[-1]) * residuals[::-1] > max(LEAP * self.scale, 2 * self.swing)
        n_moved = len(beyond) if beyond.all() else int(beyond.argmin())
        shift = 0.0
        if n_moved >= _LEAP_ROWS:
            shift = float(np.median(residuals[-min(n_moved, _TREND_ROWS) :]))
            if abs(shift + self.last_leap) < abs(shift) / 2:
                self.swing = abs(shift)
            self.last_leap = shift
            residuals[-n_moved:] -= shift
        elif abs(drift := _offset(residuals[-_TREND_ROWS:])) > max(
            _TREND * self.scale, 2 * self.swing
        ):
            shift, n_moved = drift, min(n_new, _TREND_ROWS)
            residuals -= shift
        if shift:
            self.level += shift
            deviations[-n_moved:] -= shift
        self.residuals = residuals[-_REMEMBERED_ROWS:]
        self.deviations = deviations[-_REMEMBERED_ROWS:]
        return deviations[-n_new:]

    def _follow_scale(self, is_young: bool) -> None:
        sizes = np.sort(np.abs(self.deviations))
        usual = sizes[: -max(1, int(_TRIMMED * len(sizes)))] if len(sizes) > 2 else sizes
        # A target that is nearly always at its level has only its exceptions to go by.
        scale = float(usual.mean()) or (self.scale * (not is_young)) or float(sizes[-1]) / LEAP
        if is_young or not self.scale / _RESCALE < scale < _RESCALE * self.scale:
            self.scale = scale
        tame = np.clip(self.deviations, -_WILD * self.scale, _WILD * self.scale)
        self.lowest = max(min(self.lowest, float(tame.min())), -_WILD * self.scale)
        self.highest = min(max(self.highest, float(tame.max())), _WILD * self.scale)

    def latest_residuals(self, n_rows: int) -> np.ndarray:
        """Of the network's own predictions, in scales; 0 where they are not known."""
        known = self.residuals[-n_rows:] / self.unit if self.n_rows >= _FIRST_ROWS else np.zeros(0)
        return np.concatenate([np.zeros(n_rows - len(known)), known])

    def doubt(self, answers: Array) -> Array:
        return self.backend.xp.log(answers[:, 1]) + float(np.log(self.unit))

    def lead(self, answers: Array, others: Array) -> Array:
        """In the user's units."""
        return self.scale * (answers[:, 0] - others[:, 0]).astype(np.float64)

    def divergence(self, before: Array, after: Array) -> Array:
        """About what the change would add to the absolute error."""
        change = before[:, 0] - after[:, 0]
        return change.dot(change) / (4 * self._typical_error)


def _latest(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    return np.concatenate([old, new])[-_REMEMBERED_ROWS:]


def _offset(residuals: np.ndarray) -> float:
    """The median, which leaps if there are two humps, or the mean, which a wild value drags:
    whichever is nearer to 0."""
    return min(float(np.median(residuals)), float(residuals.mean()), key=abs)
