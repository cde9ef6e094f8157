"""Telling a change of concept from a change in the columns."""

import numpy as np

from .._data.rows import CATEGORY, TIME

_SIDE_ROWS = 100  # that are compared with as many others
# A change of the targets is dated late if the model began to learn it, so its cause may be earlier.
_LAGS = range(0, 1001, _SIDE_ROWS)
COMPARED_ROWS = _SIDE_ROWS + _LAGS[-1] // 2  # twice so many are needed from before a change
_MOSTLY, _SELDOM = 0.8, 0.3  # shares of the rows


def column_changed(values: np.ndarray, kinds: np.ndarray, n_since: int) -> bool:
    """Whether a steady column took other values in the last ``n_since`` rows of ``values``.

    If so, targets that changed with it contradict nothing: the column explains them. A clock or an
    id is not steady, for it had other values in the rows before too.
    """
    after = values[-n_since:][-_SIDE_ROWS:]
    for lag in _LAGS:
        before = values[: max(len(values) - n_since - lag, 0)][-2 * _SIDE_ROWS :]
        if len(before) < 2:
            break
        earlier, later = np.array_split(before, 2)
        is_steady = (_strangers(earlier, later, kinds) < _SELDOM) & (kinds != TIME)
        if (is_steady & (_strangers(earlier, after, kinds) > _MOSTLY)).any():
            return True
    return False


def _strangers(known: np.ndarray, rows: np.ndarray, kinds: np.ndarray) -> np.ndarray:
    """For each column, the share of ``rows`` outside the known range, or in an unknown category."""
    is_strange = (rows < np.fmin.reduce(known)) | (rows > np.fmax.reduce(known))
    for column in np.flatnonzero(kinds == CATEGORY):
        is_strange[:, column] = ~np.isin(rows[:, column], known[:, column])
    return (is_strange & (rows == rows)).mean(axis=0)
