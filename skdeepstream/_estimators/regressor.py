"""RA-DAE for numeric targets."""

import inspect
from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.metrics import r2_score
from sklearn.utils import Tags

from .._data.reading import read_weights, require_one_a_row, without_weightless
from .._data.targets import read_numbers
from .._kernels import Array, Backend
from .._nn.numbers import Numbers
from . import autoencoder_docs as docs
from .autoencoder import Autoencoder
from .groups import grouped
from .intervals import IntervalMixin, read_levels
from .parameters import Rule
from .radae import RADAEClassifier
from .stream import Piece, Table

_PARAMETERS = (
    "hidden_layer_sizes",
    "policy",
    "max_width",
    "learning_rate_init",
    "batch_size",
    "chunk_size",
    "categorical_features",
    "column_changes",
    "pool_size",
    "replay_rows",
    "forget_on_drift",
    "readout_window",
    "max_waiting",
    "max_iter",
    "shuffle",
    "max_categories",
    "max_features",
    "max_history",
    "device",
    "random_state",
    "verbose",
)


class RADAERegressor(IntervalMixin, RegressorMixin, Autoencoder):
    __doc__ = f"""RA-DAE for one or several numeric targets: their means, quantiles and intervals.

    It learns as :class:`RADAEClassifier` does, and takes the same kinds of column. It has fewer
    parameters, and uses that estimator's defaults for the others. The target needs no scaling, and
    may have a trend or jump to a new level. As long as the model has seen no negative target, it
    makes no negative prediction. See :doc:`/regression`.

    Parameters
    ----------
{docs.entries(RADAEClassifier.__doc__, _PARAMETERS)}

    Attributes
    ----------
{docs.COMMON_ATTRIBUTES} Here ``error`` is the mean absolute error. The controller's entries are
        the same as in :class:`RADAEClassifier`.

    References
    ----------
    I. Gibbs and E. Candès, "Adaptive Conformal Inference Under Distribution Shift", 2021.

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> from skdeepstream import RADAERegressor
    >>> X, y = make_friedman1(3000, noise=1, random_state=0)
    >>> model = RADAERegressor(random_state=0)
    >>> for start in range(0, 2500, 100):
    ...     model = model.partial_fit(X[start : start + 100], y[start : start + 100])
    >>> model.score(X[2500:], y[2500:]) > 0.85
    True
    >>> low, high = model.predict_interval(X[2500:], coverage=0.9).T
    >>> print(((low < y[2500:]) & (y[2500:] < high)).mean().round(1))
    0.9
    """
    __doc__ = grouped(__doc__, docs.WORTH_TURNING, docs.OF_THE_PAPER)

    _rules: ClassVar[dict[str, Rule]] = {
        name: rule for name, rule in RADAEClassifier._rules.items() if name in _PARAMETERS
    }
    _fixed = tuple(name for name in RADAEClassifier._fixed if name in _PARAMETERS)
    _idle = RADAEClassifier._idle
    _constants: ClassVar[dict[str, Any]] = {
        name: parameter.default
        for name, parameter in inspect.signature(RADAEClassifier).parameters.items()
        if name not in _PARAMETERS
    }
    _new_head = staticmethod(Numbers)
    _new_policy = RADAEClassifier._new_policy

    def __init__(
        self,
        hidden_layer_sizes: Any = "auto",
        *,
        policy: Any = "q-learning",
        max_width: int = 2048,
        learning_rate_init: float | str = "auto",
        batch_size: int | str = "auto",
        chunk_size: int = 500,
        categorical_features: Any = None,
        column_changes: str = "raise",
        pool_size: int | str = "auto",
        replay_rows: int | str = "auto",
        forget_on_drift: bool = True,
        readout_window: int = 256,
        max_waiting: int = 63,
        max_iter: int | str = "auto",
        shuffle: bool = True,
        max_categories: int = 65_536,
        max_features: int = 20_000,
        max_history: int = 2000,
        device: str = "cpu",
        random_state: Any = None,
        verbose: int = False,
    ) -> None:
        self._store(locals())

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn the next rows of the stream, any number of them.

        A call that raises an error changes nothing. The exception is numerical overflow in
        training, when the chunks learned before the overflow are kept.

        Parameters
        ----------
        X : {array-like, sparse matrix, data frame, dict} of shape (n_samples, n_features)
            The rows, oldest first, in any units. NaN marks a missing value.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            Their targets, in any units. If there are several, NaN marks an unknown one.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each row counts. A row of weight zero is ignored.

        Returns
        -------
        self : object
            The updated estimator.
        """
        backend = self._backend_for_learning()
        with backend.scope():
            rows, first_attributes = self._read_training_rows(X, backend)
            rows, targets, weights = self._read_targets(rows, y, sample_weight, backend)
            self._learn(Table(rows, targets, weights, first_attributes), backend)
        return self

    def _read_targets(
        self, rows: Any, y: Any, sample_weight: Any, backend: Backend
    ) -> tuple[Any, np.ndarray, np.ndarray | None]:
        targets = read_numbers(y)
        if rows.shape[0] and "_model" in self.__dict__:
            self._require_targets(_count(targets), self._model.head.n_classes or None)
        require_one_a_row(targets, rows)
        weights = read_weights(sample_weight, len(targets), backend)
        return without_weightless(rows, targets, weights, backend)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _piece(self, known: None, labels: np.ndarray) -> Piece:
        return Piece(labels, np.zeros(len(labels), np.int64), _count(labels), None)

    def _truth(self, labels: np.ndarray) -> np.ndarray:
        return labels.reshape(len(labels), -1)

    def _require_labels(self) -> None:
        if not self._fitted_model().head.n_classes:
            raise NotFittedError(
                f"This {type(self).__name__} has seen no label yet, only unlabelled rows. "
                "Call partial_fit(X, y) before predicting."
            )

    def _by_target(self, X: Any, function: Callable[[Any, Any], np.ndarray]) -> Array:
        """``_map_rows``, without the axis of the targets if there is only one."""
        self._require_labels()
        answers = self._map_rows(X, function)
        return answers[:, 0] if answers.shape[1] == 1 else answers

    def predict(self, X: Any) -> Array:
        """Predict the mean of each row's target, so that predictions add up to totals.

        Parameters
        ----------
        X : {array-like, sparse matrix, data frame, dict} of shape (n_samples, n_features)
            The rows. NaN marks a missing value.

        Returns
        -------
        y : ndarray of shape (n_samples,) or (n_samples, n_targets)
            Float64. A CuPy array if ``X`` is one.
        """
        return self._by_target(X, lambda model, rows: model.answers(rows))

    def predict_quantiles(self, X: Any, quantiles: Any) -> Array:
        """Predict quantiles of each row's target, at any levels.

        The quantiles are calibrated on the errors of recent predictions. So, on average over the
        stream, nine targets in ten lie below the quantile at level 0.9. A higher level never gives
        a lower value.

        Parameters
        ----------
        X : {array-like, sparse matrix, data frame, dict} of shape (n_samples, n_features)
            The rows. NaN marks a missing value.
        quantiles : array-like of shape (n_quantiles,)
            The levels, each above 0 and below 1. Use 0.5 for the median.

        Returns
        -------
        y : ndarray of shape (n_samples, n_quantiles) or (n_samples, n_targets, n_quantiles)
            The quantiles. All but the median are infinite for the first few calls, until the model
            has measured the error of a prediction.
        """
        levels = read_levels(quantiles)
        return self._by_target(X, lambda model, rows: model.quantiles(rows, levels))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Give the coefficient of determination, R².

        Parameters
        ----------
        X : {array-like, sparse matrix, data frame, dict} of shape (n_samples, n_features)
            The rows.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            Their true targets. If there are several, each is scored on the rows in which it is
            known, and the scores are averaged.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each row counts.

        Returns
        -------
        score : float
            1 for exact predictions, and 0 for ones no better than the mean.
        """
        predicted = self.predict(X)
        backend = self._model.backend
        with backend.scope():
            predicted = backend.download(predicted) if backend.owns(predicted) else predicted
            weights = read_weights(sample_weight, len(predicted), backend)
        targets, scores = read_numbers(y), []
        require_one_a_row(targets, predicted)
        self._require_targets(_count(targets), _count(predicted))
        for truth, given in zip(self._truth(targets).T, self._truth(predicted).T, strict=True):
            if (known := truth == truth).any():
                own = None if weights is None else weights[known]
                scores.append(r2_score(truth[known], given[known], sample_weight=own))
        return float(np.mean(scores))


def _count(targets: np.ndarray) -> int:
    return 1 if targets.ndim == 1 else targets.shape[1]
