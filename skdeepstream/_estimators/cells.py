"""The user's own cell for each category that a generative model knows, and frames made of them."""

import importlib
from typing import Any

import numpy as np

from .._belief.categories import as_keys
from .._belief.tallies import places_among
from .._data.cells import DATES, meaning
from .._data.clocks import naive_times, seconds, times_on_clock
from .._data.rows import CATEGORY, COLUMN_BITS, COLUMN_MASK, NUMBER, TIME
from .._data.schema import Schema
from .._data.words import MAX_CHARACTERS, SENTENCE_WORDS, count_words
from .._state.parts import Part

_TEXT_WORDS = 2 * SENTENCE_WORDS  # a long name or two, such as a country's, make no text


class Cells(Part, kind="cells"):
    """A cell for each of the ascending ``keys``: a builtin, or a time as ``[seconds]``."""

    def __init__(self, keys: np.ndarray, cells: list[Any], n_words: np.ndarray) -> None:
        self.keys, self.cells, self.n_words = keys, cells, n_words

    @classmethod
    def of(cls, by_column: dict[int, dict[float, Any]]) -> "Cells":
        keys = [as_keys(np.array(list(found)), column) for column, found in by_column.items()]
        cells = [_plain(cell) for found in by_column.values() for cell in found.values()]
        n_words = np.array([count_words(c) if type(c) is str else 0 for c in cells], np.int16)
        unsorted = cls(np.concatenate([np.zeros(0, np.int64), *keys]), cells, n_words)
        return unsorted._at(np.unique(unsorted.keys, return_index=True)[1])

    def _at(self, places: np.ndarray) -> "Cells":
        cells = list(map(self.cells.__getitem__, places.tolist()))
        return Cells(self.keys[places], cells, self.n_words[places])

    def has_all(self, keys: np.ndarray) -> bool:
        return bool(((places_among(self.keys, keys) >= 0) | (keys < 0)).all())

    def including(self, other: "Cells") -> "Cells":
        """A category keeps the cell that it first came as."""
        other = other._at(np.flatnonzero(places_among(self.keys, other.keys) < 0))
        places, cells, start = self.keys.searchsorted(other.keys), [], 0
        for place, cell in zip(places.tolist(), other.cells, strict=True):
            cells += self.cells[start:place]
            cells.append(cell)
            start = place
        cells += self.cells[start:]
        keys = np.insert(self.keys, places, other.keys)
        return Cells(keys, cells, np.insert(self.n_words, places, other.n_words))

    def only(self, keys: np.ndarray) -> "Cells":
        kept = np.isin(self.keys, keys)
        return self if kept.all() else self._at(np.flatnonzero(kept))

    def refuse_text(self, schema: Schema, owner: str) -> None:
        """A column is text if most of its distinct cells are sentences."""
        columns, long = self.keys & COLUMN_MASK, self.n_words >= SENTENCE_WORDS
        for column in np.setdiff1d(columns[long], schema.listed).tolist():
            own = columns == column
            if 2 * (own & long).sum() > own.sum() and self.n_words[own & long].sum() > _TEXT_WORDS:
                example = self.cells[int((own & long).argmax())][:60]
                raise ValueError(
                    f"X holds free text in column {schema.label(column)!r}, such as {example!r}, "
                    f"and {owner} reads no words. Use RADAEClassifier, which does; turn the text "
                    "into numbers with a sentence embedding; or drop the column. If its cells are "
                    "names of categories, list it in categorical_features from the first call on."
                )

    def table(self, values: np.ndarray, schema: Schema) -> Any:
        """Generated rows in the form of the first call: a frame, a list of dicts, or an array."""
        columns = [self._column(column, index, schema) for index, column in enumerate(values.T)]
        if schema.library is not None:
            return _frame(columns, schema)
        cells = [column if isinstance(column, list) else column.tolist() for column in columns]
        if schema.names is not None:
            return [dict(zip(schema.names, row, strict=True)) for row in zip(*cells, strict=True)]
        only_numbers = all(_is_float(cell) for column in cells for cell in column)
        return np.array(cells, np.float64 if only_numbers else object).T.copy()

    def _column(self, values: np.ndarray, index: int, schema: Schema) -> np.ndarray | list[Any]:
        kind, clock = schema.kinds[index], schema.clocks[index]
        if kind == TIME:
            return naive_times(values) if clock is None else times_on_clock(values, clock)
        if kind != CATEGORY:
            return values.copy() if kind == NUMBER else np.full(len(values), np.nan)
        keys = np.nan_to_num(values, nan=-1).astype(np.int64) << COLUMN_BITS | index
        cells = [self.cells[at] if at >= 0 else None for at in places_among(self.keys, keys)]
        return [naive_times(np.array(c)).item() if type(c) is list else c for c in cells]


def _plain(cell: Any) -> Any:
    if isinstance(cell, bool | np.bool_):
        return bool(cell)
    value = meaning(cell)
    if isinstance(value, DATES):
        return [seconds(value)]
    if isinstance(value, float) and value.is_integer():
        return int(value)  # one gap in a batch turns its ids into floats
    return value[:MAX_CHARACTERS] if isinstance(value, str) else value


def _is_float(cell: Any) -> bool:
    return cell is None or type(cell) is float or (type(cell) is int and abs(cell) <= 2**53)


def _frame(columns: list[Any], schema: Schema) -> Any:
    library = importlib.import_module(str(schema.library))
    labels = map(schema.label, range(len(columns)))
    if schema.library == "pandas":
        columns = [
            library.Categorical(c) if kind == CATEGORY else c
            for c, kind in zip(columns, schema.kinds, strict=True)
        ]
        return library.DataFrame(dict(zip(labels, columns, strict=True)))
    columns = [_of_one_type(c) if type(c) is list else c for c in columns]
    make = library.DataFrame if schema.library == "polars" else library.table
    return make(dict(zip(labels, columns, strict=True)))


def _of_one_type(cells: list[Any]) -> list[Any]:
    """For the libraries that demand it. A number as a string is the same category."""
    types = set(map(type, cells)) - {type(None)}
    if len(types) <= 1 and not any(type(cell) is int and abs(cell) >= 2**63 for cell in cells):
        return cells
    convert = float if types == {int, float} else str
    return [None if cell is None else convert(cell) for cell in cells]
