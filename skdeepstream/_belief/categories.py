"""The codes of categories and times, which come after those of the numbers. All on the host."""

from copy import copy

import numpy as np

from .._data.rows import CATEGORY, COLUMN_BITS, COLUMN_MASK, TIME
from .._features import calendar
from .._state.parts import Part
from .settings import Settings
from .tallies import Tallies, places_among

_MOST_IN_COLUMN, _MOST_IN_ALL = 64, 1024  # categories with a code
_COMMON = 0.01  # of some class's rows, at which a category gets a code
_TENURE = 4  # it keeps its code until it is this many times rarer
_DAY = 86_400
_PRECISIONS = np.array([_DAY, 3600, 60, 1])  # seconds


def as_keys(values: np.ndarray, columns: np.ndarray | int) -> np.ndarray:
    """Whole numbers of ``columns`` as keys, which are -1 where a value is missing."""
    present = values == values
    whole = np.where(present, values, 0).astype(np.int64) & (2 ** (63 - COLUMN_BITS) - 1)
    return np.where(present, whole << COLUMN_BITS | columns, -1)


class CategoryCoder(Part, kind="category_coder"):
    """A time has the waves of the calendar as codes, and a common category has one of its own.

    Every category is tallied, common or not, as are a time's hour, day, month and date. Immutable.
    """

    def __init__(self) -> None:
        self.columns = self.time_columns = np.zeros(0, np.int64)  # of categories, and of times
        self.tallies: Tallies | None = None  # until either kind has had a value
        self.coded = np.zeros(0, np.int64)  # keys, ascending
        self.waved = np.zeros(0, np.int64)  # the columns of times that have had a value
        self.precisions: dict[str, int] = {}  # seconds that divide all times of such a column, or 0

    def typed(self, kinds: np.ndarray) -> "CategoryCoder":
        """This coder, knowing the columns' kinds; ``self`` if it does already."""
        columns, time_columns = np.flatnonzero(kinds == CATEGORY), np.flatnonzero(kinds == TIME)
        if (len(columns), len(time_columns)) == (len(self.columns), len(self.time_columns)):
            return self
        new = copy(self)
        new.columns, new.time_columns = columns, time_columns
        return new

    def blank(self) -> "CategoryCoder":
        """One that knows only the columns' kinds."""
        new = CategoryCoder()
        new.columns, new.time_columns = self.columns, self.time_columns
        return new

    @property
    def in_use(self) -> bool:
        return bool(len(self.columns) or len(self.time_columns))

    @property
    def n_waves(self) -> int:
        return len(self.waved) * calendar.N_WAVES

    @property
    def names(self) -> np.ndarray:
        """A number for each code that says what it stands for. Those of waves are negative."""
        waves = np.arange(-calendar.N_WAVES, 0) << COLUMN_BITS | self.waved[:, None]
        return np.append(waves, self.coded)

    def category_keys(self, X: np.ndarray) -> np.ndarray:
        return as_keys(X[:, self.columns], self.columns)

    def _keys(self, X: np.ndarray) -> np.ndarray:
        if not len(self.time_columns):
            return self.category_keys(X)
        columns, times = self.time_columns, X[:, self.time_columns]
        parts = as_keys(calendar.parts(times), columns.repeat(calendar.N_PARTS))
        months = np.nan_to_num(times).astype(np.int64).astype("M8[s]").astype("M8[M]")
        months = as_keys(np.where(times == times, months.astype(np.int64) % 12, np.nan), columns)
        return np.concatenate([self.category_keys(X), parts, months], axis=1)

    def encode(self, X: np.ndarray) -> np.ndarray:
        codes = np.zeros((len(X), self.n_waves + len(self.coded)))
        if self.n_waves:
            codes[:, : self.n_waves] = (1 + calendar.waves(X[:, self.waved])) / 2
        places = places_among(self.coded, self.category_keys(X))
        rows, cells = np.nonzero(places >= 0)
        codes[rows, self.n_waves + places[rows, cells]] = 1
        return codes

    def evidence(self, X: np.ndarray, n_classes: int) -> np.ndarray:
        assert self.tallies is not None
        return self.tallies.evidence(self._keys(X), n_classes)

    def of_classes(self, sources: np.ndarray) -> "CategoryCoder":
        """See ``Tallies.of_classes``. A category that no class has any more loses its code."""
        if self.tallies is None or np.array_equal(sources, np.arange(self.tallies.counts.shape[1])):
            return self
        new = copy(self)
        new.tallies = self.tallies.of_classes(sources)
        new.coded = np.intersect1d(self.coded, new.tallies.keys)
        return new

    def counted(
        self, X: np.ndarray, labels: np.ndarray, weights: np.ndarray, settings: Settings
    ) -> "CategoryCoder":
        """This coder after rows whose ``weights`` are 1 if usual for their class."""
        keys = self._keys(X)
        if self.tallies is None and (keys < 0).all():
            return self
        new = copy(self)
        new.tallies = (self.tallies or Tallies.none()).counted(
            keys, labels, weights, settings.horizon, settings.max_categories
        )
        new.coded = self._common(new.tallies)
        new.precisions = dict(self.precisions)
        for column in self.time_columns.tolist():
            times = X[~np.isnan(X[:, column]), column]
            if len(times):
                precision = _PRECISIONS[~(times[:, None] % _PRECISIONS).any(axis=0)].max(initial=0)
                earlier = self.precisions.get(str(column), _DAY)
                new.precisions[str(column)] = min(int(precision), earlier)
        new.waved = np.array(sorted(map(int, new.precisions)), np.int64)
        return new

    def _common(self, tallies: Tallies) -> np.ndarray:
        merits = tallies.shares * np.where(np.isin(tallies.keys, self.coded), _TENURE, 1)
        best = np.flatnonzero(merits >= _COMMON)
        keys = tallies.keys[best[(-merits[best]).argsort(kind="stable")]]
        chosen = np.zeros(len(keys), bool)
        for column in self.columns:
            chosen[np.flatnonzero(keys & COLUMN_MASK == column)[:_MOST_IN_COLUMN]] = True
        return np.sort(keys[chosen][:_MOST_IN_ALL])
