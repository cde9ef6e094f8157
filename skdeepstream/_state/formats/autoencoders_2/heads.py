"""What format 2 knew of the targets, as a head."""

import numpy as np

from ..tree import Tree, part

_YOUNG_ROWS = 64  # before so many, the targets themselves stood in the place of the residuals
_MARGIN = 0.1  # of the targets' range, by which a prediction could leave it
_HIGHEST_FLOOR = 0.05  # a higher one would drown what the experts say of the class


def is_numeric(learner: Tree) -> bool:
    return learner["trainer"]["target"]["__kind__"] == "amount_target"


def n_classes(learner: Tree) -> int:
    """A numeric target had two outputs, and now counts as one class. 0 before the first label."""
    n_outputs = learner["trainer"]["network"]["sizes"][-1]
    return min(n_outputs, 1) if is_numeric(learner) else n_outputs


def head(learner: Tree, readout: Tree | None) -> Tree:
    if is_numeric(learner):
        return _number_head(learner["trainer"]["target"], n_classes(learner))
    return _class_head(learner, readout)


def _class_head(learner: Tree, readout: Tree | None) -> Tree:
    totals = learner["monitor"]["arrivals"]["table"][0].astype(np.float64)
    floors = np.zeros(len(totals))  # only a stacker needs them
    if readout is not None:
        totals, floors = readout["blend"]["class_totals"], _floors(readout["blend"])
    # The shares counted one more row of each class, and now count one more row among them all.
    totals = totals + 1 - 1 / max(len(totals), 2)
    is_binary = learner["trainer"]["settings"]["loss"] == "binary"
    return part(
        "class_head",
        totals=totals,
        n_rows=float(totals.sum()),
        floors=floors,
        loss_name="binary_softmax" if is_binary else "softmax",
    )


def _floors(blend: Tree) -> np.ndarray:
    """The blend added to a rare class what it had lately lacked of its share. A higher floor does
    about the same: it is set to add that much where every expert is sure of the commonest class."""
    (*experts, last, lately, longer, shares), totals = blend["trust"], blend["class_totals"] + 1
    power, lacking = sum(experts), blend["shortfall"]["lacking"]
    prior = (totals / totals.max()) ** shares / np.exp(last + lately + longer)
    return np.minimum((blend["floors"] ** power + lacking / prior) ** (1 / power), _HIGHEST_FLOOR)


def _number_head(old: Tree, n_targets: int) -> Tree:
    """The network goes on in the old level and scale, until the head next refits them."""

    def by_target(value: float) -> np.ndarray:
        return np.full(n_targets, value, np.float64)

    def by_row(values: np.ndarray) -> np.ndarray:
        return values[:, None][:, :n_targets]

    lowest, highest, errors = old["lowest"], old["highest"], old["errors"]
    bound = max(-lowest, highest) + _MARGIN * (highest - lowest)
    level = part(
        "target_level",
        level=by_target(old["level"]),
        centre=by_target(0),
        scale=by_target(old["scale"]),
        bound=by_target(bound),
        stored=by_row(old["deviations"]),
        residuals=by_row(old["residuals"] if old["n_rows"] >= _YOUNG_ROWS else np.zeros(0)),
    )
    root_sum_of_squares = np.hypot.reduce(np.minimum(errors, bound), initial=0)
    return part(
        "number_head",
        level=level,
        n_rows=old["n_rows"],
        lowest=by_target(0 if old["level"] + lowest >= 0 else -np.inf),
        errors=by_row(errors),
        typical_error=by_target(root_sum_of_squares / np.sqrt(max(len(errors), 1))),
    )
