"""How much more or less common each class is now than over the whole stream."""

import numpy as np

from .._state.parts import Part

_HORIZON = 1000  # rows
_DEVIATIONS = 2.0  # a recent count within this many standard deviations of expected is chance
_GONE = 10  # a class is absent once this many of its rows were expected, and none came
_LOWEST_TILT = 0.25  # a class that fades away must still be recognised


class Prevalence(Part, kind="prevalence"):
    """Tracks ``tilts``: a factor for each class's prior. An absent class keeps its prior."""

    axes = dict.fromkeys(("recent", "overdue", "ages", "tilts"), ("class",))
    blanks = {"tilts": 1.0}

    def __init__(self) -> None:
        self.recent = np.zeros(0)  # each class's rows, with exponential decay
        self.overdue = np.zeros(0)  # the rows expected of it since its last one
        self.ages = np.zeros(0)  # the rows of all classes since its first one
        self.tilts = np.ones(0)

    def update(self, labels: np.ndarray, sizes: np.ndarray) -> None:
        """Update after a lesson of ``labels``. ``sizes`` counts each class's rows so far."""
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
    """Each active class's recent share over its long-run share, among the active classes.

    It is 1 where chance could explain the difference.
    """
    trends, active = np.ones(len(sizes)), (recent >= 1) & (sizes > 0)
    if active.any():
        counts = recent[active]
        expected = counts.sum() * sizes[active] / sizes[active].sum()
        margins = _DEVIATIONS * np.sqrt(counts)
        beyond_chance = abs(counts - expected) > margins
        trends[active] = np.where(beyond_chance, np.maximum(counts / expected, _LOWEST_TILT), 1)
    return trends


def _head_starts(ages: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Factors that raise the prior of a new class, which has few rows but need not be rare.

    Its rate is measured from its first row on, and capped at that of the median class.
    """
    rates = (sizes - np.sqrt(sizes)) / np.maximum(ages, 1)  # cautious, and 0 for a single row
    starts = np.minimum(rates * sizes.sum(), np.median(sizes[sizes > 0])) / np.maximum(sizes, 1)
    return np.where(starts > 1, starts, 0)
