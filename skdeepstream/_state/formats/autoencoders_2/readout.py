"""The read-out of format 2 as a window, a stacker, and a queue of waiting rows."""

import numpy as np

from ..tree import Tree, part, picked
from . import heads, pools

# A stacker adds weighted pieces of evidence to the averaged network's scores, and so did the blend.
# Each row gives one of the stacker's pieces as a mix of the blend's. For classes those were the
# live and the averaged weights' scores, the vote, the latest labels at three decays, the shares.
_LIVE, _AVERAGED, _VOTE, *_LATEST, _SHARES = np.eye(7)
_NONE = np.zeros(7)
_CLASS_PIECES = np.array(
    [_AVERAGED, _LIVE - _AVERAGED, _NONE, _VOTE, _NONE, _SHARES, *_LATEST, _NONE, _NONE, _NONE]
)
# For a number they were the live weights' lead, the vote, and the latest residuals.
_NUMBER_PIECES = np.insert(np.eye(5), [0, 1, 2], 0, axis=0)
_N_QUANTILES = 5


def attributes(learner: Tree, readout: Tree | None) -> Tree:
    """Of the stream model."""
    calls = readout["waiting"] if readout else []
    n_waiting = sum(len(call["labels"]) for call in calls)
    waiting = list(map(_examples, calls)) if learner["replay"] else []  # not in a snapshot
    return {
        "window": readout and _window(learner, readout["window"], n_waiting),
        "stacker": readout and _stacker(learner, readout["blend"]),
        "waiting": waiting,
        "waiting_forecasts": [_idle_forecast(learner, rows["targets"]) for rows in waiting],
        "n_waiting": n_waiting,
    }


def _examples(call: Tree) -> Tree:
    targets = call["labels"][:, None].astype(np.float64)
    return part(
        "examples", values=call["rows"], targets=targets, **picked(call, "words", "weights")
    )


def _idle_forecast(learner: Tree, targets: np.ndarray) -> Tree:
    """Format 2 kept no forecast of a waiting row. From this one, nothing is learned."""
    is_numeric, n_classes = heads.is_numeric(learner), heads.n_classes(learner)
    answers = np.nan * targets if is_numeric else np.float32(targets == np.arange(n_classes))
    n_pieces = 1 + len(_NUMBER_PIECES if is_numeric else _CLASS_PIECES)
    n_sources = len(learner["coder"]["layout"]["key_order"])
    return part(
        "forecast",
        **dict.fromkeys(("answers", "base", "scores"), answers),
        evidence=np.zeros((len(targets), n_pieces, n_classes), answers.dtype),
        quantiles=np.zeros((*answers.shape, _N_QUANTILES * is_numeric)),
        encodings=np.zeros((len(targets), n_sources, 2), np.float32),
    )


def _window(learner: Tree, old: Tree, n_waiting: int) -> Tree:
    """The old one had ``size`` places, then those of the waiting rows. Its ``votes`` were each
    row's marks, one-hot for a class, times the row's weight."""
    size, pool = old["size"], old["rows"]
    if pool is None:  # a snapshot
        values, n_empty = np.zeros((0, len(old["relevance"]))), 0
    else:
        values, n_empty = pool["rows"][pools.newest(pool, pool["size"])], size - pool["size"]
    filled = slice(max(n_empty, n_waiting), size + n_waiting)
    weights = old["votes"][filled].sum(axis=1)
    marks = old["votes"][filled] / np.where(weights, weights, 1)[:, None]
    if heads.is_numeric(learner):  # a residual r, in scales, had the marks 1/2 + r and 1/2 - r
        residuals = (marks[:, :1] - marks[:, 1:]).astype(np.float64) / 2
        observations = (residuals * learner["trainer"]["target"]["scale"])[:, None]
    else:  # the labels' residuals were not kept, and the stacker does not trust them yet
        observations = np.stack([marks, np.zeros_like(marks)], axis=1)
    return part(
        "window",
        values=values,
        keys=old["keys"][:, filled].copy(),
        observations=observations,
        # Among the latest labels a row counted fully from a weight of a half, and now does from 1.
        weights=weights / np.clip(weights[weights > 0].min(initial=1), 0.5, 1),
        relevance=old["relevance"].astype(np.float64),
        **picked(old, "size", "columns", "column_weights"),
    )


def _stacker(learner: Tree, blend: Tree) -> Tree:
    pieces, trust = _NUMBER_PIECES, blend["trust"]
    if not heads.is_numeric(learner):
        # The averaged weights' scores now have a weight of 1 to start with.
        pieces, trust = _CLASS_PIECES, trust - _AVERAGED
    return part(
        "stacker",
        trust=trust @ np.linalg.pinv(pieces),
        curvature=pieces @ blend["curvature"] @ pieces.T,
    )
