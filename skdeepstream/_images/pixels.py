"""Preparing pixels on the host. Images have the shape (images, height, width, channels)."""

import numpy as np

LONGEST_SIDE = 48  # a larger image is pooled down to this
_SHORTEST_POOLED_SIDE = 8
_LARGEST = 1e300  # sums of such values are still finite
# An image is *speckled* if it has at least so many isolated zeros, and at least this share as many
# as other values.
_FEWEST_SPECKS, _SPECK_SHARE = 4, 0.01
_SURROUNDED = 5  # good neighbours of 8 make a zero a speck. One in a dark region has fewer.

Shape = tuple[int, int, int]


def pooled_shape(shape: tuple[int, ...]) -> Shape:
    """The height, width and channels at which an image of this shape is learned."""
    factor = min(1, LONGEST_SIDE / max(shape[:2]))
    height, width = (max(round(n * factor), min(n, _SHORTEST_POOLED_SIDE)) for n in shape[:2])
    return height, width, shape[2] if len(shape) == 3 else 1


def prepared(images: np.ndarray) -> np.ndarray:
    """The images without specks, and pooled down. A pixel stays NaN if its neighbours are too."""
    # Bytes are exact in float32.
    is_narrow = images.dtype.itemsize <= 2 or images.dtype == np.float32
    values = np.array(images, np.float32 if is_narrow else np.float64, order="C")
    _repair(values)
    for axis, n_cells in enumerate(pooled_shape(values.shape[1:])[:2], start=1):
        if n_cells < values.shape[axis]:
            values = _pooled(values, axis, n_cells)
    return values


def _neighbours(values: np.ndarray) -> np.ndarray:
    """The sum over each value's 3 x 3 square, in its own channel."""
    down = values.copy()
    down[:, 1:] += values[:, :-1]
    down[:, :-1] += values[:, 1:]
    sums = down.copy()
    sums[:, :, 1:] += down[:, :, :-1]
    sums[:, :, :-1] += down[:, :, 1:]
    return sums


def _repair(values: np.ndarray) -> None:
    """Overwrite missing values and specks with the mean of their neighbours.

    Whitening magnifies a dropped pixel more than any edge, so a model that had learned speckled
    images would not know clean ones. Only speckled images are touched, so thin lines survive.
    """
    lowest = np.fmin.reduce(values.reshape(len(values), -1), axis=1)[:, None, None, None]
    is_missing = np.isnan(values)
    is_good = ~((values == 0) | (values == lowest) | is_missing)  # scaling may have moved the zero
    n_good = _neighbours(is_good.view(np.uint8))
    n_specks = np.count_nonzero(~(is_good | is_missing) & (n_good == 8), axis=(1, 2, 3))
    needed = np.maximum(_FEWEST_SPECKS, _SPECK_SHARE * np.count_nonzero(is_good, axis=(1, 2, 3)))
    is_speckled = (n_specks >= needed)[:, None, None, None]
    if is_speckled.any():
        n_inside = _neighbours(np.ones((1, *values.shape[1:]), np.uint8)) - 1
        is_speck = is_speckled & ~is_good & (8 * n_good >= _SURROUNDED * n_inside)
        np.copyto(
            values, _neighbours(np.where(is_good, values / 9, 0)) / n_good * 9, where=is_speck
        )
    if is_missing.any():
        counts = _neighbours((~is_missing).view(np.uint8))
        means = _neighbours(np.where(is_missing, 0, values / 9)) / counts * 9
        np.copyto(values, means, where=is_missing)


def _pooled(values: np.ndarray, axis: int, n_cells: int) -> np.ndarray:
    """The means of the present values in ``n_cells`` runs along an axis."""
    starts = np.arange(n_cells) * values.shape[axis] // n_cells
    is_present = values == values
    sums = np.add.reduceat(np.where(is_present, values, 0), starts, axis, np.float64)
    return (sums / np.add.reduceat(is_present, starts, axis, np.int32)).astype(values.dtype)


def standardised(images: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each image in its own standard deviations from its own mean, so that units do not matter.

    Gives those values in float32, with the channels first and 0 for a missing one; each image's
    mean, which is NaN if it has no value; and its standard deviation.
    """
    values = images.transpose(0, 3, 1, 2).astype(np.float64, order="C")
    flat = values.reshape(len(values), -1).clip(-_LARGEST, _LARGEST)
    lowest, is_missing = np.fmin.reduce(flat, axis=1), np.isnan(flat)
    spans = np.fmax.reduce(flat, axis=1) - lowest
    flat -= lowest[:, None]  # a blank image is now exactly 0
    flat /= np.where(spans > 0, spans, 1)[:, None]
    flat[is_missing] = 0
    n_present = np.maximum(flat.shape[1] - np.count_nonzero(is_missing, axis=1), 1)
    means = flat.sum(axis=1) / n_present
    flat -= means[:, None]
    flat[is_missing] = 0
    deviations = np.sqrt(np.einsum("ij,ij->i", flat, flat) / n_present)
    flat /= np.where(deviations > 0, deviations, 1)[:, None]
    standard = flat.astype(np.float32).reshape(values.shape)
    return standard, lowest + means * spans, np.nan_to_num(deviations * spans)
