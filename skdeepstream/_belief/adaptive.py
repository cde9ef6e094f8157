"""The Adaptive DBN's learner: it queues rows, trains the memory on them, and discards them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .._data.rows import NO_KIND, Rows
from .._nn.heads import Head
from .._state.parts import new_generator
from .._stream.examples import Examples
from .._stream.learner import Learner, Opinions, Update
from .coder import Coder
from .drawing import drawn
from .memory import Memory, Prediction
from .settings import Settings
from .student import Student, WaitingRows
from .trial import Trial

_SKETCH_PER_BIN = 16
_FEWEST_TO_HOLD_BACK = 10
_FEWEST_TO_REHEARSE = 15  # rows of a new class, for ``rehearse`` to hold some of them out
_TRIAL_HORIZONS = 2  # after a drift, both students learn for this many times ``horizon`` rows
_WEIGHT_RANGE = (1e-150, 1e150)  # sums and ratios of such weights stay finite


class AdaptiveLearner(Learner, kind="adaptive_dbn"):
    """Rows are queued until their chunk is full, or until the memory asks for them sooner.

    When the error rises, a second student, the rival, starts to learn the classes afresh. During
    the trial that follows both learn, and the more accurate one predicts.
    """

    keeps_rows = False
    axes = {"column_kinds": ("column",)}
    blanks = {"column_kinds": NO_KIND}

    def __init__(
        self, memory: Memory, n_features: int, n_bins: int, settings: Settings, seed: int
    ) -> None:
        self.backend, self.settings = memory.backend, settings
        coder = Coder(self.backend, n_features, n_bins, _SKETCH_PER_BIN * n_bins)
        self.student = Student(memory, coder)
        self.trial: Trial | None = None
        self.rng = new_generator(seed)
        self.column_kinds = np.full(n_features, NO_KIND, np.int8)
        self.chunk_rows, self.chunk_loss = 0, 0.0

    @property
    def students(self) -> list[Student]:
        """The student that predicts, and then its rival if there is one."""
        return [self.student, self.trial.rival] if self.trial else [self.student]

    def opinions(self, rows: Rows) -> Opinions:
        prediction = self.student.predict(rows.values, self.settings)
        return Opinions(prediction.scores[None][:0], prediction.scores, _as_encodings(prediction))

    def is_test(self, new: Examples) -> np.ndarray:
        labels = _labels(new)
        return self.student.is_test(labels, new.weights) & self.student.is_practised(labels)

    def can_wait(self, new: Examples, n_queued: int) -> bool:
        """Whether these rows may stay in the loop's queue, because no lesson can be due yet.

        To be safe, it assumes that every row in the queue is of the same classes as these.
        """
        arrived = np.bincount(_labels(new), minlength=len(self.student.class_rows))
        most = arrived * (1 + n_queued)
        return not any(self._is_due(each, most, arrived) for each in self.students)

    @staticmethod
    def _is_due(student: Student, more: np.ndarray | int, arrived: np.ndarray) -> bool:
        return student.memory.wants_lesson(student.waiting_rows + more, arrived, student.class_rows)

    def update(self, update: Update, head: Head) -> Mapping[str, Any]:
        if len(update.examples):
            self._take(update)
        if update.chunk_error is None:
            return {}
        self.finish()
        loss = self.chunk_loss / max(self.chunk_rows, 1)
        self.chunk_rows, self.chunk_loss = 0, 0.0
        return {"reconstruction_loss": loss, "width": self.widths()[0]}

    def _take(self, update: Update) -> None:
        new, prediction = update.examples, _from_encodings(update.encodings)
        rows = WaitingRows(
            new.values,
            _labels(new),
            np.clip(new.weights, *_WEIGHT_RANGE),
            # Duplicates count as new rows, because a generative model learns how common rows are.
            np.full(len(new), not update.is_repeated),
            prediction.scores.argmax(axis=1),
            prediction.evidence,
        )
        self.chunk_rows += len(rows)
        if not self.student.known.any():
            self._learn_first_rows(rows)
            # There was no network yet, so record the error of reconstructing by the mean.
            codes = self.student.coder.encode(self.backend.upload(rows.values))
            self.chunk_loss += float(self.backend.download(codes.var(axis=0).sum())) * len(rows)
            return
        self.chunk_loss += float(prediction.errors.sum())
        self.student.hold(rows)
        if self.trial:
            rivals = self._predicted(self.trial.rival, rows)
            self.trial.rival.hold(rivals)
            is_test = rows.is_new & self.student.is_test(rows.labels, rows.weights)
            self.trial.score(rows[is_test], rivals.guesses[is_test])
        newcomer = self._newcomer(update.n_since_drift) if update.n_since_drift else None
        arrived = np.bincount(rows.labels[-update.n_arrived :], minlength=len(self.student.known))
        for student in self.students:
            if self._is_due(student, 0, arrived):
                student.learn(student.release(), self.settings, self.rng)
        self._hold_trial(newcomer)

    def finish(self) -> None:
        for student in self.students:
            if student.waiting:
                student.learn(student.release(), self.settings, self.rng)

    def _predicted(self, student: Student, rows: WaitingRows) -> WaitingRows:
        scores, _, evidence = student.predict(rows.values, self.settings)
        guesses = scores.argmax(axis=1)
        return WaitingRows(rows.values, rows.labels, rows.weights, rows.is_new, guesses, evidence)

    def _learn_first_rows(self, rows: WaitingRows) -> None:
        """Learn the stream's first rows, keeping a third for calibration if the memory needs it."""
        student, n_held = self.student, len(rows) // 3
        if student.memory.wants_test and n_held >= _FEWEST_TO_HOLD_BACK:
            student.learn(rows[:-n_held], self.settings, self.rng)
            rows = self._predicted(student, rows[-n_held:])
        student.learn(rows, self.settings, self.rng)

    def _newcomer(self, n_since_drift: int) -> Student | None:
        """A new student, trained on the rows since a drift; None if the memory sees no need."""
        latest = WaitingRows.joined(self.student.waiting)[-n_since_drift:]
        student = self.student.restarted(latest)
        if student is not None:
            latest.guesses = np.full(len(latest), -1)  # the old student made these guesses
            student.learn(latest, self.settings, self.rng)
        return student

    def _hold_trial(self, newcomer: Student | None) -> None:
        """Swap the students if the rival has won, and end an expired trial or start a new one."""
        if self.trial and self.trial.is_won:
            self.student, self.trial = self.trial.rival, Trial(self.student, self.trial.n_rows)
        is_over = self.trial and self.trial.n_rows >= _TRIAL_HORIZONS * self.settings.horizon
        if is_over or newcomer:
            self.student.settle()
            self.trial = Trial(newcomer) if newcomer else None

    def reconstruction_error(self, rows: Rows) -> np.ndarray:
        return self.student.predict(rows.values, self.settings).errors

    def novelty_signs(self, rows: Rows, head: Head) -> np.ndarray:
        return self._signs(rows.values, self.reconstruction_error(rows))

    def _signs(self, values: np.ndarray, errors: np.ndarray) -> np.ndarray:
        """The two signals for ``novelty``: uncertainty, which is always 0 here, and the error.

        A row between two classes is uncertain, but it is not novel to a generative model.
        """
        errors = errors + self.student.coder.coding_errors(values)
        return np.stack([np.zeros_like(errors), errors], axis=1, dtype=np.float32)

    def rehearse(self, learned: Examples) -> list[np.ndarray]:
        """Novelty signals for each new class, from rows that are held out of a trial network.

        ``novelty`` needs reference rows that were scored before they were learned, by a memory that
        knew their class. If each class comes in a single batch, there would otherwise be none.
        """
        student, labels, signs = self.student, _labels(learned), []
        counts = np.bincount(labels, minlength=len(student.known))
        rng = new_generator(len(labels))  # not self.rng, so that training is unaffected
        for number in np.flatnonzero(
            (counts >= _FEWEST_TO_REHEARSE) & (counts == student.class_rows)
        ):
            X, n_held = rng.permutation(learned.values[labels == number]), counts[number] // 3
            errors = student.memory.held_out_errors(X, n_held, student.coder, self.settings, rng)
            signs.append(self._signs(X[-n_held:], errors))
        return signs

    def adopt(self, kinds: np.ndarray, head: Head) -> None:
        self.column_kinds = kinds
        for student in self.students:
            student.coder.categories.adopt(kinds)

    def forget(self, kept: np.ndarray) -> None:
        if not all(each.known[kept].any() for each in self.students):
            self.trial = None
        for student in self.students:
            student.forget(kept, self.settings, self.rng)

    def reindexed(self, axis: str, sources: np.ndarray) -> bool:
        if not self.student.known.any():
            self.finish()  # after ``forget``, the queued rows may be all that is left
        return False

    def freeze(self, keep_rows: bool) -> None:
        vars(self).update(trial=None, rng=None)
        self.student.freeze(keep_rows)

    def sample(
        self, n_samples: int, wanted: np.ndarray | None, gibbs_steps: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Generate rows on the host, in the form that ``drawn`` gives, with their class numbers."""
        coder, download = self.student.coder, self.backend.download
        rows, numbers = self.student.memory.sample(n_samples, wanted, coder, gibbs_steps, rng)
        ends = download(coder.knots)[[0, -1]]
        return drawn(download(rows), numbers, coder.categories, ends, rng), numbers

    def category_keys(self, queue: Sequence[Examples]) -> np.ndarray:
        """The keys of all categories that are learned, or queued here or in ``queue``."""
        keys = [student.coder.categories.tallies.keys for student in self.students]
        waiting = [rows.values for student in self.students for rows in student.waiting]
        for values in waiting + [rows.values for rows in queue]:
            keys.append(self.student.coder.categories.category_keys(values).ravel())
        return np.concatenate(keys)

    @property
    def history_columns(self) -> Mapping[str, Any]:
        return {"reconstruction_loss": np.float64, "width": np.int64}

    @property
    def kinds(self) -> np.ndarray:
        return self.column_kinds

    def widths(self) -> tuple[int, ...]:
        return self.settings.widths

    def filters(self) -> np.ndarray:
        student = self.student
        if not student.known.any():
            return np.zeros((0, len(self.kinds)), np.float32)
        weights = student.coder.by_column(student.memory.first_weights())
        return np.array(self.backend.download(weights))


def _labels(examples: Examples) -> np.ndarray:
    return examples.targets[:, 0].astype(np.int64)


def _as_encodings(prediction: Prediction) -> np.ndarray:
    """Pack a prediction into the array that the stream loop returns with the rows in ``update``.

    That saves predicting each row a second time when it is learned.
    """
    scores, errors, evidence = prediction
    encodings = np.empty((len(scores), 2 + evidence.shape[1], scores.shape[1]), np.float32)
    encodings[:, 0], encodings[:, 1], encodings[:, 2:] = scores, errors[:, None], evidence
    return encodings


def _from_encodings(encodings: np.ndarray) -> Prediction:
    return Prediction(encodings[:, 0], encodings[:, 1, 0], encodings[:, 2:])
