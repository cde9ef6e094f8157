"""The first layer's weights, in terms of the user's columns."""

import numpy as np
from scipy import sparse

from .._data.rows import CATEGORY, COLUMN_BITS, COLUMN_MASK
from .._features.encoder import Encoder
from .._nn.layers import AVERAGE
from .._nn.network import Network


def by_column(network: Network, encoder: Encoder) -> np.ndarray:
    """Of shape (units, columns): the sum of the weights on a number's or a time's dense inputs, and
    the root mean square of those on a category's values and words."""
    backend, n_columns = network.backend, len(encoder.kinds)
    weights = backend.download(network.layers[0].version(AVERAGE).weights)
    sums, squares = np.zeros((2, n_columns, network.width), np.float32)
    np.add.at(sums, encoder.owners, weights)
    keys, embedded = _by_key(network, encoder)
    np.add.at(squares, keys & COLUMN_MASK, embedded * embedded)
    squares /= np.maximum(np.bincount(keys & COLUMN_MASK, minlength=n_columns), 1)[:, None]
    return np.where(encoder.kinds == CATEGORY, np.sqrt(squares).T, sums.T)


def by_word(network: Network, encoder: Encoder, n_features: int) -> sparse.csr_array:
    """Of shape (units, n_features), for a model whose words are the columns of a sparse matrix."""
    keys, embedded = _by_key(network, encoder)
    units, words = np.indices(embedded.T.shape)
    places = (units.ravel(), (keys >> COLUMN_BITS)[words.ravel()])
    return sparse.csr_array((embedded.T.ravel(), places), (network.width, n_features))


def _by_key(network: Network, encoder: Encoder) -> tuple[np.ndarray, np.ndarray]:
    """The keys that have weights, and those weights, on the host."""
    vocabulary = encoder.vocabulary
    learned = vocabulary.slots >= 0
    weights = network.backend.download(network.embedding.weights)
    return vocabulary.keys[learned], weights[vocabulary.slots[learned], : network.width]
