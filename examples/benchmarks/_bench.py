"""Runs models on protocols through the library's grid, and hands the tables their figures."""

from collections import defaultdict
from functools import partial

import _protocols as protocols
import numpy as np
from _data import has_frame, source_of
from _models import OURS, build

from skdeepstream.evaluate import prequential_grid

PERCENTAGES = ("accuracy", "holdout_accuracy", "window_error", "local", "global")


class Figures:
    """``figures[label, data, metric]`` has a value for each seed; NaN for what was not run."""

    def __init__(self, folder):
        self.folder, self.values = folder, defaultdict(list)

    def __getitem__(self, key):
        label, data, metric = key
        values = self.values.get((label, source_of(self.folder, data), metric), [np.nan])
        return np.array(values) * (100 if metric in PERCENTAGES else 1)

    def add(self, grid, streams):
        known = {label for label, _, _ in self.values}  # every grid brings the baselines
        for (data, seed), run in grid.runs.items():
            for label in run.scores.keys() - known:
                scores, curve = dict(run.scores[label]), run.curves[label]
                if "holdout_error" in curve:
                    errors = protocols.late_errors(curve, streams[data](seed)["X"])
                    scores["local"], scores["global"] = errors
                if "window_error" in curve:
                    scores["window_error"] = curve["window_error"][-1]
                for metric, value in scores.items():
                    self.values[label, data, metric].append(value)


class Bench:
    """``models`` is always a dict of label: (name, parameters), and ``data`` a list of names."""

    def __init__(self, args):
        self.folder = None if args.quick else str(args.data)
        self.seeds = [0] if args.quick else args.seeds
        self.n_rows = 160 if args.quick else 20_000
        self.n_batches = 4 if args.quick else 120
        self.cache = None if args.quick else args.output / "runs"
        self.n_jobs, self.chosen = args.jobs, args.models

    def wants(self, name):
        return name in self.chosen or ("ours" if name in OURS else "peers") in self.chosen

    def run(self, protocol, models, data, *, seeds=None, builder=build, **options):
        sources = [source_of(self.folder, name) for name in data]
        streams = {name: partial(protocol, self.folder, name, **options) for name in sources}
        groups = defaultdict(dict)  # each peer apart, so that one can be absent
        for label, (name, params) in models.items():
            if self.wants(name) and streams:
                groups["ours" if name in OURS else name][label] = partial(builder, name, **params)
        figures = Figures(self.folder)
        for group, members in groups.items():
            try:
                grid = prequential_grid(
                    members,
                    streams,
                    seeds=(seeds or self.seeds)[: None if group == "ours" else 1],
                    extra_scores=protocols.structure,
                    cache=self.cache and self.cache / ("ours" if group == "ours" else "peers"),
                    n_jobs=self.n_jobs,
                    progress=False,
                )
            except ModuleNotFoundError as error:
                print(f'Skipped {", ".join(members)}: {error}. See the "benchmarks" extra.')
            else:
                figures.add(grid, streams)
        return figures

    def rows(self, models, data, n_rows=None, **options):
        return self.run(protocols.rows, models, data, n_rows=n_rows or self.n_rows, **options)

    def frames(self, models, data, **options):
        found = [name for name in data if has_frame(self.folder, name)]
        for name in sorted({*data} - {*found}):
            print(f"Skipped {name}: {self.folder} has no {name}.parquet.")
        sizes = {"n_rows": self.n_rows * 3 // 2, "n_unscored": 1000 if self.folder else 100}
        return self.run(protocols.frame, models, found, **sizes, **options)

    def drift(self, models, data):
        return self.run(protocols.drift, models, data, n_batches=self.n_batches)

    def switch(self, models, data):
        n_batches = max(1, self.n_batches // 6)
        return self.run(protocols.switch, models, data, n_batches=n_batches)
