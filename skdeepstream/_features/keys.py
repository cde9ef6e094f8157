"""Which of a row's cells are learned as categories, and the key of each."""

import numpy as np

from .._data.rows import COLUMN_BITS
from .._state.parts import Part
from . import calendar

# What a source reads of its column. From CALENDAR on come the parts of a time, in turn.
NAME, NUMBER, CALENDAR = range(3)
_MIXER = np.uint64(0x9E3779B97F4A7C15)  # odd, with its bits well spread
_KEY_BITS = np.int64(2**63 - 2**COLUMN_BITS)


class Sources(Part, kind="key_sources"):
    """Each source gives a row one key: a category, a number that repeats, or a part of a time.

    Sources are only ever added, at the end.
    """

    axes = {"columns": ("source",), "reads": ("source",)}

    def __init__(self) -> None:
        self.columns, self.reads = np.zeros((2, 0), np.int64)
        self.rebuild()

    def rebuild(self) -> None:
        self._numbers = np.flatnonzero(self.reads == NUMBER)
        self._times = np.flatnonzero(self.reads >= CALENDAR)

    def __len__(self) -> int:
        return len(self.columns)

    def add(self, columns: np.ndarray, read: int) -> None:
        """Those of these sources that it lacks."""
        columns = np.setdiff1d(columns, self.columns[self.reads == read])
        self.columns = np.append(self.columns, columns)
        self.reads = np.append(self.reads, np.full(len(columns), read))
        self.rebuild()

    def keys(self, values: np.ndarray) -> np.ndarray:
        """Of shape (rows, sources). The lowest bits of a key are its column."""
        cells = values.take(self.columns, axis=1).astype(np.float64, copy=False)
        if len(self._numbers):
            # A number is the same category in float32 as in float64, and -0.0 the same as 0.0.
            # But a whole number may be a long id, of which every digit counts.
            numbers = cells[:, self._numbers]
            rounded = np.where(numbers == np.floor(numbers), numbers, numbers.astype(np.float32))
            cells[:, self._numbers] = rounded + 0.0
        if len(self._times):
            parts = self.reads[self._times] - CALENDAR
            cells[:, self._times] = calendar.part(cells[:, self._times], parts)
        cells[cells != cells] = np.inf  # missing is a category, but NaN has many bit patterns
        bits = cells.view(np.uint64)
        return ((bits ^ (bits >> np.uint64(32))) * _MIXER).view(np.int64) & _KEY_BITS | self.columns
