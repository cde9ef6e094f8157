"""The hand-written kernels: one interface, with NumPy and CuPy behind it."""

from abc import ABC
from functools import cache

from .arrays import Array, NumpyArrays
from .belief_kernels import BeliefKernels, NumpyBeliefKernels
from .network_kernels import NetworkKernels, NumpyNetworkKernels
from .stream_kernels import NumpyStreamKernels, StreamKernels

__all__ = ["Array", "Backend", "NumpyBackend", "get_backend"]


class Backend(NetworkKernels, StreamKernels, BeliefKernels, ABC):
    """Everything that the core may ask of a device."""


class NumpyBackend(
    NumpyArrays, NumpyNetworkKernels, NumpyStreamKernels, NumpyBeliefKernels, Backend
):
    """The host. Its kernels are the reference that the CUDA kernels are tested against."""


@cache
def get_backend(device: str) -> Backend:
    """The backend for ``"cpu"``, ``"cuda"`` or ``"cuda:N"``."""
    if device == "cpu":
        return NumpyBackend()
    from .cuda import open_device

    return open_device(device)
