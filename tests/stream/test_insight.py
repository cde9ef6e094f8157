"""Explanations, importances, novelty and changed columns."""

from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import logit
from scipy.stats import spearmanr
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import SelectFromModel
from sklearn.inspection import permutation_importance

from skdeepstream import RADAERegressor, SDAEClassifier
from skdeepstream._data.rows import NUMBER
from skdeepstream._kernels import get_backend
from skdeepstream._stream.lookout.columns import ColumnWatch
from skdeepstream._stream.lookout.lookout import Lookout


def quick(cls=SDAEClassifier, **params):
    return cls(24, batch_size=25, random_state=0, **params)


def normal(n_rows, n_columns, seed=0):
    return np.random.default_rng(seed).normal(size=(n_rows, n_columns))


def test_the_top_cell_is_the_one_that_set_off_the_rule():
    rng = np.random.default_rng(0)
    cause = rng.integers(-3, 3, 1500)  # none, if it is negative
    fillers = ["please call me back", "thanks for the help", "see you next week"]
    X = pd.DataFrame(
        {
            "amount": rng.normal(size=1500) + 6 * (cause == 0),
            "country": np.where(cause == 1, "xx", rng.choice(["de", "fr", "it"], 1500)),
            "note": np.where(cause == 2, "send gift cards now", rng.choice(fillers, 1500)),
            "noise": np.where(rng.random(1500) < 0.2, np.nan, rng.normal(size=1500)),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(99, size=1500), "D"),
        }
    )
    model = SDAEClassifier(24, random_state=0).partial_fit(X[:1200], cause[:1200] >= 0)
    rows = X[1200:][cause[1200:] >= 0]
    effects = model.explain(rows)
    assert np.mean(effects.argmax(axis=1) == cause[1200:][cause[1200:] >= 0]) > 0.9
    assert np.abs(effects[rows["noise"].isna(), 3]).max() < 0.5  # this gap says nothing
    assert_allclose(model.explain(rows.iloc[0].to_dict()), effects[:1], atol=1e-3)
    for column, name in enumerate(X):
        odds = [logit(model.predict_proba(x)[:, 1]) for x in (rows, rows.assign(**{name: None}))]
        sign = np.where(model.predict(rows), 1, -1)
        filled = rows[name].notna()  # a blank cell is set against a typical value instead
        assert_allclose(effects[filled, column], (sign * (odds[0] - odds[1]))[filled], atol=0.01)


def test_a_regressor_explains_in_the_targets_units_and_ranks_its_columns():
    X, slopes = normal(2000, 4), np.array([300, -100, 30, 0])
    model = quick(RADAERegressor).partial_fit(X[:1900], 5000 + X[:1900] @ slopes)
    assert np.abs(model.explain(X[1900:]) - X[1900:] * slopes).mean() < 25
    assert_array_equal(model.feature_importances_.argsort(), [3, 2, 1, 0])


def test_the_words_of_a_very_wide_matrix_are_explained_one_by_one():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=600)
    words = np.column_stack([rng.integers(50, size=600), 50 + rng.integers(50, size=600), 900 + y])
    X = sparse.csr_array((np.ones(1800), words.ravel(), np.arange(601) * 3), (600, 1000))
    model = quick(max_features=100).partial_fit(X, y)
    assert np.mean(model.explain(X[:50]).toarray().argmax(axis=1) == 900 + y[:50]) > 0.9
    assert sorted(model.feature_importances_.argsort()[-2:]) == [900, 901]
    assert model.explain(sparse.csr_array((1, 1000))).nnz == 0


def test_importances_agree_with_permutation_and_follow_a_drift():
    X = normal(5000, 6)
    y = X @ [0, 8, 1, 4, 2, 0.3] > 0
    model = quick().partial_fit(X[:2000], y[:2000])
    test = X[2000:3000], y[2000:3000]
    expected = permutation_importance(model, *test, n_repeats=2, random_state=0).importances_mean
    assert spearmanr(model.feature_importances_, expected)[0] > 0.8
    assert model.feature_importances_.sum() == pytest.approx(1)
    selector = SelectFromModel(model, prefit=True, max_features=2, threshold=-np.inf)
    assert_array_equal(selector.get_support(indices=True), [1, 3])
    assert model.partial_fit(X[3000:], X[3000:, 0] > 0).feature_importances_[0] > 0.8


def test_without_labels_there_is_novelty_but_nothing_to_explain():
    X = normal(800, 4)
    model = quick().partial_fit_unlabeled(X)
    assert_array_equal(model.novelty(X[:5] + 8) > 0.99, True)
    assert_array_equal(model.feature_importances_, 0.25)
    with pytest.raises(NotFittedError, match="seen no label"):
        model.explain(X)


@pytest.mark.parametrize("cls", [SDAEClassifier, RADAERegressor])
def test_novelty_is_uniform_on_ordinary_rows_also_after_the_stream_has_moved(cls):
    def rows(seed, scale):
        X = np.exp(normal(3000, 5, seed)) * scale
        return X, (X[:, 0] > X[:, 1]) * 1.0

    model = quick(cls)
    for seeds, scale in [([0], 1), ([1, 2], [1, 1, 50, 0.01, 1])]:
        for seed in seeds:
            model.partial_fit(*rows(seed, scale))
        X, _ = rows(9, scale)
        for each in (model, model.snapshot(keep_rows=False)):
            assert 0.001 < np.mean(each.novelty(X) > 0.99) < 0.03
        assert np.mean(model.novelty(X) > 0.5) == pytest.approx(0.5, abs=0.15)
        assert np.mean(model.novelty(X[:200] * [1, 1, -9, -9, -9]) > 0.99) > 0.8


def test_novelty_stays_calibrated_when_fit_learns_its_rows_by_heart():
    X = normal(2600, 20)
    model = quick(max_iter=8).fit(X[:600], np.arange(600) % 2)
    assert np.mean(model.novelty(X[600:]) > 0.9) == pytest.approx(0.1, abs=0.06)


def test_an_attack_that_nobody_labelled_does_not_hide_the_next():
    X = normal(2500, 4)
    model = quick().partial_fit(X[:1500], X[:1500, 0] > 0)
    X[1500:1502] = 7
    assert model.partial_fit_unlabeled(X[1500:]).novelty(X[1500:1501]) > 0.99


def sensors(n_rows, start=0):
    rng = np.random.default_rng(start)
    return pd.DataFrame(
        {
            "level": rng.normal(size=n_rows),
            "rare": rng.exponential(size=n_rows) * (rng.random(n_rows) < 0.1),
            "kind": rng.choice(list("abc"), n_rows),
            "shop": np.char.add("s", rng.integers(300, size=n_rows).astype(str)),
            "counter": start + np.arange(n_rows),
            "late clock": 5.0 * (start + np.arange(n_rows)) + rng.normal(0, 10, n_rows),
            "time": pd.Timestamp("2024-01-01") + pd.to_timedelta(start + np.arange(n_rows), "min"),
        }
    )


@pytest.fixture(scope="module")
def watching():
    X = sensors(1560)  # so that a change comes at the very end of a block
    return SDAEClassifier(4, batch_size=500, random_state=0).partial_fit(X, X["level"] > 0)


@pytest.mark.parametrize(
    ("column", "fault"),
    [
        ("level", lambda values: 2 * values),
        ("level", lambda values: values / 100),
        ("level", lambda values: np.nan),
        ("level", lambda values: 0.3),
        ("rare", lambda values: 100 * values),
        ("kind", lambda values: values.replace("c", "d")),
        ("kind", lambda values: None),
        ("shop", lambda values: "new " + values),
        ("counter", lambda values: 1560),
        ("time", lambda values: values[0]),
    ],
)
def test_a_broken_column_is_named_within_500_rows_and_no_other(watching, column, fault):
    model, X = deepcopy(watching), sensors(500, start=1560)
    X[column] = fault(X[column])
    model.predict(X)
    assert not len(model.drifted_features_)
    assert model.partial_fit_unlabeled(X).drifted_features_.tolist() == [column]
    assert model.snapshot(keep_rows=False).drifted_features_.tolist() == [column]


def test_labelled_rows_one_at_a_time_name_a_column_until_the_change_is_old():
    X = normal(4500, 3)
    X[1000:, 2] += 3
    y, model = X[:, 0] > 0, SDAEClassifier(4, batch_size=500, random_state=0)
    model.partial_fit(X[:1000], y[:1000])
    for row in range(1000, 1500):
        model.partial_fit(X[row : row + 1], y[row : row + 1])
    assert model.drifted_features_.tolist() == [2]
    assert model.partial_fit(X[1500:], y[1500:]).drifted_features_.tolist() == []


def test_no_column_of_a_shuffled_stream_is_named():
    rng, watch = np.random.default_rng(0), ColumnWatch(get_backend("cpu"), 6)
    for start in range(0, 100_000, 1000):
        X = rng.standard_cauchy((1000, 6))
        X[:, 1], X[:, 2] = X[:, 1] > 30, np.where(X[:, 2] > -20, np.nan, X[:, 2])
        X[:, 3], X[:, 4] = X[:, 3].round(), (start + np.arange(1000)) // 50
        with np.errstate(all="ignore"):
            watch.follow(X, np.full(6, NUMBER))
        assert not len(watch.drifted())


def test_looking_out_changes_no_prediction(monkeypatch):
    X = normal(700, 4)
    watched = quick().partial_fit(X, X[:, 0] > 0).predict_proba(X)
    monkeypatch.setattr(Lookout, "follow", lambda *arguments: None)
    assert_array_equal(quick().partial_fit(X, X[:, 0] > 0).predict_proba(X), watched)
