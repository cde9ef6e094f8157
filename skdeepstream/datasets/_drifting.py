"""Streams in which the classes' shares drift, or stay equal."""

import numbers
from typing import Any

import numpy as np
from scipy.special import softmax

from .._rules import check_count
from ._stream import BatchStream


def make_drifting_stream(
    X: Any,
    y: Any,
    *,
    n_batches: int = 100,
    batch_size: int = 1000,
    amplitude: float = 1.5,
    length_scale: float = 0.1,
    masking: float = 0.0,
    random_state: Any = None,
) -> BatchStream:
    """Draw the RA-DAE paper's stream, in which the classes' shares drift.

    Each class has a curve drawn from a Gaussian process with a squared-exponential kernel, and
    the shares in a batch are the softmax of the curves. Rows are drawn with replacement, so a long
    stream rewards memorising. Score the model on a held-out set too.

    Parameters
    ----------
    X : {array-like, sparse matrix, data frame} of shape (n_samples, n_features)
        The rows to draw from. They are not copied.
    y : array-like of shape (n_samples,)
        Their labels.
    n_batches : int, default=100
        The length of the stream.
    batch_size : int, default=1000
        Rows in a batch.
    amplitude : float, default=1.5
        The curves' standard deviation. The larger it is, the more one class dominates a batch.
    length_scale : float, default=0.1
        How long the shares take to change, as a fraction of the stream.
    masking : float, default=0.0
        The chance that a value is set to zero, which makes repeated rows differ. Only the
        numeric columns of a data frame are masked.
    random_state : int, RandomState instance or None, default=None
        Fixes the shares, the rows and the noise.

    Returns
    -------
    BatchStream
        The batches, with their class shares as ``shares``.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> stream = make_drifting_stream(*load_digits(return_X_y=True), batch_size=50)
    >>> stream.shares.shape
    (100, 10)
    >>> X, y = next(iter(stream))
    >>> X.shape
    (50, 64)
    """
    check_count(n_batches, "n_batches", 1)
    if not isinstance(amplitude, numbers.Real) or not 0 <= amplitude < np.inf:
        raise ValueError(f"amplitude must be a number of at least 0, got {amplitude!r}.")
    if not isinstance(length_scale, numbers.Real) or not 1e-6 <= length_scale < np.inf:
        raise ValueError(f"length_scale must be a number of at least 1e-6, got {length_scale!r}.")
    stream = BatchStream(X, y, batch_size, masking, random_state)
    times = np.linspace(0, 1 / length_scale, n_batches)
    curves = _gaussian_process_curves(times, len(stream.classes), stream._generator("shares"))
    stream.shares = softmax(amplitude * curves, axis=1)
    stream.n_samples = n_batches * batch_size
    return stream


def make_stationary_stream(
    X: Any,
    y: Any,
    *,
    n_batches: int = 100,
    batch_size: int = 1000,
    masking: float = 0.0,
    random_state: Any = None,
) -> BatchStream:
    """Draw a stream as :func:`make_drifting_stream` does, but with equal class shares.

    Parameters
    ----------
    X : {array-like, sparse matrix, data frame} of shape (n_samples, n_features)
        The rows to draw from, with replacement. They are not copied.
    y : array-like of shape (n_samples,)
        Their labels.
    n_batches : int, default=100
        The length of the stream.
    batch_size : int, default=1000
        Rows in a batch.
    masking : float, default=0.0
        The chance that a numeric value is set to zero.
    random_state : int, RandomState instance or None, default=None
        Fixes the rows and the noise.

    Returns
    -------
    BatchStream
        The batches.
    """
    return make_drifting_stream(
        X,
        y,
        n_batches=n_batches,
        batch_size=batch_size,
        amplitude=0.0,
        masking=masking,
        random_state=random_state,
    )


def _gaussian_process_curves(
    times: np.ndarray, n_curves: int, rng: np.random.Generator
) -> np.ndarray:
    """Sample curves with covariance exp(-(s - t)² / 2), in time linear in their length.

    White noise smoothed by exp(-t²) has that covariance. With a knot every half unit, and
    ten knots on either side, the error is below 1e-8.
    """
    reach, spacing = 10, 0.5
    nearest = np.rint(times / spacing).astype(int)
    noise = rng.standard_normal((nearest[-1] + 2 * reach + 1, n_curves))
    curves = np.zeros((len(times), n_curves))
    for offset in range(-reach, reach + 1):
        weights = np.exp(-((times - spacing * (nearest + offset)) ** 2))
        curves += weights[:, None] * noise[nearest + offset + reach]
    return curves * np.sqrt(spacing / np.sqrt(np.pi / 2))
