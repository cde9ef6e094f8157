"""Read a stream in any form, and cut it into batches."""

import copy
import reprlib
import warnings
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice
from os import PathLike
from typing import Any, NamedTuple

import numpy as np

from .._data.containers import (
    as_rows,
    as_weights,
    check_same_length,
    column_names,
    count_rows,
    is_arrow,
    take_rows,
)
from .._data.labels import label_list, sorted_classes
from ..datasets import BatchStream
from ..datasets._sources import is_river_generator
from ..datasets._targets import target_names
from ._batch import Batch, RowQueue
from ._tasks import Task

DEFAULT_BATCH_SIZE = 100
_FEWEST_BATCHES = 5  # a shorter list of large pairs is more likely a list of data sets
_MOST_ROWS_AHEAD = 10_000  # the most that are read ahead to find out how many targets a row has


class Source(NamedTuple):
    batches: Iterator[Batch]
    n_samples: int | None  # None where it is not known beforehand
    classes: np.ndarray | None
    task: Task  # the models' task, with as many targets as the stream has


class Cuts(NamedTuple):
    """Where batches end."""

    batch_size: int | None
    pretrain_size: int
    max_samples: int | None
    breaks: tuple[int, ...] = ()  # rows at which a batch must end


def open_source(X: Any, y: Any, weights: Any, cuts: Cuts, task: Task) -> Source:
    """Cut the stream into `pretrain_size` rows, if any, and then batches."""
    if isinstance(X, str | PathLike):
        raise TypeError(
            "X must be data, not a path. Pass pandas.read_csv(path, chunksize=1000) as X, and "
            "the name of the label column as y."
        )
    names_column = isinstance(y, str | int) or _names_several_columns(X, y)
    if names_column and column_names(X) is not None:
        X, y = split_off_column(X, y)
    elif names_column and _is_list_of_dicts(X):
        if not isinstance(y, list) and not any(y in row for row in X):
            raise ValueError(f"There is no label column {y!r} among {list(X[0])}.")
        X, y = split_off_column(X, y)
    elif y is None or names_column:
        if hasattr(X, "shape") or isinstance(X, Mapping) or not isinstance(X, Iterable):
            raise TypeError(f"X is a {type(X).__name__}, so y must hold its labels; got {y!r}.")
        if y is None and cuts.batch_size is None:
            _warn_of_whole_streams(X)
        return _open_iterable(X, y, weights, cuts, task)

    task = task.with_targets(target_names(y))
    X, (labels, present) = as_rows(X), task.read(y)
    check_same_length(X, present)
    if isinstance(weights, str):
        X, weights = _split_off_weights(X, weights)
    elif weights is not None:
        weights = _read_weights(weights, len(present))
    if cuts.max_samples is not None:
        X, present = take_rows(X, slice(cuts.max_samples)), present[: cuts.max_samples]
        labels = labels[: np.count_nonzero(present)]
    batches = _slice(X, labels, present, weights, cuts, task)
    classes = sorted_classes(label_list(np.unique(labels))) if task.is_one_label else None
    return Source(batches, len(present), classes, task)


def _names_several_columns(X: Any, y: Any) -> bool:
    """Whether a list of strings names the columns of targets, rather than holding the labels."""
    if not (isinstance(y, list) and len(y) > 1 and all(isinstance(name, str) for name in y)):
        return False
    if isinstance(X, Iterable) and not hasattr(X, "__len__") and not hasattr(X, "shape"):
        return True  # a reader of frames or dicts, whose labels can only be inside them
    first = X[0] if isinstance(X, list | tuple) and X else X
    names = list(first) if isinstance(first, Mapping) else column_names(first) or []
    return len(set(y)) == len(y) and set(y) < set(names)


def _open_iterable(items: Any, column: Any, weights: Any, cuts: Cuts, task: Task) -> Source:
    if is_river_generator(items) and items.n_samples is None and cuts.max_samples is None:
        raise ValueError(f"river's {type(items).__name__} never ends; pass max_samples.")
    n_samples, classes = None, None
    if isinstance(items, BatchStream):
        n_samples, classes = items.n_samples, items.classes
    targets, pairs = _find_targets(_read_pairs(items, column))
    task = task.with_targets(targets)
    batches = _read_batches(pairs, task)
    if cuts.max_samples is not None:
        batches = _first_rows(batches, cuts.max_samples)
    if isinstance(weights, str):
        batches = (_weighed_by_column(batch, weights) for batch in batches)
    elif weights is not None:
        batches = _weighed(batches, _read_weights(weights, n_samples), cuts.max_samples)
    known = [n for n in (n_samples, cuts.max_samples) if n is not None]
    return Source(_recut(batches, cuts), min(known, default=None), classes, task)


def _first_rows(batches: Iterator[Batch], n_rows: int) -> Iterator[Batch]:
    for batch in batches:
        yield batch.cut(0, n_rows)
        n_rows -= len(batch.y)
        if n_rows <= 0:
            return


def _read_weights(given: Any, n_rows: int | None) -> np.ndarray:
    weights = as_weights(given).copy()
    if weights.ndim != 1 or n_rows not in (None, len(weights)):
        rows = "row" if n_rows is None else f"of the {n_rows} rows"
        raise ValueError(f"sample_weight has shape {weights.shape}; it needs one for each {rows}.")
    if len(bad := weights[~(np.isfinite(weights) & (weights >= 0))]):
        raise ValueError(f"sample_weight must be finite and at least 0, but holds {bad[0]}.")
    return weights


def _split_off_weights(X: Any, column: str) -> tuple[Any, np.ndarray]:
    names = list(X[0]) if _is_list_of_dicts(X) else column_names(X)
    if column not in (names or ()):
        raise ValueError(f"sample_weight={column!r} names no column of X, which has {names}.")
    X, weights = split_off_column(X, column)
    return X, _read_weights(weights, None)


def _weighed_by_column(batch: Batch, column: str) -> Batch:
    X, weights = _split_off_weights(batch.X, column)
    return Batch(X, batch.y, weights)


def _weighed(
    batches: Iterator[Batch], weights: np.ndarray, max_samples: int | None
) -> Iterator[Batch]:
    stop = 0
    for batch in batches:
        start, stop = stop, stop + len(batch.y)
        if stop > len(weights):
            raise ValueError(f"sample_weight has {len(weights)} weights, but X has more rows.")
        yield batch._replace(weights=weights[start:stop])
    if stop not in (len(weights), max_samples):
        raise ValueError(f"sample_weight has {len(weights)} weights, but X had {stop} rows.")


def _warn_of_whole_streams(items: Any) -> None:
    if not (isinstance(items, list | tuple) and 1 < len(items) < _FEWEST_BATCHES):
        return
    if all(_is_pair(item) and count_rows(as_rows(item[0])) > DEFAULT_BATCH_SIZE for item in items):
        warnings.warn(
            f"X is read as one stream of only {len(items)} batches, each predicted whole before "
            "it is learned. If they are separate streams, call prequential once for each; if "
            "they are parts of one, pass batch_size.",
            stacklevel=4,
        )


def _is_pair(item: Any) -> bool:
    return isinstance(item, tuple | list) and len(item) == 2


def _is_list_of_dicts(X: Any) -> bool:
    return isinstance(X, list | tuple) and len(X) > 0 and all(isinstance(row, Mapping) for row in X)


def _labels_of_rows(X: Any, y: Any) -> Any:
    """Wrap ``y`` in a list if ``X`` is a dict, which is a single row as river yields them."""
    return [y] if isinstance(X, Mapping) and np.shape(y)[:1] != (1,) else y


def as_batch(X: Any, y: Any, task: Task) -> Batch:
    y = _labels_of_rows(X, y)
    X, (labels, present) = as_rows(X), task.read(y)
    check_same_length(X, present)
    return Batch(X, task.to_list(labels, present))


def _slice(
    X: Any, labels: np.ndarray, present: np.ndarray, weights: Any, cuts: Cuts, task: Task
) -> Iterator[Batch]:
    batch_size = cuts.batch_size or DEFAULT_BATCH_SIZE
    start, stop = 0, cuts.pretrain_size or batch_size
    while start < len(present):
        rows = slice(start, min(stop, len(present)))
        n_labels = np.count_nonzero(present[rows])
        y = task.to_list(labels[:n_labels], present[rows])
        yield Batch(take_rows(X, rows), y, None if weights is None else weights[rows])
        start, stop, labels = stop, stop + batch_size, labels[n_labels:]


def split_off_column(frame: Any, column: Any) -> tuple[Any, Any]:
    """Return ``frame`` without ``column``, and that column. It may be a list of several names."""
    several = isinstance(column, list)
    taken = column if several else [column]
    if isinstance(frame, Mapping) or _is_list_of_dicts(frame):
        rows = as_rows(frame)
        features = [{name: cell for name, cell in row.items() if name not in taken} for row in rows]
        return features, [{n: r.get(n) for n in taken} if several else r.get(column) for r in rows]
    names = column_names(frame)
    if names is None:
        raise TypeError(
            f"y={reprlib.repr(column)} names a column, so X must yield data frames or dicts, got "
            f"{type(frame).__name__}."
        )
    if absent := [name for name in taken if name not in names]:
        raise ValueError(f"There is no label column {absent[0]!r} among {names}.")
    select = frame.select if is_arrow(frame) else frame.__getitem__
    others = [name for name in names if name not in taken]
    return select(others), select(column) if several else frame[column]


def _read_pairs(items: Iterable[Any], column: Any) -> Iterator[Any]:
    for item in items:
        if column is None and not _is_pair(item):
            raise TypeError(
                f"Without y, X must yield pairs (X, y), got {type(item).__name__}. If it yields "
                "data frames, pass the name of the label column as y; if it yields whole streams, "
                "call prequential once for each."
            )
        yield item if column is None else split_off_column(item, column)


def _find_targets(pairs: Iterator[Any]) -> tuple[tuple[Any, ...], Iterator[Any]]:
    """Read ahead for the names of the targets. Returns them, and an iterator of all the pairs."""
    ahead: list[Any] = []
    for X, y in islice(pairs, _MOST_ROWS_AHEAD):
        if y is not None:
            return target_names(_labels_of_rows(X, y)), chain(ahead, [(X, y)], pairs)
        ahead.append((copy.deepcopy(X), y))
    return (), chain(ahead, pairs)


def _read_batches(pairs: Iterator[Any], task: Task) -> Iterator[Batch]:
    distinct: set[Any] = set()
    for rows, y in pairs:
        X, labels, *_ = as_batch(rows, y, task)
        if task.is_one_label and not distinct.issuperset(labels):
            distinct.update(labels)
            sorted_classes(distinct)  # refuses a mix of strings and numbers
        if count_rows(X):
            # Rows may wait for their labels, and a reader may reuse its buffer meanwhile.
            yield Batch(copy.deepcopy(X), labels)


def _recut(batches: Iterator[Batch], cuts: Cuts) -> Iterator[Batch]:
    def size_from(row: int) -> int | None:
        sizes = [end - row for end in cuts.breaks if end > row]
        return cuts.batch_size and min([cuts.batch_size, *sizes])

    queue, n_cut, wanted = RowQueue(), 0, cuts.pretrain_size or size_from(0)
    for batch in batches:
        queue.push(batch)
        while queue.n_rows >= (wanted or 1):
            n_cut += wanted or queue.n_rows
            yield queue.pop(wanted or queue.n_rows)
            wanted = size_from(n_cut)
    if queue.n_rows:
        yield queue.pop(queue.n_rows)
