"""Undoing a change that failed halfway."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np


class Journal:
    """The old values of some rows of arrays that are too large to copy whole."""

    def __init__(self) -> None:
        self._entries: list[tuple[Any, Any, Any]] | None = None  # None unless it may be needed

    def note(self, array: Any, rows: Any, old: Any = None) -> None:
        """Call it before ``array[rows]`` is written, with a copy of them if one is at hand."""
        if self._entries is not None:
            self._entries.append((array, rows, array.take(rows, axis=0) if old is None else old))

    def open(self) -> None:
        self._entries = []

    def undo(self) -> None:
        for array, rows, old in reversed(self._entries or []):
            array[rows] = old

    def close(self) -> None:
        self._entries = None


@contextmanager
def rolled_back_on_failure(owner: Any) -> Iterator[None]:
    """Put ``owner`` back as it was if the body raises, Ctrl-C included.

    Replacing an attribute is undone for free. What is changed in place instead (a part, an array,
    a generator or a journal) must be named in its owner's ``changed_in_place``.
    """
    states: list[tuple[Any, Any]] = []
    journals: list[Journal] = []
    _note_states([owner], states, journals)
    try:
        yield
    except BaseException:
        for value, old in states:
            _put_back(value, old)
        for journal in journals:
            journal.undo()
        raise
    finally:
        for journal in journals:
            journal.close()


def _note_states(values: list[Any], states: list[tuple[Any, Any]], journals: list[Journal]) -> None:
    for value in values:  # which grows
        if (names := getattr(value, "changed_in_place", None)) is not None:
            states.append((value, vars(value).copy()))
            for name in names:
                values.append(getattr(value, name))
        elif isinstance(value, Journal):
            value.open()
            journals.append(value)
        elif isinstance(value, np.random.Generator):
            states.append((value, value.bit_generator.state))
        else:
            states.append((value, (value if hasattr(value, "dtype") else vars(value)).copy()))


def _put_back(value: Any, old: Any) -> None:
    if isinstance(value, np.random.Generator):
        value.bit_generator.state = old
    elif hasattr(value, "dtype"):
        value[...] = old
    else:
        value.__dict__ = old
