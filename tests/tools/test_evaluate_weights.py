"""Kappa-M, the metrics by class, sample weights and max_samples."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from river.datasets import synth
from sklearn import metrics
from sklearn.base import BaseEstimator, RegressorMixin

from skdeepstream.evaluate import prequential

RNG = np.random.default_rng(0)
Y, GUESSES = RNG.integers(3, size=(2, 60))
WEIGHTS = RNG.choice([0, 0.5, 1, 4], 60)
FRAME = pd.DataFrame({"guess": GUESSES})


class Reader:
    """Answers what the first column says, and notes the weights that it is given."""

    classes_ = np.arange(3)

    def __init__(self):
        self.weights = []

    def partial_fit(self, X, y, sample_weight=None):
        assert np.shape(X)[1] == 1
        self.weights.extend([] if sample_weight is None else sample_weight)

    def predict(self, X):
        return np.asarray(X)[:, 0]

    def predict_proba(self, X):
        return 0.125 + 0.625 * np.eye(3)[self.predict(X)]


class NumberReader(RegressorMixin, BaseEstimator, Reader):
    pass


def score(*stream, model=None, **options):
    return prequential({"m": model or Reader()}, *stream, progress=False, **options).scores


def test_kappa_m_by_hand():
    # From row 1, the majority so far is 0 0 1 1 1 0: right twice. The model is right five times.
    y, guesses = [0, 1, 1, 1, 0, 0, 0], [[0], [1], [1], [1], [0], [0], [1]]
    scores = score(guesses, y, batch_size=1, pretrain_size=1, metrics=["kappa_m", "accuracy"])
    assert scores["majority"]["accuracy"] == pytest.approx(2 / 6)
    assert scores["m"]["kappa_m"] == pytest.approx((5 - 2) / (6 - 2))


def test_the_majority_that_kappa_m_compares_with_waits_for_labels_and_is_weighted():
    options = {"batch_size": 3, "delay": 7, "sample_weight": WEIGHTS, "metrics": "kappa_m"}
    assert score(FRAME, Y, **options)["majority"]["kappa_m"] == pytest.approx(0, abs=1e-12)


def test_metrics_by_class_are_scikit_learns():
    names = np.array(["cat", "dog", "owl"])
    asked = ["precision_by_class", "recall_by_class", "f1_by_class"]
    scores = score(names[GUESSES, None], names[Y], sample_weight=WEIGHTS, metrics=asked)["m"]
    expected = metrics.precision_recall_fscore_support(Y, GUESSES, sample_weight=WEIGHTS)
    for metric, values in zip(("precision", "recall", "f1"), expected, strict=False):
        assert_allclose([scores[f"{metric}[{name}]"] for name in names], values)


def test_metrics_by_class_need_the_classes_and_are_nan_for_an_absent_one():
    with pytest.raises(ValueError, match=r"classes=\[...\]"):
        score([(FRAME, Y)], metrics="recall_by_class")
    scores = score([(FRAME, Y)], metrics="recall_by_class", classes=range(4))["m"]
    assert np.isnan(scores["recall[3]"])


def test_weighted_class_metrics_are_scikit_learns():
    table = Reader().predict_proba(FRAME)
    weighted = {"sample_weight": WEIGHTS}
    expected = {
        "accuracy": metrics.accuracy_score(Y, GUESSES, **weighted),
        "balanced_accuracy": metrics.balanced_accuracy_score(Y, GUESSES, **weighted),
        "kappa": metrics.cohen_kappa_score(Y, GUESSES, **weighted),
        "log_loss": metrics.log_loss(Y, table, **weighted),
        "f1_macro": metrics.f1_score(Y, GUESSES, average="macro", **weighted),
        "roc_auc_ovr": metrics.roc_auc_score(Y, table, multi_class="ovr", **weighted),
    }
    scores = score(FRAME, Y, batch_size=7, metrics=list(expected), **weighted)["m"]
    assert {name: scores[name] for name in expected} == pytest.approx(expected)


def test_weighted_regression_metrics_are_scikit_learns():
    functions = {
        "mae": metrics.mean_absolute_error,
        "rmse": metrics.root_mean_squared_error,
        "r2": metrics.r2_score,
        "explained_variance": metrics.explained_variance_score,
    }
    options = {"sample_weight": WEIGHTS, "batch_size": 30, "metrics": list(functions)}
    scores = score(FRAME, Y + 0.5, model=NumberReader(), **options)
    y, weighted = Y[30:] + 0.5, {"sample_weight": WEIGHTS[30:]}
    for name, function in functions.items():
        assert scores["m"][name] == pytest.approx(function(y, GUESSES[30:], **weighted))
    mean = np.full(30, np.average(Y[:30] + 0.5, weights=WEIGHTS[:30]))
    assert scores["running mean"]["mae"] == pytest.approx(functions["mae"](y, mean, **weighted))


WHOLE = FRAME.assign(y=Y, w=WEIGHTS)
CHUNKS = [WHOLE[start : start + 11] for start in range(0, 60, 11)]


@pytest.mark.parametrize(
    ("X", "weights"),
    [(WHOLE, "w"), (CHUNKS, "w"), ([chunk.drop(columns="w") for chunk in CHUNKS], WEIGHTS)],
    ids=["a frame's column", "the chunks' column", "beside chunks"],
)
def test_each_weight_reaches_the_model_with_its_row(X, weights):
    options = {"batch_size": 4, "delay": 5, "max_samples": 50, "progress": False}
    result = prequential(Reader(), X, "y", sample_weight=weights, **options)
    assert result.models["Reader"].weights == [weight for weight in WEIGHTS[:50] if weight]
    assert (result.n_samples_seen, result.n_samples_scored) == (50, np.count_nonzero(WEIGHTS[:50]))


def test_a_model_that_takes_no_weights_is_named():
    class Unweighted(Reader):
        def partial_fit(self, X, y):
            pass

    with pytest.warns(UserWarning, match=r"\['m'\] take no sample_weight"):
        score(FRAME, Y, model=Unweighted(), sample_weight=WEIGHTS)


@pytest.mark.parametrize(
    ("stream", "options", "message"),
    [
        ((FRAME, Y), {"sample_weight": WEIGHTS[1:]}, "each of the 60 rows"),
        ((FRAME, Y), {"sample_weight": -WEIGHTS}, "at least 0"),
        ((FRAME, Y), {"sample_weight": WEIGHTS * np.nan}, "finite"),
        ((FRAME, Y), {"sample_weight": "w"}, "names no column"),
        (([(FRAME, Y)],), {"sample_weight": WEIGHTS[1:]}, "X has more rows"),
        (([(FRAME, Y)],), {"sample_weight": np.ones(61)}, "X had 60 rows"),
        ((FRAME, Y), {"sample_weight": WEIGHTS, "metrics": lambda y, z: 0}, "no sample_weight"),
        ((FRAME, Y), {"max_samples": 0}, "max_samples"),
        ((synth.SEA(),), {}, "SEA never ends; pass max_samples"),
    ],
)
def test_bad_weights_and_lengths_are_refused(stream, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        score(*stream, **options)


def test_max_samples_reads_no_further():
    batches = iter([(FRAME[:20], Y[:20])] * 3)
    assert prequential(Reader(), batches, max_samples=40, progress=False).n_samples_seen == 40
    assert len(list(batches)) == 1
