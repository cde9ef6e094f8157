"""The window of the latest rows: its vote and its recent means, against plain loops."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skdeepstream._stacking.window import DECAYS, Window


def scaled(values):
    return values.astype(np.float32)


def filled(X, y, size, weights=None, step=7):
    """A window that has seen these rows of three classes, ``step`` at a time."""
    observations = np.eye(3, dtype=np.float32)[y][:, None]
    weights = np.ones(len(y)) if weights is None else weights
    window = Window(size, X.shape[1], observations[:0])
    for start in range(0, len(y), step):
        rows = slice(start, start + step)
        window = window.extended(scaled(X[rows]), observations[rows], weights[rows])
        window.settle(X[rows], scaled, min(rows.stop, len(y)))
    return window


def noise(n_rows, n_columns):
    rng = np.random.default_rng(0)
    return rng.normal(size=(n_rows, n_columns)), rng.integers(3, size=n_rows)


@pytest.mark.parametrize("n_queries", [1, 9])
@pytest.mark.parametrize(("n_rows", "size"), [(1, 20), (13, 20), (50, 20), (50, 3)])
def test_the_vote_weighs_the_last_rows_by_distance_age_and_weight(n_rows, size, n_queries):
    (X, y), weights = noise(n_rows, 3), np.linspace(0.5, 2, n_rows)
    window, queries = filled(X, y, size, weights), scaled(X[-1] + noise(n_queries, 3)[0])
    expected = np.zeros((n_queries, 3))
    for age, row in enumerate(range(n_rows - 1, max(n_rows - size, 0) - 1, -1), 1):
        distances = np.sqrt(np.abs(queries - X[row]))[:, window.columns] @ window.column_weights
        expected[:, y[row]] += weights[row] * (0.1 + distances) ** -12 / (10 + age) ** 2
    expected /= expected.sum(axis=1, keepdims=True)
    assert_allclose(window.vote(queries)[:, 0], expected, atol=1e-4)


def test_an_empty_window_has_no_opinion():
    window = filled(*noise(0, 3), size=5)
    assert_array_equal(window.vote(np.ones((2, 3), np.float32)), np.zeros((2, 1, 3)))
    assert_array_equal(window.recent, np.zeros((len(DECAYS), 1, 3)))


def test_the_recent_means_are_exponential_and_a_heavy_row_is_one_label():
    X, y = noise(700, 2)
    window = filled(X, y, 600, weights=np.where(np.arange(700) % 5, 1, 1000), step=100)
    for found, decay in zip(window.recent[:, 0], DECAYS, strict=True):
        expected = pd.DataFrame(np.eye(3)[y]).ewm(alpha=1 - decay).mean().iloc[-1]
        assert_allclose(found, expected, atol=1e-5)


def test_of_many_columns_it_compares_those_that_tell_the_classes_apart():
    X, y = noise(400, 100)
    X[:, [41, 70, 99]] += 3 * np.eye(3)[y]
    window = filled(X[:300], y[:300], 256, step=30)
    assert set(window.columns[:3]) == {41, 70, 99}
    assert np.mean(window.vote(scaled(X[300:]))[:, 0].argmax(axis=1) == y[300:]) > 0.6


def test_a_class_that_is_absent_from_the_window_does_not_hide_the_telling_column():
    X, y = noise(300, 100)
    X[:, 70] += 3 * (y % 2)
    assert filled(X, y % 2, 256, step=30).columns[0] == 70


def test_extending_leaves_the_old_window_as_it_was():
    X, y = noise(30, 3)
    window, query = filled(X, np.minimum(y, 1), 20), np.full((1, 3), 9, np.float32)
    before = window.vote(query)
    longer = window.extended(query, np.array([[[0, 0, 1]]], np.float32), np.ones(1))
    assert longer.vote(query)[0, 0, 2] > 0.99
    assert_array_equal(window.vote(query), before)


def test_settling_rescales_the_older_rows_too():
    X, y = noise(20, 3)
    window = filled(X, y, 20)
    window.settle(X[:0], lambda values: scaled(100 + values), 20)
    assert_array_equal(window.vote(scaled(100 + X))[:, 0].argmax(axis=1), y)
