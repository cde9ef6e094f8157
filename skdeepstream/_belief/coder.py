"""Encoding rows for the belief networks, with bins that follow each column's quantiles."""

from copy import copy

import numpy as np

from .._data.rows import COLUMN_MASK
from .._kernels import Array, Backend
from .._state.axes import NEW
from .._state.parts import Part
from . import steps
from .categories import CategoryCoder
from .sentinels import lower_fences, lowest_two

_LARGEST = 1e300  # differences between such values are still finite
_TAIL = 0.02  # the bulk of a column lies between this quantile and 1 minus it
_WILD = 10  # an extreme this many widths of the bulk away is an outlier, and sets no knot
_WILD_IF_SPARSE = 1000  # the same if most values are equal, since the rare ones then matter
_MOST_PER_ROW = 4  # sketch values used for each row, so a tiny class cannot dominate the knots
_SHARED = 6  # a value that this many rows share does not reveal any one of them
_FARTHEST = 20  # the cap on a value's distance from its column's range, in widths of that range
_UNKNOWN = 0.25  # an unknown category counts as this share of a number's codes being wrong
_TOLERANCE = 0.1  # knots are moved only if the codes would change by more than this


def auto_bins(n_features: int) -> int:
    """A narrow table needs many bins in each column. A wide one has enough inputs without them."""
    return min(max(512 // n_features, 1), 16)


class Coder(Part, kind="coder"):
    """Turns rows in any units into codes between 0 and 1, and back.

    The quantiles come from a *sketch* for each class: a small sample of each column's values. The
    columns are sampled independently, so the sketch holds no whole row unless the class has had
    only a few. A class's sketch changes only when its rows arrive. So the range of an absent class
    is never forgotten, and that of a drifting class is followed.

    A value outside its column's ``fences`` is a sentinel, such as -9999, and is read as missing. So
    is every value of a column in which none has been learned yet.

    A column of categories counts as missing among the numbers. ``categories`` encodes it instead,
    and also adds the sines and cosines of times.
    """

    on_device = ("knots", "medians", "lowest", "highest", "fences", "sketches")
    axes = {
        "medians": ("column",),
        **dict.fromkeys(("knots", "lowest", "highest", "fences"), (None, "column")),
    }
    blanks = {"lowest": np.inf, "highest": -np.inf, "fences": np.inf}

    def __init__(self, backend: Backend, n_features: int, n_bins: int, sketch_size: int) -> None:
        xp = backend.xp
        self.backend = backend
        self.sketch_size = sketch_size
        self.knots = xp.zeros((n_bins + 1, n_features))
        self.medians = xp.zeros(n_features)
        # The two most extreme values ever seen on each side, from the outside in.
        self.lowest = xp.full((2, n_features), np.inf)
        self.highest = xp.full((2, n_features), -np.inf)
        self.fences = xp.stack([-self.lowest[0], self.lowest[0]])
        self.sketches: dict[str, Array] = {}
        self.counts: dict[str, int] = {}
        self.categories = CategoryCoder()

    def reindexed(self, axis: str, sources: np.ndarray) -> bool:
        if axis == "column":  # new ones come at the end
            xp = self.backend.xp
            more = xp.full((self.sketch_size, int((sources == NEW).sum())), np.nan)
            self.sketches = {
                key: xp.concatenate([values, more], axis=1) for key, values in self.sketches.items()
            }
        return False

    @property
    def n_features(self) -> int:
        return self.knots.shape[1]

    @property
    def n_bins(self) -> int:
        return len(self.knots) - 1

    def filled(self, X: Array) -> Array:
        """``X`` with medians for missing numbers, followed by the codes of categories and times."""
        backend, xp, numbers = self.backend, self.backend.xp, self.numbers(X)
        if not self.categories.n_codes:
            return numbers
        codes = backend.upload(self.categories.encode(backend.download(X)))
        return xp.concatenate([numbers, codes], axis=1)

    def numbers(self, X: Array) -> Array:
        return self.backend.xp.where(self._present(X), X, self.medians)

    def _without_categories(self, X: Array) -> Array:
        if not len(self.categories.columns):
            return X
        blanks = np.zeros(self.n_features)
        blanks[self.categories.columns] = np.nan
        return X + self.backend.upload(blanks)

    def _present(self, X: Array) -> Array:
        return (self.fences[0] < X) & (self.fences[1] > X)

    def _extremes(self) -> tuple[Array, Array]:
        """Each column's lowest and highest value that is no sentinel; infinite if it has none."""
        xp = self.backend.xp
        lowest, highest = (
            xp.where(self._present(pair[0]) | xp.isinf(pair[1]), pair[0], pair[1])
            for pair in (self.lowest, self.highest)
        )
        return lowest, highest

    def ends(self) -> Array:
        """Each column's minimum and maximum, of shape (2, columns); 0 if it has had no value."""
        xp = self.backend.xp
        ends = xp.stack(self._extremes())
        return xp.where(xp.isinf(ends), 0.0, ends)

    def encode(self, X: Array) -> Array:
        return steps.encode(self.backend.xp, self.filled(X), self.knots)

    def decode(self, codes: Array) -> Array:
        return steps.decode(self.backend.xp, codes, self.knots)

    def coding_errors(self, X: np.ndarray) -> np.ndarray:
        """A penalty for each row of ``X``, on the host, for what its codes cannot express.

        That is numbers outside their columns' ranges, and unknown categories. It is in the units of
        a reconstruction error.
        """
        backend, xp = self.backend, self.backend.xp
        values, (first, last) = self.numbers(backend.upload(X)), self.ends()
        beyond = xp.maximum(xp.maximum(first - values, values - last), 0)
        ranges = backend.download(beyond / (last - first + 1e-6 * abs(last) + 1 / _LARGEST))
        ranges[:, self.categories.time_columns] = 0  # every new row is later than the last
        far = np.log1p(np.minimum(ranges, _FARTHEST)).sum(axis=1)
        return self.n_bins * (far + _UNKNOWN * self.categories.count_unknown(X))

    def rounded(self, values: Array, knots: Array = None) -> Array:
        """Round ``values`` of each column, so that none reveals a training row's exact value.

        The grid is fine relative to the ``knots``, which default to ``values``. A value that many
        rows share stays exact, because a bin's threshold may lie on it.
        """
        xp = self.backend.xp
        n_rows = xp.zeros(values.shape)
        for key, sketch in self.sketches.items():
            # The sketch of a small class holds each of its rows several times.
            n_rows += (values[:, None] == sketch).sum(axis=1) * min(
                self.counts[key] / len(sketch), 1
            )
        coarse = steps.rounded(xp, values, values if knots is None else knots)
        return xp.where(n_rows >= _SHARED, values, coarse)

    def by_column(self, weights: Array) -> Array:
        """Sum weights on codes by column, giving its effect from its lowest to its highest value.

        For a column of categories, give the Euclidean norm of the weights on their codes.
        """
        backend, xp, n_steps = self.backend, self.backend.xp, self.n_bins * self.n_features
        effects = weights[:, :n_steps].reshape(len(weights), self.n_bins, -1).sum(axis=1)
        if not len(self.categories.columns):
            return effects
        columns, others = np.arange(self.n_features), weights[:, n_steps:]
        owners = (self.categories.names[:, None] & COLUMN_MASK == columns).astype(np.float32)
        lengths = xp.sqrt(xp.matmul(others * others, backend.upload(owners)))
        return xp.where(backend.upload(np.isin(columns, self.categories.columns)), lengths, effects)

    def without(self, numbers: list[int]) -> "Coder":
        """A copy without the sketches of these classes, which start again when next observed."""
        new, keys = copy(self), {str(number) for number in numbers}
        new.sketches = {key: values for key, values in self.sketches.items() if key not in keys}
        new.counts = {key: count for key, count in self.counts.items() if key not in keys}
        return new

    def of_classes(self, kept: np.ndarray) -> "Coder":
        """A copy with only the ``kept`` classes, renumbered, and no value of the others' rows."""
        xp, new = self.backend.xp, copy(self)
        names = {str(old): str(number) for number, old in enumerate(kept.tolist())}
        new.sketches = {names[key]: each for key, each in self.sketches.items() if key in names}
        new.counts = {names[key]: count for key, count in self.counts.items() if key in names}
        nothing = xp.full((1, self.n_features), np.nan)
        staying = xp.concatenate([nothing, *new.sketches.values()])
        gone = xp.concatenate([nothing, *(v for k, v in self.sketches.items() if k not in names)])

        def purged(extremes: Array, sign: int) -> Array:
            """Replace the extremes that, by the sketches, may have come from a removed class."""
            own, others = (lowest_two(xp, nothing, sign * each)[0] for each in (staying, gone))
            theirs = (extremes[:, None] == gone).any(axis=1) | (others < own)
            return sign * lowest_two(xp, xp.where(theirs, np.inf, sign * extremes), sign * staying)

        new.lowest, new.highest = purged(self.lowest, 1), purged(self.highest, -1)
        new.knots, new.medians = (
            new.rounded(self.knots),
            new.rounded(self.medians[None], self.knots)[0],
        )
        return new

    def frozen(self, keep_values: bool) -> "Coder":
        """A copy for a snapshot, without sketches. Unless ``keep_values``, it is also rounded."""
        xp, new = self.backend.xp, copy(self)
        new.sketches, new.counts = {}, {}
        if not keep_values:
            new.knots = self.rounded(self.knots)
            new.medians = self.rounded(self.medians[None], self.knots)[0]
            new.fences = self.rounded(self.fences, self.knots)
            ends = self.rounded(self.ends(), self.knots)
            new.lowest, new.highest = (xp.stack([end, end]) for end in ends)
        return new

    def before(self, later: "Coder") -> "Coder":
        """This coder, with the knots of each empty column set to that column's ``later`` median.

        When a new column gets its first values, the earlier rows then count as having had its
        median.
        """
        xp, new = self.backend.xp, copy(self)
        new.knots = xp.where(self.fences[0] == np.inf, later.medians, self.knots)
        return new

    def observed(
        self, X: Array, labels: np.ndarray | None, horizon: int, rng: np.random.Generator
    ) -> "Coder":
        """A copy whose sketches include ``X``. The knots do not move until ``refitted``."""
        xp, upload = self.backend.xp, self.backend.upload
        new = copy(self)
        new.sketches, new.counts = dict(self.sketches), dict(self.counts)
        X = xp.clip(self._without_categories(X).astype(xp.float64, copy=False), -_LARGEST, _LARGEST)
        new.lowest = lowest_two(xp, self.lowest, X)
        new.highest = -lowest_two(xp, -self.highest, -X)
        labels = np.zeros(len(X), np.int64) if labels is None else labels
        shape = (self.sketch_size, X.shape[1])
        columns = xp.arange(X.shape[1])
        for number in np.unique(labels):
            key, members = str(number), np.flatnonzero(labels == number)
            count = min(self.counts.get(key, 0), horizon) + len(members)
            # Reservoir sampling: each draw picks a new row, or is negative to keep the old value.
            draws = rng.integers(len(members) - count, len(members), shape)
            picks = upload(np.where(draws < 0, draws % len(members) - len(members), draws))
            rows = upload(members).take(picks % len(members))
            values = X.reshape(-1).take(rows * X.shape[1] + columns)
            if key in self.sketches:
                old = self.sketches[key]
                values = xp.where(((picks < 0) | xp.isnan(values)) & ~xp.isnan(old), old, values)
            new.sketches[key], new.counts[key] = values, count
        return new

    def refitted(self) -> tuple["Coder", Array]:
        """A copy whose knots fit its sketches, and whether any knot moved (a device value)."""
        xp = self.backend.xp
        new = copy(self)
        below = lower_fences(xp, self.lowest, self.highest)
        below = xp.where(xp.isinf(self.lowest[0]), np.inf, below)
        new.fences = xp.stack([below, -lower_fences(xp, -self.highest, -self.lowest)])
        lowest, highest = new._extremes()
        inner = np.arange(1, self.n_bins) / self.n_bins
        quantiles = new._quantiles(np.array([0, _TAIL, 0.25, 0.5, 0.75, 1 - _TAIL, 1, *inner]))
        least, low, quarter, medians, three_quarters, high, most = (quantiles[i] for i in range(7))
        bulk = xp.where(high > low, high - low, most - least)
        reach = bulk * xp.where(three_quarters > quarter, _WILD, _WILD_IF_SPARSE)
        first = xp.where(
            (low - lowest > reach) & (bulk > 0),
            xp.maximum(least, low - bulk),
            xp.minimum(lowest, least),
        )
        last = xp.where(
            (highest - high > reach) & (bulk > 0),
            xp.minimum(most, high + bulk),
            xp.maximum(highest, most),
        )
        wanted = xp.concatenate([first[None], xp.clip(quantiles[7:], first, last), last[None]])
        misfit = xp.maximum(self._shift(self.knots, wanted), self._shift(wanted, self.knots))
        stale = misfit > _TOLERANCE
        new.knots, new.medians = xp.where(stale, wanted, self.knots), medians.copy()
        return new, stale.any()

    def _quantiles(self, levels: np.ndarray) -> Array:
        """Quantiles of the pooled sketches, of shape (levels, columns); 0 for an empty column."""
        xp = self.backend.xp
        pooled = xp.concatenate(
            [values[: _MOST_PER_ROW * self.counts[key]] for key, values in self.sketches.items()]
        )
        pooled = xp.sort(xp.where(self._present(pooled), pooled, np.nan), axis=0)  # NaN goes last
        top = xp.maximum((~xp.isnan(pooled)).sum(axis=0) - 1, 0)
        ranks = (self.backend.upload(levels)[:, None] * top + 0.5).astype(xp.int64)
        values = pooled.reshape(-1).take(ranks * pooled.shape[1] + xp.arange(pooled.shape[1]))
        return xp.where(xp.isnan(values), 0.0, values)

    def _shift(self, knots: Array, others: Array) -> Array:
        """For each column, how far ``others`` lie from ``knots``, measured in codes."""
        xp = self.backend.xp
        change = steps.encode(xp, others, knots) - steps.encode(xp, knots, knots)
        inside = abs(change.reshape(len(knots), self.n_bins, -1).mean(axis=1)).max(axis=0)
        beyond = xp.maximum(others[-1] - knots[-1], knots[0] - others[0])
        return xp.maximum(inside, beyond / xp.maximum(knots[-1] - knots[0], 1 / _LARGEST))
