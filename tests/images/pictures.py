"""Small images for the tests, and small models to learn them."""

import numpy as np
from sklearn.base import is_regressor

CHUNK, START = 20, 50


def stripes(n_images, seed=0, shape=(6, 7), n_classes=3):
    """Bytes. A class is a direction of stripes. Their phase is random, so no pixel tells it."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(n_images) % n_classes)
    down, across = np.indices(shape[:2]) * 10 / max(shape[:2])
    angles, phases = y[:, None, None] * np.pi / n_classes, 7 * rng.random((n_images, 1, 1))
    waves = np.sin(down * np.cos(angles) + across * np.sin(angles) + phases)
    waves = waves[..., None] if len(shape) == 3 else waves
    return (128 + 80 * waves + rng.normal(0, 8, (n_images, *shape))).astype(np.uint8), y


def small(cls, **parameters):
    return cls(**{"hidden_layer_sizes": 8, "chunk_size": CHUNK, "random_state": 0} | parameters)


def in_calls(model, X, y, size):
    for start in range(0, len(y), size):
        model.partial_fit(X[start : start + size], y[start : start + size])
    return model


def answer(model, X):
    return model.predict(X) if is_regressor(model) else model.predict_proba(X)


def accuracy(model, X, y):
    return np.mean(model.predict(X).round() == y)
