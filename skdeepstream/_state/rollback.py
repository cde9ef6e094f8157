"""Undoing a change that failed halfway.

A part changes by replacing its attributes. Where an array is too large for that, the part calls
``will_write`` before it writes into it.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from .axes import every_part
from .parts import Part

_journal: ContextVar[list[tuple[Any, Any, Any]] | None] = ContextVar("journal", default=None)


def will_write(array: Any, index: Any = Ellipsis) -> None:
    """To all of ``array``, or to the rows whose numbers are in the array ``index``."""
    if (journal := _journal.get()) is not None:
        old = array.copy() if index is Ellipsis else array.take(index, axis=0)
        journal.append((array, index, old))


@contextmanager
def rolled_back_on_failure(owner: Any) -> Iterator[None]:
    """Put ``owner`` back as it was if the body raises, Ctrl-C included.

    That covers its attributes and, if it is a part, those of every part below it, and their
    generators ``rng``.
    """
    owners = every_part(owner) if isinstance(owner, Part) else [owner]
    attributes = [each.__dict__.copy() for each in owners]
    generators = [own["rng"] for own in attributes if own.get("rng") is not None]
    states = [rng.bit_generator.state for rng in generators]
    journal: list[tuple[Any, Any, Any]] = []
    token = _journal.set(journal)
    try:
        yield
    except BaseException:
        for each, old in zip(owners, attributes, strict=True):
            each.__dict__ = old
        for rng, state in zip(generators, states, strict=True):
            rng.bit_generator.state = state
        for array, index, values in reversed(journal):
            array[index] = values
        raise
    finally:
        _journal.reset(token)
