"""The models behind ``DeepBeliefNetwork`` and ``DBNClassifier``, in the user's units."""

from copy import copy, deepcopy

import numpy as np

from .._kernels import Array, Backend
from .._state.parts import Part, new_generator
from .blocks import Block
from .classifier import NetworkClassifier
from .coder import Coder
from .network import BeliefNetwork
from .settings import Settings
from .steps import Recoding

_SKETCH_SIZE = 128
_SKETCH_PER_BIN = 48
_NEVER = 2**62


def _new_coder(backend: Backend, n_features: int, n_bins: int) -> Coder:
    return Coder(backend, n_features, n_bins, max(_SKETCH_SIZE, _SKETCH_PER_BIN * n_bins))


class FeatureModel(Part, kind="feature_model"):
    """A coder, and a belief network of its codes."""

    on_device = ("waiting",)

    def __init__(self, backend: Backend, n_features: int, n_bins: int, seed: int) -> None:
        self.backend = backend
        self.coder = _new_coder(backend, n_features, n_bins)
        self.network = BeliefNetwork(backend)
        self.rng = new_generator(seed)
        self.waiting = backend.xp.zeros((0, n_features))

    def learned(
        self, blocks: list[Block], settings: Settings, horizon: int = _NEVER
    ) -> "FeatureModel":
        """This model after training on ``blocks`` of raw rows."""
        new = copy(self)
        new.rng = deepcopy(self.rng)
        for block in blocks:
            new.coder = new.coder.observed(block.load(), None, horizon, new.rng)
        new.coder, moved = new.coder.refitted()
        if self.network.mixture is not None and self.backend.download(moved):
            recoding = Recoding(self.backend.xp, self.coder.knots, new.coder.knots)
            new.network = self.network.with_mixture_recoded(recoding)
        new.network = new.network.learned(new.encoded(blocks), settings, new.rng)
        return new

    def followed(self, X: Array, settings: Settings) -> "FeatureModel":
        """This model after the next rows of a stream.

        The enhanced gradient is computed from covariances, which need more than a row or two. So,
        after the first call, rows are queued until they fill a batch.
        """
        rows = self.backend.xp.concatenate([self.waiting, X]) if len(self.waiting) else X
        if len(rows) < settings.batch_size and self.network.layers:
            new = copy(self)
            new.waiting = rows.copy()
            return new
        new = self.learned([Block.of(rows)], settings, settings.horizon)
        new.waiting = rows[:0].copy()
        return new

    def features(self, X: Array) -> Array:
        """The top layer's probabilities, in the precision of ``X``."""
        up = self.network.precisely_up if X.dtype == np.float64 else self.network.up
        return up(self.coder.encode(X))

    def encoded(self, blocks: list[Block]) -> list[Block]:
        return [block.through(self.coder.encode) for block in blocks]

    def regenerated(
        self, n_samples: int, settings: Settings, rng: np.random.Generator
    ) -> "FeatureModel":
        """Belief regeneration: a new network, in the same codes, trained only on samples."""
        dreams = self.network.dreams(n_samples, settings.gibbs_steps, rng)
        new = copy(self)
        new.rng, new.waiting = rng, self.waiting[:0].copy()
        new.network = BeliefNetwork(self.backend).learned(dreams, settings, new.rng)
        return new

    def filters(self) -> Array:
        return self.coder.by_column(self.network.layers[0].weights)


class ClassifierModel(Part, kind="classifier_model"):
    """A coder, and a DBN/classifier of its codes."""

    def __init__(self, coder: Coder, classifier: NetworkClassifier) -> None:
        self.backend, self.coder, self.classifier = coder.backend, coder, classifier

    @property
    def network(self) -> BeliefNetwork:
        return self.classifier.network

    def probabilities(self, X: Array) -> Array:
        return self.classifier.probabilities(self.coder.encode(X))

    def regenerated(
        self, n_samples: int, settings: Settings, rng: np.random.Generator
    ) -> "ClassifierModel":
        """Classifier regeneration: a new DBN/classifier, trained only on this one's samples."""
        dreams = self.classifier.dreams(n_samples, settings.gibbs_steps, rng)
        network = BeliefNetwork(self.backend).learned(dreams, settings, rng)
        classifier = NetworkClassifier(network, dreams, self.classifier.n_classes, settings)
        return ClassifierModel(self.coder, classifier)

    def filters(self) -> Array:
        return self.coder.by_column(self.network.layers[0].weights)
