"""The autoencoder's gradients against finite differences, and its optimisers against textbooks."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax
from skdeepstream._dae.gradient import Batch, Gradient, Objective
from skdeepstream._dae.network import LIVE, Network, split_layers
from skdeepstream._dae.optimizers import N_MOMENTS, take_step

from skdeepstream._kernels import get_backend
from skdeepstream._state.parts import new_generator

BACKEND = get_backend("cpu")
FUNCTIONS = {
    "identity": lambda z: z,
    "logistic": expit,
    "relu": lambda z: np.maximum(z, 0),
    "tanh": np.tanh,
}
N_ROWS, N_COLUMNS, N_CLASSES = 7, 5, 3
LAMBDA, GAIN = 0.7, 0.6
each_shape = pytest.mark.parametrize("hidden", [(3,), (1, 2), (4, 3, 2)], ids=str)
each_activation = pytest.mark.parametrize("activation", FUNCTIONS)
each_scaling = pytest.mark.parametrize("unit", [False, True], ids=["running", "unit"])


class Problem:
    """A random network and batch, and the losses of the paper's Section 2.2 in float64."""

    def __init__(self, hidden, activation, unit):
        rng = np.random.default_rng(0)
        self.sizes, self.activation, self.unit = [N_COLUMNS, *hidden, N_CLASSES], activation, unit
        self.network = Network(BACKEND, self.sizes, activation, "sgd", unit, rng)
        self.network.state[LIVE] = rng.normal(0.15, 0.5, self.network.state.shape[1])
        self.network.decoder_gain[:] = GAIN
        self.flat = self.network.state[LIVE].astype(np.float64)
        self.layers = split_layers(self.flat, self.sizes)
        shape = (N_ROWS, N_COLUMNS)
        self.x = (rng.random(shape) if unit else rng.normal(size=shape)).astype(np.float32)
        self.labels = np.arange(N_ROWS) % N_CLASSES
        self.weights = rng.random(N_ROWS).astype(np.float32)
        self.depth = len(hidden)

    def up(self, h, first, top):
        for layer in range(first, top):
            h = FUNCTIONS[self.activation](
                h @ self.layers.weights[layer] + self.layers.biases[layer]
            )
        return h

    def generative(self, noisy, clean, first, top):
        """Equation 1 or half the squared error, one value a row."""
        weights, _, biases = self.layers
        h = self.up(noisy, first, top)
        for layer in reversed(range(first + 1, top)):
            h = FUNCTIONS[self.activation](h @ weights[layer].T + biases[layer])
        gain = 1 if first or self.unit else GAIN
        z = gain * h @ weights[first].T + biases[first]
        if self.activation == "logistic" if first else self.unit:
            return -(clean * np.log(expit(z)) + (1 - clean) * np.log(expit(-z))).sum(axis=1)
        return 0.5 * ((z - clean) ** 2).sum(axis=1)

    def discriminative(self, code, binary):
        """Equation 2 or the categorical cross-entropy, one value a row."""
        p = softmax(code @ self.layers.weights[-1] + self.layers.biases[-1], axis=1)
        y = np.eye(N_CLASSES)[self.labels]
        return -(y * np.log(p) + binary * (1 - y) * np.log(1 - p)).sum(axis=1)

    def assert_gradient(self, gradient, loss):
        slopes = np.zeros_like(self.flat)
        for i, value in enumerate(self.flat.copy()):
            self.flat[i] = value + 1e-6
            above = loss()
            self.flat[i] = value - 1e-6
            slopes[i] = (above - loss()) / 2e-6
            self.flat[i] = value
        found, expected = (split_layers(flat, self.sizes) for flat in (gradient, slopes))
        assert slopes.any()
        for name in expected._fields:
            for layer, truth in enumerate(getattr(expected, name)):
                tolerance = 1e-4 * np.abs(truth).max() + 1e-7
                assert_allclose(getattr(found, name)[layer], truth, 0, tolerance, True, name)


def noise_mask(shape, level, rng):
    kept = np.empty(shape, np.float32)
    BACKEND.mask(np.ones(shape, np.float32), level, rng, kept)
    return kept


@each_shape
@each_activation
@each_scaling
def test_hybrid_gradient(hidden, activation, unit):
    p = Problem(hidden, activation, unit)
    gradient = Gradient(p.network)  # shared, so that a stale buffer would show
    for labelled, binary, n_decoded, corruption in [
        (True, False, 3, 0.3),
        (True, True, N_ROWS, 0.0),
        (False, False, N_ROWS, 0.3),
        (True, False, 0, 0.3),
    ]:
        noisy = p.x * noise_mask(p.x.shape, corruption, new_generator(0))
        shares = np.linspace(0.2, 1, n_decoded, dtype=np.float32)

        def loss(noisy=noisy, shares=shares, labelled=labelled, binary=binary):
            label_loss = p.weights @ p.discriminative(p.up(noisy, 0, p.depth), binary)
            decoded = p.generative(noisy, p.x, 0, p.depth)[: len(shares)]
            return labelled * label_loss + LAMBDA * shares @ decoded

        batch = Batch(p.x, p.labels if labelled else None, p.weights, shares if n_decoded else None)
        objective = Objective(corruption, binary, LAMBDA)
        p.assert_gradient(gradient.hybrid(p.network, batch, objective, new_generator(0)), loss)


@each_shape
@each_activation
@each_scaling
def test_layerwise_gradient(hidden, activation, unit):
    p, rng = Problem(hidden, activation, unit), new_generator(0)
    # Each layer's input is held fixed: no gradient passes from one layer to the one below.
    *inputs, top = [p.up(p.x, 0, layer) for layer in range(p.depth + 1)]
    noisy = [clean * noise_mask(clean.shape, 0.3, rng) for clean in inputs]

    def loss():
        own = sum(p.generative(noisy[i], inputs[i], i, i + 1) for i in range(p.depth))
        return p.weights @ (p.discriminative(top, unit) + LAMBDA * own)

    batch, objective = Batch(p.x, p.labels, p.weights, None), Objective(0.3, unit, LAMBDA)
    found = Gradient(p.network).layerwise(p.network, batch, objective, new_generator(0))
    p.assert_gradient(found, loss)


@each_shape
@each_activation
@each_scaling
def test_the_reported_loss_is_the_one_that_is_minimised(hidden, activation, unit):
    p = Problem(hidden, activation, unit)
    assert_allclose(p.network.reconstruction_loss(p.x), p.generative(p.x, p.x, 0, p.depth), 1e-4)


@pytest.mark.parametrize("level", [0.0, 0.2, 0.999])
def test_masking_noise(level):
    x = np.random.default_rng(0).normal(size=(1001, 67)).astype(np.float32)
    noisy, again, rng = np.empty_like(x), np.empty_like(x), new_generator(0)
    BACKEND.mask(x, level, rng, noisy)
    BACKEND.mask(x, level, rng, again)
    assert_array_equal(noisy[noisy != 0], x[noisy != 0])
    assert np.mean(noisy == 0) == pytest.approx(level, abs=0.006)
    assert np.mean((noisy == 0) & (again == 0)) == pytest.approx(level**2, abs=0.006)


@pytest.mark.parametrize("size", [7, 70_001])
@pytest.mark.parametrize("solver", N_MOMENTS)
def test_ten_steps_of_each_optimiser(solver, size):
    rng = np.random.default_rng(0)
    expected, mean, square = rng.normal(size=size), 0, 0
    weights, moments = expected.astype(np.float32), np.zeros((N_MOMENTS[solver], size), np.float32)
    for step in range(1, 11):
        gradient = rng.choice([-1, 1], size) * rng.uniform(0.01, 3, size)
        # Kingma and Ba's Algorithm 1; RMSprop is the same without the first moment.
        mean, square = 0.9 * mean + 0.1 * gradient, 0.99 * square + 0.01 * gradient**2
        root = np.sqrt(square / (1 - 0.99**step))
        moves = {"sgd": gradient, "rmsprop": gradient / root, "adam": mean / (1 - 0.9**step) / root}
        expected -= 0.05 * moves[solver]
        bound = take_step(
            BACKEND, solver, weights, gradient.astype(np.float32), moments, 0.05, step
        )
        assert_allclose(weights, expected, atol=1e-5)
        assert np.abs(0.05 * moves[solver]).max() <= bound * (1 + 1e-6)


@pytest.mark.parametrize("solver", N_MOMENTS)
def test_no_gradient_is_no_move(solver):
    weights, moments = np.ones(3, np.float32), np.zeros((N_MOMENTS[solver], 3), np.float32)
    for step in range(1, 4):
        take_step(BACKEND, solver, weights, np.zeros(3, np.float32), moments, 0.1, step)
    assert_array_equal(weights, 1)


def test_label_smoothing_is_the_gradient_against_a_smoothed_target():
    rng = np.random.default_rng(0)
    logits, labels, weights = rng.normal(size=(5, 4)), rng.integers(4, size=5), rng.random(5)
    target = 0.8 * np.eye(4)[labels] + 0.2 / 4

    def loss(z):
        return -weights @ (target * np.log(softmax(z, axis=1))).sum(axis=1)

    steps = 1e-6 * np.eye(logits.size).reshape(-1, *logits.shape)
    expected = [(loss(logits + step) - loss(logits - step)) / 2e-6 for step in steps]
    delta = softmax(logits, axis=1).astype(np.float32)
    BACKEND.label_delta(delta, labels, weights.astype(np.float32), False, 0.2)
    np.testing.assert_allclose(delta.ravel(), expected, atol=1e-6)
