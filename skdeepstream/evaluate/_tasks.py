"""All that differs between scoring classes and scoring numbers."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from .._data.labels import (
    label_array,
    label_keys,
    label_list,
    read_present_labels,
    read_present_targets,
    with_gaps,
)
from ..compat._kinds import kind_of
from ._baselines import Majority, PreviousLabel, PreviousValue, RunningMean
from ._tally import ErrorTally, LabelTally, Tally


class Task(NamedTuple):
    has_classes: bool
    default_metrics: tuple[str, ...]
    baselines: dict[str, Callable[[Any], Any]]
    tally: type[Tally]
    read: Callable[[Any], tuple[np.ndarray, np.ndarray]]  # the values there, and which rows
    to_list: Callable[[np.ndarray, np.ndarray], list[Any]]  # those two, with None in the gaps
    to_array: Callable[[list[Any]], np.ndarray]  # what a model learns from
    to_keys: Callable[[np.ndarray], list[Any]]  # what a tally takes


def _floats(values: np.ndarray) -> list[float]:
    return values.astype(np.float64).tolist()


def _target_list(targets: np.ndarray, present: np.ndarray) -> list[Any]:
    return with_gaps(targets.tolist(), present)


CLASSIFICATION = Task(
    has_classes=True,
    default_metrics=("accuracy", "balanced_accuracy", "kappa", "temporal_kappa"),
    baselines={"majority": Majority, "previous label": PreviousLabel},
    tally=LabelTally,
    read=read_present_labels,
    to_list=label_list,
    to_array=label_array,
    to_keys=label_keys,
)
REGRESSION = Task(
    has_classes=False,
    default_metrics=("mae", "rmse", "r2"),
    baselines={"running mean": RunningMean, "previous value": PreviousValue},
    tally=ErrorTally,
    read=read_present_targets,
    to_list=_target_list,
    to_array=np.array,
    to_keys=_floats,
)


def task_of(models: Mapping[str, Any]) -> Task:
    """A model that does not say what it is goes with the others; alone, it is a classifier."""
    name_of_kind = {kind_of(model): name for name, model in models.items()}
    if "regressor" not in name_of_kind:
        return CLASSIFICATION
    if "classifier" in name_of_kind:
        raise TypeError(
            f"The model {name_of_kind['classifier']!r} is a classifier and "
            f"{name_of_kind['regressor']!r} is a regressor, so they share no metric. Call "
            "prequential once for each kind."
        )
    return REGRESSION
