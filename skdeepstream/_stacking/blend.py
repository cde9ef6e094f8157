"""A small model that learns which evidence to trust on this stream."""

from typing import NamedTuple

import numpy as np

from .._dae.learner import AutoencoderLearner, Outcome
from .._dae.pools import Examples
from .._data.rows import Rows
from .._kernels import Array, Backend
from .._state.parts import Part
from .rare import Shortfall
from .window import LABEL_DECAYS

N_OPINIONS = 2  # the live weights' and the averaged weights'
_N_EXPERTS = N_OPINIONS + 1  # with the neighbours' vote: the evidence that looks at the row
_FLOOR = 0.008  # added to a probability before its logarithm, so that no expert has a veto
# The experts; the latest labels; the long-run class shares.
_INITIAL_TRUST = np.array([0.3, 0.7, 0.1, *[0.0] * len(LABEL_DECAYS), 0.0])
# No expert is ever believed to say the opposite of the truth, nor rarity to speak for a class:
# either can fit a stretch of rows, and is ruinous after it. Labels, though, may come in turns.
_LEAST_TRUST = np.array([0.0, 0.1, 0.0, *[-np.inf] * len(LABEL_DECAYS), 0.0])
_FLOOR_SHARE, _LEAST_FLOOR = 0.05, 1e-5  # where misses are rare, the floor is a share of their rate
_RIDGE = 3.0
# The model cannot tell how late its labels come, so it also learns each row as if they came
# LATE_ROWS later, at this weight. Otherwise it leans on the last few labels too hard.
_LATE_WEIGHT = 0.35
_HORIZON = 130  # misses over which the curvature is forgotten; hits say little about the trust


class Review(NamedTuple):
    answers: Array  # that were given for the rows
    feedback: Array  # a vector that ``learn`` needs on the host


class Blend(Part, kind="blend"):
    """A softmax over a weighted sum of seven pieces of evidence for each class.

    They are the log probabilities of the live network, of its moving average, and of the window's
    vote; the class's share of the latest labels, at three decays; and the log of its long-run
    share. The weights, ``trust``, are common to all classes, and are learned by online Newton
    steps on predictions made before the labels were known.
    """

    changed_in_place = ("shortfall",)

    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self.shortfall = Shortfall(backend)
        self.class_totals = np.zeros(0)
        self.floors = np.zeros(0)
        self.miss_rate = 1.0
        self.trust = _INITIAL_TRUST.copy()
        self.curvature = np.zeros((len(self.trust),) * 2)
        self.rebuild()

    def rebuild(self) -> None:
        xp, n_classes = self.backend.xp, len(self.class_totals)
        self._class_numbers, self._ones = xp.arange(n_classes), xp.ones((n_classes, 1), np.float32)
        self._publish()

    def _publish(self) -> None:
        shares = (self.class_totals + 1) / (self.class_totals + 1).sum()
        self._log_shares = self.backend.upload(np.log(shares).astype(np.float32))
        self._floor = self.backend.upload(self.floors.astype(np.float32))
        self._trust = self.backend.upload(self.trust.astype(np.float32))

    def add_classes(self, n_classes: int) -> None:
        self.class_totals = np.pad(self.class_totals, (0, n_classes - len(self.class_totals)))
        self.shortfall.add_classes(n_classes)
        self._set_floors()
        self.rebuild()

    def keep_classes(self, kept: np.ndarray) -> None:
        self.class_totals = self.class_totals[kept]
        self.shortfall.keep_classes(kept)
        self._set_floors()
        self.rebuild()

    def _count(self, labels: np.ndarray, weights: np.ndarray) -> None:
        """Add to the long-run shares. It shows once the trust has been learned or reset."""
        self.class_totals = self.class_totals + np.bincount(labels, weights, len(self.class_totals))
        self._set_floors()

    def _set_floors(self) -> None:
        """A rare class's floor is lower, or the floor alone would overstate its probability."""
        totals = self.class_totals + 1
        self.floors = min(_FLOOR, _FLOOR_SHARE * self.miss_rate + _LEAST_FLOOR) * np.minimum(
            totals / totals.mean(), 1
        )

    def new_evidence(self, n_rows: int) -> Array:
        return self.backend.xp.empty((len(self.trust), n_rows, len(self._ones)), np.float32)

    def complete(self, evidence: Array) -> None:
        """Turn the experts' probabilities into logarithms, and add the long-run shares."""
        experts = evidence[:_N_EXPERTS]
        experts += self._floor
        self.backend.xp.log(experts, experts)
        evidence[-1] = self._log_shares

    def mix(self, evidence: Array) -> Array:
        """The probabilities, of shape (rows, classes)."""
        logits = self._trust.dot(evidence.reshape(len(evidence), -1)).reshape(evidence.shape[1:])
        self.backend.softmax(logits)
        return logits

    def answers(self, evidence: Array) -> Array:
        return self.shortfall.made_up(self.mix(evidence))

    def marks_in_waiting(
        self, learner: AutoencoderLearner, rows: Rows, outline: Array, labels: np.ndarray
    ) -> Array | None:
        """None if a row is among the first few of its class, which must be learned at once."""
        return (
            self.marks(learner, labels, 0) if learner.monitor.arrivals.are_known(labels) else None
        )

    def marks(self, learner: AutoencoderLearner, labels: np.ndarray, n_places: int) -> Array:
        """What the window is to hold of these labels."""
        return self.backend.upload(labels)[:, None] == self._class_numbers

    def review(
        self,
        learner: AutoencoderLearner,
        prompt: Array,
        late: Array,
        labels: np.ndarray,
        weights: Array,
    ) -> Review:
        """``weights`` are the rows' as multiples of the mean, and then as trials."""
        xp, numbers = self.backend.xp, self.backend.upload(np.concatenate([labels, labels]))
        evidence = xp.concatenate([prompt, late], axis=1)
        probabilities = self.mix(evidence)
        trials = xp.concatenate([weights[1], _LATE_WEIGHT * weights[1]])
        slopes = self.slopes(evidence, probabilities, numbers, trials)
        given = probabilities[: len(labels)]
        return Review(
            self.shortfall.made_up(given), xp.concatenate([weights[0].dot(given), slopes])
        )

    def slopes(self, evidence: Array, probabilities: Array, labels: Array, weights: Array) -> Array:
        """The log loss's gradient in ``trust`` and its curvature, as one vector."""
        backend, xp = self.backend, self.backend.xp
        means = backend.matmul((evidence * probabilities).reshape(-1, len(self._ones)), self._ones)
        centred = evidence - means.reshape(len(evidence), -1, 1)
        hits = labels[:, None] == self._class_numbers
        flat = centred.reshape(len(evidence), -1)
        gradient = -flat.dot((hits * weights[:, None]).ravel())
        # Half the Hessian, half the outer product of the gradients: the second holds the step
        # back where the experts are sure and wrong, and the Hessian vanishes.
        mass = (0.5 * (probabilities + hits) * weights[:, None]).ravel()
        return xp.concatenate([gradient, backend.matmul(flat * mass, flat.T).ravel()])

    def learn(
        self,
        outcome: Outcome,
        new: Examples,
        weights: np.ndarray,
        repeated: bool,
        is_sorted: bool,
    ) -> None:
        """From the feedback of ``review``, whose ``weights`` these are, on the host."""
        working, n_classes = ~outcome.scores.stuck, len(self.class_totals)
        sums, slopes = outcome.scores.feedback[:n_classes], outcome.scores.feedback[n_classes:]
        self.miss_rate = outcome.verdict.miss_rate
        self._count(new.labels, weights[0])
        self.shortfall.update(sums, weights[0] @ working, self.class_totals)
        if repeated or is_sorted:
            self._reset(network_alone=is_sorted)
        else:
            self._step(slopes, n_misses=weights[1] @ (outcome.verdict.wrong & working))
        if outcome.forgot:
            self._forget()

    def _step(self, slopes: np.ndarray, n_misses: float) -> None:
        size = len(self.trust)
        kept = np.exp(-n_misses / _HORIZON)
        self.curvature = kept * self.curvature + slopes[size:].reshape(size, size)
        self.trust = _newton_step(self.trust, slopes[:size], self.curvature + _RIDGE * np.eye(size))
        self._publish()

    def _reset(self, network_alone: bool) -> None:
        self.trust = _INITIAL_TRUST.copy()
        if network_alone:
            self.trust[N_OPINIONS:] = 0
        self.curvature = np.zeros_like(self.curvature)
        self._publish()

    def _forget(self) -> None:
        """Trust the experts afresh. How labels follow one another outlasts what they mean."""
        self.class_totals = np.zeros_like(self.class_totals)
        self.trust = np.concatenate([_INITIAL_TRUST[:_N_EXPERTS], self.trust[_N_EXPERTS:]])
        self.curvature = np.zeros_like(self.curvature)
        self._set_floors()
        self._publish()


def _newton_step(trust: np.ndarray, gradient: np.ndarray, curvature: np.ndarray) -> np.ndarray:
    """The step's end. Whatever would pass ``_LEAST_TRUST`` stops there, and the rest adjusts."""
    step = -np.linalg.solve(curvature, gradient)
    held = np.zeros(len(trust), bool)
    while (too_low := ~held & (trust + step < _LEAST_TRUST)).any():
        held |= too_low
        step = np.where(held, _LEAST_TRUST - trust, 0)
        free = np.flatnonzero(~held)
        pull = (gradient + curvature @ step)[free]
        step[free] = -np.linalg.solve(curvature[free][:, free], pull)
    return trust + step
