"""Turning each class's evidence into calibrated scores, fitted on rows before they are learned."""

import numpy as np
from scipy.optimize import nnls
from scipy.special import log_softmax, softmax

from .._nn.heads import Classes
from .._stacking.stacker import Stacker
from .._state.parts import Part

# The initial weights, or slopes, of the three kinds of evidence: the error of a class's network,
# the distance from its mean, and the counts of categories. If classes come one at a time, these may
# never be updated.
FIRST_SLOPES = np.array([10.0, 2.0, 0.5])
_GAIN = 10.0  # multiplies the evidence, so that the stacker's weights are about 1
_BATCH, _MOST_BATCHES = 50, 20  # the rows in a Newton step, and the most steps in a lesson
_HORIZON = 3000  # rows, over which an offset's curvature is forgotten
_FEWEST_MISSED = 5  # a class counts as absent if more rows than this were expected, and none came
_FACTORS = np.exp2(np.arange(-7, 2.5, 0.5))  # the line search tries these factors on all slopes
_HEAD = Classes()


class Calibration(Part, kind="calibration"):
    """A stacker that weighs the kinds of evidence, and an offset for each class.

    A class with few rows has a poorer model than a common class, so its errors are larger on every
    row. Its offset corrects that bias, so that priors and class weights have their intended effect.
    """

    axes = {"offsets": ("class",), "curvatures": ("class",)}

    def __init__(self) -> None:
        self.stacker = Stacker(1 + len(FIRST_SLOPES))
        self.stacker.trust = FIRST_SLOPES / _GAIN
        self.offsets, self.curvatures = np.zeros((2, 0))
        self.n_rows = 0

    def scores(self, evidence: np.ndarray, priors: np.ndarray) -> np.ndarray:
        """The logits, from finite ``evidence`` of shape (rows, kinds, classes)."""
        return self.stacker.mix(self._pieces(evidence)) + np.log(priors).astype(np.float32)

    def _pieces(self, evidence: np.ndarray) -> np.ndarray:
        pieces = np.empty((len(evidence), 1 + evidence.shape[1], len(self.offsets)), np.float32)
        pieces[:, 0], pieces[:, 1:] = self.offsets, _GAIN * evidence
        return pieces

    def unsettle(self) -> None:
        """Keep the fitted values, but let the next rows move them as freely as at the start."""
        self.n_rows = 0

    def learn(
        self, evidence: np.ndarray, labels: np.ndarray, weights: np.ndarray, priors: np.ndarray
    ) -> None:
        """Update the slopes and offsets. A weight of 1 is the usual one for the row's class."""
        # Use this lesson's class shares as the priors, so that an absent class is not penalised.
        shares = np.bincount(labels, weights, len(priors)) / weights.sum()
        # For the slopes, absent classes still compete. A class too rare to be expected in this
        # lesson is left out, or every lesson without it would make the slopes steeper.
        absent = np.where((shares == 0) & (priors * len(labels) > _FEWEST_MISSED), priors, 0)
        among_all = shares * (1 - absent.sum()) + absent
        # Earlier rows were scored by a less trained memory, so they are discounted at once.
        kept = self.n_rows / (self.n_rows + len(labels))
        self.stacker.curvature, self.curvatures = (
            kept * self.stacker.curvature,
            kept * self.curvatures,
        )
        self.n_rows += len(labels)
        some = slice(None, None, 1 + len(labels) // (_BATCH * _MOST_BATCHES))
        self._rescale(evidence[some], labels[some], weights[some], among_all)
        n_batches = min(-(-len(labels) // _BATCH), _MOST_BATCHES)
        for first in range(n_batches):
            batch = slice(first, None, n_batches)  # strided, to mix the classes of sorted rows
            truth = labels[batch, None] == np.arange(len(priors))
            self._step_slopes(evidence[batch], truth, weights[batch], among_all)
            self._step_offsets(evidence[batch], truth, weights[batch], shares)

    def _rescale(
        self, evidence: np.ndarray, labels: np.ndarray, weights: np.ndarray, priors: np.ndarray
    ) -> None:
        """Scale all slopes by a line search, since Newton steps are slow on a saturated softmax."""
        trust, rows = self.stacker.trust, np.arange(len(labels))
        fixed = self.offsets + np.log(priors)
        weighed = self.stacker.mix(self._pieces(evidence)) - self.offsets
        losses = [-weights @ log_softmax(fixed + f * weighed, 1)[rows, labels] for f in _FACTORS]
        # Add a quadratic estimate of the loss on earlier rows, and a weak prior against any change.
        earlier = (_FACTORS - 1) ** 2 * (trust @ self.stacker.curvature @ trust)
        costs = np.array(losses) + (earlier + np.log(_FACTORS) ** 2) / 2
        self.stacker.trust = trust * _FACTORS[costs.argmin()]

    def _step_slopes(
        self, evidence: np.ndarray, truth: np.ndarray, weights: np.ndarray, priors: np.ndarray
    ) -> None:
        scores = self.scores(evidence, priors)
        self.stacker.learn(_HEAD.slopes(self._pieces(evidence), scores, truth), weights)
        # A negative slope would penalise a class for explaining a row well. So project onto the
        # non-negative slopes, with the curvature as the metric.
        trust, curvature = self.stacker.trust, self.stacker.curvature
        if trust.min() < 0:
            root = np.linalg.cholesky(curvature + np.diag(1 + 1e-6 * curvature.diagonal())).T
            self.stacker.trust = nnls(root, root @ trust)[0]

    def _step_offsets(
        self, evidence: np.ndarray, truth: np.ndarray, weights: np.ndarray, priors: np.ndarray
    ) -> None:
        answers = softmax(self.scores(evidence, priors), axis=1)
        gradients = answers - truth
        curvatures = weights @ (answers * (1 - answers) + gradients**2)
        self.curvatures = np.exp(-len(weights) / _HORIZON) * self.curvatures + curvatures
        self.offsets = self.offsets - weights @ gradients / (self.curvatures + 1)
