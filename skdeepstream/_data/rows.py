"""Rows that hold more than numbers, as the estimators hand them to the core."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from .._kernels import HOST, Array
from .._state.parts import Part

# A column's kind. One that has held only missing values has none yet.
NO_KIND, NUMBER, CATEGORY, TIME = range(4)
COLUMN_BITS = 20  # the lowest of a key, which say what column it belongs to
COLUMN_MASK = 2**COLUMN_BITS - 1


@dataclass(eq=False)
class Bags(Part, kind="bags"):
    """For each row, any number of keys with an amount each. On the host, and never changed."""

    sizes: np.ndarray  # int64, one a row
    keys: np.ndarray  # int64, row after row
    amounts: np.ndarray  # float32

    @classmethod
    def empty(cls, n_rows: int) -> "Bags":
        return cls(np.zeros(n_rows, np.int64), np.zeros(0, np.int64), np.zeros(0, np.float32))

    @classmethod
    def joined(cls, parts: Sequence["Bags"]) -> "Bags":
        return cls(
            np.concatenate([part.sizes for part in parts]),
            np.concatenate([part.keys for part in parts]),
            np.concatenate([part.amounts for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.sizes)

    def __getitem__(self, rows: slice | np.ndarray) -> "Bags":
        sizes = np.ascontiguousarray(self.sizes[rows])
        places = ranges(self.starts()[rows], sizes)
        return Bags(sizes, self.keys[places], self.amounts[places])

    @property
    def arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self.sizes, self.keys, self.amounts

    def starts(self) -> np.ndarray:
        if "_starts" not in vars(self):
            self._starts = self.sizes.cumsum() - self.sizes
        return self._starts

    def distinct(self) -> tuple[np.ndarray, np.ndarray]:
        """The distinct keys without their columns, and the place of each key among those."""
        if "_distinct" not in vars(self):
            self._distinct = HOST.distinct(self.keys >> COLUMN_BITS)
        return self._distinct

    def where(self, kept: np.ndarray) -> "Bags":
        """With only the keys that are marked."""
        sizes = np.bincount(self.owners()[kept], minlength=len(self))
        return Bags(sizes, self.keys[kept], self.amounts[kept])

    def beside(self, other: "Bags") -> "Bags":
        """Each row with the other's keys too."""
        both = Bags.joined([self, other])
        order = np.concatenate([self.owners(), other.owners()]).argsort(kind="stable")
        return Bags(self.sizes + other.sizes, both.keys[order], both.amounts[order])

    def owners(self) -> np.ndarray:
        """The row of each key."""
        return np.arange(len(self.sizes)).repeat(self.sizes)


def joined_words(words: Sequence[Bags | None], n_rows: Iterable[int]) -> Bags | None:
    """The words of several runs of rows, of which any may have none."""
    if words.count(None) == len(words):
        return None
    pairs = zip(words, n_rows, strict=True)
    return Bags.joined([Bags.empty(n) if bags is None else bags for bags, n in pairs])


def ranges(starts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """``arange(start, start + size)`` for each pair, end to end."""
    return (starts - sizes.cumsum() + sizes).repeat(sizes) + np.arange(sizes.sum())


@dataclass(slots=True)
class Rows:
    """One value for each of the user's columns, and the words in its cells of text.

    A number is itself. A time is its seconds since 1970, by the clock of its column's zone. A
    category is a whole number below 2**48 that depends on its value alone. NaN is missing.
    """

    values: Array  # of shape (rows, columns); float64 unless all columns are numbers
    words: Bags | None = None  # no key is twice in a row
    kinds: np.ndarray | None = None  # int8, one a column; None if all are numbers

    @classmethod
    def of(cls, X: "Array | Rows") -> "Rows":
        return X if type(X) is Rows else cls(X)

    @property
    def shape(self) -> tuple[int, int]:
        return self.values.shape

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: slice | np.ndarray) -> "Rows":
        return Rows(self.values[rows], None if self.words is None else self.words[rows], self.kinds)
