"""What every classifier shares: labels in, labels and probabilities out."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.metrics import accuracy_score

from .._data.classes import (
    Classes,
    check_unused_keys,
    read_labels,
    refuse_misspelt_keys,
    weigh_classes,
)
from .._data.labels import plain_value, read_every_label
from .._data.reading import read_weights, require_one_a_row, without_weightless
from .._data.targets import read_label_matrix
from .._kernels import Array, Backend
from .base import Estimator

_SMALLEST_PROBABILITY = np.array(1e-30, np.float32)


def _saved_key(label: Any) -> Any:
    """A key of ``class_weight`` as a builtin, or a date as an array of one."""
    key = plain_value(label)
    return np.array([key]) if isinstance(key, np.generic) else key


class Classifier(ClassifierMixin, Estimator):
    """A classifier whose model has ``probabilities(X)``, one column a class number."""

    _fitted_attributes = (*Estimator._fitted_attributes, "_classes", "classes_")

    class_weight: Any
    max_classes: int

    @property
    def _classes(self) -> Classes:
        self._fitted_model()
        return self.__dict__["_classes"]

    @_classes.setter
    def _classes(self, classes: Classes) -> None:
        if classes is not self.__dict__.get("_classes"):
            # The copy is for dask-ml's wrappers, which take fitted attributes from vars().
            self.__dict__.update(_classes=classes, classes_=classes.labels.copy())

    @property
    def classes_(self) -> np.ndarray:
        """The labels seen or declared so far, sorted."""
        return self._classes.labels.copy()

    @classes_.setter
    def classes_(self, labels: np.ndarray) -> None:
        # dask-ml's ParallelPostFit sets each fitted attribute to the value that it has.
        if labels is not self.__dict__.get("classes_"):
            raise AttributeError("classes_ cannot be set. Declare classes in partial_fit.")

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        state.pop("classes_", None)
        if isinstance(self.class_weight, Mapping):
            # As pairs, because skops mangles keys that are not strings: False comes back as True.
            state["_class_weight_pairs"] = [
                (_saved_key(key), plain_value(weight))
                for key, weight in state.pop("class_weight").items()
            ]
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "_classes" in state:
            self.__dict__["classes_"] = self.classes_
        if "_class_weight_pairs" in state:
            self.class_weight = {
                key[0] if isinstance(key, np.ndarray) else key: weight
                for key, weight in self.__dict__.pop("_class_weight_pairs")
            }

    def _read_targets(
        self, rows: Any, y: Any, sample_weight: Any, backend: Backend
    ) -> tuple[Any, np.ndarray, np.ndarray | None]:
        """Rows, labels and weights (a ``class_weight`` dict included), less the weightless rows."""
        labels = read_labels(y, backend)
        require_one_a_row(labels, rows)
        weights = read_weights(sample_weight, len(labels), backend)
        if self.class_weight is not None and isinstance(self.class_weight, Mapping):
            weights = weigh_classes(weights, labels, self.class_weight)
            refuse_misspelt_keys(self.class_weight, labels, self.__dict__.get("_classes"))
        return without_weightless(rows, labels, weights, backend)

    def _require_rows(self, labels: np.ndarray, y: Any) -> None:
        super()._require_rows(labels, y)
        if isinstance(self.class_weight, Mapping):
            check_unused_keys(self.class_weight, read_every_label(y))

    def _require_labels(self) -> None:
        if not len(self._classes):
            raise NotFittedError(
                f"This {type(self).__name__} has seen no label yet, only unlabelled rows. "
                "Call partial_fit(X, y) before predicting."
            )

    def _probabilities_by_number(self, model: Any, rows: Any) -> np.ndarray:
        """On the host."""
        return model.backend.download(model.probabilities(rows))

    def _sorted_probabilities(self, model: Any, rows: Any) -> np.ndarray:
        self._require_labels()
        probabilities = self._probabilities_by_number(model, rows).take(self._classes.numbers, 1)
        return np.maximum(probabilities, _SMALLEST_PROBABILITY)

    def _likeliest(self, probabilities: np.ndarray) -> np.ndarray:
        return self._classes.labels[probabilities.argmax(axis=1)]

    def predict(self, X: Any) -> np.ndarray:
        """Predict a label for each row.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows. NaN marks a missing value.

        Returns
        -------
        y : ndarray of shape (n_samples,) or (n_samples, n_labels)
            The most probable labels, always on the host. With several labels a row, each is 0 or 1.
        """
        probabilities, backend = self.predict_proba(X), self._model.backend
        return self._likeliest(
            backend.download(probabilities) if backend.owns(probabilities) else probabilities
        )

    def predict_proba(self, X: Any) -> Array:
        """Predict the probability of each class.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows. NaN marks a missing value.

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_classes)
            Float32, never exactly 0, in the order of ``classes_``. A CuPy array if ``X`` is one.
        """
        return self._map_rows(X, self._sorted_probabilities)

    def predict_log_proba(self, X: Any) -> Array:
        """Predict the logarithm of the probability of each class.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows. NaN marks a missing value.

        Returns
        -------
        log_probabilities : ndarray of shape (n_samples, n_classes)
            The logarithm of ``predict_proba(X)``.
        """
        return self._map_rows(X, lambda *block: np.log(self._sorted_probabilities(*block)))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Give the share of rows that are predicted correctly.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows.
        y : array-like of shape (n_samples,)
            Their true labels.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each row counts.

        Returns
        -------
        accuracy : float
            The weighted share of hits.
        """
        predicted = self.predict(X)
        backend = self._model.backend
        with backend.scope():
            weights = read_weights(sample_weight, len(predicted), backend)
            if predicted.ndim > 1:  # a row is a hit if all of its known labels are
                return float(
                    np.average(
                        ~(read_label_matrix(y) == 1 - predicted).any(axis=1), weights=weights
                    )
                )
            labels = read_labels(y, backend)
        return float(accuracy_score(labels, predicted, sample_weight=weights))
