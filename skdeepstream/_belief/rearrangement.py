"""Codes that come and go, as categories and columns do."""

import numpy as np

from .._kernels import Array
from .._state.axes import NEW, places_in
from .coder import Coder

_RAREST = 0.01  # as in a new RBM, no code starts as impossible


class Rearrangement:
    """Leads from the codes of fewer columns, or of other ``names``, to a coder's, knots aside.

    A code that is new has the value of a missing cell in all that was learned before.
    """

    def __init__(self, n_old_columns: int, old_names: np.ndarray, new: Coder) -> None:
        self.backend = new.backend
        self.n_more_columns = new.n_features - n_old_columns
        n_steps = new.n_bins * n_old_columns
        steps = np.arange(n_steps).reshape(new.n_bins, -1)
        steps = np.pad(steps, ((0, 0), (0, self.n_more_columns)), constant_values=NEW)
        names = new.categories.names
        others = places_in(old_names, names)
        sources = np.append(steps, np.where(others == NEW, NEW, n_steps + others))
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
