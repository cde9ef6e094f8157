"""The life of an autoencoder on a stream: score, act, train (the paper's Algorithm 2)."""

from typing import NamedTuple

import numpy as np

from .._data.rows import Bags, Rows
from .._features.coder import Coder, Growth, News
from .._kernels import Array
from .._state.parts import duplicate
from .._state.rollback import rolled_back_on_failure
from .._stream.history import History
from .._stream.learner import DivergenceError, Learner
from .._stream.lookout.lookout import Lookout
from . import forgetting, resize, self_training, snapshots, widening
from .filters import by_column
from .monitor import Monitor
from .network import AVERAGE, LIVE, Feed
from .policies import Decision, Observation, Policy
from .pools import Examples, classes_of
from .redundancy import halving_cost
from .replay import NEARLY_EXPLAINED, Replay
from .scores import Forecast, Scores
from .settings import Settings
from .targets import Target, Verdict
from .trainer import GAIN_ROWS, Regime, Trainer

_TRIAL_ROWS = 128  # on which the cost of merging is measured
_CHECKED_ROWS = 8  # whose outputs must be finite after training


class Outcome(NamedTuple):
    """What came of learning a piece, for whoever made its forecast."""

    scores: Scores
    verdict: Verdict
    forgot: bool  # whether the rows from before a change were dropped
    n_rescaled: int  # rows that the scaler took into account; 0 if it did not move


class AutoencoderLearner(Learner, kind="autoencoder_learner"):
    """SDAE, MI-DAE or RA-DAE, as ``policy`` makes it."""

    changed_in_place = ("trainer", "coder", "replay", "policy", "monitor", "lookout")

    def __init__(
        self,
        target: Target,
        settings: Settings,
        policy: Policy,
        n_columns: int,
        widths: list[int],
        seed: int,
    ) -> None:
        self.backend = backend = target.backend
        self.coder = Coder(backend, settings.scaling, n_columns)
        self.trainer = Trainer(target, settings, n_columns, widths, seed)
        self.replay = Replay(backend, settings, n_columns)
        self.policy = policy
        self.monitor = Monitor(policy.columns, target.least_drift)
        self.lookout = Lookout(backend, n_columns)
        self.n_labelled = self.n_unlabelled = 0

    def learn(
        self,
        X: Array,
        labels: np.ndarray,
        weights: np.ndarray | None,
        n_classes: int,
        repeated: bool,
    ) -> None:
        with rolled_back_on_failure(self):
            n_known = self.n_classes
            self.add_classes(n_classes)
            rows = Rows.of(X)
            feed = self.feed(rows.values, rows.words)
            answers = self.own_answers(feed)
            guesses = self.target.guesses(answers, answers, n_known)
            forecast = Forecast(feed, guesses, n_known > 0, self.stuck(rows))
            self.update(rows, labels, weights, forecast, repeated)

    def update(
        self,
        rows: Rows,
        labels: np.ndarray,
        weights: np.ndarray | None,
        forecast: Forecast,
        repeated: bool,
    ) -> Outcome:
        """Algorithm 2, on rows for which ``forecast`` was made. The caller rolls it back."""
        new, ends_chunk = Examples.of(rows, labels, weights), len(rows) == self.room()
        new = new._replace(records=self._records(new, forecast.feed, repeated))
        if repeated:
            self.lookout.distrust_opinions()
        else:
            self._look_out(rows, classes_of(labels), forecast.feed, forecast.was_possible)
        self.n_labelled += len(rows)
        self.replay.add(new, self.n_classes)

        scores = self._score(new, forecast, ends_chunk)
        verdict, forgot = self._judge(scores, new, tested=forecast.was_possible and not repeated)
        new = new._replace(labels=verdict.labels)
        # Among sorted rows, a record would tell when its row came, and so its class.
        unrecorded = scores.stuck | (repeated or self.monitor.arrivals.is_sorted)
        weights = new.weights / self.monitor.weight_scale.mean * ~unrecorded
        news = News(scores.stuck, self.target.outcomes(new.labels), weights)
        limit = self.settings.max_categories
        growth = self.coder.follow(rows, self.replay, news, self.n_labelled, ends_chunk, limit)
        self._keep_up(growth)
        if ends_chunk:
            self._act(scores)
        self._train(new, ends_chunk)
        return Outcome(scores, verdict, forgot, growth.n_rescaled)

    def _look_out(self, rows: Rows, classes: np.ndarray, feed: Feed, is_trained: bool) -> None:
        def opinions(picked: slice) -> Array:
            return self._odd_signs(Feed(*(None if a is None else a[picked].copy() for a in feed)))

        kinds = self.coder.layout.kinds if rows.kinds is None else rows.kinds
        self.lookout.follow(
            rows.values, classes, kinds, opinions if is_trained else None, self.n_labelled > 0
        )

    def _odd_signs(self, feed: Feed) -> Array:
        """For each row, the network's doubt of its answer, and its reconstruction loss."""
        xp = self.backend.xp
        losses = self.trainer.network.reconstruction_loss(feed.x, AVERAGE, feed.extra)
        doubts = self.target.doubt(self.own_answers(feed)) if self.n_classes else 0 * losses
        return xp.stack([doubts, losses], axis=1)

    def _records(self, new: Examples, feed: Feed, repeated: bool) -> Array:
        """Those with which the rows were predicted, unless they held the rows' own labels."""
        if not self.coder.n_records:
            return None
        if repeated:
            outcomes = self.target.outcomes(self.target.stored(new.labels))
            return self.coder.records_without(new.rows, outcomes)
        return feed.x[:, -self.coder.n_records :].copy()

    def _score(self, new: Examples, forecast: Forecast, ends_chunk: bool) -> Scores:
        """All that the host needs to know before training, fetched in one wait for the device."""
        network, losses, cost = self.trainer.network, None, None
        if ends_chunk:
            n_reconstructed = self.policy.n_rows_to_reconstruct(self.settings)
            turn = self.policy.merge_trial()
            n_tried = 0 if turn is None else min(_TRIAL_ROWS, self.settings.chunk_size)
            n_rows = max(n_reconstructed, n_tried)
            feed = forecast.feed if n_rows <= len(new.labels) else self._newest(n_rows)
            x, extra = feed.last(n_reconstructed)
            losses = network.reconstruction_loss(x, LIVE, extra)
            if turn is not None:
                x, extra = feed.last(n_tried)
                cost = halving_cost(network, self.target, x, turn, extra)
        norm = network.squared_norm().reshape(1)
        scores = Scores(forecast.guesses, forecast.stuck, norm, losses, cost, forecast.feedback)
        scores = scores.fetched(self.backend)
        network.tighten_bound(float(scores.squared_norm[0]))
        return scores

    def _keep_up(self, growth: Growth) -> None:
        network = self.trainer.network
        for place, n_more in growth.insertions:
            resize.insert_inputs(network, place, n_more)
        if len(growth.slots):
            network.embedding.clear(growth.slots, self.settings.max_categories)

    def _judge(self, scores: Scores, new: Examples, tested: bool) -> tuple[Verdict, bool]:
        """Record the misses, and forget what a change has made untrue. Also says whether it did."""
        counted = self.monitor.weigh(new.weights)
        verdict = self.target.judge(scores.guesses, new.labels, counted, tested)
        if verdict.labels is not new.labels:
            self.replay.relabel_newest(verdict.labels)
        if verdict.output_factor != 1:
            resize.stretch_amount(self.trainer.network, verdict.output_factor)
        self.replay.note_misses(verdict.wrong & tested)
        may_forget = self.settings.forget_on_drift
        if n_since := self.monitor.record(verdict, counted & tested, scores.stuck, may_forget):
            self.replay.forget(n_since)
        if n_since or self.monitor.arrivals.is_sorted:
            self.trainer.restart_average()
            self.coder.records.forget()
        return verdict, n_since > 0

    def _act(self, scores: Scores) -> None:
        settings, trainer = self.settings, self.trainer
        observation = Observation(
            n_samples_seen=self.n_rows,
            error=min(self.monitor.chunk_misses / settings.chunk_size / self.target.unit, 1.0),
            losses=np.nan_to_num(scores.losses, nan=1e30, posinf=1e30),
            halving_cost=None if scores.halving_cost is None else float(scores.halving_cost[0]),
            width=trainer.network.width,
            chunk=self.replay.close_chunk(settings),
            pretraining=self._is_pretraining(),
        )
        decision = self.policy.decide(observation, trainer.rng)
        self._carry_out(decision)
        self.monitor.close_chunk(observation, decision, trainer.network.width, settings.max_history)

    def _carry_out(self, decision: Decision) -> None:
        trainer, replay = self.trainer, self.replay
        if decision.n_merged and decision.merge_by == "weights":
            resize.merge(trainer.network, resize.closest_pairs(trainer.network, decision.n_merged))
        elif decision.n_merged:
            x, extra = trainer.network.feed(replay.sample(self.coder, trainer.rng))
            resize.fold(trainer.network, x, decision.n_merged, extra)
        if decision.n_added:
            resize.increment(trainer.network, decision.n_added, trainer.rng)
        if decision.pool is not None:
            lessons = replay.rehearsal(
                decision.pool, decision.max_rows, self.coder, self.settings, trainer.rng
            )
            trainer.rehearse(lessons, self.coder.owners(), n_newest_units=decision.n_added)

    def _train(self, new: Examples, ends_chunk: bool) -> None:
        settings, trainer = self.settings, self.trainer
        if ends_chunk or self.n_labelled < settings.chunk_size:
            trainer.network.refit_decoder_gain(*self._newest(min(GAIN_ROWS, self.n_labelled)))
        trainer.limit_smoothing(self.replay.class_counts)
        # Classes that come one after another are missed for being new, and not for noise.
        adapts = settings.regularization and not self.monitor.arrivals.is_sorted
        unexplained = self.target.unexplained if adapts else None
        lesson = self.replay.lesson(new, self.coder, settings, trainer.rng, unexplained)
        if self.target.unexplained < NEARLY_EXPLAINED:
            # Classes that hardly overlap need no prior, and the rarer are learned better without.
            lesson = lesson._replace(offsets=None)
        if (
            blur := self.monitor.weight_scale.blur(len(self.replay.recent))
            * settings.regularization
        ):
            noise = trainer.rng.standard_normal(lesson.inputs.dense.shape, np.float32)
            lesson.inputs.dense += self.backend.upload(noise * blur)
        trainer.learn(lesson, self.coder.owners(), Regime(pretrain=self._is_pretraining()))
        if self.monitor.arrivals.is_sorted:
            trainer.network.update_average(1)
        elif len(late := self.monitor.arrivals.latecomers()):
            trainer.network.adopt_outputs(late)  # their average is mostly of a time before them
        self._verify(lesson.inputs.dense)

    def learn_unlabelled(self, X: Array) -> None:
        with rolled_back_on_failure(self):
            self.monitor.lower_flag()
            self.update_unlabelled(X)

    def update_unlabelled(self, X: Array) -> None:
        """The caller rolls it back."""
        rows = Rows.of(X)
        self.n_unlabelled += len(rows)
        self._keep_up(self.coder.follow_unlabelled(rows, is_all=not self.n_labelled))
        inputs = self.coder.code(rows.values, rows.words)
        feed, is_trained = self.trainer.network.feed(inputs), self.n_rows > len(rows)
        self._look_out(rows, np.full(len(rows), -1), feed, is_trained)
        self_training.learn(inputs, self.trainer, self.replay, self.coder)
        self._verify(inputs.dense)

    def add_classes(self, n_classes: int) -> None:
        if n_classes > self.n_classes:
            resize.add_classes(self.trainer.network, n_classes)
            self.monitor.add_classes(n_classes)

    def add_columns(self, n_more: int) -> None:
        widening.add_columns(self, n_more)

    def forget(self, kept: np.ndarray) -> None:
        forgetting.forget(self, kept)

    def snapshot(self, keep_rows: bool) -> "AutoencoderLearner":
        return duplicate(snapshots.stripped(self, keep_rows))

    def configure(self, settings: Settings, policy: Policy) -> None:
        self.trainer.configure(settings)
        self.policy.configure(policy)

    def stuck(self, rows: Rows) -> Array:
        """Whether each of the stream's next rows has no value that the row before it lacked."""
        xp, X = self.backend.xp, rows.values
        before = self.replay.newest_rows(1) if self.n_labelled else xp.full(X[:1].shape, np.nan)
        stuck = ((xp.concatenate([before, X[:-1]]) == X) | xp.isnan(X)).all(axis=1)
        if (
            rows.words is None
            or self.coder.layout.kinds.any()
            or (rows.kinds is not None and rows.kinds.any())
        ):
            return stuck
        return self.backend.upload(rows.words.sizes == 0)  # a sparse matrix, which has only words

    def _newest(self, n_rows: int) -> Feed:
        recent = self.replay.recent
        rows = recent.take(recent.newest(n_rows))
        return self.trainer.network.feed(self.coder.code(rows.rows, rows.words, None, rows.records))

    def _is_pretraining(self) -> bool:
        return self.n_labelled <= self.settings.pretrain_rows

    def _verify(self, x: Array) -> None:
        network = self.trainer.network
        if network.may_have_overflowed() and not network.is_finite(x[-_CHECKED_ROWS:]):
            raise DivergenceError

    @property
    def settings(self) -> Settings:
        return self.trainer.settings

    @property
    def target(self) -> Target:
        return self.trainer.target

    @property
    def n_columns(self) -> int:
        return self.coder.n_columns

    @property
    def n_classes(self) -> int:
        return self.trainer.network.sizes[-1]

    @property
    def n_rows(self) -> int:  # type: ignore[override]
        return self.n_labelled + self.n_unlabelled

    @property
    def history(self) -> History:  # type: ignore[override]
        return self.monitor.history

    @property
    def drifted(self) -> bool:  # type: ignore[override]
        return self.monitor.drifted

    def room(self) -> int:
        chunk_size = self.trainer.settings.chunk_size
        return chunk_size - self.n_labelled % chunk_size

    def widths(self) -> tuple[int, ...]:
        return tuple(self.trainer.network.sizes[1:-1])

    def filters(self) -> Array:
        return by_column(self.trainer.network, self.coder)

    def feed(self, values: Array, words: Bags | None, outline: Array = None) -> Feed:
        return self.trainer.network.feed(self.coder.code(values, words, outline))

    def _feed_of(self, X: Array) -> Feed:
        rows = Rows.of(X)
        return self.feed(rows.values, rows.words)

    def encode(self, X: Array) -> Array:
        x, extra = self._feed_of(X)
        return self.trainer.network.encode(x, AVERAGE, extra=extra)

    def reconstruction_error(self, X: Array) -> Array:
        x, extra = self._feed_of(X)
        return self.trainer.network.reconstruction_loss(x, AVERAGE, extra)

    def novelty(self, X: Array) -> Array:
        return self.lookout.oddness.shares(Rows.of(X).values, self._odd_signs(self._feed_of(X)))

    def probabilities(self, X: Array) -> Array:
        return self.answers(X)

    def answers(self, X: Array) -> Array:
        """Probabilities, or each row's amount and its expected error: see ``Target.finish``."""
        return self.own_answers(self._feed_of(X))

    def own_answers(self, feed: Feed) -> Array:
        answers = self.trainer.network.logits(feed.x, AVERAGE, extra=feed.extra)
        self.target.finish(answers)
        return answers

    def opinions(self, feed: Feed, out: Array) -> None:
        """The live and the averaged weights' answers, into ``out`` (2, rows, outputs)."""
        network = self.trainer.network
        network.logits(feed.x, LIVE, out[0], 0, feed.extra)
        network.logits(feed.x, AVERAGE, out[1], 0, feed.extra)
        self.trainer.target.finish(out.reshape(-1, out.shape[2]))
