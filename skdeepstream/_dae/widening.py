"""Adding columns to a learner, as if they had been missing in every row so far."""

from typing import TYPE_CHECKING

import numpy as np

from .._features.coder import Coder
from .._features.layout import Layout
from .._features.scaling import new_scaler
from .._stream.lookout.columns import with_blank_columns
from . import resize
from .policies import MergeIncrementPolicy
from .pools import Pool

if TYPE_CHECKING:
    from .learner import AutoencoderLearner


def add_columns(learner: "AutoencoderLearner", n_more: int) -> None:
    resize.insert_inputs(learner.trainer.network, learner.coder.n_columns, n_more)
    _widen_coder(learner.coder, learner.settings.scaling, n_more)
    widen_pool(learner.replay.recent, n_more)
    widen_pool(learner.replay.diverse, n_more)
    if isinstance(learner.policy, MergeIncrementPolicy):
        widen_pool(learner.policy.hard, n_more)
    learner.lookout.add_columns(n_more)


def widen_pool(pool: Pool, n_more: int) -> None:
    pool.rows = with_blank_columns(pool.rows, n_more, pool.backend.xp)


def _widen_coder(coder: Coder, scaling: str, n_more: int) -> None:
    """Each array that has a value a column goes on as that of a new coder starts."""
    backend, xp, scaler = coder.backend, coder.backend.xp, coder.scaler
    fresh = new_scaler(backend, scaling, n_more)
    for name in scaler.on_device:
        old = getattr(scaler, name)
        if name != "first_rows":
            setattr(scaler, name, xp.concatenate([old, getattr(fresh, name)]))
        elif old is not None:
            setattr(scaler, name, with_blank_columns(old, n_more, xp))
    coder.layout = coder.layout.replaced(
        **{
            name: np.concatenate([getattr(coder.layout, name), more])
            for name, more in vars(Layout(backend, n_more)).items()
            if not name.startswith("_") and getattr(more, "shape", None) == (n_more,)
        }
    )
