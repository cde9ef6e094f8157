"""Kernels for rows, keys, slots and target encodings, which always run on the host.

These are the references for the compiled ones. Sparse rows are three arrays: see ``Bags``.
"""

from typing import TypeAlias

import numpy as np

BagArrays: TypeAlias = tuple[np.ndarray, np.ndarray, np.ndarray]


class FeatureKernels:
    @staticmethod
    def count_non_finite(values: np.ndarray) -> tuple[int, int]:
        """How many of these floats are infinite, and how many are NaN."""
        return int(np.count_nonzero(np.isinf(values))), int(np.count_nonzero(values != values))

    @staticmethod
    def fenced(values: np.ndarray, lows: np.ndarray, highs: np.ndarray) -> np.ndarray:
        """As float64, with NaN for each value that is at or beyond a fence of its column."""
        return np.where((values <= lows) | (values >= highs), np.nan, values.astype(np.float64))

    @staticmethod
    def cell_keys(
        values: np.ndarray,
        columns: np.ndarray,
        parts: np.ndarray,
        rounding: np.ndarray,
        mixer: int,
        column_bits: int,
    ) -> np.ndarray:
        """A hash of each row's cell in each of ``columns``, with the column in its lowest bits.

        ``parts`` has three rows: units, cycles and labels. Where the unit is not 0, a cell becomes
        ``floor(cell / unit) % cycle + label``. A ``rounding`` of 1 makes a fraction float32, and
        one of 2 any number.
        """
        cells = values.take(columns, axis=1).astype(np.float64, copy=False)
        if rounding.any():
            rounded = np.where(rounding > (cells == np.floor(cells)), np.float32(cells), cells)
            cells = np.where(rounding, rounded + 0.0, cells)
        if len(times := parts[0].nonzero()[0]):
            units, cycles, labels = parts[:, times]
            cells[:, times] = np.floor(cells[:, times] / units) % cycles + labels
        cells[cells != cells] = np.inf  # NaN has many bit patterns
        bits = cells.view(np.uint64)
        hashes = (bits ^ (bits >> np.uint64(32))) * np.uint64(mixer)
        return hashes.view(np.int64) & (2**63 - 2**column_bits) | columns

    @staticmethod
    def find_slots(
        matrix: np.ndarray,
        words: BagArrays | None,
        known_keys: np.ndarray,
        known_slots: np.ndarray,
        column_bits: int,
    ) -> tuple[np.ndarray, BagArrays]:
        """The slot of each key in ``matrix``, or -1; and each row's keys and then its words, as far
        as they have slots. There, each is its slot with the key's lowest bits below it.

        ``known_keys`` ascend, and the last is above every key.
        """
        n_rows, width = matrix.shape
        keys, rows = matrix.ravel(), np.arange(n_rows).repeat(width)
        amounts = np.ones(matrix.size, np.float32)
        if words is not None:
            rows = np.concatenate([rows, np.arange(n_rows).repeat(words[0])])
            keys, amounts = np.concatenate([keys, words[1]]), np.concatenate([amounts, words[2]])
        places = known_keys.searchsorted(keys)
        slots = np.where(known_keys[places] == keys, known_slots[places], np.int64(-1))
        kept = np.flatnonzero(slots >= 0)
        if words is not None:
            kept = kept[rows[kept].argsort(kind="stable")]
        found = slots[kept] << column_bits | keys[kept] & (2**column_bits - 1)
        sizes = np.bincount(rows[kept], minlength=n_rows)
        return slots[: matrix.size].reshape(matrix.shape), (sizes, found, amounts[kept])

    @staticmethod
    def distinct(array: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The distinct values, in any order, and the place of each entry among them."""
        return np.unique(array, return_inverse=True)

    @staticmethod
    def target_encodings(
        matrix: np.ndarray,
        sums: np.ndarray,
        faded_at: np.ndarray,
        today: int,
        horizons: np.ndarray,
        prior: float,
        gain: float,
    ) -> np.ndarray:
        """``arcsinh(gain * outcomes / (weights + prior))`` for each slot in ``matrix`` and each
        horizon, or 0 for the slot -1. ``sums`` has the weights and outcomes, as of ``faded_at``."""
        if not len(sums):
            return np.zeros((*matrix.shape, len(horizons)), np.float32)
        ages = (faded_at.take(matrix) - today)[..., None]
        fading = np.exp(ages / horizons, dtype=np.float32) * (matrix >= 0)[..., None]
        faded = sums.take(matrix, axis=0) * fading[..., None, :]
        return np.arcsinh(gain * faded[..., 1, :] / (faded[..., 0, :] + prior))
