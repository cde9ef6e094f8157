"""Each compiled kernel of the host against its NumPy reference, on odd shapes and odd values."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax

from skdeepstream._features import calendar

BITS, END = 20, np.iinfo(np.int64).max
ODD_VALUES = [np.nan, 0.0, -0.0, 1e300, -1e300, 1e-310, 2.0**40 + 1, 0.1]
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@pytest.fixture(params=range(12))
def rng(request):
    return np.random.default_rng(request.param)


def sizes(rng, n):
    return rng.choice([0, 1, 2, 3, 7, 15, 16, 17, 37, 131], n).tolist()


def cells(rng, n_rows, n_columns):
    values = rng.normal(0, 3, (n_rows, n_columns))
    return np.where(rng.random(values.shape) < 0.3, rng.choice(ODD_VALUES, values.shape), values)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_ramps(compiled, reference, rng, dtype):
    n_rows, n_columns, n_ramps = sizes(rng, 3)
    values = cells(rng, n_rows, n_columns + 1).astype(dtype)
    columns, coding = rng.integers(n_columns + 1, size=n_ramps), rng.normal(size=(5, n_ramps))
    coding[3] = coding[2] + rng.random(n_ramps)
    coding[1, ::5] = 0
    arguments = values, columns, coding
    assert_allclose(compiled.ramps(*arguments), reference.ramps(*arguments), atol=1e-6)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_count_non_finite(compiled, reference, rng, dtype):
    values = cells(rng, *sizes(rng, 2)).astype(dtype)[:, ::2]
    values[:1] = -np.inf
    right = np.isinf(values).sum(), np.isnan(values).sum()
    assert compiled.count_non_finite(values) == reference.count_non_finite(values) == right


@pytest.mark.parametrize("axis", range(3))
def test_concatenate(compiled, rng, axis):
    shape, arrays = sizes(rng, 3), []
    for dtype in rng.choice(["?", "i8", "f4", "f8"], rng.integers(1, 5)):
        shape[axis] = rng.integers(4)
        arrays.append(rng.normal(0, 3, shape).astype(dtype, order=rng.choice(["C", "F"])))
    right = np.concatenate(arrays, axis)
    assert_array_equal(compiled.concatenate(arrays, axis), right, strict=True)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_fenced(compiled, reference, rng, dtype):
    n_rows, n_columns = sizes(rng, 2)
    arguments = cells(rng, n_rows, n_columns).astype(dtype), *cells(rng, 2, n_columns)
    assert_array_equal(compiled.fenced(*arguments), reference.fenced(*arguments), strict=True)


def test_cell_keys(compiled, reference, rng):
    n_rows, n_columns, n_keys = sizes(rng, 3)
    values, columns = cells(rng, n_rows, n_columns + 1), rng.integers(n_columns + 1, size=n_keys)
    is_time = columns % 3 == 0
    values[:, ::3] = np.where(np.isnan(values[:, ::3]), np.nan, rng.uniform(-4e9, 4e9, (n_rows, 1)))
    parts = calendar.PARTS.take(rng.integers(calendar.N_PARTS, size=n_keys), axis=1) * is_time
    arguments = values, columns, parts, columns % 3, 0x9E3779B97F4A7C15, BITS
    assert_array_equal(compiled.cell_keys(*arguments), reference.cell_keys(*arguments))


@pytest.mark.parametrize("largest", [50, 2**40, END], ids=["crowded", "low", "spread"])
@pytest.mark.parametrize("has_words", [False, True])
def test_find_slots(compiled, reference, rng, largest, has_words):
    n_rows, width, n_known = sizes(rng, 3)
    known = np.append(np.unique(rng.integers(largest, size=5 * n_known)), END)
    slots = np.append(rng.permutation(len(known) - 1) - 1, -1).astype(np.int32)
    keys = np.concatenate([known[:-1], rng.integers(largest, size=n_known + 1)])
    words = None
    if has_words:
        counts = rng.integers(4, size=n_rows)
        words = counts, rng.choice(keys, counts.sum()), rng.random(counts.sum(), np.float32)
    arguments = rng.choice(keys, (n_rows, width)), words, known, slots, BITS
    (ours, our_bags), (right, bags) = (b.find_slots(*arguments) for b in (compiled, reference))
    for found, expected in zip([ours, *our_bags], [right, *bags], strict=True):
        assert_array_equal(found, expected, strict=True)


def test_distinct(compiled, rng):
    values = rng.choice(rng.integers(-END, END, 40), 7 * sizes(rng, 1)[0])
    found, places = compiled.distinct(values)
    assert sorted(found) == sorted(set(values))
    assert_array_equal(found[places], values)


def test_target_encodings(compiled, reference, rng):
    n_rows, width, n_slots = sizes(rng, 3)
    sums = rng.normal(0, 20, (n_slots, 2, 3)).astype(np.float32)
    sums[:, 0] = np.abs(sums[:, 0])
    slots, dates = rng.integers(-1, n_slots, (n_rows, width)), rng.integers(9000, size=n_slots)
    arguments = slots, sums, dates, 9000, np.array([1e5, 500, 10]), 5, 2
    ours, right = (backend.target_encodings(*arguments) for backend in (compiled, reference))
    assert_allclose(ours, right, rtol=1e-4, atol=1e-7, strict=True)


def window_arrays(rng, n_rows, n_columns, n_classes, dtype):
    """Keys, observations and weights."""
    keys = rng.normal(size=(n_columns, n_rows)).astype(np.float32)
    weights = 2 * rng.random(n_rows, np.float32) * (rng.random() < 0.9)
    return keys, rng.random((n_rows, 2, n_classes)).astype(dtype), weights


def assert_same(ours, right, **tolerances):
    for found, expected in zip(ours, right, strict=True):
        assert_allclose(found, expected, strict=True, **tolerances)


@pytest.mark.parametrize("is_softmax", [False, True])
def test_label_residuals(compiled, reference, rng, is_softmax):
    n_rows, n_classes = sizes(rng, 2)
    base = rng.random((n_rows, n_classes + 1), np.float32)
    if is_softmax:
        targets = rng.integers(n_classes + 1, size=(n_rows, 1)).astype(float)
        truth = np.eye(n_classes + 1)[targets[:, 0].astype(int)]
    else:
        targets = truth = rng.choice([0, 1, np.nan], base.shape)
    right = np.nan_to_num(np.stack([truth, truth - base], axis=1, dtype=np.float32))
    for backend in (compiled, reference):
        assert_array_equal(backend.label_residuals(is_softmax, targets, base), right, strict=True)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_stage(compiled, reference, rng, dtype):
    n_old, n_new, n_columns, n_classes, size = sizes(rng, 5)
    columns = rng.permutation(n_columns + 1)[:16]
    keys, *new = window_arrays(rng, n_new, n_columns + 1, n_classes, np.float64)
    old = window_arrays(rng, n_old, len(columns), n_classes, dtype)
    arguments = *old, keys.T.copy(), columns, *new, size + 1
    assert_same(compiled.stage(*arguments), reference.stage(*arguments), rtol=0)


@pytest.mark.parametrize(("power", "dtype"), [(1, np.float32), (5, np.float64), (12, np.float32)])
def test_vote(compiled, reference, rng, power, dtype):
    n_rows, n_columns, n_places, n_classes = sizes(rng, 4)
    queries = rng.normal(size=(n_rows, n_columns + 1)).astype(np.float32)
    columns = rng.permutation(n_columns + 1)[:16]
    keys, *rows = window_arrays(rng, n_places, len(columns), n_classes, dtype)
    if n_rows and n_places:
        keys[:, 0] = queries[0, columns]
    relevance, by_age = rng.random(len(columns), np.float32), rng.random((4, n_places), np.float32)
    arguments = queries, columns, keys, relevance, *rows, by_age, 0.1, power
    assert_same(compiled.vote(*arguments), reference.vote(*arguments), rtol=1e-4)


@pytest.mark.parametrize("is_softmax", [False, True])
def test_mix(compiled, reference, rng, is_softmax):
    (n_rows, n_classes), (n_experts, n_means) = sizes(rng, 2), rng.integers([0, 1], 5)
    base, *outputs = rng.normal(0, 3, (1 + n_experts, n_rows, n_classes)).astype(np.float32)
    outputs = np.reshape(np.float32(outputs), (n_experts, *base.shape))
    base[:1, :1] = np.nan
    votes, means = (rng.random((n, 2, n_classes), np.float32) for n in (n_rows, n_means))
    means[..., ::3] = 0
    shares, floors = rng.random((2, n_classes), np.float32) / 100
    trust = rng.normal(0, 0.5, 4 + n_experts + 2 * n_means)
    arguments = is_softmax, base, outputs, votes, means, shares, floors, 0.002, trust
    assert_same(compiled.mix(*arguments), reference.mix(*arguments), rtol=1e-3, atol=2e-4)


def test_probabilities(compiled, reference, rng):
    n_rows, n_classes = sizes(rng, 2)
    scores = rng.normal(0, 10.0 ** rng.integers(4), (3, n_rows, n_classes + 1)).astype(np.float32)
    scores[0, :1, 0] = np.nan
    right = softmax(scores.astype(np.float64), axis=-1)
    for backend in (compiled, reference):
        assert_allclose(backend.probabilities(scores), right, rtol=2e-5, atol=1e-30)


@pytest.mark.parametrize(
    "call",
    [
        lambda k: k.ramps(np.ones((2, 3)), np.array([3]), np.ones((5, 1))),
        lambda k: k.ramps(np.ones((2, 3)), np.array([-1]), np.ones((5, 1))),
        lambda k: k.ramps(np.ones((2, 3)), np.array([0, 1]), np.ones((5, 1))),
        lambda k: k.ramps(np.ones((2, 3, 0)), np.array([0]), np.ones((5, 1))),
        lambda k: k.ramps(np.ones(3), np.array([0]), np.ones((5, 1))),
        lambda k: k.cell_keys(np.ones((2, 1)), np.array([1]), np.ones((3, 1)), [True], 1, BITS),
        lambda k: k.fenced(np.ones((2, 3)), np.ones(3), np.ones(2)),
        lambda k: k.concatenate([], 0),
        lambda k: k.concatenate([np.ones(2)], 1),
        lambda k: k.concatenate([np.ones(2)], -1),
        lambda k: k.concatenate([np.ones((2, 3)), np.ones((2, 4))], 0),
        lambda k: k.concatenate([np.ones((2, 3)), np.ones(2)], 0),
        lambda k: k.concatenate([np.ones(2, object)], 0),
        lambda k: k.label_residuals(False, np.ones((2, 1)), np.ones((2, 3))),
        lambda k: k.compiled.embedding_sums(
            np.ones((1, 2), "f4"), (np.array([1]), np.array([1 << BITS]), np.ones(1, "f4")), BITS
        ),
        lambda k: k.distinct(np.ones(3, np.int32)),
        lambda k: k.distinct(np.arange(6)[::2]),
        lambda k: k.find_slots(np.ones((1, 1), int), None, np.ones(0, int), np.ones(0, "i4"), BITS),
        lambda k: k.find_slots(np.ones((1, 1), int), None, np.ones(2, int), np.ones(1, "i4"), BITS),
        lambda k: k.find_slots(
            np.ones((2, 0), int),
            (np.array([1, 1]), np.ones(1, int), np.ones(1, "f4")),
            np.array([END]),
            np.ones(1, "i4"),
            BITS,
        ),
        lambda k: k.target_encodings(
            np.ones((1, 1), int), np.ones((1, 2, 2), "f4"), np.ones(2, int), 0, np.ones(2), 1, 1
        ),
        lambda k: k.vote(
            *(np.ones((1, 2), "f4"), np.array([0]), np.ones((1, 3), "f4"), np.ones(1, "f4")),
            *(np.ones((4, 1, 1)), np.ones(4, "f4"), np.ones((2, 4), "f4"), 0.1, 2),
        ),
        lambda k: k.stage(
            *(np.ones((1, 2), "f4"), np.ones((2, 1, 3)), np.ones(2, "f4"), np.ones((1, 1), "f4")),
            *(np.array([0]), np.ones((1, 1, 2)), np.ones(1), 5),
        ),
        lambda k: k.mix(
            *(True, np.ones((1, 2)), np.ones((1, 1, 2)), *np.ones((2, 1, 2, 2), "f4")),
            *(*np.ones((2, 2), "f4"), 0.1, np.ones(6)),
        ),
    ],
)
def test_arrays_that_do_not_fit_are_refused(compiled, call):
    with pytest.raises((ValueError, IndexError), match="kernel"):
        call(compiled)
