"""What a model knows of the user's columns."""

import copy
from collections.abc import Callable
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np

from .._rules import Rule
from .._state.parts import Part
from .cells import as_category, as_number, as_time, as_time_of_day
from .clocks import TIME_OF_DAY
from .rows import CATEGORY, NO_KIND, NUMBER, TIME


def _is_selection(value: Any) -> bool:
    if value is None or isinstance(value, str):
        return value in (None, "from_dtype")
    if not (isinstance(value, list | tuple | range) or getattr(value, "ndim", 0) == 1):
        return False
    tests: list[Callable[[Any], bool]] = [
        lambda item: isinstance(item, str),
        _is_flag,
        lambda item: isinstance(item, Integral) and not _is_flag(item) and int(item) >= 0,
    ]
    return any(all(map(test, value)) for test in tests)


def _is_flag(item: Any) -> bool:
    return isinstance(item, bool | np.bool_)


CATEGORICAL_FEATURES = Rule(
    "None, 'from_dtype', or a list of column names, of indices from 0, or of one boolean a column",
    _is_selection,
)


class Schema(Part, kind="schema"):
    """The columns' names and kinds. Immutable."""

    def __init__(
        self,
        names: list[str] | None,
        n_features: int,
        library: str | None,
        kinds: np.ndarray,
        hashed: bool = False,
    ) -> None:
        self.names = names
        self.n_features = n_features  # the user's
        self.library = library  # of the first call's frame: "pandas", "polars" or "pyarrow"
        self.kinds = kinds.astype(np.int8)  # one for each column of the rows that the core gets
        self.hashed = hashed  # whether the user's columns are the words of a single one
        self.listed = np.flatnonzero(kinds == CATEGORY).tolist()  # in categorical_features
        self.with_sentences: list[int] = []  # the columns in which one word is text too
        self.clocks: list[str | None] = [None] * len(kinds)  # of the columns of times
        self.padding: str | None = None  # what is stripped from a name; None is all white space
        # For each column that has had a name, but too few values to be sure of its kind: its
        # index, and how many names and values it has had.
        self.on_trial: list[list[int]] = []
        self.rebuild()

    def rebuild(self) -> None:
        self.kinds.flags.writeable = False  # every ``Rows`` shares it
        self._kind_list = self.kinds.tolist()
        self._unsettled = np.flatnonzero(self.kinds == NO_KIND).tolist()
        self._mixed = CATEGORY in self._kind_list or TIME in self._kind_list
        self._all_numbers = bool((self.kinds == NUMBER).all())
        self._is_open = bool(self._unsettled or self.on_trial)  # to what the next values say
        self._readers = list(map(self._reader, range(len(self.kinds))))
        self._zones = [(i, c) for i, c in enumerate(self.clocks) if c and c != TIME_OF_DAY]
        self._known = frozenset(self.names or ())

    def _reader(self, column: int) -> Callable[[Any], Any]:
        if self._kind_list[column] == CATEGORY:
            return partial(as_category, self.padding, column in self.listed)
        if self._kind_list[column] == TIME:
            return as_time_of_day if self.clocks[column] == TIME_OF_DAY else as_time
        return as_number

    def replaced(self, **attributes: Any) -> "Schema":
        schema = copy.copy(self)
        vars(schema).update(attributes)
        schema.rebuild()
        return schema

    def settled(self, kinds: dict[int, int], clocks: dict[int, str | None]) -> "Schema":
        """With these kinds and clocks; ``self`` if that changes nothing."""
        if all(kind == self._kind_list[index] for index, kind in kinds.items()):
            return self
        new = self.kinds.copy()
        new[list(kinds)] = list(kinds.values())
        return self.replaced(
            kinds=new, clocks=[clocks.get(index, old) for index, old in enumerate(self.clocks)]
        )

    def widened(self, names: list[str], listed: list[str]) -> "Schema":
        """With more columns at the end, which have no kind yet unless they are ``listed``."""
        kinds = np.array([CATEGORY if name in listed else NO_KIND for name in names], np.int8)
        return self.replaced(
            names=[*(self.names or ()), *names],
            n_features=self.n_features + len(names),
            kinds=np.concatenate([self.kinds, kinds]),
            clocks=self.clocks + [None] * len(names),
            listed=self.listed + (self.n_features + np.flatnonzero(kinds)).tolist(),
        )

    def label(self, column: int) -> str | int:
        """What the user calls a column."""
        return column if self.names is None else self.names[column]


def listed_columns(selection: Any, names: list[str] | None, n_features: int) -> list[int]:
    """The indices of the columns that a valid ``categorical_features`` selects."""
    if not lists_columns(selection):
        return []
    items = list(selection)
    if isinstance(items[0], str):
        if names is None:
            raise ValueError(
                "categorical_features holds names, but the columns of X have none. "
                "Pass a data frame or dicts, or list the columns by index."
            )
        if unknown := [str(name) for name in items if name not in names]:
            raise ValueError(
                f"categorical_features names {unknown}, but X has no such column. "
                "Correct the name, or leave it out."
            )
        return [names.index(name) for name in items]
    if _is_flag(items[0]):
        if len(items) != n_features:
            raise ValueError(
                f"categorical_features is a mask of {len(items)} booleans, but X has "
                f"{n_features} columns. Pass one boolean a column."
            )
        return np.flatnonzero(items).tolist()
    if max(items) >= n_features:
        raise ValueError(
            f"categorical_features holds the index {max(items)}, but X has {n_features} columns. "
            f"Use indices from 0 to {n_features - 1}."
        )
    return [int(index) for index in items]


def lists_columns(selection: Any) -> bool:
    return not (selection is None or isinstance(selection, str) or not len(selection))


def listed_names(selection: Any) -> list[str]:
    """The names in a valid ``categorical_features``; none if it selects by place."""
    return [item for item in selection if isinstance(item, str)] if lists_columns(selection) else []
