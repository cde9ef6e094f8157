"""Rows on their way through the loop, with their targets and with what was predicted of them."""

from abc import ABC
from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Self

import numpy as np

from .._data.rows import Bags, Rows, joined_words
from .._kernels import HOST
from .._state.parts import Part


class RowTable(Part, ABC):
    """A dataclass of host arrays, and perhaps ``words``, that each have one entry a row."""

    __match_args__: tuple[str, ...]  # the fields' names, which ``dataclass`` sets

    def __len__(self) -> int:
        return len(getattr(self, self.__match_args__[0]))

    def __getitem__(self, rows: slice | np.ndarray) -> Self:
        return type(self)(*(None if each is None else each[rows] for each in self._fields()))

    def _fields(self) -> list:
        return [getattr(self, name) for name in self.__match_args__]

    @classmethod
    def joined(cls, tables: Sequence[Self]) -> Self:
        if len(tables) == 1:
            return tables[0]
        fields = zip(*map(attrgetter(*cls.__match_args__), tables), strict=True)
        return cls(
            *(
                joined_words(each, map(len, tables))
                if name == "words"
                else HOST.concatenate(each, 0)
                for name, each in zip(cls.__match_args__, fields, strict=True)
            )
        )


@dataclass
class Examples(RowTable, kind="examples"):
    """Labelled rows."""

    values: np.ndarray
    words: Bags | None
    # Float64, of shape (rows, targets). A class is its number, and NaN a target that is not known.
    targets: np.ndarray
    weights: np.ndarray

    axes = {"values": ("row", "column"), "targets": ("row", None), "weights": ("row",)}
    blanks = {"values": np.nan}

    @property
    def rows(self) -> Rows:
        return Rows(self.values, self.words)


@dataclass
class Forecast(RowTable, kind="forecast"):
    """What a model thought of some rows before it knew their targets.

    All that must not see a row's own label learns from this: the stacker, the tests for drift, the
    intervals, and the target encodings with which the row is replayed.
    """

    answers: np.ndarray  # the probability of each class or label, or the mean of each number
    base: np.ndarray  # the same without the stacker: the mean of the experts' settled opinions
    scores: np.ndarray  # that gave the answers
    evidence: np.ndarray  # what the stacker weighed
    quantiles: np.ndarray  # of a number from its mean, at ``numbers.LEVELS``; none for classes
    encodings: np.ndarray  # see ``TargetEncoding``

    axes = {
        "answers": ("row", "class"),
        "base": ("row", "class"),
        "scores": ("row", "class"),
        "evidence": ("row", None, "class"),
        "quantiles": ("row", "class", None),
        "encodings": ("row", "source", None),
    }
