"""The pools against plain lists, and the batches that are drawn from them."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from skdeepstream._dae.lessons import with_replay
from skdeepstream._dae.replay import Replay
from skdeepstream._state.axes import grown, reindex
from skdeepstream._state.rollback import rolled_back_on_failure
from skdeepstream._stream.examples import Examples

N_CLASSES = 4
capacities = st.integers(1, 15)
# Each step is whether the concept changes first, and the labels of the rows to add.
steps = st.lists(
    st.tuples(
        st.sampled_from([False, False, False, True]),
        st.lists(st.integers(0, N_CLASSES - 1), min_size=1, max_size=6),
    ),
    max_size=15,
)


class Pools:
    """A ``Replay`` of rows whose only value is their number, and whose weight is one more."""

    def __init__(self, pool_size, **more):
        usual = {"batch_size": 8, "chunk_size": 6, "diverse_share": 0.25, "replay_rows": 32}
        self.settings = SimpleNamespace(
            **usual | {"pool_size": pool_size, "similarity_threshold": None} | more
        )
        self.replay, self.n_rows = Replay(1), 0
        reindex(self.replay, "class", grown(0, N_CLASSES))

    def add_chunk(self, labels, values=None):
        ids, labels = self.n_rows + np.arange(len(labels), dtype=np.float64), np.array(labels)
        new = Examples(ids[:, None] if values is None else values, None, labels[:, None], ids + 1)
        places = self.replay.hold(new, labels, np.zeros((len(labels), 0, 2), np.float32))
        self.replay.add(places, self.settings)
        self.replay.close_chunk(self.settings, len(labels))
        self.n_rows += len(labels)
        return places

    def ids(self, places):
        return self.replay.store.rows(places.ravel()).values.reshape(places.shape)

    def contents(self, pool):
        store, places = self.replay.store, getattr(self.replay, pool)
        assert_array_equal(store.weights[places], self.ids(places) + 1)
        return list(zip(store.classes[places].tolist(), self.ids(places).tolist(), strict=True))


def follow(pool, capacity, steps, keep):
    """Fill a pool and a list side by side. Each chunk is first interrupted, and rolled back."""
    pools, expected = Pools(capacity), []

    def interrupted(labels):
        with rolled_back_on_failure(pools.replay):
            pools.add_chunk(labels)
            pools.n_rows -= len(labels)
            raise KeyboardInterrupt

    for changes, labels in steps:
        with pytest.raises(KeyboardInterrupt):
            interrupted(labels)
        assert pools.contents(pool) == expected
        if changes:
            pools.replay.concept_changed(0)
        added = [(label, pools.n_rows + i) for i, label in enumerate(labels)][-capacity:]
        expected = keep(added if changes else expected + added)
        pools.add_chunk(labels)
        assert pools.contents(pool) == expected


@settings(max_examples=40)
@given(capacities, steps)
def test_the_recent_pool_holds_the_last_rows(capacity, steps):
    follow("recent", capacity, steps, lambda rows: rows[-capacity:])


@settings(max_examples=60)
@given(capacities, steps)
def test_the_diverse_pool_holds_the_last_rows_of_each_class(capacity, steps):
    def fair(rows):
        by_class = [[row for row in rows if row[0] == label] for label in range(N_CLASSES)]
        limit = max(n for n in range(99) if sum(len(g[:n]) for g in by_class) <= capacity)
        return [row for group in by_class for row in group[max(0, len(group) - limit) :]]

    follow("diverse", capacity, steps, fair)


def test_the_store_reuses_the_places_of_rows_that_left_every_pool():
    pools = Pools(20)
    for _ in range(200):
        pools.add_chunk([0, 0, 0, 0, 1, 2])
    assert len(pools.replay.store.values) < 1.5 * 2 * 20


def test_the_store_keeps_float32_only_while_that_loses_nothing():
    pools = Pools(5)
    pools.add_chunk([0], np.array([[0.5]], np.float32))
    assert pools.replay.store.values.dtype == np.float32
    pools.add_chunk([0], np.array([[1.7e9 + 0.25]]))
    assert_array_equal(pools.ids(pools.replay.recent), [0.5, 1.7e9 + 0.25])


def test_equation_3():
    pools = Pools(12, similarity_threshold=0.7)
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
        before = [label for label, _ in pools.contents("diverse")]
        pools.add_chunk(labels)
        assert [label for label, _ in pools.contents("diverse")] == (before + labels * admitted)[
            -12:
        ]


def test_a_rare_class_is_drawn_often_and_its_offset_gives_back_its_weighted_share():
    pools, rng = Pools(200, diverse_share=1.0), np.random.default_rng(0)
    for _ in range(50):
        pools.add_chunk([0] * 90 + [1] * 9 + [3])
    drawn, _ = pools.replay.draw(np.zeros(2000, np.int64), pools.settings, rng)
    shares = np.bincount(pools.replay.store.classes[drawn].ravel()) / drawn.size
    roots = np.sqrt([75, 75, 0, 50])  # of the rows that the pool holds
    assert_allclose(shares, roots / roots.sum(), atol=0.01)
    corrected = shares / np.exp(pools.replay.diverse_offsets(pools.settings))
    store, diverse = pools.replay.store, pools.replay.diverse
    weights = np.bincount(store.classes[diverse], store.weights[diverse]) / [75, 75, 1, 50]
    expected = weights * [0.9, 0.09, 0, 0.01]
    assert_allclose(corrected / corrected.sum(), expected / expected.sum(), rtol=0.05)


def test_every_time_scale_gets_as_many_replayed_rows():
    pools, rng = Pools(8191, diverse_share=0.0), np.random.default_rng(0)
    pools.add_chunk([0] * 8191)
    drawn, _ = pools.replay.draw(np.zeros(2000, np.int64), pools.settings, rng)
    ages = 8191 - pools.ids(drawn)
    assert_allclose(np.histogram(ages, 2 ** np.arange(3, 14))[0], drawn.size / 10, rtol=0.06)


def test_batches_are_even_keep_the_order_and_replay_no_later_row():
    pools = Pools(500, diverse_share=0.0, replay_rows=5)
    pools.add_chunk([0] * 100)
    new = pools.add_chunk([1] * 66)
    plan, is_new = with_replay(pools.replay, new, 32, pools.settings, np.random.default_rng(0))
    assert_array_equal(plan.places[is_new], new)
    assert_array_equal(np.diff(plan.stops), [22 + 5] * 3)  # and not 32, 32 and 2
    ids = pools.ids(plan.places).reshape(3, -1)
    assert (ids[:, 22:] <= ids[:, 21:22]).all()
    assert_allclose(plan.weights.reshape(3, -1), (ids + 1) / (ids + 1).sum(axis=1, keepdims=True))
