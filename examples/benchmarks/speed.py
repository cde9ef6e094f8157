"""
Speed and scale
===============

Times the library beside its bare matrix products and its peers, in one run, and writes the
manual's tables of speed as CSV files. Run it on an otherwise idle machine. All but ``search`` use
one thread.
"""

import argparse
import csv
import pickle
import time
import tracemalloc
import warnings
from pathlib import Path
from unittest import mock

import numpy as np
from _models import OURS, build
from _protocols import drifting_images
from gpu_step import Step
from sklearn.model_selection import GridSearchCV
from threadpoolctl import threadpool_limits

from skdeepstream import RADAEClassifier
from skdeepstream._dae import learner
from skdeepstream._dae.policies.reinforced import ReinforcedPolicy
from skdeepstream._kernels import get_backend


def seconds(run, *arguments, **options):
    start = time.perf_counter()
    run(*arguments, **options)
    return time.perf_counter() - start


def step(args):
    """784-500-10 on 1,000 rows: noise, both passes, the loss and the optimiser."""
    yield ["Rows reconstructed", "Bare products, ms", "Our step, ms", "Ratio"]
    rng = np.random.default_rng(0)
    X, y = rng.random((1000, 784), np.float32), rng.integers(10, size=1000)
    n_steps = 1 if args.quick else 8
    for share in (0, 0.125, 1):  # of the steps, each of which then reconstructs all its rows
        one_step = Step(get_backend("cpu"), (784, 500, 10), X, y)
        changes = (
            {"reconstruction_interval": round(1 / share)} if share else {"reconstruction_weight": 0}
        )
        one_step.recipe = one_step.recipe._replace(**changes)
        products = [one_step.bare_products() for _ in range(n_steps)]
        rounds = [
            (sum(map(seconds, products)), sum(seconds(one_step) for _ in products))
            for _ in range(2 if args.quick else 9)
        ]
        bare, ours = 1000 * np.median(rounds, axis=0) / n_steps
        yield [f"{share:.1%}", f"{bare:.1f}", f"{ours:.1f}", f"{ours / bare:.2f}"]


def race(args):
    """How long RA-DAE needs for the global error with which the MLP ends the stream."""
    yield ["Model", "Batches", "Global error", "Seconds"]
    n_batches, goal = 8 if args.quick else 1000, None
    stream, X_test, y_test = drifting_images(args.data, "mnist", 0, n_batches)
    for name in ("MLP", "RA-DAE"):
        model, spent, errors = build(name, 0), 0.0, []
        for t, (X, y) in enumerate(stream, 1):
            spent += seconds(model.partial_fit, X, y, classes=stream.classes)
            if t % max(1, n_batches // 100) == 0 and (goal or t > 0.75 * n_batches):
                errors.append(100 * np.mean(model.predict(X_test) != y_test))
                if goal and errors[-1] <= goal:
                    break
        error = errors[-1] if goal else np.mean(errors)
        goal = error
        yield [name, t, f"{error:.2f}", f"{spent:.1f}"]


def blobs(n_rows, n_columns, n_classes):
    """Batches of up to 1,000 rows around fixed centres, made as they are needed."""
    rng = np.random.default_rng(0)
    centres = rng.normal(size=(n_classes, n_columns)) * 3 / np.sqrt(n_columns)
    size = min(n_rows, 1000)
    for _ in range(n_rows // size):
        y = rng.integers(n_classes, size=size)
        yield centres[y] + rng.normal(size=(size, n_columns)), y


def scale(args):
    """Time and saved size, relative to 20,000 rows of 20 columns in 5 classes."""
    grown = ("rows", "columns", "classes")
    yield ["Model", *(f"10x {what}: {cost}" for what in grown for cost in ("time", "size"))]
    n = 100 if args.quick else 20_000
    shapes = [(n, 20, 5), (n * (2 if args.quick else 10), 20, 5), (n, 200, 5), (n, 20, 50)]
    for name in OURS:
        costs = []
        for shape in shapes:
            model = build(name, 0)
            spent = sum(seconds(model.partial_fit, *batch) for batch in blobs(*shape))
            costs.append((spent, len(pickle.dumps(model))))
        yield [name, *(f"{ratio:.1f}" for ratio in (np.array(costs[1:]) / costs[0]).ravel())]


def long_run(args):
    """RA-DAE with warnings as errors. The controller is all that measures, learns and chooses."""
    yield ["Chunks so far", "Width", "µs a row", "Controller, ms a chunk", "Its share", "Heap, MB"]
    stops = (4, 8) if args.quick else (500, 1000, 5000, 10_000)
    model, spent = RADAEClassifier(random_state=0), dict.fromkeys(["all", "controller"], 0.0)

    def timed(owner, name):
        original = getattr(owner, name)

        def wrapper(*arguments):
            start = time.perf_counter()
            result = original(*arguments)
            spent["controller"] += time.perf_counter() - start
            return result

        return mock.patch.object(owner, name, wrapper)

    window = stops[0] // 2  # the chunks before each stop that are timed
    with (
        timed(learner, "halving_trial"),
        timed(ReinforcedPolicy, "decide"),
        warnings.catch_warnings(),
    ):
        warnings.simplefilter("error")
        for t, batch in enumerate(blobs(500 * stops[-1], 20, 5), 1):
            spent["all"] += seconds(model.partial_fit, *batch)
            if 2 * t in stops:
                tracemalloc.start()
                copy = pickle.loads(pickle.dumps(model))
                heap = tracemalloc.get_traced_memory()[0] / 1e6
                tracemalloc.stop()
                yield [
                    2 * t,
                    copy.hidden_layer_sizes_[0],
                    f"{1e6 * spent['all'] / window / 500:.0f}",
                    f"{1000 * spent['controller'] / window:.2f}",
                    f"{spent['controller'] / spent['all']:.1%}",
                    f"{heap:.1f}",
                ]
            if 2 * t + window in stops:
                spent.update(all=0.0, controller=0.0)


def search(args):
    yield ["n_jobs", "Seconds"]
    X, y = map(np.concatenate, zip(*blobs(100 if args.quick else 20_000, 200, 5), strict=True))
    grid = {"learning_rate_init": [0.001, 0.003, 0.01, 0.03][: 1 if args.quick else 4]}
    for n_jobs in (1, 2):
        searcher = GridSearchCV(RADAEClassifier(max_iter=1), grid, cv=3, n_jobs=n_jobs, refit=False)
        yield [n_jobs, f"{seconds(searcher.fit, X, y):.1f}"]


TABLES = {table.__name__: table for table in (step, race, scale, long_run, search)}


def main():
    parser = argparse.ArgumentParser(description=__doc__.split("\n\n", 1)[1])
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--data", help="the folder of .npz files; see the manual")
    source.add_argument("--quick", action="store_true", help="tiny runs on the bundled digits")
    parser.add_argument("--only", nargs="+", choices=TABLES, default=list(TABLES))
    parser.add_argument("--tables", type=Path, default=Path("output"), help="for the CSV files")
    args = parser.parse_args()
    args.tables.mkdir(parents=True, exist_ok=True)
    for name in args.only:
        with threadpool_limits(None if name == "search" else 1):
            lines = list(TABLES[name](args))
        print(f"\n{name}", *(" | ".join(map(str, line)) for line in lines), sep="\n", flush=True)
        with open(args.tables / f"{name}.csv", "w", encoding="utf-8", newline="") as file:
            csv.writer(file, lineterminator="\n").writerows(lines)


if __name__ == "__main__":
    main()
