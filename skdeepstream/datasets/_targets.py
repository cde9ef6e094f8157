"""Read a y that holds several targets a row: a 2-D array, a data frame, or dicts."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from .._data.containers import column_names, stack_masked, to_host
from .._data.labels import read_present_targets


def target_names(y: Any) -> tuple[Any, ...]:
    """The names, or else the positions, of several targets; empty if a row has one target."""
    names: Sequence[Any] | None = column_names(y)
    if isinstance(y, list | tuple):
        first: Any = next((row for row in y if row is not None), None)
        if isinstance(first, Mapping):
            names = list({name: None for row in y for name in row or ()})
        elif np.ndim(first) == 1:
            names = range(np.shape(first)[0])
    elif names is None and len(getattr(y, "shape", ())) == 2:
        names = range(y.shape[1])
    return tuple(names) if names and len(names) > 1 else ()


def read_targets(y: Any, names: Sequence[Any], are_labels: bool = False) -> np.ndarray:
    """A table of floats with a column for each of ``names``, and NaN where one is not known."""
    columns = _columns(y, names)
    table = np.full((len(columns[0]), len(names)), np.nan)
    for place, column in enumerate(columns):
        try:
            values, present = read_present_targets(column)
        except ValueError as error:
            if not are_labels:
                raise
            raise _not_binary(names[place]) from error
        if are_labels and ((values != 0) & (values != 1)).any():
            raise _not_binary(names[place])
        table[present, place] = values
    return table


def as_indicators(table: np.ndarray) -> np.ndarray:
    """0/1 labels as integers, unless NaN has to mark an unknown one."""
    return table if np.isnan(table).any() else table.astype(np.int64)


def _not_binary(name: Any) -> ValueError:
    return ValueError(
        f"With several labels a row, each must be 0, 1 or missing, and the label {name!r} is not. "
        "Give each of its classes a 0/1 column, or give it a model of its own."
    )


def _columns(y: Any, names: Sequence[Any]) -> list[Any]:
    if isinstance(y, list | tuple):
        if all(isinstance(row, Mapping | None) for row in y):
            if new := [name for row in y for name in row or () if name not in names]:
                raise ValueError(
                    f"The target {new[0]!r} is not among {list(names)}. Name every target from "
                    "the first row on, with None for those that are not known."
                )
            return [[(row or {}).get(name) for row in y] for name in names]
        y = stack_masked([[None] * len(names) if row is None else row for row in y])
    own = column_names(y)
    if own is not None and len(set(own)) == len(own) == len(names):
        return [y[name] for name in (names if set(own) == set(names) else own)]
    table = y.toarray() if sparse.issparse(y) else np.asanyarray(to_host(y))
    if table.shape[1:] != (len(names),):
        raise ValueError(f"Each row needs {len(names)} targets, but y has shape {table.shape}.")
    return list(table.T)
