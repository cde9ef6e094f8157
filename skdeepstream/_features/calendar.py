"""A time's place in the day, the week and the year."""

import numpy as np

_HOUR, _DAY = 3600, 86_400
_YEAR = 365.2425 * _DAY
_PERIODS = np.array([_DAY, _DAY / 2, _DAY / 3, 7 * _DAY, 3.5 * _DAY, _YEAR])
_FREQUENCIES = np.tile(2 * np.pi / _PERIODS, 2)
_PHASES = np.repeat([0, np.pi / 2], len(_PERIODS))
N_WAVES = len(_FREQUENCIES)
# The hour of the day, the day of the week, the hour of the week, and the date itself.
_UNITS, _CYCLES = np.array([_HOUR, _DAY, _HOUR, _DAY]), np.array([24, 7, 168, 2**30])
_LABELS = np.arange(1, len(_UNITS) + 1) * 2.0**32
PARTS = np.array([_UNITS, _CYCLES, _LABELS])  # as ``cell_keys`` takes them
N_PARTS = len(_UNITS)


def waves(seconds: np.ndarray) -> np.ndarray:
    """For (rows, columns), the sines and cosines of each column in turn; 0 where it is missing."""
    values = np.sin(seconds[..., None] * _FREQUENCIES + _PHASES).astype(np.float32)
    values[values != values] = 0
    return values.reshape(len(seconds), -1)


def part(seconds: np.ndarray, which: np.ndarray) -> np.ndarray:
    """A part of each time, as a whole number that no other part gives; NaN where it is missing."""
    return np.floor(seconds / _UNITS[which]) % _CYCLES[which] + _LABELS[which]


def parts(seconds: np.ndarray) -> np.ndarray:
    """For (rows, columns), every ``part`` of each column in turn."""
    return part(seconds[..., None], np.arange(N_PARTS)).reshape(len(seconds), -1)
