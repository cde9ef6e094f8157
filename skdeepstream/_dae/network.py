"""A stacked denoising autoencoder with tied weights and a softmax output."""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from .._features.coder import Inputs
from .._kernels import Array, Backend
from .._state.parts import Part
from .embedding import Embedding
from .optimizers import N_MOMENTS, take_step

LIVE, AVERAGE, MOMENTS = 0, 1, 2  # rows of Network.state


class Layers(NamedTuple):
    """Views of one flat vector (or a stack of them). The output layer comes last."""

    weights: list[Array]  # (inputs, units)
    biases: list[Array]
    decoder_biases: list[Array]  # (inputs,), for the hidden layers only


class Feed(NamedTuple):
    """Rows on the device: the dense inputs, and the sums of their slots in the embedding."""

    x: Array
    extra: Array  # None if they have no slots

    def last(self, n_rows: int) -> "Feed":
        return Feed(self.x[-n_rows:], None if self.extra is None else self.extra[-n_rows:])


def count_parameters(sizes: list[int]) -> int:
    return sum((n_in + 1) * n_out for n_in, n_out in pairwise(sizes)) + sum(sizes[:-2])


def split_layers(flat: Array, sizes: list[int]) -> Layers:
    position = 0

    def next_view(*shape: int) -> Array:
        nonlocal position
        start, position = position, position + math.prod(shape)
        return flat[..., start:position].reshape(*flat.shape[:-1], *shape)

    return Layers(
        [next_view(*shape) for shape in pairwise(sizes)],
        [next_view(size) for size in sizes[1:]],
        [next_view(size) for size in sizes[:-2]],
    )


def initial_weights(
    shape: tuple[int, int], fan_sum: int, activation: str, rng: np.random.Generator
) -> np.ndarray:
    """Glorot and Bengio's uniform start, four times as wide for logistic units."""
    bound = math.sqrt(6 / fan_sum) * (4 if activation == "logistic" else 1)
    return rng.uniform(-bound, bound, shape).astype(np.float32)


class Network(Part, kind="autoencoder"):
    """The weights, their moving average and the optimiser's moments, as rows of one array.

    ``sizes`` counts the inputs, the units of each hidden layer, and the classes. With
    ``unit_inputs`` the inputs lie in [0, 1] and are reconstructed under a cross-entropy;
    otherwise under a squared error, by a linear decoder whose output is multiplied by
    ``decoder_gain``, so that tying the weights does not also dictate their length.
    """

    on_device = ("state", "decoder_gain")
    changed_in_place = ("state", "embedding")

    def __init__(
        self,
        backend: Backend,
        sizes: list[int],
        activation: str,
        solver: str,
        unit_inputs: bool,
        rng: np.random.Generator,
    ) -> None:
        self.backend = backend
        self.sizes = sizes
        self.activation = activation
        self.solver = solver
        self.unit_inputs = unit_inputs
        self.n_updates = 0
        state = np.zeros((MOMENTS + N_MOMENTS[solver], count_parameters(sizes)), np.float32)
        for weights in split_layers(state[LIVE], sizes).weights[:-1]:
            weights[...] = initial_weights(weights.shape, sum(weights.shape), activation, rng)
        state[AVERAGE] = state[LIVE]
        self.norm_bound = float(np.linalg.norm(state[LIVE]))  # known without asking the device
        self.state = backend.upload(state)
        self.decoder_gain = backend.xp.ones(1, np.float32)
        self.embedding = Embedding.empty(backend, sizes[1] + sizes[-1])
        self.rebuild()

    def rebuild(self) -> None:
        self._layers = [split_layers(self.state[row], self.sizes) for row in (LIVE, AVERAGE)]
        self._output_biases = [layers.biases[-1][None] for layers in self._layers]
        self._weights, self._moments = self.state[LIVE], self.state[MOMENTS:]

    def adopt(
        self, state: Array, sizes: list[int], norm_bound: float, embedded: Array = None
    ) -> None:
        """Become a network of other sizes, with the embedding's weights if they change too."""
        self.state, self.sizes, self.norm_bound = state, sizes, norm_bound
        if embedded is not None:
            self.embedding = self.embedding.with_weights(embedded)
        self.rebuild()

    @property
    def depth(self) -> int:
        return len(self.sizes) - 2

    @property
    def width(self) -> int:
        """The size of the first hidden layer, the one that grows and merges."""
        return self.sizes[1]

    def layers(self, version: int = LIVE) -> Layers:
        return self._layers[version]

    def feed(self, inputs: Inputs) -> Feed:
        return Feed(
            inputs.dense, None if inputs.sparse is None else self.embedding.sums(inputs.sparse)
        )

    def encode(
        self,
        x: Array,
        version: int = LIVE,
        depth: int | None = None,
        first: int = 0,
        extra: Array = None,
    ) -> Array:
        """The codes of the top hidden layer, or of the one at ``depth``, for input to ``first``."""
        layers = self._layers[version]
        for layer in range(first, len(self.sizes) - 2 if depth is None else depth):
            x = self.backend.matmul(x, layers.weights[layer])
            if extra is not None and not layer:
                x += extra[:, : self.sizes[1]]
            self.backend.activate(x, layers.biases[layer], self.activation)
        return x

    def logits(
        self, x: Array, version: int = LIVE, out: Array = None, first: int = 0, extra: Array = None
    ) -> Array:
        codes = self.encode(x, version, None, first, extra)
        out = self.backend.matmul(codes, self._layers[version].weights[-1], out)
        out += self._output_biases[version]
        if extra is not None:
            out += extra[:, self.sizes[1] :]
        return out

    def _decode(self, x: Array, version: int, extra: Array) -> Array:
        """Up to the top hidden layer and down again, short of the last gain and bias."""
        backend, layers = self.backend, self._layers[version]
        code = self.encode(x, version, extra=extra)
        for layer in range(self.depth - 1, 0, -1):
            code = backend.matmul(code, layers.weights[layer].T)
            backend.activate(code, layers.decoder_biases[layer], self.activation)
        return backend.matmul(code, layers.weights[0].T)

    def reconstruction_loss(self, x: Array, version: int = LIVE, extra: Array = None) -> Array:
        """Equation 1 for each row, decoding from the top hidden layer."""
        decoded = self._decode(x, version, extra)
        if not self.unit_inputs:
            decoded *= self.decoder_gain
        bias = self._layers[version].decoder_biases[0]
        return self.backend.reconstruction_loss(decoded, bias, x, self.unit_inputs)

    def refit_decoder_gain(self, x: Array, extra: Array = None) -> None:
        """Move the gain halfway to its least-squares value on ``x``."""
        if self.unit_inputs or len(x) < 2:
            return
        decoded = self._decode(x, LIVE, extra)
        decoded -= decoded.mean(axis=0)
        flat = decoded.ravel()
        best = flat.dot(x.ravel()) / (flat.dot(flat) + 1e-12)
        xp = self.backend.xp
        self.decoder_gain = (self.decoder_gain + xp.fmin(xp.fmax(best, 1e-6), 1)) / 2

    def step(self, gradient: Array, rate: float, moments: Array = None) -> None:
        """Move the live weights against ``gradient``, under the given moments or their own."""
        self.n_updates += 1
        move = take_step(
            self.backend,
            self.solver,
            self._weights,
            gradient,
            self._moments if moments is None else moments,
            rate,
            self.n_updates,
        )
        self.norm_bound += move * math.sqrt(gradient.size)

    def shrink(self, factor: float) -> None:
        self._weights *= factor

    def update_average(self, share: float) -> None:
        if share >= 1:
            self.state[AVERAGE] = self._weights
        else:
            self.backend.blend(self.state[AVERAGE], self._weights, share)

    def adopt_outputs(self, classes: np.ndarray) -> None:
        """Give the average the live output weights of these classes."""
        live, average = self._layers
        chosen = self.backend.upload(classes)
        average.weights[-1][:, chosen] = live.weights[-1].take(chosen, axis=1)
        average.biases[-1][chosen] = live.biases[-1].take(chosen)

    def squared_norm(self) -> Array:
        return self._weights.dot(self._weights)

    def tighten_bound(self, squared_norm: float) -> None:
        """Take note of ``squared_norm()``, once it has reached the host."""
        self.norm_bound = math.sqrt(squared_norm)

    def may_have_overflowed(self) -> bool:
        """False if ``norm_bound`` proves every value since it was measured to be finite.

        No activation or gradient exceeds the inputs' squared norm times one factor of the
        weights' norm for each matrix that it passed on its way up, down and back.
        """
        log_bound = 4 * self.depth * math.log10(2 + self.norm_bound)
        return not log_bound + math.log10(25 * self.sizes[0]) < 30

    def is_finite(self, x: Array) -> bool:
        """Whether the weights, and what they compute from ``x``, are far from overflowing."""
        xp = self.backend.xp
        sizes = [self.squared_norm(), self.state.sum(), self.reconstruction_loss(x).sum()]
        sizes.append(xp.abs(self.logits(x)).sum())
        return bool((np.abs(self.backend.download(xp.stack(sizes))) < 1e30).all())
