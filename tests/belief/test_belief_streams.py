"""The Adaptive DBN under rare classes, weights, outages, abrupt changes and new classes."""

import pickle
from copy import deepcopy

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.stats import norm
from sklearn.datasets import load_digits
from sklearn.neighbors import NearestCentroid

from skdeepstream import AdaptiveDBNClassifier
from skdeepstream._belief.single_memory import SingleMemory


def quick(**parameters):
    values = {"n_epochs": 1, "n_components": 8, "component_rank": 8, "random_state": 0}
    return AdaptiveDBNClassifier(8, **values | parameters)


def blobs(n_rows, seed=0, n_classes=3, n_columns=10, spread=0.8):
    rng = np.random.default_rng(seed)
    centres = spread * rng.normal(size=(n_classes, n_columns))
    y = rng.integers(n_classes, size=n_rows)
    return centres[y] + rng.normal(size=(n_rows, n_columns)), y


def in_calls(model, X, y, size):
    for start in range(0, len(y), size):
        model.partial_fit(X[start : start + size], y[start : start + size])
    return model


X, Y = blobs(7000)
TEST = slice(-1000, None)


@pytest.fixture(scope="module")
def trained():
    return quick().partial_fit(X[:3000], Y[:3000])


@pytest.mark.parametrize(
    ("rate", "n_columns", "shift", "n_rows"), [(0.03, 4, 0.8, 6000), (0.001, 10, 1.0, 20_000)]
)
def test_a_rare_class_has_its_rate_or_with_balance_its_recall(rate, n_columns, shift, n_rows):
    rng = np.random.default_rng(0)
    y = (rng.random(n_rows) < rate).astype(int)
    rows = rng.normal(size=(n_rows, n_columns)) + shift * y[:, None]
    common = rng.normal(size=(3000, n_columns))
    best = norm.cdf(shift * n_columns**0.5 / 2)
    balanced = quick(class_weight="balanced").partial_fit(rows, y)
    assert balanced.predict(common + shift).mean() > best - 0.15
    assert 1 - balanced.predict(common).mean() > best - 0.15
    plain = quick().partial_fit(rows, y)
    means = [plain.predict_proba(each)[:, 1].mean() for each in (common, common + shift)]
    assert np.dot(means, [1 - rate, rate]) == pytest.approx(y.mean(), rel=0.4)


def test_probabilities_follow_a_rate_that_rises():
    rng = np.random.default_rng(0)
    y = (rng.random(9000) < np.repeat([0.03, 0.3], [6000, 3000])).astype(int)
    rows = rng.normal(size=(9000, 4)) + 0.5 * y[:, None]
    model = quick().partial_fit(rows[:8000], y[:8000])
    assert model.predict_proba(rows[8000:])[:, 1].mean() == pytest.approx(0.3, rel=0.25)


@pytest.mark.parametrize("memory", ["per-class", "single"])
def test_light_rows_with_wrong_labels_do_little(memory):
    model = quick(memory=memory, n_epochs=4, replay_ratio=1).partial_fit(X[:2000], Y[:2000])
    before = model.score(X[TEST], Y[TEST])
    model.partial_fit(X[2000:3000], (Y[2000:3000] + 1) % 3, sample_weight=0.02)
    assert not model.drift_detected_
    assert model.score(X[TEST], Y[TEST]) > before - 0.03


@pytest.mark.parametrize("value", [np.nan, 0.0, -9999.0, X[0]], ids=["blank", "0", "far", "stuck"])
@pytest.mark.parametrize(("n_rows", "size"), [(3000, 3000), (1000, 7)])
def test_an_outage_is_not_learned(trained, value, n_rows, size):
    model = in_calls(deepcopy(trained), np.zeros((n_rows, 10)) + value, Y[:n_rows], size)
    assert model.n_samples_seen_ == 3000 + n_rows
    assert model.history_["error"][-1] > 0.6
    assert abs(model.predict_proba(X[TEST]) - trained.predict_proba(X[TEST])).mean() < 0.01


def test_equal_rows_are_no_outage_where_they_are_usual():
    rng = np.random.default_rng(0)
    flags = rng.random((4000, 1)) < 0.04
    y = (rng.random(4000) < np.where(flags[:, 0], 0.9, 0.1)).astype(int)
    model = quick().partial_fit(flags, y)
    assert model.predict_proba(flags)[:, 1].mean() == pytest.approx(y.mean(), abs=0.02)


@pytest.mark.parametrize(("size", "scale"), [(1000, 1), (100, 1), (100, 1e-3)])
def test_recovery_takes_at_most_twice_the_rows_of_a_new_model(trained, size, scale):
    rows, y = blobs(3000, seed=1)
    rows *= scale
    new = quick().partial_fit(rows[:size], y[:size])
    model = in_calls(deepcopy(trained), rows[: 2 * size], y[: 2 * size], size)
    assert model.score(rows[TEST], y[TEST]) > new.score(rows[TEST], y[TEST]) - 0.02


def test_a_class_that_is_absent_during_a_change_is_kept():
    rows, y = X + 6 * (Y == 2)[:, None], Y
    moved, labels = blobs(3000, seed=1, n_classes=2)
    model = quick(horizon=500).partial_fit(rows[:3000], y[:3000])
    in_calls(model, moved[:2000], labels[:2000], 250)
    assert model.history_["drift"].any()
    new = quick().partial_fit(moved[:1000], labels[:1000])
    assert model.score(moved[TEST], labels[TEST]) > new.score(moved[TEST], labels[TEST]) - 0.02
    assert model.score(rows[y == 2], y[y == 2]) > 0.95


def test_a_burst_of_wrong_labels_does_not_replace_the_memory(trained):
    model = deepcopy(trained).partial_fit(X[3000:3060], np.arange(60) % 3)
    assert model.drift_detected_
    model.partial_fit(X[3060:3100], Y[3060:3100])
    assert model.score(X[TEST], Y[TEST]) > trained.score(X[TEST], Y[TEST]) - 0.01


def test_a_change_is_flagged_in_small_calls_and_survives_saving(trained):
    rows, y = blobs(400, seed=1)
    model = in_calls(deepcopy(trained), X[3000:3100], Y[3000:3100], 20)
    flags = [model.partial_fit(rows[i : i + 20], y[i : i + 20]).drift_detected_ for i in (0, 20)]
    assert any(flags)
    resumed = pickle.loads(pickle.dumps(model))
    for each in (model, resumed):
        in_calls(each, rows[40:], y[40:], 60)
    assert_array_equal(model.predict_proba(rows), resumed.predict_proba(rows))


def test_five_rows_of_a_new_class_are_harmless_and_as_good_as_their_mean():
    rows, y = load_digits(return_X_y=True)
    old = np.flatnonzero(y < 7)
    seen, unseen = old[::2], old[1::2]
    base = AdaptiveDBNClassifier(random_state=0).partial_fit(rows[seen], y[seen])
    before, shortfalls = base.score(rows[unseen], y[unseen]), []
    for digit in (7, 8, 9):
        members, model = (
            np.random.default_rng(0).permutation(np.flatnonzero(y == digit)),
            deepcopy(base),
        )
        for row in members[:5]:
            model.partial_fit(rows[[row]], [digit])
            assert model.score(rows[unseen], y[unseen]) > before - 0.01
        shown, rest = np.r_[seen, members[:5]], members[5:]
        jitter = 1e-6 * np.random.default_rng(0).random(rows[shown].shape)  # no constant column
        nearest = NearestCentroid().fit(rows[shown] + jitter, y[shown])
        shortfalls.append(nearest.score(rows[rest], y[rest]) - model.score(rows[rest], y[rest]))
    assert np.mean(shortfalls) < 0.1


def test_small_calls_do_not_make_the_single_memory_regenerate(monkeypatch):
    lessons, learned = [], SingleMemory.learn

    def counted(self, lesson, *arguments):
        lessons.append(len(lesson.labels))
        return learned(self, lesson, *arguments)

    monkeypatch.setattr(SingleMemory, "learn", counted)
    model = quick(memory="single", chunk_size=600, n_solver_iter=2)
    model.partial_fit(X[:600], np.zeros(600, int))
    in_calls(model, X[600:1800], np.repeat([1, 2], 600), 10)
    model.partial_fit(X[:400], np.full(400, 3))
    assert lessons == [600, 600, 600, 400]
