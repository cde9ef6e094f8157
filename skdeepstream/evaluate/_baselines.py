"""The guesses that need no features, and that any model has to beat."""

from typing import Any

import numpy as np

from .._data.containers import count_rows
from .._data.labels import label_array, label_list


class PreviousLabel:
    """Repeats the last label that has arrived."""

    def __init__(self, first_guess: Any) -> None:
        self._guess = first_guess

    def partial_fit(self, X: Any, y: np.ndarray, sample_weight: Any = None) -> None:
        self._guess = y[-1]

    def predict(self, X: Any) -> np.ndarray:
        return np.full(count_rows(X), self._guess)


class Majority:
    """Predicts the commonest label so far; of equals, the one that came first."""

    def __init__(self, first_guess: Any) -> None:
        self._prior = {first_guess: 1.0}
        self._counts: dict[Any, float] = {}

    @property
    def classes_(self) -> np.ndarray:
        return label_array(list(self._counts or self._prior))

    @property
    def guess(self) -> Any:
        counts = self._counts or self._prior
        return max(counts, key=counts.__getitem__)

    def partial_fit(self, X: Any, y: np.ndarray, sample_weight: Any = None) -> None:
        self.count(label_list(y), sample_weight)

    def count(self, labels: list[Any], weights: np.ndarray | None) -> None:
        each = [1.0] * len(labels) if weights is None else weights.tolist()
        for label, weight in zip(labels, each, strict=True):
            self._counts[label] = self._counts.get(label, 0) + weight

    def predict(self, X: Any) -> np.ndarray:
        return np.full(count_rows(X), self.guess)

    def predict_proba(self, X: Any) -> np.ndarray:
        counts = np.array(list((self._counts or self._prior).values()))
        return np.tile(counts / counts.sum(), (count_rows(X), 1))


class PreviousValue:
    """Repeats the last target that has arrived."""

    def __init__(self, first_guess: float | None) -> None:
        self._guess = first_guess

    def start_from(self, target: float) -> None:
        """Have an answer before any target arrives; zero would lose by the targets' offset."""
        if self._guess is None:
            self._guess = target

    def partial_fit(self, X: Any, y: np.ndarray, sample_weight: Any = None) -> None:
        self._guess = y[-1]

    def predict(self, X: Any) -> np.ndarray:
        return np.full(count_rows(X), self._guess)


class RunningMean(PreviousValue):
    """Predicts the mean of the targets that have arrived."""

    _weight = 0.0
    _origin = 0.0
    _total = 0.0  # of the distances from the origin, which a large offset does not round

    def partial_fit(self, X: Any, y: np.ndarray, sample_weight: Any = None) -> None:
        weights = np.ones(len(y)) if sample_weight is None else sample_weight
        if not self._weight:
            self._origin = y[0]
        self._weight += weights.sum()
        self._total += (weights * (y - self._origin)).sum()
        self._guess = self._origin + self._total / self._weight
