"""Giving a model its late labels by id, as a service would."""

import sys
from typing import Any

from .._estimators.stream import StreamEstimator
from ..temporal import LateLabels
from ._batch import Batch


class ById:
    """Gives a model its labels through ``LateLabels``.

    One of this library's estimators gets a wrapper that the result does not show. A ``LateLabels``
    that the user passed is used as it is.
    """

    def __init__(self, model: Any) -> None:
        self.is_users = isinstance(model, LateLabels)
        self.wrapper = model if self.is_users else LateLabels(model, max_pending=sys.maxsize)
        if not self.is_users:
            self.wrapper._keep(model)  # train the model itself, and not a copy
        self.wraps_ours = isinstance(self.wrapper.estimator, StreamEstimator)
        # The user's wrapper may already have pending rows, whose ids must differ from ours.
        self._prefix = f"prequential {vars(self.wrapper).get('n_observed_', 0)} "

    @staticmethod
    def suits(model: Any) -> bool:
        return isinstance(model, StreamEstimator | LateLabels)

    def observe(self, batch: Batch) -> None:
        """Observe the rows. Unlabelled ones matter only to a user's wrapper, which may time out."""
        if rows := batch if self.is_users else batch.where(labeled=True):
            self.wrapper.observe(rows.X, self._ids(rows))

    def label(self, lesson: Batch, y: Any, **options: Any) -> None:
        self.wrapper.label(self._ids(lesson), y, **options)

    def _ids(self, batch: Batch) -> list[str]:
        assert batch.numbers is not None
        return [f"{self._prefix}{number}" for number in batch.numbers.tolist()]
