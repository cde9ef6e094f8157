"""The pools of past rows, and which of them join each gradient step."""

import math
from typing import Any

import numpy as np

from .._arrays import appended, last
from .._state.axes import places_in
from .._state.packing import packed
from .._state.parts import Part
from .._state.rollback import will_write
from .._stream.examples import Examples
from .settings import Settings
from .store import RowStore

_POOLS = ("recent", "diverse", "hard", "latest")
_BALANCE = 0.5  # the power of a class's rows in the diverse pool by which it is drawn
_LARGEST_RATIO = 1e30  # of a class's draws to its weight, so that it fits float32
_SURVEYED_ROWS = 5000


class Replay(Part, kind="replay"):
    """A pool is an array of places in the ``store``:

    - ``recent`` has the newest rows, oldest first: the paper's B_r;
    - ``diverse`` is its B_ft. It has whole chunks whose labels are unlike each other's (Equation 3)
      or, with no ``similarity_threshold``, the newest rows of each class, with equal room for all;
    - ``hard`` has the rows that MI-DAE has set aside;
    - ``latest`` has at least a chunk, however small the pools are, for statistics. Until the first
      label comes it takes unlabelled rows.
    """

    axes = dict.fromkeys(_POOLS, (None,)) | {
        "histograms": (None, "class"),
        "class_rows": ("class",),
        "diverse_rows": ("class",),
    }

    def __init__(self, n_columns: int) -> None:
        self.store = RowStore(n_columns)
        self.recent, self.diverse, self.hard, self.latest = np.zeros((4, 0), np.int64)
        self.histograms = np.zeros((0, 0))  # of the labels of the diverse pool's chunks
        # Of the stream since the pools were last emptied, and of the diverse pool.
        self.class_rows, self.diverse_rows = np.zeros((2, 0), np.int64)
        self.rebuild()

    def rebuild(self) -> None:
        """Each class's mean weight in the diverse pool."""
        classes, weights = self.store.classes[self.diverse], self.store.weights[self.diverse]
        sums = np.bincount(classes, weights, len(self.diverse_rows))
        self._class_weights = np.where(sums, sums / np.maximum(self.diverse_rows, 1), 1)

    def _used(self) -> np.ndarray:
        is_used = np.zeros(len(self.store.weights), bool)
        for name in _POOLS:
            is_used[getattr(self, name)] = True
        return np.flatnonzero(is_used)

    def compact(self, saved: dict[str, Any]) -> dict[str, Any]:
        pools = {name: packed(saved[name]) for name in _POOLS}
        return saved | pools | {"store": self.store.only(saved["store"], self._used())}

    def concept_changed(self, n_since: int) -> None:
        self.recent, self.latest = (last(pool, n_since) for pool in (self.recent, self.latest))
        self.diverse, self.histograms = self.diverse[:0], self.histograms[:0]
        self.class_rows, self.diverse_rows = self._counts(self.recent), self._counts(self.diverse)

    def reindexed(self, axis: str, sources: np.ndarray) -> bool:
        """Erase the rows of classes that are forgotten, and those that may be of any class."""
        store = self.store
        if axis == "class" and (sources >= 0).all():
            store.classes = places_in(sources, store.classes)
            store.targets = store.classes[:, None].astype(np.float64)
            for name in _POOLS:
                setattr(self, name, (pool := getattr(self, name))[store.classes[pool] >= 0])
            store.erase_all_but(self._used())
        return False

    def _counts(self, places: np.ndarray) -> np.ndarray:
        return np.bincount(self.store.classes[places], minlength=len(self.class_rows))

    def hold(self, new: Examples, classes: np.ndarray, encodings: np.ndarray) -> np.ndarray:
        """Store rows in no pool. Their places are good until more rows come."""
        if not self.store.has_room(len(new)):
            self.store.make_room(len(new), self._used())
        return self.store.add(new, classes, encodings)

    def add(self, places: np.ndarray, settings: Settings, labelled: bool = True) -> None:
        n_latest = max(settings.chunk_size, min(settings.pool_size, _SURVEYED_ROWS))
        self.latest = appended(self.latest, places, n_latest)
        if labelled:
            self.recent = appended(self.recent, places, settings.pool_size)
            self.class_rows = self.class_rows + self._counts(places)

    def retarget(self, targets: np.ndarray) -> None:
        """Replace those of the newest rows."""
        places = last(self.latest, len(targets))
        will_write(self.store.targets, places)
        self.store.targets[places] = last(targets, len(places))

    def newest(self, n_rows: int) -> np.ndarray:
        """The last labelled rows, which the recent pool may be too small for."""
        places = last(self.latest, n_rows)
        return places[self.store.classes[places] >= 0]

    def scattered(self, n_rows: int) -> np.ndarray:
        """At most so many of the latest rows, half of them from the last sixth. They are spaced
        by the golden ratio, so as to follow no cycle."""
        if len(self.latest) <= n_rows:
            return self.latest
        ages = (np.arange(n_rows) * 0.6180339887 % 1) ** 2.5 * len(self.latest)
        return self.latest[-1 - ages.astype(np.int64)]

    def close_chunk(self, settings: Settings, n_rows: int) -> None:
        """Offer the chunk's ``n_rows`` to the diverse pool."""
        chunk, limit = last(self.recent, n_rows), settings.similarity_threshold
        if not len(chunk):
            return
        both = np.append(self.diverse, chunk)
        if limit is None:
            classes, counts = self.store.classes[both], self._counts(both)
            n_dropped = counts - _fair_shares(counts, settings.pool_size)
            order = classes.astype(np.min_scalar_type(len(counts))).argsort(
                kind="stable"
            )  # by radix
            self.diverse = both[order][
                np.arange(len(both)) >= (counts.cumsum() - counts + n_dropped).repeat(counts)
            ]
        else:
            histogram = self._counts(chunk) / np.linalg.norm(self._counts(chunk))
            if (self.histograms @ histogram < limit).all():
                self.diverse = last(both, settings.pool_size)
                n_chunks = max(1, len(self.diverse) // len(chunk))
                self.histograms = np.vstack([self.histograms, histogram])[-n_chunks:]
        self.diverse_rows = self._counts(self.diverse)
        self.rebuild()

    def draw(
        self, ages: np.ndarray, settings: Settings, rng: np.random.Generator
    ) -> tuple[np.ndarray, int]:
        """``replay_rows`` places for each batch, whose newest row has so many after it.

        Also says how many of them, at the end, are from the diverse pool.
        """
        n_rows = settings.replay_rows if len(self.recent) else 0
        n_diverse = round(n_rows * settings.diverse_share) if len(self.diverse) else 0
        uniforms = rng.random((len(ages), n_rows))
        # Log-uniform ages give every time scale its share. The last batch's rows are left out while
        # there are others, for they have only just been learned.
        oldest = np.maximum(len(self.recent) - ages, 1)[:, None]
        youngest = np.minimum(settings.batch_size, (oldest + 3) / 4)
        drawn = (youngest * ((oldest + 1) / youngest) ** uniforms[:, n_diverse:]).astype(np.int64)
        recent = self.recent[-np.minimum(drawn + ages[:, None], len(self.recent))]
        spots = uniforms[:, :n_diverse] * len(self.diverse)
        if n_diverse and settings.similarity_threshold is None:  # the pool is sorted by class
            edges = np.append(0, self._masses().cumsum()), np.append(0, self.diverse_rows.cumsum())
            spots = np.interp(uniforms[:, :n_diverse] * edges[0][-1], *edges)
        diverse = self.diverse.take(spots.astype(np.int64), mode="clip")
        return np.concatenate([recent, diverse], axis=1), n_diverse

    def _masses(self) -> np.ndarray:
        """How often each class is drawn from the diverse pool. The optimiser shrinks a gradient
        that comes in rare bursts, so a rare class must come more steadily than it did."""
        return self.diverse_rows**_BALANCE

    def diverse_offsets(self, settings: Settings) -> np.ndarray | None:
        """A balanced pool shows a rare class more often than the stream does. With the logarithm of
        that ratio added to the outputs, it teaches what the class looks like, and not that it is
        common."""
        if not self._is_balanced(settings):
            return None
        weighed = np.maximum(self.class_rows, 1) * self._class_weights / self._class_weights.max()
        ratios = np.where(self.diverse_rows, self._masses() / weighed, 1)
        return np.log(np.minimum(ratios, _LARGEST_RATIO), dtype=np.float32)

    def _is_balanced(self, settings: Settings) -> bool:
        return settings.similarity_threshold is None and len(self.diverse_rows.nonzero()[0]) > 1

    def weights(self, places: np.ndarray, is_diverse: np.ndarray, settings: Settings) -> np.ndarray:
        """Of drawn rows. For those of a balanced pool, the offsets carry their class's weight."""
        weights, by_class = self.store.weights[places], self._class_weights
        if not self._is_balanced(settings):
            return weights
        mean = (self.class_rows @ by_class) / self.class_rows.sum()
        return np.where(
            is_diverse, weights * (mean / by_class[self.store.classes[places]]), weights
        )

    def rehearsal(
        self, pool: str, max_rows: int, settings: Settings, rng: np.random.Generator
    ) -> np.ndarray:
        """The whole of a pool, or ``max_rows`` of it drawn at random."""
        places = getattr(self, pool)
        if len(places) > max_rows:
            return places[(rng.random(max_rows) * len(places)).astype(np.int64)]
        is_sorted = pool == "diverse" and settings.similarity_threshold is None
        return rng.permutation(places) if is_sorted else places


def batch_edges(n_rows: int, most: float) -> np.ndarray:
    """Where to cut rows into batches of at most ``most``. The cuts are even, because a last batch
    of a few rows would move the weights as far as any other, and be mostly noise."""
    n_batches = min(math.ceil(n_rows / most), n_rows)
    return np.arange(n_batches + 1) * n_rows // max(n_batches, 1)


def _fair_shares(wanted: np.ndarray, capacity: int) -> np.ndarray:
    """``wanted``, capped at the highest common limit under which the sum fits."""
    ascending = np.sort(wanted)
    limits = (capacity - ascending.cumsum() + ascending) // np.arange(len(wanted), 0, -1)
    binding = np.flatnonzero(ascending > limits)
    return np.minimum(wanted, limits[binding[0]]) if len(binding) else wanted
