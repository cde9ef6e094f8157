"""The first layer's weights for categories and words, of which a row of data uses only a few."""

from typing import NamedTuple

import numpy as np

from .._data.rows import COLUMN_BITS, Bags
from .._kernels import Array, Backend
from .._state.parts import Part
from .._state.rollback import Journal

_DECAY, _EPSILON = 0.999, 1e-6  # of the sums of squares, at each use; and added to their roots
_GROWTH = 1.25  # of the table, when it is full
_BLOCK_ROWS = 64  # at a time, so that the work follows the non-zeros on any device


class Lookup(NamedTuple):
    """Some rows' slots, as a sparse matrix over the distinct ones, and those slots' weights."""

    slots: Array
    matrix: Array
    weights: Array

    def sums(self) -> Array:
        return self.matrix @ self.weights


class Embedding(Part, kind="embedding"):
    """For each slot, what it adds to the first layer's units and then, directly, to the outputs.

    Only the slots in use are read or changed, so they have no moving average. Each has its own
    step size, which falls as it is used.
    """

    on_device = ("weights", "squares")
    changed_in_place = ("_journal",)

    def __init__(self, backend: Backend, weights: Array, squares: Array) -> None:
        self.backend = backend
        self.weights = weights
        self.squares = squares  # the decayed sum of each slot's mean squared gradients
        self.rebuild()

    @classmethod
    def empty(cls, backend: Backend, width: int) -> "Embedding":
        xp = backend.xp
        return cls(backend, xp.zeros((0, width), np.float32), xp.zeros((0, 2), np.float32))

    def rebuild(self) -> None:
        self._journal = Journal()

    def with_weights(self, weights: Array) -> "Embedding":
        """For a network of other sizes."""
        return Embedding(
            self.backend, self.backend.xp.ascontiguousarray(weights), self.squares.copy()
        )

    def clear(self, slots: np.ndarray, most: int) -> None:
        """Make ``slots`` exist, with nothing learned."""
        xp, n_old = self.backend.xp, len(self.weights)
        if len(used := slots[slots < n_old]):
            self._write(self.backend.upload(used.astype(np.int64)), 0, 0)
        if len(used) < len(slots):
            n_more = max(int(slots.max()) + 1, min(int(_GROWTH * n_old), most)) - n_old
            self.weights, self.squares = (
                xp.concatenate([old, xp.zeros((n_more, old.shape[1]), np.float32)])
                for old in (self.weights, self.squares)
            )

    def sums(self, bags: Bags) -> Array:
        """Of shape (rows, units + outputs)."""
        upload = self.backend.upload
        if len(bags) == 1:
            rows = self.weights.take(upload(bags.keys >> COLUMN_BITS), axis=0)
            return self.backend.matmul(upload(bags.amounts[None]), rows)
        if len(bags) <= 2 * _BLOCK_ROWS:
            return self.look_up(bags).sums()
        starts = range(0, len(bags), 2 * _BLOCK_ROWS)
        return self.backend.xp.concatenate(
            [self.sums(bags[i : i + 2 * _BLOCK_ROWS]) for i in starts]
        )

    def look_up(self, bags: Bags) -> Lookup:
        slots, columns = np.unique(bags.keys >> COLUMN_BITS, return_inverse=True)
        matrix = self.backend.sparse_matrix(bags.sizes, columns, bags.amounts, len(slots))
        slots = self.backend.upload(slots)
        return Lookup(slots, matrix, self.weights.take(slots, axis=0))

    def step(self, used: Lookup, deltas: Array, width: int, rates: tuple[float, float]) -> None:
        """Move the ``used`` slots against ``deltas``, the gradient in their ``sums``.

        ``rates`` are for the weights to the units, and for those to the outputs.
        """
        xp = self.backend.xp
        gradient = used.matrix.T @ deltas
        squares = self.squares.take(used.slots, axis=0) * _DECAY
        for part, own in enumerate([gradient[:, :width], gradient[:, width:]]):
            squares[:, part] += xp.einsum("ij,ij->i", own, own) / max(own.shape[1], 1)
            own *= (rates[part] / (xp.sqrt(squares[:, part]) + _EPSILON))[:, None]
        self._write(
            used.slots, xp.subtract(used.weights, gradient, gradient), squares, used.weights
        )

    def _write(self, slots: Array, weights: Array, squares: Array, old: Array = None) -> None:
        self._journal.note(self.weights, slots, old)
        self._journal.note(self.squares, slots)
        self.weights[slots], self.squares[slots] = weights, squares
