"""Learning from rows that have no label."""

from typing import TYPE_CHECKING

import numpy as np

from .._data.rows import Rows
from .._nn.heads import Head
from .._stream.examples import Examples
from .lessons import with_replay

if TYPE_CHECKING:
    from .learner import AutoencoderLearner

# A guess is learned only if it is this probable, and then through this many masks at once. With a
# laxer bar or lighter noise, common classes take over the rows of rare ones.
_SURE, _N_MASKS = 0.99, 4
_MOST_MASKED = 0.7
# The average makes the guesses, so it follows what they teach at this share of its usual pace.
_AVERAGING_PACE = 0.1


def learn(learner: "AutoencoderLearner", rows: Rows, head: Head) -> None:
    """Reconstruct the rows and, where the networks are sure of their class, learn to give that
    answer through heavier noise. Replayed rows join every step, so that nothing is unlearned.

    The coding follows such rows only until a label has come: the labelled rows are the ones to be
    learned well.
    """
    settings, replay, is_first = learner.settings, learner.replay, not learner.n_rows
    opinions = learner.opinions(rows)
    targets, weights = np.zeros((len(rows), 1)), np.zeros(len(rows))
    if guessing := bool(settings.self_training and len(replay.recent) and head.can_guess):
        answers = head.answers(head.scores(opinions.base))
        targets[:, 0] = answers.argmax(axis=1)
        weights = settings.self_training * (answers.max(axis=1) > _SURE - settings.label_smoothing)
    new = Examples(rows.values, rows.words, targets, np.zeros(len(rows)))
    places = replay.hold(new, np.full(len(rows), -1), opinions.encodings)
    learner.experts.encoder.widen_range(rows.values)
    if is_first:
        replay.add(places, settings, labelled=False)
    if is_first or settings.scaling == "unit":
        learner.refit_coding(n_learned=len(replay.latest) - len(rows))

    batch_size = max(settings.batch_size, settings.replay_rows)
    plan, is_new = with_replay(replay, places, batch_size, settings, learner.rng, in_pool=False)
    n_new = np.add.reduceat(is_new.astype(np.int64), plan.stops[:-1])
    shares = is_new / n_new.repeat(np.diff(plan.stops))
    label_weights = plan.weights / 2
    label_weights[is_new] = weights * shares[is_new] / 2
    recipe = learner.recipe(0, _AVERAGING_PACE * float(n_new.mean()))._replace(
        reconstruction_interval=1
    )
    if guessing:
        heavier = min(1 - (1 - settings.corruption) ** _N_MASKS, _MOST_MASKED)
        recipe = recipe._replace(corruption=max(settings.corruption, heavier))
    has_labels = guessing or not is_new.all()
    if has_labels or recipe.reconstruction_weight:
        plan = plan._replace(weights=label_weights, shares=shares)
        learner.run(plan, head if has_labels else None, [recipe])
