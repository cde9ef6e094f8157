"""Encoding categories and times, on the host. Their codes follow those of the numbers."""

import numpy as np

from .._data.rows import CATEGORY, COLUMN_BITS, COLUMN_MASK, TIME
from .._features import calendar
from .._state.parts import Part
from .settings import Settings
from .tallies import Tallies, places_among

_MOST_IN_COLUMN, _MOST_IN_ALL = 64, 1024  # the most categories that have a code
_COMMON = 0.01  # a category gets a code once it makes up this share of some class's rows
_TENURE = 4  # it keeps its code until it is this many times rarer
_DAY = 86_400
_PRECISIONS = np.array([_DAY, 3600, 60, 1])  # seconds
_VALUE_MASK = 2 ** (63 - COLUMN_BITS) - 1
# A numeric column with missing values is also counted as these two categories. Columns of
# categories and times use only the first.
MISSING, _PRESENT = _VALUE_MASK - 1, _VALUE_MASK - 2


def as_keys(values: np.ndarray, columns: np.ndarray | int) -> np.ndarray:
    """Combine whole ``values`` with their ``columns`` into keys; -1 where a value is missing."""
    present = values == values
    whole = np.where(present, values, 0).astype(np.int64) & _VALUE_MASK
    return np.where(present, whole << COLUMN_BITS | columns, -1)


class CategoryCoder(Part, kind="category_coder"):
    """Encodes a time as sines and cosines ("waves"), and a common category as a one-hot code.

    It also counts, for each class, every category whether common or not, each time's hour, day,
    month and date, and the missing cells.
    """

    def __init__(self) -> None:
        none = np.zeros(0, np.int64)
        self.columns = self.time_columns = none  # the columns of categories, and of times
        self.gap_columns = none  # the columns that have had a missing value
        self.tallies = Tallies()
        self.coded = none  # the keys of the categories that have a code, in ascending order
        self.waved = none  # the columns of times that have had a value
        # For each of those, the largest unit in seconds that divides all its times, or 0.
        self.precisions: dict[str, int] = {}

    def reindexed(self, axis: str, sources: np.ndarray) -> bool:
        if axis == "class":
            self.coded = np.intersect1d(self.coded, self.tallies.keys)
        return False

    def adopt(self, kinds: np.ndarray) -> None:
        self.columns = np.flatnonzero(kinds == CATEGORY)
        self.time_columns = np.flatnonzero(kinds == TIME)

    def drop_rare(self, fewest: int) -> None:
        self.tallies.drop_rare(fewest)
        self.coded = np.intersect1d(self.coded, self.tallies.keys)

    @property
    def n_waves(self) -> int:
        return len(self.waved) * calendar.N_WAVES

    @property
    def n_codes(self) -> int:
        return self.n_waves + len(self.coded)

    @property
    def names(self) -> np.ndarray:
        """An id for each code: a category's key, or a negative number for a wave."""
        waves = np.arange(-calendar.N_WAVES, 0) << COLUMN_BITS | self.waved[:, None]
        return np.append(waves, self.coded)

    def category_keys(self, X: np.ndarray) -> np.ndarray:
        return as_keys(X[:, self.columns], self.columns)

    def _time_keys(self, X: np.ndarray) -> np.ndarray:
        columns, times = self.time_columns, X[:, self.time_columns]
        parts = as_keys(calendar.parts(times), columns.repeat(calendar.N_PARTS))
        months = np.nan_to_num(times).astype(np.int64).astype("M8[s]").astype("M8[M]")
        months = as_keys(np.where(times == times, months.astype(np.int64) % 12, np.nan), columns)
        return np.concatenate([parts, months], axis=1)

    def _gap_keys(self, X: np.ndarray) -> np.ndarray:
        columns = self.gap_columns
        has_own_keys = np.isin(columns, np.append(self.columns, self.time_columns))
        otherwise = np.where(has_own_keys, np.nan, _PRESENT)
        return as_keys(np.where(np.isnan(X[:, columns]), MISSING, otherwise), columns)

    def _keys(self, X: np.ndarray) -> np.ndarray:
        keys = [self.category_keys(X)]
        if len(self.time_columns):
            keys.append(self._time_keys(X))
        if len(self.gap_columns):
            keys.append(self._gap_keys(X))
        return np.concatenate(keys, axis=1)

    def encode(self, X: np.ndarray) -> np.ndarray:
        codes = np.zeros((len(X), self.n_codes))
        if self.n_waves:
            codes[:, : self.n_waves] = (1 + calendar.waves(X[:, self.waved])) / 2
        places = places_among(self.coded, self.category_keys(X))
        rows, cells = np.nonzero(places >= 0)
        codes[rows, self.n_waves + places[rows, cells]] = 1
        return codes

    def evidence(self, X: np.ndarray) -> np.ndarray | float:
        """Naive Bayes log likelihood ratios of shape (rows, classes); 0 if nothing is counted."""
        return self.tallies.evidence(self._keys(X)) if len(self.tallies.keys) else 0.0

    def count_unknown(self, X: np.ndarray) -> np.ndarray:
        """For each row, the number of its categories that have never been counted."""
        keys = self.category_keys(X)
        return ((keys >= 0) & (self.tallies.slots(keys) < 0)).sum(axis=1)

    def note_gaps(self, X: np.ndarray) -> None:
        self.gap_columns = np.union1d(self.gap_columns, np.flatnonzero(np.isnan(X).any(axis=0)))

    def count(
        self, X: np.ndarray, labels: np.ndarray, weights: np.ndarray, settings: Settings
    ) -> None:
        """Count these rows' categories. A weight of 1 is the usual one for the row's class."""
        keys = self._keys(X)
        if not keys.size:
            return
        self.tallies.count(keys, labels, weights, settings.horizon, settings.max_categories)
        self.coded = self._common()
        self.precisions = dict(self.precisions)
        for column in self.time_columns.tolist():
            times = X[~np.isnan(X[:, column]), column]
            if len(times):
                precision = _PRECISIONS[~(times[:, None] % _PRECISIONS).any(axis=0)].max(initial=0)
                earlier = self.precisions.get(str(column), _DAY)
                self.precisions[str(column)] = min(int(precision), earlier)
        self.waved = np.array(sorted(map(int, self.precisions)), np.int64)

    def _common(self) -> np.ndarray:
        keys = self.tallies.keys
        merits = self.tallies.shares * np.where(np.isin(keys, self.coded), _TENURE, 1)
        best = np.flatnonzero((merits >= _COMMON) & (keys >> COLUMN_BITS != MISSING))
        keys = keys[best[(-merits[best]).argsort(kind="stable")]]
        chosen = np.zeros(len(keys), bool)
        for column in self.columns:
            chosen[np.flatnonzero(keys & COLUMN_MASK == column)[:_MOST_IN_COLUMN]] = True
        return np.sort(keys[chosen][:_MOST_IN_ALL])
