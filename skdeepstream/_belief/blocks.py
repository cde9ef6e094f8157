"""Training rows in blocks, so that a sparse table is never dense all at once."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from .._kernels import Array


@dataclass(frozen=True)
class Block:
    """Device rows that ``load`` makes on demand, with their weights and labels on the host."""

    load: Callable[[], Array]
    weights: np.ndarray
    labels: np.ndarray | None = None
    keep: bool = True  # whether results computed from these rows may be cached

    @classmethod
    def of(
        cls, rows: Array, weights: np.ndarray | None = None, labels: np.ndarray | None = None
    ) -> "Block":
        return cls(lambda: rows, np.ones(len(rows)) if weights is None else weights, labels)

    def through(self, function: Callable[[Array], Array]) -> "Block":
        """A block whose rows are ``function(rows)``."""

        def load() -> Array:
            return function(self.load())

        return replace(self, load=cache(load) if self.keep else load)


def as_shares(weights: np.ndarray) -> np.ndarray:
    """Normalise positive weights of any magnitude to float32 that sum to 1 along the last axis."""
    scaled = weights / weights.max(axis=-1, keepdims=True)
    return (scaled / scaled.sum(axis=-1, keepdims=True)).astype(np.float32)
