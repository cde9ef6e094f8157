"""What an evaluation returns."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._extras import import_extra
from .._rules import check_count, real
from ..datasets._joined import check_drifts
from ._drift import score_alarms, score_recovery
from ._table import format_number, format_table

COSTS = ("learn_seconds", "predict_seconds", "size_bytes")


@dataclass(repr=False, eq=False)
class PrequentialResult:
    """The scores, curves and trained models of :func:`prequential`. Prints as a table.

    Attributes
    ----------
    scores : dict of str to dict of str to float
        For each model and baseline: every metric over the whole stream; ``holdout_<metric>`` at
        its end, if there was a held-out set; ``learn_seconds``, ``predict_seconds``, and
        ``size_bytes`` when pickled. With ``task_accuracy``, also ``average_accuracy``, the mean of
        its last row, and ``backward_transfer``: the mean change in an earlier task's accuracy
        between its own end and the stream's.
    curves : dict of str to dict of str to ndarray of shape (n_points,)
        For each model and baseline: ``n_samples_seen``, and for every metric ``window_<metric>``,
        ``cumulative_<metric>`` and, with a held-out set, ``holdout_<metric>``.
    models : dict of str to estimator
        The trained copies of the models, without the baselines.
    n_samples_seen : int
        The rows read from the stream.
    n_samples_scored : int
        The rows that were predicted and had a label, the same for every model.
    alarms : dict of str to ndarray of shape (n_alarms,)
        The rows seen at each alarm, for the models that give them: those with
        ``drift_detected_``, read after every ``partial_fit``, and river's forests.
    task_accuracy : dict of str to ndarray of shape (n_tasks, n_tasks)
        For a stream of ``tasks`` with a held-out set: at ``[i, j]``, the accuracy on the held-out
        rows of task j when task i has ended. Otherwise empty.
    """

    scores: dict[str, dict[str, float]]
    curves: dict[str, dict[str, np.ndarray]]
    models: dict[str, Any]
    n_samples_seen: int
    n_samples_scored: int
    alarms: dict[str, np.ndarray] = field(default_factory=dict)
    task_accuracy: dict[str, np.ndarray] = field(default_factory=dict)
    _drifts: tuple[int, ...] = ()  # the stream's own
    _signs: dict[str, float] = field(default_factory=dict)  # see Metric.sign
    _window_starts: np.ndarray = field(default_factory=lambda: np.empty(0))  # for each point

    def drift_scores(
        self,
        drifts: Any = None,
        *,
        max_delay: int | None = None,
        metric: str | None = None,
        tolerance: float = 0.05,
    ) -> dict[str, dict[str, float]]:
        """Measure how each model met the drifts.

        Parameters
        ----------
        drifts : list of int, default=None
            The rows, counted from 0, at which the concept begins to change. None takes the
            stream's own ``drifts``.
        max_delay : int, default=None
            An alarm within this many rows after a drift is true, and any other is false. None is
            half of the way to the next drift, or to the end.
        metric : str, default=None
            The metric that has to recover. None takes the first.
        tolerance : float, default=0.05
            By what share of itself the last score before a drift may be missed.

        Returns
        -------
        dict of str to dict of str to float
            For each model and baseline:

            - ``alarm_delay``, the mean of the rows from a drift to its first true alarm;
              ``missed_drifts``; and ``false_alarms``. NaN for a model that gives no alarms.
            - ``recovery_rows``, the mean of the rows from a drift to the start of the first
              ``window`` that scores as well as the last one before the drift. Without such a
              window, the drift is ``unrecovered`` and counts with all its rows. A drift is left
              out if no recorded window fits between it and the next.
        """
        if drifts is None and not self._drifts:
            raise ValueError("The stream did not say where it drifts; pass drifts=[row, ...].")
        drifts = check_drifts(self._drifts if drifts is None else drifts, self.n_samples_seen)
        if max_delay is not None:
            check_count(max_delay, "max_delay", 1)
        if not real(0).allows(tolerance):
            raise ValueError(f"tolerance must be a number of at least 0, got {tolerance!r}.")
        metric = next(iter(self._signs)) if metric is None else metric
        if metric not in self._signs:
            raise ValueError(f"The result has {list(self._signs)}, not {metric!r}.")
        stretches = list(zip(drifts, [*drifts[1:], self.n_samples_seen], strict=True))
        scores = {}
        for name, curve in self.curves.items():
            values = self._signs[metric] * curve[f"window_{metric}"]
            windows = self._window_starts, curve["n_samples_seen"], values
            scores[name] = score_alarms(self.alarms.get(name), stretches, max_delay)
            scores[name] |= score_recovery(*windows, stretches, tolerance)
        return scores

    def to_frame(self, *, curves: bool = False) -> Any:
        """Convert to a pandas data frame.

        Parameters
        ----------
        curves : bool, default=False
            Whether to give the curves in place of the final scores.

        Returns
        -------
        pandas.DataFrame
            One row a model; with ``curves``, indexed by model and ``n_samples_seen``.
        """
        pandas = import_extra("pandas", "to_frame")
        if not curves:
            return pandas.DataFrame.from_dict(self.scores, orient="index").rename_axis("model")
        frames = {
            name: pandas.DataFrame(curve).set_index("n_samples_seen")
            for name, curve in self.curves.items()
        }
        return pandas.concat(frames, names=["model"])

    def __repr__(self) -> str:
        columns = dict.fromkeys(column for scores in self.scores.values() for column in scores)
        rows = [["model", *columns]]
        for name, scores in self.scores.items():
            rows.append([name, *(format_number(c, scores.get(c, np.nan)) for c in columns)])
        counts = f"{self.n_samples_scored:,} of {self.n_samples_seen:,} rows scored"
        return f"{format_table(rows, n_names=1)}\n{counts}"
