"""A ``partial_fit`` estimator behind river's interface. Importing this needs river."""

import copy
import warnings
from collections.abc import Iterator, Mapping
from typing import Any

import narwhals as nw
import numpy as np
from river.base import (
    Estimator,
    MiniBatchClassifier,
    MiniBatchRegressor,
    MultiLabelClassifier,
    MultiTargetRegressor,
)
from sklearn.base import clone
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import Pipeline
from sklearn.utils import InputTags, get_tags

from .._data.containers import as_rows, column_names
from .._data.labels import label_list, read_every_label, read_present_targets
from .._extras import import_extra
from ..datasets._targets import as_indicators, read_targets, target_names
from ._from_river import as_dicts
from ._kinds import can_predict, multilabel_classes, multilabel_probabilities, set_random_states


class _RiverAdapter(Estimator):
    """Matches river's features to the estimator's columns."""

    _answer_before_learning: Any
    _wants_dicts = False
    _is_vectorizer = False  # it takes nothing but lists of dicts, and has no fixed columns
    _adapts = False  # it matches columns by name, and learns new ones

    _example: Any  # an estimator's class, for river's checks to build an adapter with

    def __init__(
        self, estimator: Any, features: Any = None, targets: Any = None, seed: int | None = None
    ) -> None:
        if not hasattr(estimator, "partial_fit"):
            raise TypeError(f"{type(estimator).__name__} has no partial_fit, which river needs.")
        self.estimator, self.features, self.targets, self.seed = estimator, features, targets, seed
        self.estimator_ = copy.deepcopy(estimator)
        self._has_learned = can_predict(estimator)  # asking scikit-learn for each row is slow
        if seed is not None and not self._has_learned:  # river's tools seed a model by this name
            set_random_states(self.estimator_, seed)
        self._targets = () if isinstance(targets, str | None) else tuple(targets)
        fitted_names = getattr(estimator, "feature_names_in_", None)
        # An estimator that was fitted on a data frame must go on getting data frames.
        self._wants_frames = fitted_names is not None
        names = fitted_names if self._wants_frames else features
        self._names = None if names is None else dict.fromkeys(names)
        self._has_warned = False
        tags = _input_tags(estimator)
        fitted_on_arrays = not self._wants_frames and self._has_learned
        self._wants_dicts = tags.dict and not fitted_on_arrays
        self._is_vectorizer = tags.dict and not tags.two_d_array
        adapts = getattr(estimator, "column_changes", None) == "adapt"
        self._adapts = adapts and features is None and self._wants_dicts

    def clone(self, new_params: Any = None, include_attributes: bool = False) -> Any:
        """Make an unfitted clone, as river expects, even if the estimator was passed in fitted."""
        new_params = {"estimator": clone(self.estimator)} | (new_params or {})
        return super().clone(new_params, include_attributes)

    @classmethod
    def _unit_test_params(cls) -> Iterator[dict[str, Any]]:
        yield {"estimator": cls._example()}

    def _unit_test_skips(self) -> set[str]:
        # A gradient step on a batch is not a step on each row. river's own models skip this too.
        return {"check_learn_many_matches_learn_one"}

    def learn_one(self, x: dict[Any, Any], y: Any, w: float | None = None, **kwargs: Any) -> None:
        names = self._names_for(x, warn=True)
        if names or self._is_vectorizer:
            self._learn(self._row(x, names), [y], None if w is None else [w], names)
        elif hasattr(self.estimator_, "column_changes") and self._wants_dicts:
            # An empty first row cannot fix the features. river's forecasters start so, and then
            # add their lags one by one.
            self.estimator_.set_params(column_changes="adapt")
            self._adapts = True

    def learn_many(self, X: Any, y: Any, w: Any = None) -> None:
        names = self._names_for(column_names(X), warn=True)
        weights = None if w is None else np.broadcast_to(w, len(X))
        self._learn(self._table(X, names), y, weights, names)

    def predict_one(self, x: dict[Any, Any], **kwargs: Any) -> Any:
        if self._has_learned:
            guess = _listed(self._predict(self._row(x, self._names_for(x))))[0]
            return dict(zip(self._targets, guess, strict=True)) if self._targets else guess
        if self.targets is None:
            return self._answer_before_learning
        return {}  # which river's evaluator does not score

    def predict_many(self, X: Any) -> Any:
        guesses: Any = [self._answer_before_learning] * len(X)
        if self._has_learned:
            guesses = self._predict(self._table(X, self._names_for(column_names(X))))
            if self._targets:
                return _frame_like(X, guesses, self._targets)
        if hasattr(X, "iloc"):
            return import_extra("pandas", "predict_many").Series(guesses, index=X.index)
        if getattr(guesses, "dtype", None) == np.dtype(object):
            guesses = guesses.tolist()
        return nw.new_series("", guesses, backend=nw.get_native_namespace(X)).to_native()

    def _predict(self, X: Any) -> Any:
        guesses = self.estimator_.predict(X)
        if np.ndim(guesses) == 2 and guesses.shape[1] > 1 and not self._targets:
            raise ValueError(
                "The estimator came fitted on several targets. Name them, in the order of its "
                "columns, with to_river(estimator, targets=[...])."
            )
        return guesses

    def _partial_fit(self, X: Any, y: Any, targets: tuple[Any, ...], **options: Any) -> None:
        raise NotImplementedError

    def _learn(self, X: Any, y: Any, weights: Any, names: dict[Any, None]) -> None:
        targets = self._targets or target_names(y)
        if len(targets) < 2 and (self.targets is not None or _holds_dicts(y)):
            raise ValueError(
                "A dict of targets needs at least two. List them all with to_river(estimator, "
                "targets=[...]), or pass a single target by itself and leave targets out."
            )
        self._partial_fit(X, y, targets, **({} if weights is None else {"sample_weight": weights}))
        self._names, self._targets = names, targets
        # A batch whose weights are all zero may leave the estimator unfitted.
        self._has_learned = self._has_learned or weights is None or can_predict(self.estimator_)

    def _names_for(self, present: Any, warn: bool = False) -> dict[Any, None]:
        if self._is_vectorizer and self.features is None:
            return dict.fromkeys(present)
        if self._adapts:
            # The estimator needs at least one known column, so pass one even if it is missing.
            known = list(self._names or ())[:1]
            return dict.fromkeys([*known, *sorted(present, key=_name_order)])
        if self._names is None:
            # The order of a dict's keys means nothing to river, so it must not change the model;
            # but an estimator that came fitted on arrays knows its columns only by position.
            by_position = self._has_learned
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


class _ClassifierAdapter(_RiverAdapter):
    _answer_before_learning = None
    _example = MLPClassifier
    classes: Any = None

    def predict_proba_one(self, x: dict[Any, Any], **kwargs: Any) -> dict[Any, Any]:
        if not self._has_learned:
            return {}
        shares = self._probabilities(self._row(x, self._names_for(x)))[0].tolist()
        if self._targets:
            shares = [{False: 1 - share, True: share} for share in shares]
        return dict(zip(self._labels(), shares, strict=True))

    def predict_proba_many(self, X: Any) -> Any:
        if not self._has_learned:
            return _frame_like(X, np.empty((len(X), 0)), [])
        shares = self._probabilities(self._table(X, self._names_for(column_names(X))))
        return _frame_like(X, shares, self._labels())

    def _labels(self) -> Any:
        return self._targets or _listed(self.estimator_.classes_)

    def _predict(self, X: Any) -> Any:
        guesses = super()._predict(X)
        return guesses.astype(bool) if self._targets else guesses

    def _probabilities(self, X: Any) -> np.ndarray:
        if self._targets:
            return multilabel_probabilities(self.estimator_, X)
        shares = self.estimator_.predict_proba(X).astype(np.float64)
        return shares / shares.sum(axis=1, keepdims=True)  # river expects float64 precision

    def _partial_fit(self, X: Any, y: Any, targets: tuple[Any, ...], **options: Any) -> None:
        if targets:
            y = as_indicators(read_targets(y, targets, are_labels=True))
            options["classes"] = multilabel_classes(self.estimator_, len(targets))
        elif self.classes is not None:
            options["classes"] = read_every_label(self.classes, "classes")
        self.estimator_.partial_fit(X, y if targets else read_every_label(y), **options)


class _RegressorAdapter(_RiverAdapter):
    _answer_before_learning = 0.0  # as river's own regressors say
    _example = MLPRegressor

    def _partial_fit(self, X: Any, y: Any, targets: tuple[Any, ...], **options: Any) -> None:
        if targets:
            y = read_targets(y, targets)
        else:
            y, present = read_present_targets(y)
            if not present.all():
                raise ValueError(
                    f"Input y contains NaN or None, first in row {present.argmin()}. Leave those "
                    "rows out."
                )
        self.estimator_.partial_fit(X, y, **options)


# river's metrics and checks tell a model's kind from its base class, so each kind has a class.
class RiverClassifier(_ClassifierAdapter, MiniBatchClassifier):
    """What :func:`skdeepstream.compat.to_river` returns for a classifier."""

    def __init__(
        self, estimator: Any, classes: Any = None, features: Any = None, seed: int | None = None
    ) -> None:
        super().__init__(estimator, features, seed=seed)
        self.classes = classes

    @property
    def _multiclass(self) -> bool:
        return True


class RiverRegressor(_RegressorAdapter, MiniBatchRegressor):
    """What :func:`skdeepstream.compat.to_river` returns for a regressor."""


class RiverMultiLabelClassifier(_ClassifierAdapter, MultiLabelClassifier):
    """What :func:`skdeepstream.compat.to_river` returns for a classifier with ``targets``."""


class RiverMultiTargetRegressor(_RegressorAdapter, MultiTargetRegressor):
    """What :func:`skdeepstream.compat.to_river` returns for a regressor with ``targets``."""


def _holds_dicts(y: Any) -> bool:
    return isinstance(y, list) and any(isinstance(row, Mapping) for row in y)


def _frame_like(X: Any, table: np.ndarray, names: Any) -> Any:
    """The table as a frame of X's library."""
    if hasattr(X, "iloc"):
        pandas = import_extra("pandas", "A river mini-batch")
        return pandas.DataFrame(table, index=X.index, columns=list(names))
    # Only pandas has column names that are not strings. river's own models do the same.
    columns = dict(zip(map(str, names), table.T, strict=True))
    return nw.from_dict(columns, backend=nw.get_native_namespace(X)).to_native()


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
    # river uses Python's dates. ``tolist`` gives those, except for nanoseconds, which become ints.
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
