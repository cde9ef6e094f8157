"""Turn a regressor's tally into scores: our own metrics, and any of scikit-learn's."""

import math
import re
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn import metrics
from sklearn.base import BaseEstimator, RegressorMixin

from ._metrics import (
    BY_CLASS,
    CLASS_METRICS,
    Metric,
    as_scorer,
    check_takes_weights,
    is_loss,
    name_metrics,
    one_number,
    weights_of,
)
from ._tally import Answer, ErrorTally, MultiTargetTally


def _mae(tally: ErrorTally) -> float:
    return tally.absolute_error / tally.weight


def _mse(tally: ErrorTally) -> float:
    return tally.squared_error / tally.weight


def _rmse(tally: ErrorTally) -> float:
    return math.sqrt(_mse(tally))


def _max_error(tally: ErrorTally) -> float:
    return math.nan if math.isnan(tally.absolute_error) else tally.largest_error


def _r2(tally: ErrorTally) -> float:
    if tally.n_rows < 2 or math.isnan(tally.squared_error):
        return math.nan
    if not tally.squared_deviation:  # a constant target, scored as scikit-learn does
        return float(not tally.squared_error)
    return 1 - tally.squared_error / tally.squared_deviation


def _pinball_loss(levels: tuple[float, ...], tally: ErrorTally) -> float:
    total = sum(tally.pinball_loss.get(level, math.nan) for level in levels)
    return total / len(levels) / tally.weight


def _coverage(level: float, tally: ErrorTally) -> float:
    return tally.covered.get(level, math.nan) / tally.weight


def _of_distribution(metric: str) -> Metric | None:
    """Read ``"pinball_loss"`` or ``"coverage"``, with or without a level in brackets."""
    if not (match := re.fullmatch(r"(pinball_loss|coverage)(?:\[(.*)\])?", metric)):
        return None
    name, level = match.groups()
    if level is not None and not (re.fullmatch(r"0?\.\d+", level) and float(level)):
        raise ValueError(f"The level in {metric!r} must be between 0 and 1, as in '{name}[0.9]'.")
    if name == "coverage":
        coverage = float(level or 0.9)
        return Metric(partial(_coverage, coverage), coverages=(coverage,))
    levels = (float(level),) if level else (0.05, 0.5, 0.95)
    return Metric(partial(_pinball_loss, levels), is_loss=True, quantiles=levels)


def _mean_over_targets(compute: Callable[[ErrorTally], float], tally: MultiTargetTally) -> float:
    return math.fsum(map(compute, tally.targets.values())) / len(tally.targets)


def _negated(compute: Callable[[ErrorTally], float], tally: ErrorTally) -> float:
    return -compute(tally)


_OWN_METRICS = {"mae": _mae, "rmse": _rmse, "r2": _r2}
_EXACT_LOSSES = {
    "mean_absolute_error": _mae,
    "mean_squared_error": _mse,
    "root_mean_squared_error": _rmse,
    "max_error": _max_error,
}


class _Replay(RegressorMixin, BaseEstimator):
    """Gives a scikit-learn scorer the answers that a model gave earlier; X is those answers."""

    def predict(self, X: list[Answer]) -> np.ndarray:
        return np.array([answer.guess for answer in X])


def _score_sample(scorer: Any, tally: ErrorTally) -> float:
    truths = np.array([answer.truth for answer in tally.sample])
    return one_number(scorer(_Replay(), tally.sample, truths, **weights_of(tally.sample)))


def _exact(metric: Any) -> Callable[[ErrorTally], float] | None:
    if isinstance(metric, str) and metric in _OWN_METRICS:
        return _OWN_METRICS[metric]
    for name, compute in _EXACT_LOSSES.items():
        if metric is getattr(metrics, name):
            return compute
        if metric == f"neg_{name}":
            return partial(_negated, compute)
    return _r2 if metric is metrics.r2_score else None


def _resolve(name: str, metric: Any, weighted: bool) -> Metric:
    if exact := _exact(metric):
        return Metric(exact, is_loss=is_loss(metric))
    if isinstance(metric, str) and (own := _of_distribution(metric)):
        return own
    own_names = [*_OWN_METRICS, "pinball_loss", "coverage"]
    cure = f"Use one of {own_names}, or a regression metric of scikit-learn's."
    if isinstance(metric, str) and metric in (*CLASS_METRICS, *BY_CLASS):
        raise ValueError(f"The metric {metric!r} scores classes, not a regressor. {cure}")
    compute = partial(_score_sample, as_scorer(metric, own_names))
    # Call it to see whether it takes real numbers. They are positive, to suit log-based metrics.
    trial = [Answer(row + 0.5, row + 0.75, None, None) for row in range(20)]
    try:
        with warnings.catch_warnings(action="ignore"):
            compute(ErrorTally(len(trial), trial))
    except (AttributeError, ValueError) as error:
        raise ValueError(
            f"The metric {name!r} does not suit a regressor ({str(error).rstrip('.')}). {cure}"
        ) from error
    if weighted:
        check_takes_weights(name, compute, ErrorTally, trial)
    return Metric(compute, needs_sample=True, is_loss=is_loss(metric))


def resolve_regression_metrics(
    given: Any, weighted: bool = False, several_targets: bool = False
) -> dict[str, Metric]:
    """Name each metric, and refuse one that is for classes."""
    resolved = {}
    for name, metric in name_metrics(given).items():
        resolved[name] = one = _resolve(name, metric, weighted)
        if several_targets:
            resolved[name] = one._replace(compute=partial(_mean_over_targets, one.compute))
    return resolved
