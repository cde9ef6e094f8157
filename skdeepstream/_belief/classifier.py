"""The paper's DBN/classifier: a belief network that generates rows, and labels them."""

from dataclasses import replace

import numpy as np

from .._kernels import Array
from .._state.parts import Part
from .blocks import Block
from .network import BeliefNetwork
from .perceptron import Perceptron
from .settings import Settings


class NetworkClassifier(Part, kind="network_classifier"):
    """A trained ``network``, and a perceptron on top that the constructor trains on ``blocks``."""

    def __init__(
        self, network: BeliefNetwork, blocks: list[Block], n_classes: int, settings: Settings
    ) -> None:
        self.backend, self.network = network.backend, network
        self.perceptron = Perceptron(network, n_classes, settings)
        self.perceptron.train(network, blocks, settings)

    @property
    def n_classes(self) -> int:
        return self.perceptron.sizes[-1]

    def probabilities(self, codes: Array) -> Array:
        return self.perceptron.probabilities(self.network, codes)

    def sample(
        self, n_samples: int, gibbs_steps: int, rng: np.random.Generator
    ) -> tuple[Array, np.ndarray]:
        """The codes and labels that ``dreams`` generates, joined into two arrays."""
        blocks = self.dreams(n_samples, gibbs_steps, rng)
        codes = self.backend.xp.concatenate([block.load() for block in blocks])
        return codes, np.concatenate([np.asarray(block.labels) for block in blocks])

    def dreams(self, n_samples: int, gibbs_steps: int, rng: np.random.Generator) -> list[Block]:
        """Generated rows, with the labels that this classifier gives them."""
        blocks = self.network.dreams(n_samples, gibbs_steps, rng)
        best = [self.probabilities(block.load()).argmax(axis=1) for block in blocks]
        labels = self.backend.download(self.backend.xp.concatenate(best))
        parts = np.split(labels, np.cumsum([len(part) for part in best])[:-1])
        return [replace(block, labels=part) for block, part in zip(blocks, parts, strict=True)]
