"""Noise that makes repeated rows differ."""

from typing import Any

import numpy as np
from scipy import sparse


def mask(X: Any, share: float, rng: np.random.Generator) -> Any:
    """Set a random ``share`` of a batch's values to zero. It may overwrite ``X``.

    A random number is drawn only for each non-zero value, so that sparse and dense forms of the
    same data get the same noise.
    """
    if sparse.issparse(X):
        X.sum_duplicates()
        X.eliminate_zeros()
        X.data[rng.random(X.nnz) < share] = 0
        X.eliminate_zeros()
        return X
    if hasattr(X, "select_dtypes"):
        X, numeric = X.copy(), X.select_dtypes("number")
        hidden = _choose_hidden(numeric.to_numpy(float, na_value=np.nan), share, rng)
        X[numeric.columns] = numeric.mask(hidden, 0)
        return X
    if hasattr(X, "with_columns"):  # polars
        numeric = X.select(column.name for column in X if column.dtype.is_numeric())
        hidden = _choose_hidden(numeric.to_numpy(), share, rng)
        return X.with_columns(
            column.scatter(np.flatnonzero(rows), 0)
            for column, rows in zip(numeric, hidden.T, strict=True)
        )
    values = np.asarray(X)  # a view, so that a masked array keeps its mask
    if values.dtype.kind not in "biuf":
        raise ValueError(f"masking needs numbers, but X holds {values.dtype}; use masking=0.")
    values[_choose_hidden(values, share, rng)] = 0
    return X if isinstance(X, np.ma.MaskedArray) else values


def _choose_hidden(values: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    hidden = values != 0
    hidden[hidden.copy()] = rng.random(np.count_nonzero(hidden)) < share
    return hidden
