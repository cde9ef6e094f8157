"""The head for numeric targets: a mean and a few quantiles of each."""

from collections.abc import Callable

import numpy as np

from .._arrays import zero_if_nan
from .._stacking.window import DECAYS, Vote
from .heads import Followed, Head, Slopes, Stacked
from .level import Level
from .losses import Goals, Loss

LEVELS = np.array([0.05, 0.25, 0.5, 0.75, 0.95], np.float32)  # of the quantiles that are learned
_PINBALL_WEIGHT = 0.3  # beside the squared error
_YOUNG_ROWS = 64  # before so many, the scale is too unsure for outputs to be converted to it
_MOST_STRETCH = 4.0  # of the outputs, when the scale shrinks
_MOST_PRECISION = 10.0  # of a target: its scale over its errors
_MISSED = 0.15  # of the rows, those with the largest errors, count as misses
_ERROR_ROWS = 1000


class Numbers(Head, kind="number_head"):
    """The outputs are each target's mean, and then each target's quantiles. Scores are in the
    user's units."""

    n_quantiles = len(LEVELS)
    least_drift = _MISSED  # while the model improves there are few misses, and then the usual share
    axes = {"lowest": ("class",), "errors": ("pooled", "class"), "typical_error": ("class",)}

    def __init__(self) -> None:
        self.level = Level()
        self.n_rows = 0
        self.lowest = np.zeros(0)  # answer: 0 until a target has been negative, then no limit
        self.errors = np.zeros((0, 0))  # of the latest answers
        self.typical_error = np.zeros(0)  # their root mean square

    @property
    def n_classes(self) -> int:
        return len(self.lowest)

    @property
    def n_outputs(self) -> int:
        return self.n_classes * (1 + len(LEVELS))

    @property
    def _unit(self) -> np.ndarray:
        """Of errors. It is never 0."""
        return np.where(
            self.typical_error, self.typical_error, np.where(self.level.scale, self.level.scale, 1)
        )

    def outcomes(self, stored: np.ndarray) -> np.ndarray:
        return self.level.standardised(stored)[:, 0]

    def goals(self, stored: np.ndarray, weights: np.ndarray, smoothing: float) -> Goals:
        truth = self.level.standardised(stored).astype(np.float32)
        # Otherwise a noisy target's large errors would drown what a precise one has to teach.
        precision = np.clip(self.level.scale / self._unit, 1, _MOST_PRECISION)
        by_target = weights[:, None] * (precision / precision.mean()) * (truth == truth)
        return Goals(zero_if_nan(truth), by_target.astype(np.float32))

    @property
    def loss(self) -> Loss:
        return Loss("squared", LEVELS, _PINBALL_WEIGHT)

    def scores(self, outputs: np.ndarray) -> np.ndarray:
        level = self.level
        deviations = (outputs[..., : self.n_classes] * level.scale).clip(-level.bound, level.bound)
        return level.level + level.centre + deviations

    def answers(self, scores: np.ndarray) -> np.ndarray:
        return np.maximum(scores, self.lowest)

    def quantiles(self, outputs: np.ndarray) -> np.ndarray:
        means, rest = outputs[:, : self.n_classes], outputs[:, self.n_classes :]
        offsets = np.sort(rest.reshape(*means.shape, -1)) - means[..., None]
        return offsets * self.level.scale[:, None]

    def observations(self, targets: np.ndarray, base: np.ndarray) -> np.ndarray:
        return zero_if_nan(np.clip(targets - base, -self.level.bound, self.level.bound))[:, None]

    def n_pieces(self, n_experts: int) -> int:
        return 4 + n_experts + len(DECAYS)

    def stack(
        self, base: np.ndarray, outputs: np.ndarray, vote: Vote, trust: np.ndarray
    ) -> Stacked:
        own, level = self.scores(base)[None], self.level
        about_rows = own - (level.level + level.centre), self.scores(outputs) - own
        about_targets = np.concatenate((level.scale[None, None], vote.latest)).repeat(len(base), 1)
        pieces = np.concatenate((own, *about_rows, vote.neighbours.swapaxes(0, 1), about_targets))
        scores = own[0] + trust.dot(pieces[1:].reshape(len(trust), -1)).reshape(own.shape[1:])
        return self.answers(scores), self.answers(own[0]), scores, pieces.swapaxes(0, 1).copy()

    def slopes(self, evidence: np.ndarray, scores: np.ndarray, truth: np.ndarray) -> Slopes:
        # A score below the lowest answer is right only for a target that is the lowest too.
        errors = np.where(truth > self.lowest, scores, self.answers(scores)) - truth
        errors = np.clip(errors, -self.level.bound, self.level.bound)
        # These rows count too, or the first errors after a calm would make one enormous step.
        unit = np.fmax(self._unit, _root_mean_square(errors) * np.sqrt(min(len(errors) / 100, 1)))
        return Slopes(evidence / unit, errors / unit, np.ones_like(errors))

    def judge(self, answers: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The error is the absolute one. A miss is larger than most recent errors were."""
        errors, unit = np.abs(answers - truth), self._unit
        sizes, usual = (_row_means(each / unit) for each in (errors, self.errors))
        limit = np.sort(usual)[int((1 - _MISSED) * len(usual))] if len(usual) else np.inf
        return _row_means(errors), sizes > limit

    def follow(
        self,
        targets: np.ndarray,
        weights: np.ndarray,
        base: np.ndarray | None,
        answers: np.ndarray,
        is_explained: Callable[[int], bool],
    ) -> Followed:
        level, is_young = self.level, self.n_rows < _YOUNG_ROWS
        self.n_rows += len(targets)
        self.lowest = np.where((targets < 0).any(axis=0), -np.inf, self.lowest)
        old_centre, old_scale = level.centre, level.scale
        residuals = np.full_like(targets, np.nan) if base is None or is_young else targets - base
        n_moved = level.follow(targets, residuals, is_explained)
        rescaling = None
        if level.refit() and not is_young:
            scale = np.where(level.scale, level.scale, 1)
            factors = np.minimum(old_scale / scale, _MOST_STRETCH)
            shifts = np.clip((old_centre - level.centre) / scale, -_MOST_STRETCH, _MOST_STRETCH)
            rescaling = self._by_output(factors), self._by_output(shifts)
        if base is not None:
            self.errors = np.concatenate([self.errors, np.abs(answers - targets)])[-_ERROR_ROWS:]
            self.typical_error = _root_mean_square(np.minimum(self.errors, level.bound))
        return Followed(
            level.stored[len(level.stored) - max(n_moved, len(targets)) :], rescaling, n_moved > 0
        )

    def _by_output(self, by_target: np.ndarray) -> np.ndarray:
        return np.concatenate([by_target, by_target.repeat(len(LEVELS))])

    def relative(self, error: float) -> float:
        return min(error / (float(self.level.scale.mean()) or 1.0), 1.0)

    def losses(self, answers: np.ndarray, truth: np.ndarray) -> np.ndarray:
        errors = np.minimum(np.abs(answers - truth), self.level.bound)
        return _row_means((errors / np.where(self.level.scale, self.level.scale, 1)) ** 2)

    def doubt(self, answers: np.ndarray, quantiles: np.ndarray) -> np.ndarray:
        return np.log(quantiles[..., -1] - quantiles[..., 0] + 1e-300).mean(axis=1)

    def lead(self, answers: np.ndarray, others: np.ndarray) -> np.ndarray:
        """In the user's units."""
        if self.n_classes > 1:
            raise ValueError(
                "explain gives one number a cell, and this model predicts several targets. Use "
                "feature_importances_, or train a model on the one target that is to be explained."
            )
        return (answers - others)[:, 0]

    def divergence(self, before: np.ndarray, after: np.ndarray) -> float:
        """About what the change would add to the absolute error, in scales."""
        scale = np.where(self.level.scale, self.level.scale, 1)
        return float(((before - after) / self._unit * ((before - after) / scale)).mean() / 2)


def _row_means(values: np.ndarray) -> np.ndarray:
    """Of those that are known; 0 for a row with none."""
    return zero_if_nan(values).sum(axis=1) / np.maximum(
        np.count_nonzero(values == values, axis=1), 1
    )


def _root_mean_square(values: np.ndarray) -> np.ndarray:
    """Of each column's known values, in a way that cannot overflow."""
    largest = np.fmax.reduce(np.abs(values), initial=1e-300)
    return largest * np.sqrt(_row_means(((values / largest) ** 2).T))
