"""How evidence turns into probabilities, judged on rows before they are learned."""

import numpy as np
from scipy.optimize import nnls
from scipy.special import log_softmax, softmax

from .._nn.heads import Classes
from .._stacking.stacker import Stacker
from .._state.parts import Part

# Of a class's network, its mean and its tallies. Where classes come one by one, nothing may ever
# test these slopes.
FIRST_SLOPES = np.array([10.0, 2.0, 0.5])
_GAIN = 10.0  # on the evidence, so that the stacker's trust is of about unit size
_BATCH, _MOST_BATCHES = 50, 20  # rows of a Newton step, and steps of a lesson
_HORIZON = 3000  # rows, over which an offset's curvature is forgotten
_FEWEST_MISSED = 5  # rows that a class must fail to bring, for it to count as absent
_FACTORS = np.exp2(np.arange(-7, 2.5, 0.5))  # by which all slopes may change at once
_HEAD = Classes()


class Calibration(Part, kind="calibration"):
    """A stacker over the kinds of evidence, and an offset for each class.

    A class with few rows explains new ones worse than a common class does, whatever they are. Its
    offset takes that out, so that priors and class weights mean what they say.
    """

    axes = {"offsets": ("class",), "curvatures": ("class",)}

    def __init__(self) -> None:
        self.stacker = Stacker(1 + len(FIRST_SLOPES))
        self.stacker.trust = FIRST_SLOPES / _GAIN
        self.offsets, self.curvatures = np.zeros((2, 0))
        self.n_rows = 0

    def scores(self, evidence: np.ndarray, priors: np.ndarray) -> np.ndarray:
        """From finite ``evidence`` of shape (rows, kinds, classes)."""
        return self.stacker.mix(self._pieces(evidence)) + np.log(priors).astype(np.float32)

    def _pieces(self, evidence: np.ndarray) -> np.ndarray:
        pieces = np.empty((len(evidence), 1 + evidence.shape[1], len(self.offsets)), np.float32)
        pieces[:, 0], pieces[:, 1:] = self.offsets, _GAIN * evidence
        return pieces

    def unsettle(self) -> None:
        """Keep the values, but let the next rows move them freely."""
        self.n_rows = 0

    def learn(
        self, evidence: np.ndarray, labels: np.ndarray, weights: np.ndarray, priors: np.ndarray
    ) -> None:
        """From rows whose ``weights`` are 1 if usual for their class."""
        # The lesson's own shares are its priors: that a class is absent says nothing against it.
        shares = np.bincount(labels, weights, len(priors)) / weights.sum()
        # Absent classes still compete, which tells on the slopes. One too rare to be expected is
        # left out, or each lesson without it would steepen the slopes against it.
        absent = np.where((shares == 0) & (priors * len(labels) > _FEWEST_MISSED), priors, 0)
        among_all = shares * (1 - absent.sum()) + absent
        # Early rows were judged by a poorer memory, so they fade even before the horizon.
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
            batch = slice(first, None, n_batches)  # every class has its share, also in sorted rows
            truth = labels[batch, None] == np.arange(len(priors))
            self._step_slopes(evidence[batch], truth, weights[batch], among_all)
            self._step_offsets(evidence[batch], truth, weights[batch], shares)

    def _rescale(
        self, evidence: np.ndarray, labels: np.ndarray, weights: np.ndarray, priors: np.ndarray
    ) -> None:
        """A line search along the slopes, since Newton steps crawl where answers are saturated."""
        trust, rows = self.stacker.trust, np.arange(len(labels))
        fixed = self.offsets + np.log(priors)
        weighed = self.stacker.mix(self._pieces(evidence)) - self.offsets
        losses = [-weights @ log_softmax(fixed + f * weighed, 1)[rows, labels] for f in _FACTORS]
        # What the earlier lessons' rows would lose, and a weak prior for where there were none.
        earlier = (_FACTORS - 1) ** 2 * (trust @ self.stacker.curvature @ trust)
        costs = np.array(losses) + (earlier + np.log(_FACTORS) ** 2) / 2
        self.stacker.trust = trust * _FACTORS[costs.argmin()]

    def _step_slopes(
        self, evidence: np.ndarray, truth: np.ndarray, weights: np.ndarray, priors: np.ndarray
    ) -> None:
        scores = self.scores(evidence, priors)
        self.stacker.learn(_HEAD.slopes(self._pieces(evidence), scores, truth), weights)
        # A class that explains a row better must never lose by it, so go to the nearest slopes that
        # are not negative, as the curvature measures distance.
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
