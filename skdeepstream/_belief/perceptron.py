"""The classifier on a belief network: logistic layers, trained by iRprop."""

from collections.abc import Iterator
from copy import copy
from itertools import pairwise

import numpy as np

from .._kernels import Array
from .._state.parts import Part
from .blocks import Block, as_shares
from .irprop import IRprop
from .network import BeliefNetwork, precise_layer
from .settings import Settings

_HELD_OUT = 5  # early stopping holds out one row in this many
_FEWEST_HELD_OUT = 20
_TOLERANCE = 0.01  # a held-out squared error this close to the lowest counts as equally good


class Perceptron(Part, kind="perceptron"):
    """An output layer on a network's top units or, if ``fine_tune``, on a copy of all its layers.

    Either way the network itself is left alone, and can still generate.
    """

    on_device = ("parameters",)

    def __init__(self, network: BeliefNetwork, n_classes: int, settings: Settings) -> None:
        self.backend, xp = network.backend, network.backend.xp
        self.fine_tune, self.squared_error = settings.fine_tune, settings.squared_error
        copied = network.layers if self.fine_tune else []
        top = network.layers[-1].n_hidden
        self.sizes = [*(layer.n_visible for layer in copied), top, n_classes]
        parts = [part for rbm in copied for part in (rbm.weights.reshape(-1), rbm.hidden_bias)]
        # Start each logistic output at 1 / n_classes. If many outputs started at one half, the
        # first steps would push all weights down together, and saturate the units.
        output_bias = xp.full(n_classes, -np.log(max(n_classes - 1, 1)), np.float32)
        self.parameters = xp.concatenate(
            [*parts, xp.zeros(n_classes * top, np.float32), output_bias]
        )

    def layers(self, vector: Array) -> list[tuple[Array, Array]]:
        """Views of ``vector`` as weights of shape (outputs, inputs) and biases."""
        views, start = [], 0
        for n_inputs, n_outputs in pairwise(self.sizes):
            stop = start + n_inputs * n_outputs
            views.append((vector[start:stop].reshape(n_outputs, -1), vector[stop:][:n_outputs]))
            start = stop + n_outputs
        return views

    def _activations(self, inputs: Array) -> list[Array]:
        values, layers = [inputs], self.layers(self.parameters)
        for depth, (weights, bias) in enumerate(layers, 1):
            softmax = depth == len(layers) and not self.squared_error
            values.append(self.backend.matmul(values[-1], weights.T))
            self.backend.activate(values[-1], bias, "identity" if softmax else "logistic")
            if softmax:
                self.backend.softmax(values[-1])
        return values

    def probabilities(self, network: BeliefNetwork, codes: Array) -> Array:
        xp = self.backend.xp
        values = codes if self.fine_tune else network.precisely_up(codes)
        *hidden, output = self.layers(self.parameters)
        for weights, bias in hidden:
            values = precise_layer(self.backend, values, weights, bias)
        logits = precise_layer(self.backend, values, *output, logistic=False)
        if self.squared_error:  # logistic outputs, as shares of their sum
            logits = xp.minimum(logits, 0) - xp.log1p(xp.exp(-abs(logits)))
        odds = xp.exp(logits - logits.max(axis=1, keepdims=True))
        return (odds / odds.sum(axis=1, keepdims=True)).astype(xp.float32)

    def backpropagate(
        self, inputs: Array, labels: Array, shares: Array, gradient: Array, errors: Array = None
    ) -> Array:
        """Set ``gradient`` to that of the weighted loss, and return the loss as a device value.

        ``errors``, if given, receives each row's squared error.
        """
        backend, xp = self.backend, self.backend.xp
        *values, outputs = self._activations(inputs)
        targets = labels[:, None] == xp.arange(outputs.shape[1])
        delta = outputs - targets
        if errors is not None:
            errors[:] = (delta * delta).sum(axis=1)
        if self.squared_error:
            losses = 0.5 * (delta * delta).sum(axis=1)
            backend.backpropagate(delta, outputs, "logistic")
        else:
            losses = -xp.log((outputs * targets).sum(axis=1) + 1e-30)
        delta *= shares[:, None]
        layers, changes = self.layers(self.parameters), self.layers(gradient)
        for depth in reversed(range(len(layers))):
            backend.matmul(delta.T, values[depth], out=changes[depth][0])
            backend.column_sums(delta, changes[depth][1])
            if depth:
                delta = backend.matmul(delta, layers[depth][0])
                backend.backpropagate(delta, values[depth], "logistic")
        return (losses * shares).sum()

    def penalise(self, strength: float, gradient: Array) -> Array:
        """Add the gradient of the L2 penalty on the weights, and return the penalty."""
        squares = []
        for (weights, _), (change, _) in zip(
            self.layers(self.parameters), self.layers(gradient), strict=True
        ):
            change += strength * weights
            squares.append((weights * weights).sum())
        return 0.5 * strength * sum(squares)

    def train(self, network: BeliefNetwork, blocks: list[Block], settings: Settings) -> None:
        """Take ``settings.n_irprop_iter`` steps, each on all labelled ``blocks`` of codes."""
        xp = self.backend.xp
        if not self.fine_tune:
            blocks = [block.through(network.up) for block in blocks]
        weights = np.concatenate([block.weights for block in blocks])
        held = _held_out(np.concatenate([np.asarray(block.labels) for block in blocks]))
        if not settings.early_stopping or held.sum() < _FEWEST_HELD_OUT:
            for _ in self._steps(blocks, weights, settings):
                pass
            return
        n_best = self._best_n_steps(blocks, weights, held, settings)
        best = self.parameters.copy()
        # Reading ``n_best`` would wait for the device, so take all steps and keep the right one.
        for n_steps, _ in enumerate(self._steps(blocks, weights, settings), 1):
            best = xp.where(n_best >= n_steps, self.parameters, best)
        self.parameters = best

    def _best_n_steps(
        self, blocks: list[Block], weights: np.ndarray, held: np.ndarray, settings: Settings
    ) -> Array:
        """Train a copy without the ``held`` rows, and find the last step before it overfits."""
        xp, rehearsal = self.backend.xp, copy(self)
        rehearsal.parameters = self.parameters.copy()
        shares = self.backend.upload(as_shares(weights * held))
        steps = rehearsal._steps(blocks, weights * ~held, settings)
        curve = xp.stack([(errors * shares).sum() for errors in steps])
        good = curve <= curve.min() + _TOLERANCE
        return (good * (xp.arange(len(curve)) + 1)).max()

    def _steps(
        self, blocks: list[Block], weights: np.ndarray, settings: Settings
    ) -> Iterator[Array]:
        """Take the steps of iRprop. After each, yield the rows' squared errors before that step."""
        backend, xp = self.backend, self.backend.xp
        ends = np.cumsum([len(block.weights) for block in blocks]).tolist()
        spans = [slice(*span) for span in pairwise([0, *ends])]
        shares, errors = backend.upload(as_shares(weights)), xp.empty(len(weights), np.float32)
        labels = [backend.upload(np.asarray(block.labels)) for block in blocks]
        optimiser = IRprop(backend, len(self.parameters), settings.backtrack)
        gradient, part = xp.empty_like(self.parameters), xp.empty_like(self.parameters)
        for _ in range(settings.n_irprop_iter):
            loss = 0
            for i, (block, span) in enumerate(zip(blocks, spans, strict=True)):
                loss = loss + self.backpropagate(
                    block.load(), labels[i], shares[span], part if i else gradient, errors[span]
                )
                if i:
                    gradient += part
            if settings.alpha:
                loss = loss + self.penalise(settings.alpha / len(weights), gradient)
            optimiser.step(self.parameters, gradient, loss)
            yield errors


def _held_out(labels: np.ndarray) -> np.ndarray:
    """Mark every fifth row of each class, so that a very small class keeps all its rows."""
    order = np.argsort(labels, kind="stable")
    ranks = np.empty(len(labels), np.int64)
    ranks[order] = np.arange(len(labels)) - np.searchsorted(labels[order], labels[order])
    return ranks % _HELD_OUT == _HELD_OUT - 1
