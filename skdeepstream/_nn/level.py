"""Following the level and the scale of numeric targets."""

from collections.abc import Callable

import numpy as np

from .._features.quantiles import LARGEST
from .._state.parts import Part

_REMEMBERED_ROWS = 5000
# So many large targets are no outliers. In a run they are a new level; scattered, a long tail.
_RECURRING = 8
_HEADROOM = 3  # times the size of those, at which a target is clipped
_WINDOWS = (_RECURRING, 100)  # rows whose median residual is tested for a new level
_STANDARD_ERRORS = 8
_DATED_ROWS = 1000  # the latest residuals, among which the start of a new level is looked for
_SLACK = 0.25  # of the scale, by which it and the centre may be off before they move


class Level(Part, kind="target_level"):
    """A network learns ``(target - level - centre) / scale``.

    The *level* moves only when the residuals stray and no column says why, as in a trend or after a
    leap. Pools hold each target less the level of its time, so what they teach stays true. The
    *centre* and the *scale* describe those stored targets. When they move, the network's outputs
    are converted, so its predictions stay (PopArt: van Hasselt and others, 2016).
    """

    axes = dict.fromkeys(("level", "centre", "scale", "bound"), ("class",)) | {
        "stored": ("pooled", "class"),
        "residuals": ("pooled", "class"),
    }

    def __init__(self) -> None:
        self.level, self.centre, self.scale = np.zeros((3, 0))
        self.bound = np.zeros(0)  # the furthest from the centre that a target counts
        self.stored, self.residuals = np.zeros((2, 0, 0))  # of the latest rows

    def concept_changed(self, n_since: int) -> None:
        self.stored = self.stored[len(self.stored) - min(n_since, len(self.stored)) :]

    def standardised(self, stored: np.ndarray) -> np.ndarray:
        deviations = np.clip(stored - self.centre, -self.bound, self.bound)
        return deviations / np.where(self.scale, self.scale, 1)

    def follow(
        self, targets: np.ndarray, residuals: np.ndarray, is_explained: Callable[[int], bool]
    ) -> int:
        """Take the next rows. Says how many of the latest are on a new level."""
        self.stored = np.concatenate(
            [self.stored, np.clip(targets, -LARGEST, LARGEST) - self.level]
        )
        self.residuals = np.concatenate([self.residuals, residuals])
        n_moved = 0
        for target, (own, scale) in enumerate(zip(self.residuals.T, self.scale, strict=True)):
            shift, n_since = _new_level(own, scale)
            if shift and not is_explained(n_since):
                self.level = self.level + shift * (np.arange(len(self.level)) == target)
                self.stored[-n_since:, target] -= shift
                own[-n_since:] -= shift
                own[:-n_since] = np.nan
                n_moved = min(max(n_moved, n_since), len(self.stored))
        self.stored = self.stored[-max(_REMEMBERED_ROWS, len(targets)) :]
        self.residuals = self.residuals[-_DATED_ROWS:]
        return n_moved

    def refit(self) -> bool:
        """Move the centre and the scale if they are off. Says whether they were."""
        centre, scale, self.bound = np.transpose(
            [_moments(own[own == own]) for own in self.stored.T]
        )
        is_off = np.maximum(abs(centre - self.centre), abs(scale - self.scale)) > _SLACK * scale
        self.centre = np.where(is_off, centre, self.centre)
        self.scale = np.where(is_off, scale, self.scale)
        return bool(is_off.any())


def _new_level(residuals: np.ndarray, scale: float) -> tuple[float, int]:
    """By how much the level has moved, or 0, and since how many rows."""
    for n_rows in _WINDOWS:
        latest = np.sort(residuals[-n_rows:])
        latest = latest[latest == latest]
        if len(latest) < _RECURRING or not scale:
            continue
        # These are the extremes of a few rows, which must all stray, and near the median of many.
        outer = (len(latest) - _RECURRING) // 2
        if max(latest[outer], -latest[-1 - outer]) > _STANDARD_ERRORS * scale / np.sqrt(
            len(latest)
        ):
            shift = float(np.median(latest))
            gains = np.nan_to_num(np.sign(np.abs(residuals) - np.abs(residuals - shift)))
            n_since = int(gains[::-1].cumsum().argmax()) + 1
            return float(np.nanmedian(residuals[-min(n_since, _WINDOWS[-1]) :])), n_since
    return 0.0, 0


def _moments(values: np.ndarray) -> tuple[float, float, float]:
    """The mean and the standard deviation, with wild values clipped; and the bound on those."""
    if not len(values):
        return 0.0, 0.0, 0.0
    median = np.partition(values, len(values) // 2)[len(values) // 2]
    sizes = np.abs(values - median)
    sizes = sizes[sizes > 0]
    if not len(sizes):
        return median, 0.0, 0.0
    rank = min(_RECURRING, 2 + len(values) // _RECURRING, len(sizes))
    bound = _HEADROOM * np.partition(sizes, -rank)[-rank]
    shares = np.clip((values - median) / bound, -1, 1)
    return median + bound * shares.mean(), bound * shares.std(), bound
