"""Reading ``y`` where it holds numbers, or several targets a row."""

from typing import Any

import numpy as np
from scipy import sparse

from .containers import column_names, stack_masked, to_host
from .labels import read_present_targets


def count_targets(y: Any) -> int:
    """The columns of a two-dimensional ``y``, and 1 for anything else."""
    if isinstance(y, list | tuple):
        return len(y[0]) if len(y) and np.ndim(y[0]) == 1 else 1
    shape = getattr(y, "shape", None) or (np.asarray(y).shape if hasattr(y, "__array__") else ())
    return shape[1] if len(shape) == 2 else 1


def read_numbers(y: Any) -> np.ndarray:
    """As float64 that is not the caller's: a vector or, for several targets, a matrix.

    Only among several may a target be missing. It is then NaN.
    """
    if y is None:
        raise ValueError("This regressor requires y to be passed, but the target y is None.")
    if type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind in "iuf" and np.isfinite(y).all():
        return y.astype(np.float64)
    if count_targets(y) > 1:
        return np.column_stack(list(map(_with_gaps, _columns(y))))
    numbers = _with_gaps(y)
    if np.isnan(numbers).any():
        raise ValueError(
            f"Input y contains NaN, None or another missing target, first in row "
            f"{np.isnan(numbers).argmax()}. Leave those rows out, or pass them to "
            "partial_fit_unlabeled."
        )
    return numbers


def read_label_matrix(y: Any) -> np.ndarray:
    """Several labels a row, as 0, 1 and NaN."""
    cure = (
        "With several columns, y must hold 0 or 1 for each label, or NaN where it is not known. "
        "For several targets that each have classes of their own, use MultiOutputClassifier."
    )
    try:
        labels = read_numbers(y)
    except ValueError as error:
        raise ValueError(cure) from error
    if not np.isin(labels[labels == labels], (0, 1)).all():
        raise ValueError(cure)
    return labels


def _columns(y: Any) -> list[Any]:
    if (names := column_names(y)) is not None:
        return [y.iloc[:, i] if hasattr(y, "iloc") else y[name] for i, name in enumerate(names)]
    y = y.toarray() if sparse.issparse(y) else stack_masked(to_host(y))
    return list(np.asanyarray(y, dtype=object if isinstance(y, list | tuple) else None).T)


def _with_gaps(column: Any) -> np.ndarray:
    present_numbers, present = read_present_targets(column)
    numbers = np.full(len(present), np.nan)
    numbers[present] = present_numbers
    return numbers
