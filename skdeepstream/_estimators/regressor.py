"""RA-DAE for one numeric target."""

import inspect
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.metrics import r2_score

from .._dae.amounts import N_OUTPUTS, Amounts
from .._data.labels import read_present_targets
from .._data.reading import read_weights, require_one_a_row, without_weightless
from .._kernels import Array, Backend
from .._stacking.amount_blend import AmountBlend
from . import autoencoder_docs as docs
from .autoencoder import Autoencoder
from .groups import grouped
from .parameters import Rule, check_parameters, real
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


class RADAERegressor(RegressorMixin, Autoencoder):
    __doc__ = f"""RA-DAE for one numeric target, with prediction intervals.

    It has the network, columns, pools, controller and read-out of :class:`RADAEClassifier`, and
    that estimator's defaults for the parameters that it lacks. The target needs no scaling, and may
    trend or leap to a new level. The loss is Huber's, so where the errors are skewed a prediction
    lies between the median and the mean.

    Parameters
    ----------
{docs.entries(RADAEClassifier.__doc__, _PARAMETERS)}

    Attributes
    ----------
{docs.COMMON_ATTRIBUTES} The ``error`` is the mean absolute error. The controller's columns are
        those of :class:`RADAEClassifier`.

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
    } | {"self_training": 0.0}  # no guess of an amount is ever sure
    _smallest_batch = 4  # an amount takes more steps to fit than a class does
    _target, _blend = Amounts, AmountBlend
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
        max_waiting: int = 31,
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

        A call that raises changes nothing, except that the chunks learned before a diverging
        one are kept.

        Parameters
        ----------
        X : {array-like, sparse matrix, data frame, dict} of shape (n_samples, n_features)
            The rows, oldest first, in any units. NaN marks a missing value.
        y : array-like of shape (n_samples,)
            Their targets, in any units.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each row counts. A row of weight zero is ignored.

        Returns
        -------
        self : object
            The updated estimator.
        """
        self._learn_call(X, y, sample_weight)
        return self

    def _learn_call(self, X: Any, y: Any, sample_weight: Any) -> None:
        backend = self._backend_for_learning()
        with backend.scope():
            rows, first_attributes = self._read_training_rows(X, backend)
            rows, targets, weights = self._read_targets(rows, y, sample_weight, backend)
            self._learn(Table(rows, targets, weights, first_attributes), backend)

    def _read_targets(
        self, rows: Any, y: Any, sample_weight: Any, backend: Backend
    ) -> tuple[Any, np.ndarray, np.ndarray | None]:
        targets = _read_every_target(y, backend)
        require_one_a_row(targets, rows)
        weights = read_weights(sample_weight, len(targets), backend)
        return without_weightless(rows, targets, weights, backend)

    def _piece(self, known: None, labels: np.ndarray) -> Piece:
        return Piece(labels, np.zeros(len(labels), np.int64), N_OUTPUTS, None)

    def _row_losses(self, answers: np.ndarray, labels: np.ndarray) -> np.ndarray:
        target = self._model.target
        coded = self._model.backend.download(
            target.coded(target.backend.upload(target.stored(labels)))
        )
        return np.abs(answers[:, 0] - coded)

    def _require_labels(self) -> None:
        if not self._fitted_model().target.n_rows:
            raise NotFittedError(
                f"This {type(self).__name__} has seen no label yet, only unlabelled rows. "
                "Call partial_fit(X, y) before predicting."
            )

    def _answers(self, model: Any, rows: Array) -> Array:
        self._require_labels()
        return model.answers(rows)

    def predict(self, X: Any) -> Array:
        """Predict the target of each row.

        Parameters
        ----------
        X : {array-like, sparse matrix, data frame, dict} of shape (n_samples, n_features)
            The rows. NaN marks a missing value.

        Returns
        -------
        y : ndarray of shape (n_samples,)
            Float64. A CuPy array if ``X`` is one.
        """
        return self._amounts(X)

    def _amounts(self, X: Any) -> Array:
        return self._map_rows(
            X, lambda model, rows: model.target.decoded(self._answers(model, rows))
        )

    def predict_interval(self, X: Any, coverage: float = 0.9) -> Array:
        """Predict a range for each row's target, wider where the model is less sure.

        The widths come from the errors made on the last 1,000 rows before they were learned, and
        are corrected until the share of targets that they cover, over the stream, is ``coverage``.

        Parameters
        ----------
        X : {array-like, sparse matrix, data frame, dict} of shape (n_samples, n_features)
            The rows. NaN marks a missing value.
        coverage : float, default=0.9
            Above 0 and below 1.

        Returns
        -------
        intervals : ndarray of shape (n_samples, 2)
            The lower and upper ends, which are infinite until an error has been measured.
        """
        check_parameters("predict_interval", {"coverage": coverage}, {"coverage": real(0, 1, "()")})
        return self._map_rows(
            X, lambda model, rows: model.target.intervals(self._answers(model, rows), coverage)
        )

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Give the coefficient of determination, R².

        Parameters
        ----------
        X : {array-like, sparse matrix, data frame, dict} of shape (n_samples, n_features)
            The rows.
        y : array-like of shape (n_samples,)
            Their true targets.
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
            targets = _read_every_target(y, backend)
            weights = read_weights(sample_weight, len(predicted), backend)
        return float(r2_score(targets, predicted, sample_weight=weights))


def _read_every_target(y: Any, backend: Backend) -> np.ndarray:
    """As a float64 vector that is not the caller's."""
    if y is None:
        raise ValueError("This regressor requires y to be passed, but the target y is None.")
    if type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind in "iuf" and np.isfinite(y).all():
        return y.astype(np.float64)
    targets, present = read_present_targets(backend.download(y) if backend.owns(y) else y)
    if not present.all():
        raise ValueError(
            f"Input y contains NaN, None or another missing target, first in row "
            f"{present.argmin()}. Leave those rows out, or pass them to partial_fit_unlabeled."
        )
    return targets
