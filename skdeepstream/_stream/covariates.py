"""Telling a change of concept from a change in the columns."""

import numpy as np

from .._data.rows import CATEGORY, TIME

COMPARED_ROWS = 100
_MOSTLY, _SELDOM = 0.8, 0.3  # shares of the rows


def column_changed(values: np.ndarray, kinds: np.ndarray, n_since: int) -> bool:
    """Whether a steady column took other values in the last ``n_since`` rows of ``values``.

    If so, targets that changed with it contradict nothing: the column explains them. A clock or an
    id is not steady, for it had other values in the rows before too.
    """
    before = values[: max(len(values) - n_since, 0)][-2 * COMPARED_ROWS :]
    if len(before) < 2:
        return False
    after = values[-n_since:][-COMPARED_ROWS:]
    halves = np.array_split(before, 2)
    is_steady = (_strangers(halves[0], halves[1], kinds) < _SELDOM) & (kinds != TIME)
    # The change is dated only roughly, so the rows just before it are left out of this.
    return bool((is_steady & (_strangers(halves[0], after, kinds) > _MOSTLY)).any())


def _strangers(known: np.ndarray, rows: np.ndarray, kinds: np.ndarray) -> np.ndarray:
    """For each column, the share of ``rows`` outside the known range, or in an unknown category."""
    is_strange = (rows < np.fmin.reduce(known)) | (rows > np.fmax.reduce(known))
    for column in np.flatnonzero(kinds == CATEGORY):
        is_strange[:, column] = ~np.isin(rows[:, column], known[:, column])
    return (is_strange & (rows == rows)).mean(axis=0)
