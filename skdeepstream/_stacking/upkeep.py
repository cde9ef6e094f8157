"""Changing the read-out's classes and columns, while no row waits."""

from typing import TYPE_CHECKING

import numpy as np

from .._dae.forgetting import new_numbers, purged
from .._dae.widening import widen_pool
from .blend import Blend
from .window import Window

if TYPE_CHECKING:
    from .learner import Readout


def forget(readout: "Readout", kept: np.ndarray) -> None:
    numbers, blend = new_numbers(kept, readout.learner.n_classes), readout.blend
    assert isinstance(blend, Blend)
    readout.learner.forget(kept)
    _purge_window(readout.window, kept, numbers)
    blend.keep_classes(kept)


def _purge_window(window: Window, kept: np.ndarray, numbers: np.ndarray) -> None:
    """The rows that stay close up, towards the newest place."""
    xp, upload, pool = window.backend.xp, window.backend.upload, window.rows
    stays = numbers[pool.labels[pool.members()]] >= 0
    places = upload(window.size - len(stays) + np.flatnonzero(stays))
    filled = slice(window.size - len(places), window.size)
    window.rows = purged(pool, numbers)
    keys = xp.zeros_like(window.keys)
    keys[:, filled] = window.keys.take(places, axis=1)
    marks = xp.zeros((2, len(window.targets), len(kept)), np.float32)
    for new, old in zip(marks, (window.targets, window.votes), strict=True):
        new[filled] = old.take(places, axis=0).take(upload(kept), axis=1)
    window.keys, window.targets, window.votes = keys, marks[0].copy(), marks[1].copy()
    window.rebuild()


def add_columns(readout: "Readout", n_more: int) -> None:
    learner, old, xp = readout.learner, readout.window, readout.backend.xp
    learner.add_columns(n_more)
    widen_pool(old.rows, n_more)
    readout.window = window = Window(old.backend, learner.n_columns, old.size, old.n_spare)
    window.rows, window.targets, window.votes = old.rows, old.targets, old.votes
    window.relevance = xp.concatenate([old.relevance, xp.zeros(n_more, np.float32)])
    window.rebuild()
    if len(window.rows):
        window.rescale(learner.coder.outline, 0, learner.n_labelled)
