"""A mixture of low-rank Gaussians over codes, learned in one pass."""

from copy import copy

import numpy as np

from .._kernels import Array, Backend
from .._state.parts import Part
from .blocks import as_shares
from .rearrangement import Rearrangement
from .settings import Settings
from .steps import Recoding

NOISE = 0.05  # the isotropic variance that each component has beside its principal axes
_ASSIGNMENT_NOISE = 2.0  # used in EM. With less, a wide component would take every row.
_SHARPNESS = 16  # a component 1/16 further away than the nearest gets 1/e of its share of a row
_ROWS_PER_COMPONENT = 20
_STARVED = 0.05  # a component with less than this fraction of an equal share is recycled
_SHIFT = 0.02  # added to every variance while iterating, so that unused axes stay defined
_AXIS_UNIT = 32_000
_HALF_MEAN = (2 / np.pi) ** 0.5  # the mean of one half of a standard Gaussian


class Mixture(Part, kind="mixture"):
    """Each component is a mean and a few principal axes, in ascending order of variance.

    It starts as one component, and splits the widest as rows arrive. The arrays' shapes never
    depend on values on the device, so an update does not have to wait for a GPU.
    """

    on_device = ("shares", "means", "packed_axes", "variances")

    def __init__(self, backend: Backend, n_codes: int, rank: int, rng: np.random.Generator) -> None:
        xp = backend.xp
        self.backend = backend
        self.shares = xp.ones(1, np.float32)
        self.means = xp.zeros((1, n_codes), np.float32)
        directions = xp.empty((1, min(rank, n_codes), n_codes), np.float32)
        backend.gaussian(rng, directions)
        self.principal_axes, lengths = self._orthonormal(directions)
        self.variances = xp.zeros_like(lengths)
        self.n_rows = 0  # the distinct rows so far, which limit the number of components
        self.n_recent = 0  # rows that are not yet forgotten
        self.row_weight = 0.0  # their mean weight

    @property
    def principal_axes(self) -> Array:
        """Of shape (components, rank, codes). They are stored as int16, which is precise enough."""
        axes = self.packed_axes.astype(np.float32)
        axes *= 1 / _AXIS_UNIT
        return axes

    @principal_axes.setter
    def principal_axes(self, axes: Array) -> None:
        self.packed_axes = self.backend.xp.rint(axes * _AXIS_UNIT).astype(np.int16)

    @property
    def mean(self) -> Array:
        return (self.shares[:, None] * self.means).sum(axis=0)

    def sample(self, n_samples: int, rng: np.random.Generator) -> Array:
        backend, xp = self.backend, self.backend.xp
        n_components, rank, n_codes = self.packed_axes.shape
        draws = backend.upload(rng.random((n_samples, 1), np.float32))
        chosen = (draws > xp.cumsum(self.shares)[:-1]).sum(axis=1)
        factors = xp.empty((n_samples, n_components, rank), np.float32)
        backend.gaussian(rng, factors)
        factors *= xp.sqrt(self.variances)
        factors *= (chosen[:, None] == xp.arange(n_components))[:, :, None]
        codes = backend.matmul(
            factors.reshape(n_samples, -1), self.principal_axes.reshape(-1, n_codes)
        )
        return xp.clip(codes + self.means.take(chosen, axis=0), 0, 1)

    def learned(
        self, codes: Array, weights: np.ndarray, n_fresh: int, settings: Settings
    ) -> "Mixture":
        """This mixture after a step of online EM, on rows of which ``n_fresh`` are new to it."""
        n_old, n_new = min(self.n_recent, settings.horizon), len(codes)
        # Earlier rows were assigned by a less trained mixture, so they are discounted at once.
        old_weight = self.row_weight * n_old * n_old / (n_old + n_new)
        novelty = float(1 / (1 + old_weight / weights.sum()))
        shares = self.backend.upload(as_shares(weights))
        n_rows = self.n_rows + n_fresh
        wanted = min(settings.n_components, 1 + n_rows // _ROWS_PER_COMPONENT)
        new = self._recycled() if n_old else self._absorbed(codes, shares, 1.0, n_iter=3)
        while len(new.shares) < wanted:
            new = new._grown(min(len(new.shares), wanted - len(new.shares)))
            if len(new.shares) < wanted:
                new = new._absorbed(codes, shares, novelty, n_iter=1)
        new = new._absorbed(codes, shares, novelty, n_iter=2 if novelty > 0.25 else 1)
        new.n_rows, new.n_recent = n_rows, n_old + n_new
        new.row_weight = float(self.row_weight * n_old + weights.sum()) / new.n_recent
        return new

    def recoded(self, recoding: Recoding) -> "Mixture":
        """The same distribution, in the codes of other knots."""
        xp, axes = self.backend.xp, self.principal_axes
        moved = recoding.directions(axes.reshape(-1, axes.shape[2]))
        spread = moved.reshape(axes.shape) * xp.sqrt(self.variances)[:, :, None]
        new = copy(self)
        new.means = recoding.points(self.means)
        # Add a little of the old axes, in case the new knots collapse an axis to zero.
        new.principal_axes, deviations = self._orthonormal(spread + 1e-3 * axes)
        new.variances = deviations * deviations
        return new

    def rearranged(self, rearrangement: Rearrangement) -> "Mixture":
        new = copy(self)
        new.means = rearrangement.points(self.means)
        new.packed_axes = rearrangement.directions(self.packed_axes)
        return new

    def of_crowds(self, fewest: int) -> "Mixture":
        """A copy without the components of fewer than ``fewest`` rows. The largest always stays."""
        rows = self.backend.download(self.shares) * min(self.n_rows, self.n_recent)
        kept = np.flatnonzero(rows >= min(fewest, rows.max()))
        return self._split(self.backend.upload(kept), self.backend.xp.zeros(len(kept), np.float32))

    def _coordinates(self, codes: Array, means: Array, axes: Array) -> Array:
        """Each row's position along each component's axes, of shape (rows, components, rank)."""
        flat = self.backend.matmul(codes, axes.reshape(-1, axes.shape[2]).T)
        flat -= self.backend.xp.matmul(axes, means[:, :, None]).reshape(-1)
        return flat.reshape(len(codes), *axes.shape[:2])

    def _distances(self, codes: Array, along: Array, noise: float) -> Array:
        """``noise`` times the squared Mahalanobis distances, of shape (rows, components)."""
        xp = self.backend.xp
        explained = self.variances / (self.variances + noise)
        distances = self.backend.matmul(codes, self.means.T)
        distances *= -2
        distances += xp.einsum("ij,ij->i", codes, codes)[:, None]
        distances += xp.einsum("ij,ij->i", self.means, self.means)
        distances -= xp.einsum("ikr,kr->ik", along * along, explained)
        return xp.maximum(distances, 0)

    def _responsibilities(self, codes: Array, along: Array) -> Array:
        distances = self._distances(codes, along, _ASSIGNMENT_NOISE)
        nearest = distances.min(axis=1, keepdims=True)
        # The floor keeps denormal numbers out of the products.
        logits = self.backend.xp.maximum(_SHARPNESS * (nearest - distances) / (nearest + 1e-3), -20)
        self.backend.softmax(logits)
        return logits

    def _absorbed(self, codes: Array, shares: Array, novelty: float, n_iter: int) -> "Mixture":
        """Blend each component's covariance with that of its new rows, and find the leading axes.

        ``novelty`` is the new rows' share of the blend. The covariance matrix is never formed,
        because subspace iteration needs only its product with the axes.
        """
        xp, matmul = self.backend.xp, self.backend.matmul
        axes = self.principal_axes
        along = self._coordinates(codes, self.means, axes)
        claims = self._responsibilities(codes, along) * (novelty * shares)[:, None]
        kept = (1 - novelty) * self.shares + 1e-12
        new = copy(self)
        new.shares = kept + claims.sum(axis=0)
        claims /= new.shares
        kept = (kept / new.shares)[:, None]
        new.means = kept * self.means + matmul(claims.T, codes)
        shifts = self.means - new.means
        along += xp.matmul(axes, shifts[:, :, None])[:, :, 0]
        old_axes = xp.concatenate([axes, shifts[:, None]], axis=1)
        old_variances = xp.concatenate([kept * self.variances, kept], axis=1)[:, None]
        for done in range(n_iter):
            if done:
                along = self._coordinates(codes, new.means, axes)
            along *= claims[:, :, None]
            product = matmul(along.reshape(len(codes), -1).T, codes).reshape(axes.shape)
            product -= along.sum(axis=0)[:, :, None] * new.means[:, None]
            overlap = xp.matmul(axes, old_axes.transpose(0, 2, 1))
            product += xp.matmul(overlap * old_variances, old_axes)
            product += _SHIFT * axes
            axes, lengths = self._orthonormal(product)
        new.principal_axes, new.variances = axes, xp.maximum(lengths - _SHIFT, 0)
        return new

    def _orthonormal(self, vectors: Array) -> tuple[Array, Array]:
        """Each component's right singular vectors and singular values."""
        xp = self.backend.xp
        precise = vectors.astype(xp.float64)  # the Gram matrix squares the condition number
        squares, rotations = xp.linalg.eigh(xp.matmul(precise, precise.transpose(0, 2, 1)))
        lengths = xp.sqrt(xp.maximum(squares, 1e-12))
        mixing = (rotations / lengths[:, None]).transpose(0, 2, 1).astype(xp.float32)
        return xp.matmul(mixing, vectors), lengths.astype(xp.float32)

    def _grown(self, n_more: int) -> "Mixture":
        """Split the ``n_more`` components whose main axes hold the most variance."""
        xp = self.backend.xp
        numbers = xp.arange(len(self.shares))
        parents = xp.argsort(-self.shares * self.variances[:, -1])[:n_more]
        is_parent = (numbers[:, None] == parents).any(axis=1).astype(xp.float32)
        sides = xp.concatenate([-is_parent, xp.ones(n_more, np.float32)])
        return self._split(xp.concatenate([numbers, parents]), sides)

    def _recycled(self) -> "Mixture":
        """If a component has almost no rows, replace it by splitting the widest one."""
        xp = self.backend.xp
        numbers = xp.arange(len(self.shares))
        starved = self.shares < _STARVED / len(self.shares)
        parent = xp.where(starved, -1.0, self.shares * self.variances[:, -1]).argmax()
        is_child = starved & (numbers == self.shares.argmin())
        is_parent = starved.any() & (numbers == parent)
        sides = is_child.astype(xp.float32) - is_parent.astype(xp.float32)
        return self._split(xp.where(is_child, parent, numbers), sides)

    def _split(self, sources: Array, sides: Array) -> "Mixture":
        """Copy the components ``sources``.

        Where ``sides`` is 0, a component is copied whole. Where it is ±1, the copy is the half on
        that side of the mean, along the main axis.
        """
        xp = self.backend.xp
        new = copy(self)
        new.packed_axes = self.packed_axes.take(sources, axis=0)
        new.variances = self.variances.take(sources, axis=0)
        offsets = _HALF_MEAN * sides * xp.sqrt(new.variances[:, -1])
        moves = (offsets / _AXIS_UNIT)[:, None] * new.packed_axes[:, -1]
        new.means = self.means.take(sources, axis=0) + moves
        new.variances[:, -1] -= offsets * offsets
        shares = self.shares.take(sources) / (1 + abs(sides))
        new.shares = shares / shares.sum()
        return new
