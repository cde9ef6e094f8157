"""Estimating how common positives are now, from those that come before their rows' timeout.

A *positive* is any label other than the default. As in Chapelle (2014), a row without a label is
not yet a negative. It counts by the chance that a positive would have been reported at its age.
"""

import numpy as np
from scipy.special import logit

from .._nn.heads import Labels
from .._stacking.stacker import Stacker
from .._state.parts import Part
from .._stream.observed import LATE_STEP
from ._pending import Entry

_N_SLOTS = 256  # into which one timeout is divided. A row's age is a number of slots.
_AGES = np.arange(_N_SLOTS)
# The weight of each age in each signal. The first signal sees only the latest rows, the last all.
_RECENCY = np.exp(-_AGES / (_N_SLOTS / np.array([[64], [16], [4], [1]])))
_PRIOR = 3.0  # added to both counts of positives, so that a few rows give only a weak signal
_MEMORY = 16 * _N_SLOTS  # slots over which the labels' delays are averaged
_LEAST_CHANCE = 1e-6
_HEAD = Labels()


class Nowcast(Part, kind="nowcast"):
    """A *signal* is the log ratio of the positives that the latest rows have got to those that they
    should have got by now. A weighted sum of the signals shifts the log odds of a positive. The
    weights start at zero, and are learned from the rows that have timed out.
    """

    axes = dict.fromkeys(("expected", "arrived", "delays", "signals"), (None,))

    def __init__(self, timeout: float) -> None:
        self.timeout = timeout
        self.stacker = Stacker(1 + len(_RECENCY))
        self.signals = np.zeros(len(_RECENCY))
        self._restart(0, 0)

    def _restart(self, slot: int, first_number: int) -> None:
        self.slot = slot  # the current one
        self.first_number = first_number  # rows that were observed earlier are not counted
        self.expected, self.arrived = np.zeros((2, _N_SLOTS))  # positives, by their rows' age
        self.delays = np.zeros(_N_SLOTS)  # positives, by their rows' age when they came
        self.n_past = 0.0  # positives that were expected of the rows beyond the last slot

    @property
    def shift(self) -> float:
        return float(self.stacker.trust @ self.signals)

    def _slots(self, entries: list[Entry]) -> np.ndarray:
        return np.array([entry.time for entry in entries]) // (self.timeout / _N_SLOTS)

    def expect(self, entries: list[Entry], chances: np.ndarray) -> None:
        """Count the positives that new rows should get, and move on to the latest row's time.

        Each row keeps the estimator's ``chances`` of a positive, and the signals, for ``learn``.
        """
        signals = self.signals.tolist()
        log_odds = logit(chances.clip(_LEAST_CHANCE, 1 - _LEAST_CHANCE)).tolist()
        for entry, own in zip(entries, log_odds, strict=True):
            entry.evidence = (own, *signals)
        slots = self._slots(entries)
        n_steps = int(slots.max()) - self.slot
        if n_steps <= -_N_SLOTS or not (self.n_past or self.expected.any()):
            self._restart(int(slots.max()), entries[0].number)  # the first rows, or a clock reset
        elif n_steps > 0:
            n_kept, fading = max(_N_SLOTS - n_steps, 0), np.exp(-min(n_steps, _N_SLOTS) / _MEMORY)
            self.n_past = float(fading * (self.n_past + self.expected[n_kept:].sum()))
            self.slot, self.delays = self.slot + n_steps, fading * self.delays
            blank = np.zeros(_N_SLOTS - n_kept)
            self.expected = np.concatenate([blank, self.expected[:n_kept]])
            self.arrived = np.concatenate([blank, self.arrived[:n_kept]])
        self.expected = self.expected + self._by_age(slots, chances)
        self._measure()

    def count(self, positives: list[Entry]) -> None:
        """Count the rows for which a positive has just come."""
        counted = [each for each in positives if each.evidence and each.number >= self.first_number]
        new = self._by_age(self._slots(counted), np.ones(len(counted)))
        self.arrived, self.delays = self.arrived + new, self.delays + new
        self._measure()

    def _by_age(self, slots: np.ndarray, amounts: np.ndarray) -> np.ndarray:
        ages = self.slot - slots
        kept = (ages >= 0) & (ages < _N_SLOTS)
        return np.bincount(ages[kept].astype(np.int64), amounts[kept], _N_SLOTS)

    def _measure(self) -> None:
        # Only rows that have reached an age could have shown a delay of that length.
        exposed = self.n_past + self.expected[::-1].cumsum()[::-1]
        due = self.expected * (self.delays / (exposed + 1)).cumsum()
        self.signals = np.log((_RECENCY @ self.arrived + _PRIOR) / (_RECENCY @ due + _PRIOR))

    def learn(self, entries: list[Entry], is_positive: np.ndarray) -> None:
        """Learn the signals' weights from rows that have timed out."""
        known = [place for place, entry in enumerate(entries) if entry.evidence]
        if known:
            evidence = np.array([entries[place].evidence for place in known])[..., None]
            slopes = _HEAD.slopes(evidence, self.stacker.mix(evidence), is_positive[known, None])
            slopes = slopes._replace(gradient=slopes.gradient * LATE_STEP)
            self.stacker.learn(slopes, np.ones(len(known)))


def shifted(probabilities: np.ndarray, default: int, shift: float) -> np.ndarray:
    """Add ``shift`` to the log odds against the column ``default``, in a NumPy or CuPy array."""
    scaled = probabilities.copy()
    scaled[:, default] *= float(np.exp(-np.clip(shift, -10, 10)))
    return scaled / scaled.sum(axis=1, keepdims=True)
