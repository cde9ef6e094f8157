"""How far each cell moves its row's prediction: the row, against the row with that cell blank."""

from collections.abc import Callable

import numpy as np

from .._data.rows import COLUMN_MASK, Bags, Rows
from .._kernels import Array, Backend

_MOST_ROWS, _MOST_VALUES = 2000, 2**20  # that are predicted at once

Predict = Callable[[Rows], Array]
Lead = Callable[[Array, Array], Array]  # see ``Target.lead``


def by_cell(rows: Rows, predict: Predict, lead: Lead, backend: Backend) -> Array:
    """Of the rows' shape. Few rows are predicted for many columns at once."""
    xp, upload, (n_rows, n_columns) = backend.xp, backend.upload, rows.shape
    answers, effects = predict(rows), []
    n_at_once = max(1, min(_MOST_ROWS, _MOST_VALUES // n_columns) // n_rows)
    for start in range(0, n_columns, n_at_once):
        columns = np.arange(start, min(start + n_at_once, n_columns))
        sources, blanked = np.tile(np.arange(n_rows), len(columns)), columns.repeat(n_rows)
        values, words = rows.values.take(upload(sources), axis=0), None
        values[xp.arange(len(values)), upload(blanked)] = np.nan
        if rows.words is not None:
            words = rows.words[sources]
            words = words.where(words.keys & COLUMN_MASK != blanked.repeat(words.sizes))
        without = predict(Rows(values, words, rows.kinds))
        effects.append(lead(answers.take(upload(sources), axis=0), without))
    effects_by_column = xp.concatenate(effects).reshape(n_columns, n_rows)
    return xp.where(xp.isnan(rows.values), 0, effects_by_column.T)  # not even by rounding


def by_word(rows: Rows, words: Bags, predict: Predict, lead: Lead, backend: Backend) -> np.ndarray:
    """On the host, for each of the rows' ``words``."""
    answers, owners, effects = predict(rows), words.owners(), [np.zeros(0)]
    n_at_once = max(1, min(_MOST_ROWS, _MOST_VALUES // int(words.sizes.max(initial=1))))
    for start in range(0, len(owners), n_at_once):
        part = slice(start, start + n_at_once)
        sources, others = backend.upload(owners[part]), words[owners[part]]
        others = others.where(others.keys != words.keys[part].repeat(others.sizes))
        without = predict(Rows(rows.values.take(sources, axis=0), others, rows.kinds))
        effects.append(backend.download(lead(answers.take(sources, axis=0), without)))
    return np.concatenate(effects)
