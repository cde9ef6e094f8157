"""Wrappers that predict before any learning, as scikit-multiflow's own models do."""

import copy
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, RegressorMixin, clone
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if

from .._data.containers import as_rows, count_rows
from .._data.labels import plain_value
from ..datasets._targets import target_names
from ._kinds import can_predict, multilabel_classes


class _ColdStart(MetaEstimatorMixin, BaseEstimator):
    estimator: Any
    default: Any

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if hasattr(self.estimator, "__sklearn_tags__"):
            tags.input_tags = copy.copy(get_tags(self.estimator).input_tags)
        return tags

    def predict(self, X: Any) -> np.ndarray:
        """Predict each row's target.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_targets)
            The predictions; ``default`` before any learning.
        """
        learner = self._learner()
        if learner is None:
            return np.full(
                (count_rows(as_rows(X)), *np.shape(self.default)), plain_value(self.default)
            )
        return learner.predict(X)

    def reset(self) -> Self:
        """Forget what the copy has learned.

        Returns
        -------
        self
            The estimator, as it was built.
        """
        if hasattr(self, "estimator_"):
            del self.estimator_
        return self

    def _fit(self, X: Any, y: Any, **options: Any) -> Self:
        self.estimator_ = clone(self.estimator).fit(X, y, **_given(**options))
        return self

    def _partial_fit(self, X: Any, y: Any, **options: Any) -> Self:
        learner = self.estimator_ if hasattr(self, "estimator_") else copy.deepcopy(self.estimator)
        learner.partial_fit(X, y, **_given(**options))
        self.estimator_ = learner
        return self

    def _learner(self) -> Any:
        """The estimator that can predict, if there is one yet."""
        learner = getattr(self, "estimator_", self.estimator)
        return learner if can_predict(learner) else None


class ColdStartClassifier(ClassifierMixin, _ColdStart):
    """A classifier that predicts a default until it is fitted, and raises no error.

    scikit-multiflow's evaluators need this with ``pretrain_size=0``, and only then.

    Parameters
    ----------
    estimator : estimator
        A classifier with ``partial_fit``. A copy of it learns.
    default : label or list, default=0
        What to predict before any learning. scikit-multiflow's classifiers predict 0. For several
        labels a row, give one for each, such as ``[0, 0, 0]``.

    Attributes
    ----------
    estimator_ : estimator
        The copy that learns.
    classes_ : ndarray of shape (n_classes,)
        Its labels.

    Examples
    --------
    >>> from sklearn.naive_bayes import GaussianNB
    >>> ColdStartClassifier(GaussianNB()).predict([[1.0], [2.0]])
    array([0, 0])
    """

    def __init__(self, estimator: Any, *, default: Any = 0) -> None:
        self.estimator = estimator
        self.default = default

    @property
    def classes_(self) -> np.ndarray:
        """The labels learned so far."""
        return self.estimator_.classes_

    def fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Forget everything, then fit.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            Their labels.
        classes : array-like of shape (n_classes,), default=None
            Ignored; scikit-multiflow passes it.
        sample_weight : array-like of shape (n_samples,), default=None
            The rows' weights.

        Returns
        -------
        self
            The fitted classifier.
        """
        return self._fit(X, y, sample_weight=sample_weight)

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn from one more batch.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            Their labels.
        classes : array-like of shape (n_classes,), default=None
            Passed on. With several labels a row, it is replaced by what the estimator expects.
        sample_weight : array-like of shape (n_samples,), default=None
            The rows' weights.

        Returns
        -------
        self
            The updated classifier.
        """
        if classes is not None and (labels := target_names(y)):
            # scikit-multiflow lists the values, 0 and 1, where scikit-learn numbers the labels.
            classes = multilabel_classes(self.estimator, len(labels))
        return self._partial_fit(X, y, classes=classes, sample_weight=sample_weight)

    @available_if(lambda self: hasattr(self.estimator, "predict_proba"))
    def predict_proba(self, X: Any) -> np.ndarray:
        """Predict the probability of each class.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            The probabilities, in the order of ``classes_``. Before any learning it is one column of
            ones, or ``default`` in every row if that is a list.
        """
        learner = self._learner()
        if learner is None:
            row = self.default if np.ndim(self.default) else [1]
            return np.tile(np.array(row, float), (count_rows(as_rows(X)), 1))
        return learner.predict_proba(X)


class ColdStartRegressor(RegressorMixin, _ColdStart):
    """A regressor that predicts a default until it is fitted, and raises no error.

    scikit-multiflow's evaluators need this with ``pretrain_size=0``, and only then.

    Parameters
    ----------
    estimator : estimator
        A scikit-learn regressor with ``partial_fit``. A copy of it learns.
    default : float or list of float, default=0.0
        What to predict before any learning. scikit-multiflow's regressors predict 0. For several
        targets, give one for each.

    Attributes
    ----------
    estimator_ : estimator
        The copy that learns.

    Examples
    --------
    >>> from sklearn.linear_model import SGDRegressor
    >>> ColdStartRegressor(SGDRegressor(), default=20.0).predict([[1.0], [2.0]])
    array([20., 20.])
    """

    def __init__(self, estimator: Any, *, default: Any = 0.0) -> None:
        self.estimator = estimator
        self.default = default

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Forget everything, then fit.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            Their targets.
        sample_weight : array-like of shape (n_samples,), default=None
            The rows' weights.

        Returns
        -------
        self
            The fitted regressor.
        """
        return self._fit(X, y, sample_weight=sample_weight)

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from one more batch.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            Their targets.
        sample_weight : array-like of shape (n_samples,), default=None
            The rows' weights.

        Returns
        -------
        self
            The updated regressor.
        """
        return self._partial_fit(X, y, sample_weight=sample_weight)


def _given(**arguments: Any) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if value is not None}
