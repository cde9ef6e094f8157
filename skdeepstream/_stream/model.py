"""The one loop: gate, encode, each expert's opinion, stack, monitor, update."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._data.rows import NUMBER, Rows
from .._nn.heads import Head
from .._stacking.conformal import Conformal
from .._stacking.stacker import Stacker
from .._stacking.window import Window
from .._state.axes import every_part, grown, reindex
from .._state.parts import Part, altered, duplicate, shallow_copy
from .._state.rollback import rolled_back_on_failure
from .column_drift import ColumnDrift
from .covariates import COMPARED_ROWS, column_changed
from .examples import Examples, Forecast
from .gate import Gate
from .learner import Learner, Update
from .monitor import Monitor
from .novelty import NoveltyDetector
from .observed import (
    CORRECTED_LEVELS,
    LATE_STEP,
    Hindsight,
    Observed,
    Observer,
    corrected,
    record_late,
)
from .predictor import Predictor

_ROWS_PER_WAITING_ROW = 32  # learned before one more may wait: early rows each change a lot
_NOTHING = np.zeros(0, np.int64)
_ONE = np.ones(1)  # repeating it is quicker than calling np.ones


@dataclass
class LoopSettings(Part, kind="loop_settings"):
    """Each field means what the estimator parameter of the same name does."""

    chunk_size: int
    forget_on_drift: bool
    max_history: int
    max_waiting: int
    readout_window: int


class StreamModel(Predictor, kind="stream_model"):
    """A ``Learner``, and all that stands between it and a stream. All of it works on the host.

    The rows of small calls join the window at once. Up to ``max_waiting`` of them then wait in a
    queue, so that they share the fixed cost of the rest of the loop.
    """

    settings: LoopSettings
    observer: Observer | None = None  # it comes with the first observed row
    # The queue holds only rows that were observed, or only others. This is empty for others.
    waiting_hindsight: Sequence[Hindsight] = ()

    def __init__(self, learner: Learner, head: Head, settings: LoopSettings) -> None:
        n_columns = len(learner.kinds)
        self.backend, self.settings = learner.backend, settings
        self.learner, self.head = learner, head
        self.gate = Gate(n_columns)
        self.window: Window | None = None  # these two come with the first labels
        self.stacker: Stacker | None = None
        # For each numeric target, of the answers and of their base.
        self.conformal: list[Conformal] = []
        self.base_conformal: list[Conformal] = []
        self.monitor = Monitor(learner.history_columns, head.least_drift)
        self.column_drift = ColumnDrift(n_columns)
        self.novelty_detector = NoveltyDetector(n_columns, learner.keeps_rows)
        self.waiting: Sequence[Examples] = ()
        self.waiting_forecasts: Sequence[Forecast] = ()  # none without a window
        self.n_waiting = self.n_labelled = self.n_unlabelled = 0

    @property
    def n_rows(self) -> int:
        return self.n_labelled + self.n_waiting + self.n_unlabelled

    @property
    def history(self) -> Any:
        return self.monitor.history

    @property
    def drifted(self) -> bool:
        """Whether drift was found while the last piece was learned."""
        return not self.n_waiting and self.monitor.drifted

    def room(self) -> int:
        """How many more rows complete the current chunk; at least 1."""
        return max(self.settings.chunk_size - self.monitor.chunk_rows - self.n_waiting, 1)

    def widths(self) -> tuple[int, ...]:
        return self.learner.widths()

    def observe(self, rows: Rows) -> Observed:
        """Take note of rows that have just been answered, and give what ``learn`` will need."""
        forecast = self._remembered(rows)[0] if self.n_labelled else None
        issued = None
        if forecast is not None and self.conformal:
            issued = self._quantile_scores(forecast, CORRECTED_LEVELS)
        if (kinds := self._kinds(rows)) is not self.learner.kinds:
            with rolled_back_on_failure(self):
                self._flush()
                self._make_room(kinds, self.head.n_classes)
        self.observer = self.observer or Observer()
        numbers = self.observer.take_numbers(len(rows))
        self.column_drift.follow(rows.values, self.learner.kinds)
        self._follow_novelty(rows, numbers, np.full(len(rows), self.n_rows > 0))
        return Observed.of(numbers, forecast, issued)

    def learn(
        self,
        rows: Rows,
        targets: np.ndarray,
        weights: np.ndarray | None,
        n_classes: int,
        repeated: bool = False,
        observed: Observed | None = None,
    ) -> None:
        """Learn a piece, which does not run past the end of a chunk; or raise and change nothing.

        ``rows`` may be the caller's own memory. ``n_classes`` never falls, and counts declared
        classes too. ``repeated`` marks a later pass of ``fit``, whose errors prove nothing.
        ``observed`` is what ``observe`` gave for these rows, if their labels are late.
        """
        n_rows = len(targets)
        targets = targets.astype(np.float64).reshape(n_rows, -1)
        weights = _ONE.repeat(n_rows) if weights is None else weights.copy()
        new, kinds = Examples(rows.values.copy(), rows.words, targets, weights), self._kinds(rows)
        is_usual = kinds is self.learner.kinds and n_classes == self.head.n_classes
        if self.waiting and (observed is None) == bool(self.waiting_hindsight):
            is_usual = False  # the queue holds rows of the other sort
        if is_usual and not repeated and self._can_wait(new):
            self._enqueue(new, observed)  # in one assignment, so there is nothing to undo
            return
        with rolled_back_on_failure(self):
            if repeated or not is_usual:
                self._flush()
                self._make_room(kinds, n_classes)
            start, drifted = 0, False
            while start < n_rows:
                stop = int(min(start + self.learner.longest_piece(), n_rows))
                if stop - start == n_rows:
                    self._enqueue(new, observed)
                else:
                    self._enqueue(new[start:stop], observed and observed[start:stop])
                self._flush(repeated)
                start, drifted = stop, drifted or self.monitor.drifted
            self.monitor.drifted = drifted

    def _kinds(self, rows: Rows) -> np.ndarray:
        """The learner's own array, unless these rows show a column's kind for the first time.

        A kind counts from those rows on, so that nothing depends on how the stream was cut.
        """
        known = self.learner.kinds
        if rows.kinds is None or rows.kinds.tobytes() == known.tobytes():
            return known
        is_shown = (rows.values == rows.values).any(axis=0) | (rows.kinds == NUMBER)
        is_news = (rows.kinds != known) & is_shown
        return np.where(is_news, rows.kinds, known) if is_news.any() else known

    def _can_wait(self, new: Examples) -> bool:
        settings, n_rows = self.settings, self.n_waiting + len(new.weights)
        return (
            n_rows <= min(settings.max_waiting, self.n_labelled // _ROWS_PER_WAITING_ROW)
            and self.monitor.chunk_rows + n_rows < settings.chunk_size
            # A row must reach the next prediction, unless the learner would only have gathered it.
            and (self.window is not None or not self.learner.keeps_rows)
            and self.learner.can_wait(new, self.n_waiting)
        )

    def _make_room(self, kinds: np.ndarray, n_classes: int) -> None:
        self._latest = None, None
        head, is_first = self.head, not self.head.n_classes and n_classes
        if n_classes > head.n_classes:
            # No class changes its number, and the detector must keep those of observed rows.
            reindex(altered(self, novelty_detector=None), "class", grown(head.n_classes, n_classes))
        self.learner.adopt(kinds, head)
        if is_first and head.n_quantiles:
            self.conformal = [Conformal() for _ in range(n_classes)]
            self.base_conformal = [Conformal() for _ in range(n_classes)]
        if is_first and self.settings.readout_window:
            none = np.zeros((0, n_classes))
            no_observations = head.observations(none, none)
            self.window = Window(self.settings.readout_window, len(kinds), no_observations)
            self.stacker = Stacker(head.n_pieces(self.learner.n_experts))

    def _enqueue(self, new: Examples, observed: Observed | None) -> None:
        """Predict the rows as ``predict`` would, and let the next prediction see them."""
        head, window = self.head, self.window
        forecasts, late = self.waiting_forecasts, {}
        # Without a window nothing changes, and the queue is predicted at once.
        if window is not None or observed is not None:
            forecast, outline = self._remembered(new.rows)
            if window is not None and outline is not None:
                observations = head.observations(new.targets, forecast.base)
                window = window.extended(outline, observations, self.gate.relative(new.weights))
            if observed is not None:
                observer, classes = self.observer or Observer(), head.classes_of(new.targets)
                hindsight = observer.hindsight(observed, forecast)
                late = {"waiting_hindsight": (*self.waiting_hindsight, hindsight)}
                forecast = observer.recall(observed, forecast, classes, self.learner.keeps_rows)
            forecasts = (*forecasts, forecast)
        vars(self).update(
            window=window,
            waiting=(*self.waiting, new),
            waiting_forecasts=forecasts,
            n_waiting=self.n_waiting + len(new.weights),
            **late,
        )

    def finish(self) -> None:
        """Learn every row that waits, in the queue or in the learner."""
        with rolled_back_on_failure(self):
            self._flush()
            self.learner.finish()
            self._latest = None, None

    def _flush(self, repeated: bool = False) -> None:
        """Learn the rows in the queue. The caller rolls it back."""
        if not self.waiting:
            return
        new, n_arrived = Examples.joined(self.waiting), len(self.waiting[-1])
        forecast = Forecast.joined(self.waiting_forecasts or [self.forecast(new.rows)])
        late = Hindsight.joined(self.waiting_hindsight) if self.waiting_hindsight else None
        self.waiting, self.waiting_forecasts, self.n_waiting = (), (), 0
        vars(self).pop("waiting_hindsight", None)
        head, was_trained = self.head, self.n_labelled > 0
        self.n_labelled, self._latest = self.n_labelled + len(new), (None, None)

        weights, is_new = self.gate.admit(new)
        is_new &= not repeated
        truth, classes = head.truth(new.targets), head.classes_of(new.targets)
        errors, wrong = head.judge(forecast.answers, truth)
        if not was_trained and not head.n_quantiles:
            errors = np.ones(len(new))  # no class was known, so none could have been predicted
        is_test = self.learner.is_test(new) & (was_trained and not repeated)
        outcomes = errors, wrong, classes, weights * is_test
        if late is not None:
            wrong_now = head.judge(late.answers, truth)[1]
            n_since_drift, n_since = record_late(self.monitor, *outcomes, wrong_now)
        else:
            n_since_drift, n_since = self.monitor.record(*outcomes)
        if not repeated and late is None:
            self.column_drift.follow(new.values, self.learner.kinds)
        if is_new.any() and late is None:
            self._follow_novelty(new.rows[is_new], classes[is_new], is_test[is_new])
        elif weights.any() and not is_new.any():
            self.novelty_detector.learner_changed()
        if was_trained:
            self._learn_from_forecast(forecast, truth, weights, is_new, late)

        used = np.flatnonzero(weights)
        if (
            n_since
            and self.settings.forget_on_drift
            and not self._is_explained(new.values, n_since)
        ):
            used = used[-n_since:]
            for part in every_part(self):
                part.concept_changed(max(n_since - len(new), 0))
        taught = new, forecast, weights, is_new
        if len(used) < len(new):
            taught = new[used], forecast[used], weights[used], is_new[used]
        update = self._update(*taught, was_trained)
        self._teach(
            update._replace(n_since_drift=n_since_drift, n_arrived=n_arrived, is_repeated=repeated)
        )
        if (is_untested := is_new & ~is_test).any():
            for signs in self.learner.rehearse(new[is_untested]):
                self.novelty_detector.add_references(signs)
        if self.window is not None:
            self.window.settle(new.values, self.learner.outline, self.n_labelled)

    def _learn_from_forecast(
        self,
        forecast: Forecast,
        truth: np.ndarray,
        weights: np.ndarray,
        is_new: np.ndarray,
        late: Hindsight | None,
    ) -> None:
        if self.stacker is not None and is_new.any():
            slopes = self.head.slopes(forecast.evidence, self.stacker.mix(forecast.evidence), truth)
            if late is not None:
                slopes = slopes._replace(gradient=slopes.gradient * LATE_STEP)
            self.stacker.learn(slopes, weights * is_new)
        before = [each.corrections for each in self.conformal]
        means = {"conformal": forecast.scores, "base_conformal": forecast.evidence[:, 0]}
        for name, scores in means.items():
            for target, each in enumerate(getattr(self, name)):
                errors = (truth - scores)[:, target]
                each.update(forecast.quantiles[:, target], errors, is_new & (errors == errors))
        if late is not None:
            for target, each in enumerate(self.conformal):
                rows = late.issued[is_new, target], truth[is_new, target], late.delays[is_new]
                each.corrections = corrected(before[target], *rows)

    def _update(
        self,
        new: Examples,
        forecast: Forecast,
        weights: np.ndarray,
        is_new: np.ndarray,
        was_trained: bool,
    ) -> Update:
        """Show the head the rows, and make of them what the learner takes."""
        head, monitor = self.head, self.monitor
        stored, rescaling, has_leapt = head.follow(
            new.targets,
            weights,
            forecast.base if was_trained else None,
            forecast.answers,
            lambda n_since: self._is_explained(new.values, n_since),
        )
        if has_leapt and self.window is not None:
            self.window.observations = np.zeros_like(self.window.observations)
        if has_leapt and self.observer is not None:
            self.observer.concept_changed(0)
        earlier, stored = stored[: len(stored) - len(new)], stored[len(stored) - len(new) :]
        ends_chunk = monitor.chunk_rows >= self.settings.chunk_size
        return Update(
            Examples(new.values, new.words, stored, new.weights),
            weights,
            is_new,
            forecast.encodings,
            earlier,
            rescaling,
            head.relative(monitor.chunk_error) if ends_chunk else None,
            self.n_rows,
        )

    def _teach(self, update: Update) -> None:
        details = self.learner.update(update, self.head)
        if update.chunk_error is None:
            return
        self.monitor.close_chunk(details, self.n_rows, self.settings.max_history)
        if not self.learner.keeps_rows:
            # As after ``forget``, the gate then drops its last row and its hashes of the others.
            reindex(self.gate, "class", np.arange(self.head.n_classes))
            self.column_drift.discard_rows(self.learner.kinds)

    def _is_explained(self, newest: np.ndarray, n_since: int) -> bool:
        values = np.concatenate([self.learner.latest_values(n_since + 2 * COMPARED_ROWS), newest])
        return column_changed(values, self.learner.kinds, n_since)

    def _follow_novelty(self, rows: Rows, classes: np.ndarray, is_test: np.ndarray) -> None:
        def signs_of(places: np.ndarray) -> np.ndarray:
            signs = np.full((len(places), 2), np.nan, np.float32)
            if (tested := is_test[places]).any():
                signs[tested] = self.learner.novelty_signs(rows[places[tested]], self.head)
            return signs

        kinds = self.learner.kinds
        self.novelty_detector.follow(rows.values, classes, signs_of)
        self.novelty_detector.measure(kinds, self.column_drift.clocks(kinds))

    def novelty(self, rows: Rows) -> np.ndarray:
        signs = self.learner.novelty_signs(rows, self.head)
        return self.novelty_detector.novelty(rows.values, signs)

    def reconstruction_error(self, rows: Rows) -> np.ndarray:
        return self.learner.reconstruction_error(rows)

    def learn_unlabelled(self, rows: Rows) -> None:
        with rolled_back_on_failure(self):
            self.monitor.drifted = False
            self._flush()  # the queue must be learned by the model that predicted it
            self._make_room(self._kinds(rows), self.head.n_classes)
            self.column_drift.follow(rows.values, self.learner.kinds)
            self._follow_novelty(rows, np.full(len(rows), -1), np.full(len(rows), self.n_rows > 0))
            self.n_unlabelled += len(rows)
            self.learner.update_unlabelled(rows, self.head)  # type: ignore[attr-defined]

    def add_columns(self, n_more: int) -> None:
        """Take rows with more columns at their end, which were missing in all rows so far.

        It is called on a copy, so it need not be undone.
        """
        self._flush()
        n_columns = len(self.learner.kinds)
        reindex(self, "column", grown(n_columns, n_columns + n_more))
        self.learner.adopt(self.learner.kinds, self.head)

    def forget(self, kept: np.ndarray) -> None:
        """Keep only these classes, numbered anew in this order, and erase the others' rows.

        It is called on a copy, so it need not be undone.
        """
        self._flush()
        if self.window is not None:
            self.window.keep(self.window.observations[:, 0, kept].sum(axis=1) > 0)
        self.column_drift = ColumnDrift(len(self.learner.kinds))
        self.novelty_detector.forget(kept)
        self.learner.forget(kept)
        reindex(self, "class", kept)

    def snapshot(self, keep_rows: bool) -> "StreamModel":
        """A small copy that can do all that only reads, and shares no array that learning changes.

        With ``keep_rows`` it predicts exactly as this does. Without, it holds no training row.
        """
        frozen = shallow_copy(self)
        frozen.waiting, frozen.waiting_forecasts = (), ()
        vars(frozen).pop("waiting_hindsight", None)
        frozen.column_drift = self.column_drift.frozen()
        frozen.novelty_detector.freeze(keep_rows)
        if not keep_rows:
            frozen.window = frozen.stacker = None
            frozen.conformal = frozen.base_conformal
        frozen.monitor.drift_test.clear()
        frozen.monitor.change_test.clear()
        frozen.learner.freeze(keep_rows)
        reindex(frozen, "pooled", _NOTHING)
        return duplicate(frozen)
