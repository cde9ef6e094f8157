"""Turning rows into a network's inputs, in a way that follows the stream."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._data.rows import CATEGORY, COLUMN_MASK, NO_KIND, NUMBER, TIME, Bags, Rows
from .._kernels import HOST, Array, Backend
from .._state.axes import grown
from .._state.parts import Part
from . import calendar, keys
from .quantiles import Quantiles
from .ramps import CENTRE, VALUE, Ramps, Recoding
from .scaling import UnitRange, by_quantiles
from .target_encoding import HORIZONS, TargetEncoding
from .vocabulary import Vocabulary

# Columns. The smallest images and embeddings have one more, and gain nothing from bins.
WIDEST_TABLE = 63
_N_BINS = 12
_RECODED_ROWS = 400  # on which the old coding is expressed in the new
_FEWEST_TO_REPEAT = 100  # values, of which at most half are distinct
_DOUBTFUL_COUNT = 3  # times that a number or a whole text must come to get weights: few do again
_N_SPOTS, _SPOT_SCALE = 1021, 340.0  # so categories lie about as far apart as scaled numbers


class Inputs(NamedTuple):
    """Rows as a network takes them."""

    dense: Array  # float32, on the device: the ramps, the times' waves, and the target encodings
    sparse: Bags | None  # the slots of their categories and words, each with its column
    encodings: np.ndarray  # the target encodings once more, on the host


class Encoder(Part, kind="encoder"):
    """The inputs of each column, by its kind:

    - a number has ``Ramps``, and is a category too if its values repeat;
    - a category has a slot in the networks' embeddings, and a ``TargetEncoding``;
    - a time has waves, and its hour, weekday and date as categories;
    - a word has a slot.

    Unless ``scaling`` is ``"auto"``, numbers and times are only scaled.
    """

    axes = {
        "kinds": ("column",),
        "low_fences": ("column",),
        "high_fences": ("column",),
        "wave_columns": (None,),
    }
    blanks = {"low_fences": np.nan, "high_fences": np.nan}

    def __init__(self, backend: Backend, scaling: str, n_columns: int) -> None:
        self.backend = backend
        self.scaling = scaling
        self.kinds = np.full(n_columns, NO_KIND, np.int8)  # NO_KIND is coded as a number is
        # At or beyond these, a value is read as missing: it is a placeholder, or the column leaks.
        self.low_fences, self.high_fences = np.full((2, n_columns), np.nan)
        self.ramps = Ramps(backend)
        self.unit_range = UnitRange(n_columns) if scaling == "unit" else None
        self.wave_columns = np.zeros(0, np.int64)
        self.sources = keys.Sources()
        self.vocabulary = Vocabulary()
        self.target_encoding = TargetEncoding()
        self.adopt(self.kinds)
        if self.unit_range is not None:  # it starts as 0 to 1, before any row
            self.refit(np.zeros((0, n_columns)))

    def rebuild(self) -> None:
        waves = self.wave_columns.repeat(calendar.N_WAVES)
        encodings = self.sources.columns.repeat(len(HORIZONS) * (self.scaling == "auto"))
        self._blocks = [self.ramps.columns, waves, encodings]
        self._owners = np.concatenate(self._blocks)
        self._has_fences = not np.isnan([self.low_fences, self.high_fences]).all()
        self._categories = np.flatnonzero(self.kinds == CATEGORY)
        self._columns = np.arange(len(self.kinds))
        places = self.ramps.places(VALUE, self._columns)
        self._value_coding = np.pad(self.ramps.coding, ((0, 0), (0, 1))).take(places, axis=1)

    @property
    def is_table(self) -> bool:
        """Whether its numbers get bins."""
        return self.scaling == "auto" and len(self.kinds) <= WIDEST_TABLE

    @property
    def owners(self) -> np.ndarray:
        """The column of each dense input."""
        return self._owners

    @property
    def coded_columns(self) -> np.ndarray:
        return self.ramps.columns[self.ramps.roles == VALUE]

    @property
    def block_sizes(self) -> list[int]:
        return list(map(len, self._blocks))

    def input_sources(self, old_sizes: list[int]) -> np.ndarray:
        """For ``reindex``: where today's inputs were when the blocks had those sizes."""
        starts = np.cumsum([0, *old_sizes])
        blocks = map(grown, old_sizes, self.block_sizes)
        return np.concatenate([b + s * (b >= 0) for b, s in zip(blocks, starts, strict=False)])

    def _shown(self, values: np.ndarray) -> np.ndarray:
        if not self._has_fences:
            return values
        return HOST.fenced(values, self.low_fences, self.high_fences)

    def encode(self, rows: Rows, encodings: np.ndarray | None = None) -> Inputs:
        """Stored rows come with their target ``encodings``, and others get today's."""
        upload, values = self.backend.upload, self._shown(rows.values)
        if not (len(self.sources) or self.vocabulary.n_slots):  # only numbers: nothing to look up
            no_encodings = np.empty((len(values), 0, len(HORIZONS)), np.float32)
            return Inputs(self.ramps.encode(upload(values)), None, no_encodings)
        slots, sparse = self.vocabulary.find(self.sources.keys(values), rows.words)
        if encodings is None:
            encodings = self.target_encoding.look_up(slots)
        dense = [self.ramps.encode(upload(values))]
        if len(self.wave_columns):
            dense.append(upload(calendar.waves(values.take(self.wave_columns, axis=1))))
        if len(self._blocks[-1]):
            dense.append(upload(encodings.reshape(len(encodings), -1)))
        x = self.backend.concatenate(dense, 1) if dense[1:] else dense[0]
        return Inputs(x, sparse if self.vocabulary.n_slots else None, encodings)

    def outline(self, values: np.ndarray) -> np.ndarray:
        """One float32 a column, to compare rows by: the scaled value, or for a category an
        arbitrary number of its own."""
        scaled = HOST.ramps(self._shown(values), self._columns, self._value_coding)
        if len(self._categories):
            spots = values[:, self._categories] % _N_SPOTS / _SPOT_SCALE
            scaled[:, self._categories] = np.fmax(spots, 0)
        return scaled

    def typical_row(self) -> np.ndarray:
        """Each number at its centre, and each category as one that was never seen."""
        row = np.where(self.kinds == CATEGORY, -1.0, self._value_coding[CENTRE])
        return np.where(np.isin(np.arange(len(row)), self.wave_columns), np.nan, row)

    def adopt(self, kinds: np.ndarray) -> None:
        """Add the inputs that columns of these kinds call for."""
        columns = np.arange(len(kinds))
        unscaled = columns[(kinds == CATEGORY) & (self.kinds != CATEGORY)]
        lacking = columns[self.ramps.places(VALUE, columns) == len(self.ramps)]
        self.ramps = self.ramps.with_coding(VALUE, np.union1d(unscaled, lacking), 0, 0, 0, 0, 0)
        self.ramps.rebuild()
        self.kinds = kinds
        self.sources.add(columns[kinds == CATEGORY], keys.NAME)
        if self.scaling == "auto":
            times = np.setdiff1d(columns[kinds == TIME], self.wave_columns)
            self.wave_columns = np.append(self.wave_columns, times)
            for part in range(calendar.N_PARTS):
                self.sources.add(times, keys.CALENDAR + part)
        self.rebuild()

    def _numbers(self) -> np.ndarray:
        is_number = (self.kinds == NO_KIND) | (self.kinds == NUMBER)
        return np.flatnonzero(is_number | ((self.kinds == TIME) & (self.scaling != "auto")))

    def widen_range(self, values: np.ndarray) -> None:
        """Under the paper's scaling every row counts, and not only a sample."""
        if self.unit_range is not None:
            self.unit_range.widen(values)

    def freeze(self, keep_rows: bool) -> None:
        self.unit_range = None
        if not keep_rows:
            self.ramps = self.ramps.rounded()

    def refit(self, sample: np.ndarray, leaking: Sequence[int] = ()) -> Recoding | None:
        """Code the numbers by a ``sample`` of the latest rows, and hide the ``leaking`` columns.

        Says how weights must follow, unless the coding is the paper's, under which they do not.
        """
        old, numbers = self.ramps, self._numbers()
        if self.unit_range is not None:
            self.ramps = self.unit_range.coded(old, numbers)
        else:
            found = Quantiles(sample)
            fences = np.full((2, len(self.kinds)), np.nan)
            fences[:, numbers] = found.placeholders()[:, numbers]
            fences[0, list(leaking)] = np.inf
            self.low_fences, self.high_fences = fences
            self._has_fences = not np.isnan(fences).all()
            if self._has_fences:
                found = Quantiles(sample := self._shown(sample))
            self.ramps = by_quantiles(old, sample, found, numbers, _N_BINS * self.is_table)
            repeats = found.n_present >= np.maximum(2 * found.n_distinct, _FEWEST_TO_REPEAT)
            repeats &= (
                found.n_distinct > _N_BINS
            ) & self.is_table  # fewer each get a ramp of their own
            self.sources.add(numbers[repeats[numbers]], keys.NUMBER)
        self.ramps.rebuild()
        self.rebuild()
        return (
            None
            if self.unit_range
            else self.ramps.recoding(old, sample[:: 1 + len(sample) // _RECODED_ROWS], HOST)
        )

    def count(self, rows: Rows, limit: int) -> tuple[np.ndarray, np.ndarray]:
        """Count the rows' keys and words. Gives the slots with a new owner, and the rows' slots."""
        matrix = self.sources.keys(self._shown(rows.values))
        is_doubtful = self.sources.reads == keys.NUMBER
        if rows.words is not None:
            is_doubtful |= np.isin(self.sources.columns, rows.words.keys & COLUMN_MASK)
        needed = np.where(is_doubtful, _DOUBTFUL_COUNT, 1)
        counted, counts = matrix.ravel(), needed[None].repeat(len(rows), axis=0).ravel()
        if rows.words is not None:
            counted = np.concatenate([counted, rows.words.keys])
            counts = np.pad(counts, (0, len(rows.words.keys)), constant_values=1)
        new = self.vocabulary.count(counted, counts, limit) if len(counted) else counted
        return new.astype(np.int64), self.vocabulary.find(matrix, None)[0]
