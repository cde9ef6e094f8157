"""The RBM against exact enumeration."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, logsumexp
from scipy.stats import chisquare

from skdeepstream import DeepBeliefNetwork
from skdeepstream._belief.blocks import Block
from skdeepstream._belief.contrastive import ContrastiveDivergence, trained
from skdeepstream._belief.rbm import RBM
from skdeepstream._kernels import get_backend
from skdeepstream._state.parts import new_generator

BACKEND = get_backend("cpu")
N_VISIBLE, N_HIDDEN = 5, 3
VISIBLE = np.array(list(product([0, 1], repeat=N_VISIBLE)), np.float32)
HIDDEN = np.array(list(product([0, 1], repeat=N_HIDDEN)), np.float32)
DEFAULT = replace(DeepBeliefNetwork()._settings(20), widths=(N_HIDDEN,))
PAPER = replace(DeepBeliefNetwork.from_paper()._settings(60), widths=(N_HIDDEN,), batch_size=50)


def random_rbm(seed=0, scale=1.0):
    rbm = RBM(BACKEND, N_VISIBLE, N_HIDDEN)
    rbm.parameters[:] = np.random.default_rng(seed).normal(0, scale, len(rbm.parameters))
    return rbm


def log_joint(rbm):
    """Of shape (visible states, hidden states), from the definition of the energy."""
    minus_energy = VISIBLE @ rbm.weights.T.astype(float) @ HIDDEN.T
    minus_energy += (VISIBLE @ rbm.visible_bias)[:, None] + HIDDEN @ rbm.hidden_bias
    return minus_energy - logsumexp(minus_energy)


def state_numbers(states):
    return (states @ 2 ** np.arange(states.shape[1])[::-1]).astype(int)


def log_likelihood(rbm, rows):
    return logsumexp(log_joint(rbm), axis=1)[state_numbers(rows)].mean()


def two_patterns(n_rows=1000):
    rng = np.random.default_rng(0)
    rows = np.array([[1, 1, 0, 0, 1], [0, 0, 1, 1, 0]])[rng.integers(2, size=n_rows)]
    return (rows ^ (rng.random(rows.shape) < 0.05)).astype(np.float32)


def gradient_of(rbm, visible, hidden, shares, rate=1.0):
    chain = ContrastiveDivergence(rbm, len(shares), sample_visible=True)
    chain.visible[:], chain.hidden[:] = visible, hidden
    chain.enhanced_gradient(shares.astype(np.float32), rate)
    return chain.change


def test_conditionals_match_enumeration():
    rbm = random_rbm()
    joint = np.exp(log_joint(rbm))
    assert_allclose(rbm.up(VISIBLE), joint @ HIDDEN / joint.sum(axis=1)[:, None], rtol=1e-5)
    assert_allclose(rbm.down(HIDDEN), joint.T @ VISIBLE / joint.sum(axis=0)[:, None], rtol=1e-5)


@pytest.mark.parametrize("settings", [DEFAULT, PAPER], ids=["default", "paper"])
def test_likelihood_rises_under_cd1(settings):
    rows, rng = two_patterns(), new_generator(0)
    rbm = RBM.around(BACKEND, rows.mean(axis=0), N_HIDDEN, 0.3, rng)
    scores = [log_likelihood(rbm, rows)]
    for _ in range(2):
        rbm = trained(rbm, [Block.of(rows)], settings, rng)
        scores.append(log_likelihood(rbm, rows))
    assert scores[0] == pytest.approx(-5 * np.log(2), abs=0.1)  # five fair coins
    assert scores[1] > scores[0] + 0.5
    assert scores[2] > -2.1  # the source's own entropy is about 1.68


def test_sampler_matches_the_exact_distribution():
    rbm, rng, n_chains = random_rbm(scale=0.8), new_generator(0), 40_000
    exact = np.exp(log_joint(rbm)).ravel()

    def p_value(n_steps):
        hidden = rbm.gibbs(np.full((n_chains, N_HIDDEN), 0.5, np.float32), n_steps, rng)
        BACKEND.bernoulli(hidden, rng, hidden)
        visible = rbm.down(hidden)
        BACKEND.bernoulli(visible, rng, visible)
        counts = np.bincount(state_numbers(np.hstack([visible, hidden])), minlength=len(exact))
        return chisquare(counts, n_chains * exact).pvalue

    assert p_value(25) > 1e-3
    assert p_value(0) < 1e-9  # the test can tell a chain that has not mixed


def test_bernoulli_obeys_certainty_and_small_probabilities():
    p = np.tile(np.array([0, 1, 0.001, 0.7], np.float32), (300_001, 1))
    BACKEND.bernoulli(p, new_generator(0), p)
    assert_allclose(p.mean(axis=0, dtype=float), [0, 1, 0.001, 0.7], rtol=0.2)
    assert p[:, 1].all()
    assert p[:, 3].mean() == pytest.approx(0.7, abs=0.003)


def test_enhanced_gradient_is_the_published_formula():
    rng = np.random.default_rng(0)
    visible, hidden = rng.random((14, N_VISIBLE)), rng.random((14, N_HIDDEN))
    shares = rng.dirichlet(np.ones(7))
    data, model = np.split(np.hstack([visible, hidden]), 2)
    covariances = [np.cov(phase.T, aweights=shares, bias=True) for phase in (data, model)]
    weights = (covariances[0] - covariances[1])[N_VISIBLE:, :N_VISIBLE]
    plain_v, plain_h = np.split(shares @ (data - model), [N_VISIBLE])
    mean_v, mean_h = np.split(shares @ (data + model) / 2, [N_VISIBLE])
    expected = [weights.ravel(), plain_v - mean_h @ weights, plain_h - weights @ mean_v]
    change = gradient_of(random_rbm(), visible, hidden, shares, rate=0.3)
    assert_allclose(change.parameters, 0.3 * np.concatenate(expected), atol=1e-6)


def flipped(rbm, flip_v, flip_h):
    """The RBM of the same distribution, once the marked units are read as ``1 - x``."""
    sign_v, sign_h = 1 - 2 * flip_v, 1 - 2 * flip_h
    new = rbm.zeros_like()
    new.weights[:] = rbm.weights * sign_v * sign_h[:, None]
    new.visible_bias[:] = sign_v * (rbm.visible_bias + flip_h @ rbm.weights)
    new.hidden_bias[:] = sign_h * (rbm.hidden_bias + rbm.weights @ flip_v)
    return new


@pytest.mark.parametrize("seed", range(5))
def test_flipping_units_does_not_change_learning(seed):
    rng = np.random.default_rng(seed)
    flip_v, flip_h = rng.permutation([1, 1, 0, 0, 0]), rng.permutation([1, 1, 0])
    rbm, shares = random_rbm(seed), rng.dirichlet(np.ones(9))
    mirror = flipped(rbm, flip_v, flip_h)
    visible = VISIBLE[rng.integers(len(VISIBLE), size=18)]
    mirrored = abs(flip_v - visible).astype(np.float32)
    assert_allclose(mirror.up(mirrored), abs(flip_h - rbm.up(visible)), atol=1e-6)
    rbm.parameters += gradient_of(rbm, visible, rbm.up(visible), shares).parameters
    mirror.parameters += gradient_of(mirror, mirrored, mirror.up(mirrored), shares).parameters
    assert_allclose(mirror.parameters, flipped(rbm, flip_v, flip_h).parameters, atol=1e-5)


def test_the_chain_takes_one_gibbs_step_from_its_batch():
    rbm, n = random_rbm(), 20_000
    chain = ContrastiveDivergence(rbm, n, sample_visible=True)
    chain.run_chain(VISIBLE, np.full(n, 11), new_generator(0))
    on = expit(rbm.weights @ VISIBLE[11] + rbm.hidden_bias)
    hidden_odds = np.where(HIDDEN, on, 1 - on).prod(axis=1)
    assert (chain.visible[:n] == VISIBLE[11]).all()
    assert_allclose(chain.visible[n:].mean(axis=0), hidden_odds @ rbm.down(HIDDEN), atol=0.015)
    assert_allclose(chain.hidden, rbm.up(chain.visible), rtol=1e-5)


def test_adaptive_rate_estimates_the_true_change_in_likelihood():
    rbm, n = random_rbm(scale=0.5), 20_000
    marginal = np.exp(logsumexp(log_joint(rbm), axis=1))
    rows, chain = two_patterns(n), ContrastiveDivergence(rbm, n, sample_visible=True)
    chain.visible[:n] = rows
    chain.visible[n:] = np.random.default_rng(0).choice(VISIBLE, n, p=marginal)
    chain.change = random_rbm(seed=2, scale=0.1)
    chain.change.visible_bias[:] += 0.2
    exact = []
    for factor in (-1.0, 1.0, 2.0):
        moved = rbm.copy()
        moved.parameters += factor * chain.change.parameters
        exact.append(log_likelihood(moved, rows) - log_likelihood(rbm, rows))
    assert np.ptp(exact) > 0.06  # well above the tolerance
    assert_allclose(chain.likelihood_gains((-1.0, 1.0, 2.0), np.full(n, 1 / n)), exact, atol=0.015)


@pytest.mark.parametrize(("rate", "low", "high"), [(1e-3, 9, 10), (30.0, 1e-3, 0.5)])
def test_adaptive_rate_rises_to_its_cap_or_falls(rate, low, high):
    settings = replace(PAPER, rate=rate, n_epochs=40)
    rbm = trained(random_rbm(), [Block.of(two_patterns())], settings, new_generator(0))
    assert low <= rbm.rate_factor <= high


def test_row_weights_shape_the_distribution():
    rows = np.tile(VISIBLE, (30, 1))
    weights = np.where(rows[:, 0] == 1, 9.0, 1.0)
    rbm = trained(random_rbm(scale=0.1), [Block.of(rows, weights)], DEFAULT, new_generator(0))
    assert np.exp(log_joint(rbm)).sum(axis=1) @ VISIBLE[:, 0] == pytest.approx(0.9, abs=0.06)
