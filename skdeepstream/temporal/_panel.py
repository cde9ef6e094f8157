"""Reading the rows of one call: each one's series, its time, and its other columns."""

import reprlib
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._data.cells import as_category, as_time, read_cell
from .._data.clocks import array_seconds, clock_of, naive_times
from .._data.containers import as_rows, count_rows
from .._data.rows import CATEGORY, TIME
from .._data.tables import (
    Column,
    Table,
    as_records,
    frame_library,
    frame_names,
    frame_table,
    record_names,
)
from ._columns import Columns, plain_column, read_cells
from ._lags import LAG_NAMES

Key: TypeAlias = tuple[str, ...]  # a series' ids, each in one spelling: 7, 7.0 and "7" are "7"


class Panel(NamedTuple):
    names: list[str]
    library: str | None  # of the frame; None for dicts
    keys: list[Key]
    times: np.ndarray  # seconds since 1970, in UTC
    clock: str | None
    covariates: Columns
    categorical: list[str]  # the covariates whose dtype says so


def read_panel(X: Any, by: list[str], time: str, known_names: list[str]) -> Panel:
    """A dict may lack some of the ``known_names``, which are then missing values."""
    rows = as_rows(X)
    if not count_rows(rows):
        return Panel([], None, [], np.zeros(0), None, {}, [])
    if (records := as_records(rows)) is not None:
        names = list(dict.fromkeys([*known_names, *record_names(records)]))
        table = Table([[record.get(name) for record in records] for name in names])
    elif frame_library(rows) is not None:
        names, table = frame_names(rows), frame_table(rows)
    else:
        raise TypeError(
            f"Forecaster finds its columns by name, and X is a {type(X).__name__} without names. "
            "Pass a data frame, a dict, or a list of dicts."
        )
    _check_names(names, [*by, time])
    columns = dict(zip(names, table.columns, strict=True))
    clocks = {names[index]: clock for index, clock in table.clocks.items()}
    times, clock = _read_times(columns.pop(time), time)
    ids = [_read_ids(columns.pop(name), name) for name in by]
    categorical = [names[index] for index in table.categorical if names[index] in columns]
    return Panel(
        names,
        frame_library(rows),
        list(zip(*ids, strict=True)) if by else [()] * len(times),
        times,
        clocks.get(time, clock),
        {
            name: plain_column(column, name, name in categorical, clocks.get(name))
            for name, column in columns.items()
        },
        categorical,
    )


def row_label(panel: Panel, row: int, by: list[str], time: str) -> str:
    """A row as an error names it."""
    ids = [f"{name}={cell!r}" for name, cell in zip(by, panel.keys[row], strict=True)]
    when = np.datetime_as_string(naive_times(panel.times[[row]])[0], unit="auto")
    return ", ".join([*ids, f"{time}={when}{' UTC' if panel.clock else ''}"])


def _check_names(names: list[Any], wanted: list[str]) -> None:
    if absent := [name for name in wanted if name not in names]:
        raise ValueError(
            f"X has no column {absent[0]!r}, only {reprlib.repr(names)}. Correct `by` or `time`, "
            "or call reset_index() if that column is the frame's index."
        )
    if len(set(names)) < len(names) or not all(isinstance(name, str) for name in names):
        raise ValueError(
            f"X has the columns {reprlib.repr(names)}. Give each a string of its own as its name."
        )
    if taken := set(names).difference(wanted).intersection(LAG_NAMES):
        raise ValueError(
            f"X has a column {min(taken)!r}, and Forecaster makes one of that name. Rename it."
        )


def _read_ids(column: Column, name: str) -> list[str]:
    read = partial(as_category, None, True)
    ids = [each.name for each in read_cells(column, read, CATEGORY, name, "")]
    if "" in ids:
        raise ValueError(
            f"Row {ids.index('')} of X has no value in column {name!r}, so its series is not "
            "known. Fill in the id, or leave the row out."
        )
    return ids


def _read_times(column: Column, name: str) -> tuple[np.ndarray, str | None]:
    if isinstance(column, np.ndarray) and column.dtype.kind == "M":
        times, clock = array_seconds(column), None
    else:
        cure = "Forecaster needs dates, and does not guess the unit of a number."
        times = np.array(read_cells(column, as_time, TIME, name, cure))
        clock = clock_of(read_cell(column[0])[1])
    if np.isnan(times).any():
        raise ValueError(
            f"Row {np.isnan(times).argmax()} of X has no time in column {name!r}. Fill it in, or "
            "leave the row out."
        )
    return times, clock
