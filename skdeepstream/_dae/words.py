"""The words of a pool's rows."""

from typing import Any

import numpy as np

from .._data.rows import Bags, ranges
from .._state.packing import packed
from .._state.parts import Part


class WordStore(Part, kind="word_store"):
    """A bag for each slot, end to end in one pair of arrays. New words go after the old."""

    axes = dict.fromkeys(("starts", "sizes", "keys", "amounts"), (None,))

    def __init__(self) -> None:
        self.starts, self.sizes = np.zeros((2, 0), np.int64)
        self.keys, self.amounts = np.zeros(0, np.int64), np.zeros(0, np.float32)
        self.n_used = 0

    def take(self, slots: np.ndarray) -> Bags | None:
        if not len(self.sizes):
            return None
        sizes = self.sizes[slots]
        places = ranges(self.starts[slots], sizes)
        return Bags(sizes, self.keys[places], self.amounts[places])

    def only(self, slots: np.ndarray) -> "WordStore":
        """A store of these slots' words, with no room to spare."""
        store = WordStore()
        store.put(slots, self.take(slots), len(self.sizes))
        return store

    def compact(self, saved: dict[str, Any]) -> dict[str, Any]:
        return saved | {
            name: packed(saved[name]) for name in ("starts", "sizes", "keys", "amounts")
        }

    def put(self, slots: np.ndarray | slice, bags: Bags | None, n_slots: int) -> None:
        """Store ``bags`` in ``slots``, of a pool that has room for ``n_slots`` by now."""
        if bags is None and not len(self.sizes):
            return
        if n_more := n_slots - len(self.sizes):
            self.starts, self.sizes = np.pad([self.starts, self.sizes], ((0, 0), (0, n_more)))
        self.sizes[slots] = 0
        if bags is None:
            return
        if self.n_used + len(bags.keys) > len(self.keys):
            self._pack(len(bags.keys))
        places = slice(self.n_used, self.n_used + len(bags.keys))
        self.keys[places], self.amounts[places] = bags.keys, bags.amounts
        self.starts[slots], self.sizes[slots] = self.n_used + bags.starts(), bags.sizes
        self.n_used = places.stop

    def _pack(self, n_more: int) -> None:
        """Drop the words of replaced rows, and leave room for a while."""
        live = ranges(self.starts, self.sizes)
        room = (0, n_more + len(live) // 4)
        self.keys, self.amounts = np.pad(self.keys[live], room), np.pad(self.amounts[live], room)
        self.starts, self.n_used = self.sizes.cumsum() - self.sizes, len(live)
