"""A stream model that reads images through a convolutional layer."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._data.rows import Rows
from .._state.parts import Part, duplicate
from .._stream.model import StreamModel
from .._stream.observed import Observed, Observer
from .layer import N_STEPS, Convolution
from .start import START_IMAGES, Start


@dataclass
class PieceTargets(Part, kind="piece_targets"):
    """The targets and weights of images that came together. Unlabelled ones have no targets."""

    targets: np.ndarray | None
    weights: np.ndarray
    n_classes: int

    def teach(self, model: StreamModel, features: np.ndarray) -> None:
        if self.targets is None:
            model.learn_unlabelled(Rows(features))
            return
        start = 0
        while start < len(features):
            part = slice(start, start + model.room())
            model.learn(
                Rows(features[part]), self.targets[part], self.weights[part], self.n_classes
            )
            start = part.stop


class ImageModel(StreamModel, kind="image_model"):
    """Its methods take rows of pixels, and pass the layer's features on to the usual parts.

    During the start it keeps the images, and a copy of itself from before them. Whenever the
    filters change it goes back to that copy and learns the images again, so no stored feature or
    weight is ever out of date. After the start the filters are frozen, and the images are gone.
    """

    def __init__(self, model: StreamModel, layer: Convolution) -> None:
        vars(self).update(vars(model))
        self.layer = layer
        self.start: Start | None = Start(START_IMAGES)
        # ``_state.axes`` walks lists but not tuples, so a new class or column leaves these alone.
        self.checkpoints: tuple[StreamModel, ...] = ()  # at most one: see the docstring
        self.labels: tuple[PieceTargets, ...] = ()  # for each of the start's pieces

    def features(self, rows: Rows) -> Rows:
        return Rows(self.layer.transform(rows.values))

    def answers(self, rows: Rows) -> np.ndarray:
        return super().answers(self.features(rows))

    def quantiles(self, rows: Rows, levels: np.ndarray) -> np.ndarray:
        return super().quantiles(self.features(rows), levels)

    def novelty(self, rows: Rows) -> np.ndarray:
        return super().novelty(self.features(rows))

    def reconstruction_error(self, rows: Rows) -> np.ndarray:
        return super().reconstruction_error(self.features(rows))

    def observe(self, rows: Rows) -> Observed:
        if self.start is None:
            return super().observe(self.features(rows))
        # The filters may change before the labels come, so today's forecast is not kept.
        self.observer = self.observer or Observer()
        return Observed.of(self.observer.take_numbers(len(rows)), None, None)

    def learn(
        self,
        rows: Rows,
        targets: np.ndarray,
        weights: np.ndarray | None,
        n_classes: int,
        repeated: bool = False,
        observed: Observed | None = None,
    ) -> None:
        if self.start is None or repeated:
            super().learn(self.features(rows), targets, weights, n_classes, repeated, observed)
            self._end_start()  # if it still lasts: a second pass of ``fit`` brings no new image
            return
        weights = np.ones(len(rows)) if weights is None else weights.copy()
        self._learn_in_start(
            self.start, rows.values, PieceTargets(targets.copy(), weights, n_classes)
        )

    def learn_unlabelled(self, rows: Rows) -> None:
        if self.start is None:
            super().learn_unlabelled(self.features(rows))
        else:
            self._learn_in_start(self.start, rows.values, PieceTargets(None, np.ones(len(rows)), 0))

    def _learn_in_start(self, start: Start, pixels: np.ndarray, labels: PieceTargets) -> None:
        """The filters and the start are replaced only at the end, so a failure loses nothing."""
        layer, model = self.layer.anchored(pixels), self._plain()
        checkpoints, kept = self.checkpoints, self.labels
        if start.pieces or not layer.is_blank(pixels):
            checkpoints, kept = checkpoints or (duplicate(model),), (*kept, labels)
            start = start.including(pixels, layer.shape[2])
            if start.is_due:
                start, layer = start.taught(layer, N_STEPS)
                if self.labels:
                    model = self._relearned(layer, start.pieces[:-1])
        labels.teach(model, layer.transform(pixels))
        vars(self).update(
            vars(model), layer=layer, start=start, checkpoints=checkpoints, labels=kept
        )
        if start.is_over:
            self._end_start()

    def _plain(self) -> StreamModel:
        """The same parts, in a model that takes features."""
        model = object.__new__(StreamModel)
        own = ("layer", "start", "checkpoints", "labels")
        vars(model).update({name: part for name, part in vars(self).items() if name not in own})
        return model

    def _relearned(self, layer: Convolution, pieces: Sequence[np.ndarray]) -> StreamModel:
        model, features = duplicate(self.checkpoints[0]), layer.transform(np.concatenate(pieces))
        for labels in _joined(self.labels):
            labels.teach(model, features[: len(labels.weights)])
            features = features[len(labels.weights) :]
        model.monitor.history = self.history  # it records the predictions that were really made
        model.observer, model._latest = self.observer, (None, None)
        return model

    def _end_start(self) -> None:
        self.start, self.checkpoints, self.labels = None, (), ()

    def forget(self, kept: np.ndarray) -> None:
        self._end_start()  # the checkpoint and the images would bring the classes back
        super().forget(kept)

    def snapshot(self, keep_rows: bool) -> StreamModel:
        frozen = ImageModel(self._plain().snapshot(keep_rows), duplicate(self.layer))
        frozen._end_start()
        return frozen


def _joined(pieces: Sequence[PieceTargets]) -> list[PieceTargets]:
    """Join each run of labelled pieces into one, which is much quicker to learn."""
    joined: list[Any] = []
    for piece in pieces:
        if joined and piece.targets is not None and joined[-1].targets is not None:
            last = joined.pop()
            targets = np.concatenate([last.targets, piece.targets])
            piece = PieceTargets(targets, np.append(last.weights, piece.weights), piece.n_classes)
        joined.append(piece)
    return joined
