"""Which categories and words have a row of weights, within a limit on their number."""

import numpy as np

from .._data.rows import COLUMN_BITS, COLUMN_MASK, Bags
from .._kernels import HOST
from .._state.parts import Part

_KEPT = 0.75  # of the limit, after the rarest have given way: that should not happen often
_END = np.iinfo(np.int64).max  # after every key, so that a search always ends on an entry


class Vocabulary(Part, kind="vocabulary"):
    """Keys in ascending order, each with its count and its slot, or -1 until it earns one."""

    axes = {"keys": ("key",), "counts": ("key",), "slots": ("key",), "free": (None,)}

    def __init__(self) -> None:
        self.keys = np.array([_END])
        self.counts: np.ndarray = np.zeros(1, np.float32)
        self.slots = np.full(1, -1, np.int32)
        self.n_slots = 0
        self.free = np.zeros(0, np.int32)

    def look_up(self, keys: np.ndarray) -> np.ndarray:
        """Each key as its slot, with its column still in the lowest bits; negative for none."""
        places = self.keys.searchsorted(keys)
        slots = np.where(self.keys[places] == keys, self.slots[places], np.int64(-1))
        return slots << COLUMN_BITS | keys & COLUMN_MASK

    def find(self, keys: np.ndarray, words: Bags | None) -> tuple[np.ndarray, Bags]:
        """For a matrix of keys, their slots, or -1. Also each row's keys and words as ``look_up``
        gives them, without those that have no slot."""
        arrays = None if words is None else words.arrays
        slots, found = HOST.find_slots(keys, arrays, self.keys, self.slots, COLUMN_BITS)
        return slots, Bags(*found)

    def count(self, keys: np.ndarray, needed: np.ndarray, limit: int) -> np.ndarray:
        """Count ``keys``. One that has come as often as ``needed`` gets a slot; returns those."""
        keys, numbers = HOST.distinct(keys)
        order, counts, bars = (
            keys.argsort(),
            np.bincount(numbers),
            np.empty(len(keys), needed.dtype),
        )
        bars[numbers] = needed
        keys, counts, needed = keys[order], counts[order], bars[order]
        places = self.keys.searchsorted(keys)
        is_new = self.keys[places] != keys
        if is_new.any():
            places += is_new.cumsum() - is_new
            self._insert(places[is_new], keys[is_new])
        else:
            self.counts, self.slots = self.counts.copy(), self.slots.copy()
        self.counts[places] += counts
        if len(self.keys) > limit + 1:
            self._drop_rarest(max(1, int(_KEPT * limit)))
            places = self.keys.searchsorted(keys)
            needed = np.where(self.keys[places] == keys, needed, np.inf)
        due = places[(self.slots[places] < 0) & (self.counts[places] >= needed)]
        n_fresh = max(0, len(due) - len(self.free))
        slots = np.concatenate([self.free, self.n_slots + np.arange(n_fresh, dtype=np.int32)])
        self.slots[due], self.free = slots[: len(due)], slots[len(due) :]
        self.n_slots += n_fresh
        return slots[: len(due)]

    def _insert(self, places: np.ndarray, keys: np.ndarray) -> None:
        """New keys, at the places that they are to have."""
        is_old = np.ones(len(self.keys) + len(keys), bool)
        is_old[places] = False
        for name, new in (("keys", keys), ("counts", 0), ("slots", -1)):
            old = getattr(self, name)
            array = np.empty(len(is_old), old.dtype)
            array[is_old], array[places] = old, new
            setattr(self, name, array)

    def keep(self, kept: np.ndarray) -> np.ndarray:
        """Keep only the marked keys that have a slot, and close up. Returns their old slots."""
        kept = kept & (self.slots >= 0)
        kept[-1] = True
        old = self.slots[kept][:-1].astype(np.int64)
        self.keys, self.counts, self.n_slots = self.keys[kept], self.counts[kept], len(old)
        # The slots keep their order, in which a row's weights are added up and so rounded.
        self.slots = np.append(old.argsort().argsort(), -1).astype(np.int32)
        self.free = self.free[:0]
        return np.sort(old)

    def _drop_rarest(self, n_kept: int) -> None:
        """Counts then halve, so that what was common long ago gives way in its turn."""
        kept = np.zeros(len(self.keys), bool)
        kept[(-self.counts[:-1]).argsort(kind="stable")[:n_kept]] = kept[-1] = True
        self.free = np.concatenate([self.free, self.slots[~kept & (self.slots >= 0)]])
        self.keys, self.counts, self.slots = (
            self.keys[kept],
            self.counts[kept] / 2,
            self.slots[kept],
        )
