"""Models by streams by seeds."""

import threading
from functools import partial
from itertools import cycle

import joblib
import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from river import datasets, ensemble, naive_bayes, preprocessing
from river.evaluate import progressive_val_score
from river.metrics import Accuracy
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import SGDClassifier, SGDRegressor
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import StandardScaler
from small_models import blobs

from skdeepstream import SDAEClassifier
from skdeepstream.datasets import make_drifting_stream, make_frame_stream
from skdeepstream.evaluate import prequential, prequential_grid
from skdeepstream.pipeline import StreamPipeline
from skdeepstream.plotting import MetricDisplay

X, Y = blobs()
ZEROS = {"zeros": (np.zeros((30, 1)), np.zeros(30))}
grid_of = partial(prequential_grid, progress=False, batch_size=10)


class Off(RegressorMixin, BaseEstimator):
    """Answers ``by`` plus its seed. The class counts its runs, and can be made to fail."""

    n_runs, bad_seed = 0, None

    def __init__(self, by, random_state=None):
        self.by, self.random_state = by, random_state

    def partial_fit(self, X, y):
        if self.random_state == Off.bad_seed:
            raise RuntimeError("out of order")
        Off.n_runs += not hasattr(self, "started_")
        self.started_ = True

    def predict(self, X):
        return np.full(len(X), self.by + self.random_state)


OFF = {"far": Off(5), "near": Off(1)}


def test_means_spreads_and_ranks_by_hand():
    metrics = ["mae", "neg_mean_squared_error"]
    grid = grid_of(OFF, ZEROS, metrics=metrics, extra_scores=lambda model: {"by": model.by})
    assert grid.scores["zeros"]["far"]["mae"].tolist() == [5, 6, 7]
    table = grid.to_frame().set_index(["metric", "model"]).sort_index()[["mean", "std", "rank"]]
    # far, near, and the two baselines, which are never wrong and so share the ranks 1 and 2.
    assert_allclose(table.loc["mae"], [[6, 1, 4], [2, 1, 3], [0, 0, 1.5], [0, 0, 1.5]])
    assert table.loc["neg_mean_squared_error"]["rank"].tolist() == [4, 3, 1.5, 1.5]
    assert_allclose(table.loc["by"][:2], [[5, 0, np.nan], [1, 0, np.nan]])
    assert repr(grid).splitlines()[1].split()[:5] == ["zeros", "far", "6.0000", "±", "1.0000"]
    assert repr(grid.runs["zeros", 0]).splitlines()[-2].split()[-1] == "-"  # a baseline has no "by"


def test_the_bands_are_one_standard_deviation_about_the_mean():
    grid = grid_of(OFF, ZEROS, record_every=10)
    display = MetricDisplay.from_grid(grid, baselines=False, ax=Figure().subplots())
    assert list(display.lines_) == list(OFF)
    assert display.lines_["far"].get_xydata().tolist() == [[20, 6], [30, 6]]
    assert set(display.bands_["far"].get_paths()[0].vertices[:, 1]) == {5, 7}
    with pytest.raises(ValueError, match="'zeros'"):
        MetricDisplay.from_grid(grid, "ones")


def scaled_sgd(seed=None):
    return StreamPipeline([("scale", StandardScaler()), ("sgd", SGDClassifier(random_state=seed))])


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_each_run_is_prequential_with_that_seed_everywhere(n_jobs):
    make = partial(make_drifting_stream, X, Y, n_batches=2, batch_size=20, masking=0.5)
    streams = {"keyword": make, "argument": lambda number: make(random_state=number)}
    options = {"label_fraction": 0.7, "metrics": "accuracy", "record_every": 10}
    with joblib.parallel_config("threading"):
        grid = grid_of(scaled_sgd(99), streams, seeds=[3, 4], n_jobs=n_jobs, **options)
    for seed in (3, 4):
        stream = make(random_state=seed)
        alone = prequential(scaled_sgd(seed), stream, batch_size=10, random_state=seed, **options)
        for name in streams:
            np.testing.assert_equal(grid.runs[name, seed].curves, alone.curves)


def test_rivers_models_data_sets_and_generators_score_as_in_river():
    def bagging(seed):
        bag = ensemble.BaggingClassifier(naive_bayes.GaussianNB(), 2, seed=seed)
        return preprocessing.StandardScaler() | bag

    streams = {"sea": datasets.synth.SEA(noise=0.3, seed=99), "bananas": datasets.Bananas()}
    options = {"batch_size": None, "max_samples": 60, "seeds": [1, 2]}
    grid = grid_of({"bag": bagging(99)}, streams, **options)
    for seed in (1, 2):
        for name, rows in (streams | {"sea": datasets.synth.SEA(noise=0.3, seed=seed)}).items():
            (first, *rest), model = rows.take(60), bagging(seed)
            model.learn_one(*first)
            theirs = progressive_val_score(rest, model, Accuracy()).get()
            assert grid.runs[name, seed].scores["bag"]["accuracy"] == pytest.approx(theirs)


def test_a_stream_of_frames_gets_its_drift_scores():
    stream = partial(make_frame_stream, n_batches=4, batch_size=100)
    grid = grid_of(SDAEClassifier, {"parcels": stream}, seeds=[0], batch_size=None, window=100)
    expected = grid.runs["parcels", 0].drift_scores([200])["SDAEClassifier"]
    assert not np.isnan(expected["false_alarms"] + expected["recovery_rows"])
    for name, value in expected.items():
        assert_array_equal(grid.scores["parcels"]["SDAEClassifier"][name], [value])


def test_a_fitted_model_keeps_its_seed():
    model = SDAEClassifier(random_state=5).partial_fit(X[:20], Y[:20])
    grid = grid_of(model, {"blobs": (X[20:40], Y[20:40])}, seeds=[0], metrics="accuracy")
    alone = prequential(model, X[20:40], Y[20:40], batch_size=10, metrics="accuracy")
    np.testing.assert_equal(grid.runs["blobs", 0].curves, alone.curves)


def test_an_interrupted_grid_resumes_and_only_what_changed_runs_again(tmp_path, monkeypatch):
    def n_runs(models=OFF, streams=ZEROS, **options):
        before = Off.n_runs
        grid = grid_of(models, streams, cache=tmp_path, **options)
        assert grid.scores["zeros"]["far"]["mae"].tolist() == [5, 6, 7]
        return Off.n_runs - before

    with monkeypatch.context() as patch:
        patch.setattr(Off, "bad_seed", 2)
        with pytest.raises(RuntimeError, match="'far' on the stream 'zeros' with seed 2"):
            n_runs()
    assert [n_runs(), n_runs()] == [4, 0]
    assert n_runs(OFF | {"near": Off(2)}) == 3
    assert n_runs(streams={"zeros": lambda seed: ZEROS["zeros"]}) == 0
    assert n_runs(streams={"zeros": (np.ones((30, 1)), np.zeros(30))}) == 6
    for path in (tmp_path / "far").glob("zeros-1-*"):
        path.write_bytes(path.read_bytes()[:50])
    assert n_runs() == 1
    assert n_runs(delay=1) == 6


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"streams": (X, Y)}, "dict of name: stream"),
        ({"streams": {"once": iter([(X, Y)])}}, "'once' can be read only once"),
        ({"streams": {"dict": {"y": Y}}}, "needs 'X'"),
        ({"seeds": 3}, r"such as range\(5\)"),
        ({"seeds": [1, 1]}, "distinct"),
        ({"random_state": 0}, r"takes no \['random_state'\]"),
        ({"models": GaussianNB}, "Pass an instance"),
        ({"models": [GaussianNB(), SGDRegressor()]}, "share no metric"),
    ],
)
def test_a_bad_grid_is_refused(arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        grid_of(**{"models": GaussianNB(), "streams": {"blobs": (X, Y)}} | arguments)


def cached_mae(folder, stream, model=OFF["near"], **options):
    grid = grid_of({"m": model}, {"s": stream}, seeds=[0], cache=folder, **options)
    return next(iter(grid.scores["s"]["m"].values())).item()


class FileRows:
    def __init__(self, path):
        self.path = path

    def __iter__(self):
        yield np.zeros((30, 1)), np.full(30, float(self.path.read_text()))


@pytest.mark.parametrize(
    "reader",
    [
        FileRows,
        lambda path: lambda seed: iter(FileRows(path)),
        lambda path: {"X": lambda seed: cycle(FileRows(path)), "max_samples": 50},
    ],
    ids=["iterable", "generator", "endless"],
)
def test_the_cache_knows_a_stream_by_its_rows(tmp_path, reader):
    path, before = tmp_path / "target.txt", Off.n_runs
    for target in (3, 8, 3):
        path.write_text(str(target))
        assert cached_mae(tmp_path, reader(path)) == target - 1
    assert Off.n_runs - before == 2


def test_the_cache_sees_a_mask(tmp_path):
    y = np.repeat([0.0, 3.0, 7.0], 10)
    assert cached_mae(tmp_path, (X[:30], np.ma.masked_equal(y, 3))) == 6
    assert cached_mae(tmp_path, (X[:30], np.ma.masked_equal(y, 7))) == 2


@pytest.mark.parametrize(
    "script",
    [
        "metric = lambda y, guess: {}",
        "def metric(y, guess): return {}",
        "def metric(y, guess, value={}): return value",
        "metric = (lambda value: lambda y, guess: value)({})",
        "VALUE = {}\ndef helper(): return VALUE\ndef metric(y, guess): return helper()",
        "class Metric:\n def __call__(self, y, guess): return {}\nmetric = Metric()",
    ],
)
def test_the_cache_sees_a_change_in_the_users_code(tmp_path, script):
    before = Off.n_runs
    for value in (1, 2, 1):
        exec(script.format(value), names := {"__name__": "__main__"})
        assert cached_mae(tmp_path, ZEROS["zeros"], metrics={"own": names["metric"]}) == value
    assert Off.n_runs - before == 2


def test_what_cannot_be_hashed_is_not_cached(tmp_path):
    lock = threading.Lock()
    with pytest.warns(UserWarning, match="'m' on 's' are not cached"):
        assert (
            cached_mae(tmp_path, ZEROS["zeros"], extra_scores=lambda _: {"a": lock.locked()}) == 1
        )
    assert not list(tmp_path.iterdir())


def test_a_frozen_model_is_scored_on_the_same_rows_as_a_learner():
    models = {"frozen": FrozenEstimator(GaussianNB().fit(X[:20], Y[:20])), "new": GaussianNB()}
    grid = grid_of(models, {"blobs": (X, Y)}, seeds=[0])
    together = prequential(models, X, Y, batch_size=10)
    np.testing.assert_equal(grid.runs["blobs", 0].curves, together.curves)
