"""What a grid of evaluations returns."""

import math
from typing import Any

import numpy as np
from scipy.stats import rankdata

from .._extras import import_extra
from ._drift import DRIFT_LOSSES
from ._result import COSTS, PrequentialResult
from ._table import format_number, format_table

_GAINS = ("average_accuracy", "backward_transfer")
_COLUMNS = ["stream", "model", "metric", "mean", "std", "rank"]


class GridResult:
    """The runs of :func:`prequential_grid`. Prints as a table, ranked by the first metric.

    Parameters
    ----------
    runs : dict of (str, int) to PrequentialResult
        For each stream and seed, a result with all models and baselines. The trained models are not
        kept, so its ``models`` is empty.

    Attributes
    ----------
    scores : dict of str to dict of str to dict of str to ndarray of shape (n_seeds,)
        For each stream, model and metric, the score with each seed.
    """

    def __init__(self, runs: dict[tuple[str, int], PrequentialResult]) -> None:
        self.runs = runs
        self.scores: dict[str, dict[str, dict[str, np.ndarray]]] = {}
        for stream in dict.fromkeys(stream for stream, _ in runs):
            tables = [run.scores for run in self._runs_of(stream)]
            self.scores[stream] = {
                model: _by_seed([table[model] for table in tables]) for model in tables[0]
            }

    def to_frame(self) -> Any:
        """Convert to a tidy pandas data frame.

        Returns
        -------
        pandas.DataFrame
            A row for each ``stream``, ``model`` and ``metric``. It holds the ``mean`` and the
            sample standard deviation ``std`` over the seeds that have a score, and the ``rank`` of
            that mean on the stream. The best has rank 1, ties get their average rank, and the
            baselines are ranked too. Coverage and the ``extra_scores`` are not ranked.
        """
        rows = [
            (stream, model, metric, *summary)
            for stream, table in self.scores.items()
            for metric in next(iter(table.values()))
            for model, summary in self._summarize(stream, metric).items()
        ]
        return import_extra("pandas", "to_frame").DataFrame(rows, columns=_COLUMNS)

    def _runs_of(self, stream: str) -> list[PrequentialResult]:
        return [run for (name, _), run in self.runs.items() if name == stream]

    def _summarize(self, stream: str, metric: str) -> dict[str, tuple[float, float, float]]:
        """Each model's mean, spread and rank."""
        table = self.scores[stream]
        means, spreads = mean_and_spread(np.column_stack([own[metric] for own in table.values()]))
        signs = dict.fromkeys(_GAINS, 1.0) | dict.fromkeys((*COSTS, *DRIFT_LOSSES), -1.0)
        for run in self._runs_of(stream):
            for name, sign in run._signs.items():
                signs[name] = signs[f"holdout_{name}"] = sign
        ranks = rankdata(-signs.get(metric, math.nan) * means, nan_policy="omit")
        return dict(zip(table, zip(means, spreads, ranks, strict=True), strict=True))

    def __repr__(self) -> str:
        own = {stream: next(iter(table.values())) for stream, table in self.scores.items()}
        shown = dict.fromkeys(m for metrics in own.values() for m in metrics if m not in COSTS)
        rows = [["stream", "model", *shown, "rank"]]
        for stream, metrics in own.items():
            summaries = {metric: self._summarize(stream, metric) for metric in metrics}
            for model, (*_, rank) in next(iter(summaries.values())).items():
                cells = [_cell(m, *summaries[m][model][:2]) if m in metrics else "-" for m in shown]
                rows.append([stream, model, *cells, "-" if math.isnan(rank) else f"{rank:g}"])
        return format_table(rows, n_names=2)


def _by_seed(scores: list[dict[str, float]]) -> dict[str, np.ndarray]:
    metrics = dict.fromkeys(metric for own in scores for metric in own)
    return {m: np.array([own.get(m, math.nan) for own in scores], float) for m in metrics}


def mean_and_spread(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and standard deviation, ignoring NaN; NaN if it has too few values."""
    counts = np.count_nonzero(~np.isnan(values), axis=0)
    with np.errstate(invalid="ignore", divide="ignore"):
        means = np.nansum(values, axis=0) / counts
        squares = np.nansum((values - means) ** 2, axis=0)
        return means, np.where(counts > 1, np.sqrt(squares / (counts - 1)), math.nan)


def _cell(metric: str, mean: float, spread: float) -> str:
    text = format_number(metric, mean)
    return text if math.isnan(spread) else f"{text} ± {format_number(metric, spread)}"
