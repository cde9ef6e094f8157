"""All that differs between predicting a class and predicting an amount; and the first of them."""

import math
from typing import NamedTuple

import numpy as np

from .._kernels import Array, Backend
from .._state.parts import Part

_HORIZON = 1000  # rows


class Verdict(NamedTuple):
    """How some rows' guesses turned out, on the host."""

    wrong: np.ndarray  # whether each counts as a miss
    errors: np.ndarray  # of each, in the user's units
    labels: np.ndarray  # as the pools are to hold them
    output_factor: float = 1.0  # by which the network must stretch its outputs to mean the same
    miss_rate: float = 1.0  # of the recent rows


class Target(Part, kind="class_target"):
    """Classes, by their numbers. The network has a logit for each."""

    least_drift = 0.0  # the smallest rise in the share of misses that is reported
    unit = 1.0  # of the errors, for the controller

    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self.n_misses, self.class_totals = 0.0, np.zeros(0)  # of recent rows; both fade

    @property
    def miss_rate(self) -> float:
        return (self.n_misses + 1) / (sum(self.class_totals.tolist()) + 1)

    @property
    def unexplained(self) -> float:
        """From 0 to 1: the recent error, as a share of what a constant answer would make."""
        totals = self.class_totals.tolist()
        n_others = sum(totals) - max(totals, default=0)
        return min((self.n_misses + 1) / (n_others + 1), 1.0)

    @property
    def direct_pace(self) -> float:
        """How fast a category's weights to the outputs learn, as a multiple of the rate. Where
        labels are noisy they would be learned by heart."""
        return 12 * (1 - self.unexplained) ** 2 + 0.5

    def finish(self, outputs: Array) -> None:
        """Turn the network's outputs into answers, in place."""
        self.backend.softmax(outputs)

    def stored(self, labels: np.ndarray) -> np.ndarray:
        """The user's labels as the pools would hold them today."""
        return labels

    def outcomes(self, labels: np.ndarray) -> np.ndarray:
        """Stored labels as numbers to be averaged. The first class is likely the commonest."""
        return (labels == 0).astype(np.float64)

    def coded(self, labels: Array) -> Array:
        """Stored labels as ``delta`` takes them."""
        return labels

    def delta(
        self, outputs: Array, labels: Array, weights: Array, binary: bool, smoothing: float
    ) -> None:
        """Turn the network's outputs into the gradient of the weighted loss in them."""
        self.backend.softmax(outputs)
        self.backend.label_delta(outputs, labels, weights, binary, smoothing)

    def guesses(self, answers: Array, own: Array, n_known: int) -> Array:
        """The vector that ``judge`` needs of the ``answers`` given, and of the network's ``own``.

        A class that only these rows' labels revealed could not have been predicted.
        """
        if not n_known:
            return self.backend.xp.full(len(answers), -1)
        return answers[:, :n_known].argmax(axis=1)

    def judge(
        self, guesses: np.ndarray, labels: np.ndarray, counted: np.ndarray, tested: bool
    ) -> Verdict:
        """Take note of the next rows. Only the ``counted`` ones weigh enough to be evidence, and
        unless they were ``tested`` they had been learned before, or nothing had."""
        wrong = guesses != labels
        if tested:
            kept, old = math.exp(-np.count_nonzero(counted) / _HORIZON), self.class_totals
            self.n_misses = kept * self.n_misses + np.count_nonzero(wrong & counted)
            self.class_totals = np.bincount(labels, counted, len(old)).astype(np.float64)
            self.class_totals[: len(old)] += kept * old
        return Verdict(wrong, wrong, labels, miss_rate=self.miss_rate)

    def doubt(self, answers: Array) -> Array:
        """For each row, a number that is larger where the answer is less sure."""
        return 1 - answers.max(axis=1)

    def lead(self, answers: Array, others: Array) -> Array:
        """How much more the ``answers`` favour their class than the ``others`` do, in log odds."""
        xp = self.backend.xp
        is_chosen = answers.argmax(axis=1)[:, None] == xp.arange(answers.shape[1])
        both = xp.stack([answers, others]).astype(np.float64)
        odds = ((both * is_chosen).sum(axis=2) + 1e-30) / ((both * ~is_chosen).sum(axis=2) + 1e-30)
        return xp.log(odds[0] / odds[1])

    def divergence(self, before: Array, after: Array) -> Array:
        """The harm of giving one set of answers for the other, summed over the rows."""
        before, after = before + np.float32(1e-6), after + np.float32(1e-6)
        return (before * self.backend.xp.log(before / after)).sum()
