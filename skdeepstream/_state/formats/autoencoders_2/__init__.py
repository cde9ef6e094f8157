"""The autoencoders, from format 2 to format 3.

Format 2 had a learner with one network, usually inside a read-out that held the window, the blend
and the waiting rows. Format 3 has one stream model, with the learner inside it. A migrated model
keeps its one network, and its coding of the columns until that is next refitted.
"""

import numpy as np

from ...packing import PACKED, unpacked
from ..tree import Tree, part, picked, renamed, rewritten, without
from . import coding, heads, network, pools, quantiles, readout

_LOOP_SETTINGS = ("forget_on_drift", "max_history", "max_waiting", "readout_window")
_N_FINGERPRINTS = 2**16


def migrated(state: Tree) -> Tree:
    if "_model" not in state:
        return state
    old = rewritten(state["_model"], {PACKED: unpacked})
    is_readout = old["__kind__"] == "readout"
    learner = old["learner"] if is_readout else old
    # The window and the stacker now come with the first labels.
    has_labels = learner["trainer"]["network"]["sizes"][-1] > 0
    state = state | {"_model": _stream_model(learner, old if is_readout and has_labels else None)}
    if heads.is_numeric(learner) and has_labels:
        # Format 2 counted the rows for each of two outputs, and format 3 does for each target.
        typical = state["_typical_weights"]
        typical = typical | {name: typical[name][:1] for name in ("n_accounted", "sums", "n_rows")}
        state |= {"_class_counts": state["_class_counts"][:1], "_typical_weights": typical}
    return state


def _stream_model(old: Tree, old_readout: Tree | None) -> Tree:
    trainer, n_classes = old["trainer"], heads.n_classes(old)
    outputs, biases, conformal = np.eye(n_classes), np.zeros(n_classes), []
    if heads.is_numeric(old) and n_classes:
        outputs, biases, calibration = quantiles.from_expected_error(trainer["target"])
        conformal = [calibration]
        old = old | {"lookout": quantiles.with_new_doubts(old, outputs, biases)}
    monitor = _monitor(old, n_classes)
    return part(
        "stream_model",
        settings=part(
            "loop_settings", **picked(trainer["settings"], "chunk_size", *_LOOP_SETTINGS)
        ),
        learner=_learner(old, outputs, biases, monitor["chunk_rows"]),
        head=heads.head(old, old_readout),
        gate=_gate(old),
        conformal=conformal,
        base_conformal=conformal,
        monitor=monitor,
        **readout.attributes(old, old_readout),
        **picked(old, "lookout", "n_labelled", "n_unlabelled"),
    )


def _learner(old: Tree, outputs: np.ndarray, biases: np.ndarray, n_chunk_rows: int) -> Tree:
    trainer, coder, policy = old["trainer"], old["coder"], old["policy"]
    settings = without(trainer["settings"], *_LOOP_SETTINGS, "loss", "slowing_rows")
    settings = renamed(settings, steps_per_batch="n_steps")
    replay = pools.replay(old, heads.n_classes(old))
    encoder, inputs = coding.encoder(coder, settings["scaling"], pools.unscaled_rows(old))
    autoencoder = network.converted(
        trainer["network"], inputs, outputs, biases, coder["vocabulary"]["n_slots"]
    )
    return part(
        "autoencoder_learner",
        settings=settings,
        proven_settings=settings,
        policy=policy and without(policy, "hard"),  # those rows are now in ``replay``
        rng=trainer["rng"],
        experts=part("experts", encoder=encoder, networks=[autoencoder]),
        replay=replay,
        n_rows=old["n_labelled"],
        n_concept_rows=trainer["n_averaged"],
        n_chunk_rows=n_chunk_rows,
        n_uncoded=coder["scaler"]["n_pending"],
    )


def _monitor(learner: Tree, n_classes: int) -> Tree:
    old = learner["monitor"]
    # A snapshot had no tests for drift. Now it has, and never runs them.
    idle_test = part("drift_test", threshold=np.inf, least_rise=0, misses=np.zeros(1, np.int64))
    return part(
        "monitor",
        drift_test=old["drift_test"] or idle_test,
        change_test=old["forgetting_test"] or idle_test,
        class_rows=old["arrivals"]["table"][0, :n_classes],
        chunk_rows=learner["n_labelled"] % learner["trainer"]["settings"]["chunk_size"],
        chunk_errors=old["chunk_misses"],
        **picked(old, "history", "chunk_drifted", "drifted"),
    )


def _gate(learner: Tree) -> Tree:
    """One that knows the mean weight, and starts afresh to count how often rows repeat."""
    scale, n_columns = learner["monitor"]["weight_scale"], len(learner["coder"]["layout"]["kinds"])
    return part(
        "gate",
        mean_weight=scale["mean"],
        n_weighed=scale["n_rows"],
        last=np.zeros((0, n_columns)),
        last_hash=0,
        run=0,
        n_rows=0.0,
        n_repeats=0.0,
        n_equal=np.zeros(n_columns),
        fingerprints=np.zeros(_N_FINGERPRINTS if learner["replay"] else 0, np.uint32),
        n_fingerprints=0,
    )
