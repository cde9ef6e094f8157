"""One convolutional layer, from pixels to a row of features (after Coates, Ng and Lee, 2011)."""

import math
from collections.abc import Iterator

import numpy as np

from .._kernels import Array, Backend
from .._state.parts import Part, altered, new_generator
from . import denoising
from .pixels import Shape, standardised

N_STEPS = 400  # the most steps each time that the filters are trained
_CONTRAST_FLOOR = 0.01  # of the image's variance: a fainter patch is not magnified in full
_WHITENING_FLOOR = 0.1  # likewise, a direction in which patches vary less is not whitened in full
_FAINT = 0.01  # a normalised patch of less variance teaches nothing
_THRESHOLD = 0.5  # of the rectifier, in standard deviations of the responses
_ROOT_FLOOR = 1e-3  # the square root is too steep at 0
_GRID, _CELL_WIDTH = 3, 0.4  # cells along a side, and a cell's Gaussian as a share of their spacing
_MOST_PATCHES = 40_000  # that are sampled for training
_PATCHES_A_STEP = 16  # a small sample gets one step for each so many patches
_FARTHEST_LEVEL = 5.0  # at which the features for brightness and contrast are clipped
_HOST_PIXELS, _DEVICE_PIXELS = 2**16, 2**18  # values that are worked on at once


def auto_patch_size(shape: Shape) -> int:
    return min(max(min(shape[:2]) // 4, 3), 5)


def auto_filters(shape: Shape) -> int:
    """Small images have fewer patterns to tell apart."""
    return min(max(shape[0] * shape[1] // 4, 24), 128)


def _cells(n_places: int) -> np.ndarray:
    """Overlapping weights of shape (places, cells), so that a small shift changes little."""
    n_cells = min(max(n_places // 2, 1), _GRID)
    places = (np.arange(n_places)[:, None] + 0.5) * n_cells / n_places
    weights = np.exp(-0.5 * ((places - np.arange(n_cells) - 0.5) / _CELL_WIDTH) ** 2)
    return weights / weights.sum(axis=0)


def _grid(height: int, width: int) -> np.ndarray:
    return np.kron(_cells(height), _cells(width)).astype(np.float32)


class Convolution(Part, kind="convolution"):
    """Patches are normalised for contrast, whitened and filtered. Each sign of each response is
    rectified, and averaged over the cells of a grid.

    Those features know nothing of colour or brightness, so each cell's mean colour follows them,
    and last the image's own mean and standard deviation. Images come as flat rows, on the host.
    """

    on_device = ("atoms", "filters")
    axes = {"atoms": (None, None), "filters": (None, None)}

    def __init__(
        self, backend: Backend, shape: Shape, n_filters: int, patch_size: int, seed: int
    ) -> None:
        self.backend, self.shape, self.patch_size = backend, shape, patch_size
        self.rng = new_generator(seed)
        random = self.rng.standard_normal((n_filters, shape[2] * patch_size**2), np.float32)
        # The autoencoder's weights, and the same with the whitening folded in.
        self.atoms = denoising.unit_rows(backend, backend.upload(random))
        self.filters = self.atoms.copy()
        # The mean of the first image, and how far from it pixels usually lie.
        self.origin, self.unit = math.nan, 1.0
        self.rebuild()

    def rebuild(self) -> None:
        height, width, _ = self.shape
        margin = self.patch_size - 1
        self._cells = self.backend.upload(_grid(height - margin, width - margin))
        self._pixel_cells = _grid(height, width)

    @property
    def n_features(self) -> int:
        n_responses = 2 * len(self.filters) * self._cells.shape[1]
        return n_responses + self.shape[2] * self._pixel_cells.shape[1] + 2

    def refuse_more_than(self, max_features: int) -> None:
        if self.n_features > max_features:
            raise ValueError(
                f"These images would give {self.n_features} features, more than "
                f"max_features={max_features}. Raise it, or use a ConvolutionalAutoencoder with "
                "fewer n_filters."
            )

    def kernels(self) -> np.ndarray:
        """The filters as images, of shape (filters, size, size, channels)."""
        size = self.patch_size
        filters = self.backend.download(self.filters).reshape(-1, self.shape[2], size * size)
        filters = filters - filters.mean(axis=2, keepdims=True)  # patches have a mean of zero too
        return filters.transpose(0, 2, 1).reshape(len(filters), size, size, -1)

    def anchored(self, pixels: np.ndarray) -> "Convolution":
        """This layer, or a copy with its ``origin`` set if these are the first pixels it knows."""
        if not math.isnan(self.origin) or not (is_present := pixels == pixels).any():
            return self
        first = pixels[is_present.any(axis=1).argmax()].reshape(1, *self.shape)
        return altered(self, origin=float(standardised(first)[1][0]))

    def is_blank(self, pixels: np.ndarray) -> bool:
        """Whether their features are zero under any filters."""
        return bool(((pixels == self.origin) | (pixels != pixels)).all())

    def _standardised(self, pixels: np.ndarray) -> Iterator[tuple[np.ndarray, ...]]:
        n_values = _HOST_PIXELS if self.backend.device == "cpu" else _DEVICE_PIXELS
        size = 1 + n_values // pixels.shape[1]
        for start in range(0, len(pixels), size):
            yield standardised(pixels[start : start + size].reshape(-1, *self.shape))

    def _patches(self, images: np.ndarray) -> Iterator[Array]:
        """The images' patches. On the CPU they come in blocks that fit in the cache."""
        backend, size = self.backend, len(images)
        if backend.device == "cpu":
            size = 1 + _HOST_PIXELS // (images[0].size * self.patch_size**2)
        for start in range(0, len(images), size):
            some = backend.upload(images[start : start + size])
            yield backend.patches(some, self.patch_size, _CONTRAST_FLOOR)

    def transform(self, pixels: np.ndarray) -> np.ndarray:
        """The images' features in float32, which are bounded whatever the pixels are."""
        backend, blocks = self.backend, [np.zeros((0, self.n_features), np.float32)]
        for images, means, deviations in self._standardised(pixels):
            pooled = [
                backend.download(backend.pool(patches, self.filters, self._cells, _THRESHOLD))
                for patches in self._patches(images)
            ]
            excess = np.concatenate(pooled).reshape(len(images), -1) - _THRESHOLD
            excess[excess < 1e-5] = 0  # it is only rounding
            responses = np.sqrt(excess + _ROOT_FLOOR) - np.sqrt(np.float32(_ROOT_FLOOR))
            colours = images.reshape(*images.shape[:2], -1) @ self._pixel_cells
            levels = np.arcsinh(np.column_stack([means - self.origin, deviations]) / self.unit)
            levels = np.nan_to_num(levels).clip(-_FARTHEST_LEVEL, _FARTHEST_LEVEL)
            parts = responses, colours.reshape(len(images), -1), levels
            blocks.append(np.concatenate(parts, axis=1, dtype=np.float32))
        return np.concatenate(blocks)

    def learn(self, pixels: np.ndarray, n_steps: int) -> None:
        """Fit the whitening to these images, and train the filters further on them."""
        backend, samples, distances = self.backend, [], []
        share = min(1.0, _MOST_PATCHES / (len(pixels) * len(self._cells)))
        for images, means, deviations in self._standardised(pixels):
            distances.append(np.hypot(means - self.origin, deviations))
            for patches in map(backend.download, self._patches(images)):
                is_drawn = self.rng.random((len(patches), len(self._cells))) < share
                samples.append(patches.transpose(0, 2, 1)[is_drawn])
        if len(lengths := (every := np.concatenate(distances))[every > 0]):
            self.unit = float(np.median(lengths))
        sample = np.concatenate(samples)
        sample = self._turned(sample[(sample * sample).mean(axis=1) > _FAINT])
        if not len(sample):
            return
        whitening = _whitening(sample)
        n_steps = min(n_steps, len(sample) // _PATCHES_A_STEP)
        white = backend.upload(sample @ whitening)
        self.atoms = denoising.trained(backend, self.atoms, white, n_steps, self.rng)
        filters = backend.download(self.atoms) @ whitening
        self.filters = backend.upload(filters / np.sqrt(np.mean((sample @ filters.T) ** 2)))

    def _turned(self, patches: np.ndarray) -> np.ndarray:
        """Each patch mirrored and turned at random, so that images with only vertical strokes
        teach horizontal ones too. The images themselves are never turned: a 6 stays a 6."""
        squares = patches.reshape(len(patches), self.shape[2], self.patch_size, self.patch_size)
        for turn in (np.s_[:, :, ::-1], np.s_[:, :, :, ::-1], None):
            turned = squares.swapaxes(2, 3) if turn is None else squares[turn]
            squares = np.where(self.rng.random((len(squares), 1, 1, 1)) < 0.5, turned, squares)
        return squares.reshape(patches.shape)


def _whitening(patches: np.ndarray) -> np.ndarray:
    """The symmetric matrix that gives the patches a variance near 1 in every direction."""
    variances, axes = np.linalg.eigh((patches.T @ patches).astype(np.float64) / len(patches))
    gains = 1 / np.sqrt(variances + _WHITENING_FLOOR)
    gains /= np.sqrt(np.mean(variances * gains**2))
    return ((axes * gains) @ axes.T).astype(np.float32)
