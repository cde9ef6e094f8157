"""A shuffle buffer, so that the regressor does not learn one date's rows in a run.

The series of one date share their surprises, such as a holiday or a storm. An online learner that
meets those rows together learns that the latest errors foretell the next, and carries the surprise
into the following date. So each row waits for a few of its series' steps before it is taught.
"""

from typing import NamedTuple

import numpy as np

from ._columns import Columns, joined, take
from ._lags import Description

MOST_WAITING = 200_000  # rows; past it, those due first are taught early
_LONGEST_WAIT, _LONGEST_WAIT_IN_LEADS = 32, 4  # in steps and in leads; the longer one counts
_SHARE_OF_LIFE = 0.2  # a row waits at most this share of its series' age
_WORTH_A_CALL = 500  # so many due rows are always taught
_GOLDEN = (5**0.5 - 1) / 2  # its multiples spread evenly over 0 to 1, and need no seed


class TrainingRows(NamedTuple):
    covariates: Columns
    lags: np.ndarray
    targets: np.ndarray
    due: np.ndarray  # the time from which each row is to be taught; -inf for at once

    def take(self, rows: np.ndarray | slice) -> "TrainingRows":
        return TrainingRows(
            take(self.covariates, rows), self.lags[rows], self.targets[rows], self.due[rows]
        )


def waits(description: Description, rows: np.ndarray, n_earlier_rows: int) -> np.ndarray:
    """How many seconds each row waits. It is less in a young series, which has few other rows."""
    step, lead = description.step[rows], description.lead[rows]
    longest = np.maximum(_LONGEST_WAIT * step, _LONGEST_WAIT_IN_LEADS * lead)
    shares = (n_earlier_rows + np.arange(len(rows))) * _GOLDEN % 1
    return shares * np.minimum(longest, _SHARE_OF_LIFE * step * description.n_known[rows])


def release(
    waiting: list[TrainingRows], now: float
) -> tuple[TrainingRows | None, list[TrainingRows]]:
    """The rows that are due, in that order, and those that go on waiting."""
    due = np.concatenate([batch.due for batch in waiting])
    n_due = max(int((due <= now).sum()), len(due) - MOST_WAITING)
    # A call to the regressor has a fixed cost, so a few due rows wait for more.
    is_pressing = len(due) > MOST_WAITING or due.min() == -np.inf
    if n_due < min(len(due) / 4, _WORTH_A_CALL) and not is_pressing:
        # Joining copies every row, so the first and largest batch is left out of it.
        return None, [waiting[0], _joined(waiting[1:])] if len(waiting) > 2 else waiting
    whole, order = _joined(waiting), due.argsort(kind="stable")
    return whole.take(order[:n_due]), [whole.take(order[n_due:])]


def _joined(batches: list[TrainingRows]) -> TrainingRows:
    covariates, *arrays = zip(*batches, strict=True)
    lengths = [len(batch.due) for batch in batches]
    return TrainingRows(joined(covariates, lengths), *map(np.concatenate, arrays))
