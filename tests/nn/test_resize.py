"""Increment, Merge and new classes change the size of a network and not what it says."""

from copy import deepcopy
from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cosine
from skdeepstream._dae.network import AVERAGE, LIVE, Network
from skdeepstream._dae.redundancy import halving_cost
from skdeepstream._dae.targets import Target
from subjects import blobs, learner_of, make

from skdeepstream import SDAEClassifier
from skdeepstream._dae import resize
from skdeepstream._dae.policies import Decision
from skdeepstream._kernels import get_backend
from skdeepstream._kernels.network_kernels import ACTIVATIONS

X = np.random.default_rng(1).normal(size=(200, 5)).astype(np.float32)
each_depth = pytest.mark.parametrize("hidden", [(7,), (7, 3), (7, 4, 2)], ids=str)
each_activation = pytest.mark.parametrize("activation", ACTIVATIONS)


def random_network(hidden, activation):
    rng = np.random.default_rng(0)
    network = Network(get_backend("cpu"), [5, *hidden, 3], activation, "adam", False, rng)
    network.state[...] = rng.normal(0.1, 0.6, network.state.shape)
    return network


def logits(network):
    return np.stack([network.logits(X, version) for version in (LIVE, AVERAGE)])


def duplicate(network, source, target, factor=1):
    for version in (LIVE, AVERAGE):
        weights, biases, _ = network.layers(version)
        weights[0][:, target] = factor * weights[0][:, source]
        biases[0][target] = factor * biases[0][source]


@each_depth
@each_activation
def test_increment_changes_no_prediction(hidden, activation):
    network = random_network(hidden, activation)
    before = logits(network)
    resize.increment(network, 4, np.random.default_rng(0))
    assert network.sizes == [5, 11, *hidden[1:], 3]
    assert_allclose(logits(network), before, atol=1e-5)
    assert np.linalg.matrix_rank(network.layers().weights[0][:, 7:]) == 4


@each_depth
def test_a_new_class_leaves_the_old_logits(hidden):
    network = random_network(hidden, "tanh")
    before = logits(network)
    resize.add_classes(network, 5)
    assert_allclose(logits(network), np.pad(before, [(0, 0), (0, 0), (0, 2)], "mean"), atol=1e-5)


@each_depth
@each_activation
@pytest.mark.parametrize("by", ["weights", "activity"])
def test_merging_identical_units_changes_no_prediction(hidden, activation, by):
    network = random_network(hidden, activation)
    duplicate(network, 1, 5)
    duplicate(network, 6, 0, 2.5 if activation in ("relu", "identity") else 1)
    before = logits(network)
    if by == "weights":
        resize.merge(network, resize.closest_pairs(network, 2))
    else:
        resize.fold(network, X, 2)
    assert network.sizes == [5, 5, *hidden[1:], 3]
    assert_allclose(logits(network), before, atol=1e-3)


def test_merge_averages_what_comes_in_and_sums_what_goes_out():
    network = random_network((4, 3), "logistic")
    (w, v, _), (b, c, _), (_, decoder_bias) = deepcopy(network.layers())
    resize.merge(network, np.array([[1], [3]]))
    mean = np.array([[1, 0, 0], [0, 0.5, 0], [0, 0, 1], [0, 0.5, 0]])
    merged = network.layers()
    assert_allclose(merged.weights[0], w @ mean, atol=1e-6)
    assert_allclose(merged.biases[0], b @ mean, atol=1e-6)
    assert_allclose(merged.decoder_biases[1], decoder_bias @ mean, atol=1e-6)
    assert_allclose(merged.weights[1], [v[0], v[1] + v[3], v[2]], atol=1e-6)
    assert_array_equal(merged.biases[1], c)


@pytest.mark.parametrize(("width", "n_pairs"), [(2, 1), (13, 3), (13, 6), (20, 10)])
def test_the_closest_pairs_are_those_of_a_greedy_search(width, n_pairs):
    network = random_network((width,), "logistic")
    units = np.vstack([network.layers().weights[0], network.layers().biases[0]]).T
    expected = []
    for pair in sorted(combinations(range(width), 2), key=lambda p: cosine(*units[list(p)])):
        if not np.isin(pair, expected).any():
            expected.append(pair)
    assert_array_equal(resize.closest_pairs(network, n_pairs).T, expected[:n_pairs])


def test_halving_costs_nothing_if_every_unit_has_a_twin():
    network = random_network((8,), "relu")
    assert halving_cost(network, Target(network.backend), X, 0)[0] > 1e-3
    for unit in range(4):
        duplicate(network, unit, unit + 4)
    assert abs(halving_cost(network, Target(network.backend), X, 0)[0]) < 1e-5


@each_depth
@pytest.mark.parametrize("solver", ["sgd", "rmsprop", "adam"])
def test_only_the_new_units_train_after_an_increment(hidden, solver):
    model = make(SDAEClassifier, hidden_layer_sizes=hidden, solver=solver, activation="tanh")
    model.set_params(learning_rate_init=0.03)
    learner = learner_of(model.partial_fit(*blobs(200)))  # the first step cannot reach them
    trainer = learner.trainer
    old = deepcopy(trainer.network.layers())
    untrained = deepcopy(trainer.network)
    resize.increment(untrained, 3, deepcopy(trainer.rng))
    learner._carry_out(Decision("increment", n_added=3, pool="recent", max_rows=1000))
    new = trainer.network.layers()
    for old_group, new_group in zip(old, new, strict=True):
        for before, after in zip(old_group, new_group, strict=True):
            assert_allclose(after[tuple(map(slice, before.shape))], before, rtol=0, atol=1e-12)
    assert new.weights[1][7:].all()
    assert (new.weights[0][:, 7:] != untrained.layers().weights[0][:, 7:]).any(axis=0).all()
