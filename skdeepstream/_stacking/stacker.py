"""A small model that learns which evidence to trust on this stream."""

import math

import numpy as np

from .._arrays import zero_if_nan
from .._nn.heads import Slopes
from .._state.parts import Part

_RIDGE = 15.0  # in rows
_HORIZON = 5000  # rows, over which the curvature is forgotten


class Stacker(Part, kind="stacker"):
    """A score is the first piece of evidence plus a weighted sum of the others.

    The weights, ``trust``, are common to all classes. They are learned by online Newton steps
    (Hazan, Agarwal and Kale, 2007), on evidence from before the targets were known.
    """

    axes = {"trust": (None,), "curvature": (None, None)}

    def __init__(self, n_pieces: int) -> None:
        self.trust = np.zeros(n_pieces - 1)
        self.curvature = np.zeros((n_pieces - 1,) * 2)

    def concept_changed(self, n_since: int) -> None:
        self.trust, self.curvature = np.zeros_like(self.trust), np.zeros_like(self.curvature)

    def mix(self, evidence: np.ndarray) -> np.ndarray:
        """From (rows, pieces, classes), the scores."""
        return evidence[:, 0] + np.matmul(self.trust, evidence[:, 1:], dtype=evidence.dtype)

    def learn(self, slopes: Slopes, weights: np.ndarray) -> None:
        """An unknown target has NaN for its gradient."""
        known = (slopes.gradient == slopes.gradient) * weights[:, None]
        pieces = (
            slopes.evidence[:, 1:].swapaxes(0, 1).reshape(len(self.trust), -1).astype(np.float64)
        )
        gradient = pieces @ zero_if_nan(slopes.gradient * known).ravel()
        curvature = (pieces * zero_if_nan(slopes.curvature * known).ravel()) @ pieces.T
        kept = math.exp(-len(weights) / _HORIZON)
        self.curvature = kept * self.curvature + curvature
        # As old evidence fades, the prior that all trust is 0 takes its place.
        gradient += (1 - kept) * _RIDGE * self.trust
        # Part of the ridge grows with the curvature, so that rounding cannot make it singular.
        ridge = np.diag(_RIDGE + 1e-6 * self.curvature.diagonal())
        self.trust = self.trust - np.linalg.solve(self.curvature + ridge, gradient)
