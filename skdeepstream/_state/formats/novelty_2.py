"""What finds novel rows and drifted columns, from format 2 to format 3."""

from typing import Any

import numpy as np

from ..packing import PACKED, unpacked
from .tree import Tree, part

_BLOCK_ROWS, _BUCKETS = 224, 4096
_FIRST_BLOCK = 16  # rows, of which format 2 had measured none before there were so many


def migrated(state: Tree) -> Tree:
    """For a state whose model is of format 3, but for its ``lookout``."""
    if "lookout" not in state.get("_model", ()):
        return state
    model = dict(state["_model"])
    lookout = model.pop("lookout")
    oddness = lookout["oddness"]
    n_rows = model["n_labelled"] + model["n_unlabelled"]
    began_late = n_rows >= _FIRST_BLOCK and not oddness["n_rows"]
    model["column_drift"] = _column_drift(lookout["columns"])
    model["novelty_detector"] = _detector(oddness, began_late, model["n_labelled"] > 0)
    return state | {"_model": model}


def blank_column_drift(n_columns: int) -> Tree:
    heights = {"edges": 10, "baseline": 27, "usual": 4, "moves": 2}
    return part(
        "column_drift",
        waiting=np.zeros((0, n_columns), np.float32),
        n_blocks=0,
        **{name: np.zeros((height, n_columns)) for name, height in heights.items()},
        has_edges=np.zeros(n_columns, bool),
        named_for=np.zeros(n_columns, np.int64),
        categories=np.zeros(0, np.int64),
        lives=np.zeros((0, _BUCKETS), np.uint8),
    )


def detector_without_rows(errors: np.ndarray, n_rows: int, began_late: bool) -> Tree:
    """Whose references are these reconstruction errors."""
    references = np.full((len(errors), 4), np.nan, np.float32)
    references[:, 2], references[:, 3] = 0, errors
    return part(
        "novelty_detector",
        distances=None,
        references=references,
        waiting=[],
        n_rows=n_rows,
        n_due=0.0,
        n_current=len(errors),
        began_late=began_late,
    )


def _column_drift(old: Tree) -> Tree:
    blank = blank_column_drift(old["edges"].shape[1])
    return (
        blank
        | {name: old[name] for name in blank.keys() - {"__kind__"}}
        | {
            "waiting": np.concatenate([blank["waiting"], *old["waiting"]]),
            "named_for": _BLOCK_ROWS * old["named_for"],
            "lives": old["lives"].reshape(-1, _BUCKETS),
        }
    )


def _detector(old: Tree, began_late: bool, has_labels: bool) -> Tree:
    """The few rows that waited to be measured are left out."""
    # Format 2 had no distance from the bulk, which counts once enough new rows have one.
    references = np.insert(np.nan_to_num(old["scores"]), 1, np.nan, axis=1)
    landmarks = {name: _plain(value) for name, value in old["landmarks"].items()}
    has_no_rows = not len(landmarks["keys"]) and len(references) > 0
    return detector_without_rows(np.zeros(0), old["n_rows"], began_late) | {
        "distances": None if has_no_rows else _distances(old, landmarks, has_labels),
        "references": references,
        "n_current": max(old["n_tested"] - len(old["waiting_sample"]), 0),
    }


def _distances(old: Tree, landmarks: Tree, has_labels: bool) -> Tree:
    centres, slopes, weights = landmarks["scale"]
    points, n_rows = landmarks["keys"][:, :-1] / np.float32(-2), len(landmarks["rows"])
    stored = {
        "values": landmarks["rows"],
        "labels": landmarks["labels"],
        "priorities": landmarks["gaps"][:n_rows].astype(np.float64),
        "points": points,
    }
    return part(
        "novelty_distances",
        metric=part(
            "metric",
            centres=centres,
            slopes=slopes,
            weights=weights,
            categories=landmarks["categories"],
        ),
        landmarks=part("neighbours", **stored),
        sample=part("neighbours", **{name: array[:0] for name, array in stored.items()}),
        n_rows=old["n_rows"],
        n_refitted=old["n_rescaled"],
        has_labels=has_labels,
    )


def _plain(value: Any) -> Any:
    return unpacked(value) if type(value) is dict and value["__kind__"] == PACKED else value
