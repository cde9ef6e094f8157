"""One model's run through the stream: predicting, learning, timing and recording its scores."""

import copy
import inspect
import math
import pickle
import time
import warnings
from array import array
from bisect import bisect_right
from collections import deque
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._data.containers import to_host
from .._data.labels import label_keys
from ..compat._kinds import is_frozen, multilabel_classes, multilabel_probabilities
from ._baselines import PreviousValue
from ._batch import Batch
from ._by_id import ById
from ._drift import AlarmLog
from ._forgetting import Curriculum
from ._metrics import Metric
from ._schedule import Step
from ._tally import SAMPLE_SIZE, Answer, Tally
from ._tasks import Task


@dataclass
class Rules:
    """The settings that are the same for every model."""

    task: Task
    metrics: dict[str, Metric]
    window: int
    holdout: Batch | None
    use_unlabeled: bool
    declared_classes: np.ndarray | None  # given by the caller, and passed to every model
    known_classes: np.ndarray | None  # read from the data, for models that require classes
    curriculum: Curriculum | None  # the stream's tasks, if forgetting is measured


class Contestant:
    """A model with its scores so far. In a parallel run, it is sent to a worker and back."""

    def __init__(self, name: str, model: Any, rules: Rules) -> None:
        self.name, self.model = name, model
        metrics = rules.metrics.values()
        self._needs_probabilities = any(metric.needs_probabilities for metric in metrics)
        self._needs_sample = any(metric.needs_sample for metric in metrics)
        self._quantiles = sorted({level for metric in metrics for level in metric.quantiles})
        self._coverages = sorted({level for metric in metrics for level in metric.coverages})
        self._task = rules.task
        self.tally = self._task.tally(SAMPLE_SIZE if self._needs_sample else 0)
        self._window: deque[Answer] = deque(maxlen=rules.window)
        self._is_frozen = self._has_learned = is_frozen(model)
        self._takes_weights = takes(model, "sample_weight")
        self._by_id: ById | None = None  # made for the first row whose label is late
        self._recorded_at, self._scored_by = array("q"), array("q")
        self.alarms = AlarmLog()
        self.alarms.note_start(model)
        self.task_accuracy: list[list[float]] = []
        self._curve: dict[str, array[float]] = {}
        self.seconds = {"learn_seconds": 0.0, "predict_seconds": 0.0}
        self.failures: dict[str, str] = {}

    def play(self, steps: list[Step], rules: Rules) -> "Contestant":
        for step in steps:
            try:
                self._play_step(step, rules)
            except Exception as error:
                error.add_note(f"Raised by the model {self.name!r} at row {step.n_samples_seen}.")
                raise
        return self

    def _play_step(self, step: Step, rules: Rules) -> None:
        if step.question:
            if isinstance(self.model, PreviousValue):
                self.model.start_from(np.array(step.question.y))
            answers, seconds = self._ask(step.question, step.previous_label, step.majority_label)
            self.seconds["predict_seconds"] += seconds
            self.tally.add(answers)
            self._window.extend(answers)
        if not self._is_frozen:
            self._teach(step, rules)
        if rules.curriculum:  # the last task is closed in finish, after all late labels
            self._close_tasks(rules.curriculum.ends[:-1], step.n_samples_seen, rules)
        if step.record:
            self._record(step.n_samples_seen, rules)

    def _teach(self, step: Step, rules: Rules) -> None:
        start = time.perf_counter()
        if step.observed and ById.suits(self.model):
            self._by_id = self._by_id or ById(self.model)
            self._by_id.observe(step.observed)
        if step.unlabeled and rules.use_unlabeled and hasattr(self.model, "partial_fit_unlabeled"):
            self.model.partial_fit_unlabeled(step.unlabeled.X)
        if step.lesson:
            self._learn(step.lesson, rules)
        self.seconds["learn_seconds"] += time.perf_counter() - start
        if step.lesson:
            self.alarms.listen(self.model, step.n_samples_seen)

    def _learn(self, lesson: Batch, rules: Rules) -> None:
        X, y = lesson.X, self._task.to_array(lesson.y)
        weighted = lesson.weights is not None and self._takes_weights
        weights = {"sample_weight": copy.copy(lesson.weights)} if weighted else {}
        if self._by_id is not None:
            classes = rules.declared_classes
            if classes is None and not self._by_id.wraps_ours:
                classes = rules.known_classes
            self._by_id.label(lesson, y, classes=None if self._has_learned else classes, **weights)
        elif self._has_learned or not self._task.has_classes:
            self.model.partial_fit(X, y, **weights)
        else:
            self._learn_first(X, y, weights, rules)
        self._has_learned = True

    def _close_tasks(self, ends: tuple[int, ...], n_samples_seen: int, rules: Rules) -> None:
        n_ended = bisect_right(ends, n_samples_seen) - len(self.task_accuracy)
        if n_ended > 0 and rules.curriculum and rules.holdout:
            can_answer = self._has_learned or self.tally.n_rows
            answers = self._ask(rules.holdout)[0] if can_answer else []
            self.task_accuracy += n_ended * [rules.curriculum.accuracies(answers)]

    def _ask(
        self, batch: Batch, previous_label: Any = None, majority_label: Any = None
    ) -> tuple[list[Answer], float]:
        task, n_rows = self._task, len(batch.y)
        start = time.perf_counter()
        guesses = np.asarray(to_host(self.model.predict(batch.X)))
        probabilities = self._probabilities(batch.X) or [None] * n_rows
        quantiles = self._predict_quantiles(batch.X) or [None] * n_rows
        intervals = self._predict_intervals(batch.X) or [None] * n_rows
        seconds = time.perf_counter() - start
        guessed = task.to_keys(guesses.reshape(n_rows, -1) if task.targets else guesses.ravel())
        truths = task.to_keys(task.to_array(batch.y))
        weights = [1] * n_rows if batch.weights is None else batch.weights.tolist()
        each = zip(truths, guessed, probabilities, weights, quantiles, intervals, strict=True)
        return [
            Answer(truth, guess, previous_label, chances, majority_label, *others)
            for truth, guess, chances, *others in each
        ], seconds

    def _probabilities(self, X: Any) -> Any:
        if not (self._needs_probabilities and hasattr(self.model, "predict_proba")):
            return None
        if self._task.targets:
            return list(np.array(to_host(multilabel_probabilities(self.model, X)), float))
        table = np.asarray(to_host(self.model.predict_proba(X)))
        return _by_key(label_keys(np.ravel(to_host(self.model.classes_))), table)

    def _predict_quantiles(self, X: Any) -> Any:
        if not (self._quantiles and hasattr(self.model, "predict_quantiles")):
            return None
        table = np.asarray(to_host(self.model.predict_quantiles(X, self._quantiles)))
        return _by_key(self._quantiles, np.moveaxis(table, -1, 1))

    def _predict_intervals(self, X: Any) -> Any:
        if not (self._coverages and hasattr(self.model, "predict_interval")):
            return None
        ends = [to_host(self.model.predict_interval(X, coverage=c)) for c in self._coverages]
        return _by_key(self._coverages, np.stack(ends, axis=1))

    def _learn_first(self, X: Any, y: np.ndarray, weights: dict[str, Any], rules: Rules) -> None:
        if rules.declared_classes is not None and takes(self.model, "classes"):
            self.model.partial_fit(X, y, classes=rules.declared_classes, **weights)
            return
        untouched = copy.deepcopy(self.model)
        try:
            self.model.partial_fit(X, y, **weights)
        except ValueError as error:
            if "classes must be passed" not in str(error):  # scikit-learn's wording
                raise
            classes = rules.known_classes
            if self._task.targets:
                classes = multilabel_classes(self.model, len(self._task.targets))
            if classes is None:
                raise ValueError(
                    f"The model {self.name!r} must be told every class before it learns, and an "
                    "iterable of batches cannot be read ahead. Pass classes=[...] to prequential."
                ) from error
            self.model = untouched
            self.model.partial_fit(X, y, classes=classes, **weights)

    def _record(self, n_samples_seen: int, rules: Rules) -> None:
        tallies = {"window": self._tally_of(self._window), "cumulative": self.tally}
        if rules.holdout:
            tallies["holdout"] = self._tally_of(self._ask(rules.holdout)[0])
        self._recorded_at.append(n_samples_seen)
        self._scored_by.append(self.tally.n_rows)
        for kind, tally in tallies.items():
            for name, metric in rules.metrics.items():
                if kind == "holdout" and metric.needs_order:
                    continue
                column = f"{kind}_{name}"
                self._curve.setdefault(column, array("d")).append(
                    self._score(column, metric, tally)
                )

    def _tally_of(self, answers: deque[Answer] | list[Answer]) -> Tally:
        return self._task.tally(len(answers) if self._needs_sample else 0, answers)

    def _score(self, column: str, metric: Metric, tally: Tally) -> float:
        """The metric, or NaN if it is undefined on these rows, as when a class is absent."""
        self.failures.pop(column, None)
        try:
            with warnings.catch_warnings(action="ignore"):
                return metric.compute(tally)
        except ValueError as error:
            self.failures[column] = str(error)
            return math.nan

    def finish(self, n_samples_seen: int, rules: Rules) -> dict[str, np.ndarray]:
        """Record a final point, after the last late labels are learned. Returns the curves."""
        if self._recorded_at and self._recorded_at[-1] == n_samples_seen:
            self._recorded_at.pop()
            self._scored_by.pop()
            for column in self._curve.values():
                column.pop()
        self._record(n_samples_seen, rules)
        if rules.curriculum:
            self._close_tasks(rules.curriculum.ends, n_samples_seen, rules)
        columns = {name: np.array(values) for name, values in self._curve.items()}
        return {"n_samples_seen": np.array(self._recorded_at), **columns}

    def window_starts(self, window: int) -> np.ndarray:
        """The stream's row at which each point's window starts. Windows count only scored rows."""
        scored = np.array(self._scored_by)
        return np.interp(scored - window, scored, self._recorded_at, left=0).round()

    def size_in_bytes(self) -> float:
        try:
            return len(pickle.dumps(self.model, pickle.HIGHEST_PROTOCOL))
        except Exception:  # a lambda in a pipeline, say, or a model that lives in C++ or Java
            return math.nan


def _by_key(keys: list[Any], table: np.ndarray) -> list[dict[Any, Any]]:
    return [dict(zip(keys, row, strict=True)) for row in table.tolist()]


def takes(model: Any, argument: str) -> bool:
    if is_frozen(model):  # it is never trained, so no argument is lost
        return True
    parameters = inspect.signature(model.partial_fit).parameters.values()
    return any(p.name == argument or p.kind is p.VAR_KEYWORD for p in parameters)
