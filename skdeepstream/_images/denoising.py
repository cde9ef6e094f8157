"""Learning filters: a tied denoising autoencoder on patches, in which only a few units fire.

The sparsity is that of Makhzani and Frey (2014). Without it, the filters would only need to span
the patches, and would not become edges.
"""

import numpy as np

from .._kernels import Array, Backend

_N_ACTIVE = 4  # units that fire for each patch
_NOISE = 0.5  # the standard deviation of the corruption; that of the patches is 1
_BATCH = 256
_FIRST_STEP = 0.2  # the length of a step, for filters of length 1. It falls to 0.


def gradient(backend: Backend, filters: Array, clean: Array, noisy: Array) -> Array:
    """The gradient of half the squared error between ``clean`` patches and decoded ``noisy`` ones.

    The decoder is the transposed ``filters``, times the one factor that makes the error least.
    """
    matmul = backend.matmul
    responses = matmul(noisy, filters.T)
    is_active = backend.strongest(responses, _N_ACTIVE)
    codes = responses * is_active
    decoded = matmul(codes, filters)
    gain = (decoded * clean).sum() / ((decoded * decoded).sum() + 1e-12)
    errors = (gain * decoded - clean) * gain
    return matmul(codes.T, errors) + matmul((matmul(errors, filters.T) * is_active).T, noisy)


def unit_rows(backend: Backend, vectors: Array) -> Array:
    return vectors / (backend.xp.sqrt((vectors * vectors).sum(axis=1, keepdims=True)) + 1e-12)


def trained(
    backend: Backend, filters: Array, patches: Array, n_steps: int, rng: np.random.Generator
) -> Array:
    """``filters`` after so many steps. Every filter moves equally far, so none is left unused."""
    noise = backend.xp.empty((_BATCH, patches.shape[1]), np.float32)
    for step in range(n_steps):
        clean = patches.take(backend.upload(rng.integers(len(patches), size=_BATCH)), axis=0)
        backend.gaussian(rng, noise)
        slopes = gradient(backend, filters, clean, clean + _NOISE * noise)
        slopes -= filters * (slopes * filters).sum(axis=1, keepdims=True)  # lengths stay at 1
        length = _FIRST_STEP * (1 - step / n_steps)
        filters = unit_rows(backend, filters - length * unit_rows(backend, slopes))
    return filters
