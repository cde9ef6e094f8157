"""Which of two students predicts better, after a drift."""

import math

import numpy as np

from .._state.parts import Part
from .student import Student, WaitingRows

_DEVIATIONS = 2.5  # the rival wins when it leads by this many standard deviations in a sign test


class Trial(Part, kind="trial"):
    """Compares the ``rival``, which is the student that does not predict, with the one that does.

    As in a CUSUM test, the rival's lead never falls below 0, so its early mistakes do not count.
    """

    def __init__(self, rival: Student, n_rows: int = 0) -> None:
        self.rival, self.n_rows = rival, n_rows
        self.lead = self.variance = 0.0  # of the weighted rows on which only one was right

    @property
    def is_won(self) -> bool:
        return self.lead > _DEVIATIONS * math.sqrt(self.variance)

    def score(self, rows: WaitingRows, rival_guesses: np.ndarray) -> None:
        """Update the lead. The ``guesses`` in ``rows`` are those of the student that predicts."""
        gains = rows.weights * (rival_guesses == rows.labels)
        gains -= rows.weights * (rows.guesses == rows.labels)
        self.n_rows += len(rows)
        self.lead = max(self.lead + float(gains.sum()), 0.0)
        self.variance = self.variance + float(gains @ gains) if self.lead else 0.0
