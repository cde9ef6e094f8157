"""Finding a value such as -9999 that stands for "missing" throughout a table."""

from typing import Any

import numpy as np

from .._kernels import Array

_GAP = 10  # a sentinel's distance from the other values is this many times their range
_FEWEST_COLUMNS = 2  # a distant value in only one column may be a real one


def lowest_two(xp: Any, known: Array, X: Array) -> Array:
    """Each column's two lowest distinct values among ``known`` and ``X``; infinity for none."""
    values = xp.concatenate([known, X])
    values = xp.where(xp.isnan(values), np.inf, values)
    lowest = values.min(axis=0)
    return xp.stack([lowest, xp.where(values > lowest, values, np.inf).min(axis=0)])


def lower_fences(xp: Any, lowest: Array, highest: Array) -> Array:
    """For each column, a value between its sentinel and the rest; minus infinity if it has none.

    The arguments are each column's two lowest and two highest values, the most extreme first. The
    columns vote on which value is the table's sentinel.
    """
    outer, inner = lowest[0], lowest[1]
    # The highest value may be a sentinel too.
    spread = xp.where(highest[1] > inner, highest[1], highest[0]) - inner
    apart = xp.isfinite(inner) & (inner - outer > _GAP * spread)
    votes = apart & (spread > 0)  # a column of two values cannot tell a sentinel from a flag
    ballots = xp.sort(xp.where(votes, outer, np.inf))
    candidate = ballots.take(xp.maximum(votes.sum(keepdims=True) - 1, 0) // 2)
    holders = abs(outer - candidate) <= 1e-6 * abs(outer)  # also if some came as float32
    n_for, n_asked = (holders & votes).sum(), (holders & (spread > 0)).sum()
    elected = (n_for >= _FEWEST_COLUMNS) & (2 * n_for > n_asked)
    return xp.where(elected & holders & apart, outer / 2 + inner / 2, -np.inf)
