"""The optimisers against their textbook forms."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skdeepstream._kernels import get_backend
from skdeepstream._nn.optimizers import N_MOMENTS, step_rates, take_step

BACKEND = get_backend("cpu")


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
        (rate,) = step_rates(solver, 0.05, np.array([step])).tolist()
        take_step(BACKEND, solver, weights, gradient.astype(np.float32), moments, rate)
        assert_allclose(weights, expected, atol=1e-5)


@pytest.mark.parametrize("solver", N_MOMENTS)
def test_no_gradient_is_no_move(solver):
    weights, moments = np.ones(3, np.float32), np.zeros((N_MOMENTS[solver], 3), np.float32)
    for rate in step_rates(solver, 0.1, np.arange(1, 4)).tolist():
        take_step(BACKEND, solver, weights, np.zeros(3, np.float32), moments, rate)
    assert_array_equal(weights, 1)
