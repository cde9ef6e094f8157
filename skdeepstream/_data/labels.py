"""Read class labels and numeric targets, in whatever form the user holds them."""

import datetime
from collections.abc import Collection, Set
from decimal import Decimal
from enum import Enum
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import column_or_1d

from .containers import is_missing, stack_masked, to_host

FEW_LABELS = 32  # up to here, Python goes through labels faster than NumPy starts
_FAMILY_OF_KIND = {"U": "strings", "O": "strings", "M": "dates", "m": "durations"}
_TIMES = (np.datetime64, np.timedelta64)


def read_present_labels(y: Any, name: str = "y") -> tuple[np.ndarray, np.ndarray]:
    """The labels that are there, and for each row whether it has one.

    The labels are all whole numbers, all strings, all dates or all durations.
    """
    values = _as_vector(y, name)
    present = ~np.ma.getmaskarray(values)
    labels = np.ma.getdata(values)
    if labels.dtype.kind in "fmM":
        present &= ~np.isnan(labels)
    elif labels.dtype.kind in "OT":
        labels = labels.astype(object)
        present &= np.array([not is_missing(label) for label in labels.tolist()], bool)
    labels = labels[present]
    if labels.dtype.kind == "O":
        keep_objects = not isinstance(y, list | tuple | Set)  # as scikit-learn's classes_ do
        labels = _from_objects(labels.tolist(), name, keep_objects)
    if labels.dtype.kind == "f":
        _check_whole(labels, name)
    elif labels.dtype.kind not in "biuUOmM":
        raise ValueError(f"Unknown label type: {labels.dtype}. Use integers or strings in {name}.")
    return labels, present


def read_every_label(y: Any, name: str = "y") -> np.ndarray:
    """One label a row, of which none may be missing."""
    # The usual forms of a short call, in which looking for gaps would cost more than all else.
    if type(y) is list and set(map(type, y)) in ({str}, {int}):
        return np.array(y) if type(y[0]) is str else exact_numbers(y)
    is_float = type(y) is np.ndarray and y.ndim == 1 and y.dtype == np.float64
    if is_float and len(y) <= FEW_LABELS and all(map(float.is_integer, y.tolist())):
        return y
    labels, present = read_present_labels(y, name)
    if not present.all():
        raise ValueError(
            f"Input {name} contains NaN, None or another missing label, first in row "
            f"{present.argmin()}. Leave those rows out."
        )
    return labels


def read_present_targets(y: Any) -> tuple[np.ndarray, np.ndarray]:
    """A regressor's targets that are there, as floats, and for each row whether it has one."""
    values = _as_vector(y, "y")
    present = ~np.ma.getmaskarray(values)
    targets = np.ma.getdata(values)
    if targets.dtype.kind not in "biuf":
        present &= np.array([not is_missing(target) for target in targets], bool)
        for row in np.flatnonzero(present):
            target = plain_value(targets[row])
            if not isinstance(target, Real | Decimal) or isinstance(target, _TIMES):
                raise ValueError(
                    f"A regressor's target must be a number, but y holds {target!r} in row {row}. "
                    "Convert it to a number, or use a classifier."
                )
    numbers = np.full(len(targets), np.nan)
    numbers[present] = targets[present]
    if np.isinf(numbers).any():
        raise ValueError(
            f"Input y contains infinity, first in row {np.isinf(numbers).argmax()}. Leave those "
            "rows out."
        )
    present = ~np.isnan(numbers)
    return numbers[present], present


def _as_vector(y: Any, name: str) -> np.ndarray:
    if hasattr(y, "to_pylist") and getattr(y, "null_count", False):
        y = y.to_pylist()  # Arrow's own conversion fills a dictionary's gaps with a label
    y = stack_masked(list(y) if isinstance(y, Set) else to_host(y))
    # As objects, because NumPy would turn [1, "a"] into strings without a word.
    values = np.asanyarray(y, dtype=object if isinstance(y, list | tuple) else None)
    if values.ndim == 0:
        raise ValueError(
            f"{name} must be a 1-D sequence of labels, not one {type(y).__name__}. "
            "Put a single label in a list."
        )
    if values.ndim > 1:
        if values.shape[1:] != (1,):
            raise ValueError(
                f"{name} should be a 1d array, with one label a row; got shape {values.shape}."
            )
        column = column_or_1d(np.asarray(values), warn=True)
        return np.ma.array(column, mask=np.ma.getmaskarray(values).ravel())
    if values.dtype.kind == "f" and not isinstance(y, np.ndarray) and np.isnan(values).any():
        # One gap turns a column of integers into floats, which round the large ones.
        for method in ("to_list", "tolist"):
            if hasattr(y, method):
                return np.array(getattr(y, method)(), object)
    return values


def plain_value(label: Any) -> Any:
    """A label as a builtin, or as NumPy's date or duration. What is no label stays as it is."""
    if isinstance(label, _TIMES):
        return label
    if isinstance(label, np.generic):
        return label.item()
    if isinstance(label, str):
        return str.__str__(label)  # str() of an Enum's member is its name, which NumPy would keep
    if isinstance(label, Integral) and not isinstance(label, bool):
        return int(label)
    if isinstance(label, float):
        return float(label)
    if isinstance(label, datetime.date | datetime.timedelta) and hasattr(label, "to_numpy"):
        return label.to_numpy()  # pandas' have nanoseconds
    if isinstance(label, datetime.datetime) and label.tzinfo:
        label = label.astimezone(datetime.UTC).replace(tzinfo=None)
    if isinstance(label, datetime.date):
        return np.datetime64(label)
    return np.timedelta64(label) if isinstance(label, datetime.timedelta) else label


def _from_objects(objects: list[Any], name: str, keep_objects: bool = False) -> np.ndarray:
    values = objects if set(map(type, objects)) <= {str, int} else list(map(plain_value, objects))
    types = set(map(type, values))
    if types == {str}:
        return np.array(values, object if keep_objects else None)
    if types in ({np.datetime64}, {np.timedelta64}):
        return np.array(values)
    if all(issubclass(kind, Real) and kind is not np.timedelta64 for kind in types):
        return exact_numbers(values)
    names = sorted(kind.__name__ for kind in types)
    held = f"a mix of {', '.join(names)}" if len(names) > 1 else f"{names[0]} objects"
    cure = "Use only numbers, only strings or only dates"
    if any(issubclass(kind, Enum) for kind in types):
        cure = "Pass each member's .name or .value, or derive the class from StrEnum or IntEnum"
    elif str in types:
        cure += "; pandas.read_csv keeps to one kind when given dtype={label_column: str}"
    raise ValueError(f"Unknown label type: {name} holds {held}. {cure}.")


def exact_numbers(values: list[Any]) -> np.ndarray:
    """Python's numbers as an array in which none is rounded."""
    numbers = np.array(values)
    if numbers.dtype.kind != "O" and numbers.tolist() == values:
        return numbers
    for dtype in (np.int64, np.uint64):
        limits = np.iinfo(dtype)
        if all(limits.min <= value <= limits.max and value == int(value) for value in values):
            return np.array(list(map(int, values)), dtype)
    raise ValueError(
        f"Unknown label type: the labels, from {min(values)} to {max(values)}, are not whole "
        "numbers that fit one 64-bit type. Convert them to strings."
    )


def _check_whole(labels: np.ndarray, name: str) -> None:
    if np.isinf(labels).any():
        raise ValueError(f"Input {name} contains infinity. Use whole numbers.")
    fractions = labels[labels != np.floor(labels)]
    if len(fractions):
        raise ValueError(
            f"Unknown label type: continuous. {name} holds fractions, such as {fractions[0]}, "
            "and a fraction is not a class. Bin the values, or use a regressor such as "
            "RADAERegressor."
        )


def family(labels: np.ndarray) -> str:
    """What the labels are, in a word. Labels of two families never mix."""
    return _FAMILY_OF_KIND.get(labels.dtype.kind, "numbers")


def label_keys(labels: np.ndarray) -> list[Any]:
    """Labels as keys of a dict, where one instant is one key whatever its unit."""
    if labels.dtype.kind not in "mM":
        return labels.tolist()
    micro = labels.astype(f"{labels.dtype.kind}8[us]")
    return [key if key == label else label for key, label in zip(micro, labels, strict=True)]


def label_list(labels: np.ndarray, present: np.ndarray | None = None) -> list[Any]:
    """One value a row, to be counted or joined: 1 for 1.0, and None where a row has no label."""
    kind = labels.dtype.kind
    values = list(labels) if kind in "mM" else labels.tolist()  # tolist makes some dates integers
    if kind == "f":
        values = list(map(int, values))
    return values if present is None else with_gaps(values, present)


def with_gaps(values: list[Any], present: np.ndarray) -> list[Any]:
    """Spread values over the rows that have one, with None for the others."""
    if present.all():
        return values
    remaining = iter(values)
    return [next(remaining) if has_label else None for has_label in present.tolist()]


def label_array(values: list[Any]) -> np.ndarray:
    """The inverse of ``label_list``, for rows that all have a label."""
    return _from_objects(values, "y")


def sorted_classes(labels: Collection[Any]) -> np.ndarray:
    """The distinct values of one or more ``label_list``, leaving out None."""
    return np.unique(label_array([label for label in labels if label is not None]))


def read_classes(*declarations: Any) -> np.ndarray:
    """The sorted labels that are in any of the ``classes`` arguments given."""
    given = (read_every_label(each, "classes") for each in declarations if each is not None)
    return sorted_classes([label for labels in given for label in label_list(labels)])
