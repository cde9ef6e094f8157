"""The start of a stream, during which the filters are still learned."""

import numpy as np

from .._state.parts import Part, altered, duplicate
from .layer import Convolution

START_IMAGES = 500  # a start needs so many *varied* images: ones that are not all of one colour
_PATIENCE = 4  # a start ends anyway after so many times its number of images
_GROWTH = 4  # the filters are trained again whenever the images have grown by this factor


class Start(Part, kind="image_start"):
    """The images so far. Its methods give a new start, and never change this one."""

    def __init__(self, n_wanted: int) -> None:
        self.n_wanted = n_wanted
        self.pieces: tuple[np.ndarray, ...] = ()
        self.n_images = self.n_varied = 0
        self.last_trained = (0, 0)  # those two counts when the filters were last trained

    def including(self, pixels: np.ndarray, n_channels: int) -> "Start":
        by_channel = pixels.reshape(len(pixels), -1, n_channels).transpose(0, 2, 1).copy()
        is_varied = np.fmax.reduce(by_channel, axis=2) > np.fmin.reduce(by_channel, axis=2)
        return altered(
            self,
            pieces=(*self.pieces, pixels),
            n_images=self.n_images + len(pixels),
            n_varied=self.n_varied + int(np.count_nonzero(is_varied.any(axis=1))),
        )

    @property
    def is_over(self) -> bool:
        return self.n_varied >= self.n_wanted or self.n_images >= _PATIENCE * self.n_wanted

    @property
    def is_due(self) -> bool:
        """Whether enough images have come for the filters to be learned again."""
        n_images, n_varied = self.last_trained
        has_grown = self.n_images >= _GROWTH * n_images or self.n_varied > _GROWTH * n_varied
        return self.is_over or has_grown

    def taught(self, layer: Convolution, n_steps: int) -> tuple["Start", Convolution]:
        """Train a copy of ``layer`` on the images. Gives the start that follows, and that copy."""
        layer = duplicate(layer)
        layer.learn(np.concatenate(self.pieces), n_steps)
        return altered(self, last_trained=(self.n_images, self.n_varied)), layer
