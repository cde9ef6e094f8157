"""SGD, RMSprop and Adam on flat vectors."""

import math

from .._kernels import Array, Backend

N_MOMENTS = {"sgd": 0, "rmsprop": 1, "adam": 2}
_DECAY, _MOMENTUM = 0.99, 0.9


def take_step(
    backend: Backend,
    solver: str,
    weights: Array,
    gradient: Array,
    moments: Array,
    rate: float,
    step: int,
) -> None:
    """Take step number ``step``, counted from 1.

    The optimiser keeps nothing, so it cannot be left holding the arrays of a network that has
    since been resized or reloaded.
    """
    if solver == "sgd":
        backend.sgd_step(weights, gradient, rate)
        return
    # The moments are decayed sums; these factors turn them into unbiased means.
    rate *= math.sqrt((1 - _DECAY**step) / (1 - _DECAY))
    if solver == "rmsprop":
        backend.rmsprop_step(weights, gradient, moments[0], rate, _DECAY)
    else:
        rate *= (1 - _MOMENTUM) / (1 - _MOMENTUM**step)
        backend.adam_step(weights, gradient, moments[1], moments[0], rate, _MOMENTUM, _DECAY)
