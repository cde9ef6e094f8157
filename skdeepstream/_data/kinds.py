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

# Names are slips among numbers or times, to be refused, up to these shares of a column's values.
_STRAY_SHARE, _STRAY_SHARE_OF_DISTINCT = 0.2, 0.05
_ENOUGH_VALUES = 20  # a column that fewer have made a category is still on trial
_TIMES = (Form.TIME, Form.TIME_OF_DAY)

Values = Counter[tuple[Form, Any]]  # how often each has come


def settled(schema: Schema, table: Table, chunk_size: int) -> Schema:
    """``schema``, with a kind for each column that has its first values in ``table``."""
    kinds, clocks, on_trial = {}, {}, []
    for index, *before in schema.on_trial:
        values = _first_values(table.columns[index], chunk_size)
        n_names, n_values = before[0] + _count_names(values), before[1] + values.total()
        if n_values < _ENOUGH_VALUES:
            on_trial.append([index, n_names, n_values])
        elif index not in table.categorical and not _are_names(values, n_names / n_values):
            raise ValueError(
                f"Column {schema.label(index)!r} began with a name, and so is read as categories, "
                "but most of its values since are numbers or times. Start afresh, with None in "
                "place of that name; or list the column in categorical_features if all are names."
            )
    for index in schema._unsettled:
        column = table.columns[index]
        if isinstance(column, np.ndarray) and not has_long_ids(column):
            if not np.isnan(column).all():
                kinds[index] = TIME if column.dtype.kind == "M" else NUMBER
                clocks[index] = table.clocks.get(index)
            continue
        values = _first_values(column, chunk_size)
        kinds[index] = _kind(values, index in table.categorical)
        if kinds[index] == TIME:
            clocks[index] = clock_of(next((v for form, v in values if form in _TIMES), None))
        is_in_doubt = values.total() < _ENOUGH_VALUES and index not in table.categorical
        if kinds[index] == CATEGORY and is_in_doubt:
            on_trial.append([index, _count_names(values), values.total()])
    schema = schema.settled(kinds, clocks)
    return schema if on_trial == schema.on_trial else schema.replaced(on_trial=on_trial)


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


def _kind(values: Values, has_category_dtype: bool) -> int:
    if not values:
        return NO_KIND
    forms = {form for form, _ in values}
    if has_category_dtype:
        return TIME if forms.issubset(_TIMES) else CATEGORY
    if _are_names(values, _count_names(values) / values.total()):
        return CATEGORY
    n_times = sum(n for (form, _), n in values.items() if form in (*_TIMES, Form.UNCLEAR_TIME))
    return TIME if n_times > _STRAY_SHARE * values.total() or Form.TIME in forms else NUMBER


def _names(values: Values) -> list[int]:
    """The count of each distinct name. A few long numbers among others are placeholders."""
    forms = Counter(form for form, _ in values)
    names = (Form.NAME, Form.LONG_ID) if forms[Form.LONG_ID] > forms[Form.NUMBER] else (Form.NAME,)
    return [count for (form, _), count in values.items() if form in names]


def _count_names(values: Values) -> int:
    return sum(_names(values))


def _are_names(values: Values, share: float) -> bool:
    n_distinct = max(len(_names(values)), 1)
    return share > _STRAY_SHARE and n_distinct > _STRAY_SHARE_OF_DISTINCT * len(values)
