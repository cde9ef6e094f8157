import pickle

import numpy as np
import pytest
from sklearn.metrics import brier_score_loss
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import StandardScaler
from small_models import blobs, each_stream_classifier, small_model

from skdeepstream.evaluate import prequential
from skdeepstream.model_selection import StreamSplit, prequential_scorer
from skdeepstream.pipeline import StreamPipeline

X, Y = blobs(400)
AS_A_STREAM = {"scoring": prequential_scorer(), "cv": StreamSplit()}


def bare(name):
    return small_model(name), "learning_rate_init"


def in_a_pipeline(name):
    steps = [("scale", StandardScaler()), ("model", small_model(name))]
    return StreamPipeline(steps), "model__learning_rate_init"


@each_stream_classifier
@pytest.mark.parametrize("build", [bare, in_a_pipeline])
def test_a_search_picks_the_sane_rate_scores_as_the_evaluator_and_goes_on(name, build):
    model, parameter = build(name)
    if name == "AdaptiveDBNClassifier":  # the rate is that of its RBMs, so let them decide
        model.set_params(**{parameter.replace("learning_rate_init", "mixture_weight"): 0.0})
    sane, absurd = model.get_params()[parameter], 1000.0
    search = GridSearchCV(model, {parameter: [absurd, sane]}, n_jobs=2, **AS_A_STREAM).fit(X, Y)
    assert search.best_params_ == {parameter: sane}
    assert search.best_score_ == prequential({"m": model}, X, Y).scores["m"]["accuracy"]

    best = search.best_estimator_.partial_fit(X[:10], Y[:10])
    assert (best if build is bare else best[-1]).n_samples_seen_ == 410


@each_stream_classifier
@pytest.mark.parametrize("build", [bare, in_a_pipeline])
@pytest.mark.parametrize("how", [AS_A_STREAM, {"cv": 2}], ids=["stream", "folds"])
def test_parallel_searches_score_as_serial_cross_validation(name, build, how):
    model, parameter = build(name)
    serial = cross_val_score(model, X, Y, error_score="raise", **how)
    assert serial.min() > 0.5
    assert cross_val_score(model, X, Y, n_jobs=2, **how).tolist() == serial.tolist()
    rates = {parameter: [model.get_params()[parameter]]}
    search = RandomizedSearchCV(model, rates, n_iter=1, n_jobs=2, refit=False, **how).fit(X, Y)
    assert search.best_score_ == pytest.approx(serial.mean())


@pytest.mark.parametrize(
    ("metric", "sign"),
    [("kappa", 1), ("error", -1), ("log_loss", -1), ("neg_log_loss", 1), (brier_score_loss, -1)],
)
def test_the_scorer_passes_its_options_on_and_greater_is_better(metric, sign):
    options, y = {"batch_size": 30, "delay": 20}, Y == 0
    model = GaussianNB().fit(X[:40], y[:40])
    before = pickle.dumps(model)
    score = prequential_scorer(metric, **options)(model, X[40:], y[40:])
    result = prequential(GaussianNB(), X, y, pretrain_size=40, metrics={"m": metric}, **options)
    assert score == pytest.approx(sign * result.scores["GaussianNB"]["m"])
    assert pickle.dumps(model) == before


def test_several_scorers_work_together():
    scoring = {metric: prequential_scorer(metric) for metric in ("accuracy", "error")}
    search = GridSearchCV(GaussianNB(), {}, scoring=scoring, refit="error", cv=StreamSplit())
    results = search.fit(X, Y).cv_results_
    assert results["mean_test_accuracy"] - results["mean_test_error"] == pytest.approx(1)


@pytest.mark.parametrize(
    ("splitter", "n_rows", "expected"),
    [
        (StreamSplit(), 1000, [(0, 100, 1000)]),
        (StreamSplit(), 31, [(0, 15, 31)]),
        (StreamSplit(train_size=0.25), 1000, [(0, 250, 1000)]),
        (StreamSplit(3, train_size=5), 100, [(0, 5, 33), (33, 38, 66), (66, 71, 100)]),
    ],
)
def test_splits_are_consecutive_and_in_order(splitter, n_rows, expected):
    splits = [(a.tolist(), b.tolist()) for a, b in splitter.split(np.zeros((n_rows, 1)))]
    assert splits == [(list(range(a, b)), list(range(b, c))) for a, b, c in expected]
    assert splitter.get_n_splits() == len(expected)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: StreamSplit(0), "n_splits"),
        (lambda: StreamSplit(train_size=1.5), "train_size"),
        (lambda: list(StreamSplit(train_size=400).split(X)), "none to score"),
        (lambda: prequential_scorer("acuracy"), "Unknown metric"),
        (lambda: prequential_scorer(["accuracy"]), "one metric"),
        (lambda: prequential_scorer(batch_size=0), "batch_size"),
    ],
)
def test_bad_settings_are_refused_before_a_search_can_hide_them(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


@pytest.mark.filterwarnings("ignore:The scoring .* does not support sample_weight")
def test_a_dict_of_scorers_in_a_search_with_weights():
    scoring = {"hits": prequential_scorer(), "misses": prequential_scorer("error")}
    search = GridSearchCV(GaussianNB(), {}, scoring=scoring, cv=StreamSplit(), refit="hits")
    results = search.fit(X, Y, sample_weight=np.ones(len(Y))).cv_results_
    expected = prequential(GaussianNB(), X, Y).scores["GaussianNB"]["accuracy"]
    assert results["mean_test_hits"] == pytest.approx([expected])
    assert results["mean_test_misses"] == pytest.approx([expected - 1])
