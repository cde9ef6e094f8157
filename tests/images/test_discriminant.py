"""The streaming linear discriminant."""

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import lapack

from skdeepstream._images.discriminant import Discriminant
from skdeepstream._state.axes import grown, reindex


def untrained(n_features, n_classes):
    discriminant = Discriminant(n_features)
    reindex(discriminant, "class", grown(0, n_classes))
    return discriminant


def correlated(n_rows, seed):
    """The class is a small difference between two columns that move together."""
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=n_rows)
    X = rng.normal(size=(n_rows, 1)) + 0.05 * rng.normal(size=(n_rows, 5))
    X[:, 0] += 0.3 * y
    return X.astype(np.float32), y


def test_calls_of_any_size_give_the_scatter_about_the_classes_means():
    (X, y), discriminant = correlated(200, 0), untrained(5, 2)
    for part in np.split(np.arange(200), [1, 2, 5, 60]):
        discriminant = discriminant.learned(X[part], y[part], 1 + 1e6 * y[part])
    means = np.array([X[y == number].mean(axis=0) for number in (0, 1)])
    assert_allclose(discriminant.means, means, atol=1e-5)
    scatter = np.triu(lapack.stfttr(5, discriminant.scatter)[0])
    assert_allclose(scatter, np.triu((X - means[y]).T @ (X - means[y])), rtol=5e-3)


def test_it_finds_a_faint_direction_and_discounts_light_rows():
    (X, y), (X_test, y_test) = correlated(600, 0), correlated(200, 1)
    is_wrong = np.arange(600) % 3 > 0
    discriminant = untrained(5, 3).learned(X, y ^ is_wrong, np.where(is_wrong, 1e-3, 1))
    evidence = discriminant.evidence(X_test)
    assert np.mean(evidence[:, :2].argmax(axis=1) == y_test) > 0.97
    assert_array_equal(evidence[:, 2], 0)  # a class that has had no row
    discriminant.concept_changed(0)
    assert_array_equal(discriminant.evidence(X_test), 0)


def test_a_class_of_few_rows_is_not_crowded_out():
    rng, y = np.random.default_rng(0), np.repeat([0, 1, 1], [1000, 6, 200])
    X = rng.standard_normal((len(y), 100), np.float32) + np.float32(0.35) * (y[:, None] == 1)
    discriminant = untrained(100, 2).learned(X[:1006], y[:1006], np.ones(1006))
    assert np.mean(discriminant.evidence(X[1006:]).argmax(axis=1)) > 0.4  # 0.19 without its credit
