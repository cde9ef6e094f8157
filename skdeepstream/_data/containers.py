"""Count and pick the rows of arrays, sparse matrices, data frames and lists of texts or dicts."""

from collections.abc import Mapping
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse


def to_host(value: Any) -> Any:
    """A CuPy array as a NumPy one, and anything else as it is."""
    on_gpu = hasattr(value, "__cuda_array_interface__") and hasattr(value, "get")
    return value.get() if on_gpu else value


def is_missing(value: Any) -> bool:
    """Whether one value is None, NaN, NaT, pandas' NA or masked."""
    if value is None or value is np.ma.masked or type(value).__name__ == "NAType":
        return True
    return not isinstance(value, np.ndarray) and bool(value != value)


def stack_masked(rows: Any) -> Any:
    """A list that holds masked rows as one masked array, because ``np.asarray`` drops masks."""
    if isinstance(rows, list | tuple) and any(
        isinstance(row, np.ma.MaskedArray) and row.ndim for row in rows
    ):
        return np.ma.stack(rows)
    return rows


def as_weights(sample_weight: Any) -> np.ndarray:
    """Weights as floats, with NaN for a masked one."""
    if isinstance(sample_weight, np.ma.MaskedArray):
        return np.ma.filled(sample_weight.astype(np.float64), np.nan)
    return np.asarray(sample_weight, dtype=np.float64)


def is_arrow(X: Any) -> bool:
    return type(X).__module__.startswith("pyarrow") and hasattr(X, "column_names")


def column_names(X: Any) -> list[Any] | None:
    """The names of a data frame's columns; None for anything else."""
    if is_arrow(X):
        return X.column_names  # its `columns` are the values
    return list(X.columns) if hasattr(X, "columns") else None


def unwrapped(X: Any) -> Any:
    """The frame inside a narwhals frame, a record array's rows as dicts, or else ``X``."""
    if isinstance(X, np.ndarray):
        if X.dtype.names is None or X.ndim != 1:
            return X
        return [dict(zip(X.dtype.names, record, strict=True)) for record in X]
    if type(X).__module__.startswith("narwhals"):
        X = nw.to_native(X, pass_through=True)
    if hasattr(type(X), "collect"):
        raise TypeError(
            f"X is a {type(X).__name__}, whose rows are not computed yet. Pass X.collect(), or "
            "one collected slice after another."
        )
    return X


def as_rows(X: Any) -> Any:
    """Return X in a form whose rows can be picked by position."""
    X = unwrapped(X)
    if sparse.issparse(X):
        return X.tocsr()
    if isinstance(X, Mapping):
        if X and all(isinstance(value, list) or np.ndim(value) for value in X.values()):
            raise TypeError("A dict is one row, but this one holds columns. Make it a data frame.")
        return [X]
    if is_arrow(X):
        import pyarrow

        return X if isinstance(X, pyarrow.Table) else pyarrow.Table.from_batches([X])
    X = stack_masked(X)
    if isinstance(X, tuple):
        return list(X)
    if not isinstance(X, list) and not hasattr(X, "shape") and hasattr(X, "__array__"):
        X = np.asarray(X)
    if not isinstance(X, list) and len(getattr(X, "shape", ())) == 0:
        raise TypeError(
            "X must be an array, a sparse matrix, a data frame or a list of rows, "
            f"got {type(X).__name__}."
        )
    return X


def count_rows(X: Any) -> int:
    return len(X) if isinstance(X, list) else X.shape[0]


def check_same_length(X: Any, y: Any) -> None:
    if count_rows(X) != len(y):
        raise ValueError(f"X has {count_rows(X)} rows but y has {len(y)} labels; they must match.")


def take_rows(X: Any, rows: slice | np.ndarray) -> Any:
    """Pick rows by a slice or by an array of positions, whatever a frame's index says."""
    if hasattr(X, "iloc"):
        return X.iloc[rows]
    if isinstance(X, list) and not isinstance(rows, slice):
        return [X[row] for row in rows]
    if is_arrow(X) and not isinstance(rows, slice):
        return X.take(rows)
    return X[rows]
