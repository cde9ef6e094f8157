"""Codes that come and go, as categories and columns do."""

import numpy as np

from .._kernels import Array
from .coder import Coder

_RAREST = 0.01  # as in a new RBM, no code starts as impossible


class Rearrangement:
    """Leads from the codes of an ``old`` coder to those of a ``new`` one, knots aside.

    A code that is new has the value of a missing cell in all that was learned before.
    """

    def __init__(self, old: Coder, new: Coder) -> None:
        self.backend = old.backend
        self.n_more_columns = new.n_features - old.n_features
        n_steps = old.n_bins * old.n_features
        steps = np.arange(n_steps).reshape(old.n_bins, -1)
        steps = np.pad(steps, ((0, 0), (0, self.n_more_columns)), constant_values=-1)
        places = {name: n_steps + i for i, name in enumerate(old.categories.names.tolist())}
        names = new.categories.names
        others = np.array([places.get(name, -1) for name in names.tolist()], np.int64)
        sources = np.append(steps, others)
        missing = np.append(np.zeros(steps.size), np.where(names < 0, 0.5, 0))
        likely = np.maximum(missing, _RAREST)
        fills = np.where(sources < 0, [missing, np.log(likely / (1 - likely))], 0)
        self._sources = self.backend.upload(np.maximum(sources, 0))
        self._kept = self.backend.upload(sources >= 0)
        self._missing, self._biases = self.backend.upload(fills.astype(np.float32))

    def directions(self, array: Array) -> Array:
        """An array with the codes along its last axis, with 0 for the new ones."""
        return array.take(self._sources, axis=array.ndim - 1) * self._kept

    def points(self, codes: Array) -> Array:
        return self.directions(codes) + self._missing

    def biases(self, biases: Array) -> Array:
        return self.directions(biases) + self._biases

    def knots(self, knots: Array) -> Array:
        xp = self.backend.xp
        return xp.concatenate([knots, xp.zeros((len(knots), self.n_more_columns))], axis=1)
