"""What the regressors that predict quantiles share."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._kernels import Array
from .parameters import check_parameters, real, sequence

_LEVEL = real(0, 1, "()")


def read_levels(quantiles: Any) -> np.ndarray:
    rules = {"quantiles": sequence(_LEVEL)}
    check_parameters("predict_quantiles", {"quantiles": quantiles}, rules)
    return np.array(quantiles, np.float64)


class IntervalMixin:
    predict_quantiles: Callable[..., Array]

    def predict_interval(self, X: Any, coverage: float = 0.9) -> Array:
        """Predict a range for each row's target, wider where the model is less sure.

        Its ends are two quantiles, and a target is as likely to fall below it as above it. It
        need not be centred on the prediction.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows, in any form that :meth:`predict` takes.
        coverage : float, default=0.9
            The share of the stream's targets that should fall inside: above 0 and below 1.

        Returns
        -------
        intervals : ndarray of shape (n_samples, 2) or (n_samples, n_targets, 2)
            The lower and upper ends, from :meth:`predict_quantiles`.
        """
        check_parameters("predict_interval", {"coverage": coverage}, {"coverage": _LEVEL})
        return self.predict_quantiles(X, [(1 - coverage) / 2, (1 + coverage) / 2])
