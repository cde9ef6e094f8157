"""The part of ``LateLabels`` that stands in for its estimator: answers, attributes and tags."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.metrics import accuracy_score
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if

from .._data.containers import to_host
from .._data.labels import read_every_label
from ..compat._kinds import can_predict, kind_of
from ._meta import MetaEstimator
from ._nowcast import shifted


def _estimator_has(name: str) -> Callable[["Wrapper"], bool]:
    return lambda self: hasattr(self._current_estimator(), name)


def _passed_on(name: str) -> Any:
    """A method that only reads, and exists if the estimator has it."""

    def method(self: "Wrapper", X: Any, *args: Any, **kwargs: Any) -> Any:
        return getattr(self._fitted_estimator(), name)(X, *args, **kwargs)

    method.__name__, method.__qualname__ = name, f"Wrapper.{name}"
    method.__doc__ = f"Call the estimator's ``{name}``. It changes nothing, and keeps no row."
    return available_if(_estimator_has(name))(method)


class Wrapper(MetaEstimator):
    """It answers with its copy of ``estimator`` or, until it has one, with ``estimator`` itself."""

    def _correction(self) -> tuple[int, float] | None:
        """The column of the default label in ``predict_proba``, and what to add to the log odds of
        the other classes. None if the estimator's probabilities need no correction."""
        raise NotImplementedError

    def predict(self, X: Any) -> np.ndarray:
        """Predict each row's label or target. It changes nothing, and keeps no row.

        Parameters
        ----------
        X : {array-like, sparse matrix, data frame, dict} of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        y : ndarray of shape (n_samples,) or (n_samples, n_targets)
            The estimator's predictions, or the most probable labels by :meth:`predict_proba`.
        """
        if self._correction() is None:
            return self._fitted_estimator().predict(X)
        return self.classes_[to_host(self.predict_proba(X)).argmax(axis=1)]

    @available_if(_estimator_has("predict_proba"))
    def predict_proba(self, X: Any) -> Any:
        """Predict the probability of each class. It changes nothing, and keeps no row.

        Parameters
        ----------
        X : {array-like, sparse matrix, data frame, dict} of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_classes)
            The estimator's probabilities. With a ``default``, those of this library's classifiers
            are corrected by the number of other labels that the latest rows have already got.
        """
        probabilities, correction = self._fitted_estimator().predict_proba(X), self._correction()
        return probabilities if correction is None else shifted(probabilities, *correction)

    @available_if(_estimator_has("predict_log_proba"))
    def predict_log_proba(self, X: Any) -> Any:
        """Predict the logarithm of the probability of each class.

        Parameters
        ----------
        X : {array-like, sparse matrix, data frame, dict} of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        log_probabilities : ndarray of shape (n_samples, n_classes)
            The logarithm of ``predict_proba(X)``.
        """
        if self._correction() is None:
            return self._fitted_estimator().predict_log_proba(X)
        return np.log(self.predict_proba(X))

    decision_function = _passed_on("decision_function")
    predict_quantiles = _passed_on("predict_quantiles")
    predict_interval = _passed_on("predict_interval")
    novelty = _passed_on("novelty")
    reconstruction_error = _passed_on("reconstruction_error")
    explain = _passed_on("explain")

    def score(self, X: Any, y: Any, **params: Any) -> float:
        """Give the estimator's score.

        Parameters
        ----------
        X : {array-like, sparse matrix, data frame, dict} of shape (n_samples, n_features)
            The rows.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            Their labels or targets.
        **params : dict
            For the estimator's ``score``, such as ``sample_weight``.

        Returns
        -------
        score : float
            The accuracy of a classifier, or the R² of a regressor.
        """
        if self._correction() is None:
            return self._fitted_estimator().score(X, y, **params)
        return float(accuracy_score(read_every_label(to_host(y)), self.predict(X), **params))

    def _current_estimator(self) -> Any:
        return self.__dict__.get("estimator_", self.estimator)

    def _fitted_estimator(self) -> Any:
        if "estimator_" not in self.__dict__ and not can_predict(self.estimator):
            raise NotFittedError(
                f"This {type(self).__name__} instance is not fitted yet. Call 'fit' or "
                "'partial_fit', or 'observe' and then 'label', before using it."
            )
        return self._current_estimator()

    def __getattr__(self, name: str) -> Any:
        """Pass on the estimator's fitted attributes."""
        is_fitted_attribute = name.endswith("_") and not name.startswith("_")
        if is_fitted_attribute and name != "estimator_" and "estimator" in self.__dict__:
            return getattr(self._fitted_estimator(), name)
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def __sklearn_is_fitted__(self) -> bool:
        estimator = self._current_estimator()
        # Ours are fitted from their first observed row on, but cannot answer until they learn.
        return can_predict(estimator) and getattr(estimator, "n_samples_seen_", 1) > 0

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if hasattr(self.estimator, "__sklearn_tags__"):
            tags = copy.deepcopy(get_tags(self.estimator))
            tags.transformer_tags = None
        tags.estimator_type = kind_of(self.estimator)
        return tags
