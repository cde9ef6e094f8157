"""Summaries of a model's predictions, in bounded memory, from which the metrics are computed."""

import math
import random
from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

SAMPLE_SIZE = 10_000
_SMALLEST_PROBABILITY = float(np.finfo(np.float64).eps)  # where scikit-learn's log_loss clips


class Answer(NamedTuple):
    truth: Any
    guess: Any
    previous_label: Any
    probabilities: Any  # a dict by class, an array for several labels, or None
    majority_label: Any = None
    weight: float = 1
    quantiles: dict[float, Any] | None = None  # by their level
    intervals: dict[float, Any] | None = None  # the lower and upper end, by their coverage


class Tally:
    """Sums that give the usual metrics exactly, and a uniform sample for the others."""

    def __init__(self, sample_size: int, answers: Iterable[Answer] = ()) -> None:
        self.n_rows = 0
        self.weight: float = 0
        self.sample: list[Answer] = []
        self._sample_size = sample_size
        self._rng = random.Random(0)  # every model keeps the same rows
        self.add(answers)

    def add(self, answers: Iterable[Answer]) -> None:
        for answer in answers:
            self.n_rows += 1
            self.weight += answer.weight
            self._count(answer)
            if self.n_rows <= self._sample_size:
                self.sample.append(answer)
            elif self._sample_size:
                slot = self._rng.randrange(self.n_rows)
                if slot < self._sample_size:
                    self.sample[slot] = answer

    def _count(self, answer: Answer) -> None:
        raise NotImplementedError


class ErrorTally(Tally):
    """A regressor's errors, and the spread of the targets."""

    absolute_error = squared_error = largest_error = squared_deviation = 0.0
    _origin = _mean = 0.0

    def __init__(self, sample_size: int, answers: Iterable[Answer] = ()) -> None:
        self.pinball_loss: defaultdict[float, float] = defaultdict(float)
        self.covered: defaultdict[float, float] = defaultdict(float)
        super().__init__(sample_size, answers)

    def _count(self, answer: Answer) -> None:
        for level, quantile in (answer.quantiles or {}).items():
            excess = answer.truth - quantile
            self.pinball_loss[level] += answer.weight * max(level * excess, (level - 1) * excess)
        for coverage, (low, high) in (answer.intervals or {}).items():
            self.covered[coverage] += answer.weight * (low <= answer.truth <= high)
        error = abs(answer.truth - answer.guess)
        self.absolute_error += answer.weight * error
        self.squared_error += answer.weight * error * error
        self.largest_error = max(self.largest_error, error)
        # Welford's update, measured from the first target so that an offset costs no digits.
        if self.n_rows == 1:
            self._origin = answer.truth
        target = answer.truth - self._origin
        deviation = target - self._mean
        self._mean += answer.weight * deviation / self.weight
        self.squared_deviation += answer.weight * deviation * (target - self._mean)


class MultiTargetTally(Tally):
    """An ``ErrorTally`` for each of several targets, of the rows where that one is known."""

    def __init__(self, sample_size: int, answers: Iterable[Answer] = ()) -> None:
        self.targets: defaultdict[int, ErrorTally] = defaultdict(partial(ErrorTally, sample_size))
        super().__init__(0, answers)

    def _count(self, answer: Answer) -> None:
        for target, (truth, guess) in enumerate(zip(answer.truth, answer.guess, strict=True)):
            if not math.isnan(truth):
                quantiles, intervals = (
                    by_level and {level: values[target] for level, values in by_level.items()}
                    for by_level in (answer.quantiles, answer.intervals)
                )
                own = Answer(truth, guess, None, None, None, answer.weight, quantiles, intervals)
                self.targets[target].add([own])


class MultiLabelTally(Tally):
    """For each of several 0/1 labels, the weight of its hits and misses where it is known."""

    known: Any = 0.0
    true_positives: Any = 0.0
    misses: Any = 0.0
    exact_matches = total_log_loss = 0.0

    def add(self, answers: Iterable[Answer]) -> None:
        if not (answers := list(answers)):
            return
        super().add(answers)
        truths, guesses, chances, weights = as_tables(answers)
        known = ~np.isnan(truths)
        missed = known & (truths != guesses)
        self.known = self.known + weights @ known
        self.true_positives = self.true_positives + weights @ ((truths == 1) & ~missed)
        self.misses = self.misses + weights @ missed
        self.exact_matches += weights @ ~missed.any(axis=1)
        of_truth = np.maximum(np.where(truths == 1, chances, 1 - chances), _SMALLEST_PROBABILITY)
        self.total_log_loss -= weights @ (known * np.log(of_truth)).sum(axis=1)

    def _count(self, answer: Answer) -> None:
        """Do nothing: ``add`` counts the whole batch at once, which is faster with many labels."""


def as_tables(answers: list[Answer]) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Multi-label answers as arrays: truths, guesses, probabilities (NaN if none) and weights."""
    truths, guesses, _, chances, _, weights, *_ = zip(*answers, strict=True)
    table = np.array(truths)
    given = np.full(table.shape, np.nan) if chances[0] is None else np.array(chances)
    return table, np.array(guesses), given, np.array(weights, float)


class LabelTally(Tally):
    """A classifier's confusion counts and log loss, each row by its weight."""

    def __init__(self, sample_size: int, answers: Iterable[Answer] = ()) -> None:
        self.confusion: defaultdict[tuple[Any, Any], float] = defaultdict(int)
        self.truths: defaultdict[Any, float] = defaultdict(int)
        self.guesses: defaultdict[Any, float] = defaultdict(int)
        self.previous_label_hits: float = 0
        self.majority_hits: float = 0
        self.total_log_loss = 0.0
        super().__init__(sample_size, answers)

    def _count(self, answer: Answer) -> None:
        truth, guess, previous_label, probabilities, majority_label, weight, _, _ = answer
        self.confusion[truth, guess] += weight
        self.truths[truth] += weight
        self.guesses[guess] += weight
        if truth == previous_label:
            self.previous_label_hits += weight
        if truth == majority_label:
            self.majority_hits += weight
        if probabilities is None:
            self.total_log_loss = math.nan
        else:
            chance = max(probabilities.get(truth, 0.0), _SMALLEST_PROBABILITY)
            self.total_log_loss -= weight * math.log(chance)

    def hits(self, label: Any) -> float:
        return self.confusion.get((label, label), 0)
