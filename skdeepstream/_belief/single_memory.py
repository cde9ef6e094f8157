"""The paper's memory: one DBN/classifier, rebuilt from its own samples and the new rows."""

from copy import copy

import numpy as np

from .._kernels import Array, Backend
from .blocks import Block
from .classifier import NetworkClassifier
from .coder import Coder
from .memory import Lesson, Memory, in_wanted_order
from .network import SAMPLE_BLOCK, BeliefNetwork, squared_errors
from .rearrangement import Rearrangement
from .settings import Settings
from .steps import Recoding, decode, encode, rounded

_PATIENCE = 10  # blocks of samples without a wanted class, before giving up on it
# A class comes whole if a call brings this many times its earlier rows, and this much of the usual.
_GROWTH, _WHOLE = 2, 0.25
_TALLY_SLOPE = 0.5  # below 1, because the network sees the common categories too


class SingleMemory(Memory, kind="single_memory"):
    on_device = ("knots",)

    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self.classifier: NetworkClassifier | None = None
        self.knots: Array = None  # those that the classifier was trained with
        self.row_weight = 0.0  # the mean weight of the rows that it was trained on

    def predict(
        self, X: Array, coder: Coder, n_classes: int, settings: Settings
    ) -> tuple[Array, Array]:
        xp = self.backend.xp
        assert self.classifier is not None
        codes, network = encode(xp, coder.filled(X), self.knots), self.classifier.network
        probabilities = xp.zeros((len(X), n_classes), np.float32)
        probabilities[:, : self.classifier.n_classes] = self.classifier.probabilities(codes)
        if coder.categories.tallies is not None:
            evidence = coder.categories.evidence(self.backend.download(X), n_classes)
            probabilities = xp.log(probabilities) + self.backend.upload(_TALLY_SLOPE * evidence)
            self.backend.softmax(probabilities)
        return probabilities, squared_errors(self.backend, network.down(network.up(codes)), codes)

    def wants_lesson(self, labels: np.ndarray, n_arrived: int, class_rows: np.ndarray) -> bool:
        """Each regeneration loses something, so only a call that brings much that is new earns one.

        It must double all that is known, or bring a class whole.
        """
        arrived = np.bincount(labels[-n_arrived:], minlength=len(class_rows))
        usual = class_rows.sum() / max(np.count_nonzero(class_rows), 1)
        whole = (arrived > _GROWTH * class_rows) & (arrived >= _WHOLE * usual)
        return bool(n_arrived >= class_rows.sum() or whole.any())

    def rearranged(self, rearrangement: Rearrangement) -> Memory:
        if self.classifier is None:
            return self
        new = copy(self)
        new.classifier, new.knots = copy(self.classifier), rearrangement.knots(self.knots)
        new.classifier.network = self.classifier.network.rearranged(rearrangement)
        return new

    def recoded(self, old: Coder, new: Coder) -> Memory:
        memory = copy(self)
        memory.knots = old.knots  # its samples are recoded instead
        return memory

    def learned(
        self, lesson: Lesson, coder: Coder, settings: Settings, rng: np.random.Generator
    ) -> Memory:
        backend, xp = self.backend, self.backend.xp
        codes, labels, weights = lesson.codes, lesson.labels, lesson.weights
        if self.classifier is not None and settings.replay_ratio:
            # A short lesson must not shrink the past to a handful of samples.
            n_dreams = round(settings.replay_ratio * max(len(codes), settings.chunk_size))
            dreams, guesses = self.classifier.sample(max(n_dreams, 1), settings.gibbs_steps, rng)
            codes = xp.concatenate([codes, Recoding(xp, self.knots, coder.knots).points(dreams)])
            labels = np.concatenate([labels, guesses])
            dream_weight = self.row_weight or weights.mean()
            weights = np.concatenate([weights, np.full(len(guesses), dream_weight)])
        blocks = [Block.of(codes, weights, labels)]
        new = copy(self)
        network = BeliefNetwork(backend).learned(blocks, settings, rng)
        new.classifier = NetworkClassifier(network, blocks, lesson.n_classes, settings)
        new.knots, new.row_weight = coder.knots.copy(), float(weights.mean())
        return new

    def of_classes(self, kept: np.ndarray, settings: Settings, rng: np.random.Generator) -> Memory:
        """A regeneration from the samples of these classes, since one network holds them all."""
        backend, xp = self.backend, self.backend.xp
        assert self.classifier is not None
        n_wanted = max(round(settings.replay_ratio * settings.chunk_size), settings.chunk_size)
        rows: list[Array] = []
        labels = np.zeros(0, np.int64)
        while len(labels) < n_wanted and len(rows) < _PATIENCE:
            codes, found = self.classifier.sample(n_wanted, settings.gibbs_steps, rng)
            places = np.flatnonzero(np.isin(found, kept))
            rows.append(codes.take(backend.upload(places), axis=0))
            labels = np.append(labels, kept.searchsorted(found[places]))
        codes = xp.concatenate(rows)
        if not len(labels):  # it had lost them already, and the new network is to know nothing
            labels = np.arange(len(kept))
            codes = xp.full((len(kept), codes.shape[1]), 0.5, np.float32)
        blocks, new = [Block.of(codes, None, labels)], copy(self)
        network = BeliefNetwork(backend).learned(blocks, settings, rng)
        new.classifier = NetworkClassifier(network, blocks, len(kept), settings)
        new.knots = rounded(xp, self.knots)
        return new

    def of_crowds(self, fewest: int) -> tuple[Memory, list[int]]:
        assert self.classifier is not None
        new, network = copy(self), copy(self.classifier.network)
        network.mixture = network.mixture and network.mixture.of_crowds(fewest)
        new.classifier, new.knots = copy(self.classifier), rounded(self.backend.xp, self.knots)
        new.classifier.network = network
        return new, []

    def first_errors(
        self, X: Array, n_tried: int, coder: Coder, settings: Settings, rng: np.random.Generator
    ) -> Array:
        """One network for all rows learns little by heart."""
        assert self.classifier is not None
        return self.predict(X[-n_tried:], coder, self.classifier.n_classes, settings)[1]

    def sample(
        self,
        n_samples: int,
        wanted: np.ndarray | None,
        coder: Coder,
        gibbs_steps: int,
        rng: np.random.Generator,
    ) -> tuple[Array, np.ndarray]:
        assert self.classifier is not None
        if wanted is None:
            codes, labels = self.classifier.sample(n_samples, gibbs_steps, rng)
            return decode(self.backend.xp, codes, self.knots), labels
        return in_wanted_order(self._sifted(wanted, gibbs_steps, rng), wanted, coder), wanted

    def _sifted(self, wanted: np.ndarray, gibbs_steps: int, rng: np.random.Generator) -> Array:
        """The network cannot be asked for a class, so generate until enough of each has come."""
        assert self.classifier is not None
        lacking, misses = np.bincount(wanted), 0
        rows, labels = [], []
        while lacking.any():
            codes, found = self.classifier.sample(SAMPLE_BLOCK, gibbs_steps, rng)
            kept = np.concatenate([np.flatnonzero(found == c)[:n] for c, n in enumerate(lacking)])
            misses = 0 if len(kept) else misses + 1
            if misses == _PATIENCE:
                raise ValueError(
                    f"The network no longer generates a class in y: none came in "
                    f"{_PATIENCE * SAMPLE_BLOCK} samples. Pass y=None, or use memory='per-class'."
                )
            lacking -= np.bincount(found[kept], minlength=len(lacking))
            rows.append(codes.take(self.backend.upload(kept), axis=0))
            labels.append(found[kept])
        order = self.backend.upload(np.argsort(np.concatenate(labels), kind="stable"))
        xp = self.backend.xp
        return decode(xp, xp.concatenate(rows).take(order, axis=0), self.knots)

    def first_weights(self) -> Array:
        assert self.classifier is not None
        return self.classifier.network.layers[0].weights
