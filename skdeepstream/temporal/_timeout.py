"""Reading a timeout, and the column of times by which it runs."""

import math
import reprlib
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .._data.cells import as_number, as_time, meaning
from .._data.clocks import array_seconds
from .._data.containers import as_rows, column_names, count_rows, take_rows, to_host
from .._data.tables import as_records, frame_library, frame_table, table_of
from ._durations import Duration, read_duration


class Timeout(NamedTuple):
    """Times are seconds since 1970 or, if the timeout is a plain number, the column's numbers."""

    column: str | int
    duration: Duration
    is_number: bool

    @classmethod
    def read(cls, column: str | int, timeout: Any) -> "Timeout":
        column = column if isinstance(column, str) else int(column)
        is_number = isinstance(timeout, Real) and not isinstance(timeout, bool | np.timedelta64)
        if is_number and 0 < timeout < math.inf:
            return cls(column, Duration(float(timeout)), True)
        return cls(column, read_duration(timeout, "timeout"), False)

    def cutoff(self, now: float) -> float:
        """The latest time of a row that is overdue."""
        return float(self.duration.before(np.array([now]))[0])

    def times_of(self, X: Any) -> list[float]:
        return self.times(column_of(X, self.column, "time"), f"column {self.column!r}")

    def times(self, cells: Any, source: str) -> list[float]:
        if isinstance(cells, np.ndarray) and cells.dtype.kind == "M" and not self.is_number:
            times = array_seconds(cells).tolist()
        else:
            times = [self._time(cell, source) for cell in cells]
        if not all(map(math.isfinite, times)):
            raise ValueError(
                f"Row {np.isfinite(times).argmin()} has no time in {source}, so it could never "
                "time out. Fill it in, or leave the row out."
            )
        return times

    def _time(self, cell: Any, source: str) -> float:
        try:
            if not self.is_number:
                return as_time(cell)
            if isinstance(meaning(cell), Real | str | None):
                return as_number(cell)
        except (ValueError, OverflowError):
            pass
        raise ValueError(
            f"{reprlib.repr(cell)} in {source} is not a {'number' if self.is_number else 'time'}. "
            "A timeout such as '24h' needs dates, and one that is a plain number needs numbers."
        )


def time_column_of(timeout: Timeout | None) -> list[Any]:
    """Its column, and whether that holds plain numbers. Neither may change while rows wait."""
    return [] if timeout is None else [timeout.column, timeout.is_number]


def column_of(X: Any, column: str | int, parameter: str) -> Any:
    """The cells of one column, which is given by its name or its index."""
    rows = as_rows(to_host(X))
    if not count_rows(rows):
        return []
    if (records := as_records(rows)) is not None:
        if any(column in record for record in records):
            return [record.get(column) for record in records]
    elif library := frame_library(rows):
        names = column_names(rows) or []
        if column in names or (isinstance(column, int) and column < len(names)):
            place = names.index(column) if column in names else int(column)
            one = rows.iloc[:, [place]] if library == "pandas" else rows.select([names[place]])
            return frame_table(one).columns[0]
    elif isinstance(column, int) and column < np.shape(take_rows(rows, slice(1)))[-1]:
        if sparse.issparse(rows):
            return rows[:, [column]].toarray().ravel()
        if (table := table_of(rows, even_numbers=True)) is not None:
            return table.columns[column]
    raise ValueError(
        f"X has no column {column!r}. Set `{parameter}` to the name of the column of times, or to "
        "its index in an array. Call reset_index() if that column is the frame's index."
    )
