"""What one cell means, whatever type it has come in."""

import math
import re
import unicodedata
from collections.abc import Sized
from contextlib import suppress
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from .clocks import seconds
from .containers import is_missing
from .strings import LARGEST_EXACT_FLOAT, Form, read_string
from .words import MAX_CHARACTERS, count_words, stable_hash

_CACHED_CATEGORIES = 2**15
_BLANKS = frozenset({"", "nan", "NaN", "NaT", "<NA>"})  # what astype(str) makes of a missing value
_FLAGS = dict.fromkeys(("True", "true", "TRUE"), "1") | dict.fromkeys(
    ("False", "false", "FALSE"), "0"
)  # read_csv makes booleans of these, in a chunk that holds nothing else
_WHOLE_NUMBER = re.compile(r"(0|-?[1-9][0-9]*)(\.0)?")
PLAIN_NUMBERS = frozenset({float, int, bool, np.float64, np.float32, np.int64})
DATES = (date, np.datetime64)


class CellTypeError(TypeError, ValueError):
    """A cell that no column takes. scikit-learn expects a TypeError, and users a ValueError."""


class Category(NamedTuple):
    code: float
    name: str
    n_words: int


_NO_CATEGORY = Category(math.nan, "", 0)


def meaning(cell: Any) -> Any:
    """A string, a number, one of ``DATES``, or None for a missing value."""
    if cell is None or type(cell) is int:
        return cell
    if type(cell) is float or type(cell) is np.float64:
        return None if math.isnan(cell) else float(cell)
    if isinstance(cell, DATES):
        return None if cell != cell else cell
    if isinstance(cell, Enum):
        return meaning(cell.value if isinstance(cell.value, str | int | float) else cell.name)
    if isinstance(cell, str):
        return None if cell.strip() in _BLANKS else str(cell)
    if isinstance(cell, bytes):
        return meaning(cell.decode(errors="surrogateescape"))
    if cell is np.ma.masked or (not isinstance(cell, Sized) and is_missing(cell)):
        return None
    if isinstance(cell, timedelta | np.timedelta64):
        return seconds(cell)
    if isinstance(cell, np.ndarray) and not cell.ndim:
        return meaning(cell[()])
    if isinstance(cell, int | np.integer) or (
        isinstance(cell, Decimal) and cell.is_finite() and cell == int(cell)
    ):
        return int(cell)
    if not isinstance(cell, Sized | complex | np.complexfloating):
        if hasattr(cell, "__float__"):
            return float(cell)
        if type(cell).__str__ is not object.__str__:  # a UUID, an address, a time of day
            return str(cell)
    raise CellTypeError


def read_cell(cell: Any) -> tuple[Form, Any]:
    """A cell's form and value, outside a column of categories."""
    if type(cell) is str:
        return read_string(cell)
    if isinstance(cell, time):
        return Form.TIME_OF_DAY, cell
    value = meaning(cell)
    if value is None:
        return Form.GAP, None
    if isinstance(value, str):
        is_period = hasattr(cell, "start_time") and hasattr(cell, "freq")  # pandas'
        return (Form.TIME, cell.start_time) if is_period else read_string(value)
    if isinstance(value, DATES):
        return Form.TIME, value
    is_long = type(value) is int and abs(value) > LARGEST_EXACT_FLOAT
    return Form.LONG_ID if is_long else Form.NUMBER, value


def as_number(cell: Any) -> float:
    """Refuses a string that is a time: among numbers, it is a slip."""
    if type(cell) in PLAIN_NUMBERS:
        return float(cell)
    form, value = read_cell(cell)
    if form is Form.NUMBER or form is Form.LONG_ID:
        return float(value)
    if form is not Form.GAP and isinstance(cell, str):
        raise ValueError
    return _in_seconds(form, value, Form.TIME)


def as_number_or_seconds(cell: Any) -> float:
    """For an estimator that knows only numbers."""
    form, value = read_cell(cell)
    return seconds(value) if form in (Form.TIME, Form.TIME_OF_DAY) else as_number(cell)


def as_time(cell: Any) -> float:
    return _in_seconds(*read_cell(cell), Form.TIME)


def as_time_of_day(cell: Any) -> float:
    return _in_seconds(*read_cell(cell), Form.TIME_OF_DAY)


def _in_seconds(form: Form, value: Any, wanted: Form) -> float:
    if form is wanted:
        return seconds(value)
    if form is Form.GAP:
        return math.nan
    raise ValueError


def as_category(padding: str | None, listed: bool, cell: Any) -> Category:
    """``padding`` is what ``str.strip`` takes off a name.

    Unless its column is ``listed`` in ``categorical_features``, a cell that could never match the
    column's other cells is refused: a time, or a long id that has been rounded to a float.
    """
    value = cell if type(cell) is str else meaning(cell)
    if isinstance(value, str):
        return _category(value.strip(padding)[:MAX_CHARACTERS])
    if value is None:
        return _NO_CATEGORY
    if isinstance(value, float) and math.isinf(value):
        return Category(value, "", 0)  # refused with every other infinity
    is_time = isinstance(value, DATES)
    if not listed and (is_time or (type(value) is float and abs(value) > LARGEST_EXACT_FLOAT)):
        raise ValueError
    return _category(f"{seconds(value)!r}s" if is_time else str(value)[:MAX_CHARACTERS])


@lru_cache(_CACHED_CATEGORIES)
def _category(text: str) -> Category:
    if text.strip() in _BLANKS:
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
