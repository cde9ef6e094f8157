"""Reading an ``X`` that holds images."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from .._images import pixels
from .._kernels import Backend
from .refusals import INFINITY
from .rows import NUMBER
from .schema import Schema

_SHORTEST_SIDE = 4
_USUAL_CHANNELS, _MOST_CHANNELS = 4, 32
_BLOCK = 2**16  # values that are worked on at once, unless one image has more
_FLATTEN = "X.reshape(len(X), -1)"


class ImageSchema(Schema, kind="image_schema"):
    """The columns of its rows are the pixels of an image that has been pooled down."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.shape = shape  # the user's: height, width and channels
        kinds = np.full(math.prod(pixels.pooled_shape(shape)), NUMBER)
        super().__init__(None, math.prod(shape), None, kinds)


class Images:
    """Some of a checked array's images. They are converted only when they are needed, so that a
    large or memory-mapped array is never copied whole."""

    def __init__(self, array: Any, backend: Backend, chosen: np.ndarray | None = None) -> None:
        self.array, self.backend = array, backend
        self.chosen = np.arange(len(array)) if chosen is None else chosen
        self.pooled_shape = pixels.pooled_shape(array.shape[1:])
        self.shape = len(self.chosen), math.prod(self.pooled_shape)

    def __getitem__(self, which: slice | np.ndarray) -> "Images":
        return Images(self.array, self.backend, self.chosen[which])

    def blocks(self) -> Iterator[np.ndarray]:
        """On the host, and with an axis of channels."""
        backend, array = self.backend, self.array
        size = 1 + _BLOCK // math.prod(array.shape[1:])
        for start in range(0, len(self.chosen), size):
            some = self.chosen[start : start + size]
            if backend.owns(array):
                block = backend.download(array.take(backend.upload(some), axis=0))
            else:
                block = array[some]
            if isinstance(block, np.ma.MaskedArray):
                block = np.where(block.mask, np.nan, block.data)
            yield block.reshape(*block.shape[:3], -1)

    def rows(self) -> np.ndarray:
        """Prepared pixels, one flat row an image."""
        blocks = [pixels.prepared(block).reshape(len(block), -1) for block in self.blocks()]
        return np.concatenate(blocks) if blocks else np.zeros(self.shape, np.float32)


def holds_images(X: Any) -> bool:
    """Whether it has more than two dimensions."""
    if not isinstance(X, (list, tuple)):
        return len(getattr(X, "shape", ())) > 2
    first = X[0] if X else None
    if hasattr(first, "__array_interface__") and not hasattr(first, "shape"):
        return True  # such as Pillow's images
    if isinstance(first, (list, tuple)):  # whose cells in a table could be lists too
        return len(first) >= _SHORTEST_SIDE and all(isinstance(x, (list, tuple)) for x in first)
    return len(getattr(first, "shape", ())) > 1


def read_images(X: Any, backend: Backend, schema: Schema | None) -> tuple[Images, Schema]:
    """Check ``X``, which holds images or should. A first call has no schema."""
    if not holds_images(X):
        axes = "height, width, channels"
        if isinstance(schema, ImageSchema):
            axes = ", ".join(map(str, schema.shape))
        raise ValueError(
            f"X must hold images, of shape (n_images, {axes}), but is a {type(X).__name__} "
            f"of shape {getattr(X, 'shape', '(n_rows, ...)')}. Pass flat rows as "
            f"X.reshape(-1, {axes}), and a single image as X[None]."
        )
    array = X if backend.owns(X) else _host_array(X)
    shape = (*array.shape[1:], 1) if array.ndim == 3 else tuple(array.shape[1:])
    if schema is None:
        _check_first_shape(array.shape, shape)
        schema = ImageSchema(shape)
    elif not isinstance(schema, ImageSchema):
        raise ValueError(
            f"Found array with dim {array.ndim}, but this model has learned flat rows. Pass "
            f"{_FLATTEN}, or start afresh with fit or reset to learn images as images."
        )
    elif shape != schema.shape:
        _refuse_other_shape(array.shape, shape, schema.shape)
    if array.dtype.kind not in "biuf":
        raise ValueError(
            f"Pixels must be real numbers, but X has dtype {array.dtype}. Pass X.astype(float)."
        )
    images = Images(array, backend)
    if array.dtype.kind == "f" and any(np.isinf(block).any() for block in images.blocks()):
        raise ValueError(INFINITY)
    return images, schema


def _host_array(X: Any) -> np.ndarray:
    if hasattr(X, "__cuda_array_interface__"):
        raise ValueError(
            "X is on a GPU that the model does not use. Pass a CuPy array on the card that the "
            "'device' parameter names, or copy X to the host with X.get()."
        )
    if isinstance(X, (list, tuple)):
        X = [np.asanyarray(image) for image in X]
        if len(shapes := sorted({image.shape for image in X})) > 1:
            raise ValueError(
                f"X holds images of different shapes, such as {shapes[0]} and {shapes[-1]}. "
                "Resize or crop them all to one."
            )
        X = np.ma.stack(X) if any(map(np.ma.isMaskedArray, X)) else np.stack(X)
    array = np.asanyarray(X)
    # Now, so that what overflows is seen to be infinite.
    return array.astype(np.float64) if array.dtype.kind == "f" and array.itemsize > 8 else array


def _check_first_shape(given: tuple[int, ...], shape: tuple[int, ...]) -> None:
    found = f"Found array with dim {len(given)} and shape {given}"
    if len(shape) > 3:
        raise ValueError(
            f"{found}. Images have the shape (n_images, height, width) or (n_images, height, "
            "width, channels). Pass one image a row."
        )
    height, width, n_channels = shape
    is_thin = min(height, width) < _SHORTEST_SIDE
    has_many_channels = n_channels > max(_USUAL_CHANNELS, min(height, width, _MOST_CHANNELS))
    if len(given) == 4 and (has_many_channels or (is_thin and n_channels >= _SHORTEST_SIDE)):
        raise ValueError(
            f"{found}, which would be images of {height} x {width} pixels and {n_channels} "
            f"channels. The channels, at most {_MOST_CHANNELS}, must come last: if they come "
            "first, pass X.transpose(0, 2, 3, 1)."
        )
    if is_thin or not n_channels:
        raise ValueError(
            f"{found}, which would be images of {height} x {width} pixels, but an image needs "
            f"a channel and {_SHORTEST_SIDE} pixels each way. If X is one colour image, pass "
            f"X[None]. If it holds no images, pass {_FLATTEN}."
        )


def _refuse_other_shape(
    given: tuple[int, ...], shape: tuple[int, ...], known: tuple[int, ...]
) -> None:
    cure = "Resize or crop them to that size, with the same channels, or start afresh with fit."
    if given == known:
        cure = "Pass a single image as X[None]."
    elif (*shape[1:], shape[0]) == known:
        cure = "The channels must come last: pass X.transpose(0, 2, 3, 1)."
    raise ValueError(
        f"X has the shape {given}, but this model has learned images of {known[0]} x {known[1]} "
        f"pixels and {known[2]} channel(s). {cure}"
    )
