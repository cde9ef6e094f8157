"""CD-1 with the enhanced gradient and the adaptive learning rate (Cho, Raiko and Ilin, 2011)."""

import numpy as np

from .._kernels import Array
from .blocks import Block, as_shares
from .rbm import RBM
from .settings import Settings

RATE_CANDIDATES = (1.0, 0.99, 1.01)
LARGEST_RATE_FACTOR = 10.0  # left alone, the adaptive rate can grow without limit
_SMALLEST_RATE_FACTOR = 1e-3
# The gradients are bounded, because the activations are. So a cap on the rate keeps weights finite.
_LARGEST_RATE = 1e6


class ContrastiveDivergence:
    """Computes CD-1 steps on batches of one size, and holds the buffers for them."""

    def __init__(self, rbm: RBM, n_rows: int, sample_visible: bool) -> None:
        xp = rbm.backend.xp
        self.rbm, self.n_rows, self.sample_visible = rbm, n_rows, sample_visible
        self.visible = xp.empty((2 * n_rows, rbm.n_visible), np.float32)
        self.hidden = xp.empty((2 * n_rows, rbm.n_hidden), np.float32)
        self.visible_mean = xp.empty(rbm.n_visible, np.float32)
        self.hidden_mean = xp.empty(rbm.n_hidden, np.float32)
        self.change = rbm.zeros_like()

    def run_chain(self, rows: Array, batch: Array, rng: np.random.Generator) -> None:
        """Fill the data phase with ``rows[batch]``, and the model phase by one Gibbs step."""
        rbm, n, backend = self.rbm, self.n_rows, self.rbm.backend
        data, fantasy, states = self.visible[:n], self.visible[n:], self.hidden[n:]
        backend.gather(rows, batch, data)
        backend.bernoulli(rbm.up(data, out=self.hidden[:n]), rng, states)
        rbm.down(states, out=fantasy)
        if self.sample_visible:
            backend.bernoulli(fantasy, rng, fantasy)
        rbm.up(fantasy, out=states)

    def enhanced_gradient(self, shares: Array, rate: float) -> None:
        """Set ``change`` to ``rate`` times the enhanced gradient of the two phases."""
        backend, change = self.rbm.backend, self.change
        weights, visible_bias, hidden_bias = change.weights, change.visible_bias, change.hidden_bias
        backend.contrast(self.visible, shares, rate, self.visible_mean, visible_bias, False)
        backend.contrast(self.hidden, shares, rate, self.hidden_mean, hidden_bias, True)
        backend.matmul(self.hidden.T, self.visible, out=weights)
        backend.enhance_biases(
            weights, self.visible_mean, self.hidden_mean, visible_bias, hidden_bias
        )

    def likelihood_gains(self, factors: tuple[float, ...], shares: np.ndarray) -> np.ndarray:
        """Estimate what adding ``factor * change`` would do to the data phase's log-likelihood.

        The model phase serves as an importance sample for the change in the partition function.
        """
        rbm, change, backend, n = self.rbm, self.change, self.rbm.backend, self.n_rows
        xp = backend.xp
        inputs = backend.matmul(self.visible, rbm.weights.T)
        slopes = backend.matmul(self.visible, change.weights.T)
        linear = backend.matmul(self.visible, change.visible_bias[:, None])[:, 0]
        minus_energies = []
        for factor in (0.0, *factors):
            xp.multiply(slopes, factor, out=self.hidden)
            self.hidden += inputs
            bias = rbm.hidden_bias + factor * change.hidden_bias
            minus_energies.append(backend.softplus_sums(self.hidden, bias) + factor * linear)
        values = backend.download(xp.stack(minus_energies)).astype(np.float64)
        drops = values[1:] - values[0]
        largest = drops[:, n:].max(axis=1, keepdims=True)
        log_ratios = np.log(np.exp(drops[:, n:] - largest) @ shares) + largest[:, 0]
        return drops[:, :n] @ shares - log_ratios


def trained(rbm: RBM, blocks: list[Block], settings: Settings, rng: np.random.Generator) -> RBM:
    """A copy of ``rbm`` after ``settings.n_epochs`` passes over ``blocks``."""
    rbm, backend = rbm.copy(), rbm.backend
    chain = None
    for epoch in range(settings.n_epochs):
        for index in rng.permutation(len(blocks)):
            block = blocks[index]
            order = _batches(len(block.weights), settings.batch_size, rng)
            size = order.shape[1]
            if chain is None or chain.n_rows != size:
                chain = ContrastiveDivergence(rbm, size, settings.sample_visible)
            rows, host_shares = block.load(), as_shares(block.weights[order])
            batches, shares = backend.upload(order), backend.upload(host_shares)
            # A short batch is noisier, so it takes a shorter step.
            rate = min(settings.rate, _LARGEST_RATE) * min(size / settings.batch_size, 1)
            if not settings.adaptive_rate:
                rate *= _annealing(epoch, settings.n_epochs)
            for step in range(len(order)):
                chain.run_chain(rows, batches[step], rng)
                chain.enhanced_gradient(shares[step], rate * rbm.rate_factor)
                if settings.adaptive_rate:
                    following = (step + 1) % len(order)
                    chain.run_chain(rows, batches[following], rng)
                    _adapt_rate(chain, host_shares[following])
                rbm.parameters += chain.change.parameters
    return rbm


def _annealing(epoch: int, n_epochs: int) -> float:
    """The factor on the learning rate, which falls linearly over the second half of the epochs.

    Small final steps reduce noise as weight averaging would, without a second copy of the weights.
    """
    return min(1.0, 2 * (n_epochs - epoch - 0.5) / n_epochs)


def _batches(n_rows: int, batch_size: int, rng: np.random.Generator) -> np.ndarray:
    """Row numbers of shape (batches, size). A few rows come twice, to make the sizes equal."""
    n_batches = -(-n_rows // batch_size)
    return np.resize(rng.permutation(n_rows), (n_batches, -(-n_rows // n_batches)))


def _adapt_rate(chain: ContrastiveDivergence, shares: np.ndarray) -> None:
    """Scale the pending step and the rate by the factor that is best on the next batch."""
    rbm = chain.rbm
    best = RATE_CANDIDATES[int(np.argmax(chain.likelihood_gains(RATE_CANDIDATES, shares)))]
    if best != 1 and _SMALLEST_RATE_FACTOR <= rbm.rate_factor * best <= LARGEST_RATE_FACTOR:
        rbm.rate_factor *= best
        chain.change.parameters *= best
