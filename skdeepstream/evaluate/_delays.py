"""When each label arrives: after so many rows, or at a time that a column gives."""

import math
from collections.abc import Iterator
from itertools import chain, pairwise
from typing import Any, NamedTuple

import numpy as np

from .._data.cells import as_number_or_seconds, read_cell
from .._data.clocks import array_seconds
from .._data.containers import column_names
from .._data.strings import Form
from .._rules import check_count
from ..temporal._timeout import column_of
from ._batch import Batch
from ._stream import split_off_column


class TimeColumns(NamedTuple):
    row: str  # when the row is predicted
    label: str  # when its label arrives


class Timed(NamedTuple):
    """A batch with the moments at which its labels arrive. A moment is a row count or a time."""

    batch: Batch
    due: list[float]  # the moment at which each label arrives; NaN if it never does
    until: float  # the last moment at which a label is in time for the next batch


Delay = int | np.ndarray | TimeColumns


def read_delay(delay: Any, time: Any) -> Delay:
    """Check ``delay``, which is one number, a number for each row, or the name of a column."""
    if isinstance(delay, str) or time is not None:
        if not (isinstance(delay, str) and isinstance(time, str)) or delay == time:
            raise ValueError(
                "For labels that arrive by the clock, delay names the column of their times of "
                "arrival, and time names the column of the rows' own times. Pass both names, or "
                "only a delay in rows."
            )
        return TimeColumns(time, delay)
    if np.ndim(delay) == 0:
        check_count(delay, "delay", 0)
        return int(delay)
    delays = np.asarray(delay)
    is_vector = delays.ndim == 1 and delays.dtype.kind in "iuf" and not np.ma.is_masked(delay)
    if not (is_vector and ((delays >= 0) & (delays < 2**62) & (delays == delays.round())).all()):
        raise ValueError(
            "delay must hold a whole number of rows, at least 0, for each row, or be the name of "
            "a column of times. For a label that never arrives, put None or NaN in y."
        )
    return delays.astype(np.int64)


def is_late(delay: Delay) -> bool:
    return isinstance(delay, TimeColumns) or bool(np.any(delay))


def timed(batches: Iterator[Batch], delay: Delay, max_samples: int | None) -> Iterator[Timed]:
    if isinstance(delay, TimeColumns):
        return _by_times(batches, delay)
    return _by_rows(batches, delay, max_samples)


def _by_rows(
    batches: Iterator[Batch], delay: int | np.ndarray, max_samples: int | None
) -> Iterator[Timed]:
    n_seen = 0
    for batch in batches:
        start, n_seen = n_seen, n_seen + len(batch.y)
        delays = [delay] * len(batch.y) if isinstance(delay, int) else delay[start:n_seen].tolist()
        if len(delays) < len(batch.y):
            raise ValueError(f"delay has {np.size(delay)} values, but X has more rows.")
        yield Timed(batch, [row + own for row, own in enumerate(delays, start + 1)], n_seen)
    if not isinstance(delay, int) and n_seen not in (len(delay), max_samples):
        raise ValueError(f"delay has {len(delay)} values, but X had {n_seen} rows.")


def _by_times(batches: Iterator[Batch], columns: TimeColumns) -> Iterator[Timed]:
    """Time the batches by columns. It reads one batch ahead, to know when that one begins."""
    read = ((batch, *_read_times(batch.X, columns)) for batch in batches)
    for this, following in pairwise(chain(read, [None])):
        assert this is not None
        batch, _, due = this
        until = math.inf if following is None else following[1]
        yield Timed(without_arrivals(batch, columns), due, until)


def without_arrivals(batch: Batch, delay: Delay) -> Batch:
    """Drop the column of the labels' arrival times, which would often leak the label."""
    if not isinstance(delay, TimeColumns):
        return batch
    names = column_names(batch.X)
    if names is not None and delay.label not in names:
        return batch
    return batch._replace(X=split_off_column(batch.X, delay.label)[0])


def _read_times(X: Any, columns: TimeColumns) -> tuple[float, list[float]]:
    """The time of the earliest row, and that of each label."""
    times, row_forms = _moments(column_of(X, columns.row, "time"), columns.row)
    if isinstance(X, list) and isinstance(X[0], dict):  # a key may be absent from a whole batch
        cells = [row.get(columns.label) for row in X]
    else:
        cells = column_of(X, columns.label, "delay")
    due, label_forms = _moments(cells, columns.label)
    if any(map(math.isnan, times)):
        raise ValueError(f"A row has no time in column {columns.row!r}. Fill it in, or drop it.")
    if len(row_forms | label_forms) > 1 or any(map(float.__lt__, due, times)):
        raise ValueError(
            f"Column {columns.label!r} must hold the time at which each label arrives, no earlier "
            f"than its row's {columns.row!r}, and of the same type. If it holds how long a label "
            "takes, add the two columns."
        )
    return min(times), due


def _moments(cells: Any, name: str) -> tuple[list[float], set[bool]]:
    """The cells as numbers or seconds, and a set with True for dates and False for numbers."""
    if isinstance(cells, np.ndarray) and cells.dtype.kind == "M":
        return array_seconds(cells).tolist(), {True}
    try:
        forms = {read_cell(cell)[0] for cell in cells} - {Form.GAP}
        return list(map(as_number_or_seconds, cells)), {form is Form.TIME for form in forms}
    except ValueError as error:
        raise ValueError(f"Column {name!r} must hold times or numbers, and no text.") from error
