"""Compiling the CUDA source, and launching its kernels with checked arguments.

CuPy hands a raw kernel the bare bytes of each argument, so a wrong type, order or size would give
wrong numbers without an error. The checks come from the kernel's own signature (see common.cu).
"""

import math
import re
from functools import lru_cache
from importlib.resources import files
from typing import Any, NamedTuple

import numpy as np

from .. import belief_kernels, network_kernels
from ..arrays import Array

MAX_THREADS = 256
_SECTOR = 8  # float32 values in the 32 bytes that the memory system moves at least
_TYPES = {
    "bool": np.bool_,
    "double": np.float64,
    "float": np.float32,
    "int": np.int32,
    "int64": np.int64,
    "uint64": np.uint64,
}
_FLOAT_CONSTANTS = {
    "LARGEST_STEP": belief_kernels.LARGEST_STEP,
    "MOMENT_FLOOR": network_kernels.MOMENT_FLOOR,
    "SMALLEST_STEP": belief_kernels.SMALLEST_STEP,
    "STEP_GROWTH": belief_kernels.STEP_GROWTH,
    "STEP_SHRINKAGE": belief_kernels.STEP_SHRINKAGE,
    "TOTAL_FLOOR": network_kernels.MOMENT_FLOOR**1.5,
}
ACTIVATION_CODES = {name: code for code, name in enumerate(network_kernels.ACTIVATIONS)}


def read_source() -> str:
    """All kernels as one translation unit, under the constants of the NumPy kernels."""
    constants = {name: f"{float(value)!r}f" for name, value in _FLOAT_CONSTANTS.items()}
    constants |= {name.upper(): str(code) for name, code in ACTIVATION_CODES.items()}
    constants["MAX_THREADS"] = str(MAX_THREADS)
    parts = [f"#define {name} {value}" for name, value in constants.items()]
    for name in ("common", "network", "stream", "belief", "image"):
        parts.append(files(__package__).joinpath(f"{name}.cu").read_text("utf-8"))
    return "\n".join(parts)


class Geometry(NamedTuple):
    """How work is spread over the card. Results depend on it only through the order of sums."""

    threads: int = MAX_THREADS  # in a block; a power of two
    max_blocks: int = 4096  # several times what the largest cards run at once

    def shape(self, layout: str, sizes: tuple[int, ...]) -> tuple[tuple[int], tuple[int, int]]:
        """The grid and the block."""
        if layout == "BY_VALUE":
            block = (self.threads, 1)
            n_blocks = sizes[0] / block[0]
        elif layout == "BY_ROW":
            width = min(self.threads, 1 << (sizes[1] - 1).bit_length())
            block = (width, self.threads // width)
            n_blocks = sizes[0] / block[1]
        else:  # narrow blocks, so that 1,000 columns already occupy 125 multiprocessors
            width = min(self.threads, _SECTOR)
            block = (width, self.threads // width)
            n_blocks = sizes[1] / block[0]
        return (min(max(math.ceil(n_blocks), 1), self.max_blocks),), block


class Kernel:
    """One compiled kernel. Call it with a tuple of sizes, a tuple of arrays, and its scalars."""

    def __init__(
        self, cupy: Any, module: Any, geometry: Geometry, layout: str, name: str, parameters: str
    ) -> None:
        self._function, self._array_type = module.get_function(name), cupy.ndarray
        self._geometry, self._layout, self._name = geometry, layout, name
        self._size_names = re.findall(r"Size (\w+)", parameters)
        self._arrays = re.findall(r"(\w+)\* (\w+) /\* (.+?) \*/", parameters)
        scalar_types = re.findall(r"(\w+) \w+(?:,|$)", parameters)[len(self._size_names) :]
        self._scalar_types = [_TYPES[type_name] for type_name in scalar_types]
        # Training repeats a few shapes, and at small sizes the host is what the card waits for.
        self._plan = lru_cache(maxsize=64)(self._make_plan)

    def _make_plan(self, sizes: tuple[int, ...]) -> tuple[Any, ...]:
        known = dict(zip(self._size_names, sizes, strict=True))
        expected = [
            (
                name,
                np.dtype(_TYPES[type_name]),
                math.prod(int(known.get(factor, factor)) for factor in extent.split(" * ")),
            )
            for type_name, name, extent in self._arrays
        ]
        grid, block = self._geometry.shape(self._layout, tuple(map(int, sizes)))
        return grid, block, tuple(map(np.int64, sizes)), expected

    def __call__(self, sizes: tuple[int, ...], arrays: tuple[Array, ...], *scalars: Any) -> None:
        grid, block, arguments, expected = self._plan(sizes)
        for array, (name, dtype, size) in zip(arrays, expected, strict=True):
            if not (
                isinstance(array, self._array_type)
                and array.size == size
                and array.dtype == dtype
                and array.flags.c_contiguous
            ):
                raise TypeError(
                    f"The CUDA kernel {self._name} needs {name!r} as a C-ordered device array of "
                    f"{size} {dtype} values; got {_describe(array)}."
                )
        arguments += arrays
        for convert, scalar in zip(self._scalar_types, scalars, strict=True):
            arguments += (convert(scalar),)
        self._function(grid, block, arguments)


def _describe(array: Array) -> str:
    kind = f"{type(array).__module__}.{type(array).__name__}"
    if not hasattr(array, "strides"):
        return f"a {kind}"
    return f"a {kind} of shape {array.shape}, strides {array.strides} and dtype {array.dtype}"


def compile_kernels(cupy: Any, geometry: Geometry) -> dict[str, Kernel]:
    """Every kernel by name, for the current card. CuPy caches the compiled code on disk."""
    source = read_source()
    module = cupy.RawModule(code=source)
    return {
        name: Kernel(cupy, module, geometry, layout, name, parameters)
        for layout, name, parameters in re.findall(r"^(BY_\w+) (\w+)\(([^)]*)\)", source, re.M)
    }
