"""Reading ``X`` and ``sample_weight``, in whatever form the user holds them."""

import reprlib
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import check_array
from sklearn.utils.validation import validate_data

from .._kernels import HOST, Array, Backend
from .changes import matched
from .containers import as_weights, stack_masked, unwrapped
from .images import Images, ImageSchema, holds_images, read_images
from .kinds import settled
from .matrices import SparseRows, read_matrix
from .reader import cells_by_code, read_numbers, read_table
from .refusals import INFINITY
from .rows import CATEGORY, NO_KIND, NUMBER, Bags, Rows
from .schema import Schema, listed_columns, listed_names, lists_columns
from .tables import (
    Table,
    as_records,
    few_rows,
    frame_library,
    frame_names,
    is_sparse_dtype,
    record_names,
    records_table,
    table_of,
)
from .words import HASH_BITS

if TYPE_CHECKING:
    from .._estimators.base import Estimator

_FLOATS = (np.dtype(np.float64), np.dtype(np.float32))
_LARGEST_WEIGHT = 1e290  # sums of such weights, balanced or not, stay finite
_BLOCK_VALUES, _FEWEST_BLOCK_ROWS, _MOST_BLOCK_ROWS = 2**20, 100, 2000


def read_rows(X: Any, backend: Backend, fitted: "Estimator | None") -> Any:
    """``X`` with the columns that ``fitted`` knows, to be sliced and given to ``to_device``.

    Columns that are all numbers give a 2-D array or a CSR matrix.
    """
    if fitted is None:
        return _finite_numbers(unwrapped(X), backend)
    return read_with_schema(X, backend, fitted, fitted._schema, learning=False)[0]


def read_with_schema(
    X: Any, backend: Backend, estimator: "Estimator", schema: Schema | None, learning: bool
) -> tuple[Any, Schema]:
    """As ``read_rows``, and the schema to keep if the rows are learned. A first call has none."""
    # scikit-learn's validation costs more than learning one row does.
    if (
        type(X) is np.ndarray
        and type(schema) is Schema
        and not schema._mixed
        and X.dtype in _FLOATS
        and X.shape[1:] == (schema.n_features,)
        and len(X)
        and schema.names is None
    ):
        _refuse_infinity(X, backend)
        return (X, schema) if schema._all_numbers else read_matrix(X, schema, backend, learning)
    if (
        type(schema) is Schema
        and estimator._takes_columns
        and not (learning and schema._is_open)
        and (few := few_rows(X, schema)) is not None
    ):
        if type(few) is Table:
            return read_table(few, schema, estimator._takes_text, learning)
        return _finite_numbers(few, backend), schema
    X = unwrapped(X)
    if _has_no_rows(X):
        # No model is kept of no rows, so a first call's columns do not matter.
        schema = schema or Schema(None, 1, None, np.array([NO_KIND]))
        return blank_rows(0, schema), schema
    needs_images = isinstance(schema, ImageSchema) or not estimator._takes_rows
    if needs_images or (estimator._takes_images and holds_images(X)):
        return read_images(X, backend, schema)
    _refuse_one_dimension(X)
    adapted = None
    if schema is not None and estimator.column_changes == "adapt":
        listed = listed_names(estimator.categorical_features)
        adapted = matched(X, schema, learning, listed, estimator.max_features)
    data, schema = adapted or _checked(X, backend, estimator, schema)
    if not isinstance(data, Table):
        return read_matrix(data, schema, backend, learning)
    if learning and schema._is_open:
        schema = settled(schema, data, estimator.chunk_size)
    return read_table(data, schema, estimator._takes_text, learning)


def blank_rows(n_rows: int, schema: Schema) -> Rows | np.ndarray:
    """Rows in which every value is missing."""
    values = np.full((n_rows, len(schema.kinds)), np.nan)
    if not (schema._mixed or schema.hashed):
        return values
    return Rows(values, Bags.empty(n_rows) if schema.hashed else None, schema.kinds)


def _has_no_rows(X: Any) -> bool:
    return not X if isinstance(X, list | tuple) else getattr(X, "shape", ())[:1] == (0,)


def _refuse_one_dimension(X: Any) -> None:
    """Names or texts in a flat list could be one row or one column. NumPy's advice fits numbers."""
    if isinstance(X, Iterator):
        raise TypeError(
            f"X is a {type(X).__name__}, which can be read only once. Pass list(X) if it gives "
            "rows, or make one call for each table that it gives."
        )
    if isinstance(X, list | tuple):
        is_flat = any(isinstance(cell, str | bytes) for cell in X)
    elif isinstance(X, np.ndarray):
        is_flat = X.ndim == 1 and X.dtype.kind in "OSUT"
    else:
        is_flat = isinstance(X, str) or any(hasattr(type(X), a) for a in ("to_frame", "null_count"))
        is_flat = is_flat and frame_library(X) is None
    if is_flat:
        raise ValueError(
            f"Expected a 2D table, but X is a 1D {type(X).__name__}. If it is one column, such as "
            "texts, pass X.to_frame() or [[cell] for cell in X]. If it is one row, pass "
            "frame.iloc[[i]], a dict, or [list(X)]."
        )


def original_cells(X: Any, backend: Backend, schema: Schema) -> dict[int, dict[float, Any]]:
    """For each column of categories in an accepted ``X``, the user's cell for each code."""
    X = unwrapped(X)
    if (adapted := matched(X, schema, False, [], 0)) is not None:
        return cells_by_code(adapted[0], schema)
    records = as_records(X)
    table = table_of(X, even_numbers=True) if records is None else records_table(records, schema)
    if table is not None:
        return cells_by_code(table, schema)
    matrix = backend.download(X) if backend.owns(X) else _host_numbers(X)
    columns: list[Any] = [()] * schema.n_features
    for index in np.flatnonzero(schema.kinds == CATEGORY):
        column: Any = matrix[:, [index]]
        columns[index] = np.unique(column.toarray() if sparse.issparse(column) else column)
    return cells_by_code(Table(columns), schema)


def _checked(
    X: Any, backend: Backend, estimator: "Estimator", schema: Schema | None
) -> tuple[Any, Schema]:
    """``X`` as a ``Table`` or a matrix of numbers, whose columns are those of the schema."""
    takes_columns = estimator._takes_columns
    if takes_columns and (records := as_records(X)) is not None:
        if schema is None:
            names = record_names(records)
            schema = _first_schema(estimator, X, names, len(names))
        return records_table(records, schema), schema
    is_frame = hasattr(X, "columns")
    if is_frame and schema is not None:
        _check_frame(X, estimator, schema)
    table = None
    if takes_columns and not (schema is not None and schema.hashed):
        by_cell = lists_columns(estimator.categorical_features) if schema is None else schema._mixed
        table = table_of(X, even_numbers=by_cell)
    data: Any = _finite_numbers(X, backend) if table is None else table
    width = data.shape[1] if table is None else len(table.columns)
    if schema is None:
        return data, _first_schema(estimator, X, _feature_names(X), width, sparse.issparse(data))
    if not is_frame and (schema.names is not None or width != schema.n_features):
        _validate(np.broadcast_to(0.0, (1, width)), estimator, schema)
    return data, schema


def _first_schema(
    estimator: "Estimator", X: Any, names: list[str] | None, width: int, is_sparse: bool = False
) -> Schema:
    selection = estimator.categorical_features
    if names is not None and estimator.column_changes == "adapt" and listed_names(selection):
        selection = [name for name in selection if name in names]  # the others may yet come
    listed = listed_columns(selection, names, width)
    if width > estimator.max_features:
        if estimator._takes_text and is_sparse and not listed and width <= 2**HASH_BITS:
            return Schema(names, width, frame_library(X), np.array([NO_KIND]), hashed=True)
        raise ValueError(
            f"X has {width} features, more than max_features={estimator.max_features}. "
            "Use fewer columns (n_features=2**12 suits a HashingVectorizer), or raise "
            "max_features if there is memory for weights and pools that wide."
        )
    kinds = np.full(width, NO_KIND if estimator._takes_columns else NUMBER)
    kinds[listed] = CATEGORY
    return Schema(names, width, frame_library(X), kinds)


def _feature_names(X: Any) -> list[str] | None:
    if frame_library(X) in ("polars", "pyarrow"):
        return frame_names(X)
    probe = BaseEstimator()  # or validate_data would mark the model fitted
    validate_data(probe, X, skip_check_array=True)
    return probe.feature_names_in_.tolist() if hasattr(probe, "feature_names_in_") else None


def _check_frame(frame: Any, estimator: "Estimator", schema: Schema) -> None:
    names = frame_names(frame)
    if names == (list(range(schema.n_features)) if schema.names is None else schema.names):
        return
    # Older versions of scikit-learn do not see the names in newer versions of polars.
    if frame_library(frame) in ("polars", "pyarrow") and schema.names is not None:
        raise ValueError(
            f"X has the columns {reprlib.repr(names)}, but the model was fitted with "
            f"{reprlib.repr(schema.names)}. Pass the same columns in the same order: "
            "X.select(list(model.feature_names_in_)), or set column_changes='adapt'."
        )
    _validate(frame, estimator, schema)


def _validate(X: Any, estimator: "Estimator", schema: Schema) -> None:
    """scikit-learn's errors and warnings, by the schema: the user may change the attributes."""
    probe: Any = object.__new__(type(estimator))
    vars(probe).update(vars(estimator), **column_attributes(schema))
    validate_data(probe, X, reset=False, skip_check_array=True)


def column_attributes(schema: Schema) -> dict[str, Any]:
    """The fitted attributes that describe the columns. They are copies."""
    names = {} if schema.names is None else {"feature_names_in_": np.array(schema.names, object)}
    return names | {"n_features_in_": schema.n_features}


def _finite_numbers(X: Any, backend: Backend) -> Any:
    rows = _device_numbers(X, backend) if backend.owns(X) else _host_numbers(X)
    _refuse_infinity(rows, backend)
    return rows


def _refuse_infinity(X: Any, backend: Backend) -> None:
    if backend.owns(X):
        infinite = bool(backend.download(backend.xp.isinf(X).any()))
    elif type(X) is np.ndarray and X.dtype in _FLOATS and X.flags.c_contiguous:
        infinite = HOST.count_non_finite(X)[0] > 0  # the kernel would copy any other array whole
    else:
        infinite = bool(np.count_nonzero(np.isinf(X if isinstance(X, np.ndarray) else X.data)))
    if infinite:
        raise ValueError(INFINITY)


def _device_numbers(X: Array, backend: Backend) -> Array:
    if X.ndim != 2 or X.size == 0 or X.dtype.kind not in "biuf":
        raise ValueError(
            f"X must be a 2-D array of real numbers with at least one row and column; got shape "
            f"{X.shape} and dtype {X.dtype}. Reshape a single row with X.reshape(1, -1)."
        )
    return X


def _host_numbers(X: Any) -> Any:
    if hasattr(X, "__cuda_array_interface__"):
        raise ValueError(
            "X is on a GPU that the model does not use. Pass a CuPy array on the card that the "
            "'device' parameter names, or copy X to the host with X.get()."
        )
    if as_records(X) is not None:
        raise ValueError(
            "X is a dict, or rows with named fields, but must be an array or a data frame. Pass "
            "pandas.DataFrame(rows), or feed the model one dict at a time through "
            "skdeepstream.compat.to_river."
        )
    X = stack_masked(X)
    is_frame = frame_library(X) is not None
    if (table := table_of(X, even_numbers=False)) is not None:
        return read_numbers(table, frame_names(X) if is_frame else range(len(table.columns)))
    if is_frame and 0 in X.shape:
        X = np.empty(X.shape)
    elif is_frame:
        is_sparse = all(map(is_sparse_dtype, X.dtypes))
        X = X.sparse.to_coo() if is_sparse else X.to_numpy(np.float64)
    elif isinstance(X, np.ma.MaskedArray):
        X = np.where(X.mask, np.nan, X.data)
    elif isinstance(X, np.ndarray | list | tuple):
        X = np.asarray(X)
    if type(X) is np.ndarray and X.dtype.kind == "f" and X.itemsize > 8:
        X = X.astype(np.float64)  # now, so that what overflows is seen to be infinite
    if type(X) is np.ndarray and X.dtype in _FLOATS and X.ndim == 2 and X.size:
        return X  # check_array would take long to find nothing
    return check_array(
        X, accept_sparse="csr", ensure_all_finite=False, ensure_min_samples=0, input_name="X"
    )


def block_slices(n_rows: int, n_features: int) -> list[slice]:
    """Consecutive slices of nearly equal length, each small enough to make dense."""
    if n_rows <= _FEWEST_BLOCK_ROWS:
        return [slice(n_rows)]
    size = min(_MOST_BLOCK_ROWS, max(_BLOCK_VALUES // n_features, _FEWEST_BLOCK_ROWS))
    n_blocks = -(-n_rows // size)
    return [slice(i * n_rows // n_blocks, (i + 1) * n_rows // n_blocks) for i in range(n_blocks)]


def to_device(rows: Any, backend: Backend) -> Any:
    """A slice of what ``read_rows`` returned, as a dense, C-ordered float array on the device.

    ``Rows`` stay ``Rows``, with such an array as their values, and words only if they have any.
    """
    if type(rows) is not np.ndarray:
        if isinstance(rows, SparseRows):
            rows = rows.dense()
        if isinstance(rows, Rows):
            words = rows.words if rows.words is not None and len(rows.words.keys) else None
            return Rows(backend.upload(rows.values), words, rows.kinds)
        if sparse.issparse(rows):
            rows = rows.toarray()
    if rows.dtype not in _FLOATS:
        # Small integers are exact in float32, which halves the work on pixels.
        rows = rows.astype(np.float32 if rows.dtype.itemsize <= 2 else np.float64)
    if backend.owns(rows):
        return backend.xp.ascontiguousarray(rows)
    return backend.upload(rows)


def on_host(rows: Any, which: slice | np.ndarray, backend: Backend) -> Rows:
    """Some of what ``read_rows`` returned, as ``to_device`` would give it to the host."""
    if type(rows) is np.ndarray and rows.dtype in _FLOATS:
        return Rows(np.ascontiguousarray(rows[which]))
    if type(rows) is Images:
        return Rows(rows[which].rows())
    if backend.owns(rows):
        some = rows[which] if isinstance(which, slice) else rows.take(backend.upload(which), axis=0)
        return Rows(to_device(backend.download(some), HOST))
    return Rows.of(to_device(rows[which], HOST))


def read_weights(sample_weight: Any, n_rows: int, backend: Backend) -> np.ndarray | None:
    if sample_weight is None:
        return None
    if backend.owns(sample_weight):
        sample_weight = backend.download(sample_weight)
    try:
        weights = as_weights(sample_weight)
    except (TypeError, ValueError) as error:
        raise ValueError(f"sample_weight must hold one number a row ({error}).") from error
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise ValueError(
            f"sample_weight has shape {weights.shape}, but X has {n_rows} rows. "
            "Pass one weight a row."
        )
    if not np.all((weights >= 0) & (weights < np.inf)):
        raise ValueError(
            "sample_weight holds a negative, NaN, masked or infinite value. "
            "Use finite weights, and 0 for a row that should be ignored."
        )
    return weights


def require_one_a_row(labels: np.ndarray, rows: Any) -> None:
    if len(labels) != rows.shape[0]:
        raise ValueError(
            f"Found input variables with inconsistent numbers of samples: X has "
            f"{rows.shape[0]} rows and y has {len(labels)} labels. Pass one label a row."
        )


def without_weightless(
    rows: Any, labels: np.ndarray, weights: np.ndarray | None, backend: Backend
) -> tuple[Any, np.ndarray, np.ndarray | None]:
    if weights is None:
        return rows, labels, None
    weights = np.minimum(weights, _LARGEST_WEIGHT)
    if weights.all():
        return rows, labels, weights
    kept = np.flatnonzero(weights)
    return rows[backend.upload(kept) if backend.owns(rows) else kept], labels[kept], weights[kept]
