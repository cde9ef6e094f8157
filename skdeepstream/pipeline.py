"""A scikit-learn pipeline that can go on learning."""

import copy
import inspect
from collections.abc import Callable, KeysView, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn import get_config
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import MetadataRouter, process_routing
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from ._data.containers import as_rows, as_weights, count_rows, take_rows
from ._data.labels import read_classes

__all__ = ["StreamPipeline"]


class _Metadata(NamedTuple):
    """What one step gets with a batch, besides the rows and labels."""

    learn: dict[str, Any]
    transform: dict[str, Any]
    weights: np.ndarray | None  # the step does not learn the rows whose weight is zero


def _last_step_has(method: str) -> Callable[[Any], bool]:
    def check(pipeline: Any) -> bool:
        last = pipeline.steps[-1][1]
        return hasattr(last, method) or (method == "partial_fit" and _is_skipped(last))

    return check


class StreamPipeline(Pipeline):
    """A :class:`sklearn.pipeline.Pipeline` that also has ``partial_fit``.

    In ``partial_fit``, a step that has ``partial_fit`` is updated with each batch. Stateless steps
    and those wrapped in :class:`~sklearn.frozen.FrozenEstimator` are only applied. Any other step
    is fitted on the first batch, unless it is fitted already, and is then left alone.

    Parameters
    ----------
    steps : list of (str, estimator)
        The transformers, and last an estimator that has ``partial_fit``.
    transform_input : list of str, default=None
        As in ``Pipeline``; only ``fit`` uses it.
    memory : str or joblib.Memory, default=None
        As in ``Pipeline``; only ``fit`` uses it.
    verbose : bool, default=False
        As in ``Pipeline``; only ``fit`` uses it.

    Attributes
    ----------
    named_steps : Bunch
        The steps by name.
    classes_ : ndarray of shape (n_classes,)
        The last step's labels.
    n_features_in_ : int
        The number of columns that the first step takes.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if the first step was given any.

    Examples
    --------
    >>> from sklearn.feature_extraction.text import HashingVectorizer
    >>> from sklearn.linear_model import Perceptron
    >>> model = StreamPipeline([("hash", HashingVectorizer()), ("model", Perceptron())])
    >>> model = model.partial_fit(["cheap pills", "lunch today"], [1, 0], classes=[0, 1])
    >>> model.predict(["pills"])
    array([1])
    """

    steps: list[tuple[str, Any]]
    # The steps that have been through a batch, since not all transformers show that they are
    # fitted. A step that set_params has swapped in is not among them.
    _seen_steps: Sequence[Any] = ()
    _held_classes: Any = None  # declared with an all-zero-weight batch, and kept for the next one

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, **params: Any) -> Self:
        """Forget everything, then fit each step in turn.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            Whatever the first step takes.
        y : array-like of shape (n_samples,) or (n_samples, n_targets), default=None
            The labels or targets.
        sample_weight : array-like of shape (n_samples,), default=None
            Goes to the last step and to every other that takes it. With metadata routing
            enabled, it goes where it is requested.
        **params : dict
            As in ``Pipeline.fit``.

        Returns
        -------
        self
            The fitted pipeline.
        """
        if sample_weight is not None and get_config()["enable_metadata_routing"]:
            params["sample_weight"] = sample_weight
        elif sample_weight is not None:
            for name, step in self.steps:
                is_last = name == self.steps[-1][0]
                if not _is_skipped(step) and (is_last or _takes(step.fit, "sample_weight")):
                    params.setdefault(f"{name}__sample_weight", sample_weight)
        super().fit(X, y, **params)
        self._held_classes = None
        self._seen_steps = [step for _, step in self.steps[:-1]]
        return self

    @available_if(_last_step_has("partial_fit"))
    def partial_fit(
        self, X: Any, y: Any = None, classes: Any = None, sample_weight: Any = None, **params: Any
    ) -> Self:
        """Learn from one more batch. If a step raises an error, the earlier steps are restored.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            Whatever the first step takes.
        y : array-like of shape (n_samples,) or (n_samples, n_targets), default=None
            The labels or targets.
        classes : array-like of shape (n_classes,), default=None
            Goes to the last step. If every weight is zero, the batch is skipped, and the classes
            are passed with the next one.
        sample_weight : array-like of shape (n_samples,), default=None
            Goes to the last step and to every other that takes it. No transformer learns from a
            row of weight zero. With metadata routing enabled, it goes where it is requested.
        **params : dict
            Further metadata for the steps that request it. Needs metadata routing.

        Returns
        -------
        self
            The updated pipeline.
        """
        metadata = self._route(X, sample_weight, params)
        last = metadata[self.steps[-1][0]]
        classes = _joined_classes(self._held_classes, classes)
        if last.weights is not None and len(last.weights) and not last.weights.any():
            is_view = isinstance(classes, KeysView)  # of a dict, and cannot be copied
            self._held_classes = list(classes) if is_view else copy.deepcopy(classes)
            return self
        options = last.learn if classes is None else last.learn | {"classes": classes}
        self._learn(X, y, metadata, lambda step, X: step.partial_fit(X, y, **options))
        self._held_classes = None
        return self

    @available_if(_last_step_has("partial_fit_unlabeled"))
    def partial_fit_unlabeled(self, X: Any) -> Self:
        """Learn from rows that have no labels, if the last step can.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            Whatever the first step takes.

        Returns
        -------
        self
            The updated pipeline.
        """
        return self._learn(
            X, None, self._route(X, None, {}), lambda last, X: last.partial_fit_unlabeled(X)
        )

    @available_if(_last_step_has("predict_interval"))
    def predict_interval(self, X: Any, coverage: float = 0.9) -> np.ndarray:
        """Transform the rows, and ask the last step for an interval around each prediction.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            Whatever the first step takes.
        coverage : float, default=0.9
            The share of targets that should fall inside.

        Returns
        -------
        ndarray of shape (n_samples, 2) or (n_samples, n_targets, 2)
            The lower and upper ends.
        """
        return self.steps[-1][1].predict_interval(self._transformed(X), coverage=coverage)

    @available_if(_last_step_has("predict_quantiles"))
    def predict_quantiles(self, X: Any, quantiles: Any) -> np.ndarray:
        """Transform the rows, and ask the last step for quantiles of each row's target.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            Whatever the first step takes.
        quantiles : array-like of shape (n_quantiles,)
            The levels, each between 0 and 1.

        Returns
        -------
        ndarray of shape (n_samples, n_quantiles) or (n_samples, n_targets, n_quantiles)
            The quantiles.
        """
        return self.steps[-1][1].predict_quantiles(self._transformed(X), quantiles)

    def _transformed(self, X: Any) -> Any:
        check_is_fitted(self)
        for _, step in self.steps[:-1]:
            if not _is_skipped(step):
                X = step.transform(X)
        return X

    def reset(self) -> Self:
        """Replace every step but the frozen ones by an unfitted clone.

        Returns
        -------
        self
            The pipeline, unfitted.
        """
        self.steps = [(name, clone(step, safe=False)) for name, step in self.steps]
        self._seen_steps, self._held_classes = (), None
        return self

    def get_metadata_routing(self) -> MetadataRouter:
        """Get the routes of ``Pipeline``, and those of ``partial_fit``.

        Returns
        -------
        MetadataRouter
            Where each method's metadata goes.
        """
        router, steps = super().get_metadata_routing(), dict(self.steps)
        for name, route in router:
            if name in steps:
                if method := _learning_method(steps[name]):
                    route.mapping.add(caller="partial_fit", callee=method)
                if name != self.steps[-1][0]:
                    route.mapping.add(caller="partial_fit", callee="transform")
        return router

    def _route(self, X: Any, sample_weight: Any, params: dict[str, Any]) -> dict[str, _Metadata]:
        weights = _check_weights(sample_weight, X)
        routing = get_config()["enable_metadata_routing"]
        if params and not routing:
            raise TypeError(
                f"partial_fit got {sorted(params)}, which it can pass to the steps only after "
                "sklearn.set_config(enable_metadata_routing=True)."
            )
        if weights is None and not params:
            return {name: _Metadata({}, {}, None) for name, _ in self.steps}
        given = params if weights is None else params | {"sample_weight": weights}
        routed = process_routing(self, "partial_fit", **given) if routing else {}
        metadata = {}
        for name, step in self.steps:
            method = _learning_method(step)
            takes_weights = method is not None and (
                name == self.steps[-1][0] or _takes(getattr(step, method), "sample_weight")
            )
            requested = routed.get(name, {})
            learn = dict(requested.get(method, {}) if routing or not takes_weights else given)
            # A step that could take weights but has not requested them learns every row. A step
            # that cannot take weights does not get the rows of weight zero.
            own = learn.get("sample_weight", None if takes_weights else weights)
            transform = dict(requested.get("transform", {}))
            metadata[name] = _Metadata(learn, transform, _check_weights(own, X))
        return metadata

    def _learn(
        self, X: Any, y: Any, metadata: dict[str, _Metadata], teach: Callable[[Any, Any], Any]
    ) -> Self:
        *transformers, (_, last) = self.steps
        backups = []
        try:
            for name, step in transformers:
                if _is_skipped(step):
                    continue
                method = self._method_to_learn_with(step)
                if method is None:
                    X = step.transform(X, **metadata[name].transform)
                else:
                    backups.append((step, copy.deepcopy(step)))
                    X = _learn_and_transform(step, method, X, y, metadata[name])
            if not _is_skipped(last) and not isinstance(last, FrozenEstimator):
                teach(last, X)
        except BaseException:
            for step, backup in reversed(backups):  # in place: the caller may hold the step
                vars(step).clear()
                vars(step).update(vars(backup))
            raise
        self._seen_steps = [step for _, step in self.steps[:-1]]
        return self

    def _method_to_learn_with(self, step: Any) -> str | None:
        if not hasattr(step, "transform"):
            raise TypeError(f"Every step but the last must have transform, and {step!r} has none.")
        if (method := _learning_method(step)) != "fit":
            return method
        if any(step is seen for seen in self._seen_steps):
            return None
        # Fitting a stateless step only records the column names.
        return None if _holds_fitted_state(step) else "fit"


def _learning_method(step: Any) -> str | None:
    if _is_skipped(step) or isinstance(step, FrozenEstimator):  # it would forward partial_fit
        return None
    return "partial_fit" if hasattr(step, "partial_fit") else "fit"


def _learn_and_transform(step: Any, method: str, X: Any, y: Any, metadata: _Metadata) -> Any:
    learn, weights = getattr(step, method), metadata.weights
    if weights is not None and not weights.all():

        def weighted_rows(values: Any) -> Any:
            return take_rows(as_rows(values), np.flatnonzero(weights))

        options = {
            name: weighted_rows(value) if np.shape(value)[:1] == weights.shape else value
            for name, value in metadata.learn.items()
        }
        if weights.any():
            learn(weighted_rows(X), None if y is None else weighted_rows(y), **options)
    elif method == "fit" and hasattr(step, "fit_transform"):  # TargetEncoder cross-fits only here
        return step.fit_transform(X, y, **metadata.learn | metadata.transform)
    else:
        learn(X, y, **metadata.learn)
    return step.transform(X, **metadata.transform)


def _joined_classes(held: Any, classes: Any) -> Any:
    if held is None or classes is None:
        return classes if held is None else held
    several_outputs = any(np.ndim(each) for each in classes)
    return classes if several_outputs else read_classes(held, classes)


def _check_weights(sample_weight: Any, X: Any) -> np.ndarray | None:
    if sample_weight is None:
        return None
    weights, n_rows = as_weights(sample_weight), count_rows(as_rows(X))
    if weights.shape not in ((), (n_rows,)):
        raise ValueError(
            f"sample_weight has shape {weights.shape}; it needs one weight for each of the "
            f"{n_rows} rows."
        )
    return np.full(n_rows, weights)


def _is_skipped(step: Any) -> bool:
    return step is None or (isinstance(step, str) and step == "passthrough")


def _takes(method: Callable[..., Any], parameter: str) -> bool:
    return parameter in inspect.signature(method).parameters


def _holds_fitted_state(step: Any) -> bool:
    if isinstance(step, Pipeline):  # calls itself fitted whenever its last step is stateless
        inner = (part for _, part in step.steps if not isinstance(part, FrozenEstimator))
        return any(map(_holds_fitted_state, inner))
    if not hasattr(step, "__sklearn_tags__") or not get_tags(step).requires_fit:
        return False
    try:
        check_is_fitted(step)
    except NotFittedError:
        return False
    return True
