"""Where the CUDA backend is tested: on the stand-in, and on a real card if there is one."""

import os
from contextlib import contextmanager
from unittest.mock import patch

import numpy as np
import pytest
from cupy_stand_in import StandIn

from skdeepstream._kernels import NumpyBackend, cuda, get_backend


@contextmanager
def installed(cupy):
    """Let ``device="cuda"`` find this object in the place of CuPy."""
    get_backend.cache_clear()
    try:
        with patch.object(cuda, "import_extra", lambda *_: cupy):
            yield cupy
    finally:
        get_backend.cache_clear()


def real_card():
    """The backend of card 0. Without one, skip, or fail if a card was promised."""
    try:
        return get_backend("cuda")
    except (ImportError, RuntimeError) as error:
        problem = str(error)
    if os.environ.get("SKDEEPSTREAM_REQUIRE_GPU") == "1":
        pytest.fail(problem, pytrace=False)
    raise pytest.skip.Exception(f"needs a GPU: {problem.split('. ')[0]}")


@pytest.fixture
def stand_in():
    with installed(StandIn()) as cupy:
        yield cupy


@pytest.fixture(params=["stand-in", "card"])
def device(request):
    """A value for ``device``. The stand-in's is a card that is not the current one."""
    if request.param == "card":
        yield real_card().device
    else:
        with installed(StandIn()):
            yield "cuda:1"


def put(array, device):
    backend = get_backend(device)
    with backend.scope():
        return backend.upload(np.asarray(array))


def splitmix64(seed, size):
    """The first outputs of the generator that the kernels use."""
    bits = np.uint64(seed) + np.arange(1, size + 1, dtype=np.uint64) * 0x9E3779B97F4A7C15
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ (bits >> shift)) * factor
    return bits ^ (bits >> 31)


class SameNoiseBackend(NumpyBackend):
    """The NumPy kernels under the CUDA kernels' noise, so that the two can be compared in full."""

    def _bits(self, rng, out):
        return splitmix64(rng.bit_generator.random_raw(), out.size).reshape(out.shape)

    def bernoulli(self, p, rng, out):
        out[...] = self._bits(rng, out) % 2**24 / 2**24 < p

    def gaussian(self, rng, out):
        bits = self._bits(rng, out)
        radius, angle = 1 - bits % 2**24 / 2**24, (bits >> 32) % 2**24 / 2**24
        out[...] = np.sqrt(-2 * np.log(radius)) * np.cos(2 * np.pi * angle)
