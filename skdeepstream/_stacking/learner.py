"""The read-out as a learner: it predicts for the one inside, and lets rows wait for it."""

from copy import copy

import numpy as np

from .._dae import snapshots
from .._dae.learner import AutoencoderLearner
from .._dae.policies import Policy
from .._dae.pools import Examples
from .._dae.scores import Forecast
from .._dae.settings import Settings
from .._dae.targets import Target
from .._data.rows import Rows
from .._kernels import Array
from .._state.parts import Part, altered, duplicate
from .._state.rollback import rolled_back_on_failure
from .._stream.history import History
from .._stream.learner import Learner
from . import upkeep
from .amount_blend import AmountBlend
from .blend import N_OPINIONS, Blend
from .window import N_TESTIMONIES, Window

_ROWS_PER_WAITING_ROW = 32  # learned before one more may wait: early rows each change a lot


class Call(Part, kind="waiting_call"):
    """The rows of one call, their ``outline``, and how many rows waited before them."""

    on_device = ("rows", "outline")

    def __init__(self, learner: Learner, new: Examples, outline: Array, n_before: int) -> None:
        self.backend = learner.backend
        self.rows, self.labels, self.weights, self.words = new[:4]
        self.outline = outline
        self.n_before, self.n_after = n_before, n_before + len(outline)


class Readout(Learner, kind="readout"):
    """Predicts by a blend of the inner learner's opinions and a window of the latest rows.

    The rows of small calls join the window at once. Up to ``max_waiting`` of them wait before the
    inner learner gets them, so that they share the fixed cost of scoring and training.
    """

    changed_in_place = ("learner", "window", "blend")

    def __init__(
        self, learner: AutoencoderLearner, blend: Blend | AmountBlend, n_columns: int
    ) -> None:
        settings = learner.settings
        self.backend, self.learner = learner.backend, learner
        self.window = Window(self.backend, n_columns, settings.readout_window, settings.max_waiting)
        self.blend = blend
        self.waiting: list[Call] = []
        self.proven_settings = copy(settings)  # under which training last succeeded
        self.settings_are_proven = True  # if not, no row waits: a bad value must fail at once
        self.rebuild()

    def rebuild(self) -> None:
        """Call it after any change, except to the rows that wait."""
        pass

    @property
    def n_waiting(self) -> int:
        return self.waiting[-1].n_after if self.waiting else 0

    def probabilities(self, X: Array) -> Array:
        return self.answers(X)

    def answers(self, X: Array) -> Array:
        rows, window = Rows.of(X), self.window
        outline = self.learner.coder.outline(rows.values)
        evidence = self.blend.new_evidence(len(outline))
        self.learner.opinions(
            self.learner.feed(rows.values, rows.words, outline), evidence[:N_OPINIONS]
        )
        self._complete(evidence, window.closeness(outline), window.recency(self.n_waiting))
        return self.blend.answers(evidence)

    def _complete(self, evidence: Array, closeness: Array, recency: Array) -> None:
        """Add the rest to the opinions, for a window whose rows are as old as ``recency`` says."""
        self.window.testify(closeness, recency, evidence[N_OPINIONS : N_OPINIONS + N_TESTIMONIES])
        self.blend.complete(evidence)

    def learn(
        self,
        X: Array,
        labels: np.ndarray,
        weights: np.ndarray | None,
        n_classes: int,
        repeated: bool,
    ) -> None:
        rows, n_waiting = Rows.of(X), self.n_waiting
        outline = self.learner.coder.outline(rows.values)
        if (
            not repeated
            and self._may_wait(n_waiting + len(rows), n_classes)
            and self._is_usual(rows)
            and (marks := self.blend.marks_in_waiting(self.learner, rows, outline, labels))
            is not None
        ):
            new = Examples.of(Rows(rows.values.copy(), rows.words), labels, weights)
            relative = new.weights / self.learner.monitor.weight_scale.mean
            self.window.stage(outline, marks, relative, n_waiting)
            # The one change that counts, so there is none to undo.
            self.waiting = [*self.waiting, Call(self, new, outline, n_waiting)]
            return
        with rolled_back_on_failure(self):
            last = Call(self, Examples.of(rows, labels, weights), outline, n_waiting)
            self._hand_over([*self.waiting, last], rows.kinds, n_classes, repeated)
            self.rebuild()

    def _is_usual(self, rows: Rows) -> bool:
        return rows.kinds is None or self.learner.coder.knows(rows.kinds)

    def _may_wait(self, n_rows: int, n_classes: int) -> bool:
        learner = self.learner
        n_allowed = (learner.n_labelled + self.n_waiting) // _ROWS_PER_WAITING_ROW
        return (
            n_rows <= min(self.window.n_spare, n_allowed)
            and n_rows < learner.room()
            and n_classes == learner.n_classes
            and self.settings_are_proven
        )

    def _hand_over(
        self, calls: list[Call], kinds: np.ndarray | None, n_classes: int, repeated: bool
    ) -> None:
        """Predict the rows again as they were predicted, teach them, and learn what to trust."""
        learner, window, blend = self.learner, self.window, self.blend
        n_known, self._plan = learner.n_classes, None
        if n_classes > n_known:
            for part in (learner, window, blend):
                part.add_classes(n_classes)
        new, outline, n_before = self._joined(calls)
        rows = Rows(new.rows, new.words, kinds)
        forecast, weights, counted = self._forecast(rows, new, outline, n_before, n_known)
        outcome = learner.update(rows, new.labels, new.weights, forecast, repeated)

        window.remember(new, outline, blend.marks(learner, new.labels, window.size), counted[0])
        if outcome.n_rescaled:
            window.rescale(learner.coder.outline, outcome.n_rescaled, learner.n_labelled)
        blend.learn(outcome, new, weights, repeated, learner.monitor.arrivals.is_sorted)
        if not self.settings_are_proven:
            self.proven_settings, self.settings_are_proven = copy(learner.settings), True
        self.waiting = []

    def _forecast(
        self, rows: Rows, new: Examples, outline: Array, n_before: int | np.ndarray, n_known: int
    ) -> tuple[Forecast, np.ndarray, Array]:
        """Also the rows' weights for ``Blend.review``, and those with an outage's as 0."""
        learner, window, blend = self.learner, self.window, self.blend
        stuck, scale = learner.stuck(rows), copy(learner.monitor.weight_scale)
        scale.update(new.weights)
        weights = np.array([new.weights / scale.mean, scale.in_trials(new.weights)])

        feed, closeness = learner.feed(new.rows, new.words, outline), window.closeness(outline)
        prompt = blend.new_evidence(len(rows))
        learner.opinions(feed, prompt[:N_OPINIONS])
        late = prompt.copy()
        self._complete(prompt, closeness, window.recency(n_before))
        self._complete(late, closeness, window.late_recency())
        # In an outage every expert is useless, which says nothing of how good they will be after.
        counted = self.backend.upload(weights.astype(np.float32)) * ~stuck
        answers, feedback = blend.review(learner, prompt, late, new.labels, counted)

        guesses = learner.target.guesses(answers, prompt[N_OPINIONS - 1], n_known)
        return Forecast(feed, guesses, n_known > 0, stuck, feedback), weights, counted

    def _joined(self, calls: list[Call]) -> tuple[Examples, Array, int | np.ndarray]:
        """The calls' rows, their outline, and for each how many waited when it was predicted."""
        parts = [Examples(call.rows, call.labels, call.weights, call.words) for call in calls]
        if len(calls) == 1:
            return parts[0], calls[0].outline, calls[0].n_before
        outline = self.backend.xp.concatenate([call.outline for call in calls])
        n_before = np.repeat(
            [call.n_before for call in calls], [len(call.labels) for call in calls]
        )
        return Examples.joined(parts, self.backend), outline, n_before

    def learn_unlabelled(self, X: Array) -> None:
        learner = self.learner
        with rolled_back_on_failure(self):
            learner.monitor.lower_flag()
            self._clear_waiting()  # they must be scored by the network that predicted them
            learner.update_unlabelled(X)
            if len(self.window.rows):
                self.window.rescale(learner.coder.outline, 0, learner.n_labelled)
            self.rebuild()

    def _clear_waiting(self) -> None:
        if self.waiting:
            self._hand_over(self.waiting, None, self.learner.n_classes, repeated=False)

    def add_columns(self, n_more: int) -> None:
        self._clear_waiting()
        upkeep.add_columns(self, n_more)
        self.rebuild()

    def forget(self, kept: np.ndarray) -> None:
        self._clear_waiting()
        upkeep.forget(self, kept)
        self.rebuild()

    def snapshot(self, keep_rows: bool) -> Learner:
        learner = snapshots.stripped(self.learner, keep_rows)
        if keep_rows:
            return duplicate(altered(self, learner=learner, window=altered(self.window, rows=None)))
        return duplicate(altered(learner, n_labelled=learner.n_labelled + self.n_waiting))

    def configure(self, settings: Settings, policy: Policy) -> None:
        self.learner.configure(settings, policy)
        self.settings_are_proven = settings == self.proven_settings
        self.rebuild()

    @property
    def settings(self) -> Settings:
        return self.learner.settings

    @property
    def target(self) -> Target:
        return self.learner.target

    @property
    def n_columns(self) -> int:
        return self.learner.n_columns

    @property
    def n_rows(self) -> int:  # type: ignore[override]
        return self.learner.n_rows + self.n_waiting

    @property
    def history(self) -> History:  # type: ignore[override]
        return self.learner.monitor.history

    @property
    def drifted(self) -> bool:  # type: ignore[override]
        return not self.waiting and self.learner.drifted

    def room(self) -> int:
        return self.learner.room() - self.n_waiting

    def widths(self) -> tuple[int, ...]:
        return self.learner.widths()

    def filters(self) -> Array:
        return self.learner.filters()

    def encode(self, X: Array) -> Array:
        return self.learner.encode(X)

    def reconstruction_error(self, X: Array) -> Array:
        return self.learner.reconstruction_error(X)

    def novelty(self, X: Array) -> Array:
        return self.learner.novelty(X)
