"""A row's known past as a baseline forecast, a scale, and columns for the regressor.

Simple rules each forecast the row: a moving mean, the mean at this point of earlier seasons, or a
moving mean plus the change that followed in those. The baseline weighs the rules by their recent
errors in the row's own series (Bates and Granger, 1969). The scale is the baseline's recent error.
The columns are measured from the baseline in scales, so all series look alike to the regressor.
"""

from typing import NamedTuple

import numpy as np

from ._durations import (
    DAY,
    HOUR,
    MINUTE,
    WEEK,
    YEAR,
    Duration,
    at_local_times,
    local_times,
    month_of,
    month_start,
)
from ._past import ERROR, TARGET, TIME, WINDOW, Known, Pasts

_FARTHEST = 30.0  # scales from the baseline, at which a column is clipped
# A series' two seasons, by its step: under 5 minutes, under a day, under a week, or longer.
_STEPS = np.array([4.5 * MINUTE, 0.9 * DAY, 6 * DAY])
_SEASONS = np.array([[HOUR, DAY], [DAY, WEEK], [WEEK, 52 * WEEK], [YEAR, np.inf]])
_N_SEASONS_BACK = 5
_MEAN_ROWS = 24
# Weights of the latest values, newest first, for three means: the last value, a fast and a slow.
_MEANS = np.array([0.0, 0.6, 0.9]) ** np.arange(_MEAN_ROWS)[:, None]
_MEAN_TOTALS = _MEANS.cumsum(axis=0)
_SLOWLY, _QUICKLY = 0.95 ** np.arange(WINDOW), 0.7 ** np.arange(WINDOW)
_SHARPNESS = 6  # a rule that errs a tenth more than another gets about half its weight
_LEAST_SCALE = 0.002  # as a share of the level, for a series that has been forecast exactly

LAG_NAMES = (
    *(f"past_{n}" for n in (1, 2, 3)),
    *(f"past_mean_{pace}" for pace in ("fast", "slow", "long")),
    *(
        f"past_season_{n}_{name}"
        for n in (1, 2)
        for name in ("on_last", "on_fast", "on_slow", "mean", "latest_change", "value", "error")
    ),
    *("past_error_last", "past_error_mean", "past_error_size", "past_error_year_ago"),
    *("past_baseline", "past_nonzero_share", "past_log_count", "past_log_level", "past_log_lead"),
    *("time_hour", "time_weekday", "time_day_of_year"),
)


class Description(NamedTuple):
    baseline: np.ndarray  # NaN for a row with no known past
    scale: np.ndarray  # 0 where its recent targets are all zero, or there are none
    longest_gap: np.ndarray  # in seconds, between its series' recent rows
    step: np.ndarray  # the usual seconds between its series' rows
    lead: np.ndarray  # the seconds since its latest known target
    n_known: np.ndarray
    lags: np.ndarray  # (rows, len(LAG_NAMES))


class ForecastRules:
    """The simple forecasts of rows that each have a known past. They use only targets."""

    def __init__(self, pasts: Pasts, known: Known, times: np.ndarray, clock: str | None) -> None:
        self.pasts, self.known, self.times, self.clock = pasts, known, times, clock
        self.first, self.last = known.first[:, None], known.last[:, None]
        self.recent_times, self.recent = self._window(TIME), self._window(TARGET)
        self.lead = times - self.recent_times[:, 0]
        self.gaps = np.sort(-np.diff(self.recent_times))
        self.n_gaps = np.count_nonzero(self.gaps == self.gaps, axis=1)
        # The lower quartile is moved neither by missing rows nor by one stray time.
        self.step = np.where(self.n_gaps, _pick(self.gaps, self.n_gaps // 4), self.lead)
        self.means, self.size = self._means(self.last)
        seasons = _SEASONS[_STEPS.searchsorted(self.step)]
        self.seasonal = [self._seasonal(season[:, None]) for season in seasons.T]
        self.long_mean = _mean(self.recent, np.ones(WINDOW))
        forecasts = [np.column_stack([self.means[:, 0, 1:], self.long_mean])]
        for columns, _ in self.seasonal:  # a season that is not yet known repeats earlier rules
            forecasts.append(np.where(np.isnan(columns[:, 1:4]), forecasts[-1], columns[:, 1:4]))
        self.forecasts = np.hstack(forecasts)

    def _at(self, places: np.ndarray, column: int) -> np.ndarray:
        """NaN for a place before the known past."""
        values = self.pasts.records[:, column][np.maximum(places, self.first)]
        return np.where(places >= self.first, values, np.nan)

    def _window(self, column: int) -> np.ndarray:
        return self._at(self.last - np.arange(WINDOW), column)

    def _means(self, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The three moving means up to each place, and the slow one of the absolute values."""
        window, first = places[..., None] - np.arange(_MEAN_ROWS), self.first[..., None]
        values = self.pasts.records[:, TARGET][np.maximum(window, first)] * (window >= first)
        totals = _MEAN_TOTALS[np.clip(places - self.first, 0, _MEAN_ROWS - 1)]
        totals[places < self.first] = np.nan
        return values @ _MEANS / totals, np.abs(values) @ _MEANS[:, -1] / totals[..., -1]

    def _earlier(self, times: np.ndarray, seconds: np.ndarray) -> np.ndarray:
        """By the local clock, so that 8:00 is compared with 8:00 across a change to summer time."""
        local = local_times(times, self.clock)[:, None]
        return at_local_times(local - seconds, local - times[:, None], self.clock)

    def _nearest(self, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each time, the known record within half a step of it, or -1 if there is none. Also
        the latest record that is at most half a step after it."""
        slack = self.step[:, None] / 2
        places = self.pasts.latest(times + slack, self.first, self.last)
        return np.where(self._at(places, TIME) > times - slack, places, -1), places

    def _seasonal(self, season: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Six forecasts, in the order of ``LAG_NAMES``, and the row's place a season ago.

        Three add the usual change to a moving mean, and one is the seasons' own mean, which a
        recent holiday cannot disturb. The last two rest on the latest known season alone.
        """
        if np.isinf(season).all():
            return np.full((len(season), 6), np.nan), np.full(season.shape, -1)
        season = np.minimum(season, 1000 * YEAR)  # so long that none is found
        slack = self.step[:, None] / 2
        n_back = np.maximum(np.ceil((self.lead[:, None] - slack) / season), 1)
        back = season * (n_back + np.arange(_N_SEASONS_BACK))
        # In each earlier season, the counterparts of the row and of its latest known target.
        times = [self._earlier(each, back) for each in (self.times, self.recent_times[:, 0])]
        exact, latest = self._nearest(np.hstack(times))
        places, origins = exact[:, :_N_SEASONS_BACK], latest[:, _N_SEASONS_BACK:]
        means, sizes = self._means(origins)
        values = self._at(places, TARGET)
        growth = np.clip(np.where(sizes > 0, self.size / sizes, 1), 0.5, 2)
        forecasts = self.means + (values[..., None] - means) * growth[..., None]
        forecasts = np.dstack([forecasts, values])
        columns = [_trimmed_mean(forecasts), forecasts[:, 0, 1], values[:, 0]]
        return np.column_stack(columns), places[:, :1]

    def baseline(self) -> np.ndarray:
        """The rules' weighted mean. Their errors on the known past must have been stored."""
        errors = _mean(np.abs(self.pasts.recent_rule_errors(self.known)).swapaxes(1, 2), _SLOWLY)
        weights = np.nan_to_num((errors.min(axis=1, keepdims=True) / errors) ** _SHARPNESS, nan=1)
        return (weights * self.forecasts).sum(axis=1) / weights.sum(axis=1)

    def description(self, baseline: np.ndarray) -> Description:
        """The baseline's errors on the known past must have been stored."""
        errors, n_known = self._window(ERROR), self.known.last - self.known.first + 1
        level = _mean(np.abs(self.recent), _SLOWLY)
        nonzero = _mean(np.sign(np.abs(self.recent)), _SLOWLY)
        # Until a few errors are known, the level stands in for them.
        n_errors = np.count_nonzero(errors == errors, axis=1)
        scale = np.nan_to_num(_mean(np.abs(errors), _SLOWLY))
        scale += level * (_LEAST_SCALE + 1 / (1 + n_errors) ** 2)
        # In a series of mostly zeros, the root brings the mean error near the standard deviation.
        scale = np.where(level > 0, scale / np.sqrt(nonzero), 0)

        wall = local_times(self.times, self.clock)
        year_ago, _ = self._nearest(Duration(months=12).before(self.times, self.clock)[:, None])
        centre = baseline[:, None]
        amounts = [self.recent[:, :3] - centre, self.means[:, 0, 1:] - centre]
        amounts.append(self.long_mean - baseline)
        for columns, place in self.seasonal:
            amounts += [columns - centre, self._at(place, ERROR)]
        amounts += [errors[:, 0], _mean(errors, _QUICKLY), _mean(np.abs(errors), _QUICKLY)]
        amounts += [self._at(year_ago, ERROR), baseline]
        lags = [
            np.clip(
                np.nan_to_num(np.column_stack(amounts) / scale[:, None]), -_FARTHEST, _FARTHEST
            ),
            nonzero,
            np.log(np.minimum(n_known, WINDOW)),
            np.log(level),
            np.log(self.lead / self.step),
            wall % DAY / HOUR,
            (wall // DAY + 3) % 7,  # 1970 began on a Thursday
            (wall - month_start(month_of(wall) // 12 * 12)) // DAY,
        ]
        longest_gap = np.where(self.n_gaps, _pick(self.gaps, self.n_gaps - 1), self.step)
        return Description(
            baseline, scale, longest_gap, self.step, self.lead, n_known, np.column_stack(lags)
        )


def _pick(rows: np.ndarray, places: np.ndarray) -> np.ndarray:
    return rows[np.arange(len(rows)), places]


def _mean(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The weighted mean of the known values along the last axis; NaN if there are none."""
    is_known = values == values
    return np.where(is_known, values, 0) @ weights / (is_known @ weights)


def _trimmed_mean(values: np.ndarray) -> np.ndarray:
    """Along axis 1. Of three or more values, the extremes are left out: they may be holidays."""
    n_known = np.count_nonzero(values == values, axis=1, keepdims=True)
    ranks, n_trimmed = np.arange(values.shape[1])[:, None], n_known > 2
    is_kept = (ranks >= n_trimmed) & (ranks < n_known - n_trimmed)
    return np.where(is_kept, np.sort(values, axis=1), 0).sum(axis=1) / is_kept.sum(axis=1)
