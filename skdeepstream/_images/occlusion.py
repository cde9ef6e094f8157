"""Which parts of an image move its prediction (Zeiler and Fergus, 2014)."""

from itertools import product

import numpy as np

from .._data.rows import Rows
from .._stream.explanation import Lead, Predict
from .pixels import Shape

_N_STRIPS = 8  # along a side. A window covers two.


def _windows(n_pixels: int) -> np.ndarray:
    """Of shape (windows, pixels): which pixels along a side each window covers."""
    n_strips = min(_N_STRIPS, n_pixels)
    offsets = np.arange(n_pixels) * n_strips // n_pixels - np.arange(n_strips - 1)[:, None]
    return (offsets == 0) | (offsets == 1)


def by_window(rows: Rows, shape: Shape, predict: Predict, lead: Lead) -> np.ndarray:
    """Of shape (images, height, width): the mean effect of the windows that cover each pixel.

    A window is painted in the image's median colour, which is its background if it has one.
    """
    down, across = _windows(shape[0]), _windows(shape[1])
    covers = np.array([np.outer(*sides) for sides in product(down, across)])
    shares = (covers / covers.sum(axis=0)).reshape(len(covers), -1)
    effects = []
    for row, answer in zip(rows.values, predict(rows), strict=True):
        image = row.reshape(shape)
        colour = np.ma.median(np.ma.masked_invalid(image), axis=(0, 1)).filled(np.nan)
        covered = np.where(covers[..., None], colour, image).reshape(len(covers), -1)
        effects.append(lead(answer[None].repeat(len(covers), axis=0), predict(Rows(covered))))
    return (np.array(effects) @ shares).reshape(len(rows), *shape[:2])


def enlarged(maps: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The maps at the height and width of ``shape``, repeated for each channel if it has any."""
    for axis, size in enumerate(shape[:2], start=1):
        maps = maps.take(np.arange(size) * maps.shape[axis] // size, axis=axis)
    return maps[..., None].repeat(shape[2], axis=3) if len(shape) == 3 else maps
