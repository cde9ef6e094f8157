"""Giving a model its late labels by id, as a service would."""

import sys
from typing import Any

from .._estimators.stream import StreamEstimator
from ..temporal import LateLabels
from ._batch import Batch


class ById:
    """One of our estimators, in a ``LateLabels`` that the result does not show; or the user's own
    ``LateLabels``."""

    def __init__(self, model: Any) -> None:
        self.is_users = isinstance(model, LateLabels)
        self.wrapper = model if self.is_users else LateLabels(model, max_pending=sys.maxsize)
        if not self.is_users:
            self.wrapper._keep(model)  # itself, and not a copy
        self.wraps_ours = isinstance(self.wrapper.estimator, StreamEstimator)
        # The user's may come with pending rows, whose ids must differ from this run's.
        self._prefix = f"prequential {vars(self.wrapper).get('n_observed_', 0)} "

    @staticmethod
    def suits(model: Any) -> bool:
        return isinstance(model, StreamEstimator | LateLabels)

    def observe(self, batch: Batch) -> None:
        """Only the user's can have a timeout, and so a use for rows whose label never comes."""
        if rows := batch if self.is_users else batch.where(labeled=True):
            self.wrapper.observe(rows.X, self._ids(rows))

    def label(self, lesson: Batch, y: Any, **options: Any) -> None:
        self.wrapper.label(self._ids(lesson), y, **options)

    def _ids(self, batch: Batch) -> list[str]:
        assert batch.numbers is not None
        return [f"{self._prefix}{number}" for number in batch.numbers.tolist()]
