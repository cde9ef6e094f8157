"""The Forecaster's defaults beside LightGBM with lag features, on four sets of time series.

    python examples/benchmarks/series.py --data DATA --tables doc/tables

It writes series.csv. The first half of the dates is learned, and each later date is forecast one
step ahead. make_data.py makes the folder DATA.
"""

import argparse
import csv
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
from _data import load_frame
from _frame_peers import named_columns
from threadpoolctl import threadpool_limits

from skdeepstream import RADAERegressor
from skdeepstream.temporal import Forecaster

PANELS = {  # the columns that name a series, the time between dates, and the dates in a season
    "chicago": (["station"], "1D", 7),
    "aus_retail": (["State", "Industry"], "1mo", 12),
    "walmart": (["Store", "Dept"], "7D", 52),
    "carparts": (["part"], "1mo", 12),
}
MOSTLY_ZEROS = ("carparts",)  # a median of zero would be unbeatable, so the mean is scored
N_FITS, N_TRAINING_ROWS = 8, 50_000  # LightGBM's
HEADER = ["Data", "Series", "Measure", "Forecaster", "LightGBM", "Ratio"]


class Panel:
    """Many series in one frame, sorted by date. A *step* is the rank of a row's date."""

    def __init__(self, folder, name):
        self.X, self.y = load_frame(folder, name, None)
        self.by, self.horizon, self.season = PANELS[name]
        self.scores_mean = name in MOSTLY_ZEROS
        (self.time,) = self.X.select_dtypes("datetime")
        self.steps, dates = pd.factorize(self.X[self.time], sort=True)
        self.series = self.X.groupby(self.by).ngroup().to_numpy()
        self.wide = pd.Series(self.y, [self.steps, self.series]).unstack()  # a column a series
        self.first_scored, self.n_steps = len(dates) // 2, len(dates)
        self.scored = self.rows(self.first_scored, self.n_steps)

    def rows(self, first_step, stop_step):
        return slice(*self.steps.searchsorted([first_step, stop_step]))

    def column(self, wide):
        """A table shaped like ``self.wide``, as one value for each row of the frame."""
        return wide.to_numpy()[self.steps, self.series]

    def loss(self, forecasts):
        """The RMSE, or the geometric mean of each series' absolute error over the naive one's."""
        y, series = self.y[self.scored], self.series[self.scored]
        if self.scores_mean:
            return np.sqrt(np.mean((forecasts - y) ** 2))
        naive = self.wide.shift(self.season).fillna(self.wide.ffill().shift())
        naive = np.nan_to_num(self.column(naive))[self.scored]
        own, usual = (np.bincount(series, abs(guess - y)) for guess in (forecasts, naive))
        ratios = own[usual > 0] / usual[usual > 0]
        return np.exp(np.log(ratios.clip(min=0.1)).mean())  # one perfect series must not decide


def forecaster_loss(panel, seed):
    model = Forecaster(
        RADAERegressor(random_state=seed), by=panel.by, time=panel.time, horizon=panel.horizon
    )
    rows, forecasts = panel.rows(0, panel.first_scored), []
    for step in range(panel.first_scored, panel.n_steps):
        model.partial_fit(panel.X[rows], panel.y[rows])
        rows = panel.rows(step, step + 1)
        X = panel.X[rows]
        forecasts.append(
            model.predict(X) if panel.scores_mean else model.predict_quantiles(X, [0.5])[:, 0]
        )
    return panel.loss(np.concatenate(forecasts))


def lag_features(panel):
    """The last four targets, those of the last seasons, and moving averages."""
    last, season = panel.wide.shift(), panel.season
    seasons = [panel.wide.shift(n * season) for n in range(1, 5)]
    tables = [*(last.shift(n) for n in range(4)), *seasons[:3]]
    tables += [last.rolling(n, min_periods=1).mean() for n in (4, season, 4 * season)]
    tables += [last.shift(season), sum(seasons) / 4]
    if season == 7:
        tables.append(panel.wide.shift(364))  # the same weekday, a year ago
    return np.column_stack([panel.column(table) for table in tables])


def levels(panel):
    """Each series' mean size over its last season, kept away from zero so that it can divide."""
    sizes = panel.wide.shift().abs().rolling(panel.season, min_periods=1).mean()
    level = np.nan_to_num(panel.column(sizes))
    early = level[: panel.scored.start]
    return level + 0.001 * early.mean() + (0.3 if np.median(early) < 5 else 0)


def lightgbm_loss(panel, seed):
    """The lower of two losses: with the targets and lags as they are, and over their levels."""
    from lightgbm import LGBMRegressor

    dates, lags = panel.X[panel.time].dt, lag_features(panel)
    others = panel.X.drop(columns=panel.time)
    others = others.astype(dict.fromkeys(named_columns(others), "category"))
    others = others.assign(weekday=dates.day_of_week, day=dates.day_of_year)
    model = LGBMRegressor(
        objective="l2" if panel.scores_mean else "l1",
        **{"cat_smooth": 50, "cat_l2": 50, "random_state": seed, "n_jobs": 1, "verbose": -1},
    )
    refits, losses = np.linspace(panel.first_scored, panel.n_steps, N_FITS + 1).astype(int), []
    for scale in (np.ones(len(lags)), levels(panel)):
        X, forecasts = others.join(pd.DataFrame(lags / scale[:, None]).add_prefix("lag")), []
        for first, stop in pairwise(refits):
            rows = panel.rows(first, stop)
            past = slice(max(0, rows.start - N_TRAINING_ROWS), rows.start)
            model.fit(X[past], panel.y[past] / scale[past], sample_weight=scale[past])
            forecasts.append(model.predict(X[rows]) * scale[rows])
        losses.append(panel.loss(np.concatenate(forecasts)))
    return min(losses)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", type=Path, required=True, help="the folder of data files")
    parser.add_argument("--tables", type=Path, default=Path("output"), help="for the CSV file")
    parser.add_argument("--only", nargs="+", choices=PANELS, default=list(PANELS))
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    lines = [HEADER]
    print(*HEADER, sep=" | ")
    for name in args.only:
        panel = Panel(args.data, name)
        with threadpool_limits(1):
            ours, theirs = forecaster_loss(panel, args.seed), lightgbm_loss(panel, args.seed)
        figures = [f"{value:.3f}" for value in (ours, theirs, ours / theirs)]
        measure = "RMSE" if panel.scores_mean else "Relative MAE"
        lines.append([name, panel.wide.shape[1], measure, *figures])
        print(*lines[-1], sep=" | ", flush=True)
    args.tables.mkdir(parents=True, exist_ok=True)
    with open(args.tables / "series.csv", "w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(lines)


if __name__ == "__main__":
    main()
