"""Small operations on host arrays, for which NumPy's own functions are slow to call."""

import numpy as np


def zero_if_nan(array: np.ndarray) -> np.ndarray:
    is_missing = array != array
    return np.where(is_missing, 0, array) if np.count_nonzero(is_missing) else array


def last(array: np.ndarray, n_rows: int) -> np.ndarray:
    """As ``array[-n_rows:]``, but right for 0 too."""
    return array[max(len(array) - n_rows, 0) :]


def appended(array: np.ndarray, more: np.ndarray, limit: int) -> np.ndarray:
    """The last ``limit`` rows of both."""
    return np.concatenate((last(array, limit - len(more)), last(more, limit)))


def steps(array: np.ndarray) -> np.ndarray:
    """From each entry to the next."""
    return array[1:] - array[:-1]
