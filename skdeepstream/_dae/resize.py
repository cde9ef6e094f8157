"""Increment, Merge and new classes. Each replaces the network's arrays and spoils none."""

import math

import numpy as np

from .._kernels import Array
from .network import (
    AVERAGE,
    LIVE,
    MOMENTS,
    Network,
    count_parameters,
    initial_weights,
    split_layers,
)
from .redundancy import STEEPEST_SLOPE, Activity


def _padded(network: Network, sizes: list[int]) -> Array:
    """The state at larger ``sizes``, with zeros for every new weight and moment."""
    state = network.backend.xp.zeros((len(network.state), count_parameters(sizes)), np.float32)
    for old_row, new_row in zip(network.state, state, strict=True):
        old, new = split_layers(old_row, network.sizes), split_layers(new_row, sizes)
        for old_group, new_group in zip(old, new, strict=True):
            for source, target in zip(old_group, new_group, strict=True):
                target[tuple(map(slice, source.shape))] = source
    return state


def add_classes(network: Network, n_classes: int) -> None:
    """A new class starts as the mean of the old ones, and so never wins a row before it has
    learned. With their moments too, its first steps are no longer than theirs."""
    n_known, sizes = network.sizes[-1], [*network.sizes[:-1], n_classes]
    state = _padded(network, sizes)
    for row in state if n_known else ():
        layers = split_layers(row, sizes)
        for outputs in (layers.weights[-1], layers.biases[-1][None]):
            outputs[:, n_known:] = outputs[:, :n_known].mean(axis=1, keepdims=True)
    embedded = _with_zeros(network, network.width + n_known, n_classes - n_known)
    norm_bound = network.norm_bound * math.sqrt(n_classes / max(n_known, 1))
    network.adopt(state, sizes, norm_bound, embedded)


def stretch_amount(network: Network, factor: float) -> None:
    """Multiply a regressor's amount, and so its expected error, by ``factor``."""
    state, embedded = network.state.copy(), network.embedding.weights.copy()
    for row in (LIVE, AVERAGE):
        layers = split_layers(state[row], network.sizes)
        layers.weights[-1][:, 0] *= factor
        layers.biases[-1][:1] *= factor
        layers.biases[-1][1:] += math.log(factor)
    embedded[:, network.width] *= factor
    norm_bound = network.norm_bound * max(factor, 1) + abs(math.log(factor))
    network.adopt(state, network.sizes, norm_bound, embedded)


def _with_zeros(network: Network, place: int, n_more: int) -> Array:
    """The embedding's weights, with more columns at ``place``."""
    xp, old = network.backend.xp, network.embedding.weights
    zeros = xp.zeros((len(old), n_more), np.float32)
    return xp.concatenate([old[:, :place], zeros, old[:, place:]], axis=1)


def insert_inputs(network: Network, place: int, n_more: int) -> None:
    """Add inputs whose weights are zero, so that no prediction changes."""
    xp, n_old = network.backend.xp, network.sizes[0]
    sizes = [n_old + n_more, *network.sizes[1:]]
    state = _padded(network, sizes)
    order = network.backend.upload(np.insert(np.arange(n_old), place, np.full(n_more, n_old)))
    for row, values in enumerate(state):
        layers = split_layers(values, sizes)
        for array in (layers.weights[0], layers.decoder_biases[0]):
            if row >= MOMENTS:  # or their first steps would be ten times as long as the others'
                array[n_old:] = xp.abs(array[:n_old]).mean(axis=0) * (row == MOMENTS)
            array[...] = array.take(order, axis=0)
    network.adopt(state, sizes, network.norm_bound)


def increment(network: Network, n_units: int, rng: np.random.Generator) -> None:
    """Add first-layer units whose outgoing weights are zero, so that no prediction changes."""
    n_inputs, width, *above = network.sizes
    sizes = [n_inputs, width + n_units, *above]
    state = _padded(network, sizes)
    weights = initial_weights((n_inputs, n_units), sum(sizes[:2]), network.activation, rng)
    norm_bound = network.norm_bound + float(np.linalg.norm(weights))
    weights = network.backend.upload(weights)
    for row in (LIVE, AVERAGE):
        split_layers(state[row], sizes).weights[0][:, width:] = weights
    network.adopt(state, sizes, norm_bound, _with_zeros(network, width, n_units))


def newest_units_mask(network: Network, n_units: int) -> Array:
    """1 for each parameter that belongs to the last ``n_units`` first-layer units, else 0."""
    mask = network.backend.xp.zeros(network.state.shape[1], np.float32)
    layers = split_layers(mask, network.sizes)
    layers.weights[0][:, -n_units:] = 1
    layers.biases[0][-n_units:] = 1
    layers.weights[1][-n_units:] = 1
    if network.depth > 1:
        layers.decoder_biases[1][-n_units:] = 1
    return mask


def closest_pairs(network: Network, n_pairs: int) -> Array:
    """Disjoint pairs of first-layer units by the cosine of their weights and bias, best first."""
    backend, xp, layers = network.backend, network.backend.xp, network.layers()
    embedded = network.embedding.weights[:, : network.width]
    incoming = xp.concatenate([layers.weights[0], layers.biases[0][None], embedded])
    incoming /= xp.sqrt((incoming * incoming).sum(axis=0)) + 1e-12
    units = xp.arange(network.width)
    distance = xp.where(units[:, None] < units, -backend.matmul(incoming.T, incoming), np.inf)
    return backend.disjoint_pairs(distance.ravel().argsort(), network.width, n_pairs)


def merge(network: Network, pairs: Array) -> None:
    """The paper's Merge: one unit for each pair, the mean of what comes in and the sum of what
    goes out."""
    xp, first, second = network.backend.xp, pairs[0], pairs[1]
    state, embedded = network.state.copy(), network.embedding.weights.copy()
    incoming = embedded[:, : network.width]
    for row in range(len(state)):
        layers = split_layers(state[row], network.sizes)
        if network.activation in ("relu", "identity") and row < MOMENTS:
            factor = _equalise(
                layers.weights[0], layers.biases[0], layers.weights[1], first, second, xp
            )
            if row == LIVE:
                incoming *= factor
        for averaged in (layers.weights[0].T, layers.biases[0], *layers.decoder_biases[1:2]):
            averaged[first] = (averaged[first] + averaged[second]) / 2
        layers.weights[1][first] = layers.weights[1][first] + layers.weights[1][second]
    incoming[:, first] = (incoming[:, first] + incoming[:, second]) / 2
    _remove(network, state, embedded, second, norm_growth=3)


def fold(network: Network, x: Array, n_units: int, extra: Array = None) -> None:
    """Merge by activity on ``x``: each of the cheapest units hands its outgoing weights to the
    unit that fires most like it, which stays as it is."""
    backend, state = network.backend, network.state.copy()
    removed = Activity(network, x, extra=extra).cheapest(backend.xp.arange(network.width), n_units)
    for version in (LIVE, AVERAGE):
        slopes, offsets = Activity(network, x, version, extra).fold(removed)
        layers = split_layers(state[version], network.sizes)
        outgoing = layers.weights[1].take(removed, axis=0)
        layers.weights[1] += backend.matmul(slopes, outgoing)
        layers.biases[1] += offsets.dot(outgoing)
    _remove(
        network,
        state,
        network.embedding.weights,
        removed,
        norm_growth=1 + STEEPEST_SLOPE * math.sqrt(n_units),
    )


def _remove(
    network: Network, state: Array, embedded: Array, removed: Array, norm_growth: float
) -> None:
    """Adopt ``state``, whose norm has grown at most so many times, without ``removed`` units."""
    xp = network.backend.xp
    n_inputs, width, *above = network.sizes
    sizes = [n_inputs, width - len(removed), *above]
    rank = xp.arange(width)
    rank[removed] = width
    kept = rank.argsort()[: sizes[1]]
    smaller = xp.empty((len(state), count_parameters(sizes)), np.float32)
    for row in range(len(state)):
        layers = split_layers(state[row], network.sizes)
        layers.weights[0] = layers.weights[0].take(kept, axis=1)
        for group, layer in ((layers.biases, 0), (layers.weights, 1), (layers.decoder_biases, 1)):
            if layer < len(group):
                group[layer] = group[layer].take(kept, axis=0)
        smaller[row] = xp.concatenate([array.ravel() for group in layers for array in group])
    embedded = xp.concatenate([embedded.take(kept, axis=1), embedded[:, width:]], axis=1)
    network.adopt(smaller, sizes, norm_growth * network.norm_bound, embedded)


def _equalise(
    incoming: Array, bias: Array, outgoing: Array, first: Array, second: Array, xp: Array
) -> Array:
    """Give both units of a pair the same norm, which changes no output of a homogeneous unit.

    Merging two units that point the same way then loses nothing, whatever their lengths.
    """
    norms = xp.sqrt((incoming * incoming).sum(axis=0) + bias * bias) + 1e-12
    common = norms.copy()
    common[first] = common[second] = (norms[first] + norms[second]) / 2
    factor = common / norms
    incoming *= factor
    bias *= factor
    outgoing /= factor[:, None]
    return factor
