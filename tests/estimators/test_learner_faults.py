"""Ordinary inputs on which a default learner can go wrong without any error."""

import gzip
import pickle
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_iris
from sklearn.metrics import average_precision_score, log_loss
from streaming import answers, real_frame, taught

from skdeepstream import (
    AdaptiveDBNClassifier,
    MIDAEClassifier,
    RADAEClassifier,
    RADAERegressor,
    SDAEClassifier,
)

pd = pytest.importorskip("pandas")

STREAM_ESTIMATORS = [
    SDAEClassifier,
    MIDAEClassifier,
    RADAEClassifier,
    AdaptiveDBNClassifier,
    RADAERegressor,
]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_a_second_hump_of_large_values_is_learned_as_amounts(rng):
    x = rng.uniform(1, 5, 8000) * np.where(rng.random(8000) < 0.2, 1000, 1)
    model = taught(RADAERegressor(random_state=0), x[:, None], 2 * x)
    assert_allclose(model.predict([[1200.0], [4800.0]]), [2400, 9600], rtol=0.2)


def test_unlabelled_rows_from_elsewhere_leave_the_learned_function_alone(rng):
    X = rng.normal(size=(2000, 1))
    model = taught(RADAERegressor(random_state=0), X, 10 * X[:, 0])
    model.partial_fit_unlabeled(rng.normal(1, 1, (1000, 1)))
    assert model.predict([[1.0]])[0] == pytest.approx(10, rel=0.1)


def test_unlabelled_rows_do_not_worsen_the_error_on_a_wandering_stream(rng):
    X = rng.normal(size=(4000, 1)) + np.sin(np.arange(4000) / 300)[:, None]
    y = 10 * X[:, 0] + rng.normal(size=4000)
    with_them, without = (RADAERegressor(random_state=0) for _ in range(2))

    def after_showing(rows):
        return with_them.partial_fit_unlabeled(rows).predict(rows)

    shown = answers(with_them, after_showing, X, y, first=1500, delay=500)
    unseen = answers(without, without.predict, X, y, first=1500, delay=500)
    assert np.abs(shown - y[2000:]).mean() < 1.03 * np.abs(unseen - y[2000:]).mean()


@pytest.mark.parametrize("form", ["absent key", "True or None", "1 or NaN"])
@pytest.mark.parametrize("kind", STREAM_ESTIMATORS)
def test_a_flag_that_is_either_set_or_missing_is_learned(rng, kind, form):
    vip, noise = rng.random(1300) < 0.3, rng.normal(size=1300)
    vip[0] = True
    if form == "absent key":
        X = [{"noise": x} | ({"vip": True} if v else {}) for x, v in zip(noise, vip, strict=True)]
    elif form == "True or None":
        X = pd.DataFrame({"noise": noise, "vip": np.where(vip, True, None)})
    else:
        X = np.column_stack([noise, np.where(vip, 1, np.nan)])
    model = taught(kind(random_state=0), X[:1100], vip[:1100].astype(int))
    assert np.mean((model.predict(X[1100:]) > 0.5) == vip[1100:]) == 1


def test_a_blank_in_a_varied_column_is_an_input_of_its_own(rng):
    X, blank = rng.normal(size=(5000, 3)), rng.random(5000) < 0.1
    y = X[:, 1] + 10 * blank
    X[blank, 0] = np.nan
    model = taught(RADAERegressor(random_state=0), X[:4000], y[:4000])
    assert model.score(X[4000:], y[4000:]) > 0.99


def test_a_long_winter_does_not_overrule_a_learned_threshold(rng):
    hours = np.arange(2 * 365 * 24)
    seasons = 10 - 12 * np.cos(2 * np.pi * hours / (365 * 24))
    heat = seasons + rng.normal(0, 0.3, len(hours))
    model = taught(RADAEClassifier(random_state=0), heat[:, None], heat > 15)
    assert model.predict_proba([[17.0], [22.0]])[:, 1].min() > 0.8


@pytest.mark.parametrize("clock", ["number", "datetime"])
def test_a_clock_does_not_reveal_that_positives_are_labelled_sooner(rng, clock):
    n_rows, delay, rate = 6000, 1440, 0.03
    minutes, y = np.arange(n_rows + 100), rng.random(n_rows + 100) < rate
    dates = pd.Timestamp("2024-03-01") + pd.to_timedelta(minutes, unit="min")
    X = pd.DataFrame(rng.normal(size=(len(y), 2)), columns=["a", "b"])
    X["clock"] = dates if clock == "datetime" else minutes
    known_at = minutes + delay * ~y
    order = np.argsort(known_at, kind="stable")[: np.sum(known_at < n_rows)]
    model = taught(RADAEClassifier(random_state=0), X.iloc[order], y[order])
    assert model.predict_proba(X[n_rows:])[:, 1].mean() < 5 * rate


def test_fit_on_repeated_rows_is_as_good_as_on_one_copy():
    X, y = real_frame("adult")

    def held_out_loss(rows):
        model = RADAEClassifier(random_state=0).fit(X.iloc[rows], y[rows])
        return log_loss(y[-4000:], model.predict_proba(X[-4000:]))

    once = np.arange(2000)
    assert held_out_loss(np.tile(once, 3)) < 1.05 * held_out_loss(once)


def test_a_few_attacks_among_unlabelled_rows_leave_attacks_novel(rng):
    X, y = real_frame("intrusions")
    normal, attacks = np.flatnonzero(y == "normal"), np.flatnonzero(y != "normal")
    seen = rng.permutation(np.r_[normal[:7840], attacks[:160]])
    new = np.r_[normal[-3920:], attacks[-80:]]
    model = RADAEClassifier(random_state=0)
    for rows in np.split(seen, 80):
        model.partial_fit_unlabeled(X.iloc[rows])
    assert average_precision_score(y[new] != "normal", model.novelty(X.iloc[new])) >= 0.5


def test_a_classifier_is_as_unsure_as_it_is_wrong_when_its_main_column_goes_blank(rng):
    X = rng.normal(size=(4000, 3))
    y = X[:, 0] + 0.2 * X[:, 1] > 0
    model = taught(RADAEClassifier(random_state=0), X[:3000], y[:3000])
    X[3000:, 0] = np.nan
    sureness = model.predict_proba(X[3000:]).max(axis=1).mean()
    assert sureness < model.score(X[3000:], y[3000:]) + 0.1


def test_intervals_widen_when_the_main_column_goes_blank(rng):
    X = rng.normal(size=(4000, 3))
    y = 10 * X[:, 0] + X[:, 1] + rng.normal(size=4000)
    model = taught(RADAERegressor(random_state=0), X[:3000], y[:3000])
    X[3000:, 0] = np.nan
    low, high = model.predict_interval(X[3000:], coverage=0.9).T
    assert np.mean((low <= y[3000:]) & (y[3000:] <= high)) > 0.8


def test_explain_credits_a_blank_that_decides_the_label(rng):
    X = pd.DataFrame(rng.normal(size=(3300, 3)), columns=["income", "a", "b"])
    blank = rng.random(3300) < 0.3
    X["income"] = np.where(blank, np.nan, 50_000 + 15_000 * X["income"])
    model = taught(RADAEClassifier(random_state=0), X[:3000], blank[:3000])
    effects = model.explain(X[3000:][blank[3000:]])
    income, *noise = np.abs(effects).mean(axis=0)
    assert income > max(noise)


@pytest.mark.parametrize("name", ["sdae", "midae", "radae", "adaptive_dbn"])
def test_a_model_of_the_first_format_finds_a_wild_row_novel_or_says_why_not(name):
    path = Path(__file__).parents[1] / "saved" / "format_1" / f"{name}.pickle.gz"
    model = pickle.loads(gzip.decompress(path.read_bytes()))
    wild = load_iris().data[:1] * [100, -100, 100, -100]
    try:
        novelty = model.novelty(wild)[0]
    except ValueError as error:
        refusal = str(error)
    else:
        assert novelty > 0.95
        return
    assert "novelty" in refusal


def test_memory_follows_the_words_seen_when_texts_have_many_classes(rng):
    y = rng.permutation(np.arange(2000) % 1000)
    others = rng.integers(5000, size=(2000, 8))
    texts = [
        f"topic{label} " + " ".join(f"word{word}" for word in words)
        for label, words in zip(y, others, strict=True)
    ]
    X = pd.DataFrame({"text": texts})
    tracemalloc.start()
    try:
        model = taught(RADAEClassifier(random_state=0), X, y)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert len(pickle.dumps(model)) / 1e6 < 60
    assert peak / 1e6 < 300
    assert model.hidden_layer_sizes_[0] <= 512
