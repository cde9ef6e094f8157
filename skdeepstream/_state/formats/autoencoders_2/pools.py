"""The pools of format 2, which each held their own rows, as places in one store."""

import numpy as np

from ..tree import Tree, part

_SURVEYED_ROWS = 5000


def newest(pool: Tree, n_rows: int) -> np.ndarray:
    """The slots of the last rows in a ring, oldest first."""
    return np.arange(pool["end"] - n_rows, pool["end"]) % pool["n_slots"]


def unscaled_rows(learner: Tree) -> np.ndarray:
    """Those that were learned since the scaler last moved."""
    scaler = learner["coder"]["scaler"]
    if learner["replay"] is None:
        return np.zeros((0, len(scaler["centre"])))
    recent = learner["replay"]["recent"]
    return recent["rows"][newest(recent, scaler["n_pending"])]


def replay(learner: Tree, n_classes: int) -> Tree | None:
    """None for a snapshot."""
    old, settings = learner["replay"], learner["trainer"]["settings"]
    if old is None:
        return None
    recent, diverse, hard = old["recent"], old["diverse"], learner["policy"].get("hard")
    # The ring also held some rows that had left the pool, for the statistics.
    n_held = max(recent["size"], recent["n_recalled"])
    chosen = [(recent, newest(recent, n_held))]
    chosen += [(pool, _members(pool)) for pool in (diverse, hard) if pool is not None]
    store = _store(chosen, n_sources=len(learner["coder"]["layout"]["key_order"]))
    starts = [n_held, n_held + len(chosen[1][1])]
    held, diverse_places, hard_places = np.split(np.arange(len(store["weights"])), starts)

    histograms = np.zeros((len(diverse.get("histograms", [])), n_classes))
    for row, histogram in zip(histograms, diverse.get("histograms", []), strict=True):
        row[: len(histogram)] = histogram
    n_latest = max(settings["chunk_size"], min(settings["pool_size"], _SURVEYED_ROWS))
    return part(
        "replay",
        store=store,
        recent=held[n_held - recent["size"] :],
        diverse=diverse_places,
        hard=hard_places,
        latest=held[-n_latest:],
        histograms=histograms,
        class_rows=np.pad(old["class_counts"], (0, n_classes))[:n_classes],
        diverse_rows=np.bincount(store["classes"][diverse_places], minlength=n_classes),
    )


def _members(pool: Tree) -> np.ndarray:
    return pool["slots"] if pool["__kind__"] == "balanced_pool" else newest(pool, pool["size"])


def _store(chosen: list[tuple[Tree, np.ndarray]], n_sources: int) -> Tree:
    """The rows in some slots of each pool, end to end."""
    values, labels, weights = (
        np.concatenate([pool[name][slots] for pool, slots in chosen])
        for name in ("rows", "labels", "weights")
    )
    # A pool had no records for the sources that came after its last rows.
    records = [pool["records"][slots] for pool, slots in chosen]
    records = [np.pad(own, ((0, 0), (0, 2 * n_sources - own.shape[1]))) for own in records]
    return part(
        "row_store",
        values=values,
        targets=labels[:, None].astype(np.float64),
        classes=labels if labels.dtype.kind == "i" else np.zeros(len(labels), np.int64),
        weights=weights,
        encodings=np.concatenate(records).reshape(len(labels), n_sources, 2),
        words=_words([(pool["words"], slots) for pool, slots in chosen]),
    )


def _words(chosen: list[tuple[Tree, np.ndarray]]) -> Tree:
    """A store that never had a word has no entry for its rows either."""
    if not any(len(words["sizes"]) for words, _ in chosen):
        return chosen[0][0]
    starts, sizes, n_keys = [], [], 0
    for words, slots in chosen:
        none = np.zeros_like(slots)
        starts.append(n_keys + (words["starts"][slots] if len(words["sizes"]) else none))
        sizes.append(words["sizes"][slots] if len(words["sizes"]) else none)
        n_keys += len(words["keys"])
    return part(
        "word_store",
        starts=np.concatenate(starts),
        sizes=np.concatenate(sizes),
        keys=np.concatenate([words["keys"] for words, _ in chosen]),
        amounts=np.concatenate([words["amounts"] for words, _ in chosen]),
        n_used=n_keys,
    )
