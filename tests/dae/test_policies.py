"""The structure policies against problems with known answers, and values worked by hand."""

import gzip
import math
import pickle
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_iris
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel
from sklearn.preprocessing import StandardScaler
from subjects import CHUNK, blobs, learner_of, make

from skdeepstream import MIDAEClassifier, RADAEClassifier, SDAEClassifier
from skdeepstream._dae import learner as autoencoder_learner
from skdeepstream._dae.policies.base import Observation
from skdeepstream._dae.policies.q_learning import QCurve, QLearner
from skdeepstream._dae.policies.reinforced import INCREMENT, MERGE
from skdeepstream._dae.policies.signals import Signals, accuracy_reward, accuracy_step, utility


def chunk(error, losses=(1.0,), pretraining=False, width=500, labels=(0, 0, 0, 0), n_hard=0):
    """An observation of four rows."""
    losses = np.array(losses, float)
    return Observation(4, error, losses, None, width, np.array(labels), n_hard, pretraining)


def policy_of(estimator, width=100):
    return estimator._new_policy(estimator._settings(1), width, 1)


def trained_controller(world, n_steps=110, **params):
    """RA-DAE's controller after exploring ``world(state, action) -> (reward, next state)``."""
    values = {"epsilon": 1.0, "max_observations": 20, "q_learning_rate": 0.8, "warm_up": (0, 6)}
    policy = policy_of(RADAEClassifier.from_paper(**values, **params, refit_interval=50))
    policy.learner = QLearner(3, 1)
    rng, reward, state = np.random.default_rng(0), 0.0, 0.0
    for _ in range(n_steps):
        policy.n_chunks += 1
        policy.signals = SimpleNamespace(state=lambda *_, state=state: np.array([state]))
        reward, state = world(state, policy._learn_and_choose(reward, rng, {}))
    return lambda state: policy.learner.values(np.array([state]))[0]


def test_q_learning_finds_the_best_arm_and_its_value():
    rng = np.random.default_rng(1)
    means = np.array([0.2, 0.1, 0.6])
    values = trained_controller(lambda _, a: (rng.normal(means[a], 0.1), 0.0), discount=0.3)
    assert_allclose(values(0.0), means + 0.3 * 0.6 / (1 - 0.3), atol=0.08)


def test_q_learning_finds_the_best_action_of_each_state():
    rng = np.random.default_rng(1)
    values = trained_controller(lambda s, a: ([0.3, s, -s][a], rng.uniform(-1, 1)), discount=0.3)
    assert [values(state).argmax() for state in (-0.8, 0.0, 0.8)] == [2, 0, 1]


@pytest.mark.parametrize(("discount", "best"), [(0.0, 0), (0.8, 1)])
def test_q_learning_gives_up_a_small_reward_for_a_large_one_later(discount, best):
    def world(state, action):
        return (3.0, 0.0) if state else (0.5 * (action == 0), float(action == 1))

    assert trained_controller(world, discount=discount)(0.0).argmax() == best


def test_equation_11_and_the_limit_on_observations():
    learner = QLearner(3, 1)
    for step in range(4):
        learner.last = (np.array([step]), 1, 2.0, 0.0)
        learner.update(target=4.0 + step, rate=0.25, limit=3)
    assert [len(curve.values) for curve in learner.curves] == [0, 3, 0]
    assert_allclose(learner.curves[1].values, 0.75 * 2 + 0.25 * np.array([5, 6, 7]))


@pytest.mark.parametrize("n_before", [4, 40])
def test_a_curve_weighs_equation_11s_point_against_the_others_of_its_state(n_before):
    learner, state = QLearner(1, 1), np.zeros(1)
    learner.curves = [QCurve(np.zeros((n_before, 1)), np.full(n_before, 2.0))]
    learner.note_choice(state, 0, 2.0, 0.0)
    learner.update(target=6.0, rate=0.25, limit=200)
    assert learner.values(state)[0] == pytest.approx((2.0 * n_before + 3.0) / (n_before + 1))


def test_tuning_fits_a_curve_that_the_first_kernel_cannot():
    states = np.linspace(0, 1, 60)[:, None]
    curve = QCurve(states, np.sin(12 * states[:, 0]))
    errors = [np.abs(each.at(states)[0] - curve.values).mean() for each in (curve, curve.tuned())]
    assert errors[1] < errors[0] / 3


def test_a_curve_gives_what_scikit_learns_regressor_predicts():
    rng = np.random.default_rng(0)
    states, values, asked = (
        rng.normal(5, 3, (25, 2)),
        rng.normal(9, 4, 25),
        rng.normal(5, 3, (7, 2)),
    )
    kernel = ConstantKernel(2.5, "fixed") * RBF(0.7, "fixed")
    scaler = StandardScaler().fit(states)
    regressor = GaussianProcessRegressor(kernel, alpha=0.1, normalize_y=True)
    regressor.fit(scaler.transform(states), values)
    expected = regressor.predict(scaler.transform(asked), return_std=True)
    assert_allclose(QCurve(states, values, variance=2.5, length=0.7).at(asked), expected)


def test_an_action_that_only_ever_failed_is_tried_when_the_state_calls_for_it():
    policy = policy_of(RADAEClassifier(warm_up=(0, 3), epsilon=0.0))
    rng, reward, actions = np.random.default_rng(0), 0.0, []
    for gain in [-1.0] * 20 + [1.0] * 3:
        policy.n_chunks += 1
        policy.signals = SimpleNamespace(
            state=lambda *_, gain=gain: np.array([gain]), net_gain=lambda _, gain=gain: gain
        )
        actions.append(policy._learn_and_choose(reward, rng, {}))
        reward = utility([0, 1, -1][actions[-1]], gain)
    assert actions[3:] == [MERGE] * 17 + [INCREMENT] * 3


def signals_after(errors, width=100):
    signals = Signals(100)
    for error in errors:
        signals.update(chunk(error, width=width))
    return signals


def test_the_four_state_spaces():
    signals = Signals(100)
    signals.update(chunk(0.5, [10, 30], width=100))
    signals.update(chunk(0.2, [51], width=150, labels=[0, 2, 2, 2]))
    loss = 20 + 31 * 2 / 31
    errors = [0.5 - 0.3 / 3, 0.5 - 0.3 / 8, 0.5 - 0.3 * 2 / 31]
    divergence = 0.25 * math.log(0.25 / 0.625) + 0.75 * math.log(0.75 / 0.375)
    assert_allclose(signals.state(1, 1), [loss, *errors, 1.5])
    assert_allclose(signals.state(2, 1), [loss, *errors, 1.5, divergence])
    assert_allclose(signals.state(3, 1), [loss, errors[2], 1.5])
    assert_allclose(signals.state(4, 1), [loss, errors[2], 1.5, divergence])


@pytest.mark.parametrize(("width", "penalty"), [(100, 0), (200, 0), (50, 0.5), (300, 0.75)])
def test_equations_9_and_10(width, penalty):
    assert accuracy_reward(signals_after([0.5, 0.2], width)) == pytest.approx(1.3 * 0.8 - penalty)
    assert accuracy_reward(signals_after([0.2, 0.5], width)) == pytest.approx(0.7 * 0.5 - penalty)


@pytest.mark.parametrize(
    ("errors", "width", "step"),
    [
        ([0.75, 0.25], 150, 50),  # 100 * 0.5, at the width that Equation 9 likes best
        ([0.25, 0.75], 150, 50),
        ([0.75, 0.25], 100, 30),  # exp(-1/2) of that, whether narrower or wider
        ([0.75, 0.25], 200, 30),
        ([0.75, 0.25], 300, 0),  # exp(-9/2)
        ([0.5, 0.49], 100, 0),
        ([0.5], 150, 0),
    ],
)
def test_equation_6(errors, width, step):
    assert accuracy_step(signals_after(errors, width)) == step


def paper_decisions(errors):
    """The published controller, and what it decides while it takes the actions in turn."""
    policy, rng = policy_of(RADAEClassifier.from_paper(warm_up=(1, 60))), np.random.default_rng(0)
    return policy, [policy.decide(chunk(error, width=150), rng) for error in errors][1:]


def test_equations_7_and_8_give_increment_and_merge_the_same_step():
    _, decisions = paper_decisions([0.75, 0.25, 0.75, 0.25])
    assert [(each.n_added, each.n_merged) for each in decisions] == [(50, 0), (0, 50), (0, 0)]


def test_a_step_of_no_unit_is_pool_and_pool_gets_its_reward():
    policy, decisions = paper_decisions([0.1, 0.105] * 4)
    assert [(each.action, each.pool) for each in decisions] == [("pool", "diverse")] * 7
    assert [len(curve.values) for curve in policy.learner.curves] == [6, 0, 0]


@pytest.mark.parametrize(
    ("error", "n_rows", "net_gain"), [(0.9, 399, 0), (0.9, 400, -1), (0.4, 399, -1)]
)
def test_idle_units_are_not_held_cheap_while_four_classes_are_unlearned(error, n_rows, net_gain):
    signals = Signals(100)
    seen = chunk(error, labels=[0, 1, 2, 7])
    signals.update(seen._replace(n_samples_seen=n_rows, halving_cost=0.0))
    assert signals.net_gain(0.5) == net_gain


def test_radae_keeps_its_units_while_many_classes_are_unlearned():
    rng = np.random.default_rng(0)
    y = rng.integers(200, size=600)
    X = rng.normal(size=(200, 2))[y]
    model = RADAEClassifier(256, chunk_size=50, epsilon=0.0, readout_window=0, random_state=0)
    history = model.partial_fit(X, y).history_
    assert history["error"].mean() > 0.5
    assert history["width"].min() == 256


@pytest.mark.parametrize("pool_size", [1000, 30_000])
@pytest.mark.parametrize(("n_between", "n_hard"), [(9992, 0), (9996, 1)])
def test_midaes_mean_loss_is_of_10000_rows_whatever_the_pool(pool_size, n_between, n_hard):
    policy = policy_of(MIDAEClassifier.from_paper(chunk_size=4, pool_size=pool_size))
    policy.decide(chunk(0.1, [1e6] * 4, pretraining=True), None)
    ordinary = chunk(0.1, [1] * 4, pretraining=True)
    for _ in range(n_between // 4):
        policy.decide(ordinary, None)
    assert policy.decide(chunk(0.1, [0, 0, 0, 9]), None).hard_rows.sum() == n_hard


def test_a_midae_of_format_1_keeps_its_mean_over_the_pools_size():
    saved = Path(__file__).parents[1] / "saved" / "format_1" / "midae.pickle.gz"
    model = pickle.loads(gzip.decompress(saved.read_bytes()))
    model.partial_fit(load_iris().data, np.resize(model.classes_, 150))
    assert len(learner_of(model).policy.chunk_losses) * model.chunk_size == model.pool_size


def test_pretraining_is_not_scaled_by_the_fine_tunings_lambda():
    X, y = blobs(40)

    def filters(weight, pretrain_rows):
        sizes = {"hidden_layer_sizes": (6,), "chunk_size": 20, "pretrain_rows": pretrain_rows}
        model = MIDAEClassifier.from_paper(**sizes, reconstruction_weight=weight, random_state=0)
        return model.partial_fit(X, y).components_

    assert_array_equal(filters(0.2, 40), filters(1.0, 40))
    assert not np.allclose(filters(0.2, 20), filters(1.0, 20))


def test_midae_pools_the_rows_above_the_recent_mean_loss():
    estimator = MIDAEClassifier.from_paper(chunk_size=4, pool_size=8)
    policy = policy_of(estimator)
    policy.n_mean_rows = 8
    policy.decide(chunk(0.1, [0, 0, 0, 80], pretraining=True), None)
    n_hard = 0
    for losses, hard, action in [
        ([1, 1, 1, 9], [], "none"),  # the mean of the last 8 rows is 11.5
        ([9, 1, 9, 1], [0, 2], "none"),  # 4
        ([7, 7, 7, 7], [0, 1, 2, 3], "none"),  # 6
        ([1, 1, 9, 9], [2, 3], "none"),  # 6; the pool is full, but not past it
        ([1, 9, 1, 1], [1], "increment"),
    ]:
        decision = policy.decide(chunk(0.1, losses, n_hard=n_hard), None)
        assert (np.flatnonzero(decision.hard_rows).tolist(), decision.action) == (hard, action)
        n_hard += len(hard)
    assert (decision.n_merged, decision.n_added, decision.pool) == (20, 100, "hard")


def test_midaes_pool_gathers_badly_reconstructed_rows_and_is_emptied_by_an_increment():
    X, y = blobs(8 * CHUNK)
    model, sizes = make(MIDAEClassifier, "deep", pool_size=CHUNK), []
    for rows in np.split(np.arange(len(y)), 8):
        sizes.append(len(learner_of(model.partial_fit(X[rows], y[rows])).replay.hard))
    has_grown = model.history_["action"] == "increment"
    assert has_grown.any()
    assert_array_equal(np.array(sizes)[has_grown], 0)
    assert 0 < max(sizes) <= model.pool_size


def test_midae_adds_more_while_the_error_falls_and_fewer_once_it_stalls():
    estimator = MIDAEClassifier.from_paper(chunk_size=4, pool_size=1)
    policy = policy_of(estimator)
    # Down by 10%, by 2%, by 0.5%, and up.
    errors = np.cumprod([0.5, 0.9, 0.98, 0.995, 1.2, 1])
    decisions = [policy.decide(chunk(error, [0, 0, 1, 1]), None) for error in errors]
    assert [decision.n_merged for decision in decisions] == [20, 20, 26, 26, 13, 7]
    assert [decision.n_added for decision in decisions] == [100, 100, 130, 130, 65, 32]


def history_of(cls, n_chunks, **params):
    model = make(cls, "deep", hidden_layer_sizes=(12,), max_width=1000, **params)
    return model.partial_fit(*blobs(n_chunks * CHUNK)).history_


def test_radae_pools_then_takes_turns_then_follows_its_q_values():
    history = history_of(RADAEClassifier, 14, warm_up=(2, 8), epsilon=0.0)
    actions = history["action"].tolist()
    assert actions[:2] == ["pool"] * 2
    assert sorted(actions[2:8]) == sorted(["pool", "increment", "merge"] * 2)
    names = np.array(["pool", "increment", "merge"])
    values = np.array([history[f"q_{name}"] for name in names])
    assert np.isnan(values[:, :2]).all()
    assert_array_equal(actions[8:], names[values[:, 8:].argmax(axis=0)])
    assert np.isfinite(history["reward"]).all()
    changes = np.sign(np.diff(history["width"], prepend=12))
    assert_array_equal(names[changes], actions)


def test_the_papers_reward_follows_from_the_history():
    history = history_of(RADAEClassifier, 8, reward="accuracy", state_space=2, resize_step=1.0)
    error, ratio = history["error"], np.append(12, history["width"][:-1]) / 12
    penalty = np.where((ratio < 1) | (ratio > 2), 0.5 * np.abs(1.5 - ratio), 0)
    assert_allclose(
        history["reward"], (1 - np.diff(error, prepend=error[0])) * (1 - error) - penalty
    )


@pytest.mark.parametrize("action", ["newest", "pool", "unlabelled"])
def test_no_step_is_left_with_a_few_rows(action, monkeypatch):
    X, y = blobs(66)
    options = {"batch_size": 32, "replay_rows": 0, "self_training": 0.0, "regularization": 0.0}
    model = RADAEClassifier(8, chunk_size=66 if action == "pool" else 500, **options)
    if action != "pool":
        model.partial_fit(X, y)
    sizes = []

    def record(network, head, lesson, *_):
        sizes.extend(np.diff(lesson.stops).tolist())

    monkeypatch.setattr(autoencoder_learner, "train", record)
    model.partial_fit_unlabeled(X) if action == "unlabelled" else model.partial_fit(X, y)
    assert sizes == [22, 22, 22] * (2 if action == "pool" else 1)  # Pool precedes the new rows


def test_the_controls():
    assert set(history_of(RADAEClassifier, 8, policy="pool")["action"]) == {"pool"}
    assert len(set(history_of(RADAEClassifier, 15, policy="random")["action"])) == 3
    assert set(history_of(SDAEClassifier, 8)["width"]) == {12}


@pytest.mark.parametrize("cls", [MIDAEClassifier, RADAEClassifier])
def test_the_defaults_differ_only_in_the_policy(cls):
    assert SDAEClassifier().get_params().items() <= cls().get_params().items()
