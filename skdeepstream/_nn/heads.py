"""A head is all that depends on the kind of target: its loss, its link, and what counts as a miss.

A network's *outputs* become *scores*, which can be averaged and added to, and those become
*answers*. Scores and answers have one entry for each class, label or number: the axis "class".
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import expit, xlogy

from .._arrays import zero_if_nan
from .._kernels import HOST, Array, Backend
from .._stacking.window import DECAYS, Vote
from .._state.parts import Part
from .losses import Goals, Loss, inplace_slope

_FLOOR = 0.002  # added to a probability before its logarithm, so that no expert has a veto
_TINY = 1e-30
Stacked = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]  # see ``Head.stack``


class Followed(NamedTuple):
    """What a learner must do after its head has seen more targets."""

    stored: np.ndarray  # the targets as the pools are to hold them; may reach back before the rows
    rescaling: tuple[np.ndarray, np.ndarray] | None = None  # a factor and a shift for each output
    has_leapt: bool = False  # whether the latest residuals are no longer true


class Slopes(NamedTuple):
    """Of the loss in the scores, for the stacker's Newton step. All of shape (rows, classes)."""

    evidence: np.ndarray  # with an axis between for its pieces, and in the units of the others
    gradient: np.ndarray
    curvature: np.ndarray


class Head(Part, ABC):
    n_quantiles = 0  # that it predicts of each target
    can_guess = False  # whether a sure answer for an unlabelled row can serve as its label
    least_drift = 0.0  # the smallest rise in the share of misses that is reported

    @property
    @abstractmethod
    def n_classes(self) -> int: ...

    @property
    def n_outputs(self) -> int:
        return self.n_classes

    def classes_of(self, targets: np.ndarray) -> np.ndarray:
        """By which pools are balanced and rows are familiar. Most heads have only one."""
        return np.zeros(len(targets), np.int64)

    def truth(self, targets: np.ndarray) -> np.ndarray:
        """The answers that would have been right."""
        return targets

    def outcomes(self, stored: np.ndarray) -> np.ndarray:
        """One number of about unit size a row, for target encoding; NaN if it is not known."""
        return self.truth(stored)[:, 0]

    @abstractmethod
    def goals(self, stored: np.ndarray, weights: np.ndarray, smoothing: float) -> Goals:
        """On the host."""

    @property
    @abstractmethod
    def loss(self) -> Loss: ...

    def slope(self, backend: Backend, goals: Goals, outputs: Array) -> None:
        inplace_slope(backend, self.loss, goals, outputs)

    @abstractmethod
    def scores(self, outputs: np.ndarray) -> np.ndarray:
        """Along the last axis."""

    @abstractmethod
    def answers(self, scores: np.ndarray) -> np.ndarray: ...

    def quantiles(self, outputs: np.ndarray) -> np.ndarray:
        """Of shape (rows, classes, n_quantiles), measured from the scores."""
        return np.empty((*outputs.shape, 0))

    @abstractmethod
    def observations(self, targets: np.ndarray, base: np.ndarray) -> np.ndarray:
        """What the window of the latest rows holds of each, of shape (rows, kinds, classes)."""

    @abstractmethod
    def n_pieces(self, n_experts: int) -> int:
        """Of the evidence."""

    @abstractmethod
    def stack(
        self, base: np.ndarray, outputs: np.ndarray, vote: Vote, trust: np.ndarray
    ) -> Stacked:
        """Weigh the evidence: the base outputs, each expert's, and the window's vote.

        Gives the answers, those of the base alone, the scores, and the evidence, of shape (rows,
        pieces, classes). The scores are its first piece, plus the others times ``trust``.
        """

    @abstractmethod
    def slopes(self, evidence: np.ndarray, scores: np.ndarray, truth: np.ndarray) -> Slopes: ...

    @abstractmethod
    def judge(self, answers: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's error, for ``history_``, and whether it counts as a miss."""

    @abstractmethod
    def follow(
        self,
        targets: np.ndarray,
        weights: np.ndarray,
        base: np.ndarray | None,
        answers: np.ndarray,
        is_explained: Callable[[int], bool],
    ) -> Followed:
        """Take note of the next rows, and of what was predicted of them, if anything could be.

        ``is_explained(n)`` says whether a column changed along with the last ``n`` rows.
        """

    def relative(self, error: float) -> float:
        """An error from ``judge`` as a number from 0 to 1, for the controller."""
        return error

    @abstractmethod
    def losses(self, answers: np.ndarray, truth: np.ndarray) -> np.ndarray:
        """One a row, which a few wrong targets cannot blow up."""

    @abstractmethod
    def doubt(self, answers: np.ndarray, quantiles: np.ndarray) -> np.ndarray:
        """For each row, a number that is larger where the answer is less sure."""

    @abstractmethod
    def lead(self, answers: np.ndarray, others: np.ndarray) -> np.ndarray:
        """How much more ``answers`` say what they do than ``others``, for ``explain``."""

    @abstractmethod
    def divergence(self, before: np.ndarray, after: np.ndarray) -> float:
        """The mean harm of giving one set of answers for the other."""


class _Probabilities(Head, ABC):
    """What classes and labels share."""

    axes = {"totals": ("class",), "floors": ("class",)}
    blanks = {"floors": _TINY}
    is_exclusive = False  # whether a row has just one

    def __init__(self) -> None:
        self.totals, self.n_rows = np.zeros(0), 0.0  # weighted, since the last change of concept
        self.floors = np.zeros(0)
        self.rebuild()

    def rebuild(self) -> None:
        self._shares = ((self.totals + 1 / max(self.n_classes, 2)) / (self.n_rows + 1)).astype(
            np.float32
        )
        self._log_shares = np.log(self._shares)
        self._numbers = np.arange(float(self.n_classes))
        self._floors = self.floors.astype(np.float32)

    @property
    def n_classes(self) -> int:
        return len(self.totals)

    def concept_changed(self, n_since: int) -> None:
        self.totals, self.n_rows = np.zeros_like(self.totals), 0.0
        self.rebuild()

    def goals(self, stored: np.ndarray, weights: np.ndarray, smoothing: float) -> Goals:
        """Smoothed towards the classes' shares, which overstates no rare class."""
        truth = self.truth(stored).astype(np.float32, copy=False)
        if smoothing:
            truth += smoothing * (self._shares - truth)
        return Goals(truth, weights[:, None].astype(np.float32))

    def observations(self, targets: np.ndarray, base: np.ndarray) -> np.ndarray:
        return HOST.label_residuals(self.is_exclusive, targets, base)

    def n_pieces(self, n_experts: int) -> int:
        return 5 + n_experts + 2 * len(DECAYS)

    def stack(
        self, base: np.ndarray, outputs: np.ndarray, vote: Vote, trust: np.ndarray
    ) -> Stacked:
        evidence = base, outputs, vote.neighbours, vote.latest, self._log_shares
        return HOST.mix(self.is_exclusive, *evidence, self._floors, _FLOOR, trust)

    def follow(
        self,
        targets: np.ndarray,
        weights: np.ndarray,
        base: np.ndarray | None,
        answers: np.ndarray,
        is_explained: Callable[[int], bool],
    ) -> Followed:
        self.totals = self.totals + weights @ zero_if_nan(self.truth(targets))
        self.n_rows += float(weights.sum())
        # A rare class's floor is lower, or the floor alone would overstate its probability.
        counts = self.totals + 1
        self.floors = _FLOOR * np.minimum(counts * (len(counts) / np.add.reduce(counts)), 1)
        self.rebuild()
        return Followed(targets)

    def losses(self, answers: np.ndarray, truth: np.ndarray) -> np.ndarray:
        """The Brier score."""
        return np.nansum((answers - truth) ** 2, axis=1)


class Classes(_Probabilities, kind="class_head"):
    """One class a row, under a softmax.

    ``loss_name`` is that of a ``Loss``. It affects only training: the answers are always the
    softmax of the outputs.
    """

    can_guess = is_exclusive = True

    def __init__(self, loss_name: str = "softmax") -> None:
        super().__init__()
        self.loss_name = loss_name

    def classes_of(self, targets: np.ndarray) -> np.ndarray:
        return targets[:, 0].astype(np.int64)

    def truth(self, targets: np.ndarray) -> np.ndarray:
        return (targets == self._numbers).astype(np.float32)

    def outcomes(self, stored: np.ndarray) -> np.ndarray:
        return (stored[:, 0] == 0).astype(np.float64)

    def goals(self, stored: np.ndarray, weights: np.ndarray, smoothing: float) -> Goals:
        return super().goals(stored, weights, smoothing if self.loss_name == "softmax" else 0.0)

    @property
    def loss(self) -> Loss:
        return Loss(self.loss_name)

    def scores(self, outputs: np.ndarray) -> np.ndarray:
        return outputs

    def answers(self, scores: np.ndarray) -> np.ndarray:
        return HOST.probabilities(scores)

    def slopes(self, evidence: np.ndarray, scores: np.ndarray, truth: np.ndarray) -> Slopes:
        # Half the Hessian, half the outer product of the gradients: the second holds the step
        # back where the experts are sure and wrong, and the Hessian vanishes.
        answers = self.answers(scores)
        return Slopes(
            evidence - evidence @ answers[..., None], answers - truth, (answers + truth) / 2
        )

    def judge(self, answers: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        wrong = answers.argmax(axis=1) != truth.argmax(axis=1)
        return wrong, wrong

    def doubt(self, answers: np.ndarray, quantiles: np.ndarray) -> np.ndarray:
        return 1 - answers.max(axis=1)

    def lead(self, answers: np.ndarray, others: np.ndarray) -> np.ndarray:
        """In the log odds of the predicted class."""
        is_chosen = answers.argmax(axis=1)[:, None] == np.arange(self.n_classes)
        both = np.stack([answers, others]).astype(np.float64)
        odds = ((both * is_chosen).sum(axis=2) + _TINY) / ((both * ~is_chosen).sum(axis=2) + _TINY)
        return np.log(odds[0] / odds[1])

    def divergence(self, before: np.ndarray, after: np.ndarray) -> float:
        return float(xlogy(before, (before + 1e-6) / (after + 1e-6)).sum(axis=1).mean())


class Labels(_Probabilities, kind="label_head"):
    """Several labels a row, each 0, 1 or unknown, and each under a logistic function of its own."""

    def goals(self, stored: np.ndarray, weights: np.ndarray, smoothing: float) -> Goals:
        truth, weights, _ = super().goals(stored, weights, smoothing)
        return Goals(zero_if_nan(truth), weights * (truth == truth))

    @property
    def loss(self) -> Loss:
        return Loss("logistic")

    def scores(self, outputs: np.ndarray) -> np.ndarray:
        return outputs

    def answers(self, scores: np.ndarray) -> np.ndarray:
        return expit(scores)

    def slopes(self, evidence: np.ndarray, scores: np.ndarray, truth: np.ndarray) -> Slopes:
        answers = self.answers(scores)
        gradient = answers - truth
        return Slopes(evidence, gradient, (answers * (1 - answers) + gradient**2) / 2)

    def judge(self, answers: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The error is the Hamming loss, and a row with any wrong label is a miss."""
        n_wrong = (np.abs(truth - (answers > 0.5)) > 0.5).sum(axis=1)
        return n_wrong / np.maximum((truth == truth).sum(axis=1), 1), n_wrong > 0

    def doubt(self, answers: np.ndarray, quantiles: np.ndarray) -> np.ndarray:
        return np.minimum(answers, 1 - answers).sum(axis=1)

    def lead(self, answers: np.ndarray, others: np.ndarray) -> np.ndarray:
        raise ValueError(
            "explain gives one number a cell, and this model predicts several labels. Use "
            "feature_importances_, or train a model on the one label that is to be explained."
        )

    def divergence(self, before: np.ndarray, after: np.ndarray) -> float:
        both = [np.stack([p, 1 - p]) + 1e-6 for p in (before, after)]
        return float(xlogy(both[0], both[0] / both[1]).sum(axis=0).mean())
