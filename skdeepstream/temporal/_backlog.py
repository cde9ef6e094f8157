"""What becomes of a pending row: it is labelled, times out, or is dropped."""

from itertools import compress
from typing import Any, Self

import numpy as np

from .._data.labels import label_list, plain_value, read_classes
from .._data.targets import count_targets
from .._kernels import HOST
from .._state.parts import duplicate, export, restore
from ._joins import PlainJoin, StreamJoin
from ._nowcast import Nowcast
from ._pending import Entry, Pending
from ._timeout import Timeout

_COUNTS = ("n_timed_out", "n_dropped", "n_labels_ignored")
_SAVED = ("time_column", "classes", "nowcast", *_COUNTS)  # beside the rows


class Backlog(Pending):
    """Its methods teach through a ``join``. ``default`` is the label of a row that times out."""

    def __init__(self) -> None:
        super().__init__()
        self.time_column: list[Any] = []  # by which these rows time out: see ``time_column_of``
        self.classes: Any = None  # that were declared, until the estimator has been told
        self.nowcast: Nowcast | None = None
        self.n_timed_out = self.n_dropped = self.n_labels_ignored = 0

    def label(
        self,
        join: PlainJoin,
        keys: list[str],
        labels: np.ndarray,
        weights: np.ndarray | None,
        classes: Any,
        default: Any,
    ) -> None:
        """Teach the labels now or, if there is a ``default``, hold them until their timeout."""
        found: dict[str, int] = {}
        for place, key in enumerate(keys):
            if key in self.entries and self.entries[key].label is None:
                found.setdefault(key, place)
        if len(found) < len(keys):
            places = np.array(list(found.values()), np.int64)
            labels, weights = labels[places], None if weights is None else weights[places]
        if found and default is None:
            self._teach(join, list(found), labels, weights, classes)
        else:
            declared = self.classes if classes is None else _declared(classes, default)
            if found:
                self._hold(join, list(found), labels, weights, default)
            self.classes = declared
        self.n_labels_ignored += len(keys) - len(found)

    def _hold(
        self, join: PlainJoin, keys: list[str], labels: np.ndarray, weights: Any, default: Any
    ) -> None:
        """The labels are checked now, since at their timeout nobody could correct them."""
        held = label_list(labels) if labels.dtype.kind in "mM" else labels.tolist()
        if np.shape(default) != labels.shape[1:]:
            raise ValueError(
                f"default={default!r} and y have different numbers of targets. Give default one "
                "value for each column of y."
            )
        join.check(join.read([default, *held]))
        entries = [self.entries[key] for key in keys]
        for place, (entry, label) in enumerate(zip(entries, held, strict=True)):
            entry.label, entry.weight = label, 1.0 if weights is None else float(weights[place])
        if self.nowcast is not None:
            self.nowcast.count(list(compress(entries, _are_positive(entries, default))))

    def _teach(
        self, join: PlainJoin, keys: list[str], labels: np.ndarray, weights: Any, classes: Any
    ) -> None:
        entries = [self.entries[key] for key in keys]
        try:
            join.teach(entries, labels, weights, self.classes if classes is None else classes)
        finally:
            self.remove(keys[: join.n_learned])
        self.classes = None

    def close(self, join: PlainJoin, cutoff: float, default: Any) -> None:
        """Learn the rows up to the time ``cutoff`` in order of time, whenever their labels came."""
        keys = self.until(cutoff)
        if default is None:  # labels may still be held from before it was set to None
            self.drop([key for key in keys if self.entries[key].label is None])
            keys = [key for key in keys if key in self.entries]
        if not keys:
            return
        entries, n_before = [self.entries[key] for key in keys], len(self)
        labels = [default if each.label is None else each.label for each in entries]
        weights = np.array([each.weight for each in entries])
        try:
            given = None if (weights == 1).all() else weights
            self._teach(join, keys, join.read(labels), given, None)
        except Exception as error:
            error.add_note(
                f"Raised while {len(keys)} overdue rows were learned, from the id {keys[0]!r} on. "
                "They stay pending: fix the cause, or discard them."
            )
            raise
        finally:
            learned = entries[: n_before - len(self)]
            self.n_timed_out += sum(each.label is None for each in learned)
            if self.nowcast is not None:
                self.nowcast.learn(learned, _are_positive(learned, default))

    def drop(self, keys: list[str]) -> None:
        self.remove(keys)
        self.n_dropped += len(keys)

    def expect(self, join: StreamJoin, keys: list[str], timeout: Timeout, default: Any) -> None:
        """Tell the nowcast of the rows that ``join`` has just observed, if they still wait."""
        column = join.class_index(default)
        places = [place for place, key in enumerate(keys) if key in self.entries]
        if column is None or not places or (chances := join.chances_against(column)) is None:
            return
        length = timeout.duration.longest_seconds
        if self.nowcast is None or self.nowcast.timeout != length:
            self.nowcast = Nowcast(length)
        self.nowcast.expect([self.entries[keys[place]] for place in places], chances[places])

    def without_rows(self) -> "Backlog":
        empty = Backlog()
        vars(empty).update({name: duplicate(vars(self)[name]) for name in ("nowcast", *_COUNTS)})
        return empty

    def exported(self) -> dict[str, Any]:
        return super().exported() | {name: export(vars(self)[name]) for name in _SAVED}

    @classmethod
    def restored(cls, state: dict[str, Any]) -> Self:
        backlog = super().restored(state)
        vars(backlog).update({name: restore(state[name], HOST) for name in _SAVED})
        return backlog


def _declared(classes: Any, default: Any) -> Any:
    """A copy of ``classes`` to keep. With one label a row, the default is a class too."""
    if np.ndim(default) or count_targets(classes) > 1:
        return [np.array(each) if np.ndim(each) else each for each in classes]
    return read_classes(classes, None if default is None else [default])


def _are_positive(entries: list[Entry], default: Any) -> np.ndarray:
    default = plain_value(default)
    return np.array([each.label is not None and each.label != default for each in entries])
