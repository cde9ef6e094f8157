"""The belief models, from format 2 to format 3."""

from collections.abc import Callable

import numpy as np

from .novelty_2 import blank_column_drift, detector_without_rows
from .tree import Tree, part, rewritten

_GAIN = 10.0  # on the evidence that the stacker weighs
_TALLY_SLOPE = 0.5  # of a model that had no tallies yet
_N_FINGERPRINTS, _N_REFERENCES = 2**16, 1000
_N_WAVES, _COLUMN_BITS = 12, 20  # of a time; and of a key, which say its column


def _padded(array: np.ndarray, n_classes: int, value: float = 0, axis: int = 0) -> np.ndarray:
    """Format 2 gave an array its entry for a class only when it was next needed."""
    widths = [(0, 0)] * array.ndim
    widths[axis] = (0, n_classes - array.shape[axis])
    return np.pad(array, widths, constant_values=value)


def _categories(old: Tree) -> Tree:
    tallies = old["tallies"] or {"keys": np.zeros(0, np.int64), "counts": np.zeros((0, 0), "f4")}
    keys, counts = tallies["keys"], tallies["counts"]
    vocabulary = part(
        "vocabulary",
        keys=np.append(keys, np.iinfo(np.int64).max),
        counts=np.append(counts.sum(axis=1), 0).astype(np.float32),
        slots=np.append(np.arange(len(keys)), -1).astype(np.int32),
        n_slots=len(keys),
        free=np.zeros(0, np.int32),
    )
    new = part("tallies", vocabulary=vocabulary, counts=counts)
    return old | {"tallies": new, "gap_columns": np.zeros(0, np.int64)}


def _calibration(old: Tree, n_classes: int) -> Tree:
    n_lacking = 3 - len(old["slopes"])
    stacker = part(
        "stacker",
        trust=np.append(old["slopes"], [_TALLY_SLOPE] * n_lacking) / _GAIN,
        curvature=np.pad(old["slope_curvature"], (0, n_lacking)) * _GAIN**2,
    )
    return part(
        "calibration",
        stacker=stacker,
        offsets=_padded(old["offsets"], n_classes),
        curvatures=_padded(old["offset_curvature"], n_classes),
        n_rows=old["n_rows"],
    )


def _class_memory(old: Tree, n_classes: int) -> Tree:
    def by_class(tree: Tree) -> Tree:
        return tree | {
            name: _padded(array, n_classes, name == "tilts")
            for name, array in tree.items()
            if name != "__kind__"
        }

    return part(
        "class_memory",
        models=(*old["models"], *[None] * (n_classes - len(old["models"]))),
        calibration=_calibration(old["calibration"], n_classes),
        prevalence=by_class(old["prevalence"]),
        error_rates=by_class(old["error_rates"]),
    )


def _student(old: Tree, waiting: Tree) -> Tree:
    """``waiting`` has the rows of both students, who each have yet to learn some of the last."""
    memory, coder, n_classes = old["memory"], old["coder"], len(old["class_rows"])
    is_per_class = memory["__kind__"] == "class_memory"
    categories = coder["categories"]
    tallies = categories["tallies"]
    tallies["counts"] = _padded(tallies["counts"], n_classes, axis=1)
    n_rows, pieces = old["n_waiting"], []
    own = slice(len(waiting["labels"]) - n_rows, None)
    if n_rows:
        # What the memory said of them is dropped, so they teach it and do not test it.
        rows = part(
            "waiting_rows",
            values=np.concatenate(waiting["pieces"])[own],
            labels=waiting["labels"][own],
            weights=waiting["weights"][own],
            is_new=waiting["fresh"][own],
            guesses=np.full(n_rows, -1),
            evidence=np.zeros((n_rows, 3 * is_per_class, n_classes), np.float32),
        )
        pieces = [rows]
    waves = np.arange(-_N_WAVES, 0) << _COLUMN_BITS | categories["waved"][:, None]
    return part(
        "student",
        memory=_class_memory(memory, n_classes) if is_per_class else memory,
        coder=coder,
        waiting=pieces,
        waiting_rows=np.bincount(waiting["labels"][own], minlength=n_classes),
        **{name: old[name] for name in ("class_rows", "usual_weights", "doubted")},
        n_columns=len(coder["medians"]),
        code_names=np.append(waves, categories["coded"]),
    )


def _learner(old: Tree, kinds: np.ndarray) -> Tree:
    trial, waiting = old["trial"], old["waiting"]
    return part(
        "adaptive_dbn",
        settings=old["settings"],
        student=_student(old["student"], waiting),
        trial=trial and trial | {"rival": _student(trial["rival"], waiting)},
        rng=old["rng"],
        column_kinds=kinds.copy(),
        chunk_rows=max(old["chunk_rows"] - old["student"]["n_waiting"], 0),  # that the loss is of
        chunk_loss=old["chunk_loss"],
    )


def _gate(old: Tree, n_columns: int) -> Tree:
    outages = old["outage_test"]
    return part(
        "gate",
        mean_weight=1.0,
        n_weighed=0,
        last=np.zeros((0, n_columns)),
        last_hash=0,
        run=0,
        n_rows=outages["n_rows"],
        n_repeats=outages["n_repeats"],
        n_equal=np.full(n_columns, outages["n_repeats"]),
        fingerprints=np.zeros(_N_FINGERPRINTS, np.uint32),
        n_fingerprints=0,
    )


def _monitor(old: Tree, class_rows: np.ndarray) -> Tree:
    return part(
        "monitor",
        drift_test=old["drift_test"],
        change_test=part("drift_test", threshold=100, least_rise=0.4, misses=np.zeros(1, np.int64)),
        history=old["history"],
        class_rows=class_rows,
        chunk_rows=old["chunk_rows"],
        chunk_errors=float(old["chunk_misses"]),
        chunk_drifted=old["chunk_drift"],
        drifted=old["drifted"],
    )


def _stream_model(state: Tree) -> Tree:
    old, kinds, counts = state["_model"], state["_schema"]["kinds"], state["_class_counts"]
    n_rows, recent = old["n_rows"], old["recent_oddness"]
    errors = recent["scores"][recent["labels"] >= 0][-_N_REFERENCES:]
    return part(
        "stream_model",
        settings=part(
            "loop_settings",
            chunk_size=old["settings"]["chunk_size"],
            forget_on_drift=False,
            max_history=state["max_history"],
            max_waiting=32,
            readout_window=0,
        ),
        learner=_learner(old, kinds),
        head=part(
            "class_head",
            totals=counts.astype(np.float64),
            n_rows=float(counts.sum()),
            floors=np.full(len(counts), 0.002),
            loss_name="softmax",
        ),
        gate=_gate(old, len(kinds)),
        window=None,
        stacker=None,
        conformal=[],
        base_conformal=[],
        monitor=_monitor(old, counts.copy()),
        column_drift=blank_column_drift(len(kinds)),
        # Format 1 kept no scores, and so has no slots for them either.
        novelty_detector=detector_without_rows(errors, n_rows, not len(recent["labels"])),
        waiting=[],
        waiting_forecasts=[],
        n_waiting=0,
        n_labelled=n_rows,
        n_unlabelled=0,
    )


_PARTS: dict[str, Callable[[Tree], Tree]] = {
    "belief_settings": lambda old: {name: old[name] for name in old if name != "max_history"},
    "category_coder": _categories,
}


def migrated(state: Tree) -> Tree:
    state = rewritten(state, _PARTS)
    if "_model" in state and state["_model"]["__kind__"] == "adaptive_dbn":
        state["_model"] = _stream_model(state)
    return state
