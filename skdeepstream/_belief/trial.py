"""Which of two students predicts better, after a drift."""

import math
from copy import copy

import numpy as np

from .._state.parts import Part
from .student import Student

_DEVIATIONS = 2.5  # of the sign test by which the rival takes the lead


class Trial(Part, kind="trial"):
    """The ``rival`` is the student that does not predict. Its record runs from its worst point."""

    def __init__(self, rival: Student, n_rows: int = 0) -> None:
        self.rival, self.n_rows = rival, n_rows
        self.lead = self.variance = 0.0  # of the weighted rows on which only one was right

    @property
    def won(self) -> bool:
        return self.lead > _DEVIATIONS * math.sqrt(self.variance)

    def with_rival(self, rival: Student) -> "Trial":
        new = copy(self)
        new.rival = rival
        return new

    def scored(
        self, leader_wrong: np.ndarray, rival_wrong: np.ndarray, weights: np.ndarray
    ) -> "Trial":
        new = Trial(self.rival, self.n_rows + len(weights))
        gains = weights * (leader_wrong.astype(np.float64) - rival_wrong)
        lead = self.lead + float(gains.sum())
        if lead > 0:
            new.lead, new.variance = lead, self.variance + float(gains @ gains)
        return new
