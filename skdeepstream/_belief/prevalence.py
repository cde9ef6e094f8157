"""How much more or less common each class is now than over the whole stream."""

import numpy as np

from .._state.parts import Part

_HORIZON = 1000  # rows
_DEVIATIONS = 2.0  # a recent count this near to the expected one is put down to chance
_GONE = 10  # a class is absent once this many of its rows have failed to come
_LOWEST_TILT = 0.25  # a class that fades away must still be recognised


class Prevalence(Part, kind="prevalence"):
    """``tilts`` are factors on the classes' shares of all rows. An absent class keeps its share."""

    axes = dict.fromkeys(("recent", "overdue", "ages", "tilts"), ("class",))
    blanks = {"tilts": 1.0}

    def __init__(self) -> None:
        self.recent = np.zeros(0)  # each class's rows, fading
        self.overdue = np.zeros(0)  # rows that it was expected to have since its last
        self.ages = np.zeros(0)  # rows of any class since its first
        self.tilts = np.ones(0)

    def update(self, labels: np.ndarray, sizes: np.ndarray) -> None:
        """After a lesson of ``labels``, which brought the classes' rows to ``sizes``."""
        present, firsts = np.unique(labels, return_index=True)
        self.overdue = self.overdue + len(labels) * self.recent / max(self.recent.sum(), 1)
        self.overdue[present] = 0
        fading = np.exp(-np.arange(len(labels) + 1)[::-1] / _HORIZON)
        self.recent = fading[0] * self.recent + np.bincount(labels, fading[1:], len(sizes))
        self.recent[self.overdue > _GONE] = 0
        self.ages = np.where(self.ages > 0, self.ages + len(labels), 0.0)
        self.ages[present] = np.maximum(self.ages[present], len(labels) - firsts)
        self.tilts = np.maximum(_trends(self.recent, sizes), _head_starts(self.ages, sizes))


def _trends(recent: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The classes that have come lately divide their joint share as they came."""
    trends, active = np.ones(len(sizes)), (recent >= 1) & (sizes > 0)
    if active.any():
        counts = recent[active]
        expected = counts.sum() * sizes[active] / sizes[active].sum()
        margins = _DEVIATIONS * np.sqrt(counts)
        beyond_chance = abs(counts - expected) > margins
        trends[active] = np.where(beyond_chance, np.maximum(counts / expected, _LOWEST_TILT), 1)
    return trends


def _head_starts(ages: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """A newcomer is not rare: its rate counts from its first row, up to that of a usual class."""
    rates = (sizes - np.sqrt(sizes)) / np.maximum(ages, 1)  # cautious, and 0 for a single row
    starts = np.minimum(rates * sizes.sum(), np.median(sizes[sizes > 0])) / np.maximum(sizes, 1)
    return np.where(starts > 1, starts, 0)
