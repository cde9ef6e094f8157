"""Back-propagation of the hybrid loss, through buffers that are allocated once."""

from typing import NamedTuple

import numpy as np

from .._kernels import Array
from .network import Network, count_parameters, split_layers
from .targets import Target

_MAX_SHAPES = 16


class Batch(NamedTuple):
    """The rows of one step, scaled and on the device."""

    x: Array
    labels: Array  # None if there are none
    weights: Array  # of each row's label loss; the caller folds in the division by the row count
    reconstruction_weights: Array  # likewise, for the first rows only; None for no rows
    offsets: Array = None  # added to the logits, for rows drawn with other class shares
    masked: Array = None  # what the encoder sees of ``x``, if that is masked already
    extra: Array = None  # what the embedding adds to the first layer's units, then to the outputs
    extra_delta: Array = None  # to which the gradient in ``extra`` is added


class Objective(NamedTuple):
    corruption: float
    binary: bool  # Equation 2 as printed, rather than the categorical cross-entropy
    reconstruction_weight: float
    smoothing: float = 0.0
    dropout: float = 0.0  # of the hidden units, which must be ReLUs; in 256ths


class _Views(NamedTuple):
    """One layer's buffers. Tied weights get their gradient from a single product,
    ``below.T @ above``, in which the decoder's rows lie under the encoder's."""

    below: Array
    above: Array
    inputs: Array
    decoder_delta: Array
    delta: Array
    decoder_inputs: Array


class Gradient:
    """Computes gradients for networks of one shape, into ``flat``."""

    def __init__(self, network: Network, target: Target | None = None) -> None:
        self.backend = network.backend
        self.target = target or Target(network.backend)
        self.sizes = network.sizes
        self.flat = self.backend.xp.zeros(count_parameters(self.sizes), np.float32)
        self.layers = split_layers(self.flat, self.sizes)
        self._capacity = 0
        self._views: dict[tuple[int, int], list[_Views]] = {}

    def _buffers(self, n_rows: int, n_decoded: int) -> list[_Views]:
        if (n_rows, n_decoded) not in self._views:
            total = n_rows + n_decoded
            if total > self._capacity:
                self._below, self._above = (
                    [self.backend.xp.empty((total, size), np.float32) for size in sizes]
                    for sizes in (self.sizes[:-1], self.sizes[1:])
                )
                self._capacity = total  # only now, for the memory may have run out
                self._views.clear()
            elif len(self._views) >= _MAX_SHAPES:
                self._views.clear()
            self._views[n_rows, n_decoded] = [
                _Views(
                    b[:total], a[:total], b[:n_rows], b[n_rows:total], a[:n_rows], a[n_rows:total]
                )
                for b, a in zip(self._below, self._above, strict=True)
            ]
        return self._views[n_rows, n_decoded]

    def hybrid(
        self, network: Network, batch: Batch, objective: Objective, rng: np.random.Generator
    ) -> Array:
        """The gradient of L_disc + λ L_gen, with the whole stack as one autoencoder."""
        self._backpropagate(network, 0, network.depth, batch, objective, rng)
        return self.flat

    def layerwise(
        self, network: Network, batch: Batch, objective: Objective, rng: np.random.Generator
    ) -> Array:
        """Pre-training: each hidden layer denoises its own input, and only the output layer
        learns from the labels."""
        self.flat.fill(0)
        for layer in range(network.depth):
            own = batch._replace(labels=None, reconstruction_weights=batch.weights)
            if layer:
                own = Batch(
                    network.encode(batch.x, depth=layer, extra=batch.extra),
                    None,
                    None,
                    batch.weights,
                )
            self._backpropagate(network, layer, layer + 1, own, objective, rng)
        codes = network.encode(batch.x, extra=batch.extra)
        top = batch._replace(x=codes, reconstruction_weights=None, masked=None)
        clean = objective._replace(corruption=0.0)
        self._backpropagate(network, network.depth, network.depth, top, clean, rng)
        return self.flat

    def _backpropagate(
        self,
        network: Network,
        first: int,
        top: int,
        batch: Batch,
        objective: Objective,
        rng: np.random.Generator,
    ) -> None:
        """Fill in the gradient of hidden layers ``first`` up to ``top``, and of the output."""
        backend, layers, gradient = self.backend, network.layers(), self.layers
        n_decoded = 0 if batch.reconstruction_weights is None else len(batch.reconstruction_weights)
        views = self._buffers(len(batch.x), n_decoded)
        if objective.corruption:
            backend.mask(batch.x, objective.corruption, rng, views[first].inputs)
        else:
            views[first].inputs[...] = batch.x if batch.masked is None else batch.masked
        for layer in range(first, top):
            code = backend.matmul(
                views[layer].inputs, layers.weights[layer], views[layer + 1].inputs
            )
            if batch.extra is not None and not layer:
                code += batch.extra[:, : network.width]
            backend.activate(code, layers.biases[layer], network.activation)
            if objective.dropout:
                backend.mask(code, objective.dropout, rng, code)
                code *= 1 / (1 - objective.dropout)

        if batch.labels is None:
            gradient.weights[-1].fill(0)
            gradient.biases[-1].fill(0)
            views[top - 1].delta.fill(0)
        else:
            code, delta = views[top].inputs, views[top].delta
            backend.matmul(code, layers.weights[-1], delta)
            delta += layers.biases[-1]
            if batch.offsets is not None:
                delta += batch.offsets
            if batch.extra is not None:
                delta += batch.extra[:, network.width :]
            self.target.delta(
                delta, batch.labels, batch.weights, objective.binary, objective.smoothing
            )
            if batch.extra is not None:
                batch.extra_delta[:, network.width :] += delta
            backend.matmul(code.T, delta, gradient.weights[-1])
            backend.column_sums(delta, gradient.biases[-1])
            if top > first:
                backend.matmul(delta, layers.weights[-1].T, views[top - 1].delta)

        if n_decoded:
            self._decode(network, first, top, views, batch, objective.reconstruction_weight)
            views[top - 1].delta[:n_decoded] += views[top].decoder_delta
        for layer in range(top - 1, first - 1, -1):
            view = views[layer]
            backend.backpropagate(view.delta, views[layer + 1].inputs, network.activation)
            if objective.dropout:
                view.delta[...] *= 1 / (1 - objective.dropout)
            if batch.extra is not None and not layer:
                batch.extra_delta[:, : network.width] += view.delta
            backend.matmul(view.below.T, view.above, gradient.weights[layer])
            backend.column_sums(view.delta, gradient.biases[layer])
            if not n_decoded:
                gradient.decoder_biases[layer].fill(0)
            if layer > first:
                backend.matmul(view.delta, layers.weights[layer].T, views[layer - 1].delta)

    def _decode(
        self,
        network: Network,
        first: int,
        top: int,
        views: list[_Views],
        batch: Batch,
        weight: float,
    ) -> None:
        """Reconstruct the first rows, and carry that loss back up to the top code."""
        backend, layers = self.backend, network.layers()
        n_decoded = len(batch.reconstruction_weights)
        views[top - 1].decoder_inputs[...] = views[top].inputs[:n_decoded]
        for layer in range(top - 1, first, -1):
            code = views[layer - 1].decoder_inputs
            backend.matmul(views[layer].decoder_inputs, layers.weights[layer].T, code)
            backend.activate(code, layers.decoder_biases[layer], network.activation)
        delta = views[first].decoder_delta
        backend.matmul(views[first].decoder_inputs, layers.weights[first].T, delta)
        gained = not (first or network.unit_inputs)
        if gained:
            delta *= network.decoder_gain
        backend.reconstruction_delta(
            delta,
            layers.decoder_biases[first],
            batch.x[:n_decoded],
            batch.reconstruction_weights,
            weight,
            network.activation == "logistic" if first else network.unit_inputs,
        )
        for layer in range(first, top):
            backend.column_sums(delta, self.layers.decoder_biases[layer])
            if gained and not layer:
                delta *= network.decoder_gain
            delta = backend.matmul(delta, layers.weights[layer], views[layer + 1].decoder_delta)
            if layer + 1 < top:
                backend.backpropagate(delta, views[layer].decoder_inputs, network.activation)
