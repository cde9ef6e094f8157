"""A table's columns as ``Rows``."""

import math
import reprlib
from collections.abc import Callable, Iterable, Sequence
from operator import call
from typing import Any

import numpy as np

from .cells import CellTypeError, as_category, as_listed_category, as_number, as_time, seconds
from .rows import CATEGORY, NO_KIND, NUMBER, TIME, Bags, Rows
from .schema import Schema
from .tables import Column, Table
from .words import BAG_LENGTH, SENTENCE_WORDS, TEXT_WORDS, word_keys

INFINITY = (
    "Input X contains infinity. Replace it with a finite number, or with NaN to mark it missing."
)
_REFUSALS = {
    NUMBER: "X holds strings among the numbers in column {column!r}, such as {cell}. Make that "
    "cell a number, or None if it is missing. If the column's values are names and not amounts, "
    "list it in categorical_features from the first call on.",
    TIME: "X holds {cell} among the times in column {column!r}. Make that cell a date or a "
    "datetime, for example with pandas.to_datetime, or None if it is missing.",
    CATEGORY: "X holds the time {cell} among the categories in column {column!r}. Pass that "
    "column as strings in every call, or as times from the first call on.",
}


def read_plain_row(cells: Iterable[Any], schema: Schema) -> Rows | np.ndarray | None:
    """A faster ``read_table`` for one row. None if it has words, or anything to be refused."""
    if schema.with_sentences:
        return None
    try:
        values = list(map(call, schema._readers, cells))
    except (ValueError, OverflowError):
        return None
    if math.inf in values or -math.inf in values:
        return None
    array = np.array([values])
    return Rows(array, None, schema.kinds) if schema._mixed else array


def read_table(
    table: Table, schema: Schema, takes_text: bool, learning: bool = False
) -> tuple[Rows | np.ndarray, Schema]:
    """The rows, as a plain array if there is no category or time, and the schema after them."""
    n_rows = len(table.columns[0])
    values: list[Any] = []
    texts: dict[int, list[str]] = {}
    for index, (column, kind) in enumerate(zip(table.columns, schema._kind_list, strict=True)):
        try:
            if kind == NO_KIND:
                values.append([math.nan] * n_rows)
            elif kind != CATEGORY:
                values.append(_amounts(column, kind))
            else:
                read = _cell_reader(schema, index)
                codes, names, lengths = zip(*map(read, _cells(column)), strict=True)
                values.append(codes)
                if takes_text and (max(lengths) >= TEXT_WORDS or index in schema.with_sentences):
                    texts[index], schema = _texts(names, lengths, schema, index, learning)
        except (ValueError, OverflowError):
            _refuse_first_bad_cell(column, schema, index)
            raise
    array = np.ascontiguousarray(np.array(values, np.float64).T)
    if np.count_nonzero(np.isinf(array)):
        column = schema.label(int(np.isinf(array).any(axis=0).argmax()))
        raise ValueError(f"{INFINITY} It is in column {column!r}.")
    if not schema._mixed:
        return array, schema
    return Rows(array, _bags(texts) if texts else None, schema.kinds), schema


def cells_by_code(table: Table, schema: Schema) -> dict[int, dict[float, Any]]:
    """For each column of categories, the first cell of ``table`` that has each code."""
    found: dict[int, dict[float, Any]] = {}
    for index in np.flatnonzero(schema.kinds == CATEGORY).tolist():
        read, found[index] = _cell_reader(schema, index), {}
        for cell in _cells(table.columns[index]):
            if not math.isnan(code := read(cell).code):
                found[index].setdefault(code, cell)
    return found


def _cell_reader(schema: Schema, index: int) -> Callable[[Any], Any]:
    kind = schema._kind_list[index]
    if kind == CATEGORY:
        return as_listed_category if index in schema.listed else as_category
    return as_time if kind == TIME else as_number


def _cells(column: Column) -> Any:
    is_numbers = type(column) is np.ndarray and column.dtype.kind not in "mM"
    return column.tolist() if is_numbers else column  # it would make integers of some dates


def _amounts(column: Column, kind: int) -> Any:
    if type(column) is np.ndarray:
        code = column.dtype.kind
        if kind == NUMBER or code == "M":
            return seconds(column) if code in "mM" else column
    return list(map(as_number if kind == NUMBER else as_time, _cells(column)))


def _texts(
    names: Sequence[str], lengths: Sequence[int], schema: Schema, index: int, learning: bool
) -> tuple[list[str], Schema]:
    """The cells that give words, with "" for the others, and the schema after them."""
    if index in schema.with_sentences:
        return list(names), schema
    # A single word is text from its column's first sentence on, wherever the calls are cut.
    first = len(names)
    if learning and max(lengths) >= SENTENCE_WORDS:
        first = next(row for row, length in enumerate(lengths) if length >= SENTENCE_WORDS)
        schema = schema.replaced(with_sentences=sorted([*schema.with_sentences, index]))
    cells = enumerate(zip(names, lengths, strict=True))
    return [name if row > first or n >= TEXT_WORDS else "" for row, (name, n) in cells], schema


def _bags(texts: dict[int, list[str]]) -> Bags | None:
    keys = [word_keys(text) for row in zip(*texts.values(), strict=True) for text in row]
    sizes = np.array([len(cell) for cell in keys], np.int64)
    if not sizes.any():
        return None
    columns = np.array(list(texts) * (len(keys) // len(texts)), np.int64)
    return Bags(
        sizes.reshape(-1, len(texts)).sum(axis=1),
        np.concatenate(keys) | columns.repeat(sizes),
        (BAG_LENGTH / np.sqrt(sizes.repeat(sizes))).astype(np.float32),
    )


def _refuse_first_bad_cell(column: Column, schema: Schema, index: int) -> None:
    read, label = _cell_reader(schema, index), schema.label(index)
    shorten = reprlib.Repr()
    shorten.maxstring = shorten.maxother = 80
    for cell in _cells(column):
        try:
            read(cell)
        except CellTypeError:
            raise CellTypeError(
                f"X holds {shorten.repr(cell)} in column {label!r}, of type {type(cell).__name__}. "
                "Each cell of this argument must be a string, a real number, a time or None. "
                "A dict is one row; pass several rows as a list of dicts or a data frame."
            ) from None
        except OverflowError:
            raise ValueError(
                f"X holds {shorten.repr(cell)} in column {label!r}, which is too large for a "
                "float. Scale the column down, or list it in categorical_features if it holds ids."
            ) from None
        except ValueError:
            message = _REFUSALS[schema._kind_list[index]]
            raise ValueError(message.format(column=label, cell=shorten.repr(cell))) from None
