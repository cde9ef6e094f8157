"""river's classifiers and regressors behind scikit-learn's interface."""

import copy
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import ClassifierTags, RegressorTags, Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from .._data.containers import as_rows, check_same_length, column_names, is_arrow, is_missing
from .._data.labels import (
    label_array,
    label_list,
    read_classes,
    read_present_labels,
    read_present_targets,
)
from ..datasets._targets import read_targets, target_names
from ._kinds import kind_of


class FromRiver(BaseEstimator):
    """A river classifier, regressor or pipeline as a scikit-learn estimator of the same kind.

    :func:`~skdeepstream.evaluate.prequential` applies this wrapper automatically. Rows become
    dicts, keyed by a data frame's column names or else by position. Missing values, and the
    zeros of a sparse matrix, are left out. Texts and dicts are passed as they are. A ``y`` of
    several columns, for river's multi-output models, becomes dicts too, keyed by its column names
    or else by ``"y0"``, ``"y1"`` and so on.

    Parameters
    ----------
    model : river.base.Classifier or river.base.Regressor
        A copy of it learns.

    Attributes
    ----------
    model_ : river.base.Classifier or river.base.Regressor
        The copy that learns.
    classes_ : ndarray of shape (n_classes,)
        The labels that a classifier has met so far, sorted.
    """

    model_: Any
    classes_: np.ndarray
    _targets: tuple[Any, ...] = ()  # their names, if there are several

    def __init__(self, model: Any) -> None:
        self.model = model

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        tags.target_tags.required = True
        if self._has_classes():
            tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        else:
            tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        return tags

    def _has_classes(self) -> bool:
        return kind_of(self.model) != "regressor"

    def fit(self, X: Any, y: Any) -> Self:
        """Forget everything, then learn the rows in order.

        Parameters
        ----------
        X : {array-like, sparse matrix, data frame} of shape (n_samples, n_features)
            The rows.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            Their labels or targets.

        Returns
        -------
        self
            The fitted estimator.
        """
        fresh = FromRiver(self.model.clone()).partial_fit(X, y)
        self.__dict__.update(vars(fresh), model=self.model)
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """Call ``learn_one`` on each row.

        Parameters
        ----------
        X : {array-like, sparse matrix, data frame} of shape (n_samples, n_features)
            The rows.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            Their labels or targets.
        classes : array-like of shape (n_classes,), default=None
            Labels to add to ``classes_`` before they occur.

        Returns
        -------
        self
            The updated estimator.
        """
        has_classes, X = self._has_classes(), as_rows(X)
        if targets := self._targets or target_names(y):
            table = read_targets(y, targets, are_labels=has_classes)
            convert = bool if has_classes else float
            known = (_present(_keys(targets), row) for row in table.tolist())
            values = [{name: convert(value) for name, value in row.items()} for row in known]
            present, classes = ~np.isnan(table).all(axis=1), np.arange(len(targets))
        elif has_classes:
            labels, present = read_present_labels(y)
            values = label_list(labels)
            classes = read_classes(labels, classes, getattr(self, "classes_", None))
        else:
            numbers, present = read_present_targets(y)
            values = numbers.tolist()
        check_same_length(X, present)
        if not values or not present.all():
            raise ValueError("partial_fit needs at least one row, and a label for every row.")
        model = self.model_ if hasattr(self, "model_") else copy.deepcopy(self.model)
        for row, label in zip(as_dicts(X), values, strict=True):
            model.learn_one(row, label)
        self.model_, self._targets = model, targets
        if has_classes:
            self.classes_ = classes
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Call ``predict_one`` on each row.

        Parameters
        ----------
        X : {array-like, sparse matrix, data frame} of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_targets)
            The predictions; the first class, or zero, where the model gives no answer.
        """
        check_is_fitted(self)
        guesses = (self.model_.predict_one(row) for row in as_dicts(as_rows(X)))
        if self._targets:
            table = [
                [(guess or {}).get(key) or 0 for key in _keys(self._targets)] for guess in guesses
            ]
            return np.array(table, int if self._has_classes() else float)
        if not self._has_classes():
            return np.array([0.0 if guess is None else guess for guess in guesses], np.float64)
        return label_array([self.classes_[0] if guess is None else guess for guess in guesses])

    @available_if(_has_classes)
    def predict_proba(self, X: Any) -> np.ndarray:
        """Call ``predict_proba_one`` on each row.

        Parameters
        ----------
        X : {array-like, sparse matrix, data frame} of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            In the order of ``classes_``; equal shares where the model gives no answer.
        """
        check_is_fitted(self)
        classes = label_list(self.classes_)
        answers = (self.model_.predict_proba_one(row) for row in as_dicts(as_rows(X)))
        if self._targets:
            chances = ([answer.get(key) for key in _keys(self._targets)] for answer in answers)
            return np.array([[c.get(True, 0.0) if c else 0.5 for c in row] for row in chances])
        table = np.array(
            [[answer.get(label, 0.0) for label in classes] for answer in answers], float
        )
        table[table.sum(axis=1) == 0] = 1.0
        return table / table.sum(axis=1, keepdims=True)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Score the predictions, without learning.

        Parameters
        ----------
        X : {array-like, sparse matrix, data frame} of shape (n_samples, n_features)
            The rows.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            Their labels or targets.
        sample_weight : array-like of shape (n_samples,), default=None
            The rows' weights.

        Returns
        -------
        float
            A classifier's accuracy, or a regressor's R².
        """
        metric = accuracy_score if self._has_classes() else r2_score
        return metric(y, self.predict(X), sample_weight=sample_weight)


def _keys(targets: tuple[Any, ...]) -> list[Any]:
    """The targets' keys. An index gets a prefix, or river's chains would take it for a feature."""
    return [f"y{name}" if isinstance(name, int) else name for name in targets]


def as_dicts(X: Any) -> Iterator[Any]:
    if sparse.issparse(X):
        for start, stop in pairwise(X.indptr):
            yield _present(X.indices[start:stop].tolist(), X.data[start:stop].tolist())
        return
    names = column_names(X)
    if hasattr(X, "itertuples"):
        X = X.itertuples(index=False, name=None)
    elif hasattr(X, "iter_rows"):
        X = X.iter_rows()
    elif is_arrow(X):
        X = zip(*X.to_pydict().values(), strict=True)
    elif isinstance(X, np.ndarray):
        X = X.tolist()
    for row in X:
        yield row if isinstance(row, str | dict) else _present(names or range(len(row)), row)


def _present(names: Any, values: Any) -> dict[Any, Any]:
    return {name: value for name, value in zip(names, values, strict=True) if not is_missing(value)}
