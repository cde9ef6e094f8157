"""Keys, the vocabulary and target encodings, against dicts, pandas and values worked by hand."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from skdeepstream._data.rows import COLUMN_BITS, COLUMN_MASK
from skdeepstream._features import calendar, keys
from skdeepstream._features.target_encoding import HORIZONS, TargetEncoding
from skdeepstream._features.vocabulary import Vocabulary
from skdeepstream._state.axes import grown, reindex


def keys_of(cells, read, column=0):
    sources = keys.Sources()
    sources.add(np.array([column]), read)
    return sources.keys(np.tile(cells, (column + 1, 1)).T)[:, 0]


@pytest.mark.parametrize("read", [keys.NAME, keys.NUMBER], ids=["names", "numbers"])
@pytest.mark.parametrize("start", [0, 2**24, 10**9, 2**32, 10**12, 2**48, 2**53 - 20_000])
def test_whole_numbers_stay_distinct_up_to_2_to_the_53(start, read):
    cells = start + np.arange(20_000.0)
    assert len(set(keys_of(cells, read))) == len(set(keys_of(-cells, read))) == 20_000


def test_long_ids_that_lie_far_apart_stay_distinct():
    ids = np.unique(np.random.default_rng(0).integers(2**24, 2**53, 100_000))
    assert len(set(keys_of(ids.astype(np.float64), keys.NUMBER))) == len(ids)


def test_a_number_has_one_key_in_any_precision_and_so_have_zero_and_a_gap():
    cells = np.array([0.1, 19.99, 1007, -0.0, np.nan])
    same = np.array([0.1, 19.99, 1007, 0.0, -np.nan], np.float32)
    assert_array_equal(keys_of(cells, keys.NUMBER), keys_of(same, keys.NUMBER))
    assert len(set(keys_of(cells, keys.NUMBER))) == 5


def test_a_key_names_its_column():
    assert_array_equal(keys_of(np.array([7.0, -1.0, np.nan]), keys.NAME, 3) & COLUMN_MASK, 3)


def test_the_parts_of_a_time_group_rows_as_pandas_does():
    seconds = np.random.default_rng(0).uniform(-1e7, 1e7, 5000).round()
    times, seen = pd.to_datetime(seconds, unit="s"), set()
    truths = [times.hour, times.day_of_week, 24 * times.day_of_week + times.hour, times.normalize()]
    for part, truth in zip(range(calendar.N_PARTS), truths, strict=True):
        found = keys_of(seconds, keys.CALENDAR + part)
        assert_array_equal(pd.factorize(found)[0], pd.factorize(truth)[0])
        assert seen.isdisjoint(found)
        seen.update(found)


def count(vocabulary, names, needed=1, limit=1000):
    given = np.array(names, np.int64) << COLUMN_BITS
    return vocabulary.count(given, np.full(len(given), needed), limit)


def slots_of(vocabulary, names):
    return vocabulary.look_up(np.array(names, np.int64) << COLUMN_BITS) >> COLUMN_BITS


calls = st.lists(st.lists(st.integers(0, 19), min_size=1, max_size=12), max_size=12)


@settings(max_examples=40)
@given(calls, st.integers(1, 3))
def test_a_key_gets_a_slot_of_its_own_once_it_has_come_often_enough(calls, needed):
    vocabulary, counts = Vocabulary(), Counter()
    for names in calls:
        before, new = slots_of(vocabulary, range(20)), count(vocabulary, names, needed)
        counts.update(names)
        slots = slots_of(vocabulary, range(20))
        assert_array_equal(slots >= 0, [counts[name] >= needed for name in range(20)])
        assert_array_equal(slots[before >= 0], before[before >= 0])
        assert sorted(new) == sorted(slots[slots != before])
        assert sorted(slots[slots >= 0]) == list(range(vocabulary.n_slots))


@settings(max_examples=40)
@given(calls, st.integers(1, 8))
def test_under_a_limit_no_slot_is_shared_or_changes_hands_unannounced(calls, limit):
    vocabulary = Vocabulary()
    for names in calls:
        before, new = slots_of(vocabulary, range(20)), count(vocabulary, names, limit=limit)
        slots = slots_of(vocabulary, range(20))
        assert len(set(slots[slots >= 0])) == np.count_nonzero(slots >= 0)
        assert slots.max() < vocabulary.n_slots <= limit
        assert sorted(new) == sorted(slots[(slots >= 0) & (slots != before)])


def test_common_keys_outlast_a_flood_of_rare_ones_and_give_way_once_they_stop():
    vocabulary = Vocabulary()
    count(vocabulary, [1, 2, 3] * 9, limit=20)
    first = slots_of(vocabulary, [1, 2])
    for start in range(100, 1000, 30):
        count(vocabulary, [1, 2] * 3 + list(range(start, start + 30)), limit=20)
    assert_array_equal(slots_of(vocabulary, [1, 2, 3]), [*first, -1])


def encoding_after(slots, outcomes, weights=1.0, encoding=None):
    if encoding is None:
        reindex(encoding := TargetEncoding(), "slot", grown(0, 4))
    encoding.count(slots[:, None], outcomes, weights * np.ones(len(slots)))
    return encoding


def means_in(encoding, slots):
    """The shrunken means behind the encodings, of shape (slots, horizons)."""
    return np.sinh(encoding.look_up(np.array(slots)[:, None])[:, 0]) / 2


def test_a_target_encoding_is_the_shrunken_mean_of_the_standardised_outcomes():
    rng = np.random.default_rng(0)
    slots, weights = rng.choice(3, 600, p=[0.6, 0.39, 0.01]), rng.uniform(1, 2, 600)
    outcomes = slots + rng.normal(size=600)
    centred = outcomes - np.average(outcomes, weights=weights)
    standardised = centred / np.sqrt(np.average(centred**2, weights=weights))
    expected = np.bincount(slots, weights * standardised) / (np.bincount(slots, weights) + 5)
    found = means_in(encoding_after(slots, outcomes, weights), [0, 1, 2, 3, -1])
    assert_allclose(found[:, 0], [*expected, 0, 0], rtol=2e-3)


def test_the_short_horizon_follows_a_category_that_turns_and_fades_for_one_that_stops():
    slots = np.tile([0, 1, 2], 1000)
    encoding = encoding_after(slots, 1.0 * (slots != 1))
    for _ in range(int(HORIZONS[1]) // 10):
        encoding_after(np.tile([0, 1], 50), np.tile([0.0, 1.0], 50), encoding=encoding)
    (long_run, lately), (stopped_long_run, stopped_lately) = means_in(encoding, [0, 2])
    assert lately < -0.9 < long_run
    assert stopped_lately < 0.01 < 0.6 < stopped_long_run


def test_a_slot_that_changes_hands_and_a_new_concept_start_from_nothing():
    slots = np.tile([0, 1], 50)
    encoding = encoding_after(slots, 1.0 * slots)
    encoding.clear(np.array([0]))
    assert_array_equal(np.sign(means_in(encoding, [0, 1])), [[0, 0], [1, 1]])
    encoding.concept_changed(0)
    assert_array_equal(means_in(encoding, [0, 1]), 0)
