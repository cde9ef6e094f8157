"""Turn a grid's models and streams into those of one seed."""

import copy
import inspect
from collections.abc import Iterator, Mapping
from typing import Any

from ..compat._kinds import can_predict, set_random_states
from ..datasets._sources import (
    call_with_seed,
    is_river_generator,
    is_whole_data_set,
    seeded_generator,
)


def seeded_model(model: Any, seed: int) -> Any:
    if isinstance(model, type) and not {"random_state", "seed"} & _parameters(model).keys():
        raise TypeError(f"Pass an instance, {model.__name__}(), not the class.")
    if hasattr(model, "learn_one") and not isinstance(model, type):
        return _seeded_river(model, seed)
    if isinstance(model, type) or (callable(model) and not hasattr(model, "partial_fit")):
        return call_with_seed(model, seed)
    if not hasattr(model, "get_params") or can_predict(model):  # fitted: too late for a seed
        return model
    model, params = copy.deepcopy(model), model.get_params()
    set_random_states(model, seed)
    changes = {
        name: _seeded_river(v, seed) for name, v in params.items() if hasattr(v, "learn_one")
    }
    return model.set_params(**changes) if changes else model


def _parameters(function: Any) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(function).parameters


def _seeded_river(model: Any, seed: int) -> Any:
    """Rebuild a river model with this seed, since river seeds a model only in its constructor."""
    if isinstance(getattr(model, "steps", None), Mapping):
        return type(model)(*((name, _seeded_river(s, seed)) for name, s in model.steps.items()))
    changes: dict[str, Any] = {}
    for name in _parameters(type(model)):
        value = getattr(model, name, None)
        if name == "seed":
            changes[name] = seed
        elif hasattr(value, "learn_one") and (inner := _seeded_river(value, seed)) is not value:
            changes[name] = inner
    return model.clone(changes) if changes else model


def seeded_arguments(stream: Any, seed: int) -> dict[str, Any]:
    """The arguments that give prequential this stream."""
    if callable(stream):
        stream = call_with_seed(stream, seed)
    elif is_river_generator(stream):
        stream = seeded_generator(stream, seed)
    if isinstance(stream, Mapping):
        if "X" not in stream:
            raise ValueError(
                "A stream given as a dict holds prequential's arguments, so needs 'X'."
            )
        inner = callable(stream["X"]) or is_river_generator(stream["X"])
        return {**stream, **(seeded_arguments(stream["X"], seed) if inner else {})}
    return {"X": stream[0], "y": stream[1]} if is_whole_data_set(stream) else {"X": stream}


def check_repeatable(name: str, stream: Any) -> None:
    if isinstance(stream, Mapping):
        stream = stream.get("X")
    elif is_whole_data_set(stream):
        stream = stream[0]
    if isinstance(stream, Iterator):
        raise TypeError(
            f"The stream {name!r} can be read only once, but every model and seed reads it. Pass "
            "a function of the seed that makes it."
        )
