"""Settling a column's kind by its first values."""

from collections import Counter
from enum import Enum
from typing import Any

import numpy as np

from .cells import CellTypeError, Instant, meaning
from .rows import CATEGORY, NO_KIND, NUMBER, TIME
from .schema import Schema
from .tables import Column, Table

# Strings up to this share among numbers are taken for faulty numbers, so that reading refuses them.
_STRAY_SHARE = 0.2


def settled(schema: Schema, table: Table, chunk_size: int) -> Schema:
    """``schema``, with a kind for each column that has its first values in ``table``."""
    return schema.settled(
        {
            index: _column_kind(table.columns[index], index in table.categorical, chunk_size)
            for index in schema._unsettled
        }
    )


def _column_kind(column: Column, categorical: bool, chunk_size: int) -> int:
    if isinstance(column, np.ndarray):
        if np.isnan(column).all():
            return NO_KIND
        return TIME if column.dtype.kind == "M" else NUMBER
    # One chunk decides, as it would if each chunk came in a call of its own.
    for start in range(0, len(column), chunk_size):
        votes = Counter(map(_cell_kind, column[start : start + chunk_size]))
        n_values = votes[NUMBER] + votes[CATEGORY] + votes[TIME]
        if not n_values:
            continue
        if votes[TIME]:
            return TIME
        return CATEGORY if categorical or votes[CATEGORY] > _STRAY_SHARE * n_values else NUMBER
    return NO_KIND


def _cell_kind(cell: Any) -> int:
    try:
        value = meaning(cell)
    except CellTypeError:
        return CATEGORY  # reading refuses it, and names its column
    if value is None:
        return NO_KIND
    if isinstance(cell, Enum):
        return CATEGORY
    if isinstance(value, str):
        try:
            float(value)
        except ValueError:
            return CATEGORY
    return TIME if isinstance(value, Instant) else NUMBER
