"""The benchmarks' data: files that the user names, river's generators, or the bundled digits."""

from functools import cache
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits

from skdeepstream.datasets import make_frame_stream

STREAMS = ("electricity", "weather", "rialto", "covertype")
IMAGES = ("mnist", "fashion_mnist")
HELD_OUT = ("covertype-later", "sea", "agrawal", "hyperplane", "rbf", "shuttle", "segments")
FRAMES = ("flights", "adult", "bank", "intrusions")
REGRESSION = ("traffic", "bikes")


@cache
def load_images(folder, name):
    """``X, y, X_test, y_test``, with pixels from 0 to 1. With no folder, the digits stand in."""
    if folder is None:
        X, y = load_digits(return_X_y=True)
        X = X.astype(np.float32) / 16
        return X[:1400], y[:1400], X[1400:], y[1400:]
    with np.load(Path(folder, f"{name}.npz")) as file:
        X, X_test = (file[key].astype(np.float32) / 255 for key in ("X_train", "X_test"))
        return X, file["y_train"], X_test, file["y_test"]


@cache
def load_stream(folder, name, n_rows):
    """The first ``n_rows`` of ``X, y``, unscaled and in time order."""
    if name in HELD_OUT[1:]:
        rows = list(islice(_river_stream(name, n_rows), n_rows))
        X, y = [list(x.values()) for x, _ in rows], [label for _, label in rows]
    elif folder is None:
        X, y = (part[:n_rows] for part in load_digits(return_X_y=True))
    else:
        name, later, _ = name.partition("-later")
        start = 300_000 if later else 0
        with np.load(Path(folder, f"{name}.npz")) as file:
            X, y = (file[key][start:][:n_rows] for key in "Xy")
    return np.ascontiguousarray(X, dtype=np.float64), np.unique(y, return_inverse=True)[1]


def source_of(folder, name):
    """The name itself, or with no folder the first of the names that share its stand-in."""
    shared = [(*STREAMS, HELD_OUT[0]), IMAGES, REGRESSION] if folder is None else []
    return next((names[0] for names in shared if name in names), name)


def has_frame(folder, name):
    return folder is None or Path(folder, f"{name}.parquet").exists()


@cache
def load_frame(folder, name, n_rows):
    """The first ``n_rows`` of a frame, and its column ``y``. With no folder, parcels stand in."""
    if folder is None:
        options = {"regression": name in REGRESSION, "random_state": 0}
        ((X, y),) = make_frame_stream(n_batches=1, batch_size=n_rows, **options)
        return X, y
    X = pd.read_parquet(Path(folder, f"{name}.parquet"))[:n_rows]
    return X.drop(columns="y"), np.array(X["y"].tolist())


def _river_stream(name, n_rows):
    from river import datasets
    from river.datasets import synth

    def four_concepts(make):
        for concept in range(4):
            yield from make(concept).take(n_rows // 4)

    return {
        "sea": lambda: four_concepts(lambda k: synth.SEA(variant=k, noise=0.1, seed=k)),
        "agrawal": lambda: four_concepts(lambda k: synth.Agrawal(k, seed=k, perturbation=0.05)),
        "hyperplane": lambda: synth.Hyperplane(seed=0, n_drift_features=5, mag_change=0.001),
        "rbf": lambda: synth.RandomRBFDrift(0, 0, n_classes=4, change_speed=0.001),
        "shuttle": datasets.Shuttle,
        "segments": datasets.ImageSegments,
    }[name]()
