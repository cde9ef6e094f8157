"""The scripts that reproduce the papers run in their quick modes, and resume exactly."""

import csv
import importlib
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import load_digits

from skdeepstream import RADAEClassifier

PAPERS = Path(__file__).resolve().parents[2] / "examples" / "papers"


@pytest.fixture
def script(monkeypatch, tmp_path):
    """Import a module of examples/papers, and work in an empty directory."""
    monkeypatch.syspath_prepend(PAPERS)
    monkeypatch.chdir(tmp_path)
    return importlib.import_module


@pytest.mark.parametrize("path", sorted(PAPERS.glob("[!_]*.py")), ids=lambda path: path.stem)
def test_quick_mode_runs_and_shows_something(path, tmp_path):
    done = subprocess.run(
        [sys.executable, path, "--quick"],
        cwd=tmp_path,
        env=os.environ | {"MPLBACKEND": "agg"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.strip() or list(tmp_path.rglob("*.png"))


@pytest.mark.parametrize(("model", "rate"), [("MI-DAE", 0.001), ("RA-DAE", 0.2)])
def test_an_interrupted_run_resumes_to_the_same_result(model, rate, script, monkeypatch):
    n_batches = 35  # in which MI-DAE finds enough hard rows only if its loss falls slowly
    main = script("ra_dae_table").main
    options = f"--quick --batches {n_batches} --depths 1 --models {model}".split()
    options += ["--learning-rate", str(rate), "--output"]
    main([*options, "whole"])

    cls = script("_ra_dae").MODELS[model][0]
    partial_fit, calls = cls.partial_fit, []

    def interrupted_once(self, X, y, **options):
        calls.append(len(y))
        partial_fit(self, X, y, **options)
        if len(calls) == 17:
            raise KeyboardInterrupt

    monkeypatch.setattr(cls, "partial_fit", interrupted_once)
    monkeypatch.setattr(script("_ra_dae"), "CHECKPOINT_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        main([*options, "resumed"])
    main([*options, "resumed"])
    main([*options, "resumed"])
    assert len(calls) == n_batches + 1  # only the interrupted batch was learned twice

    (whole,), (resumed,) = (list(Path(name).rglob("*.*")) for name in ("whole", "resumed"))
    with np.load(whole) as expected, np.load(resumed) as actual:
        assert "increment" in expected["action"]
        np.testing.assert_equal(dict(actual), dict(expected))


def test_the_table_matches_a_plain_loop_over_each_data_file(script, capsys):
    """Both files go to one output folder, so the second must not get the first one's result."""
    X, y = load_digits(return_X_y=True)
    for start in (0, 300):
        train, test = slice(start, start + 300), slice(1000, None)
        arrays = {"X_train": X[train], "y_train": y[train], "X_test": X[test], "y_test": y[test]}
        np.savez("data.npz", **arrays)
        options = "--data data.npz --batches 4 --width 8 --depths 1 --models RA-DAE"
        script("ra_dae_table").main(options.split())
        row = capsys.readouterr().out.splitlines()[-1].split()

        pixels = X.astype(np.float32) / 255
        stream = script("_ra_dae").make_drifting_stream(
            pixels[train], y[train], n_batches=4, masking=0.1, random_state=0
        )
        model = RADAEClassifier.from_paper(hidden_layer_sizes=(8,), random_state=0)
        *batches, last = stream
        for batch in batches:
            model.partial_fit(*batch, classes=stream.classes)
        local = 1 - model.score(*last)
        overall = 1 - model.partial_fit(*last).score(pixels[test], y[test])
        assert (row[2], row[6]) == (f"{100 * local:.1f}", f"{100 * overall:.1f}")


def test_the_csv_gets_one_row_for_each_stream_and_depth(script, capsys):
    options = "--quick --batches 4 --width 8 --depths 1 --csv table.csv"
    for more in ("", "--stationary", "--seed 1"):  # the last replaces the first
        script("ra_dae_table").main(f"{options} {more}".split())
    printed = [line.split() for line in capsys.readouterr().out.splitlines()[-4:]]
    header, drifting, stationary = csv.reader(Path("table.csv").read_text().splitlines())
    manual = (PAPERS.parents[1] / "doc" / "tables" / "ra_dae.csv").read_text().splitlines()
    assert header == next(csv.reader(manual))
    assert (drifting[0], stationary[0]) == ("Digits", "Digits, stationary")
    assert drifting[2::2] == [f"{row[2]} / {row[5]}" for row in printed]
