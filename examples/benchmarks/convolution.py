"""The figures of the manual's page on images.

    python examples/benchmarks/convolution.py drift cifar10.npz --seeds 0

The file holds X_train, y_train, X_test and y_test. Its images are bytes, in flat rows: squares of
one channel or, if they have 3,072 values, of three with the channels last.
"""

import argparse
import math
import pickle
import time

import numpy as np
from scipy.special import softmax
from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skdeepstream import AdaptiveDBNClassifier, ConvolutionalAutoencoder, RADAEClassifier

BATCH, N_BATCHES, N_LABELS = 1000, 60, 10_000


def load(path):
    with np.load(path) as file:
        n_values = file["X_train"].shape[1]
        n_channels = 3 if n_values == 3072 else 1
        shape = (-1, *[math.isqrt(n_values // n_channels)] * 2, n_channels)
        X, X_test = (file[key].reshape(shape) / np.float32(255) for key in ("X_train", "X_test"))
        return X, file["y_train"], X_test, file["y_test"]


def drift(X, y, X_test, y_test, seed):
    """Each class's share follows a smooth random curve. Errors are of the last quarter."""
    rng, classes = np.random.default_rng(seed), np.unique(y)
    times = np.linspace(0, 10, N_BATCHES)
    kernel = np.exp(-0.5 * np.subtract.outer(times, times) ** 2) + 1e-6 * np.eye(N_BATCHES)
    curves = np.linalg.cholesky(kernel) @ rng.standard_normal((N_BATCHES, len(classes)))
    model, errors, seconds = RADAEClassifier(random_state=seed), [], 0.0
    for done, shares in enumerate(softmax(1.5 * curves, axis=1)):
        counts = zip(classes, rng.multinomial(BATCH, shares), strict=True)
        drawn = [rng.choice(np.flatnonzero(y == label), count) for label, count in counts]
        rows = rng.permutation(np.concatenate(drawn))
        if done >= 0.75 * N_BATCHES:
            wrong = model.predict(X_test) != y_test
            errors.append([wrong.mean(), shares @ [wrong[y_test == c].mean() for c in classes]])
        start = time.process_time()
        model.partial_fit(X[rows], y[rows], classes=classes)
        seconds += time.process_time() - start
    overall, local = 100 * np.mean(errors, axis=0)
    return {"global error": overall, "local error": local, "seconds": seconds}


def classes(X, y, X_test, y_test, seed):
    """Classes come two at a time, and never return."""
    rng, labels = np.random.default_rng(seed), np.unique(y)
    model, start = AdaptiveDBNClassifier(random_state=seed), time.process_time()
    for first in range(0, len(labels), 2):
        order = rng.permutation(np.flatnonzero(np.isin(y, labels[first : first + 2])))
        for rows in np.split(order, range(BATCH, len(order), BATCH)):
            model.partial_fit(X[rows], y[rows])
    return {
        "accuracy": 100 * model.score(X_test, y_test),
        "seconds": time.process_time() - start,
        "MB": len(pickle.dumps(model)) / 1e6,
    }


def filters(X, y, X_test, y_test, seed):
    """The error of a linear classifier on the layer's features, for half of the test images."""
    rng, errors = np.random.default_rng(seed), {}
    rows, tests = rng.permutation(len(y))[:N_LABELS], slice(None, None, 2)
    speckled = X[rows] * (rng.random(X[rows].shape, np.float32) >= 0.1)
    cases = {"random": (0, X[rows]), "learned": (400, X[rows]), "speckled": (400, speckled)}
    for name, (n_steps, images) in cases.items():
        layer = ConvolutionalAutoencoder(max_iter=n_steps, random_state=seed)
        model = make_pipeline(layer, StandardScaler(), RidgeClassifier(alpha=0.05 * len(rows)))
        errors[name] = 100 * (1 - model.fit(images, y[rows]).score(X_test[tests], y_test[tests]))
    return errors


PROTOCOLS = {protocol.__name__: protocol for protocol in (drift, classes, filters)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("protocol", choices=PROTOCOLS)
    parser.add_argument("file")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    options = parser.parse_args()
    data = load(options.file)
    for seed in options.seeds:
        figures = PROTOCOLS[options.protocol](*data, seed)
        print(f"seed {seed}:", ", ".join(f"{name} {value:.2f}" for name, value in figures.items()))
