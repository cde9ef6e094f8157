"""Hash all that decides a run's scores: the rows, the parameters, and the user's own code."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from joblib.hashing import NumpyHasher

from .._data.containers import count_rows
from ..datasets import BatchStream
from ._result import PrequentialResult
from ._stream import Cuts, open_source
from ._tasks import Task


def fingerprint(value: Any) -> str | None:
    """A hash of the contents; None for something that cannot be hashed, such as an open file."""
    with suppress(Exception):  # pickle raises many kinds of error for what it cannot serialise
        return _Hasher().hash(value)
    return None


def fingerprint_stream(arguments: dict[str, Any], task: Task) -> str | None:
    """Hash prequential's arguments. It reads the rows, since a file may have been changed."""
    X, others = arguments["X"], sorted((arguments | {"X": None}).items())
    parts = [fingerprint((PrequentialResult, others))]  # the class adds this library's version
    if isinstance(X, BatchStream):  # it holds all that its rows are made from
        parts.append(fingerprint(X))
    else:
        cuts = Cuts(count_rows(X) if hasattr(X, "shape") else None, 0, arguments.get("max_samples"))
        source = open_source(X, arguments.get("y"), None, cuts, task)
        parts += map(fingerprint, source.batches)
    return None if None in parts else fingerprint(parts)


class _Hasher(NumpyHasher):
    """joblib's hasher, extended to hash code and not just its name, masks, and dict order."""

    def __init__(self) -> None:
        super().__init__()
        self._seen: list[Any] = []

    def save(self, obj: Any) -> None:
        if isinstance(obj, np.ma.MaskedArray):
            obj = ("masked", obj.data, np.ma.getmaskarray(obj))
        elif type(obj) is dict:
            super().save(list(obj))
        elif isinstance(obj, CodeType):
            obj = (obj.co_code, obj.co_consts, obj.co_names, obj.co_varnames)
        elif isinstance(obj, ModuleType):
            if not (version := _library_version(obj.__name__)):
                raise TypeError(f"Anything in the module {obj.__name__} may have changed.")
            obj = (obj.__name__, version)
        elif isinstance(obj, FunctionType | type):
            obj = self._describe(obj)
        super().save(obj)

    def _describe(self, obj: Any) -> tuple[Any, ...]:
        name, version = (obj.__module__, obj.__qualname__), _library_version(obj.__module__)
        if version and "<" not in obj.__qualname__:  # lambdas and inner functions share names
            return name, version
        if obj in self._seen:  # it may refer to itself
            return name, self._seen.index(obj)
        self._seen.append(obj)
        if isinstance(obj, type):
            return name, obj.__bases__, list(_methods(obj))
        used = {key: obj.__globals__[key] for key in _names(obj.__code__) if key in obj.__globals__}
        enclosed = [cell.cell_contents for cell in obj.__closure__ or ()]
        return name, obj.__code__, obj.__defaults__, obj.__kwdefaults__, enclosed, used


def _library_version(module: str | None) -> str | None:
    """None for the user's own code, which can change without a new version."""
    package = (module or "").partition(".")[0]
    if package in sys.stdlib_module_names:
        return sys.version
    return None if package == "__main__" else getattr(sys.modules.get(package), "__version__", None)


def _methods(cls: type) -> Iterator[tuple[Any, ...]]:
    for name, member in vars(cls).items():
        function = getattr(member, "fget", getattr(member, "__wrapped__", member))
        if isinstance(function, FunctionType):
            yield name, function.__code__, function.__defaults__, function.__kwdefaults__


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
