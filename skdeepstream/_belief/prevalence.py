"""How much more or less common each class is now than over the whole stream."""

import numpy as np

from .._state.parts import Part

_HORIZON = 1000  # rows
_DEVIATIONS = 2.0  # a recent count this near to the expected one is put down to chance
_GONE = 10  # a class is absent once this many of its rows have failed to come
_LOWEST_TILT = 0.25  # a class that fades away must still be recognised


class Prevalence(Part, kind="prevalence"):
    """``tilts`` are factors on the classes' shares of all rows. An absent class keeps its share."""

    def __init__(self) -> None:
        self.recent = np.zeros(0)  # each class's rows, fading
        self.overdue = np.zeros(0)  # rows that it was expected to have since its last
        self.ages = np.zeros(0)  # rows of any class since its first
        self.tilts = np.ones(0)

    def of_classes(self, kept: np.ndarray) -> "Prevalence":
        new = Prevalence()
        new.recent, new.overdue, new.ages, new.tilts = (
            a[kept[kept < len(a)]] for a in (self.recent, self.overdue, self.ages, self.tilts)
        )
        return new

    def updated(self, labels: np.ndarray, sizes: np.ndarray) -> "Prevalence":
        """After a lesson of ``labels``, which brought the classes' rows to ``sizes``."""
        n_classes, new = len(sizes), Prevalence()
        recent, overdue, ages = (
            np.pad(a, (0, n_classes - len(a))) for a in (self.recent, self.overdue, self.ages)
        )
        fading = np.exp(-np.arange(len(labels) + 1)[::-1] / _HORIZON)
        new.recent = fading[0] * recent + np.bincount(labels, fading[1:], n_classes)
        present, firsts = np.unique(labels, return_index=True)
        new.overdue = overdue + len(labels) * recent / max(recent.sum(), 1)
        new.overdue[present] = 0
        new.recent[new.overdue > _GONE] = 0
        new.ages = np.where(ages > 0, ages + len(labels), 0.0)
        new.ages[present] = np.maximum(new.ages[present], len(labels) - firsts)
        new.tilts = np.maximum(_trends(new.recent, sizes), _head_starts(new.ages, sizes))
        return new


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
