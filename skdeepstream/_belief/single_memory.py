"""The paper's memory: one DBN/classifier, rebuilt from its own samples and the new rows."""

import numpy as np

from .._kernels import Array, Backend
from .blocks import Block
from .classifier import NetworkClassifier
from .coder import Coder
from .memory import Lesson, Memory, Prediction, in_wanted_order
from .network import SAMPLE_BLOCK, BeliefNetwork, squared_errors
from .rearrangement import Rearrangement
from .settings import Settings
from .steps import Recoding, decode, encode

_PATIENCE = 10  # give up on a class after this many blocks of samples without it
# A call brings "a whole class" if it has more than _GROWTH times the rows learned of that class,
# and at least _WHOLE times the rows of an average class.
_GROWTH, _WHOLE = 2, 0.25
_TALLY_SLOPE = 0.5  # weighs the counts of categories; the network sees the common ones too


class SingleMemory(Memory, kind="single_memory"):
    on_device = ("knots",)

    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self.classifier: NetworkClassifier | None = None
        self.knots: Array = None  # the knots with which the classifier was trained
        self.row_weight = 0.0  # the mean weight of the rows that it was trained on

    def predict(
        self, X: np.ndarray, coder: Coder, n_classes: int, settings: Settings
    ) -> Prediction:
        backend, classifier = self.backend, self.classifier
        assert classifier is not None
        codes = encode(backend.xp, coder.filled(backend.upload(X)), self.knots)
        scores = np.full((len(X), n_classes), -np.inf, np.float32)
        scores[:, : classifier.n_classes] = np.log(
            backend.download(classifier.probabilities(codes))
        )
        scores += _TALLY_SLOPE * coder.categories.evidence(X)
        network = classifier.network
        errors = backend.download(squared_errors(backend, network.down(network.up(codes)), codes))
        return Prediction(scores, errors, np.zeros((len(X), 0, n_classes), np.float32))

    def wants_lesson(self, waiting: np.ndarray, arrived: np.ndarray, learned: np.ndarray) -> bool:
        """Learn early only if one call doubles the rows learned, or brings a whole class.

        Each regeneration loses some of the past, so a smaller call is not worth one.
        """
        usual = learned.sum() / max(np.count_nonzero(learned), 1)
        is_whole = (arrived > _GROWTH * learned) & (arrived >= _WHOLE * usual)
        return bool(arrived.sum() >= learned.sum() or is_whole.any())

    def rearrange(self, rearrangement: Rearrangement) -> None:
        if self.classifier is not None:
            self.classifier.network = self.classifier.network.rearranged(rearrangement)
            self.knots = rearrangement.knots(self.knots)

    def recode(self, old: Coder, new: Coder) -> None:
        self.knots = old.knots  # the network keeps them, and its samples are converted instead

    def learn(
        self, lesson: Lesson, coder: Coder, settings: Settings, rng: np.random.Generator
    ) -> None:
        backend, xp = self.backend, self.backend.xp
        codes, labels, weights = lesson.codes, lesson.labels, lesson.weights
        if self.classifier is not None and settings.replay_ratio:
            # Even for a few new rows, generate enough samples to represent the past.
            n_dreams = round(settings.replay_ratio * max(len(codes), settings.chunk_size))
            dreams, guesses = self.classifier.sample(max(n_dreams, 1), settings.gibbs_steps, rng)
            codes = xp.concatenate([codes, Recoding(xp, self.knots, coder.knots).points(dreams)])
            labels = np.concatenate([labels, guesses])
            dream_weight = self.row_weight or weights.mean()
            weights = np.concatenate([weights, np.full(len(guesses), dream_weight)])
        blocks = [Block.of(codes, weights, labels)]
        network = BeliefNetwork(backend).learned(blocks, settings, rng)
        self.classifier = NetworkClassifier(network, blocks, len(lesson.sources), settings)
        self.knots, self.row_weight = coder.knots.copy(), float(weights.mean())

    def forget(self, kept: np.ndarray, settings: Settings, rng: np.random.Generator) -> None:
        """Train a new network on samples of the ``kept`` classes, since one network holds all."""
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
        if not len(labels):  # it generates none of them, so train on uninformative rows
            labels = np.arange(len(kept))
            codes = xp.full((len(kept), codes.shape[1]), 0.5, np.float32)
        blocks = [Block.of(codes, None, labels)]
        network = BeliefNetwork(backend).learned(blocks, settings, rng)
        self.classifier = NetworkClassifier(network, blocks, len(kept), settings)

    def round_knots(self, coder: Coder) -> None:
        self.knots = coder.rounded(self.knots)

    def drop_rare(self, fewest: int) -> list[int]:
        assert self.classifier is not None
        network = self.classifier.network
        network.mixture = network.mixture and network.mixture.of_crowds(fewest)
        return []

    def held_out_errors(
        self, X: np.ndarray, n_held: int, coder: Coder, settings: Settings, rng: np.random.Generator
    ) -> np.ndarray:
        """Use the rows' actual errors, since a network shared by all classes memorises little."""
        assert self.classifier is not None
        return self.predict(X[-n_held:], coder, self.classifier.n_classes, settings).errors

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
        """Sample by rejection, because the network cannot be conditioned on a class."""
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
