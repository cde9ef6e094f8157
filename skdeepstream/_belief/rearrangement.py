"""Adapting networks to codes that are added or removed, as categories and columns change."""

import numpy as np

from .._kernels import Array
from .._state.axes import NEW, places_in
from .coder import Coder

_RAREST = 0.01  # the lowest initial probability of a new code, as in a new RBM


class Rearrangement:
    """Maps arrays from an old layout of codes to the layout of the coder ``new``.

    The old layout may have fewer columns, or other categories. In everything learned so far, a new
    code gets the value that a missing cell would have. Moved knots are handled by ``Recoding``.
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
        """Rearrange an array whose last axis is the codes, with 0 for the new ones."""
        return array.take(self._sources, axis=array.ndim - 1) * self._kept

    def points(self, codes: Array) -> Array:
        return self.directions(codes) + self._missing

    def biases(self, biases: Array) -> Array:
        return self.directions(biases) + self._biases

    def knots(self, knots: Array) -> Array:
        xp = self.backend.xp
        return xp.concatenate([knots, xp.zeros((len(knots), self.n_more_columns))], axis=1)
