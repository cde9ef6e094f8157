"""How often each class has had each category."""

import numpy as np

from .._data.rows import COLUMN_MASK
from .._state.parts import Part

_KEPT = 0.75  # of the limit, after the rarest have given way
_FEWEST_PRIOR_ROWS, _MOST_PRIOR_ROWS = 1, 300
_FLOOR = 0.25  # rows; a class that was hardly expected to have a category proves nothing by not


class Tallies(Part, kind="tallies"):
    """Fading ``counts`` of shape (keys, classes), on the host. Immutable.

    ``keys`` ascend, and have their column in their lowest bits. A class's counts change only when
    it arrives, so an absent class is not forgotten.
    """

    def __init__(self, keys: np.ndarray, counts: np.ndarray) -> None:
        seen = counts.any(axis=1)
        self.keys, self.counts = keys[seen], counts[seen].astype(np.float32)
        self.rebuild()

    @classmethod
    def none(cls) -> "Tallies":
        return cls(np.zeros(0, np.int64), np.zeros((0, 0)))

    def rebuild(self) -> None:
        self._evidence = np.zeros((len(self.keys) + 1, self.counts.shape[1]), np.float32)
        self._shares = np.zeros(len(self.keys))
        columns = self.keys & COLUMN_MASK
        for column in np.unique(columns):
            members = np.flatnonzero(columns == column)
            counts = self.counts[members].astype(np.float64)
            self._evidence[members] = _log_ratios(counts)
            cautious = (counts - 2) / np.maximum(counts.sum(axis=0), 1)
            self._shares[members] = cautious.max(axis=1)

    @property
    def shares(self) -> np.ndarray:
        """For each key, about the largest share that it has of a class's rows."""
        return self._shares

    def evidence(self, keys: np.ndarray, n_classes: int) -> np.ndarray:
        """For keys of shape (rows, any), each class's log likelihood ratio by naive Bayes."""
        evidence = np.zeros((len(keys), n_classes), np.float32)
        for places in places_among(self.keys, keys).T:
            evidence[:, : self.counts.shape[1]] += self._evidence[places]
        return evidence

    def counted(
        self, keys: np.ndarray, labels: np.ndarray, weights: np.ndarray, horizon: int, limit: int
    ) -> "Tallies":
        """These tallies after rows with ``keys``, of which the negative ones are missing."""
        n_classes = max(self.counts.shape[1], int(labels.max()) + 1)
        rows, cells = np.nonzero(keys >= 0)
        known, places = np.unique(np.append(self.keys, keys[rows, cells]), return_inverse=True)
        counts = np.zeros((len(known), n_classes), np.float32)
        counts[places[: len(self.keys)], : self.counts.shape[1]] = self.counts
        counts *= np.exp(-np.bincount(labels, weights, n_classes) / horizon).astype(np.float32)
        np.add.at(counts, (places[len(self.keys) :], labels[rows]), weights[rows])
        if len(known) > limit:
            commonest = (-counts.sum(axis=1)).argsort(kind="stable")[: max(int(_KEPT * limit), 1)]
            commonest.sort()
            known, counts = known[commonest], counts[commonest]
        return Tallies(known, counts)

    def of_classes(self, sources: np.ndarray) -> "Tallies":
        """Tallies in which each class has those of its source: none, if that is negative."""
        n_classes = self.counts.shape[1]
        counts = np.pad(self.counts, ((0, 0), (0, 1)))
        return Tallies(self.keys, counts[:, np.where(sources < n_classes, sources, -1)])

    def in_column(self, column: int, number: int) -> tuple[np.ndarray, np.ndarray]:
        """The keys that a class has had in a column, and their counts."""
        counts = self.counts[:, number : number + 1].sum(axis=1, dtype=np.float64)
        members = (self.keys & COLUMN_MASK == column) & (counts > 0)
        return self.keys[members], counts[members]


def places_among(known: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Where each key is in the ascending ``known``, or -1."""
    if not len(known):
        return np.full(keys.shape, -1)
    places = np.minimum(known.searchsorted(keys), len(known) - 1)
    return np.where(known[places] == keys, places, -1)


def _log_ratios(counts: np.ndarray) -> np.ndarray:
    """For one column, how much more often than chance each class has had each category.

    The counts are smoothed by a Dirichlet prior, whose strength comes from how far they spread
    beyond chance. So a column of ids that say nothing is all but silent.
    """
    sizes = counts.sum(axis=1, keepdims=True)
    priors = counts.sum(axis=0) / sizes.sum()
    expected = sizes * priors
    chi_square = ((counts - expected) ** 2 / np.maximum(expected, 1e-12)).sum()
    spread = chi_square / max(np.count_nonzero(priors) - 1, 1) - np.minimum(sizes, 1).sum()
    correlation = (spread + 1) / (np.maximum(sizes - 1, 0).sum() + 2)
    strength = max(1 / max(correlation, 1 / _MOST_PRIOR_ROWS) - 1, _FEWEST_PRIOR_ROWS)
    prior_counts = strength * priors + _FLOOR
    return np.log((counts + prior_counts) / (expected + prior_counts))
