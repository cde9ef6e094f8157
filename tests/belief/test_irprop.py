"""iRprop against a trace worked out by hand, and the gradient it is given against differences."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from skdeepstream import DBNClassifier
from skdeepstream._belief.irprop import IRprop
from skdeepstream._belief.perceptron import Perceptron
from skdeepstream._kernels import get_backend

BACKEND = get_backend("cpu")


def descend(start, n_steps, backtrack, losses=None):
    """The path of one weight on ``w**2``, with a first step of 1."""
    weight, optimiser = np.array([start], np.float32), IRprop(BACKEND, 1, backtrack)
    optimiser.steps[:] = 1
    path = []
    for step in range(n_steps):
        loss = weight[0] ** 2 if losses is None else losses[step]
        optimiser.step(weight, 2 * weight, loss)
        path.append(weight[0])
    return path


def test_irprop_minus_follows_the_hand_trace():
    # Steps of 1 and 1.2 overshoot. It rests, then moves by 0.6 and 0.72, rests, and moves by 0.36.
    expected = [0.3, -0.9, -0.9, -0.3, 0.42, 0.42, 0.06]
    assert_allclose(descend(1.3, 7, backtrack=False), expected, atol=1e-6)


def test_irprop_plus_undoes_a_move_only_if_the_loss_rose():
    # 0.3 to -0.9 raises the loss, and is undone. 0.4 to -0.2, in the second trace, lowers it.
    assert_allclose(descend(1.3, 4, backtrack=True), [0.3, -0.9, 0.3, -0.3], atol=1e-6)
    expected = [0.4, -0.8, 0.4, -0.2, -0.2, 0.1]
    assert_allclose(descend(1.4, 6, backtrack=True), expected, atol=1e-6)


def test_steps_start_at_the_published_size_and_stop_growing_at_50():
    weights, optimiser = np.zeros(2, np.float32), IRprop(BACKEND, 2, backtrack=False)
    moves = []
    for _ in range(60):
        before = weights.copy()
        optimiser.step(weights, np.array([1e-30, 0], np.float32), None)
        moves.append(before - weights)
    assert_allclose([moves[0], moves[1], moves[-1]], [[0.0123, 0], [0.01476, 0], [50, 0]], 1e-5)


def reference_loss(perceptron, vector, inputs, labels, shares, strength):
    layers = perceptron.layers(vector)
    for weights, bias in layers:
        logits = inputs @ weights.T + bias
        inputs = 1 / (1 + np.exp(-logits))
    if perceptron.squared_error:
        losses = 0.5 * ((inputs - np.eye(3)[labels]) ** 2).sum(axis=1)
    else:
        losses = np.log(np.exp(logits).sum(axis=1)) - logits[np.arange(len(labels)), labels]
    return shares @ losses + 0.5 * strength * sum((weights**2).sum() for weights, _ in layers)


@pytest.mark.parametrize("loss", ["log_loss", "squared_error"])
@pytest.mark.parametrize("fine_tune", [True, False])
def test_gradient_matches_finite_differences(loss, fine_tune):
    rng = np.random.default_rng(0)
    labels = np.arange(11) % 3
    model = DBNClassifier((5, 4), n_bins=1, n_epochs=1, max_iter=1, loss=loss, fine_tune=fine_tune)
    network = model.set_params(random_state=0).fit(rng.random((11, 7)), labels)._model.network
    perceptron = Perceptron(network, 3, model._settings(11))
    perceptron.parameters[:] = rng.normal(size=len(perceptron.parameters))
    inputs = rng.random((11, perceptron.sizes[0]), np.float32)
    shares = rng.dirichlet(np.ones(11)).astype(np.float32)
    gradient = np.empty_like(perceptron.parameters)
    value = perceptron.backpropagate(inputs, labels, shares, gradient)
    value += perceptron.penalise(0.03, gradient)

    def loss_at(vector):
        return reference_loss(perceptron, vector, inputs, labels, shares, 0.03)

    vector = perceptron.parameters.astype(np.float64)
    nudges = 1e-5 * np.eye(len(vector))
    differences = [(loss_at(vector + nudge) - loss_at(vector - nudge)) / 2e-5 for nudge in nudges]
    assert value == pytest.approx(loss_at(vector), rel=1e-5)
    assert_allclose(gradient, differences, rtol=1e-3, atol=1e-6)
