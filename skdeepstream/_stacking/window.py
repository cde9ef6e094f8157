"""The latest labelled rows, and what they say of a new one."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from .._arrays import appended, zero_if_nan
from .._kernels import HOST
from .._state.parts import Part, altered

DECAYS = (0.0, 0.8, 0.97)  # a row, of the means over the latest rows
_MOST_COLUMNS = 16  # that the vote compares
_HALF_AGE = 10  # rows; a neighbour of this age has a quarter of a vote
_RELEVANCE_ROWS = 500  # over which a column's relevance is averaged
_SURVEY_ROWS = 128  # between two measurements of it
_LEAST_VARIANCE, _LEAST_RELEVANCE = 1e-3, 0.05  # added to a column's
_LEAST_DISTANCE = 0.1  # an exact duplicate is very close, not infinitely close
_POWER = 12  # of the distance, by which a vote falls


@lru_cache(8)
def _by_age(size: int) -> np.ndarray:
    """How much each of the last rows counts, oldest first: in the vote, then at each decay."""
    ages = np.arange(size, 0, -1)
    kernels = np.array(
        [(_HALF_AGE / (ages + _HALF_AGE)) ** 2, *((1 - d) * d ** (ages - 1) for d in DECAYS)]
    )
    return np.where(kernels < 1e-9, 0, kernels).astype(np.float32)  # denormal numbers are slow


class Window(Part, kind="window"):
    """The last ``size`` rows, oldest first: their scaled ``keys`` in the columns that are compared,
    their weights, and the head's ``observations`` of their targets."""

    axes = {
        "values": ("pooled", "column"),
        "keys": (None, "recent"),
        "observations": ("recent", None, "class"),
        "weights": ("recent",),
        "relevance": ("column",),
        "columns": (None,),
        "column_weights": (None,),
    }
    blanks = {"values": np.nan}

    def __init__(self, size: int, n_columns: int, no_observations: np.ndarray) -> None:
        self.size = size
        self.values = np.zeros((0, n_columns), np.float32)  # raw; the newest rows' come later
        self.columns = np.arange(min(n_columns, _MOST_COLUMNS))
        self.column_weights = np.ones(len(self.columns), np.float32)
        self.relevance = np.zeros(n_columns)
        self.keys = np.zeros((len(self.columns), 0), np.float32)
        self.observations = no_observations
        self.weights = np.zeros(0, np.float32)
        self.rebuild()

    def rebuild(self) -> None:
        n_rows, *shape = self.observations.shape
        kernels = _by_age(self.size)[:, self.size - n_rows :]
        self._flat = self.observations.reshape(n_rows, shape[0] * shape[1])
        self._votes = kernels[0] * self.weights
        # Among the latest labels, a heavy row is still one label.
        recent = (kernels[1:] * np.minimum(self.weights, 1)) @ self._flat
        self._recent = recent.reshape(len(DECAYS), *shape)

    @property
    def recent(self) -> np.ndarray:
        """The observations' mean at each of ``DECAYS``."""
        return self._recent

    def vote(self, outline: np.ndarray) -> np.ndarray:
        """For each row, the mean of the observations, in which close and young rows count most."""
        compared = self.columns, self.keys, self.column_weights
        shares = HOST.vote_shares(outline, *compared, self._votes, _LEAST_DISTANCE, _POWER)
        return shares.dot(self._flat).reshape(len(outline), *self.observations.shape[1:])

    def extended(
        self, outline: np.ndarray, observations: np.ndarray, weights: np.ndarray
    ) -> "Window":
        """A copy with more rows, whose raw values ``settle`` is to bring."""
        last = slice(-self.size, None)
        new = altered(
            self,
            keys=np.concatenate([self.keys, outline.take(self.columns, axis=1).T], axis=1)[
                :, last
            ].copy(),
            observations=np.concatenate([self.observations, observations])[last],
            weights=np.concatenate([self.weights, weights], dtype=np.float32)[last],
        )
        new.rebuild()
        return new

    def settle(
        self, values: np.ndarray, outline_of: Callable[[np.ndarray], np.ndarray], n_seen: int
    ) -> None:
        """Take the newest rows' raw values, and scale all rows by today's coding."""
        self.values = appended(self.values, values, len(self.weights))
        if not len(self.values):
            return
        x = outline_of(self.values)
        # While the window fills, every row changes the picture.
        n_new = len(values) if n_seen <= self.size else _SURVEY_ROWS
        if n_seen <= self.size or n_seen % _SURVEY_ROWS < len(values):
            self._weigh_columns(x, max(n_new, len(values)) / min(_RELEVANCE_ROWS, n_seen))
        self.keys = x.take(self.columns, axis=1).T.copy()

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
        self.rebuild()
