"""A sequential test for a rise in the error rate."""

import numpy as np
from scipy.special import xlogy

from .._state.parts import Part

_MEMORY = 10_000  # rows
_FIRST_ROWS = 50  # needed before a change, for there to be a rate that changes
_WINDOWS = np.unique(np.round(4 * 1.2 ** np.arange(80))).astype(np.int64)


class DriftTest(Part, kind="drift_test"):
    """A likelihood-ratio test for a change point in a sequence of hits and misses.

    After each update the latest rows, in windows of many lengths, are compared with all the rows
    before them by the G-test for two proportions. A window of n rows gets a fresh chance about
    every n rows, so its log likelihood ratio must exceed ``threshold - log(n)``: on independent
    misses at a steady rate, each length then raises about one false alarm in ``exp(threshold)``
    rows. The rows before a change are dropped, but only a rise of ``least_rise`` is reported.
    """

    axes = {"misses": (None,)}

    def __init__(self, threshold: float = 17.5, least_rise: float = 0) -> None:
        self.threshold = threshold
        self.least_rise = least_rise
        self.misses = np.zeros(1, np.int64)  # the running total, before each row and after the last

    def clear(self) -> None:
        self.misses = self.misses[-1:]

    def update(self, wrong: np.ndarray) -> int:
        """Take the next predictions' outcomes (True for a miss), oldest first.

        Returns 0, or, if the error has risen, how many of the latest rows came after the change.
        """
        earlier = self.misses[-_MEMORY - 1 :]
        self.misses = misses = np.concatenate([earlier, earlier[-1] + wrong.cumsum()])
        n_rows, total = len(misses) - 1, int(misses[-1] - misses[0])
        # A shortcut for a test that wants a large rise: while the error is under half of that rise,
        # both overall and in these rows, there is neither a rise to report nor a fall to record.
        low_rate = self.least_rise / 2
        if total < low_rate * n_rows and misses[-1] - earlier[-1] < low_rate * len(wrong):
            return 0
        n_late = _WINDOWS[: _WINDOWS.searchsorted(n_rows - _FIRST_ROWS, side="right")]
        if not (len(n_late) and len(wrong)):
            return 0
        late = misses[-1] - misses[n_rows - n_late]
        sizes, counts = np.array([n_late, n_rows - n_late]), np.array([late, total - late])
        ratios = _log_likelihood(counts, sizes).sum(axis=0) - _log_likelihood(total, n_rows)
        evidence = ratios + np.log(sizes[0] * sizes[1] / n_rows)
        best = evidence.argmax()
        if evidence[best] < self.threshold:
            return 0
        self.misses = misses[-n_late[best] - 1 :]
        after, before = counts[:, best] / sizes[:, best]
        return int(n_late[best]) if after - before > self.least_rise else 0


def _log_likelihood(misses: np.ndarray | int, n_rows: np.ndarray | int) -> np.ndarray:
    """Of these counts, at the rate that fits them best."""
    rate = misses / n_rows
    return xlogy(misses, rate) + xlogy(n_rows - misses, 1 - rate)
