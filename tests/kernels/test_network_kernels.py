"""The compiled forward pass and training steps against their NumPy references."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from skdeepstream._data.rows import COLUMN_BITS, Bags
from skdeepstream._features.encoder import Inputs
from skdeepstream._nn import resize, steps
from skdeepstream._nn.embedding import Rates
from skdeepstream._nn.losses import Goals, Loss
from skdeepstream._nn.network import Network
from skdeepstream._nn.steps import Lesson
from skdeepstream._nn.training import Recipe, train
from skdeepstream._state.axes import grown, reindex
from skdeepstream._state.parts import export, restore

LOSSES = [
    Loss("softmax"),
    Loss("binary_softmax"),
    Loss("squashed_softmax"),
    Loss("logistic"),
    Loss("squared", np.array([0.1, 0.5, 0.8], np.float32), 0.3),
    None,
]
N_SLOTS = 23
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


class Head:
    def __init__(self, loss):
        self.loss = loss


def random_case(seed, backend, large=False):
    """A network that has just been resized, a head, a lesson and a recipe."""
    rng = np.random.default_rng(seed)

    def maybe(value, otherwise=0.0):
        return value if rng.random() < 0.6 else otherwise

    loss, n_targets = LOSSES[seed % len(LOSSES)], int(rng.choice([2, 3, 19]))
    n_outputs = n_targets * (1 + (len(loss.levels) if loss else 0))
    sizes = rng.choice([1, 2, 5, 16, 33, 70], 2 + seed % 4).tolist()
    stops = np.append(0, rng.choice([1, 2, 7, 40], rng.integers(1, 11)).cumsum()).tolist()
    if large:
        sizes, stops = [201, 190, 185], [0, 130, 255]
    activation = ["relu", "logistic", "tanh", "identity"][seed // 4 % 4]
    solver = ["sgd", "rmsprop", "adam"][seed % 3]
    network = Network(backend, sizes, activation, solver, maybe(True, False), rng)
    resize.reindex_outputs(network, grown(0, n_outputs))
    reindex(network, "slot", grown(0, N_SLOTS))
    resize.increment(network, 3, rng)
    for array in (network.versions[:2], network.embedding.weights):
        array += rng.normal(0, 0.03 if large else 0.1, array.shape).astype(np.float32)
    # With moments of about this size, rounding in a tiny gradient is not magnified to a full step.
    network.versions[2:] = network.embedding.squares[:] = 0.01
    network.decoder_gain *= 1 if network.unit_inputs else 0.7

    n_rows, n_columns = stops[-1], int(rng.integers(1, sizes[0] + 1))
    owners = rng.permutation(np.arange(sizes[0]) % n_columns)
    rows, slots = np.nonzero(rng.random((n_rows, N_SLOTS)) < 0.1)
    keys = slots << COLUMN_BITS | rng.integers(n_columns, size=len(slots))
    bags = Bags(np.bincount(rows, minlength=n_rows), keys, rng.random(len(keys), np.float32))
    dense = rng.random((n_rows, sizes[0]), np.float32)
    truth = rng.dirichlet(np.ones(n_targets), n_rows).astype(np.float32)
    is_shared = loss is None or "softmax" in loss.name
    weights = rng.random((n_rows, 1 if is_shared else n_targets), np.float32) / 20
    offsets = maybe(rng.normal(size=(n_rows, n_outputs)).astype(np.float32), None)
    lesson = Lesson(
        Inputs(dense, maybe(bags, None), dense),
        owners,
        Goals(truth, weights, offsets),
        rng.random(n_rows, np.float32) / 20,
        stops,
    )
    recipe = Recipe(
        rate=0.01,
        embedding_rates=Rates(0.02, 0.03, 1e-3),
        decay=maybe(0.01),
        corruption=maybe(0.2),
        hidden_keys=maybe(0.3),
        dropout=maybe(0.25),
        reconstruction_weight=maybe(0.05) if loss else 0.05,
        reconstruction_interval=maybe(3, 1) if loss else 1,
        averaging=rng.choice([0, 0.1, 1]),
        trained=maybe(None, resize.newest_units_mask(network, 3)),
    )
    return network, Head(loss) if loss else None, lesson, recipe


def changes(network, head, lesson, recipe):
    """What training does to each of the network's arrays."""
    arrays = [*network.versions, network.embedding.weights, network.embedding.squares]
    before = [array.copy() for array in arrays]
    train(network, head, lesson, recipe, np.random.default_rng(0))
    return [new - old for new, old in zip(arrays, before, strict=True)]


def compare_training(seed, compiled, reference, large=False):
    network, *rest = random_case(seed, reference, large)
    ours, right = changes(restore(export(network), compiled), *rest), changes(network, *rest)
    assert np.abs(right[0]).max() > 1e-5
    for found, expected in zip(ours, right, strict=True):
        assert_allclose(found, expected, rtol=0, atol=1e-3 * np.abs(expected).max() + 1e-6)


@pytest.mark.parametrize("seed", range(120))
def test_a_run_of_steps(compiled, reference, seed):
    compare_training(seed, compiled, reference)


@pytest.mark.parametrize("seed", [4, 5, 6, 8, 9])
def test_steps_that_are_large_enough_for_blas(compiled, reference, seed):
    compare_training(seed, compiled, reference, large=True)


@pytest.mark.parametrize("seed", range(32))
def test_the_forward_pass(compiled, reference, seed):
    network, _, lesson, _ = random_case(seed, reference, large=seed > 27)
    lesson.inputs.dense[-1, 0] = np.nan
    ours, right = np.zeros((2, 2, lesson.stops[-1], network.n_outputs), np.float32)
    restore(export(network), compiled).predict(lesson.inputs, ours)
    network.predict(lesson.inputs, right)
    assert np.isnan(right[:, -1]).all()
    assert_allclose(ours, right, rtol=1e-4, atol=2e-5)
    if (bags := lesson.inputs.sparse) is not None:
        sums = restore(export(network), compiled).embedding.sums(bags)
        assert_allclose(sums, network.embedding.sums(bags), rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("seed", range(12))
def test_nan_reaches_the_weights_where_divergence_is_looked_for(compiled, seed):
    network, head, lesson, recipe = random_case(seed, compiled)
    lesson.inputs.dense[0] = np.nan
    train(network, head, lesson, recipe, np.random.default_rng(0))
    assert np.isnan(network.versions[0]).any()


@pytest.mark.parametrize("seed", range(4))
def test_a_fault_in_a_loss_fails_the_comparison(compiled, reference, monkeypatch, seed):
    right = steps.inplace_slope

    def wrong(backend, loss, goals, outputs):
        right(backend, loss, goals, outputs)
        outputs *= -1

    monkeypatch.setattr(steps, "inplace_slope", wrong)
    with pytest.raises(AssertionError, match="Not equal to tolerance"):
        compare_training(seed, compiled, reference)


@pytest.mark.parametrize(
    "damage",
    [
        lambda lesson: lesson._replace(stops=[0, lesson.stops[-1] + 1]),
        lambda lesson: lesson._replace(stops=[0, 2, 1]),
        lambda lesson: lesson._replace(shares=lesson.shares[1:]),
        lambda lesson: lesson._replace(goals=lesson.goals.of(slice(1, None))),
        lambda lesson: lesson._replace(owners=lesson.owners - 1),
        lambda lesson: with_keys(lesson, N_SLOTS << COLUMN_BITS),
        lambda lesson: with_keys(lesson, -N_SLOTS << COLUMN_BITS),
        lambda lesson: with_keys(lesson, 999),
    ],
)
def test_a_lesson_that_does_not_fit_the_network_is_refused(compiled, damage):
    network, head, lesson, recipe = random_case(1, compiled)
    with pytest.raises((ValueError, IndexError)):
        changes(network, head, damage(lesson), recipe._replace(corruption=0.1))


def with_keys(lesson, key):
    n_rows = lesson.stops[-1]
    bags = Bags(np.ones(n_rows, np.int64), np.full(n_rows, key), np.ones(n_rows, np.float32))
    return lesson._replace(inputs=lesson.inputs._replace(sparse=bags))
