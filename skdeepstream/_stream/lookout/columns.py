"""Finding the columns whose values have changed in distribution."""

import math

import numpy as np

from ..._data.rows import CATEGORY, TIME
from ..._kernels import Array, Backend
from ..._state.parts import Part

# A change fills a whole block within 500 rows, even if some of them wait.
BLOCK_ROWS = 224
_NAMED_BLOCKS = 9  # for which a column stays named: about 2,000 rows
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
_STATISTICS = ("edges", "baseline", "usual", "moves", "has_edges", "named_for")


class ColumnWatch(Part, kind="column_watch"):
    """Compares each block of rows with the blocks before it, column by column, by G-tests.

    A column that fails is named for a while, and starts a new baseline. Arrays are only replaced.
    """

    on_device = (*_STATISTICS, "waiting", "lives")

    def __init__(self, backend: Backend, n_columns: int) -> None:
        xp = backend.xp
        self.backend = backend
        self.waiting: list[Array] = []
        self.n_waiting = self.n_blocks = 0
        self.edges = xp.zeros((_N_EDGES, n_columns))
        self.baseline = xp.zeros((len(_TEST_OF_CELL), n_columns))
        self.usual = xp.zeros((4, n_columns))  # by which each test's G exceeds that of chance
        self.moves = xp.zeros((2, n_columns))  # up and down
        self.has_edges = xp.zeros(n_columns, bool)
        self.named_for = xp.zeros(n_columns, np.int64)  # so many more blocks
        self.categories = np.zeros(0, np.int64)
        self.lives = xp.zeros(0, np.uint8)  # for how long each of their buckets stays familiar

    def drifted(self) -> np.ndarray:
        return np.flatnonzero(self.backend.download(self.named_for))

    def clocks(self, kinds: np.ndarray) -> Array:
        """Whether each column is a time, or moves one way as a counter does."""
        most, least = self.moves.max(axis=0), self.moves.min(axis=0)
        return ((most > _LAG) & (most > _ONE_WAY * least)) | self.backend.upload(kinds == TIME)

    def add_columns(self, n_more: int) -> None:
        xp, fresh = self.backend.xp, ColumnWatch(self.backend, n_more)
        for name in _STATISTICS:
            both = [getattr(self, name), getattr(fresh, name)]
            setattr(self, name, xp.concatenate(both, axis=both[0].ndim - 1))
        self.waiting = [with_blank_columns(rows, n_more, xp) for rows in self.waiting]

    def follow(self, values: Array, kinds: np.ndarray) -> None:
        """Take the stream's next rows, which it may keep."""
        self.waiting, self.n_waiting = [*self.waiting, values], self.n_waiting + len(values)
        if self.n_waiting < BLOCK_ROWS:
            return
        xp = self.backend.xp
        rows, step = xp.concatenate(self.waiting), row_step(len(kinds))
        for stop in range(BLOCK_ROWS, len(rows) + 1, BLOCK_ROWS):
            block = rows[stop - BLOCK_ROWS : stop : step].T
            self._take_block(xp.ascontiguousarray(block).astype(np.float64, copy=False), kinds)
        self.waiting, self.n_waiting = [rows[stop:].copy()], len(rows) - stop

    def _take_block(self, block: Array, kinds: np.ndarray) -> None:
        """``block`` has a row for each column."""
        xp, later, earlier = self.backend.xp, block[:, _LAG:], block[:, :-_LAG]
        moves = xp.stack([_count(later > earlier), _count(later < earlier)])
        self.moves = _FADING * self.moves + moves
        counts = self._counts(block, kinds) * self.has_edges
        changed = self._test(counts, self.clocks(kinds))
        self.named_for = xp.where(changed, _NAMED_BLOCKS, xp.maximum(self.named_for - 1, 0))
        self.baseline = (_FADING * self.baseline + counts) * ~changed
        self.has_edges = self.has_edges & ~changed
        if self.n_blocks % _EDGES_EVERY == 0:
            # This block is not counted: unlike later ones, it has a value on each edge.
            wants_edges = ~self.has_edges | xp.isnan(self.edges[0])
            edges = self._edges(block)
            is_renewed = wants_edges & ~(self.has_edges & xp.isnan(edges[0]))
            self.edges = xp.where(is_renewed, edges, self.edges)
            self.baseline, self.has_edges = self.baseline * ~is_renewed, self.has_edges | is_renewed
        self.n_blocks += 1

    def _edges(self, block: Array) -> Array:
        """Quantiles of the values and, in case most are the same, of the distinct values."""
        xp, upload = self.backend.xp, self.backend.upload
        ordered = xp.sort(block, axis=1)  # NaN goes last
        last = xp.maximum(_count(block == block).astype(np.int64) - 1, 0)
        places = (upload(_LEVELS[:, None]) * last).astype(np.int64)
        ranks = (ordered[:, 1:] > ordered[:, :-1]).cumsum(axis=1)
        wanted = upload(_DISTINCT_LEVELS[:, None]) * ranks[:, -1]
        among_distinct = (ranks >= wanted[..., None]).argmax(axis=2) + (wanted > 0)
        places = xp.sort(xp.concatenate([places, among_distinct]), axis=0)
        return ordered[xp.arange(len(block)), places]

    def _counts(self, block: Array, kinds: np.ndarray) -> Array:
        xp, edges, n_rows = self.backend.xp, self.edges[..., None], block.shape[1]
        present = block == block
        n_present = _count(present)
        running = xp.zeros((2 * _N_EDGES + 2, len(block)))
        running[1:-1:2], running[2::2] = _count(block < edges), _count(block <= edges)
        running[-1] = n_present
        reach = _FAR * (edges[-1] - edges[0])
        n_strangers = _count((block < edges[0] - reach) | (block > edges[-1] + reach))
        categories = np.flatnonzero(kinds == CATEGORY)
        if len(categories):
            places = self.backend.upload(categories)
            is_new = self._find_new(block.take(places, axis=0), categories)
            n_strangers[places] = _count(is_new & present.take(places, axis=0))
        n_repeats = _count(block[:, 1:] == block[:, :-1])
        n_pairs = _count(present[:, 1:] & present[:, :-1])
        shares = xp.stack([n_rows - n_present, n_repeats, n_strangers])
        others = xp.stack([n_present, n_pairs - n_repeats, n_present - n_strangers])
        return xp.concatenate([running[1:] - running[:-1], shares, others])

    def _find_new(self, codes: Array, categories: np.ndarray) -> Array:
        """Whether each category came first in this block or, since a change may fall at the very
        end of one, in the block before."""
        xp = self.backend.xp
        if len(categories) != len(self.categories):
            lives = xp.zeros((len(categories), _BUCKETS), np.uint8)
            places = self.backend.upload(categories.searchsorted(self.categories))
            lives[places] = self.lives.reshape(len(self.categories), _BUCKETS)
            self.lives, self.categories = lives.ravel(), categories
        buckets = xp.fmax(codes, 0).astype(np.int64) & (_BUCKETS - 1)
        buckets += _BUCKETS * xp.arange(len(codes))[:, None]
        before, n_buckets = self.lives.take(buckets), len(self.lives)
        # Threads must not write to one place, so each repeat gets a spare place of its own.
        met, spare = xp.sort(buckets.ravel()), n_buckets + xp.arange(buckets.size - 1)
        met[1:] = xp.where(met[1:] == met[:-1], spare, met[1:])
        lives = xp.concatenate([self.lives, xp.zeros(len(spare), np.uint8)])
        renewed = xp.where(lives.take(met) == 0, _JUST_NEW, _REMEMBERED).astype(np.uint8)
        lives = xp.clip(lives, 1, _REMEMBERED) - np.uint8(1)
        lives[met] = renewed
        self.lives = lives[:n_buckets]
        return (before == 0) | (before == _JUST_NEW)

    def _test(self, counts: Array, is_clock: Array) -> Array:
        """Whether each column has changed. It also learns how far each usually does."""
        xp, matmul, old = self.backend.xp, self.backend.matmul, self.baseline
        by_test = self.backend.upload((np.arange(4)[:, None] == _TEST_OF_CELL).astype(np.float64))
        totals = _mixing(matmul(by_test, counts), matmul(by_test, old), xp)
        g = 2 * (matmul(by_test, _mixing(counts, old, xp)) - totals)
        g[_REPEATS] /= 2  # a rare value ends two repeats
        g[_STRANGERS] *= (  # they get fewer while a column's categories are being met
            counts[_N_STRANGERS] * old[_N_FAMILIAR] > old[_N_STRANGERS] * counts[_N_FAMILIAR]
        )
        g[_VALUES::_STRANGERS] *= ~is_clock
        freedom = xp.maximum(matmul(by_test, (counts + old > 0.1).astype(np.float64)) - 1, 1)
        # Laurent and Massart's bound on the tail of a chi-squared variable.
        surprise = _SURPRISE + math.log(len(is_clock))
        limit = 2 * xp.sqrt(freedom * surprise) + 2 * surprise + _UNUSUAL * self.usual
        excess, was_tested = g - freedom, old.any(axis=0)
        step = _USUAL_PACE * (xp.minimum(excess, limit) - self.usual)
        self.usual = xp.maximum(self.usual + step * was_tested, 0)
        return (excess > limit).any(axis=0)


def row_step(n_columns: int) -> int:
    """Of wide rows, only one in so many is looked at."""
    return min(1 + n_columns // 400, 3)


def with_blank_columns(rows: Array, n_more: int, xp: Array) -> Array:
    return xp.concatenate([rows, xp.full((len(rows), n_more), np.nan, rows.dtype)], axis=1)


def _count(marks: Array) -> Array:
    """Along the last axis. A block is short enough for bytes, which are summed fastest."""
    return marks.sum(axis=marks.ndim - 1, dtype=np.uint8)


def _mixing(a: Array, b: Array, xp: Array) -> Array:
    """``a log a + b log b - (a + b) log(a + b)``."""
    both = a + b + 1e-30
    return a * xp.log(a / both + 1e-300) + b * xp.log(b / both + 1e-300)
