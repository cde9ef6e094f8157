"""Encoding real values as soft steps between knots, which is a piecewise-linear encoding.

Knots are float64 of shape (steps + 1, columns), in ascending order. Step ``s`` of a column rises
from 0 to 1 between knots ``s`` and ``s + 1``. With one step, this is min-max scaling.

Codes are float32 of shape (rows, steps * columns), with the first step of every column first. If an
array has more columns than the knots do, the extra ones are already codes. They come last, and are
passed through unchanged.
"""

from typing import Any

from .._kernels import Array

_NARROWEST = 1e-300  # the width of a step between equal knots, which makes it a threshold
_ROUNDING = 2.0**-46  # knots this close, relative to their size, differ only by rounding
_SINGLE_ROUNDING = 2.0**-23  # how far float32 may move a value
_WIDEST_SLACK = 1e-3  # the most that a threshold is moved, as a share of its column's range
_GRID = 32  # when values are rounded, each step still spans at least this many grid points


def rises(xp: Any, knots: Array) -> tuple[Array, Array]:
    """Where each step starts, and its width.

    A threshold is placed just above its knot, so that rounding a value equal to the knot cannot
    switch it on.
    """
    starts, sizes = knots[:-1], abs(knots[:-1])
    widths, span = knots[1:] - starts, knots[-1] - knots[0]
    noise = _ROUNDING * sizes
    slack = _SINGLE_ROUNDING * sizes
    slack = xp.where(span > noise, xp.minimum(slack, noise + _WIDEST_SLACK * span), slack)
    tied = widths <= noise
    return xp.where(tied, starts + slack, starts), xp.where(tied, 0, widths) + _NARROWEST


def encode(xp: Any, X: Array, knots: Array) -> Array:
    """The codes of rows that hold no NaN."""
    return encode_rises(xp, X, *rises(xp, knots))


def encode_rises(xp: Any, X: Array, starts: Array, widths: Array) -> Array:
    n_columns = starts.shape[1]
    rise = X[:, None, :n_columns] - starts
    rise /= widths
    codes = xp.clip(rise.astype(xp.float32), 0, 1).reshape(len(X), -1)
    return _beside(xp, codes, X[:, n_columns:])


def _beside(xp: Any, left: Array, right: Array) -> Array:
    return xp.concatenate([left, right.astype(left.dtype)], axis=1) if right.shape[1] else left


def decode(xp: Any, codes: Array, knots: Array) -> Array:
    """The float64 values that codes stand for."""
    widths = knots[1:] - knots[:-1]
    steps = codes[:, : widths.size].reshape(len(codes), *widths.shape)
    return _beside(xp, knots[0] + (steps * widths).sum(axis=1), codes[:, widths.size :])


def rounded(xp: Any, values: Array, knots: Array) -> Array:
    """Round each column's ``values`` to a grid that is much finer than the steps around them."""
    widths, points = knots[1:] - knots[:-1], values[:, None]
    beyond = xp.maximum(xp.maximum(knots[:-1] - points, points - knots[1:]), 0)
    is_step = widths > _GRID * _ROUNDING * abs(knots[:-1])
    room = xp.where(is_step, widths + beyond, float("inf")).min(axis=1)
    room = xp.where(xp.isinf(room), abs(values), room)
    grid = xp.exp2(xp.floor(xp.log2(xp.maximum(room / _GRID, _NARROWEST))))
    return xp.where(xp.isfinite(values), xp.rint(values / grid) * grid, values)


class Recoding:
    """The affine map from codes on ``old`` knots to codes on ``new`` ones; exact at ``old``."""

    def __init__(self, xp: Any, old: Array, new: Array) -> None:
        self.xp = xp
        n_bins, n_columns = len(old) - 1, old.shape[1]
        # A step between equal knots reaches 1 just above them.
        starts, widths = rises(xp, old)
        tops = xp.where(widths > _NARROWEST, old[1:], starts + abs(starts) * 1e-15 + 1e-290)
        corners = encode(xp, xp.concatenate([old[:1], tops]), new)
        same = (old == new).all(axis=0)
        slopes = (corners[1:] - corners[:-1]).reshape(n_bins, n_bins, n_columns)
        self.offset = corners[0]
        self.slopes = xp.where(same, xp.eye(n_bins, dtype=xp.float32)[:, :, None], slopes)

    def directions(self, changes: Array) -> Array:
        """Convert differences between old codes, of shape (rows, codes), to the new codes."""
        n_steps = len(self.offset)
        return _beside(self.xp, self._moved(changes[:, :n_steps]), changes[:, n_steps:])

    def _moved(self, changes: Array) -> Array:
        by_step = changes.reshape(len(changes), len(self.slopes), -1)
        if len(self.slopes) == 1:
            return changes * self.slopes[0]
        by_column = self.xp.matmul(
            self.xp.ascontiguousarray(by_step.transpose(2, 0, 1)),
            self.xp.ascontiguousarray(self.slopes.transpose(2, 0, 1)),
        )
        return self.xp.ascontiguousarray(by_column.transpose(1, 2, 0)).reshape(changes.shape)

    def points(self, codes: Array) -> Array:
        """Convert old codes to new ones."""
        moved = self.directions(codes)
        moved[:, : len(self.offset)] += self.offset
        return moved
