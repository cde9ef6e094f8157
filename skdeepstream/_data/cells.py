"""What one cell means, whatever type it has come in."""

import math
import re
import unicodedata
from collections.abc import Sized
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from enum import Enum
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from .containers import is_missing
from .words import MAX_CHARACTERS, TEXT_WORDS, count_words, stable_hash

_CACHED_CATEGORIES = 2**15
_GAPS = frozenset({"", "nan", "NaN", "NaT", "<NA>"})  # what astype(str) makes of a missing value
_FLAGS = dict.fromkeys(("True", "true", "TRUE"), "1") | dict.fromkeys(
    ("False", "false", "FALSE"), "0"
)  # read_csv makes booleans of these, in a chunk that holds nothing else
_WHOLE_NUMBER = re.compile(r"(0|-?[1-9][0-9]*)(\.0)?")
_PLAIN_NUMBERS = frozenset({float, int, bool, np.float64, np.float32, np.int64})
_EPOCH, _UTC_EPOCH = datetime(1970, 1, 1), datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


class Instant(float):
    """Seconds since 1970 in UTC, told apart from a number."""


class CellTypeError(TypeError, ValueError):
    """A cell that no column takes. scikit-learn expects a TypeError, and users a ValueError."""


class Category(NamedTuple):
    code: float
    name: str
    n_words: int


_NO_CATEGORY = Category(math.nan, "", 0)


def seconds(times: Any) -> Any:
    """NumPy dates or durations as seconds, to the microsecond."""
    times = times.astype(f"{times.dtype.kind}8[us]")
    return (times - np.zeros((), times.dtype)) / np.timedelta64(1, "s")


def meaning(cell: Any) -> str | int | float | None:
    """A string, a number, an ``Instant``, or None for a missing value."""
    if cell is None or type(cell) is int:
        return cell
    if type(cell) is float or type(cell) is np.float64:
        return None if math.isnan(cell) else float(cell)
    if isinstance(cell, datetime):
        if cell != cell:
            return None
        # The base class subtracts many times faster than pandas' Timestamp does.
        since = datetime.__sub__(cell, _EPOCH if cell.tzinfo is None else _UTC_EPOCH)
        return Instant(since // _MICROSECOND / 1e6)
    if isinstance(cell, Enum):
        return meaning(cell.value if isinstance(cell.value, str | int | float) else cell.name)
    if isinstance(cell, str):
        return None if cell.strip() in _GAPS else str(cell)
    if isinstance(cell, bytes):
        return meaning(cell.decode(errors="surrogateescape"))
    if cell is np.ma.masked or (not isinstance(cell, Sized) and is_missing(cell)):
        return None
    if isinstance(cell, date):
        return meaning(datetime(cell.year, cell.month, cell.day))
    if isinstance(cell, timedelta):
        return cell // _MICROSECOND / 1e6
    if isinstance(cell, np.datetime64 | np.timedelta64):
        return (Instant if isinstance(cell, np.datetime64) else float)(seconds(cell))
    if isinstance(cell, np.ndarray) and not cell.ndim:
        return meaning(cell[()])
    if isinstance(cell, int | np.integer) or (
        isinstance(cell, Decimal) and cell.is_finite() and cell == int(cell)
    ):
        return int(cell)
    if not isinstance(cell, Sized | complex | np.complexfloating):
        if hasattr(cell, "__float__"):
            return float(cell)
        if type(cell).__str__ is not object.__str__:  # a UUID, an address, an interval
            return str(cell)
    raise CellTypeError


def as_number(cell: Any) -> float:
    if type(cell) in _PLAIN_NUMBERS:
        return float(cell)
    value = meaning(cell)
    return math.nan if value is None else float(value)


def as_time(cell: Any) -> float:
    value = meaning(cell)
    if isinstance(value, str) and "-" in value:  # 20240131 might be a number
        value = meaning(datetime.fromisoformat(value))
    if value is None:
        return math.nan
    if not isinstance(value, Instant):
        raise ValueError
    return value


def as_category(cell: Any) -> Category:
    """Refuses a time, which would never match the strings that its column has held."""
    if type(cell) is str:
        return _category(cell[:MAX_CHARACTERS])
    if isinstance(value := meaning(cell), Instant):
        raise ValueError
    return _category_of(value)


def as_wordless_code(cell: Any) -> float:
    """A category's code. Refuses a cell that has words too."""
    code, _, n_words = as_category(cell)
    if n_words >= TEXT_WORDS:
        raise ValueError
    return code


def as_listed_category(cell: Any) -> Category:
    """For a column in ``categorical_features``, where times are categories too."""
    return _category(cell[:MAX_CHARACTERS]) if type(cell) is str else _category_of(meaning(cell))


def _category_of(value: str | int | float | None) -> Category:
    if value is None:
        return _NO_CATEGORY
    if isinstance(value, Instant):
        return _category(f"{value!r}s")
    if isinstance(value, float) and math.isinf(value):
        return Category(value, "", 0)  # refused with every other infinity
    return _category(str(value)[:MAX_CHARACTERS])


@lru_cache(_CACHED_CATEGORIES)
def _category(text: str) -> Category:
    if text.strip() in _GAPS:
        return _NO_CATEGORY
    name = _one_spelling(text)
    return Category(float(stable_hash(_FLAGS.get(name, name))), name, count_words(name))


def _one_spelling(text: str) -> str:
    """Only a number as Python writes it is respelled: "007" and "1.10" may be other names."""
    if whole := _WHOLE_NUMBER.fullmatch(text):
        return whole[1]
    with suppress(ValueError, OverflowError):
        if repr(number := float(text)) == text:
            if not number.is_integer():
                number = float(np.float32(number))  # so that either precision gives one name
            return str(int(number) if number.is_integer() else number)
    return unicodedata.normalize("NFC", text)
