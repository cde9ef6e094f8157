"""How each of the two networks learns.

No rule asks how noisy a stream is. The autoencoder is keen, its small companion is careful, and
the stacker finds out which of them this stream calls for.
"""

import math
from typing import NamedTuple

from .._nn.embedding import Rates
from .._nn.training import Recipe
from .settings import Settings

COMPANION_WIDTH = 64
_RATE, _FAN_IN = 0.006, 256  # on more inputs than so many it is lower
RAMP_FAN_IN = 4  # in a table an input counts so many times, since a column's inputs move together
_SLOWING_ROWS = 5000  # the rate falls as the root of 1 + rows / these
_STEADY_BATCH = 56  # new rows. The smaller a batch is than this, the further its rate falls.
_AVERAGED_SHARE = 1 / 5  # of the stream so far, at most: the first weights are the worst
_EARLY_ROWS, _EARLY_STEPS = 2000, 2  # so many more steps a row at first, and half that by then


class Temperament(NamedTuple):
    """The rates are multiples of the learning rate. ``regularization`` scales the rest."""

    rate: float
    embedding_rates: Rates
    decay: float
    dropout: float
    memory: float = 1  # times ``averaging_rows``


_KEEN = Temperament(rate=1.0, embedding_rates=Rates(3.3, 5.0, 1e-6), decay=0.03, dropout=0.0)
_CAREFUL = Temperament(
    rate=1.1, embedding_rates=Rates(0.8, 0.0, 2e-2), decay=0.12, dropout=0.2, memory=8
)
# For a regularised network without a companion, as in a model that an earlier release saved.
_ALONE = Temperament(rate=0.5, embedding_rates=Rates(1.6, 2.0, 1e-3), decay=0.06, dropout=0.25)


def batch_size(settings: Settings, n_rows: int) -> float:
    """New rows a step, ``n_rows`` into a concept. Early on, more steps on replayed rows pay."""
    early = _EARLY_STEPS / (1 + n_rows / _EARLY_ROWS) if settings.replay_rows else 0
    return settings.batch_size / (1 + early)


def recipe(
    settings: Settings, place: int, n_networks: int, n_inputs: int, n_rows: int, rows_a_step: float
) -> Recipe:
    """For the network at ``place``, ``n_rows`` into a concept."""
    own, rate = _CAREFUL if place else _KEEN, settings.learning_rate_init
    if n_networks == 1 and settings.regularization and rate is None:
        own = _ALONE  # it has no companion to be careful for it
    # The embedding's steps shrink by themselves, and would learn rows by heart at a high rate.
    first_rate = min(rate or _RATE, _RATE)
    if rate is None:
        # Every weight moves by about the rate, so a unit's input moves with the root of its fan-in.
        # A large batch is as steady from the start as a falling rate would make a small one.
        slowest = max(1, _STEADY_BATCH / settings.batch_size)
        slowing = min(1 + n_rows / _SLOWING_ROWS, slowest) * max(1, n_inputs / _FAN_IN)
        rate = _RATE / math.sqrt(slowing)
    to_units, to_outputs, damping = own.embedding_rates
    # The early extra steps are for the keen network. The careful one takes them shorter.
    patience = batch_size(settings, n_rows) / settings.batch_size if place else 1.0
    horizon = min(settings.averaging_rows * own.memory, _AVERAGED_SHARE * n_rows)
    return Recipe(
        rate=rate * own.rate * patience,
        embedding_rates=Rates(first_rate * to_units, first_rate * to_outputs, damping),
        decay=own.decay * settings.regularization * min(rate * own.rate, 0.1),
        corruption=settings.corruption,
        hidden_keys=own.dropout * settings.regularization,
        dropout=own.dropout * settings.regularization,
        reconstruction_weight=0.0 if place else settings.reconstruction_weight,
        reconstruction_interval=round(1 / settings.reconstruction_share),
        averaging=rows_a_step / settings.n_steps / horizon if horizon else 1.0,
    )
