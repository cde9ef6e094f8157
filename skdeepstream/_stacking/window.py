"""The latest labelled rows, and what they say of a new one."""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from .._arrays import appended, zero_if_nan
from .._features.encoder import WIDEST_TABLE
from .._kernels import HOST
from .._state.parts import Part, altered

DECAYS = (0.0, 0.8, 0.97)  # a row, of the means over the latest rows
_MOST_COLUMNS = 16  # that the vote compares
_HALF_AGE = 10  # rows; a neighbour of this age has a quarter of a vote
_RELEVANCE_ROWS = 500  # over which a column's relevance is averaged
_SURVEY_ROWS = 128  # between two measurements of it
_LEAST_VARIANCE, _LEAST_RELEVANCE = 1e-3, 0.05  # added to a column's
_LEAST_DISTANCE = 0.1  # an exact duplicate is very close, not infinitely close
_N_DONORS = 17  # a prime, so that each column gets every quantile once
_POWER = 12  # of the distance, by which a vote falls


class Vote(NamedTuple):
    """Means of the observations, each of shape (..., kinds, classes)."""

    neighbours: np.ndarray  # for each new row, one in which close and young rows count most
    latest: np.ndarray  # one for each of ``DECAYS``


@lru_cache(8)
def _by_age(n_rows: int) -> np.ndarray:
    """How much each of the last rows counts, oldest first: as a neighbour, then at each decay."""
    ages = np.arange(n_rows, 0, -1)
    decayed = ((1 - decay) * decay ** (ages - 1) for decay in DECAYS)
    shares = np.array([(_HALF_AGE / (ages + _HALF_AGE)) ** 2, *decayed])
    return np.where(shares < 1e-9, 0, shares).astype(np.float32)  # denormal numbers are slow


class Window(Part, kind="window"):
    """The last ``size`` rows, oldest first: their scaled ``keys`` in the columns that are compared,
    their weights, and the head's ``observations`` of their targets."""

    axes = {
        "values": ("pooled", "column"),
        "keys": (None, "recent"),
        "observations": ("recent", None, "class"),
        "weights": ("recent",),
        "donors": ("donor", "column"),
        "n_blank": ("column",),
        "relevance": ("column",),
        "columns": (None,),
        "column_weights": (None,),
    }
    blanks = {"values": np.nan, "donors": np.nan}

    def __init__(self, size: int, n_columns: int, no_observations: np.ndarray) -> None:
        self.size = size
        self.values = np.zeros((0, n_columns), np.float32)  # raw; the newest rows' come later
        self.donors = self.values  # typical ones: see ``imputation``
        self.n_blank = np.zeros(n_columns, np.int64)  # in all the rows so far
        self.columns = np.arange(min(n_columns, _MOST_COLUMNS))
        self.column_weights = np.ones(len(self.columns), np.float32)
        self.relevance = np.zeros(n_columns)
        self.keys = np.zeros((len(self.columns), 0), np.float32)
        self.observations = no_observations
        self.weights = np.zeros(0, np.float32)

    def vote(self, outline: np.ndarray) -> Vote:
        compared = self.columns, self.keys, self.column_weights
        rows = self.observations, self.weights, _by_age(len(self.weights))
        return Vote(*HOST.vote(outline, *compared, *rows, _LEAST_DISTANCE, _POWER))

    def extended(
        self, outline: np.ndarray, observations: np.ndarray, weights: np.ndarray
    ) -> "Window":
        """A copy with more rows, whose raw values ``settle`` is to bring."""
        old, new = (self.keys, self.observations, self.weights), (observations, weights)
        keys, observations, weights = HOST.stage(*old, outline, self.columns, *new, self.size)
        return altered(self, keys=keys, observations=observations, weights=weights)

    def settle(
        self, values: np.ndarray, outline_of: Callable[[np.ndarray], np.ndarray], n_seen: int
    ) -> None:
        """Take the newest rows' raw values, and scale all rows by today's coding."""
        self.values = appended(self.values, values, len(self.weights))
        self.n_blank = self.n_blank + np.add.reduce(values != values)
        if not len(self.values):
            return
        x = outline_of(self.values)
        # While the window fills, every row changes the picture.
        n_new = len(values) if n_seen <= self.size else _SURVEY_ROWS
        if n_seen <= self.size or n_seen % _SURVEY_ROWS < len(values):
            self._weigh_columns(x, max(n_new, len(values)) / min(_RELEVANCE_ROWS, n_seen))
            self._pick_donors()
        self.keys = x.take(self.columns, axis=1).T.copy()

    def _pick_donors(self) -> None:
        """Evenly spaced quantiles of each column, each in another order (a Latin hypercube)."""
        n_rows, n_columns = self.values.shape
        self.donors = self.values[:0]
        if n_rows >= _N_DONORS and n_columns <= WIDEST_TABLE:
            strides = 1 + 5 * np.arange(n_columns) % (_N_DONORS - 1)
            order = np.arange(_N_DONORS)[:, None] * strides % _N_DONORS
            places = (2 * order + 1) * n_rows // (2 * _N_DONORS)
            self.donors = np.take_along_axis(np.sort(self.values, axis=0), places, axis=0)

    def _weigh_columns(self, x: np.ndarray, share: float) -> None:
        """The columns to compare are those that say most of the targets by themselves."""
        targets = self.observations[:, 0]
        centred, targets = x - x.mean(axis=0), targets - targets.mean(axis=0)
        sizes = np.abs(targets).max(axis=0)
        targets = targets / np.where(sizes, sizes, 1)
        explained = (targets.T @ centred) ** 2 / ((targets * targets).sum(axis=0)[:, None] + 1)
        total = (centred * centred).sum(axis=0) + _LEAST_VARIANCE * len(x)
        found = zero_if_nan(explained.sum(axis=0) / total)
        self.relevance = self.relevance + min(share, 1) * (found - self.relevance)
        self.columns = (-self.relevance).argsort(kind="stable")[:_MOST_COLUMNS]
        # Nearly level, since a column that says nothing alone may still tell neighbours apart.
        weights = (self.relevance[self.columns] + _LEAST_RELEVANCE) ** 0.25
        self.column_weights = weights.astype(np.float32)

    def keep(self, rows: np.ndarray) -> None:
        """Only the marked rows, all of which are settled."""
        self.values, self.keys = self.values[rows], self.keys[:, rows].copy()
        self.observations, self.weights = self.observations[rows], self.weights[rows]
        self._pick_donors()
