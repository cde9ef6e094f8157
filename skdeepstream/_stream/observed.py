"""Rows that were answered long before their labels came, and what may be learned from that."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit

from .._stacking import conformal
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
CORRECTED_LEVELS = expit(conformal._GRID)
# The most that the pace of their corrections, times the delay in rows, can be. Beyond it they would
# swing, since each takes a whole delay to show its effect.
_STABLE_GAIN = 2.0
# Twice the usual limit: a bad spell goes on for a whole delay, and all of it is to be made up for.
_MOST_CORRECTION = 2 * conformal._MOST_CORRECTION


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
    issued: np.ndarray  # each target's calibrated quantiles, at ``CORRECTED_LEVELS``

    @classmethod
    def of(cls, numbers: np.ndarray, forecast: Forecast | None, issued: np.ndarray | None) -> Self:
        n_rows = len(numbers)
        if forecast is None:
            flat, deep = np.zeros((n_rows, 0), np.float32), np.zeros((n_rows, 0, 0), np.float32)
            return cls(numbers, np.zeros(n_rows, np.int64), flat, flat, deep, deep, deep, deep)
        return cls(
            numbers,
            np.full(n_rows, forecast.answers.shape[1]),
            forecast.answers,
            forecast.scores,
            forecast.evidence,
            forecast.quantiles,
            forecast.encodings,
            forecast.quantiles[..., :0] if issued is None else issued,
        )


@dataclass
class Hindsight(RowTable, kind="hindsight"):
    """What more is known of observed rows once their labels have come."""

    answers: np.ndarray  # that the model gave at that time
    issued: np.ndarray  # as in ``Observed``; NaN where there were none
    delays: np.ndarray  # in observed rows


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

    def hindsight(self, old: Observed, fresh: Forecast) -> Hindsight:
        n_levels = len(CORRECTED_LEVELS) if fresh.quantiles.size else 0
        none = np.full((*fresh.answers.shape, n_levels), np.nan)
        issued = _mixed(old.n_classes > 0, old.issued, none)
        return Hindsight(fresh.answers, issued, self.next_number - old.numbers)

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


def corrected(
    corrections: np.ndarray, issued: np.ndarray, truth: np.ndarray, delays: np.ndarray
) -> np.ndarray:
    """A ``Conformal``'s corrections, after some rows of its target.

    It would itself test them against today's quantiles, which already know the errors that came in
    between, and so miss less often than those that were issued.
    """
    known = np.isfinite(issued).all(axis=1) & (truth == truth)
    paces = np.minimum(conformal._PACE, _STABLE_GAIN / np.maximum(delays[known], 1))
    paces /= max(paces.sum() / conformal._MOST_PACE, 1)
    levels, limit = CORRECTED_LEVELS, _MOST_CORRECTION
    misses = paces @ (levels - (truth[known, None] <= issued[known]))
    return np.clip(corrections + misses / np.sqrt(levels * (1 - levels)), -limit, limit)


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
