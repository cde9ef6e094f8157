"""A metric along the stream."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from ..evaluate import GridResult, PrequentialResult
from ..evaluate._grid_result import mean_and_spread
from ._base import Display, as_text, finish_curves

_BASELINE_STYLES = {
    "majority": ":",
    "previous label": "--",
    "running mean": ":",
    "previous value": "--",
}
_METRIC_TITLES = {"mae": "MAE", "rmse": "RMSE", "r2": "R²"}
_KINDS = {"window": "recent rows", "cumulative": "all rows so far", "holdout": "held-out set"}


class MetricDisplay(Display):
    """Each model's metric over time. Make it with :meth:`from_result` or :meth:`from_grid`.

    Parameters
    ----------
    curves : dict of str to (ndarray of shape (n_points,), ndarray of shape (n_points,))
        For each model, the rows seen and the metric's values.
    ylabel : str, default=""
        What the values are.
    spreads : dict of str to ndarray of shape (n_points,), default=None
        For each model that has a band, its half-width.

    Attributes
    ----------
    lines_ : dict of str to matplotlib.lines.Line2D
        Each model's line.
    bands_ : dict of str to matplotlib.collections.PolyCollection
        Each model's band, if it has one.
    ax_ : matplotlib.axes.Axes
        The axes.
    figure_ : matplotlib.figure.Figure
        Their figure.
    """

    def __init__(
        self,
        curves: Mapping[str, tuple[Any, Any]],
        *,
        ylabel: str = "",
        spreads: Mapping[str, Any] | None = None,
    ) -> None:
        self.curves = curves
        self.ylabel = ylabel
        self.spreads = spreads

    @classmethod
    def from_result(
        cls,
        result: PrequentialResult,
        metric: str | None = None,
        *,
        kind: str = "window",
        baselines: bool = True,
        ax: Any = None,
    ) -> Self:
        """Draw the curves of an evaluation.

        Parameters
        ----------
        result : PrequentialResult
            What :func:`~skdeepstream.evaluate.prequential` returned.
        metric : str, default=None
            One of the metrics that it recorded. None takes the first.
        kind : {"window", "cumulative", "holdout"}, default="window"
            Which rows each point covers.
        baselines : bool, default=True
            Whether to draw the two baselines too.
        ax : matplotlib.axes.Axes, default=None
            Where to draw. None makes a new figure.

        Returns
        -------
        MetricDisplay
            The display.
        """
        curves, ylabel = _curves_of(result, metric, kind, baselines)
        return cls(curves, ylabel=ylabel).plot(ax)

    @classmethod
    def from_grid(
        cls,
        grid: GridResult,
        stream: str | None = None,
        metric: str | None = None,
        *,
        kind: str = "window",
        baselines: bool = True,
        ax: Any = None,
    ) -> Self:
        """Draw one stream's mean curves over the seeds, in bands of one standard deviation.

        Parameters
        ----------
        grid : GridResult
            What :func:`~skdeepstream.evaluate.prequential_grid` returned.
        stream : str, default=None
            The name of one of its streams. None takes the first.
        metric : str, default=None
            One of the metrics that it recorded. None takes the first.
        kind : {"window", "cumulative", "holdout"}, default="window"
            Which rows each point covers.
        baselines : bool, default=True
            Whether to draw the two baselines too.
        ax : matplotlib.axes.Axes, default=None
            Where to draw. None makes a new figure.

        Returns
        -------
        MetricDisplay
            The display.
        """
        stream = next(iter(grid.scores)) if stream is None else stream
        if stream not in grid.scores:
            raise ValueError(f"The grid has the streams {list(grid.scores)}, not {stream!r}.")
        drawn = [_curves_of(run, metric, kind, baselines) for run in grid._runs_of(stream)]
        first, ylabel = drawn[0]
        curves, spreads = {}, {}
        for name in first:
            # The seeds' batches may end at different rows.
            own = [of_seed[name] for of_seed, _ in drawn]
            rows = np.unique(np.concatenate([rows for rows, _ in own]))
            values = [np.interp(rows, *curve, left=np.nan, right=np.nan) for curve in own]
            means, spreads[name] = mean_and_spread(np.array(values))
            curves[name] = rows, means
        return cls(curves, ylabel=ylabel, spreads=spreads).plot(ax)

    def _draw(self, ax: Any) -> None:
        self.lines_, self.bands_ = {}, {}
        for name, (rows, values) in self.curves.items():
            if np.isnan(values).all():
                continue
            style: dict[str, Any] = {"marker": "o"} if len(rows) == 1 else {}
            if name in _BASELINE_STYLES:
                style |= {"color": "gray", "linestyle": _BASELINE_STYLES[name], "linewidth": 1}
            (self.lines_[name],) = ax.plot(rows, values, label=as_text(name), **style)
            spread = (self.spreads or {}).get(name, np.nan)
            if not np.isnan(spread).all():
                shade = {"color": self.lines_[name].get_color(), "alpha": 0.2, "linewidth": 0}
                self.bands_[name] = ax.fill_between(rows, values - spread, values + spread, **shade)
        finish_curves(ax, as_text(self.ylabel))


def _curves_of(
    result: PrequentialResult, metric: str | None, kind: str, baselines: bool
) -> tuple[dict[str, tuple[Any, Any]], str]:
    if kind not in _KINDS:
        raise ValueError(f"kind must be one of {list(_KINDS)}, got {kind!r}.")
    columns, prefix = next(iter(result.curves.values())), f"{kind}_"
    recorded = [name.removeprefix(prefix) for name in columns if name.startswith(prefix)]
    if not recorded:
        raise ValueError("There is no held-out curve; pass holdout=(X, y) to prequential.")
    metric = recorded[0] if metric is None else metric
    if metric not in recorded:
        raise ValueError(
            f"The result has {recorded}, not {metric!r}; add it to prequential's metrics."
        )
    curves = {
        name: (curve["n_samples_seen"], curve[prefix + metric])
        for name, curve in result.curves.items()
        if baselines or name in result.models or name not in _BASELINE_STYLES
    }
    title = _METRIC_TITLES.get(metric, metric.replace("_", " ").capitalize())
    return curves, f"{title} on {_KINDS[kind]}"
