"""Removing classes from a learner, and their rows from its pools."""

from typing import TYPE_CHECKING, TypeVar

import numpy as np

from .._features.scaling import RunningScaler
from .arrivals import Arrivals
from .network import Network, split_layers
from .policies import MergeIncrementPolicy
from .pools import BalancedPool, DissimilarPool, Examples, Pool, RecentPool
from .replay import Replay

if TYPE_CHECKING:
    from .learner import AutoencoderLearner

P = TypeVar("P", bound=Pool)


def new_numbers(kept: np.ndarray, n_classes: int) -> np.ndarray:
    """For each class, its place in ``kept``, or -1."""
    numbers = np.full(n_classes, -1)
    numbers[kept] = np.arange(len(kept))
    return numbers


def forget(learner: "AutoencoderLearner", kept: np.ndarray) -> None:
    numbers = new_numbers(kept, learner.n_classes)
    _keep_outputs(learner.trainer.network, kept)
    _purge_replay(learner.replay, kept, numbers)
    if isinstance(learner.policy, MergeIncrementPolicy):
        learner.policy.hard = purged(learner.policy.hard, numbers)
    if isinstance(learner.coder.scaler, RunningScaler):
        learner.coder.scaler.first_rows = None
    learner.monitor.arrivals = _arrivals_of(learner.monitor.arrivals, kept)
    learner.target.class_totals = _of_classes(learner.target.class_totals, kept)
    learner.lookout.forget(numbers)


def purged(pool: P, numbers: np.ndarray) -> P:
    """A new pool of the members whose class stays, so that no unused slot holds another."""
    fresh = _empty_like(pool)
    if len((rows := _staying(pool, pool.members(), numbers)).labels):
        fresh.add(*rows)
    return fresh


def _empty_like(pool: P) -> P:
    return type(pool)(pool.backend, pool.rows.shape[1], pool.capacity, pool.n_slots - pool.capacity)


def _staying(pool: Pool, slots: np.ndarray, numbers: np.ndarray) -> Examples:
    rows = pool.take(slots[numbers[pool.labels[slots]] >= 0])
    return rows._replace(labels=numbers[rows.labels])


def _purge_replay(replay: Replay, kept: np.ndarray, numbers: np.ndarray) -> None:
    old = replay.diverse
    replay.diverse = diverse = purged(old, numbers)
    if isinstance(old, DissimilarPool) and not isinstance(diverse, BalancedPool):
        shares = [_of_classes(histogram, kept) for histogram in old.histograms]
        diverse.histograms = [share / np.linalg.norm(share) for share in shares if share.any()]
    recent = replay.recent
    stays = numbers[recent.labels[recent.members()[::-1]]] >= 0  # by age
    missed = replay.missed[replay.missed <= len(recent)] - 1
    replay.missed = stays.cumsum()[missed[stays[missed]]]
    replay.recent = _purged_recent(recent, numbers, spare_rows=diverse)
    replay.class_counts = _of_classes(replay.class_counts, kept)


def _of_classes(counts: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """``counts`` may lack the newest classes."""
    return np.pad(counts, (0, max(0, kept[-1] + 1 - len(counts))))[kept]


def _purged_recent(pool: RecentPool, numbers: np.ndarray, spare_rows: Pool) -> RecentPool:
    """The learner reads the newest rows back by their count, members or not. So as many are put
    before the members as were taken out: copies of rows that stay or, if none does, blank rows."""
    backend, slots, fresh = pool.backend, pool.readable(), _empty_like(pool)
    fresh.n_recalled = pool.n_recalled
    rows = stand_ins = _staying(pool, slots, numbers)
    if not len(rows.labels) and len(spare_rows):
        stand_ins = spare_rows.take(spare_rows.members())
    elif not len(rows.labels):
        blank = backend.xp.full((1, pool.rows.shape[1]), np.nan, np.float32)
        stand_ins = Examples(blank, np.zeros(1, np.int64), np.ones(1))
    if n_removed := len(slots) - len(rows.labels):
        fresh.add(*stand_ins.picked(np.arange(n_removed) % len(stand_ins.labels), backend))
    if len(rows.labels):
        fresh.add(*rows)
    fresh.keep_newest(int(np.count_nonzero(numbers[pool.labels[pool.members()]] >= 0)))
    return fresh


def _keep_outputs(network: Network, kept: np.ndarray) -> None:
    xp, upload, width = network.backend.xp, network.backend.upload, network.width
    rows = []
    for row in network.state:
        layers = split_layers(row, network.sizes)
        layers.weights[-1] = layers.weights[-1].take(upload(kept), axis=1)
        layers.biases[-1] = layers.biases[-1].take(upload(kept))
        rows.append(xp.concatenate([array.ravel() for group in layers for array in group]))
    columns = upload(np.concatenate([np.arange(width), width + kept]))
    embedded = network.embedding.weights.take(columns, axis=1)
    network.adopt(xp.stack(rows), [*network.sizes[:-1], len(kept)], network.norm_bound, embedded)


def _arrivals_of(arrivals: Arrivals, kept: np.ndarray) -> Arrivals:
    """Places count the rows before them, so they shrink as the stream does."""
    table = arrivals.table[:, kept]
    table[1:3] = table[1:3] * (table[0].sum() / max(arrivals.counts.sum(), 1))
    return Arrivals(table)
