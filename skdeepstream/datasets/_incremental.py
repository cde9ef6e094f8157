"""A stream whose classes arrive in tasks."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from .._rules import check_count
from ._stream import BatchStream


class _TaskStream(BatchStream):
    """Visits every row once, a few classes at a time."""

    _task_of_class: np.ndarray

    def _draw_rows(self) -> Iterator[np.ndarray]:
        rng = self._generator("rows")
        tasks = self._task_of_class[self._codes]
        for task in range(tasks.max() + 1):
            rows = rng.permutation(np.flatnonzero(tasks == task))
            for start in range(0, len(rows), self._batch_size):
                yield rows[start : start + self._batch_size]


def make_class_incremental_stream(
    X: Any,
    y: Any,
    *,
    classes_per_task: int = 2,
    shuffle_classes: bool = False,
    batch_size: int = 1000,
    masking: float = 0.0,
    random_state: Any = None,
) -> BatchStream:
    """Let the classes arrive a few at a time, and never return.

    Every row appears once. A batch never spans two tasks, so a task's last batch may be short.
    Given this stream and a held-out set, :func:`~skdeepstream.evaluate.prequential` measures
    forgetting.

    Parameters
    ----------
    X : {array-like, sparse matrix, data frame} of shape (n_samples, n_features)
        The rows. They are not copied.
    y : array-like of shape (n_samples,)
        Their labels.
    classes_per_task : int, default=2
        How many new classes arrive together.
    shuffle_classes : bool, default=False
        Whether the classes arrive in a random order. Otherwise they arrive in sorted order.
    batch_size : int, default=1000
        The most rows in a batch.
    masking : float, default=0.0
        The chance that a numeric value is set to zero.
    random_state : int, RandomState instance or None, default=None
        Fixes the order of the classes and of a task's rows, and the noise.

    Returns
    -------
    BatchStream
        The batches, with each task's classes as ``tasks``.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> stream = make_class_incremental_stream(*load_digits(return_X_y=True))
    >>> [sorted(set(y.tolist())) for X, y in stream]
    [[0, 1], [2, 3], [4, 5], [6, 7], [8, 9]]
    """
    check_count(classes_per_task, "classes_per_task", 1)
    if not isinstance(shuffle_classes, bool | np.bool_):
        raise ValueError(f"shuffle_classes must be True or False, got {shuffle_classes!r}.")
    stream = _TaskStream(X, y, batch_size, masking, random_state)
    codes, n_classes = stream._codes, len(stream.classes)
    places = np.arange(n_classes)
    if shuffle_classes:
        places = stream._generator("classes").permutation(places)
    stream._task_of_class = tasks = places // classes_per_task
    stream.tasks = tuple(stream.classes[tasks == task] for task in range(tasks.max() + 1))
    stream._task_ends = tuple(np.bincount(tasks[codes]).cumsum().tolist())
    stream.shares = np.array(
        [np.bincount(codes[rows], minlength=n_classes) / len(rows) for rows in stream._draw_rows()]
    )
    stream.n_samples = len(codes)
    return stream
