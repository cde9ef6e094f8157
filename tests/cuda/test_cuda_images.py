"""Images on the CUDA backend."""

from unittest.mock import patch

import cuda_devices
import numpy as np
from cuda_devices import SameNoiseBackend, put
from numpy.testing import assert_allclose

from skdeepstream import ConvolutionalAutoencoder, SDAEClassifier
from skdeepstream._kernels import get_backend

device = cuda_devices.device
X = np.random.default_rng(0).random((6, 5, 6, 2), np.float32)


def test_the_layer_learns_what_it_does_on_the_cpu(device):
    def learned(device):
        return ConvolutionalAutoencoder(6, max_iter=2, device=device, random_state=0).fit(X)

    with patch("skdeepstream._estimators.base.get_backend", return_value=SameNoiseBackend()):
        expected = learned("cpu").transform(X)
    layer, backend = learned(device), get_backend(device)
    found = layer.transform(put(X, device))
    with backend.scope():
        assert_allclose(backend.download(found), expected, atol=1e-3)


def test_a_model_moves_between_devices_during_its_start(device):
    y = np.arange(6) % 2
    model = SDAEClassifier(3, random_state=0).partial_fit(X[:1], y[:1])
    model.set_params(device=device).partial_fit(put(X[1:], device), y[1:])
    found = model.predict_proba(X)
    assert_allclose(model.set_params(device="cpu").predict_proba(X), found, atol=1e-3)
