"""Changing a network's units, outputs or coding while its predictions stay as they are."""

import numpy as np

from .._features.ramps import Recoding
from .._kernels import Array
from .._state.axes import NEW, grown, reindex
from .._state.rollback import will_write
from .layers import AVERAGE, LIVE, MOMENTS, initial_weights
from .network import Feed, Network
from .redundancy import Activity

# Outputs to which a category has weights of its own. With more, memory would grow as words times
# classes.
_MOST_DIRECT = 100


def _reindex_units(network: Network, sources: np.ndarray) -> None:
    direct = network.width + np.arange(network.n_direct)
    reindex(network.embedding, "embedded", np.concatenate([sources, direct]))
    reindex(network, "unit", sources)


def reindex_outputs(network: Network, sources: np.ndarray, direct: bool = True) -> None:
    """A new output starts as the mean of the old ones, so a new class never wins a row before it
    has learned. With their moments too, its first steps are no longer than theirs.

    Unless ``direct``, categories and words reach the outputs only through the hidden units.
    """
    n_old, width, n_direct = network.n_outputs, network.width, network.n_direct
    own = sources[: max(_MOST_DIRECT * direct, n_direct)]
    own = np.where((own == NEW) | (own >= n_direct), NEW, width + own)
    reindex(network.embedding, "embedded", np.concatenate([np.arange(width), own]))
    reindex(network, "output", sources)
    if 0 < n_old < len(sources):
        for array in (network.layers[-1].weights, network.layers[-1].bias[:, None]):
            array[..., n_old:] = array[..., :n_old].mean(axis=2, keepdims=True)


def rescale_outputs(network: Network, factors: np.ndarray, shifts: np.ndarray) -> None:
    """Make each output ``factor * output + shift``."""
    layer, embedding = network.layers[-1], network.embedding
    factors, shifts = (network.backend.upload(a.astype(np.float32)) for a in (factors, shifts))
    will_write(network.versions)
    layer.weights[:MOMENTS] *= factors
    layer.bias[:MOMENTS] = layer.bias[:MOMENTS] * factors + shifts
    embedding.weights = embedding.weights.copy()
    embedding.weights[:, network.width :] *= factors[: network.n_direct]


def recode_inputs(network: Network, recoding: Recoding, n_ramps: int) -> None:
    backend, xp, layer = network.backend, network.backend.xp, network.layers[0]
    used = np.flatnonzero(recoding.places < n_ramps)
    places, used, own = map(backend.upload, (recoding.places, used, recoding.places.ravel()[used]))
    mixing, offsets = (backend.upload(a.astype(np.float32)) for a in recoding[1:])
    will_write(network.versions)
    for weights, bias, _ in map(layer.version, (LIVE, AVERAGE)):
        blank = xp.zeros((1, network.width), np.float32)
        old = xp.concatenate([weights[:n_ramps], blank]).take(places, axis=0)
        bias += offsets.ravel().dot(old.reshape(-1, network.width))
        weights[own] = xp.matmul(mixing, old).reshape(-1, network.width).take(used, axis=0)


def increment(network: Network, n_units: int, rng: np.random.Generator) -> None:
    """Add first-layer units whose outgoing weights are zero."""
    layer, width = network.layers[0], network.width
    _reindex_units(network, grown(width, width + n_units))
    n_inputs = layer.weights.shape[1]
    weights = initial_weights((n_inputs, n_units), n_inputs + network.width, layer.activation, rng)
    layer.weights[:MOMENTS, :, width:] = network.backend.upload(weights)


def newest_units_mask(network: Network, n_units: int) -> Array:
    """1 for each parameter that belongs to the last ``n_units`` first-layer units, else 0."""
    network.gradient.fill(0)
    first, second = (layer.gradient for layer in network.layers[:2])
    for array in (first.weights.T, first.bias, second.weights, second.decoder_bias):
        array[-n_units:] = 1
    mask = network.gradient.copy()
    network.gradient.fill(0)
    return mask


def closest_pairs(network: Network, n_pairs: int) -> Array:
    """Disjoint pairs of first-layer units by the cosine of their weights and bias, best first."""
    backend, xp, (weights, bias, _) = (
        network.backend,
        network.backend.xp,
        network.layers[0].version(LIVE),
    )
    incoming = xp.concatenate([weights, bias[None], network.embedding.weights[:, : network.width]])
    incoming /= xp.sqrt((incoming * incoming).sum(axis=0)) + 1e-12
    units = xp.arange(network.width)
    distance = xp.where(units[:, None] < units, -backend.matmul(incoming.T, incoming), np.inf)
    return backend.disjoint_pairs(distance.ravel().argsort(), network.width, n_pairs)


def merge(network: Network, pairs: Array) -> None:
    """The paper's Merge: one unit for each pair, the mean of what comes in and the sum of what
    goes out."""
    first, second, (lower, upper) = pairs[0], pairs[1], network.layers[:2]
    will_write(network.versions)
    network.embedding.weights = network.embedding.weights.copy()
    embedded = network.embedding.weights[:, : network.width]
    for version in range(len(network.versions)):
        incoming, bias, outgoing = (
            lower.weights[version],
            lower.bias[version],
            upper.weights[version],
        )
        if lower.activation in ("relu", "identity") and version < MOMENTS:
            factor = _equalise(incoming, bias, outgoing, first, second, network.backend.xp)
            if version == LIVE:
                embedded *= factor
        for averaged in (incoming.T, bias, upper.decoder_bias[version]):
            averaged[first] = (averaged[first] + averaged[second]) / 2
        outgoing[first] = outgoing[first] + outgoing[second]
    embedded[:, first] = (embedded[:, first] + embedded[:, second]) / 2
    _remove(network, second)


def fold(network: Network, feed: Feed, n_units: int) -> None:
    """Merge by activity on some rows: each of the cheapest units hands its outgoing weights to the
    unit that fires most like it, which stays as it is."""
    backend = network.backend
    removed = Activity(network, feed, AVERAGE).cheapest(backend.xp.arange(network.width), n_units)
    will_write(network.versions)
    for version in (LIVE, AVERAGE):
        slopes, offsets = Activity(network, feed, version).fold(removed)
        weights, bias, _ = network.layers[1].version(version)
        outgoing = weights.take(removed, axis=0)
        weights += backend.matmul(slopes, outgoing)
        bias += offsets.dot(outgoing)
    _remove(network, removed)


def _remove(network: Network, units: Array) -> None:
    _reindex_units(network, np.delete(np.arange(network.width), network.backend.download(units)))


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
