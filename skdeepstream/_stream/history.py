"""The record of a model's most recent chunks."""

from typing import Any

import numpy as np

from .._state.parts import Part


class History(Part, kind="history"):
    """Equal-length columns, one entry a chunk. Immutable, so that undoing a chunk is free."""

    def __init__(self, columns: dict[str, np.ndarray]) -> None:
        self.columns = columns

    @classmethod
    def empty(cls, dtypes: dict[str, Any]) -> "History":
        return cls({name: np.empty(0, dtype) for name, dtype in dtypes.items()})

    def appended(self, entry: dict[str, Any], limit: int) -> "History":
        """This history with ``entry`` at its end, cut to the last ``limit`` entries."""
        return History(
            {
                name: np.concatenate([column, np.array([entry[name]], column.dtype)])[-limit:]
                for name, column in self.columns.items()
            }
        )
