"""Where arrays live, and how they get there.

Code above the backend may use ``backend.xp`` for anything that NumPy and CuPy share. It never
reads a device value (``float``, ``if``, a boolean index) except through ``download``, and never
mixes a host array into device arithmetic.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

Array: TypeAlias = Any  # an array on a backend's device
_FEWEST_SPARSE_CELLS = 16_000  # a smaller matrix is multiplied before SciPy's is made


class Arrays(ABC):
    """Allocation, transfers and matrix products."""

    device: str
    xp: Any

    @abstractmethod
    def scope(self) -> AbstractContextManager[Any]:
        """The context in which to compute: selects the card, silences overflow warnings.

        Leaving it waits for the work that was queued, so enter it once for a user's call.
        """

    @abstractmethod
    def owns(self, value: object) -> bool:
        """Whether ``value`` is an array of this device that is not a host array."""

    @abstractmethod
    def upload(self, array: np.ndarray) -> Array:
        """A C-ordered device array with these values. It may share memory with ``array``."""

    @abstractmethod
    def download(self, array: Array) -> np.ndarray:
        """A host array with these values. It waits for the device, and may share memory."""

    def concatenate(self, arrays: Sequence[Array], axis: int) -> Array:
        return self.xp.concatenate(arrays, axis)

    @abstractmethod
    def matmul(self, a: Array, b: Array, out: Array = None) -> Array:
        """``a @ b`` for matrices, either of which may be transposed; ``out`` is C-ordered."""

    @abstractmethod
    def sparse_matrix(
        self, sizes: np.ndarray, columns: np.ndarray, values: np.ndarray, n_columns: int
    ) -> Array:
        """The matrix whose rows have, in turn, so many of these entries, in distinct columns.

        All that it need offer is ``matrix @ dense`` and ``matrix.T @ dense``, in float32.
        """


class NumpyArrays(Arrays):
    device = "cpu"
    xp = np

    def scope(self) -> AbstractContextManager[Any]:
        # Overflow is caught by looking at the weights, which also works on a GPU.
        return np.errstate(all="ignore")

    def owns(self, value: object) -> bool:
        return False

    def upload(self, array: np.ndarray) -> Array:
        return np.ascontiguousarray(array)

    def download(self, array: Array) -> np.ndarray:
        return array

    def matmul(self, a: Array, b: Array, out: Array = None) -> Array:
        # dot is quicker to call, but clears its output first.
        return a.dot(b, out) if len(a) <= 128 else np.matmul(a, b, out=out)

    def sparse_matrix(
        self, sizes: np.ndarray, columns: np.ndarray, values: np.ndarray, n_columns: int
    ) -> Array:
        if len(sizes) * n_columns < _FEWEST_SPARSE_CELLS:
            matrix = np.zeros((len(sizes), n_columns), np.float32)
            matrix[np.arange(len(sizes)).repeat(sizes), columns] = values
            return matrix
        bounds = np.concatenate([[0], sizes.cumsum()])
        return sparse.csr_array((values, columns, bounds), (len(sizes), n_columns))
