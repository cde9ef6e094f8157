"""Past rows, in the user's units, each held once however many pools it is in."""

from typing import Any

import numpy as np

from .._data.rows import Rows
from .._features.target_encoding import HORIZONS
from .._state.axes import grown, reindex
from .._state.packing import packed
from .._state.parts import Part, export
from .._stream.examples import Examples
from .words import WordStore

_GROWTH = 1.25  # of the rows in use, when there is no free place


class RowStore(Part, kind="row_store"):
    """It writes only to places that no pool uses, so adding rows needs no undoing."""

    axes = {
        "values": ("place", "column"),
        "targets": ("place", None),  # as the head stores them
        "classes": ("place",),  # see ``Head.classes_of``; -1 for a row without a label
        "weights": ("place",),
        "encodings": ("place", "source", None),  # as they were before the row's label was known
    }
    blanks = {"values": np.nan}

    def __init__(self, n_columns: int) -> None:
        self.values = np.zeros((0, n_columns), np.float32)
        self.targets = np.zeros((0, 1))
        self.classes, self.weights = np.zeros(0, np.int64), np.zeros(0)
        self.encodings = np.zeros((0, 0, len(HORIZONS)), np.float32)
        self.words = WordStore()
        self.rebuild()

    def rebuild(self) -> None:
        self._free = np.zeros(0, np.int64)  # found again when they are needed

    def only(self, saved: dict[str, Any], used: np.ndarray) -> dict[str, Any]:
        """Its ``saved`` attributes, packed, with nothing in the places that are not ``used``."""
        arrays = {name: packed(saved[name], used) for name in self.axes}
        return saved | arrays | {"words": export(self.words.only(used))}

    def rows(self, places: np.ndarray) -> Rows:
        return Rows(self.values.take(places, axis=0), self.words.take(places))

    def has_room(self, n_rows: int) -> bool:
        return n_rows <= len(self._free)

    def make_room(self, n_rows: int, used: np.ndarray) -> None:
        """Free every place that is not ``used``, and grow if too few are left."""
        n_places = int(_GROWTH * len(used)) + n_rows
        if len(self.weights) < n_rows + len(used) * (1 + _GROWTH) / 2:
            reindex(self, "place", grown(len(self.weights), n_places))
        self._free = np.delete(np.arange(len(self.weights)), used)

    def add(self, new: Examples, classes: np.ndarray, encodings: np.ndarray) -> np.ndarray:
        """Gives their places."""
        places, self._free = self._free[: len(new)], self._free[len(new) :]
        # Values stay in float32 for as long as that loses nothing.
        self.values = self.values.astype(np.result_type(self.values, new.values), copy=False)
        if new.targets.shape[1] > self.targets.shape[1]:  # the first labels, after unlabelled rows
            self.targets = np.zeros((len(self.targets), new.targets.shape[1]))
        self.values[places], self.targets[places] = new.values, new.targets
        self.classes[places], self.weights[places] = classes, new.weights
        self.encodings[places] = 0
        self.encodings[places, : encodings.shape[1]] = encodings
        self.words.put(places, new.words, len(self.weights))
        return places

    def erase_all_but(self, used: np.ndarray) -> None:
        is_used = np.isin(np.arange(len(self.weights)), used)
        reindex(self, "place", np.where(is_used, np.arange(len(is_used)), -1))
        self.words = self.words.only(used)
