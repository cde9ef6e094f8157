"""All that differs between scoring classes, numbers, and several of either."""

from collections.abc import Callable, Mapping
from functools import partial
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
from ..datasets._targets import as_indicators, read_targets
from ._baselines import Majority, MajorityOfEachLabel, PreviousLabel, PreviousValue, RunningMean
from ._metrics import Metric, resolve_class_metrics
from ._multilabel_metrics import resolve_multilabel_metrics
from ._regression_metrics import resolve_regression_metrics
from ._tally import ErrorTally, LabelTally, MultiLabelTally, MultiTargetTally, Tally


class Task(NamedTuple):
    has_classes: bool
    default_metrics: tuple[str, ...]
    baselines: dict[str, Callable[[Any], Any]]
    tally: type[Tally]
    read: Callable[[Any], tuple[np.ndarray, np.ndarray]]  # the known targets, and their row mask
    to_list: Callable[[np.ndarray, np.ndarray], list[Any]]  # from those, a list with None for gaps
    to_array: Callable[[list[Any]], np.ndarray]  # what a model learns from
    to_keys: Callable[[np.ndarray], list[Any]]  # what a tally takes
    targets: tuple[Any, ...] = ()  # their names or positions, if a row has several

    @property
    def is_one_label(self) -> bool:
        return self.has_classes and not self.targets

    def with_targets(self, targets: tuple[Any, ...]) -> "Task":
        """The task for rows that have these targets; with none, the task as it is."""
        if not targets:
            return self
        read = partial(_read_several, targets, self.has_classes)
        return (MULTILABEL if self.has_classes else MULTITARGET)._replace(
            read=read, targets=targets
        )

    def resolve_metrics(self, given: Any, classes: Any, weighted: bool) -> dict[str, Metric]:
        given = self.default_metrics if given is None else given
        if not self.has_classes:
            return resolve_regression_metrics(given, weighted, bool(self.targets))
        if self.targets:
            return resolve_multilabel_metrics(given, len(self.targets), weighted)
        return resolve_class_metrics(given, classes, weighted)

    def first_guess(self, fitted_model: Any) -> Any:
        """What the baselines answer before any label has arrived."""
        if self.is_one_label and fitted_model is not None:
            return fitted_model.classes_[0]
        return np.zeros(len(self.targets)) if self.has_classes and self.targets else None


def _read_several(targets: Any, are_labels: bool, y: Any) -> tuple[np.ndarray, np.ndarray]:
    table = read_targets(y, targets, are_labels)
    present = ~np.isnan(table).all(axis=1)
    return table[present], present


def _label_table(rows: list[Any]) -> np.ndarray:
    return as_indicators(np.array(rows))


def _float_rows(table: np.ndarray) -> list[np.ndarray]:
    return list(table.astype(np.float64))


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
MULTITARGET = REGRESSION._replace(tally=MultiTargetTally)
MULTILABEL = MULTITARGET._replace(
    has_classes=True,
    default_metrics=("hamming_loss", "f1_macro", "average_precision"),
    baselines={"majority": MajorityOfEachLabel, "previous label": PreviousValue},
    tally=MultiLabelTally,
    to_array=_label_table,
    to_keys=_float_rows,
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
