"""Tell the forms of a stream apart, and give a seed to those that take one."""

import copy
import inspect
import sys
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

# The names of the seeds in river's generators. Some choose the concept, and others the rows.
_CONCEPT_SEEDS = ("seed_model", "seed_tree")
_ROW_SEEDS = ("seed", "seed_sample")


def is_whole_data_set(stream: Any) -> bool:
    """Whether this is ``(X, y)``, rather than two batches."""
    if not isinstance(stream, tuple | list) or len(stream) != 2:
        return False
    y = stream[1]
    if not isinstance(y, tuple | list) or len(y) != 2:
        return True
    return not (isinstance(y[0], Mapping | list | tuple) or np.ndim(y[0]))


def is_river_generator(stream: Any) -> bool:
    river = sys.modules.get("river.datasets.base")  # not imported: then it is not river's
    return river is not None and isinstance(stream, river.SyntheticDataset)


def call_with_seed(make: Callable[..., Any], seed: int) -> Any:
    parameters = inspect.signature(make).parameters
    for name in ("random_state", *_ROW_SEEDS):
        if name in parameters:
            return make(**{name: seed})
    return make(seed)


def seeded_generator(generator: Any, seed: int) -> Any:
    """A copy of a river generator with this seed. A concept's seed that the user set is kept."""
    generator = copy.copy(generator)
    for name, value in list(vars(generator).items()):
        if name in _ROW_SEEDS or (name in _CONCEPT_SEEDS and value is None):
            setattr(generator, name, seed)
        elif is_river_generator(value):  # inside a ConceptDriftStream, whose parts must differ
            inner = np.random.default_rng([seed, *name.encode()]).integers(2**31 - 1)
            setattr(generator, name, seeded_generator(value, int(inner)))
    return generator
