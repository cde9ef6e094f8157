"""A regressor for many time series."""

from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin, clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.metrics import r2_score
from sklearn.utils import Tags

from .._data.labels import read_present_targets
from .._data.reading import read_weights, require_one_a_row
from .._estimators.intervals import IntervalMixin, read_levels
from .._estimators.parameters import BOOLEAN, check_parameters
from .._estimators.regressor import RADAERegressor
from .._kernels import HOST
from .._rules import Rule, integer
from ._durations import read_duration
from ._meta import MetaEstimator
from ._model import FixedParameters, ForecastModel
from ._panel import Panel, read_panel

_NAME = Rule("a column's name", lambda value: isinstance(value, str))
_RULES = {
    "estimator": Rule(
        "None or a regressor that has partial_fit",
        lambda value: value is None or (hasattr(value, "partial_fit") and _is_regressor(value)),
    ),
    "by": Rule(
        "None, a column's name or a list of names",
        lambda value: (
            value is None
            or isinstance(value, str)
            or (isinstance(value, list | tuple) and all(map(_NAME.allows, value)))
        ),
    ),
    "time": _NAME,
    "max_series": integer(1),
}


def _is_regressor(value: Any) -> bool:
    return not isinstance(value, type) and not is_classifier(value)


class Forecaster(IntervalMixin, RegressorMixin, MetaEstimator):
    """Forecast many time series with one regressor, with no lags to write.

    Each row is one series at one time. The forecaster keeps a bounded past for each series, finds
    its seasons from the dates, and gives the regressor that past as columns, in the series' own
    scale. A row's columns come only from targets that are at least ``horizon`` older than the row,
    so a whole history may be passed in one call. See :doc:`/forecasting`.

    Parameters
    ----------
    estimator : regressor, default=None
        It needs ``partial_fit``, and is cloned. It gets the columns of ``X`` other than ``by``
        and ``time``, and then those made from the past. None is a
        :class:`~skdeepstream.RADAERegressor` with ``random_state=0``.
    by : str or list of str, default=None
        The columns that identify a series. None means that there is only one series.
    time : str
        The column of dates or times.
    horizon : str or timedelta
        How far ahead rows are predicted, such as ``"15min"``, ``"24h"``, ``"7D"``, ``"4W"``, or
        ``"3mo"`` for calendar months.
    max_series : int, default=100_000
        Past this many series, those that have been silent for longest are forgotten.

    Attributes
    ----------
    estimator_ : regressor
        The clone that learns. Its target is a row's distance from a baseline forecast.
    n_series_ : int
        The number of series whose past is kept.
    n_series_dropped_ : int
        How many times a series was forgotten because of ``max_series``.
    n_samples_seen_ : int
        The number of rows learned.
    n_features_in_ : int
        The number of columns in the first call.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names.

    References
    ----------
    J. M. Bates and C. W. J. Granger, "The Combination of Forecasts", 1969.

    Examples
    --------
    >>> from datetime import date, timedelta
    >>> from skdeepstream.temporal import Forecaster
    >>> days = [date(2024, 1, 1) + timedelta(n) for n in range(147)]
    >>> rows = [{"shop": "kiosk", "day": day} for day in days]
    >>> sales = [30 if day.weekday() == 5 else 10 for day in days]
    >>> model = Forecaster(by="shop", time="day", horizon="7D").fit(rows[:140], sales[:140])
    >>> model.predict(rows[140:]).round()
    array([10., 10., 10., 10., 10., 30., 10.])
    """

    _fitted_attributes = ("_model",)
    _model: ForecastModel

    def __init__(
        self,
        estimator: Any = None,
        *,
        by: str | list[str] | None = None,
        time: str,
        horizon: Any,
        max_series: int = 100_000,
    ) -> None:
        self.estimator = estimator
        self.by = by
        self.time = time
        self.horizon = horizon
        self.max_series = max_series

    def fit(self, X: Any, y: Any) -> Self:
        """Forget everything, then learn the rows as :meth:`partial_fit` does.

        Parameters
        ----------
        X : {data frame, dict, list of dicts} of shape (n_samples, n_features)
            One row for each series and time, in any order.
        y : array-like of shape (n_samples,)
            Their targets, in any units. A row whose target is NaN is a gap.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        if not self._learn(None, X, y):
            raise ValueError("X has no row with a target, so there is nothing to fit.")
        return self

    def partial_fit(self, X: Any, y: Any) -> Self:
        """Learn more rows: one, or years of them. A refused call changes nothing.

        Parameters
        ----------
        X : {data frame, dict, list of dicts} of shape (n_samples, n_features)
            One row for each series and time, in any order. One that has been learned is refused.
        y : array-like of shape (n_samples,)
            Their targets, in any units. A row whose target is NaN is a gap.

        Returns
        -------
        self : object
            The updated estimator.
        """
        self._learn(self.__dict__.get("_model"), X, y)
        return self

    def _learn(self, model: ForecastModel | None, X: Any, y: Any) -> bool:
        """Says whether any row had a target."""
        self._refuse_if_snapshot()
        fixed = self._fixed_parameters()
        if model is not None:
            self._refuse_changes(model.fixed, fixed)
        panel = read_panel(X, fixed.by, fixed.time, [] if model is None else model.names)
        if y is None:
            raise ValueError("Forecaster requires y to be passed, but the target y is None.")
        targets, has_target = read_present_targets(y)
        require_one_a_row(has_target, panel.times)
        if not len(targets):
            return False
        if model is None:
            default = self.estimator is None
            regressor = RADAERegressor(random_state=0) if default else clone(self.estimator)
            model = ForecastModel(regressor, fixed, panel)
        model.learn(panel, np.flatnonzero(has_target), targets, self.max_series)
        self._model, self._copied_from = model, self.estimator
        return True

    def _fixed_parameters(self) -> FixedParameters:
        check_parameters(type(self).__name__, vars(self), _RULES)
        by = [self.by] if isinstance(self.by, str) else list(self.by or ())
        if len({*by, self.time}) <= len(by):
            raise ValueError(
                f"by={self.by!r} and time={self.time!r} name a column twice. List in `by` only "
                "the columns that identify a series, each once."
            )
        return FixedParameters(by, self.time, read_duration(self.horizon, "horizon"))

    def _refuse_changes(self, old: FixedParameters, new: FixedParameters) -> None:
        for name in old._fields:
            if getattr(old, name) != getattr(new, name):
                self._refuse_change(name)
        if self.estimator is not self._copied_from:
            self._refuse_change("estimator")

    def _fitted_model(self) -> ForecastModel:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(
                f"This {type(self).__name__} instance is not fitted yet. "
                "Call 'fit' or 'partial_fit' before using it."
            )
        return self._model

    def _read(self, X: Any) -> Panel:
        model = self._fitted_model()
        return read_panel(X, model.fixed.by, model.fixed.time, model.names)

    def predict(self, X: Any) -> np.ndarray:
        """Predict the mean of each row's target, so that forecasts add up to totals.

        Parameters
        ----------
        X : {data frame, dict, list of dicts} of shape (n_samples, n_features)
            The series and times to forecast, with their other columns.

        Returns
        -------
        y : ndarray of shape (n_samples,)
            While no target has been negative, no forecast is.
        """
        return self._fitted_model().means(self._read(X))

    def predict_quantiles(self, X: Any, quantiles: Any) -> np.ndarray:
        """Predict quantiles of each row's target, calibrated on the errors of recent forecasts.

        They never cross, and lie further apart for a row that is further ahead than ``horizon``.

        Parameters
        ----------
        X : {data frame, dict, list of dicts} of shape (n_samples, n_features)
            The series and times to forecast, with their other columns.
        quantiles : array-like of shape (n_quantiles,)
            The levels, each above 0 and below 1. The median's is 0.5.

        Returns
        -------
        y : ndarray of shape (n_samples, n_quantiles)
            Until an error has been measured, all but the median are extreme, and may be infinite.
        """
        return self._fitted_model().quantiles(self._read(X), read_levels(quantiles))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Give the coefficient of determination, R², of the rows that have a target.

        Parameters
        ----------
        X : {data frame, dict, list of dicts} of shape (n_samples, n_features)
            The series and times to forecast, with their other columns.
        y : array-like of shape (n_samples,)
            Their true targets. A row whose target is NaN is left out.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each row counts.

        Returns
        -------
        score : float
            1 for exact forecasts, and 0 for ones no better than the mean.
        """
        predicted, (targets, has_target) = self.predict(X), read_present_targets(y)
        require_one_a_row(has_target, predicted)
        if (weights := read_weights(sample_weight, len(predicted), HOST)) is not None:
            weights = weights[has_target]
        return float(r2_score(targets, predicted[has_target], sample_weight=weights))

    def snapshot(self, keep_rows: bool = True) -> Self:
        """Make a copy that only predicts, for other threads to read while this one learns.

        Parameters
        ----------
        keep_rows : bool, default=True
            Passed to the regressor's ``snapshot``. Either way the copy holds each series' ids and
            recent targets, without which it could not forecast.

        Returns
        -------
        snapshot : Forecaster
            It never changes, and refuses to learn.
        """
        check_parameters("snapshot", {"keep_rows": keep_rows}, {"keep_rows": BOOLEAN})
        return self._snapshot_with(_model=self._fitted_model().snapshot(keep_rows))

    @property
    def estimator_(self) -> Any:
        """The clone of ``estimator`` that learns."""
        return self._fitted_model().regressor

    @property
    def n_series_(self) -> int:
        """The number of series whose past is kept."""
        return len(self._fitted_model().history)

    @property
    def n_series_dropped_(self) -> int:
        """How many times a series was forgotten because of ``max_series``."""
        return self._fitted_model().n_dropped

    @property
    def n_samples_seen_(self) -> int:
        """The number of rows learned."""
        return self._fitted_model().n_rows

    @property
    def n_features_in_(self) -> int:
        """The number of columns in the first call."""
        return len(self._fitted_model().names)

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The names of the columns in the first call."""
        return np.array(self._fitted_model().names, object)

    def __sklearn_is_fitted__(self) -> bool:
        return "_model" in self.__dict__

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.dict = True
        tags.input_tags.two_d_array = False  # the columns need names
        return tags

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        if "_model" in state:
            state["_model"] = self._model.exported()
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "_model" in state:
            self._model = ForecastModel.restored(state["_model"])
