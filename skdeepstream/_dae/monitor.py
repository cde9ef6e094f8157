"""The record of a model's misses: its history, and the two tests for drift."""

from typing import Any

import numpy as np

from .._state.parts import Part
from .._stream.drift import DriftTest
from .._stream.history import History
from .._stream.weighing import WeightScale
from .arrivals import Arrivals
from .policies import Decision, Observation
from .pools import classes_of
from .targets import Verdict

_COLUMNS = {
    "n_samples_seen": np.int64,
    "error": np.float64,
    "reconstruction_loss": np.float64,
    "width": np.int64,
    "action": "U9",
    "drift": bool,
}
_FAMILIAR_ROWS = 100  # of a class, before missing it can mean that its meaning has changed


class Monitor(Part, kind="monitor"):
    changed_in_place = ("drift_test", "forgetting_test", "weight_scale")

    def __init__(self, policy_columns: dict[str, Any], least_drift: float) -> None:
        self.drift_test = DriftTest(least_rise=least_drift)
        # Forgetting is costly, so it takes far stronger evidence of a far larger rise.
        self.forgetting_test = DriftTest(threshold=100, least_rise=0.4)
        self.history = History.empty(_COLUMNS | policy_columns)
        self.arrivals = Arrivals()
        self.weight_scale = WeightScale()
        self.chunk_misses = 0.0  # or, for amounts, the sum of the absolute errors
        self.chunk_drifted = False
        self.drifted = False  # in the last piece

    def add_classes(self, n_classes: int) -> None:
        self.arrivals = self.arrivals.widened(n_classes)

    def lower_flag(self) -> None:
        self.drifted = False

    def weigh(self, weights: np.ndarray) -> np.ndarray:
        """Take note of a piece's weights. Says which rows count as trials."""
        self.weight_scale.update(weights)
        counted = np.zeros(len(weights), bool)
        counted[self.weight_scale.thinned(weights)] = True
        return counted

    def record(
        self, verdict: Verdict, counted: np.ndarray, stuck: np.ndarray, may_forget: bool
    ) -> int:
        """Count a piece's misses, which are evidence of drift only in the ``counted`` rows.

        Returns 0 or, if older rows should be forgotten, how many have come since the change.
        """
        self.chunk_misses += float(verdict.errors.sum())
        classes = classes_of(verdict.labels)
        self.drifted, n_since = False, 0
        if counted.any():
            wrong = verdict.wrong[counted]
            if may_forget:
                # A new class or an outage is missed too, but makes nothing learned before untrue.
                telling = (self.arrivals.counts[classes] >= _FAMILIAR_ROWS) & ~stuck
                n_since = self.forgetting_test.update(wrong[telling[counted]])
            self.drifted = self.drift_test.update(wrong) > 0 or n_since > 0
        self.chunk_drifted = self.chunk_drifted or self.drifted
        self.arrivals = self.arrivals.after(classes)
        return n_since

    def close_chunk(self, seen: Observation, decision: Decision, width: int, limit: int) -> None:
        entry = {
            **decision.details,
            "n_samples_seen": seen.n_samples_seen,
            "error": self.chunk_misses / len(seen.chunk.slots),
            "reconstruction_loss": seen.losses.mean(),
            "width": width,
            "action": decision.action,
            "drift": self.chunk_drifted,
        }
        self.history = self.history.appended(entry, limit)
        self.chunk_misses, self.chunk_drifted = 0.0, False
