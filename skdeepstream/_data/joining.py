"""Join batches of rows, so that no cell changes its meaning where a column changes its type."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from .._extras import import_extra
from .containers import column_names, is_arrow
from .strings import LARGEST_EXACT_FLOAT

_TIME_UNITS = ["s", "ms", "us", "ns"]
_YEARS_OF_NANOSECONDS = range(1678, 2262)


def join_rows(parts: list[Any]) -> Any:
    """Stack batches of one kind, in order."""
    first = parts[0]
    if len(parts) == 1:
        return first
    if any(column_names(part) is not None for part in parts):
        return _join_frames(parts)
    if any(isinstance(part, np.ma.MaskedArray) for part in parts):
        return np.ma.concatenate(parts)
    if sparse.issparse(first):
        return sparse.vstack(parts, format="csr")
    if hasattr(first, "iloc"):
        return import_extra("pandas", "Joining series").concat(_align_pandas(parts))
    if _library(first) == "polars":
        import polars

        return polars.concat(_align_polars(parts))
    if isinstance(first, list):
        return [row for part in parts for row in part]
    return np.concatenate(parts)


def _library(X: Any) -> str:
    return "pandas" if hasattr(X, "iloc") else type(X).__module__.partition(".")[0]


def _join_frames(parts: list[Any]) -> Any:
    first = parts[0]
    names = column_names(first)
    for part in parts[1:]:
        if column_names(part) != names:
            raise ValueError(
                f"The columns changed from {names} to {column_names(part)}; "
                "every batch must have the same columns in the same order."
            )
        if _library(part) != _library(first):
            raise TypeError(
                f"The batches changed from {_library(first)} to {_library(part)} frames, which "
                "cannot be joined. Convert them all to one library."
            )
    if is_arrow(first):
        import pyarrow

        if any(part.schema != first.schema for part in parts):
            columns = _aligned([part.columns for part in parts], names, _align_arrow)
            parts = [pyarrow.table(each, names=names) for each in columns]
        return pyarrow.concat_tables(parts, promote_options="permissive")
    if _library(first) == "polars":
        import polars

        if any(part.schema != first.schema for part in parts):
            columns = _aligned([part.get_columns() for part in parts], names, _align_polars)
            parts = list(map(polars.DataFrame, columns))
        return polars.concat(parts, how="vertical_relaxed")
    if _library(first) != "pandas":
        return np.concatenate(parts)
    pandas = import_extra("pandas", "Joining data frames")
    types = np.array([part.dtypes.tolist() for part in parts], object)
    changed = [at for at, column in enumerate(types.T) if any(t != column[0] for t in column)]
    if changed:
        parts = [part.copy(deep=False) for part in parts]
    for at in changed:
        aligned = _align_pandas([part.iloc[:, at] for part in parts])
        for part, column in zip(parts, aligned, strict=True):
            part.isetitem(at, column)
    return pandas.concat(parts)


def _aligned(
    columns_of_parts: list[list[Any]], names: Any, align: Callable[[list[Any]], list[Any]]
) -> list[list[Any]]:
    aligned = []
    for name, pieces in zip(names, zip(*columns_of_parts, strict=True), strict=True):
        try:
            aligned.append(align(list(pieces)))
        except ValueError as error:
            raise ValueError(
                f"The column {name!r} changed its type between batches, which cannot be joined: "
                f"{error} Give it one type in every batch."
            ) from error
    return [list(columns) for columns in zip(*aligned, strict=True)]


def _type_for_ids(pieces: list[np.ndarray]) -> str | None:
    """The integer type that holds these numbers, if they are whole and floats would round them."""
    if not pieces or any(piece.dtype.kind not in "iuf" for piece in pieces):
        return None
    integers = [piece for piece in pieces if piece.dtype.kind != "f"]
    if all(max(int(each.max()), -int(each.min())) <= LARGEST_EXACT_FLOAT for each in integers):
        return None
    if any((piece != np.floor(piece)).any() for piece in pieces if piece.dtype.kind == "f"):
        return None
    low, high = min(p.min().item() for p in pieces), max(p.max().item() for p in pieces)
    if low >= -(2**63) and high < 2**63:
        return "Int64"
    return "UInt64" if low >= 0 and high < 2**64 else None


def _one_zone(zones: list[str | None]) -> str | None:
    if None in zones and any(zones):
        raise ValueError("some of its times have a time zone and some have none.")
    return zones[0]


def _finest_unit(units: list[str], years: list[int]) -> str:
    """Microseconds where nanoseconds would overflow, as they do at the year 9999."""
    unit = max(units, key=_TIME_UNITS.index)
    overflows = unit == "ns" and any(year not in _YEARS_OF_NANOSECONDS for year in years)
    return "us" if overflows and len(set(units)) > 1 else unit


def _align_pandas(pieces: list[Any]) -> list[Any]:
    """One column's pieces, in types that pandas joins without loss."""
    import pandas

    dtype: Any
    filled = [values for piece in pieces if len(values := piece.dropna())]
    if not filled or all(piece.dtype == pieces[0].dtype for piece in pieces):
        return pieces
    if any(isinstance(piece.dtype, pandas.CategoricalDtype) for piece in filled):
        values = dict.fromkeys(value for piece in filled for value in piece.tolist())
        categories = pandas.CategoricalDtype(pandas.Index(list(values), tupleize_cols=False))
        return [piece.astype(object).astype(categories) for piece in pieces]
    if all(piece.dtype.kind in "iuf" for piece in filled):
        numbers = [np.array(piece.tolist(), f"{piece.dtype.kind}8") for piece in filled]
        if (dtype := _type_for_ids(numbers)) is None:
            return [p if p.dtype.kind in "iuf" else _empty_like(p, float) for p in pieces]
        return [p.astype(dtype) if p.notna().any() else _empty_like(p, dtype) for p in pieces]
    if all(hasattr(piece.array, "as_unit") and piece.dtype.kind == "M" for piece in filled):
        years = [year for piece in filled for year in piece.dt.year.unique().tolist()]
        unit = _finest_unit([piece.dt.unit for piece in filled], years)
        pieces = [piece.dt.as_unit(unit) if piece.notna().any() else piece for piece in pieces]
        filled = [piece.dt.as_unit(unit) for piece in filled]
    dtype = filled[0].dtype
    if all(isinstance(piece.dtype, pandas.DatetimeTZDtype) for piece in filled):
        pieces = [p.dt.tz_convert(filled[0].dt.tz) if p.notna().any() else p for p in pieces]
    elif dtype == np.dtype(bool):
        dtype = "boolean"
    elif dtype.kind in "iu":
        dtype = object
    return [piece if piece.notna().any() else _empty_like(piece, dtype) for piece in pieces]


def _empty_like(piece: Any, dtype: Any) -> Any:
    import pandas

    return pandas.Series(None, index=piece.index, dtype=dtype, name=piece.name)


def _align_polars(pieces: list[Any]) -> list[Any]:
    import polars

    if all(piece.dtype == pieces[0].dtype for piece in pieces):
        return pieces
    pieces = [piece.fill_nan(None) if piece.dtype.is_float() else piece for piece in pieces]
    filled = [values for piece in pieces if len(values := piece.drop_nulls())]
    types = [piece.dtype for piece in filled or pieces[:1]]
    dtype: Any = types[0]
    if any(each in (polars.Categorical, polars.Enum) for each in types):
        pieces, dtype = [piece.cast(polars.String) for piece in pieces], polars.Categorical
    elif all(each in (polars.Datetime, polars.Date) for each in types) and len(set(types)) > 1:
        zone = _one_zone([getattr(each, "time_zone", None) for each in types])
        years = [year for piece in filled for year in piece.dt.year().unique()]
        unit: Any = _finest_unit([getattr(each, "time_unit", "ms") for each in types], years)
        dtype = polars.Datetime(unit, zone)
    elif all(each.is_numeric() for each in types) and (
        name := _type_for_ids([piece.to_numpy() for piece in filled])
    ):
        dtype = getattr(polars, name)
    elif filled:
        frames = [piece.clear().to_frame() for piece in filled]
        try:
            dtype = polars.concat(frames, how="vertical_relaxed").dtypes[0]
        except polars.exceptions.PolarsError as error:
            raise ValueError(f"{error}.") from error
    return [
        piece.cast(dtype)
        if piece.null_count() < len(piece)
        else polars.Series(piece.name, [None] * len(piece), dtype)
        for piece in pieces
    ]


def _align_arrow(pieces: list[Any]) -> list[Any]:
    import pyarrow
    from pyarrow import compute
    from pyarrow import types as kinds

    if all(piece.type == pieces[0].type for piece in pieces):
        return pieces
    pieces = [
        compute.if_else(compute.is_nan(piece), None, piece)
        if kinds.is_floating(piece.type)
        else piece
        for piece in pieces
    ]
    filled = [values for piece in pieces if len(values := piece.drop_null())]
    is_category = any(kinds.is_dictionary(piece.type) for piece in filled)
    types = [
        piece.type.value_type if kinds.is_dictionary(piece.type) else piece.type
        for piece in filled or pieces[:1]
    ]
    are_numbers = all(kinds.is_integer(each) or kinds.is_floating(each) for each in types)
    if len(set(types)) == 1:
        dtype = types[0]
    elif all(kinds.is_timestamp(each) or kinds.is_date(each) for each in types):
        zone = _one_zone([getattr(each, "tz", None) for each in types])
        years = [year for piece in filled for year in compute.year(piece).unique().to_pylist()]
        unit = _finest_unit([getattr(each, "unit", "s") for each in types], years)
        dtype = pyarrow.timestamp(unit, zone)
    elif are_numbers and (name := _type_for_ids([piece.to_numpy() for piece in filled])):
        dtype = pyarrow.type_for_alias(name.lower())
    else:
        schemas = [pyarrow.schema({"column": each}) for each in types]
        try:
            dtype = pyarrow.unify_schemas(schemas, promote_options="permissive").types[0]
        except pyarrow.ArrowException as error:
            raise ValueError(f"it is {' and '.join(dict.fromkeys(map(str, types)))}.") from error
    pieces = [
        piece.cast(dtype) if piece.null_count < len(piece) else pyarrow.nulls(len(piece), dtype)
        for piece in pieces
    ]
    return [piece.dictionary_encode() for piece in pieces] if is_category else pieces
