"""RA-DAE's defaults beside the best peer, on 21 real streams: the manual's headline tables.

    python examples/benchmarks/arena.py --data DATA --tables doc/tables
    python examples/benchmarks/arena.py --data DATA --tables doc/tables --keep-peers

It writes arena.csv, in which labels come at once, and arena_late.csv, in which they come 1,000 rows
late. The loss is the log loss, or for a numeric target the root mean squared error. Streams that
are not run keep the lines that they have in those files. make_data.py makes the folder DATA.
"""

import argparse
import csv
from pathlib import Path

import numpy as np
import pandas as pd
from _data import STREAMS, load_frame, load_stream
from _models import LEAST_PROBABILITY, LIGHTGBM, OURS, build, build_regressor
from joblib import Parallel, delayed, parallel_config
from threadpoolctl import threadpool_limits

from skdeepstream.temporal import LateLabels

ALL = [
    *("flights", "bank", "adult", "intrusions", "strikes", "votes", "diamonds", "insurance"),
    *("crashes", "assistments", "football", *STREAMS, "intents"),
    *("traffic", "bikes", "wages", "visits", "deliveries"),
]
LATE = ["flights", "bank", "strikes", "crashes", "assistments", "football", "traffic", "bikes"]
TABLES = {"arena": (ALL, 0), "arena_late": (LATE, 1000)}  # the streams, and the labels' delay
MANY_IDS = ("flights", "strikes", "assistments", "football")
N_ROWS, N_UNSCORED, BATCH = 30_000, 1000, 100
HEADER = ["Stream", "Measure", "RA-DAE", "Best peer", "Peer's loss", "Ratio"]
SUMMARY = "Geometric mean"


def peers_of(stream):
    if stream == "intents":
        return ["naive Bayes"]
    return [*LIGHTGBM, "Vowpal Wabbit"] if stream in MANY_IDS else [*LIGHTGBM]


def load(folder, stream):
    if stream not in STREAMS:
        return load_frame(folder, stream, N_ROWS)
    X, y = load_stream(folder, stream, N_ROWS)
    return pd.DataFrame(X).add_prefix("x"), y


def is_numeric(y):
    return y.dtype.kind == "f"


def row_losses(model, X, y):
    if is_numeric(y):
        return (model.predict(X) - y) ** 2
    chances = (model.predict_proba(X) * (model.classes_ == y[:, None])).sum(axis=1, dtype=float)
    return -np.log(np.maximum(chances, LEAST_PROBABILITY))


def measure(name, seed, X, y, delay):
    """Each batch is predicted, and then the batch that lies ``delay`` rows before it is learned.

    Scoring starts when the labels of the first ``N_UNSCORED`` rows have arrived.
    """
    model = (build_regressor if is_numeric(y) else build)(name, seed)
    by_id = name in OURS and delay > 0
    if by_id:
        model = LateLabels(model)
    told = {} if is_numeric(y) or name in OURS else {"classes": np.unique(y)}
    model.partial_fit(X[:N_UNSCORED], y[:N_UNSCORED], **told)
    ids, first_scored, losses = np.arange(len(y)), N_UNSCORED + delay, []
    for start in range(first_scored, len(y), BATCH):
        new, due = slice(start, start + BATCH), slice(start - delay, start - delay + BATCH)
        losses.append(row_losses(model, X[new], y[new]))
        if by_id:
            model.observe(X[new], ids[new])
        if by_id and due.start >= first_scored:
            model.label(ids[due], y[due])
        else:
            model.partial_fit(X[due], y[due])
    mean = np.concatenate(losses).mean()
    return np.sqrt(mean) if is_numeric(y) else mean


def contest(folder, stream, delay, seeds, kept):
    """A stream's line of the table. ``kept`` is an earlier line whose peer stands, or None."""
    X, y = load(folder, stream)
    ours = np.mean([measure("RA-DAE", seed, X, y, delay) for seed in seeds])
    if kept:
        peer, theirs = kept["Best peer"], float(kept["Peer's loss"])
    else:
        theirs, peer = min((measure(n, seeds[0], X, y, delay), n) for n in peers_of(stream))
    ours, theirs = f"{ours:.5g}", f"{theirs:.5g}"
    kind = "RMSE" if is_numeric(y) else "Log loss"
    cells = [stream, kind, ours, peer, theirs, f"{float(ours) / float(theirs):.3f}"]
    return dict(zip(HEADER, cells, strict=True))


def read_table(path):
    if not path.exists():
        return {}
    with open(path, encoding="utf-8", newline="") as file:
        return {line["Stream"]: line for line in csv.DictReader(file) if line["Stream"] != SUMMARY}


def ratio(line):
    return float(line["RA-DAE"]) / float(line["Peer's loss"])


def write_table(path, lines):
    """From our largest lead to our largest loss. It returns the geometric mean of the ratios."""
    mean = np.exp(np.log([ratio(line) for line in lines]).mean())
    with open(path, "w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, HEADER, lineterminator="\n")
        writer.writeheader()
        writer.writerows([*sorted(lines, key=ratio), {"Stream": SUMMARY, "Ratio": f"{mean:.3f}"}])
    return mean


def update_table(name, args):
    path, (streams, delay) = args.tables / f"{name}.csv", TABLES[name]
    streams, lines = [stream for stream in streams if stream in args.streams], read_table(path)
    if not streams:
        return
    if args.keep_peers and (absent := [stream for stream in streams if stream not in lines]):
        raise SystemExit(f"{path} has no peer to keep for {', '.join(absent)}.")
    kept = dict(lines) if args.keep_peers else {}
    print(f"\n{name}", " | ".join(HEADER), sep="\n")
    runs = (delayed(contest)(args.data, s, delay, args.seeds, kept.get(s)) for s in streams)
    for line in Parallel(args.jobs, return_as="generator")(runs):
        print(*line.values(), sep=" | ", flush=True)
        lines[line["Stream"]] = line
        mean = write_table(path, lines.values())  # each time, so that an interruption loses little
    ratios = np.round([ratio(line) for line in lines.values()], 3)
    print(
        f"RA-DAE leads on {sum(ratios < 1)} of {len(ratios)} streams, and ties on "
        f"{sum(ratios == 1)}. The ratios' geometric mean is {mean:.3f}, and their median "
        f"{np.median(ratios):.3f}."
    )


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", type=Path, required=True, help="the folder of data files")
    parser.add_argument("--tables", type=Path, default=Path("output"), help="for the CSV files")
    parser.add_argument("--only", nargs="+", choices=TABLES, default=list(TABLES))
    parser.add_argument("--streams", nargs="+", choices=ALL, default=ALL, metavar="NAME")
    parser.add_argument(
        "--keep-peers", action="store_true", help="run only RA-DAE; the files' peers stand"
    )
    parser.add_argument(
        "--seeds", nargs="+", type=int, default=[0], help="ours is their mean; peers get the first"
    )
    parser.add_argument("--jobs", type=int, default=1, help="streams at once, on one thread each")
    args = parser.parse_args()
    args.tables.mkdir(parents=True, exist_ok=True)
    with threadpool_limits(1), parallel_config("loky", inner_max_num_threads=1):
        for name in args.only:
            update_table(name, args)


if __name__ == "__main__":
    main()
