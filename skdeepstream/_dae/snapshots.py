"""What of a learner is needed to predict."""

from typing import TYPE_CHECKING

import numpy as np

from .._features.scaling import RunningScaler
from .._state.parts import altered
from .amounts import Amounts
from .network import MOMENTS

if TYPE_CHECKING:
    from .learner import AutoencoderLearner


def stripped(learner: "AutoencoderLearner", keep_rows: bool) -> "AutoencoderLearner":
    """Without the pools, the policy and the optimiser. It shares the learner's arrays."""
    trainer, coder, network = learner.trainer, learner.coder, learner.trainer.network
    embedding, target = network.embedding, trainer.target
    embedding = altered(
        embedding,
        weights=embedding.weights[: coder.vocabulary.n_slots],
        squares=embedding.squares[:0],
    )
    network = altered(network, state=network.state[:MOMENTS], embedding=embedding)
    if isinstance(target, Amounts):  # these are the latest rows' targets
        target = altered(target, deviations=np.zeros(0), residuals=np.zeros(0))
    known = coder.vocabulary
    is_used = np.append(known.slots[:-1] >= 0, True)  # the last key ends every search
    used = altered(known, keys=known.keys[is_used], slots=known.slots[is_used], counts=None)
    coder = altered(coder, vocabulary=used)
    if isinstance(coder.scaler, RunningScaler):
        coder = altered(coder, scaler=altered(coder.scaler, first_rows=None))
    return altered(
        learner,
        coder=coder,
        trainer=altered(trainer, network=network, target=target, rng=None),
        monitor=altered(learner.monitor, drift_test=None, forgetting_test=None),
        lookout=learner.lookout.stripped(keep_rows),
        replay=None,
        policy=None,
    )
