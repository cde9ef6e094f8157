"""How unusual a row is, beside the recent ones. Nothing here changes a prediction."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .._data.rows import CATEGORY
from .._state.parts import Part
from .column_drift import row_step
from .examples import RowTable
from .neighbours import Metric, Neighbours, squared_distances

# The signs of novelty. Two are distances: to the nearest landmark, and to the bulk of the recent
# rows. Two are the learner's: its doubt of its answer, and its reconstruction error.
_NEAREST, _BULK, _DOUBT, _RECONSTRUCTION = range(4)
_DISTANCES, _LEARNERS = slice(_DOUBT), slice(_DOUBT, None)
_WEIGHTS = np.array([1.0, 0.2, 0.2, 0.2])
# Until there are labels, nobody has looked at the landmarks, and some may be the very rows to find.
_WEIGHTS_WITHOUT_LABELS = np.array([0.01, 1.0, 0.1, 0.1])
_MOST_WEIGHT = 10.0  # of a distance that no reference reaches
# Where the usual row is nearly as far from a landmark as the farthest are, as among images,
# distance says little. Doubt weighs so many times the square of their ratio, and at most 1.
_DOUBT_IF_CROWDED = 3.0
_N_REFERENCES, _FEWEST_REFERENCES = 1000, 100  # rows whose signs are kept
_LEAST_SCORED = 0.25  # of the rows, once the stream is long
_SCORED_AT_ONCE = 32  # rows, if pieces are so long
_FIRST_BLOCK, _BLOCK = 16, 448  # rows that are measured against the same neighbours
_REFIT_ROWS = 4000
_ADMITTED = 8  # of so many rows, the one farthest from any landmark may become one
_HALF_LIFE = 10_000  # rows, of a landmark's claim to its place
_SAMPLE_ROWS, _SAMPLE_STEP = 256, 8  # the sample has one in so many of the latest rows
_GOLDEN_RATIO = (1 + 5**0.5) / 2


@dataclass
class Unmeasured(RowTable, kind="unmeasured_rows"):
    """Rows that wait to be measured together."""

    values: np.ndarray
    labels: np.ndarray  # -1 for none
    is_reference: np.ndarray
    signs: np.ndarray  # the learner's, or NaN

    axes = {
        "values": ("row", "column"),
        "labels": ("row",),
        "is_reference": ("row",),
        "signs": ("row", None),
    }
    blanks = {"values": np.nan}


class Distances(Part, kind="novelty_distances"):
    """Two stores of rows, since a row can be unusual in two ways.

    The ``landmarks`` lay farthest from those before them, and tell what is new from what is rare.
    The ``sample`` is drawn evenly, so a rare kind of row stays far from its bulk however often it
    has been seen.
    """

    def __init__(self, n_columns: int) -> None:
        self.metric = Metric(n_columns)
        self.landmarks, self.sample = Neighbours(n_columns), Neighbours(n_columns)
        self.n_rows = self.n_refitted = 0  # that have been measured; at the metric's last fit
        self.has_labels = False

    def reindexed(self, axis: str, sources: np.ndarray) -> bool:
        if axis == "column":
            self._place_neighbours()
            self.n_refitted = max(self.n_rows - _REFIT_ROWS + _BLOCK, 0)
        return False

    def _place_neighbours(self) -> None:
        for store in (self.landmarks, self.sample):
            store.points = self.metric.points(store.values)

    def measure(self, values: np.ndarray) -> np.ndarray:
        points = self.metric.points(values)
        both = self.landmarks.nearest(points), self.sample.from_bulk(points)
        return np.stack(both, axis=1)

    def follow(self, rows: Unmeasured, kinds: np.ndarray, ignored: np.ndarray) -> np.ndarray:
        """Measure the references among ``rows``, and then store some of the rows."""
        has_new_kind = np.count_nonzero(kinds == CATEGORY) != len(self.metric.categories)
        if has_new_kind or self.n_rows - self.n_refitted >= min(self.n_refitted, _REFIT_ROWS):
            known = self.landmarks.values[:: 1 + len(self.landmarks) // 256]
            self.metric.fit(np.concatenate([known, rows.values[-256:]]), kinds, ignored)
            self._place_neighbours()
            self.n_refitted = self.n_rows
        is_used = rows.is_reference.copy()
        is_used[:: 2 * row_step(len(kinds)) - 1] = True
        used = rows[is_used]
        points = self.metric.points(used.values)
        nearest = self.landmarks.nearest(points)
        from_bulk = self.sample.from_bulk(points[used.is_reference])
        self.landmarks.priorities = self.landmarks.priorities * 0.5 ** (len(rows) / _HALF_LIFE)
        # Beside labelled rows, one without a label is no landmark: the first attack that nobody
        # looked at would hide the next.
        self.has_labels = self.has_labels or bool((rows.labels >= 0).any())
        eligible = (used.labels >= 0) | (not self.has_labels)
        self._add_landmarks(used[eligible], points[eligible], nearest[eligible])
        capacity = min(_SAMPLE_ROWS, _capacity(len(kinds)))
        n_drawn = max(capacity - len(self.sample), len(rows) // _SAMPLE_STEP, 1)
        # Evenly spread, but with no period that could fall in step with one of the stream's.
        drawn = ((self.n_rows + np.arange(len(used))) * _GOLDEN_RATIO % 1).argsort()[:n_drawn]
        arrivals = self.n_rows + drawn
        self.sample.add(used.values[drawn], used.labels[drawn], points[drawn], arrivals, capacity)
        self.n_rows += len(rows)
        return np.stack([nearest[used.is_reference], from_bulk], axis=1)

    def _add_landmarks(self, rows: Unmeasured, points: np.ndarray, distances: np.ndarray) -> None:
        """A landmark's priority is its distance from those that came before it."""
        capacity = _capacity(rows.values.shape[1])
        distances = np.nan_to_num(distances, nan=points.shape[1])
        n_admitted = max(capacity - len(self.landmarks), len(rows) // _ADMITTED)
        chosen = (-distances).argsort()[:n_admitted]
        among = squared_distances(points[chosen], points[chosen])
        gaps = among.min(axis=1, where=np.tri(len(chosen), k=-1, dtype=bool), initial=np.inf)
        priorities = np.minimum(distances[chosen], gaps)
        self.landmarks.add(
            rows.values[chosen], rows.labels[chosen], points[chosen], priorities, capacity
        )


class NoveltyDetector(Part, kind="novelty_detector"):
    """Ranks a row's signs among those of the ``references``: some of the latest rows, as they were
    before they were learned. A learned row looks less unusual, and would give false alarms.

    A sign that is not known is NaN.
    """

    axes = {"references": (None, None)}

    def __init__(self, n_columns: int, keeps_rows: bool) -> None:
        self.distances = Distances(n_columns) if keeps_rows else None
        self.references = np.zeros((0, len(_WEIGHTS)), np.float32)  # oldest first
        self.waiting: list[Unmeasured] = []
        self.n_rows = 0
        self.n_due = 0.0  # references that it is short of
        self.n_current = 0  # of the latest references: the learner that judged them has not changed
        self.began_late = False  # whether the model had learned rows that this never saw

    def follow(
        self,
        values: np.ndarray,
        labels: np.ndarray,
        signs_of: Callable[[np.ndarray], np.ndarray],
    ) -> None:
        """Take rows that are about to be learned. ``signs_of`` gives the learner's, by place."""
        share = min(max(2 * _N_REFERENCES / (self.n_rows + 1), _LEAST_SCORED), 1)
        self.n_rows += len(values)
        self.n_due += share * len(values)
        is_reference = np.zeros(len(values), bool)
        signs = np.full((len(values), 2), np.nan, np.float32)
        if self.n_due >= min(len(values), _SCORED_AT_ONCE):
            n_scored = min(int(self.n_due), len(values))
            # Rows side by side would be cheaper to pick, but are often alike.
            picked = len(values) - 1 - len(values) // n_scored * np.arange(n_scored)[::-1]
            is_reference[picked], signs[picked] = True, signs_of(picked)
            self.n_due -= n_scored
        if self.distances is None:
            self.add_references(signs[is_reference])
        else:
            self.waiting = [*self.waiting, Unmeasured(values.copy(), labels, is_reference, signs)]

    def measure(self, kinds: np.ndarray, ignored: np.ndarray) -> None:
        """Measure the rows in waiting, if they fill a block."""
        distances = self.distances
        if distances is None or self.n_rows - distances.n_rows < _block_size(distances):
            return
        rows, self.waiting = Unmeasured.joined(self.waiting), []
        while len(rows):
            size = _block_size(distances)
            stop = size if 2 * size <= len(rows) else len(rows)
            block, rows = rows[:stop], rows[stop:]
            found = distances.follow(block, kinds, ignored)
            self.add_references(block.signs[block.is_reference], found)

    def add_references(self, signs: np.ndarray, distances: np.ndarray | float = np.nan) -> None:
        new = np.empty((len(signs), len(_WEIGHTS)), np.float32)
        new[:, _DISTANCES], new[:, _LEARNERS] = distances, signs
        new = new[~np.isnan(new).all(axis=1)]
        # A young model changes fast, so only the later half of its life counts.
        n_kept = min(self.n_rows // 2 + 1, _N_REFERENCES)
        self.references = np.concatenate([self.references, new])[-n_kept:]
        self.n_current += len(new)

    def learner_changed(self) -> None:
        """Learning rows again changes the learner, and brings no row to test it on."""
        self.n_current = -sum(int(rows.is_reference.sum()) for rows in self.waiting)

    def forget(self, kept: np.ndarray) -> None:
        """Erase the stored rows of other classes. A row without a label may be of any."""
        if self.distances is not None:
            self.waiting, self.n_rows = [], self.distances.n_rows
            for store in (self.distances.landmarks, self.distances.sample):
                store.keep(np.flatnonzero(np.isin(store.labels, kept)))

    def freeze(self, keep_rows: bool) -> None:
        vars(self).update(waiting=[], distances=self.distances if keep_rows else None)

    def novelty(self, values: np.ndarray, learners_signs: np.ndarray) -> np.ndarray:
        """For each row, the share of the references that were less unusual."""
        if self.began_late and len(self.references) < _FEWEST_REFERENCES:
            raise ValueError(
                "novelty compares a row with the recent ones, and this model was saved by a "
                "version that kept no record of them. Let it learn a few hundred more rows first."
            )
        signs = np.full((len(values), len(_WEIGHTS)), np.nan, np.float32)
        signs[:, _LEARNERS], references = np.nan_to_num(learners_signs), self.references.copy()
        if self.distances is not None:
            signs[:, _DISTANCES] = self.distances.measure(values)
            references[: max(len(references) - self.n_current, 0), _LEARNERS] = np.nan
        # A sign counts once it is known of enough references, or of as many as any other is.
        n_known = (references == references).sum(axis=0) * (signs == signs).all(axis=0)
        counted = n_known >= min(max(n_known.max(), 1), _FEWEST_REFERENCES)
        references = references[~np.isnan(references[:, counted]).any(axis=1)]
        if not counted.any() or not len(references):
            return np.zeros(len(values))
        has_labels = self.distances is not None and self.distances.has_labels
        relies_on_bulk = counted[_BULK] and not has_labels
        weights = counted * (_WEIGHTS_WITHOUT_LABELS if relies_on_bulk else _WEIGHTS)
        ascending = np.sort(references.T)
        if counted[_NEAREST] and counted[_DOUBT]:
            usual, far = ascending[_NEAREST, [len(references) // 2, 99 * len(references) // 100]]
            crowding = _DOUBT_IF_CROWDED * ((usual + 1e-6) / (far + 1e-6)) ** 2
            weights[_DOUBT] = np.clip(crowding, weights[_DOUBT], 1)
        known = np.sort(_combined(references, ascending, weights, len(references) - 1))
        # The row itself counts among the recent ones, so that a few cannot make it look rare.
        new = _combined(signs, ascending, weights, len(references))
        return known.searchsorted(new) / (len(known) + 1)


def _capacity(n_columns: int) -> int:
    """Of a store, in rows."""
    return min(max(32 * n_columns, 256), 1024, max(2**17 // n_columns, 64))


def _block_size(distances: Distances) -> int:
    return min(max(distances.n_rows // 4, _FIRST_BLOCK), _BLOCK)


def _combined(
    signs: np.ndarray, ascending: np.ndarray, weights: np.ndarray, n_others: int
) -> np.ndarray:
    """The weighted sum of each sign's surprise: the logarithm of how rarely it is exceeded."""
    total = np.zeros(len(signs))
    for sign in np.flatnonzero(weights):
        surprises = -np.log1p(-ascending[sign].searchsorted(signs[:, sign]) / (n_others + 1))
        weight = weights[sign]
        if sign == _NEAREST:  # a row beyond all others is new, whatever the other signs say
            ratios = signs[:, sign] / (float(ascending[sign, -1]) + 1e-6)
            weight = np.where(ratios > 1, np.minimum(ratios, _MOST_WEIGHT), weight)
        total += weight * surprises
    return total
