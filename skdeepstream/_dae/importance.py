"""How much the network's answers depend on each column."""

from typing import TYPE_CHECKING

import numpy as np

from .._data.rows import COLUMN_MASK, Bags, Rows
from .network import AVERAGE

if TYPE_CHECKING:
    from .learner import AutoencoderLearner

_FEWEST_ROWS, _MOST_ROWS = 32, 1000
_WORK = 2**23  # rows times columns times units


def newest_rows(learner: "AutoencoderLearner", n_rows: int) -> Rows:
    recent = learner.replay.recent
    rows = recent.take(recent.members()[-n_rows:])
    return Rows(rows.rows, rows.words)


def by_shuffling(learner: "AutoencoderLearner") -> np.ndarray:
    """For each column, how far the answers for the newest rows diverge when it is shuffled.

    Were the answers the truth, that is what shuffling would add to the loss. Only the column's own
    part of the first layer is computed anew.
    """
    backend, xp, coder = learner.backend, learner.backend.xp, learner.coder
    network, recent, width = learner.trainer.network, learner.replay.recent, learner.widths()[0]
    n_rows = min(max(_WORK // (coder.n_columns * width), _FEWEST_ROWS), _MOST_ROWS)
    rows = recent.take(recent.members()[-n_rows:])
    if len(rows.labels) < 2:
        return np.zeros(coder.n_columns)
    inputs = coder.code(rows.rows, rows.words, None, rows.records)
    (x, extra), layers = network.feed(inputs), network.layers(AVERAGE)
    sums = xp.zeros((len(x), width + learner.n_classes), np.float32) if extra is None else extra
    sums[:, :width] += backend.matmul(x, layers.weights[0])

    def answers(sums: np.ndarray) -> np.ndarray:
        codes = sums[:, :width].copy()
        backend.activate(codes, layers.biases[0], network.activation)
        outputs = network.logits(codes, AVERAGE, first=1) + sums[:, width:]
        learner.target.finish(outputs)
        return outputs

    # A fixed order that follows no cycle of the stream's.
    donors = backend.upload((np.arange(len(x)) ** 2 * 0.6180339887 % 1).argsort())
    changes, before, owners = x.take(donors, axis=0) - x, answers(sums), coder.owners()
    bags = Bags.empty(len(x)) if inputs.sparse is None else inputs.sparse
    key_owners = bags.keys & COLUMN_MASK
    divergences = []
    for column in range(coder.n_columns):
        own, moved = backend.upload(np.flatnonzero(owners == column)), sums.copy()
        weights = layers.weights[0].take(own, axis=0)
        moved[:, :width] += backend.matmul(changes.take(own, axis=1), weights)
        if (is_own := key_owners == column).any():
            embedded = network.embedding.sums(bags.where(is_own))
            moved += embedded.take(donors, axis=0) - embedded
        divergences.append(learner.target.divergence(before, answers(moved)))
    return np.maximum(backend.download(xp.stack(divergences)).astype(np.float64), 0)
