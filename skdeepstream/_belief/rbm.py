"""The restricted Boltzmann machine: its conditionals, its energy and its Gibbs sampler."""

import numpy as np

from .._kernels import Array, Backend
from .._state.parts import Part
from .rearrangement import Rearrangement


class RBM(Part, kind="rbm"):
    """A binary RBM. All its parameters are in one vector, so that one kernel can update them."""

    on_device = ("parameters",)

    def __init__(
        self, backend: Backend, n_visible: int, n_hidden: int, parameters: Array = None
    ) -> None:
        self.backend = backend
        self.n_visible, self.n_hidden = n_visible, n_hidden
        size = n_hidden * n_visible + n_visible + n_hidden
        self.parameters = backend.xp.zeros(size, np.float32) if parameters is None else parameters
        self.rate_factor = 1.0  # the adaptive learning rate, relative to the initial one

    @classmethod
    def around(
        cls, backend: Backend, mean: Array, n_hidden: int, scale: float, rng: np.random.Generator
    ) -> "RBM":
        """A random RBM whose biases reproduce ``mean``, with hidden probabilities of 0.5 on it."""
        xp = backend.xp
        rbm = cls(backend, len(mean), n_hidden)
        weights = rbm.weights
        backend.gaussian(rng, weights)
        weights *= scale
        mean = xp.clip(mean, 0.01, 0.99)
        rbm.visible_bias[:] = xp.log(mean / (1 - mean))
        rbm.hidden_bias[:] = -(weights * mean).sum(axis=1)
        return rbm

    @property
    def weights(self) -> Array:
        """Of shape (hidden, visible)."""
        return self.parameters[: self.n_hidden * self.n_visible].reshape(self.n_hidden, -1)

    @property
    def visible_bias(self) -> Array:
        return self.parameters[self.n_hidden * self.n_visible : -self.n_hidden]

    @property
    def hidden_bias(self) -> Array:
        return self.parameters[-self.n_hidden :]

    def zeros_like(self) -> "RBM":
        return RBM(self.backend, self.n_visible, self.n_hidden)

    def copy(self) -> "RBM":
        new = RBM(self.backend, self.n_visible, self.n_hidden, self.parameters.copy())
        new.rate_factor = self.rate_factor
        return new

    def rearranged(self, rearrangement: Rearrangement) -> "RBM":
        weights = rearrangement.directions(self.weights)
        parts = [weights.reshape(-1), rearrangement.biases(self.visible_bias), self.hidden_bias]
        new = RBM(self.backend, weights.shape[1], self.n_hidden, self.backend.xp.concatenate(parts))
        new.rate_factor = self.rate_factor
        return new

    def up(self, visible: Array, out: Array = None) -> Array:
        """The probability that each hidden unit is on."""
        hidden = self.backend.matmul(visible, self.weights.T, out=out)
        self.backend.activate(hidden, self.hidden_bias, "logistic")
        return hidden

    def down(self, hidden: Array, out: Array = None) -> Array:
        """The probability that each visible unit is on."""
        visible = self.backend.matmul(hidden, self.weights, out=out)
        self.backend.activate(visible, self.visible_bias, "logistic")
        return visible

    def gibbs(self, hidden: Array, n_sweeps: int, rng: np.random.Generator) -> Array:
        """Run one Gibbs chain for each row of hidden probabilities, and overwrite that row."""
        visible = None
        for _ in range(n_sweeps):
            self.backend.bernoulli(hidden, rng, hidden)
            visible = self.down(hidden, out=visible)
            self.backend.bernoulli(visible, rng, visible)
            self.up(visible, out=hidden)
        return hidden
