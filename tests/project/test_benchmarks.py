"""The benchmark scripts run, and write the tables that the manual shows."""

import csv
import importlib
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import gmean
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.datasets import load_digits
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from skdeepstream.datasets import make_frame_stream
from skdeepstream.evaluate import prequential

ROOT = Path(__file__).resolve().parents[2]


def run(script, folder):
    command = [sys.executable, ROOT / "examples" / "benchmarks" / script, "--quick"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def run_main(module, monkeypatch, *arguments):
    monkeypatch.setattr(sys, "argv", [module.__file__, *map(str, arguments)])
    module.main()


def header(path):
    with open(path, encoding="utf-8", newline="") as file:
        return next(csv.reader(file))


@pytest.mark.parametrize("script", ["tables.py", "speed.py"])
def test_the_manuals_tables_are_those_that_a_script_writes(script, tmp_path):
    if script == "tables.py":
        pytest.importorskip("river", minversion="0.27", reason="for its bundled data sets")
    run(script, tmp_path)
    written = list((tmp_path / "output").glob("*.csv"))
    shown = [table for table in written if (ROOT / "doc" / "tables" / table.name).exists()]
    assert shown
    for table in shown:
        assert header(table) == header(ROOT / "doc" / "tables" / table.name)


def test_the_cd1_benchmark_times_both_sizes(tmp_path):
    lines = run("cd1_speed.py", tmp_path).splitlines()
    assert [line.split()[0] for line in lines[-2:]] == ["128", "500"]


@pytest.fixture
def benchmark(monkeypatch):
    """Import one of the benchmarks' modules."""
    monkeypatch.syspath_prepend(ROOT / "examples" / "benchmarks")
    return importlib.import_module


def test_the_streaming_lda_is_scikit_learns(benchmark):
    X, y = load_digits(return_X_y=True)
    rows = np.sort(np.concatenate([np.flatnonzero(y == label)[:20] for label in range(10)]))
    model = benchmark("_peers").StreamingLDA(shrinkage=0.1)
    for batch in np.array_split(rows, 7):
        model.partial_fit(X[batch], y[batch])
    theirs = LinearDiscriminantAnalysis(solver="lsqr", shrinkage=0.1).fit(X[rows], y[rows])
    assert np.array_equal(model.predict(X), theirs.predict(X))


def test_the_replayed_rows_are_the_latest_of_each_class_in_equal_numbers(benchmark, monkeypatch):
    model, taught = benchmark("_peers").ReplayMLP(0, n_stored=4), []
    monkeypatch.setattr(model.mlp, "partial_fit", lambda X, y, classes: taught.append((X, y)))
    model.partial_fit(np.arange(10)[:, None], np.array([0] * 9 + [1]))
    model.partial_fit(np.full((40, 1), 99), np.full(40, 2))
    X, y = taught[-1]
    assert np.bincount(y).tolist() == [20, 20, 40]
    assert [set(X[y == label, 0]) for label in (0, 1)] == [{7, 8}, {9}]


def test_a_class_not_yet_met_costs_the_floor(benchmark):
    class Certain:
        classes_ = np.array(["b"])

        def partial_fit(self, X, y, classes):
            assert classes is None

        def predict_proba(self, X):
            return np.ones((len(X), 1))

    model = benchmark("_models").Floored(Certain(), tell_classes=False)
    options = {"classes": ["a", "b"], "batch_size": 1, "metrics": ["log_loss", "accuracy"]}
    scores = prequential(model, np.zeros((3, 1)), list("bba"), **options).scores["Floored"]
    assert (scores["log_loss"], scores["accuracy"]) == pytest.approx((np.log(1e4) / 2, 0.5))


@pytest.mark.parametrize(
    ("name", "package"),
    [("LightGBM", "lightgbm"), ("Vowpal Wabbit", "vowpalwabbit")],
)
def test_a_peer_learns_a_frame(benchmark, name, package):
    pytest.importorskip(package, reason="in the benchmarks extra")
    ((X, _),) = make_frame_stream(n_batches=1, batch_size=1100, text=True, random_state=0)
    y = np.where(X["city"] == "Oslo", "north", "south")
    model = benchmark("_models").build_floored(name, 0)
    result = prequential({name: model}, X, y, classes=np.unique(y), pretrain_size=1000)
    assert result.scores[name]["accuracy"] > 0.9


def test_finished_runs_outlive_a_peers_package_and_others_are_skipped(
    benchmark, monkeypatch, tmp_path, capsys
):
    def table(*options):
        folders = ["--data", tmp_path, "--output", tmp_path, "--tables", tmp_path]
        arguments = [*folders, "--only", "new_classes", "--models", "streaming LDA", *options]
        run_main(benchmark("tables"), monkeypatch, *arguments)
        return capsys.readouterr().out

    def absent(*arguments, **options):
        raise ModuleNotFoundError("No module named 'lda'")

    X, y = load_digits(n_class=4, return_X_y=True)
    np.savez(tmp_path / "mnist.npz", X_train=X[::2], y_train=y[::2], X_test=X[1::2], y_test=y[1::2])
    np.savez(tmp_path / "fashion_mnist.npz", X_train=X, y_train=y, X_test=X, y_test=y)
    first = table()
    assert "streaming LDA | 9" in first
    # What the peer calls goes missing. Changing its own code would rightly start a new run.
    monkeypatch.setattr(np, "outer", absent)
    assert table() == first
    assert "Skipped streaming LDA: No module named 'lda'" in table("--seeds", 1)
    assert "streaming LDA" in (tmp_path / "new_classes.csv").read_text("utf-8")


def test_the_latency_benchmark_prints_every_measure(tmp_path):
    pytest.importorskip("river")
    firsts = [line.split(" | ")[0] for line in run("latency.py", tmp_path).splitlines()]
    assert {"1", "100", "RA-DAE", "covertype", "predict", "partial_fit", "One thread"} <= {*firsts}


def test_the_arena_reruns_our_column_and_keeps_the_rest(benchmark, monkeypatch, tmp_path, capsys):
    arena = benchmark("arena")
    monkeypatch.setattr(arena, "N_UNSCORED", 100)
    ((X, y),) = make_frame_stream(n_batches=1, batch_size=300, random_state=0)
    X.assign(y=y).to_parquet(tmp_path / "bank.parquet")
    table = shutil.copy(ROOT / "doc" / "tables" / "arena.csv", tmp_path)
    before = pd.read_csv(table, index_col="Stream")
    options = ["--data", tmp_path, "--tables", tmp_path, "--only", "arena", "--streams", "bank"]
    run_main(arena, monkeypatch, *options, "--keep-peers")
    after = pd.read_csv(table, index_col="Stream")
    changes = after.loc[before.index].compare(before)
    assert {*changes.index} == {"bank", "Geometric mean"}
    assert {*changes.columns.get_level_values(0)} == {"RA-DAE", "Ratio"}
    ratios = (after["RA-DAE"] / after["Peer's loss"]).dropna()
    assert after["Ratio"].tolist() == pytest.approx([*ratios, gmean(ratios)], abs=6e-4)
    assert f"leads on {sum(ratios < 0.9995)} of 21" in capsys.readouterr().out


@pytest.mark.parametrize("name", ["RA-DAE", "LightGBM"])  # by id, and by partial_fit
def test_the_arena_withholds_late_labels_for_the_whole_delay(benchmark, monkeypatch, name):
    class LatestTarget(RegressorMixin, BaseEstimator):
        def partial_fit(self, X, y):
            self.latest_ = y[-1]
            return self

        def predict(self, X):
            return np.full(len(X), self.latest_)

    arena = benchmark("arena")
    monkeypatch.setattr(arena, "build_regressor", lambda name, seed: LatestTarget())
    batch_numbers = np.arange(4000) // 100 * 1.0
    X = pd.DataFrame({"x": np.zeros(4000)})
    assert [arena.measure(name, 0, X, batch_numbers, delay) for delay in (0, 1000)] == [1, 11]


@pytest.fixture
def shops(benchmark, tmp_path):
    """Two weekly patterns, each of which grows by 1 a week."""
    days = np.arange(42).repeat(2)
    dates = pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D")
    sales = np.tile([10.0, 50.0], 42) * (1 + days % 7) + days // 7
    frame = pd.DataFrame({"station": ["a", "b"] * 42, "date": dates, "y": sales})
    frame.to_parquet(tmp_path / "chicago.parquet")
    return benchmark("series").Panel(tmp_path, "chicago")


def test_a_forecasts_error_is_relative_to_the_last_seasons(benchmark, shops):
    assert shops.loss(shops.y[shops.scored] + 0.5) == pytest.approx(0.5)
    yesterdays = shops.column(shops.wide.shift())[shops.scored]
    assert benchmark("series").forecaster_loss(shops, 0) < shops.loss(yesterdays) / 2


def test_no_lag_feature_holds_its_own_rows_target_or_a_later_one(benchmark, shops):
    def features():
        series = benchmark("series")
        return np.column_stack([series.lag_features(shops), series.levels(shops)])

    before, known = features(), shops.steps <= 30
    shops.wide.iloc[30:] += 1000
    np.testing.assert_array_equal(features()[known], before[known])
    assert np.nanmax(features()[~known] - before[~known]) == pytest.approx(1000)


def test_the_manual_credits_every_data_set_that_has_a_recipe(benchmark):
    recipes = {*benchmark("make_data").RECIPES}
    assert {*benchmark("arena").ALL, *benchmark("series").PANELS} <= recipes
    page = (ROOT / "doc" / "benchmarks.rst").read_text("utf-8")
    assert {name for name in recipes if f"   ``{name}``, " not in page} == set()


def test_a_lost_source_does_not_stop_the_other_recipes(benchmark, monkeypatch, tmp_path):
    def lost():
        raise OSError("not found")

    make_data, frame = benchmark("make_data"), pd.DataFrame({"y": [1, 2]})
    monkeypatch.setattr(make_data, "RECIPES", {"lost": lost, "found": lambda: frame})
    with pytest.raises(SystemExit, match="Could not make lost: not found"):
        run_main(make_data, monkeypatch, tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["found.parquet"]
    assert pd.read_parquet(tmp_path / "found.parquet").equals(frame)
