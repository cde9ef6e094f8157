"""The Adaptive DBN's loop: gather rows, test the memory on them, teach it, discard them."""

from copy import copy

import numpy as np

from .._data.rows import Rows
from .._kernels import Array
from .._state.parts import Part as Learner
from .._state.parts import new_generator
from .._state.rollback import rolled_back_on_failure
from .._stream.drift import DriftTest
from .._stream.history import History
from .coder import Coder
from .drawing import drawn
from .memory import Memory
from .oddness import RecentOddness, oddness
from .outage import OutageTest, signs_of_outage
from .settings import Settings
from .student import Exam, Student
from .trial import Trial
from .waiting import WaitingRows

_COLUMNS = {
    "n_samples_seen": np.int64,
    "error": np.float64,
    "reconstruction_loss": np.float64,
    "width": np.int64,
    "drift": np.bool_,
}
_SKETCH_PER_BIN = 16
_FEWEST_TO_HOLD_BACK = 10
_FEWEST_TO_REHEARSE = 15  # rows of a new class
_FEWEST_TO_RESCALE, _PROBES = 5, 128  # scores of a class, and rows for all classes together
_FEWEST_TO_EXAMINE = 10  # rows; an exam costs a prediction and a wait
_DRIFT_THRESHOLD = 16.0  # a false alarm costs only time, since a rival has to prove itself
_TRIAL_HORIZONS = 2  # how long both students learn after a drift
_WEIGHT_RANGE = (1e-150, 1e150)  # sums and ratios of such weights stay finite


class AdaptiveLearner(Learner, kind="adaptive_dbn"):
    """Rows wait until their chunk is full, or until the memory wants them sooner.

    They are examined as they come. When the error rises, a rival starts to learn the classes anew,
    and for a while the better of the two students predicts.
    """

    def __init__(
        self, memory: Memory, n_features: int, n_bins: int, settings: Settings, seed: int
    ) -> None:
        self.backend, self.settings = memory.backend, settings
        coder = Coder(self.backend, n_features, n_bins, _SKETCH_PER_BIN * n_bins)
        self.student = Student(memory, coder)
        self.trial: Trial | None = None
        self.rng = new_generator(seed)
        self.drift_test = DriftTest(_DRIFT_THRESHOLD)
        self.outage_test = OutageTest()
        self.recent_oddness = RecentOddness(self.backend)
        self.history = History.empty(_COLUMNS)
        self.n_rows = 0
        self.drifted = False
        self.waiting = WaitingRows.none(self.backend)
        self.n_unexamined = 0  # the latest rows in waiting
        self._open_chunk()

    def _open_chunk(self) -> None:
        self.chunk_rows, self.chunk_misses, self.chunk_loss, self.chunk_drift = 0, 0, 0.0, False

    @property
    def _students(self) -> list[Student]:
        """The one that predicts comes first."""
        return [self.student, self.trial.rival] if self.trial else [self.student]

    def _replace_students(self, students: list[Student]) -> None:
        self.student = students[0]
        self.trial = self.trial and self.trial.with_rival(students[1])

    def room(self) -> int:
        return max(self.settings.chunk_size - self.chunk_rows, 1)

    def learn(
        self,
        X: Array,
        labels: np.ndarray,
        weights: np.ndarray | None,
        n_classes: int,
        repeated: bool,
    ) -> None:
        weights = np.ones(len(X)) if weights is None else np.clip(weights, *_WEIGHT_RANGE)
        rows = Rows.of(X)
        with rolled_back_on_failure(self):
            if rows.kinds is not None:
                self._replace_students([each.typed(rows.kinds) for each in self._students])
            self.waiting = self.waiting.extended(rows.values, labels, weights, not repeated)
            self._replace_students([each.awaiting(len(X), n_classes) for each in self._students])
            self.n_rows += len(X)
            self.chunk_rows += len(X)
            self.n_unexamined += len(X)
            self.drifted = False
            full = self.chunk_rows >= self.settings.chunk_size
            self._attend(full, len(X))
            if full:
                self._close_chunk()

    def flush(self) -> None:
        """Learn the rows in waiting."""
        with rolled_back_on_failure(self):
            self._attend(True, 0)

    def _close_chunk(self) -> None:
        entry = {
            "n_samples_seen": self.n_rows,
            "error": self.chunk_misses / self.chunk_rows,
            "reconstruction_loss": self.chunk_loss / self.chunk_rows,
            "width": self.settings.widths[0],
            "drift": self.chunk_drift,
        }
        self.history = self.history.appended(entry, self.settings.max_history)
        self._open_chunk()

    def _attend(self, full: bool, n_arrived: int) -> None:
        """Examine the students on the latest rows, and teach those whose lesson is due."""
        if not len(self.waiting):
            return
        if not self.student.known.any():
            self._teach_first_part()
            full = True
        due = [self._is_due(student, full, n_arrived) for student in self._students]
        if not any(due) and self.n_unexamined < _FEWEST_TO_EXAMINE:
            return
        exams, signs = self._examine(due)
        idle = self.outage_test.idle(signs) & self.student.known[self.waiting.labels]
        if idle.any():
            self._drop(idle, exams[0])
            self._attend(full, n_arrived)
            return
        self.outage_test = self.outage_test.updated(signs[len(signs) - self.n_unexamined :])
        n_changed = self._judge(exams)
        newcomer = self._newcomer(exams[0], n_changed) if n_changed else None
        before = self.student
        self._teach(exams)
        self._rescale_oddness(before, exams[0])
        self._rehearse(exams[0].rows, self.student.known & ~before.known)
        self._hold_trial(newcomer)
        self.waiting = self.waiting.last(max(student.n_waiting for student in self._students))

    def _teach_first_part(self) -> None:
        """Hold back a third of the very first rows, if the memory wants to be examined on some."""
        rows, n_held = self.waiting, len(self.waiting) // 3
        if self.student.memory.wants_test() and n_held >= _FEWEST_TO_HOLD_BACK:
            self.waiting = rows.only(np.arange(len(rows) - n_held))
            self.student = self.student.awaiting(-n_held, 0)
            self.n_unexamined -= n_held
            exams, signs = self._examine([True])
            self.outage_test = self.outage_test.updated(signs)
            self._judge(exams)
            self._teach(exams)
            self.student = self.student.awaiting(n_held, 0)
            self.waiting, self.n_unexamined = rows.last(n_held), n_held

    def _is_due(self, student: Student, full: bool, n_arrived: int) -> bool:
        if not student.n_waiting:
            return False
        labels = self.waiting.labels[-student.n_waiting :]
        return full or student.memory.wants_lesson(labels, n_arrived, student.class_rows)

    def _examine(self, due: list[bool]) -> tuple[list[Exam], np.ndarray]:
        """Each student's exam, and the waiting rows' signs of an outage, in a single wait."""
        xp = self.backend.xp
        rows = self.waiting = self.waiting.joined()
        exams = [
            student.examined(rows.last(student.n_waiting), self.settings, self.rng)
            if is_due
            else student.examined(rows.last(max(self.n_unexamined, 1)), self.settings, None)
            for student, is_due in zip(self._students, due, strict=True)
        ]
        signs = signs_of_outage(self.backend, rows.X).astype(xp.float64)
        parts = [exam.report for exam in exams]
        report = self.backend.download(xp.concatenate([*parts, signs]))
        *reports, signs = np.split(report, np.cumsum([len(part) for part in parts]))
        for exam, on_host in zip(exams, reports, strict=True):
            exam.report = on_host
        return exams, signs

    def _drop(self, idle: np.ndarray, exam: Exam) -> None:
        """Discard the rows of an outage. Their errors count in the history, and nowhere else."""
        new = idle[len(idle) - self.n_unexamined :]
        wrong = (exam.guesses != exam.rows.labels)[len(exam.rows) - len(new) :]
        self.chunk_misses += int((wrong & new).sum())
        self.chunk_loss += float(exam.report[-2]) * int(idle.sum()) / len(exam.rows)
        self._discard(idle)

    def _discard(self, marked: np.ndarray) -> None:
        def among_last(n_rows: int) -> int:
            return int(marked[len(marked) - n_rows :].sum())

        self.n_unexamined -= among_last(self.n_unexamined)
        self._replace_students(
            [each.awaiting(-among_last(each.n_waiting), 0) for each in self._students]
        )
        self.waiting = self.waiting.only(np.flatnonzero(~marked))

    def _judge(self, exams: list[Exam]) -> int:
        """Record the misses on rows not examined before. Gives the rows since a drift, or 0."""
        rows = self.waiting.last(self.n_unexamined)
        self.n_unexamined = 0
        wrong = [exam.guesses[len(exam.rows) - len(rows) :] != rows.labels for exam in exams]
        tested = self.student.tested(rows)
        self.chunk_misses += int(wrong[0].sum())
        if self.trial:
            self.trial = self.trial.scored(wrong[0][tested], wrong[1][tested], rows.weights[tested])
        tested &= self.student.practised(rows.labels)
        if tested.any() and exams[0].answers:
            scores = oddness(exams[0].answers.errors[-len(rows) :], rows.X, self.student.coder)
            scores = scores.take(self.backend.upload(np.flatnonzero(tested)))
            self.recent_oddness = self.recent_oddness.after(scores, rows.labels[tested])
        n_changed = self.drift_test.update(wrong[0][tested]) if tested.any() else 0
        self.chunk_drift |= n_changed > 0
        self.drifted |= n_changed > 0
        return n_changed

    def _teach(self, exams: list[Exam]) -> None:
        if exams[0].coder:
            self.chunk_loss += float(exams[0].report[-2])
        self._replace_students(
            [
                student.taught(exam, self.settings, self.rng) if exam.coder else student.noted(exam)
                for student, exam in zip(self._students, exams, strict=True)
            ]
        )

    def _rehearse(self, rows: WaitingRows, new_classes: np.ndarray) -> None:
        """Where classes come one by one, no row is ever examined by a memory that knows its class.

        So ``novelty`` gets its scores from a rehearsal, whose noise is not the lessons'.
        """
        for number in np.flatnonzero(new_classes):
            members = np.flatnonzero(rows.labels == number)
            if len(members) >= _FEWEST_TO_REHEARSE:
                rng = new_generator(self.n_rows)
                X = rows.X.take(self.backend.upload(rng.permutation(members)), axis=0)
                scores = self.student.first_oddness(X, self.settings, rng)
                self.recent_oddness = self.recent_oddness.after(
                    scores, np.full(len(scores), number)
                )

    def _rescale_oddness(self, before: Student, exam: Exam) -> None:
        """Errors grow and shrink as the knots move, and an absent class brings no new scores.

        So its old ones change as the errors of its sketch do.
        """
        labels = self.recent_oddness.labels
        counts = np.bincount(labels[labels >= 0], minlength=len(before.known))
        counts[exam.rows.labels] = 0
        absent = np.flatnonzero((counts >= _FEWEST_TO_RESCALE) & before.known)
        if exam.report[-1] and len(absent):
            size, sketches = max(_PROBES // len(absent), 1), before.coder.sketches
            X = self.backend.xp.concatenate([sketches[str(number)][:size] for number in absent])
            old, new = (
                each.predict(X, self.settings)[1].reshape(len(absent), -1).mean(axis=1) + 1e-3
                for each in (before, self.student)
            )
            self.recent_oddness = self.recent_oddness.scaled(absent, new / old)

    def _newcomer(self, exam: Exam, n_changed: int) -> Student | None:
        """A student that starts with the rows since a drift, if there is cause for one."""
        latest = slice(-n_changed, None)
        labels, guesses = exam.rows.labels[latest], exam.guesses[latest]
        student = self.student.restarted(labels, guesses != labels)
        if student is None:
            return None
        rows = self.waiting.last(min(n_changed, len(self.waiting)))
        return student.taught(
            student.unexamined(rows, self.settings, self.rng), self.settings, self.rng
        )

    def _hold_trial(self, newcomer: Student | None) -> None:
        """Let the better student lead; end a trial that has run its course, or open a new one."""
        if self.trial and self.trial.won:
            self.student, self.trial = self.trial.rival, Trial(self.student, self.trial.n_rows)
        if self.trial and self.trial.n_rows >= _TRIAL_HORIZONS * self.settings.horizon:
            self.student, self.trial = self.student.settled(), None
        if newcomer:
            self.student, self.trial = self.student.settled(), Trial(newcomer)

    def probabilities(self, X: Array) -> Array:
        return self.student.predict(Rows.of(X).values, self.settings)[0]

    def reconstruction_error(self, X: Array) -> Array:
        return self.student.predict(Rows.of(X).values, self.settings)[1]

    def novelty(self, X: Array) -> Array:
        errors = self.reconstruction_error(X)
        return self.recent_oddness.shares(oddness(errors, Rows.of(X).values, self.student.coder))

    def snapshot(self, keep_rows: bool) -> "AdaptiveLearner":
        new = copy(self)
        new.student, new.trial = self.student.frozen(keep_rows), None
        new.waiting, new.n_unexamined = WaitingRows.none(self.backend), 0
        new.rng, new.drift_test = new_generator(0), DriftTest(_DRIFT_THRESHOLD)
        return new

    def forget(self, kept: np.ndarray) -> None:
        self._discard(~np.isin(self.waiting.labels, kept))
        self.waiting = self.waiting.relabelled(kept.searchsorted(self.waiting.labels))
        if not all(each.known[kept].any() for each in self._students):
            self.trial, self.waiting = None, self.waiting.last(self.student.n_waiting)
        students = []
        for old in self._students:
            students.append(old.of_classes(kept, self.settings, self.rng))
            students[-1].n_waiting = old.n_waiting
        self._replace_students(students)
        self.recent_oddness = self.recent_oddness.of_classes(kept)
        if not self.student.known.any():
            self.n_unexamined = len(self.waiting)
            self.flush()

    def add_columns(self, n_more: int) -> None:
        self.waiting = self.waiting.widened(n_more)
        self._replace_students([each.widened(n_more) for each in self._students])

    def sample(
        self, n_samples: int, wanted: np.ndarray | None, gibbs_steps: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Rows on the host, as ``drawn`` gives them, and their class numbers."""
        coder, download = self.student.coder, self.backend.download
        rows, numbers = self.student.memory.sample(n_samples, wanted, coder, gibbs_steps, rng)
        rows, categories = download(rows), coder.categories
        if categories.in_use:
            rows = drawn(rows, numbers, categories, download(coder.knots)[[0, -1]], rng)
        return rows, numbers

    def category_keys(self) -> np.ndarray:
        """Those of every category that it knows, or has in waiting; some more than once."""
        keys = [np.zeros(0, np.int64)]
        for categories in (student.coder.categories for student in self._students):
            keys += [categories.tallies.keys] if categories.tallies else []
        if len(self.waiting) and len(categories.columns):
            keys.append(categories.category_keys(self.backend.download(self.waiting.X)).ravel())
        return np.concatenate(keys)

    def widths(self) -> tuple[int, ...]:
        return self.settings.widths

    def filters(self) -> Array:
        if not self.student.known.any():
            return self.backend.xp.zeros((0, self.student.coder.n_features), np.float32)
        return self.student.coder.by_column(self.student.memory.first_weights())
