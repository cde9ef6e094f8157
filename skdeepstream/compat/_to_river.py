"""A ``partial_fit`` estimator behind river's interface. Importing this needs river."""

import copy
import warnings
from typing import Any

import narwhals as nw
import numpy as np
from river.base import Estimator, MiniBatchClassifier, MiniBatchRegressor
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import InputTags, get_tags

from .._data.containers import as_rows, column_names
from .._data.labels import label_list, read_every_label, read_present_targets
from .._extras import import_extra
from ._from_river import as_dicts
from ._kinds import can_predict


class _RiverAdapter(Estimator):
    """Matches river's features to the estimator's columns."""

    _answer_before_learning: Any
    _wants_dicts = False
    _is_vectorizer = False  # it takes nothing but lists of dicts, and has no fixed columns
    _adapts = False  # it matches columns by name, and learns new ones

    def __init__(self, estimator: Any, features: Any = None) -> None:
        if not hasattr(estimator, "partial_fit"):
            raise TypeError(f"{type(estimator).__name__} has no partial_fit, which river needs.")
        self.estimator = estimator
        self.features = features
        self.estimator_ = copy.deepcopy(estimator)
        fitted_names = getattr(estimator, "feature_names_in_", None)
        # An estimator that was fitted on a data frame must go on getting data frames.
        self._wants_frames = fitted_names is not None
        names = fitted_names if self._wants_frames else features
        self._names = None if names is None else dict.fromkeys(names)
        self._has_warned = False
        tags = _input_tags(estimator)
        fitted_on_arrays = not self._wants_frames and can_predict(estimator)
        self._wants_dicts = tags.dict and not fitted_on_arrays
        self._is_vectorizer = tags.dict and not tags.two_d_array
        adapts = getattr(estimator, "column_changes", None) == "adapt"
        self._adapts = adapts and features is None and self._wants_dicts

    def clone(self, new_params: Any = None, include_attributes: bool = False) -> Any:
        """Follow river: a clone has learned nothing, even if the estimator came fitted."""
        new_params = {"estimator": clone(self.estimator)} | (new_params or {})
        return super().clone(new_params, include_attributes)

    def learn_one(self, x: dict[Any, Any], y: Any, w: float | None = None) -> None:
        names = self._names_for(x, warn=True)
        self._learn(self._row(x, names), [y], None if w is None else [w], names)

    def learn_many(self, X: Any, y: Any, w: Any = None) -> None:
        names = self._names_for(column_names(X), warn=True)
        weights = None if w is None else np.broadcast_to(w, len(X))
        self._learn(self._table(X, names), y, weights, names)

    def predict_one(self, x: dict[Any, Any], **kwargs: Any) -> Any:
        if not self._can_predict():
            return self._answer_before_learning
        return _listed(self.estimator_.predict(self._row(x, self._names_for(x))))[0]

    def predict_many(self, X: Any) -> Any:
        guesses: Any = [self._answer_before_learning] * len(X)
        if self._can_predict():
            guesses = self.estimator_.predict(self._table(X, self._names_for(column_names(X))))
        if hasattr(X, "iloc"):
            return import_extra("pandas", "predict_many").Series(guesses, index=X.index)
        if getattr(guesses, "dtype", None) == np.dtype(object):
            guesses = guesses.tolist()
        return nw.new_series("", guesses, backend=nw.get_native_namespace(X)).to_native()

    def _can_predict(self) -> bool:
        raise NotImplementedError

    def _partial_fit(self, X: Any, y: Any, **options: Any) -> None:
        raise NotImplementedError

    def _learn(self, X: Any, y: Any, weights: Any, names: dict[Any, None]) -> None:
        self._partial_fit(X, y, **({} if weights is None else {"sample_weight": weights}))
        self._names = names

    def _names_for(self, present: Any, warn: bool = False) -> dict[Any, None]:
        if self._is_vectorizer and self.features is None:
            return dict.fromkeys(present)
        if self._adapts:
            return dict.fromkeys(sorted(present, key=_name_order))
        if self._names is None:
            # The order of a dict's keys means nothing to river, so it must not change the model;
            # but an estimator that came fitted on arrays knows its columns only by position.
            by_position = self._can_predict()
            return dict.fromkeys(present if by_position else sorted(present, key=_name_order))
        if warn and not self._has_warned:
            unknown = [name for name in present if name not in self._names]
            if unknown:
                self._has_warned = True
                warnings.warn(
                    f"Ignoring the new features {unknown[:5]}, and any that follow: the model's "
                    "columns are fixed. List them all with to_river(estimator, features=[...]), "
                    "or give the estimator column_changes='adapt'.",
                    stacklevel=3,
                )
        return self._names

    def _row(self, x: dict[Any, Any], names: dict[Any, None]) -> Any:
        if self._is_vectorizer:
            return [{name: x[name] for name in names if name in x}]
        if self._wants_dicts:
            return {str(name): x.get(name, np.nan) for name in names}
        values = [[x.get(name, np.nan) for name in names]]
        if self._wants_frames:
            return import_extra("pandas", "to_river").DataFrame(values, columns=list(names))
        return _as_numbers(values, names)

    def _table(self, X: Any, names: dict[Any, None]) -> Any:
        if self._is_vectorizer:
            return [self._row(row, names)[0] for row in as_dicts(as_rows(X))]
        if self._wants_dicts:
            frame = _with_columns(X, list(names))
            return frame.rename(columns=str) if hasattr(frame, "iloc") else frame
        pandas = import_extra("pandas", "A river mini-batch")
        if not isinstance(X, pandas.DataFrame):
            X = pandas.DataFrame({name: np.asarray(X[name]) for name in column_names(X) or ()})
        X = X.reindex(columns=list(names))
        if self._wants_frames:
            return X
        return _as_numbers(X.astype(object).where(X.notna(), np.nan).to_numpy(), names)


class RiverClassifier(_RiverAdapter, MiniBatchClassifier):
    """What :func:`skdeepstream.compat.to_river` returns for a classifier."""

    _answer_before_learning = None

    def __init__(self, estimator: Any, classes: Any = None, features: Any = None) -> None:
        super().__init__(estimator, features)
        self.classes = classes

    @property
    def _multiclass(self) -> bool:
        return True

    def predict_proba_one(self, x: dict[Any, Any], **kwargs: Any) -> dict[Any, float]:
        labels = self._labels()
        if not labels:
            return {}
        shares = self._probabilities(self._row(x, self._names_for(x)))[0]
        return dict(zip(labels, shares.tolist(), strict=True))

    def predict_proba_many(self, X: Any) -> Any:
        labels, shares = self._labels(), np.empty((len(X), 0))
        if labels:
            shares = self._probabilities(self._table(X, self._names_for(column_names(X))))
        if hasattr(X, "iloc"):
            pandas = import_extra("pandas", "predict_proba_many")
            return pandas.DataFrame(shares, index=X.index, columns=labels)
        # Only pandas has column names that are not strings. river's own models do the same.
        columns = dict(zip(map(str, labels), shares.T, strict=True))
        return nw.from_dict(columns, backend=nw.get_native_namespace(X)).to_native()

    def _labels(self) -> list[Any]:
        return _listed(getattr(self.estimator_, "classes_", ()))

    def _can_predict(self) -> bool:
        return bool(self._labels())

    def _probabilities(self, X: Any) -> np.ndarray:
        shares = self.estimator_.predict_proba(X).astype(np.float64)
        return shares / shares.sum(axis=1, keepdims=True)  # river expects float64 precision

    def _partial_fit(self, X: Any, y: Any, **options: Any) -> None:
        if self.classes is not None:
            options["classes"] = read_every_label(self.classes, "classes")
        self.estimator_.partial_fit(X, read_every_label(y), **options)


class RiverRegressor(_RiverAdapter, MiniBatchRegressor):
    """What :func:`skdeepstream.compat.to_river` returns for a regressor."""

    _answer_before_learning = 0.0  # as river's own regressors say

    def __init__(self, estimator: Any, features: Any = None) -> None:
        super().__init__(estimator, features)
        self._has_learned = can_predict(estimator)  # asking scikit-learn for each row is slow

    def _can_predict(self) -> bool:
        return self._has_learned

    def _partial_fit(self, X: Any, y: Any, **options: Any) -> None:
        targets, present = read_present_targets(y)
        if not present.all():
            raise ValueError(
                f"Input y contains NaN or None, first in row {present.argmin()}. Leave those "
                "rows out."
            )
        self.estimator_.partial_fit(X, targets, **options)
        # A batch of no weight may leave the estimator unfitted.
        self._has_learned = self._has_learned or not options or can_predict(self.estimator_)


def _input_tags(estimator: Any) -> InputTags:
    """What an estimator takes. A pipeline's own tags do not say what its first step does."""
    while isinstance(estimator, Pipeline):
        steps = (step for _, step in estimator.steps if not isinstance(step, str | None))
        estimator = next(steps, None)
    return get_tags(estimator).input_tags if hasattr(estimator, "__sklearn_tags__") else InputTags()


def _with_columns(X: Any, names: list[Any]) -> Any:
    """A frame of the same library with just these columns, empty where it lacks one."""
    if column_names(X) == names:
        return X
    if hasattr(X, "iloc"):
        return X.reindex(columns=names)
    frame = nw.from_native(as_rows(X), eager_only=True)
    absent = [nw.lit(None, nw.Float64).alias(name) for name in names if name not in frame.columns]
    return (frame.with_columns(absent) if absent else frame).select(names).to_native()


def _listed(labels: Any) -> list[Any]:
    labels = np.asarray(labels)
    # Days and microseconds become Python's dates, as river's streams have them; finer ones cannot.
    return label_list(labels) if labels.dtype.str.endswith("[ns]") else labels.tolist()


def _name_order(name: Any) -> tuple[bool, Any]:
    return (False, name) if isinstance(name, int) else (True, str(name))


def _as_numbers(values: Any, names: dict[Any, None]) -> np.ndarray:
    try:
        return np.array(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"The features {list(names)[:10]} must all be numbers ({error}). Encode the others "
            "first, for example with river.preprocessing.OneHotEncoder."
        ) from error
