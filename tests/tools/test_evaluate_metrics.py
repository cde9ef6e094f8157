"""The evaluator's metrics against scikit-learn's, on the answers of a plain loop."""

from functools import partial

import numpy as np
import pytest
from sklearn import metrics
from sklearn.linear_model import SGDClassifier
from sklearn.naive_bayes import GaussianNB
from small_models import blobs

from skdeepstream.evaluate import prequential

X, CODES = blobs(400, spread=3.0)
THREE = np.array(["low", "mid", "high"])[CODES]
TWO = (CODES == 1).astype(int)


def plain_loop(y):
    model = GaussianNB().fit(X[:40], y[:40])
    guesses, probabilities = [], []
    for start in range(40, 400, 40):
        rows = slice(start, start + 40)
        guesses.extend(model.predict(X[rows]))
        probabilities.extend(model.predict_proba(X[rows]))
        model.partial_fit(X[rows], y[rows])
    return y[40:], np.array(guesses), np.array(probabilities)


def on_labels(function, **options):
    return lambda y, guesses, _: function(y, guesses, **options)


def longest_run_of_hits(y_true, y_pred):
    return max(map(len, "".join(np.where(y_true == y_pred, "x", " ")).split()))


@pytest.mark.parametrize(
    ("y", "metric", "reference"),
    [
        (THREE, "accuracy", on_labels(metrics.accuracy_score)),
        (THREE, "error", on_labels(metrics.zero_one_loss)),
        (THREE, "balanced_accuracy", on_labels(metrics.balanced_accuracy_score)),
        (THREE, "kappa", on_labels(metrics.cohen_kappa_score)),
        (THREE, "log_loss", lambda y, _, p: metrics.log_loss(y, p)),
        (THREE, metrics.log_loss, lambda y, _, p: metrics.log_loss(y, p)),
        (THREE, "neg_log_loss", lambda y, _, p: -metrics.log_loss(y, p)),
        (THREE, "f1_macro", on_labels(metrics.f1_score, average="macro")),
        (THREE, metrics.matthews_corrcoef, on_labels(metrics.matthews_corrcoef)),
        (THREE, "adjusted_rand_score", on_labels(metrics.adjusted_rand_score)),
        (THREE, longest_run_of_hits, on_labels(longest_run_of_hits)),
        (
            THREE,
            partial(metrics.precision_score, average="weighted"),
            on_labels(metrics.precision_score, average="weighted"),
        ),
        (THREE, "roc_auc_ovr", lambda y, _, p: metrics.roc_auc_score(y, p, multi_class="ovr")),
        (TWO, "roc_auc", lambda y, _, p: metrics.roc_auc_score(y, p[:, 1])),
        (TWO, metrics.roc_auc_score, lambda y, _, p: metrics.roc_auc_score(y, p[:, 1])),
        (TWO, metrics.brier_score_loss, lambda y, _, p: metrics.brier_score_loss(y, p[:, 1])),
        (
            np.array(["ham", "spam"])[TWO],
            metrics.make_scorer(metrics.fbeta_score, beta=2, pos_label="ham"),
            on_labels(metrics.fbeta_score, beta=2, pos_label="ham"),
        ),
        (
            np.array(["ham", "spam"])[TWO],
            metrics.make_scorer(
                metrics.average_precision_score, response_method="predict_proba", pos_label="ham"
            ),
            lambda y, _, p: metrics.average_precision_score(y, p[:, 0], pos_label="ham"),
        ),
    ],
)
def test_cumulative_and_windowed_scores_equal_scikit_learns(y, metric, reference):
    options = {"batch_size": 40, "window": 70, "record_every": 200}
    result = prequential(GaussianNB(), X, y, metrics={"m": metric}, **options)
    answers, curve = plain_loop(y), result.curves["GaussianNB"]
    assert result.scores["GaussianNB"]["m"] == pytest.approx(reference(*answers))
    assert curve["n_samples_seen"].tolist() == [80, 200, 400]
    assert curve["cumulative_m"][1] == pytest.approx(reference(*(a[:160] for a in answers)))
    assert curve["window_m"][1] == pytest.approx(reference(*(a[90:160] for a in answers)))


def test_temporal_kappa_is_the_gain_over_the_previous_label():
    scores = prequential(GaussianNB(), X, THREE, batch_size=1, pretrain_size=30).scores
    repeats = np.mean(THREE[30:] == THREE[29:-1])
    expected = (scores["GaussianNB"]["accuracy"] - repeats) / (1 - repeats)
    assert scores["GaussianNB"]["temporal_kappa"] == pytest.approx(expected)
    assert scores["previous label"]["temporal_kappa"] == 0


def test_the_sample_behind_a_probability_metric_covers_the_whole_stream(monkeypatch):
    monkeypatch.setattr("skdeepstream.evaluate._contestant.SAMPLE_SIZE", 500)
    y = np.arange(5000) >= 4000

    def share_of_true(y_true, y_score):
        return y_true.mean()

    scores = prequential(SGDClassifier("log_loss"), y[:, None], y, metrics=share_of_true).scores
    assert scores["SGDClassifier"]["share_of_true"] == pytest.approx(1000 / 4900, abs=0.05)


def test_a_model_without_probabilities_gets_no_probability_score():
    result = prequential(SGDClassifier(), X, TWO, metrics=["log_loss", "roc_auc", "accuracy"])
    assert str(result).splitlines()[1].split()[1:3] == ["-", "-"]
    assert result.scores["SGDClassifier"]["accuracy"] > 0.5


def test_an_undefined_window_is_nan_and_an_undefined_total_warns():
    result = prequential(GaussianNB(), X, THREE, metrics="roc_auc_ovr", window=2)
    assert np.isnan(result.curves["GaussianNB"]["window_roc_auc_ovr"]).all()
    assert result.scores["GaussianNB"]["roc_auc_ovr"] > 0.7
    fitted = GaussianNB().fit(X, THREE)
    with pytest.warns(
        UserWarning, match="cumulative_f1 of 'GaussianNB' is undefined.*(multiclass|pos_label)"
    ):
        prequential(fitted, iter([(X, THREE)]), metrics="f1")


@pytest.mark.parametrize(
    "metric",
    [
        partial(metrics.recall_score, average=None),
        metrics.make_scorer(metrics.recall_score, average=None),
        lambda truths, guesses: truths == guesses,
        partial(metrics.classification_report, output_dict=True),
    ],
)
def test_a_metric_of_many_values_is_refused_before_any_row_is_read(metric):
    with pytest.raises(TypeError, match=r"must return one number.*a metric for each"):
        prequential(GaussianNB(), iter(()), metrics=metric)
