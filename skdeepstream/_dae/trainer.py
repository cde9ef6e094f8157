"""Gradient steps on a network, and the moving average of its weights."""

import math
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from .._features.coder import Inputs
from .._kernels import Array
from .._state.parts import Part, new_generator
from . import resize
from .gradient import Batch, Gradient, Objective
from .network import MOMENTS, Network
from .noise import Noise
from .settings import Settings
from .targets import Target

GAIN_ROWS = 32  # on which the decoder's gain is fitted
_FEWEST_DECODED = 32  # reconstructing fewer rows at a time costs more in calls than in arithmetic
_GROUP_SIZE = 4  # batches: updating the average costs as much as a step's optimiser
_AVERAGED_SHARE = 1 / 5  # of the stream so far, at most: the first weights are the worst
_WEIGHT_DECAY = 0.1  # times the rate, in each step
# The shares of the units and of the keys that are hidden where labels are all noise.
_MOST_DROPOUT, _MOST_KEYS_HIDDEN, _FEWEST_KEYS_HIDDEN = 0.35, 0.5, 0.05
# The embedding's steps shrink by themselves, so they go by the first rate, if that is no faster.
_FASTEST_EMBEDDING, _UNIT_PACE = 0.003, 3.0
_SLOWING_SPELLS = 6  # of ``slowing_rows``, after which the rate falls no further
_SMOOTHED_SHARE = 0.1  # of the rarest class's probability, at most


class Lesson(NamedTuple):
    """Rows on the device, in batches that start and end at ``stops``."""

    inputs: Inputs
    labels: Array  # None if they have none
    shares: Array  # of its batch's label loss, for each row
    stops: list[int]
    offsets: Array = None  # see ``Batch``
    n_new: list[int] | None = None  # of each batch's rows, if the average is to follow


class Regime(NamedTuple):
    """How a lesson differs from the usual."""

    pretrain: bool = False
    corruption: float | None = None
    decodable: Array = None  # the weights of the first rows, if only those are reconstructed
    mask: Array = None  # of the parameters that learn
    moments: Array = None  # in place of the optimiser's own


class Trainer(Part, kind="trainer"):
    """A network, the settings under which it learns, and the source of its noise."""

    def __init__(
        self, target: Target, settings: Settings, n_inputs: int, widths: list[int], seed: int
    ) -> None:
        self.backend = backend = target.backend
        self.target = target
        self.settings = settings
        self.rng = new_generator(seed)
        unit = settings.scaling == "unit"
        self.network = Network(
            backend, [n_inputs, *widths, 0], settings.activation, settings.solver, unit, self.rng
        )
        self.n_averaged = 0  # rows since the moving average last started
        self.n_due_for_decoding = 0.0  # reconstruction_share of the rows since any were decoded
        self.most_smoothing = 1.0
        self.rebuild()

    def rebuild(self) -> None:
        self._gradient: Gradient | None = None

    def configure(self, settings: Settings) -> None:
        self.settings = settings

    def limit_smoothing(self, class_counts: np.ndarray) -> None:
        """Smoothing gives every class some probability, which a rare class must not notice.
        Noisy labels are smooth already."""
        counts = list(filter(None, class_counts.tolist()))
        share = _SMOOTHED_SHARE * max(1 - self.target.unexplained * self.settings.regularization, 0)
        self.most_smoothing = share * min(counts) / (sum(counts) / len(counts))

    def rehearse(
        self, lessons: Iterable[Lesson], owners: np.ndarray, n_newest_units: int = 0
    ) -> None:
        """Fine-tune on pooled rows; if asked, only the newest units."""
        regime = Regime()
        if n_newest_units:
            mask = resize.newest_units_mask(self.network, n_newest_units)
            moments = self.backend.xp.zeros_like(self.network.state[MOMENTS:])
            regime = Regime(mask=mask, moments=moments)
        for lesson in lessons:
            self.learn(lesson, owners, regime)

    def learn(self, lesson: Lesson, owners: np.ndarray, regime: Regime) -> None:
        """``owners`` gives the user's column for each dense input.

        A few batches at a time share one step of the embedding, and one of the average.
        """
        corruption = self.settings.corruption if regime.corruption is None else regime.corruption
        hidden = max(_FEWEST_KEYS_HIDDEN, _MOST_KEYS_HIDDEN * self.target.unexplained)
        hidden *= self.settings.regularization
        noise = Noise.drawn(lesson.inputs, owners, corruption, hidden, self.backend, self.rng)
        if lesson.labels is not None:
            lesson = lesson._replace(labels=self.target.coded(lesson.labels))
        n_batches = len(lesson.stops) - 1
        first_size = (n_batches - 1) % _GROUP_SIZE + 1
        for first, last in pairwise([0, *range(first_size, n_batches + 1, _GROUP_SIZE)]):
            self._learn_group(lesson, noise, lesson.stops[first : last + 1], regime)
            decay = _WEIGHT_DECAY * self.settings.regularization * min(self.rate, 0.1)
            if decay and regime.mask is None:
                self.network.shrink(1 - decay * (last - first))
            if lesson.n_new:
                self.blend(sum(lesson.n_new[first:last]))

    def _learn_group(self, lesson: Lesson, noise: Noise, stops: list[int], regime: Regime) -> None:
        network, start = self.network, stops[0]
        used = extra = deltas = None
        if noise.sparse is not None:
            used = network.embedding.look_up(noise.sparse[start : stops[-1]])
            extra = used.sums()
            deltas = self.backend.xp.zeros_like(extra)
        arrays = (
            lesson.inputs.dense,
            lesson.labels,
            lesson.shares,
            None,
            lesson.offsets,
            noise.dense,
        )
        for i, j in pairwise(stops):
            batch = Batch(
                *(None if array is None else array[i:j] for array in arrays),
                *(
                    None if array is None else array[i - start : j - start]
                    for array in (extra, deltas)
                ),
            )
            self.train(batch, noise.still_to_mask, regime)
        if used is not None and regime.mask is None:
            network.embedding.step(used, deltas, network.width, self.embedding_rates)

    @property
    def rate(self) -> float:
        """It starts again with the average, when a change has made the past untrue."""
        settings = self.settings
        spells = (
            min(self.n_averaged / settings.slowing_rows, _SLOWING_SPELLS)
            if settings.slowing_rows
            else 0
        )
        return settings.learning_rate_init / math.sqrt(1 + spells)

    @property
    def embedding_rates(self) -> tuple[float, float]:
        rate = min(self.settings.learning_rate_init, _FASTEST_EMBEDDING)
        return rate * _UNIT_PACE, rate * self.target.direct_pace

    @property
    def dropout(self) -> float:
        share = _MOST_DROPOUT * self.target.unexplained * self.settings.regularization
        return int(256 * share) / 256 if self.settings.activation == "relu" else 0.0

    def train(self, batch: Batch, corruption: float, regime: Regime) -> None:
        """Take a batch's steps."""
        settings, network = self.settings, self.network
        if self._gradient is None or self._gradient.sizes != network.sizes:
            self._gradient = Gradient(network, self.target)
        compute = self._gradient.layerwise if regime.pretrain else self._gradient.hybrid
        decodable = batch.weights if regime.decodable is None else regime.decodable
        for _ in range(settings.steps_per_batch):
            decoded, weight = self._rows_to_decode(decodable, labelled=batch.labels is not None)
            objective = Objective(
                corruption,
                settings.loss == "binary",
                1.0 if regime.pretrain else weight,  # the paper's λ belongs to fine-tuning alone
                min(settings.label_smoothing, self.most_smoothing),
                0.0 if regime.pretrain or batch.labels is None else self.dropout,
            )
            step = batch if decoded is None else batch._replace(reconstruction_weights=decoded)
            gradient = compute(network, step, objective, self.rng)
            if regime.mask is not None:
                gradient *= regime.mask
            network.step(gradient, self.rate, regime.moments)

    def _rows_to_decode(self, decodable: Array, labelled: bool) -> tuple[Array, float]:
        """The weights of the rows that this step reconstructs, or None, and their loss's weight."""
        weight = self.settings.reconstruction_weight
        share = self.settings.reconstruction_share if labelled else 1.0
        n_due = self.n_due_for_decoding + share * len(decodable)
        if weight and share < 1 and n_due < _FEWEST_DECODED:
            self.n_due_for_decoding = n_due
            return None, weight
        self.n_due_for_decoding = 0.0
        if not weight:
            return None, weight
        n_decoded = min(len(decodable), int(n_due))
        # The decoded rows stand in for all the rows since the last ones.
        return decodable[:n_decoded], weight * (n_due / share / n_decoded)

    def blend(self, n_rows: int) -> None:
        """Move the average towards the live weights, by what ``n_rows`` more rows warrant."""
        self.n_averaged += n_rows
        horizon = min(self.settings.averaging_rows, _AVERAGED_SHARE * self.n_averaged)
        self.network.update_average(n_rows / max(horizon, n_rows))

    def restart_average(self) -> None:
        self.n_averaged = 0
