"""The backend interface on one card: cuBLAS for the products, our own kernels between them."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from .. import Array, Backend
from .launch import ACTIVATION_CODES, Geometry, compile_kernels
from .sparse import SparseMatrix

# How the runtime, the driver, cuBLAS and cuSOLVER say that the card is full, in a RuntimeError.
_FULL_CARD = ("cudaErrorMemoryAllocation", "CUDA_ERROR_OUT_OF_MEMORY", "_STATUS_ALLOC_FAILED")


def _seed(rng: np.random.Generator) -> int:
    """The key of one launch's noise. The host generator is thus all the state there is to save."""
    return int(rng.bit_generator.random_raw())


class CudaBackend(Backend):
    """Everything is queued on CuPy's current stream, and waited for when the scope ends."""

    def __init__(self, cupy: Any, device: str, card: int, geometry: Geometry) -> None:
        self.xp, self.device, self._card = cupy, device, cupy.cuda.Device(card)
        with self.scope():
            self._kernels = compile_kernels(cupy, geometry)

    @contextmanager
    def scope(self) -> Iterator[None]:
        try:
            with self._card, np.errstate(all="ignore"):
                try:
                    yield
                finally:
                    # The next call may come on another stream, and a clock may be read before it.
                    self.xp.cuda.get_current_stream().synchronize()
        except MemoryError as error:  # CuPy's own, or a plain one from a sort's workspace
            error.add_note(self._advice_on_memory())
            raise
        except RuntimeError as error:
            if not any(sign in str(error) for sign in _FULL_CARD):
                raise
            full = MemoryError(str(error))
            full.add_note(self._advice_on_memory())
            raise full from error

    def _advice_on_memory(self) -> str:
        return (
            f"Memory ran out on device {self.device!r}. The model is as it was before this "
            "chunk. Free memory on the card and repeat the call, go on with "
            "set_params(device='cpu'), or start a model with smaller layers or batches."
        )

    def owns(self, value: object) -> bool:
        array: Array = value
        return isinstance(value, self.xp.ndarray) and array.device.id == self._card.id

    def upload(self, array: np.ndarray) -> Array:
        return self.xp.array(array, order="C")

    def download(self, array: Array) -> np.ndarray:
        return array.get()

    def matmul(self, a: Array, b: Array, out: Array = None) -> Array:
        # The shortest way to cuBLAS: transposes become its flags, and it writes straight to out.
        return a.dot(b, out)

    def sparse_matrix(
        self, sizes: np.ndarray, columns: np.ndarray, values: np.ndarray, n_columns: int
    ) -> Array:
        return SparseMatrix(
            self, self._kernels["sparse_product"], sizes, columns, values, n_columns
        )

    def activate(self, z: Array, bias: Array, activation: str) -> None:
        self._kernels["activate"](z.shape, (z, bias), ACTIVATION_CODES[activation])

    def backpropagate(self, delta: Array, h: Array, activation: str) -> None:
        self._kernels["backpropagate"]((delta.size,), (delta, h), ACTIVATION_CODES[activation])

    def column_sums(self, x: Array, out: Array) -> None:
        self._kernels["column_sums"](x.shape, (x, out))

    def softmax(self, z: Array) -> None:
        self._kernels["softmax"](z.shape, (z,))

    def reconstruction_delta(
        self, z: Array, bias: Array, target: Array, weights: Array, factor: float, logistic: bool
    ) -> None:
        self._kernels["reconstruction_delta"](z.shape, (z, bias, target, weights), factor, logistic)

    def reconstruction_loss(self, z: Array, bias: Array, target: Array, logistic: bool) -> Array:
        losses = self.xp.empty(len(z), np.float32)
        self._kernels["reconstruction_loss"](z.shape, (z, bias, target, losses), logistic)
        return losses

    def sgd_step(self, weights: Array, gradient: Array, rate: float) -> None:
        self._kernels["sgd_step"](weights.shape, (weights, gradient), rate)

    def rmsprop_step(
        self, weights: Array, gradient: Array, square: Array, rate: float, decay: float
    ) -> None:
        self._kernels["rmsprop_step"](weights.shape, (weights, gradient, square), rate, decay)

    def adam_step(
        self,
        weights: Array,
        gradient: Array,
        total: Array,
        square: Array,
        rate: float,
        momentum: float,
        decay: float,
    ) -> None:
        arrays = (weights, gradient, total, square)
        self._kernels["adam_step"](weights.shape, arrays, rate, momentum, decay)

    def blend(self, average: Array, current: Array, share: float) -> None:
        self._kernels["blend"](average.shape, (average, current), share)

    def ramps(self, values: Array, columns: Array, coding: Array) -> Array:
        out = self.xp.empty((len(values), len(columns)), np.float32)
        name = "ramps_float32" if values.dtype == np.float32 else "ramps_float64"
        self._kernels[name]((*out.shape, values.shape[1]), (values, columns, coding, out))
        return out

    def disjoint_pairs(self, ranking: Array, n_units: int, n_pairs: int) -> Array:
        taken, pairs = self.xp.zeros(n_units, np.bool_), self.xp.zeros((2, n_pairs), np.int64)
        sizes = (1, len(ranking), n_units, n_pairs)
        self._kernels["disjoint_pairs"](sizes, (ranking, taken, pairs))
        return pairs

    def bernoulli(self, p: Array, rng: np.random.Generator, out: Array) -> None:
        self._kernels["bernoulli"]((p.size,), (p, out), _seed(rng))

    def gaussian(self, rng: np.random.Generator, out: Array) -> None:
        self._kernels["gaussian"]((out.size,), (out,), _seed(rng))

    def softplus_sums(self, z: Array, bias: Array) -> Array:
        sums = self.xp.empty(len(z), np.float32)
        self._kernels["softplus_sums"](z.shape, (z, bias, sums))
        return sums

    def contrast(
        self, phases: Array, shares: Array, rate: float, mean: Array, change: Array, centre: bool
    ) -> None:
        sizes = (len(shares), phases.shape[1])
        self._kernels["contrast"](sizes, (phases, shares, mean, change), rate, centre)

    def enhance_biases(
        self,
        weight_change: Array,
        visible_mean: Array,
        hidden_mean: Array,
        visible_change: Array,
        hidden_change: Array,
    ) -> None:
        sizes = weight_change.shape
        self._kernels["enhance_visible_bias"](sizes, (weight_change, hidden_mean, visible_change))
        self._kernels["enhance_hidden_bias"](sizes, (weight_change, visible_mean, hidden_change))

    def irprop_step(
        self, weights: Array, gradient: Array, signs: Array, steps: Array, backtrack: bool
    ) -> None:
        self._kernels["irprop_step"](weights.shape, (weights, gradient, signs, steps), backtrack)

    def patches(self, images: Array, size: int, floor: float) -> Array:
        n_images, n_channels, height, width = images.shape
        n_places = (height - size + 1) * (width - size + 1)
        out = self.xp.empty((n_images, n_channels * size * size, n_places), np.float32)
        sizes = (n_images, n_places, n_channels, height, width, size)
        self._kernels["patches"](sizes, (images, out), floor)
        return out

    def pool(self, patches: Array, filters: Array, cells: Array, threshold: float) -> Array:
        shape = (len(patches), 2, len(filters))
        responses = self.xp.matmul(filters, patches)
        rectified = self.xp.empty((*shape, len(cells)), np.float32)
        sizes = (len(patches), len(filters) * len(cells))
        self._kernels["both_signs"](sizes, (responses, rectified), threshold)
        return self.matmul(rectified.reshape(-1, len(cells)), cells).reshape(*shape, -1)

    def strongest(self, responses: Array, n_kept: int) -> Array:
        out = self.xp.empty(responses.shape, np.float32)
        self._kernels["strongest"](responses.shape, (responses, out), n_kept)
        return out
