"""Host arrays in no more bytes than their values need, for saving. Every bit comes back."""

from typing import Any

import numpy as np

PACKED = "packed_array"  # its kind in a saved state
_FEWEST_BYTES = 2048  # below which the bookkeeping would cost more than it saves
_MOST_COLUMNS = 200  # that are packed one by one. More are pixels or words, and alike.
_SAMPLE = 4096  # values that show whether sorting them all is worth it


def packed(array: np.ndarray, kept: np.ndarray | None = None) -> Any:
    """``array`` as plain data. If only some rows are ``kept``, the others come back as zeros."""
    rows = array if kept is None else array[kept]
    by_column = rows.ndim == 2 and rows.shape[1] <= _MOST_COLUMNS
    by_column = by_column and len(rows) * rows.itemsize >= _FEWEST_BYTES
    runs = np.ascontiguousarray(rows.T) if by_column else [rows.ravel()]
    return {
        "__kind__": PACKED,
        "shape": array.shape,
        "dtype": array.dtype.name,
        "kept": None if kept is None else _encoded(kept),
        "runs": [_encoded(run) for run in runs],
    }


def unpacked(saved: dict[str, Any]) -> np.ndarray:
    array = np.zeros(saved["shape"], saved["dtype"])
    runs = [_decoded(run, array.dtype) for run in saved["runs"]]
    kept = slice(None) if saved["kept"] is None else _decoded(saved["kept"], np.dtype(np.int64))
    if array.size:
        array[kept] = (runs[0] if len(runs) == 1 else np.array(runs).T).reshape(
            -1, *array.shape[1:]
        )
    return array


def _bits(values: np.ndarray) -> np.ndarray:
    """In which NaN equals itself, and -0.0 does not equal 0.0."""
    return values.view(f"u{values.itemsize}")


def _distinct(bits: np.ndarray) -> np.ndarray:
    """Several times faster than ``np.unique``, which hashes integers."""
    ascending = np.sort(bits)
    return ascending[np.append(True, ascending[1:] != ascending[:-1])]


def _encoded(values: np.ndarray) -> Any:
    if values.nbytes < _FEWEST_BYTES:
        return values.copy()
    bits = _bits(values)
    is_set = bits != 0
    if 2 * np.count_nonzero(is_set) < len(values):
        return {"n": len(values), "is_set": np.packbits(is_set), "set": _encoded(values[is_set])}
    narrow, sample = _narrowed(values), bits[:: 1 + len(bits) // _SAMPLE]
    if narrow.itemsize > 1 and 2 * len(_distinct(sample)) < len(sample):
        levels = _distinct(bits)
        code = np.min_scalar_type(len(levels) - 1)
        if len(levels) * narrow.itemsize + len(values) * code.itemsize < narrow.nbytes:
            codes = levels.searchsorted(bits).astype(code)
            return {"levels": _narrowed(levels.view(values.dtype)), "codes": codes}
    return narrow


def _narrowed(values: np.ndarray) -> np.ndarray:
    def fits(some: np.ndarray, dtype: type) -> bool:
        with np.errstate(all="ignore"):
            return np.array_equal(_bits(some.astype(dtype).astype(some.dtype)), _bits(some))

    for dtype in (np.uint8, np.int16, np.int32, np.float32):
        is_smaller = np.dtype(dtype).itemsize < values.itemsize
        if is_smaller and fits(values[:64], dtype) and fits(values, dtype):
            return values.astype(dtype)
    return values.copy()


def _decoded(saved: Any, dtype: np.dtype) -> np.ndarray:
    if isinstance(saved, np.ndarray):
        return saved.astype(dtype)
    if "levels" in saved:
        return saved["levels"].astype(dtype).take(saved["codes"])
    values = np.zeros(saved["n"], dtype)
    values[np.unpackbits(saved["is_set"], count=saved["n"]).view(bool)] = _decoded(
        saved["set"], dtype
    )
    return values
