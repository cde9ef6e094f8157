"""Which of a row's cells are learned as categories, and the key of each."""

import numpy as np

from .._data.rows import COLUMN_BITS
from .._kernels import HOST
from .._state.axes import NEW, places_in
from .._state.parts import Part
from . import calendar

# What a source reads of its column. From CALENDAR on come the parts of a time, in turn.
NAME, NUMBER, CALENDAR = range(3)
_MIXER = 0x9E3779B97F4A7C15  # odd, with its bits well spread


class Sources(Part, kind="key_sources"):
    """Each source gives a row one key: a category, a number that repeats, or a part of a time.

    Sources are only ever added, at the end.
    """

    axes = {"columns": ("source",), "reads": ("source",), "rounding": ("source",)}

    def __init__(self) -> None:
        self.columns, self.reads, self.rounding = np.zeros((3, 0), np.int64)
        self.rebuild()

    def rebuild(self) -> None:
        parts = calendar.PARTS.take(np.maximum(self.reads - CALENDAR, 0), axis=1)
        self._parts = parts * (self.reads >= CALENDAR)

    def __len__(self) -> int:
        return len(self.columns)

    def add(self, columns: np.ndarray, read: int) -> None:
        """Those of these sources that it lacks."""
        columns = columns[places_in(self.columns[self.reads == read], columns) == NEW]
        if not len(columns):
            return
        self.columns = np.append(self.columns, columns)
        self.reads = np.append(self.reads, np.full(len(columns), read))
        # A fraction is the same category in float32 as in float64. But a whole number may be a long
        # id, of which every digit counts.
        self.rounding = np.append(self.rounding, np.full(len(columns), int(read == NUMBER)))
        self.rebuild()

    def keys(self, values: np.ndarray) -> np.ndarray:
        """Of shape (rows, sources). The lowest bits of a key are its column. A missing cell
        has a key too."""
        return HOST.cell_keys(values, self.columns, self._parts, self.rounding, _MIXER, COLUMN_BITS)
