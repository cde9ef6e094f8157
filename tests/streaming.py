"""Feeding a stream to a model, and finding the real data that may lie beside a clone."""

from pathlib import Path

import numpy as np
import pytest

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def real_frame(name):
    """The columns and the target of a real stream. Skips the test if it is not there."""
    path = DATA / f"{name}.parquet"
    if not path.exists():
        pytest.skip("the real streams are not beside this clone")
    pytest.importorskip("pyarrow")
    frame = pytest.importorskip("pandas").read_parquet(path)
    return frame.drop(columns="y"), np.array(frame["y"].tolist())


def taught(model, X, y, size=100):
    """The model, after it has learned the rows in calls of ``size``."""
    for start in range(0, len(y), size):
        model.partial_fit(X[start : start + size], y[start : start + size])
    return model


def answers(model, ask, X, y, first, size=100, delay=0):
    """What ``ask`` says of each row from ``first + delay`` on, before the model has learned it."""
    taught(model, X[:first], y[:first], size)
    said = []
    for start in range(first, len(y) - delay, size):
        said.append(ask(X[start + delay : start + delay + size]))
        model.partial_fit(X[start : start + size], y[start : start + size])
    return np.concatenate(said)
