"""
The cost of one row
===================

Times RA-DAE beside river's forest and LightGBM, and beside the bare arithmetic of the same work.
The contestants take turns on the same rows, so that they share whatever disturbs the machine. Run
it on an idle one all the same. BLAS gets one thread.
"""

import argparse
import math
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
from _data import STREAMS, load_frame, load_stream
from _models import build
from river.forest import ARFClassifier
from threadpoolctl import threadpool_limits

import skdeepstream
from skdeepstream import RADAEClassifier

N_TURNS = 10


def in_turns(args, *contestants):
    """Each is a function and its calls' arguments. Gives the seconds that each took in all."""
    spent = np.zeros(len(contestants))
    for turn in range(N_TURNS):
        for index, (function, calls) in enumerate(contestants):
            part = calls[turn * len(calls) // N_TURNS : (turn + 1) * len(calls) // N_TURNS]
            start = args.clock()
            for arguments in part:
                function(*arguments)
            spent[index] += args.clock() - start
    return spent


def stream_of(model, calls):
    """A contestant that predicts each call's rows and then learns them."""

    def predict_and_learn(X, y):
        model.predict(X)
        model.partial_fit(X, y)

    model.partial_fit(*calls[0])
    return predict_and_learn, calls[1:]


def cut(X, y, size=1):
    return [(X[i : i + size], y[i : i + size]) for i in range(0, len(y), size)]


def as_dicts(frame, y):
    return [(row, y[i : i + 1]) for i, row in enumerate(frame.to_dict("records"))]


def floors(model):
    """Microseconds a row to predict and to learn, if the networks' multiplications were all, and
    ran as fast as BLAS does them on 480 rows at once. The networks are those the stream ended with.
    """
    learner = model._model.learner
    settings, networks = learner.settings, learner.experts.networks
    sizes = [[math.prod(layer.weights.shape[1:]) for layer in each.layers] for each in networks]
    weights = np.ones(networks[0].layers[0].weights.shape[1:], np.float32)
    x = np.ones((480, len(weights)), np.float32)
    out = x @ weights
    fastest = each_call(lambda: np.matmul(x, weights, out=out), [()] * 50).min()
    first, rest = sum(own[0] for own in sizes), sum(sum(own[1:]) for own in sizes)
    predicting = 2 * (first + rest)  # by the live weights and by their average
    decoding = 3 * settings.reconstruction_share * sum(sizes[0][:-1])  # the autoencoder's alone
    step = 2 * first + 3 * rest + decoding
    learning = predicting + step * (1 + settings.replay_rows / settings.batch_size)
    return np.array([predicting, learning]) * fastest / (480 * weights.size)


def each_call(function, calls):
    """Microseconds."""
    spent = []
    for arguments in calls:
        start = time.perf_counter_ns()
        function(*arguments)
        spent.append(time.perf_counter_ns() - start)
    return np.array(spent) / 1000


def rows(args):
    """Predict, then learn: µs a row."""
    yield ["Rows a call", "Stream", "RA-DAE", "Floor", "river ARF", "Ratio"]
    for size in (1, 100):
        ratios = []
        for name in STREAMS:
            calls = cut(*load_stream(args.data, name, args.rows), size)
            model = RADAEClassifier(random_state=0)
            spent = in_turns(args, stream_of(model, calls), stream_of(build("river ARF", 0), calls))
            ours, theirs = 1e6 * spent / (len(calls) - 1) / size
            ratios.append(ours / theirs)
            yield [size, name, ours, floors(model).sum(), theirs, ratios[-1]]
        yield [size, "median", "", "", "", np.median(ratios)]


def dicts(args):
    """A dict from flights, predicted and learned: µs. The forest gets each date as numbers."""
    yield ["RA-DAE", "Floor", "river ARF", "Ratio"]
    frame, y = load_frame(args.data, "flights", args.rows // 4)  # the forest is slow on it
    numeric = frame.copy()
    for name in frame.select_dtypes(["datetime", "datetimetz"]):
        times = frame[name].dt
        numeric[name] = (frame[name] - frame[name].min()) / pd.Timedelta(days=1)
        numeric[f"{name}_hour"] = times.hour + times.minute / 60
        numeric[f"{name}_weekday"] = times.day_of_week
    present = [{k: v for k, v in row.items() if pd.notna(v)} for row in numeric.to_dict("records")]
    nominal = list(numeric.select_dtypes(exclude=["number", "bool"]))
    model, forest = (
        RADAEClassifier(random_state=0),
        ARFClassifier(seed=0, nominal_attributes=nominal),
    )

    def forest_step(row, label):
        forest.predict_one(row)
        forest.learn_one(row, label)

    peer = forest_step, list(zip(present, y.tolist(), strict=True))
    ours, theirs = 1e6 * in_turns(args, stream_of(model, as_dicts(frame, y)), peer) / len(y)
    yield [ours, floors(model).sum(), theirs, ours / theirs]


def forms(args):
    """The same rows, predicted and learned one at a time: µs, and over the array's time."""
    yield ["Stream", "Array", "Dict", "Ratio", "One-row frame", "Ratio"]
    for name in STREAMS:
        X, y = load_stream(args.data, name, args.rows // 4)
        frame = pd.DataFrame(X).add_prefix("x")
        streams = cut(X, y), as_dicts(frame, y), cut(frame, y)
        contestants = [stream_of(RADAEClassifier(random_state=0), calls) for calls in streams]
        array, by_dict, by_frame = 1e6 * in_turns(args, *contestants) / len(y)
        yield [name, array, by_dict, by_dict / array, by_frame, by_frame / array]


def settings(args):
    """Electricity, a row a call, under other settings: µs a row, and over the defaults'."""
    yield ["Setting", "Time", "Ratio"]
    calls = cut(*load_stream(args.data, "electricity", args.rows // 4))
    others = [{"hidden_layer_sizes": (96, 96)}, {"activation": "tanh"}]
    others += [{"readout_window": 0}, {"max_waiting": 0}]  # under these no row waits in the queue
    models = [RADAEClassifier(random_state=0, **params) for params in [{}, *others]]
    spent = 1e6 * in_turns(args, *(stream_of(model, calls) for model in models)) / len(calls)
    for params, own in zip(["The defaults", *others], spent, strict=True):
        yield [params, own, own / spent[0]]


def serving_model(args):
    """On intrusions, one-hot, so that LightGBM takes the same array."""
    frame, y = load_frame(args.data, "intrusions", args.rows)
    frame = frame.select_dtypes(exclude=["datetime", "datetimetz"])
    X = np.ascontiguousarray(pd.get_dummies(frame), dtype=np.float64)
    half = len(y) // 2
    return RADAEClassifier(random_state=0).partial_fit(X[:half], y[:half]), X, y


def single_calls(args):
    """One row of intrusions a call: µs. LightGBM has 100 trees, for two classes only."""
    yield ["Call", "Median", "99th percentile", "Slowest", "Floor", "Median over LightGBM's"]
    model, X, y = serving_model(args)
    half = len(y) // 2
    functions, calls = {"predict": model.predict}, cut(X[half:], y[half:])
    try:
        import lightgbm
    except ImportError:
        print("LightGBM is left out. To time it too: pip install lightgbm")
    else:
        options = {"objective": "binary", "verbose": -1, "num_threads": 1}
        booster = lightgbm.train(options, lightgbm.Dataset(X[:half], y[:half] == y[0]), 100)
        functions["LightGBM"] = lambda row: booster.predict(row, num_threads=1)
    spent = {name: [] for name in functions}
    for turn in range(N_TURNS):
        for name, function in functions.items():
            spent[name].extend(each_call(function, [(row,) for row, _ in calls[turn::N_TURNS]]))
    floor_of = dict(zip(["predict", "partial_fit"], floors(model), strict=True))
    spent["partial_fit"] = each_call(model.partial_fit, calls)
    for name, own in spent.items():
        is_compared = name == "predict" and "LightGBM" in spent
        ratio = np.median(own) / np.median(spent["LightGBM"]) if is_compared else ""
        yield [name, *np.percentile(own, [50, 99, 100]), floor_of.get(name, ""), ratio]


def threads(args):
    """Predicting intrusions in calls of 100: rows a millisecond, in the best of five turns."""
    yield ["One thread", "Two threads", "Ratio"]
    model, X, y = serving_model(args)
    calls, rates = [(X,) for X, _ in cut(X, y, 100)], {1: [], 2: []}
    with ThreadPoolExecutor(2) as pool:
        for n_threads in [1, 2] * 5:
            start = time.perf_counter()
            list(pool.map(each_call, [model.predict] * n_threads, [calls] * n_threads))
            rates[n_threads].append(n_threads * len(y) / (time.perf_counter() - start) / 1000)
    yield [max(rates[1]), max(rates[2]), max(rates[2]) / max(rates[1])]


MEASURES = {
    measure.__name__: measure for measure in (rows, dicts, forms, settings, single_calls, threads)
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.split("\n\n", 1)[1])
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--data", help="the folder of .npz and .parquet files; see the manual")
    source.add_argument("--quick", action="store_true", help="tiny runs on made-up rows and digits")
    parser.add_argument("--only", nargs="+", choices=MEASURES, default=list(MEASURES))
    parser.add_argument("--rows", type=int, help="of each stream; 20,000 by default")
    parser.add_argument("--busy", action="store_true", help="count whole streams in CPU time")
    args = parser.parse_args()
    args.rows = args.rows or (120 if args.quick else 20_000)
    args.clock = time.process_time if args.busy else time.perf_counter
    skdeepstream.show_versions()
    with threadpool_limits(1):
        for name in args.only:
            print(f"\n{MEASURES[name].__doc__}")
            for line in MEASURES[name](args):
                cells = (f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in line)
                print(" | ".join(cells), flush=True)


if __name__ == "__main__":
    main()
