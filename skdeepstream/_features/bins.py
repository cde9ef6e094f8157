"""A number's place among its column's quantiles (Gorishniy, Rubachev and Babenko, 2022)."""

import numpy as np

from .._kernels import Array, Backend
from .._state.parts import Part
from .survey import Sorted

_NARROWEST = 1e-12  # of a column's range: between tied knots, a ramp is a threshold
_HALF_RISE = 0.5  # a ramp goes from minus this to plus this
_STALE = 100  # knots whose range is off by such a factor are from other units


class Bins(Part, kind="bins"):
    """Ramps that rise from one knot to the next, which let a network see thresholds as a tree
    does. A column gets them once it has had three different values, and keeps them. Immutable."""

    def __init__(self, backend: Backend, columns: np.ndarray, knots: np.ndarray) -> None:
        self.backend = backend
        self.columns = columns  # in the order in which they got their ramps
        self.knots = knots  # of shape (columns, bins + 1)
        self.rebuild()

    def rebuild(self) -> None:
        upload, knots = self.backend.upload, self.knots
        spans = np.maximum(knots[:, -1:] - knots[:, :1], 1e-280)
        widths = np.maximum(np.diff(knots), _NARROWEST * spans)
        self._owners = upload(self.owners())
        self._centres = upload((knots[:, :-1] + widths / 2).ravel())
        self._slopes = upload((1 / widths).ravel())
        # What each ramp averages if the knots are quantiles.
        n_bins = knots.shape[1] - 1
        means = 0.5 - (np.arange(n_bins, dtype=np.float32) + 0.5) / n_bins
        self._means = upload(np.tile(means, len(knots)))

    def owners(self) -> np.ndarray:
        """The column of each ramp."""
        return self.columns.repeat(self.knots.shape[1] - 1)

    def transform(self, values: Array) -> Array:
        """Float32. All the ramps of a missing value are 0."""
        spread = values.take(self._owners, axis=1)
        out = self.backend.xp.empty(spread.shape, np.float32)
        self.backend.standardise(spread, None, self._centres, self._slopes, _HALF_RISE, out)
        out -= self._means * (out != 0)
        return out

    def moved(self, sample: Sorted, eligible: np.ndarray, share: float) -> "Bins":
        """With the knots a ``share`` of the way to the sample's, and ramps for new columns."""
        varied, n_bins = eligible & (sample.n_distinct > 2), self.knots.shape[1] - 1
        is_new = varied.copy()
        is_new[self.columns] = False
        columns = np.concatenate([self.columns, np.flatnonzero(is_new)])
        knots = np.zeros((len(columns), n_bins + 1))
        knots[: len(self.knots)] = self.knots
        moving = varied[columns]
        own, wanted = knots[moving], sample.knots(columns[moving], n_bins)
        both = np.maximum(own[:, -1], wanted[:, -1]) - np.minimum(own[:, 0], wanted[:, 0])
        is_stale = both > _STALE * np.minimum(own[:, -1] - own[:, 0], wanted[:, -1] - wanted[:, 0])
        knots[moving] = np.where(is_stale[:, None], wanted, own + share * (wanted - own))
        return Bins(self.backend, columns, knots)
