"""The one loop: gate, encode, each expert's opinion, stack, monitor, update."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._data.rows import NUMBER, Rows
from .._nn.heads import Head
from .._stacking.conformal import Conformal
from .._stacking.stacker import Stacker
from .._stacking.window import Window
from .._state.axes import every_part, grown, reindex
from .._state.parts import Part, duplicate, shallow_copy
from .._state.rollback import rolled_back_on_failure
from .covariates import COMPARED_ROWS, column_changed
from .examples import Examples, Forecast
from .gate import Gate
from .learner import Learner, Update
from .lookout.lookout import Lookout
from .monitor import Monitor

_ROWS_PER_WAITING_ROW = 32  # learned before one more may wait: early rows each change a lot
_NOTHING = np.zeros(0, np.int64)


@dataclass
class LoopSettings(Part, kind="loop_settings"):
    """Each field means what the estimator parameter of the same name does."""

    chunk_size: int
    forget_on_drift: bool
    max_history: int
    max_waiting: int
    readout_window: int


class StreamModel(Part, kind="stream_model"):
    """A ``Learner``, and all that stands between it and a stream. All of it works on the host.

    The rows of small calls join the window at once. Up to ``max_waiting`` of them then wait in a
    queue, so that they share the fixed cost of the rest of the loop.
    """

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
        self.lookout = Lookout(n_columns)
        self.waiting: list[Examples] = []
        self.waiting_forecasts: list[Forecast] = []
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

    def forecast(self, rows: Rows) -> Forecast:
        """Changes nothing, not even a buffer."""
        return self._forecast(rows)[0]

    def _forecast(self, rows: Rows) -> tuple[Forecast, np.ndarray | None]:
        """Also the rows' outline, if there is a window to put it in."""
        head, opinions = self.head, self.learner.opinions(rows)
        scores = head.scores(np.concatenate([opinions.base[None], opinions.outputs]))
        base = answers = head.answers(scores[0])
        evidence, outline, mixed = scores[0][:, None], None, scores[0]
        if self.window is not None and self.stacker is not None:
            outline = self.learner.outline(rows.values)
            pieces = head.evidence(scores, self.window.vote(outline), self.window.recent)
            evidence = np.empty((len(rows), len(pieces), head.n_classes), scores.dtype)
            for place, piece in enumerate(pieces):
                evidence[:, place] = piece
            mixed = self.stacker.mix(evidence)
            answers = head.answers(mixed)
        quantiles = head.quantiles(opinions.base)
        return Forecast(answers, base, mixed, evidence, quantiles, opinions.encodings), outline

    def answers(self, rows: Rows) -> np.ndarray:
        return self._forecast(rows)[0].answers

    def quantiles(self, rows: Rows, levels: np.ndarray) -> np.ndarray:
        """Of shape (rows, targets, levels)."""
        forecast = self.forecast(rows)
        pairs = zip(self.conformal, forecast.quantiles.swapaxes(0, 1), strict=True)
        offsets = np.stack([each.quantiles(own, levels).T for each, own in pairs], axis=2)
        return np.moveaxis(self.head.answers(forecast.scores + offsets), 0, 2)

    def learn(
        self,
        rows: Rows,
        targets: np.ndarray,
        weights: np.ndarray | None,
        n_classes: int,
        repeated: bool = False,
    ) -> None:
        """Learn a piece, which does not run past the end of a chunk; or raise and change nothing.

        ``rows`` may be the caller's own memory. ``n_classes`` never falls, and counts declared
        classes too. ``repeated`` marks a later pass of ``fit``, whose errors prove nothing.
        """
        targets = targets.astype(np.float64).reshape(len(rows), -1)
        weights = np.ones(len(rows)) if weights is None else weights.copy()
        new, kinds = Examples(rows.values.copy(), rows.words, targets, weights), self._kinds(rows)
        is_usual = kinds is self.learner.kinds and n_classes == self.head.n_classes
        if is_usual and not repeated and self._has_room_to_wait(len(new)):
            self._enqueue(new)  # in one assignment, so there is nothing to undo
            return
        with rolled_back_on_failure(self):
            if repeated or not is_usual:
                self._flush()
                self._make_room(kinds, n_classes)
            start, drifted = 0, False
            while start < len(new):
                stop = int(min(start + self.learner.longest_piece(), len(new)))
                self._enqueue(new if stop - start == len(new) else new[start:stop])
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

    def _has_room_to_wait(self, n_rows: int) -> bool:
        n_allowed = min(self.settings.max_waiting, self.n_labelled // _ROWS_PER_WAITING_ROW)
        is_open = self.window is not None and self.learner.is_proven
        return is_open and self.n_waiting + n_rows <= n_allowed and n_rows < self.room()

    def _make_room(self, kinds: np.ndarray, n_classes: int) -> None:
        head, is_first = self.head, not self.head.n_classes and n_classes
        if n_classes > head.n_classes:
            reindex(self, "class", grown(head.n_classes, n_classes))
        self.learner.adopt(kinds, head)
        if is_first and head.n_quantiles:
            self.conformal = [Conformal() for _ in range(n_classes)]
            self.base_conformal = [Conformal() for _ in range(n_classes)]
        if is_first and self.settings.readout_window:
            none = np.zeros((0, n_classes))
            self.window = Window(
                self.settings.readout_window, len(kinds), head.observations(none, none)
            )
            scores, vote = (
                np.zeros((1 + self.learner.n_experts, 0, n_classes)),
                self.window.observations,
            )
            self.stacker = Stacker(len(head.evidence(scores, vote, self.window.recent)))

    def _enqueue(self, new: Examples) -> None:
        """Predict the rows as ``predict`` would, and let the next prediction see them."""
        (forecast, outline), window = self._forecast(new.rows), self.window
        if window is not None and outline is not None:
            observations = self.head.observations(self.head.truth(new.targets), forecast.base)
            window = window.extended(outline, observations, self.gate.relative(new.weights))
        vars(self).update(
            window=window,
            waiting=[*self.waiting, new],
            waiting_forecasts=[*self.waiting_forecasts, forecast],
            n_waiting=self.n_waiting + len(new),
        )

    def _flush(self, repeated: bool = False) -> None:
        """Learn the rows in the queue. The caller rolls it back."""
        if not self.waiting:
            return
        new, forecast = Examples.joined(self.waiting), Forecast.joined(self.waiting_forecasts)
        self.waiting, self.waiting_forecasts, self.n_waiting = [], [], 0
        head, was_trained = self.head, self.n_labelled > 0
        self.n_labelled += len(new)

        weights, is_new = self.gate.admit(new)
        is_new &= not repeated
        truth, classes = head.truth(new.targets), head.classes_of(new.targets)
        errors, wrong = head.judge(forecast.answers, truth)
        if not was_trained and not head.n_quantiles:
            errors = np.ones(len(new))  # no class was known, so none could have been predicted
        n_since = self.monitor.record(
            errors, wrong, classes, weights * (was_trained and not repeated)
        )
        self._look_out(new.rows, classes, is_new, forecast, was_trained)
        if was_trained:
            self._learn_from_forecast(forecast, truth, weights, is_new)

        used = np.flatnonzero(weights)
        if (
            n_since
            and self.settings.forget_on_drift
            and not self._is_explained(new.values, n_since)
        ):
            used = used[-n_since:]
            for part in every_part(self):
                part.concept_changed(max(n_since - len(new), 0))
        if len(used) < len(new):
            self._teach(new[used], forecast[used], weights[used], is_new[used], was_trained)
        else:
            self._teach(new, forecast, weights, is_new, was_trained)
        if self.window is not None:
            self.window.settle(new.values, self.learner.outline, self.n_labelled)

    def _learn_from_forecast(
        self, forecast: Forecast, truth: np.ndarray, weights: np.ndarray, is_new: np.ndarray
    ) -> None:
        if self.stacker is not None and is_new.any():
            slopes = self.head.slopes(forecast.evidence, forecast.answers, truth)
            self.stacker.learn(slopes, weights * is_new)
        means = {"conformal": forecast.scores, "base_conformal": forecast.evidence[:, 0]}
        for name, scores in means.items():
            for target, each in enumerate(getattr(self, name)):
                errors = (truth - scores)[:, target]
                each.update(forecast.quantiles[:, target], errors, is_new & (errors == errors))

    def _teach(
        self,
        new: Examples,
        forecast: Forecast,
        weights: np.ndarray,
        is_new: np.ndarray,
        was_trained: bool,
    ) -> None:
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
            self.window.rebuild()
        earlier, stored = np.split(stored, [len(stored) - len(new)])
        ends_chunk = monitor.chunk_rows >= self.settings.chunk_size
        update = Update(
            Examples(new.values, new.words, stored, new.weights),
            weights,
            is_new,
            forecast.encodings,
            earlier,
            rescaling,
            head.relative(monitor.chunk_error) if ends_chunk else None,
            self.n_rows,
        )
        details = self.learner.update(update, head)
        if ends_chunk:
            monitor.close_chunk(details, self.n_rows, self.settings.max_history)

    def _is_explained(self, newest: np.ndarray, n_since: int) -> bool:
        values = np.concatenate([self.learner.latest_values(n_since + 2 * COMPARED_ROWS), newest])
        return column_changed(values, self.learner.kinds, n_since)

    def _look_out(
        self,
        rows: Rows,
        classes: np.ndarray,
        is_new: np.ndarray,
        forecast: Forecast | None,
        was_trained: bool,
    ) -> None:
        def opinions(picked: slice) -> np.ndarray:
            return self._odd_signs(rows[picked])

        if not is_new.any():
            self.lookout.distrust_opinions()
        else:
            self.lookout.follow(
                rows.values,
                classes,
                self.learner.kinds,
                opinions if was_trained else None,
                self.n_labelled > 0,
            )

    def _odd_signs(self, rows: Rows) -> np.ndarray:
        """For each row, the learner's doubt of its answer, and its reconstruction loss."""
        head, losses = self.head, self.learner.reconstruction_error(rows)
        doubts = np.zeros_like(losses)
        if head.n_classes:
            outputs = self.learner.opinions(rows).base
            doubts = head.doubt(head.answers(head.scores(outputs)), head.quantiles(outputs))
        return np.stack([doubts, losses], axis=1, dtype=np.float32)

    def novelty(self, rows: Rows) -> np.ndarray:
        return self.lookout.oddness.shares(rows.values, self._odd_signs(rows))

    def reconstruction_error(self, rows: Rows) -> np.ndarray:
        return self.learner.reconstruction_error(rows)

    def learn_unlabelled(self, rows: Rows) -> None:
        with rolled_back_on_failure(self):
            self.monitor.drifted = False
            self._flush()  # the queue must be learned by the model that predicted it
            self._make_room(self._kinds(rows), self.head.n_classes)
            self._look_out(rows, np.full(len(rows), -1), np.ones(1, bool), None, self.n_rows > 0)
            self.n_unlabelled += len(rows)
            self.learner.update_unlabelled(rows, self.head)  # type: ignore[attr-defined]

    def add_columns(self, n_more: int) -> None:
        """Take rows with more columns at their end, which were missing in all rows so far.

        It is called on a copy, so it need not be undone.
        """
        self._flush()
        n_columns = len(self.learner.kinds)
        reindex(self, "column", grown(n_columns, n_columns + n_more))
        self.lookout.add_columns(n_more)
        self.learner.adopt(self.learner.kinds, self.head)

    def forget(self, kept: np.ndarray) -> None:
        """Keep only these classes, numbered anew in this order, and erase the others' rows.

        It is called on a copy, so it need not be undone.
        """
        self._flush()
        if self.window is not None:
            self.window.keep(self.window.observations[:, 0, kept].any(axis=1))
        numbers = np.full(self.head.n_classes, -1)
        numbers[kept] = np.arange(len(kept))
        self.lookout.forget(numbers)
        reindex(self, "class", kept)

    def snapshot(self, keep_rows: bool) -> "StreamModel":
        """A small copy that can do all that only reads, and shares no array that learning changes.

        With ``keep_rows`` it predicts exactly as this does. Without, it holds no training row.
        """
        frozen = shallow_copy(self)
        frozen.waiting, frozen.waiting_forecasts = [], []
        frozen.lookout = self.lookout.stripped(keep_rows)
        if not keep_rows:
            frozen.window = frozen.stacker = None
            frozen.conformal = frozen.base_conformal
        frozen.monitor.drift_test.clear()
        frozen.monitor.change_test.clear()
        frozen.learner.freeze(keep_rows)
        reindex(frozen, "pooled", _NOTHING)
        return duplicate(frozen)
