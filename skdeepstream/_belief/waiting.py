"""Labelled rows that wait to be learned."""

import numpy as np

from .._kernels import Array, Backend
from .._state.parts import Part


class WaitingRows(Part, kind="waiting_rows"):
    """Immutable. ``fresh`` is False for a row that an earlier pass of ``fit`` has taught."""

    on_device = ("pieces",)

    def __init__(
        self,
        backend: Backend,
        pieces: list[Array],
        labels: np.ndarray,
        weights: np.ndarray,
        fresh: np.ndarray,
    ) -> None:
        self.backend, self.pieces = backend, pieces
        self.labels, self.weights, self.fresh = labels, weights, fresh

    @classmethod
    def none(cls, backend: Backend) -> "WaitingRows":
        return cls(backend, [], np.zeros(0, np.int64), np.zeros(0), np.zeros(0, bool))

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def X(self) -> Array:
        pieces = self.pieces
        return pieces[0] if len(pieces) == 1 else self.backend.xp.concatenate(pieces)

    def extended(
        self, X: Array, labels: np.ndarray, weights: np.ndarray, fresh: bool
    ) -> "WaitingRows":
        return WaitingRows(
            self.backend,
            [*self.pieces, X.copy()],
            np.concatenate([self.labels, labels]),
            np.concatenate([self.weights, weights]),
            np.concatenate([self.fresh, np.full(len(X), fresh)]),
        )

    def joined(self) -> "WaitingRows":
        return WaitingRows(self.backend, [self.X], self.labels, self.weights, self.fresh)

    def widened(self, n_more: int) -> "WaitingRows":
        """With more columns at the end, all missing."""
        xp = self.backend.xp
        pieces = [
            xp.concatenate([piece, xp.full((len(piece), n_more), np.nan, piece.dtype)], axis=1)
            for piece in self.pieces
        ]
        return WaitingRows(self.backend, pieces, self.labels, self.weights, self.fresh)

    def relabelled(self, labels: np.ndarray) -> "WaitingRows":
        return WaitingRows(self.backend, self.pieces, labels, self.weights, self.fresh)

    def only(self, places: np.ndarray) -> "WaitingRows":
        """The rows at ``places``, which ascend."""
        if len(places) == len(self):
            return self
        if not len(places):
            return self.none(self.backend)
        X = self.X.take(self.backend.upload(places), axis=0)
        return WaitingRows(
            self.backend, [X], self.labels[places], self.weights[places], self.fresh[places]
        )

    def last(self, n_rows: int) -> "WaitingRows":
        return self.only(np.arange(len(self) - n_rows, len(self)))
