"""Each category's record: what the labels of its earlier rows were like."""

import numpy as np

from .._state.parts import Part
from .._state.rollback import Journal

N_RECORDS = 2  # over the long run, and lately
_HORIZONS = np.array([100_000.0, 500.0])  # rows of the stream
_PRIOR_ROWS, _GAIN = 5, 2
_MEAN_ROWS = 1000  # over which the outcomes are standardised
# The record of a key that had not come before. Such a row does not train the key's weights, or the
# network would lean on keys, like a date, that are never known when it must predict.
UNSEEN = np.float32(2**-30)
_YOUNG_ROWS = 500  # before so many, every key is new and must be learned all the same
_SMALLEST_VARIANCE = 1e-3


class Records(Part, kind="records"):
    """For each slot, fading sums of its rows' weights and of their standardised outcomes.

    A row is stored with the records as they were before its label came: looked up again when it
    is replayed, they would give the label away.
    """

    changed_in_place = ("_journal",)

    def __init__(self) -> None:
        # The last row stays empty, for the slot -1. After the sums comes when they last faded.
        self.table = np.zeros((1, 2 * N_RECORDS + 1))
        self.n_rows = 0
        self.mean = self.variance = 0.0  # of the recent outcomes
        self.rebuild()

    def rebuild(self) -> None:
        self._journal = Journal()

    def _sums(self, slots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        entries = self.table.take(slots, axis=0)
        fading = np.exp((entries[..., -1:] - self.n_rows) / _HORIZONS)
        return entries[..., :N_RECORDS] * fading, entries[..., N_RECORDS:-1] * fading

    def look_up(self, slots: np.ndarray, own: np.ndarray | None = None) -> np.ndarray:
        """For a matrix of slots, float32 of shape (rows, N_RECORDS times as many).

        Rows that were counted in an earlier pass come with their ``own`` outcomes, to leave out.
        """
        weights, totals = self._sums(slots)
        if own is not None:
            was_counted = weights > 0
            weights = np.maximum(weights - 1, 0)
            totals = (totals - self._standardised(own)[:, None, None]) * was_counted
            totals[..., -1] = 0  # a later pass has no "lately"
        means = (totals / (weights + _PRIOR_ROWS)).astype(np.float32)
        records = np.arcsinh(_GAIN * means)
        if self.n_rows >= _YOUNG_ROWS:
            records[weights[..., 0] == 0, 0] = UNSEEN
        return records.reshape(len(slots), -1)

    def _standardised(self, outcomes: np.ndarray) -> np.ndarray:
        return (outcomes - self.mean) / np.sqrt(self.variance + _SMALLEST_VARIANCE)

    def count(self, slots: np.ndarray, outcomes: np.ndarray, weights: np.ndarray) -> None:
        """Add rows with a matrix of ``slots``, and weights of about 1."""
        self.n_rows += len(slots)
        shares = weights / max(min(self.n_rows, _MEAN_ROWS), weights.sum())
        self.mean += float(shares @ (outcomes - self.mean))
        self.variance += float(shares @ ((outcomes - self.mean) ** 2 - self.variance))
        rows, places = np.nonzero(slots >= 0)
        used, which = np.unique(slots[rows, places], return_inverse=True)
        more = (weights, weights * self._standardised(outcomes))
        sums = [
            old + np.bincount(which, new[rows], len(used))[:, None]
            for old, new in zip(self._sums(used), more, strict=True)
        ]
        self._journal.note(self.table, used)
        self.table[used] = np.column_stack([*sums, np.full(len(used), self.n_rows)])

    def clear(self, slots: np.ndarray) -> None:
        """Make ``slots`` exist, with no record."""
        n_more = int(slots.max()) + 2 - len(self.table)
        if n_more > 0:
            self.table = np.pad(self.table, ((0, max(n_more, len(self.table) // 4)), (0, 0)))
        self._journal.note(self.table, slots)
        self.table[slots] = 0

    def forget(self) -> None:
        if self.n_rows:
            self.table, self.n_rows = np.zeros_like(self.table), 0
