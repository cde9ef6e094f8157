"""Frames, dicts, arrays and lists, taken apart into columns."""

import reprlib
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple, TypeAlias

import narwhals.stable.v2 as nw
import numpy as np

from .clocks import clock_of
from .containers import as_rows, column_names, is_arrow, is_missing, stack_masked
from .rows import TIME
from .schema import Schema
from .strings import LARGEST_EXACT_FLOAT

# An array of numbers, dates or durations, or else a list or tuple of any cells.
Column: TypeAlias = Any
_FEW_ROWS = 200  # in a pandas frame that is converted whole, and not column by column


class Table(NamedTuple):
    """At least one column, of at least one row."""

    columns: Sequence[Column] | np.ndarray
    categorical: Sequence[int] = ()  # the columns whose dtype says so
    clocks: Mapping[int, str | None] = {}  # of the arrays of times, which themselves are in UTC


def cells_of(column: Column) -> Any:
    is_numbers = type(column) is np.ndarray and column.dtype.kind not in "mM"
    return column.tolist() if is_numbers else column  # it would make integers of some dates


def has_long_ids(array: np.ndarray) -> bool:
    """Whether it holds integers that floats would round."""
    is_wide = array.dtype.kind in "iu" and array.itemsize == 8 and array.size > 0
    return is_wide and max(int(array.max()), -int(array.min())) > LARGEST_EXACT_FLOAT


def frame_library(X: Any) -> str | None:
    if hasattr(X, "iloc"):
        return "pandas" if X.ndim == 2 else None
    if hasattr(X, "get_columns"):
        return "polars"
    return "pyarrow" if is_arrow(X) else None


def frame_names(frame: Any) -> Any:
    # Iterating over pandas' names is many times slower than converting them.
    return frame.columns.tolist() if hasattr(frame, "iloc") else column_names(frame)


def as_records(X: Any) -> Sequence[Mapping] | None:
    """A dict, or a list of dicts, as a list of them; None for anything else."""
    if isinstance(X, list | tuple):
        return X if X and all(isinstance(row, Mapping) for row in X) else None
    return [X] if isinstance(X, Mapping) and not hasattr(X, "shape") else None  # not a DOK matrix


def record_names(records: Sequence[Mapping]) -> list[str]:
    """Every key, in order of appearance."""
    names = list(dict.fromkeys(name for record in records for name in record))
    if not names or not all(isinstance(name, str) for name in names):
        raise ValueError(
            f"The keys of a dict name its columns, but X has the keys {reprlib.repr(names)}. "
            "Use one or more keys, all of them strings."
        )
    return [str(name) for name in names]


def records_table(records: Sequence[Mapping], schema: Schema) -> Table:
    """An absent key is a missing value."""
    if schema.names is None:
        raise ValueError(
            "X is a dict, but the model was fitted without feature names, so the keys match no "
            "column. Pass a list of rows, or fit on dicts or a data frame."
        )
    if not all(map(schema._known.issuperset, records)):
        unknown = {key: None for record in records for key in record if key not in schema._known}
        raise ValueError(
            f"X has the keys {reprlib.repr(list(unknown))}, unseen at fit time. Leave them out, or "
            "set column_changes='adapt' to learn them."
        )
    return Table(list(zip(*[map(record.get, schema.names) for record in records], strict=True)))


def few_rows(X: Any, schema: Schema) -> Table | np.ndarray | None:
    """A dict or a short frame that has the schema's columns, taken apart quickly.

    The result is a matrix if the frame and the schema hold only numbers.
    """
    if schema.names is None or schema.hashed:
        return None
    if type(X) is list and len(X) == 1:
        X = X[0] if type(X[0]) is dict else None
    if type(X) is dict:
        return Table([*zip(map(X.get, schema.names))]) if schema._known.issuperset(X) else None
    library = frame_library(X)
    # pandas is slow to give out a column, but also to make an object of each time.
    most = _FEW_ROWS if library == "pandas" and TIME not in schema._kind_list else 1
    if library is None or not 0 < len(X) <= most or frame_names(X) != schema.names:
        return None
    try:
        if library == "polars":
            return Table([*zip(X.row(0))])
        if library == "pyarrow":
            return Table([column.to_pylist() for column in X.columns])
        if schema._all_numbers and len(X) > 1 and _are_plain_numbers(_dtypes(X)):
            return X.to_numpy(np.float64)
        return Table(X.to_numpy(object).T.tolist())
    except (ValueError, OverflowError):  # a year that only an array can hold
        return None


def table_of(X: Any, even_numbers: bool) -> Table | None:
    """The columns of a frame, an array or a list of rows.

    None if ``X`` is no such table, is sparse, or holds only numbers that floats can hold (unless
    ``even_numbers``).
    """
    library = frame_library(X)
    if library is None:
        return _array_table(X, even_numbers)
    if 0 in X.shape:
        return None
    if library == "pandas":
        dtypes = _dtypes(X)
        if all(map(is_sparse_dtype, dtypes)):
            return None
        if not even_numbers and _are_plain_numbers(dtypes):
            is_exact = all(dtype.kind in "bf" or dtype.itemsize < 8 for dtype in dtypes)
            if is_exact or not (np.abs(X.to_numpy(np.float64)) >= LARGEST_EXACT_FLOAT).any():
                return None
    return frame_table(X)


def _dtypes(frame: Any) -> set[Any]:
    return set(frame.dtypes.to_numpy())


def _are_plain_numbers(dtypes: set[Any]) -> bool:
    return all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in dtypes)


def frame_table(frame: Any) -> Table:
    """The columns of a frame that is not empty, whatever they hold."""
    if frame_library(frame) == "pandas":
        parts = [_pandas_column(series) for _, series in frame.items()]
    else:
        columns = nw.from_native(as_rows(frame), eager_only=True).iter_columns()
        parts = list(map(_narwhals_column, columns))
    return Table(
        [column for column, _, _ in parts],
        [index for index, (_, is_category, _) in enumerate(parts) if is_category],
        {index: clock for index, (_, _, clock) in enumerate(parts) if clock},
    )


def is_sparse_dtype(dtype: Any) -> bool:
    """Whether a pandas column holds numbers as a sparse matrix does."""
    fill = getattr(dtype, "fill_value", None)
    return dtype.kind in "biuf" and not is_missing(fill) and fill == 0


def _pandas_column(series: Any) -> tuple[Column, bool, str | None]:
    """The column, whether it has a category dtype, and its clock."""
    dtype = series.dtype
    if isinstance(dtype, np.dtype):
        return _array_column(series.to_numpy()), False, None
    array, is_category = series.array, dtype.name.startswith(("category", "dictionary"))
    if dtype.kind == "M" and hasattr(dtype, "tz"):
        present = array[~array.isna()]
        return np.asarray(array, dtype.base), False, clock_of(present[0]) if len(present) else None
    if getattr(dtype, "storage", None) == "pyarrow":
        if dtype.kind in "mM":
            return _narwhals_column(nw.from_native(array.__arrow_array__(), series_only=True))
        return array.__arrow_array__().to_pylist(), is_category, None
    # Never through floats, which would round long ids.
    return np.asarray(array.astype(object)).tolist(), is_category, None


def _narwhals_column(series: Any) -> tuple[Column, bool, str | None]:
    dtype = series.dtype
    if dtype in (nw.Datetime, nw.Date, nw.Duration):
        return series.to_numpy(), False, getattr(dtype, "time_zone", None)
    fits_numpy = dtype.is_integer() and dtype not in (nw.Int128, nw.UInt128)
    if dtype.is_float() or (fits_numpy and not series.null_count()):
        return series.to_numpy(), False, None
    return series.to_list(), dtype in (nw.Categorical, nw.Enum), None


def _array_table(X: Any, even_numbers: bool) -> Table | None:
    X = stack_masked(X)
    if isinstance(X, list | tuple):
        return _list_table(X, even_numbers)
    if not isinstance(X, np.ndarray) or X.ndim != 2 or not X.size:
        return None
    if X.dtype.kind not in (
        "OSUTmMbiuf" if even_numbers or has_long_ids(X.view(np.ndarray)) else "OSUTmM"
    ):
        return None
    columns = [_array_column(column) for column in np.asarray(X).T]
    if np.ma.is_masked(X):
        columns = [
            [None if hidden else cell for cell, hidden in zip(column, mask, strict=True)]
            for column, mask in zip(columns, np.ma.getmaskarray(X).T, strict=True)
        ]
    return Table(columns)


def _list_table(rows: Sequence[Any], even_numbers: bool) -> Table | None:
    """Not by NumPy, which would round long ids, and pad every cell to the longest string."""
    if not all(isinstance(row, list | tuple) or getattr(row, "ndim", 0) == 1 for row in rows):
        return None
    if len(lengths := set(map(len, rows))) > 1:
        raise ValueError(
            f"X is inhomogeneous: its rows have from {min(lengths)} to {max(lengths)} cells. "
            "Give every row one cell a column, with None for a missing value."
        )
    if all(type(row) is np.ndarray and row.dtype == rows[0].dtype for row in rows):
        return _array_table(np.array(rows), even_numbers)
    if not even_numbers and set(map(type, chain.from_iterable(rows))) <= {float, bool}:
        return None
    return Table(list(zip(*rows, strict=True)))


def _array_column(array: np.ndarray) -> Column:
    return array if array.dtype.kind in "biufmM" else array.tolist()
