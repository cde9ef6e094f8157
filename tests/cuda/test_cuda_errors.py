"""Whatever is missing is named, with its cure, and nothing falls back to the CPU.

A missing CuPy is in ``test_extras.py``.
"""

import pickle

import numpy as np
import pytest
from cuda_devices import installed, put, real_card
from cupy_stand_in import CompileException, CUDARuntimeError, StandIn

from skdeepstream import SDAEClassifier
from skdeepstream._kernels import get_backend

X, y = np.arange(24.0).reshape(8, 3), np.arange(8) % 2


def raising(error):
    def function(*_, **__):
        raise error

    return function


def with_driver(version, status):
    cupy = StandIn()
    cupy.cuda.runtime.driverGetVersion = lambda: version
    cupy.cuda.runtime.getDeviceCount = raising(CUDARuntimeError(status))
    return cupy


def without_library(error):
    cupy = StandIn()
    cupy.RawModule = raising(error)
    return cupy


def without_cusolver():
    cupy = StandIn()
    cupy.linalg.eigh = raising(ImportError("libcusolver.so"))
    return cupy


def under_cuda_13(capability):
    cupy, (major, minor) = StandIn(), capability
    cupy.cuda.runtime.runtimeGetVersion = lambda: 13000
    cupy.cuda.runtime.getDeviceProperties = lambda card: {"major": major, "minor": minor}
    return cupy


@pytest.mark.parametrize(
    ("cupy", "device", "message"),
    [
        (with_driver(0, 35), "cuda", "driver for CUDA 12, and none is installed. Install one"),
        (with_driver(11080, 35), "cuda", "supports only CUDA 11. Upgrade it, or use device"),
        (with_driver(12090, 803), "cuda", r"failed to start \(CUDA error 803\).*nvidia-smi"),
        (with_driver(12090, 100), "cuda", "cards that CUDA sees is 0. Use device='cpu'"),
        (StandIn(n_cards=2), "cuda:2", "names card 2.* is 2. Name a card up to 'cuda:1'"),
        (without_library(OSError("libnvrtc.so")), "cuda", r"(?s)libnvrtc.*cupy-cuda12x\[ctk\]"),
        (without_library(CompileException("cuda_fp16.h")), "cuda", r"(?s)fp16.*12x\[ctk\]"),
        (without_cusolver(), "cuda", r"(?s)libcusolver.*cupy-cuda12x\[ctk\]"),
        (under_cuda_13((7, 0)), "cuda", r"capability 7.0, and CUDA 13 needs.*cupy-cuda12x"),
    ],
    ids=[
        *("no driver", "old driver", "broken driver", "no card", "not that card", "no toolkit"),
        *("no header", "no cuSOLVER", "old card"),
    ],
)
def test_what_is_missing_is_named_and_nothing_is_lost(cupy, device, message):
    fresh, fitted = SDAEClassifier(device=device), SDAEClassifier().partial_fit(X, y)
    before = pickle.dumps(fitted)
    with installed(cupy):
        with pytest.raises(RuntimeError, match=message):
            fresh.fit(X, y)
        with pytest.raises(RuntimeError, match=message):
            fitted.set_params(device=device)
    assert not hasattr(fresh, "classes_")
    assert pickle.dumps(fitted) == before


def test_the_real_cupy_on_a_machine_with_no_driver():
    cupy = pytest.importorskip("cupy", reason='needs pip install ".[test-cuda]"')
    if cupy.cuda.runtime.driverGetVersion():
        pytest.skip("this machine has a driver")
    with pytest.raises(RuntimeError, match=r"needs an NVIDIA driver for CUDA 1\d, and none is"):
        SDAEClassifier(device="cuda").fit(X, y)


def test_a_real_card_that_is_not_there():
    n_cards = real_card().xp.cuda.runtime.getDeviceCount()
    with pytest.raises(RuntimeError, match=f"Name a card up to 'cuda:{n_cards - 1}'"):
        get_backend(f"cuda:{n_cards}")


@pytest.mark.parametrize("device", ["cpu", "cuda:0"])
def test_rows_on_another_device_are_refused(device):
    with installed(StandIn()), pytest.raises(ValueError, match="on a GPU that the model does not"):
        SDAEClassifier(device=device).fit(put(X, "cuda:1"), y)


def test_a_promised_card_fails_where_another_skips(monkeypatch):
    with installed(StandIn(n_cards=0)):
        monkeypatch.delenv("SKDEEPSTREAM_REQUIRE_GPU", raising=False)
        with pytest.raises(pytest.skip.Exception, match="needs a GPU"):
            real_card()
        monkeypatch.setenv("SKDEEPSTREAM_REQUIRE_GPU", "1")
        with pytest.raises(pytest.fail.Exception, match="CUDA sees is 0"):
            real_card()


def test_an_old_cupy_is_refused():
    cupy = StandIn()
    cupy.__version__ = "14.0.1"
    with installed(cupy), pytest.raises(ImportError, match=r"CuPy 14\.1 or later, and 14\.0\.1"):
        get_backend("cuda")


def test_cuda_13_takes_a_turing_card():
    with installed(under_cuda_13((7, 5))):
        assert get_backend("cuda").device == "cuda"


@pytest.mark.parametrize(
    "error",
    [
        MemoryError("std::bad_alloc"),
        RuntimeError("CUBLAS_STATUS_ALLOC_FAILED"),
        RuntimeError("CUSOLVER_STATUS_ALLOC_FAILED"),
        RuntimeError("CUDA_ERROR_OUT_OF_MEMORY: out of memory"),
        RuntimeError("cudaErrorMemoryAllocation: out of memory"),
    ],
    ids=str,
)
def test_a_full_card_is_a_memory_error_whichever_library_finds_it(error):
    with installed(StandIn()):
        backend = get_backend("cuda")
        with pytest.raises(MemoryError, match="Free memory on the card"), backend.scope():
            raise error
        with pytest.raises(RuntimeError, match="EXECUTION_FAILED"), backend.scope():
            raise RuntimeError("CUBLAS_STATUS_EXECUTION_FAILED")
