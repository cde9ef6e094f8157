"""How odd a row is, beside the recent ones."""

import math
from collections.abc import Callable

import numpy as np

from ..._data.rows import CATEGORY
from ..._kernels import Array, Backend
from ..._state.parts import Part
from ..ranks import Ranks
from .columns import ColumnWatch, row_step, with_blank_columns
from .landmarks import Landmarks

# The evidence: the distance to the nearest landmark, the network's doubt of its answer, and its
# reconstruction loss. Each counts by the logarithm of how rarely it is exceeded.
_WEIGHTS = np.array([1.0, 0.2, 0.2])
# Where the usual row is nearly as far from a landmark as the farthest are, as among images,
# distance says little. Doubt weighs so many times the square of their ratio, and at most 1.
_DOUBT_IF_CROWDED = 3.0
_N_SCORES, _FEWEST_TESTED = 1000, 100
_LEAST_SCORED = 0.25  # of the rows, once the stream is long
_SCORED_AT_ONCE = 32  # rows, if pieces are so long
_FIRST_BLOCK, _BLOCK = 16, 448  # rows that are measured against the same landmarks
_RESCALE_ROWS = 4000

# For some of a piece's rows, the network's evidence, of shape (rows, 2).
Opinions = Callable[[slice], Array]


class Oddness(Part, kind="oddness"):
    """Keeps the evidence on a sample of the latest rows, as it was before they were learned."""

    on_device = ("scores", "waiting_rows", "waiting_opinions")

    def __init__(self, backend: Backend, n_columns: int) -> None:
        self.backend = backend
        self.landmarks = Landmarks(backend, n_columns)
        self.scores = backend.xp.zeros((0, len(_WEIGHTS)), np.float32)  # oldest first
        self.n_tested = 0  # of the latest rows in the sample: the network that judged them lives on
        self.n_rows = self.n_rescaled = 0  # that have been measured; at the last change of scale
        self.n_due = 0.0  # rows that the sample is short of
        self.drop_waiting()

    def drop_waiting(self) -> None:
        self.waiting_rows: list[Array] = []
        self.waiting_opinions: list[Array] = []
        self.waiting_labels = np.zeros(0, np.int64)
        self.waiting_sample = np.zeros(0, np.int64)  # the places of the rows with opinions

    def add_columns(self, n_more: int) -> None:
        xp = self.backend.xp
        self.landmarks.add_columns(n_more)
        self.waiting_rows = [with_blank_columns(rows, n_more, xp) for rows in self.waiting_rows]
        self.n_rescaled = max(self.n_rows - _RESCALE_ROWS + _BLOCK, 0)

    def follow(self, values: Array, labels: np.ndarray, opinions: Opinions | None) -> None:
        """Take rows that are about to be learned, which it may keep. An untrained network has no
        ``opinions``."""
        share = min(max(2 * _N_SCORES / (self.n_rows + 1), _LEAST_SCORED), 1)
        self.n_due += share * len(values)
        if self.n_due >= min(len(values), _SCORED_AT_ONCE):
            n_scored = min(int(self.n_due), len(values))
            # Rows side by side would be cheaper to pick, but are often alike.
            step = len(values) // n_scored
            picked = slice(len(values) - 1 - step * (n_scored - 1), None, step)
            blank = self.backend.xp.zeros((n_scored, 2), np.float32)
            self.waiting_opinions = [
                *self.waiting_opinions,
                opinions(picked) if opinions else blank,
            ]
            places = len(self.waiting_labels) + np.arange(len(values))[picked]
            self.waiting_sample = np.concatenate([self.waiting_sample, places])
            self.n_tested = self.n_tested + n_scored if opinions else 0
            self.n_due -= n_scored
        self.waiting_rows = [*self.waiting_rows, values]
        self.waiting_labels = np.concatenate([self.waiting_labels, labels])

    def is_due(self) -> bool:
        return len(self.waiting_labels) >= self._block_size()

    def _block_size(self) -> int:
        return min(max(self.n_rows // 4, _FIRST_BLOCK), _BLOCK)

    def measure(self, kinds: np.ndarray, watch: ColumnWatch, any_labelled: bool) -> None:
        """Measure the waiting rows' distances. Beside labelled rows, an unlabelled one is no
        landmark: the first attack that nobody looked at would hide the next."""
        xp, upload = self.backend.xp, self.backend.upload
        rows, labels = xp.concatenate(self.waiting_rows), self.waiting_labels
        sample, opinions, start = self.waiting_sample, None, 0
        if len(sample):
            opinions = xp.concatenate(self.waiting_opinions)
        while start < len(rows):
            size = self._block_size()
            stop = start + size if start + 2 * size <= len(rows) else len(rows)
            if self._wants_rescale(kinds):
                self.landmarks.rescale(rows[start:stop], kinds, watch.clocks(kinds))
                self.n_rescaled = self.n_rows
            scored = np.flatnonzero((sample >= start) & (sample < stop))
            is_measured = np.zeros(len(rows), bool)
            is_measured[start : stop : 2 * row_step(len(kinds)) - 1] = True
            is_measured[sample[scored]] = True
            places, was_empty = np.flatnonzero(is_measured), not len(self.landmarks)
            chosen = rows.take(upload(places), axis=0)
            if any_labelled and (labels[places] < 0).any():
                distances = self.landmarks.distances(chosen)
                if len(places[known := labels[places] >= 0]):
                    labelled = rows.take(upload(places[known]), axis=0)
                    self.landmarks.follow(labelled, upload(labels[places[known]]), stop - start)
            else:
                distances = self.landmarks.follow(chosen, upload(labels[places]), stop - start)
            self.n_rows += stop - start
            if opinions is not None and not was_empty:
                own = distances.take(upload(places.searchsorted(sample[scored])))
                new = xp.concatenate([own[:, None], opinions.take(upload(scored), axis=0)], axis=1)
                # A young model changes fast, so only the later half of its life counts.
                n_kept = min(math.ceil(self.n_rows / 2), _N_SCORES)
                self.scores = xp.concatenate([self.scores, new])[-n_kept:]
            start = stop
        self.drop_waiting()

    def _wants_rescale(self, kinds: np.ndarray) -> bool:
        has_new_kind = np.count_nonzero(kinds == CATEGORY) != len(self.landmarks.categories)
        return has_new_kind or self.n_rows - self.n_rescaled >= min(self.n_rescaled, _RESCALE_ROWS)

    def shares(self, values: Array, opinions: Array) -> Array:
        """For each row, the share of the sample that was less odd."""
        backend, xp = self.backend, self.backend.xp
        distances = self.landmarks.distances(values)
        both = xp.concatenate([self.scores, xp.concatenate([distances[:, None], opinions], axis=1)])
        past, new = np.split(np.nan_to_num(backend.download(both)), [len(self.scores)])
        n_tested = min(self.n_tested - len(self.waiting_sample), len(past))
        if not len(past):
            return xp.zeros(len(new))
        if n_tested >= _FEWEST_TESTED:
            past = past[-n_tested:]
        ascending = np.sort(past.T)
        if not len(self.landmarks):
            weights = _WEIGHTS * [0, 1, 1]
        elif n_tested < _FEWEST_TESTED:
            weights = _WEIGHTS * [1, 0, 0]
        else:
            usual, far = ascending[0, [len(past) // 2, 99 * len(past) // 100]] + 1e-6
            weights = np.maximum(_WEIGHTS, [0, min(_DOUBT_IF_CROWDED * (usual / far) ** 2, 1), 0])
        ranks = Ranks(_combined(past, ascending, weights, are_among=True).astype(np.float32))
        return backend.upload(ranks.shares(_combined(new, ascending, weights, are_among=False)))


def _combined(
    evidence: np.ndarray, ascending: np.ndarray, weights: np.ndarray, are_among: bool
) -> np.ndarray:
    """The weighted sum of each piece's surprise, beside the sample's ``ascending`` values."""
    n_others = ascending.shape[1] - are_among
    n_below = np.array(list(map(np.searchsorted, ascending, evidence.T)))
    surprises = -np.log1p(-n_below / (n_others + 1))
    # A row far beyond every other is odd, however sure the network is of it.
    surprises[0] *= np.clip(evidence[:, 0] / (float(ascending[0, -1]) + 1e-6), 1, 10)
    return weights @ surprises
