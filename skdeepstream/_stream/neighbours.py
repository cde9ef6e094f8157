"""Distances between rows in any units, and small stores of rows to measure them from."""

from typing import Any

import numpy as np

from .._data.rows import CATEGORY
from .._features.quantiles import Quantiles
from .._state.axes import places_in, reindex
from .._state.packing import packed
from .._state.parts import Part

_FARTHEST = 100.0  # typical deviations, at which a value is clipped
_LEAST_SPREAD = 0.2  # so that a rarely set column is loud, but does not drown the rest
_MISSING = -2.0  # where a missing number lies
_UNUSUAL = 1.0  # a coordinate, beyond which a value is no farther from the bulk
_PASSED_OVER = 0.06  # of the neighbours; a smaller group is no part of the bulk
_BITS, _BIT_LENGTH = 2 ** np.arange(8), 0.7  # a category is a corner of a cube


class Metric(Part, kind="metric"):
    """Places rows in a space where every column counts about alike. A new one counts for nothing
    until the next ``fit``."""

    axes = {
        **dict.fromkeys(("centres", "slopes", "weights"), ("column",)),
        "categories": (None,),
    }

    def __init__(self, n_columns: int) -> None:
        self.centres, self.slopes, self.weights = np.zeros((3, n_columns))
        self.categories = np.zeros(0, np.int64)  # columns

    def fit(self, sample: np.ndarray, kinds: np.ndarray, ignored: np.ndarray) -> None:
        """Measure each column from its median, in its typical deviation, and squash the tails."""
        self.centres = Quantiles(sample).medians
        sizes = np.abs(sample - self.centres)
        differs = sizes > 1e-7 * np.abs(self.centres)
        mean_log = np.log(np.where(differs, sizes, 1)).sum(axis=0) / differs.sum(axis=0)
        # In a column that has been constant, any other value is as far as can be.
        steepest = 1e4 / (np.abs(self.centres) + 1e-9)
        self.slopes = np.where(differs.any(axis=0), np.exp(-mean_log), steepest)
        spreads = self._squashed(sample).std(axis=0, dtype=np.float64)
        self.weights = ~(ignored | (kinds == CATEGORY)) / (spreads + _LEAST_SPREAD)
        self.categories = np.flatnonzero(kinds == CATEGORY)

    def _squashed(self, values: np.ndarray) -> np.ndarray:
        scaled = ((values - self.centres) * self.slopes).astype(np.float32)
        squashed = np.arcsinh(scaled.clip(-_FARTHEST, _FARTHEST))
        return np.where(squashed == squashed, squashed, np.float32(_MISSING))

    def points(self, values: np.ndarray) -> np.ndarray:
        """Float32 coordinates."""
        codes = np.fmax(values[:, self.categories], 0).astype(np.int64)
        bits = (codes[..., None] & _BITS > 0).reshape(len(values), codes.shape[1] * len(_BITS))
        numbers = self._squashed(values) * self.weights.astype(np.float32)
        return np.concatenate([numbers, bits * np.float32(_BIT_LENGTH)], axis=1)


class Neighbours(Part, kind="neighbours"):
    """The stored rows of the highest priority, and their points under a metric."""

    axes = {
        "values": ("pooled", "column"),
        "labels": ("pooled",),
        "priorities": ("pooled",),
        "points": ("neighbour", None),
    }
    blanks = {"values": np.nan}

    def __init__(self, n_columns: int) -> None:
        self.values = np.zeros((0, n_columns))
        self.labels = np.zeros(0, np.int64)  # -1 for none
        self.priorities = np.zeros(0)
        self.points = np.zeros((0, n_columns), np.float32)

    def __len__(self) -> int:
        return len(self.points)

    def compact(self, saved: dict[str, Any]) -> dict[str, Any]:
        return saved | {name: packed(saved[name]) for name in ("values", "labels", "points")}

    def reindexed(self, axis: str, sources: np.ndarray) -> bool:
        if axis == "class":
            self.labels = np.where(self.labels < 0, -1, places_in(sources, self.labels))
        return False

    def nearest(self, points: np.ndarray) -> np.ndarray:
        """The squared distance from each point to its nearest neighbour; NaN if there is none."""
        if not len(self):
            return np.full(len(points), np.nan, np.float32)
        return _completed(_less_own_length(points, self.points).min(axis=1), points)

    def from_bulk(self, points: np.ndarray) -> np.ndarray:
        """The same, but robust: the nearest few do not count, and no column counts for much."""
        if not len(self):
            return np.full(len(points), np.nan, np.float32)
        points, others = (each.clip(-_UNUSUAL, _UNUSUAL) for each in (points, self.points))
        between, rank = _less_own_length(points, others), int(_PASSED_OVER * len(self))
        between.partition(rank)
        return _completed(between[:, rank], points)

    def add(
        self,
        values: np.ndarray,
        labels: np.ndarray,
        points: np.ndarray,
        priorities: np.ndarray,
        capacity: int,
    ) -> None:
        self.values = np.concatenate([self.values, values])
        self.labels = np.concatenate([self.labels, labels])
        self.points = np.concatenate([self.points, points])
        self.priorities = np.concatenate([self.priorities, priorities])
        if len(self) > capacity:
            self.keep((-self.priorities).argsort()[:capacity])

    def keep(self, places: np.ndarray) -> None:
        reindex(self, "pooled", places)
        reindex(self, "neighbour", places)


def squared_distances(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Of shape (points, others)."""
    return _completed(_less_own_length(points, others).T, points).T


def _less_own_length(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Squared distances less each point's squared length, which is enough to rank the others."""
    distances = (-2 * points) @ others.T
    distances += np.einsum("ij,ij->i", others, others)
    return distances


def _completed(distances: np.ndarray, points: np.ndarray) -> np.ndarray:
    """With a little less than that length added, so that rounding never parts equal points."""
    return np.maximum(distances + (1 - 1e-5) * np.einsum("ij,ij->i", points, points), 0)
