"""How much the networks' answers depend on each column."""

import numpy as np

from .._data.rows import COLUMN_MASK
from .._features.encoder import Inputs
from .._nn.heads import Head
from .learner import AutoencoderLearner

_FEWEST_ROWS, _MOST_ROWS = 32, 1000
_WORK = 2**30  # rows times columns times weights


def by_shuffling(learner: AutoencoderLearner, head: Head) -> np.ndarray:
    """For each column, how far the answers for the newest rows diverge when it is shuffled.

    Were the answers the truth, that is what shuffling would add to the loss. The rows keep their
    stored target encodings, or a column of ids would seem to know every label.
    """
    experts, store, upload = learner.experts, learner.replay.store, learner.backend.upload
    n_columns, owners = len(learner.kinds), experts.encoder.owners
    n_rows = _WORK // (n_columns * len(owners) * experts.autoencoder.width)
    places = learner.replay.newest(min(max(n_rows, _FEWEST_ROWS), _MOST_ROWS))
    if len(places) < 2:
        return np.zeros(n_columns)

    def answers(inputs: Inputs) -> np.ndarray:
        return head.answers(head.scores(experts.opinions_on(inputs).base))

    # A fixed order that follows no cycle of the stream's.
    donors = places[(np.arange(len(places)) ** 2 * 0.6180339887 % 1).argsort()]
    own, others = (
        experts.encoder.encode(store.rows(p), store.encodings[p]) for p in (places, donors)
    )
    before, harm = answers(own), np.zeros(n_columns)
    for column in range(n_columns):
        dense, sparse = (
            learner.backend.xp.where(upload(owners == column), others.dense, own.dense),
            None,
        )
        if own.sparse is not None and others.sparse is not None:
            sparse = own.sparse.where(own.sparse.keys & COLUMN_MASK != column)
            sparse = sparse.beside(others.sparse.where(others.sparse.keys & COLUMN_MASK == column))
        harm[column] = head.divergence(before, answers(Inputs(dense, sparse, own.encodings)))
    return np.maximum(harm, 0)
