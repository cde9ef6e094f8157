"""Answering a row with a blank in a column that has hardly ever been blank.

A network has learned nothing about such a row, and would be as sure of it as of any other. So the
blank is filled with each of a few typical values, and the answers are pooled (multiple imputation).
"""

import numpy as np
from scipy.special import ndtri

from .._data.rows import Rows
from .._kernels import HOST
from .._stacking.window import Window

_LEARNED_BLANKS = 20  # once a column has had so many, the networks answer for them


def filled_in(rows: Rows, window: Window | None) -> tuple[np.ndarray, Rows] | None:
    """The places of such rows, and those rows once for each donor; None if there are none.

    A wide table has no donors, since so much of it is masked in training.
    """
    values = rows.values
    if window is None or not len(window.donors):
        return None
    if not HOST.count_non_finite(values)[1]:
        return None
    is_rare = (window.n_blank < _LEARNED_BLANKS) & (window.donors == window.donors).any(axis=0)
    is_blank = (values != values) & is_rare
    if not len(places := np.flatnonzero(is_blank.any(axis=1))):
        return None
    copies = rows[np.tile(places, len(window.donors))]
    filled = np.where(is_blank[places], window.donors[:, None], values[places])
    return places, Rows(filled.reshape(copies.shape), copies.words, rows.kinds)


def pooled_answers(answers: np.ndarray, n_rows: int) -> np.ndarray:
    return answers.reshape(-1, n_rows, *answers.shape[1:]).mean(axis=0)


def pooled_quantiles(
    quantiles: np.ndarray, means: np.ndarray, levels: np.ndarray, n_rows: int
) -> np.ndarray:
    """Each is moved out by the spread of the means, which errs on the wide side."""
    spread = means.reshape(-1, n_rows, means.shape[1]).std(axis=0, ddof=1)
    return pooled_answers(quantiles, n_rows) + spread[..., None] * ndtri(levels)
