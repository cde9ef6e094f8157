"""Frames, dicts, arrays and lists, taken apart into columns."""

import reprlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import narwhals.stable.v2 as nw
import numpy as np

from .containers import as_rows, column_names, is_arrow, stack_masked
from .schema import Schema

# An array of numbers, dates or durations, or else a list or tuple of any cells.
Column: TypeAlias = Any


class Table(NamedTuple):
    """At least one column, of at least one row."""

    columns: Sequence[Column] | np.ndarray
    categorical: Sequence[int] = ()  # the columns whose dtype says so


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


def single_row(X: Any, schema: Schema) -> Iterable[Any] | None:
    """The cells of a dict or a one-row frame that has the schema's columns; otherwise None."""
    if schema.names is None or schema.hashed:
        return None
    if type(X) is list and len(X) == 1:
        X = X[0] if type(X[0]) is dict else None
    if type(X) is dict:
        return map(X.get, schema.names) if schema._known.issuperset(X) else None
    library = frame_library(X)
    if library is None or len(X) != 1 or frame_names(X) != schema.names:
        return None
    if library == "pandas":
        return _pandas_cells(X)
    return X.row(0) if library == "polars" else (column[0].as_py() for column in X.columns)


def table_of(X: Any, even_numbers: bool) -> Table | None:
    """The columns of a frame, an array or a list of rows.

    None if ``X`` is no such table, is sparse, or holds only numbers (unless ``even_numbers``).
    """
    library = frame_library(X)
    if library is None:
        return _array_table(X, even_numbers)
    if 0 in X.shape:
        return None
    if library != "pandas":
        return frame_table(X)
    if not even_numbers and all(dtype.kind in "biuf" for dtype in set(X.dtypes)):
        return None
    arrays = _pandas_arrays(X)
    if all(is_sparse_dtype(array.dtype) for array in arrays):
        return None
    return _pandas_table(arrays)


def frame_table(frame: Any) -> Table:
    """The columns of a frame that is not empty, whatever they hold."""
    if frame_library(frame) == "pandas":
        return _pandas_table(_pandas_arrays(frame))
    return _narwhals_table(nw.from_native(as_rows(frame), eager_only=True))


def _pandas_table(arrays: list[Any]) -> Table:
    return Table(
        [_pandas_column(array) for array in arrays],
        [i for i, array in enumerate(arrays) if _is_pandas_category(array.dtype)],
    )


def _pandas_cells(row: Any) -> list[Any]:
    # Several columns in one block share a NumPy dtype, and come at once.
    is_block = getattr(getattr(row, "_mgr", None), "is_single_block", False) and row.shape[1] > 1
    if is_block and (block := row.to_numpy()).dtype.kind in "iuf":
        return block[0].tolist()
    return [array[0] for array in _pandas_arrays(row)]


def _pandas_arrays(frame: Any) -> list[Any]:
    # Making a Series of each column, the public way, takes longer than predicting a row does.
    if hasattr(frame, "_iter_column_arrays"):
        return list(frame._iter_column_arrays())
    return [column.array for _, column in frame.items()]


def is_sparse_dtype(dtype: Any) -> bool:
    """Whether a pandas column holds numbers as a sparse matrix does."""
    return dtype.kind in "biuf" and getattr(dtype, "fill_value", None) == 0


def _is_pandas_category(dtype: Any) -> bool:
    return not isinstance(dtype, np.dtype) and dtype.name.startswith(("category", "dictionary"))


def _pandas_column(array: Any) -> Column:
    if type(array) is np.ndarray:
        return _array_column(array)
    dtype = array.dtype
    if isinstance(dtype, np.dtype) or (dtype.kind in "mM" and hasattr(dtype, "tz")):
        return np.asarray(array, dtype.base)  # in UTC
    if getattr(dtype, "storage", None) == "pyarrow":
        return array.__arrow_array__().to_pylist()
    return array.astype(object).tolist()  # never through floats, which would round long ids


def _narwhals_table(frame: Any) -> Table:
    columns, categorical = [], []
    for index, column in enumerate(frame.iter_columns()):
        dtype = column.dtype
        if dtype in (nw.Categorical, nw.Enum):
            categorical.append(index)
        exact = dtype.is_float() or (dtype.is_integer() and not column.null_count())
        as_array = exact or dtype in (nw.Datetime, nw.Duration)
        columns.append(_array_column(column.to_numpy()) if as_array else column.to_list())
    return Table(columns, categorical)


def _array_table(X: Any, even_numbers: bool) -> Table | None:
    X = stack_masked(X)
    if isinstance(X, list | tuple):
        array = np.asarray(X)
        if array.dtype.kind in "biuf" and not even_numbers:
            return None
        # One type for all would turn numbers into strings, and round long ids.
        X = array if array.dtype.kind in "mMc" else np.array(X, object)
    if not isinstance(X, np.ndarray) or X.ndim != 2 or not X.size:
        return None
    if X.dtype.kind not in ("OSUTmMbiuf" if even_numbers else "OSUTmM"):
        return None
    columns = [_array_column(column) for column in np.asarray(X).T]
    if np.ma.is_masked(X):
        columns = [
            [None if hidden else cell for cell, hidden in zip(column, mask, strict=True)]
            for column, mask in zip(columns, np.ma.getmaskarray(X).T, strict=True)
        ]
    return Table(columns)


def _array_column(array: np.ndarray) -> Column:
    return array if array.dtype.kind in "biufmM" else array.tolist()
