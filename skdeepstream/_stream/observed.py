"""Rows that were answered long before their labels came, and what may be learned from that."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .._state.parts import Part, altered, shallow_copy
from .examples import Forecast, RowTable
from .monitor import Monitor

# Observed rows are numbered from here on. The novelty detector files a row under its class, and
# takes this number instead, which can be no class.
FIRST_NUMBER = 2**32
_IMPOSSIBLE = -30.0  # the score of a class that did not exist yet
# Times the usual evidence, before the past is dropped. Beside the labels' delay a little more
# waiting costs little, while a false alarm costs as much as ever.
_PATIENCE = 2
# Of the stacker's usual step. Old errors are in part ones that the networks have since unlearned,
# so a full step would overshoot.
LATE_STEP = 0.5


@dataclass
class Observed(RowTable, kind="observed"):
    """The ``Forecast`` with which rows were answered. The model may have gained classes and sources
    of encodings since, so these arrays can be narrower than today's, or padded with zeros."""

    numbers: np.ndarray
    n_classes: np.ndarray  # that the forecast knew; 0 if the model could not answer yet
    answers: np.ndarray
    scores: np.ndarray
    evidence: np.ndarray
    quantiles: np.ndarray
    encodings: np.ndarray

    @classmethod
    def of(cls, numbers: np.ndarray, forecast: Forecast | None) -> Self:
        n_rows = len(numbers)
        if forecast is None:
            flat, deep = np.zeros((n_rows, 0), np.float32), np.zeros((n_rows, 0, 0), np.float32)
            return cls(numbers, np.zeros(n_rows, np.int64), flat, flat, deep, deep, deep)
        return cls(
            numbers,
            np.full(n_rows, forecast.answers.shape[1]),
            forecast.answers,
            forecast.scores,
            forecast.evidence,
            forecast.quantiles,
            forecast.encodings,
        )


class Observer(Part, kind="observer"):
    """Numbers the observed rows, and so knows which of their forecasts events have overtaken."""

    def __init__(self) -> None:
        self.next_number = FIRST_NUMBER
        self.first_current = FIRST_NUMBER  # since the last change of concept, or leap of a target
        self.first_readable = FIRST_NUMBER  # since the classes were last numbered anew

    def take_numbers(self, n_rows: int) -> np.ndarray:
        self.next_number += n_rows
        return np.arange(self.next_number - n_rows, self.next_number)

    def concept_changed(self, n_since: int) -> None:
        self.first_current = self.next_number

    def reindexed(self, axis: str, sources: np.ndarray) -> bool:
        if axis == "class" and (sources >= 0).all():  # some are forgotten
            self.first_readable = self.next_number
        return False

    def recall(
        self,
        old: Observed,
        fresh: Forecast,
        classes: np.ndarray,
        stores_encodings: bool,
    ) -> Forecast:
        """The forecast to learn from, for rows of these ``classes``.

        It is the old one but for its ``base``. The window and the target's level correct today's
        networks by that, and would count an error twice if the networks had already unlearned it.
        """
        is_readable = (old.n_classes > 0) & (old.numbers >= self.first_readable)
        is_current = is_readable & (old.numbers >= self.first_current)
        evidence = _mixed(is_readable, old.evidence, fresh.evidence)
        is_newer = np.arange(fresh.answers.shape[1]) >= old.n_classes[:, None]
        evidence[:, 0][is_newer & is_readable[:, None]] = _IMPOSSIBLE
        # Blank evidence teaches the stacker nothing. It would otherwise learn to correct errors
        # from before a change, which the networks no longer make.
        evidence[~is_current | (classes >= old.n_classes), 1:] = 0
        return Forecast(
            _mixed(is_readable, old.answers, fresh.answers),
            fresh.base,
            _mixed(is_readable, old.scores, fresh.scores),
            evidence,
            _mixed(is_readable, old.quantiles, fresh.quantiles),
            _mixed(is_current & stores_encodings, old.encodings, fresh.encodings),
        )


def record_late(
    monitor: Monitor,
    errors: np.ndarray,
    wrong: np.ndarray,
    classes: np.ndarray,
    weights: np.ndarray,
    wrong_now: np.ndarray,
) -> tuple[int, int]:
    """``Monitor.record``, for old answers and the misses that the model would make of them now.

    Old answers go on missing after the model has caught up. That is a drift to report, but only
    today's misses can show that what it knows is untrue.
    """
    today, threshold = shallow_copy(monitor), monitor.change_test.threshold
    today.change_test.threshold = _PATIENCE * threshold
    n_since_change = today.record(errors, wrong_now, classes, weights)[1]
    n_since_drift = monitor.record(errors, wrong, classes, weights)[0]
    monitor.change_test = altered(today.change_test, threshold=threshold)
    return n_since_drift, n_since_change


def _mixed(is_old: np.ndarray, old: np.ndarray, fresh: np.ndarray) -> np.ndarray:
    """A new array like ``fresh``, with the marked rows from ``old``."""
    mixed = _resized(old, fresh.shape).astype(fresh.dtype)
    if not is_old.all():
        mixed[~is_old] = fresh[~is_old]
    return mixed


def _resized(array: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Cut, or padded with zeros."""
    if array.shape == shape:
        return array
    resized, common = np.zeros(shape, array.dtype), tuple(map(slice, map(min, array.shape, shape)))
    resized[common] = array[common]
    return resized
