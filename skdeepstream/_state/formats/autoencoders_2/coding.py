"""The coder of format 2 as an encoder, which gives the network the same inputs.

The dense inputs were each column's scaled value, the times' waves, the bins, and the categories'
records. A number outside its column's *fences* counted as missing, and as a category of its own.
"""

import numpy as np

from ..tree import Tree, part, picked

_CATEGORY = 2  # a column's kind
_COLUMN_BITS, _N_WAVES, _CLIP = 20, 12, 5.0
_VALUE, _FIRST_BIN = 0, 2  # roles of ramps
_NAME, _NUMBER = 0, 1  # what a source of keys reads. The parts of a time come after these.
_MISSING_LOW_AND_HIGH = np.array([[np.inf], [-(2.0**60)], [2.0**60]])  # as they were hashed


def encoder(coder: Tree, scaling: str, unscaled_rows: np.ndarray) -> tuple[Tree, np.ndarray]:
    """Also the old place of each dense input."""
    layout, scaler, unit_range = coder["layout"], coder["scaler"], None
    if scaling == "unit":  # the range now widens with each row, and not at the next refit
        lows, highs = (np.vstack([scaler[end], unscaled_rows]) for end in ("centre", "top"))
        unit_range = part("unit_range", lows=np.fmin.reduce(lows), highs=np.fmax.reduce(highs))
    ramps, sources = _ramps(coder, scaling), _sources(layout)
    encoding = _target_encoding(coder["records"], coder["vocabulary"]["n_slots"])
    fences = np.array([layout["low"], layout["high"]])
    # A value on a fence was still an amount, and now is not.
    low, high = np.where(np.isfinite(fences), np.nextafter(fences, [[-np.inf], [np.inf]]), np.nan)
    new = part(
        "encoder",
        scaling=scaling,
        kinds=layout["kinds"],
        low_fences=low,
        high_fences=high,
        ramps=ramps,
        unit_range=unit_range,
        wave_columns=layout["times"],
        sources=sources,
        vocabulary=_vocabulary(
            coder["vocabulary"], np.flatnonzero(high == high), encoding["sums"][:, 0, 0]
        ),
        target_encoding=encoding,
    )
    n_records = 2 * len(sources["columns"]) * coder["surveys"]
    sizes = [len(layout["kinds"]), _N_WAVES * len(layout["times"])]
    sizes += [len(ramps["columns"]) - sizes[0], n_records]
    values, waves, bins, records = np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1])
    return new, np.concatenate([values, bins, waves, records])


def _ramps(coder: Tree, scaling: str) -> Tree:
    layout, scaler, bins = coder["layout"], coder["scaler"], coder["bins"]
    n_columns, n_bins = len(layout["kinds"]), bins["knots"].shape[1] - 1
    limits = (0, 1) if scaling == "unit" else (-_CLIP, _CLIP)
    columns = np.append(np.arange(n_columns), bins["columns"].repeat(n_bins))
    bin_roles = np.tile(_FIRST_BIN + np.arange(n_bins), len(bins["columns"]))
    roles = np.append(np.full(n_columns, _VALUE), bin_roles)
    coding = np.hstack([_coding(scaler["centre"], scaler["factor"], *limits), _bins(bins["knots"])])
    coding[:, ((layout["kinds"] == _CATEGORY) | layout["still"])[columns]] = 0
    return part("ramps", columns=columns, roles=roles, coding=coding)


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
    # Format 2 rounded even a whole number to float32 for its key.
    return part("key_sources", columns=columns, reads=reads, rounding=2 * (reads == _NUMBER))


def _vocabulary(old: Tree, fenced: np.ndarray, slot_rows: np.ndarray) -> Tree:
    """A number outside a fence now has the key of a missing one. Of those three categories, the
    commonest gives its weights to all."""
    keys, places = old["keys"].copy(), {key: i for i, key in enumerate(old["keys"].tolist())}
    for outside in _keys(_MISSING_LOW_AND_HIGH, fenced).T.tolist():
        known = [places[key] for key in outside if key in places]
        if known:
            commonest = known[np.append(slot_rows, 0)[old["slots"][known]].argmax()]
            keys[known[0]], keys[commonest] = keys[commonest], outside[0]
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
