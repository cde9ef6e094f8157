"""Kernels of feed-forward layers: activations, losses and optimiser steps.

Arrays are float32 and C-ordered unless a kernel says otherwise. Kernels work in place.
"""

from abc import abstractmethod

import numpy as np

from .arrays import Array, Arrays

ACTIVATIONS = ("identity", "logistic", "relu", "tanh")
# Stands in for the optimisers' epsilon, and keeps a decaying moment from becoming denormal.
MOMENT_FLOOR = 1e-16
# The optimisers make several passes; over blocks this long, all but the first hit the cache.
_BLOCK = 32_768
# NumPy is several times faster against a row of zeros than against the scalar, and a product
# with ones is several times faster than a sum over a short axis.
_ZEROS, _ONES = np.zeros(_BLOCK, np.float32), np.ones(_BLOCK, np.float32)
_SQUARES = [np.ones((size, size), np.float32) for size in range(17)]
_SAFE_LOGIT = 60  # its exponential, and that of its negative, are far inside float32's range
_ZERO, _FLOOR = np.zeros((), np.float32), np.array(MOMENT_FLOOR, np.float32)


class NetworkKernels(Arrays):
    """What a device provides for autoencoders and perceptrons."""

    @abstractmethod
    def activate(self, z: Array, bias: Array, activation: str) -> None:
        """``z = f(z + bias)``, for ``z`` of shape (rows, units) and ``f`` in ``ACTIVATIONS``."""

    @abstractmethod
    def backpropagate(self, delta: Array, h: Array, activation: str) -> None:
        """Multiply ``delta`` by the activation's slope where its output was ``h``."""

    @abstractmethod
    def column_sums(self, x: Array, out: Array) -> None:
        """Sum ``x`` of shape (rows, units) over its rows."""

    @abstractmethod
    def softmax(self, z: Array) -> None:
        """Turn each row of logits into probabilities."""

    @abstractmethod
    def reconstruction_delta(
        self, z: Array, bias: Array, target: Array, weights: Array, factor: float, logistic: bool
    ) -> None:
        """Turn decoder outputs ``z`` into the gradient of ``factor * weights @ loss`` in ``z``.

        The loss is that of ``reconstruction_loss``.
        """

    @abstractmethod
    def reconstruction_loss(self, z: Array, bias: Array, target: Array, logistic: bool) -> Array:
        """One loss a row, summed over its columns. ``z`` is spoiled.

        If ``logistic``, the cross-entropy of ``target`` under ``sigmoid(z + bias)``; otherwise
        half the squared distance from ``z + bias``.
        """

    @abstractmethod
    def sgd_step(self, weights: Array, gradient: Array, rate: float) -> None:
        """``weights -= rate * gradient``, on vectors. Like every step, it spoils ``gradient``."""

    @abstractmethod
    def rmsprop_step(
        self, weights: Array, gradient: Array, square: Array, rate: float, decay: float
    ) -> None:
        """``square = decay * square + gradient**2 + MOMENT_FLOOR``, then a step of
        ``rate * gradient / sqrt(square)``. The caller folds all normalising into ``rate``.
        """

    @abstractmethod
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
        """As ``rmsprop_step``, but along the decayed sum of the gradients,
        ``total = momentum * total + gradient + MOMENT_FLOOR**1.5``.
        """

    @abstractmethod
    def blend(self, average: Array, current: Array, share: float) -> None:
        """``average += share * (current - average)``, on vectors."""


def _blocks(*vectors: np.ndarray) -> list[tuple[np.ndarray, ...]]:
    size = vectors[0].size
    if size <= _BLOCK:
        return [vectors]
    return [tuple(v[i : i + _BLOCK] for v in vectors) for i in range(0, size, _BLOCK)]


def _ones(size: int) -> np.ndarray:
    return _ONES[:size] if size <= _BLOCK else np.ones(size, np.float32)


def _inplace_logistic(z: np.ndarray) -> None:
    np.negative(z, out=z)
    np.exp(z, out=z)
    z += 1
    np.reciprocal(z, out=z)


class NumpyNetworkKernels(NetworkKernels):
    def activate(self, z: Array, bias: Array, activation: str) -> None:
        if z.size > _BLOCK and len(z) > 1:
            n_rows = max(1, _BLOCK // z.shape[1])
            for start in range(0, len(z), n_rows):
                self.activate(z[start : start + n_rows], bias, activation)
            return
        flat = z.ravel()
        if len(z) == 1:
            z = flat  # broadcasting would cost more than the sum
        z += bias
        if activation == "relu":
            np.maximum(flat, _ZEROS[: z.size] if z.size <= _BLOCK else _ZERO, out=flat)
        elif activation == "logistic":
            _inplace_logistic(z)
        elif activation == "tanh":
            np.tanh(z, out=z)

    def backpropagate(self, delta: Array, h: Array, activation: str) -> None:
        for change, output in _blocks(delta.reshape(-1), h.reshape(-1)):
            if activation == "relu":
                change *= output > _ZERO
            elif activation == "logistic":
                change *= output
                change *= 1 - output
            elif activation == "tanh":
                change *= 1 - output * output

    def column_sums(self, x: Array, out: Array) -> None:
        _ones(len(x)).dot(x, out)

    def softmax(self, z: Array) -> None:
        flat, n_classes = z.ravel(), z.shape[1]
        # NumPy reduces and broadcasts along a short last axis slowly, so both are avoided.
        if not flat.dot(flat) < _SAFE_LOGIT**2:
            tall = len(z) > 4 * n_classes
            z -= (np.maximum.reduce(z.T.copy()) if tall else np.maximum.reduce(z, 1))[:, None]
        np.exp(z, z)
        if n_classes < len(_SQUARES):
            z /= z.dot(_SQUARES[n_classes])
        else:
            z /= z.dot(_ones(n_classes))[:, None]

    def reconstruction_delta(
        self, z: Array, bias: Array, target: Array, weights: Array, factor: float, logistic: bool
    ) -> None:
        self.activate(z, bias, "logistic" if logistic else "identity")
        z -= target
        z *= (weights * factor)[:, None]

    def reconstruction_loss(self, z: Array, bias: Array, target: Array, logistic: bool) -> Array:
        z += bias
        if not logistic:
            z -= target
            return 0.5 * np.vecdot(z, z)
        loss = np.maximum(z, 0).sum(axis=1) - np.vecdot(z, target)
        np.abs(z, out=z)
        np.negative(z, out=z)
        np.exp(z, out=z)
        return loss + np.log1p(z, out=z).sum(axis=1)

    def sgd_step(self, weights: Array, gradient: Array, rate: float) -> None:
        for w, g in _blocks(weights, gradient):
            g *= rate
            w -= g

    def rmsprop_step(
        self, weights: Array, gradient: Array, square: Array, rate: float, decay: float
    ) -> None:
        for w, g, s in _blocks(weights, gradient, square):
            scratch = g * g
            scratch += _FLOOR
            s *= decay
            s += scratch
            g /= np.sqrt(s, out=scratch)
            g *= rate
            w -= g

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
        for w, g, t, s in _blocks(weights, gradient, total, square):
            g += MOMENT_FLOOR**1.5
            t *= momentum
            t += g
            g *= g
            g += _FLOOR
            s *= decay
            s += g
            np.divide(t, np.sqrt(s, out=g), out=g)
            g *= rate
            w -= g

    def blend(self, average: Array, current: Array, share: float) -> None:
        for a, c in _blocks(average, current):
            change = c - a
            change *= share
            a += change
