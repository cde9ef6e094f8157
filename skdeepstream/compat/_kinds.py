"""Helpers that inspect and seed a model from scikit-learn, river or scikit-multiflow."""

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.multioutput import MultiOutputClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted


def river_steps(model: Any) -> list[Any]:
    """The steps of a river pipeline, in order; none for any other model."""
    steps = getattr(model, "steps", None)
    return list(steps.values()) if isinstance(steps, Mapping) else []


def kind_of(model: Any) -> str | None:
    """Either "classifier" or "regressor"; None for a model that does not say."""
    river = sys.modules.get("river.base")  # if it is not imported, the model is not river's
    if river and isinstance(model, river.Base):  # first: asking its ensembles for tags raises
        if steps := river_steps(model):
            return kind_of(steps[-1])  # an older river's pipeline does not say
        if isinstance(model, river.Regressor | river.MultiTargetRegressor):
            return "regressor"
        is_classifier = isinstance(model, river.Classifier | river.MultiLabelClassifier)
        return "classifier" if is_classifier else None
    if hasattr(model, "__sklearn_tags__"):
        kind = get_tags(model).estimator_type
    else:
        kind = getattr(model, "_estimator_type", None)  # scikit-multiflow's
    return kind if kind in ("classifier", "regressor") else None


def can_predict(model: Any) -> bool:
    if kind_of(model) != "regressor":
        classes = getattr(model, "classes_", None)
        return classes is not None and len(classes) > 0
    if not (hasattr(model, "__sklearn_tags__") and hasattr(model, "fit")):
        return False
    try:
        check_is_fitted(model)
    except NotFittedError:
        return False
    return True


def is_frozen(model: Any) -> bool:
    """Whether it only predicts: a snapshot, a FrozenEstimator, or a pipeline ending in one."""
    if isinstance(model, Pipeline):
        return is_frozen(model.steps[-1][1])
    return isinstance(model, FrozenEstimator) or getattr(model, "_is_snapshot", False)


def multilabel_classes(model: Any, n_labels: int) -> Any:
    """The ``classes`` with which this model's ``partial_fit`` takes several 0/1 labels a row."""
    while isinstance(model, Pipeline):
        model = model.steps[-1][1]
    if isinstance(model, MultiOutputClassifier):
        return [np.arange(2)] * n_labels
    return np.arange(n_labels)


def multilabel_probabilities(model: Any, X: Any) -> np.ndarray:
    """Each label's chance of being 1. ``MultiOutputClassifier`` gives a table for each label."""
    tables = model.predict_proba(X)
    return np.column_stack([t[:, -1] for t in tables]) if isinstance(tables, list) else tables


def set_random_states(model: Any, seed: int) -> None:
    """Set every ``random_state`` in a model, also those of a pipeline's steps."""
    names = model.get_params() if hasattr(model, "get_params") else ()
    if changes := {name: seed for name in names if name.rpartition("__")[2] == "random_state"}:
        model.set_params(**changes)
