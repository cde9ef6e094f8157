"""Giving a rare class the probability that the blend has left it short of."""

import numpy as np

from .._kernels import Array, Backend
from .._state.parts import Part

_RARE = 0.01  # of the rows
_EVENTS = 4  # rows of a class that are due in the time over which its probabilities are averaged
_FEWEST_ROWS = 5  # of a class, for its share to be a rate


class Shortfall(Part, kind="shortfall"):
    """A network learns a few rows of a class by heart, and then expects too few others. What its
    mean probability lacks of the class's share is added to every row, which keeps their order."""

    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self.given = np.zeros(0)  # the recent mean probability of each class
        self.lacking = np.zeros(0)
        self.rebuild()

    def rebuild(self) -> None:
        any_lack = self.lacking.any()
        self._lacking = self.backend.upload(self.lacking.astype(np.float32)) if any_lack else None
        self._kept = float(1 - self.lacking.sum())

    def add_classes(self, n_classes: int) -> None:
        padding = (0, n_classes - len(self.given))
        self.given, self.lacking = np.pad(self.given, padding), np.pad(self.lacking, padding)
        self.rebuild()

    def keep_classes(self, kept: np.ndarray) -> None:
        share = max(self.given[kept].sum(), 1e-12)
        self.given, self.lacking = self.given[kept] / share, self.lacking[kept]
        self.rebuild()

    def made_up(self, probabilities: Array) -> Array:
        if self._lacking is None:
            return probabilities
        return probabilities * self._kept + self._lacking

    def update(self, sums: np.ndarray, weight: float, class_totals: np.ndarray) -> None:
        """Take the weighted ``sums`` of the probabilities of rows of so much ``weight``."""
        if not weight or not class_totals.any():
            return
        shares = class_totals / class_totals.sum()
        pace = np.minimum(weight * np.maximum(shares / _EVENTS, 1 / class_totals.sum()), 1)
        self.given = self.given + pace * (sums / weight - self.given)
        is_rare = (shares < _RARE / max(1, len(shares) / 10)) & (class_totals >= _FEWEST_ROWS)
        self.lacking = is_rare * np.maximum(shares - self.given, 0)
        self.rebuild()
