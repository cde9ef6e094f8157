"""Telling rows that carry no information: those that are blank, or stuck at one value."""

import numpy as np

from .._kernels import Array, Backend
from .._state.parts import Part

_REPEATED, _BLANK = 1, 2
_SHORTEST_RUN = 8
_CHANCE = 1e-9  # a run of equal rows that is less likely than this is an outage
_HORIZON = 5000  # rows


def signs_of_outage(backend: Backend, X: Array) -> Array:
    """For each row, on the device: whether it is blank, or else equals the row before it."""
    xp = backend.xp
    missing = xp.isnan(X)
    same = ((X[1:] == X[:-1]) | (missing[1:] & missing[:-1])).all(axis=1)
    repeated = xp.concatenate([xp.zeros(1, np.int64), same.astype(np.int64) * _REPEATED])
    return xp.where(missing.all(axis=1), _BLANK, repeated)


class OutageTest(Part, kind="outage_test"):
    """Where columns have few values, equal rows are ordinary. So it counts how often they come."""

    def __init__(self, n_rows: float = 0.0, n_repeats: float = 0.0) -> None:
        self.n_rows, self.n_repeats = n_rows, n_repeats

    def idle(self, signs: np.ndarray) -> np.ndarray:
        """Which rows belong to an outage. The first of a run may be a true reading, and stays."""
        runs = np.cumsum(signs != _REPEATED)
        lengths = np.bincount(runs)[runs]
        rate = (self.n_repeats + 1) / (self.n_rows + 1)
        stuck = (lengths >= _SHORTEST_RUN) & ((lengths - 1) * np.log(rate) < np.log(_CHANCE))
        return (stuck & (signs == _REPEATED)) | (signs == _BLANK)

    def updated(self, signs: np.ndarray) -> "OutageTest":
        kept = float(np.exp(-len(signs) / _HORIZON))
        n_repeats = int((signs == _REPEATED).sum())
        return OutageTest(kept * self.n_rows + len(signs), kept * self.n_repeats + n_repeats)
