"""A stream of batches, drawn from a labelled data set by the classes' shares."""

import numbers
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from .._data.containers import as_rows, check_same_length, take_rows
from .._data.labels import label_list, read_present_labels, sorted_classes
from .._rules import check_count
from ._masking import mask
from ._targets import target_names


class BatchStream:
    """Batches ``(X, y)``, each made only when it is asked for.

    The ``make_*_stream`` functions return it; do not build one yourself. Every pass over it
    yields the same batches, and ``len`` gives their number. A batch of X is of the same kind
    as the X it was drawn from.

    Attributes
    ----------
    classes : ndarray of shape (n_classes,)
        The sorted labels; empty for a numeric target, and for several targets a row.
    shares : ndarray of shape (n_batches, n_classes)
        The expected share of each class in each batch.
    n_samples : int
        The rows in all batches together.
    drifts : tuple of int
        The rows, counted from 0, at which the concept is known to begin to change.
    tasks : tuple of ndarray
        The classes of each task, in order, if they arrive in tasks.
    """

    classes: np.ndarray
    shares: np.ndarray
    n_samples: int
    drifts: tuple[int, ...] = ()
    tasks: tuple[np.ndarray, ...] = ()
    _task_ends: tuple[int, ...] = ()  # the rows seen by the end of each task
    _X: Any
    _codes: np.ndarray  # each row's position in classes
    _batch_size: int
    _masking: float
    _seed: int
    _target_in_words = "a numeric target"  # for __repr__, if there are no classes

    def __init__(self, X: Any, y: Any, batch_size: int, masking: float, random_state: Any) -> None:
        check_count(batch_size, "batch_size", 1)
        if not isinstance(masking, numbers.Real) or not 0 <= masking < 1:
            raise ValueError(f"masking must be a share from 0 to below 1, got {masking!r}.")
        if target_names(y):
            raise ValueError(
                "This stream draws rows by their class, so y needs one label a row. For several "
                "targets, use make_joined_stream, or pass X and y to prequential as they are."
            )
        self._X = as_rows(X)
        labels, present = read_present_labels(y)
        check_same_length(self._X, present)
        if not len(present):
            raise ValueError("X has no rows to draw a stream from.")
        if not present.all():
            raise ValueError(f"Row {present.argmin()} has no label; drop such rows first.")
        distinct, self._codes = np.unique(labels, return_inverse=True)
        self.classes = sorted_classes(label_list(distinct))
        self._batch_size, self._masking = batch_size, masking
        self._seed = int(check_random_state(random_state).randint(2**31 - 1))

    def __len__(self) -> int:
        return len(self.shares)

    def __iter__(self) -> Iterator[tuple[Any, np.ndarray]]:
        noise = self._generator("noise")
        for rows in self._draw_rows():
            X = take_rows(self._X, rows)
            if self._masking:
                X = mask(X, self._masking, noise)
            yield X, self.classes[self._codes[rows]]

    def __repr__(self) -> str:
        target = f"{len(self.classes)} classes" if len(self.classes) else self._target_in_words
        return f"<BatchStream of {len(self)} batches, {self.n_samples} rows, {target}>"

    def _generator(self, purpose: str) -> np.random.Generator:
        # Each purpose has its own generator, so that turning noise on does not change the rows.
        return np.random.default_rng([self._seed, *purpose.encode()])

    def _draw_rows(self) -> Iterator[np.ndarray]:
        rng = self._generator("rows")
        by_class = np.argsort(self._codes, kind="stable")
        sizes = np.bincount(self._codes)
        starts = np.cumsum(sizes) - sizes
        for shares in self.shares:
            codes = rng.choice(len(sizes), size=self._batch_size, p=shares)
            yield by_class[starts[codes] + rng.integers(sizes[codes])]
