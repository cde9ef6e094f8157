"""A memory with the coder that it reads, and what it has been taught."""

from copy import copy
from dataclasses import dataclass

import numpy as np

from .._kernels import Array
from .._state.parts import Part
from .answers import Answers
from .coder import Coder
from .memory import Lesson, Memory
from .oddness import oddness
from .rearrangement import Rearrangement
from .settings import Settings
from .waiting import WaitingRows

_LIGHT = 0.1  # a row with less than this of its class's usual weight is no evidence of a change
_ROWS_TO_PRACTISE = 10  # until then, misses on a class are no sign of drift
_RARE = 0.05  # of an equal share; a trial would not show that such a class had been lost
_FIRST_ROWS = 200  # a class that comes this soon after a drift is taken to be part of it
_CROWD = 3  # rows; a Gaussian of fewer gives each of them away


@dataclass
class Exam:
    """How a student fared on rows. ``coder`` has seen them, if they are about to be taught."""

    rows: WaitingRows
    coder: Coder | None
    answers: Answers | None  # None if the student knew nothing
    report: Array  # the guesses, the summed reconstruction error, and whether the knots moved

    @property
    def guesses(self) -> np.ndarray:
        return self.report[:-2].astype(np.int64)


class Student(Part, kind="student"):
    """Its methods give new students, so that undoing a lesson is free."""

    def __init__(self, memory: Memory, coder: Coder) -> None:
        self.backend, self.memory, self.coder = memory.backend, memory, coder
        self.n_waiting = 0  # how many of the latest rows it has yet to learn
        self.answers: Answers | None = None  # to the first of those, so that a lesson stalls less
        # By class number:
        self.class_rows = np.zeros(0, np.int64)  # taught, since the drift if it began at one
        self.usual_weights = np.zeros(0)  # 0 for a class that it does not know
        self.doubted = np.zeros(0, bool)  # known from before the drift, and not seen since

    def rebuild(self) -> None:
        with np.errstate(all="ignore"):  # a saved model is opened outside the backend's scope
            self.memory.prepare(self.coder)

    @property
    def known(self) -> np.ndarray:
        return self.usual_weights > 0

    def awaiting(self, n_more: int, n_classes: int) -> "Student":
        new = copy(self)
        new.n_waiting += n_more
        if n_more < 0 or n_classes > len(self.class_rows):
            new.answers = None
        if n_classes > len(self.class_rows):
            room = (0, n_classes - len(self.class_rows))
            new.class_rows, new.doubted = np.pad(self.class_rows, room), np.pad(self.doubted, room)
            new.usual_weights = np.pad(self.usual_weights, room)
        return new

    def typed(self, kinds: np.ndarray) -> "Student":
        categories = self.coder.categories.typed(kinds)
        if categories is self.coder.categories:
            return self
        new = copy(self)
        new.coder = self.coder.with_categories(categories)
        return new

    def widened(self, n_more: int) -> "Student":
        new = copy(self)
        new.coder = self.coder.widened(n_more)
        new.memory = copy(self.memory.rearranged(Rearrangement(self.coder, new.coder)))
        new.rebuild()
        return new

    def of_classes(
        self, kept: np.ndarray, settings: Settings, rng: np.random.Generator
    ) -> "Student":
        """A student of these classes alone, numbered anew."""
        if not self.known[kept].any():
            return self._blank(len(kept))
        new = copy(self)
        new.class_rows, new.usual_weights = self.class_rows[kept], self.usual_weights[kept]
        new.doubted, new.coder, new.answers = self.doubted[kept], self.coder.of_classes(kept), None
        new.memory = self.memory.of_classes(kept, settings, rng)
        new._follow_categories(self.coder)
        return new

    def frozen(self, keep_rows: bool) -> "Student":
        """A student that only predicts. It shares this one's arrays, which never change."""
        new = copy(self)
        new.coder, new.n_waiting, new.answers = self.coder.frozen(keep_rows), 0, None
        if keep_rows:
            return new
        if self.known.any() and self.class_rows.sum() + _CROWD * self.doubted.sum() >= _CROWD:
            new.memory, left_out = self.memory.of_crowds(_CROWD)
            sources = np.arange(len(self.class_rows))
            sources[left_out] = -1
            new.usual_weights = self.usual_weights * (sources >= 0)
            if new.known.any():
                new.coder.categories = self.coder.categories.of_classes(sources)
                new._follow_categories(self.coder)
                return new
        return self._blank(len(self.class_rows))

    def _follow_categories(self, old: Coder) -> None:
        """For a new student, whose coder may have lost some of the ``old`` one's."""
        if len(self.coder.categories.coded) < len(old.categories.coded):
            self.memory = self.memory.rearranged(Rearrangement(old, self.coder))
        self.rebuild()

    def _blank(self, n_classes: int) -> "Student":
        old = self.coder
        coder = Coder(self.backend, old.n_features, old.n_bins, old.sketch_size)
        coder.categories = old.categories.blank()
        return Student(type(self.memory)(self.backend), coder).awaiting(0, n_classes)

    def restarted(self, labels: np.ndarray, wrong: np.ndarray) -> "Student | None":
        """A twin that learns each class anew when it next comes, if these misses call for one."""
        memory = self.memory.restarted(labels, wrong)
        if memory is None:
            return None
        new = copy(self)
        common = self.class_rows >= _RARE * self.class_rows.sum() / self.known.sum()
        new.memory, new.doubted, new.n_waiting = memory, self.doubted | (self.known & common), 0
        new.class_rows, new.answers = np.zeros_like(self.class_rows), None
        return new

    def settled(self) -> "Student":
        """This student, trusting whatever it still knows from before the drift."""
        new = copy(self)
        new.doubted = np.zeros_like(self.doubted)
        return new

    def tested(self, rows: WaitingRows) -> np.ndarray:
        """The rows whose misses mean something. A class's first rows cannot be predicted."""
        usual = self.usual_weights[rows.labels]
        return rows.fresh & (usual > 0) & (rows.weights > _LIGHT * usual)

    def practised(self, labels: np.ndarray) -> np.ndarray:
        """The rows of classes that it ought to recognise."""
        return ((self.class_rows >= _ROWS_TO_PRACTISE) | self.doubted)[labels]

    def predict(self, X: Array, settings: Settings) -> tuple[Array, Array]:
        """See ``Memory.predict``. Forgetting may have left it with no class that it knows."""
        xp, n_classes = self.backend.xp, len(self.class_rows)
        if self.known.any():
            return self.memory.predict(X, self.coder, n_classes, settings)
        return xp.full((len(X), n_classes), 1 / n_classes, np.float32), xp.zeros(len(X), np.float32)

    def first_oddness(self, X: Array, settings: Settings, rng: np.random.Generator) -> Array:
        """It has just learned a class's first rows. That of a third of them, as if it had not."""
        n_tried = len(X) // 3
        errors = self.memory.first_errors(X, n_tried, self.coder, settings, rng)
        return oddness(errors, X[-n_tried:], self.coder)

    def examined(
        self, rows: WaitingRows, settings: Settings, rng: np.random.Generator | None
    ) -> Exam:
        """An exam whose report is still on the device. With ``rng``, it prepares for a lesson."""
        xp, X = self.backend.xp, rows.X
        coder, moved = (None, xp.zeros(1)) if rng is None else self._coder(rows, settings, rng)
        if self.known.any():
            answers = self._answers(X, settings)
            guesses, loss = answers.guesses, answers.errors.sum()
        else:
            assert coder is not None
            # With no network yet, the best reconstruction is the mean.
            guesses, loss = xp.full(len(X), -1), coder.encode(X).var(axis=0).sum() * len(X)
            answers = None
        parts = [part.astype(xp.float64).reshape(-1) for part in (guesses, loss, moved)]
        return Exam(rows, coder, answers, xp.concatenate(parts))

    def _answers(self, X: Array, settings: Settings) -> Answers:
        """To the latest rows. If they are all that wait, it has answered the first already."""
        earlier = self.answers if len(X) == self.n_waiting > len(self.answers or ()) else None
        probabilities, errors, evidence = self.memory.examine(
            X[len(earlier or ()) :], self.coder, len(self.class_rows), settings
        )
        return Answers(self.backend, probabilities.argmax(axis=1), errors, evidence).after(earlier)

    def noted(self, exam: Exam) -> "Student":
        """This student, keeping the answers of an exam that no lesson follows."""
        if not exam.answers or len(self.answers or ()) + len(exam.answers) != self.n_waiting:
            return self
        new = copy(self)
        new.answers = exam.answers.after(self.answers)
        return new

    def unexamined(self, rows: WaitingRows, settings: Settings, rng: np.random.Generator) -> Exam:
        """In place of an exam, which would be a wait: no guess, and knots that may have moved."""
        report = np.concatenate([np.full(len(rows), -1.0), [0, 1]])
        return Exam(rows, self._coder(rows, settings, rng)[0], None, report)

    def _coder(
        self, rows: WaitingRows, settings: Settings, rng: np.random.Generator
    ) -> tuple[Coder, Array]:
        coder = self.coder.without(np.flatnonzero(self._early(rows.labels)).tolist())
        return coder.observed(rows.X, rows.labels, settings.horizon, rng).refitted()

    def _early(self, labels: np.ndarray) -> np.ndarray:
        """The doubted classes among ``labels``, if the drift is recent."""
        present = np.bincount(labels, minlength=len(self.doubted)) > 0
        return self.doubted & present & (self.class_rows.sum() < _FIRST_ROWS)

    def taught(self, exam: Exam, settings: Settings, rng: np.random.Generator) -> "Student":
        """This student after the rows of an exam whose report has come to the host."""
        rows, coder, n_classes = exam.rows, exam.coder, len(self.class_rows)
        assert coder is not None
        labels, guesses = rows.labels, exam.guesses
        counts = np.bincount(labels, minlength=n_classes)
        # A class that returns later is learned anew only if it is no longer recognised.
        missed = 2 * np.bincount(labels[guesses != labels], minlength=n_classes) > counts
        outdated = self._early(labels) | (self.doubted & missed)
        new = copy(self)
        new.class_rows, new.doubted = self.class_rows + counts, self.doubted & (counts == 0)
        n_old = np.clip(self.class_rows, self.known, settings.horizon)
        totals = n_old * self.usual_weights + np.bincount(labels, rows.weights, n_classes)
        new.usual_weights = totals / np.maximum(n_old + counts, 1)
        tested = self.tested(rows) & (guesses >= 0) & ~outdated[labels]
        memory = self.memory
        if exam.report[-1] and self.known.any():
            memory = memory.recoded(self.coder.before(coder), coder)
        if coder.categories.in_use:
            sources = self._sources(labels[tested], guesses[tested], outdated)
            counted = rows.fresh | (sources < 0)[labels]
            weights = counted * rows.weights / new.usual_weights[labels]
            categories = coder.categories.of_classes(sources)
            X = self.backend.download(rows.X)
            coder = coder.with_categories(categories.counted(X, labels, weights, settings))
            if not np.array_equal(coder.categories.names, self.coder.categories.names):
                memory = memory.rearranged(Rearrangement(self.coder, coder))
        lesson = Lesson(
            codes=coder.encode(rows.X),
            labels=labels,
            weights=rows.weights,
            usual_weights=new.usual_weights,
            fresh=rows.fresh,
            tested=tested,
            guesses=guesses,
            evidence=exam.answers.evidence if exam.answers else None,
            outdated=outdated,
        )
        new.memory, new.coder = memory.learned(lesson, coder, settings, rng), coder
        new.n_waiting, new.answers = 0, None
        new.rebuild()
        return new

    def _sources(self, labels: np.ndarray, guesses: np.ndarray, outdated: np.ndarray) -> np.ndarray:
        """The class whose past each class has after this lesson; -1 if it starts anew."""
        old_labels = self.memory.old_labels(labels, guesses, len(outdated))
        sources = np.where(self.known, np.arange(len(outdated)), -1)
        sources[list(old_labels.values())] = -1
        sources[list(old_labels)] = list(old_labels.values())
        return np.where(outdated, -1, sources)
