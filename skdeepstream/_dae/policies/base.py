"""What a structure policy is, and the two that follow fixed rules."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, ClassVar, NamedTuple

import numpy as np

from ..._state.parts import Part
from ..settings import Settings

_MEAN_ROWS = 10_000  # behind Algorithm 1's μ, whatever the pool's size


class Observation(NamedTuple):
    """What is known when a chunk's last rows arrive, before they are learned."""

    n_samples_seen: int
    error: float  # L_c
    losses: np.ndarray  # of reconstructing the chunk's newest rows
    halving_cost: float | None  # see ``redundancy.halving_trial``; None unless asked for
    width: int
    classes: np.ndarray  # of the chunk's rows
    n_hard: int  # rows in MI-DAE's pool
    pretraining: bool


class Decision(NamedTuple):
    """What the learner is to do, in this order: merge, add units, train on a pool."""

    action: str  # its name in the history
    n_merged: int = 0  # units that merging removes
    merge_by: str = "activity"
    n_added: int = 0  # if any, only they are trained
    pool: str | None = None  # "recent", "diverse", or "hard", which is then emptied
    max_rows: int = 0  # of that pool
    details: Mapping[str, float] = MappingProxyType({})  # the policy's ``columns``
    hard_rows: np.ndarray | None = None  # marks those of the chunk that first join the hard pool


class Policy(Part, kind="fixed_policy"):
    """Decides on the structure once a chunk. This one, SDAE's, leaves it alone."""

    columns: ClassVar[dict[str, Any]] = {}  # that it adds to the history
    settings: Any = None

    def configure(self, fresh: "Policy") -> None:
        """Take over the settings of a new policy, and keep what was learned."""
        self.settings = fresh.settings

    def n_rows_to_reconstruct(self, settings: Settings) -> int:
        return math.ceil(settings.reconstruction_share * settings.chunk_size)

    def merge_trial(self) -> int | None:
        """The ``turn`` with which to measure the halving cost, or None for no measurement."""
        return None

    def decide(self, seen: Observation, rng: np.random.Generator) -> Decision:
        return Decision("none")


@dataclass
class MergeIncrementSettings(Part, kind="merge_increment_settings"):
    action_rows: int
    increment_init: int
    increment_step: int
    max_width: int
    merge_by: str
    merge_ratio: float
    pool_size: int
    progress_thresholds: tuple[float, float]


class MergeIncrementPolicy(Policy, kind="merge_increment_policy"):
    """MI-DAE (the paper's Algorithm 1): merge and add whenever the pool of hard rows fills."""

    settings: MergeIncrementSettings

    def __init__(self, settings: MergeIncrementSettings) -> None:
        self.settings = settings
        self.n_units = settings.increment_init  # ΔInc
        self.n_mean_rows = _MEAN_ROWS
        self.chunk_losses: list[float] = []  # the means behind μ
        self.error_sum, self.n_chunks = 0.0, 0  # since the last change
        self.previous_error: float | None = None

    def n_rows_to_reconstruct(self, settings: Settings) -> int:
        return settings.chunk_size

    def decide(self, seen: Observation, rng: np.random.Generator) -> Decision:
        settings = self.settings
        n_chunks = math.ceil(self.n_mean_rows / len(seen.losses))
        self.chunk_losses = [*self.chunk_losses, float(seen.losses.mean())][-n_chunks:]
        if seen.pretraining:
            return Decision("none")
        self.error_sum += seen.error
        self.n_chunks += 1
        is_hard = (seen.losses > np.mean(self.chunk_losses))[: len(seen.classes)]
        if seen.n_hard + is_hard.sum() <= settings.pool_size:
            return Decision("none", hard_rows=is_hard)

        n_pairs = min(math.ceil(settings.merge_ratio * self.n_units), seen.width // 2)
        n_added = max(0, min(self.n_units, settings.max_width - seen.width + n_pairs))
        self._update_step_size(self.error_sum / self.n_chunks)
        self.error_sum, self.n_chunks = 0.0, 0
        action = "increment" if n_added else "merge" if n_pairs else "none"
        n_rows = settings.action_rows if n_added else 0
        return Decision(
            action, n_pairs, settings.merge_by, n_added, "hard", n_rows, hard_rows=is_hard
        )

    def _update_step_size(self, error: float) -> None:
        """Add more while the error falls quickly, and half as many once it stalls."""
        fast, slow = self.settings.progress_thresholds
        if self.previous_error is not None:
            if error < (1 - fast) * self.previous_error:
                self.n_units += self.settings.increment_step
            elif error >= (1 - slow) * self.previous_error:
                self.n_units //= 2
        self.previous_error = error
