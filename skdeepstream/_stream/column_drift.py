"""Finding the columns whose values have changed in distribution."""

import math

import numpy as np

from .._data.rows import CATEGORY, TIME
from .._state.axes import places_in, reindex
from .._state.parts import Part, altered

# A change fills a whole block within 500 rows, even if some of them wait.
BLOCK_ROWS = 224
_SHORTEST_BLOCK = 32
_NAMED_ROWS = 9 * BLOCK_ROWS  # for which a column stays named
_FADING = 0.95  # of the baseline, at each block
_EDGES_EVERY = 4  # blocks: a column that starts afresh waits so long at most
_LEVELS, _DISTINCT_LEVELS = np.linspace(0, 1, 7), np.array([0.25, 0.5, 0.75])
_N_EDGES = len(_LEVELS) + len(_DISTINCT_LEVELS)
_FAR = 3  # times the range, beyond it
_SURPRISE = 8.0  # a test errs less than once in e**8 blocks, for all the columns together
# A column that always wanders must do so many times more than it usually does.
_UNUSUAL, _USUAL_PACE = 4.0, 0.15
_LAG, _ONE_WAY = 16, 4  # over so many rows, a clock moves so many times more often in one direction
_BUCKETS, _REMEMBERED, _JUST_NEW = 4096, 100, 255  # of a column's categories; blocks; a mark

# The four tests, each on counts in cells of its own: the values, in and between the edges; and
# the share that is missing, that repeats the row before, and that is far out or a new category.
_VALUES, _MISSING, _REPEATS, _STRANGERS = range(4)
_TEST_OF_CELL = np.array([_VALUES] * (2 * _N_EDGES + 1) + [_MISSING, _REPEATS, _STRANGERS] * 2)
_N_STRANGERS, _N_FAMILIAR = -4, -1  # cells
_CELLS_OF_TEST = (np.arange(4)[:, None] == _TEST_OF_CELL).astype(np.float64)


class ColumnDrift(Part, kind="column_drift"):
    """Compares each block of rows with the blocks before it, column by column, by G-tests.

    A column that fails is named for a while, and starts a new baseline.
    """

    axes = {
        "edges": (None, "column"),
        "waiting": ("pooled", "column"),
        **dict.fromkeys(("baseline", "usual", "moves"), (None, "column")),
        **dict.fromkeys(("has_edges", "named_for"), ("column",)),
        "categories": ("watched",),
        "lives": ("watched", None),
    }
    blanks = {"waiting": np.nan}

    def __init__(self, n_columns: int) -> None:
        self.waiting = np.zeros((0, n_columns), np.float32)
        self.n_blocks = 0
        self.edges = np.zeros((_N_EDGES, n_columns))
        self.baseline = np.zeros((len(_TEST_OF_CELL), n_columns))
        self.usual = np.zeros((4, n_columns))  # by which each test's G exceeds that of chance
        self.moves = np.zeros((2, n_columns))  # up and down
        self.has_edges = np.zeros(n_columns, bool)
        self.named_for = np.zeros(n_columns, np.int64)  # so many more rows
        self.categories = np.zeros(0, np.int64)  # columns
        # For how many blocks each of their buckets stays familiar.
        self.lives = np.zeros((0, _BUCKETS), np.uint8)

    def drifted(self) -> np.ndarray:
        return np.flatnonzero(self.named_for)

    def clocks(self, kinds: np.ndarray) -> np.ndarray:
        """Whether each column is a time, or moves one way as a counter does."""
        most, least = self.moves.max(axis=0), self.moves.min(axis=0)
        return ((most > _LAG) & (most > _ONE_WAY * least)) | (kinds == TIME)

    def frozen(self) -> "ColumnDrift":
        """With only the columns that it names."""
        return altered(ColumnDrift(0), named_for=self.named_for)

    def follow(self, values: np.ndarray, kinds: np.ndarray) -> None:
        rows = np.concatenate([self.waiting, values])
        n_taken = len(rows) - len(rows) % BLOCK_ROWS
        for start in range(0, n_taken, BLOCK_ROWS):
            self._take_block(rows[start : start + BLOCK_ROWS], kinds)
        self.waiting = rows[n_taken:].copy() if n_taken else rows

    def discard_rows(self, kinds: np.ndarray) -> None:
        """Take the rows in waiting as a short block, if they are enough for one."""
        if len(self.waiting) >= _SHORTEST_BLOCK:
            self._take_block(self.waiting, kinds)
        self.waiting = self.waiting[:0].copy()

    def _take_block(self, rows: np.ndarray, kinds: np.ndarray) -> None:
        block = np.ascontiguousarray(rows[:: row_step(len(kinds))].T, np.float64)  # a row a column
        later, earlier = block[:, _LAG:], block[:, :-_LAG]
        moves = np.stack([_count(later > earlier), _count(later < earlier)])
        self.moves = _FADING * self.moves + moves
        counts = self._counts(block, kinds) * self.has_edges
        changed = self._test(counts, self.clocks(kinds))
        self.named_for = np.where(changed, _NAMED_ROWS, np.maximum(self.named_for - len(rows), 0))
        self.baseline = (_FADING * self.baseline + counts) * ~changed
        self.has_edges = self.has_edges & ~changed
        if self.n_blocks % _EDGES_EVERY == 0:
            # This block is not counted: unlike later ones, it has a value on each edge.
            wants_edges = ~self.has_edges | np.isnan(self.edges[0])
            edges = self._edges(block)
            is_renewed = wants_edges & ~(self.has_edges & np.isnan(edges[0]))
            self.edges = np.where(is_renewed, edges, self.edges)
            self.baseline, self.has_edges = self.baseline * ~is_renewed, self.has_edges | is_renewed
        self.n_blocks += 1

    def _edges(self, block: np.ndarray) -> np.ndarray:
        """Quantiles of the values and, in case most are the same, of the distinct values."""
        ordered = np.sort(block, axis=1)  # NaN goes last
        last = np.maximum(_count(block == block).astype(np.int64) - 1, 0)
        places = (_LEVELS[:, None] * last).astype(np.int64)
        ranks = (ordered[:, 1:] > ordered[:, :-1]).cumsum(axis=1)
        wanted = _DISTINCT_LEVELS[:, None] * ranks[:, -1]
        among_distinct = (ranks >= wanted[..., None]).argmax(axis=2) + (wanted > 0)
        places = np.sort(np.concatenate([places, among_distinct]), axis=0)
        return ordered[np.arange(len(block)), places]

    def _counts(self, block: np.ndarray, kinds: np.ndarray) -> np.ndarray:
        edges, n_rows = self.edges[..., None], block.shape[1]
        present = block == block
        n_present = _count(present)
        running = np.zeros((2 * _N_EDGES + 2, len(block)))
        running[1:-1:2], running[2::2] = _count(block < edges), _count(block <= edges)
        running[-1] = n_present
        reach = _FAR * (edges[-1] - edges[0])
        n_strangers = _count((block < edges[0] - reach) | (block > edges[-1] + reach))
        categories = np.flatnonzero(kinds == CATEGORY)
        if len(categories):
            is_new = self._find_new(block[categories], categories)
            n_strangers[categories] = _count(is_new & present[categories])
        n_repeats = _count(block[:, 1:] == block[:, :-1])
        n_pairs = _count(present[:, 1:] & present[:, :-1])
        shares = np.stack([n_rows - n_present, n_repeats, n_strangers])
        others = np.stack([n_present, n_pairs - n_repeats, n_present - n_strangers])
        return np.concatenate([running[1:] - running[:-1], shares, others])

    def _find_new(self, codes: np.ndarray, categories: np.ndarray) -> np.ndarray:
        """Whether each category came first in this block or, since a change may fall at the very
        end of one, in the block before."""
        if len(categories) != len(self.categories):
            reindex(self, "watched", places_in(self.categories, categories))
            self.categories = categories
        met = np.arange(len(codes))[:, None], np.fmax(codes, 0).astype(np.int64) & (_BUCKETS - 1)
        before = self.lives[met]
        self.lives = np.clip(self.lives, 1, _REMEMBERED) - np.uint8(1)
        self.lives[met] = np.where(before == 0, _JUST_NEW, _REMEMBERED)
        return (before == 0) | (before == _JUST_NEW)

    def _test(self, counts: np.ndarray, is_clock: np.ndarray) -> np.ndarray:
        """Whether each column has changed. It also learns how far each usually does."""
        old = self.baseline
        totals = _mixing(_CELLS_OF_TEST @ counts, _CELLS_OF_TEST @ old)
        g = 2 * (_CELLS_OF_TEST @ _mixing(counts, old) - totals)
        g[_REPEATS] /= 2  # a rare value ends two repeats
        g[_STRANGERS] *= (  # they get fewer while a column's categories are being met
            counts[_N_STRANGERS] * old[_N_FAMILIAR] > old[_N_STRANGERS] * counts[_N_FAMILIAR]
        )
        g[_VALUES::_STRANGERS] *= ~is_clock
        freedom = np.maximum(_CELLS_OF_TEST @ (counts + old > 0.1) - 1, 1)
        # Laurent and Massart's bound on the tail of a chi-squared variable.
        surprise = _SURPRISE + math.log(len(is_clock))
        limit = 2 * np.sqrt(freedom * surprise) + 2 * surprise + _UNUSUAL * self.usual
        excess, was_tested = g - freedom, old.any(axis=0)
        step = _USUAL_PACE * (np.minimum(excess, limit) - self.usual)
        self.usual = np.maximum(self.usual + step * was_tested, 0)
        return (excess > limit).any(axis=0)


def row_step(n_columns: int) -> int:
    """Of wide rows, only one in so many is looked at."""
    return min(1 + n_columns // 400, 3)


def _count(marks: np.ndarray) -> np.ndarray:
    """Along the last axis. A block is short enough for bytes, which are summed fastest."""
    return marks.sum(axis=-1, dtype=np.uint8)


def _mixing(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """``a log a + b log b - (a + b) log(a + b)``."""
    both = a + b + 1e-30
    return a * np.log(a / both + 1e-300) + b * np.log(b / both + 1e-300)
