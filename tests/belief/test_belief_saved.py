"""Belief models that earlier releases saved open whole, and go on learning."""

import gzip
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_iris
from subjects import answer, through_pickle

SAVED = Path(__file__).parents[1] / "saved"
ADAPTIVE = sorted(SAVED.glob("format_[12]/adaptive_dbn*.npy"))
STATIC = sorted(
    [*SAVED.glob("format_[12]/belief_network.npy"), *SAVED.glob("format_[12]/dbn_classifier.npy")]
)


def each_of(paths):
    return pytest.mark.parametrize("path", paths, ids=lambda p: f"{p.parent.name}-{p.stem}")


def opened(path):
    return pickle.loads(gzip.decompress(path.with_suffix(".pickle.gz").read_bytes()))


def stream(path):
    """The rows of which the saved model has learned the first 443."""
    X, species = load_iris(return_X_y=True)
    order = np.arange(450) * 67 % 150
    X, species = X[order], species[order]
    if path.stem.endswith("frame"):
        X = pd.DataFrame(
            {
                "petal": np.where(order % 11, X[:, 2], np.nan),
                "bed": np.array(["north", "south", "east", "west"])[species + order % 2],
                "picked": pd.Timestamp("2024-05-01") + pd.to_timedelta(order * 7, unit="h"),
            }
        )
    return X, np.array(["setosa", "versicolor", "virginica"])[species]


@each_of(ADAPTIVE + STATIC)
def test_it_answers_as_it_did_and_can_be_saved_again(path):
    model, (X, _) = opened(path), stream(path)
    assert_allclose(answer(model, X[:30]), np.load(path), atol=1e-4)
    assert_array_equal(answer(through_pickle(model), X), answer(model, X))
    assert len(model.sample(2, random_state=0)) == 2


@each_of(ADAPTIVE)
def test_its_chunk_and_its_waiting_rows_go_on_where_they_stopped(path):
    model, (X, y) = opened(path), stream(path)
    assert model.n_samples_seen_ == 443
    assert model._model.learner.student.waiting_rows.sum() == 3
    before, ends = model.predict_proba(X), model.history_["n_samples_seen"].tolist()
    for _ in range(2):
        model.partial_fit(X, y)
    assert model.history_["n_samples_seen"].tolist()[: len(ends)] == ends
    assert set(np.diff(model.history_["n_samples_seen"], prepend=0)) == {model.chunk_size}
    assert not np.array_equal(model.predict_proba(X), before)
    assert model.score(X, y) > 0.8


@each_of(ADAPTIVE)
def test_it_takes_snapshots_forgets_and_learns_a_new_class(path):
    model, (X, y) = opened(path), stream(path)
    assert_array_equal(model.snapshot().predict_proba(X), model.predict_proba(X))
    assert model.snapshot(keep_rows=False).score(X, y) > model.score(X, y) - 0.05
    y = np.where(y == "setosa", "renamed", y)
    assert model.forget("setosa").partial_fit(X, y).score(X, y) > 0.8


def test_novelty_is_kept_from_format_2_and_refused_for_a_while_after_format_1():
    first, second = (SAVED / f"format_{number}" / "adaptive_dbn.npy" for number in (1, 2))
    X, y = stream(first)
    wild = X[:1] * [100, -100, 100, -100]
    assert opened(second).novelty(wild) > 0.99
    model = opened(first)
    with pytest.raises(ValueError, match=r"novelty .* learn a few hundred more rows"):
        model.novelty(wild)
    assert model.partial_fit(X + 0.01, y).novelty(wild) > 0.99
