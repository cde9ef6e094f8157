"""Asking a controller that the user wrote."""

import reprlib
from collections.abc import Callable, Mapping
from numbers import Integral
from types import MappingProxyType
from typing import Any, TypeAlias

from .base import Observation

Rule: TypeAlias = Callable[[Mapping[str, float]], Any]


def ask(
    rule: Rule, seen: Observation, net_gain: float, actions: tuple[str, ...]
) -> tuple[str, int]:
    """The action and the number of units that ``rule`` wants."""
    observation = {
        "n_samples_seen": seen.n_samples_seen,
        "error": seen.error,
        "reconstruction_loss": float(seen.losses.mean()),
        "width": seen.width,
        "net_gain": net_gain,
    }
    answer = rule(MappingProxyType(observation))
    match answer:
        case (str() as action, Integral() as count) if (
            action in actions and not isinstance(count, bool) and int(count) >= 0
        ):
            return str(action), int(count)
    raise ValueError(
        f"policy returned {reprlib.repr(answer)}, so this chunk was not learned. It must return "
        f"(action, n_units), with an action among {actions} and a whole number of at least 0, "
        "such as ('pool', 0) or ('increment', 16)."
    )
