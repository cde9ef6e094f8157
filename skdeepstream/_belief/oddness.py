"""How odd a row is: its reconstruction error, and what its codes cannot show."""

from copy import copy

import numpy as np

from .._kernels import Array, Backend
from .._state.parts import Part
from .._stream.ranks import N_SCORES, Ranks
from .coder import Coder
from .tallies import places_among

_FARTHEST = 20  # ranges of its column; a value further out counts no more
_STRANGER = 0.25  # an unknown category counts as this share of a number's codes being wrong


def oddness(errors: Array, X: Array, coder: Coder) -> Array:
    """Codes stop at the knots, so the way beyond a column's extremes is added to ``errors``."""
    backend, xp, categories = coder.backend, coder.backend.xp, coder.categories
    values, (first, last) = coder.numbers(X), coder.ends()
    beyond = xp.maximum(xp.maximum(first - values, values - last), 0)
    beyond = xp.log1p(xp.minimum(beyond / (last - first + 1e-6 * abs(last) + 1e-300), _FARTHEST))
    if categories.tallies is not None:
        keys = categories.category_keys(backend.download(X))
        unknown = (keys >= 0) & (places_among(categories.tallies.keys, keys) < 0)
        errors = errors + backend.upload(_STRANGER * coder.n_bins * unknown.sum(axis=1))
        # Every new row is later than the last.
        beyond *= backend.upload(~np.isin(np.arange(coder.n_features), categories.time_columns))
    return (errors + coder.n_bins * beyond.sum(axis=1)).astype(np.float32)


class RecentOddness(Part, kind="recent_oddness"):
    """That of the latest rows, before they were learned. On the device, so learning never waits."""

    on_device = ("scores",)

    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self.scores = backend.xp.zeros(N_SCORES, np.float32)  # oldest first
        self.labels = np.full(N_SCORES, -1, np.int32)  # -1 where there is no score

    def after(self, scores: Array, labels: np.ndarray) -> "RecentOddness":
        new = copy(self)
        new.scores = self.backend.xp.concatenate([self.scores, scores])[-N_SCORES:]
        new.labels = np.concatenate([self.labels, labels], dtype=np.int32)[-N_SCORES:]
        return new

    def scaled(self, numbers: np.ndarray, factors: Array) -> "RecentOddness":
        """With the scores of the classes ``numbers``, which ascend, times their ``factors``."""
        xp, new = self.backend.xp, copy(self)
        places = self.backend.upload(places_among(numbers, self.labels) + 1)
        new.scores = self.scores * xp.concatenate([xp.ones(1, np.float32), factors]).take(places)
        return new

    def of_classes(self, kept: np.ndarray) -> "RecentOddness":
        labels = places_among(kept, self.labels)
        scores = self.scores.take(self.backend.upload(np.flatnonzero(labels >= 0)))
        return RecentOddness(self.backend).after(scores, labels[labels >= 0])

    def shares(self, scores: Array) -> Array:
        ranks = Ranks(self.backend.download(self.scores)[self.labels >= 0])
        return self.backend.upload(ranks.shares(self.backend.download(scores)))
