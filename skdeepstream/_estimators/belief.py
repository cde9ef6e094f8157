"""What the three belief estimators share: their RBM parameters, and reading a table in blocks."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone

from .._belief.blocks import Block
from .._belief.coder import auto_bins
from .._belief.settings import Settings
from .._data.reading import block_slices, to_device
from .._kernels import Backend
from .._state.parts import new_generator
from .idle import Idle
from .parameters import (
    AUTO,
    BOOLEAN,
    COMMON_RULES,
    LAYERS,
    POSITIVE,
    check_parameters,
    comparable,
    draw_seed,
    integer,
    is_auto,
    layer_sizes,
    options,
    real,
)

BELIEF_RULES = {
    "batch_size": integer(2),
    "component_rank": integer(1),
    "gibbs_steps": integer(0),
    "hidden_layer_sizes": LAYERS,
    "init_scale": real(0, 1, ends="(]"),
    "learning_rate": options("annealed", "adaptive"),
    "learning_rate_init": POSITIVE,
    "n_bins": AUTO | integer(1),
    "n_components": integer(0),
    "sample_visible": BOOLEAN,
}
SOLVER = options("irprop-", "irprop+")
FIXED = ("component_rank", "hidden_layer_sizes", "init_scale", "n_bins", "n_components")
IDLE = (Idle(("component_rank",), "n_components", lambda n_components: n_components == 0),)
# The values of Calandra et al. (2012), and of Cho, Raiko and Ilin (2011), whose training they use.
PAPER: dict[str, Any] = {
    "batch_size": 100,
    "gibbs_steps": 20,
    "hidden_layer_sizes": (600, 500, 400),
    "init_scale": 0.001,
    "learning_rate": "adaptive",
    "learning_rate_init": 0.01,
    "n_bins": 1,
    "n_components": 0,
    "sample_visible": True,
}
PAPER_EPOCHS = 30


def read_settings(estimator: Any, auto_widths: tuple[int, ...], **fields: Any) -> Settings:
    """Collect the parameters in ``BELIEF_RULES``, as built-in types, and any other ``fields``."""
    return Settings(
        widths=layer_sizes(estimator.hidden_layer_sizes, auto_widths),
        batch_size=int(estimator.batch_size),
        rate=float(estimator.learning_rate_init),
        adaptive_rate=estimator.learning_rate == "adaptive",
        init_scale=float(estimator.init_scale),
        sample_visible=bool(estimator.sample_visible),
        gibbs_steps=int(estimator.gibbs_steps),
        n_components=int(estimator.n_components),
        component_rank=int(estimator.component_rank),
        **fields,
    )


def read_bins(n_bins: Any, n_features: int) -> int:
    return auto_bins(n_features) if is_auto(n_bins) else int(n_bins)


def read_epochs(n_epochs: Any, n_rows: int) -> int:
    """``"auto"`` makes enough passes to see about 100,000 rows, but from 5 to 50 of them."""
    return min(max(100_000 // n_rows, 5), 50) if is_auto(n_epochs) else int(n_epochs)


def sampling_generator(n_samples: Any, random_state: Any) -> np.random.Generator:
    """Check the arguments of ``sample`` or ``regenerate``, and give the generator to draw with."""
    return new_generator(_sampling_seed(n_samples, random_state))


def _sampling_seed(n_samples: Any, random_state: Any) -> int:
    values = {"n_samples": n_samples, "random_state": random_state}
    check_parameters("this method", values, COMMON_RULES | {"n_samples": integer(1)})
    return draw_seed(random_state) + 2  # so that samples do not reuse the noise of training


def next_generation(
    estimator: Any, n_samples: Any, random_state: Any
) -> tuple[np.random.Generator, tuple[int, int]]:
    """The random generator for ``regenerate``, and the lineage to store on the new model.

    The lineage is the seed, and the number of generations before that used the same seed. It gives
    each generation different noise: with the same noise, their errors would reinforce each other.
    """
    chosen = estimator.random_state if random_state is None else random_state
    seed = _sampling_seed(n_samples, chosen)
    last_seed, n_uses = vars(estimator).get("_lineage", (None, 0))
    n_uses = n_uses + 1 if seed == last_seed else 0
    return new_generator(seed + (n_uses << 64)), (seed, n_uses)  # no user's seed is so large


def shuffled_blocks(
    rows: Any,
    backend: Backend,
    seed: int,
    weights: np.ndarray | None = None,
    labels: np.ndarray | None = None,
) -> list[Block]:
    """Split validated rows into blocks at random, so that a sorted table trains as well as any."""

    def load(members: np.ndarray) -> Any:
        return to_device(rows[backend.upload(members) if backend.owns(rows) else members], backend)

    order = new_generator(seed + 1).permutation(rows.shape[0])
    parts = [order[part] for part in block_slices(*rows.shape)]
    return [
        Block(
            partial(load, members),
            np.ones(len(members)) if weights is None else weights[members],
            None if labels is None else labels[members],
            keep=len(parts) == 1 or not hasattr(rows, "toarray"),
        )
        for members in parts
    ]


def with_model(estimator: Any, model: Any, n_iter: int, lineage: tuple[int, int]) -> Any:
    """A fitted copy of ``estimator`` that has ``model`` in place of its own."""
    twin = clone(estimator)
    for name in estimator._fitted_attributes:
        if name in vars(estimator) and name != "_applied":
            vars(twin)[name] = vars(estimator)[name]
    twin._model, twin.n_iter_, twin._lineage = model, n_iter, lineage
    # The new model inherits the columns' encoding, and otherwise uses the current parameters.
    today = {name: comparable(getattr(twin, name)) for name in twin._fixed if name != "n_bins"}
    twin._fixed_values = twin._fixed_values | today
    return twin
