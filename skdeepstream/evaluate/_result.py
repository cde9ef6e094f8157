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
        For each model and baseline: every metric over the whole stream, ``learn_seconds``,
        ``predict_seconds``, and ``size_bytes`` when pickled. With a held-out set,
        ``holdout_<metric>`` is the score on it at the end of the stream. If there is a
        ``task_accuracy``, ``average_accuracy`` is the mean of its last row, and
        ``backward_transfer`` is the mean change in a task's accuracy from the end of that task to
        the end of the stream.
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
        For each model, the number of rows seen when it reported each drift. It covers river's
        forests, and any model with ``drift_detected_``, which is read after every ``partial_fit``.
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
    _window_starts: np.ndarray = field(default_factory=lambda: np.empty(0))  # of the curves' points

    def drift_scores(
        self,
        drifts: Any = None,
        *,
        max_delay: int | None = None,
        metric: str | None = None,
        tolerance: float = 0.05,
    ) -> dict[str, dict[str, float]]:
        """Measure how quickly each model detected the drifts, and recovered from them.

        Parameters
        ----------
        drifts : list of int, default=None
            The rows, counted from 0, at which the concept begins to change. None takes the
            stream's own ``drifts``.
        max_delay : int, default=None
            An alarm within this many rows after a drift counts as true, and any other as false. The
            default is half of the way to the next drift, or to the end of the stream.
        metric : str, default=None
            The metric that has to recover. None takes the first.
        tolerance : float, default=0.05
            The score has recovered when it is back within this fraction of its last value before
            the drift.

        Returns
        -------
        dict of str to dict of str to float
            For each model and baseline:

            - ``alarm_delay`` is the mean number of rows from a drift to its first true alarm.
              ``missed_drifts`` and ``false_alarms`` are counts. All three are NaN for a model that
              has no drift detector.
            - ``recovery_rows`` is the mean number of rows from a drift to the start of the first
              ``window`` in which the score has recovered. If there is no such window, the drift is
              counted in ``unrecovered``, and contributes all the rows up to the next drift. A drift
              is left out if no recorded window fits between it and the next.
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
