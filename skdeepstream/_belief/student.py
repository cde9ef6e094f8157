"""A memory together with its coder, and the queued rows that it has yet to learn."""

from dataclasses import dataclass

import numpy as np

from .._state.axes import NEW, grown, places_in, reindex
from .._state.parts import Part, shallow_copy
from .._stream.examples import RowTable
from .coder import Coder
from .memory import Lesson, Memory, Prediction
from .rearrangement import Rearrangement
from .settings import Settings

_LIGHT = 0.1  # a row with less than this share of its class's usual weight is no test
_ROWS_TO_PRACTISE = 10  # misses on a class with fewer rows than this are no sign of drift
# A class with less than this fraction of an equal share is never restarted after a drift, because
# it has too few rows for the trial to show whether that did harm.
_RARE = 0.05
_FIRST_ROWS = 200  # a class that appears within this many rows after a drift is learned afresh
# The fewest rows that a Gaussian and a category need, to stay in a snapshot without rows.
_FEWEST_IN_GAUSSIAN, _FEWEST_IN_CATEGORY = 3, 5


@dataclass
class WaitingRows(RowTable, kind="waiting_rows"):
    """Labelled rows, with what a memory predicted for them."""

    values: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    is_new: np.ndarray  # False for a row that an earlier pass of fit has taught
    guesses: np.ndarray  # -1 for none
    evidence: np.ndarray

    axes = {
        "values": ("row", "column"),
        "evidence": ("row", None, "class"),
        **dict.fromkeys(("labels", "weights", "is_new", "guesses"), ("row",)),
    }
    blanks = {"values": np.nan}

    def reindexed(self, axis: str, sources: np.ndarray) -> bool:
        if axis == "class":
            self.labels = places_in(sources, self.labels)
            self.guesses = np.where(self.guesses < 0, -1, places_in(sources, self.guesses))
        return False


class Student(Part, kind="student"):
    axes = dict.fromkeys(("class_rows", "waiting_rows", "usual_weights", "doubted"), ("class",))

    def __init__(self, memory: Memory, coder: Coder) -> None:
        self.backend, self.memory, self.coder = memory.backend, memory, coder
        self.waiting: list[WaitingRows] = []
        self.waiting_rows = np.zeros(0, np.int64)
        self.class_rows = np.zeros(0, np.int64)  # learned so far; for a rival, since the drift
        self.usual_weights = np.zeros(0)  # 0 for a class that it does not know
        self.doubted = np.zeros(0, bool)  # learned before the drift, and not seen since
        # The layout of codes that the memory was built for.
        self.n_columns, self.code_names = coder.n_features, coder.categories.names

    def rebuild(self) -> None:
        with np.errstate(all="ignore"):  # a saved model is opened outside the backend's scope
            self.memory.prepare(self.coder)

    def reindexed(self, axis: str, sources: np.ndarray) -> bool:
        return self._follow_codes()

    def _follow_codes(self) -> bool:
        """Rearrange the memory for the coder's current codes. Returns whether they had changed."""
        n_columns, names = self.coder.n_features, self.coder.categories.names
        if n_columns == self.n_columns and np.array_equal(names, self.code_names):
            return False
        self.memory.rearrange(Rearrangement(self.n_columns, self.code_names, self.coder))
        self.n_columns, self.code_names = n_columns, names
        return True

    @property
    def known(self) -> np.ndarray:
        return self.usual_weights > 0

    def predict(self, X: np.ndarray, settings: Settings) -> Prediction:
        n_classes = len(self.class_rows)
        if self.known.any():
            return self.memory.predict(X, self.coder, n_classes, settings)
        shapes = (len(X), n_classes), len(X), (len(X), self.memory.n_kinds, n_classes)
        return Prediction(*(np.zeros(shape, np.float32) for shape in shapes))

    def is_test(self, labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Mark the rows that test the memory fairly: of a known class, and of ordinary weight."""
        usual = self.usual_weights[labels]
        return (usual > 0) & (weights > _LIGHT * usual)

    def is_practised(self, labels: np.ndarray) -> np.ndarray:
        """Mark the rows whose class it has learned well enough to be expected to recognise."""
        return ((self.class_rows >= _ROWS_TO_PRACTISE) | self.doubted)[labels]

    def hold(self, rows: WaitingRows) -> None:
        self.waiting = [*self.waiting, rows]
        counts = np.bincount(rows.labels, minlength=len(self.class_rows))
        self.waiting_rows = self.waiting_rows + counts

    def release(self) -> WaitingRows:
        """Empty the queue, which must not be empty already, and return its rows."""
        rows = WaitingRows.joined(self.waiting)
        self.waiting, self.waiting_rows = [], np.zeros_like(self.waiting_rows)
        return rows

    def learn(self, rows: WaitingRows, settings: Settings, rng: np.random.Generator) -> None:
        labels, n_classes = rows.labels, len(self.class_rows)
        counts = np.bincount(labels, minlength=n_classes)
        is_early = self.doubted & (counts > 0) & (self.class_rows.sum() < _FIRST_ROWS)
        # A class that returns later is learned anew only if it is no longer recognised.
        misses = np.bincount(labels[rows.guesses != labels], minlength=n_classes)
        is_outdated = is_early | (self.doubted & (2 * misses > counts))
        is_test = self.is_test(labels, rows.weights) & rows.is_new
        is_test &= (rows.guesses >= 0) & ~is_outdated[labels]
        sources = np.where(self.known & ~is_outdated, np.arange(n_classes), NEW)
        sources = self.memory.relabel(labels[is_test], rows.guesses[is_test], sources)

        X = self.backend.upload(rows.values)
        old = self.coder.without(np.flatnonzero(is_early).tolist())
        self.coder, moved = old.observed(X, labels, settings.horizon, rng).refitted()
        if self.known.any() and self.backend.download(moved):
            self.memory.recode(old.before(self.coder), self.coder)

        n_old = np.clip(self.class_rows, self.known, settings.horizon)
        totals = n_old * self.usual_weights + np.bincount(labels, rows.weights, n_classes)
        self.usual_weights = totals / np.maximum(n_old + counts, 1)
        self.class_rows, self.doubted = self.class_rows + counts, self.doubted & (counts == 0)
        is_new = rows.is_new | (sources == NEW)[labels]
        self._count_categories(rows, is_new, sources, settings)
        codes = self.coder.encode(X)
        lesson = Lesson(
            rows.values,
            codes,
            labels,
            rows.weights,
            is_new,
            is_test,
            rows.evidence,
            self.usual_weights,
            sources,
        )
        self.memory.learn(lesson, self.coder, settings, rng)
        self.rebuild()

    def _count_categories(
        self, rows: WaitingRows, is_new: np.ndarray, sources: np.ndarray, settings: Settings
    ) -> None:
        categories = self.coder.categories
        if (sources != np.arange(len(sources)))[self.known].any():
            reindex(categories, "class", sources)
        if self.coder.n_bins > 1:  # one step is the paper's coding, which only scales
            categories.note_gaps(rows.values)
        weights = is_new * rows.weights / self.usual_weights[rows.labels]
        categories.count(rows.values, rows.labels, weights, settings)
        self._follow_codes()

    def restarted(self, latest: WaitingRows) -> "Student | None":
        """A copy that learns each class afresh when it next comes; None if the memory declines."""
        new = shallow_copy(self)
        if not new.memory.restart(latest.labels, latest.guesses != latest.labels):
            return None
        new.release()
        is_common = self.class_rows >= _RARE * self.class_rows.sum() / self.known.sum()
        new.doubted = self.doubted | (self.known & is_common)
        new.class_rows = np.zeros_like(self.class_rows)
        return new

    def settle(self) -> None:
        """Stop doubting the classes that were learned before the drift and have not come since."""
        self.doubted = np.zeros_like(self.doubted)

    def forget(self, kept: np.ndarray, settings: Settings, rng: np.random.Generator) -> None:
        """Erase the traces of all but the ``kept`` classes that ``reindex`` would not erase."""
        if self.waiting:
            rows = self.release()
            if (staying := np.isin(rows.labels, kept)).any():
                self.hold(rows[staying])
        if not self.known[kept].any():
            self._clear()
            return
        self.coder = self.coder.of_classes(kept)
        self.memory.forget(kept, settings, rng)
        self.memory.round_knots(self.coder)

    def freeze(self, keep_rows: bool) -> None:
        self.waiting = []
        if not keep_rows and self.known.any():
            self._drop_rare()
        self.coder = self.coder.frozen(keep_rows)
        self.memory.freeze()

    def _drop_rare(self) -> None:
        """Erase whatever represents so few rows that it could reveal them."""
        is_kept = self.known
        is_kept[self.memory.drop_rare(_FEWEST_IN_GAUSSIAN)] = False
        has_few_rows = self.class_rows.sum() < _FEWEST_IN_GAUSSIAN and not self.doubted.any()
        if has_few_rows or not is_kept.any():
            self._clear()
            return
        self.usual_weights = self.usual_weights * is_kept
        self.memory.round_knots(self.coder)
        reindex(self.coder.categories, "class", np.where(is_kept, np.arange(len(is_kept)), NEW))
        self.coder.categories.drop_rare(_FEWEST_IN_CATEGORY)
        self._follow_codes()

    def _clear(self) -> None:
        """Forget everything except the columns' kinds and the queued rows."""
        old = self.coder
        coder = Coder(self.backend, old.n_features, old.n_bins, old.sketch_size)
        coder.categories.columns = old.categories.columns
        coder.categories.time_columns = old.categories.time_columns
        blank = Student(type(self.memory)(self.backend), coder)
        reindex(blank, "class", grown(0, len(self.class_rows)))
        vars(self).update(vars(blank), waiting=self.waiting, waiting_rows=self.waiting_rows)
