"""Several labels or numbers a row in the tools, with other libraries' models and with doubles."""

from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from river import linear_model, multioutput
from river import metrics as river_metrics
from river.evaluate import progressive_val_score
from scipy import sparse
from scipy.special import expit
from sklearn import metrics
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone
from sklearn.linear_model import SGDClassifier
from sklearn.model_selection import cross_val_score
from sklearn.multioutput import MultiOutputClassifier
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.preprocessing import StandardScaler

from skdeepstream.compat import ColdStartClassifier, ColdStartRegressor, FromRiver, to_river
from skdeepstream.datasets import make_drifting_stream, make_joined_stream
from skdeepstream.evaluate import prequential, prequential_grid
from skdeepstream.model_selection import StreamSplit, prequential_scorer
from skdeepstream.pipeline import StreamPipeline
from skdeepstream.plotting import MetricDisplay

RNG = np.random.default_rng(0)
X = RNG.normal(size=(120, 3)).round(1)  # rounded, so that some probabilities tie
NUMBERS = X + RNG.normal(size=X.shape) * [0.5, 1, 5]
LABELS = (NUMBERS > 0.3).astype(int)
HIDDEN = RNG.random(X.shape) < 0.3
WEIGHTS = RNG.uniform(0.5, 2, 120)
NAMES, FEATURES = ["p", "q", "r"], ["a", "b", "c"]
MLP_CLASSIFIER = MLPClassifier(4, learning_rate_init=0.05, random_state=0)
MLP_REGRESSOR = MLPRegressor(hidden_layer_sizes=4, learning_rate_init=0.05, random_state=0)


class Double(BaseEstimator):
    def partial_fit(self, X, y, classes=None, sample_weight=None):
        self.taught_ = y


class Signs(ClassifierMixin, Double):
    def predict(self, X):
        return (np.asarray(X) > 0).astype(int)

    def predict_proba(self, X):
        return expit(np.asarray(X))


class Echo(RegressorMixin, Double):
    def predict(self, X):
        return np.asarray(X)

    def predict_quantiles(self, X, quantiles):
        return X[:, :, None] + np.asarray(quantiles)

    def predict_interval(self, X, coverage):
        return self.predict_quantiles(X, [-coverage, coverage])


def run(model, X, y=None, **options):
    return prequential({"m": model}, X, y, **{"batch_size": 20, "progress": False} | options)


def river_rows(y):
    features, targets = pd.DataFrame(X, columns=FEATURES), pd.DataFrame(y, columns=NAMES)
    return list(zip(features.to_dict("records"), targets.to_dict("records"), strict=True))


@pytest.mark.parametrize("n_labels", [2, 3])
@pytest.mark.parametrize(
    ("metric", "function", "uses_chances"),
    [
        ("hamming_loss", metrics.hamming_loss, False),
        (metrics.hamming_loss, metrics.hamming_loss, False),
        ("accuracy", metrics.accuracy_score, False),
        ("error", metrics.zero_one_loss, False),
        ("f1_macro", partial(metrics.f1_score, average="macro"), False),
        ("f1_micro", partial(metrics.f1_score, average="micro"), False),
        ("jaccard_macro", partial(metrics.jaccard_score, average="macro"), False),
        ("average_precision", metrics.average_precision_score, True),
        ("roc_auc", metrics.roc_auc_score, True),
        (metrics.label_ranking_loss, metrics.label_ranking_loss, True),
    ],
)
def test_metrics_of_labels_are_scikit_learns(metric, function, uses_chances, n_labels):
    rows, y = X[:, :n_labels], LABELS[:, :n_labels]
    result = run(Signs(), rows, y, metrics={"s": metric}, sample_weight=WEIGHTS, window=30)
    answers = expit(rows) if uses_chances else rows > 0
    for start, kind in [(20, "cumulative_s"), (90, "window_s")]:
        expected = function(y[start:], answers[start:], sample_weight=WEIGHTS[start:])
        assert result.curves["m"][kind][-1] == pytest.approx(expected)


@pytest.mark.filterwarnings("ignore:No positive class", "ignore:F-score is ill-defined")
def test_a_label_that_never_occurs_counts_as_in_scikit_learn():
    rows, y = X * [1, 1, 0], LABELS * [1, 1, 0]
    scores = run(Signs(), rows, y).scores["m"]
    assert scores["f1_macro"] == pytest.approx(
        metrics.f1_score(y[20:], rows[20:] > 0, average="macro")
    )
    expected = metrics.average_precision_score(y[20:], rows[20:])
    assert scores["average_precision"] == pytest.approx(expected)


def mean_over_known(function, y, answers):
    columns = zip(y[20:].T, answers[20:].T, ~HIDDEN[20:].T, strict=True)
    return np.mean([function(t[k], a[k], sample_weight=WEIGHTS[20:][k]) for t, a, k in columns])


def test_unknown_labels_are_passed_on_and_not_scored():
    y, names = np.where(HIDDEN, np.nan, LABELS), ["hamming_loss", "f1_macro", "average_precision"]
    result = run(Signs(), X, y, sample_weight=WEIGHTS, metrics=[*names, "log_loss"])
    known = ~HIDDEN[20:]
    truths, chances = LABELS[20:][known], expit(X[20:])[known]
    weights = {"sample_weight": WEIGHTS[20:][known.nonzero()[0]]}
    expected = [
        metrics.hamming_loss(truths, chances > 0.5, **weights),
        mean_over_known(metrics.f1_score, LABELS, X > 0),
        mean_over_known(metrics.average_precision_score, LABELS, X),
        metrics.log_loss(truths, chances, **weights),
    ]
    assert_allclose(list(result.scores["m"].values())[:4], expected)
    assert result.n_samples_scored == known.any(axis=1).sum() < 100
    assert_array_equal(result.models["m"].taught_, y[100:][~HIDDEN[100:].all(axis=1)])


@pytest.mark.parametrize(
    ("metric", "function"),
    [
        ("mae", metrics.mean_absolute_error),
        ("rmse", metrics.root_mean_squared_error),
        ("r2", metrics.r2_score),
        ("explained_variance", metrics.explained_variance_score),
        (
            "pinball_loss[0.8]",
            lambda y, x, **w: metrics.mean_pinball_loss(y, x + 0.8, alpha=0.8, **w),
        ),
        (
            "coverage",
            lambda y, x, sample_weight: np.average(abs(y - x) <= 0.9, weights=sample_weight),
        ),
    ],
)
def test_errors_are_averaged_over_the_known_targets(metric, function):
    options = {"metrics": metric, "sample_weight": WEIGHTS}
    score = run(Echo(), X, np.where(HIDDEN, np.nan, NUMBERS), **options).scores["m"][metric]
    assert score == pytest.approx(mean_over_known(function, NUMBERS, X))


def test_baselines_follow_each_target_through_its_gaps():
    y = [[1, None], [None, 10], [3, 30], [8, None], [0, 0]]
    scores = run(Echo(), X[:5, :2], y, batch_size=1).scores
    # A target that has not arrived yet starts from its first value.
    assert scores["previous value"]["mae"] == pytest.approx(((2 + 5 + 8) / 3 + (20 + 30) / 3) / 2)
    assert scores["running mean"]["mae"] == pytest.approx(((2 + 6 + 4) / 3 + (20 + 20) / 3) / 2)
    y = [[1, None], [1, 1], [0, None], [1, 1]]
    scores = run(Signs(), X[:4, :2], y, batch_size=1).scores
    assert scores["previous label"]["hamming_loss"] == 3 / 5
    assert scores["majority"]["hamming_loss"] == 2 / 5


GAPPY = np.where(HIDDEN, np.nan, LABELS)
FRAME = pd.DataFrame(np.hstack([X, GAPPY]), columns=FEATURES + NAMES)
FORMS = {
    "masked": lambda: (X, np.ma.array(LABELS, mask=HIDDEN)),
    "lists": lambda: (X, np.where(HIDDEN, None, LABELS).tolist()),
    "nullable pandas": lambda: (X, FRAME[NAMES].astype("boolean")),
    "polars": lambda: (X, pl.from_pandas(FRAME[NAMES])),
    "sparse": lambda: (X, sparse.csr_array(GAPPY)),
    "dicts": lambda: (X, FRAME[NAMES].to_dict("records")),
    "names": lambda: (FRAME, NAMES),
    "arrow names": lambda: (pa.Table.from_pandas(FRAME), NAMES),
    "chunks": lambda: ((FRAME[start : start + 7] for start in range(0, 120, 7)), NAMES),
    "pairs": lambda: ([(X[:1], FRAME[NAMES][:1]), (X[1:], FRAME[NAMES[::-1]][1:])],),
    "joined": lambda: (
        make_joined_stream([(X, GAPPY), (X[50:], GAPPY[50:])], drifts=[50], n_samples=120),
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_y_gives_the_same_curves(form):
    options = {"delay": 7, "window": 30, "holdout": (X[:40], LABELS[:40])}
    expected = run(Signs(), X, GAPPY, **options)
    np.testing.assert_equal(run(Signs(), *FORMS[form](), **options).curves, expected.curves)


@pytest.mark.parametrize(
    ("model", "y", "metric", "function"),
    [
        (MLP_CLASSIFIER, LABELS, "accuracy", metrics.accuracy_score),
        (MLP_REGRESSOR, NUMBERS, "r2", metrics.r2_score),
    ],
    ids=["labels", "numbers"],
)
def test_a_pipeline_a_grid_and_a_search_score_as_a_plain_loop(model, y, metric, function):
    pipeline = StreamPipeline([("scale", StandardScaler()), ("mlp", clone(model))])
    grid = prequential_grid(pipeline, {"s": (X, y)}, seeds=[0], batch_size=20, metrics=metric)
    guesses = []
    for start in range(0, 120, 20):
        guesses += list(pipeline.predict(X[start : start + 20])) if start else []
        classes = [0, 1, 2] if y is LABELS else None
        pipeline.partial_fit(X[start : start + 20], y[start : start + 20], classes=classes)
    expected = function(y[20:], guesses)
    assert grid.scores["s"]["StreamPipeline"][metric] == pytest.approx([expected])
    line = MetricDisplay.from_grid(grid, ax=Figure().subplots()).lines_["StreamPipeline"]
    assert line.get_ydata()[-1] == pytest.approx(expected)

    model = clone(model).set_params(solver="sgd", tol=1)
    search = {"scoring": prequential_scorer(batch_size=100), "cv": StreamSplit(train_size=20)}
    expected = model.fit(X[:20], y[:20]).score(X[20:], y[20:])
    assert cross_val_score(model, X, y, **search) == pytest.approx([expected])


def test_a_model_for_each_label_is_told_its_classes():
    one = SGDClassifier(loss="log_loss", random_state=0)
    together = run(MultiOutputClassifier(one), X, LABELS, metrics="average_precision")
    apart = [run(one, X, y, metrics="average_precision").scores["m"] for y in LABELS.T]
    expected = np.mean([scores["average_precision"] for scores in apart])
    assert together.scores["m"]["average_precision"] == pytest.approx(expected)


@pytest.mark.parametrize("ours", [True, False], ids=["to_river", "FromRiver"])
@pytest.mark.parametrize("has_labels", [True, False], ids=["labels", "numbers"])
def test_rivers_evaluator_agrees_with_ours(ours, has_labels):
    if has_labels:
        model, peer = MLP_CLASSIFIER, multioutput.ClassifierChain(linear_model.LogisticRegression())
        y, name, metric = LABELS > 0, "hamming_loss", river_metrics.Accuracy()
    else:
        model = MLP_REGRESSOR
        peer = multioutput.RegressorChain(linear_model.LinearRegression(), NAMES[::-1])
        y, name, metric = NUMBERS, "mae", river_metrics.MAE()
    rows = river_rows(y)[:50]
    if ours:
        score = run(model, X[:50], y[:50], batch_size=1).scores["m"][name]
        peer = to_river(model, targets="auto")
    else:
        score = run(peer, rows, batch_size=1).scores["m"][name]
    peer.learn_one(*rows[0])
    theirs = progressive_val_score(rows[1:], peer, river_metrics.multioutput.MicroAverage(metric))
    assert score == pytest.approx(1 - theirs.get() if has_labels else theirs.get())


def test_to_river_matches_targets_by_name():
    adapter, row = to_river(Signs(), targets=NAMES), {"a": 1.0, "b": -1.0, "c": 0.0}
    assert adapter.predict_one(row) == {}
    adapter.learn_one(row, {"r": True, "p": False})
    assert_array_equal(adapter.estimator_.taught_, [[0, np.nan, 1]])
    assert adapter.predict_one(row) == {"p": True, "q": False, "r": False}
    assert adapter.predict_proba_one(row)["q"] == pytest.approx({False: expit(1), True: expit(-1)})
    with pytest.raises(ValueError, match="'s' is not among"):
        adapter.learn_one(row, {"s": True})


def test_to_river_answers_a_dict_or_frame_of_targets_in_kind():
    adapter, frame = to_river(Echo()), pd.DataFrame(X, columns=FEATURES)
    adapter.learn_many(frame, pd.DataFrame(NUMBERS, columns=NAMES))
    assert adapter.predict_one({"c": 3, "a": 1, "b": 2}) == {"p": 1, "q": 2, "r": 3}
    pd.testing.assert_frame_equal(adapter.predict_many(frame), pd.DataFrame(X, columns=NAMES))
    with pytest.raises(ValueError, match="at least two"):
        to_river(Echo()).learn_one({"a": 1}, {"p": 1})
    with pytest.raises(ValueError, match=r"came fitted.*targets="):
        to_river(clone(MLP_REGRESSOR).partial_fit(X, NUMBERS)).predict_many(frame)


def test_from_river_gives_each_labels_probability():
    chain = multioutput.ClassifierChain(linear_model.LogisticRegression())
    adapter = FromRiver(chain).fit(X, LABELS)
    for row, labels in river_rows(LABELS > 0):
        chain.learn_one(row, labels)
    expected = [chances[True] for chances in chain.predict_proba_one(row).values()]
    assert_allclose(adapter.predict_proba(X[-1:]), [expected])
    assert_array_equal(adapter.classes_, [0, 1, 2])


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("pretrain_size", [0, 20])
@pytest.mark.parametrize("has_labels", [True, False], ids=["labels", "numbers"])
def test_cold_starts_under_scikit_multiflow(has_labels, pretrain_size):
    pytest.importorskip("skmultiflow", reason="scikit-multiflow 0.5.3 must be built from source")
    from skmultiflow.data import DataStream
    from skmultiflow.evaluation import EvaluatePrequential

    model, y = (MLP_CLASSIFIER, LABELS) if has_labels else (MLP_REGRESSOR, NUMBERS)
    wrapper = (ColdStartClassifier if has_labels else ColdStartRegressor)(model, default=[0, 0, 0])
    # scikit-multiflow's Hamming loss counts a label that is rightly 0 as wrong, so it is no guide.
    metric = "exact_match" if has_labels else "average_mean_absolute_error"
    evaluator = EvaluatePrequential(metrics=[metric], batch_size=20, pretrain_size=pretrain_size)
    evaluator.evaluate(DataStream(X, y), [wrapper])
    assert evaluator.global_sample_count == 120
    theirs = evaluator.get_mean_measurements(0)
    name = "accuracy" if has_labels else "mae"
    ours = run(model, X, y, metrics=name).scores["m"][name]
    if not pretrain_size:
        of_zeros = ~y[:20].any(axis=1) if has_labels else abs(y[:20])
        ours = (100 * ours + 20 * of_zeros.mean()) / 120
    score = theirs.exact_match_score() if has_labels else theirs.get_average_absolute_error()
    assert score == pytest.approx(ours)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: run(Signs(), X, LABELS + 1), "must be 0, 1 or missing"),
        (lambda: run(Signs(), X, LABELS.astype(str)), "must be 0, 1 or missing"),
        (lambda: run(Signs(), X, LABELS, metrics="kappa"), r"Use one of \['hamming_loss'"),
        (lambda: run(Signs(), X, LABELS, metrics="f1"), "does not suit several labels"),
        (lambda: run(Echo(), X, NUMBERS, holdout=(X, NUMBERS[:, 0])), "needs 3 targets"),
        (lambda: run(Echo(), [(X, NUMBERS), (X, NUMBERS[:, :2])]), "needs 3 targets"),
        (lambda: make_drifting_stream(X, LABELS), "use make_joined_stream"),
    ],
)
def test_bad_input_names_its_cure(call, message):
    with pytest.raises(ValueError, match=message):
        call()
