"""Figures that show vectors as small pictures."""

import inspect
import math
from contextlib import suppress
from typing import Any, Self

import numpy as np
from sklearn.pipeline import Pipeline

from .._rules import check_count
from ._base import Display, as_text, fitted_attribute


class FilterDisplay(Display):
    """The first layer's weights, with a tile for each unit. Make it with :meth:`from_estimator`.

    Each tile has its own scale, on which red is positive, white is zero and blue is negative. A
    convolutional filter with three channels is drawn in colour, with grey for zero. One with any
    other number of channels is drawn as their mean.

    Parameters
    ----------
    filters : ndarray of shape (n_filters, n_features) or (n_filters, height, width, n_channels)
        The weights.
    image_shape : tuple (height, width), default=None
        The shape of a tile. By default it is a square, if the number of features is a square of at
        least 25. Otherwise each unit is drawn as one line, with a column for each feature.

    Attributes
    ----------
    image_ : matplotlib.image.AxesImage
        All the tiles.
    ax_ : matplotlib.axes.Axes
        The axes.
    figure_ : matplotlib.figure.Figure
        Their figure.
    """

    def __init__(self, filters: Any, *, image_shape: tuple[int, int] | None = None) -> None:
        self.filters = filters
        self.image_shape = image_shape

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        *,
        n_filters: int = 48,
        image_shape: tuple[int, int] | None = None,
        ax: Any = None,
    ) -> Self:
        """Draw an estimator's ``components_``.

        Parameters
        ----------
        estimator : estimator
            A fitted estimator, or a pipeline that ends in one.
        n_filters : int, default=48
            The most units to show. They are spread evenly from the first to the last.
        image_shape : tuple (height, width), default=None
            The shape of a tile; see the class.
        ax : matplotlib.axes.Axes, default=None
            Where to draw. None makes a new figure.

        Returns
        -------
        FilterDisplay
            The display.
        """
        check_count(n_filters, "n_filters", 1)
        filters = fitted_attribute(estimator, "components_")
        units = np.linspace(0, len(filters) - 1, min(n_filters, len(filters))).round().astype(int)
        if filters.ndim == 2:
            _tile_shape(filters.shape[1], image_shape)  # refuse before a figure is opened
        return cls(filters[units], image_shape=image_shape).plot(ax)

    def _draw(self, ax: Any) -> None:
        filters = np.asarray(self.filters, dtype=np.float64)
        shape = self.image_shape
        if filters.ndim == 4:
            shape = filters.shape[1], filters.shape[2]
            filters = filters.reshape(len(filters), -1, filters.shape[3])
            filters = filters if filters.shape[2] == 3 else filters.mean(axis=2)
        peaks = np.abs(filters).max(axis=tuple(range(1, filters.ndim)), keepdims=True)
        filters = filters / np.where(peaks > 0, peaks, 1)
        shape = _tile_shape(filters.shape[1], shape)
        colors: dict[str, Any] = {"cmap": "RdBu_r", "vmin": -1, "vmax": 1}
        if filters.ndim == 3:  # red, green, blue and opacity
            filters, colors = np.dstack([(filters + 1) / 2, np.ones(filters.shape[:2])]), {}
        if shape is None:
            self.image_ = _draw_strips(ax, filters, "Unit", **colors)
        else:
            self.image_ = _draw_tiles(ax, _wrap(len(filters)), filters, shape, **colors)


class SampleDisplay(Display):
    """Rows that a model has generated. Make it with :meth:`from_estimator`.

    Parameters
    ----------
    X : ndarray of shape (n_samples, n_features)
        The rows.
    y : ndarray of shape (n_samples,), default=None
        Their labels. Each class then has its own line of tiles.
    image_shape : tuple (height, width), default=None
        The shape of a tile. By default it is a square, if the number of features is a square of at
        least 25. Otherwise each row is drawn as one line, and each feature has its own scale.

    Attributes
    ----------
    image_ : matplotlib.image.AxesImage
        All the tiles.
    ax_ : matplotlib.axes.Axes
        The axes.
    figure_ : matplotlib.figure.Figure
        Their figure.
    """

    def __init__(
        self, X: Any, y: Any = None, *, image_shape: tuple[int, int] | None = None
    ) -> None:
        self.X = X
        self.y = y
        self.image_shape = image_shape

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        *,
        n_samples: int = 100,
        image_shape: tuple[int, int] | None = None,
        random_state: Any = None,
        ax: Any = None,
    ) -> Self:
        """Draw what an estimator's ``sample`` returns.

        Parameters
        ----------
        estimator : estimator
            A fitted ``AdaptiveDBNClassifier``, ``DBNClassifier`` or ``DeepBeliefNetwork``, or a
            pipeline that ends in one.
        n_samples : int, default=100
            How many rows to draw. For an ``AdaptiveDBNClassifier`` that has learned all its
            classes, they are divided equally among the classes, with at least one for each.
        image_shape : tuple (height, width), default=None
            The shape of a tile; see the class.
        random_state : int, RandomState instance or None, default=None
            Fixes the samples.
        ax : matplotlib.axes.Axes, default=None
            Where to draw. None makes a new figure.

        Returns
        -------
        SampleDisplay
            The display.
        """
        check_count(n_samples, "n_samples", 1)
        while isinstance(estimator, Pipeline):
            estimator = estimator[-1]
        X, y = _sample(estimator, n_samples, random_state)
        _tile_shape(X.shape[1], image_shape)  # refuse before a figure is opened
        return cls(X, y, image_shape=image_shape).plot(ax)

    def _draw(self, ax: Any) -> None:
        X = np.asarray(self.X, dtype=np.float64)
        if self.y is None:
            labels, lines = [], _wrap(len(X))
        else:
            labels = list(np.unique(self.y))
            lines = [np.flatnonzero(np.asarray(self.y) == label) for label in labels]
        shape = _tile_shape(X.shape[1], self.image_shape)
        if shape is None:
            spans = np.ptp(X, axis=0)
            scaled = (X - X.min(axis=0)) / np.where(spans > 0, spans, 1)
            self.image_ = _draw_strips(ax, scaled[np.concatenate(lines)], "Sample", cmap="gray_r")
            sizes = np.array([len(line) for line in lines])
            centres = np.cumsum(sizes) - (sizes + 1) / 2
        else:
            self.image_ = _draw_tiles(ax, lines, X, shape, cmap="gray_r")
            centres = np.arange(len(lines)) * (shape[0] + 1) + (shape[0] - 1) / 2
        if labels:
            ax.set_yticks(centres, [as_text(label) for label in labels])
            ax.set_ylabel("Class")


def _sample(estimator: Any, n_samples: int, random_state: Any) -> tuple[Any, Any]:
    """Generate rows and their labels, if any. The classes get equal numbers if that is possible."""
    sample = fitted_attribute(estimator, "sample")
    if not hasattr(estimator, "classes_"):
        return sample(n_samples, random_state=random_state), None
    if "y" in inspect.signature(sample).parameters:
        y = np.repeat(estimator.classes_, max(1, n_samples // len(estimator.classes_)))
        with suppress(ValueError):  # a class that was only declared cannot be asked for
            return sample(len(y), y=y, random_state=random_state)
    return sample(n_samples, random_state=random_state)


def _tile_shape(n_features: int, image_shape: Any) -> tuple[int, int] | None:
    if image_shape is None:
        side = math.isqrt(n_features)
        # Tables of 4, 9 or 16 columns are common, and pictures that small are not.
        return (side, side) if side >= 5 and side**2 == n_features else None
    if np.shape(image_shape) != (2,) or math.prod(image_shape) != n_features:
        raise ValueError(
            f"image_shape must be (height, width) with {n_features} pixels, got {image_shape!r}."
        )
    return image_shape[0], image_shape[1]


def _wrap(n_tiles: int) -> list[np.ndarray]:
    """Share tiles among lines, so that the whole is a little wider than high."""
    per_line = math.ceil(math.sqrt(n_tiles * 4 / 3))
    return np.split(np.arange(n_tiles), range(per_line, n_tiles, per_line))


def _draw_tiles(
    ax: Any, lines: list[np.ndarray], vectors: np.ndarray, shape: tuple[int, int], **colors: Any
) -> Any:
    (height, width), bands = shape, vectors.shape[2:]
    # NaN is transparent, so the axes' colour shows between the tiles.
    mosaic = np.full((len(lines), height + 1, max(map(len, lines)), width + 1, *bands), np.nan)
    for line, members in enumerate(lines):
        tiles = vectors[members].reshape(-1, height, width, *bands)
        mosaic[line, :height, : len(members), :width] = tiles.swapaxes(0, 1)
    mosaic = mosaic.reshape(len(lines) * (height + 1), -1, *bands)[:-1, :-1]
    mosaic = np.nan_to_num(mosaic) if bands else mosaic
    ax.set(xticks=[], yticks=[], facecolor="0.6")
    return ax.imshow(mosaic, interpolation="nearest", **colors)


def _draw_strips(ax: Any, vectors: np.ndarray, ylabel: str, **colors: Any) -> Any:
    image = ax.imshow(vectors, aspect="auto", interpolation="nearest", **colors)
    ax.set(xlabel="Feature", ylabel=ylabel, yticks=[])
    ax.locator_params(axis="x", integer=True)
    return image
