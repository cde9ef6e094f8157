"""A list of layers over an embedding. With tied weights it is a denoising autoencoder too."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from .._data.rows import COLUMN_BITS
from .._features.encoder import Inputs
from .._kernels import Array, Backend
from .._state.parts import Part
from .embedding import Embedding
from .layers import AVERAGE, LIVE, MOMENTS, Dense, initial_weights
from .optimizers import N_MOMENTS


class Feed(NamedTuple):
    """Rows on the device: the dense inputs, and the sums of their slots in the embedding."""

    x: Array
    extra: Array  # None if they have no slots


class Network(Part, kind="network"):
    """``sizes`` counts the inputs and the units of each hidden layer. Outputs are added later.

    With ``unit_inputs`` the inputs lie in [0, 1] and are reconstructed under a cross-entropy.
    Otherwise the loss is the squared error, and the decoder's output is multiplied by
    ``decoder_gain``, so that tying the weights does not also dictate their length.
    """

    on_device = ("decoder_gain",)
    axes = {"decoder_gain": (None,)}

    def __init__(
        self,
        backend: Backend,
        sizes: list[int],
        activation: str,
        solver: str,
        unit_inputs: bool,
        rng: np.random.Generator,
    ) -> None:
        self.backend, self.solver, self.unit_inputs = backend, solver, unit_inputs
        self.n_updates = 0
        names = list(pairwise(["input", "unit", *[None] * (len(sizes) - 2), "output"]))
        n_versions = MOMENTS + N_MOMENTS[solver]
        self.layers = [
            Dense(
                backend,
                initial_weights(shape, sum(shape), activation, rng),
                n_versions,
                activation,
                axes,
            )
            for shape, axes in zip(pairwise(sizes), names, strict=False)
        ]
        no_outputs = np.zeros((sizes[-1], 0), np.float32)
        self.layers.append(Dense(backend, no_outputs, n_versions, "identity", names[-1]))
        self.embedding = Embedding(backend, sizes[1])
        self.decoder_gain = backend.xp.ones(1, np.float32)
        self.rebuild()

    def rebuild(self) -> None:
        shape = len(self.layers[0].bias) + 1, sum(layer.n_parameters for layer in self.layers)
        self._state, start = self.backend.xp.zeros(shape, np.float32), 0
        for layer in self.layers:
            start = layer.place(self._state, start)
        self._sizes = np.array([self.layers[0].weights.shape[1], *self.widths, self.n_outputs])

    @property
    def arrays(self) -> tuple[Array, np.ndarray, str, Array]:
        """As the compiled kernels take a network: its state, sizes, activation and embedding."""
        return self._state, self._sizes, self.layers[0].activation, self.embedding.weights

    @property
    def versions(self) -> Array:
        """All the layers' parameters, with a row for each version."""
        return self._state[:-1]

    @property
    def gradient(self) -> Array:
        return self._state[-1]

    @property
    def widths(self) -> tuple[int, ...]:
        return tuple(layer.bias.shape[1] for layer in self.layers[:-1])

    @property
    def width(self) -> int:
        """Of the first hidden layer, the one that grows and merges."""
        return self.layers[0].bias.shape[1]

    @property
    def n_outputs(self) -> int:
        return self.layers[-1].bias.shape[1]

    @property
    def n_direct(self) -> int:
        """The first so many outputs have weights in the embedding."""
        return self.embedding.weights.shape[1] - self.width

    def feed(self, inputs: Inputs) -> Feed:
        dense, sparse, _ = inputs
        return Feed(dense, None if sparse is None else self.embedding.sums(sparse))

    def encode(self, feed: Feed, version: int = LIVE, depth: int = -1) -> Array:
        """The units of the top hidden layer, or of the one at ``depth``, counted from 1."""
        extra = None if feed.extra is None else feed.extra[:, : self.width]
        code = self.layers[0].forward(feed.x, version, extra)
        for layer in self.layers[1:depth]:
            code = layer.forward(code, version)
        return code

    def outputs(self, feed: Feed, version: int = LIVE, first_units: Array = None) -> Array:
        """What the head makes its answers of. The first layer's units may be given."""
        code = self.encode(feed, version, 1) if first_units is None else first_units
        for layer in self.layers[1:]:
            code = layer.forward(code, version)
        if feed.extra is not None:
            code[:, : self.n_direct] += feed.extra[:, self.width :]
        return code

    def predict(self, inputs: Inputs, out: Array) -> None:
        """Put the ``outputs`` of the live weights and of their average into ``out``."""
        if (compiled := self.backend.compiled) is not None:
            bags = None if inputs.sparse is None else inputs.sparse.arrays
            compiled.forward(*self.arrays, inputs.dense, bags, COLUMN_BITS, out)
        else:
            feed = self.feed(inputs)
            out[LIVE], out[AVERAGE] = self.outputs(feed, LIVE), self.outputs(feed, AVERAGE)

    def decode(self, code: Array, version: int, first: int, top: int) -> list[Array]:
        """From the units of layer ``top - 1`` down to the inputs of layer ``first``.

        Gives what is decoded at each level, lowest first. That one still lacks its gain and bias.
        """
        levels = [code]
        for place in range(top - 1, first - 1, -1):
            layer = self.layers[place]
            levels.insert(0, layer.transposed(levels[0], version))
            if place > first:
                bias = layer.version(version).decoder_bias
                self.backend.activate(levels[0], bias, layer.activation)
        return levels

    def _decoded(self, feed: Feed, version: int) -> Array:
        return self.decode(self.encode(feed, version), version, 0, len(self.layers) - 1)[0]

    def reconstruction_loss(self, feed: Feed, version: int = LIVE) -> Array:
        """The paper's Equation 1 for each row."""
        decoded = self._decoded(feed, version)
        decoded *= self.decoder_gain
        bias = self.layers[0].version(version).decoder_bias
        return self.backend.reconstruction_loss(decoded, bias, feed.x, self.unit_inputs)

    def refit_decoder_gain(self, feed: Feed) -> None:
        """Move the gain halfway to its least-squares value on these rows."""
        if self.unit_inputs or len(feed.x) < 2:
            return
        decoded, xp = self._decoded(feed, LIVE), self.backend.xp
        flat = (decoded - decoded.mean(axis=0)).ravel()
        best = flat.dot(feed.x.ravel()) / (flat.dot(flat) + 1e-12)
        self.decoder_gain = (self.decoder_gain + xp.fmin(xp.fmax(best, 1e-6), 1)) / 2
