"""Scores for multi-label classification. Unknown labels are left out of every score."""

import math
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn import metrics
from sklearn.base import BaseEstimator, ClassifierMixin

from ._metrics import Metric, as_scorer, is_loss, name_metrics, one_number, weights_of
from ._tally import Answer, MultiLabelTally, as_tables


def _hamming_loss(tally: MultiLabelTally) -> float:
    return tally.misses.sum() / tally.known.sum()


def _accuracy(tally: MultiLabelTally) -> float:
    return tally.exact_matches / tally.weight


def _error(tally: MultiLabelTally) -> float:
    return 1 - _accuracy(tally)


def _log_loss(tally: MultiLabelTally) -> float:
    return tally.total_log_loss / tally.known.sum()


def _f1(true_positives: Any, misses: Any) -> Any:
    """Zero for a label that is never true and never predicted, as in scikit-learn."""
    return 2 * true_positives / np.where(true_positives, 2 * true_positives + misses, 1)


def _f1_macro(tally: MultiLabelTally) -> float:
    return _f1(tally.true_positives, tally.misses)[tally.known > 0].mean()


def _f1_micro(tally: MultiLabelTally) -> float:
    return float(_f1(tally.true_positives.sum(), tally.misses.sum()))


def _average_precision(truths: np.ndarray, chances: np.ndarray, sample_weight: np.ndarray) -> float:
    """The same as scikit-learn's, without its input checks, which are too slow to repeat here."""
    _, ranks = np.unique(-chances, return_inverse=True)
    positives = np.bincount(ranks, sample_weight * truths)
    precisions = positives.cumsum() / np.bincount(ranks, sample_weight).cumsum()
    return positives @ precisions / (positives.sum() or 1)


def _mean_over_labels(score: Callable[..., float], tally: MultiLabelTally) -> float:
    if math.isnan(tally.total_log_loss):  # the model gives no probabilities
        return math.nan
    truths, _, chances, weights = as_tables(tally.sample)
    scores = [
        score(truths[known, label], chances[known, label], sample_weight=weights[known])
        for label, known in enumerate(~np.isnan(truths.T))
        if known.any()
    ]
    return float(np.mean(scores))


_OWN_METRICS = {
    "hamming_loss": Metric(_hamming_loss),
    "f1_macro": Metric(_f1_macro),
    "f1_micro": Metric(_f1_micro),
    "accuracy": Metric(_accuracy),
    "error": Metric(_error),
    "log_loss": Metric(_log_loss, needs_probabilities=True),
    "average_precision": Metric(partial(_mean_over_labels, _average_precision), True, True),
    "roc_auc": Metric(partial(_mean_over_labels, metrics.roc_auc_score), True, True),
}
_NAME_OF_FUNCTION = {
    metrics.hamming_loss: "hamming_loss",
    metrics.accuracy_score: "accuracy",
    metrics.average_precision_score: "average_precision",
    metrics.roc_auc_score: "roc_auc",
}


class _Replay(ClassifierMixin, BaseEstimator):
    """Gives a scikit-learn scorer the answers that a model gave earlier; X is those answers."""

    def __init__(self, n_labels: int) -> None:
        self.n_labels = n_labels
        self.classes_ = [np.arange(2)] * n_labels  # or two labels would be taken for binary classes
        self.asked_for_probabilities = False

    def predict(self, X: list[Answer]) -> np.ndarray:
        return as_tables(X)[1].astype(int)

    def predict_proba(self, X: list[Answer]) -> np.ndarray:
        self.asked_for_probabilities = True
        return as_tables(X)[2]


def _score_sample(scorer: Any, replay: _Replay, tally: MultiLabelTally) -> float:
    """Score the rows whose labels are all known, since scikit-learn's metrics refuse NaN."""
    answers = [answer for answer in tally.sample if not np.isnan(answer.truth).any()]
    if replay.asked_for_probabilities and math.isnan(tally.total_log_loss):
        return math.nan
    if not answers:
        raise ValueError("no row has all its labels.")
    return one_number(scorer(replay, answers, as_tables(answers)[0], **weights_of(answers)))


def _resolve(name: str, metric: Any, n_labels: int, weighted: bool) -> Metric:
    metric = next((own for known, own in _NAME_OF_FUNCTION.items() if known is metric), metric)
    if isinstance(metric, str) and metric in _OWN_METRICS:
        return _OWN_METRICS[metric]
    replay = _Replay(n_labels)
    compute = partial(_score_sample, as_scorer(metric, list(_OWN_METRICS)), replay)
    # Only a call shows whether it takes several labels, and whether it needs probabilities.
    trial = [Answer(row, row, None, row, weight=1 + weighted) for row in np.eye(n_labels)]
    try:
        with warnings.catch_warnings(action="ignore"):
            compute(MultiLabelTally(n_labels, trial))
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"The metric {name!r} does not suit several labels a row ({str(error).rstrip('.')}). "
            f"Use one of {list(_OWN_METRICS)}."
        ) from error
    return Metric(compute, replay.asked_for_probabilities, needs_sample=True)


def resolve_multilabel_metrics(given: Any, n_labels: int, weighted: bool) -> dict[str, Metric]:
    """Name each metric, and refuse one that is for one label a row."""
    return {
        name: _resolve(name, metric, n_labels, weighted)._replace(is_loss=is_loss(metric))
        for name, metric in name_metrics(given).items()
    }
