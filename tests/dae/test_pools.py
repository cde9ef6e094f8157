"""The pools against plain lists."""

from copy import copy

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from skdeepstream._dae.pools import BalancedPool, DissimilarPool, Examples, RecentPool

from skdeepstream._kernels import get_backend

BACKEND = get_backend("cpu")
SPARE = 6
capacities = st.integers(1, 15)
# Each step is whether to clear the pool first, and the labels of the rows to add.
steps = st.lists(
    st.tuples(
        st.sampled_from([False, False, False, True]),
        st.lists(st.integers(0, 3), min_size=1, max_size=SPARE),
    ),
    max_size=15,
)


def rows_for(labels, first_id=0):
    """Rows, labels and weights from which a row's number can be read."""
    ids = np.arange(first_id, first_id + len(labels), dtype=np.float64)
    return ids[:, None], np.array(labels), ids + 1


def contents(pool):
    rows, labels, weights = pool.take(pool.members())[:3]
    assert_array_equal(weights, rows[:, 0] + 1)
    return list(zip(labels.tolist(), rows[:, 0].tolist(), strict=True))


def follow(pool, steps, keep):
    """Fill ``pool`` and a list side by side, and check that a shallow copy is a snapshot."""
    expected, n_rows = [], 0
    for clear, labels in steps:
        snapshot, before = copy(pool), expected
        if clear:
            pool.clear()
        pool.add(*rows_for(labels, n_rows))
        added = [(label, n_rows + i) for i, label in enumerate(labels)]
        expected, n_rows = keep(added if clear else expected + added), n_rows + len(labels)
        assert contents(pool) == expected
        assert contents(snapshot) == before
        assert len(pool.rows) <= pool.capacity + SPARE


@settings(max_examples=40)
@given(capacities, steps)
def test_the_recent_pool_holds_the_last_rows(capacity, steps):
    follow(RecentPool(BACKEND, 1, capacity, SPARE), steps, lambda rows: rows[-capacity:])


@settings(max_examples=60)
@given(capacities, steps)
def test_the_balanced_pool_holds_the_last_rows_of_each_class(capacity, steps):
    def fair(rows):
        by_class = [[row for row in rows if row[0] == label] for label in range(4)]
        limit = max(n for n in range(99) if sum(len(g[:n]) for g in by_class) <= capacity)
        return [row for group in by_class for row in group[max(0, len(group) - limit) :]]

    follow(BalancedPool(BACKEND, 1, capacity, SPARE), steps, fair)


def test_the_balanced_pool_draws_classes_evenly_and_a_handful_of_rows_less():
    pool = BalancedPool(BACKEND, 1, 1000, 1000)
    pool.add(*rows_for([0] * 600 + [2] * 200 + [5] * 2))
    slots = pool.draw((np.arange(100_000) + 0.5) / 100_000)
    counts = np.bincount(pool.labels[slots])
    assert counts[0] == pytest.approx(counts[2], rel=0.01)
    assert 0 < counts[5] < counts[0] / 2
    assert_allclose(np.bincount(slots)[:600], counts[0] / 600, atol=1)
    assert set(pool.draw(np.array([0, np.nextafter(1, 0)]))) <= set(pool.members())


def test_a_pool_keeps_float32_only_while_that_loses_nothing():
    pool = RecentPool(BACKEND, 1, 5, 1)
    pool.add(np.array([[0.5]], np.float32), np.array([0]), np.ones(1))
    assert pool.rows.dtype == np.float32
    pool.add(np.array([[1.7e9 + 0.25]]), np.array([0]), np.ones(1))
    assert_array_equal(pool.take(pool.members())[0], [[0.5], [1.7e9 + 0.25]])


def test_equation_3():
    pool = DissimilarPool(BACKEND, 1, 12, 4)
    for labels, admitted in [
        ([0, 0, 0, 0], True),  # the pool is empty
        ([0, 0, 1, 1], False),  # its cosine with the first is 0.707
        ([0, 1, 1, 1], True),  # 0.316
        ([1, 1, 1, 1], False),  # unlike the first, but 0.949 with the second
        ([2, 2, 2, 2], True),
        ([0, 0, 0, 0], False),
        ([3, 3, 3, 3], True),  # and the oldest leaves
        ([0, 0, 0, 0], True),
    ]:
        before = pool.labels[pool.members()].tolist()
        pool.offer(Examples(*rows_for(labels)), 0.7)
        assert pool.labels[pool.members()].tolist() == (before + labels * admitted)[-12:]
