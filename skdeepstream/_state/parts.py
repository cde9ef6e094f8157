"""Models as trees of builtins and NumPy arrays, for saving and for moving between devices."""

from abc import ABC
from collections.abc import Mapping
from copy import deepcopy
from types import MappingProxyType
from typing import Any, ClassVar, TypeVar

import numpy as np

from .._kernels import Backend
from .packing import PACKED, unpacked

_KIND = "__kind__"
_PARTS: dict[str, type["Part"]] = {}
PART_TYPES: set[type] = set()  # a test for membership is quicker than isinstance


class Part:
    """A piece of a model. Subclass it as ``class Pool(Part, kind="pool")``.

    Every attribute is saved, except ``backend`` and those with a leading underscore, which
    ``rebuild`` makes anew. The ``kind`` and the attribute names are therefore part of the saved
    format, while the class name and its module are not.

    Attributes may be builtins, arrays, other parts, generators from ``new_generator``, or lists,
    tuples and string-keyed dicts of those. No object may be held in two places: it would come
    back as two.
    """

    kind: ClassVar[str]
    on_device: ClassVar[tuple[str, ...]] = ()  # the attributes whose arrays live on the device
    # For each array, the name of each axis that other arrays share, or None: see ``axes.reindex``.
    axes: Mapping[str, tuple[str | None, ...]] = MappingProxyType({})
    blanks: ClassVar[Mapping[str, Any]] = {}  # the value of an array's new entries, if it is not 0
    backend: Backend

    def __init_subclass__(cls, kind: str | None = None) -> None:
        if kind is None and ABC in cls.__bases__ and not hasattr(cls, "kind"):
            return
        if kind is None or _PARTS.get(kind, cls).__qualname__ != cls.__qualname__:
            raise TypeError(
                f"{cls.__name__} needs a kind of its own, or it would be saved and copied as "
                f'another class. Declare it as class {cls.__name__}(..., kind="a_new_name").'
            )
        cls.kind = kind
        _PARTS[kind] = cls
        PART_TYPES.add(cls)

    def rebuild(self) -> None:
        """Make the underscored attributes (views, buffers, caches) from the saved ones."""

    def reindexed(self, axis: str, sources: np.ndarray) -> bool:
        """Follow a change of ``axis`` in what ``axes`` cannot describe. Says if there was any."""
        return False

    def concept_changed(self, n_since: int) -> None:
        """Hear that what was learned before the newest ``n_since`` rows is no longer true."""

    def compact(self, saved: dict[str, Any]) -> dict[str, Any]:
        """Its ``saved`` attributes, with large arrays ``packed``. ``restore`` unpacks them."""
        return saved


P = TypeVar("P", bound=Part)


def altered(part: P, **attributes: Any) -> P:
    """A shallow copy with these attributes. Its underscored ones are stale: ``duplicate`` it."""
    new = object.__new__(type(part))
    new.__dict__ = part.__dict__ | attributes
    return new


def shallow_copy(part: P) -> P:
    """A new tree of parts that shares the old one's arrays."""

    def copied(value: Any) -> Any:
        if isinstance(value, Part):
            return shallow_copy(value)
        return list(map(copied, value)) if type(value) is list else value

    return altered(part, **{name: copied(value) for name, value in vars(part).items()})


def duplicate(value: Any) -> Any:
    """What saving ``value`` and opening it would give, without leaving the device."""
    if isinstance(value, Part):
        part = object.__new__(type(value))
        for name, field in vars(value).items():
            if not name.startswith("_"):
                setattr(part, name, field if name == "backend" else duplicate(field))
        part.rebuild()
        return part
    if isinstance(value, dict):
        return {name: duplicate(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map(duplicate, value))
    if isinstance(value, np.random.Generator):
        return deepcopy(value)
    return value.copy() if hasattr(value, "dtype") else value


def new_generator(seed: int) -> np.random.Generator:
    """The host generator from which all of a model's randomness comes, on any device."""
    return np.random.Generator(np.random.SFC64(seed))


def export(value: Any, source: Backend | None = None) -> Any:
    """A copy of ``value`` as plain data. ``source`` is the device that its arrays are on."""
    if isinstance(value, Part):
        saved = {
            name: export(field, value.backend if name in value.on_device else None)
            for name, field in vars(value).items()
            if name != "backend" and not name.startswith("_")
        }
        return {_KIND: value.kind} | value.compact(saved)
    if isinstance(value, np.random.Generator):
        return {_KIND: "generator", "state": export(value.bit_generator.state)}
    if isinstance(value, dict):
        return {name: export(item, source) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(export(item, source) for item in value)
    if isinstance(value, np.generic):
        return value.item()
    if hasattr(value, "dtype"):
        return np.array(value if source is None else source.download(value))
    return value


def restore(state: Any, backend: Backend, on_device: bool = False) -> Any:
    """The inverse of ``export``, onto ``backend``."""
    if isinstance(state, list | tuple):
        return type(state)(restore(item, backend, on_device) for item in state)
    if isinstance(state, np.ndarray):
        writable = np.array(state, order="C")  # joblib may hand over a read-only memory map
        return backend.upload(writable) if on_device else writable
    if not isinstance(state, dict):
        return state
    if _KIND not in state:
        return {name: restore(item, backend, on_device) for name, item in state.items()}
    if state[_KIND] == PACKED:
        return backend.upload(unpacked(state)) if on_device else unpacked(state)
    if state[_KIND] == "generator":
        generator = new_generator(0)
        generator.bit_generator.state = restore(state["state"], backend)
        return generator
    part = object.__new__(_PARTS[state[_KIND]])
    part.backend = backend
    for name, field in state.items():
        if name != _KIND:
            setattr(part, name, restore(field, backend, name in part.on_device))
    part.rebuild()
    return part
