"""Weights, rare and new classes, wrong labels and outages do what a user would expect."""

from copy import deepcopy

import numpy as np
import pytest
from scipy.stats import norm
from sklearn.datasets import load_breast_cancer, make_moons
from sklearn.metrics import log_loss
from small_models import each_stream_classifier, small_model
from subjects import assert_same_future, teach_in_calls, through_pickle

import skdeepstream
from skdeepstream import DBNClassifier, RADAEClassifier, SDAEClassifier
from skdeepstream._dae.replay import Replay
from skdeepstream._stacking.window import Window


def blobs(n_rows, n_columns=10, n_classes=3, seed=0, spread=1.0):
    rng = np.random.default_rng(seed)
    centres, y = (
        spread * rng.normal(size=(n_classes, n_columns)),
        rng.integers(n_classes, size=n_rows),
    )
    return centres[y] + rng.normal(size=(n_rows, n_columns)), y


def rare_class(rate, n_rows, shift, **params):
    """A model of a stream with a rare class, and fresh rows of the common and the rare one."""
    rng = np.random.default_rng(0)
    y = (rng.random(n_rows) < rate).astype(int)
    X = rng.normal(size=(n_rows, 4)) + shift * y[:, None]
    model = teach_in_calls(SDAEClassifier(32, random_state=0, **params), X, y, 200)
    return model, y.mean(), rng.normal(size=(10_000, 4)), rng.normal(size=(500, 4)) + shift


each_rate = pytest.mark.parametrize(
    ("rate", "n_rows", "shift"), [(0.03, 5000, 0.8), (0.001, 20_000, 1.5)]
)


@each_rate
def test_balanced_weights_find_a_rare_class(rate, n_rows, shift):
    model, _, common, rare = rare_class(rate, n_rows, shift, class_weight="balanced")
    best = norm.cdf(shift)  # half the distance between the means, in four columns
    assert model.predict(rare).mean() > best - (0.15 if rate > 0.01 else 0.25)  # of 23 rows
    assert 1 - model.predict(common).mean() > best - 0.15


@each_rate
def test_a_rare_class_gets_its_rate_as_its_mean_probability(rate, n_rows, shift):
    model, share, common, rare = rare_class(rate, n_rows, shift)
    rng, given = np.random.default_rng(1), []
    for _ in range(12):  # the latest labels sway it, so one moment says little
        given.append([model.predict_proba(rows[:2000])[:, 1].mean() for rows in (common, rare)])
        y = (rng.random(200) < rate).astype(int)
        model.partial_fit(rng.normal(size=(200, 4)) + shift * y[:, None], y)
    assert np.mean(given, axis=0) @ [1 - share, share] == pytest.approx(
        share, rel=0.25 if rate > 0.01 else 0.45
    )


@each_stream_classifier
@pytest.mark.parametrize("unit", [1, 1e-12])
def test_extreme_weights_do_no_harm(name, unit):
    X, y = blobs(2500, spread=0.8)
    model = getattr(skdeepstream, name)(16, chunk_size=250, random_state=0)
    usual = model.partial_fit(X[:1000], y[:1000], sample_weight=unit).score(X[1500:], y[1500:])
    light, heavy = deepcopy(model), model
    light.partial_fit(X[1000:1500], (y[1000:1500] + 1) % 3, sample_weight=1e-9 * unit)
    heavy.partial_fit(X[:1], (y[:1] + 1) % 3, sample_weight=1e6 * unit)
    heavy.partial_fit(X[1000:1500], y[1000:1500], sample_weight=unit)
    assert light.n_samples_seen_ == 1500
    assert light.score(X[1500:], y[1500:]) == usual
    assert heavy.score(X[1500:], y[1500:]) > usual - 0.03


def test_one_huge_weight_does_not_decide_a_batch_fit():
    X, y = blobs(1000, spread=0.8)
    weights = np.where(np.arange(500) == 7, 1e6, 1)
    model = DBNClassifier((32,), n_epochs=5, random_state=0)
    usual = model.fit(X[:500], y[:500]).score(X[500:], y[500:])
    assert model.fit(X[:500], y[:500], weights).score(X[500:], y[500:]) > usual - 0.03


def test_light_rows_count_in_proportion():
    X, y = blobs(4000, spread=0.8)
    model = RADAEClassifier(random_state=0).partial_fit(X[:2000], y[:2000])
    usual = model.score(X[3000:], y[3000:])
    model.partial_fit(X[2000:3000], (y[2000:3000] + 1) % 3, sample_weight=0.005)
    assert model.score(X[3000:], y[3000:]) > usual - 0.02


@pytest.mark.parametrize("size", [10, 500])
@pytest.mark.parametrize(
    "outage", [np.nan, 0.0, np.linspace(-1, 2, 10)], ids=["blank", "0", "same"]
)
def test_an_outage_does_no_harm(outage, size):
    X, y = blobs(3500, seed=6)
    model = SDAEClassifier(32, random_state=0).partial_fit(X[:1500], y[:1500])
    usual = model.score(X[2500:], y[2500:])
    teach_in_calls(model, np.broadcast_to(outage, (1000, 10)), y[1500:2500], size)
    own_networks = model.snapshot(keep_rows=False).score(X[2500:], y[2500:])  # without the stacker
    assert model.score(X[2500:], y[2500:]) > max(usual - 0.03, own_networks - 0.01)


@pytest.mark.parametrize("table", [blobs(1200), load_breast_cancer(return_X_y=True)])
def test_fit_does_not_memorise_wrong_labels(table):
    X, y = table
    wrong = np.random.default_rng(0).random(len(y[::2])) < 0.3
    noisy = np.where(wrong, (y[::2] + 1) % (y.max() + 1), y[::2])
    default, one_pass = (
        RADAEClassifier(max_iter=passes, random_state=0).fit(X[::2], noisy).score(X[1::2], y[1::2])
        for passes in ("auto", 1)
    )
    assert default > one_pass - 0.02


def test_fit_goes_on_while_passes_help():
    X, y = make_moons(600, noise=0.15, random_state=0)
    assert SDAEClassifier(random_state=0).fit(X[:200], y[:200]).score(X[200:], y[200:]) > 0.95


@pytest.mark.parametrize("name", ["SDAEClassifier", "MIDAEClassifier", "RADAEClassifier"])
def test_a_new_class_is_harmless_and_soon_known(name):
    X, y = blobs(4000, 20, 6, spread=0.7)
    old, labels, new = X[y < 5], y[y < 5], X[y == 5]
    model = teach_in_calls(
        getattr(skdeepstream, name)(random_state=0), old[:1500], labels[:1500], 100
    )
    usual = model.score(old[2000:], labels[2000:])
    for row in range(5):
        assert (
            model.partial_fit(new[row : row + 1], [5]).score(old[2000:], labels[2000:])
            > usual - 0.01
        )
    for start in range(5, 60, 5):
        more = slice(1500 + 5 * start, 1525 + 5 * start)
        model.partial_fit(np.vstack([new[start : start + 5], old[more]]), [5] * 5 + [*labels[more]])
    assert np.mean(model.predict(new[60:]) == 5) > 0.4  # at 3% of the rows, and overlapping


def test_rows_sorted_by_class_need_no_special_setting():
    X, y = blobs(4000, 20, 8, spread=0.7)
    order = np.argsort(y[:3000] // 2, kind="stable")
    default, plain = (
        teach_in_calls(RADAEClassifier(random_state=0, **params), X[order], y[order], 100)
        for params in ({}, {"readout_window": 0, "averaging_rows": 0})
    )
    assert default.score(X[3000:], y[3000:]) > max(plain.score(X[3000:], y[3000:]) - 0.07, 0.7)


@each_stream_classifier
@pytest.mark.parametrize("n_before", [0, 60])
def test_classes_declared_with_weightless_rows_are_kept(name, n_before):
    X, y = blobs(100)
    model = small_model(name)
    if n_before:
        model.partial_fit(X[:n_before], y[:n_before])
    model = through_pickle(model.partial_fit(X, y, classes=[0, 1, 2, 9], sample_weight=0))
    assert model.partial_fit(X, y).classes_.tolist() == [0, 1, 2, 9]
    assert model.predict_proba(X).shape == (100, 4)


@pytest.mark.parametrize(
    ("owner", "method", "n_rows"), [(Window, "extended", 1), (Replay, "add", 40)]
)
def test_an_interrupt_while_rows_are_stored_is_undone(owner, method, n_rows, monkeypatch):
    X, y = blobs(300, 5)
    model = small_model("SDAEClassifier").partial_fit(X[:250], y[:250]).partial_fit(X[:2], y[:2])
    twin, original = deepcopy(model), getattr(owner, method)

    def interrupted(*arguments):
        original(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(owner, method, interrupted)
        with pytest.raises(KeyboardInterrupt):
            model.partial_fit(X[-n_rows:], y[-n_rows:])
    assert_same_future(model, twin)


def test_labels_that_are_all_noise_get_no_sure_answers():
    X, y = blobs(3000, spread=0.0)
    model = teach_in_calls(SDAEClassifier(16, random_state=0), X[:2000], y[:2000], 100)
    assert log_loss(y[2000:], model.predict_proba(X[2000:])) < np.log(3) + 0.03
