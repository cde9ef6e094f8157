"""The rows that wait for their labels: by id, by arrival, and by time."""

import heapq
import reprlib
from collections import OrderedDict
from collections.abc import Iterable, Set
from dataclasses import dataclass
from datetime import date
from itertools import islice
from typing import Any, Self

import numpy as np

from .._data.cells import CellTypeError, meaning
from .._data.clocks import seconds
from .._data.containers import to_host
from .._data.strings import LARGEST_EXACT_FLOAT


def is_scalar(value: Any) -> bool:
    is_sized = hasattr(value, "__len__") and getattr(value, "ndim", 1) > 0
    return isinstance(value, str | bytes) or not is_sized


def read_ids(ids: Any) -> list[str]:
    """Each id in one spelling, whatever its type: 7, 7.0 and "7" are "7"."""
    ids = to_host(ids)
    if isinstance(ids, Set | dict) or hasattr(ids, "__next__") or getattr(ids, "ndim", 1) > 1:
        raise ValueError(
            f"ids must be a flat sequence with one id a row, got a {type(ids).__name__}. Pass a "
            "list, a 1-D array or a column. An id of several parts is a tuple in a list."
        )
    if is_scalar(ids):
        ids = [ids]
    elif hasattr(ids, "to_pylist"):
        ids = ids.to_pylist()
    elif hasattr(ids, "tolist") and ids.dtype.kind not in "mM":
        ids = ids.tolist()
    return [str(each) if type(each) is int else _spelled(each) for each in ids]


def _spelled(cell: Any) -> str:
    if isinstance(cell, tuple):
        return repr(tuple(map(_spelled, cell)))
    try:
        value = meaning(cell)
    except CellTypeError:
        value = None
    if value is None:
        raise ValueError(
            f"ids holds {reprlib.repr(cell)}, which is no id. Give every row a whole number, a "
            "string, a time, a UUID or a tuple of those."
        )
    if isinstance(value, float) and abs(value) > LARGEST_EXACT_FLOAT:
        raise ValueError(
            f"ids holds the float {value!r}, which is too large to be exact, so it may be another "
            "row's id. Read long ids as integers or strings."
        )
    if isinstance(value, date | np.datetime64):
        return f"{seconds(value)!r}s"
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


@dataclass(slots=True)
class Entry:
    """A pending row. Its record is a copy, so that it does not keep its whole call in memory."""

    layout: Any  # how to read the record; shared by many rows
    record: Any
    number: int  # in order of arrival
    time: float | None
    label: Any = None  # one that is held back until the row's timeout
    weight: float = 1.0
    evidence: tuple[float, ...] = ()  # the log odds and signals of its time, for the ``Nowcast``


class Pending:
    """Nothing here takes time in proportion to the number of rows that wait, except saving."""

    def __init__(self) -> None:
        # Unlike a dict, it finds its oldest entry at once however many were removed.
        self.entries: OrderedDict[str, Entry] = OrderedDict()
        self.numbers: set[int] = set()
        self._by_time: list[tuple[float, int, str]] = []  # a heap, which may list removed rows

    def __len__(self) -> int:
        return len(self.entries)

    def require_new(self, ids: list[str]) -> None:
        seen: set[str] = set()
        for each in ids:
            if each in seen or each in self.entries:
                where = "twice in ids" if each in seen else "already pending"
                raise ValueError(
                    f"The id {each!r} is {where}, so a label could not tell which row it is for. "
                    "Give each row an id of its own, or discard the earlier row first."
                )
            seen.add(each)

    def add(self, ids: Iterable[str], entries: Iterable[Entry]) -> None:
        for key, entry in zip(ids, entries, strict=True):
            self.entries[key] = entry
            self.numbers.add(entry.number)
            if entry.time is not None:
                heapq.heappush(self._by_time, (entry.time, entry.number, key))

    def remove(self, ids: Iterable[str]) -> None:
        for key in ids:
            self.numbers.remove(self.entries.pop(key).number)
        heap = self._by_time
        if len(heap) > 2 * len(self):
            self._by_time = sorted(item for item in heap if self._is_listed(item))
        else:
            while heap and not self._is_listed(heap[0]):
                heapq.heappop(heap)

    def _is_listed(self, item: tuple[float, int, str]) -> bool:
        entry = self.entries.get(item[2])
        return entry is not None and (entry.time, entry.number) == item[:2]

    def oldest(self, n_rows: int) -> list[str]:
        return list(islice(self.entries, n_rows))

    def newest(self, n_rows: int) -> list[str]:
        return list(islice(reversed(self.entries), n_rows))

    def until(self, time: float) -> list[str]:
        """The rows of that time or earlier, in order of time. They stay pending."""
        heap, found, places = self._by_time, [], [0]
        for place in places:  # it grows. Below a row that is too new, the heap has only newer ones.
            if place < len(heap) and heap[place][0] <= time:
                found.append(heap[place])
                places += 2 * place + 1, 2 * place + 2
        # A row is listed twice if its call was refused, and then made again.
        return [item[2] for item in sorted(set(found)) if self._is_listed(item)]

    def exported(self) -> dict[str, Any]:
        """As a few lists and arrays. The keys are part of the saved format."""
        entries = list(self.entries.values())
        layouts = {id(entry.layout): entry.layout for entry in entries}
        places = {key: place for place, key in enumerate(layouts)}
        records: Any = [entry.record for entry in entries]
        sizes = None
        if all(type(record) is bytes for record in records):
            sizes = np.array(list(map(len, records)), np.int64)
            records = np.frombuffer(b"".join(records), np.uint8)
        return {
            "ids": list(self.entries),
            "layouts": list(layouts.values()),
            "layout_of": np.array([places[id(entry.layout)] for entry in entries], np.int64),
            "records": records,
            "sizes": sizes,
            "numbers": np.array([entry.number for entry in entries], np.int64),
            "times": [entry.time for entry in entries],
            "labels": [entry.label for entry in entries],
            "weights": np.array([entry.weight for entry in entries]),
            "has_evidence": np.array([bool(entry.evidence) for entry in entries], bool),
            "evidence": np.array([entry.evidence for entry in entries if entry.evidence]),
        }

    @classmethod
    def restored(cls, state: dict[str, Any]) -> Self:
        records = state["records"]
        if state["sizes"] is not None:
            data, ends = records.tobytes(), state["sizes"].cumsum().tolist()
            records = [data[start:end] for start, end in zip([0, *ends], ends, strict=False)]
        layouts = [state["layouts"][place] for place in state["layout_of"].tolist()]
        rest = state["numbers"].tolist(), state["times"], state["labels"], state["weights"].tolist()
        known = map(tuple, state["evidence"].tolist())
        evidence = [next(known) if has_some else () for has_some in state["has_evidence"].tolist()]
        pending = cls()
        pending.add(state["ids"], map(Entry, layouts, records, *rest, evidence))
        return pending


def by_layout(entries: list[Entry]) -> list[tuple[Any, list[int], list[Any]]]:
    """Each layout, with the places of its entries and their records."""
    groups: dict[int, tuple[Any, list[int], list[Any]]] = {}
    for place, entry in enumerate(entries):
        _, places, records = groups.setdefault(id(entry.layout), (entry.layout, [], []))
        places.append(place)
        records.append(entry.record)
    return list(groups.values())
