"""Columns that can be kept, joined and saved, whichever container they came in.

A column is an array of floats, of naive times, or of strings and None. Strings lose nothing,
because the regressor reads a number or a time in a string as that number or time.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import narwhals.stable.v2 as nw
import numpy as np

from .._data.cells import meaning, read_cell
from .._data.clocks import array_seconds, naive_times, wall_seconds
from .._data.refusals import INFINITY, refuse_first_bad_cell
from .._data.rows import CATEGORY
from .._data.strings import LARGEST_EXACT_FLOAT, Form
from .._data.tables import Column, cells_of, has_long_ids
from ._lags import LAG_NAMES

Columns: TypeAlias = dict[str, np.ndarray]


def read_cells(
    column: Column, read: Callable[[Any], Any], kind: int, name: str, cure: str = ""
) -> list[Any]:
    cells = cells_of(column)
    try:
        return list(map(read, cells))
    except (ValueError, OverflowError):
        refuse_first_bad_cell(cells, read, kind, name, cure)
        raise


def plain_column(column: Column, name: str, is_categorical: bool, clock: str | None) -> np.ndarray:
    if isinstance(column, np.ndarray) and column.dtype.kind == "M":
        times = array_seconds(column)
        return naive_times(wall_seconds(times, clock) if clock else times)
    if isinstance(column, np.ndarray) and not has_long_ids(column):
        numbers = array_seconds(column) if column.dtype.kind == "m" else column.astype(np.float64)
    else:
        cells = read_cells(column, _plain_cell, CATEGORY, name)
        if is_categorical or str in set(map(type, cells)):
            return _strings(cells)
        numbers = np.array(cells, np.float64)
    if np.isinf(numbers).any():
        raise ValueError(f"{INFINITY} It is in column {name!r}.")
    return numbers


def _plain_cell(cell: Any) -> str | float | None:
    value = meaning(cell)
    if value is None or isinstance(value, str | float):
        return value
    form, value = read_cell(value)
    return float(value) if form is Form.NUMBER else str(value)


def _strings(cells: Sequence[Any] | np.ndarray) -> np.ndarray:
    def string(cell: Any) -> str | None:
        if cell is None or cell != cell:
            return None
        is_whole = isinstance(cell, float) and cell % 1 == 0 and abs(cell) <= LARGEST_EXACT_FLOAT
        return str(int(cell) if is_whole else cell)

    return np.array(list(map(string, cells)), object)


def is_present(column: np.ndarray) -> np.ndarray:
    return column.astype(bool) if column.dtype == object else ~np.isnan(column)


def take(columns: Columns, rows: np.ndarray | slice) -> Columns:
    return {name: column[rows] for name, column in columns.items()}


def joined(parts: Sequence[Columns], lengths: Sequence[int]) -> Columns:
    """The parts' rows, end to end. The last part decides the order of the columns."""
    blanks, columns = [np.full(length, np.nan) for length in lengths], {}
    for name in dict.fromkeys(name for part in reversed(parts) for name in part):
        pieces = [part.get(name, blank) for part, blank in zip(parts, blanks, strict=True)]
        if len({piece.dtype for piece in pieces}) > 1:
            pieces = list(map(_strings, pieces))
        columns[name] = np.concatenate(pieces)
    return columns


def exported_columns(columns: Columns) -> dict[str, Any]:
    """Strings as lists, since only pickle can save an array of objects."""
    return {name: own.tolist() if own.dtype == object else own for name, own in columns.items()}


def restored_columns(saved: dict[str, Any]) -> Columns:
    return {name: np.array(own, getattr(own, "dtype", object)) for name, own in saved.items()}


def as_table(covariates: Columns, lags: np.ndarray, library: Any, categorical: list[str]) -> Any:
    """The regressor's ``X``: a frame of ``library``, or with None a list of dicts."""
    if library is None:
        names = [*covariates, *LAG_NAMES]
        rows = zip(*(column.tolist() for column in (*covariates.values(), *lags.T)), strict=True)
        return [dict(zip(names, row, strict=True)) for row in rows]
    table = nw.from_numpy(lags, list(LAG_NAMES), backend=library)
    if not covariates:
        return table.to_native()
    data: dict[str, Any] = dict(covariates)
    for name, column in covariates.items():
        if name in categorical or column.dtype == object:
            cells = (column if column.dtype == object else _strings(column)).tolist()
            data[name] = nw.new_series(name, cells, backend=library)
            if name in categorical and any(cells):
                data[name] = data[name].cast(nw.Categorical)
    return nw.concat([nw.from_dict(data, backend=library), table], how="horizontal").to_native()
