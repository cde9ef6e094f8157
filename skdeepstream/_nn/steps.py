"""A run of gradient steps on one network, in which nothing is left to decide.

``run`` works on any device, and is the reference for the kernel behind ``run_compiled``.
"""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from .._data.rows import COLUMN_BITS, COLUMN_MASK, Bags
from .._features.encoder import Inputs
from .._kernels import Array
from .._kernels.network_kernels import MOMENT_FLOOR
from .._state.rollback import will_write
from . import embedding, optimizers
from .backprop import Batch, backpropagate
from .layers import AVERAGE, LIVE
from .losses import Goals, Loss, inplace_slope
from .network import Feed, Network


class Lesson(NamedTuple):
    """Rows in batches, one for each step, that start and end at ``stops``."""

    inputs: Inputs
    owners: np.ndarray  # the user's column for each dense input
    goals: Goals | None  # on the device; None if there are no labels
    shares: Array  # of its batch's reconstruction loss, for each row
    stops: list[int]

    def of(self, start: int, stop: int) -> "Lesson":
        """These rows, as one batch."""
        (dense, sparse, encodings), rows = self.inputs, slice(start, stop)
        inputs = Inputs(dense[rows], None if sparse is None else sparse[rows], encodings[rows])
        goals = None if self.goals is None else self.goals.of(rows)
        return Lesson(inputs, self.owners, goals, self.shares[rows], [0, stop - start])


class Schedule(NamedTuple):
    rates: np.ndarray  # of each step
    decoded_weights: np.ndarray  # of each step's reconstruction loss, which is skipped at 0
    group_size: int  # steps, after which the embedding moves, and the next two apply
    kept: np.ndarray  # for each group, the share of every weight that decay leaves
    averaging: np.ndarray  # and the share of the way to the live weights that the average moves
    embedding_rates: embedding.Rates
    trained: Array  # 1 for each parameter that learns and 0 for the rest and the embedding; or None


class Noise(NamedTuple):
    """Booleans on the host. Each may be None."""

    shown: np.ndarray | None  # (rows, columns)
    kept_keys: np.ndarray | None
    kept_units: np.ndarray | None  # (rows, the units of all hidden layers)
    unit_factor: float  # of those that are kept


def run(
    network: Network,
    loss: Loss | None,
    lesson: Lesson,
    schedule: Schedule,
    noise: Noise,
    moments: Array,
    set_gradient: Callable[[Network, Batch], None] = backpropagate,
) -> None:
    backend, versions, goals = network.backend, network.versions, lesson.goals
    noisy, bags, factors = _corrupted(network, lesson, noise)
    for group, first in enumerate(range(0, len(schedule.rates), schedule.group_size)):
        stops = lesson.stops[first : first + schedule.group_size + 1]
        used = extra = extra_slope = None
        if bags is not None:
            used = network.embedding.look_up(bags[stops[0] : stops[-1]])
            extra = used.matrix @ used.weights
            extra_slope = backend.xp.zeros_like(extra)
        for step, (i, j) in enumerate(pairwise(stops), first):
            rows, own = slice(i, j), slice(i - stops[0], j - stops[0])
            weight, label_slope = float(schedule.decoded_weights[step]), None
            if loss is None or goals is None:
                network.gradient.fill(0)
            else:
                label_slope = partial(inplace_slope, backend, loss, goals.of(rows))
            batch = Batch(
                Feed(noisy[rows], None if extra is None else extra[own]),
                lesson.inputs.dense[rows],
                label_slope,
                lesson.shares[rows] * weight if weight else None,
                None if factors is None else [layer[rows] for layer in factors],
                None if extra_slope is None else extra_slope[own],
            )
            set_gradient(network, batch)
            gradient, rate = network.gradient, float(schedule.rates[step])
            if schedule.trained is not None:
                gradient *= schedule.trained
            optimizers.take_step(backend, network.solver, versions[LIVE], gradient, moments, rate)
        if used is not None and schedule.trained is None:
            network.embedding.step(used, extra_slope, network.width, schedule.embedding_rates)
        if (kept := float(schedule.kept[group])) != 1:
            versions[LIVE] *= kept
        if (share := float(schedule.averaging[group])) == 1:
            versions[AVERAGE] = versions[LIVE]
        elif share:
            backend.blend(versions[AVERAGE], versions[LIVE], share)


def _corrupted(
    network: Network, lesson: Lesson, noise: Noise
) -> tuple[Array, Bags | None, list[Array] | None]:
    """The dense and the sparse inputs, and for each hidden layer a factor for each unit."""
    upload, (dense, bags, _), (shown, kept, *_) = network.backend.upload, lesson.inputs, noise
    if shown is not None:
        dense = dense * upload(shown.take(lesson.owners, axis=1))
        if bags is not None:
            is_shown = shown[bags.owners(), bags.keys & COLUMN_MASK]
            kept = is_shown if kept is None else kept & is_shown
    if bags is not None and kept is not None:
        bags = bags.where(kept)
    if noise.kept_units is None:
        return dense, bags, None
    layers = np.split(noise.kept_units, np.cumsum(network.widths)[:-1], axis=1)
    return dense, bags, [upload(layer * np.float32(noise.unit_factor)) for layer in layers]


def run_compiled(
    network: Network,
    loss: Loss | None,
    lesson: Lesson,
    schedule: Schedule,
    noise: Noise,
    moments: Array,
) -> None:
    (dense, bags, _), (state, sizes, activation, table) = lesson.inputs, network.arrays
    squares, slots, numbers = network.embedding.squares, np.zeros(0), None
    if bags is not None:
        slots, numbers = bags.distinct()
        will_write(table, slots)
        will_write(squares, slots)
    network.backend.compiled.run_steps(
        state=state,
        sizes=sizes,
        activation=activation,
        unit_inputs=network.unit_inputs,
        decoder_gain=network.decoder_gain[0],
        table=table,
        squares=squares,
        dense=dense,
        bags=None if bags is None else bags.arrays,
        numbers=numbers,
        n_distinct=len(slots),
        column_bits=COLUMN_BITS,
        owners=lesson.owners,
        goals=None if loss is None else lesson.goals,
        loss=loss,
        shares=lesson.shares,
        stops=np.array(lesson.stops),
        solver=network.solver,
        moments=moments,
        moment_decay=optimizers.DECAY,
        momentum=optimizers.MOMENTUM,
        moment_floor=MOMENT_FLOOR,
        embedding_decay=embedding.DECAY,
        **schedule._asdict(),
        **noise._asdict(),
    )
