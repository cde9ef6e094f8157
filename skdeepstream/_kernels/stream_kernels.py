"""Kernels for scaling rows, comparing them, and pairing units."""

from abc import abstractmethod

import numpy as np

from .arrays import Array, Arrays

DISTANCE_FLOOR = 0.1  # an exact duplicate is very close, not infinitely close
CLOSENESS_POWER = 12
_FLOOR, _POWER = np.array(DISTANCE_FLOOR, np.float32), np.array(-CLOSENESS_POWER, np.float32)
_BLOCK = 32_768  # values in a temporary that stays in the cache


class HostKernels:
    """What the window and the novelty scores need. Those stay on the host whatever the device, so
    these take and give host arrays on every backend."""

    def standardise(
        self,
        rows: np.ndarray,
        index: np.ndarray | None,
        centre: np.ndarray,
        factor: np.ndarray,
        limit: float,
        out: np.ndarray,
    ) -> None:
        """``out = clip((rows[index] - centre) * factor, -limit, limit)``, with NaN as 0.

        ``rows`` is float32 or float64; ``centre`` and ``factor`` are float64, as is the
        arithmetic; ``out`` is float32. ``index`` is int64, or None for all rows.
        """
        if out.size > _BLOCK and len(out) > 1:
            size = max(1, _BLOCK // out.shape[1])
            for start in range(0, len(out), size):
                part = slice(start, start + size)
                source = rows[part] if index is None else rows.take(index[part], axis=0)
                self.standardise(source, None, centre, factor, limit, out[part])
            return
        if index is not None:
            rows = rows.take(index, axis=0)
        block = (rows[0] if len(rows) == 1 else rows) - centre  # broadcasting is slow to start
        block *= factor
        out[...] = block  # what overflows float32 is clipped below all the same
        flat = out.ravel()
        if not flat.dot(flat) < limit * limit:  # one call settles most single rows
            out.clip(-limit, limit, out=out)
            out[np.isnan(out)] = 0

    def closeness(self, queries: np.ndarray, keys: np.ndarray, relevance: np.ndarray) -> np.ndarray:
        """``(DISTANCE_FLOOR + relevance @ sqrt(|query - key|)) ** -CLOSENESS_POWER``.

        From ``queries`` (n, columns) and ``keys`` (columns, m), all float32, of shape (n, m).
        """
        if len(queries) == 1:
            gaps = keys - queries.T
            distances = relevance.dot(np.sqrt(np.abs(gaps, gaps), gaps))[None]
        else:
            distances = np.empty((len(queries), keys.shape[1]), np.float32)
            size = 1 + 2 * _BLOCK // keys.size
            for start in range(0, len(queries), size):
                gaps = queries[start : start + size, :, None] - keys
                np.sqrt(np.abs(gaps, gaps), gaps)
                np.matmul(relevance, gaps, out=distances[start : start + size])
        distances += _FLOOR
        np.log(distances, distances)
        distances *= _POWER
        return np.exp(distances, distances)


class StreamKernels(HostKernels, Arrays):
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
