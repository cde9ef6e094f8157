"""What the controller sees: its states, its rewards and the paper's step size."""

import math
from typing import Any

import numpy as np

from ..._state.parts import Part
from .base import Observation

_WINDOWS = (5, 15, 30)  # the paper's m1, m2 and m3 = m
STATE_SPACES: dict[Any, tuple[str, ...]] = {
    1: ("loss_30", "error_5", "error_15", "error_30", "width_ratio"),
    2: ("loss_30", "error_5", "error_15", "error_30", "width_ratio", "divergence"),
    3: ("loss_30", "error_30", "width_ratio"),
    4: ("loss_30", "error_30", "width_ratio", "divergence"),
    "gain": ("net_gain",),
}
# The paper's mu-hat and sigma. Its V1 and V2 lie one sigma to either side.
_BEST_RATIO, _RATIO_SPREAD = 1.5, 0.5
# Equation 6's lambda. The error of 1,000 rows moves by about 0.01 by chance, which must stay under
# one unit: each resizing takes the place of a Pool, and only Pool keeps absent classes.
_UNITS_PER_ERROR = 100
_ERROR_FLOOR = 0.02  # an error near zero has nothing left to gain
_ROWS_TO_LEARN = 100  # of each class, before a high error is taken to be the stream's own
_CHANGE_COST = 0.35  # about what one step moves the net gain, so that some width is left alone
# The halving cost is a mean of so many noisy trials; after a change of width the old count as 2.
_MOST_TRIALS, _TRIALS_KEPT = 16, 2


class Signals(Part, kind="signals"):
    """Running measures of the stream and the network, updated once a chunk."""

    def __init__(self, width: int) -> None:
        self.initial_width = self.previous_width = self.width = width
        self.error = self.previous_error = math.nan
        self.averages: dict[str, float] = {}
        self.histograms: list[np.ndarray] = []  # of the last chunks' labels
        self.halving_cost = 0.0
        self.n_trials = 0  # behind that mean
        self.is_unlearned = False  # most rows are missed, and the classes have had few

    def update(self, seen: Observation) -> None:
        self.previous_width, self.width = self.width, seen.width
        self.previous_error = seen.error if math.isnan(self.error) else self.error
        self.error = seen.error
        latest = {f"error_{m}": (seen.error, m) for m in _WINDOWS}
        latest["loss_30"] = (float(seen.losses.mean()), _WINDOWS[-1])
        self.averages = {
            name: value + (1 - 2 / (m + 1)) * (self.averages.get(name, value) - value)
            for name, (value, m) in latest.items()
        }
        histogram = np.bincount(seen.classes, minlength=1) / max(len(seen.classes), 1)
        self.histograms = [*self.histograms, histogram][-_WINDOWS[-1] :]
        self.is_unlearned = self.averages["error_15"] > 0.5 and bool(
            seen.n_samples_seen < _ROWS_TO_LEARN * np.count_nonzero(self._recent_shares())
        )
        if seen.halving_cost is not None:
            cost = float(np.nan_to_num(seen.halving_cost, posinf=0))
            if self.width != self.previous_width:
                self.n_trials = min(self.n_trials, _TRIALS_KEPT)
            self.n_trials = min(self.n_trials + 1, _MOST_TRIALS)
            self.halving_cost += (cost - self.halving_cost) / self.n_trials

    @property
    def width_ratio(self) -> float:
        """The paper's nu."""
        return self.width / self.initial_width

    def _recent_shares(self) -> np.ndarray:
        shares = np.zeros(max(map(len, self.histograms)))
        for histogram in self.histograms:
            shares[: len(histogram)] += histogram / len(self.histograms)
        return shares

    def label_divergence(self) -> float:
        """The KL divergence of this chunk's labels from the mean of the last 30 chunks'."""
        current, past = self.histograms[-1], self._recent_shares()
        present = np.flatnonzero(current)
        return float(current[present] @ np.log(current[present] / past[present]))

    def net_gain(self, width_price: float) -> float:
        """From -1 to 1: whether the cheaper half of the units is worth less or more than it costs.

        Their worth is the harm of merging them away, relative to the error that is made anyway.
        """
        gain = max(self.halving_cost, 0.0) / (self.averages["error_15"] + _ERROR_FLOOR)
        price = width_price * self.width / 1000
        net_gain = (gain - price) / (gain + price)
        # While predictions are still flat, no unit moves them, however much it will be needed.
        return max(net_gain, 0.0) if self.is_unlearned else net_gain

    def state(self, space: Any, width_price: float) -> np.ndarray:
        """Equation 4, and its variants in Section 4.2.1."""
        names = STATE_SPACES[space]
        known = self.averages | {"width_ratio": self.width_ratio}
        if "net_gain" in names:
            known["net_gain"] = self.net_gain(width_price)
        if "divergence" in names:
            known["divergence"] = self.label_divergence()
        return np.array([known[name] for name in names])


def accuracy_reward(signals: Signals) -> float:
    """Equations 9 and 10."""
    reward = (1 - (signals.error - signals.previous_error)) * (1 - signals.error)
    distance = abs(_BEST_RATIO - signals.width_ratio)
    return reward - 0.5 * distance if distance > _RATIO_SPREAD else reward


def accuracy_step(signals: Signals) -> int:
    """Equation 6: the units that Increment would add, or the pairs that Merge would join."""
    bump = math.exp(-0.5 * ((signals.width_ratio - _BEST_RATIO) / _RATIO_SPREAD) ** 2)
    return int(_UNITS_PER_ERROR * bump * abs(signals.error - signals.previous_error))


def utility_reward(signals: Signals, width_price: float) -> float:
    """What the last change of width gained, net of its price and of the upset that it caused."""
    direction = np.sign(signals.width - signals.previous_width)
    return float(utility(direction, signals.net_gain(width_price)))


def utility(directions: Any, net_gain: float) -> Any:
    """The reward for growing (1), merging (-1) or neither (0), given the net gain afterwards.

    Growing pays while units are worth more than their price, and merging while they are not.
    """
    return directions * net_gain - abs(directions) * _CHANGE_COST
