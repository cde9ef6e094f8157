"""How much each row counts, and whether it is news."""

import math
from typing import Any, NamedTuple

import numpy as np

from .._kernels import HOST
from .._state.packing import packed
from .._state.parts import Part
from .._state.rollback import will_write
from .examples import Examples

_HORIZON = 5000  # rows
_SHORTEST_OUTAGE = 8  # rows
_CHANCE = 1e-9  # a run of equal rows that is less likely than this is an outage
_N_FINGERPRINTS = 2**16
_MIXER = np.uint64(0x9E3779B97F4A7C15)  # odd, with its bits well spread


class Admission(NamedTuple):
    weights: np.ndarray  # as multiples of the recent mean; 0 in an outage
    is_new: np.ndarray  # False for a row that was learned before, which tests nothing


class Gate(Part, kind="gate"):
    """Where columns have few values, equal rows are ordinary. So it counts how often they come, and
    takes equal rows for a fault only where chance cannot explain them:

    - a run of them is an outage: a sensor that is stuck, or a feed that has gone blank;
    - one that also has an earlier row's target was sent again.
    """

    axes = {"last": ("pooled", "column"), "n_equal": ("column",), "fingerprints": ("pooled",)}
    blanks = {"last": np.nan}

    def __init__(self, n_columns: int) -> None:
        self.mean_weight, self.n_weighed = 1.0, 0
        self.last = np.zeros((0, n_columns))
        self.last_hash = self.run = 0  # of that row; and how many rows before it were the same
        # Fading counts of rows, of those equal to the one before, and likewise of each column.
        self.n_rows = self.n_repeats = 0.0
        self.n_equal = np.zeros(n_columns)
        self.fingerprints = np.zeros(_N_FINGERPRINTS, np.uint32)  # each at the place that it names
        self.n_fingerprints = 0

    def compact(self, saved: dict[str, Any]) -> dict[str, Any]:
        return saved | {"fingerprints": packed(saved["fingerprints"])}

    def reindexed(self, axis: str, sources: np.ndarray) -> bool:
        if axis == "class" and (sources >= 0).all():  # the rows of forgotten classes leave no trace
            self.last, self.fingerprints = self.last[:0], np.zeros_like(self.fingerprints)
        if axis == "pooled":
            self.last_hash = 0
        return False

    def relative(self, weights: np.ndarray) -> np.ndarray:
        """Weights as multiples of the mean, with themselves counted in it."""
        return weights / self._mean_with(weights)

    def _mean_with(self, weights: np.ndarray) -> float:
        share = len(weights) / (self.n_weighed + len(weights))
        return (1 - share) * self.mean_weight + share * float(np.add.reduce(weights)) / len(weights)

    def admit(self, new: Examples) -> Admission:
        self.mean_weight = self._mean_with(new.weights)
        self.n_weighed = min(self.n_weighed + len(new), _HORIZON)
        hashes = _hashes(new.values)
        if new.words is not None:
            np.add.at(hashes, new.words.owners(), new.words.keys.view(np.uint64) * _MIXER)
        repeats = hashes == np.concatenate((np.array([self.last_hash], np.uint64), hashes[:-1]))
        places = np.arange(len(new))
        runs = places - np.maximum.accumulate(np.where(repeats, -1 - self.run, places))
        log_rate = math.log((self.n_repeats + 1) / (self.n_rows + 1))
        is_working = (runs < _SHORTEST_OUTAGE) | (runs * log_rate > math.log(_CHANCE))
        self.last_hash, self.run = int(hashes[-1]), int(runs[-1])
        self._count(new, repeats, is_working)
        is_new = is_working & ~self._recognise(hashes + _hashes(new.targets))
        return Admission(new.weights / self.mean_weight * is_working, is_new)

    def _count(self, new: Examples, repeats: np.ndarray, is_working: np.ndarray) -> None:
        rows, n_working = np.concatenate([self.last, new.values]), np.count_nonzero(is_working)
        kept, is_missing = math.exp(-n_working / _HORIZON), rows != rows
        equal = (rows[1:] == rows[:-1]) | (is_missing[1:] & is_missing[:-1])
        self.n_equal = kept * self.n_equal + equal[is_working[len(new) - len(equal) :]].sum(axis=0)
        self.n_rows = kept * self.n_rows + n_working
        self.n_repeats = kept * self.n_repeats + np.count_nonzero(repeats & is_working)
        self.last = rows[-1:].copy()

    def _recognise(self, hashes: np.ndarray) -> np.ndarray:
        """Which rows came before, with the same targets, where that is no coincidence."""
        places = (hashes >> np.uint64(48)).astype(np.int64)
        prints = (hashes >> np.uint64(16)).astype(np.uint32)
        is_known = self.fingerprints[places] == prints
        distinct, numbers = HOST.distinct(hashes.view(np.int64))
        if len(distinct) < len(hashes):
            first = np.unique(numbers, return_index=True)[1]
            is_known[np.delete(np.arange(len(hashes)), first)] = True
        will_write(self.fingerprints, places)
        self.fingerprints[places] = prints
        self.n_fingerprints = min(
            self.n_fingerprints + len(hashes) - np.count_nonzero(is_known), _N_FINGERPRINTS
        )
        if not np.count_nonzero(is_known):
            return is_known
        # The chance that two rows are equal: if the columns were independent, or as it was seen.
        by_columns = np.prod((self.n_equal + 0.1) / (self.n_rows + 0.1))
        chance = max(by_columns, (self.n_repeats - np.sqrt(self.n_repeats) - 1) / self.n_rows)
        return is_known & (chance * self.n_fingerprints < 1)


def _hashes(values: np.ndarray) -> np.ndarray:
    """64 bits for each row, the same in every precision that holds its values."""
    bits = np.where(values == values, values.astype(np.float64), np.inf).view(np.uint64)
    factors = np.arange(1, 2 * values.shape[1], 2, dtype=np.uint64) * _MIXER
    mixed = (bits ^ (bits >> np.uint64(32))) * factors
    return (mixed ^ (mixed >> np.uint64(29))).sum(axis=1) * _MIXER + np.uint64(1)
