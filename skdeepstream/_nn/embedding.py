"""The first layer's weights for categories and words, of which a row of data uses only a few."""

from typing import NamedTuple

import numpy as np

from .._data.rows import COLUMN_BITS, Bags
from .._kernels import Array, Backend
from .._state.parts import Part
from .._state.rollback import will_write

DECAY = 0.999  # of the sums of squares, at each use
_INITIAL_SIZE = 0.01  # without it, units whose only inputs are words would all stay alike
_BLOCK_ROWS = 128  # at a time, so that the work follows the non-zeros on any device


class Rates(NamedTuple):
    to_units: float
    to_outputs: float
    # Added to the root of a slot's sum of squares. Without it, a slot's first step would be a full
    # one, however little its one row had to teach.
    damping: float


class Lookup(NamedTuple):
    """Some rows' slots, as a sparse matrix over the distinct ones, and those slots' weights."""

    slots: Array
    matrix: Array
    weights: Array


class Embedding(Part, kind="embedding"):
    """For each slot, what it adds to the first layer's units and then, directly, to some outputs.

    Only the slots in use are read or changed, so they have no moving average. Each has its own
    step size, which falls as it is used (Adagrad).
    """

    on_device = ("weights", "squares")
    axes = {"weights": ("slot", "embedded"), "squares": ("slot", "moment")}

    def __init__(self, backend: Backend, width: int) -> None:
        self.backend = backend
        self.weights = backend.xp.zeros((0, width), np.float32)
        self.squares = backend.xp.zeros((0, 2), np.float32)  # of the two parts' mean gradients

    def clear(self, slots: np.ndarray, width: int, rng: np.random.Generator) -> None:
        """Start ``slots`` afresh, for a first layer of ``width`` units."""
        weights = np.zeros((len(slots), self.weights.shape[1]), np.float32)
        weights[:, :width] = _INITIAL_SIZE * rng.standard_normal((len(slots), width), np.float32)
        self._write(self.backend.upload(slots), self.backend.upload(weights), 0)

    def sums(self, bags: Bags) -> Array:
        """Each row's weights, added up."""
        if (compiled := self.backend.compiled) is not None:
            return compiled.embedding_sums(self.weights, bags.arrays, COLUMN_BITS)
        blocks = [bags]
        if len(bags) > _BLOCK_ROWS:
            blocks = [bags[i : i + _BLOCK_ROWS] for i in range(0, len(bags), _BLOCK_ROWS)]
        sums = [used.matrix @ used.weights for used in map(self.look_up, blocks)]
        return self.backend.xp.concatenate(sums) if sums[1:] else sums[0]

    def look_up(self, bags: Bags) -> Lookup:
        slots, columns = bags.distinct()
        matrix = self.backend.sparse_matrix(bags.sizes, columns, bags.amounts, len(slots))
        slots = self.backend.upload(slots)
        return Lookup(slots, matrix, self.weights.take(slots, axis=0))

    def step(self, used: Lookup, deltas: Array, width: int, rates: Rates) -> None:
        """Move the ``used`` slots against ``deltas``, the gradient in their sums."""
        xp = self.backend.xp
        gradient = used.matrix.T @ deltas
        squares = self.squares.take(used.slots, axis=0) * DECAY
        for part, own in enumerate([gradient[:, :width], gradient[:, width:]]):
            squares[:, part] += xp.einsum("ij,ij->i", own, own) / max(own.shape[1], 1)
            own *= (rates[part] / (xp.sqrt(squares[:, part]) + rates.damping))[:, None]
        self._write(used.slots, xp.subtract(used.weights, gradient, gradient), squares)

    def _write(self, slots: Array, weights: Array, squares: Array) -> None:
        for array, new in ((self.weights, weights), (self.squares, squares)):
            will_write(array, slots)
            array[slots] = new
