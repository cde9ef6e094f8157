"""Streams that take over from one another at known rows."""

import copy
from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from .._data.containers import as_rows, check_same_length, count_rows, take_rows
from .._data.joining import join_rows
from .._data.labels import (
    label_array,
    label_list,
    read_every_label,
    read_present_targets,
    sorted_classes,
)
from .._rules import check_count, integer
from ._sources import is_whole_data_set
from ._stream import BatchStream
from ._targets import as_indicators, read_targets, target_names


class _JoinedStream(BatchStream):
    """A stream that stores all its rows, in order."""

    def __init__(self, X: Any, y: np.ndarray, has_classes: bool, batch_size: int) -> None:
        self._X, self._y, self._batch_size = X, y, batch_size
        self.classes = sorted_classes(label_list(np.unique(y))) if has_classes else np.array([])
        self.n_samples = len(y)
        if y.ndim == 2:
            self._target_in_words = f"{y.shape[1]} targets"

    def __len__(self) -> int:
        return -(-self.n_samples // self._batch_size)

    def __iter__(self) -> Iterator[tuple[Any, np.ndarray]]:
        for rows in self._draw_rows():
            yield take_rows(self._X, rows), self._y[rows]

    @property
    def shares(self) -> np.ndarray:  # type: ignore[override]
        if not len(self.classes):
            return np.empty((len(self), 0))
        codes, n_classes = np.searchsorted(self.classes, self._y), len(self.classes)
        return np.array(
            [
                np.bincount(codes[rows], minlength=n_classes) / len(rows)
                for rows in self._draw_rows()
            ]
        )

    def _draw_rows(self) -> Iterator[np.ndarray]:
        for start in range(0, self.n_samples, self._batch_size):
            yield np.arange(start, min(start + self._batch_size, self.n_samples))


def make_joined_stream(
    streams: Any,
    *,
    drifts: Any,
    n_samples: int,
    width: int = 0,
    batch_size: int = 100,
    random_state: Any = None,
) -> BatchStream:
    """Join streams so that each takes over at a known row, abruptly or gradually.

    Every stream is read from its start, in its own order. All the rows are read in this call, and
    are kept in memory.

    Parameters
    ----------
    streams : list
        Each is a pair ``(X, y)``, or an iterable of such batches or of ``(dict, label)`` rows, as
        river's data sets and generators are. All have the same form and columns. ``y`` may hold
        several targets a row.
    drifts : list of int
        The rows, counted from 0, at which the second and each later stream begin to take over.
    n_samples : int
        The length of the joined stream.
    width : int, default=0
        For this many rows from a drift, the two streams are mixed: the chance of a row from the
        new one rises evenly from 0 to 1.
    batch_size : int, default=100
        The most rows in a batch.
    random_state : int, RandomState instance or None, default=None
        Fixes the mixing.

    Returns
    -------
    BatchStream
        The batches, with the attribute ``drifts``. If the target has fractional values, it is taken
        as numeric, and ``classes`` is empty.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> X, y = load_digits(return_X_y=True)
    >>> make_joined_stream([(X, y), (X, 9 - y)], drifts=[1000], n_samples=2000, width=200)
    <BatchStream of 20 batches, 2000 rows, 10 classes>
    """
    check_count(n_samples, "n_samples", 1)
    check_count(width, "width", 0)
    check_count(batch_size, "batch_size", 1)
    drifts = check_drifts(drifts, n_samples)
    if not isinstance(streams, list | tuple) or len(streams) != len(drifts) + 1:
        raise ValueError(f"streams must be a list of {len(drifts) + 1}: one more than drifts.")
    room = min(stop - start for start, stop in pairwise([*drifts, n_samples]))
    if width > room:
        raise ValueError(
            f"width must be at most {room}, for a change to end before the next or the stream does."
        )
    chance = check_random_state(random_state).random_sample(n_samples)
    sources = np.zeros(n_samples, int)
    for drift in drifts:
        sources += chance < (np.arange(n_samples) - drift + 1) / (width + 1)
    parts = [
        part
        for number, stream in enumerate(streams)
        for part in _first_rows(stream, int(np.sum(sources == number)), number)
    ]
    y, has_classes = _join_targets([y for _, y in parts])
    order = np.argsort(np.argsort(sources, kind="stable"))
    X = take_rows(join_rows([X for X, _ in parts]), order)
    joined = _JoinedStream(X, y[order], has_classes, batch_size)
    joined.drifts = drifts
    return joined


def check_drifts(drifts: Any, n_samples: int) -> tuple[int, ...]:
    rows = list(drifts) if isinstance(drifts, Iterable) else []
    allowed = all(map(integer(1, n_samples - 1).allows, rows))
    if not rows or not allowed or rows != sorted(set(rows)):
        raise ValueError(
            f"drifts must be a list of increasing rows from 1 to {n_samples - 1}, got {drifts!r}."
        )
    return tuple(map(int, rows))


def _first_rows(stream: Any, n_rows: int, number: int) -> list[tuple[Any, list[Any]]]:
    parts: list[tuple[Any, list[Any]]] = []
    batches = iter([stream] if is_whole_data_set(stream) else stream)
    n_read = 0
    while n_read < n_rows:
        batch = next(batches, None)
        if batch is None:
            raise ValueError(
                f"streams[{number}] ended after {n_read} rows, but {n_rows} are needed. Move the "
                "drifts, or lower n_samples."
            )
        if not isinstance(batch, tuple | list) or len(batch) != 2:
            raise TypeError(f"streams[{number}] must be a pair (X, y), or yield such pairs.")
        X, y = as_rows(batch[0]), [batch[1]] if isinstance(batch[0], Mapping) else batch[1]
        if names := target_names(y):  # as dicts, so that the streams' targets are matched by name
            y = [dict(zip(names, row, strict=True)) for row in read_targets(y, names).tolist()]
        y = y.to_pylist() if hasattr(y, "to_pylist") else list(y)
        check_same_length(X, y)
        wanted = slice(n_rows - n_read)
        # Copied, because a reader may reuse its buffer.
        parts.append((copy.deepcopy(take_rows(X, wanted)), y[wanted]))
        n_read += count_rows(parts[-1][0])
    return parts


def _join_targets(parts: list[list[Any]]) -> tuple[np.ndarray, bool]:
    """All the labels or numbers, and whether they are labels."""
    values = [value for part in parts for value in part]
    if names := target_names(values):
        table = read_targets(values, names)
        return as_indicators(table) if np.isin(table, (0, 1)).all() else table, False
    if not any(isinstance(value, float | np.floating) and value % 1 > 0 for value in values):
        return label_array(label_list(read_every_label(values))), True
    targets, present = read_present_targets(values)
    if not present.all():
        raise ValueError("A row has no target; drop such rows first.")
    return targets, False
