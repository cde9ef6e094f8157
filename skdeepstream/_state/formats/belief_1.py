"""The belief models, from format 1 to format 2."""

from collections.abc import Callable

import numpy as np

from .tree import Tree, part, rewritten

_SHARPNESSES = np.geomspace(1, 128, 29)  # format 1 kept a log loss for each
_LIMITS = {"max_categories": 65_536}


def _coder(coder: Tree) -> Tree:
    extremes = coder.pop("extremes")
    # Format 1 marked a column without values by its bound on values, or by NaN.
    empty = ~(extremes[0] <= extremes[1])
    lowest, highest = np.where(empty, [[np.inf], [-np.inf]], extremes)
    unknown = np.full(len(lowest), np.inf)
    return coder | {
        "lowest": np.stack([lowest, unknown]),
        "highest": np.stack([highest, -unknown]),
        "fences": np.stack([-unknown, unknown]),
        "categories": part(
            "category_coder",
            tallies=None,
            precisions={},
            **dict.fromkeys(("columns", "time_columns", "coded", "waved"), np.zeros(0, np.int64)),
        ),
    }


def _calibration(calibration: Tree) -> Tree:
    return part(
        "calibration",
        slopes=np.array([_SHARPNESSES[calibration["losses"].argmin()], 0.0]),
        offsets=np.zeros(0),
        slope_curvature=np.zeros((2, 2)),
        cross_curvature=np.zeros((0, 2)),
        offset_curvature=np.zeros(0),
        n_rows=calibration["n_rows"],
    )


def _class_memory(memory: Tree) -> Tree:
    sizes = np.array([model["n_rows"] if model else 0 for model in memory["models"]])
    ages = np.where(sizes > 0, float(sizes.sum()), 0.0)
    prevalence = part(
        "prevalence", recent=np.zeros(0), overdue=np.zeros(0), ages=ages, tilts=np.ones(0)
    )
    return memory | {"maturity": np.ones(len(sizes)), "prevalence": prevalence}


def _learner(learner: Tree) -> Tree:
    memory, class_rows = learner.pop("memory"), learner.pop("class_rows")
    waiting = part(
        "waiting_rows",
        pieces=learner.pop("waiting_rows"),
        **{name: learner.pop(f"waiting_{name}") for name in ("labels", "weights", "fresh")},
    )
    usual_weights = np.where(class_rows > 0, 1.0, 0.0)
    for number, model in enumerate(memory.get("models", [])):
        if model:
            usual_weights[number] = model["weight"] / model["n_rows"]
    student = part(
        "student",
        memory=memory,
        coder=learner.pop("coder"),
        n_waiting=len(waiting["labels"]),
        answers=None,
        class_rows=class_rows,
        usual_weights=usual_weights,
        doubted=np.zeros(len(class_rows), bool),
    )
    return learner | {
        "student": student,
        "trial": None,
        "recent_oddness": part(
            "recent_oddness", scores=np.zeros(0, np.float32), labels=np.zeros(0, np.int32)
        ),
        "outage_test": part("outage_test", n_rows=0.0, n_repeats=0.0),
        "waiting": waiting,
        "n_unexamined": student["n_waiting"],
    }


_PARTS: dict[str, Callable[[Tree], Tree]] = {
    "adaptive_dbn": _learner,
    "belief_settings": lambda settings: settings | {"early_stopping": False} | _LIMITS,
    "calibration": _calibration,
    "class_memory": _class_memory,
    "coder": _coder,
    "single_memory": lambda memory: memory | {"row_weight": 0.0},
}


def migrated(state: Tree) -> Tree:
    new_parameters = {"early_stopping": False} if "fine_tune" in state else {}
    return rewritten(state, _PARTS) | new_parameters | (_LIMITS if "memory" in state else {})
