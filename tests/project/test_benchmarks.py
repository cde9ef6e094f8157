"""The benchmark scripts run, and write the tables that the manual shows."""

import csv
import importlib
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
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


def header(path):
    with open(path, encoding="utf-8", newline="") as file:
        return [name.removesuffix("†") for name in next(csv.reader(file))]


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
        monkeypatch.setattr(sys, "argv", ["tables.py", *map(str, arguments)])
        benchmark("tables").main()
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
