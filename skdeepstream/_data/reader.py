"""A table's columns as ``Rows``."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from .._kernels import HOST
from .cells import PLAIN_NUMBERS, Category, as_number_or_seconds
from .clocks import TIME_OF_DAY, array_seconds, wall_seconds
from .refusals import ENCODE_IT, INFINITY, LIST_IT, refuse_first_bad_cell
from .rows import CATEGORY, NO_KIND, NUMBER, Bags, Rows
from .schema import Schema
from .tables import Table, cells_of
from .words import BAG_LENGTH, SENTENCE_WORDS, TEXT_WORDS, word_keys


def read_table(
    table: Table, schema: Schema, takes_text: bool, learning: bool = False
) -> tuple[Rows | np.ndarray, Schema]:
    """The rows, as a plain array if there is no category or time, and the schema after them."""
    values: list[Any] = []
    texts: dict[int, list[str]] = {}
    for column, kind, read in zip(table.columns, schema._kind_list, schema._readers, strict=True):
        index = len(values)
        try:
            if kind == CATEGORY:
                codes, names, lengths = zip(*_categories(read, cells_of(column)), strict=True)
                values.append(codes)
                if takes_text and (max(lengths) >= TEXT_WORDS or index in schema.with_sentences):
                    texts[index], schema = _texts(names, lengths, schema, index, learning)
            elif kind == NO_KIND:
                values.append([math.nan] * len(column))
            elif type(column) is np.ndarray and (
                kind == NUMBER or (column.dtype.kind == "M" and schema.clocks[index] != TIME_OF_DAY)
            ):
                values.append(_array_numbers(column))
            elif kind == NUMBER and PLAIN_NUMBERS.issuperset(map(type, column)):
                values.append([*map(float, column)])
            else:
                values.append([*map(read, column)])
        except (ValueError, OverflowError):
            refuse_first_bad_cell(cells_of(column), read, kind, schema.label(index), LIST_IT)
            raise
    array = np.ascontiguousarray(np.array(values, np.float64).T)
    if HOST.count_non_finite(array)[0]:
        column = schema.label(int(np.isinf(array).any(axis=0).argmax()))
        raise ValueError(f"{INFINITY} It is in column {column!r}.")
    if not schema._mixed:
        return array, schema
    for index, clock in schema._zones:
        array[:, index] = wall_seconds(array[:, index], clock)
    return Rows(array, _bags(texts) if texts else None, schema.kinds), schema


def _categories(read: Callable[[Any], Category], cells: Any) -> Iterable[Category]:
    """Each distinct name is read once. Cells of other types can be equal and yet read otherwise."""
    if len(cells) == 1 or set(map(type, cells)) != {str}:
        return map(read, cells)
    return map({cell: read(cell) for cell in set(cells)}.__getitem__, cells)


def read_numbers(table: Table, labels: Sequence[Any]) -> np.ndarray:
    """The matrix for an estimator that knows only numbers. Times are seconds."""
    values: list[Any] = []
    for column, label in zip(table.columns, labels, strict=True):
        try:
            is_array = type(column) is np.ndarray
            values.append(
                _array_numbers(column) if is_array else [*map(as_number_or_seconds, column)]
            )
        except (ValueError, OverflowError):
            refuse_first_bad_cell(column, as_number_or_seconds, NUMBER, label, ENCODE_IT)
            raise
    return np.ascontiguousarray(np.array(values, np.float64).T)


def _array_numbers(array: np.ndarray) -> np.ndarray:
    return array_seconds(array) if array.dtype.kind in "mM" else array


def cells_by_code(table: Table, schema: Schema) -> dict[int, dict[float, Any]]:
    """For each column of categories, the first cell of ``table`` that has each code."""
    found: dict[int, dict[float, Any]] = {}
    for index in np.flatnonzero(schema.kinds == CATEGORY).tolist():
        read, found[index] = schema._readers[index], {}
        for cell in cells_of(table.columns[index]):
            if not math.isnan(code := read(cell).code):
                found[index].setdefault(code, cell)
    return found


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
