"""Recording a model's drift alarms, and scoring its alarms and recovery against known drifts."""

import math
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from ..compat._kinds import river_steps

DRIFT_LOSSES = ("alarm_delay", "missed_drifts", "false_alarms", "recovery_rows", "unrecovered")


class AlarmLog:
    """The rows at which a model reported a drift. ``rows`` is None if it has no detector."""

    def __init__(self) -> None:
        self.rows: list[int] | None = None
        self._n_counted = 0

    def note_start(self, model: Any) -> None:
        """Ignore the drifts that a fitted model had counted before this run."""
        if hasattr(learner := _innermost(model), "n_drifts_detected"):
            self._n_counted = learner.n_drifts_detected()

    def listen(self, model: Any, n_samples_seen: int) -> None:
        learner = model if hasattr(model, "drift_detected_") else _innermost(model)
        if hasattr(learner, "drift_detected_"):
            sounded = learner.drift_detected_
        elif hasattr(learner, "n_drifts_detected"):  # river's forests
            n_before, self._n_counted = self._n_counted, learner.n_drifts_detected()
            sounded = self._n_counted > n_before
        else:
            return
        if self.rows is None:
            self.rows = []
        if sounded:
            self.rows.append(n_samples_seen)


def _innermost(model: Any) -> Any:
    if isinstance(model, Pipeline):
        return _innermost(model[-1])
    if steps := river_steps(model):
        return _innermost(steps[-1])
    for name in ("model_", "estimator_"):  # the wrappers in compat
        if hasattr(model, name):
            return _innermost(getattr(model, name))
    return model


def score_alarms(
    alarms: np.ndarray | None, stretches: list[tuple[int, int]], max_delay: int | None
) -> dict[str, float]:
    """Score the alarms. Each of ``stretches`` runs from a drift to the next one, or to the end."""
    if alarms is None:
        return dict.fromkeys(DRIFT_LOSSES[:3], math.nan)
    delays, n_true = [], 0
    for drift, end in stretches:
        deadline = (drift + end) / 2 if max_delay is None else min(drift + max_delay, end)
        in_time = alarms[(alarms > drift) & (alarms <= deadline)]
        n_true += len(in_time)
        delays.extend(in_time[:1] - drift)
    return {
        "alarm_delay": _mean(delays),
        "missed_drifts": len(stretches) - len(delays),
        "false_alarms": len(alarms) - n_true,
    }


def score_recovery(
    starts: np.ndarray,
    stops: np.ndarray,
    scores: np.ndarray,
    stretches: list[tuple[int, int]],
    tolerance: float,
) -> dict[str, float]:
    """Measure how many rows the score took to recover from each drift.

    The arrays hold each window's first row, its end, and its score, for which higher is better.
    """
    waits, n_unrecovered = [], 0
    for drift, end in stretches:
        before, after = scores[stops <= drift], (starts >= drift) & (stops <= end)
        if not len(before) or math.isnan(before[-1]) or not after.any():
            continue
        recovered = starts[after & (scores >= before[-1] - tolerance * abs(before[-1]))]
        n_unrecovered += not len(recovered)
        waits.append((recovered[0] if len(recovered) else end) - drift)
    return {"recovery_rows": _mean(waits), "unrecovered": n_unrecovered if waits else math.nan}


def _mean(values: list[Any]) -> float:
    return float(np.mean(values)) if values else math.nan
