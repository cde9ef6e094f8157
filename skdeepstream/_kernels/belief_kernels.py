"""Kernels of the restricted Boltzmann machine and of iRprop.

Arrays are float32 and C-ordered. Kernels work in place. A *pair of phases* is an array of shape
(2 * rows, units): the activations on a batch of data, followed by the model's own.
"""

from abc import abstractmethod

import numpy as np

from .arrays import Array, Arrays
from .network_kernels import _blocks

# iRprop's constants (Igel and Hüsken, 2000).
STEP_GROWTH = 1.2
STEP_SHRINKAGE = 0.5
LARGEST_STEP = 50.0
SMALLEST_STEP = 1e-9  # a step that reached zero could never grow again


class BeliefKernels(Arrays):
    """What a device provides for belief networks."""

    def gather(self, rows: Array, numbers: Array, out: Array) -> None:
        """``out = rows[numbers]``, for int64 ``numbers`` that are all in range."""
        self.xp.take(rows, numbers, axis=0, out=out)

    @abstractmethod
    def bernoulli(self, p: Array, rng: np.random.Generator, out: Array) -> None:
        """Set each value of ``out`` to 1 with probability ``p``, else to 0. ``out`` may be ``p``.

        The noise has at least 16 bits. Probabilities of 0 and 1 are obeyed exactly.
        """

    @abstractmethod
    def gaussian(self, rng: np.random.Generator, out: Array) -> None:
        """Fill ``out`` with standard normal noise."""

    @abstractmethod
    def softplus_sums(self, z: Array, bias: Array) -> Array:
        """For each row of ``z``, the sum of ``log(1 + exp(z + bias))``. ``z`` is spoiled."""

    @abstractmethod
    def contrast(
        self, phases: Array, shares: Array, rate: float, mean: Array, change: Array, centre: bool
    ) -> None:
        """Compare the column means ``d`` and ``m`` of a pair of phases.

        ``shares`` has shape (rows,), sums to 1, and weighs the rows of either phase. Sets
        ``mean = (d + m) / 2`` and ``change = rate * (d - m)``. If ``centre``, a data row ``x``
        becomes ``rate * share * (x - d)`` and a model row ``-rate * share * (x - m)``, so that one
        product with the other layer's phases gives the difference of the two covariances.
        """

    @abstractmethod
    def enhance_biases(
        self,
        weight_change: Array,
        visible_mean: Array,
        hidden_mean: Array,
        visible_change: Array,
        hidden_change: Array,
    ) -> None:
        """Correct the biases' gradients for ``weight_change``, of shape (hidden, visible).

        ``visible_change -= hidden_mean @ weight_change`` and
        ``hidden_change -= weight_change @ visible_mean``.
        """

    @abstractmethod
    def irprop_step(
        self, weights: Array, gradient: Array, signs: Array, steps: Array, backtrack: bool
    ) -> None:
        """One iRprop step downhill, on vectors. ``gradient`` is spoiled.

        ``signs`` holds the last gradient's signs (-1, 0 or 1). For each weight, with ``s`` the
        sign of its gradient (NaN for NaN):

        - if ``s * sign < 0``: ``weight += sign * step`` if ``backtrack``, which undoes the last
          move; then ``step = max(step * STEP_SHRINKAGE, SMALLEST_STEP)`` and ``sign = 0``;
        - otherwise: ``step = min(step * STEP_GROWTH, LARGEST_STEP)`` if ``s * sign > 0``; then
          ``weight -= s * step`` and ``sign = s``.
        """


class NumpyBeliefKernels(BeliefKernels):
    def gather(self, rows: Array, numbers: Array, out: Array) -> None:
        rows.take(numbers, axis=0, out=out, mode="clip")  # the default mode copies twice more

    def bernoulli(self, p: Array, rng: np.random.Generator, out: Array) -> None:
        for source, target in _blocks(p.reshape(-1), out.reshape(-1)):
            # Raw bits cost half of what uniform floats do.
            noise = rng.bit_generator.random_raw((source.size + 3) // 4).view(np.uint16)
            np.multiply(source, 65536, out=target)
            target -= 0.5
            target[:] = target > noise[: source.size].astype(np.float32)

    def gaussian(self, rng: np.random.Generator, out: Array) -> None:
        rng.standard_normal(dtype=np.float32, out=out)

    def softplus_sums(self, z: Array, bias: Array) -> Array:
        z += bias
        sums = np.maximum(z, 0).sum(axis=1)
        np.abs(z, out=z)
        np.negative(z, out=z)
        np.exp(z, out=z)
        z += 1  # NumPy's log is vectorised on more processors than its log1p
        return sums + np.log(z, out=z).sum(axis=1)

    def contrast(
        self, phases: Array, shares: Array, rate: float, mean: Array, change: Array, centre: bool
    ) -> None:
        pair = phases.reshape(2, len(shares), -1)
        means = shares @ pair
        np.add(means[0], means[1], out=mean)
        mean *= 0.5
        np.subtract(means[0], means[1], out=change)
        change *= rate
        if centre:
            pair -= means[:, None]
            pair *= (np.array([[rate], [-rate]], np.float32) * shares)[:, :, None]

    def enhance_biases(
        self,
        weight_change: Array,
        visible_mean: Array,
        hidden_mean: Array,
        visible_change: Array,
        hidden_change: Array,
    ) -> None:
        visible_change -= hidden_mean @ weight_change
        hidden_change -= weight_change @ visible_mean

    def irprop_step(
        self, weights: Array, gradient: Array, signs: Array, steps: Array, backtrack: bool
    ) -> None:
        for w, g, last, step in _blocks(weights, gradient, signs, steps):
            sign = np.sign(g, out=g)
            agreement = sign * last
            turned = agreement < 0
            if backtrack:
                w += last * step * turned
            step *= np.where(turned, np.float32(STEP_SHRINKAGE), np.float32(1))
            step *= np.where(agreement > 0, np.float32(STEP_GROWTH), np.float32(1))
            np.clip(step, SMALLEST_STEP, LARGEST_STEP, out=step)
            np.multiply(sign, ~turned, out=last)
            w -= last * step
