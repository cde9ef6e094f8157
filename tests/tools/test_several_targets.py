"""This library's estimators with several targets and with quantiles, through every tool."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from river import metrics as river_metrics
from river.evaluate import progressive_val_score
from sklearn import metrics
from sklearn.base import clone, is_classifier
from sklearn.model_selection import cross_val_score
from sklearn.preprocessing import StandardScaler
from small_models import small_model

from skdeepstream.compat import ColdStartClassifier, ColdStartRegressor, to_river
from skdeepstream.evaluate import prequential
from skdeepstream.model_selection import StreamSplit, prequential_scorer
from skdeepstream.pipeline import StreamPipeline

RNG = np.random.default_rng(0)
X = RNG.normal(size=(600, 4))
NUMBERS = X[:, :3] + 0.2 * RNG.normal(size=(600, 3))
LABELS = (NUMBERS > 0).astype(int)
HIDDEN = RNG.random(NUMBERS.shape) < 0.2


@pytest.fixture(params=["SDAEClassifier", "MIDAEClassifier", "RADAEClassifier", "RADAERegressor"])
def model(request):
    return small_model(request.param)


@pytest.fixture
def y(model):
    return LABELS if is_classifier(model) else NUMBERS


def mean_error(model, X, y, **options):
    """The Hamming loss of labels, or the absolute error of numbers."""
    metric = "hamming_loss" if is_classifier(model) else "mae"
    return prequential({"m": model}, X, y, metrics=metric, **options).scores["m"][metric]


def test_the_evaluator_scores_as_a_plain_loop(model, y):
    scores, guesses, chances = prequential({"m": model}, X, y).scores["m"], [], []
    for start in range(0, 600, 100):
        batch = slice(start, start + 100)
        if start:
            guesses += list(model.predict(X[batch]))
            chances += list(model.predict_proba(X[batch])) if y is LABELS else []
        model.partial_fit(X[batch], y[batch])
    functions = {"mae": metrics.mean_absolute_error, "r2": metrics.r2_score}
    if y is LABELS:
        functions = {"hamming_loss": metrics.hamming_loss}
        expected = metrics.average_precision_score(y[100:], chances)
        assert scores["average_precision"] == pytest.approx(expected)
    for name, function in functions.items():
        assert scores[name] == pytest.approx(function(y[100:], guesses))


def test_late_targets_with_gaps_teach_a_pipeline(model, y):
    pipeline = StreamPipeline([("scale", StandardScaler()), ("model", model)])
    gappy, delay = np.where(HIDDEN, np.nan, y), np.arange(600) * 7 % 40
    result = prequential(pipeline, X, gappy, batch_size=20, delay=delay, window=200)
    column = "window_hamming_loss" if y is LABELS else "window_mae"
    ours, *baselines = (curve[column][-1] for curve in result.curves.values())
    assert ours < 0.8 * min(baselines)


def test_a_snapshot_and_a_search_score_several_targets(model, y):
    snapshot = clone(model).fit(X[:200], y[:200]).snapshot()
    assert mean_error(snapshot, X, y) == pytest.approx(abs(snapshot.predict(X) - y).mean())
    scorer = prequential_scorer("hamming_loss" if y is LABELS else "mae")
    scores = cross_val_score(model, X, y, scoring=scorer, cv=StreamSplit(), error_score="raise")
    assert_allclose(-scores, [mean_error(clone(model).fit(X[:100], y[:100]), X[100:], y[100:])])


@pytest.mark.parametrize("y", [NUMBERS[:, 0], NUMBERS], ids=["one", "several"])
def test_quantiles_pass_through_a_pipeline_and_are_scored(y):
    pipeline = StreamPipeline([("scale", StandardScaler()), ("m", small_model("RADAERegressor"))])
    for start in range(0, 400, 50):
        pipeline.partial_fit(X[start : start + 50], y[start : start + 50])
    rows, truths = X[400:], y[400:]
    quantiles = pipeline.predict_quantiles(rows, [0.8])
    assert quantiles.shape == (*truths.shape, 1)
    assert_array_equal(
        quantiles, pipeline[-1].predict_quantiles(pipeline[0].transform(rows), [0.8])
    )
    low, high = np.moveaxis(pipeline.predict_interval(rows), -1, 0)
    names = ["pinball_loss[0.8]", "coverage"]
    scores = prequential({"m": pipeline}, rows, truths, batch_size=200, metrics=names).scores["m"]
    loss = metrics.mean_pinball_loss(truths, quantiles[..., 0], alpha=0.8)
    assert_allclose([scores[n] for n in names], [loss, ((low <= truths) & (truths <= high)).mean()])


def test_rivers_evaluator_agrees_with_ours(model, y):
    rows = [
        (dict(zip("abcd", row, strict=True)), dict(zip("pqr", targets, strict=True)))
        for row, targets in zip(X[:80].tolist(), y[:80].tolist(), strict=True)
    ]
    one = river_metrics.Accuracy() if y is LABELS else river_metrics.MAE()
    metric = river_metrics.multioutput.MicroAverage(one)
    theirs = progressive_val_score(rows, to_river(model, targets="auto"), metric).get()
    ours = mean_error(model, X[:80], y[:80], batch_size=1)
    assert ours == pytest.approx(1 - theirs if y is LABELS else theirs)


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("batch_size", [1, 20])
@pytest.mark.parametrize("pretrain_size", [0, 20])
def test_scikit_multiflows_evaluator_agrees_with_ours(model, y, batch_size, pretrain_size):
    pytest.importorskip("skmultiflow", reason="scikit-multiflow 0.5.3 must be built from source")
    from skmultiflow.data import DataStream
    from skmultiflow.evaluation import EvaluatePrequential

    options, has_labels = {"batch_size": batch_size, "pretrain_size": pretrain_size}, y is LABELS
    name = "accuracy" if has_labels else "mae"
    ours = prequential({"m": model}, X[:80], y[:80], metrics=name, **options).scores["m"][name]
    if not pretrain_size:
        model = (ColdStartClassifier if has_labels else ColdStartRegressor)(model, default=[0] * 3)
        of_zeros = ~y[:batch_size].any(axis=1) if has_labels else abs(y[:batch_size])
        ours = ((80 - batch_size) * ours + batch_size * of_zeros.mean()) / 80
    # scikit-multiflow's Hamming loss counts a label that is rightly 0 as wrong, so it is no guide.
    metric = "exact_match" if has_labels else "average_mean_absolute_error"
    evaluator = EvaluatePrequential(metrics=[metric], **options)
    evaluator.evaluate(DataStream(X[:80], y[:80]), [model])
    assert (
        evaluator.global_sample_count == getattr(model, "estimator_", model).n_samples_seen_ == 80
    )
    theirs = evaluator.get_mean_measurements(0)
    score = theirs.exact_match_score() if has_labels else theirs.get_average_absolute_error()
    assert score == pytest.approx(ours)
