"""Gradients and training steps against finite differences of losses that are written out here."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax

from skdeepstream._data.rows import COLUMN_BITS, Bags
from skdeepstream._features.encoder import Inputs
from skdeepstream._kernels import get_backend
from skdeepstream._nn import resize
from skdeepstream._nn.backprop import Batch, backpropagate
from skdeepstream._nn.embedding import Rates
from skdeepstream._nn.heads import Classes, Labels
from skdeepstream._nn.layers import AVERAGE, LIVE
from skdeepstream._nn.network import Feed, Network
from skdeepstream._nn.numbers import LEVELS, Numbers
from skdeepstream._nn.training import Lesson, Recipe, train
from skdeepstream._state.axes import grown, reindex
from skdeepstream._state.parts import new_generator

BACKEND = get_backend("cpu")
FUNCTIONS = {
    "identity": lambda z: z,
    "logistic": expit,
    "relu": lambda z: np.maximum(z, 0),
    "tanh": np.tanh,
}
N_ROWS, N_COLUMNS, N_CLASSES, N_SLOTS = 7, 5, 3, 4
LAMBDA, GAIN, SMOOTHING, PINBALL_WEIGHT = 0.7, 0.6, 0.2, 0.3
# Plain gradient descent with a step of 1, so that a weight moves by exactly its gradient.
PLAIN = Recipe(
    rate=1.0,
    embedding_rates=Rates(0.0, 0.0, 1e-6),
    decay=0.0,
    corruption=0.0,
    hidden_keys=0.0,
    dropout=0.0,
    reconstruction_weight=0.0,
    reconstruction_interval=1,
    averaging=0.0,
)
each_shape = pytest.mark.parametrize("hidden", [(3,), (1, 2), (4, 3, 2)], ids=str)
each_activation = pytest.mark.parametrize("activation", FUNCTIONS)
each_scaling = pytest.mark.parametrize("unit", [False, True], ids=["running", "unit"])

LABELS = np.arange(N_ROWS) % N_CLASSES
ONE_HOT = np.eye(N_CLASSES)[LABELS]
IS_KNOWN = np.arange(N_ROWS * N_CLASSES).reshape(N_ROWS, N_CLASSES) % 4 > 0
AMOUNTS = np.where(IS_KNOWN, np.random.default_rng(1).uniform(50, 90, IS_KNOWN.shape), np.nan)
OFFSETS = np.random.default_rng(2).normal(size=ONE_HOT.shape).astype(np.float32)


def cross_entropy(outputs, truth=ONE_HOT):
    return -(truth * np.log(softmax(outputs, axis=1))).sum(axis=1)


def smoothed_cross_entropy(outputs):
    shares = (ONE_HOT.sum(axis=0) + 1 / N_CLASSES) / (N_ROWS + 1)  # with one even row as a prior
    return cross_entropy(outputs, (1 - SMOOTHING) * ONE_HOT + SMOOTHING * shares)


def binary_losses(p):
    return -ONE_HOT * np.log(p) - (1 - ONE_HOT) * np.log(1 - p)


def squares_and_pinballs(outputs):
    truth = np.nan_to_num((AMOUNTS - np.nanmean(AMOUNTS, axis=0)) / np.nanstd(AMOUNTS, axis=0))
    gaps = truth[..., None] - outputs[:, N_CLASSES:].reshape(N_ROWS, N_CLASSES, -1)
    pinball = np.maximum(LEVELS * gaps, (LEVELS - 1) * gaps).sum(axis=2)
    losses = (outputs[:, :N_CLASSES] - truth) ** 2 / 2 + PINBALL_WEIGHT * pinball
    return (losses * IS_KNOWN).sum(axis=1)


# The head, its targets, the smoothing, the offsets of the outputs, and each row's loss.
HEADS = {
    "classes": (Classes, LABELS, 0.0, None, cross_entropy),
    "smoothed": (Classes, LABELS, SMOOTHING, None, smoothed_cross_entropy),
    "offsets": (Classes, LABELS, 0.0, OFFSETS, lambda z: cross_entropy(z + OFFSETS)),
    "equation 2": (
        partial(Classes, "binary_softmax"),
        LABELS,
        SMOOTHING,  # which this loss ignores
        None,
        lambda z: binary_losses(softmax(z, axis=1)).sum(axis=1),
    ),
    "squashed": (
        partial(Classes, "squashed_softmax"),
        LABELS,
        SMOOTHING,
        OFFSETS,
        lambda z: binary_losses(softmax(expit(z + OFFSETS), axis=1)).sum(axis=1),
    ),
    "labels": (
        Labels,
        np.where(IS_KNOWN, ONE_HOT, np.nan),
        0.0,
        None,
        lambda z: (binary_losses(expit(z)) * IS_KNOWN).sum(axis=1),
    ),
    "numbers": (Numbers, AMOUNTS, 0.0, None, squares_and_pinballs),
}
each_head = pytest.mark.parametrize("head", HEADS)


def slopes(loss, array):
    """Of ``loss()``, which reads the float64 ``array``, by central differences."""
    found = np.zeros_like(array)
    for index, value in np.ndenumerate(array.copy()):
        array[index] = value + 1e-6
        above = loss()
        array[index] = value - 1e-6
        found[index] = (above - loss()) / 2e-6
        array[index] = value
    return found


def assert_close(found, expected, what=""):
    assert_allclose(found, expected, 0, 1e-4 * np.abs(expected).max() + 1e-6, err_msg=what)


class Problem:
    """A random network and batch, and the losses of the paper's Section 2.2 in float64."""

    def __init__(self, hidden, activation="tanh", unit=False, head="classes", n_columns=N_COLUMNS):
        self.rng = rng = np.random.default_rng(0)
        self.activation, self.unit, self.depth = activation, unit, len(hidden)
        self.shares = rng.random(N_ROWS).astype(np.float32)

        new_head, targets, smoothing, offsets, self.label_losses = HEADS[head]
        self.head, targets = new_head(), targets.astype(np.float64).reshape(N_ROWS, -1)
        reindex(self.head, "class", grown(0, N_CLASSES))
        stored = self.head.follow(targets, np.ones(N_ROWS), None, None, lambda n: False).stored
        self.goals = self.head.goals(stored, self.shares, smoothing)._replace(offsets=offsets)

        self.network = network = Network(
            BACKEND, [n_columns, *hidden], activation, "sgd", unit, rng
        )
        resize.reindex_outputs(network, grown(0, self.head.n_outputs))
        reindex(network, "slot", grown(0, N_SLOTS))
        network.versions[...] = rng.normal(0.15, 0.5, network.versions.shape)
        for layer in network.layers[:-1]:
            layer.bias[...] += 0.5  # so that even a lone ReLU unit fires
        network.embedding.weights[...] = rng.normal(0, 0.5, network.embedding.weights.shape)
        network.decoder_gain[:] = 1 if unit else GAIN
        self.layers = [
            [array.astype(np.float64) for array in layer.version(LIVE)] for layer in network.layers
        ]
        self.embedded = network.embedding.weights.astype(np.float64)

        shape = (N_ROWS, n_columns)
        self.x = (rng.random(shape) if unit else rng.normal(size=shape)).astype(np.float32)
        # How much each row has of each slot. The first row has none, and no row has the last.
        self.amounts = rng.integers(3, size=(N_ROWS, N_SLOTS)).astype(np.float32) / 2
        self.amounts[0] = self.amounts[:, -1] = 0

    def inputs(self, with_slots=True):
        rows, slots = np.nonzero(self.amounts)
        sizes = np.count_nonzero(self.amounts, axis=1)
        bags = Bags(sizes, slots << COLUMN_BITS, self.amounts[rows, slots])
        return Inputs(self.x, bags if with_slots else None, np.zeros((N_ROWS, 0, 2), np.float32))

    def train(self, with_slots=False, stops=(0, N_ROWS), owners=None, **recipe):
        owners = np.arange(self.x.shape[1]) if owners is None else owners
        lesson = Lesson(self.inputs(with_slots), owners, self.goals, self.shares, list(stops))
        if stops[-1] < N_ROWS:
            lesson = lesson.of(0, stops[-1])
        train(self.network, self.head, lesson, PLAIN._replace(**recipe), new_generator(0))

    def moves(self):
        """By how much each parameter has fallen since the start."""
        return [
            [old - new for old, new in zip(own, layer.version(LIVE), strict=True)]
            for own, layer in zip(self.layers, self.network.layers, strict=True)
        ]

    def up(self, h, first, top, extra=None, dropout=None):
        for place in range(first, top):
            weights, bias, _ = self.layers[place]
            added = 0 if place or extra is None else extra[:, : len(bias)]
            h = FUNCTIONS[self.activation](h @ weights + bias + added)
            h = h if dropout is None else h * dropout[place]
        return h

    def generative(self, code, clean, first, top):
        """Equation 1 or half the squared error, one value a row."""
        for weights, _, bias in self.layers[first + 1 : top][::-1]:
            code = FUNCTIONS[self.activation](code @ weights.T + bias)
        weights, _, bias = self.layers[first]
        z = (1 if first or self.unit else GAIN) * code @ weights.T + bias
        if self.activation == "logistic" if first else self.unit:
            return -(clean * np.log(expit(z)) + (1 - clean) * np.log(expit(-z))).sum(axis=1)
        return 0.5 * ((z - clean) ** 2).sum(axis=1)

    def outputs(self, code, extra=None):
        weights, bias, _ = self.layers[-1]
        return code @ weights + bias + (0 if extra is None else extra[:, -len(bias) :])

    def loss(self, noisy, extra=None, dropout=None, labelled=True, weight=LAMBDA):
        code = self.up(noisy, 0, self.depth, extra, dropout)
        label_losses = self.label_losses(self.outputs(code, extra))
        decoded = self.generative(code, self.x, 0, self.depth)
        return self.shares @ (labelled * label_losses + weight * decoded)

    def assert_gradient(self, found, loss):
        assert found[0][0].any()
        for place, (own, arrays) in enumerate(zip(found, self.layers, strict=True)):
            names = ("weights", "bias", "decoder bias")
            for name, given, array in zip(names, own, arrays, strict=True):
                assert_close(given, slopes(loss, array), f"{name} of layer {place}")

    def check_backpropagation(self, labelled, weight, slots_and_dropout):
        network, noisy = self.network, self.x * (self.rng.random(self.x.shape) > 0.3)
        extra = dropout = extra_slope = None
        if slots_and_dropout:
            extra, extra_slope = self.amounts @ self.embedded, network.feed(self.inputs()).extra * 0
            dropout = [
                (self.rng.random((N_ROWS, width)) > 0.25) / np.float32(0.75)
                for width in network.widths
            ]
        batch = Batch(
            Feed(noisy, None if extra is None else extra.astype(np.float32)),
            self.x,
            partial(self.head.slope, BACKEND, self.goals) if labelled else None,
            self.shares * np.float32(weight) if weight else None,
            dropout,
            extra_slope,
        )
        # An optimiser leaves anything in the gradient. Without labels, training clears it first.
        network.gradient.fill(np.nan if labelled else 0)
        backpropagate(network, batch)
        loss = partial(self.loss, noisy, extra, dropout, labelled, weight)
        self.assert_gradient([layer.gradient for layer in network.layers], loss)
        if slots_and_dropout:
            assert_close(extra_slope, slopes(loss, extra), "the embedding's sums")


@each_shape
@each_activation
@each_scaling
def test_the_gradient_of_every_stack(hidden, activation, unit):
    problem = Problem(hidden, activation, unit)
    problem.check_backpropagation(labelled=True, weight=LAMBDA, slots_and_dropout=True)
    problem.check_backpropagation(labelled=True, weight=0, slots_and_dropout=False)
    problem.check_backpropagation(labelled=False, weight=LAMBDA, slots_and_dropout=False)


@each_head
def test_the_gradient_of_every_head(head):
    Problem((4, 3), head=head).check_backpropagation(True, LAMBDA, slots_and_dropout=True)


@each_shape
@each_activation
@each_scaling
def test_the_reported_outputs_and_loss_are_those_that_are_trained(hidden, activation, unit):
    p = Problem(hidden, activation, unit)
    extra, feed = p.amounts @ p.embedded, p.network.feed(p.inputs())
    code = p.up(p.x, 0, p.depth, extra)
    assert_close(p.network.outputs(feed), p.outputs(code, extra))
    assert_close(p.network.reconstruction_loss(feed), p.generative(code, p.x, 0, p.depth))


@each_head
@pytest.mark.parametrize("hidden", [(3,), (4, 3)], ids=str)
def test_a_step_goes_down_the_gradient_and_each_slot_by_its_own_rate(head, hidden):
    p, rates = Problem(hidden, head=head), (0.1, 0.3)
    p.train(with_slots=True, reconstruction_weight=LAMBDA, embedding_rates=Rates(*rates, 1e-6))

    def loss():
        return p.loss(p.x, p.amounts @ p.embedded)

    p.assert_gradient(p.moves(), loss)
    # Adagrad's first step has the gradient's direction, and the rate as its root mean square.
    moves = p.embedded - p.network.embedding.weights
    parts = (np.split(each[:-1], [hidden[0]], axis=1) for each in (moves, slopes(loss, p.embedded)))
    for move, gradient, rate in zip(*parts, rates, strict=True):
        sizes = np.sqrt((gradient**2).mean(axis=1, keepdims=True))
        assert_close(move, rate * gradient / (sizes + 1e-6))
    assert_array_equal(moves[-1], 0)


@each_shape
@each_activation
@each_scaling
def test_pretraining_steps_down_each_layers_own_loss(hidden, activation, unit):
    p = Problem(hidden, activation, unit)
    # Each layer's input is held fixed: no gradient passes from one layer to the one below.
    *inputs, top = [p.up(p.x, 0, place) for place in range(p.depth + 1)]

    def loss():
        own = sum(p.generative(p.up(x, i, i + 1), x, i, i + 1) for i, x in enumerate(inputs))
        return p.shares @ (p.label_losses(p.outputs(top)) + own)

    p.train(pretrain=True, reconstruction_weight=LAMBDA)  # which is fine-tuning's alone
    p.assert_gradient(p.moves(), loss)


@pytest.mark.parametrize("level", [0.0, 0.2, 0.9])
def test_masking_noise_hides_its_share_of_the_columns_and_each_one_whole(level):
    p = Problem((2,), "identity", n_columns=3 * 4000)
    p.x /= 1000  # so that the softmax is not certain
    p.train(stops=(0, 1), owners=np.arange(4000).repeat(3), corruption=level)
    is_hidden = ~p.moves()[0][0].any(axis=1).reshape(-1, 3)  # a hidden input's weights stay
    is_large = (np.abs(p.x[0]) > 1e-4).reshape(-1, 3).all(axis=1)  # a move that float32 shows
    assert_array_equal(is_hidden[is_large].all(axis=1), is_hidden[is_large].any(axis=1))
    assert is_hidden[is_large].mean() == pytest.approx(level, abs=0.025)


def test_dropout_hides_its_share_of_the_units_and_scales_the_rest_up():
    p = Problem((2000,), "logistic")
    # Without these weights, the outputs are their biases whichever units are hidden.
    p.network.layers[1].weights[...] = p.layers[1][0][...] = 0
    p.train(stops=(0, 1), dropout=0.25)
    weight_moves, bias_moves, _ = p.moves()[1]
    factors = weight_moves[:, 0] / bias_moves[0] / p.up(p.x[:1], 0, 1)[0]
    assert np.mean(factors == 0) == pytest.approx(0.25, abs=0.03)
    assert_allclose(factors[factors != 0], 1 / 0.75, rtol=1e-3)


def test_decay_shrinks_the_weights_and_the_average_follows_them_at_every_step():
    p, stops = Problem((3,)), range(N_ROWS + 1)
    live, average = p.network.versions.copy()
    p.train(stops=stops, rate=0.0, averaging=0.1)
    assert_close(p.network.versions[AVERAGE], live + (average - live) * 0.9**N_ROWS)
    p.train(stops=stops, rate=0.0, decay=0.05)
    assert_close(p.network.versions[LIVE], live * 0.95**N_ROWS)
