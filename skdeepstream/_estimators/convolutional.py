"""The convolutional layer by itself, as a transformer."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags

from .._data.images import Images
from .._data.reading import on_host
from .._images.layer import N_STEPS, Convolution, auto_filters, auto_patch_size
from .._images.start import START_IMAGES, Start
from .._kernels import Array, Backend
from .._state.parts import Part, new_generator
from .base import Estimator
from .parameters import AUTO, Rule, draw_seed, integer, is_auto


class FilterModel(Part, kind="filter_model"):
    """A convolutional layer and, until its filters are frozen, the images that train them.

    It is immutable: learning makes a new one.
    """

    def __init__(self, layer: Convolution, start: Start | None) -> None:
        self.backend, self.layer, self.start = layer.backend, layer, start


class ConvolutionalAutoencoder(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    """Turn images into rows of features, with filters that are learned by denoising.

    It needs no labels. The filters are learned from the first images of a stream and then frozen,
    so that the features keep their meaning for the later steps of a pipeline. The stream estimators
    add this layer automatically when they are given images: see :doc:`/images`.

    - Worth turning: ``n_filters``, ``patch_size``.
    - The others: ``start_size``, ``max_iter``, ``max_features``, ``device``, ``random_state``,
      ``verbose``.

    Parameters
    ----------
    n_filters : int or "auto", default="auto"
        The number of filters. ``"auto"`` is 128, or as few as 24 for the smallest images. Each
        filter gives up to 18 features: its positive and its negative response in each cell of a 3 x
        3 grid.
    patch_size : int or "auto", default="auto"
        The side of a filter in pixels, after the image has been scaled down to at most 48 pixels a
        side. ``"auto"`` is 5, or as little as 3 for the smallest images.
    start_size : int, default=500
        The number of images from which the filters are learned. Those images are kept until the
        filters are frozen. Images of a single colour do not count, but the filters are frozen after
        four times this many images at the latest.
    max_iter : int, default=400
        The most gradient steps, of 256 patches each, each time that the filters are trained. With
        0, the filters stay random.
    max_features : int, default=20_000
        The most output features. Images that would give more raise an error.
    device : str, default="cpu"
        ``"cpu"``, ``"cuda"``, or a particular GPU such as ``"cuda:1"``.
    random_state : int, RandomState, Generator or None, default=None
        The seed of the initial filters, the patches and their noise.
    verbose : bool or int, default=False
        Whether to print a line each time that the filters are trained.

    Attributes
    ----------
    components_ : ndarray of shape (n_filters, patch_size, patch_size, n_channels)
        The filters, with the whitening of the patches folded in.
    n_features_in_ : int
        The number of values in an image.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from sklearn.linear_model import RidgeClassifier
    >>> from skdeepstream import ConvolutionalAutoencoder
    >>> digits = load_digits()
    >>> layer = ConvolutionalAutoencoder(random_state=0).partial_fit(digits.images[:500])
    >>> layer.components_.shape
    (24, 3, 3, 1)
    >>> features = layer.transform(digits.images)
    >>> probe = RidgeClassifier().fit(features[:1000], digits.target[:1000])
    >>> probe.score(features[1000:], digits.target[1000:]) > 0.96
    True
    """

    _rules: ClassVar[dict[str, Rule]] = {
        "max_iter": integer(0),
        "n_filters": AUTO | integer(1),
        "patch_size": AUTO | integer(2),
        "start_size": integer(1),
    }
    _fixed = ("n_filters", "patch_size", "start_size")
    _takes_images, _takes_rows = True, False
    _model: FilterModel

    def __init__(
        self,
        n_filters: int | str = "auto",
        *,
        patch_size: int | str = "auto",
        start_size: int = START_IMAGES,
        max_iter: int = N_STEPS,
        max_features: int = 20_000,
        device: str = "cpu",
        random_state: Any = None,
        verbose: int = False,
    ) -> None:
        self.n_filters = n_filters
        self.patch_size = patch_size
        self.start_size = start_size
        self.max_iter = max_iter
        self.max_features = max_features
        self.device = device
        self.random_state = random_state
        self.verbose = verbose

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = tags.input_tags.sparse = False
        tags.input_tags.three_d_array = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    @property
    def components_(self) -> np.ndarray:
        """The filters, of shape (n_filters, patch_size, patch_size, n_channels)."""
        model = self._fitted_model()
        with model.backend.scope():
            return model.layer.kernels()

    @property
    def _n_features_out(self) -> int:
        return self._fitted_model().layer.n_features

    def _configure(self, model: FilterModel) -> None:
        """Nothing to do: ``max_iter`` is read each time that the filters are trained."""

    def _model_for(self, images: Images, backend: Backend) -> FilterModel:
        if self.__sklearn_is_fitted__():
            return self._model_for_learning(images.shape[1], backend)
        shape = images.pooled_shape
        n_filters = auto_filters(shape) if is_auto(self.n_filters) else int(self.n_filters)
        size = auto_patch_size(shape) if is_auto(self.patch_size) else int(self.patch_size)
        if size > min(shape[:2]):
            raise ValueError(
                f"patch_size={size} is larger than the images, which are learned at {shape[0]} x "
                f"{shape[1]} pixels. Use at most {min(shape[:2])}."
            )
        layer = Convolution(backend, shape, n_filters, size, draw_seed(self.random_state))
        layer.refuse_more_than(self.max_features)
        return FilterModel(layer, Start(int(self.start_size)))

    def fit(self, X: Any, y: Any = None) -> Self:
        """Forget everything, then learn the filters from ``start_size`` images drawn at random.

        Parameters
        ----------
        X : array-like of shape (n_images, height, width) or (n_images, height, width, n_channels)
            The images, in any units. NaN marks a missing value.
        y : None
            Ignored.

        Returns
        -------
        self : object
            The fitted transformer. Its filters are frozen, and it keeps no image.
        """
        with self._afresh():
            self._learn(X, is_whole=True)
        return self

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Take the next images of a stream: any number of them.

        Until ``start_size`` images have come, the filters are trained again each time that the
        number of images has grown fourfold. After that, further calls change nothing.

        Parameters
        ----------
        X : array-like of shape (n_images, height, width) or (n_images, height, width, n_channels)
            The images, in any units. NaN marks a missing value.
        y : None
            Ignored.

        Returns
        -------
        self : object
            The updated transformer.
        """
        self._learn(X, is_whole=False)
        return self

    def _learn(self, X: Any, is_whole: bool) -> None:
        backend = self._backend_for_learning()
        with backend.scope():
            images, first_attributes = self._read_training_rows(X, backend)
            if not (n_images := images.shape[0]):
                if is_whole:
                    raise ValueError("X has no images, so there is nothing to fit.")
                return
            model = self._model_for(images, backend)
            if (start := model.start) is None:
                return
            layer = model.layer
            if is_whole:
                images = images[
                    new_generator(draw_seed(self.random_state) + 1).permutation(n_images)
                ]
            for first in range(0, n_images, start.n_wanted):
                pixels = on_host(images, slice(first, first + start.n_wanted), backend).values
                layer = layer.anchored(pixels)
                if start.pieces or not layer.is_blank(pixels):
                    start = start.including(pixels, layer.shape[2])
                if start.is_over:
                    break
            if start.pieces and start.is_due:
                start, layer = start.taught(layer, int(self.max_iter))
                if self.verbose:
                    print(f"{type(self).__name__}: learned from {start.n_images} images")
        model = FilterModel(layer, None if is_whole or start.is_over else start)
        self._keep(model, first_attributes)
        self._model = model

    def _block(self, rows: Any, part: slice, backend: Backend) -> Any:
        return on_host(rows, part, backend).values

    def transform(self, X: Any) -> Array:
        """Give each image's features.

        Parameters
        ----------
        X : array-like of shape (n_images, height, width) or (n_images, height, width, n_channels)
            Images of the shape that was learned. NaN marks a missing value.

        Returns
        -------
        features : ndarray of shape (n_images, n_features)
            Float32. First come the filters' pooled responses, ordered by sign, filter and grid
            cell. Then come the mean of each channel in each cell, and the image's brightness and
            contrast. It is a CuPy array if ``X`` is one.
        """
        return self._map_rows(X, lambda model, pixels: model.layer.transform(pixels))
