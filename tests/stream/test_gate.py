"""The gate: relative weights, outages, and rows that are sent again."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skdeepstream._data.rows import COLUMN_BITS, Bags
from skdeepstream._stream.examples import Examples
from skdeepstream._stream.gate import Gate

RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(1000, 4)), RNG.integers(2, size=1000)
each_call_size = pytest.mark.parametrize("size", [1, 7, 500])


def admitted(X, y, size, weights=None, words=None, gate=None):
    """Each row's weight and whether it is new, after calls of ``size`` rows."""
    weights = np.ones(len(y)) if weights is None else weights
    new, gate = Examples(X, words, y[:, None].astype(float), weights), gate or Gate(X.shape[1])
    found = [gate.admit(new[start : start + size]) for start in range(0, len(y), size)]
    return tuple(map(np.concatenate, zip(*found, strict=True)))


@each_call_size
def test_ordinary_rows_pass_whole(size):
    weights, is_new = admitted(X, Y, size)
    assert_allclose(weights, 1)
    assert is_new.all()


@pytest.mark.parametrize("unit", [1e-300, 1, 1e300])
def test_weights_become_multiples_of_their_mean(unit):
    weights, _ = admitted(X, Y, 100, unit * np.tile([1.0, 3.0], 500))
    assert_allclose(weights, np.tile([0.5, 1.5], 500))


@each_call_size
@pytest.mark.parametrize("stuck", [np.nan, 0.0, X[0]], ids=["blank", "0", "same"])
def test_an_outage_is_shut_out_within_ten_rows_and_the_rows_after_it_pass(stuck, size):
    spoiled = X.copy()
    spoiled[600:800] = stuck
    weights, is_new = admitted(spoiled, Y, size)
    assert not weights[610:800].any()
    assert not is_new[610:800].any()
    assert_allclose(np.delete(weights, slice(600, 800)), 1)
    assert is_new[800:].all()


@each_call_size
@pytest.mark.parametrize("share_set", [0.5, 0.02])
def test_equal_rows_are_ordinary_where_columns_have_few_values(share_set, size):
    flags = 1.0 * (np.random.default_rng(1).random((2000, 2)) < share_set)
    weights, is_new = admitted(flags, np.tile(Y, 2), size)
    assert_allclose(weights[500:], 1)
    assert is_new[500:].all()


@each_call_size
def test_a_row_that_is_sent_again_keeps_its_weight_but_is_no_news(size):
    twice, gate = X[:200].astype(np.float32), Gate(4)
    admitted(twice, Y[:200], size, gate=gate)
    weights, is_new = admitted(twice.astype(np.float64), Y[:200], size, gate=gate)
    assert_allclose(weights, 1)
    assert is_new.mean() < 0.02  # two rows may share the place of a fingerprint
    assert admitted(twice, 1 - Y[:200], size, gate=gate)[1].all()  # with another label, it is news


def test_of_copies_in_one_call_only_the_first_is_news():
    _, is_new = admitted(np.tile(X[:100], (3, 1)), np.tile(Y[:100], 3), 300)
    assert_array_equal(is_new, np.arange(300) < 100)


def test_rows_that_differ_only_in_their_words_are_no_outage():
    words = Bags(np.full(300, 2), np.arange(1, 601) << COLUMN_BITS, np.ones(600, np.float32))
    weights, is_new = admitted(np.full((300, 1), np.nan), Y[:300], 50, words=words)
    assert_allclose(weights, 1)
    assert is_new.all()
