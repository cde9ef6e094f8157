"""The blend for a numeric target: the averaged network, corrected by its latest residuals."""

import numpy as np

from .._dae.amounts import LEAP, N_OUTPUTS, Amounts
from .._dae.learner import AutoencoderLearner, Outcome
from .._dae.pools import Examples
from .._data.rows import Rows
from .._kernels import Array, Backend
from .._state.parts import Part
from .blend import N_OPINIONS, Review
from .window import LABEL_DECAYS

# The live weights' lead on the averaged ones; the neighbours' residuals; the latest residuals.
_INITIAL_TRUST = np.array([0.3, 0.1, *[0.0] * len(LABEL_DECAYS)])
_TRUST_LIMITS = (-1.0, 1.5)
_RIDGE, _HORIZON = 10.0, 1000  # in rows
_LATE_WEIGHT = 0.35  # see ``blend._LATE_WEIGHT``


class AmountBlend(Part, kind="amount_blend"):
    """A weighted sum of corrections, whose weights are learned by online Newton steps on the
    absolute error. The window holds a residual r as if two classes had the shares 1/2 ± r."""

    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self.trust = _INITIAL_TRUST.copy()
        self.curvature = np.zeros((len(self.trust),) * 2)
        self.rebuild()

    def rebuild(self) -> None:
        self._trust = self.backend.upload(self.trust.astype(np.float32))

    def add_classes(self, n_classes: int) -> None:
        """It has the same outputs from the start."""

    def new_evidence(self, n_rows: int) -> Array:
        return self.backend.xp.empty((len(self.trust) + 1, n_rows, N_OUTPUTS), np.float32)

    def complete(self, evidence: Array) -> None:
        """It needs only the opinions and the window's testimony."""

    def _corrections(self, evidence: Array) -> Array:
        lead, shares = evidence[:1, :, 0] - evidence[1, :, 0], evidence[N_OPINIONS:]
        return self.backend.xp.concatenate([lead, (shares[..., 0] - shares[..., 1]) / 2])

    def answers(self, evidence: Array) -> Array:
        answers = evidence[1].copy()
        answers[:, 0] += self._trust.dot(self._corrections(evidence))
        return answers

    def marks_in_waiting(
        self, learner: AutoencoderLearner, rows: Rows, outline: Array, labels: np.ndarray
    ) -> Array | None:
        """None if one of the rows may be the start of a leap, which must not be noticed late."""
        own = learner.own_answers(learner.feed(rows.values, rows.words, outline))
        residuals = _target(learner).in_scales(labels) - own[:, 0]
        if self.backend.download(self.backend.xp.abs(residuals).max()) > LEAP:
            return None
        return self._marks(residuals)

    def marks(self, learner: AutoencoderLearner, labels: np.ndarray, n_places: int) -> Array:
        """For all the window's places, since the level or the scale may have moved."""
        residuals = np.clip(_target(learner).latest_residuals(n_places), -LEAP, LEAP)
        return self._marks(self.backend.upload(residuals.astype(np.float32)))

    def _marks(self, residuals: Array) -> Array:
        return self.backend.xp.stack([0.5 + residuals, 0.5 - residuals], axis=1)

    def review(
        self,
        learner: AutoencoderLearner,
        prompt: Array,
        late: Array,
        labels: np.ndarray,
        weights: Array,
    ) -> Review:
        backend, xp, target = self.backend, self.backend.xp, _target(learner)
        evidence, amounts = xp.concatenate([prompt, late], axis=1), target.in_scales(labels)
        answers, typical = self.answers(evidence), target.typical_error
        corrections = self._corrections(evidence) / typical
        errors = (answers[:, 0] - xp.concatenate([amounts, amounts])) / typical
        mass = xp.concatenate([weights[1], _LATE_WEIGHT * weights[1]]) / xp.maximum(abs(errors), 1)
        curvature = backend.matmul(corrections * mass, corrections.T).ravel()
        slopes = xp.concatenate([corrections.dot(mass * errors), curvature])
        return Review(answers[: len(labels)], slopes)

    def learn(
        self,
        outcome: Outcome,
        new: Examples,
        weights: np.ndarray,
        repeated: bool,
        is_sorted: bool,
    ) -> None:
        slopes, size = outcome.scores.feedback, len(self.trust)
        if repeated:
            self.trust, self.curvature = _INITIAL_TRUST.copy(), np.zeros_like(self.curvature)
        else:
            kept = np.exp(-len(new.labels) / _HORIZON)
            self.curvature = kept * self.curvature + slopes[size:].reshape(size, size)
            # The ridge grows with the curvature, so that it is still felt after a large leap.
            ridge = (_RIDGE + 1e-4 * self.curvature.trace()) * np.eye(size)
            step = np.linalg.solve(self.curvature + ridge, slopes[:size])
            self.trust = np.clip(self.trust - step, *_TRUST_LIMITS)
        self.rebuild()


def _target(learner: AutoencoderLearner) -> Amounts:
    assert isinstance(learner.target, Amounts)
    return learner.target
