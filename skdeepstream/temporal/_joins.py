"""Joining rows with their late labels, for any estimator and for this library's."""

import copy
from collections.abc import Container
from typing import Any

import numpy as np

from .._data.classes import Classes, read_labels
from .._data.containers import as_rows, count_rows, to_host
from .._data.labels import label_keys, read_every_label
from .._data.reading import block_slices, on_host
from .._data.targets import count_targets, read_numbers
from .._estimators.stream import StreamEstimator, Table
from .._kernels import HOST
from ..compat._kinds import kind_of
from . import _records
from ._pending import Entry


class PlainJoin:
    """For any estimator with ``partial_fit``, which gets the rows back as they came."""

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator
        self.n_learned = 0  # how many rows the last ``teach`` got through, even if it then failed

    def observe(self, X: Any, n_ids: int, n_before: int, last: Entry | None) -> list[Entry]:
        """An entry for each row. ``n_before`` rows came earlier, of which ``last`` is the newest
        that is still pending."""
        rows = as_rows(to_host(X))
        require_one_id_a_row(count_rows(rows), n_ids)
        if not n_ids:
            return []
        layout, records = _records.split(rows, last and last.layout)
        entries = [Entry(layout, each, n_before + i, None) for i, each in enumerate(records)]
        if last is not None and layout is not last.layout:
            _records.joined([last, entries[0]])  # raises now if the columns have changed
        return entries

    def read(self, y: Any) -> np.ndarray:
        y = to_host(y)
        is_classes = kind_of(self.estimator) != "regressor" and count_targets(y) == 1
        return read_every_label(y) if is_classes else read_numbers(y)

    def check(self, y: Any) -> None:
        """Refuse labels that could not be learned, as far as that can be told beforehand."""
        if kind_of(self.estimator) != "classifier" or count_targets(y) > 1:
            read_numbers(y)
            return
        labels, known = read_labels(y, HOST), getattr(self.estimator, "classes_", None)
        if known is not None:
            Classes().including(np.asarray(known), len(known)).including(labels, 2**62)

    def teach(self, entries: list[Entry], y: Any, weights: Any, classes: Any) -> None:
        given = {"sample_weight": weights, "classes": classes}
        options = {name: value for name, value in given.items() if value is not None}
        self.estimator.partial_fit(_records.joined(entries), y, **options)
        self.n_learned = len(entries)

    def class_index(self, label: Any) -> int | None:
        """The label's column in ``predict_proba``, if that may be corrected by a ``Nowcast``."""
        return None

    def snapshot(self, keep_rows: bool, pending: Container[int]) -> Any:
        if hasattr(self.estimator, "snapshot"):
            return self.estimator.snapshot(keep_rows=keep_rows)
        return copy.deepcopy(self.estimator)


class StreamJoin(PlainJoin):
    """For our own estimators, which also get back the forecast that they made for each row."""

    def observe(self, X: Any, n_ids: int, n_before: int, last: Entry | None) -> list[Entry]:
        estimator, entries = self.estimator, []
        self.answers: list[np.ndarray] = []
        backend = estimator._backend_for_learning()
        with backend.scope():
            rows, first_attributes = estimator._read_training_rows(X, backend)
            require_one_id_a_row(rows.shape[0], n_ids)
            if not n_ids:
                return []
            model = estimator._model_for_rows(rows, backend)
            for part in block_slices(*rows.shape):
                block = on_host(rows, part, backend)
                observed = model.observe(block)
                estimator._keep(model, first_attributes)
                self.answers.append(observed.answers)
                layout, records = _records.packed(block, observed)
                each = zip(records, observed.numbers.tolist(), strict=True)
                entries += [Entry(layout, record, number, None) for record, number in each]
        return entries

    def check(self, y: Any) -> None:
        estimator = self.estimator
        backend = estimator._backend_for_learning()
        _, labels, _ = estimator._read_targets(np.arange(len(y)), y, None, backend)
        if len(labels):
            estimator._open_call(labels, None)

    def teach(self, entries: list[Entry], y: Any, weights: Any, classes: Any) -> None:
        estimator = self.estimator
        backend = estimator._backend_for_learning()
        with backend.scope():
            # This leaves out rows of weight zero. Given indices as rows, it says which are kept.
            places = np.arange(len(entries))
            kept, labels, weights = estimator._read_targets(places, y, weights, backend)
            declared = None if classes is None else read_labels(classes, backend, "classes")
            rows, observed = _records.unpacked(entries, len(estimator._schema.kinds))
            if len(kept) < len(entries):
                rows, observed = rows[kept], observed[kept]
            n_before = estimator.n_samples_seen_
            try:
                table = Table(rows, labels, weights, {})
                estimator._learn(table, backend, declared, observed=observed)
            finally:  # the chunks before a diverging one are kept
                n_done = estimator.n_samples_seen_ - n_before
                self.n_learned = len(entries) if n_done == len(kept) else n_done and kept[n_done]

    def class_index(self, label: Any) -> int | None:
        classes = vars(self.estimator).get("_classes")
        if not classes or label is None or np.ndim(label):
            return None
        keys, [key] = label_keys(classes.labels), label_keys(read_labels([label], HOST))
        return keys.index(key) if key in keys else None

    def chances_against(self, column: int) -> np.ndarray | None:
        """For each row just observed, the predicted probability of any class but this one. None if
        the model did not know the class yet."""
        number, answers = self.estimator._classes.numbers[column], np.concatenate(self.answers)
        return 1 - answers[:, number].astype(np.float64) if number < answers.shape[1] else None

    def snapshot(self, keep_rows: bool, pending: Container[int]) -> Any:
        """``novelty`` compares with recent rows, so the pending ones are taken out of those."""
        frozen = self.estimator.snapshot(keep_rows)
        if (distances := frozen._model.novelty_detector.distances) is not None:
            for store in (distances.landmarks, distances.sample):
                numbers = store.labels.tolist()
                store.keep(np.flatnonzero([n not in pending for n in numbers]))
        return frozen


def join_for(estimator: Any) -> PlainJoin:
    return (StreamJoin if isinstance(estimator, StreamEstimator) else PlainJoin)(estimator)


def require_one_id_a_row(n_rows: int, n_ids: int) -> None:
    if n_rows != n_ids:
        raise ValueError(f"X has {n_rows} rows, but there are {n_ids} ids. Pass one id a row.")
