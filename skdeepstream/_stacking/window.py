"""The latest rows, and what they say of a new one."""

from collections.abc import Callable

import numpy as np

from .._dae.pools import Examples, RecentPool
from .._kernels import Array, Backend
from .._state.parts import Part

LABEL_DECAYS = (0.0, 0.8, 0.97)
N_TESTIMONIES = 1 + len(LABEL_DECAYS)  # the neighbours' vote, and the latest labels
LATE_ROWS = 32  # see ``blend._LATE_WEIGHT``
_MAX_COLUMNS = 16  # that the vote compares
_HALF_AGE = 10  # rows; a neighbour of this age has a quarter of a vote
_RELEVANCE_ROWS = 500  # over which a column's relevance is averaged
# Weights come as multiples of the mean. Among the latest labels a heavy row is still one label.
_FULL_WEIGHT, _HEAVIEST_VOTE = 0.5, 1e6
_TINY_VOTE = 1e-37  # added to their total, which may be 0
_LEAST_VARIANCE, _LEAST_RELEVANCE = 1e-3, 0.05  # added to a column's


class Window(Part, kind="window"):
    """The last ``size`` rows: raw, as ``keys`` to compare, and their labels' marks as ``targets``.

    A row's marks sum to 1: for a class they are one-hot.

    After them come ``n_spare`` places for rows that wait, so that each can later be scored as it
    was when it came. Only those places are written to; other updates replace the arrays.
    """

    on_device = ("keys", "targets", "votes", "relevance", "columns", "column_weights")
    changed_in_place = ("rows",)

    def __init__(self, backend: Backend, n_columns: int, size: int, n_spare: int) -> None:
        xp = backend.xp
        self.backend = backend
        self.size, self.n_spare = size, n_spare
        self.rows = RecentPool(backend, n_columns, size, size)
        n_compared = min(n_columns, _MAX_COLUMNS)
        self.keys = xp.zeros((n_compared, size + n_spare), np.float32)
        self.targets = xp.zeros((size + n_spare, 0), np.float32)  # 0 if empty
        self.votes = self.targets.copy()  # the same, times each row's weight
        self.relevance = xp.zeros(n_columns, np.float32)
        self.columns = xp.arange(n_compared)
        self.column_weights = xp.ones(n_compared, np.float32)
        self.rebuild()

    def rebuild(self) -> None:
        n_waiting = np.append(np.arange(self.n_spare + 1), -LATE_ROWS)[:, None]
        ages = self.size + n_waiting - np.arange(self.size + self.n_spare)
        seen = (ages > 0) & (ages <= self.size)
        ages = np.maximum(ages, 1)
        kernels = [(_HALF_AGE / (ages + _HALF_AGE)) ** 2]
        kernels += [(1 - decay) * decay ** (ages - 1) for decay in LABEL_DECAYS]
        table = np.stack(kernels, axis=1) * seen[:, None]
        table[table < 1e-9] = 0  # denormal numbers are slow
        # By the number of waiting rows (last: for late labels), the kernel, and the place.
        self._recency = self.backend.upload(table.astype(np.float32))
        self._tiny = self.backend.xp.full(1, _TINY_VOTE, np.float32)
        self._number_classes()

    def _number_classes(self) -> None:
        xp, n_classes = self.backend.xp, self.targets.shape[1]
        self._ones = xp.ones((n_classes, 1), np.float32)

    def add_classes(self, n_classes: int) -> None:
        xp, (n_places, n_known) = self.backend.xp, self.targets.shape
        padding = xp.zeros((n_places, n_classes - n_known), np.float32)
        self.targets = xp.concatenate([self.targets, padding], axis=1)
        self.votes = xp.concatenate([self.votes, padding], axis=1)
        self._number_classes()

    def closeness(self, x: Array) -> Array:
        """Of each scaled row to each place."""
        return self.backend.closeness(x.take(self.columns, 1), self.keys, self.column_weights)

    def recency(self, n_waiting: int | np.ndarray) -> Array:
        """How much each place counts in each kind of testimony, while so many rows wait.

        Of shape (kinds, places), or (rows, kinds, places) given a number for each row.
        """
        if isinstance(n_waiting, int):
            return self._recency[n_waiting]
        return self._recency.take(self.backend.upload(n_waiting), axis=0)

    def late_recency(self) -> Array:
        """The same if the last ``LATE_ROWS`` labels had not come yet."""
        return self._recency[-1]

    def testify(self, closeness: Array, recency: Array, out: Array) -> None:
        """Into ``out`` (kinds, rows, classes): each class's share of a vote among close and young
        rows, then its share of the latest labels at each of ``LABEL_DECAYS``."""
        matmul, targets = self.backend.matmul, self.targets
        votes = matmul(closeness * recency[..., 0, :], self.votes, out[0])
        votes /= votes.dot(self._ones) + self._tiny
        latest = matmul(recency[..., 1:, :].reshape(-1, len(targets)), targets)
        out[1:] = latest.reshape(-1, len(LABEL_DECAYS), targets.shape[1]).swapaxes(0, 1)

    def stage(self, x: Array, marks: Array, weights: np.ndarray, n_waiting: int) -> None:
        """Put scaled rows in the spare places after those of the rows that wait."""
        start = self.size + n_waiting
        self.keys[:, start : start + len(x)] = x.take(self.columns, 1).T
        for row, weight in enumerate(weights.tolist()):
            self.targets[start + row] = marks[row] * min(weight / _FULL_WEIGHT, 1)
            self.votes[start + row] = marks[row] * min(weight, _HEAVIEST_VOTE)

    def remember(self, new: Examples, x: Array, marks: Array, weights: Array) -> None:
        """Move on by these rows, which are scaled as ``x``, and free the spare places.

        ``marks`` are for these rows or, if the earlier ones' have changed, for the whole window.
        """
        xp, last = self.backend.xp, slice(-self.size, None)
        self.rows.add(new.rows[last], new.labels[last], new.weights[last])
        x, marks, weights = x[last], marks[last], weights[last, None]
        kept, spare = slice(len(x), self.size), slice(self.size, None)
        keys = [self.keys[:, kept], x.take(self.columns, axis=1).T, self.keys[:, spare]]
        self.keys = xp.concatenate(keys, axis=1)

        def moved(old: Array, new_weights: Array) -> Array:
            earlier = (
                old[kept] if len(marks) == len(x) else marks[: -len(x)] * old[kept].dot(self._ones)
            )
            return xp.concatenate([earlier, marks[-len(x) :] * new_weights, old[spare]])

        self.targets = moved(self.targets, xp.minimum(weights / _FULL_WEIGHT, 1))
        self.votes = moved(self.votes, xp.minimum(weights, _HEAVIEST_VOTE))

    def rescale(self, scale: Callable[[Array], Array], n_new: int, n_seen: int) -> None:
        """Scale the rows anew, and choose the columns to compare: those with the largest share of
        their variance between the classes. That share moves by what ``n_new`` rows warrant."""
        x = scale(self.rows.newest_rows(len(self.rows)))
        self._choose_columns(x, share=min(1.0, n_new / min(_RELEVANCE_ROWS, n_seen)))

    def _choose_columns(self, x: Array, share: float) -> None:
        filled = slice(self.size - len(x), self.size)
        xp, targets = self.backend.xp, self.backend.xp.maximum(self.targets[filled], 0)
        centred = x - x.mean(axis=0)
        class_sums = self.backend.matmul(targets.T, centred)
        between = (class_sums * class_sums / (targets.sum(axis=0)[:, None] + 1)).sum(axis=0)
        total = (centred * centred).sum(axis=0) + _LEAST_VARIANCE * len(x)
        self.relevance = (1 - share) * self.relevance + share * between / total
        if len(self.relevance) > _MAX_COLUMNS:
            self.columns = (-self.relevance).argsort()[:_MAX_COLUMNS]
        # Nearly level, since a column that says nothing alone may still tell neighbours apart.
        self.column_weights = (self.relevance[self.columns] + _LEAST_RELEVANCE) ** 0.25
        keys = xp.zeros_like(self.keys)
        keys[:, filled] = x.take(self.columns, axis=1).T
        self.keys = keys
