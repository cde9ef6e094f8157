"""SGD, RMSprop and Adam on flat vectors.

An optimiser keeps nothing, so it cannot be left holding the arrays of a network that has since been
resized or reloaded.
"""

import numpy as np

from .._kernels import Array, Backend

N_MOMENTS = {"sgd": 0, "rmsprop": 1, "adam": 2}
DECAY, MOMENTUM = 0.99, 0.9


def step_rates(solver: str, rate: float, steps: np.ndarray) -> np.ndarray:
    """For the ``steps`` with these numbers, counted from 1.

    The moments are decayed sums, and these rates have the factors that make them unbiased means.
    """
    if solver == "sgd":
        return np.full(len(steps), float(rate))
    rates = rate * np.sqrt((1 - DECAY**steps) / (1 - DECAY))
    return rates if solver == "rmsprop" else rates * (1 - MOMENTUM) / (1 - MOMENTUM**steps)


def take_step(
    backend: Backend, solver: str, weights: Array, gradient: Array, moments: Array, rate: float
) -> None:
    """At one of the ``step_rates``."""
    if solver == "sgd":
        backend.sgd_step(weights, gradient, rate)
    elif solver == "rmsprop":
        backend.rmsprop_step(weights, gradient, moments[0], rate, DECAY)
    else:
        backend.adam_step(weights, gradient, moments[1], moments[0], rate, MOMENTUM, DECAY)
