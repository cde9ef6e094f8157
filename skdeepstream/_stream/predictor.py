"""The half of the loop that only reads: each expert's opinion, stacked and calibrated."""

from abc import ABC
from typing import Any

import numpy as np

from .._data.rows import Rows
from .._nn.heads import Head
from .._stacking.conformal import Conformal
from .._stacking.stacker import Stacker
from .._stacking.window import Window
from .._state.parts import Part
from . import imputation
from .examples import Forecast
from .learner import Learner

_MOST_REMEMBERED = 2**17  # values, of the rows whose forecast is kept until they are learned


class Predictor(Part, ABC):
    """What ``StreamModel`` needs to answer."""

    learner: Learner
    head: Head
    window: Window | None
    stacker: Stacker | None
    conformal: list[Conformal]
    settings: Any
    n_waiting: int
    _latest: tuple[Any, Any] = None, None  # see ``_remembered``

    def forecast(self, rows: Rows) -> Forecast:
        """Changes nothing."""
        return self._forecast(rows)[0]

    def _forecast(self, rows: Rows) -> tuple[Forecast, np.ndarray | None]:
        """Also the rows' outline, if there is a window to put it in."""
        head, window, stacker = self.head, self.window, self.stacker
        outputs, base, encodings = self.learner.opinions(rows)
        if window is None or stacker is None:
            answers = head.answers(scores := head.scores(base))
            stacked, outline = (answers, answers, scores, scores[:, None]), None
        else:
            outline = self.learner.outline(rows.values)
            stacked = head.stack(base, outputs, window.vote(outline), stacker.trust)
        return Forecast(*stacked, head.quantiles(base), encodings), outline

    def _remembered(self, rows: Rows) -> tuple[Forecast, np.ndarray | None]:
        """``_forecast``, which is made only once for rows that are predicted and then learned."""
        values, words = rows.values, rows.words
        if values.size > _MOST_REMEMBERED or len(values) > self.settings.chunk_size:
            return self._forecast(rows)
        key = (
            self.n_waiting,
            values.shape,
            values.tobytes(),
            words and [array.tobytes() for array in words.arrays],
        )
        known, found = self._latest  # read once: other threads may be predicting too
        if key != known:
            self._latest = key, (found := self._forecast(rows))
        return found

    def answers(self, rows: Rows) -> np.ndarray:
        answers = self._remembered(rows)[0].answers.copy()
        if imputed := imputation.filled_in(rows, self.window):
            places, copies = imputed
            answers[places] = imputation.pooled_answers(self.forecast(copies).answers, len(places))
        return answers

    def quantiles(self, rows: Rows, levels: np.ndarray) -> np.ndarray:
        """Of shape (rows, targets, levels)."""
        scores = self._quantile_scores(self._remembered(rows)[0], levels)
        if imputed := imputation.filled_in(rows, self.window):
            places, forecast = imputed[0], self.forecast(imputed[1])
            each = self._quantile_scores(forecast, levels)
            scores[places] = imputation.pooled_quantiles(each, forecast.scores, levels, len(places))
        return self.head.answers(scores.swapaxes(1, 2)).swapaxes(1, 2)

    def _quantile_scores(self, forecast: Forecast, levels: np.ndarray) -> np.ndarray:
        pairs = zip(self.conformal, forecast.quantiles.swapaxes(0, 1), strict=True)
        offsets = np.stack([each.quantiles(own, levels) for each, own in pairs], axis=1)
        return forecast.scores[..., None] + offsets
