"""The defaults learn real data, judged against peers and baselines."""

import importlib
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer, load_digits, load_wine
from sklearn.model_selection import cross_val_score
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from subjects import learner_of

from skdeepstream import RADAEClassifier, SDAEClassifier
from skdeepstream._data.rows import Rows
from skdeepstream.datasets import (
    make_class_incremental_stream,
    make_drifting_stream,
    make_stationary_stream,
)

REFEREE = Path(__file__).resolve().parents[3] / "shared" / "referee.py"


@pytest.fixture
def referee(monkeypatch):
    if not REFEREE.exists():
        pytest.skip("the real streams are not beside this clone")
    monkeypatch.syspath_prepend(REFEREE.parent)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    return importlib.import_module("referee")


@pytest.mark.parametrize("stream", ["electricity", "weather", "rialto", "covertype"])
def test_a_real_stream_is_learned_better_than_by_the_forest_or_the_read_out(referee, stream):
    ours, forest = (referee.score("rows", stream, name, size=3000) for name in ("radae", "arf"))
    assert ours["accuracy"] > max(forest["accuracy"], ours["previous_label"])
    # The read-out passes that alone. It has less to go on when labels come a hundred at a time.
    trained, frozen = (
        referee.score("rows", stream, name, size=10_000, batch=100)["accuracy"]
        for name in ("radae", "radae:learning_rate_init=1e-12")
    )
    assert trained > frozen + 1


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("load", [load_wine, load_breast_cancer, load_digits])
def test_fit_on_unscaled_columns_matches_a_scaled_mlp(load):
    X, y = load(return_X_y=True)
    peer = make_pipeline(StandardScaler(), MLPClassifier(random_state=0))
    ours = cross_val_score(RADAEClassifier(random_state=0), X, y).mean()
    assert ours > cross_val_score(peer, X, y).mean() - max(0.01, 2.5 / len(y))  # or two rows


def test_the_reconstruction_beats_the_mean():
    X, y = load_digits(return_X_y=True)
    model = SDAEClassifier(random_state=0).fit(X, y)
    scaled = learner_of(model).experts.encoder.encode(Rows(X)).dense
    assert model.reconstruction_error(X).mean() < 0.6 * scaled.var(axis=0).sum() / 2


def test_new_classes_empty_no_pool():
    X, y = load_digits(return_X_y=True)
    model = SDAEClassifier(chunk_size=50, readout_window=0, random_state=0)
    for batch in make_class_incremental_stream(X, y, batch_size=50, random_state=0):
        model.partial_fit(*batch)
    assert model.history_["drift"].any()
    assert np.mean(model.predict(X[y < 2]) == y[y < 2]) > 0.8


def test_the_controller_grows_a_narrow_layer_and_shrinks_a_wide_one():
    X, y = load_digits(return_X_y=True)
    narrow = RADAEClassifier(4, chunk_size=100, random_state=0)
    wide = RADAEClassifier(512, chunk_size=100, random_state=0)
    for rows, labels in make_stationary_stream(X, y, n_batches=40, batch_size=100, random_state=0):
        narrow.partial_fit(rows, labels)
        wide.partial_fit(rows[:, 20:23], rows[:, 21] > 8)
    assert narrow.hidden_layer_sizes_[0] >= 32
    assert wide.hidden_layer_sizes_[0] <= 128


def test_unlabelled_images_lower_the_error_without_swallowing_rare_classes(referee):
    data = np.load(referee.DATA / "mnist.npz")
    X, y, X_test, y_test = (data[key] for key in ("X_train", "y_train", "X_test", "y_test"))
    with_them, without = (RADAEClassifier(random_state=1) for _ in range(2))
    for rows, labels in make_drifting_stream(X, y, n_batches=60, masking=0.1, random_state=1):
        with_them.partial_fit_unlabeled(rows[50:]).partial_fit(rows[:50], labels[:50])
        without.partial_fit(rows[:50], labels[:50])
    assert with_them.score(X_test, y_test) > without.score(X_test, y_test)
