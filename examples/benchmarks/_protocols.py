"""The ways in which a model is put to the test, each as the arguments of ``prequential``."""

import numpy as np
from _data import load_frame, load_images, load_stream

from skdeepstream.datasets import (
    make_class_incremental_stream,
    make_drifting_stream,
    make_joined_stream,
    make_stationary_stream,
)

ONLY_AT_THE_END = 10**9  # rows between two points of a curve that no table reads


def rows(folder, data, seed, n_rows, batch=1, delay=0):
    X, y = load_stream(folder, data, n_rows)
    options = {"batch_size": batch, "delay": delay, "record_every": ONLY_AT_THE_END}
    return {"X": X, "y": y, "classes": np.unique(y), "metrics": "accuracy", **options}


def frame(folder, data, seed, n_rows, n_unscored):
    """A hundred rows a call, after some that are only learned. A float target is a number."""
    X, y = load_frame(folder, data, n_rows)
    options = {"batch_size": 100, "pretrain_size": n_unscored, "record_every": ONLY_AT_THE_END}
    if y.dtype.kind == "f":
        return {"X": X, "y": y, "metrics": ["mae", "rmse"], **options}
    return {"X": X, "y": y, "classes": np.unique(y), "metrics": ["log_loss", "accuracy"], **options}


def _images_a_batch(folder):
    return 1000 if folder else 20


def drifting_images(folder, data, seed, n_batches, batch=None):
    X, y, X_test, y_test = load_images(folder, data)
    batch = batch or (1000 if folder else 100)
    options = {"batch_size": batch, "amplitude": 1.5, "masking": 0.1}
    return (
        make_drifting_stream(X, y, n_batches=n_batches, random_state=seed, **options),
        X_test,
        y_test,
    )


def drift(folder, data, seed, n_batches):
    batch = _images_a_batch(folder)
    stream, X_test, y_test = drifting_images(folder, data, seed, n_batches, batch)
    return {
        "X": stream,
        "classes": stream.classes,
        "holdout": (X_test, y_test),
        "metrics": ["error", "recall_by_class"],
        "record_every": stream.n_samples // 12,
    }


def late_errors(curve, stream):
    """The test set's local and global error over the last quarter of a run of ``drift``.

    The local one weighs each class by its share in the batch just learned.
    """
    late = curve["n_samples_seen"] >= 0.75 * stream.n_samples
    shares = stream.shares[curve["n_samples_seen"][late] * len(stream) // stream.n_samples - 1]
    recalls = np.column_stack([curve[f"holdout_recall[{label}]"] for label in stream.classes])
    return 1 - (shares * recalls[late]).sum(axis=1).mean(), curve["holdout_error"][late].mean()


def switch(folder, data, seed, n_batches):
    """Every label takes another's meaning after ``n_batches``. The last window holds the ten
    batches after the first one, which no model could know."""
    X, y, _, _ = load_images(folder, data)
    size, rng = _images_a_batch(folder), np.random.RandomState(seed)
    concepts = [
        make_stationary_stream(X, labels, n_batches=length, batch_size=size, random_state=rng)
        for labels, length in [(y, n_batches), ((y + 1) % (y.max() + 1), 11)]
    ]
    stream = make_joined_stream(
        concepts, drifts=[n_batches * size], n_samples=(n_batches + 11) * size, batch_size=size
    )
    return {"X": stream, "classes": stream.classes, "metrics": "error", "window": 10 * size}


def classes(folder, data, seed):
    """Classes come two at a time, in one pass, and never return."""
    X, y, X_test, y_test = load_images(folder, data)
    used = slice(None if folder else 200)
    return {
        "X": make_class_incremental_stream(X[used], y[used], random_state=seed),
        "holdout": (X_test, y_test),
        "metrics": "accuracy",
        "record_every": ONLY_AT_THE_END,
    }


def structure(model):
    """The first layer's final width."""
    return {"width": model.hidden_layer_sizes_[0]} if hasattr(model, "history_") else {}
