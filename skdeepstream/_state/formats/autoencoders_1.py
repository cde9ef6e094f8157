"""The autoencoders, from format 1 to format 2.

Format 1 had one learner, with the read-out, the drift tests and the history among its attributes,
and the scaler and the pools among its trainer's. Rows that waited were in the recent pool already.
"""

import numpy as np

from .tree import Tree, part, picked, renamed, rewritten

_PARAMETERS = {"max_categories": 65_536, "regularization": 0.0}


def migrated(state: Tree) -> Tree:
    parts = {
        "autoencoder": _network,
        "autoencoder_settings": _settings,
        "autoencoder_learner": _learner,
        "signals": lambda old: old | {"is_unlearned": False},
        **dict.fromkeys(("recent_pool", "dissimilar_pool", "balanced_pool"), _wordless),
    }
    return rewritten(state, parts) | _PARAMETERS


def _settings(old: Tree) -> Tree:
    return renamed(old, n_steps="steps_per_batch") | _PARAMETERS | {"slowing_rows": 0}


def _network(old: Tree) -> Tree:
    embedding = part(
        "embedding",
        weights=np.zeros((0, old["sizes"][1] + old["sizes"][-1]), np.float32),
        squares=np.zeros((0, 2), np.float32),
    )
    return renamed(old, n_steps="n_updates") | {"embedding": embedding}


def _wordless(pool: Tree) -> Tree:
    numbers = {name: np.zeros(0, np.int64) for name in ("starts", "sizes", "keys")}
    recalled = {} if pool["__kind__"] == "balanced_pool" else {"n_recalled": 0}
    return (
        pool
        | recalled
        | {
            "records": np.zeros((len(pool["rows"]), 0), np.float32),
            "words": part("word_store", **numbers, amounts=np.zeros(0, np.float32), n_used=0),
        }
    )


def _coder(scaler: Tree, n_rows: int) -> Tree:
    """One that only scales, as format 1 did."""
    n_columns = len(scaler["centre"])
    return part(
        "input_coder",
        surveys=False,
        scaler=scaler,
        layout=part(
            "layout",
            kinds=np.zeros(n_columns, np.int8),
            times=np.zeros(0, np.int64),
            key_order=np.zeros(0, np.int64),
            low=np.full(n_columns, -np.inf),
            high=np.full(n_columns, np.inf),
            **{name: np.zeros(n_columns, bool) for name in ("repeating", "flagging", "still")},
        ),
        bins=part("bins", columns=np.zeros(0, np.int64), knots=np.zeros((0, 2))),
        vocabulary=part(
            "vocabulary",
            keys=np.array([np.iinfo(np.int64).max]),
            counts=np.zeros(1, np.float32),
            slots=np.full(1, -1, np.int32),
            n_slots=0,
            free=np.zeros(0, np.int32),
        ),
        records=part("records", table=np.zeros((1, 5)), n_rows=0, mean=0.0, variance=0.0),
        n_seen=n_rows,
        n_surveyed=0,
    )


def _lookout(n_columns: int) -> Tree:
    """One that has seen no row."""
    none = np.zeros(0, np.int64)
    heights = {"edges": 10, "baseline": 27, "usual": 4, "moves": 2}
    columns = part(
        "column_watch",
        **{name: np.zeros((height, n_columns)) for name, height in heights.items()},
        **{"waiting": [], "n_waiting": 0, "n_blocks": 0, "categories": none},
        has_edges=np.zeros(n_columns, bool),
        named_for=np.zeros(n_columns, np.int64),
        lives=np.zeros(0, np.uint8),
    )
    landmarks = part(
        "landmarks",
        rows=np.zeros((0, n_columns)),
        labels=none,
        gaps=np.zeros(0, np.float32),
        keys=np.zeros((0, n_columns + 1), np.float32),
        scale=np.zeros((3, n_columns)),
        categories=none,
    )
    oddness = part(
        "oddness",
        landmarks=landmarks,
        scores=np.zeros((0, 3), np.float32),
        **{"n_tested": 0, "n_rows": 0, "n_rescaled": 0, "n_due": 0.0},
        **{"waiting_rows": [], "waiting_opinions": []},
        **{"waiting_labels": none, "waiting_sample": none},
    )
    return part("lookout", columns=columns, oddness=oddness)


def _learner(old: Tree) -> Tree:
    trainer, policy, n_waiting = old["trainer"], old["policy"], len(old["waiting"])
    recent = trainer["recent"]
    if policy["__kind__"] == "merge_increment_policy":
        pool_size = picked(trainer["settings"], "pool_size")
        policy = policy | {"settings": policy["settings"] | pool_size}
        policy["n_mean_rows"] = pool_size["pool_size"]  # a new model has 10,000
    before_waiting = {
        "end": (recent["end"] - n_waiting) % recent["n_slots"],
        "size": max(recent["size"] - n_waiting, 0),
    }
    n_recalled = min(old["n_labelled"] - n_waiting, recent["n_slots"])
    counts = old["class_counts"]
    ever = np.full_like(counts, counts.sum())  # as if every class had been there throughout
    scaler = trainer["scaler"] | {"n_pending": old["n_unscaled"] - n_waiting, "n_stuck": 0}
    learner = part(
        "autoencoder_learner",
        coder=_coder(scaler, old["n_labelled"] - n_waiting),
        trainer=part(
            "trainer",
            **picked(trainer, "settings", "rng", "network", "n_averaged"),
            n_due_for_decoding=trainer["rows_owed"],
            most_smoothing=1.0,
            target=part("class_target", n_misses=0.0, class_totals=np.zeros(0)),
        ),
        replay=part(
            "replay",
            recent=recent | before_waiting | {"n_recalled": n_recalled},
            diverse=trainer["diverse"],
            class_counts=counts,
            missed=np.zeros(0, np.int64),
            n_kept=min(old["n_labelled"] - n_waiting, recent["capacity"]),
        ),
        policy=policy,
        lookout=_lookout(len(scaler["centre"])),
        monitor=part(
            "monitor",
            **picked(old, "drift_test", "history"),
            arrivals=part("arrivals", table=np.array([counts, 0 * counts, ever, ever])),
            weight_scale=_weight_scale(recent),
            **picked(old, "chunk_misses", "chunk_drifted", "drifted"),
            forgetting_test=old["upheaval_test"],
        ),
        n_labelled=old["n_labelled"] - n_waiting,
        n_unlabelled=old["n_rows"] - old["n_labelled"],
    )
    return learner if old["readout"] is None else _readout(old, learner)


def _weight_scale(pool: Tree) -> Tree:
    weights = pool["weights"][pool["weights"] > 0]  # a slot that was never used holds 0
    weights = weights if len(weights) else np.ones(1)
    heavy = float(weights / weights.sum() @ weights)
    return part(
        "weight_scale", mean=float(weights.mean()), heavy=heavy, n_rows=pool["size"], carried=0.0
    )


def _readout(old: Tree, learner: Tree) -> Tree:
    readout, recent = old["readout"], old["trainer"]["recent"]
    size, n_waiting = readout["window"], len(old["waiting"])
    n_rows = min(size, learner["n_labelled"])
    slots = np.arange(recent["end"] - n_waiting - n_rows, recent["end"]) % recent["n_slots"]

    def stored(slots: np.ndarray) -> Tree:
        return {name: recent[name][slots] for name in ("rows", "labels", "weights")}

    totals, calls = readout["class_totals"], []
    for n_before in sorted(set(old["waiting"])):
        n_after = n_before + old["waiting"].count(n_before)
        rows = stored(slots[n_rows + n_before : n_rows + n_after])
        x = _scaled(rows["rows"], learner["coder"]["scaler"])
        places = {"n_before": n_before, "n_after": n_after}
        calls.append(part("waiting_call", **rows, **places, words=None, outline=x))
    pool = {"capacity": size, "n_slots": 2 * size, "end": n_rows, "size": n_rows}
    return part(
        "readout",
        learner=learner,
        window=part(
            "window",
            size=size,
            votes=readout["targets"],
            rows=_wordless(part("recent_pool", **pool, **stored(slots[:n_rows]))),
            **picked(readout, "n_spare", "keys", "targets"),
            **picked(readout, "relevance", "columns", "column_weights"),
        ),
        blend=part(
            "blend",
            **picked(readout, "class_totals", "trust", "curvature"),
            floors=np.full(len(totals), 0.008),
            miss_rate=1.0,
            shortfall=part("shortfall", given=totals / max(totals.sum(), 1), lacking=0 * totals),
        ),
        waiting=calls,
        proven_settings=old["proven_settings"],
        settings_are_proven=not old["hurried"],
    )


def _scaled(rows: np.ndarray, scaler: Tree) -> np.ndarray:
    limits = (0, 1) if scaler["__kind__"] == "unit_scaler" else (-5, 5)
    with np.errstate(all="ignore"):
        x = np.clip((rows - scaler["centre"]) * scaler["factor"], *limits)
    return np.nan_to_num(x).astype(np.float32)
