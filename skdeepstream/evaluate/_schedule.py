"""The order in which rows are predicted, labels are learned and scores are recorded."""

import heapq
import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np

from ._baselines import Majority
from ._batch import Batch, join_batches
from ._delays import Delay, is_late, timed


@dataclass
class Step:
    """What every model does when a batch arrives, in the order of these fields.

    It predicts the ``question``, and learns the ``lesson``, whose labels have just arrived.
    """

    n_samples_seen: int
    question: Batch | None = None
    previous_label: Any = None
    majority_label: Any = None
    observed: Batch | None = None  # all the new rows, if labels are late
    unlabeled: Batch | None = None
    lesson: Batch | None = None
    record: bool = False


class _Waiting:
    """Rows whose labels have not arrived yet."""

    def __init__(self) -> None:
        # For each row: the moment at which its label arrives, the rows seen before its batch, its
        # place in that batch, and the batch. The first three order the heap.
        self._heap: list[tuple[float, int, int, Batch]] = []

    def push(self, batch: Batch, start: int, due: list[float]) -> None:
        for place, moment in enumerate(due):
            heapq.heappush(self._heap, (moment, start, place, batch))

    def pop(self, now: float) -> Batch | None:
        """The rows whose labels have arrived by now, in the order of their arrival."""
        arrived = []
        while self._heap and self._heap[0][0] <= now:
            arrived.append(heapq.heappop(self._heap)[1:])
        if not arrived:
            return None
        # Picking rows from a data frame is slow, so pick once from each batch, and reorder last.
        in_stream_order = sorted(arrived)
        groups = (list(rows) for _, rows in groupby(in_stream_order, key=lambda row: row[0]))
        joined = join_batches([rows[0][2].take([row[1] for row in rows]) for rows in groups])
        places = {row[:2]: place for place, row in enumerate(in_stream_order)}
        return joined.take([places[row[:2]] for row in arrived])


def schedule(
    batches: Iterator[Batch],
    *,
    pretrain: bool,
    can_predict: bool,
    majority: Majority | None,
    delay: Delay,
    max_samples: int | None,
    label_fraction: float,
    record_every: int,
    rng: np.random.RandomState,
) -> Iterator[Step]:
    """Yield the steps of a run, which are the same for every model.

    ``majority`` is updated along with the models, for ``kappa_m``, which compares with it.
    """
    waiting, labels_are_late = _Waiting(), is_late(delay)
    n_seen, previous_label, next_record = 0, None, 0
    for batch, due, until in timed(batches, delay, max_samples):
        start, n_seen = n_seen, n_seen + len(batch.y)
        step = Step(
            n_seen, previous_label=previous_label, majority_label=majority and majority.guess
        )
        if pretrain:
            pretrain = False
            _teach(step, batch)
        else:
            if can_predict:
                step.question = batch.where(labeled=True)
            if label_fraction < 1:
                shown = rng.random_sample(len(batch.y)) < label_fraction
                labels = [y if show else None for y, show in zip(batch.y, shown, strict=True)]
                batch = batch._replace(y=labels)
            if labels_are_late:
                labels = [None if math.isnan(at) else y for y, at in zip(batch.y, due, strict=True)]
                due = [-math.inf if math.isnan(at) else at for at in due]
                step.observed = batch = batch._replace(y=labels, numbers=np.arange(start, n_seen))
            waiting.push(batch, start, due)
            if arrived := waiting.pop(until):
                _teach(step, arrived)
        if step.lesson:
            can_predict, previous_label = True, step.lesson.y[-1]
            if majority:
                majority.count(step.lesson.y, step.lesson.weights)
        if step.question and n_seen >= next_record:
            step.record, next_record = True, (n_seen // record_every + 1) * record_every
        yield step
    if arrived := waiting.pop(math.inf):
        step = Step(n_seen)
        _teach(step, arrived)
        yield step


def _teach(step: Step, batch: Batch) -> None:
    step.lesson, step.unlabeled = batch.where(labeled=True), batch.where(labeled=False)
