"""Scoring rows under all classes' networks at once, with a few large matrix products."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from .._kernels import Array
from .class_model import ClassModel
from .mixture import NOISE, Mixture
from .steps import Recoding, encode_rises, rises

_MOST_CLASSES = 32  # in one stack, so that a lesson rebuilds only the stacks whose classes changed
_BLOCK_VALUES, _FEWEST_BLOCK_ROWS = 2**19, 64  # the size of a block of rows scored at once
_FEW_ROWS = 8
_SPARSE = 0.4  # if a larger share of the codes is non-zero, the dense product is faster


class Stacks:
    """The stacked weights of all known classes. It is an immutable cache, and is never saved."""

    def __init__(
        self, models: Sequence[ClassModel | None], knots: Array, earlier: "Stacks | None" = None
    ) -> None:
        known = {number: model for number, model in enumerate(models) if model}
        self.backend = next(iter(known.values())).backend

        def shelf(number: int) -> tuple[int, bool, int]:
            mixture = known[number].network.mixture
            rank = mixture.variances.shape[1] if mixture else 0
            return number // _MOST_CLASSES, known[number].old_knots is not None, rank

        order = sorted(known, key=shelf)
        # Reuse a stack whose models are the same objects. Moving the knots replaces every model.
        made = {stack.models: stack for stack in earlier.stacks} if earlier else {}
        groups = [tuple(map(known.__getitem__, group)) for _, group in groupby(order, shelf)]
        self.stacks: list[_Stack] = [made.get(group) or _Stack(group, knots) for group in groups]
        self.rises = rises(self.backend.xp, knots)
        self.places = None if order == list(known) else self.backend.upload(np.argsort(order))

    def errors(self, filled: Array, mixture_weight: float) -> Array:
        """Each known class's error on each row, and each row's distance from that class's mean.

        Both are squared, and they are stacked in the shape (2, rows, classes). If no mixture is
        used, there are no distances, and the first axis has length 1.
        """
        xp = self.backend.xp
        codes = encode_rises(xp, filled, *self.rises)
        parts = [stack.errors(filled, codes, mixture_weight) for stack in self.stacks]
        both = parts[0] if len(parts) == 1 else xp.concatenate(parts, axis=2)
        return both if self.places is None else both.take(self.places, axis=2)


class _Stack:
    def __init__(self, models: tuple[ClassModel, ...], knots: Array) -> None:
        self.backend, self.models = models[0].backend, models
        mixtures = [model.network.mixture for model in models if model.network.mixture]
        self.mixtures = _Mixtures(mixtures) if mixtures else None
        self.networks = _Networks(models, knots)

    def errors(self, filled: Array, codes: Array, mixture_weight: float) -> Array:
        """Of shape (1 or 2, rows, classes)."""
        size = max(_BLOCK_VALUES // (len(self.models) * codes.shape[1]), _FEWEST_BLOCK_ROWS)
        if len(codes) > size:
            blocks = [slice(start, start + size) for start in range(0, len(codes), size)]
            parts = [self.errors(filled[rows], codes[rows], mixture_weight) for rows in blocks]
            return self.backend.xp.concatenate(parts, axis=1)
        if self.mixtures is None or not mixture_weight:
            return self.networks.errors(filled, codes)[None]
        both = self.mixtures.distances(codes)
        if mixture_weight < 1:
            both[0] *= mixture_weight
            both[0] += (1 - mixture_weight) * self.networks.errors(filled, codes)
        return both


class _Mixtures:
    """The mixtures of a stack. One product gives all projections on axes and distances to means.

    Codes are measured from the 0/1 corner that is nearest to the mean row. On most tables few of
    them are then non-zero, so a single row needs only a few rows of the weight matrix.
    """

    def __init__(self, mixtures: list[Mixture]) -> None:
        self.backend, xp = mixtures[0].backend, mixtures[0].backend.xp
        sizes = np.array([len(mixture.shares) for mixture in mixtures])
        self.n_components, self.rank = int(sizes.sum()), mixtures[0].variances.shape[1]
        self.n_axes = self.n_components * self.rank
        means = xp.stack([mixture.mean for mixture in mixtures])
        rows = np.array([[mixture.n_rows + 1] for mixture in mixtures])
        shares = self.backend.upload((rows / rows.sum()).astype(np.float32))
        self.corner = xp.rint((shares * means).sum(axis=0))
        centres = xp.concatenate([*(mixture.means for mixture in mixtures), means]) - self.corner
        self.weights = xp.empty((len(self.corner), self.n_axes + len(centres)), np.float32)
        self.weights[:, self.n_axes :] = -2 * centres.T
        starts, biases = (sizes.cumsum() - sizes).tolist(), []
        for mixture, start in zip(mixtures, starts, strict=True):
            axes, stop = mixture.principal_axes, start + len(mixture.shares)
            axes *= xp.sqrt(mixture.variances / (mixture.variances + NOISE))[:, :, None]
            biases.append(-xp.matmul(axes, centres[start:stop, :, None]).reshape(-1))
            self.weights[:, start * self.rank : stop * self.rank] = axes.reshape(-1, len(means.T)).T
        self.biases = xp.concatenate([*biases, (centres * centres).sum(axis=1)])
        # The indices of each class's components, padded to equal length by repeating the last.
        members = starts + np.minimum(np.arange(sizes.max())[:, None], sizes - 1)
        self.members = self.backend.upload(members)

    def distances(self, codes: Array) -> Array:
        """Squared distances to each class's nearest component and mean: (2, rows, classes)."""
        xp, codes = self.backend.xp, codes - self.corner
        products = self._products(codes)
        products += self.biases
        along = products[:, : self.n_axes].reshape(len(codes), self.n_components, self.rank)
        plain = products[:, self.n_axes :] + xp.einsum("ij,ij->i", codes, codes)[:, None]
        distances = plain[:, : self.n_components] - xp.einsum("ikr,ikr->ik", along, along)
        nearest = distances.take(self.members, axis=1).min(axis=1)
        return xp.maximum(xp.stack([nearest, plain[:, self.n_components :]]), 0)

    def _products(self, codes: Array) -> Array:
        if len(codes) <= _FEW_ROWS and not self.backend.owns(codes):
            used = np.flatnonzero(codes.any(axis=0))
            if len(used) < _SPARSE * codes.shape[1]:
                return codes[:, used] @ self.weights.take(used, axis=0)
        return self.backend.matmul(codes, self.weights)


class _Networks:
    """The RBMs of a stack. Either all its classes use the current knots, or all use older ones."""

    def __init__(self, models: tuple[ClassModel, ...], knots: Array) -> None:
        self.backend, xp = models[0].backend, models[0].backend.xp
        self.layers = [
            (
                xp.stack([rbm.weights for rbm in rbms]),
                xp.stack([rbm.hidden_bias for rbm in rbms]).reshape(-1),
                xp.stack([rbm.visible_bias for rbm in rbms]).reshape(-1),
            )
            for rbms in zip(*(model.network.layers for model in models), strict=True)
        ]
        self.slopes: Array = None
        if models[0].old_knots is not None:
            recodings = [Recoding(xp, model.old_knots, knots) for model in models]
            self.slopes = xp.stack([recoding.slopes for recoding in recodings])
            self.offsets = xp.stack([recoding.offset for recoding in recodings])
            old = zip(*(rises(xp, model.old_knots) for model in models), strict=True)
            self.starts, self.widths = map(xp.stack, old)

    def errors(self, filled: Array, codes: Array) -> Array:
        """The squared errors of the reconstructions, of shape (rows, classes)."""
        xp = self.backend.xp
        values = codes[:, None] if self.slopes is None else self._old_codes(filled, codes)
        for weights, bias, _ in self.layers:
            values = self._layer(values, weights.transpose(0, 2, 1), bias)
        for weights, _, bias in reversed(self.layers):
            values = self._layer(values, weights, bias)
        if self.slopes is not None:
            n_steps = self.offsets.shape[1]
            steps = values[:, :, :n_steps].reshape(len(codes), *self.starts.shape)
            moved = xp.einsum("ikoc,konc->iknc", steps, self.slopes)
            values[:, :, :n_steps] = moved.reshape(len(codes), *self.offsets.shape) + self.offsets
        values -= codes[:, None]
        return xp.einsum("ikj,ikj->ik", values, values)

    def _old_codes(self, filled: Array, codes: Array) -> Array:
        xp, (n_classes, n_steps) = self.backend.xp, self.offsets.shape
        rise = filled[:, None, None, : self.starts.shape[2]] - self.starts
        rise /= self.widths
        old = xp.empty((len(codes), n_classes, codes.shape[1]), np.float32)
        old[:, :, :n_steps] = xp.clip(rise, 0, 1).reshape(len(codes), n_classes, n_steps)
        old[:, :, n_steps:] = codes[:, None, n_steps:]
        return old

    def _layer(self, values: Array, weights: Array, bias: Array) -> Array:
        """From (rows, classes or 1, inputs) to (rows, classes, outputs)."""
        xp = self.backend.xp
        sums = xp.matmul(values.transpose(1, 0, 2), weights)
        sums = xp.ascontiguousarray(sums.transpose(1, 0, 2))
        self.backend.activate(sums.reshape(len(sums), -1), bias, "logistic")
        return sums
