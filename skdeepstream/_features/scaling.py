"""Bringing columns in any units to a size that a network can learn from."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from .._kernels import Array, Backend
from .._state.parts import Part

_LARGEST = 1e300  # sums and differences of values this large still fit in float64
_SMALLEST = 1e-300
_ROUNDING = 2e-14  # a column that varies by less than this share of its value is constant
_CLIP = 5.0
_WILD = 8.0  # scales from the centre beyond which a value is counted as if it lay there
_STALE, _FEWEST_TO_BE_STALE = 1e-4, 8
_DEVIATION_TO_SCALE = 1.25  # makes the mean absolute deviation of a Gaussian its standard deviation
_SLOW_HORIZON, _JUMP = 1_000, 100
_PEAK_HORIZON = 60_000  # at most, so that a wild value is forgotten in time
_FIRST_ROWS = 64  # before so many, the scale cannot tell which values are wild
_UPDATE_ROWS = 32  # between two updates, once the stream is eight times as long
_SHORTEST_HORIZON = 200
_SHORTEST_OUTAGE = 16  # rows


class Scaler(Part, ABC):
    """``(x - centre) * factor``, clipped. Updates replace arrays and spoil none."""

    centre: Array
    factor: Array

    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self.n_pending = 0  # labelled rows that it has yet to take into account
        self.n_stuck = 0  # of the latest rows

    def follow(
        self, newest: Callable[[int], Array], stuck: np.ndarray, n_seen: int, now: bool
    ) -> int:
        """Count more rows, of which some may be ``stuck``, and if enough have gathered, update on
        the ``newest``. One update costs as much as many rows do.

        Returns how many rows it took into account.
        """
        n_rows = self.n_pending + len(stuck)
        self.n_stuck = int(stuck[::-1].argmin()) if not stuck.all() else self.n_stuck + len(stuck)
        if not now and n_rows < min(_UPDATE_ROWS, n_seen // 8):
            self.n_pending = n_rows
            return 0
        self.n_pending = 0
        # An outage would shrink the scales to nothing, and move the centres to its one row.
        n_usable = n_rows - self.n_stuck if self.n_stuck >= _SHORTEST_OUTAGE else n_rows
        if n_usable <= 0:
            return 0
        self.update(newest(n_rows)[:n_usable])
        return n_usable

    @abstractmethod
    def update(self, rows: Array) -> None:
        """Take the stream's next rows into account."""

    def transform(self, rows: Array, index: Array = None, out: Array = None) -> Array:
        """``rows[index]``, scaled, as float32. A missing value becomes 0, like a masked one."""
        if out is None:
            shape = rows.shape if index is None else (len(index), rows.shape[1])
            out = self.backend.xp.empty(shape, np.float32)
        self.backend.standardise(rows, index, self.centre, self.factor, _CLIP, out)
        return out


class UnitScaler(Scaler, kind="unit_scaler"):
    """Maps each column's range so far into [0, 1]. Data that lies there already is unchanged."""

    on_device = ("centre", "factor", "top")

    def __init__(self, backend: Backend, n_columns: int) -> None:
        super().__init__(backend)
        self.centre = backend.xp.zeros(n_columns)
        self.factor = backend.xp.ones(n_columns)
        self.top = backend.xp.ones(n_columns)

    def update(self, rows: Array) -> None:
        xp = self.backend.xp
        rows = xp.where(xp.isnan(rows), 0, rows)  # 0 is in every range
        self.centre = xp.maximum(xp.minimum(self.centre, rows.min(axis=0)), -_LARGEST)
        self.top = xp.minimum(xp.maximum(self.top, rows.max(axis=0)), _LARGEST)
        self.factor = 1 / (self.top - self.centre)

    def transform(self, rows: Array, index: Array = None, out: Array = None) -> Array:
        out = super().transform(rows, index, out)
        return self.backend.xp.clip(out, 0, 1, out=out)


class RunningScaler(Scaler, kind="running_scaler"):
    """Centres on a mean that forgets over ``horizon`` rows.

    The scale is the mean absolute deviation or a share of the recent peak, whichever is larger,
    so that a column that is mostly constant does not shout when it moves.
    """

    on_device = ("centre", "factor", "deviation", "peak", "count", "first_rows")

    def __init__(
        self, backend: Backend, n_columns: int, horizon: int, peak_share: float = 0.25
    ) -> None:
        super().__init__(backend)
        self.horizon = horizon
        self.peak_share = peak_share
        self.first_rows: Array = backend.xp.zeros((0, n_columns))
        self._restart(n_columns)

    def _restart(self, n_columns: int) -> None:
        self.centre, self.factor, self.deviation, self.peak, self.count = (
            self.backend.xp.zeros(n_columns) for _ in range(5)
        )

    def _tamed(self, rows: Array) -> Array:
        """``rows``, with each column's few extremes drawn in to near the range of the rest."""
        xp = self.backend.xp
        ordered, columns = xp.sort(rows, axis=0), xp.arange(rows.shape[1])  # NaN goes last
        last = xp.maximum((~xp.isnan(rows)).sum(axis=0) - 1, 0)
        skipped = xp.minimum(1 + last // 100, last // 2)
        low, high = ordered[skipped, columns], ordered[last - skipped, columns]
        margin = 2 * (high - low)
        return xp.where(margin > 0, xp.minimum(xp.maximum(rows, low - margin), high + margin), rows)

    def update(self, rows: Array) -> None:
        xp = self.backend.xp
        if self.first_rows is not None:
            rows = xp.concatenate([self.first_rows, rows])
            self.first_rows = rows if len(rows) < _FIRST_ROWS else None
            self._restart(rows.shape[1])
            rows = self._tamed(rows)
        scale = self._scale()
        reach = xp.where(scale > 0, _WILD * scale, _LARGEST)
        missing = xp.isnan(rows)
        n_present = len(rows) - missing.sum(axis=0)
        # Measuring from a value of the column keeps a constant column exactly constant.
        some_value = rows[missing.argmin(axis=0), xp.arange(rows.shape[1])]
        some_value = xp.clip(xp.nan_to_num(some_value).astype(np.float64), -_LARGEST, _LARGEST)
        origin = xp.where(self.count > 0, self.centre, some_value)
        # A scale that dwarfs all the variation in these rows is left over from a wild value or
        # from other units, and would mute the column for a long time.
        spread = xp.where(missing, 0, xp.abs(rows - some_value)).max(axis=0)
        stale = spread < _STALE * scale
        if self.horizon > _SLOW_HORIZON:  # too slow to follow a column that jumps to a new level
            stale = stale | (_JUMP * spread < xp.abs(some_value - self.centre))
        stale = stale & (spread > 0) & (n_present >= _FEWEST_TO_BE_STALE)
        origin = xp.where(stale, some_value, origin)

        offsets = xp.where(missing, 0, xp.minimum(xp.maximum(rows - origin, -reach), reach))
        self.count = xp.where(stale, 0, self.count) + n_present
        share = xp.minimum(n_present / xp.clip(self.count, 1, self.horizon), 1)
        divisor = xp.maximum(n_present, 1)
        shift = share * offsets.sum(axis=0) / divisor
        distances = xp.where(missing, 0, xp.abs(offsets - shift))
        self.centre = origin + shift
        self.deviation = (1 - share) * self.deviation + share * distances.sum(axis=0) / divisor
        fading = xp.minimum(xp.maximum(share / 2, n_present / _PEAK_HORIZON), 1)
        self.peak = xp.maximum(xp.where(stale, 0, self.peak) * (1 - fading), distances.max(axis=0))
        scale = self._scale()
        varies = (scale > _SMALLEST) & (self.peak > _ROUNDING * xp.abs(self.centre))
        self.factor = varies / xp.maximum(scale, _SMALLEST)

    def restart_columns(self, sample: Array, chosen: Array) -> None:
        """Forget all that was seen of the ``chosen`` columns, and go by ``sample``."""
        xp = self.backend.xp
        fresh = RunningScaler(self.backend, sample.shape[1], self.horizon, self.peak_share)
        fresh.update(sample)
        for name in ("centre", "factor", "deviation", "peak", "count"):
            setattr(self, name, xp.where(chosen, getattr(fresh, name), getattr(self, name)))
        if self.first_rows is not None:
            self.first_rows = xp.where(chosen, np.nan, self.first_rows)

    def _scale(self) -> Array:
        return self.backend.xp.maximum(
            _DEVIATION_TO_SCALE * self.deviation, self.peak_share * self.peak
        )


def new_scaler(backend: Backend, scaling: str, n_columns: int) -> Scaler:
    if scaling == "unit":
        return UnitScaler(backend, n_columns)
    # A few columns each matter, and are followed closely. Many columns, like pixels, are learned
    # slowly, by weights averaged over so many rows that the centres must all but stand still: the
    # cube leaves the shortest horizon at 60 columns, and passes 100,000 rows at 500.
    horizon = max(_SHORTEST_HORIZON, n_columns**3 // 1000)
    # Among many columns, one that is rarely set must not be made louder than the rest.
    peak_share = min(1.0, max(0.25, n_columns / 400))
    return RunningScaler(backend, n_columns, horizon, peak_share)
