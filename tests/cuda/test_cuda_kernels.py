"""Each CUDA kernel against its NumPy reference, on the CPU and on a card if there is one."""

from inspect import signature

import cuda_devices
import numpy as np
import pytest
from cuda_devices import SameNoiseBackend, put, real_card, splitmix64
from cuda_emulator import kernel_names
from cupy_stand_in import StandIn
from kernel_cases import CASES, RNG, SPOILED, Draw
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from skdeepstream._kernels import Backend, get_backend
from skdeepstream._kernels.cuda import CudaBackend, Geometry
from skdeepstream._kernels.cuda.launch import read_source
from skdeepstream._state.parts import new_generator

device = cuda_devices.device

SHAPES = [(1, 1), (1, 300), (259, 1), (3, 2), (7, 33), (37, 10), (5, 257), (33, 64)]
CARD_SHAPES = [(1000, 784), (1001, 1000), (70_001, 3), (2, 40_001)]
GEOMETRIES = {"shipped": Geometry(), "small": Geometry(16, 3), "serial": Geometry(1, 1)}
GUARD = 65  # odd, so that no array is better aligned than a view of the parameters is
# Many terms that nearly cancel magnify rounding.
TOLERANCES = {"enhance_biases": 2e-5, "column_sums": 2e-5, "contrast": 2e-5}


def run(backend, name, arguments):
    """The final values of the arrays, and the result. Checks that nothing around them changed."""
    fences, given = {}, list(arguments)
    with backend.scope():
        for place, value in enumerate(arguments):
            if value is RNG:
                given[place] = new_generator(5)
            elif isinstance(value, np.ndarray):
                # A read past either end finds NaN, or a label or index that is far too large.
                guard = np.full(GUARD, np.nan if value.dtype.kind == "f" else 10**6, value.dtype)
                fences[place] = backend.upload(np.concatenate([guard, value.ravel("A"), guard]))
                inside = fences[place][GUARD:-GUARD]
                c_ordered = value.flags.c_contiguous
                given[place] = (
                    inside.reshape(value.shape) if c_ordered else inside.reshape(value.T.shape).T
                )
        result = getattr(backend, name)(*given)
        outputs = {} if result is None else {"result": backend.download(result)}
        for place, fence in fences.items():
            values = backend.download(fence)
            guards = np.concatenate([values[:GUARD], values[-GUARD:]])
            assert not (guards < 10**6).any(), f"{name} wrote outside argument {place}"
            if place != SPOILED[name]:
                outputs[f"argument {place}"] = values[GUARD:-GUARD]
    return outputs


def all_arguments(name, shapes):
    for wild in (False, True):
        for shape in shapes:
            for arguments in CASES[name](Draw(wild), *shape):
                yield shape, arguments


def assert_matches_numpy(backend, name, shapes):
    for shape, arguments in all_arguments(name, shapes):
        expected, found = run(SameNoiseBackend(), name, arguments), run(backend, name, arguments)
        assert found.keys() == expected.keys()
        for key, values in expected.items():
            # Rounding is judged against each array's own typical size, and grows with long sums.
            tolerance = TOLERANCES.get(name, 5e-6) * max(1, max(shape) / 300) ** 0.5
            sizes = np.abs(values[np.isfinite(values) & (values != 0)])
            floor = tolerance * np.median(sizes) if len(sizes) else 0
            message = f"{name}, {key}, shape {shape}"
            assert_allclose(found[key], values, tolerance, floor, err_msg=message, strict=True)


def assert_sparse_products(backend, n_rows, n_columns, width, density):
    rng, shape = np.random.default_rng(0), (n_rows, n_columns)
    matrix = rng.standard_normal(shape, np.float32) * (rng.random(shape) < density)
    matrix[1::5], matrix[:, 1::5] = 0, 0  # some rows have no entry, and some columns
    rows, columns = np.nonzero(matrix)
    order = np.lexsort([rng.random(len(rows)), rows])  # a row's entries come in any order
    entries = columns[order], matrix[rows, columns][order]
    with backend.scope():
        given = backend.sparse_matrix(np.count_nonzero(matrix, axis=1), *entries, n_columns)
        for factor, expected in ((given, matrix), (given.T, matrix.T)):
            dense = rng.standard_normal((expected.shape[1], width), np.float32)
            found = backend.download(factor @ backend.upload(dense))
            assert_allclose(found, expected @ dense, atol=1e-4, strict=True)


@pytest.mark.parametrize(
    "sizes",
    [(1, 1, 1, 1), (4, 0, 3, 1), (5, 9, 3, 0), (37, 10, 33, 0.5), (259, 301, 7, 0.05)],
    ids=str,
)
def test_sparse_products_agree_with_dense_ones(device, sizes):
    small = CudaBackend(StandIn(backwards=True), "cuda", 0, GEOMETRIES["small"])
    for backend in (get_backend("cpu"), get_backend(device), small):
        assert_sparse_products(backend, *sizes)


@pytest.mark.parametrize(
    ("sizes", "columns"), [([2], [0, 3]), ([2], [-1, 0]), ([3], [0, 1]), ([3, -1], [0, 1])]
)
def test_a_sparse_matrix_that_would_be_read_out_of_bounds_is_refused(device, sizes, columns):
    backend = get_backend(device)
    with backend.scope(), pytest.raises(ValueError, match="do not fit"):
        backend.sparse_matrix(np.array(sizes), np.array(columns), np.ones(2, np.float32), 3)


def test_a_ramp_of_a_column_that_is_not_there_is_blank(device):
    backend, coding = get_backend(device), np.tile([[0.0], [1], [-9], [9], [7]], 3)
    with backend.scope():
        arguments = map(backend.upload, (np.ones((2, 2)), np.array([-1, 1, 2]), coding))
        assert_array_equal(backend.download(backend.ramps(*arguments)), [[7, 1, 7]] * 2)


def test_every_method_of_the_interface_has_cases():
    methods = {name for name in dir(Backend) if not name.startswith("_")}
    assert set(CASES) == methods - {
        "scope",
        "owns",
        "upload",
        "download",
        "sparse_matrix",
        "concatenate",
        "compiled",
    }
    for name in CASES:
        declared = signature(getattr(Backend, name))
        assert signature(getattr(CudaBackend, name)) == declared
        given = max(len(arguments) for _, arguments in all_arguments(name, [(3, 2)]))
        assert given == len(declared.parameters) - 1, f"no case passes all of {name}'s arguments"


def test_the_cases_reach_every_kernel_in_the_source():
    cupy = StandIn()
    backend = CudaBackend(cupy, "cuda", 0, Geometry())
    for name in CASES:
        assert_matches_numpy(backend, name, [(3, 2)])
    assert_sparse_products(backend, 3, 4, 2, 0.5)
    assert cupy.work.keys() - {"cupy", "product"} == set(kernel_names(read_source()))


@pytest.mark.parametrize("geometry", GEOMETRIES)
@pytest.mark.parametrize("name", CASES)
def test_the_cuda_source_on_the_cpu_agrees_with_numpy(name, geometry):
    assert_matches_numpy(CudaBackend(StandIn(), "cuda", 0, GEOMETRIES[geometry]), name, SHAPES)


@pytest.mark.parametrize("name", CASES)
def test_the_order_of_threads_and_blocks_changes_no_bit(name):
    forwards, backwards = (
        CudaBackend(StandIn(backwards=order), "cuda", 0, Geometry(32, 2)) for order in (False, True)
    )
    for _, arguments in all_arguments(name, [(37, 10), (9, 70)]):
        np.testing.assert_equal(run(forwards, name, arguments), run(backwards, name, arguments))


@pytest.mark.parametrize("name", CASES)
def test_the_card_agrees_with_numpy_and_with_itself(name):
    card = real_card()
    assert_matches_numpy(card, name, SHAPES + CARD_SHAPES)
    assert_matches_numpy(CudaBackend(card.xp, "cuda", 0, GEOMETRIES["small"]), name, SHAPES)
    for _, arguments in all_arguments(name, CARD_SHAPES[:1]):
        np.testing.assert_equal(run(card, name, arguments), run(card, name, arguments))


@pytest.mark.parametrize("layout", ["BY_VALUE", "BY_ROW", "BY_COLUMN"])
def test_a_large_matrix_is_shared_among_many_threads(layout):
    (n_blocks,), (x, y) = Geometry().shape(
        layout, (10**6,) if layout == "BY_VALUE" else (1000,) * 2
    )
    assert n_blocks >= 125
    assert x * y == 256


def test_the_noise_is_splitmix64():
    known = [6457827717110365317, 3203168211198807973, 9817491932198370423]
    assert splitmix64(1234567, 3).tolist() == known


def test_the_noise_has_the_right_distributions_and_never_repeats(device):
    backend, rng, shape = get_backend(device), new_generator(0), (400, 250)
    p, out = put(np.full(shape, 0.75, np.float32), device), put(np.zeros(shape, np.float32), device)
    with backend.scope():
        backend.bernoulli(p, rng, out)
        kept = backend.download(out)
        backend.bernoulli(p, rng, out)
        kept_next = backend.download(out)
        backend.gaussian(rng, out)
        normal = backend.download(out)
        chances = np.array([0, 1e-3, 0.3, 0.999, 1], np.float32)
        p = backend.upload(np.tile(chances, (40_000, 1)))
        backend.bernoulli(p, rng, p)
        hits = backend.download(p)
    assert stats.binomtest(int(kept.sum()), kept.size, 0.75).pvalue > 1e-3
    assert stats.kstest(normal.ravel(), "norm").pvalue > 1e-3
    for a, b in [(kept, kept_next), (kept[1:], kept[:-1]), (normal[:, 1:], normal[:, :-1])]:
        assert stats.pearsonr(a.ravel(), b.ravel()).pvalue > 1e-3
    for count, chance in zip(hits.sum(axis=0), chances, strict=True):
        assert stats.binomtest(int(count), len(hits), chance).pvalue > 1e-3
    assert_array_equal(hits[:, [0, -1]].mean(axis=0), [0, 1])


@pytest.mark.parametrize(
    "spoil",
    [
        pytest.param(lambda z, backend: z.T, id="Fortran order"),
        pytest.param(lambda z, backend: z.astype(np.float64), id="float64"),
        pytest.param(lambda z, backend: z[:2], id="too short"),
        pytest.param(lambda z, backend: backend.download(z), id="on the host"),
    ],
)
def test_an_array_that_a_kernel_would_misread_is_refused(device, spoil):
    backend, delta = get_backend(device), put(np.ones((3, 3), np.float32), device)
    with backend.scope():
        with pytest.raises(TypeError, match="needs 'h' as a C-ordered device array of 9 float32"):
            backend.backpropagate(delta, spoil(delta * 0, backend), "relu")
        assert_array_equal(backend.download(delta), 1)
