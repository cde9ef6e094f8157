"""Which first-layer units add the least to what the others say, and what losing them costs."""

from typing import NamedTuple

from .._kernels import Array, Backend
from .layers import AVERAGE
from .network import Feed, Network

_SAMPLED_UNITS = 64
_STEEPEST_SLOPE = 4  # a partner that barely moves on these rows would be amplified on others


class Fold(NamedTuple):
    """``codes[:, removed]`` is close to ``codes @ slopes + offsets``, with one partner a unit."""

    slopes: Array  # (units, removed); zero in the rows of the removed units
    offsets: Array  # (removed,)


class Activity:
    """How the first layer's units vary, and vary together, over some rows."""

    def __init__(self, network: Network, feed: Feed, version: int) -> None:
        self.backend: Backend = network.backend
        xp = self.backend.xp
        self.codes = network.encode(feed, version, depth=1)
        self.outgoing = network.layers[1].version(version).weights
        self.means = self.codes.mean(axis=0)
        self.directions = self.codes - self.means
        self.lengths = xp.sqrt((self.directions * self.directions).sum(axis=0)) + 1e-6
        self.directions /= self.lengths

    def _correlations(self, units: Array) -> Array:
        return self.backend.matmul(self.directions.T, self.directions.take(units, axis=1))

    def cheapest(self, candidates: Array, n_units: int) -> Array:
        """The candidates whose outgoing signal a partner could best stand in for."""
        xp = self.backend.xp
        signal = self.lengths**2 * (self.outgoing * self.outgoing).sum(axis=1)
        # Only a stronger unit may stand in, or both of a pair of twins would look cheap.
        rank = signal.argsort().argsort()
        stronger = rank[:, None] > rank[candidates]
        explained = (xp.square(self._correlations(candidates)) * stronger).max(axis=0)
        return candidates[(signal[candidates] * (1 - explained)).argsort()[:n_units]]

    def fold(self, removed: Array) -> Fold:
        """Regress each removed unit on the remaining unit that is most like it."""
        xp = self.backend.xp
        correlations = self._correlations(removed)
        correlations[removed] = 0
        slopes = self.lengths[removed] / self.lengths[:, None]
        correlations *= slopes < _STEEPEST_SLOPE
        slopes *= correlations
        slopes *= xp.arange(len(slopes))[:, None] == xp.abs(correlations).argmax(axis=0)
        return Fold(slopes, self.means[removed] - self.means.dot(slopes))


def halving_trial(network: Network, feed: Feed, turn: int) -> tuple[Array, float]:
    """The outputs for some rows, and under them what they would be if the cheaper half of the units
    were merged into the rest. Also the share of the units on which that was tried.

    That sample changes with ``turn``. Both outputs are for the same rows, so drift, which swamps
    any comparison of one chunk with the next, cancels out.
    """
    backend, xp, width = network.backend, network.backend.xp, network.width
    activity = Activity(network, feed, AVERAGE)
    stride = -(-width // _SAMPLED_UNITS)
    candidates = xp.arange(turn % stride, width, stride)
    removed = activity.cheapest(candidates, (len(candidates) + 1) // 2)
    fold = activity.fold(removed)
    trial = activity.codes.copy()
    trial[:, removed] = backend.matmul(activity.codes, fold.slopes) + fold.offsets
    outputs = [network.outputs(feed, AVERAGE, units) for units in (activity.codes, trial)]
    return xp.stack(outputs), len(candidates) / width
