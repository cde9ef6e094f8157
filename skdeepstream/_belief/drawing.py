"""Sampling actual categories and times for generated rows, whose codes are only probabilities."""

import numpy as np

from .._data.rows import COLUMN_BITS
from .._features import calendar
from .categories import MISSING, CategoryCoder, as_keys
from .tallies import places_among

_HOUR, _WEEK = 3600, 7 * 86_400
_HOURS = np.arange(0.0, _WEEK, _HOUR)[:, None]
_HOUR_OF_WEEK = 2  # its index in ``calendar.parts``
_WAVE_VARIANCE = 0.1  # the assumed variance of a generated wave around its true value


def drawn(
    rows: np.ndarray,
    numbers: np.ndarray,
    coder: CategoryCoder,
    ends: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Turn decoded ``rows``, of the classes ``numbers``, into the user's columns.

    ``ends`` holds each column's range. A category is returned as its key without the column's bits.
    A class gets only the categories that it has had, or NaN if it has had none.
    """
    values, codes = np.split(rows, [ends.shape[1]], axis=1)
    waves, shares = np.split(codes, [coder.n_waves], axis=1)
    values[:, coder.columns] = np.nan
    values[:, np.setdiff1d(coder.time_columns, coder.waved)] = np.nan
    for number in np.unique(numbers).tolist():
        members = np.flatnonzero(numbers == number)
        for column in coder.columns.tolist():
            keys, counts = coder.tallies.in_column(column, number)
            is_value = keys >> COLUMN_BITS != MISSING
            keys, counts = keys[is_value], counts[is_value]
            if len(keys):
                places = places_among(coder.coded, keys)
                picks = _categories(shares[members], places, counts, rng)
                values[members, column] = keys[picks] >> COLUMN_BITS
        for i, column in enumerate(coder.waved.tolist()):
            keys, counts = coder.tallies.in_column(column, number)
            hours = as_keys(calendar.parts(_HOURS)[:, _HOUR_OF_WEEK], column)
            counts = np.append(counts, 0)[places_among(keys, hours)]
            own = waves[members, i * calendar.N_WAVES : (i + 1) * calendar.N_WAVES]
            times = _times(values[members, column], own, counts, ends[:, column], rng)
            precision = coder.precisions[str(column)]
            values[members, column] = times // precision * precision if precision else times
    return values


def _categories(
    shares: np.ndarray, places: np.ndarray, counts: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Draw one category for each row.

    A category that has a code is drawn by the row's generated ``shares``, and a rare one by its
    count.
    """
    coded, rare = np.flatnonzero(places >= 0), np.flatnonzero(places < 0)
    picks = np.zeros(len(shares), np.int64)
    if len(coded):
        picks = coded[_choices(shares[:, places[coded]] + 1e-9, rng)]
    if len(rare):
        others = rng.choice(rare, len(shares), p=counts[rare] / counts[rare].sum())
        picks = np.where(rng.random(len(shares)) * counts.sum() < counts[rare].sum(), others, picks)
    return picks


def _times(
    instants: np.ndarray,
    waves: np.ndarray,
    counts: np.ndarray,
    ends: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Draw an hour of the week for each instant, and move it to the nearest such hour.

    An hour is likelier if it matches the row's generated ``waves``, and if its count is high.
    """
    if not counts.any():
        return instants
    own = calendar.waves(_HOURS)
    weekly = abs(own - calendar.waves(_HOURS + 13 * _WEEK)).max(axis=0) < 1e-3
    codes = (1 + own[:, weekly]) / 2
    closeness = (waves[:, weekly] @ codes.T - (codes * codes).sum(axis=1) / 2) / _WAVE_VARIANCE
    odds = counts * np.exp(closeness - closeness.max(axis=1, keepdims=True))
    hours = _HOURS[_choices(odds, rng), 0]
    first, last = np.floor(ends / _HOUR) * _HOUR
    weeks = np.clip(
        np.rint((instants - hours) / _WEEK),
        np.ceil((first - hours) / _WEEK),
        np.floor((last - hours) / _WEEK),
    )
    return np.clip(weeks * _WEEK + hours + _HOUR * rng.random(len(hours)), *ends)


def _choices(odds: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw one column index for each row, with chances in proportion to that row's ``odds``."""
    totals = odds.cumsum(axis=1)
    return (totals[:, :-1] <= rng.random((len(odds), 1)) * totals[:, -1:]).sum(axis=1)
