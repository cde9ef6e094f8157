"""Kernels for coding rows and pairing units."""

from abc import abstractmethod

import numpy as np

from .arrays import Array, Arrays

_BLOCK = 32_768  # values in a temporary that stays in the cache


class StreamKernels(Arrays):
    """What a device provides for coding rows and merging units."""

    @abstractmethod
    def ramps(self, values: Array, columns: Array, coding: Array) -> Array:
        """``clip((values[:, columns] - centre) * slope, low, high)``, or ``blank`` for NaN.

        ``values`` is float32 or float64, ``columns`` is int64, and ``coding`` has those five as its
        float64 rows. The result is float32.
        """

    @abstractmethod
    def disjoint_pairs(self, ranking: Array, n_units: int, n_pairs: int) -> Array:
        """The first ``n_pairs`` pairs that share no unit, as int64 of shape (2, n_pairs).

        ``ranking`` (int64) lists every pair ``i < j`` as ``i * n_units + j``, best first, and
        perhaps other entries after those. ``n_pairs`` is at most ``n_units // 2``.
        """


class NumpyStreamKernels(StreamKernels):
    def ramps(self, values: Array, columns: Array, coding: Array) -> Array:
        (centre, slope), (low, high, blank) = coding[:2], coding[2:].astype(np.float32)
        out = np.empty((len(values), len(columns)), np.float32)
        size = 1 + _BLOCK // (len(columns) + 1)
        for start in range(0, len(values), size):
            lines = values[start : start + size].take(columns, axis=1) - centre
            lines *= slope
            block = out[start : start + size]
            np.minimum(np.maximum(lines.astype(np.float32), low), high, out=block)
            block[...] = np.where(block == block, block, blank)
        return out

    def disjoint_pairs(self, ranking: Array, n_units: int, n_pairs: int) -> Array:
        free = np.ones(n_units, bool)
        pairs: list[tuple[int, int]] = []
        for start in range(0, len(ranking), n_units):
            first, second = np.divmod(ranking[start : start + n_units], n_units)
            still_open = free[first] & free[second]
            for i, j in zip(first[still_open].tolist(), second[still_open].tolist(), strict=True):
                if len(pairs) < n_pairs and free[i] and free[j]:
                    free[i] = free[j] = False
                    pairs.append((i, j))
            if len(pairs) == n_pairs:
                break
        return np.array(pairs, np.int64).reshape(-1, 2).T.copy()
