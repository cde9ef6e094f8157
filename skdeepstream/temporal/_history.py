"""Describing a call's rows by the pasts of their series, and adding the rows to those."""

import heapq
from collections.abc import Callable, Iterator

import numpy as np

from ._durations import Duration
from ._lags import LAG_NAMES, Description, ForecastRules
from ._panel import Key
from ._past import ERROR, NO_PAST, PAST_ROWS, TIME, Known, Past, Pasts

_BLOCK_SERIES, _BLOCK_ROWS = 256, 2048  # worked on together, which bounds the temporary arrays


def describe(
    history: dict[Key, Past],
    keys: list[Key],
    times: np.ndarray,
    horizon: Duration,
    clock: str | None,
) -> Description:
    description = _blank(len(keys))
    for own_keys, rows, series in _blocks(keys, times):
        pasts = Pasts([history.get(key, NO_PAST) for key in own_keys])
        with np.errstate(all="ignore"):  # NaN stands for whatever the past is too short for
            for part, rules in _rules(pasts, series, times[rows], horizon, clock):
                _fill(description, rows[part], rules.description(rules.baseline()))
    return description


def describe_and_add(
    history: dict[Key, Past],
    keys: list[Key],
    times: np.ndarray,
    targets: np.ndarray,
    horizon: Duration,
    clock: str | None,
    label: Callable[[int], str],
) -> tuple[Description, dict[Key, Past]]:
    """Describe the rows, and give their series' pasts with them added. ``history`` is unchanged.

    ``label`` names a row for an error message.
    """
    description = _blank(len(keys))
    changed: dict[Key, Past] = {}
    for own_keys, rows, series in _blocks(keys, times):
        pasts = Pasts([history.get(key, NO_PAST) for key in own_keys])
        _refuse_repeats(pasts, series, times[rows], rows, label)
        places = pasts.insert(series, times[rows], targets[rows])
        with np.errstate(all="ignore"):
            # In order of time within each series, so a part finds the errors of those before it.
            for part, rules in _rules(pasts, series, times[rows], horizon, clock):
                own = targets[rows[part]]
                pasts.set_rule_errors(series[part], places[part], own[:, None] - rules.forecasts)
                baseline = rules.baseline()
                pasts.records[places[part], ERROR] = own - baseline
                _fill(description, rows[part], rules.description(baseline))
        changed.update(zip(own_keys, pasts.trimmed(horizon, clock), strict=True))
    return description, changed


def drop_longest_silent(history: dict[Key, Past], limit: int) -> int:
    """Says how many series were dropped."""
    n_dropped = max(len(history) - limit, 0)
    if n_dropped:
        for key in heapq.nsmallest(n_dropped, history, lambda key: history[key].records[-1, TIME]):
            del history[key]
    return n_dropped


def _blocks(
    keys: list[Key], times: np.ndarray
) -> Iterator[tuple[list[Key], np.ndarray, np.ndarray]]:
    """For each block of series: their keys, their rows by series and time, and each row's series
    as an index into those keys."""
    numbers: dict[Key, int] = {}
    series = np.array([numbers.setdefault(key, len(numbers)) for key in keys])
    distinct, order = list(numbers), np.lexsort((times, series))
    ascending = series[order]
    for first in range(0, len(distinct), _BLOCK_SERIES):
        part = slice(*ascending.searchsorted([first, first + _BLOCK_SERIES]))
        yield distinct[first : first + _BLOCK_SERIES], order[part], ascending[part] - first


def _rules(
    pasts: Pasts, series: np.ndarray, times: np.ndarray, horizon: Duration, clock: str | None
) -> Iterator[tuple[np.ndarray, ForecastRules]]:
    """Blocks of the rows that have a known past, each with its simple forecasts."""
    known = pasts.known(series, times, horizon, clock)
    rows = np.flatnonzero(known.last >= known.first)
    for start in range(0, len(rows), _BLOCK_ROWS):
        part = rows[start : start + _BLOCK_ROWS]
        yield part, ForecastRules(pasts, Known(*(each[part] for each in known)), times[part], clock)


def _blank(n_rows: int) -> Description:
    baseline, scale, longest_gap, step, lead, n_known = np.zeros((6, n_rows))
    lags = np.zeros((n_rows, len(LAG_NAMES)))
    return Description(baseline + np.nan, scale, longest_gap, step, lead, n_known, lags)


def _fill(whole: Description, rows: np.ndarray, part: Description) -> None:
    for into, values in zip(whole, part, strict=True):
        into[rows] = values


def _refuse_repeats(
    pasts: Pasts,
    series: np.ndarray,
    times: np.ndarray,
    rows: np.ndarray,
    label: Callable[[int], str],
) -> None:
    if (is_twice := (np.diff(series) == 0) & (np.diff(times) == 0)).any():
        raise ValueError(
            f"X has more than one row for {label(rows[is_twice.argmax()])}. Add up or drop such "
            "rows, or list in `by` the column that tells their series apart."
        )
    before = pasts.follows(series, times)
    is_first = before < pasts.edges[series]
    later = np.flatnonzero(~is_first)
    if (is_known := pasts.records[before[later], TIME] == times[later]).any():
        raise ValueError(
            f"The row for {label(rows[later[is_known.argmax()]])} has been learned already. Pass "
            "each series and time once, or start afresh with fit."
        )
    if (is_too_old := is_first & (np.diff(pasts.edges)[series] >= PAST_ROWS)).any():
        raise ValueError(
            f"The row for {label(rows[is_too_old.argmax()])} is older than all that is kept of its "
            "series, so it may have been learned already. Leave it out, or start afresh with fit."
        )
