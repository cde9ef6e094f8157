"""RA-DAE's policy: Pool, Increment or Merge, as Q-learning decides (the paper's Algorithm 3)."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ..._state.parts import Part
from .base import Decision, Observation, Policy
from .custom import Rule, ask
from .q_learning import QLearner
from .signals import STATE_SPACES, Signals, accuracy_reward, accuracy_step, utility, utility_reward

ACTIONS = ("pool", "increment", "merge")
POOL, INCREMENT, MERGE = range(3)
_DIRECTIONS = np.array([0, 1, -1])  # in which each changes the width


@dataclass
class ReinforcedSettings(Part, kind="reinforced_settings"):
    action_rows: int
    discount: float
    epsilon: float
    epsilon_half_life: int | None
    max_observations: int
    max_width: int
    merge_by: str
    policy: str  # "callable" for the user's own
    q_learning_rate: float
    refit_interval: int | None
    resize_step: float | None
    reward: str
    state_space: Any
    warm_up: tuple[int, int]
    width_price: float


class ReinforcedPolicy(Policy, kind="reinforced_policy"):
    columns: ClassVar[dict[str, Any]] = dict.fromkeys(
        ["reward", *(f"q_{name}" for name in ACTIONS), *(f"q_{name}_std" for name in ACTIONS)],
        np.float64,
    )
    settings: ReinforcedSettings
    # Saved with the estimator's parameters, which are handed over before any learning.
    _rule: Rule | None = None

    def __init__(self, settings: ReinforcedSettings, width: int, rule: Rule | None = None) -> None:
        self.settings = settings
        self.signals = Signals(width)
        self.learner = QLearner(len(ACTIONS), len(STATE_SPACES[settings.state_space]))
        self.n_chunks = 0
        self._rule = rule

    def configure(self, fresh: Policy) -> None:
        assert isinstance(fresh, ReinforcedPolicy)
        self.settings, self._rule = fresh.settings, fresh._rule

    def merge_trial(self) -> int | None:
        settings = self.settings
        uses_gain = settings.reward == "utility" or settings.state_space == "gain"
        return self.n_chunks if uses_gain or self._rule is not None else None

    def decide(self, seen: Observation, rng: np.random.Generator) -> Decision:
        settings, signals = self.settings, self.signals
        signals.update(seen)
        reward = (
            utility_reward(signals, settings.width_price)
            if settings.reward == "utility"
            else accuracy_reward(signals)
        )
        details = dict.fromkeys(self.columns, np.nan) | {"reward": reward}
        if seen.pretraining:
            return Decision("none", details=details)
        self.n_chunks += 1
        if settings.policy != "q-learning":
            self.learner.drop_choice()
        if self._rule is not None:
            name, n_units = ask(self._rule, seen, signals.net_gain(settings.width_price), ACTIONS)
            return self._decision(ACTIONS.index(name), n_units, n_units, details)
        if self.n_chunks <= settings.warm_up[0]:
            return Decision("pool", pool="recent", max_rows=settings.action_rows, details=details)
        n_added, n_merged = self._step_sizes()
        if settings.policy == "q-learning":
            action = self._learn_and_choose(reward, rng, details, may_resize=n_added > 0)
        else:
            action = POOL if settings.policy == "pool" else int(rng.integers(len(ACTIONS)))
        return self._decision(action, n_added, n_merged, details)

    def _learn_and_choose(
        self, reward: float, rng: np.random.Generator, details: dict, may_resize: bool = True
    ) -> int:
        settings, learner = self.settings, self.learner
        state = self.signals.state(settings.state_space, settings.width_price)
        # The Gaussian processes correct a first guess. Without one, an action that only ever failed
        # would not be tried in a state that it has never met, once exploration has faded.
        guesses = np.zeros(len(ACTIONS))
        if settings.reward == "utility":
            guesses = utility(_DIRECTIONS, self.signals.net_gain(settings.width_price))
        target = reward + settings.discount * (guesses + learner.values(state)[0]).max()
        learner.update(target, settings.q_learning_rate, settings.max_observations)
        if settings.refit_interval and self.n_chunks % settings.refit_interval == 0:
            learner.tune()
        corrections, deviations = learner.values(state)
        values = guesses + corrections

        first, last = settings.warm_up
        epsilon = settings.epsilon
        if settings.epsilon_half_life:
            epsilon *= 0.5 ** (max(0, self.n_chunks - last) / settings.epsilon_half_life)
        if not may_resize:
            action = POOL  # it is what will be done, so the next reward must go to it
        elif self.n_chunks <= last:
            action = (self.n_chunks - first) % len(ACTIONS)
        elif rng.random() < epsilon:
            action = int(rng.integers(len(ACTIONS)))
        else:
            action = int(values.argmax())
        learner.note_choice(state, action, float(values[action]), float(guesses[action]))
        for name, value, deviation in zip(ACTIONS, values, deviations, strict=True):
            details[f"q_{name}"], details[f"q_{name}_std"] = value, deviation
        return action

    def _step_sizes(self) -> tuple[int, int]:
        """The units that Increment would add, and that Merge would remove."""
        step, width = self.settings.resize_step, self.signals.width
        if step is None:
            n_units = accuracy_step(self.signals)
            return n_units, n_units
        return max(1, round(width * step)), max(1, round(width * step / (1 + step)))

    def _decision(
        self, action: int, n_added: int, n_merged: int, details: Mapping[str, float]
    ) -> Decision:
        """``action`` within the limits on the width, or Pool if it would change no unit."""
        settings, width = self.settings, self.signals.width
        n_added, n_merged = min(n_added, settings.max_width - width), min(n_merged, width // 2)
        pool = Decision("pool", pool="diverse", max_rows=settings.action_rows, details=details)
        if action == INCREMENT and n_added > 0:
            return pool._replace(action="increment", n_added=n_added, pool="recent")
        if action == MERGE and n_merged > 0:
            return Decision("merge", n_merged, settings.merge_by, details=details)
        return pool
