"""Saved states of earlier formats, brought up to today's.

A migration takes an estimator's state as plain data, and gives it in the next format. It imports
nothing from the models, which are free to change. A new parameter or attribute gets the value
under which the old model behaves as it did.
"""

from collections.abc import Callable

import numpy as np

from . import autoencoders_1, autoencoders_2, belief_1, belief_2, novelty_2, schema_2, streams_1
from .tree import Tree, part

FORMAT = 3


def _from_format_1(state: Tree) -> Tree:
    family = autoencoders_1 if "readout_window" in state else belief_1
    return _with_columns(family.migrated(streams_1.migrated(state)))


def _with_columns(state: Tree) -> Tree:
    """Format 1 read every column as a number."""
    if "chunk_size" in state:  # a stream estimator
        state = state | {"categorical_features": None, "column_changes": "raise"}
        if "_fixed_values" in state:
            state["_fixed_values"] = state["_fixed_values"] | {"categorical_features": None}
    if "_model" not in state:
        return state
    schema = part(
        "schema",
        names=state["feature_names_in_"].tolist() if "feature_names_in_" in state else None,
        n_features=state["n_features_in_"],
        library=None,
        kinds=np.ones(state["n_features_in_"], np.int8),
        hashed=False,
        listed=[],
        with_sentences=[],
    )
    return state | {"_schema": schema}


def _from_format_2(state: Tree) -> Tree:
    family = autoencoders_2 if "readout_window" in state else belief_2
    return novelty_2.migrated(family.migrated(schema_2.migrated(state)))


_MIGRATIONS: dict[int, Callable[[Tree], Tree]] = {1: _from_format_1, 2: _from_format_2}


def refuse_newer_format(saved_format: int, newest: int, owner: str) -> None:
    if saved_format > newest:
        raise ValueError(
            f"This {owner} was saved in format {saved_format}, but this "
            f"skdeepstream reads formats up to {newest}. Upgrade skdeepstream to open it."
        )


def migrated(state: Tree, owner: str) -> Tree:
    """``state`` in today's format, without its ``_format``."""
    state = dict(state)
    saved_format = state.pop("_format")
    refuse_newer_format(saved_format, FORMAT, owner)
    for number in range(saved_format, FORMAT):
        state = _MIGRATIONS[number](state)
    return state
