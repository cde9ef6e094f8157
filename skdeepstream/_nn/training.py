"""A run of gradient steps on one network."""

from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from .._data.rows import COLUMN_MASK, Bags
from .._features.encoder import Inputs
from .._kernels import Array
from .._state.rollback import will_write
from .backprop import Batch, backpropagate
from .heads import Goals, Head
from .layers import AVERAGE, LIVE, MOMENTS
from .network import Feed, Network
from .optimizers import take_step

# Steps that share one move of the embedding, of the weight decay and of the average. Each of those
# costs as much as a step does.
GROUP_SIZE = 4


class Lesson(NamedTuple):
    """Rows in batches, one for each step, that start and end at ``stops``."""

    inputs: Inputs
    owners: np.ndarray  # the user's column for each dense input
    goals: Goals | None  # on the device; None if there are no labels
    shares: Array  # of its batch's reconstruction loss, for each row
    stops: list[int]


class Recipe(NamedTuple):
    """How one network learns a lesson."""

    rate: float
    embedding_rates: tuple[float, float]  # see ``Embedding.step``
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
    backend, xp, versions = network.backend, network.backend.xp, network.versions
    will_write(versions)
    # Units that train alone are new, and start with no moments.
    moments = versions[MOMENTS:] if recipe.trained is None else xp.zeros_like(versions[MOMENTS:])
    for first in range(0, len(lesson.stops) - 1, GROUP_SIZE):
        stops = lesson.stops[first : first + GROUP_SIZE + 1]
        # In pre-training every layer has noise of its own, which is drawn step by step.
        for run in map(list, pairwise(stops) if recipe.pretrain else [stops]):
            _train_group(network, head, lesson, run, recipe, moments, rng)
        n_steps = len(stops) - 1
        if recipe.decay and recipe.trained is None:
            versions[LIVE] *= (1 - recipe.decay) ** n_steps
        if recipe.averaging >= 1:
            versions[AVERAGE] = versions[LIVE]
        elif recipe.averaging:
            backend.blend(versions[AVERAGE], versions[LIVE], 1 - (1 - recipe.averaging) ** n_steps)


def _train_group(
    network: Network,
    head: Head | None,
    lesson: Lesson,
    stops: list[int],
    recipe: Recipe,
    moments: Array,
    rng: np.random.Generator,
) -> None:
    backend, start, rows = network.backend, stops[0], slice(stops[0], stops[-1])
    noisy, bags = _corrupted(network, lesson, stops, recipe, rng)
    dropout = None
    if recipe.dropout and not recipe.pretrain:
        factor = np.float32(1 / (1 - recipe.dropout))
        shapes = [(len(noisy), width) for width in network.widths]
        dropout = [backend.upload(_kept(shape, recipe.dropout, rng) * factor) for shape in shapes]
    used = extra = extra_slope = None
    if bags is not None:
        used = network.embedding.look_up(bags)
        extra = used.matrix @ used.weights
        extra_slope = backend.xp.zeros_like(extra)

    for i, j in pairwise(stops):
        rows, own = slice(i, j), slice(i - start, j - start)
        network.n_updates += 1
        weight = recipe.reconstruction_weight * recipe.reconstruction_interval
        is_due = weight and network.n_updates % recipe.reconstruction_interval == 0
        batch = Batch(
            Feed(noisy[own], None if extra is None else extra[own]),
            lesson.inputs.dense[rows],
            None
            if head is None or lesson.goals is None
            else partial(head.slope, backend, lesson.goals.of(rows)),
            lesson.shares[rows] * weight if is_due else None,
            None if dropout is None else [factors[own] for factors in dropout],
            None if extra_slope is None else extra_slope[own],
        )
        if batch.label_slope is None:
            network.gradient.fill(0)
        if recipe.pretrain:
            batch = batch._replace(decoded_weights=lesson.shares[rows])
            _layerwise(network, batch, recipe.corruption, rng)
        else:
            backpropagate(network, batch)
        gradient, live = network.gradient, network.versions[LIVE]
        if recipe.trained is not None:
            gradient *= recipe.trained
        take_step(backend, network.solver, live, gradient, moments, recipe.rate, network.n_updates)
    if used is not None and recipe.trained is None:
        network.embedding.step(used, extra_slope, network.width, recipe.embedding_rates)


def _layerwise(network: Network, batch: Batch, corruption: float, rng: np.random.Generator) -> None:
    """Each hidden layer denoises its own input, and only the output layer learns the labels."""
    clean, depth = Feed(batch.clean, batch.noisy.extra), len(network.widths)
    backpropagate(network, batch._replace(label_slope=None), 0, 1)
    for place in range(1, depth):
        code = network.encode(clean, LIVE, place)
        noisy = code * network.backend.upload(_kept(code.shape, corruption, rng))
        own = Batch(Feed(noisy, None), code, None, batch.decoded_weights)
        backpropagate(network, own, place, place + 1)
    top = Feed(network.encode(clean), clean.extra)
    backpropagate(network, batch._replace(noisy=top, decoded_weights=None), depth, depth)


def _corrupted(
    network: Network, lesson: Lesson, stops: list[int], recipe: Recipe, rng: np.random.Generator
) -> tuple[Array, Bags | None]:
    """Masking noise hides a user's column whole, however many inputs it has."""
    upload, rows, owners = network.backend.upload, slice(stops[0], stops[-1]), lesson.owners
    dense, bags, shown = lesson.inputs.dense[rows], lesson.inputs.sparse, None
    if recipe.corruption:
        n_columns = int(owners.max()) + 1
        shapes = [(j - i, n_columns) for i, j in pairwise(stops)]
        shown = np.concatenate([_kept(shape, recipe.corruption, rng) for shape in shapes])
        dense = dense * upload(shown if len(owners) == n_columns else shown.take(owners, axis=1))
    if bags is not None:
        bags = bags[rows]
        if recipe.hidden_keys or shown is not None:
            kept = _kept(bags.keys.shape, recipe.hidden_keys, rng)
            if shown is not None:
                kept &= shown[bags.owners(), bags.keys & COLUMN_MASK]
            bags = bags.where(kept)
    return dense, bags


def _kept(shape: tuple[int, ...], share_hidden: float, rng: np.random.Generator) -> np.ndarray:
    """Booleans that are False with that chance, in 256ths. Raw bytes cost a quarter of floats."""
    if not share_hidden:
        return np.ones(shape, bool)
    size = int(np.prod(shape))
    noise = rng.bit_generator.random_raw((size + 7) // 8).view(np.uint8)
    return noise[:size].reshape(shape) >= round(share_hidden * 256)
