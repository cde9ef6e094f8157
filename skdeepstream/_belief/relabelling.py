"""Noticing that a label has come to mean what another label used to."""

import numpy as np

from .._state.parts import Part

_HORIZON = 1000  # rows of a class
_SHORTEST_RECORD = 5  # rows of a class
_SMALLEST_JUMP = 0.3
_SURPRISE = 8.0  # by Hoeffding's bound, such a jump is chance at most once in exp(8) times


class ErrorRates(Part, kind="error_rates"):
    """Each class's recent rows and misses, from predictions made before learning."""

    def __init__(self, rows: np.ndarray | None = None, misses: np.ndarray | None = None) -> None:
        self.rows = np.zeros(0) if rows is None else rows
        self.misses = np.zeros(0) if misses is None else misses

    def of_classes(self, kept: np.ndarray) -> "ErrorRates":
        kept = kept[kept < len(self.rows)]
        return ErrorRates(self.rows[kept], self.misses[kept])

    def explain(self, labels: np.ndarray, wrong: np.ndarray) -> bool:
        """Whether these misses are about as many as rows of these classes have lately had."""
        on_record = np.isin(labels, np.flatnonzero(self.rows >= _SHORTEST_RECORD))
        rates = self.misses[labels[on_record]] / self.rows[labels[on_record]]
        return bool(wrong[on_record].sum() <= rates.sum() + np.sqrt((rates * (1 - rates)).sum()))

    def updated(
        self, labels: np.ndarray, guesses: np.ndarray, n_classes: int
    ) -> tuple["ErrorRates", dict[int, int]]:
        """The new rates, and for each class that has taken over another's rows, that other.

        Both must have changed: a class that merely resembles another takes nothing from it.
        """
        old_rows, old_misses = (
            np.pad(a, (0, n_classes - len(a))) for a in (self.rows, self.misses)
        )
        rows = np.bincount(labels, minlength=n_classes)
        misses = np.bincount(labels[labels != guesses], minlength=n_classes)
        jumps = misses / np.maximum(rows, 1) - old_misses / np.maximum(old_rows, 1)
        effective_rows = rows * old_rows / np.maximum(rows + old_rows, 1)
        changed = (jumps > _SMALLEST_JUMP) & (2 * effective_rows * jumps**2 > _SURPRISE)
        old_labels: dict[int, int] = {}
        for new_label in np.flatnonzero(changed).tolist():
            old_label = int(np.bincount(guesses[labels == new_label]).argmax())
            if (
                old_label != new_label
                and changed[old_label]
                and old_label not in old_labels.values()
            ):
                old_labels[new_label] = old_label
        kept = np.exp(-rows / _HORIZON)
        new_rows, new_misses = kept * old_rows + rows, kept * old_misses + misses
        for new_label, old_label in old_labels.items():
            new_rows[new_label], new_misses[new_label] = old_rows[old_label], old_misses[old_label]
        return ErrorRates(new_rows, new_misses), old_labels
