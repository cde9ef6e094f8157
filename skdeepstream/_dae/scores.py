"""What was predicted of some rows before their labels came, and how it turned out."""

from typing import NamedTuple

import numpy as np

from .._kernels import Array, Backend
from .network import Feed


class Forecast(NamedTuple):
    """On the device."""

    feed: Feed  # the rows, as the network took them
    guesses: Array  # see ``Target.guesses``
    was_possible: bool  # whether any label had been learned
    stuck: Array  # whether each row is blank, or the same as the one before: an outage
    feedback: Array = None  # a vector that the forecaster wants on the host, at no further wait


class Scores(NamedTuple):
    """Vectors that are computed on the device and read on the host. None if not measured."""

    guesses: Array  # the forecast's
    stuck: Array  # likewise
    squared_norm: Array  # of the live weights
    losses: Array  # of reconstructing the chunk's newest rows, at its end
    halving_cost: Array  # likewise, if the policy asks for it
    feedback: Array  # the forecast's

    def fetched(self, backend: Backend) -> "Scores":
        """These scores on the host, after a single wait."""
        joined = backend.xp.concatenate([vector for vector in self if vector is not None])
        values = backend.download(joined).astype(np.float64)
        fields, start = [], 0
        for vector in self:
            stop = start if vector is None else start + len(vector)
            fields.append(None if vector is None else values[start:stop])
            start = stop
        scores = Scores._make(fields)
        return scores._replace(stuck=scores.stuck > 0)
