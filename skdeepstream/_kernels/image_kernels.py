"""Kernels for the convolutional layer. A convolution is a product of filters and patches."""

from abc import abstractmethod

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .arrays import Array, Arrays


class ImageKernels(Arrays):
    """All arrays are float32."""

    @abstractmethod
    def patches(self, images: Array, size: int, floor: float) -> Array:
        """Each square of side ``size``, less each channel's mean, over ``sqrt(floor + variance)``.

        From (images, channels, height, width), of shape (images, channels * size * size, places).
        Places run row by row. The variance is the mean square over all of the square's channels.
        """

    @abstractmethod
    def pool(self, patches: Array, filters: Array, cells: Array, threshold: float) -> Array:
        """``maximum(r, threshold) @ cells`` and ``maximum(-r, threshold) @ cells``.

        The responses ``r`` are ``filters @ patches[i]``, and ``cells`` has the shape (places,
        cells). The result has the shape (images, 2, filters, cells).
        """

    @abstractmethod
    def strongest(self, responses: Array, n_kept: int) -> Array:
        """1 where fewer than ``n_kept`` values of the row are larger in size, and else 0.

        NaN counts as 0.
        """


class NumpyImageKernels(ImageKernels):
    def patches(self, images: Array, size: int, floor: float) -> Array:
        n_images, n_channels, height, width = images.shape
        places = height - size + 1, width - size + 1
        out = sliding_window_view(images, places, axis=(2, 3)).copy()
        by_channel = out.reshape(n_images, n_channels, size * size, -1)
        by_channel -= by_channel.mean(axis=2, keepdims=True)
        out = out.reshape(n_images, n_channels * size * size, -1)
        variances = np.einsum("ijk,ijk->ik", out, out) / out.shape[1]
        out *= (1 / np.sqrt(variances + floor))[:, None]
        return out

    def pool(self, patches: Array, filters: Array, cells: Array, threshold: float) -> Array:
        out = np.empty((len(patches), 2, len(filters), cells.shape[1]), np.float32)
        responses, rectified = np.empty((2, len(filters), len(cells)), np.float32)
        by_cell = np.ascontiguousarray(cells.T)  # BLAS is quicker this way round
        # One image at a time stays in the cache, and is rounded alike wherever it is in a call.
        for image, (positive, negative) in zip(patches, out, strict=True):
            np.matmul(filters, image, out=responses)
            positive.T[...] = by_cell @ responses.clip(threshold, np.inf, out=rectified).T
            negative.T[...] = by_cell @ responses.clip(-np.inf, -threshold, out=rectified).T
        out[:, 1] *= -1
        return out

    def strongest(self, responses: Array, n_kept: int) -> Array:
        sizes = np.fmax(np.abs(responses), 0)
        place = max(sizes.shape[1] - n_kept, 0)
        return (sizes >= np.partition(sizes, place, axis=1)[:, place, None]).astype(np.float32)
