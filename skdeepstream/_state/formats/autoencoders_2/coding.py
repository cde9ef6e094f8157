"""The coder of format 2 as an encoder, which gives the network the same inputs.

The dense inputs were each column's scaled value, the times' waves, the bins, and the categories'
records. A number outside its column's *fences* counted as missing, and as a category of its own.
"""

from typing import NamedTuple

import numpy as np

from ..tree import Tree, part, picked

_CATEGORY = 2  # a column's kind
_COLUMN_BITS, _N_WAVES, _CLIP = 20, 12, 5.0
_VALUE, _FIRST_BIN, _FIRST_STEP = 0, 2, 14  # roles of ramps. No refit touches those after the bins.
_NAME, _NUMBER = 0, 1  # what a source of keys reads. The parts of a time come after these.
_TOO_LOW_AND_HIGH = np.array([[-(2.0**60)], [2.0**60]])  # the categories of numbers outside
_STEP_RUN = 1e-9  # of the distance between the fences


class InputMap(NamedTuple):
    """How the network's dense inputs have moved."""

    ramps: np.ndarray  # the old places of the values and the bins, which now come first
    steps: np.ndarray  # (steps, ramps): each new input's weights, as a mix of the ramps' weights
    others: np.ndarray  # the old places of the waves and the records, which follow


def encoder(coder: Tree, scaling: str, unscaled_rows: np.ndarray) -> tuple[Tree, InputMap]:
    layout, scaler, unit_range = coder["layout"], coder["scaler"], None
    if scaling == "unit":  # the range now widens with each row, and not at the next refit
        lows, highs = (np.vstack([scaler[end], unscaled_rows]) for end in ("centre", "top"))
        unit_range = part("unit_range", lows=np.fmin.reduce(lows), highs=np.fmax.reduce(highs))
    ramps, steps = _ramps(coder, scaling)
    sources = _sources(layout)
    new = part(
        "encoder",
        scaling=scaling,
        kinds=layout["kinds"],
        is_hidden=np.zeros(len(layout["kinds"]), bool),
        ramps=ramps,
        unit_range=unit_range,
        wave_columns=layout["times"],
        sources=sources,
        vocabulary=_vocabulary(coder["vocabulary"], sources),
        target_encoding=_target_encoding(coder["records"], coder["vocabulary"]["n_slots"]),
    )
    n_records = 2 * len(sources["columns"]) * coder["surveys"]
    sizes = [len(layout["kinds"]), _N_WAVES * len(layout["times"])]
    sizes += [steps.shape[1] - sizes[0], n_records]
    values, waves, bins, records = np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1])
    return new, InputMap(np.append(values, bins), steps, np.append(waves, records))


def _ramps(coder: Tree, scaling: str) -> tuple[Tree, np.ndarray]:
    """Also ``InputMap.steps``."""
    layout, scaler, bins = coder["layout"], coder["scaler"], coder["bins"]
    n_columns, n_bins = len(layout["kinds"]), bins["knots"].shape[1] - 1
    limits = (0, 1) if scaling == "unit" else (-_CLIP, _CLIP)
    columns = np.append(np.arange(n_columns), bins["columns"].repeat(n_bins))
    bin_roles = np.tile(_FIRST_BIN + np.arange(n_bins), len(bins["columns"]))
    roles = np.append(np.full(n_columns, _VALUE), bin_roles)
    coding = np.hstack([_coding(scaler["centre"], scaler["factor"], *limits), _bins(bins["knots"])])
    coding[:, ((layout["kinds"] == _CATEGORY) | layout["still"])[columns]] = 0

    # Outside a fence every ramp was 0. Now it stays level there, and a step takes its value back.
    fenced = np.flatnonzero(np.isfinite(layout["high"]))
    fences = np.array([layout["low"], layout["high"]])
    centres, slopes, ends = coding[0], coding[1], coding[2:4]
    own = np.flatnonzero(np.isin(columns, fenced))
    ends[:, own] = np.clip((fences[:, columns[own]] - centres[own]) * slopes[own], *ends[:, own])
    # A step is as tall as a value can be, so that its weights are of the usual size.
    steps = np.vstack([(fenced[:, None] == columns) * -end / _CLIP for end in ends])
    low, high = fences[:, fenced]
    steepness = _CLIP / (_STEP_RUN * (high - low))
    step_coding = _coding(np.append(low, high), np.append(-steepness, steepness), 0, _CLIP)
    ramps = part(
        "ramps",
        columns=np.append(columns, np.tile(fenced, 2)),
        roles=np.append(roles, _FIRST_STEP + np.arange(2).repeat(len(fenced))),
        coding=np.hstack([coding, step_coding]),
    )
    return ramps, steps


def _coding(
    centres: np.ndarray, slopes: np.ndarray, low: np.ndarray | float, high: np.ndarray | float
) -> np.ndarray:
    """With a column for each ramp. A missing value gives 0."""
    return np.array(np.broadcast_arrays(centres, slopes, low, high, 0.0)).reshape(5, centres.size)


def _bins(knots: np.ndarray) -> np.ndarray:
    """Each rose by 1 from one knot to the next, and was shifted so as to average about 0."""
    spans = np.maximum(knots[:, -1:] - knots[:, :1], 1e-280)
    widths = np.maximum(np.diff(knots), 1e-12 * spans)
    lows = (np.arange(widths.shape[1]) + 0.5) / widths.shape[1] - 1
    return _coding(knots[:, :-1] - lows * widths, 1 / widths, lows, lows + 1)


def _sources(layout: Tree) -> Tree:
    time_parts, columns = np.divmod(layout["key_order"], 2**_COLUMN_BITS)
    reads = np.where(layout["kinds"][columns] == _CATEGORY, _NAME, _NUMBER + time_parts)
    coarse = columns[reads == _NUMBER]  # format 2 rounded every number to float32 for its key
    bounds = np.array([layout["low"], layout["high"]]).take(coarse, axis=1)
    return part("key_sources", columns=columns, reads=reads, coarse=coarse, bounds=bounds)


def _vocabulary(old: Tree, sources: Tree) -> Tree:
    """A number outside a fence now has the fence's own key. All other keys are as they were."""
    is_fenced = np.isfinite(sources["bounds"]).all(axis=0)
    columns, keys = sources["coarse"][is_fenced], old["keys"].copy()
    before = _keys(_TOO_LOW_AND_HIGH, columns).ravel()
    after = _keys(sources["bounds"][:, is_fenced], columns).ravel()
    places = keys.searchsorted(before)
    is_known = keys[places] == before
    keys[places[is_known]] = after[is_known]
    # A snapshot had no counts, and none of its keys is to be dropped for being rare.
    counts = np.full(len(keys), np.inf, np.float32) if old["counts"] is None else old["counts"]
    order = keys.argsort()
    return old | {"keys": keys[order], "counts": counts[order], "slots": old["slots"][order]}


def _keys(numbers: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """As both formats hash a number."""
    bits = (numbers.astype(np.float32).astype(np.float64) + 0.0).view(np.uint64)
    mixed = (bits ^ (bits >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
    return mixed.view(np.int64) & np.int64(2**63 - 2**_COLUMN_BITS) | columns


def _target_encoding(records: Tree, n_slots: int) -> Tree:
    """A row of the table had the sums of weights, the sums of outcomes, and when they faded."""
    table = np.pad(records["table"], ((0, n_slots), (0, 0)))[:n_slots]
    return part(
        "target_encoding",
        sums=table[:, :4].reshape(n_slots, 2, 2).astype(np.float32),
        faded_at=table[:, 4].astype(np.int64),
        **picked(records, "n_rows", "mean", "variance"),
    )
