"""Rows with their labels and weights, and a queue of them."""

from collections import deque
from typing import Any, NamedTuple

import numpy as np

from .._data.containers import take_rows
from .._data.joining import join_rows


class Batch(NamedTuple):
    X: Any
    y: list[Any]  # None where a row has no label; an array where it has several targets
    weights: np.ndarray | None = None
    numbers: np.ndarray | None = None  # the rows' places in the stream, if their labels are late

    def cut(self, start: int, stop: int) -> "Batch":
        if start == 0 and stop >= len(self.y):
            return self
        return self._picked(slice(start, stop), self.y[start:stop])

    def take(self, rows: list[int]) -> "Batch":
        if rows == list(range(rows[0], rows[0] + len(rows))):
            return self.cut(rows[0], rows[0] + len(rows))
        return self._picked(np.array(rows), [self.y[row] for row in rows])

    def _picked(self, rows: slice | np.ndarray, y: list[Any]) -> "Batch":
        arrays = (None if each is None else each[rows] for each in (self.weights, self.numbers))
        return Batch(take_rows(self.X, rows), y, *arrays)

    def where(self, labeled: bool) -> "Batch | None":
        """Keep the labelled rows, or the unlabelled ones, but none of weight zero.

        Returns None if no row is left.
        """
        rows = [row for row, label in enumerate(self.y) if (label is not None) == labeled]
        if self.weights is not None:
            rows = [row for row in rows if self.weights[row]]
        return self.take(rows) if rows else None


def join_batches(parts: list[Batch]) -> Batch:
    labels = [label for part in parts for label in part.y]
    weights = [part.weights for part in parts if part.weights is not None]
    numbers = [part.numbers for part in parts if part.numbers is not None]
    arrays = (np.concatenate(each) if each else None for each in (weights, numbers))
    return Batch(join_rows([part.X for part in parts]), labels, *arrays)


class RowQueue:
    """A first-in, first-out queue of rows, which can be popped in batches of any size."""

    def __init__(self) -> None:
        self._batches: deque[Batch] = deque()
        self._taken_from_first = 0
        self.n_rows = 0

    def push(self, batch: Batch) -> None:
        self._batches.append(batch)
        self.n_rows += len(batch.y)

    def pop(self, n_rows: int) -> Batch:
        self.n_rows -= n_rows
        parts = []
        while n_rows:
            first, start = self._batches[0], self._taken_from_first
            parts.append(first.cut(start, start + n_rows))
            n_rows -= len(parts[-1].y)
            self._taken_from_first += len(parts[-1].y)
            if self._taken_from_first == len(first.y):
                self._batches.popleft()
                self._taken_from_first = 0
        return join_batches(parts)
