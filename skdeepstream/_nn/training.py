"""How a network learns a lesson: the noise, and the size of each step."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from .._data.rows import ranges
from .._kernels import Array
from .._state.rollback import will_write
from . import steps
from .backprop import Batch, backpropagate
from .embedding import Rates
from .heads import Head
from .layers import LIVE, MOMENTS
from .losses import Loss
from .network import Feed, Network
from .optimizers import step_rates
from .steps import Lesson, Noise, Schedule

# Steps that share one move of the embedding, of the weight decay and of the average. Each of those
# costs as much as a step does.
GROUP_SIZE = 4


class Recipe(NamedTuple):
    """How one network learns a lesson."""

    rate: float
    embedding_rates: Rates
    decay: float  # the share of every weight that a step takes away
    corruption: float  # the share of the cells that is hidden
    hidden_keys: float  # the share of the other categories and words that is
    dropout: float  # the share of the hidden units that is
    reconstruction_weight: float
    reconstruction_interval: int  # one step in so many reconstructs, at so many times the weight
    averaging: float  # the share of the way to the live weights that the average moves in a step
    pretrain: bool = False  # each layer only denoises its own input
    trained: Array = None  # 1 for each parameter that learns and 0 for the rest; None for all


def train(
    network: Network, head: Head | None, lesson: Lesson, recipe: Recipe, rng: np.random.Generator
) -> None:
    versions, loss = network.versions, None if head is None else head.loss
    will_write(versions)
    # Units that train alone are new, and start with no moments.
    moments = versions[MOMENTS:]
    if recipe.trained is not None:
        moments = network.backend.xp.zeros_like(moments)
    schedule = _schedule(network, len(lesson.stops) - 1, recipe)
    if recipe.pretrain:
        _pretrain(network, loss, lesson, schedule, recipe.corruption, moments, rng)
    else:
        run = steps.run if network.backend.compiled is None else steps.run_compiled
        run(network, loss, lesson, schedule, _noise(network, lesson, recipe, rng), moments)


def _schedule(network: Network, n_steps: int, recipe: Recipe) -> Schedule:
    numbers = np.arange(network.n_updates + 1, network.n_updates + n_steps + 1)
    network.n_updates += n_steps
    interval = recipe.reconstruction_interval
    group_sizes = np.minimum(np.arange(n_steps, 0, -GROUP_SIZE), GROUP_SIZE)
    return Schedule(
        rates=step_rates(network.solver, recipe.rate, numbers),
        decoded_weights=(numbers % interval == 0) * float(recipe.reconstruction_weight * interval),
        group_size=GROUP_SIZE,
        kept=(1.0 - recipe.decay * (recipe.trained is None)) ** group_sizes,
        averaging=1 - max(1.0 - recipe.averaging, 0.0) ** group_sizes,
        embedding_rates=recipe.embedding_rates,
        trained=recipe.trained,
    )


def _noise(network: Network, lesson: Lesson, recipe: Recipe, rng: np.random.Generator) -> Noise:
    shown = kept_keys = kept_units = None
    if recipe.corruption:
        shown = _shown(lesson.stops, int(lesson.owners.max()) + 1, recipe.corruption, rng)
    if recipe.hidden_keys and lesson.inputs.sparse is not None:
        kept_keys = _kept(len(lesson.inputs.sparse.keys), recipe.hidden_keys, rng)
    if recipe.dropout:
        shape = lesson.stops[-1], sum(network.widths)
        kept_units = _kept(shape[0] * shape[1], recipe.dropout, rng).reshape(shape)
    return Noise(shown, kept_keys, kept_units, 1 / (1 - recipe.dropout))


def _pretrain(
    network: Network,
    loss: Loss | None,
    lesson: Lesson,
    schedule: Schedule,
    corruption: float,
    moments: Array,
    rng: np.random.Generator,
) -> None:
    """Each hidden layer denoises its own input, and only the output layer learns the labels."""

    def layerwise(network: Network, batch: Batch) -> None:
        clean, depth = Feed(batch.clean, batch.noisy.extra), len(network.widths)
        backpropagate(network, batch._replace(label_slope=None), 0, 1)
        for place in range(1, depth):
            code = network.encode(clean, LIVE, place)
            kept = _kept(code.size, corruption, rng).reshape(code.shape)
            noisy = Feed(code * network.backend.upload(kept), None)
            backpropagate(
                network, Batch(noisy, code, None, batch.decoded_weights), place, place + 1
            )
        if batch.label_slope is not None:
            top = Feed(network.encode(clean), clean.extra)
            backpropagate(network, batch._replace(noisy=top, decoded_weights=None), depth, depth)

    n_columns, one = int(lesson.owners.max()) + 1, np.ones(1)
    for step, (start, stop) in enumerate(pairwise(lesson.stops)):
        group, ends_group = step // GROUP_SIZE, (step + 1) % GROUP_SIZE == 0
        share = one * (ends_group or stop == lesson.stops[-1])
        own = schedule._replace(
            rates=schedule.rates[step : step + 1],
            decoded_weights=one,
            kept=schedule.kept[group] ** share,
            averaging=schedule.averaging[group] * share,
        )
        batch = lesson.of(start, stop)
        noise = Noise(_shown(batch.stops, n_columns, corruption, rng), None, None, 1.0)
        steps.run(network, loss, batch, own, noise, moments, layerwise)


def _shown(
    stops: list[int], n_columns: int, share_hidden: float, rng: np.random.Generator
) -> np.ndarray:
    """Masking noise hides a user's column whole, however many inputs it has.

    Each batch draws whole words of noise, so its mask does not depend on how many come together.
    """
    if n_columns % 8 == 0:
        return _kept(stops[-1] * n_columns, share_hidden, rng).reshape(-1, n_columns)
    sizes = np.subtract(stops[1:], stops[:-1]) * n_columns
    padded = (sizes + 7) & -8
    ends = padded.cumsum()
    kept = _kept(int(ends[-1]), share_hidden, rng)
    return kept.take(ranges(ends - padded, sizes)).reshape(-1, n_columns)


def _kept(size: int, share_hidden: float, rng: np.random.Generator) -> np.ndarray:
    """Booleans that are False with that chance, in 256ths. Raw bytes cost a quarter of floats."""
    if not share_hidden:
        return np.ones(size, bool)
    noise = rng.bit_generator.random_raw((size + 7) // 8).view(np.uint8)
    return noise[:size] >= round(share_hidden * 256)
