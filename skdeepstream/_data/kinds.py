"""Settling a column's kind by its first values."""

from collections import Counter
from collections.abc import Iterator
from enum import Enum
from typing import Any

import numpy as np

from .cells import CellTypeError, read_cell
from .clocks import clock_of
from .rows import CATEGORY, NO_KIND, NUMBER, TIME
from .schema import Schema
from .strings import Form
from .tables import Column, Table, cells_of, has_long_ids
from .words import SENTENCE_WORDS, count_words

# Names are slips among numbers or times, to be refused, up to these shares of a column's values.
_STRAY_SHARE, _STRAY_SHARE_OF_DISTINCT = 0.2, 0.05
_ENOUGH_VALUES = 20  # a column that fewer have made a category is still on trial
_TIMES = (Form.TIME, Form.TIME_OF_DAY)

Values = Counter[tuple[Form, Any]]  # how often each has come


def settled(schema: Schema, table: Table, chunk_size: int) -> Schema:
    """``schema``, with a kind for each column that ``table`` gives enough values of."""
    kinds, clocks, on_trial = {}, {}, []
    earlier = {index: counts for index, *counts in schema.on_trial}
    for index in sorted({*schema._unsettled, *earlier}):
        column, is_declared = table.columns[index], index in table.categorical
        if isinstance(column, np.ndarray) and index not in earlier and not has_long_ids(column):
            if not np.isnan(column).all():
                kinds[index] = TIME if column.dtype.kind == "M" else NUMBER
                clocks[index] = table.clocks.get(index)
            continue
        values = _first_values(column, chunk_size)
        n_names, n_values = earlier.get(index, (0, 0))
        n_names, n_values = n_names + sum(_names(values)), n_values + values.total()
        if not n_values:
            continue
        kind = _kind(values, n_names / n_values, is_declared)
        if schema.kinds[index] == CATEGORY:
            if kind != CATEGORY and n_values >= _ENOUGH_VALUES and not is_declared:
                raise ValueError(
                    f"Column {schema.label(index)!r} began with names, and so is read as "
                    "categories, but most of its values since are numbers or times. Start afresh, "
                    "with None in place of those names; or list the column in "
                    "categorical_features if all its values are names."
                )
            kind = CATEGORY
        elif kind == CATEGORY and n_names == 1 and not is_declared and _may_be_a_slip(column):
            kind = NO_KIND
        kinds[index] = kind
        if kind == TIME:
            first = next((value for form, value in values if form in _TIMES), None)
            clocks[index] = table.clocks.get(index) or clock_of(first)
        elif kind != NUMBER and n_values < _ENOUGH_VALUES and not is_declared:
            on_trial.append([index, n_names, n_values])
    schema = schema.settled(kinds, clocks)
    return schema if on_trial == schema.on_trial else schema.replaced(on_trial=on_trial)


def _may_be_a_slip(column: Column) -> bool:
    """Whether a call of one row leaves open that its column's only name is a note on a gap."""
    if len(column) > 1:
        return False
    is_short_string = (
        type(cell := column[0]) in (str, np.str_) and count_words(cell) < SENTENCE_WORDS
    )
    return all(
        form is not Form.LONG_ID and (form is not Form.NAME or is_short_string)
        for form, _ in _values(column)
    )


def _first_values(column: Column, chunk_size: int) -> Values:
    """Those of the first chunk that has any, as if each chunk came in a call of its own."""
    for start in range(0, len(column), chunk_size):
        if values := Counter(_values(column[start : start + chunk_size])):
            return values
    return Counter()


def _values(column: Column) -> Iterator[tuple[Form, Any]]:
    for cell in cells_of(column):
        try:
            form, value = read_cell(cell)
        except CellTypeError:
            form, value = Form.NAME, None  # reading refuses it, and names its column
        if isinstance(cell, Enum):
            yield Form.NAME, value
        elif form is not Form.GAP:
            yield form, value


def _kind(values: Values, share_of_names: float, has_category_dtype: bool) -> int:
    forms = {form for form, _ in values}
    if has_category_dtype:
        return TIME if forms and forms.issubset(_TIMES) else CATEGORY
    n_distinct = max(len(_names(values)), 1)
    if share_of_names > _STRAY_SHARE and n_distinct > _STRAY_SHARE_OF_DISTINCT * len(values):
        return CATEGORY
    n_times = sum(n for (form, _), n in values.items() if form in (*_TIMES, Form.UNCLEAR_TIME))
    return TIME if n_times > _STRAY_SHARE * values.total() or Form.TIME in forms else NUMBER


def _names(values: Values) -> list[int]:
    """The count of each distinct name. A few long numbers among others are placeholders."""
    forms = Counter(form for form, _ in values)
    names = (Form.NAME, Form.LONG_ID) if forms[Form.LONG_ID] > forms[Form.NUMBER] else (Form.NAME,)
    return [count for (form, _), count in values.items() if form in names]
