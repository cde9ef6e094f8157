"""The life of an autoencoder on a stream: the paper's Algorithm 2."""

from collections.abc import Mapping, Sequence
from copy import copy
from typing import Any

import numpy as np

from .._data.rows import Rows
from .._features import leaks
from .._features.encoder import Inputs
from .._kernels import Backend
from .._nn import resize
from .._nn.heads import Head
from .._nn.layers import LIVE
from .._nn.redundancy import halving_trial
from .._nn.training import Recipe, train
from .._state.axes import grown, reindex
from .._state.parts import new_generator
from .._stream.learner import Learner, Opinions, Update
from . import filters, recipes, unlabelled
from .experts import Experts
from .lessons import Plan, lessons, plain_plan, with_replay
from .policies.base import Decision, Observation, Policy
from .replay import Replay, batch_edges
from .settings import Settings

_TRIAL_ROWS = 128  # on which the cost of merging is measured
_MERGE_ROWS = 256  # of each pool, on which units are compared before a merge
_GAIN_ROWS = 32  # on which the decoder's gain is fitted
_SHORTEST_PIECE = 32
# Rows between two refits of the coding, once the stream is eight times as long.
_UNIT_REFIT_ROWS, _REFIT_ROWS, _REFIT_ROWS_A_COLUMN = 32, 500, 5
_SAMPLE_ROWS, _SAMPLE_VALUES = 1500, 2**18  # by which it is refitted


class AutoencoderLearner(Learner, kind="autoencoder_learner"):
    """SDAE, MI-DAE or RA-DAE, as ``policy`` makes it."""

    def __init__(
        self,
        backend: Backend,
        settings: Settings,
        policy: Policy,
        n_columns: int,
        widths: list[int],
        seed: int,
    ) -> None:
        self.backend, self.settings, self.policy = backend, settings, policy
        self.rng = new_generator(seed)
        self.experts = Experts(backend, settings, n_columns, widths, self.rng)
        self.replay = Replay(n_columns)
        self.n_rows = self.n_concept_rows = self.n_chunk_rows = 0  # labelled
        self.proven_settings = copy(settings)  # under which training last succeeded
        self.n_uncoded = 0  # rows since the coding was last refitted

    def concept_changed(self, n_since: int) -> None:
        self.n_concept_rows = 0

    def update(self, update: Update, head: Head) -> Mapping[str, Any]:
        new, ends_chunk = self._store(update, head), update.chunk_error is not None
        seen = self._observe(update, head) if ends_chunk else None
        self._follow(update, head)
        details = {}
        if seen is not None:
            decision = self.policy.decide(seen, self.rng)
            self._carry_out(decision, head)
            details = {**decision.details, "action": decision.action, "width": self.widths()[0]}
            details["reconstruction_loss"] = seen.losses.mean()
        if len(new):
            self._train(new, head)
        return details

    def _store(self, update: Update, head: Head) -> np.ndarray:
        new = update.examples
        if update.rescaling is not None:
            for network in self.experts.networks:
                resize.rescale_outputs(network, *update.rescaling)
        if len(update.earlier_targets):
            self.replay.retarget(update.earlier_targets)
        # A row that was learned before has its own label in today's target encodings.
        encodings = update.encodings * update.is_new[:, None, None]
        places = self.replay.hold(new, head.classes_of(new.targets), encodings)
        self.replay.add(places, self.settings)
        self.n_rows, self.n_concept_rows = self.n_rows + len(new), self.n_concept_rows + len(new)
        self.n_chunk_rows += len(new)
        return places

    def _observe(self, update: Update, head: Head) -> Observation:
        """What the policy sees at the end of a chunk, before its last rows are learned."""
        settings, network, download = self.settings, self.experts.autoencoder, self.backend.download
        chunk, turn, cost = self.replay.newest(settings.chunk_size), self.policy.merge_trial(), None
        losses = np.zeros(1)
        if len(chunk):
            feed = self.feed(chunk[-self.policy.n_rows_to_reconstruct(settings) :])
            losses = download(network.reconstruction_loss(feed, LIVE)).astype(np.float64)
        if len(chunk) and turn is not None:
            outputs, share = halving_trial(network, self.feed(chunk[-_TRIAL_ROWS:]), turn)
            cost = head.divergence(*head.answers(head.scores(download(outputs)))) / share
        self.replay.close_chunk(settings, self.n_chunk_rows)
        self.n_chunk_rows = 0
        return Observation(
            n_samples_seen=update.n_samples_seen,
            error=update.chunk_error or 0.0,
            losses=np.nan_to_num(losses, nan=1e30, posinf=1e30),
            halving_cost=cost,
            width=network.width,
            classes=self.replay.store.classes[chunk],
            n_hard=len(self.replay.hard),
            pretraining=self._is_pretraining(),
        )

    def _follow(self, update: Update, head: Head) -> None:
        """Bring the encoder up to date with the rows."""
        new, is_new, is_unit = update.examples, update.is_new, self.settings.scaling == "unit"
        if not len(new):
            return
        self.experts.encoder.widen_range(new.values)
        self.n_uncoded += len(new)
        interval = (
            _UNIT_REFIT_ROWS
            if is_unit
            else max(_REFIT_ROWS, _REFIT_ROWS_A_COLUMN * len(self.kinds))
        )
        if self.n_uncoded >= min(interval, self.n_rows // 8) or (
            is_unit and update.chunk_error is not None
        ):
            leaking = self._leaking_clocks(head) if self.settings.scaling == "auto" else []
            self.refit_coding(self.n_rows - len(new), leaking)
        if is_new.any():
            counted = new if is_new.all() else new[np.flatnonzero(is_new)]
            outcomes, limit = head.outcomes(counted.targets), self.settings.max_categories
            self.experts.count(counted.rows, outcomes, update.weights[is_new], limit, self.rng)

    def refit_coding(self, n_learned: int, leaking: Sequence[int] = ()) -> None:
        n_rows = min(_SAMPLE_ROWS, max(_SAMPLE_VALUES // len(self.kinds), _GAIN_ROWS))
        sample = self.replay.scattered(1 if self.settings.scaling == "unit" else n_rows)
        self.experts.refit(self.replay.store.values.take(sample, axis=0), n_learned, leaking)
        self._keep_up()
        self.experts.autoencoder.refit_decoder_gain(self.feed(self.replay.latest[-_GAIN_ROWS:]))
        self.n_uncoded = 0

    def _leaking_clocks(self, head: Head) -> list[int]:
        store, places = self.replay.store, self.replay.newest(len(self.replay.latest))
        old, new = places[len(places) // 2 :][: leaks.BLOCK_ROWS], places[-leaks.BLOCK_ROWS :]
        clocks = leaks.clock_columns(store.values[old], store.values[new[: len(old)]])
        outcomes = head.outcomes(store.targets[places]) if len(clocks) else places
        return [each for each in clocks if leaks.is_leaking(store.values[places, each], outcomes)]

    def _carry_out(self, decision: Decision, head: Head) -> None:
        network, replay, settings, rng = (
            self.experts.autoencoder,
            self.replay,
            self.settings,
            self.rng,
        )
        if decision.hard_rows is not None:
            replay.hard = np.append(
                replay.hard, replay.newest(settings.chunk_size)[decision.hard_rows]
            )
        if decision.n_merged and decision.merge_by == "weights":
            resize.merge(network, resize.closest_pairs(network, decision.n_merged))
        elif decision.n_merged and len(replay.recent):
            # Of both pools, so that a unit which only an absent class uses does not look idle.
            drawn = [
                replay.rehearsal(pool, _MERGE_ROWS, settings, rng) for pool in ("recent", "diverse")
            ]
            resize.fold(network, self.feed(np.concatenate(drawn)), decision.n_merged)
        if decision.n_added:
            resize.increment(network, decision.n_added, rng)
        if decision.pool is not None:
            self._rehearse(decision, head)
        if decision.pool == "hard":
            replay.hard = replay.hard[:0]

    def _rehearse(self, decision: Decision, head: Head) -> None:
        """Fine-tune the autoencoder on a pool; after an increment, only its new units."""
        settings, pool = self.settings, str(decision.pool)
        places = self.replay.rehearsal(pool, decision.max_rows, settings, self.rng)
        if len(places):
            stops = batch_edges(len(places), settings.batch_size + settings.replay_rows)
            plan = plain_plan(
                self.replay, places, stops, np.full(len(places), pool == "diverse"), settings
            )
            recipe = self.recipe(0, rows_a_step=0)
            if decision.n_added:
                trained = resize.newest_units_mask(self.experts.autoencoder, decision.n_added)
                recipe = recipe._replace(trained=trained)
            self.run(plan, head, [recipe])

    def _train(self, new: np.ndarray, head: Head) -> None:
        batch_size = recipes.batch_size(self.settings, self.n_concept_rows)
        plan, _ = with_replay(self.replay, new, batch_size, self.settings, self.rng)
        rows_a_step = len(new) / (len(plan.stops) - 1)
        each = [self.recipe(place, rows_a_step) for place in range(len(self.experts.networks))]
        each[0] = each[0]._replace(pretrain=self._is_pretraining())
        self.run(plan, head, each)
        self.proven_settings = copy(self.settings)

    def recipe(self, place: int, rows_a_step: float) -> Recipe:
        encoder = self.experts.encoder
        fan_in = len(encoder.owners) * (recipes.RAMP_FAN_IN if encoder.is_table else 1)
        sizes = len(self.experts.networks), fan_in
        return recipes.recipe(self.settings, place, *sizes, self.n_concept_rows, rows_a_step)

    def run(self, plan: Plan, head: Head | None, each: list[Recipe]) -> None:
        """Train the first networks, by a recipe for ``each``."""
        for lesson in lessons(plan, self.replay, self.experts.encoder, head, self.settings):
            for network, recipe in zip(self.experts.networks, each, strict=False):
                train(network, head, lesson, recipe, self.rng)
        self.experts.verify(lesson.inputs.dense)

    def update_unlabelled(self, rows: Rows, head: Head) -> None:
        unlabelled.learn(self, rows, head)

    def _is_pretraining(self) -> bool:
        return self.n_rows <= self.settings.pretrain_rows

    def feed(self, places: np.ndarray) -> Any:
        """Stored rows, as the autoencoder takes them."""
        store = self.replay.store
        inputs = self.experts.encoder.encode(store.rows(places), store.encodings[places])
        return self.experts.autoencoder.feed(inputs)

    def adopt(self, kinds: np.ndarray, head: Head) -> None:
        if len(kinds) != len(self.experts.encoder.coded_columns) or (kinds != self.kinds).any():
            self.n_uncoded = max(self.n_rows, self.n_uncoded)  # so a refit is due
        self.experts.adopt(kinds, head.n_outputs)
        self._keep_up()

    def _keep_up(self) -> None:
        """Give the stored rows a blank target encoding for each new source."""
        store, n_sources = self.replay.store, len(self.experts.encoder.sources)
        if store.encodings.shape[1] < n_sources:
            reindex(store, "source", grown(store.encodings.shape[1], n_sources))

    def freeze(self, keep_rows: bool) -> None:
        vars(self).update(replay=None, policy=None, rng=None)
        self.experts.freeze(keep_rows)

    @property
    def history_columns(self) -> Mapping[str, Any]:
        return {
            "reconstruction_loss": np.float64,
            "width": np.int64,
            "action": "U9",
        } | self.policy.columns

    @property
    def is_proven(self) -> bool:
        return self.settings == self.proven_settings

    @property
    def n_experts(self) -> int:
        return 2 * len(self.experts.networks)

    @property
    def kinds(self) -> np.ndarray:
        return self.experts.encoder.kinds

    def opinions(self, rows: Rows) -> Opinions:
        return self._opinions(rows, self.experts.encoder.encode(rows))

    def _opinions(self, rows: Rows, inputs: Inputs) -> Opinions:
        return self.experts.opinions_on(inputs)

    def novelty_signs(self, rows: Rows, head: Head) -> np.ndarray:
        inputs, signs = self.experts.encoder.encode(rows), np.zeros((len(rows), 2), np.float32)
        if head.n_classes:
            outputs = self._opinions(rows, inputs).base
            signs[:, 0] = head.doubt(head.answers(head.scores(outputs)), head.quantiles(outputs))
        signs[:, 1] = self.experts.reconstruction_error(inputs)
        return signs

    def outline(self, values: np.ndarray) -> np.ndarray:
        return self.experts.encoder.outline(values)

    def longest_piece(self) -> float:
        """A young model learns a long call in parts, each of which tests it on the next. Without
        replay that would change its batches."""
        return max(_SHORTEST_PIECE, self.n_rows // 2) if self.settings.replay_rows else np.inf

    def latest_values(self, n_rows: int) -> np.ndarray:
        return self.replay.store.values[self.replay.latest[-n_rows:]]

    def reconstruction_error(self, rows: Rows) -> np.ndarray:
        return self.experts.reconstruction_error(self.experts.encoder.encode(rows))

    def widths(self) -> tuple[int, ...]:
        return self.experts.autoencoder.widths

    def filters(self) -> np.ndarray:
        return filters.by_column(self.experts.autoencoder, self.experts.encoder)
