"""The losses on a network's outputs, each as its slope in them."""

from typing import NamedTuple

import numpy as np

from .._kernels import Array, Backend


class Loss(NamedTuple):
    """By ``name``:

    - "softmax" is the cross-entropy of one class a row;
    - "binary_softmax" is the sum of one binary cross-entropy a class, also under a softmax;
    - "squashed_softmax" is the same, with a sigmoid on each output before the softmax;
    - "logistic" is one binary cross-entropy an output;
    - "squared" is half the squared error of each target's mean. After the means come each target's
      quantiles at ``levels``, under the pinball loss.
    """

    name: str
    levels: np.ndarray = np.zeros(0, np.float32)
    pinball_weight: float = 0.0
    least_rest: float = 1e-7  # of 1 less a probability, where that is divided by


class Goals(NamedTuple):
    """What some rows' outputs should be."""

    truth: Array  # float32, (rows, classes)
    weights: Array  # of each row's loss, or of each of its targets'; (rows, 1) or as ``truth``
    offsets: Array = None  # added to the outputs, for rows that were drawn with other class shares

    def of(self, rows: slice) -> "Goals":
        return Goals(*(None if array is None else array[rows] for array in self))


def inplace_slope(backend: Backend, loss: Loss, goals: Goals, outputs: Array) -> None:
    """Turn the network's outputs into the weighted loss's slope in them."""
    (truth, weights, offsets), xp = goals, backend.xp
    if offsets is not None:
        outputs += offsets
    if loss.name == "squashed_softmax":
        sigmoids = 1 / (1 + xp.exp(-outputs))
        outputs[...] = sigmoids
        inplace_slope(backend, loss._replace(name="binary_softmax"), Goals(truth, weights), outputs)
        outputs *= sigmoids * (1 - sigmoids)
        return
    if loss.name == "logistic":
        outputs[...] = 1 / (1 + xp.exp(-outputs))
    elif loss.name != "squared":
        backend.softmax(outputs)
    if len(loss.levels):
        quantiles = outputs[:, truth.shape[1] :].reshape(*truth.shape, -1)
        pinball = (quantiles > truth[..., None]) - backend.upload(loss.levels)
        pinball *= loss.pinball_weight * weights[..., None]
        outputs[:, truth.shape[1] :] = pinball.reshape(len(outputs), -1)
        outputs = outputs[:, : truth.shape[1]]
    if loss.name == "binary_softmax":
        odds = outputs / xp.maximum(1 - outputs, loss.least_rest) * (1 - truth) - truth
        outputs *= -odds.sum(axis=1, keepdims=True)
        outputs += odds
    else:
        outputs -= truth
    outputs *= weights
