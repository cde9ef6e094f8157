"""Detecting that a label has taken over the meaning of another label."""

import numpy as np

from .._state.parts import Part

_HORIZON = 1000  # rows of a class
_SHORTEST_RECORD = 5  # the rows that a class needs before its error rate is used
_SMALLEST_JUMP = 0.3
_SURPRISE = 8.0  # by Hoeffding's bound, a false alarm has a probability of at most exp(-8)


class ErrorRates(Part, kind="error_rates"):
    """Each class's recent rows and misses, from predictions made before learning."""

    axes = {"rows": ("class",), "misses": ("class",)}

    def __init__(self) -> None:
        self.rows, self.misses = np.zeros((2, 0))

    def clear(self) -> None:
        self.rows, self.misses = np.zeros((2, len(self.rows)))

    def explain(self, labels: np.ndarray, wrong: np.ndarray) -> bool:
        """Whether the classes' recent error rates can account for this many misses."""
        on_record = np.isin(labels, np.flatnonzero(self.rows >= _SHORTEST_RECORD))
        rates = self.misses[labels[on_record]] / self.rows[labels[on_record]]
        return bool(wrong[on_record].sum() <= rates.sum() + np.sqrt((rates * (1 - rates)).sum()))

    def update(self, labels: np.ndarray, guesses: np.ndarray) -> dict[int, int]:
        """Count more rows. Returns ``{new label: old label}`` for labels that swapped meaning.

        The error rates of both classes must have jumped. A class that merely resembles another does
        not take over its model.
        """
        old_rows, old_misses, n_classes = self.rows, self.misses, len(self.rows)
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
        self.rows, self.misses = new_rows, new_misses
        return old_labels
