"""The record of a model's misses: its history, and the two tests for drift."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._state.parts import Part
from .drift import DriftTest
from .history import History

_COLUMNS = {"n_samples_seen": np.int64, "error": np.float64, "drift": bool}
_FAMILIAR_ROWS = 100  # of a class, before missing it can mean that its meaning has changed


class Monitor(Part, kind="monitor"):
    axes = {"class_rows": ("class",)}

    def __init__(self, columns: Mapping[str, Any], least_drift: float) -> None:
        """``columns`` are the learner's own in the history."""
        self.drift_test = DriftTest(least_rise=least_drift)
        # Dropping the past is costly, so it takes far stronger evidence of a far larger rise.
        self.change_test = DriftTest(threshold=100, least_rise=0.4)
        self.history = History.empty(_COLUMNS | dict(columns))
        self.class_rows = np.zeros(0, np.int64)
        self.chunk_rows, self.chunk_errors, self.chunk_drifted = 0, 0.0, False
        self.drifted = False  # in the last piece

    def record(
        self, errors: np.ndarray, wrong: np.ndarray, classes: np.ndarray, weights: np.ndarray
    ) -> tuple[int, int]:
        """Count a piece's errors. Its misses are evidence of drift as far as ``weights`` go.

        Returns how many rows have come since a drift, and since a change of concept; 0 for none.
        """
        self.chunk_rows += len(errors)
        self.chunk_errors += float(errors.sum())
        # The tests know no weights, so they see light rows only in proportion.
        counted = weights >= 0.5
        if not counted.all():
            counted = np.diff(np.minimum(2 * weights, 1).cumsum().astype(np.int64), prepend=0) > 0
        # A new class is missed too, but makes nothing that was learned before untrue.
        is_familiar = self.class_rows[classes] >= _FAMILIAR_ROWS
        n_since_change = self.change_test.update(wrong[counted & is_familiar])
        n_since_drift = self.drift_test.update(wrong[counted]) or n_since_change
        self.drifted = n_since_drift > 0
        self.chunk_drifted = self.chunk_drifted or self.drifted
        self.class_rows = self.class_rows + np.bincount(classes, minlength=len(self.class_rows))
        return n_since_drift, n_since_change

    @property
    def chunk_error(self) -> float:
        return self.chunk_errors / self.chunk_rows

    def close_chunk(self, details: Mapping[str, Any], n_samples_seen: int, limit: int) -> None:
        entry = {
            "n_samples_seen": n_samples_seen,
            "error": self.chunk_error,
            "drift": self.chunk_drifted,
        }
        self.history = self.history.appended(entry | dict(details), limit)
        self.chunk_rows, self.chunk_errors, self.chunk_drifted = 0, 0.0, False
