"""Arguments for every method of the backend interface, at any shape.

Each function yields argument tuples for the method of its name. ``RNG`` stands for a generator.
"""

import numpy as np

from skdeepstream._kernels.network_kernels import ACTIVATIONS

RNG = object()
CASES = {}
SPOILED = {}  # the position of the argument whose final values the interface leaves open


def case(function=None, *, spoils=None):
    if function is None:
        return lambda function: case(function, spoils=spoils)
    CASES[function.__name__], SPOILED[function.__name__] = function, spoils
    return function


class Draw:
    """Random float32 arrays. ``wild`` ones hold values that overflow exp, zeros and a NaN."""

    def __init__(self, wild):
        self.rng, self.wild = np.random.default_rng(0), wild

    def normal(self, *shape):
        values = (2 * self.rng.standard_normal(shape)).astype(np.float32)
        if self.wild and values.size > 20:
            places = self.rng.choice(values.size, 5, replace=False)
            values.flat[places] = [200, -200, 0, 0, np.nan]
        return values

    def unit(self, *shape):
        values = self.rng.random(shape, np.float32)
        if self.wild and values.size > 20:
            values.flat[self.rng.choice(values.size, 3, replace=False)] = [0, 1, np.nan]
        return values

    def shares(self, *shape):
        values = self.rng.random(shape, np.float32) + 0.1
        return values / values.sum(axis=-1, keepdims=True)


def blank(*shape):
    return np.full(shape, np.nan, np.float32)


@case
def matmul(draw, n, m):
    yield draw.normal(n, 5), draw.normal(5, m)
    yield draw.normal(5, n).T, draw.normal(5, m), blank(n, m)
    yield draw.normal(n, 1), draw.normal(m, 1).T, blank(n, m)


@case
def activate(draw, n, m):
    for activation in ACTIVATIONS:
        yield draw.normal(n, m), draw.normal(m), activation


@case
def backpropagate(draw, n, m):
    for activation in ACTIVATIONS:
        yield draw.normal(n, m), draw.unit(n, m).round(1), activation


@case
def column_sums(draw, n, m):
    yield draw.normal(n, m), blank(m)


@case
def softmax(draw, n, m):
    yield (draw.normal(n, m),)
    yield (draw.normal(n, m) - 1000,)
    absent = draw.normal(n, m)
    absent[:, 1::2] = -np.inf
    yield (absent,)


@case
def reconstruction_delta(draw, n, m):
    for logistic in (False, True):
        yield draw.normal(n, m), draw.normal(m), draw.unit(n, m), draw.unit(n), 0.3, logistic


@case(spoils=0)
def reconstruction_loss(draw, n, m):
    for logistic in (False, True):
        yield draw.normal(n, m), draw.normal(m), draw.unit(n, m), logistic


@case(spoils=1)
def sgd_step(draw, n, m):
    yield draw.normal(n * m), draw.normal(n * m), 0.1


@case(spoils=1)
def rmsprop_step(draw, n, m):
    zeros = np.zeros(n * m, np.float32)
    yield draw.normal(n * m), draw.normal(n * m), draw.unit(n * m), 0.1, 0.99
    yield zeros, 1e-8 * draw.normal(n * m), zeros, 0.1, 0.99  # where the floor matters


@case(spoils=1)
def adam_step(draw, n, m):
    zeros = np.zeros(n * m, np.float32)
    yield *(draw.normal(n * m) for _ in range(3)), draw.unit(n * m), 0.1, 0.9, 0.99
    yield zeros, zeros, zeros, zeros, 0.1, 0.9, 0.99


@case
def blend(draw, n, m):
    yield draw.normal(n * m), draw.normal(n * m), 0.2


@case
def ramps(draw, n, m):
    for dtype, offset in ((np.float32, 0), (np.float64, 1.7e9)):  # a timestamp needs float64
        for width in (1, 7):
            values = draw.normal(n, width).astype(dtype) + offset
            values[0, 0], values[-1, -1] = np.finfo(dtype).max, np.nan
            centre, slope, low, blanks = draw.rng.normal(size=(4, m))
            slope[::3] = 0  # as in the flag of a missing value
            coding = np.stack([centre + offset, slope, low, low + 2 * draw.rng.random(m), blanks])
            yield values, draw.rng.integers(width, size=m), coding


@case
def disjoint_pairs(draw, n, m):
    n_units = min(n + m, 61)
    units = np.arange(n_units)
    # In the second ranking the first units hog the best pairs, so most of it must be passed over.
    for distances in (draw.rng.random((n_units, n_units)), units[:, None] + 0.001 * units):
        ranking = np.where(units[:, None] < units, distances, np.inf).ravel().argsort()
        for n_pairs in (1, n_units // 2):
            yield ranking, n_units, n_pairs


@case
def gather(draw, n, m):
    yield draw.normal(n, m), draw.rng.integers(n, size=n + 2), blank(n + 2, m)


@case
def bernoulli(draw, n, m):
    yield draw.unit(n, m), RNG, blank(n, m)


@case
def gaussian(draw, n, m):
    yield RNG, blank(n, m)


@case(spoils=0)
def softplus_sums(draw, n, m):
    yield draw.normal(n, m), draw.normal(m)


@case
def contrast(draw, n, m):
    for centre in (False, True):
        phases = np.concatenate([draw.unit(n, m), draw.unit(n, m) / 2])  # means that do not cancel
        yield phases, draw.shares(n), 0.1, blank(m), blank(m), centre


@case
def enhance_biases(draw, n, m):
    yield draw.normal(n, m), draw.unit(m), draw.unit(n), draw.normal(m), draw.normal(n)


@case(spoils=1)
def irprop_step(draw, n, m):
    for backtrack in (False, True):
        signs = draw.rng.integers(-1, 2, n * m).astype(np.float32)
        steps = draw.rng.choice(np.array([1e-9, 0.01, 0.3, 49], np.float32), n * m)
        yield draw.normal(n * m), draw.normal(n * m).round(), signs, steps, backtrack


@case
def patches(draw, n, m):
    for size, n_channels in ((2, 1), (3, 2)):
        # Whole numbers, whose sums are exact: a value near its patch's mean magnifies rounding.
        images = draw.normal(1 + n % 5, n_channels, size + n % 3, size + m % 301).round()
        yield images, size, 0.3


@case
def pool(draw, n, m):
    filters = draw.rng.standard_normal((1 + n % 7, 4), np.float32)
    yield draw.normal(1 + n % 5, 4, m % 301), filters, draw.shares(m % 301, 3), 0.5


@case
def strongest(draw, n, m):
    for n_kept in (1, 4):
        yield draw.normal(n, m % 301).round(1), n_kept  # with ties
