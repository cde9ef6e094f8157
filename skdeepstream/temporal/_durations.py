"""Durations as users write them, and going back in time by one. Times are seconds since 1970."""

import re
from datetime import timedelta
from typing import Any, NamedTuple

import numpy as np

from .._data.clocks import seconds, wall_seconds

MINUTE, HOUR, DAY, WEEK = 60, 3600, 86_400, 7 * 86_400
YEAR = 365.2425 * DAY


class Duration(NamedTuple):
    """Either elapsed seconds or calendar months, which differ in length."""

    seconds: float = 0.0
    months: int = 0

    @property
    def longest_seconds(self) -> float:
        return self.seconds + self.months * 31 * DAY

    def before(self, times: np.ndarray, clock: str | None = None) -> np.ndarray:
        """The times that are this much earlier. Months are those of the time zone ``clock``."""
        if not self.months:
            return times - self.seconds
        local = local_times(times, clock)
        return at_local_times(months_before(local, self.months), local - times, clock)


# A lone "m" is left out, since it is minutes to some libraries and months to others.
_UNITS = {
    "s|secs?|seconds?": Duration(1),
    "mins?|minutes?": Duration(MINUTE),
    "h|hours?": Duration(HOUR),
    "d|days?": Duration(DAY),
    "w|weeks?": Duration(WEEK),
    "mo|months?": Duration(months=1),
    "q|quarters?": Duration(months=3),
    "y|years?": Duration(months=12),
}


def read_duration(value: Any, name: str) -> Duration:
    """The positive duration that the parameter ``name`` holds."""
    count, unit = 0.0, Duration()
    if isinstance(value, np.timedelta64) and np.datetime_data(value.dtype)[0] in ("M", "Y"):
        count, unit = float(value / np.timedelta64(1, "M")), Duration(months=1)
    elif isinstance(value, timedelta) or (
        isinstance(value, np.timedelta64) and np.datetime_data(value.dtype)[0] != "generic"
    ):
        count, unit = seconds(value), Duration(1)
    elif isinstance(value, str):
        for pattern, each in _UNITS.items():
            if match := re.fullmatch(rf"(\d+(?:\.\d+)?) ?(?:{pattern})", value.strip(), re.I):
                count, unit = float(match[1]), each
    if not count > 0 or count * unit.months % 1:
        raise ValueError(
            f"{name} must be a positive duration, got {value!r}. Pass a timedelta, or a number "
            "with its unit: '30s', '15min', '24h', '7D', '4W', or whole months such as '3mo'."
        )
    return Duration(count * unit.seconds, int(count * unit.months))


def local_times(times: np.ndarray, clock: str | None) -> np.ndarray:
    """What the clocks of a time zone show at these times."""
    if clock is None:
        return times
    distinct, inverse = np.unique(times, return_inverse=True)
    return wall_seconds(distinct, clock)[inverse]


def at_local_times(local: np.ndarray, offsets: np.ndarray, clock: str | None) -> np.ndarray:
    """The inverse of ``local_times``, from a guess of the zone's offsets that summer time may have
    made wrong."""
    guess = local - offsets
    return guess + (local - local_times(guess, clock))


def month_of(times: np.ndarray) -> np.ndarray:
    """Counted from January 1970."""
    return (times // DAY).astype(np.int64).astype("M8[D]").astype("M8[M]").astype(np.int64)


def month_start(months: np.ndarray) -> np.ndarray:
    return months.astype("M8[M]").astype("M8[s]").astype(np.float64)


def months_before(times: np.ndarray, n_months: int | np.ndarray) -> np.ndarray:
    """The same day and hour of an earlier month. A month's last day goes to the last day."""
    month = month_of(times)
    start, end = month_start(month - n_months), month_start(month - n_months + 1)
    same_day = start + times - month_start(month)
    is_last = (same_day >= end) | (times + DAY >= month_start(month + 1))
    return np.where(is_last, end - DAY + times % DAY, same_day)
