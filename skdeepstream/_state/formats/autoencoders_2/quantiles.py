"""A regressor's expected error as five quantiles, and their calibration.

In format 2 the second output was the logarithm of a row's expected error, and an interval reached a
multiple of that error to either side. Now each quantile is an output, so it must be linear in the
old two. The expected error is therefore replaced by a straight line in its logarithm, fitted to the
latest rows, and those rows' errors are measured again by that line.
"""

import numpy as np
from scipy.special import logit, ndtri

from ..tree import Tree, part

_LEVELS = np.array([0.05, 0.25, 0.5, 0.75, 0.95])  # of the quantiles
_OLD_COVERAGES = np.array([0, 0.1, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99])  # with a correction
_CORRECTED_LEVELS = np.array([0.005, 0.05, 0.25, 0.5, 0.75, 0.95, 0.995])  # likewise, in format 3
_NARROWEST, _FARTHEST = 0.05, 1e4  # as in the calibration of format 3


def from_expected_error(target: Tree) -> tuple[np.ndarray, np.ndarray, Tree]:
    """The matrix and the biases that give the new outputs from the old, and the calibration."""
    old, scale = target["conformal"], target["scale"] or 1.0
    # A score was a row's error over its expected error, so the two lists give the latter.
    n_rows = min(len(old["scores"]), len(target["errors"]))
    errors, scores = (each[len(each) - n_rows :] for each in (target["errors"], old["scores"]))
    is_telling = (errors > 0) & (scores > 0)
    errors, scores = errors[is_telling] / scale, scores[is_telling]

    line, multiples, spreads = np.array([1.0, 0.0]), ndtri(_LEVELS), errors
    if len(errors):
        line, spreads = _fit_line(errors / scores)
        errors, spreads = (
            np.outer(errors, [-1, 1]).ravel(),
            spreads.repeat(2),
        )  # signs were not kept
        multiples = np.quantile(errors / spreads, _LEVELS)
    offsets = np.append(0, multiples)  # the mean is the first output
    matrix = np.array([np.ones(len(offsets)), line[1] * offsets])
    calibration = _conformal(scale * errors, scale * np.outer(spreads, multiples), old)
    return matrix, line[0] * offsets, calibration


def with_new_doubts(learner: Tree, matrix: np.ndarray, biases: np.ndarray) -> Tree:
    """Its lookout, against whose scores novelty is ranked. A row's doubt was the logarithm of its
    expected error, and is now that of the span of its quantiles."""
    lookout, scale = learner["lookout"], learner["trainer"]["target"]["scale"] or 1.0
    scores = lookout["oddness"]["scores"].copy()
    old_outputs = scores[:, 1].astype(np.float64) - np.log(scale)
    spans = old_outputs * (matrix[1, -1] - matrix[1, 1]) + biases[-1] - biases[1]
    scores[:, 1] = np.log(scale * np.abs(spans) + 1e-300)
    return lookout | {"oddness": lookout["oddness"] | {"scores": scores}}


def _fit_line(expected: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The intercept and the slope with the least relative error, and the line's own values."""
    terms = np.column_stack([np.ones(len(expected)), np.log(expected)])
    line = np.linalg.lstsq(terms / expected[:, None], np.ones(len(expected)))[0]
    return line, np.abs(terms @ line)  # quantiles are sorted, so the sign does not count


def _conformal(errors: np.ndarray, knots: np.ndarray, old: Tree) -> Tree:
    """As if it had seen these ``errors``, of rows with the quantiles ``knots``."""
    span = float((knots[:, -1] - knots[:, 0]).mean()) if len(errors) else 0.0
    knots, rows = (
        knots + np.linspace(-0.5, 0.5, len(_LEVELS)) * _NARROWEST * span,
        np.arange(len(errors)),
    )
    gaps = (knots[:, 1:-1] < errors[:, None]).sum(axis=1)
    positions = gaps + (errors - knots[rows, gaps]) / np.diff(knots)[rows, gaps]

    # What was added to an interval's coverage is shared between its two ends.
    coverages = np.abs(2 * _CORRECTED_LEVELS - 1)
    added = np.interp(coverages, _OLD_COVERAGES, old["corrections"])
    corrected = _CORRECTED_LEVELS + np.sign(_CORRECTED_LEVELS - 0.5) * added / 2
    return part(
        "conformal",
        positions=np.clip(positions, -_FARTHEST, _FARTHEST),
        corrections=logit(corrected) - logit(_CORRECTED_LEVELS),
        n_rows=2 * len(positions),  # of which only the later half counts
        new_span=span,
        span=span,
    )
