"""A sparse matrix of which only the non-zeros go to the card."""

import numpy as np

from ..arrays import Array, Arrays
from .launch import Kernel


class SparseMatrix:
    """See ``Arrays.sparse_matrix``.

    It is transposed on the host, so that in both products a thread owns the sum that it writes.
    Adding into shared sums would need atomics, whose order changes from run to run.
    """

    def __init__(
        self,
        arrays: Arrays,
        product: Kernel,
        sizes: np.ndarray,
        columns: np.ndarray,
        values: np.ndarray,
        n_columns: int,
    ) -> None:
        # The kernel indexes with these, and checks nothing.
        is_inside = ((columns >= 0) & (columns < n_columns)).all()
        if not (is_inside and (sizes >= 0).all() and sizes.sum() == len(columns)):
            raise ValueError("The entries of a sparse matrix do not fit its rows and columns.")
        self._arrays, self._product, self._n_columns = arrays, product, n_columns
        self._on_host, stops = (sizes, columns, values), sizes.cumsum()
        self._on_device = (
            arrays.upload(np.stack([stops - sizes, stops], axis=1, dtype=np.int64)),
            arrays.upload(columns.astype(np.int32)),
            arrays.upload(values.astype(np.float32, copy=False)),
        )

    @property
    def T(self) -> "SparseMatrix":
        sizes, columns, values = self._on_host
        order, rows = columns.argsort(kind="stable"), np.arange(len(sizes)).repeat(sizes)
        counts = np.bincount(columns, minlength=self._n_columns)
        return SparseMatrix(
            self._arrays, self._product, counts, rows[order], values[order], len(sizes)
        )

    def __matmul__(self, dense: Array) -> Array:
        sizes, columns, _ = self._on_host
        out = self._arrays.xp.empty((len(sizes), dense.shape[1]), np.float32)
        self._product((*out.shape, self._n_columns, len(columns)), (*self._on_device, dense, out))
        return out
