"""The baselines, which use no features and which any model should beat."""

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
    """Predicts the most common label so far. A tie goes to the label that came first."""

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
    """Repeats the last target that has arrived; of several targets, the last known of each."""

    def __init__(self, first_guess: Any) -> None:
        self._guess = np.asarray(np.nan if first_guess is None else first_guess, float)

    def start_from(self, y: np.ndarray) -> None:
        """Start from the first target, since a guess of zero could be arbitrarily far off."""
        if np.isnan(self._guess).any():
            self._guess = np.where(np.isnan(self._guess), _first_known(y), self._guess)

    def partial_fit(self, X: Any, y: np.ndarray, sample_weight: Any = None) -> None:
        last = _first_known(y[::-1])
        self._guess = np.where(np.isnan(last), self._guess, last)

    def predict(self, X: Any) -> np.ndarray:
        return np.full((count_rows(X), *self._guess.shape), self._guess)


class RunningMean(PreviousValue):
    """Predicts the mean of the targets that have arrived."""

    _weight: Any = 0.0
    _origin: Any = 0.0
    _total: Any = 0.0  # the sum of target - origin, which stays precise under a large offset

    def partial_fit(self, X: Any, y: np.ndarray, sample_weight: Any = None) -> None:
        known = ~np.isnan(y)
        weights = known if sample_weight is None else (known.T * sample_weight).T
        if not np.all(self._weight):
            self._origin = np.where(self._weight, self._origin, _first_known(y))
        self._weight = self._weight + weights.sum(axis=0)
        self._total = self._total + np.where(known, weights * (y - self._origin), 0).sum(axis=0)
        mean = self._origin + self._total / np.where(self._weight, self._weight, 1)
        self._guess = np.where(self._weight, mean, self._guess)


class MajorityOfEachLabel(RunningMean):
    """For several 0/1 labels: predicts those that were 1 in most rows so far."""

    def predict_proba(self, X: Any) -> np.ndarray:
        return super().predict(X)

    def predict(self, X: Any) -> np.ndarray:
        return self.predict_proba(X) > 0.5


def _first_known(y: np.ndarray) -> np.ndarray:
    """Each target's first value that is not NaN, if it has one."""
    return y[0] if y.ndim == 1 else y[np.isnan(y).argmin(axis=0), np.arange(y.shape[1])]
