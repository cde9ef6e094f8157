"""The stacker, with each head's slopes, against mixtures that are known."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, log_softmax

from skdeepstream._nn.heads import Classes, Labels
from skdeepstream._nn.numbers import Numbers
from skdeepstream._stacking.stacker import Stacker
from skdeepstream._state.axes import grown, reindex

TRUST = np.array([0.25, 1, 0.5, -0.5, 0, 0.75])
# How each head's targets come about from the true scores.
TARGETS = {
    Classes: lambda scores, rng: np.eye(3)[(scores + rng.gumbel(size=scores.shape)).argmax(axis=1)],
    Labels: lambda scores, rng: 1.0 * (rng.random(scores.shape) < expit(scores)),
    Numbers: lambda scores, rng: scores + rng.normal(size=scores.shape),
}


def problem(kind, n_rows):
    head, rng = kind(), np.random.default_rng(0)
    reindex(head, "class", grown(0, 3))
    evidence = rng.normal(size=(n_rows, 1 + len(TRUST), 3))
    truth = TARGETS[kind](np.einsum("p,rpc->rc", np.append(1, TRUST), evidence), rng)
    if kind is Numbers:  # it measures errors by the targets' scale
        head.follow(truth, np.ones(n_rows), None, None, lambda n: False)
    return head, evidence, truth


def learned_trust(head, evidence, truth, weights, size=20):
    stacker = Stacker(evidence.shape[1])
    for rows in np.split(np.arange(len(truth)), len(truth) // size):
        answers = head.answers(stacker.mix(evidence[rows]))
        stacker.learn(head.slopes(evidence[rows], answers, truth[rows]), weights[rows])
    return stacker.trust


@pytest.mark.parametrize("size", [1, 20, 200])
@pytest.mark.parametrize("kind", TARGETS)
def test_trust_finds_the_mixture_that_made_the_targets(kind, size):
    head, evidence, truth = problem(kind, 4000)
    assert_allclose(learned_trust(head, evidence, truth, np.ones(4000), size), TRUST, atol=0.12)


@pytest.mark.parametrize("kind", [Labels, Numbers])
def test_unknown_targets_and_weightless_rows_teach_nothing(kind):
    head, evidence, truth = problem(kind, 4000)
    weights = 1.0 * (np.arange(4000) % 3 > 0)
    truth[weights == 0] = 1 - truth[weights == 0]
    truth[::2, 1] = np.nan
    assert_allclose(learned_trust(head, evidence, truth, weights), TRUST, atol=0.12)


def test_a_step_follows_the_gradient_and_the_curvature_of_the_cross_entropy():
    head, evidence, truth = problem(Classes, 11)
    weights, stacker = np.linspace(0.1, 2, 11), Stacker(evidence.shape[1])

    def losses(trust):
        scores = np.einsum("p,rpc->rc", np.append(1, trust), evidence)
        return -(log_softmax(scores, axis=1) * truth).sum(axis=1)

    def differences(function, trust):
        steps = 1e-4 * np.eye(len(trust))
        return np.array([(function(trust + h) - function(trust - h)) / 2e-4 for h in steps])

    by_row = differences(losses, stacker.trust)
    hessian = differences(lambda trust: differences(losses, trust) @ weights, stacker.trust)
    curvature = (hessian + by_row * weights @ by_row.T) / 2
    stacker.learn(head.slopes(evidence, head.answers(stacker.mix(evidence)), truth), weights)
    assert_allclose(stacker.curvature, curvature, atol=1e-4)
    # A Newton step under some ridge: what the curvature leaves of the gradient lies along the step.
    ridges = (-by_row @ weights - curvature @ stacker.trust) / stacker.trust
    assert ridges.min() > 0
    assert_allclose(ridges, ridges[0], rtol=1e-3)


def test_evidence_that_comes_twice_shares_its_trust():
    head, evidence, truth = problem(Classes, 4000)
    trust = learned_trust(head, evidence[:, [*range(7), 2]], truth, np.ones(4000))
    assert_allclose(trust[[1, -1]], TRUST[1] / 2, atol=0.06)


def test_after_a_change_of_concept_only_the_first_piece_counts():
    head, evidence, truth = problem(Classes, 50)
    stacker = Stacker(evidence.shape[1])
    stacker.learn(head.slopes(evidence, head.answers(evidence[:, 0]), truth), np.ones(50))
    assert not np.allclose(stacker.mix(evidence), evidence[:, 0])
    stacker.concept_changed(0)
    assert_array_equal(stacker.mix(evidence), evidence[:, 0])
