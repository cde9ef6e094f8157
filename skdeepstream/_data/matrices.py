"""Matrices of numbers that are read whole: dense, sparse, or too wide to have columns."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from .._kernels import Backend
from .kinds import settled
from .reader import read_table
from .rows import COLUMN_BITS, NUMBER, TIME, Bags, Rows
from .schema import Schema
from .tables import Table
from .words import BAG_LENGTH


@dataclass(slots=True)
class SparseRows:
    """A CSR matrix whose cells are read a slice at a time, so that it is never dense whole."""

    matrix: Any
    schema: Schema

    @property
    def shape(self) -> tuple[int, int]:
        return self.matrix.shape

    def __getitem__(self, rows: slice | np.ndarray) -> "SparseRows":
        return SparseRows(self.matrix[rows], self.schema)

    def dense(self) -> Rows | np.ndarray:
        return read_table(Table(self.matrix.toarray().T), self.schema, takes_text=False)[0]


def read_matrix(
    matrix: Any, schema: Schema, backend: Backend, learning: bool
) -> tuple[Any, Schema]:
    """Finite or missing numbers as the rows that ``schema`` makes of them, and the new schema."""
    if schema._all_numbers:
        return matrix, schema
    if schema.hashed:
        return Rows(np.full((matrix.shape[0], 1), np.nan), _bags(matrix), schema.kinds), schema
    is_sparse = sparse.issparse(matrix)
    if schema._mixed and not is_sparse:
        table = Table((backend.download(matrix) if backend.owns(matrix) else matrix).T)
        schema = settled(schema, table, len(matrix)) if learning else schema
        return read_table(table, schema, takes_text=False)
    if learning:
        filled = _filled_columns(matrix, schema._unsettled, backend)
        schema = schema.settled(dict.fromkeys(filled, NUMBER), {})
    if not is_sparse:
        if not learning:
            matrix = matrix.astype(matrix.dtype if matrix.dtype.kind == "f" else np.float64)
            for index in schema._unsettled:
                matrix[:, index] = np.nan
        return matrix, schema
    if learning and not schema._mixed:
        return matrix, schema
    # Now, because a slice that is refused later would leave half of the call learned.
    times = np.flatnonzero(schema.kinds == TIME).tolist()
    if filled := _filled_columns(matrix, times, backend):
        raise ValueError(
            f"X is a sparse matrix of numbers, but column {schema.label(filled[0])!r} holds times. "
            "Pass a data frame, with dates or datetimes in that column."
        )
    return SparseRows(matrix, schema), schema


def _filled_columns(matrix: Any, columns: list[int], backend: Backend) -> list[int]:
    """Those of ``columns`` that hold any value."""
    if not columns:
        return []
    if sparse.issparse(matrix):
        gaps = matrix.indices[np.isnan(matrix.data)]
        empty = np.bincount(gaps, minlength=matrix.shape[1]) >= matrix.shape[0]
    elif backend.owns(matrix):
        empty = ~backend.download((matrix == matrix).any(axis=0))
    else:
        empty = np.isnan(matrix).all(axis=0)
    return [index for index in columns if not empty[index]]


def _bags(matrix: Any) -> Bags:
    """Each row's non-zeros as words, in time that does not depend on the width."""
    matrix = sparse.csr_array(matrix, dtype=np.float64, copy=True)
    n_rows = matrix.shape[0]
    # Scaling by a power of two is exact, and leaves nothing to overflow in the sums below.
    owners, peaks = np.arange(n_rows).repeat(np.diff(matrix.indptr)), np.zeros(n_rows)
    np.fmax.at(peaks, owners, np.abs(matrix.data))
    matrix.data = np.ldexp(matrix.data, -np.frexp(peaks)[1][owners])
    matrix.sum_duplicates()
    matrix.data[np.isnan(matrix.data)] = 0
    matrix.eliminate_zeros()
    sizes, lengths = np.diff(matrix.indptr).astype(np.int64), np.zeros(n_rows)
    owners = np.arange(n_rows).repeat(sizes)
    np.hypot.at(lengths, owners, matrix.data)
    amounts = BAG_LENGTH * (matrix.data / lengths[owners])
    return Bags(sizes, matrix.indices.astype(np.int64) << COLUMN_BITS, amounts.astype(np.float32))
