"""What a string stands for outside a column of categories: one table of rules."""

import re
from collections.abc import Callable
from datetime import datetime, time
from enum import Enum, auto
from functools import lru_cache
from typing import Any, NamedTuple

LARGEST_EXACT_FLOAT = 2**53  # past it, neighbouring whole numbers round to one float
GAP_WORDS = (
    *("na", "n/a", "n.a", "n.a.", "#n/a", "#na", "<na>", "nan", "nat", "null", "(null)", "\\n"),
    *("none", "nil", "missing", "unknown", "undefined"),
    *("?", "??", "???", "-", "--", "---", "\N{EN DASH}", "\N{EM DASH}", "."),
)
# float reads the digits of every script, but only ASCII's sign and point.
_ASCII_MARKS = str.maketrans(
    "\N{MINUS SIGN}\N{FULLWIDTH HYPHEN-MINUS}\N{FULLWIDTH FULL STOP}", "--."
)
_LONGEST_VALUE = 400  # characters; no float takes more
_CACHED_STRINGS = 2**12


class Form(Enum):
    """What one cell looks like."""

    GAP = auto()
    NUMBER = auto()
    LONG_ID = auto()
    TIME = auto()
    TIME_OF_DAY = auto()
    UNCLEAR_AMOUNT = auto()
    UNCLEAR_TIME = auto()
    NAME = auto()


class Rule(NamedTuple):
    form: Form
    pattern: str  # of the whole string, in any case
    parse: Callable[[str], Any]  # a ValueError passes the string on to the next rule
    examples: tuple[str, ...]  # the manual prints these, and the reading
    reading: str


def _long_id(text: str) -> int:
    if abs(number := int(text)) <= LARGEST_EXACT_FLOAT:
        raise ValueError
    return number


# The patterns of unclear strings only recognise them, so that they can be refused.
_CURRENCY = (
    r"(?:[a-z]{0,2}[$\xa2-\xa5\u0e3f\u20a0-\u20c0\uffe5\u5143\u5186]"
    r"|usd|eur|gbp|chf|jpy|cny|inr|cad|aud|brl|sek|nok|dkk|pln|kr\.?|z\u0142|k\u010d)"
)
_CURRENCY_BEFORE = rf"(?:[a-z]{{0,2}}[$\xa2-\xa5\u0e3f\u20a0-\u20c0\uffe5]\s?|{_CURRENCY}\s)"
_DIGITS = (
    r"(?:\d*[.,]?\d+(?:e[-+]?\d+)?"
    r"|\d{1,3}(?:,\d\d)*(?:[,'\u2019\s]\d{3})+(?:[.,]\d+)?"
    r"|\d{1,3}(?:(?:\.\d{3})+,\d+|(?:\.\d{3}){2}))"  # four groups may be an IP address
)
_SIGN = r"[-+\u2212]?"
_AMOUNT = rf"\(?{_SIGN}{_CURRENCY_BEFORE}?\(?{_SIGN}{_DIGITS}\)?(?:\s?(?:{_CURRENCY}|%)|-)?\)?"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = (
    r"(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?[-/]\d\d?[-/]\d\d"
    rf"|\d\d\.\d\d\.\d\d|\d\d?\.?[-/ ]?{_MONTH}[-/, ]*\d\d(?:\d\d)?|{_MONTH} \d\d?,? \d{{4}})"
)
_HOUR = r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?:\s?[ap]m)?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"

RULES = (
    Rule(
        Form.GAP,
        "|".join(["", *map(re.escape, GAP_WORDS)]),
        lambda text: None,
        ("N/A", "null", "?", "-"),
        "Missing among numbers or times, and a name among names",
    ),
    Rule(Form.NUMBER, "true|false", lambda text: text[0] in "tT", ("True", "false"), "1 or 0"),
    Rule(Form.LONG_ID, r"-?\d{16,}", _long_id, ("1234567890123456789",), "An id, which is a name"),
    Rule(
        Form.NUMBER,
        ".+",
        lambda text: float(text.translate(_ASCII_MARKS)),
        ("12", "-0.5", "1e3"),
        "A number",
    ),
    Rule(
        Form.TIME,
        # fromisoformat alone would also take an order number such as 20240131-0017.
        r"\d{4}-(?:\d\d-\d\d|W\d\d-\d)(?:[T ].+)?|\d{8}T\d{4}.*",
        datetime.fromisoformat,
        ("2024-01-31", "2024-01-31 12:00+01:00"),
        "A time",
    ),
    Rule(Form.TIME_OF_DAY, r"\d\d:\d\d.*", time.fromisoformat, ("09:30",), "A time of day"),
    Rule(
        Form.UNCLEAR_AMOUNT,
        _AMOUNT,
        str,
        ("5125,73", "5,125.73", "$5", "12%"),
        "Refused: the marks differ by country",
    ),
    Rule(
        Form.UNCLEAR_TIME,
        rf"{_WEEKDAY}{_DAY}(?:[T, ]+{_HOUR}(?: ?[-+\w:/]{{1,20}})?)?|{_HOUR}",
        str,
        ("01/02/2024", "1 Feb 2024", "9:30 PM"),
        "Refused: no format is guessed",
    ),
    Rule(Form.NAME, ".*", str, ("red", "12 kg"), "A name"),
)
_MATCHERS = [(re.compile(rule.pattern, re.I | re.S).fullmatch, rule) for rule in RULES]


def read_string(text: str) -> tuple[Form, Any]:
    """The form and the value, by the first rule that fits. Surrounding spaces do not count."""
    text = text.strip()
    return (Form.NAME, text) if len(text) > _LONGEST_VALUE else _by_rules(text)


@lru_cache(_CACHED_STRINGS)
def _by_rules(text: str) -> tuple[Form, Any]:
    for matches, rule in _MATCHERS:
        if matches(text):
            try:
                return rule.form, rule.parse(text)
            except ValueError:
                continue
    raise AssertionError("The last rule fits every string.")
