"""The two pools, and which of their rows join each gradient step."""

import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from .._features.coder import Coder, Inputs
from .._kernels import Array, Backend
from .._state.parts import Part
from .pools import (
    FULL_SHARE_ROWS,
    BalancedPool,
    DissimilarPool,
    Examples,
    Pool,
    RecentPool,
    Selection,
    classes_of,
)
from .settings import Settings
from .trainer import GAIN_ROWS, Lesson

_SAMPLE_ROWS = 512  # on which units are compared before a merge
NEARLY_EXPLAINED, _NOISE_DISCOUNT = 0.1, 0.9
_MISSED_SHARE = 0.4  # of ``replay_rows``: so many more are rows that were missed
_FEWEST_MISSES, _MOST_MISSES, _RARE_MISSES = 8, 1000, 0.05  # rows, rows, and a share
_SURVEYED_ROWS = 5000  # the last, among which the coder looks


class Replay(Part, kind="replay"):
    """The paper's B_r, ``recent``, and its B_ft, ``diverse``. Rows are scaled as they are drawn."""

    changed_in_place = ("recent", "diverse")

    def __init__(self, backend: Backend, settings: Settings, n_columns: int) -> None:
        self.backend = backend
        # A whole chunk can be read back, however small the pool, while the next may be undone.
        spare = 2 * max(settings.chunk_size, GAIN_ROWS)
        self.recent = RecentPool(backend, n_columns, settings.pool_size, spare)
        diverse = BalancedPool if settings.similarity_threshold is None else DissimilarPool
        self.diverse = diverse(backend, n_columns, settings.pool_size, settings.chunk_size)
        self.class_counts = np.zeros(0, np.int64)  # since the pools were last emptied
        self.n_kept = 0  # rows in the recent pool's slots, members or not
        self.missed = np.zeros(0, np.int64)  # the ages of the latest rows that were missed

    def add(self, new: Examples, n_classes: int) -> None:
        recent = self.recent
        recent.add(*new)
        counts = np.bincount(classes_of(new.labels), minlength=n_classes)
        counts[: len(self.class_counts)] += self.class_counts
        self.class_counts = counts
        self.n_kept = min(self.n_kept + len(new.labels), self.recent.n_slots)
        most = min(max(_SURVEYED_ROWS, recent.n_slots - recent.capacity), recent.n_slots)
        recent.n_recalled = min(recent.n_recalled + len(new.labels), most)

    def note_misses(self, wrong: np.ndarray) -> None:
        """Of the rows that were just added."""
        ages = np.concatenate([self.missed + len(wrong), len(wrong) - np.flatnonzero(wrong)])
        self.missed = ages[ages <= len(self.recent)][-_MOST_MISSES:]

    def relabel_newest(self, labels: np.ndarray) -> None:
        self.recent.labels[self.recent.newest(len(labels))] = labels

    def newest_rows(self, n_rows: int) -> Array:
        return self.recent.newest_rows(n_rows)

    def scattered_rows(self, n_rows: int) -> Array:
        n_past = min(self.n_kept, _SURVEYED_ROWS)
        ages = np.arange(n_past, 0, -1)
        if n_past > n_rows:  # all of the newest; the rest by the golden ratio, to follow no cycle
            older = np.sort(np.arange(n_rows - GAIN_ROWS) * 0.6180339887 % 1)[::-1]
            older = GAIN_ROWS + 1 + (older * (n_past - GAIN_ROWS)).astype(np.int64)
            ages = np.concatenate([older, ages[-GAIN_ROWS:]])
        return self.recent.rows.take(self.backend.upload(self.recent.by_age(ages)), axis=0)

    def close_chunk(self, settings: Settings) -> Selection:
        """Offer the chunk that has just ended to the diverse pool, and say where its rows are."""
        kept = self.recent.take(self.recent.newest(min(settings.chunk_size, len(self.recent))))
        if isinstance(self.diverse, BalancedPool):
            self.diverse.add(*kept)
        elif settings.similarity_threshold is not None:
            self.diverse.offer(kept, settings.similarity_threshold)
        return Selection(self.recent, self.recent.newest(settings.chunk_size))

    def forget(self, n_rows_kept: int) -> None:
        """Drop what was stored before a change, which would now teach the wrong answer."""
        self.recent.keep_newest(n_rows_kept)
        self.diverse.clear()
        kept = classes_of(self.recent.labels[self.recent.members()])
        self.class_counts = np.bincount(kept, minlength=len(self.class_counts))

    def lesson(
        self,
        new: Examples,
        coder: Coder,
        settings: Settings,
        rng: np.random.Generator,
        unexplained: float | None = None,
    ) -> Lesson:
        """The newest rows, in order and in batches, each with some replayed rows.

        Given how much of the labels is ``unexplained``, the draw suits it. Where that is little, a
        miss is a hard row. Where it is much, a rare class's few rows would be learned by heart.
        """
        diverse_share = settings.diverse_share * (1 - _NOISE_DISCOUNT * (unexplained or 0))
        with_misses = unexplained is not None and unexplained < NEARLY_EXPLAINED
        # What is left of the error then is lack of fit, which more steps cure.
        is_halved = unexplained is not None and unexplained < NEARLY_EXPLAINED / 2
        is_halved = is_halved and new.labels.dtype.kind == "i"  # an amount's batches are small
        edges = batch_edges(len(new.labels), math.ceil(settings.batch_size / (1 + is_halved)))
        drawn = self._draw(edges[-1] - np.array(edges[1:]), settings, diverse_share, rng)
        missed = self._draw_misses(len(edges) - 1, settings, rng) if with_misses else []
        return self._dealt(new, missed, drawn, edges, coder)

    def _dealt(
        self,
        new: Examples,
        missed: list[Examples],
        drawn: list[Selection],
        edges: list[int],
        coder: Coder,
    ) -> Lesson:
        taken = (pool.take(slots) for pool, slots in drawn)
        rows = Examples.joined([new, *missed, *taken], self.backend)
        order, stops = _interleave(edges, len(rows.labels))
        lesson = self._lesson(rows.picked(order, self.backend), stops, coder)
        n_new = [stop - start for start, stop in pairwise(edges)]
        return lesson._replace(offsets=self._offsets(drawn, order), n_new=n_new)

    def old_rows(self, coder: Coder, settings: Settings, rng: np.random.Generator) -> Lesson | None:
        """One batch's replayed rows alone, if there are to be any."""
        drawn = self._draw(np.zeros(1, np.int64), settings, settings.diverse_share, rng)
        return self._review(drawn, coder) if drawn else None

    def rehearsal(
        self,
        pool: Pool | str,
        max_rows: int,
        coder: Coder,
        settings: Settings,
        rng: np.random.Generator,
    ) -> Iterator[Lesson]:
        """Batches of at most ``max_rows`` in all, from ``"recent"``, ``"diverse"`` or a pool."""
        source = pool if isinstance(pool, Pool) else getattr(self, pool)
        if not len(source) or not max_rows:
            return
        slots = source.members() if len(source) <= max_rows else source.draw(rng.random(max_rows))
        if isinstance(source, BalancedPool):
            slots = rng.permutation(slots)  # its members are sorted by class
        edges = batch_edges(len(slots), settings.batch_size + settings.replay_rows)
        for start, stop in pairwise(edges):
            yield self._review([Selection(source, slots[start:stop])], coder)

    def sample(self, coder: Coder, rng: np.random.Generator) -> Inputs:
        """Rows of both pools, so that a unit which only an absent class uses does not look idle."""
        pools: list[Pool] = [pool for pool in (self.recent, self.diverse) if len(pool)]
        n_rows = _SAMPLE_ROWS // len(pools)
        drawn = [Selection(pool, pool.draw(rng.random(n_rows))) for pool in pools]
        return self._review(drawn, coder).inputs

    def _draw(
        self, ages: np.ndarray, settings: Settings, diverse_share: float, rng: np.random.Generator
    ) -> list[Selection]:
        """Rows for the batches whose newest rows have ``ages``: one for each in turn, and so on."""
        if not settings.replay_rows:
            return []
        n_diverse = round(settings.replay_rows * diverse_share) if len(self.diverse) else 0
        uniforms = rng.random((len(ages), settings.replay_rows))
        # Log-uniform ages give every time scale its share. The last few batches' rows are left
        # out while there are others, for they have only just been learned.
        oldest = np.maximum(len(self.recent) - ages, 1)[:, None]
        youngest = np.minimum(2 * settings.batch_size, (oldest + 3) / 4)
        drawn = youngest * ((oldest + 1) / youngest) ** uniforms[:, n_diverse:]
        drawn = np.minimum(
            np.minimum(drawn.astype(np.int64), oldest) + ages[:, None], len(self.recent)
        )
        parts = [Selection(self.recent, self.recent.by_age(drawn).T.ravel())]
        if n_diverse:
            slots = self.diverse.draw(uniforms[:, :n_diverse])
            parts.append(Selection(self.diverse, slots.T.ravel()))
        return parts

    def _draw_misses(
        self, n_batches: int, settings: Settings, rng: np.random.Generator
    ) -> list[Examples]:
        """Where misses are rare, most batches would hold none, and so teach nothing. Each gets
        some, which together weigh what they would in a plain draw."""
        n_each = round(_MISSED_SHARE * settings.replay_rows)
        missed = self.missed[self.missed <= len(self.recent)]
        if not n_each or not _FEWEST_MISSES <= len(missed) < _RARE_MISSES * len(self.recent):
            return []
        ages = missed[rng.integers(len(missed), size=n_batches * n_each)]
        rows = self.recent.take(self.recent.by_age(ages))
        share = len(missed) / len(self.recent) / _MISSED_SHARE
        return [rows._replace(weights=rows.weights * share)]

    def _review(self, parts: list[Selection], coder: Coder) -> Lesson:
        """The selected rows as one batch."""
        rows = Examples.joined([pool.take(slots) for pool, slots in parts], self.backend)
        lesson = self._lesson(rows, [0, len(rows.labels)], coder)
        return lesson._replace(offsets=self._offsets(parts, np.arange(len(rows.labels))))

    def _lesson(self, rows: Examples, stops: list[int], coder: Coder) -> Lesson:
        upload, inputs = (
            self.backend.upload,
            coder.code(rows.rows, rows.words, records=rows.records),
        )
        return Lesson(inputs, upload(rows.labels), upload(_shares(rows.weights, stops)), stops)

    def _offsets(self, parts: list[Selection], order: np.ndarray) -> Array:
        """What to add to the logits of rows in this ``order``, which end with ``parts``."""
        log_ratios = self._log_ratios(parts[-1].pool) if parts else None
        if log_ratios is None:
            return None
        is_drawn = order >= len(order) - len(parts[-1].slots)
        return self.backend.upload(is_drawn[:, None]) * self.backend.upload(log_ratios)

    def _log_ratios(self, pool: Pool) -> np.ndarray | None:
        """The balanced pool shows a rare class far more often than the stream does. With the log
        of that ratio added, its rows teach what the class looks like, and not that it is common."""
        if not isinstance(pool, BalancedPool) or pool.labels.dtype.kind == "f":
            return None
        ratios = 1 / np.maximum(self.class_counts, FULL_SHARE_ROWS)
        return np.log(ratios / ratios.min(), dtype=np.float32)


def batch_edges(n_rows: int, most: int) -> list[int]:
    """Where to cut rows into batches of at most ``most``. The cuts are even, because a last batch
    of a few rows would move the weights as far as any other, and be mostly noise."""
    n_batches = math.ceil(n_rows / most)
    return [batch * n_rows // n_batches for batch in range(n_batches + 1)]


def _interleave(edges: list[int], n_rows: int) -> tuple[np.ndarray, list[int]]:
    """An order for the new rows and the replayed rows after them that puts each batch's together,
    and where each batch starts and stops in it. Replayed rows are dealt to the batches in turn."""
    n_batches, n_new = len(edges) - 1, edges[-1]
    n_replayed = (n_rows - n_new) // n_batches
    batch_of_new = (np.arange(1, n_new + 1) * n_batches - 1) // n_new
    batch_of_row = np.concatenate([batch_of_new, np.arange(n_rows - n_new) % n_batches])
    stops = [edge + batch * n_replayed for batch, edge in enumerate(edges)]
    return batch_of_row.argsort(kind="stable"), stops


def _shares(weights: np.ndarray, stops: list[int]) -> np.ndarray:
    """``weights`` as float32 that sum to 1 within each batch."""
    bounds = np.array(stops)
    totals = np.add.reduceat(weights, bounds[:-1]).repeat(bounds[1:] - bounds[:-1])
    return (weights / totals).astype(np.float32)
