"""Increment, Merge and new classes change the size of a network and not what it says."""

from copy import deepcopy
from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cosine

from skdeepstream._data.rows import COLUMN_BITS, Bags
from skdeepstream._features.encoder import Inputs
from skdeepstream._kernels import get_backend
from skdeepstream._kernels.network_kernels import ACTIVATIONS
from skdeepstream._nn import resize
from skdeepstream._nn.embedding import Rates
from skdeepstream._nn.heads import Classes
from skdeepstream._nn.layers import AVERAGE, LIVE, MOMENTS
from skdeepstream._nn.network import Network
from skdeepstream._nn.redundancy import halving_trial
from skdeepstream._nn.training import Lesson, Recipe, train
from skdeepstream._state.axes import grown, reindex
from skdeepstream._state.parts import duplicate, new_generator

RNG = np.random.default_rng(1)
N_SLOTS = 6
# Each row has five numbers and a category, so the embedding must follow every change too.
INPUTS = Inputs(
    RNG.normal(size=(200, 5)).astype(np.float32),
    Bags(np.ones(200, int), RNG.integers(N_SLOTS, size=200) << COLUMN_BITS, np.ones(200, "f4")),
    np.zeros((200, 0, 2), np.float32),
)
each_depth = pytest.mark.parametrize("hidden", [(7,), (7, 3), (7, 4, 2)], ids=str)
each_activation = pytest.mark.parametrize("activation", ACTIVATIONS)


def random_network(hidden, activation, solver="adam"):
    rng = np.random.default_rng(0)
    network = Network(get_backend("cpu"), [5, *hidden], activation, solver, False, rng)
    resize.reindex_outputs(network, grown(0, 3))
    reindex(network, "slot", grown(0, N_SLOTS))
    for array in (network.versions[:MOMENTS], network.embedding.weights):
        array[...] = rng.normal(0.1, 0.6, array.shape)
    return network


def outputs(network):
    return np.stack([network.outputs(network.feed(INPUTS), each) for each in (LIVE, AVERAGE)])


def make_twin(network, source, target, factor=1):
    layer = network.layers[0]
    for array in (layer.weights, layer.bias, network.embedding.weights):
        array[..., target] = factor * array[..., source]


@each_depth
@each_activation
def test_increment_changes_no_prediction(hidden, activation):
    network = random_network(hidden, activation)
    before = outputs(network)
    resize.increment(network, 4, np.random.default_rng(0))
    assert network.widths == (11, *hidden[1:])
    assert_allclose(outputs(network), before, atol=1e-5)
    assert np.linalg.matrix_rank(network.layers[0].version(LIVE).weights[:, 7:]) == 4


@each_depth
def test_a_new_class_leaves_the_old_outputs_and_wins_no_row(hidden):
    network = random_network(hidden, "tanh")
    network.embedding.weights[:, 7:] -= network.embedding.weights[:, 7:].mean(axis=1)[:, None]
    before = outputs(network)
    resize.reindex_outputs(network, grown(3, 5))
    assert_allclose(outputs(network), np.pad(before, [(0, 0), (0, 0), (0, 2)], "mean"), atol=1e-5)


@each_depth
def test_forgetting_a_class_leaves_the_others_outputs(hidden):
    network = random_network(hidden, "tanh")
    before = outputs(network)
    resize.reindex_outputs(network, np.array([2, 0]))
    assert_allclose(outputs(network), before[..., [2, 0]], atol=1e-5)


def test_rescaling_converts_every_output():
    network, factors, shifts = random_network((7, 3), "tanh"), [2, 0.5, 0], [1, -3, 4]
    before = outputs(network)
    resize.rescale_outputs(network, np.array(factors), np.array(shifts))
    assert_allclose(outputs(network), before * factors + shifts, atol=1e-5)


@each_depth
@each_activation
@pytest.mark.parametrize("by", ["weights", "activity"])
def test_merging_identical_units_changes_no_prediction(hidden, activation, by):
    network = random_network(hidden, activation)
    make_twin(network, 1, 5)
    make_twin(network, 6, 0, 2.5 if activation in ("relu", "identity") else 1)
    before = outputs(network)
    if by == "weights":
        resize.merge(network, resize.closest_pairs(network, 2))
    else:
        resize.fold(network, network.feed(INPUTS), 2)
    assert network.widths == (5, *hidden[1:])
    assert_allclose(outputs(network), before, atol=1e-3)


def test_merge_averages_what_comes_in_and_sums_what_goes_out():
    network = random_network((4, 3), "logistic")
    (w, b, _), (v, c, decoder_bias), _ = deepcopy([each.version(LIVE) for each in network.layers])
    embedded = network.embedding.weights[:, :4].copy()
    resize.merge(network, np.array([[1], [3]]))
    mean = np.array([[1, 0, 0], [0, 0.5, 0], [0, 0, 1], [0, 0.5, 0]])
    lower, upper, _ = (each.version(LIVE) for each in network.layers)
    assert_allclose(lower.weights, w @ mean, atol=1e-6)
    assert_allclose(lower.bias, b @ mean, atol=1e-6)
    assert_allclose(network.embedding.weights[:, :3], embedded @ mean, atol=1e-6)
    assert_allclose(upper.decoder_bias, decoder_bias @ mean, atol=1e-6)
    assert_allclose(upper.weights, [v[0], v[1] + v[3], v[2]], atol=1e-6)
    assert_array_equal(upper.bias, c)


@pytest.mark.parametrize(("width", "n_pairs"), [(2, 1), (13, 3), (13, 6), (20, 10)])
def test_the_closest_pairs_are_those_of_a_greedy_search(width, n_pairs):
    network = random_network((width,), "logistic")
    weights, bias, _ = network.layers[0].version(LIVE)
    units = np.vstack([weights, bias, network.embedding.weights[:, :width]]).T
    expected = []
    for pair in sorted(combinations(range(width), 2), key=lambda p: cosine(*units[list(p)])):
        if not np.isin(pair, expected).any():
            expected.append(pair)
    assert_array_equal(resize.closest_pairs(network, n_pairs).T, expected[:n_pairs])


def test_halving_costs_nothing_if_every_unit_has_a_twin():
    network = random_network((8,), "relu")
    (whole, halved), share = halving_trial(network, network.feed(INPUTS), 0)
    assert share == 1
    assert_allclose(whole, outputs(network)[AVERAGE], atol=1e-5)
    assert np.abs(whole - halved).max() > 0.1
    for unit in range(4):
        make_twin(network, unit, unit + 4)
    assert_allclose(*halving_trial(network, network.feed(INPUTS), 0)[0], atol=1e-3)


@each_depth
@pytest.mark.parametrize("solver", ["sgd", "rmsprop", "adam"])
def test_only_the_new_units_train_after_an_increment(hidden, solver):
    network, head, rng = random_network(hidden, "tanh", solver), Classes(), new_generator(0)
    network.versions[MOMENTS:] = 1  # old momentum must not move the old units either
    old = duplicate(network)
    resize.increment(network, 3, rng)
    untrained = duplicate(network)

    reindex(head, "class", grown(0, 3))
    shares = np.full(200, 1 / 40, np.float32)
    goals = head.goals(np.arange(200.0)[:, None] % 3, shares, 0.0)
    recipe = Recipe(0.03, Rates(0.1, 0.1, 1e-6), 0.01, 0.1, 0.1, 0.1, 0.5, 1, 0.0)
    recipe = recipe._replace(trained=resize.newest_units_mask(network, 3))
    lesson = Lesson(INPUTS, np.arange(5), goals, shares, list(range(0, 201, 40)))
    train(network, head, lesson, recipe, rng)

    for old_layer, layer in zip(old.layers, network.layers, strict=True):
        for before, after in zip(old_layer.version(LIVE), layer.version(LIVE), strict=True):
            assert_allclose(after[tuple(map(slice, before.shape))], before, rtol=0, atol=1e-12)
    assert_array_equal(network.embedding.weights[:, :7], old.embedding.weights[:, :7])
    assert network.layers[1].version(LIVE).weights[7:].all()
    moved = network.layers[0].version(LIVE).weights != untrained.layers[0].version(LIVE).weights
    assert moved[:, 7:].any(axis=0).all()
