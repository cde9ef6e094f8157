"""Matching columns by name, for ``column_changes="adapt"``."""

import reprlib
from typing import Any

import numpy as np

from .schema import Schema
from .tables import Table, as_records, frame_library, frame_names, frame_table, record_names


def matched(
    X: Any, schema: Schema, learning: bool, listed: list[str], limit: int
) -> tuple[Table, Schema] | None:
    """``X`` with the schema's columns, and the schema with the new ones if they are to be learned.

    ``listed`` names those that hold categories. None if there is nothing to match: ``X`` or the
    schema has no names, or both have the same.
    """
    if schema.names is None or schema.hashed:
        return None
    if (records := as_records(X)) is not None:
        # A lone dict, in a stream of dicts, may well have only new keys: a text's words do.
        is_table = len(records) > 1 or schema.library is not None
        if (
            is_table
            and not learning
            and all(map(schema._known.isdisjoint, records))
            and any(records)
        ):
            raise _no_known_column(record_names(records), schema)
        if learning and not all(map(schema._known.issuperset, records)):
            schema = _widened(schema, record_names(records), listed, limit)
        assert schema.names is not None
        cells = [map(record.get, schema.names) for record in records]
        return Table(list(zip(*cells, strict=True))), schema
    if frame_library(X) is None or 0 in X.shape:
        return None
    names = frame_names(X)
    if names == schema.names or not all(isinstance(name, str) for name in names):
        return None
    if schema._known.isdisjoint(names):
        raise _no_known_column(names, schema)
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise ValueError(
            f"X has several columns named {twice!r}, so they cannot be matched by name. "
            "Rename or drop all but one."
        )
    if learning:
        schema = _widened(schema, names, listed, limit)
    table, blank = frame_table(X), np.full(len(X), np.nan)
    given = dict(zip(names, table.columns, strict=True))
    categorical = {names[index] for index in table.categorical}
    assert schema.names is not None
    return Table(
        [given.get(name, blank) for name in schema.names],
        [index for index, name in enumerate(schema.names) if name in categorical],
        {
            schema.names.index(names[i]): c
            for i, c in table.clocks.items()
            if names[i] in schema._known
        },
    ), schema


def _no_known_column(names: list[str], schema: Schema) -> ValueError:
    return ValueError(
        f"X has the columns {reprlib.repr(names)}, and none of those that the model knows: "
        f"{reprlib.repr(schema.names)}. Rename them to match, or start afresh with fit."
    )


def _widened(schema: Schema, names: list[str], listed: list[str], limit: int) -> Schema:
    new = [str(name) for name in names if name not in schema._known]
    if not new:
        return schema
    if schema.n_features + len(new) > limit:
        raise ValueError(
            f"The new columns, such as {new[0]!r}, would make {schema.n_features + len(new)} "
            f"features, more than max_features={limit}. Leave them out, or raise the limit."
        )
    return schema.widened(new, listed)
