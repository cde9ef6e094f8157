"""A few stored rows that cover the stream's, and the distance to the nearest."""

from typing import Any

import numpy as np

from ..._data.rows import CATEGORY
from ..._kernels import Array, Backend
from ..._state.packing import packed
from ..._state.parts import Part
from .columns import with_blank_columns

_ADMITTED = 8  # of so many rows, the one farthest from any landmark may become one
_HALF_LIFE = 10_000  # rows, of a landmark's claim to its place
_FARTHEST = 100.0  # typical deviations, at which a value is clipped
_LEAST_SPREAD = 0.2  # so that a rarely set column is loud, but does not drown the rest
_MISSING = -2.0  # where a missing number lies
_BITS, _BIT_LENGTH = 2 ** np.arange(8), 0.7  # a category is a corner of a cube


class Landmarks(Part, kind="landmarks"):
    """The rows that lay farthest from those before them. On a table, a thousand of these tell the
    rare from the new as well as ten times as many recent rows do. Arrays are only replaced."""

    on_device = ("rows", "labels", "gaps", "keys", "scale")

    def __init__(self, backend: Backend, n_columns: int) -> None:
        xp = backend.xp
        self.backend = backend
        self.rows = xp.zeros((0, n_columns))
        self.labels = xp.zeros(0, np.int64)  # -1 for none
        self.gaps = xp.zeros(0, np.float32)  # each one's squared distance when it came, fading
        self.keys = xp.zeros((0, n_columns + 1), np.float32)  # see ``_keys``
        self.scale = xp.zeros((3, n_columns))  # the centre, and factors before and after arcsinh
        self.categories = np.zeros(0, np.int64)

    def __len__(self) -> int:
        return len(self.keys)

    def compact(self, saved: dict[str, Any]) -> dict[str, Any]:
        return saved | {name: packed(saved[name]) for name in ("rows", "labels", "keys")}

    @property
    def capacity(self) -> int:
        n_columns = self.scale.shape[1]
        return min(max(32 * n_columns, 256), 1024, max(2**17 // n_columns, 64))

    def distances(self, values: Array) -> Array:
        """Squared, from each row to the nearest landmark."""
        return self._between(self._points(values), self.keys)

    def follow(self, values: Array, labels: Array, n_rows: int) -> Array:
        """Give ``distances`` of rows that stand for ``n_rows``, and then admit the farthest."""
        xp, points = self.backend.xp, self._points(values)
        distances = self._between(points, self.keys)
        n_admitted = max(self.capacity - len(self), len(values) // _ADMITTED)
        chosen = (-distances).argsort()[:n_admitted]
        points, order = points.take(chosen, axis=0), xp.arange(len(chosen))
        keys = self._keys(points)
        among = self._between(points, keys, hidden=order[:, None] <= order)
        gaps = xp.minimum(distances.take(chosen), among)
        self.rows = xp.concatenate([self.rows, values.take(chosen, axis=0)])
        self.labels = xp.concatenate([self.labels, labels.take(chosen)])
        self.keys = xp.concatenate([self.keys, keys])
        self.gaps = xp.concatenate([self.gaps * 0.5 ** (n_rows / _HALF_LIFE), gaps])
        if len(self) > self.capacity:
            self.keep((-self.gaps).argsort()[: self.capacity])
        return distances

    def keep(self, places: Array) -> None:
        self.rows, self.keys = self.rows.take(places, axis=0), self.keys.take(places, axis=0)
        self.labels, self.gaps = self.labels.take(places), self.gaps.take(places)

    def rescale(self, newest: Array, kinds: np.ndarray, ignored: Array) -> None:
        """Measure each column from its median, in its typical deviation, and squash the tails."""
        xp, upload = self.backend.xp, self.backend.upload
        sample = xp.concatenate([self.rows[:: 1 + len(self) // 256], newest[-256:]])
        n_present = (sample == sample).sum(axis=0)
        centre = xp.sort(sample, axis=0)[xp.maximum(n_present - 1, 0) // 2, xp.arange(len(kinds))]
        sizes = xp.abs(sample - xp.nan_to_num(centre))
        differs = sizes > 1e-7 * xp.abs(centre)
        mean_log = xp.log(xp.where(differs, sizes, 1)).sum(axis=0) / differs.sum(axis=0)
        # In a column that has been constant, any other value is as far as can be.
        factor = xp.where(
            differs.any(axis=0), xp.exp(-mean_log), 1e4 / (xp.abs(xp.nan_to_num(centre)) + 1e-9)
        )
        self.scale = xp.stack([xp.nan_to_num(centre), factor, xp.ones(len(kinds))])
        spread = xp.sqrt(self._squashed(sample).var(axis=0))
        counts = ~(ignored | upload(kinds == CATEGORY))
        self.scale = xp.stack(
            [*self.scale[:2], counts / (spread.astype(np.float64) + _LEAST_SPREAD)]
        )
        self.categories = np.flatnonzero(kinds == CATEGORY)
        self.keys = self._keys(self._points(self.rows))

    def add_columns(self, n_more: int) -> None:
        """They count from the next ``rescale``."""
        xp = self.backend.xp
        self.rows = with_blank_columns(self.rows, n_more, xp)
        self.scale = xp.concatenate([self.scale, xp.zeros((3, n_more))], axis=1)
        self.keys = self._keys(self._points(self.rows))

    def _squashed(self, values: Array) -> Array:
        xp = self.backend.xp
        out = xp.empty(values.shape, np.float32)
        self.backend.standardise(values, None, self.scale[0], self.scale[1], _FARTHEST, out)
        return xp.where(values == values, xp.arcsinh(out), np.float32(_MISSING))

    def _points(self, values: Array) -> Array:
        """Float32 coordinates, and then a 1."""
        xp, upload = self.backend.xp, self.backend.upload
        parts = [self._squashed(values) * self.scale[2].astype(np.float32)]
        if len(self.categories):
            codes = xp.fmax(values.take(upload(self.categories), axis=1), 0).astype(np.int64)
            bits = (codes[..., None] & upload(_BITS)) > 0
            corners = bits.reshape(len(values), len(_BITS) * len(self.categories))
            parts.append(corners * np.float32(_BIT_LENGTH))
        return xp.concatenate([*parts, xp.ones((len(values), 1), np.float32)], axis=1)

    def _keys(self, points: Array) -> Array:
        """Whose product with a point is their squared distance, less the point's squared length."""
        keys = -2 * points
        keys[:, -1] = self._lengths(points)
        return keys

    def _lengths(self, points: Array) -> Array:
        return self.backend.xp.einsum("ij,ij->i", points[:, :-1], points[:, :-1])

    def _between(self, points: Array, keys: Array, hidden: Array = None) -> Array:
        xp, farthest = self.backend.xp, np.float32(self.keys.shape[1])
        if not len(keys):
            return xp.full(len(points), farthest, np.float32)
        products = self.backend.matmul(points, keys.T)
        if hidden is not None:
            products = xp.where(hidden, np.float32(np.inf), products)
        lengths = self._lengths(points)
        distances = products.min(axis=1) + lengths
        # Rounding must not tell equal rows apart.
        return xp.where(distances > 1e-5 * lengths, distances, np.float32(0))
