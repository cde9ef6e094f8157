"""Regressors in the evaluator, searches, pipelines, plots and other libraries."""

import gc
import pickle
import tracemalloc
from decimal import Decimal
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from joblib import parallel_config
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from river import ensemble, linear_model, preprocessing, stream, tree
from river import metrics as river_metrics
from river.evaluate import progressive_val_score
from sklearn import metrics
from sklearn.base import BaseEstimator, RegressorMixin, clone, is_classifier, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import SGDClassifier, SGDRegressor
from sklearn.model_selection import cross_val_score
from sklearn.preprocessing import StandardScaler

from skdeepstream import RADAERegressor
from skdeepstream.compat import ColdStartRegressor, FromRiver, to_river
from skdeepstream.evaluate import prequential, prequential_grid
from skdeepstream.model_selection import StreamSplit, prequential_scorer
from skdeepstream.pipeline import StreamPipeline
from skdeepstream.plotting import MetricDisplay

# For each, fit must be one pass in order.
REGRESSORS = [
    SGDRegressor(max_iter=1, tol=None, shuffle=False, eta0=0.05, random_state=0),
    RADAERegressor(16, chunk_size=50, max_iter=1, shuffle=False, random_state=0),
]

RNG = np.random.default_rng(0)
X = RNG.normal(size=(200, 5))
Y = 10 + X @ [2, -1, 0.5, 0, 0] + RNG.normal(scale=0.3, size=200)
FRAME = pd.DataFrame(X, columns=list("abcde"))


@pytest.fixture(params=REGRESSORS, ids=lambda model: type(model).__name__)
def model(request):
    return clone(request.param)


class Echo(RegressorMixin, BaseEstimator):
    """Predicts its first column, and keeps what it was taught."""

    def fit(self, X, y):
        return self.partial_fit(X, y)

    def partial_fit(self, X, y):
        self.targets_ = y
        return self

    def partial_fit_unlabeled(self, X):
        self.unlabeled_ = X

    def predict(self, X):
        return np.asarray(X)[:, 0]

    def predict_interval(self, X, coverage=0.9):
        return self.predict(X)[:, None] + [-coverage, coverage]

    def predict_quantiles(self, X, quantiles):
        return self.predict(X)[:, None] + np.asarray(quantiles)


def run(model, X=X, y=Y, **options):
    return prequential({"m": model}, X, y, progress=False, **options)


def rows(n_rows=200):
    return list(stream.iter_array(X[:n_rows], Y[:n_rows], feature_names=list("abcde")))


def test_the_scores_are_those_of_a_plain_loop(model):
    result, guesses = run(model, batch_size=20, window=40, holdout=(X[:30], Y[:30])), []
    for start in range(0, 200, 20):
        batch = slice(start, start + 20)
        guesses += list(model.predict(X[batch])) if start else []
        model.partial_fit(X[batch], Y[batch])
    scores = result.scores["m"]
    assert list(scores)[:3] == ["mae", "rmse", "r2"]
    assert scores["mae"] == pytest.approx(metrics.mean_absolute_error(Y[20:], guesses))
    assert scores["rmse"] == pytest.approx(metrics.root_mean_squared_error(Y[20:], guesses))
    assert scores["r2"] == pytest.approx(metrics.r2_score(Y[20:], guesses))
    assert scores["holdout_r2"] == pytest.approx(model.score(X[:30], Y[:30]))
    window = result.curves["m"]["window_r2"][-1]
    assert window == pytest.approx(metrics.r2_score(Y[-40:], guesses[-40:]))


def test_few_late_targets_teach_and_workers_change_nothing(model):
    options = {"batch_size": 10, "delay": 15, "label_fraction": 0.7, "random_state": 0}
    serial = prequential([model, model], X, Y, window=50, **options)
    with parallel_config("multiprocessing"):  # whose workers start sooner
        parallel = prequential([model, model], X, Y, window=50, n_jobs=2, **options)
    pd.testing.assert_frame_equal(parallel.to_frame(curves=True), serial.to_frame(curves=True))
    errors = [curve["window_mae"][-1] for curve in serial.curves.values()]
    assert errors[0] < min(errors[2:])


def test_baselines_know_only_the_targets_that_have_arrived():
    y = [1, 3, 8, 4.5]
    prompt = run(Echo(), X[:4], y, batch_size=1).scores
    late = run(Echo(), X[:4], y, batch_size=1, delay=1).scores
    assert prompt["previous value"]["mae"] == (2 + 5 + 3.5) / 3
    assert prompt["running mean"]["mae"] == (2 + 6 + 0.5) / 3
    assert late["previous value"]["mae"] == (7 + 1.5) / 2
    assert late["running mean"]["mae"] == (7 + 2.5) / 2


@pytest.mark.parametrize("fitted", [False, True])
def test_a_large_offset_changes_no_score(fitted):
    guesses, y = np.round(X * 8) / 8 + 10, np.round(Y * 8) / 8  # exact also beside the offset
    model = Echo().fit(X, Y) if fitted else Echo()
    plain, shifted = run(model, guesses, y), run(model, guesses + 1e12, y + 1e12)
    assert plain.n_samples_scored == (200 if fitted else 100)
    for name, precision in {"m": 1e-12, "previous value": 1e-12, "running mean": 1e-3}.items():
        for metric in ("mae", "rmse", "r2"):
            assert_allclose(
                shifted.scores[name][metric], plain.scores[name][metric], precision, precision
            )


@pytest.mark.parametrize("guess", [5.0, 6.0])
def test_r2_of_a_constant_target_is_scikit_learns(guess):
    score = run(Echo(), np.full((4, 1), guess), [5] * 4, batch_size=1).scores["m"]["r2"]
    assert score == metrics.r2_score([5] * 3, [guess] * 3)


@pytest.mark.parametrize(
    ("metric", "function", "sign", "exact"),
    [
        ("neg_mean_squared_error", metrics.mean_squared_error, -1, True),
        ("neg_max_error", metrics.max_error, -1, True),
        (metrics.mean_absolute_error, metrics.mean_absolute_error, 1, True),
        (metrics.r2_score, metrics.r2_score, 1, True),
        ("neg_median_absolute_error", metrics.median_absolute_error, -1, False),
        (metrics.make_scorer(metrics.d2_pinball_score), metrics.d2_pinball_score, 1, False),
        (partial(metrics.mean_pinball_loss, alpha=0.5), metrics.mean_pinball_loss, 1, False),
    ],
)
def test_scikit_learns_metrics(monkeypatch, metric, function, sign, exact):
    if exact:
        monkeypatch.setattr("skdeepstream.evaluate._contestant.SAMPLE_SIZE", 5)
    score = run(Echo(), metrics={"score": metric}).scores["m"]["score"]
    assert score == pytest.approx(sign * function(Y[100:], X[100:, 0]))


@pytest.mark.filterwarnings("ignore:.*take no sample_weight")
def test_quantiles_and_intervals_are_scored_at_any_level():
    y, weights = X[:, 0] + X[:, 1], np.linspace(1, 3, 200)
    names = ["pinball_loss", "pinball_loss[0.8]", "coverage", "coverage[0.5]"]
    scores = run(Echo(), X, y, metrics=names, sample_weight=weights).scores

    def pinball(level):
        options = {"alpha": level, "sample_weight": weights[100:]}
        return metrics.mean_pinball_loss(y[100:], X[100:, 0] + level, **options)

    covered = [np.average(abs(X[100:, 1]) <= c, weights=weights[100:]) for c in (0.9, 0.5)]
    expected = [np.mean([pinball(level) for level in (0.05, 0.5, 0.95)]), pinball(0.8), *covered]
    assert_allclose([scores["m"][name] for name in names], expected)
    assert np.isnan([scores["running mean"][name] for name in names]).all()


def test_a_search_minimises_the_pinball_loss_and_a_coverage_has_no_rank():
    score = prequential_scorer("pinball_loss[0.8]")(Echo().fit(X, Y), X, Y)
    assert score == pytest.approx(-metrics.mean_pinball_loss(Y, X[:, 0] + 0.8, alpha=0.8))
    with pytest.raises(ValueError, match="widest intervals"):
        prequential_scorer("coverage")
    grid = prequential_grid(Echo(), {"s": (X, Y)}, seeds=[0], metrics=["coverage", "pinball_loss"])
    ranks = grid.to_frame().set_index(["model", "metric"])["rank"]["Echo"]
    assert_array_equal(ranks[["coverage", "pinball_loss"]], [np.nan, 1])


def test_memory_does_not_grow_with_the_stream(monkeypatch):
    monkeypatch.setattr("skdeepstream.evaluate._contestant.SAMPLE_SIZE", 50)
    held = []

    def batches():
        for index in range(40):
            if index in (15, 39):
                gc.collect()
                held.append(tracemalloc.get_traced_memory()[0])
            yield X, Y + index

    tracemalloc.start()
    try:
        run(
            Echo(),
            batches(),
            None,
            metrics=["r2", "explained_variance"],
            window=9,
            record_every=10**6,
        )
    finally:
        tracemalloc.stop()
    assert held[1] - held[0] < 24 * 200 * 4


@pytest.mark.parametrize(
    "y",
    [
        [1, 2, None, Decimal("4.5")],
        np.array([1, 2, np.nan, 4.5], np.float32),
        np.ma.masked_equal([1, 2, 3, 4.5], 3),
        pd.Series([1, 2, None, 4.5], dtype="Float64"),
        pl.Series([1.0, 2.0, None, 4.5]),
        pa.chunked_array([[1, 2, None, 4.5]]),
    ],
)
def test_a_missing_target_is_an_unlabelled_row(y):
    result = run(Echo(), X[:4], y, batch_size=2)
    assert (result.n_samples_scored, result.models["m"].targets_.tolist()) == (1, [4.5])
    assert_array_equal(result.models["m"].unlabeled_, X[2:3])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"models": [Echo(), SGDClassifier()]}, "'SGDClassifier' is a classifier and 'Echo' is a"),
        ({"models": [Echo(), tree.HoeffdingTreeClassifier()]}, "once for each kind"),
        ({"models": SGDClassifier()}, "continuous.*Bin the values.*RADAERegressor"),
        ({"models": SGDClassifier(), "y": Y > 10, "metrics": "mae"}, "'mae' is for regressors"),
        ({"models": {"running mean": Echo()}}, "other than"),
        ({"metrics": "accuracy"}, "'accuracy' scores classes.*'mae'"),
        ({"metrics": "f1_macro"}, "'f1_macro' does not suit a regressor"),
        ({"metrics": "roc_auc"}, "'roc_auc' does not suit a regressor"),
        ({"metrics": metrics.log_loss}, "'log_loss' does not suit a regressor"),
        ({"metrics": "mea"}, r"Unknown metric 'mea'. Use one of \['mae'"),
        ({"metrics": "coverage[90]"}, "between 0 and 1"),
        ({"classes": [0, 1]}, "leave classes out"),
        ({"y": [*Y[1:], "12 kg"]}, "'12 kg' in row 199"),
        ({"y": np.arange(200).astype("m8[s]")}, "must be a number"),
        ({"y": [*Y[1:], np.inf]}, "infinity, first in row 199"),
    ],
)
def test_bad_input_names_its_cause(arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        prequential(**{"models": Echo(), "X": X, "y": Y} | arguments)


@pytest.mark.parametrize(("scale", "printed"), [(1e-6, "1.000e-06"), (1e20, "1.000e+20")])
def test_errors_of_any_size_print_legibly(scale, printed):
    assert printed in str(run(Echo(), 0 * X, np.full(200, scale)))


@pytest.mark.parametrize(("metric", "sign"), [(None, 1), ("mae", -1), ("rmse", -1)])
def test_a_search_scores_as_the_evaluator(model, metric, sign):
    scores = cross_val_score(model, X, Y, scoring=prequential_scorer(metric), cv=StreamSplit())
    assert scores == pytest.approx([sign * run(model).scores["m"][metric or "r2"]])


def test_a_pipeline_is_a_regressor(model):
    pipeline = StreamPipeline([("scale", StandardScaler()), ("model", model)])
    assert run(pipeline, 1000 * X, batch_size=20).curves["m"]["cumulative_mae"][-1] < 3
    assert is_regressor(to_river(pipeline).estimator_)
    assert hasattr(pipeline, "predict_interval") == hasattr(model, "predict_interval")


def test_a_pipeline_transforms_the_rows_for_an_interval():
    pipeline = StreamPipeline([("scale", StandardScaler()), ("no", "passthrough"), ("m", Echo())])
    with pytest.raises(NotFittedError):
        pipeline.predict_interval([[0]])
    pipeline.partial_fit([[0], [4]], [0.5, 1.5])
    assert pipeline.predict_interval([[6]], coverage=0.5).tolist() == [[1.5, 2.5]]
    assert pipeline.predict_quantiles([[6]], [0.25, 0.5]).tolist() == [[2.25, 2.5]]


def test_the_plot_names_the_metric_and_greys_the_baselines():
    display = MetricDisplay.from_result(run(Echo()), ax=Figure().subplots())
    assert display.ax_.get_ylabel() == "MAE on recent rows"
    assert [line.get_color() == "gray" for line in display.lines_.values()] == [False, True, True]


def test_rivers_evaluator_agrees_with_ours(model):
    theirs = progressive_val_score(rows(60), to_river(model), river_metrics.MAE()).get()
    ours = run(model, X[:60], Y[:60], batch_size=1).scores["m"]["mae"]
    assert theirs == pytest.approx((59 * ours + Y[0]) / 60)  # river scores its first guess, zero


def test_river_mini_batches_match_by_name_and_carry_weights(model):
    adapter, weights = to_river(model), np.linspace(1, 2, 200)
    assert adapter.predict_many(FRAME).tolist() == [0] * 200
    with pytest.raises(ValueError, match="NaN or None"):
        adapter.learn_one({"z": 1.0}, None)
    adapter.learn_many(FRAME[list("cabed")], pd.Series(Y), w=weights)
    expected = model.partial_fit(X, Y, sample_weight=weights).predict(X)
    assert_allclose(adapter.predict_many(pl.from_pandas(FRAME)), expected, rtol=1e-6)
    assert to_river(model).predict_one(rows(1)[0][0]) == pytest.approx(expected[0])
    assert adapter.clone().predict_one({"a": 1}) == 0
    with pytest.raises(ValueError, match="leave classes out"):
        to_river(model, classes=[0, 1])


@pytest.mark.parametrize(
    "peer",
    [
        tree.HoeffdingTreeRegressor(),
        preprocessing.StandardScaler() | linear_model.LinearRegression(),
        ensemble.BaggingRegressor(tree.HoeffdingTreeRegressor(), n_models=2, seed=0),
    ],
    ids=["tree", "pipeline", "ensemble"],
)
def test_a_river_regressor_scores_in_our_evaluator_as_in_rivers(peer):
    result = run(peer, FRAME, batch_size=1)
    theirs = progressive_val_score(rows(), peer.clone(), river_metrics.MAE()).get()
    assert theirs == pytest.approx((199 * result.scores["m"]["mae"] + Y[0]) / 200)
    adapter = pickle.loads(pickle.dumps(result.models["m"]))
    assert is_regressor(adapter)
    assert not hasattr(adapter, "predict_proba")
    assert clone(adapter).fit(FRAME, Y).score(FRAME, Y) == metrics.r2_score(
        Y, adapter.predict(FRAME)
    )
    assert is_classifier(FromRiver(tree.HoeffdingTreeClassifier()))


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("batch_size", [1, 20])
@pytest.mark.parametrize("pretrain_size", [0, 20])
def test_under_scikit_multiflow(model, batch_size, pretrain_size):
    pytest.importorskip("skmultiflow", reason="scikit-multiflow 0.5.3 must be built from source")
    from skmultiflow.data import DataStream
    from skmultiflow.evaluation import EvaluatePrequential

    options = {"batch_size": batch_size, "pretrain_size": pretrain_size}
    ours = run(model, X[:60], Y[:60], **options).scores["m"]["mae"]
    if not pretrain_size:
        model = ColdStartRegressor(model)
        ours = ((60 - batch_size) * ours + Y[:batch_size].sum()) / 60
    evaluator = EvaluatePrequential(metrics=["mean_absolute_error"], **options)
    evaluator.evaluate(DataStream(X[:60], Y[:60]), [model])
    assert evaluator.global_sample_count == 60
    assert evaluator.get_mean_measurements(0).get_average_error() == pytest.approx(ours)


def test_a_cold_start_guesses_again_after_reset(model):
    wrapper = ColdStartRegressor(model, default=2.5).fit(X, Y)
    assert_array_equal(wrapper.predict(X), clone(model).fit(X, Y).predict(X))
    assert wrapper.reset().predict(X[:2]).tolist() == [2.5, 2.5]
