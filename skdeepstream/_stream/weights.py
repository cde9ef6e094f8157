"""Keeping extreme sample weights from doing what no ordinary row could."""

import numpy as np

from .._state.parts import Part

_HEAVIEST = 30  # typical weights of its class, at which a row's weight is capped
_LIGHTEST = 1e-3  # of a typical weight; a lighter row is left out, like one of weight zero
_HORIZON = 5000  # rows of a class
_FEWEST = 8  # rows, for their median to be typical


class TypicalWeights(Part, kind="typical_weights"):
    """The recent mean sample weight of each class. Immutable.

    A model learns in small steps, and keeps a few rows in small stores. There, one huge weight
    would be all that counts, and rows of no weight would still push the others out.
    """

    def __init__(self, n_accounted: np.ndarray | None = None) -> None:
        self.n_accounted = np.zeros(0, np.int64) if n_accounted is None else n_accounted
        self.sums, self.n_rows = np.zeros((2, len(self.n_accounted)))  # both fade
        self.first = np.zeros(0)  # the stream's first few weights

    def of_classes(self, kept: np.ndarray) -> "TypicalWeights":
        """For only these class numbers, which are ascending."""
        kept = kept[kept < len(self.n_accounted)]
        new = TypicalWeights(self.n_accounted[kept])
        new.sums, new.n_rows, new.first = self.sums[kept], self.n_rows[kept], self.first
        return new

    def tamed(
        self, weights: np.ndarray, classes: np.ndarray, n_before: np.ndarray
    ) -> tuple["TypicalWeights", np.ndarray]:
        """These means after more rows, and those rows' weights: capped, or 0 if negligible.

        ``n_before`` counts each class's earlier rows. Any that this never saw weighed 1.
        """
        n_classes = len(n_before)
        accounted, sums, n_rows = (
            np.concatenate([old, np.zeros(n_classes - len(old), old.dtype)])
            for old in (self.n_accounted, self.sums, self.n_rows)
        )
        sums, n_rows = _faded(sums, n_rows, n_before - accounted, n_before - accounted)
        counts = np.bincount(classes, minlength=n_classes)
        new = TypicalWeights(n_before + counts)
        if n_rows.sum() < _FEWEST:  # a mean of so few could be all one wild weight
            new.first = np.concatenate([self.first, weights])[-_HORIZON:]
            overall = float(np.median(new.first))
            sums = overall * n_rows
        else:
            overall = sums.sum() / n_rows.sum()
        usual = np.maximum(sums / np.maximum(n_rows, 1), overall)
        for number in np.flatnonzero(counts >= _FEWEST):
            usual[number] = max(usual[number], np.median(weights[classes == number]))
        weights = np.minimum(weights, _HEAVIEST * usual[classes])
        new.sums, new.n_rows = _faded(
            sums, n_rows, np.bincount(classes, weights, n_classes), counts
        )
        if new.n_rows.sum() >= 2 * _FEWEST:
            new.first = new.first[:0]
        # A class that is light as a whole is meant to be, and keeps its rows.
        modest = np.minimum(new.sums / np.maximum(new.n_rows, 1), new.sums.sum() / new.n_rows.sum())
        return new, weights * (weights >= _LIGHTEST * modest[classes])


def _faded(
    sums: np.ndarray, n_rows: np.ndarray, more: np.ndarray, n_more: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    kept = np.exp(-n_more / _HORIZON)
    return kept * sums + more, kept * n_rows + n_more
