"""Masking noise that hides a user's column whole, however many inputs it has."""

from typing import NamedTuple

import numpy as np

from .._data.rows import COLUMN_MASK, Bags
from .._features.coder import Inputs
from .._kernels import Array, Backend


class Noise(NamedTuple):
    dense: Array  # the masked inputs; None if they are the clean ones
    sparse: Bags | None  # the slots that are left
    still_to_mask: float  # the share, where the kernel can do it: one input is one column

    @classmethod
    def drawn(
        cls,
        inputs: Inputs,
        owners: np.ndarray,
        level: float,
        key_level: float,
        backend: Backend,
        rng: np.random.Generator,
    ) -> "Noise":
        """Hides the share ``level`` of the cells, and ``key_level`` of the keys that are left."""
        dense, sparse = inputs.dense, inputs.sparse
        n_columns = int(owners.max()) + 1
        if sparse is None and len(owners) == n_columns:
            return cls(None, None, level)
        masked = shown = None
        if level:
            shown = rng.random((len(dense), n_columns), np.float32) >= level
            masked = dense * backend.upload(shown).take(backend.upload(owners), axis=1)
        if sparse is not None:
            kept = rng.random(len(sparse.keys), np.float32) >= key_level
            if shown is not None:
                kept &= shown[sparse.owners(), sparse.keys & COLUMN_MASK]
            sparse = sparse.where(kept)
        return cls(masked, sparse, 0.0)
