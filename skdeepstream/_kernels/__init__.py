"""The hand-written kernels: one interface, with NumPy, compiled code and CuPy behind it."""

from abc import ABC
from functools import cache
from typing import Any

from .arrays import Array, NumpyArrays
from .belief_kernels import BeliefKernels, NumpyBeliefKernels
from .feature_kernels import FeatureKernels
from .image_kernels import ImageKernels, NumpyImageKernels
from .native import extension
from .network_kernels import NetworkKernels, NumpyNetworkKernels
from .stacking_kernels import StackingKernels
from .stream_kernels import NumpyStreamKernels, StreamKernels

__all__ = ["HOST", "Array", "Backend", "CompiledBackend", "NumpyBackend", "get_backend"]


class Backend(NetworkKernels, StreamKernels, BeliefKernels, ImageKernels, ABC):
    """Everything that the core may ask of a device."""

    # The extension that runs whole passes through a network, where there is one for this device.
    compiled: Any = None


class NumpyBackend(
    NumpyArrays,
    NumpyNetworkKernels,
    NumpyStreamKernels,
    NumpyBeliefKernels,
    NumpyImageKernels,
    FeatureKernels,
    StackingKernels,
    Backend,
):
    """The host. Its kernels are the reference that the others are tested against."""


class CompiledBackend(NumpyBackend):
    """The host, with the kernels of ``native`` in place of their references."""

    def __init__(self) -> None:
        self.compiled = extension
        for name in ("concatenate", "ramps", *vars(FeatureKernels), *vars(StackingKernels)):
            if not name.startswith("_"):
                setattr(self, name, getattr(extension, name))


HOST = NumpyBackend() if extension is None else CompiledBackend()


@cache
def get_backend(device: str) -> Backend:
    """The backend for ``"cpu"``, ``"cuda"`` or ``"cuda:N"``."""
    if device == "cpu":
        return HOST
    from .cuda import open_device

    return open_device(device)
