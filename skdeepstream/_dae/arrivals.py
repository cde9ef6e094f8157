"""When each class came, and whether the rows are sorted by class."""

import numpy as np

from .._state.parts import Part

_FEWEST_ROWS = 8  # of a class, for its gaps to say anything
_SETTLED_ROWS = 100
_SHORTEST_ABSENCE, _GAPS = 16, 4  # a class has left after so many rows, and so many of its gaps
_LONGEST_SPELL = 10  # times the stream before them: classes that stay so long are the new normal


class Arrivals(Part, kind="arrivals"):
    """For each class: its rows, the places of the first and last, its longest gap. Immutable."""

    def __init__(self, table: np.ndarray | None = None) -> None:
        self.table = np.zeros((4, 0), np.int64) if table is None else table
        self.rebuild()

    def rebuild(self) -> None:
        self._is_sorted = self._find_whether_sorted()
        self._new = set(np.flatnonzero(self.counts < _FEWEST_ROWS).tolist())

    @property
    def counts(self) -> np.ndarray:
        return self.table[0]

    @property
    def is_sorted(self) -> bool:
        """Whether most classes have left for good, and today's all came after the first left.

        The latest rows then say nothing about those to come, and an average lags a whole class.
        """
        return self._is_sorted

    def are_known(self, labels: np.ndarray) -> bool:
        """Whether none of these rows is among the first few of its class."""
        return self._new.isdisjoint(labels.tolist())

    def latecomers(self) -> np.ndarray:
        """The classes that came in the stream's last fifth, and still have few rows."""
        counts, first = self.table[:2]
        if min(counts.tolist(), default=0) >= _SETTLED_ROWS:
            return counts[:0]
        return np.flatnonzero((5 * first > 4 * counts.sum()) & (counts < _SETTLED_ROWS))

    def widened(self, n_classes: int) -> "Arrivals":
        return Arrivals(np.pad(self.table, ((0, 0), (0, n_classes - len(self.counts)))))

    def after(self, labels: np.ndarray) -> "Arrivals":
        table = self.table.copy()
        counts, first, last, longest_gap = table
        places = labels.argsort(kind="stable")
        ordered = labels[places]
        places += counts.sum()
        opens = np.concatenate([[True], ordered[1:] != ordered[:-1]])
        is_first = opens & (counts[ordered] == 0)
        first[ordered[is_first]] = last[ordered[is_first]] = places[is_first]
        previous = np.where(opens, last[ordered], np.concatenate([places[:1], places[:-1]]))
        np.maximum.at(longest_gap, ordered, places - previous)
        np.maximum.at(last, ordered, places)
        counts += np.bincount(labels, minlength=len(counts))
        return Arrivals(table)

    def _find_whether_sorted(self) -> bool:
        counts, first, last, longest_gap = self.table
        now, known = counts.sum(), counts >= _FEWEST_ROWS
        left = known & (now - last > np.maximum(_SHORTEST_ABSENCE, _GAPS * longest_gap))
        if not left.any() or 2 * left.sum() < known.sum():
            return False
        since = first[known & ~left].min(initial=now)
        return bool(last[left].min() < since and now < _LONGEST_SPELL * since)
