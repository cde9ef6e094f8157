"""A fully connected layer, whose weights also serve as its decoder's."""

import math
from typing import NamedTuple

import numpy as np

from .._kernels import Array, Backend
from .._state.parts import Part

# The versions of every parameter: as it trains, its moving average, then the optimiser's moments.
LIVE, AVERAGE, MOMENTS = 0, 1, 2


class Parameters(NamedTuple):
    """One version of a layer's parameters, or their gradient."""

    weights: Array  # (inputs, units)
    bias: Array
    decoder_bias: Array  # (inputs,)


def initial_weights(
    shape: tuple[int, int], fan_sum: int, activation: str, rng: np.random.Generator
) -> np.ndarray:
    """Glorot and Bengio's uniform start, four times as wide for logistic units."""
    bound = math.sqrt(6 / fan_sum) * (4 if activation == "logistic" else 1)
    return rng.uniform(-bound, bound, shape).astype(np.float32)


class Dense(Part, kind="dense_layer"):
    """Its arrays are views of the network's one array, so that an optimiser's step is one pass."""

    on_device = Parameters._fields

    def __init__(
        self,
        backend: Backend,
        weights: np.ndarray,
        n_versions: int,
        activation: str,
        names: tuple[str | None, str | None],  # of the axes of its inputs and its units
    ) -> None:
        self.backend, self.activation = backend, activation
        versions = np.zeros((n_versions, *weights.shape), np.float32)
        versions[:MOMENTS] = weights
        self.weights = backend.upload(versions)
        self.bias = backend.xp.zeros((n_versions, weights.shape[1]), np.float32)
        self.decoder_bias = backend.xp.zeros((n_versions, len(weights)), np.float32)
        self.axes = {
            "weights": ("version", *names),
            "bias": ("version", names[1]),
            "decoder_bias": ("version", names[0]),
        }

    def place(self, state: Array, start: int) -> int:
        """Move into ``state`` from ``start`` on, and say where the next layer starts.

        The last row of ``state`` is no version, but holds the gradient.
        """
        views = []
        for name in Parameters._fields:
            old = getattr(self, name)
            stop = start + math.prod(old.shape[1:])
            views.append(state[:, start:stop].reshape(len(state), *old.shape[1:]))
            views[-1][:-1] = old
            setattr(self, name, views[-1][:-1])
            start = stop
        self._versions = [Parameters(*(view[row] for view in views)) for row in (LIVE, AVERAGE)]
        self._gradient = Parameters(*(view[-1] for view in views))
        return start

    @property
    def n_parameters(self) -> int:
        return (self.weights.shape[1] + 1) * (self.weights.shape[2] + 1) - 1

    @property
    def gradient(self) -> Parameters:
        return self._gradient

    def version(self, version: int) -> Parameters:
        return self._versions[version]

    def forward(self, x: Array, version: int = LIVE, extra: Array = None) -> Array:
        """``extra`` is added to the units' input."""
        weights, bias, _ = self._versions[version]
        units = self.backend.matmul(x, weights)
        if extra is not None:
            units += extra
        self.backend.activate(units, bias, self.activation)
        return units

    def backward(self, x: Array, units: Array, delta: Array) -> None:
        """Set the gradient, given the loss's slope ``delta`` in the ``units`` that ``x`` gave.

        ``delta`` becomes the slope in the units' input.
        """
        if self.activation != "identity":
            self.backend.backpropagate(delta, units, self.activation)
        self.backend.matmul(x.T, delta, self._gradient.weights)
        self.backend.column_sums(delta, self._gradient.bias)

    def transposed(self, units: Array, version: int = LIVE) -> Array:
        """From the units back to the inputs: a slope going down, or a code being decoded."""
        return self.backend.matmul(units, self._versions[version].weights.T)
