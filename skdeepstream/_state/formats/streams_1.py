"""What all stream classifiers share, from format 1 to format 2."""

import numpy as np

from .tree import Tree, part


def migrated(state: Tree) -> Tree:
    if "_class_counts" not in state:
        return state
    counts = state["_class_counts"]
    # The earlier rows' weights are not known, so the next ones say what is typical.
    unknown = {name: np.zeros(len(counts)) for name in ("sums", "n_rows")}
    typical = part("typical_weights", n_accounted=counts, first=np.zeros(0), **unknown)
    return state | {"_typical_weights": typical, "_n_left_out": 0}
