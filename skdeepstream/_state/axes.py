"""Adding, dropping and reordering the entries of one axis throughout a model.

Each part names the axes of its arrays in ``Part.axes``. So a new class, a forgotten one, a new
column, a merged unit and a snapshot are all the same walk over the tree.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .parts import PART_TYPES, Part

NEW = -1  # among the sources of an axis: an entry that did not exist before


def grown(n_old: int, n_new: int) -> np.ndarray:
    """The sources of an axis that keeps its entries, and gets more at its end."""
    return np.where(np.arange(n_new) < n_old, np.arange(n_new), NEW)


def places_in(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """The sources of an axis whose entries had the distinct ids ``old``, and now have ``new``."""
    if not len(old):
        return np.full(len(new), NEW)
    order = old.argsort()
    places = order[np.minimum(old.searchsorted(new, sorter=order), len(old) - 1)]
    return np.where(old[places] == new, places, NEW)


def children(part: Part) -> list[Part]:
    found = []
    for value in part.__dict__.values():
        if (kind := type(value)) in PART_TYPES:
            found.append(value)
        elif kind is list and value and type(value[0]) in PART_TYPES:
            found += value
    return found


def every_part(root: Part) -> list[Part]:
    parts = [root]
    for part in parts:  # which grows
        parts += children(part)
    return parts


def reindex(part: Part, axis: str, sources: np.ndarray) -> bool:
    """Make entry ``i`` of ``axis`` what entry ``sources[i]`` was, in ``part`` and all below it.

    A ``NEW`` entry is 0, or what ``Part.blanks`` says. Arrays are replaced and never written to.
    Says whether any part has the axis.
    """
    changed = [reindex(child, axis, sources) for child in children(part)]
    for name, axes in part.axes.items():
        if axis in axes and (array := getattr(part, name)) is not None:
            setattr(part, name, _taken(part, name, array, axes, axis, sources))
            changed.append(True)
    if part.reindexed(axis, sources) or any(changed):
        part.rebuild()
        return True
    return False


def _taken(
    part: Part, name: str, array: Any, axes: Sequence[str | None], axis: str, sources: np.ndarray
) -> Any:
    xp = part.backend.xp if name in part.on_device else np
    for place in (place for place, each in enumerate(axes) if each == axis):
        index = np.where(sources == NEW, array.shape[place], sources)
        if (sources == NEW).any():
            shape = (*array.shape[:place], 1, *array.shape[place + 1 :])
            blank = xp.full(shape, part.blanks.get(name, 0), array.dtype)
            array = xp.concatenate([array, blank], axis=place)
        array = array.take(index if xp is np else part.backend.upload(index), axis=place)
    return array
