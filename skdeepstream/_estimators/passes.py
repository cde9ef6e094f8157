"""How many passes ``fit`` makes over a table when ``max_iter="auto"``."""

import math
from typing import TYPE_CHECKING

import numpy as np
from sklearn.base import clone

from .._data.reading import block_slices, on_host
from .._kernels import Backend
from .._stream.examples import Examples
from .._stream.gate import Gate

if TYPE_CHECKING:
    from .autoencoder import Autoencoder
    from .stream import Table

_HELD_BACK, _FEWEST_TO_HOLD_BACK = 4, 20  # one row in so many, of a table of at least so many
_STANDARD_ERRORS = 1.5  # by which more passes must beat one
_PATIENCE = 2  # passes without gain, beyond as many again as the best took


def by_trial(estimator: "Autoencoder", table: "Table", backend: Backend, most: int) -> int:
    """As many as help on rows held back from a trial: more would memorise wrong labels."""
    if most == 1:
        return most
    labels = table.labels
    # Numbers that sort as the labels do.
    ranks = np.unique(labels, return_inverse=True, axis=0 if labels.ndim > 1 else None)[1].ravel()
    distinct = np.flatnonzero(_is_first_copy(table, ranks, backend))
    if len(distinct) < _FEWEST_TO_HOLD_BACK:
        return most
    held = distinct[ranks[distinct].argsort(kind="stable")[_HELD_BACK // 2 :: _HELD_BACK]]
    weights = np.ones(len(held)) if table.weights is None else table.weights[held]
    if estimator.class_weight == "balanced":
        weights = weights / np.bincount(ranks)[ranks[held]]
    weights = weights / weights.max()

    trial, losses, best = clone(estimator).set_params(verbose=False), [], 0
    for done, _ in enumerate(trial._passes(table, backend, np.setdiff1d(distinct, held))):
        model, blocks = trial._model, block_slices(len(held), table.rows.shape[1])
        answers = [model.answers(on_host(table.rows, held[block], backend)) for block in blocks]
        truth = trial._truth(labels[held])
        losses.append(weights * model.head.losses(np.concatenate(answers), truth))
        if losses[done].sum() < losses[best].sum():
            best = done
        if done + 1 in (most, 2 * (best + 1) + _PATIENCE):
            break
    gains = losses[0] - losses[best]
    is_real = gains.mean() * math.sqrt(len(gains)) > _STANDARD_ERRORS * gains.std()
    return math.ceil((best + 1) * len(distinct) / len(labels)) if is_real else 1


def _is_first_copy(table: "Table", ranks: np.ndarray, backend: Backend) -> np.ndarray:
    """A copy of a held-back row would make learning by heart look good."""
    gate, marks = Gate(table.rows.shape[1]), []
    for block in block_slices(*table.rows.shape):
        rows = on_host(table.rows, block, backend)
        targets = ranks[block, None].astype(np.float64)
        marks.append(
            gate.admit(Examples(rows.values, rows.words, targets, np.ones(len(rows)))).is_new
        )
    return np.concatenate(marks)
