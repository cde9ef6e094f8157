"""The bounded past of each series, and searches in the pasts of many series at once."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ._durations import Duration

PAST_ROWS = 1500  # that a forecast may look at: four years of days, or one day of minutes
WINDOW = 48  # the latest of those, by which a series' level and errors are measured
N_RULES = 9  # simple forecasts: three moving means, and three for each of two seasons
TIME, TARGET, ERROR = range(3)  # the columns of ``records``; the error is the baseline's
_HALF_TICK = 5e-7  # seconds; times are read to the microsecond, and floats round them


class Past(NamedTuple):
    """One series' records, oldest first. They are never written to, so copies may share them."""

    records: np.ndarray  # (rows, 3)
    rule_errors: np.ndarray  # (rows, N_RULES), for the latest of the records only


NO_PAST = Past(np.zeros((0, 3)), np.zeros((0, N_RULES)))


class Known(NamedTuple):
    """For each row, the records that may describe it: from ``first`` to ``last`` inclusive."""

    series: np.ndarray
    first: np.ndarray
    last: np.ndarray


class Pasts:
    """Several series' pasts end to end. A record is addressed by its place among them all."""

    def __init__(self, pasts: Sequence[Past]) -> None:
        self.records = np.concatenate([past.records for past in pasts])
        self.rule_errors = np.concatenate([past.rule_errors for past in pasts])
        self.edges = np.cumsum([0, *(len(past.records) for past in pasts)])
        self.error_edges = np.cumsum([0, *(len(past.rule_errors) for past in pasts)])

    def latest(self, times: np.ndarray, first: np.ndarray, last: np.ndarray) -> np.ndarray:
        """The last place from ``first`` to ``last`` that is not after each time, else first - 1.

        It is a binary search, since ``searchsorted`` cannot take a range for each time.
        """
        own, times = self.records[:, TIME], times + _HALF_TICK
        found = np.broadcast_to(first - 1, times.shape)
        for power in reversed(range(int((last - first).max(initial=-1) + 1).bit_length())):
            tried = np.minimum(found + 2**power, last)
            found = np.where(own[tried] <= times, tried, found)
        return found

    def known(
        self, series: np.ndarray, times: np.ndarray, horizon: Duration, clock: str | None
    ) -> Known:
        """Every feature is read from within this range, which is why no later target can leak."""
        start = self.edges[series]
        last = self.latest(horizon.before(times, clock), start, self.edges[series + 1] - 1)
        return Known(series, np.maximum(start, last + 1 - PAST_ROWS), last)

    def error_places(self, series: np.ndarray, places: np.ndarray) -> np.ndarray:
        """Where these records are in ``rule_errors``, if they are recent enough to be there."""
        return places - self.edges[series + 1] + self.error_edges[series + 1]

    def recent_rule_errors(self, known: Known) -> np.ndarray:
        """Of shape (rows, WINDOW, N_RULES), the newest first; NaN where there is none."""
        places = self.error_places(known.series, known.last)[:, None] - np.arange(WINDOW)
        errors = self.rule_errors.take(places, axis=0, mode="clip")
        errors[places < self.error_edges[known.series, None]] = np.nan
        return errors

    def follows(self, series: np.ndarray, times: np.ndarray) -> np.ndarray:
        """The place of the record that each new one would follow."""
        return self.latest(times, self.edges[series], self.edges[series + 1] - 1)

    def insert(self, series: np.ndarray, times: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Add records, which are sorted by series and time, and give their places."""
        after = self.follows(series, times) + 1
        error_places = self.error_places(series, after)
        # Only the latest records have rule errors. An older one gets a blank at their start.
        error_places = np.maximum(error_places, self.error_edges[series])
        new = np.column_stack([times, targets, np.full(len(times), np.nan)])
        self.records = np.insert(self.records, after, new, axis=0)
        self.rule_errors = np.insert(self.rule_errors, error_places, np.nan, axis=0)
        n_before = series.searchsorted(np.arange(len(self.edges)))
        self.edges, self.error_edges = self.edges + n_before, self.error_edges + n_before
        return after + np.arange(len(after))

    def set_rule_errors(self, series: np.ndarray, places: np.ndarray, errors: np.ndarray) -> None:
        places = self.error_places(series, places)
        has_room = places >= self.error_edges[series]
        self.rule_errors[places[has_room]] = errors[has_room]

    def trimmed(self, horizon: Duration, clock: str | None) -> Iterator[Past]:
        """Each series' past, without the records that are too old for any later row to use."""
        series, stops = np.arange(len(self.edges) - 1), self.edges[1:]
        known = self.known(series, self.records[stops - 1, TIME], horizon, clock)
        error_starts = self.error_places(series, known.last + 1 - WINDOW)
        error_starts = np.maximum(error_starts, self.error_edges[:-1])
        ranges = np.column_stack([known.first, stops, error_starts, self.error_edges[1:]])
        for start, stop, error_start, error_stop in ranges.tolist():
            yield Past(
                self.records[start:stop].copy(), self.rule_errors[error_start:error_stop].copy()
            )
