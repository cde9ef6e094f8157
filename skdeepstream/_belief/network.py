"""The deep belief network: a stack of RBMs, and a mixture from which its Gibbs chains start."""

from copy import copy

import numpy as np

from .._kernels import Array, Backend
from .._state.parts import Part
from .blocks import Block, as_shares
from .contrastive import trained
from .mixture import Mixture
from .rbm import RBM
from .rearrangement import Rearrangement
from .settings import Settings
from .steps import Recoding

SAMPLE_BLOCK = 1000  # rows generated at a time


class BeliefNetwork(Part, kind="belief_network"):
    """A generative model of codes. It has no layers until it first learns."""

    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self.layers: list[RBM] = []
        self.mixture: Mixture | None = None
        self.binary = False  # whether it generates binary states, and not their probabilities

    def learned(
        self,
        blocks: list[Block],
        settings: Settings,
        rng: np.random.Generator,
        n_fresh: int | None = None,
    ) -> "BeliefNetwork":
        """This network after greedy training, layer by layer.

        ``n_fresh`` is the number of rows not seen before, for a single block. None means all.
        """
        new = BeliefNetwork(self.backend)
        new.binary = settings.sample_visible
        new.mixture = self._learned_mixture(blocks, settings, rng, n_fresh)
        for depth, width in enumerate(settings.widths):
            if self.layers:
                start = self.layers[depth]
            else:
                shares = self.backend.upload(as_shares(blocks[0].weights))
                mean = self.backend.matmul(shares[None], blocks[0].load())[0]
                mean += (0.5 - mean) / (len(shares) + 1)  # shrink the mean of a few rows to 0.5
                start = RBM.around(self.backend, mean, width, settings.init_scale, rng)
            new.layers.append(trained(start, blocks, settings, rng))
            blocks = [block.through(new.layers[-1].up) for block in blocks]
        return new

    def _learned_mixture(
        self, blocks: list[Block], settings: Settings, rng: np.random.Generator, n_fresh: int | None
    ) -> Mixture | None:
        if not settings.n_components:
            return None
        mixture = self.mixture
        for block in blocks:
            codes = block.load()
            if mixture is None:
                mixture = Mixture(self.backend, codes.shape[1], settings.component_rank, rng)
            n_new = len(codes) if n_fresh is None else n_fresh
            mixture = mixture.learned(codes, block.weights, n_new, settings)
        return mixture

    def with_mixture_recoded(self, recoding: Recoding) -> "BeliefNetwork":
        """A copy with its mixture converted to new knots. The RBMs adapt when they next learn."""
        new = copy(self)
        new.mixture = self.mixture and self.mixture.recoded(recoding)
        return new

    def rearranged(self, rearrangement: Rearrangement) -> "BeliefNetwork":
        new = copy(self)
        new.layers = [self.layers[0].rearranged(rearrangement), *self.layers[1:]]
        new.mixture = self.mixture and self.mixture.rearranged(rearrangement)
        return new

    def up(self, codes: Array) -> Array:
        """The top layer's probabilities, by the recognition connections."""
        for layer in self.layers:
            codes = layer.up(codes)
        return codes

    def precisely_up(self, codes: Array) -> Array:
        """``up`` in float64, so that rounding does not depend on a row's position in the call."""
        for layer in self.layers:
            codes = precise_layer(self.backend, codes, layer.weights, layer.hidden_bias)
        return codes

    def down(self, hidden: Array) -> Array:
        """The codes' probabilities, by the generative connections."""
        for layer in reversed(self.layers):
            hidden = layer.down(hidden)
        return hidden

    def sample(
        self,
        n_samples: int,
        gibbs_steps: int,
        rng: np.random.Generator,
        recoding: Recoding | None = None,
    ) -> Array:
        """Gibbs sampling in the top RBM, then one pass down.

        ``recoding`` converts the mixture's codes to those of the RBMs, if they differ.
        """
        backend, top = self.backend, self.layers[-1]
        blocks = []
        for start in range(0, n_samples, SAMPLE_BLOCK):
            size = min(SAMPLE_BLOCK, n_samples - start)
            if self.mixture is None:
                hidden = backend.xp.full((size, top.n_hidden), 0.5, np.float32)
            else:
                codes = self.mixture.sample(size, rng)
                hidden = self.up(codes if recoding is None else recoding.points(codes))
            top.gibbs(hidden, gibbs_steps, rng)
            backend.bernoulli(hidden, rng, hidden)
            for layer in reversed(self.layers):
                hidden = layer.down(hidden)
                # Probabilities vary less than states do: chained regeneration would shrink them
                # to a point.
                if self.binary:
                    backend.bernoulli(hidden, rng, hidden)
            blocks.append(hidden)
        return backend.xp.concatenate(blocks)

    def dreams(self, n_samples: int, gibbs_steps: int, rng: np.random.Generator) -> list[Block]:
        """Generate samples to train another network on, in blocks of nearly equal size."""
        parts = np.array_split(np.arange(n_samples), -(-n_samples // SAMPLE_BLOCK))
        return [Block.of(self.sample(len(part), gibbs_steps, rng)) for part in parts]


def precise_layer(
    backend: Backend, inputs: Array, weights: Array, bias: Array, logistic: bool = True
) -> Array:
    xp = backend.xp
    z = xp.matmul(inputs.astype(xp.float64, copy=False), weights.astype(xp.float64).T) + bias
    return 1 / (1 + xp.exp(-z)) if logistic else z


def squared_errors(backend: Backend, reconstruction: Array, codes: Array) -> Array:
    """Each row's term of the paper's Equation 1. It overwrites ``reconstruction``."""
    reconstruction -= codes
    return backend.xp.einsum("ij,ij->i", reconstruction, reconstruction)
