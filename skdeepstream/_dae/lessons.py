"""Turning places in the store into a network's batches."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from .._arrays import steps
from .._features.encoder import Encoder
from .._nn.heads import Head
from .._nn.losses import Goals
from .._nn.steps import Lesson
from .._nn.training import GROUP_SIZE
from .replay import Replay, batch_edges
from .settings import Settings

_MOST_VALUES = 2**21  # inputs that are coded at once


class Plan(NamedTuple):
    """The rows of some batches, end to end."""

    places: np.ndarray
    stops: np.ndarray
    is_diverse: np.ndarray  # whether each was drawn from that pool
    weights: np.ndarray  # of each row's label loss. They sum to 1 in a batch, or to less.
    shares: np.ndarray  # likewise, of its reconstruction loss

    def repeated(self, n_steps: int) -> "Plan":
        """With each batch so many times in a row."""
        if n_steps == 1:
            return self
        order = np.concatenate([np.tile(np.arange(i, j), n_steps) for i, j in pairwise(self.stops)])
        stops = np.append(0, np.diff(self.stops).repeat(n_steps).cumsum())
        return Plan(self.places[order], stops, *(each[order] for each in self[2:]))


def plain_plan(
    replay: Replay,
    places: np.ndarray,
    stops: np.ndarray,
    is_diverse: np.ndarray,
    settings: Settings,
) -> Plan:
    """Only the ratios of the weights within a batch count."""
    weights = replay.weights(places, is_diverse, settings)
    totals = np.add.reduceat(weights, stops[:-1]).repeat(steps(stops))
    shares = weights / np.where(totals, totals, 1)
    return Plan(places, stops, is_diverse, shares, shares)


def with_replay(
    replay: Replay,
    new: np.ndarray,
    batch_size: float,
    settings: Settings,
    rng: np.random.Generator,
    in_pool: bool = True,
) -> tuple[Plan, np.ndarray]:
    """The ``new`` places, in order and in batches, each followed by its replayed rows.

    Also marks the new rows among them all.
    """
    edges = batch_edges(len(new), batch_size)
    drawn, n_diverse = replay.draw((len(new) - edges[1:]) * in_pool, settings, rng)
    n_drawn = drawn.shape[1]
    stops = edges + n_drawn * np.arange(len(edges))
    to_stop = stops[1:].repeat(steps(stops)) - np.arange(stops[-1])  # 1 for a batch's last row
    places, is_new = np.empty(stops[-1], np.int64), to_stop > n_drawn
    places[is_new], places[~is_new] = new, drawn.ravel()
    return plain_plan(replay, places, stops, to_stop <= n_diverse, settings), is_new


def lessons(
    plan: Plan, replay: Replay, encoder: Encoder, head: Head | None, settings: Settings
) -> Iterator[Lesson]:
    """A few batches at a time, so that memory does not grow with the plan."""
    plan, store, upload = plan.repeated(settings.n_steps), replay.store, encoder.backend.upload
    size = int(steps(plan.stops).max()) * max(len(encoder.owners), head.n_outputs if head else 0)
    n_batches = max(1, _MOST_VALUES // size // GROUP_SIZE) * GROUP_SIZE
    log_ratios = replay.diverse_offsets(settings) if plan.is_diverse.any() else None
    for first in range(0, len(plan.stops) - 1, n_batches):
        stops = plan.stops[first : first + n_batches + 1]
        rows = slice(stops[0], stops[-1])
        places, goals = plan.places[rows], None
        if head is not None:
            truth, weights, _ = head.goals(
                store.targets[places], plan.weights[rows], settings.label_smoothing
            )
            offsets = (
                None if log_ratios is None else upload(plan.is_diverse[rows, None] * log_ratios)
            )
            goals = Goals(upload(truth), upload(weights), offsets)
        inputs = encoder.encode(store.rows(places), store.encodings.take(places, axis=0))
        shares = upload(plan.shares[rows].astype(np.float32))
        yield Lesson(inputs, encoder.owners, goals, shares, (stops - stops[0]).tolist())
