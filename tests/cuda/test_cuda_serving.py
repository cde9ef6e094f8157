"""Snapshots, forgetting, new columns, explanations and novelty on the CUDA backend."""

from unittest.mock import patch

import cuda_devices
import numpy as np
import pandas as pd
from cuda_devices import SameNoiseBackend
from numpy.testing import assert_allclose

from skdeepstream import SDAEClassifier

device = cuda_devices.device


def tour(device):
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=720)
    X = pd.DataFrame({"a": rng.normal(y), "b": rng.choice(list("xy"), 720), "c": rng.normal(-y)})
    X.loc[450:, "a"] = np.nan
    model = SDAEClassifier(6, batch_size=200, column_changes="adapt", device=device, random_state=0)
    model.partial_fit(X[["a", "b"]][:300], y[:300]).partial_fit(X[300:700], y[300:700])
    assert model.drifted_features_.tolist() == ["a"]
    found = [model.feature_importances_, model.explain(X[:5]), model.snapshot().novelty(X[:5])]
    model.forget(1).partial_fit(X[700:], y[700:])
    return [*found, model.snapshot(keep_rows=False).predict_proba(X[:5])]


def test_they_give_what_the_cpu_gives(device):
    with patch("skdeepstream._estimators.base.get_backend", return_value=SameNoiseBackend()):
        expected = tour("cpu")
    for found, wanted in zip(tour(device), expected, strict=True):
        assert_allclose(found, wanted, atol=0.02)
