"""Turning rows into a network's inputs, in a way that follows the stream."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from .._data.rows import COLUMN_BITS, Bags, Rows
from .._kernels import Array, Backend
from .._state.parts import Part
from . import calendar
from .bins import Bins
from .layout import WORD_COUNT, Layout
from .records import N_RECORDS, UNSEEN, Records
from .scaling import RunningScaler, new_scaler
from .survey import Sorted, find_fences
from .vocabulary import Vocabulary

# Columns. The smallest images and embeddings have one more, and gain nothing from bins.
WIDEST_TABLE = 63
_N_BINS = 12
_FIRST_SURVEY = 16  # rows
# Rows between two surveys, once the stream is under way, and in their sample.
_TABLE_SURVEY, _WIDE_SURVEY = (500, 1024), (4000, 256)
_NEWEST_ROWS = 16  # which show whether a column has moved
_KNOT_HORIZON = 5000  # rows
_FEWEST_TO_REPEAT = 100  # values, of which at most half are distinct


@dataclass(slots=True)
class Inputs:
    """Rows as a network takes them."""

    dense: Array  # float32: the columns' scaled values, the times' waves, ramps, and records
    sparse: Bags | None  # the slots of their categories and words

    def __getitem__(self, rows: slice) -> "Inputs":
        return Inputs(self.dense[rows], None if self.sparse is None else self.sparse[rows])


class Growth(NamedTuple):
    """What a network must add to keep up with the coder."""

    n_rescaled: int  # rows that the scaler took into account; 0 if it did not move
    insertions: list[tuple[int, int]]  # of dense inputs: where, and how many
    slots: np.ndarray  # that have a new owner


class News(NamedTuple):
    """For each of some labelled rows, on the host."""

    stuck: np.ndarray  # whether it is part of an outage
    outcomes: np.ndarray  # its label as a number, for the records
    weights: np.ndarray  # with which it enters them: about 1, or 0


class Past(Protocol):
    def newest_rows(self, n_rows: int) -> Array: ...

    def scattered_rows(self, n_rows: int) -> Array:
        """At most so many of the last few thousand rows, oldest first, ending with the newest."""


class Coder(Part, kind="input_coder"):
    """With ``scaling="auto"`` it surveys the stream now and then, for wild values and, on a table,
    for quantiles and numbers that repeat. Otherwise a number or a time is only scaled."""

    changed_in_place = ("scaler", "vocabulary", "records")

    def __init__(self, backend: Backend, scaling: str, n_columns: int) -> None:
        self.backend = backend
        self.surveys = scaling == "auto"
        self.scaler = new_scaler(backend, scaling, n_columns)
        self.layout = Layout(backend, n_columns)
        self.bins = Bins(backend, np.zeros(0, np.int64), np.zeros((0, _N_BINS + 1)))
        self.vocabulary = Vocabulary()
        self.records = Records()
        self.n_seen = self.n_surveyed = 0  # rows so far, and at the last survey

    @property
    def n_columns(self) -> int:
        return len(self.layout.kinds)

    @property
    def n_records(self) -> int:
        """The last so many dense inputs are records."""
        return N_RECORDS * len(self.layout.key_owners) * self.surveys

    def _blocks(self) -> list[np.ndarray]:
        """The columns of the dense inputs of each sort. Each block only grows, at its end."""
        waves = self.layout.times.repeat(calendar.N_WAVES)
        records = self.layout.key_owners.repeat(N_RECORDS)[: self.n_records]
        return [np.arange(self.n_columns), waves, self.bins.owners(), records]

    def owners(self) -> np.ndarray:
        """The column of each dense input."""
        return np.concatenate(self._blocks())

    def _insertions(self, old_blocks: list[np.ndarray]) -> list[tuple[int, int]]:
        insertions, start = [], 0
        for old, new in zip(old_blocks, self._blocks(), strict=True):
            if len(new) > len(old):
                insertions.append((start + len(old), len(new) - len(old)))
            start += len(new)
        return insertions

    def outline(self, values: Array) -> Array:
        """One float32 a column, to compare rows by: the scaled value, or a category's spot."""
        return self.layout.with_categories(
            self.scaler.transform(self.layout.numbers(values)), values
        )

    def code(
        self, values: Array, words: Bags | None, outline: Array = None, records: Array = None
    ) -> Inputs:
        """Given the rows' ``outline``, they need not be scaled again. Stored rows come with the
        ``records`` of their day, and others get today's."""
        backend, layout = self.backend, self.layout
        numbers = layout.numbers(values)
        if outline is None:
            dense = [self.scaler.transform(numbers)]
        else:
            dense = [layout.without_categories(outline)]
        sparse = None if words is None else self.vocabulary.translated(words)
        if layout.has_keys:
            on_host = backend.download(values)
            slots = self.vocabulary.look_up(layout.keys(on_host)[0])
            if records is not None:
                unseen = backend.download(records)[:, ::N_RECORDS] == UNSEEN
                slots[:, : unseen.shape[1]][unseen] = -1
            sparse = (
                Bags.of_matrix(slots) if sparse is None else Bags.of_matrix(slots).beside(sparse)
            )
            if len(layout.times):
                dense.append(backend.upload(calendar.waves(on_host[:, layout.times])))
        if len(self.bins.columns):
            dense.append(self.bins.transform(numbers))
        if self.n_records:
            if records is None:
                records = backend.upload(self.records.look_up(slots >> COLUMN_BITS))
            dense.append(records)
            if n_later := self.n_records - records.shape[1]:
                dense.append(backend.xp.zeros((len(records), n_later), np.float32))
        x = dense[0] if len(dense) == 1 else backend.xp.concatenate(dense, axis=1)
        return Inputs(x, sparse if self.vocabulary.n_slots else None)

    def records_without(self, values: Array, outcomes: np.ndarray) -> Array:
        """Today's records for rows that were counted before, less their own ``outcomes``."""
        keys = self.layout.keys(self.backend.download(values))[0]
        slots = self.vocabulary.look_up(keys) >> COLUMN_BITS
        return self.backend.upload(self.records.look_up(slots, outcomes))

    def follow(
        self, new: Rows, past: Past, news: News, n_seen: int, now: bool, limit: int
    ) -> Growth:
        """Take labelled rows into account, which are the newest of ``past``."""
        self.n_seen += len(new)
        is_surveyed = self._is_survey_due() and not news.stuck.all()
        has_changed = is_surveyed or not (new.kinds is None or self.knows(new.kinds))
        old_blocks = self._blocks() if has_changed else []
        self._adopt_kinds(new)
        if is_surveyed:
            self._survey(past.scattered_rows(self._survey_plan()[1]))
        n_rescaled = self.scaler.follow(
            lambda n_rows: self.layout.numbers(past.newest_rows(n_rows)),
            news.stuck,
            n_seen,
            now or has_changed,
        )
        insertions = self._insertions(old_blocks) if has_changed else []
        return Growth(n_rescaled, insertions, self._count(new, news, limit))

    def follow_unlabelled(self, new: Rows, is_all: bool) -> Growth:
        """Likewise. They are surveyed only if they are all there is: the labelled rows are the ones
        to be learned well, and only those earn a category its weights."""
        old_blocks = self._blocks()
        self._adopt_kinds(new)
        if is_all and len(new) >= _FIRST_SURVEY:
            self.n_seen += len(new)
            if self._is_survey_due():
                self._survey(new.values)
        self.scaler.update(self.layout.numbers(new.values))
        return Growth(len(new), self._insertions(old_blocks), np.zeros(0, np.int64))

    def knows(self, kinds: np.ndarray) -> bool:
        return kinds.tobytes() == self.layout.kinds.tobytes()

    def _adopt_kinds(self, new: Rows) -> None:
        if new.kinds is not None and not self.knows(new.kinds):
            self.layout = self.layout.with_kinds(new.kinds, new.values, self.surveys)

    def _count(self, new: Rows, news: News, limit: int) -> np.ndarray:
        """Count the rows' keys, and add to their records. Returns the slots with a new owner."""
        keys, needed = [], []
        if self.layout.has_keys:
            matrix, by_column = self.layout.keys(self.backend.download(new.values))
            keys.append(matrix[matrix >= 0])
            needed.append(np.broadcast_to(by_column, matrix.shape)[matrix >= 0])
        if new.words is not None:
            keys.append(new.words.keys)
            needed.append(np.full(len(new.words.keys), WORD_COUNT))
        if not keys:
            return np.zeros(0, np.int64)
        slots = self.vocabulary.count(np.concatenate(keys), np.concatenate(needed), limit)
        if len(slots) and self.surveys:
            self.records.clear(slots)
        if self.n_records and news.weights.any():
            counted = self.vocabulary.look_up(matrix) >> COLUMN_BITS
            self.records.count(counted, news.outcomes, news.weights)
        return slots

    def _survey_plan(self) -> tuple[int, int]:
        return _TABLE_SURVEY if self.n_columns <= WIDEST_TABLE else _WIDE_SURVEY

    def _is_survey_due(self) -> bool:
        interval = min(max(self.n_surveyed, _FIRST_SURVEY), self._survey_plan()[0])
        return self.surveys and self.n_seen - self.n_surveyed >= interval

    def _survey(self, rows: Array) -> None:
        old, is_table = self.layout, self.n_columns <= WIDEST_TABLE
        sample = np.where(old.is_number, self.backend.download(rows), np.nan)
        fences = find_fences(sample, sample[-_NEWEST_ROWS:], old.fences, alike=not is_table)
        is_wild = fences.exclude(sample)
        tame = Sorted(np.where(is_wild, np.nan, sample).astype(np.float64, copy=False))
        still = tame.only_rounding_varies() | (old.still & (tame.n_distinct < 2))
        self.layout = old.replaced(low=fences.low, high=fences.high, still=still)

        # The scale of such a column has been following the wrong values.
        misled = (is_wild != old.fences.exclude(sample)).any(axis=0)
        misled |= (still != old.still) | (np.isfinite(fences.high) & ~np.isfinite(old.high))
        if misled.any():
            assert isinstance(self.scaler, RunningScaler)
            self.scaler.restart_columns(self.layout.numbers(rows), self.backend.upload(misled))

        if is_table:
            repeats = (tame.counts >= _FEWEST_TO_REPEAT) & (2 * tame.n_distinct <= tame.counts)
            self.layout = self.layout.replaced(
                repeating=old.repeating | (repeats & (tame.n_distinct > 2) & ~still),
                flagging=old.flagging | is_wild.any(axis=0),
            )
            share = (self.n_seen - self.n_surveyed) / min(self.n_seen, _KNOT_HORIZON)
            self.bins = self.bins.moved(tame, ~still, min(share, 1))
        self.n_surveyed = self.n_seen
