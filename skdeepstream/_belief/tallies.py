"""How often each class has had each category."""

import numpy as np

from .._data.rows import COLUMN_BITS, COLUMN_MASK
from .._features.vocabulary import Vocabulary
from .._state.axes import reindex
from .._state.parts import Part

_FEWEST_PRIOR_ROWS, _MOST_PRIOR_ROWS = 1, 300
_FLOOR = 0.25  # a pseudo-count, so that a count of zero says little where few were expected


class Tallies(Part, kind="tallies"):
    """A decaying count for each class and each slot of the vocabulary, on the host.

    A class's counts change only when its rows arrive, so an absent class is not forgotten.
    """

    axes = {"counts": ("slot", "class")}

    def __init__(self) -> None:
        self.vocabulary = Vocabulary()
        self.counts = np.zeros((0, 0), np.float32)
        self.rebuild()

    def rebuild(self) -> None:
        # One more row, of zeros, serves the slot -1 of an unknown key.
        self._evidence = np.zeros((len(self.counts) + 1, self.counts.shape[1]), np.float32)
        self._shares = np.zeros(len(self.keys))
        columns = self.keys & COLUMN_MASK
        for column in np.unique(columns):
            members = np.flatnonzero(columns == column)
            slots = self.vocabulary.slots[members]
            counts = self.counts[slots].astype(np.float64)
            self._evidence[slots] = _log_ratios(counts)
            cautious = (counts - 2) / np.maximum(counts.sum(axis=0), 1)
            self._shares[members] = cautious.max(axis=1)

    def reindexed(self, axis: str, sources: np.ndarray) -> bool:
        if axis == "class":  # a category that no class has any more is erased
            self._keep(self.counts[self.vocabulary.slots[:-1]].sum(axis=1) > 0)
        return False

    @property
    def keys(self) -> np.ndarray:
        """The keys, in ascending order. The lowest bits of a key are its column."""
        return self.vocabulary.keys[:-1]

    @property
    def shares(self) -> np.ndarray:
        """For each key, a cautious estimate of its largest share of any one class's rows."""
        return self._shares

    def slots(self, keys: np.ndarray) -> np.ndarray:
        """The slot of each key, or -1 if the key is not known."""
        return self.vocabulary.look_up(keys) >> COLUMN_BITS

    def evidence(self, keys: np.ndarray) -> np.ndarray:
        """For keys of shape (rows, any), each class's log likelihood ratio by naive Bayes."""
        evidence = np.zeros((len(keys), self.counts.shape[1]), np.float32)
        for slots in self.slots(keys).T:
            evidence += self._evidence[slots]
        return evidence

    def count(
        self, keys: np.ndarray, labels: np.ndarray, weights: np.ndarray, horizon: int, limit: int
    ) -> None:
        """Count a matrix of ``keys``, with one row for each label. Negative keys are ignored."""
        rows, cells = np.nonzero((keys >= 0) & (weights > 0)[:, None])
        keys = keys[rows, cells]
        new_slots = self.vocabulary.count(keys, np.zeros(len(keys)), limit)
        fading = np.exp(-np.bincount(labels, weights, self.counts.shape[1]) / horizon)
        counts = np.zeros((self.vocabulary.n_slots, len(fading)), np.float32)
        counts[: len(self.counts)] = self.counts * fading
        counts[new_slots] = 0
        slots = self.slots(keys)
        rows, slots = rows[slots >= 0], slots[slots >= 0]
        np.add.at(counts, (slots, labels[rows]), weights[rows])
        self.counts = counts
        self.rebuild()

    def drop_rare(self, fewest: int) -> None:
        """Erase the keys that came in fewer rows than this."""
        self._keep(self.vocabulary.counts[:-1] >= fewest)

    def _keep(self, marked: np.ndarray) -> None:
        reindex(self, "slot", self.vocabulary.keep(np.append(marked, True)))

    def in_column(self, column: int, number: int) -> tuple[np.ndarray, np.ndarray]:
        """The keys that a class has had in a column, and their counts."""
        counts = self.counts[self.vocabulary.slots[:-1], number].astype(np.float64)
        members = (self.keys & COLUMN_MASK == column) & (counts > 0)
        return self.keys[members], counts[members]


def places_among(known: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Where each key is in the ascending ``known``, or -1."""
    if not len(known):
        return np.full(keys.shape, -1)
    places = np.minimum(known.searchsorted(keys), len(known) - 1)
    return np.where(known[places] == keys, places, -1)


def _log_ratios(counts: np.ndarray) -> np.ndarray:
    """For one column, the log ratio of each category's count in each class to that by chance.

    The counts are smoothed by a Dirichlet prior. The prior is stronger the less the counts differ
    from chance, so a column of uninformative ids gives almost no evidence.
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
