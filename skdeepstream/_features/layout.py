"""How each column enters the network."""

import numpy as np

from .._data.rows import CATEGORY, COLUMN_BITS, NO_KIND, NUMBER, TIME
from .._kernels import Array, Backend
from .._state.parts import Part
from . import calendar
from .survey import Fences

# How often a key must have come before it gets weights. A number may repeat by chance.
WORD_COUNT, _CATEGORY_COUNT, _NUMBER_COUNT = 1, 1, 3
_MIXER = np.uint64(0x9E3779B97F4A7C15)  # odd, with its bits well spread
_KEY_BITS = np.int64(2**63 - 2**COLUMN_BITS)
_TOO_LOW, _TOO_HIGH = -(2.0**60), 2.0**60  # the values as which wild ones are learned
_N_SPOTS, _SPOT_SCALE = 1021, 340.0  # so categories lie about as far apart as scaled numbers


class Layout(Part, kind="layout"):
    """Each column's kind, its fences, and whether its numbers repeat or stand still. Immutable."""

    def __init__(self, backend: Backend, n_columns: int) -> None:
        self.backend = backend
        self.kinds = np.full(n_columns, NO_KIND, np.int8)  # NO_KIND is coded as a number is
        self.times = np.zeros(0, np.int64)  # the columns with waves, in the order they got them
        self.low, self.high = Fences.open(n_columns)
        self.repeating = np.zeros(n_columns, bool)  # so its values are categories too
        self.flagging = np.zeros(n_columns, bool)  # so its wild values are
        self.still = np.zeros(n_columns, bool)  # only rounding varies
        self.key_order = np.zeros(
            0, np.int64
        )  # of the keys' sources, which is that of their coming
        self.rebuild()

    def rebuild(self) -> None:
        upload, is_category = self.backend.upload, self.kinds == CATEGORY
        # Whatever lies outside is missing among the numbers: all of a category or a still column.
        low = np.where(is_category | self.still, np.inf, self.low)
        self._limits = (upload(low), upload(self.high)) if (low > -np.inf).any() else None
        self._categories = upload(is_category) if is_category.any() else None
        self._keyed = keyed = np.flatnonzero(is_category | self.repeating | self.flagging)
        self._is_name = is_category[keyed]
        self._is_whole = (is_category | self.repeating)[keyed]
        self._keyed_fences = Fences(self.low[keyed], self.high[keyed])
        self._flags = bool(self.flagging.any())
        owners = np.concatenate([keyed, self.times.repeat(calendar.N_PARTS)])
        parts = np.tile(np.arange(1, calendar.N_PARTS + 1), len(self.times))
        sources = owners | np.pad(parts, (len(keyed), 0)) << COLUMN_BITS
        self.key_order = np.append(self.key_order, np.setdiff1d(sources, self.key_order))
        ascending = sources.argsort()
        self._order = ascending[sources[ascending].searchsorted(self.key_order)]
        self._owners = owners[self._order]
        self._needed = np.where(self.repeating[self._owners], _NUMBER_COUNT, _CATEGORY_COUNT)

    def replaced(self, **attributes: np.ndarray) -> "Layout":
        if all(new.tobytes() == getattr(self, name).tobytes() for name, new in attributes.items()):
            return self
        new = object.__new__(Layout)
        vars(new).update(vars(self), **attributes)
        new.rebuild()
        return new

    @property
    def fences(self) -> Fences:
        return Fences(self.low, self.high)

    @property
    def key_owners(self) -> np.ndarray:
        """The column of each of a row's keys."""
        return self._owners

    @property
    def has_keys(self) -> bool:
        return len(self._owners) > 0

    @property
    def is_number(self) -> np.ndarray:
        return (self.kinds == NO_KIND) | (self.kinds == NUMBER)

    def numbers(self, values: Array) -> Array:
        """``values``, with NaN for each that is no ordinary amount."""
        if self._limits is None:
            return values
        low, high = self._limits
        return self.backend.xp.where((values < low) | (values > high), np.nan, values)

    def with_categories(self, scaled: Array, values: Array) -> Array:
        """``scaled``, with each category as an arbitrary number of its own, to compare rows by."""
        if self._categories is None:
            return scaled
        xp = self.backend.xp
        spots = xp.fmax(values % _N_SPOTS / _SPOT_SCALE, 0).astype(np.float32)
        return xp.where(self._categories, spots, scaled)

    def without_categories(self, outline: Array) -> Array:
        return outline if self._categories is None else outline * ~self._categories

    def keys(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For host rows, a matrix of keys, -1 for none; and the count that each column needs."""
        cells = values[:, self._keyed].astype(np.float64, copy=False)
        # A number must be the same category in float32 as in float64, and -0.0 the same as 0.0.
        named = np.where(self._is_name, cells, cells.astype(np.float32) + np.float32(0))
        named[named != named] = np.inf  # NaN has many bit patterns; missing is a category
        if self._flags:
            low, high = self._keyed_fences
            named = np.where(self._is_whole, named, np.nan)
            named[cells < low], named[cells > high] = _TOO_LOW, _TOO_HIGH
        if len(self.times):
            named = np.concatenate([named, calendar.parts(values[:, self.times])], axis=1)
        named = named.take(self._order, axis=1)
        bits = named.view(np.uint64)
        mixed = (bits ^ (bits >> np.uint64(32))) * _MIXER
        keys = mixed.view(np.int64) & _KEY_BITS | self._owners
        keys[named != named] = -1
        return keys, self._needed

    def with_kinds(self, kinds: np.ndarray, values: Array, with_waves: bool) -> "Layout":
        """After rows of these ``kinds``. A kind counts from the first rows that show it, so that
        nothing depends on how the stream was cut into calls."""
        blank = self.backend.download(self.backend.xp.isnan(values).all(axis=0))
        news = (kinds != self.kinds) & (~blank | (kinds == NUMBER))
        times = np.flatnonzero(news & (kinds == TIME) & with_waves)
        return self.replaced(
            kinds=np.where(news, kinds, self.kinds), times=np.append(self.times, times)
        )
