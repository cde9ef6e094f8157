"""Read the metrics asked for, and turn a classifier's tally into scores."""

import inspect
import math
import warnings
from collections.abc import Callable, Mapping
from functools import partial
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import get_scorer, get_scorer_names, log_loss, make_scorer
from sklearn.utils.metaestimators import available_if

from .._data.labels import label_array, label_keys
from ._tally import Answer, LabelTally, Tally

REGRESSION_LOSSES = ("mae", "rmse", "pinball_loss")


class Metric(NamedTuple):
    compute: Callable[[Any], float]  # takes a tally, and returns the score
    needs_probabilities: bool = False
    needs_sample: bool = False
    needs_order: bool = False  # so it cannot be computed on a held-out set
    is_loss: bool = False
    quantiles: tuple[float, ...] = ()  # the levels to ask predict_quantiles for
    coverages: tuple[float, ...] = ()  # the coverages to ask predict_interval for

    @property
    def sign(self) -> float:
        """1 if more is better, and -1 if less is. NaN for a coverage, which can err both ways."""
        return math.nan if self.coverages else -1 if self.is_loss else 1


def _accuracy(tally: LabelTally) -> float:
    return math.fsum(map(tally.hits, tally.truths)) / math.fsum(tally.truths.values())


def _error(tally: LabelTally) -> float:
    return 1 - _accuracy(tally)


def _balanced_accuracy(tally: LabelTally) -> float:
    return math.fsum(_recall(label, tally) for label in tally.truths) / len(tally.truths)


def _gain_over(accuracy: float, baseline: float) -> float:
    return (accuracy - baseline) / (1 - baseline) if baseline < 1 else math.nan


def _kappa(tally: LabelTally) -> float:
    chance = sum(n * tally.guesses.get(label, 0) for label, n in tally.truths.items())
    return _gain_over(_accuracy(tally), chance / (tally.weight * tally.weight))


def _temporal_kappa(tally: LabelTally) -> float:
    return _gain_over(_accuracy(tally), tally.previous_label_hits / tally.weight)


def _kappa_m(tally: LabelTally) -> float:
    return _gain_over(_accuracy(tally), tally.majority_hits / tally.weight)


def _share(part: float, whole: float) -> float:
    return part / whole if whole else math.nan


def _recall(label: Any, tally: LabelTally) -> float:
    return _share(tally.hits(label), tally.truths.get(label, 0))


def _precision(label: Any, tally: LabelTally) -> float:
    return _share(tally.hits(label), tally.guesses.get(label, 0))


def _f1(label: Any, tally: LabelTally) -> float:
    return _share(2 * tally.hits(label), tally.truths.get(label, 0) + tally.guesses.get(label, 0))


def _log_loss(tally: LabelTally) -> float:
    return tally.total_log_loss / tally.weight


CLASS_METRICS = {
    "accuracy": Metric(_accuracy),
    "error": Metric(_error),
    "hamming_loss": Metric(_error),  # with one label a row, the two are equal
    "balanced_accuracy": Metric(_balanced_accuracy),
    "kappa": Metric(_kappa),
    "temporal_kappa": Metric(_temporal_kappa, needs_order=True),
    "kappa_m": Metric(_kappa_m, needs_order=True),
    "log_loss": Metric(_log_loss, needs_probabilities=True),
}
BY_CLASS = {"precision_by_class": _precision, "recall_by_class": _recall, "f1_by_class": _f1}


class _Replay(ClassifierMixin, BaseEstimator):
    """Gives a scikit-learn scorer the answers that a model gave earlier; X is those answers."""

    def __init__(self, classes: list[Any]) -> None:
        self.classes = classes
        self.classes_ = label_array(classes)
        self.asked_for_probabilities = False

    def predict(self, X: list[Answer]) -> np.ndarray:
        return self.as_array([answer.guess for answer in X])

    def as_array(self, labels: list[Any]) -> np.ndarray:
        """Labels in the classes' dtype. Older NumPy hashes a date differently in each unit."""
        return label_array([*self.classes, *labels])[len(self.classes) :]

    def _note_request(self) -> bool:
        # Noted on look-up, because a scorer may refuse the labels before it makes the call.
        self.asked_for_probabilities = True
        return True

    @available_if(_note_request)
    def predict_proba(self, X: list[Answer]) -> np.ndarray:
        rows = [answer.probabilities or {} for answer in X]
        table = np.array([[row.get(label, 0.0) for label in self.classes] for row in rows])
        return table / table.sum(axis=1, keepdims=True)  # float32 rows only nearly sum to one


class _NotOneNumber(TypeError):
    pass


def one_number(score: Any) -> float:
    if isinstance(score, Real) or getattr(score, "shape", None) == ():
        return float(score)
    raise _NotOneNumber(
        f"A metric must return one number, but this one returns a {type(score).__name__}. For a "
        f"score by class, use one of {list(BY_CLASS)}, or pass a dict with a metric for each."
    )


def weights_of(answers: list[Answer]) -> dict[str, np.ndarray]:
    """A scorer's ``sample_weight``, left out where it would change nothing."""
    weights = np.array([answer.weight for answer in answers])
    return {} if (weights == 1).all() else {"sample_weight": weights}


def check_takes_weights(
    name: str, compute: Callable[[Any], float], tally: type[Tally], answers: list[Answer]
) -> None:
    try:
        with warnings.catch_warnings(action="ignore"):
            compute(tally(len(answers), [answer._replace(weight=2) for answer in answers]))
    except TypeError as error:
        raise TypeError(
            f"The metric {name!r} takes no sample_weight. Give it that argument, or leave it out."
        ) from error
    except ValueError:  # it refused the dummy answers, so it had accepted the weights
        pass


class _ScorerMetric:
    """Runs a scikit-learn scorer on a tally.

    A scorer that takes weights and needs no probabilities gets the confusion matrix as weighted
    rows, which is exact. Any other gets the tally's sample of rows.
    """

    def __init__(self, scorer: Any) -> None:
        self._scorer = scorer
        replay = _Replay([0, 1])
        # Call it on dummy labels to find out what it needs. It may refuse them, which is fine.
        trial = (replay, _perfect_answers([0, 1]), np.array([0, 1]))
        with warnings.catch_warnings(action="ignore"):
            self.needs_sample = isinstance(
                _try(scorer, *trial, sample_weight=np.ones(2)), TypeError
            )
            if self.needs_sample:
                _try(scorer, *trial)
        self.needs_probabilities = replay.asked_for_probabilities
        self.needs_sample |= self.needs_probabilities

    def __call__(self, tally: LabelTally) -> float:
        if self.needs_probabilities and math.isnan(tally.total_log_loss):
            return math.nan
        if self.needs_sample:
            answers, weights = tally.sample, weights_of(tally.sample)
        else:
            answers = [Answer(truth, guess, None, None) for truth, guess in tally.confusion]
            weights = {"sample_weight": np.array(list(tally.confusion.values()))}
        classes = {label for pair in tally.confusion for label in pair}
        classes.update(answers[-1].probabilities or ())
        replay = _Replay(sorted(classes))
        truths = replay.as_array([answer.truth for answer in answers])
        return one_number(self._scorer(replay, answers, truths, **weights))


def _try(scorer: Any, *arguments: Any, **weights: Any) -> Exception | None:
    """Call a scorer, and return the exception that it raises, or None.

    A scorer that returns several values is refused at once.
    """
    try:
        one_number(scorer(*arguments, **weights))
    except _NotOneNumber:
        raise
    except Exception as error:
        return error
    return None


def _perfect_answers(classes: list[Any]) -> list[Answer]:
    return [Answer(label, label, None, {label: 1.0}) for label in classes]


def as_scorer(metric: Any, own_names: list[str]) -> Any:
    """A scikit-learn scorer, from its name, a metric function or the scorer itself."""
    if isinstance(metric, str):
        if metric not in get_scorer_names():
            raise ValueError(
                f"Unknown metric {metric!r}. Use one of {own_names}, a name from "
                "sklearn.metrics.get_scorer_names(), or a function of (y_true, y_pred)."
            )
        return get_scorer(metric)
    if not callable(metric):
        raise TypeError(f"A metric must be a name, a function or a scorer, got {metric!r}.")
    arguments = list(inspect.signature(metric).parameters)
    if arguments[:1] == ["estimator"]:
        return metric
    if {"y_score", "y_prob", "y_proba"}.intersection(arguments[1:2]):
        return make_scorer(metric, response_method="predict_proba")
    # Wrapped, or scikit-learn 1.6 sees the default pos_label and refuses text labels.
    return make_scorer(lambda *labels, **weights: one_number(metric(*labels, **weights)))


def _resolve(metric: Any) -> Metric:
    if metric is log_loss:
        metric = "log_loss"
    if isinstance(metric, str) and metric in CLASS_METRICS:
        return CLASS_METRICS[metric]
    if is_for_regressors(metric):
        raise ValueError(
            f"The metric {metric!r} is for regressors, and no model says that it is one, as "
            f"scikit-learn's RegressorMixin does. For classifiers, use {list(CLASS_METRICS)}."
        )
    compute = _ScorerMetric(as_scorer(metric, [*CLASS_METRICS, *BY_CLASS]))
    return Metric(compute, compute.needs_probabilities, compute.needs_sample)


def name_metrics(metrics: Any) -> Mapping[str, Any]:
    if not isinstance(metrics, Mapping):
        listed = [metrics] if isinstance(metrics, str) or callable(metrics) else list(metrics)
        metrics = {_name_of(metric): metric for metric in listed}
        if len(metrics) < len(listed):
            raise ValueError("Two metrics have the same name; pass a dict of name: metric.")
    if not metrics:
        raise ValueError("metrics is empty; name at least one, or pass None for the usual ones.")
    return metrics


def _for_each_class(name: str, metric: str, classes: np.ndarray | None) -> dict[str, Metric]:
    if classes is None:
        raise ValueError(
            f"The metric {metric!r} gives a score for each class, so it needs them beforehand. "
            "Pass classes=[...] to prequential."
        )
    return {
        f"{name.removesuffix('_by_class')}[{label}]": Metric(partial(BY_CLASS[metric], key))
        for label, key in zip(classes, label_keys(classes), strict=True)
    }


def resolve_class_metrics(
    metrics: Any, classes: np.ndarray | None, weighted: bool = False
) -> dict[str, Metric]:
    """Name each metric and, if the classes are known, refuse one that does not suit them."""
    resolved: dict[str, Metric] = {}
    for name, metric in name_metrics(metrics).items():
        if isinstance(metric, str) and metric in BY_CLASS:
            resolved |= _for_each_class(name, metric, classes)
            continue
        resolved[name] = _resolve(metric)._replace(is_loss=is_loss(metric))
        if weighted:
            check_takes_weights(name, resolved[name].compute, LabelTally, _perfect_answers([0, 1]))
    if classes is not None and len(classes) > 1:
        answers = _perfect_answers(label_keys(classes))
        tally = LabelTally(len(answers), answers)
        for name, metric in resolved.items():
            try:
                with warnings.catch_warnings(action="ignore"):
                    metric.compute(tally)
            except ValueError as error:
                raise ValueError(
                    f"The metric {name!r} does not suit these labels: {error}"
                ) from error
    return resolved


def _name_of(metric: Any) -> str:
    if isinstance(metric, str):
        return metric
    return getattr(getattr(metric, "func", metric), "__name__", repr(metric))


def is_for_regressors(metric: Any) -> bool:
    return isinstance(metric, str) and metric.partition("[")[0] in (*REGRESSION_LOSSES, "coverage")


def is_loss(metric: Any) -> bool:
    """Whether less is better. scikit-learn's scorers and their names have the sign built in."""
    if isinstance(metric, str):
        return metric.partition("[")[0] in ("error", "log_loss", "hamming_loss", *REGRESSION_LOSSES)
    return _name_of(metric).endswith(("_loss", "_error", "_deviance"))
