"""Bounded stores of past rows, in the user's units, to be scaled when they are drawn.

Rows live on the device, their labels and weights on the host. Every pool has ``spare`` slots
beyond its capacity and writes only into slots that hold no member, so adding up to ``spare``
rows can be rolled back.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._data.rows import Bags, Rows, joined_words
from .._kernels import Array, Backend
from .._state.packing import packed
from .._state.parts import Part, export
from .word_store import WordStore

FULL_SHARE_ROWS = 32  # a class with fewer would be learned by heart at a full share of the draws


def classes_of(labels: np.ndarray) -> np.ndarray:
    """Class numbers are integers. Amounts are floats, and count as one class."""
    return labels if labels.dtype.kind == "i" else np.zeros(len(labels), np.int64)


class Examples(NamedTuple):
    """Rows on the device, with their labels and weights on the host."""

    rows: Array
    labels: np.ndarray
    weights: np.ndarray
    words: Bags | None = None
    records: Array = None  # see ``Records``; on the device

    @classmethod
    def of(cls, rows: Rows, labels: np.ndarray, weights: np.ndarray | None) -> "Examples":
        """With weights of its own, which are 1 if none are given."""
        weights = np.array([1.0] * len(labels) if weights is None else weights)
        return cls(rows.values, labels, weights, rows.words)

    @classmethod
    def joined(cls, parts: Sequence["Examples"], backend: Backend) -> "Examples":
        if len(parts) == 1:
            return parts[0]
        rows, labels, weights, words, records = zip(*parts, strict=True)
        return cls(
            backend.xp.concatenate(rows),
            np.concatenate(labels),
            np.concatenate(weights),
            joined_words(words, list(map(len, labels))),
            _joined_records(records, list(map(len, labels)), backend),
        )

    def picked(self, which: slice | np.ndarray, backend: Backend) -> "Examples":
        places = which if isinstance(which, slice) else backend.upload(which)
        rows, records = (
            None if a is None else a[places] if isinstance(which, slice) else a.take(places, axis=0)
            for a in (self.rows, self.records)
        )
        words = None if self.words is None else self.words[which]
        return Examples(rows, self.labels[which], self.weights[which], words, records)


def _joined_records(parts: Sequence[Array], n_rows: list[int], backend: Backend) -> Array:
    """Older rows may have fewer records, or none."""
    widths = {None if part is None else part.shape[1] for part in parts}
    if len(widths) == 1:
        return None if parts[0] is None else backend.xp.concatenate(parts)
    joined = backend.xp.zeros((sum(n_rows), max(width or 0 for width in widths)), np.float32)
    for part, stop in zip(parts, np.cumsum(n_rows).tolist(), strict=True):
        if part is not None:
            joined[stop - len(part) : stop, : part.shape[1]] = part
    return joined


class Selection(NamedTuple):
    """Some rows of a pool, which are fetched only if they are wanted."""

    pool: "Pool"
    slots: np.ndarray

    @property
    def labels(self) -> np.ndarray:
        return classes_of(self.pool.labels[self.slots])

    def take(self, which: np.ndarray) -> Examples:
        return self.pool.take(self.slots[which])


class Pool(Part, ABC):
    on_device = ("rows", "records")
    changed_in_place = ("words",)

    def __init__(self, backend: Backend, n_columns: int, capacity: int, spare: int) -> None:
        self.backend = backend
        self.capacity = capacity
        self.n_slots = capacity + spare
        self.rows = backend.xp.zeros((0, n_columns), np.float32)
        self.labels = np.zeros(0, np.int64)
        self.weights = np.zeros(0)
        self.words = WordStore()
        self.records = backend.xp.zeros((0, 0), np.float32)

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def members(self) -> np.ndarray:
        """The slots of all members."""

    @abstractmethod
    def add(self, *fields: Any) -> None: ...

    @abstractmethod
    def clear(self) -> None: ...

    def readable(self) -> np.ndarray:
        """The slots that may yet be read. The others are spare room."""
        return self.members()

    def compact(self, saved: dict[str, Any]) -> dict[str, Any]:
        slots, names = self.readable(), ("rows", "labels", "weights", "records")
        arrays = {name: packed(saved[name], slots) for name in names}
        return saved | arrays | {"words": export(self.words.only(slots))}

    def draw(self, uniforms: np.ndarray) -> np.ndarray:
        """One member's slot for each random number in [0, 1)."""
        return self.members()[(uniforms * len(self)).astype(np.int64)]

    def take(self, slots: np.ndarray) -> Examples:
        places = self.backend.upload(slots)
        rows, records = self.rows.take(places, axis=0), self.records.take(places, axis=0)
        labels, weights = self.labels[slots], self.weights[slots]
        return Examples(rows, labels, weights, self.words.take(slots), records)

    def _put(self, slots: np.ndarray | slice, new: Examples, n_slots: int) -> None:
        """Write rows into some of the first ``n_slots``."""
        self._reserve(n_slots, new.rows)
        if new.labels.dtype != self.labels.dtype:
            self.labels = self.labels.astype(new.labels.dtype)
        places = slots if isinstance(slots, slice) else self.backend.upload(slots)
        self.rows[places] = new.rows.astype(self.rows.dtype, copy=False)
        self.labels[slots], self.weights[slots] = new.labels, new.weights
        self.words.put(slots, new.words, len(self.labels))
        old, width = self.records, 0 if new.records is None else new.records.shape[1]
        if len(old) < len(self.rows) or old.shape[1] < width:
            shape = (len(self.rows), max(width, old.shape[1]))
            self.records = self.backend.xp.zeros(shape, np.float32)
            self.records[: len(old), : old.shape[1]] = old
        if width:
            self.records[places, :width] = new.records

    def _reserve(self, n_slots: int, rows: Array) -> None:
        """Grow on demand, and keep float32 for as long as that loses nothing."""
        old = self.rows
        if n_slots <= len(old) and rows.dtype.itemsize <= old.dtype.itemsize:
            return
        size = len(old) if n_slots <= len(old) else min(self.n_slots, max(n_slots, 2 * len(old)))
        dtype = np.promote_types(old.dtype, rows.dtype)
        self.rows = self.backend.xp.zeros((size, old.shape[1]), dtype)
        self.rows[: len(old)] = old
        self.labels = np.pad(self.labels, (0, size - len(old)))
        self.weights = np.pad(self.weights, (0, size - len(old)))


class RecentPool(Pool, kind="recent_pool"):
    """The last ``capacity`` rows: the paper's B_r, and MI-DAE's pool of hard rows."""

    def __init__(self, backend: Backend, n_columns: int, capacity: int, spare: int) -> None:
        super().__init__(backend, n_columns, capacity, spare)
        self.end = 0  # the slot after the newest row's
        self.size = 0
        self.n_recalled = 0  # of the newest rows, that are read back even if they are no members

    def __len__(self) -> int:
        return self.size

    def add(self, *fields: Any) -> None:
        """Add rows, given as the fields of ``Examples``."""
        new = Examples(*fields)
        n_rows, start = len(new.labels), self.end
        if start + n_rows > self.n_slots:
            cut = self.n_slots - start
            for part in (slice(cut), slice(cut, None)):
                self.add(*new.picked(part, self.backend))
            return
        self._put(slice(start, start + n_rows), new, start + n_rows)
        self.end = (start + n_rows) % self.n_slots
        self.size = min(self.capacity, self.size + n_rows)

    def by_age(self, ages: np.ndarray) -> np.ndarray:
        """The slots of the rows with these ages; the newest row has age 1."""
        return (self.end - ages) % self.n_slots

    def newest(self, n_rows: int) -> np.ndarray:
        """The slots of the last rows added, oldest first. Rows that are no longer members count
        too, for they stay in their slots until those are needed."""
        return np.arange(self.end - n_rows, self.end) % self.n_slots

    def newest_rows(self, n_rows: int) -> Array:
        return self.rows.take(self.backend.upload(self.newest(n_rows)), axis=0)

    def members(self) -> np.ndarray:
        return self.newest(self.size)

    def readable(self) -> np.ndarray:
        return self.newest(max(self.size, self.n_recalled))

    def keep_newest(self, n_rows: int) -> None:
        self.size = min(self.size, n_rows)

    def clear(self) -> None:
        self.size = 0


class DissimilarPool(RecentPool, kind="dissimilar_pool"):
    """The paper's B_ft (Equation 3): whole chunks whose label histograms are unlike each other."""

    def __init__(self, backend: Backend, n_columns: int, capacity: int, spare: int) -> None:
        super().__init__(backend, n_columns, capacity, spare)
        self.histograms: list[np.ndarray] = []  # of unit length, oldest first

    def offer(self, chunk: Examples, limit: float) -> None:
        """Admit a chunk if its cosine with every chunk in the pool is below ``limit``."""
        counts = np.bincount(chunk.labels)
        histogram = counts / np.linalg.norm(counts)
        if all(old[: len(histogram)] @ histogram[: len(old)] < limit for old in self.histograms):
            self.add(*chunk)
            self.histograms = [*self.histograms, histogram][
                -max(1, self.size // len(chunk.labels)) :
            ]

    def clear(self) -> None:
        super().clear()
        self.histograms = []


class BalancedPool(Pool, kind="balanced_pool"):
    """The newest rows of each class, with equal room for all, so that no class is crowded out."""

    def __init__(self, backend: Backend, n_columns: int, capacity: int, spare: int) -> None:
        super().__init__(backend, n_columns, capacity, spare)
        self.slots = np.zeros(0, np.int64)  # by class, and oldest first within one
        self.counts = np.zeros(0, np.int64)  # of each class that has members
        self.free = np.zeros(0, np.int64)  # slots that were used before, longest free first
        self.n_used = 0

    def __len__(self) -> int:
        return len(self.slots)

    def members(self) -> np.ndarray:
        return self.slots

    def draw(self, uniforms: np.ndarray) -> np.ndarray:
        shares = np.minimum(self.counts, FULL_SHARE_ROWS)
        position = uniforms * shares.sum()
        ends = shares.cumsum()
        group = ends.searchsorted(position, side="right")
        back = ((ends[group] - position) / shares[group] * self.counts[group]).astype(np.int64)
        return self.slots[
            self.counts.cumsum()[group] - 1 - np.minimum(back, self.counts[group] - 1)
        ]

    def add(self, *fields: Any) -> None:
        """Add rows, given as the fields of ``Examples``."""
        examples = Examples(*fields)
        n_rows = len(examples.labels)
        # Fresh slots first: the free ones may have been members until a moment ago.
        fresh = np.arange(self.n_used, min(self.n_slots, self.n_used + n_rows))
        reused, self.free = np.split(self.free, [n_rows - len(fresh)])
        self.n_used += len(fresh)
        new = np.concatenate([reused, fresh])
        self._put(new, examples, self.n_used)

        slots = np.concatenate([self.slots, new])
        classes = classes_of(self.labels[slots])
        slots, counts = slots[classes.argsort(kind="stable")], np.bincount(classes)
        counts = counts[counts > 0]
        kept_counts = _fair_shares(counts, self.capacity)
        kept = np.arange(len(slots)) >= np.repeat(counts.cumsum() - kept_counts, counts)
        self.slots, self.counts = slots[kept], kept_counts[kept_counts > 0]
        self.free = np.concatenate([self.free, slots[~kept]])

    def clear(self) -> None:
        # The spare slots come first, so that the next rows overwrite nothing that a rollback needs.
        self.free = np.concatenate([self.free, self.slots])
        self.slots = self.counts = np.zeros(0, np.int64)


def _fair_shares(wanted: np.ndarray, capacity: int) -> np.ndarray:
    """``wanted``, capped at the highest common limit under which the sum fits."""
    ascending = np.sort(wanted)
    limits = (capacity - ascending.cumsum() + ascending) // np.arange(len(wanted), 0, -1)
    binding = np.flatnonzero(ascending > limits)
    return np.minimum(wanted, limits[binding[0]]) if len(binding) else wanted
