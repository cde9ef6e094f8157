"""How far each cell moves its row's prediction: the row, against the row with that cell blank."""

from collections.abc import Callable

import numpy as np

from .._data.rows import COLUMN_MASK, Bags, Rows

_MOST_ROWS, _MOST_VALUES = 2000, 2**20  # that are predicted at once

Predict = Callable[[Rows], np.ndarray]
Lead = Callable[[np.ndarray, np.ndarray], np.ndarray]  # see ``Head.lead``


def by_cell(rows: Rows, typical: np.ndarray, predict: Predict, lead: Lead) -> np.ndarray:
    """Of the rows' shape. A cell that is blank is set against its column's ``typical`` value.

    Few rows are predicted for many columns at once.
    """
    n_rows, n_columns = rows.shape
    answers, effects = predict(rows), []
    others = np.where(np.isnan(rows.values), typical, np.nan)
    n_at_once = max(1, min(_MOST_ROWS, _MOST_VALUES // n_columns) // n_rows)
    for start in range(0, n_columns, n_at_once):
        columns = np.arange(start, min(start + n_at_once, n_columns))
        sources, changed = np.tile(np.arange(n_rows), len(columns)), columns.repeat(n_rows)
        without = rows[sources]
        without.values[np.arange(len(sources)), changed] = others[sources, changed]
        if (words := without.words) is not None:
            without.words = words.where(words.keys & COLUMN_MASK != changed.repeat(words.sizes))
        effects.append(lead(answers[sources], predict(without)))
    by_column = np.concatenate(effects).reshape(n_columns, n_rows)
    return np.where(
        np.isnan(rows.values) & np.isnan(others), 0, by_column.T
    )  # not even by rounding


def by_word(rows: Rows, words: Bags, predict: Predict, lead: Lead) -> np.ndarray:
    """For each of the rows' ``words``."""
    answers, owners, effects = predict(rows), words.owners(), [np.zeros(0)]
    n_at_once = max(1, min(_MOST_ROWS, _MOST_VALUES // int(words.sizes.max(initial=1))))
    for start in range(0, len(owners), n_at_once):
        part = slice(start, start + n_at_once)
        others = words[owners[part]]
        others = others.where(others.keys != words.keys[part].repeat(others.sizes))
        without = predict(Rows(rows.values[owners[part]], others, rows.kinds))
        effects.append(lead(answers[owners[part]], without))
    return np.concatenate(effects)
