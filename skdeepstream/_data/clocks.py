"""Times as seconds, and the clock by which a column of times is read.

A clock is saved as a string: a zone's name, an offset such as ``"+0100"``, or ``TIME_OF_DAY``.
Times that came with no zone have the clock None, which shows UTC.
"""

from datetime import MAXYEAR, MINYEAR, UTC, date, datetime, time, timedelta, timezone
from functools import lru_cache
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

TIME_OF_DAY = "time of day"
_EPOCH, _UTC_EPOCH = datetime(1970, 1, 1), datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_WHOLE_SECONDS = frozenset("YMWDhms")  # NumPy's units
_DAY = 86_400
_QUARTER = 900  # seconds; clocks are put forward and back on a quarter of an hour
_EARLIEST, _LATEST = -719_160 * _DAY, 2_932_894 * _DAY  # two days inside Python's years
_CACHED_QUARTERS = 2**10


def array_seconds(times: Any) -> Any:
    """NumPy dates (since 1970) or durations as seconds, to the microsecond."""
    # Coarse units are not made finer, in which a far-off year would overflow.
    unit = "s" if np.datetime_data(times.dtype)[0] in _WHOLE_SECONDS else "us"
    times = times.astype(f"{times.dtype.kind}8[{unit}]")
    return (times - np.zeros((), times.dtype)) / np.timedelta64(1, "s")


def seconds(value: Any) -> float:
    """A time as seconds since 1970 in UTC, a time of day since midnight, or a duration's."""
    if isinstance(value, datetime):
        if not MINYEAR <= value.year <= MAXYEAR and hasattr(value, "to_numpy"):  # pandas' can be
            return float(array_seconds(value.to_numpy()))
        # The base class subtracts many times faster than pandas' Timestamp does.
        value = datetime.__sub__(value, _EPOCH if value.tzinfo is None else _UTC_EPOCH)
    elif isinstance(value, date):
        value = value - _EPOCH.date()
    elif isinstance(value, time):
        value = datetime.combine(_EPOCH, value, None) - _EPOCH
    if isinstance(value, timedelta):
        return value // _MICROSECOND / 1e6
    return float(array_seconds(value))


def clock_of(value: Any) -> str | None:
    """The clock of a column whose first time is ``value``."""
    if isinstance(value, time):
        return TIME_OF_DAY
    if (zone := getattr(value, "tzinfo", None)) is None:
        return None
    name = getattr(zone, "key", None) or getattr(zone, "zone", None)  # zoneinfo's, or pytz's
    return name or _EPOCH.replace(tzinfo=timezone(value.utcoffset())).strftime("%z")


@lru_cache
def _zone(clock: str) -> Any:
    return datetime.strptime(clock, "%z").tzinfo if clock[0] in "+-" else ZoneInfo(clock)


@lru_cache(_CACHED_QUARTERS)
def _offset(clock: str, quarter: float) -> float:
    instant = _UTC_EPOCH + timedelta(seconds=min(max(quarter * _QUARTER, _EARLIEST), _LATEST))
    offset = instant.astimezone(_zone(clock)).utcoffset()
    return offset.total_seconds() if offset else 0.0


def wall_seconds(instants: np.ndarray, clock: str) -> np.ndarray:
    """Seconds in UTC as the seconds that a zone's clock shows. NaN stays NaN."""
    quarters = (instants // _QUARTER).tolist()
    return instants + [_offset(clock, each) if each == each else 0.0 for each in quarters]


def naive_times(seconds: np.ndarray) -> np.ndarray:
    """Seconds since 1970 as NumPy's datetimes, with NaT for NaN."""
    times = np.rint(np.nan_to_num(seconds) * 1e6).astype(np.int64).astype("M8[us]")
    times[np.isnan(seconds)] = np.datetime64("NaT", "us")
    return times


def times_on_clock(wall: np.ndarray, clock: str) -> list[Any]:
    """The inverse of ``wall_seconds``: datetimes in the zone or times of day, and None for NaN."""
    if clock == TIME_OF_DAY:
        return [each and each.time() for each in naive_times(wall % _DAY).tolist()]
    zone, shown = _zone(clock), naive_times(wall.clip(_EARLIEST, _LATEST)).tolist()
    # By way of UTC, which moves a time out of the hour that summer time skips.
    return [each and each.replace(tzinfo=zone).astimezone(UTC).astimezone(zone) for each in shown]
