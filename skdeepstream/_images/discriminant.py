"""Streaming linear discriminant analysis: a mean for each class, and one covariance for all.

Neighbouring filters and cells are so strongly correlated that gradient steps, and Gaussians of low
rank, miss most of the faint directions that tell classes apart. A full covariance finds them.
"""

from functools import cache

import numpy as np
from scipy.linalg import lapack

from .._state.parts import Part, altered, new_generator

_CLASS_HORIZON, _HORIZON = 10_000, 100_000  # rows that a mean, and the covariance, reflect
# Shares of the mean variance that are added to each variance. The first is always added. The second
# applies in full when there are as many rows as features, and fades with more rows.
_LEAST_SHRINKAGE, _SHRINKAGE = 0.001, 0.2
_FEWEST_ROWS = 5  # that a class needs before it is scored
_N_PROBES = 8  # random vectors that estimate a trace
# The share of a young class's bias that is corrected. With all, it would take old classes' rows.
_CREDIT = 0.7
# Solving is slow, so it waits until the rows have grown by this share, or by this many.
_GROWTH, _MOST_UNSOLVED = 0.5, 1000
_LARGE_GAP = 8.0  # larger log odds are squashed, since real classes have heavy tails


@cache
def _diagonal(size: int) -> np.ndarray:
    """Where a matrix's diagonal lies in LAPACK's rectangular full packed format."""
    return np.flatnonzero(lapack.strttf(np.eye(size, dtype=np.float32))[0])


class Discriminant(Part, kind="discriminant"):
    """It works on the host, on features of about unit size, and keeps no rows."""

    axes = {
        **dict.fromkeys(("means", "coefficients"), ("class", None)),
        **dict.fromkeys(("counts", "totals", "intercepts", "solved_counts"), ("class",)),
        "scatter": (None,),
    }

    def __init__(self, n_features: int) -> None:
        self.means, self.coefficients = np.zeros((2, 0, n_features), np.float32)
        self.counts, self.totals, self.intercepts = np.zeros((3, 0))  # totals: summed weights
        self.solved_counts = np.zeros(0)  # when the coefficients were last solved for
        self.scatter = np.zeros(0, np.float32)  # about the classes' means; half of the matrix
        self.n_rows = self.n_unsolved = 0

    @property
    def is_solved(self) -> np.ndarray:
        return self.solved_counts >= _FEWEST_ROWS

    def evidence(self, X: np.ndarray) -> np.ndarray:
        """Each class's log likelihood minus the row's largest. A class that is too new gets 0."""
        scores = np.where(self.is_solved, X @ self.coefficients.T + self.intercepts, -np.inf)
        gaps = np.where(
            self.is_solved, scores.max(axis=1, keepdims=True, initial=-1e30) - scores, 0
        )
        return (-_LARGE_GAP * np.log1p(gaps / _LARGE_GAP)).astype(np.float32)

    def wants(self, n_more: int) -> bool:
        """Whether it would solve for new coefficients after so many more rows."""
        n_unsolved = self.n_unsolved + n_more
        n_solved = self.n_rows - self.n_unsolved
        return n_unsolved >= min(max(_GROWTH * n_solved, 2 * _FEWEST_ROWS), _MOST_UNSOLVED)

    def learned(self, X: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> "Discriminant":
        """A copy that has learned these rows. Only ratios of weights within a class count."""
        new = altered(
            self,
            means=self.means.copy(),
            counts=self.counts.copy(),
            totals=self.totals.copy(),
            n_rows=self.n_rows + len(X),
            n_unsolved=self.n_unsolved + len(X),
        )
        deviations = [
            new._follow(number, X[labels == number], weights[labels == number])
            for number in np.unique(labels)
        ]
        rows, size = np.concatenate(deviations, dtype=np.float32), X.shape[1]
        old = self.scatter if len(self.scatter) else np.zeros(size * (size + 1) // 2, np.float32)
        new.scatter = lapack.ssfrk(size, len(rows), 1.0, rows.T, np.exp(-len(X) / _HORIZON), old)
        if new.wants(0) or (new.counts >= np.maximum(2 * new.solved_counts, _FEWEST_ROWS)).any():
            new._solve()
        return new

    def _follow(self, number: int, X: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Move a class's mean. Gives rows whose outer products are what its scatter gains."""
        kept = min(1.0, _CLASS_HORIZON / max(self.counts[number], 1))
        old, added = kept * self.totals[number], weights.sum()
        count, total = kept * self.counts[number] + len(X), old + added
        mean = (weights / added).astype(np.float32) @ X
        shift = mean - self.means[number]
        self.means[number] += added / total * shift
        self.counts[number], self.totals[number] = count, total
        shares = np.append(weights / total, old / total * (added / total))
        return np.sqrt(count * shares)[:, None] * np.vstack([X - mean, shift])

    def _solve(self) -> None:
        self.solved_counts, self.n_unsolved = self.counts, 0
        size, diagonal = self.means.shape[1], _diagonal(self.means.shape[1])
        covariance = self.scatter / np.float32(-_HORIZON * np.expm1(-self.n_rows / _HORIZON))
        shrinkage = _LEAST_SHRINKAGE + _SHRINKAGE * (size / self.n_rows) ** 1.5
        ridge = float(shrinkage * covariance[diagonal].mean() + 1e-6)
        covariance[diagonal] += ridge
        factor, has_failed = lapack.spftrf(size, covariance, overwrite_a=True)
        if has_failed or not self.is_solved.any():  # it fails only through rounding errors
            self.solved_counts = np.zeros_like(self.counts)
            return
        # The means are centred first, or float32 would lose the differences between them.
        centre = self.means[self.is_solved].mean(axis=0)
        offsets = (self.means - centre) * self.is_solved[:, None]
        self.coefficients = np.ascontiguousarray(lapack.spftrs(size, factor, offsets.T)[0].T)
        self.intercepts = -(self.coefficients * (centre + offsets / 2)).sum(axis=1, dtype=float)
        # The mean of a few rows is off in every direction in which rows vary, so a young class
        # would seem far from its own rows. Random signs count those directions (Hutchinson, 1989).
        signs = new_generator(0).choice(np.array([-1, 1], np.float32), (size, _N_PROBES))
        n_directions = (
            size - ridge * (signs * lapack.spftrs(size, factor, signs)[0]).sum() / _N_PROBES
        )
        self.intercepts += _CREDIT * n_directions / (2 * np.maximum(self.counts, 1))

    def concept_changed(self, n_since: int) -> None:
        """The classes may mean something else, so it starts anew."""
        self.counts, self.totals, self.solved_counts = np.zeros((3, len(self.counts)))
        self.means = np.zeros_like(self.means)
        self.scatter, self.n_rows, self.n_unsolved = self.scatter[:0], 0, 0

    def frozen(self) -> "Discriminant":
        """A copy with only what ``evidence`` needs."""
        return altered(self, means=self.means[:, :0], scatter=self.scatter[:0])
