"""What a stream classifier asks of the model behind it."""

from abc import ABC, abstractmethod

import numpy as np

from .._kernels import Array
from .._state.parts import Part
from .history import History


class Learner(Part, ABC):
    """A model that learns from pieces of a stream. No piece runs past the end of a chunk.

    Rows come as C-ordered float32 or float64 device arrays in the user's units. They may hold
    NaN, and may be the caller's own memory: never change or keep them. Classes are numbered in
    order of arrival, so a number never changes its meaning.
    """

    history: History
    n_rows: int  # taken so far
    drifted: bool  # whether drift was found while learning the last piece

    @abstractmethod
    def room(self) -> int:
        """How many more rows complete the current chunk; at least 1."""

    @abstractmethod
    def learn(
        self,
        X: Array,
        labels: np.ndarray,
        weights: np.ndarray | None,
        n_classes: int,
        repeated: bool,
    ) -> None:
        """Learn a piece, or raise and change nothing.

        ``labels`` (int64) and ``weights`` (positive float64) are on the host. ``n_classes``
        never falls, and counts declared classes that have no row yet. ``repeated`` marks rows that
        were learned before, in a later pass of ``fit``, whose errors therefore prove nothing.
        """

    @abstractmethod
    def probabilities(self, X: Array) -> Array:
        """Float32, of shape (rows, classes), on the device. Changes nothing, not even a buffer."""

    @abstractmethod
    def reconstruction_error(self, X: Array) -> Array:
        """One float32 a row, on the device. Changes nothing."""

    @abstractmethod
    def widths(self) -> tuple[int, ...]:
        """Today's hidden layer sizes."""

    @abstractmethod
    def filters(self) -> Array:
        """First-layer weights of shape (units, features), on the device."""

    @abstractmethod
    def novelty(self, X: Array) -> Array:
        """For each row, the share of recent rows that were less odd: see ``Ranks``.

        Float64, on the device. Changes nothing.
        """

    @abstractmethod
    def snapshot(self, keep_rows: bool) -> "Learner":
        """A small copy that can do all that only reads, and shares no array that learning changes.

        It is saved like any part. With ``keep_rows`` it predicts exactly as this does; without, it
        holds no training row, raw or scaled.
        """

    @abstractmethod
    def forget(self, kept: np.ndarray) -> None:
        """Keep only these classes, numbered anew in this order, and erase the others' rows.

        ``kept`` is ascending, and not empty. It is called on a copy, so it need not be undone.
        """

    @abstractmethod
    def add_columns(self, n_more: int) -> None:
        """Take rows with more columns at their end, which were missing in all rows so far.

        It is called on a copy, so it need not be undone. ``Estimator._configure`` follows.
        """
