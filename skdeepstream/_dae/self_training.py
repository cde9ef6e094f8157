"""Learning from rows that have no label."""

import math
from itertools import pairwise

import numpy as np

from .._data.rows import joined_words
from .._features.coder import Coder, Inputs
from .._kernels import Array
from .network import AVERAGE
from .replay import Replay, batch_edges
from .trainer import GAIN_ROWS, Lesson, Regime, Trainer

# A guess is learned only if it is this probable, and then through this many masks at once. With a
# laxer bar or lighter noise, common classes take over the rows of rare ones.
_SURE, _N_MASKS = 0.99, 4
_MOST_MASKED = 0.7
# The average makes the guesses, so it follows what they teach at this share of its usual pace.
_AVERAGING_PACE = 10


def learn(inputs: Inputs, trainer: Trainer, replay: Replay, coder: Coder) -> None:
    """Reconstruct the rows and, where the averaged network is sure of their class, learn to give
    that answer through heavier noise."""
    settings, xp, owners = trainer.settings, trainer.backend.xp, coder.owners()
    trainer.network.refit_decoder_gain(*trainer.network.feed(inputs[-GAIN_ROWS:]))
    guessing = settings.self_training > 0 and len(replay.recent) > 0
    usual = settings.corruption
    heavier = max(usual, min(1 - (1 - usual) ** _N_MASKS, _MOST_MASKED))
    for start, stop in pairwise(batch_edges(len(inputs.dense), settings.batch_size)):
        even = xp.full(stop - start, 1 / (stop - start), np.float32)
        lesson = Lesson(inputs[start:stop], None, even, [0, stop - start])
        if guessing:
            lesson = _guessed(lesson, trainer)
            if old := replay.old_rows(coder, settings, trainer.rng):
                lesson = _joined(lesson, old, xp)
        trainer.learn(
            lesson, owners, Regime(corruption=heavier if guessing else usual, decodable=even)
        )
        trainer.blend(math.ceil((stop - start) / _AVERAGING_PACE))


def _guessed(lesson: Lesson, trainer: Trainer) -> Lesson:
    """With the averaged network's guesses as labels, and no weight where it is unsure."""
    settings, (x, extra) = trainer.settings, trainer.network.feed(lesson.inputs)
    probabilities = trainer.network.logits(x, AVERAGE, extra=extra)
    trainer.backend.softmax(probabilities)
    sure = probabilities.max(axis=1) > _SURE - settings.label_smoothing
    shares = sure * lesson.shares * settings.self_training
    return lesson._replace(labels=probabilities.argmax(axis=1), shares=shares)


def _joined(new: Lesson, old: Lesson, xp: Array) -> Lesson:
    """One batch of both, in which each has half the weight."""
    n_rows, offsets = [new.stops[1], old.stops[1]], old.offsets
    if offsets is not None:
        offsets = xp.concatenate([xp.zeros((n_rows[0], offsets.shape[1]), np.float32), offsets])
    inputs = Inputs(
        xp.concatenate([new.inputs.dense, old.inputs.dense]),
        joined_words([new.inputs.sparse, old.inputs.sparse], n_rows),
    )
    labels, shares = (
        xp.concatenate([new.labels, old.labels]),
        xp.concatenate([new.shares, old.shares]),
    )
    return Lesson(inputs, labels, shares / 2, [0, sum(n_rows)], offsets)
