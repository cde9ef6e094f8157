"""Opening a CUDA card, or saying exactly what stands in the way. There is no fallback."""

import re
from typing import Any

import numpy as np

from ..._extras import import_extra
from .backend import CudaBackend
from .launch import Geometry

_NO_DEVICE = 100  # cudaErrorNoDevice
_OLDEST_CUPY = (14, 1)  # earlier ones sort wrongly on a full card, and raise nothing
_OLDEST_CUDA = 12  # that this CuPy is built for
_OLDEST_CARD_OF_CUDA_13 = (7, 5)


def open_device(device: str) -> CudaBackend:
    """The backend for ``"cuda:N"``, or for ``"cuda"``, which is card 0."""
    cupy = import_extra("cupy", f"device={device!r}")
    if tuple(map(int, re.findall(r"\d+", cupy.__version__)[:2])) < _OLDEST_CUPY:
        raise ImportError(
            f"device={device!r} needs CuPy 14.1 or later, and {cupy.__version__} is installed. "
            'In a clone of skdeepstream, run: pip install ".[cuda12]" (or ".[cuda13]")'
        )
    card, n_cards = int(device.partition(":")[2] or 0), _count_cards(cupy.cuda.runtime, device)
    if card >= n_cards:
        cure = (
            f"Name a card up to 'cuda:{n_cards - 1}'"
            if n_cards
            else "Use device='cpu', or a machine with an NVIDIA GPU"
        )
        raise RuntimeError(
            f"device={device!r} names card {card}, but the number of cards that CUDA sees is "
            f"{n_cards}. {cure}; if one seems to be missing, check CUDA_VISIBLE_DEVICES."
        )
    major = cupy.cuda.runtime.runtimeGetVersion() // 1000
    if major >= 13:
        _check_card_for_cuda_13(cupy.cuda.runtime.getDeviceProperties(card), device)
    # CuPy loads each CUDA library at its first use. Make that now, rather than in mid-chunk.
    try:
        backend = CudaBackend(cupy, device, card, Geometry())
        with backend.scope():
            square = cupy.zeros((2, 2), np.float32)
            backend.matmul(square, square)
            cupy.linalg.eigh(cupy.zeros((2, 2, 2), np.float64))
    except (ImportError, OSError, RuntimeError, cupy.cuda.compiler.CompileException) as error:
        raise RuntimeError(
            f"device={device!r} found its card, but CuPy could not start on it: {error}\n"
            "If that names a missing library (NVRTC, cuBLAS, cuSOLVER) or header, install the "
            f'CUDA toolkit with: pip install "cupy-cuda{major}x[ctk]". If a library was not '
            "initialised, the card may be full: see what nvidia-smi reports."
        ) from error
    return backend


def _check_card_for_cuda_13(properties: dict[str, Any], device: str) -> None:
    if (properties["major"], properties["minor"]) < _OLDEST_CARD_OF_CUDA_13:
        raise RuntimeError(
            f"device={device!r} is a card of compute capability {properties['major']}."
            f"{properties['minor']}, and CUDA 13 needs 7.5 or more. Uninstall cupy-cuda13x, and "
            'run: pip install "cupy-cuda12x[ctk]"'
        )


def _count_cards(runtime: Any, device: str) -> int:
    try:
        return int(runtime.getDeviceCount())
    except runtime.CUDARuntimeError as error:
        if error.status == _NO_DEVICE:
            return 0
        driver, needed = runtime.driverGetVersion(), runtime.runtimeGetVersion() // 1000
        if not driver:
            problem = (
                "none is installed. Install one (nvidia-smi should then list the card; a "
                "container must be started with --gpus all)"
            )
        elif driver // 1000 < _OLDEST_CUDA:
            problem = f"this one supports only CUDA {driver // 1000}. Upgrade it"
        elif driver // 1000 < needed:
            problem = (
                f"this one supports only CUDA {driver // 1000}. Upgrade it, install the CuPy "
                f"that matches it (cupy-cuda{driver // 1000}x)"
            )
        else:
            problem = f"this one failed to start ({error}). See what nvidia-smi reports"
        raise RuntimeError(
            f"device={device!r} needs an NVIDIA driver for CUDA {needed}, and {problem}, "
            "or use device='cpu'."
        ) from error
