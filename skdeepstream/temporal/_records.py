"""Taking tables apart into one record a row, and putting any records together again.

A *layout* says how to read a record. Rows that came in calls of the same shape share one.
"""

import copy
from dataclasses import fields
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from .._data.containers import take_rows
from .._data.joining import join_rows
from .._data.rows import Bags, Rows
from .._data.tables import frame_library
from .._stream.observed import Observed
from ._pending import Entry, by_layout

_Fields: TypeAlias = tuple[tuple[str, str, tuple[int, ...]], ...]  # name, dtype and shape of each
_OBSERVED = [field.name for field in fields(Observed)]
_WORD = np.dtype([("key", "<i8"), ("amount", "<f4")])


@lru_cache(64)
def _shared(layout: _Fields) -> tuple[_Fields, np.dtype]:
    return layout, np.dtype(list(layout))


def packed(rows: Rows, observed: Observed) -> tuple[_Fields, list[bytes]]:
    """For our own estimators. A record holds a row's values, its forecast, and then its words."""
    arrays = {"values": rows.values} | {name: getattr(observed, name) for name in _OBSERVED}
    layout, dtype = _shared(
        tuple((name, array.dtype.str, array.shape[1:]) for name, array in arrays.items())
    )
    table = np.empty(len(rows), dtype)
    for name, array in arrays.items():
        table[name] = array
    data, size = table.tobytes(), dtype.itemsize
    records = [data[start : start + size] for start in range(0, len(data), size)]
    if rows.words is not None:
        words = np.empty(len(rows.words.keys), _WORD)
        words["key"], words["amount"] = rows.words.keys, rows.words.amounts
        each = zip(records, np.split(words, rows.words.starts()[1:]), strict=True)
        records = [record + own.tobytes() for record, own in each]
    return layout, records


def unpacked(entries: list[Entry], n_columns: int) -> tuple[Rows, Observed]:
    """The inverse of ``packed``. A column that was added after a row came is missing in it."""
    tables, tails = [], [b""] * len(entries)
    for layout, places, records in by_layout(entries):
        dtype = _shared(layout)[1]
        heads = b"".join(record[: dtype.itemsize] for record in records)
        tables.append((places, np.frombuffer(heads, dtype)))
        for place, record in zip(places, records, strict=True):
            tails[place] = record[dtype.itemsize :]

    def column(name: str) -> np.ndarray:
        parts = [table[name] for _, table in tables]
        if len(parts) == 1:
            return parts[0].copy()
        shape = map(max, zip(*(part.shape[1:] for part in parts), strict=True))
        blank = np.nan if name == "values" else 0
        whole = np.full((len(entries), *shape), blank, np.result_type(*{p.dtype for p in parts}))
        for (places, _), part in zip(tables, parts, strict=True):
            index: Any = places, *map(slice, part.shape[1:])
            whole[index] = part
        return whole

    values, bags = column("values"), None
    if n_more := n_columns - values.shape[1]:
        values = np.pad(values, ((0, 0), (0, n_more)), constant_values=np.nan)
    if any(tails):
        words = np.frombuffer(b"".join(tails), _WORD)
        sizes = np.array(list(map(len, tails)), np.int64) // _WORD.itemsize
        bags = Bags(sizes, words["key"].copy(), words["amount"].copy())
    return Rows(values, bags), Observed(*map(column, _OBSERVED))


def split(X: Any, last_layout: Any) -> tuple[Any, list[Any]]:
    """For other estimators. A record is a copy of a row, and the layout is a table of the same
    type with no rows. ``last_layout`` is reused if it has the same columns."""
    library = frame_library(X)
    if library == "pandas":
        layout, records = X.iloc[:0].copy(), list(X.itertuples(index=False, name=None))
    elif library == "polars":
        layout, records = X.clear(), X.rows()
    elif library == "pyarrow":
        layout, records = X.schema.empty_table(), X.to_pylist()
    elif sparse.issparse(X):
        pairs = (np.split(array[: X.nnz], X.indptr[1:-1]) for array in (X.data, X.indices))
        layout, records = X[:0], [(a.copy(), b.copy()) for a, b in zip(*pairs, strict=True)]
    elif isinstance(X, np.ndarray) and X.ndim > 1:
        layout, records = X[:0].copy(), [row.copy() for row in X]
    else:
        layout, records = [], copy.deepcopy(list(X))
    is_same = type(layout) is type(last_layout) and _form(layout) == _form(last_layout)
    return last_layout if is_same else layout, records


def _form(layout: Any) -> Any:
    if frame_library(layout) == "pandas":
        return list(layout.dtypes.items())
    if frame_library(layout):
        return layout.schema
    return [] if isinstance(layout, list) else [layout.shape, layout.dtype]


def joined(entries: list[Entry]) -> Any:
    """The inverse of ``split``, for rows of any calls."""
    groups = by_layout(entries)
    X = join_rows([_table(layout, records) for layout, _, records in groups])
    if len(groups) == 1:
        return X
    return take_rows(X, np.concatenate([places for _, places, _ in groups]).argsort())


def _table(layout: Any, records: list[Any]) -> Any:
    library = frame_library(layout)
    if library == "pandas":
        # As objects first. Otherwise one missing value would turn long integers into floats.
        cells = type(layout)(records, columns=layout.columns, dtype=object)
        return cells.astype(layout.dtypes.to_dict())
    if library == "polars":
        return type(layout)(records, schema=layout.schema, orient="row")
    if library == "pyarrow":
        return type(layout).from_pylist(records, schema=layout.schema)
    if sparse.issparse(layout):
        data, indices = map(np.concatenate, zip(*records, strict=True))
        ends = np.cumsum([0, *(len(own) for own, _ in records)])
        return type(layout)((data, indices, ends), shape=(len(records), layout.shape[1]))
    if isinstance(layout, np.ndarray):
        return (np.ma.stack if np.ma.isMaskedArray(layout) else np.stack)(records)
    return records
