"""The encoder and the networks that read it, which must change together."""

from collections.abc import Sequence

import numpy as np

from .._data.rows import Rows
from .._features.encoder import Encoder, Inputs
from .._kernels import Array, Backend
from .._nn import resize
from .._nn.layers import AVERAGE, LIVE, MOMENTS
from .._nn.network import Feed, Network
from .._state.axes import grown, reindex
from .._state.parts import Part
from .._stream.learner import DivergenceError, Opinions
from .recipes import COMPANION_WIDTH
from .settings import Settings

_HALF = np.array(0.5, np.float32)
_YOUNG_ROWS = 64  # before so many are learned, the weights hold nothing worth converting
_GROWTH = 1.25  # of the embeddings, when they are full
_CHECKED_ROWS, _LARGEST = 8, 1e15  # after training, so many rows' outputs must be below this
FEWEST_TO_KEEP = 5  # rows in which a value must have come, to be in a snapshot without rows


class Experts(Part, kind="experts"):
    """The denoising autoencoder and, under ``regularization``, a small companion. Each gives two
    opinions: that of its live weights, and that of their moving average."""

    def __init__(
        self,
        backend: Backend,
        settings: Settings,
        n_columns: int,
        widths: list[int],
        rng: np.random.Generator,
    ) -> None:
        self.backend = backend
        self.encoder = Encoder(backend, settings.scaling, n_columns)
        options = settings.activation, settings.solver, settings.scaling == "unit", rng
        self.networks = [Network(backend, [n_columns, *widths], *options)]
        if settings.regularization:
            self.networks.append(Network(backend, [n_columns, COMPANION_WIDTH], *options))

    @property
    def autoencoder(self) -> Network:
        return self.networks[0]

    def opinions_on(self, inputs: Inputs) -> Opinions:
        networks = self.networks
        shape = 2 * len(networks), len(inputs.dense), networks[0].n_outputs
        outputs = self.backend.xp.empty(shape, np.float32)
        for place, network in enumerate(networks):
            network.predict(inputs, outputs[2 * place : 2 * place + 2])
        outputs = self.backend.download(outputs)
        base = outputs[AVERAGE] if len(networks) == 1 else (outputs[AVERAGE] + outputs[-1]) * _HALF
        return Opinions(outputs, base, inputs.encodings)

    def encode(self, rows: Rows) -> np.ndarray:
        feed = self.autoencoder.feed(self.encoder.encode(rows))
        return self.backend.download(self.autoencoder.encode(feed, AVERAGE))

    def reconstruction_error(self, inputs: Inputs) -> np.ndarray:
        feed = self.autoencoder.feed(inputs)
        return self.backend.download(self.autoencoder.reconstruction_loss(feed, AVERAGE))

    def adopt(self, kinds: np.ndarray, n_outputs: int) -> None:
        sizes = self.encoder.block_sizes
        self.encoder.adopt(kinds)
        self._add_inputs(sizes)
        if self.autoencoder.n_outputs < n_outputs:
            self._reindex_outputs(grown(self.autoencoder.n_outputs, n_outputs))

    def _reindex_outputs(self, sources: np.ndarray) -> None:
        for network in self.networks:
            resize.reindex_outputs(network, sources, direct=network is self.autoencoder)

    def reindexed(self, axis: str, sources: np.ndarray) -> bool:
        if axis == "class" and (sources >= 0).all():  # some are forgotten
            self._reindex_outputs(sources)
            if sources[0]:  # the encodings were of a class that has gone
                self.encoder.target_encoding.concept_changed(0)
        return False

    def _add_inputs(self, old_sizes: list[int]) -> None:
        """Their weights are zero, so that no prediction changes."""
        if self.encoder.block_sizes != old_sizes:
            for network in self.networks:
                reindex(network, "input", self.encoder.input_sources(old_sizes))

    def refit(self, sample: np.ndarray, n_learned: int, leaking: Sequence[int] = ()) -> None:
        sizes = self.encoder.block_sizes
        recoding = self.encoder.refit(sample, leaking)
        self._add_inputs(sizes)
        if recoding is not None and n_learned >= _YOUNG_ROWS:
            for network in self.networks:
                resize.recode_inputs(network, recoding, len(self.encoder.ramps))

    def count(
        self,
        rows: Rows,
        outcomes: np.ndarray,
        weights: np.ndarray,
        limit: int,
        rng: np.random.Generator,
    ) -> None:
        """Give new categories and words their slots, and add the rows to the target encodings."""
        encoding = self.encoder.target_encoding
        new, slots = self.encoder.count(rows, limit)
        if len(new):
            n_slots, n_needed = len(encoding.faded_at), self.encoder.vocabulary.n_slots
            if n_needed > n_slots:
                reindex(
                    self, "slot", grown(n_slots, max(n_needed, min(int(_GROWTH * n_slots), limit)))
                )
            encoding.clear(new)
            for network in self.networks:
                network.embedding.clear(new, network.width, rng)
        if slots.size and (is_known := outcomes == outcomes).any():
            encoding.count(slots[is_known], outcomes[is_known], weights[is_known])

    def verify(self, x: Array) -> None:
        """Raise unless the weights, and what they compute from ``x``, are far from overflowing."""
        xp, feed, sizes = self.backend.xp, Feed(x[-_CHECKED_ROWS:], None), []
        for network in self.networks:
            live = network.versions[LIVE]
            sizes += [
                live.dot(live),
                network.versions.sum() / _LARGEST,
                xp.abs(network.outputs(feed)).sum(),
            ]
        if not (np.abs(self.backend.download(xp.stack(sizes))) < _LARGEST).all():
            raise DivergenceError

    def freeze(self, keep_rows: bool) -> None:
        vocabulary = self.encoder.vocabulary
        reindex(
            self, "slot", vocabulary.keep(vocabulary.counts >= (0 if keep_rows else FEWEST_TO_KEEP))
        )
        reindex(self, "version", np.arange(MOMENTS))
        reindex(self, "moment", np.arange(0))
        self.encoder.freeze(keep_rows)
