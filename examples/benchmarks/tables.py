"""
The manual's tables
===================

Makes the manual's tables of accuracy as CSV files, apart from those of ``arena.py`` and
``series.py``: our estimators beside their peers, the controller beside simpler policies, and the
defaults with one ingredient removed at a time.

The peers need the ``benchmarks`` extra. One that is absent is skipped, and each runs with the first
seed alone. Finished runs are kept, so an interrupted command resumes. Delete ``output/runs/ours``
after changing the library, or ``output/runs/peers`` after changing a peer.
"""

import argparse
import csv
import warnings
from pathlib import Path

import _protocols as protocols
import numpy as np
from _bench import Bench
from _data import FRAMES, HELD_OUT, IMAGES, REGRESSION, STREAMS
from _drift_signal import drift_signal
from _models import OURS, PEERS, build_floored, build_regressor, threshold_rule
from joblib import parallel_config
from threadpoolctl import threadpool_limits

ROW_PEERS = ("river ARF", "MOA SRP", "MOA SAM-kNN")
PEER_SETTINGS = {
    "scaled MLP": {"learning_rate_init": 0.003, "batch_size": 10},
    "MLP": {"learning_rate_init": 0.003, "batch_size": 50},
    "MLP with replay": {"n_stored": 20_000, "batch_size": 30},
}
FRAME_ABLATIONS = {
    "The defaults": {},
    "No read-out": {"readout_window": 0},
    "No companion or weight decay": {"regularization": 0.0},
    "No ramps, calendar or target encoding": {"scaling": "running", "regularization": 1.0},
    "No weight averaging": {"averaging_rows": 0},
    "No replay": {"replay_rows": 0},
    "No masking": {"corruption": 0.0},
    "No reconstruction": {"reconstruction_weight": 0.0},
    "A fixed width": {"policy": "pool"},
}
TURNS = {
    "learning_rate_init": (0.001, 0.01),
    "replay_rows": (8, 128),
    "pool_size": (2000,),
    "readout_window": (0, 1024),
    "max_waiting": (7, 250),
}


def named(*names):
    return {name: (name, PEER_SETTINGS.get(name, {})) for name in names}


def variants(name, changes, **shared):
    return {label: (name, params | shared) for label, params in changes.items()}


def cell(values, digits=1):
    """The mean over the seeds and, if there are several, their standard deviation."""
    if np.isnan(values).all():
        return ""
    spread = f" ± {np.std(values, ddof=1):.{digits}f}" if len(values) > 1 else ""
    return f"{np.mean(values):.{digits}f}{spread}"


def line(labels, cells):
    """Nothing for a model that was not run."""
    return [[*labels, *cells]] if any(cells) else []


def streams(bench):
    yield ["Labels", "Model", *(data.title() for data in STREAMS), "Mean"]
    for protocol, options in {
        "At once": {},
        "100 rows a call": {"batch": 100},
        "50 rows late": {"delay": 50},
    }.items():
        batch_peers = ["LightGBM", "scaled MLP"] if "batch" in options else []
        models = named("RA-DAE", *ROW_PEERS, *batch_peers)
        figures = bench.rows(models, STREAMS, **options)
        for label in [*models, "previous label"]:
            scores = [figures[label, data, "accuracy"] for data in STREAMS]
            scores.append(np.mean(scores, axis=0))
            if label not in models:  # it is the same with every seed
                scores = [score[:1] for score in scores]
            yield from line([protocol, label], list(map(cell, scores)))


def held_out(bench):
    models = named("RA-DAE", *ROW_PEERS)
    figures = bench.rows(models, HELD_OUT, bench.n_rows // 2)
    yield ["Stream", *models, "previous label"]
    for data in HELD_OUT:
        cells = [cell(figures[label, data, "accuracy"]) for label in models]
        yield from line([data], [*cells, cell(figures["previous label", data, "accuracy"][:1])])


def tuned_peers(bench):
    yield ["Stream", "Model", "Log loss", "MAE", "RMSE"]
    peers = {
        "flights": ["Vowpal Wabbit, tuned"],
        "traffic": ["LightGBM for MAE"],
        "bikes": ["LightGBM with lags"] if bench.folder else [],  # the stand-in lacks its columns
    }
    for data, names in peers.items():
        models = named("RA-DAE", *names)
        builder = build_regressor if data in REGRESSION else build_floored
        figures = bench.frames(models, [data], builder=builder, seeds=bench.seeds[:1])
        for label in models:
            errors = [cell(figures[label, data, metric]) for metric in ("mae", "rmse")]
            loss = cell(figures[label, data, "log_loss"], 3)
            yield from line([data, label], [loss, *errors])


def images(bench):
    yield ["Data", "Model", "Local error", "Global error", "Error after a switch"]
    models = named("RA-DAE", "MLP", "MLP with replay")
    drifted, switched = bench.drift(models, IMAGES), bench.switch(models, IMAGES)
    for data in IMAGES:
        for label in models:
            errors = [cell(drifted[label, data, kind], 2) for kind in ("local", "global")]
            after = cell(switched[label, data, "window_error"])
            yield from line([data, label], [*errors, after])


def new_classes(bench):
    yield ["Model", *IMAGES, "MB"]
    models = named("Adaptive DBN", "MLP with replay", "streaming LDA") | {"MLP": ("MLP", {})}
    figures = bench.run(protocols.classes, models, IMAGES)
    for label in models:
        cells = [cell(figures[label, data, "holdout_accuracy"], 2) for data in IMAGES]
        yield from line([label], [*cells, cell(figures[label, "mnist", "size_bytes"] / 1e6)])


def controller(bench):
    yield [
        "Policy",
        "MNIST from 16: global error",
        "Width",
        "Electricity from 1,024: accuracy",
        "Width",
    ]
    policies = {
        "Q-learning": {},
        "Always Pool": {"policy": "pool"},
        "Threshold rule": {"policy": threshold_rule},
    }

    def started_at(width):
        return variants("RA-DAE", policies, hidden_layer_sizes=width)

    grown = bench.drift(started_at(16), ["mnist"])
    n_rows = None if bench.folder else 200
    shrunk = bench.rows(started_at(1024), ["electricity"], n_rows, batch=100)
    for label in policies:
        cells = [
            cell(grown[label, "mnist", "global"], 2),
            cell(grown[label, "mnist", "width"], 0),
            cell(shrunk[label, "electricity", "accuracy"], 2),
            cell(shrunk[label, "electricity", "width"], 0),
        ]
        yield from line([label], cells)


def frame_ablation(bench):
    yield ["RA-DAE", *FRAMES]
    models = variants("RA-DAE", FRAME_ABLATIONS)
    figures = bench.frames(models, FRAMES, builder=build_floored, seeds=bench.seeds[:1])
    for label in models:
        yield from line([label], [cell(figures[label, data, "log_loss"], 4) for data in FRAMES])


def tuning(bench):
    yield ["Setting", "Numbers: accuracy", "Time", "Frames: log loss", "MB"]
    changes = {"The defaults": {}} | {
        f"{name}={value}": {name: value} for name, values in TURNS.items() for value in values
    }
    models, first = variants("RA-DAE", changes), {"seeds": bench.seeds[:1]}
    numbers = bench.rows(models, STREAMS, bench.n_rows // 2, **first)
    framed = bench.frames(models, FRAMES, builder=build_floored, **first)

    def mean(figures, label, data, *metrics):
        return np.mean([sum(figures[label, name, m] for m in metrics) for name in data], axis=0)

    def seconds(label):
        return mean(numbers, label, STREAMS, "learn_seconds", "predict_seconds")

    for label in models:
        cells = [
            cell(mean(numbers, label, STREAMS, "accuracy")),
            cell(seconds(label) / seconds("The defaults")),
            cell(mean(framed, label, FRAMES, "log_loss"), 3),
            cell(mean(framed, label, FRAMES, "size_bytes") / 1e6),
        ]
        yield from line([label], cells)


TABLES = {
    table.__name__: table
    for table in (
        streams,
        held_out,
        tuned_peers,
        images,
        new_classes,
        controller,
        drift_signal,
        frame_ablation,
        tuning,
    )
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.split("\n\n", 1)[1])
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--data", type=Path, help="the folder of data files; see the manual")
    source.add_argument("--quick", action="store_true", help="tiny runs on the bundled digits")
    parser.add_argument("--only", nargs="+", choices=TABLES, default=list(TABLES))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--output", type=Path, default=Path("output"), help="for finished runs")
    parser.add_argument("--tables", type=Path, default=Path("output"), help="for the CSV files")
    parser.add_argument(
        "--models",
        nargs="+",
        choices=["ours", "peers", *OURS, *PEERS],
        default=["ours", "peers"],
        help="the tables then hold only these",
    )
    parser.add_argument("--jobs", type=int, default=1, help="runs at once, on one thread each")
    args = parser.parse_args()
    args.tables.mkdir(parents=True, exist_ok=True)
    warnings.filterwarnings("ignore", "Got `batch_size`")  # an MLP's, of a call shorter than that
    bench = Bench(args)
    for name in args.only:
        print(f"\n{name}")
        lines = []
        with threadpool_limits(1), parallel_config("loky", inner_max_num_threads=1):
            for cells in TABLES[name](bench):
                print(*cells, sep=" | ", flush=True)
                lines.append(cells)
        if len(lines) == 1:  # only the header, which must not replace a finished table
            continue
        with open(args.tables / f"{name}.csv", "w", encoding="utf-8", newline="") as file:
            csv.writer(file, lineterminator="\n").writerows(lines)


if __name__ == "__main__":
    main()
