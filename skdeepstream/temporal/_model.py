"""What a ``Forecaster`` has learned.

A new row is described by its series' past, and forecast so that its error can be measured. It then
waits in the shuffle buffer, and at last is taught to the regressor.
"""

import copy
from typing import Any, NamedTuple, Self

import numpy as np

from .._state.rollback import rolled_back_on_failure
from ._calibration import (
    at_positions,
    extended,
    knots_of,
    mean_error,
    positions_among,
    recent_values,
    sample_quantiles,
    squashed,
    unsquashed,
)
from ._columns import as_table, exported_columns, is_present, restored_columns, take
from ._durations import Duration
from ._history import describe, describe_and_add, drop_longest_silent
from ._lags import Description
from ._panel import Key, Panel, row_label
from ._past import Past
from ._shuffling import TrainingRows, release, waits

_PIECE_ROWS, _FIRST_PIECE_ROWS = 2000, 50  # rows that are forecast together, then taught
_PROVEN_VALUES = 100  # once it has so many of a column's values, the regressor knows their kind
_LARGEST_TARGET = 1e300


class FixedParameters(NamedTuple):
    """The parameters that cannot change in mid-stream."""

    by: list[str]
    time: str
    horizon: Duration


class ForecastModel:
    """The regressor learns ``(target - baseline) / scale``.

    A row with no scale is *cold*: its series is new, or has lately been all zeros. It is forecast
    by the targets of recent rows that were cold for the same reason.

    Only ``history`` and the regressor change in place. The other attributes are replaced, which
    makes rollbacks and snapshots cheap.
    """

    def __init__(self, regressor: Any, fixed: FixedParameters, first: Panel) -> None:
        self.regressor, self.fixed = regressor, fixed
        self.names, self.categorical, self.clock = first.names, first.categorical, first.clock
        self.history: dict[Key, Past] = {}
        self.waiting: list[TrainingRows] = []
        self.positions = self.outcomes = np.zeros((0, 3))  # samples, as ``extended`` makes them
        self.cold_targets = [np.zeros((0, 3)), np.zeros((0, 3))]  # of new series; after zeros
        self.n_values_taught: dict[str, int] = {}
        self.n_rows = self.n_warm = self.n_taught = self.n_dropped = 0
        self.lowest = 0.0  # the lowest forecast: 0 until a target has been negative

    def learn(self, panel: Panel, rows: np.ndarray, targets: np.ndarray, max_series: int) -> None:
        """Learn these ``rows`` of the panel and their ``targets``, or raise and change nothing."""
        order = panel.times[rows].argsort(kind="stable")
        rows, targets = rows[order], np.clip(targets[order], -_LARGEST_TARGET, _LARGEST_TARGET)
        times, (by, time, horizon) = panel.times[rows], self.fixed
        description, pasts = describe_and_add(
            self.history,
            [panel.keys[row] for row in rows.tolist()],
            times,
            targets,
            horizon,
            self.clock,
            lambda row: row_label(panel, rows[row], by, time),
        )
        warm = np.flatnonzero(description.scale)
        with np.errstate(over="ignore"):
            scaled = (targets - description.baseline)[warm] / description.scale[warm]
        batch = TrainingRows(
            take(panel.covariates, rows[warm]),
            description.lags[warm],
            squashed(scaled),
            times[warm] + waits(description, warm, self.n_warm),
        )
        # The bands are calibrated for the usual lead, so longer leads' errors are scaled to it.
        outcomes = squashed(scaled / self._widening(description)[warm])
        with rolled_back_on_failure(self):
            self._learn_in_pieces(batch, times[warm], outcomes, panel.library)
        self.cold_targets = [
            extended(sample, times[cold], targets[cold])
            for sample, cold in zip(self.cold_targets, _cold(description), strict=True)
        ]
        self.n_rows += len(rows)
        self.lowest = -np.inf if targets.min() < 0 else self.lowest
        self.history.update(pasts)
        self.n_dropped += drop_longest_silent(self.history, max_series)

    def _learn_in_pieces(
        self, batch: TrainingRows, times: np.ndarray, outcomes: np.ndarray, library: str | None
    ) -> None:
        start = 0
        while start < len(times):
            stop = start + min(max(self.n_warm // 8, _FIRST_PIECE_ROWS), _PIECE_ROWS)
            if not start and (stop < len(times) or not self.n_taught):
                # A later piece may yet be refused, and a regressor cannot unlearn.
                self.regressor = copy.deepcopy(self.regressor)
            piece = slice(start, stop)
            self._learn_piece(batch.take(piece), times[piece], outcomes[piece], library)
            start = stop

    def _learn_piece(
        self, new: TrainingRows, times: np.ndarray, outcomes: np.ndarray, library: str | None
    ) -> None:
        """Forecasting the rows also checks them, so that none is refused after it has waited."""
        if self.n_taught:
            knots = knots_of(
                self.regressor, as_table(new.covariates, new.lags, library, self.categorical)
            )
            self.positions = extended(self.positions, times, positions_among(knots, outcomes))
            self.outcomes = extended(self.outcomes, times, outcomes)
        self.n_warm += len(times)
        # The regressor cannot check a column that it hardly knows, so a row with a value in one is
        # taught at once.
        counts = dict(self.n_values_taught)
        is_urgent = np.full(len(times), self.n_taught < _PROVEN_VALUES)
        for name, column in new.covariates.items():
            if (n_values := counts.get(name, 0)) < _PROVEN_VALUES:
                present = is_present(column)
                is_urgent |= present
                counts[name] = n_values + int(present.sum())
        new = new._replace(due=np.where(is_urgent, -np.inf, new.due))
        due, self.waiting = release([*self.waiting, new], times[-1])
        if due is not None:
            self.regressor.partial_fit(
                as_table(due.covariates, due.lags, library, self.categorical), due.targets
            )
            self.n_taught += len(due.targets)
        self.n_values_taught = counts

    def _widening(self, description: Description) -> np.ndarray:
        """The factor on each row's error. It is 1 up to the longest lead that is usual in the row's
        series, and then grows as the square root of the lead, as in a random walk."""
        horizon = self.fixed.horizon.longest_seconds
        usual = np.maximum(horizon - description.step, 0) + description.longest_gap
        return np.sqrt(np.maximum(description.lead / usual, 1))

    def _describe(self, panel: Panel) -> tuple[Description, np.ndarray, Any]:
        """The description, the rows that are not cold, and their table if it can be forecast."""
        description = describe(
            self.history, panel.keys, panel.times, self.fixed.horizon, self.clock
        )
        warm = np.flatnonzero(description.scale)
        if not (self.n_taught and len(warm)):
            return description, warm, None
        covariates, lags = take(panel.covariates, warm), description.lags[warm]
        return description, warm, as_table(covariates, lags, panel.library, self.categorical)

    def means(self, panel: Panel) -> np.ndarray:
        description, warm, table = self._describe(panel)
        means = description.baseline
        if table is not None:
            errors = np.ravel(self.regressor.predict(table))
            if len(self.positions):
                knots = knots_of(self.regressor, table)
                errors = mean_error(errors, knots, self.positions, self.outcomes)
            means[warm] += description.scale[warm] * errors
        for sample, cold in zip(self.cold_targets, _cold(description), strict=True):
            means[cold] = recent_values(sample).mean() if len(sample) else 0.0
        return np.maximum(means, self.lowest)

    def quantiles(self, panel: Panel, levels: np.ndarray) -> np.ndarray:
        description, warm, table = self._describe(panel)
        if table is None or not len(self.positions):
            scaled = np.tile(sample_quantiles(self.positions[:0], levels), (len(warm), 1))
        else:
            positions = sample_quantiles(self.positions, np.append(levels, 0.5))
            values = unsquashed(at_positions(knots_of(self.regressor, table), positions))
            median = values[:, -1:]
            scaled = median + (values[:, :-1] - median) * self._widening(description)[warm, None]
        quantiles = np.empty((len(panel.times), len(levels)))
        quantiles[warm] = description.baseline[warm, None] + description.scale[warm, None] * scaled
        for sample, cold in zip(self.cold_targets, _cold(description), strict=True):
            quantiles[cold] = sample_quantiles(sample, levels)
        return np.maximum(quantiles, self.lowest)

    def snapshot(self, keep_rows: bool) -> Self:
        frozen = copy.copy(self)
        frozen.history, frozen.waiting = dict(self.history), []
        if self.n_taught and hasattr(self.regressor, "snapshot"):
            frozen.regressor = self.regressor.snapshot(keep_rows=keep_rows)
        else:
            frozen.regressor = copy.deepcopy(self.regressor)
        return frozen

    def exported(self) -> dict[str, Any]:
        """As the regressor, builtins and arrays. The keys are part of the saved format."""
        by, time, horizon = self.fixed
        pasts = list(self.history.values())
        return vars(self) | {
            "fixed": [by, time, *horizon],
            "history": {
                "keys": list(map(list, self.history)),
                "lengths": np.array([list(map(len, past)) for past in pasts]),
                "arrays": [np.concatenate(arrays) for arrays in zip(*pasts, strict=True)],
            },
            "waiting": [[exported_columns(own), *arrays] for own, *arrays in self.waiting],
        }

    @classmethod
    def restored(cls, state: dict[str, Any]) -> Self:
        model, history = object.__new__(cls), state["history"]
        by, time, *horizon = state["fixed"]
        # Copies, since a view would keep every series' rows in memory for as long as its own.
        records, errors = (
            map(np.array, np.split(array, lengths.cumsum()[:-1]))
            for array, lengths in zip(history["arrays"], history["lengths"].T, strict=True)
        )
        vars(model).update(
            state,
            fixed=FixedParameters(by, time, Duration(*horizon)),
            history=dict(zip(map(tuple, history["keys"]), map(Past, records, errors), strict=True)),
            waiting=[
                TrainingRows(restored_columns(own), *arrays) for own, *arrays in state["waiting"]
            ],
        )
        return model


def _cold(description: Description) -> tuple[np.ndarray, np.ndarray]:
    """Which rows have no known past, and which have one of zeros."""
    is_new = description.n_known == 0
    return is_new, ~is_new & (description.scale == 0)
