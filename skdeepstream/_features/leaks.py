"""Finding a clock that gives the label away, because some labels come sooner than others.

If positives are learned at once and negatives a day late, every learned row of the last day is a
positive. A model would conclude that the next rows are positives too.
"""

import numpy as np

from .._arrays import steps

BLOCK_ROWS = 64  # whose median is the time at which they were learned
_LEAD = 3  # blocks. A row that is further from its time is out of order.
_MOSTLY = 0.7  # of the steps from row to row, that never go back in a clock
_STANDARD_ERRORS, _LEAST_CORRELATION = 8, 0.3


def clock_columns(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Those that seem to run forwards, in two blocks of rows that came far apart."""
    is_rising = (steps(new) >= 0).sum(axis=0) > _MOSTLY * len(new)
    return np.flatnonzero(is_rising & ((new > old).sum(axis=0) > _MOSTLY * len(new)))


def is_leaking(clock: np.ndarray, outcomes: np.ndarray) -> bool:
    """Whether the rows that are out of order by ``clock`` have other outcomes than the rest."""
    n_blocks = len(clock) // BLOCK_ROWS
    if n_blocks <= 2 * _LEAD:
        return False
    blocks, outcomes = (
        a[-n_blocks * BLOCK_ROWS :].reshape(n_blocks, -1) for a in (clock, outcomes)
    )
    times = np.sort(blocks)[:, BLOCK_ROWS // 2, None]
    earlier, later, inner = times[: -2 * _LEAD], times[2 * _LEAD :], slice(_LEAD, -_LEAD)
    if np.mean(earlier < later) < _MOSTLY:
        return False
    is_known = np.isfinite(outcomes[inner])
    ahead = ((blocks[inner] > later) * 1.0 - (blocks[inner] < earlier))[is_known]
    if not ahead.any():
        return False
    correlation = abs(np.corrcoef(ahead, outcomes[inner][is_known])[0, 1])
    return bool(correlation > max(_LEAST_CORRELATION, _STANDARD_ERRORS / np.sqrt(len(ahead))))
