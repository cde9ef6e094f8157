"""A splitter and a scorer with which scikit-learn's searches evaluate a model prequentially."""

import numbers
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from sklearn.model_selection import BaseCrossValidator

from ._data.containers import as_rows, count_rows
from ._rules import check_count
from .compat._kinds import kind_of
from .evaluate import prequential
from .evaluate._metrics import is_for_regressors, is_loss, resolve_class_metrics
from .evaluate._regression_metrics import resolve_regression_metrics
from .evaluate._stream import DEFAULT_BATCH_SIZE

__all__ = ["StreamSplit", "prequential_scorer"]


class StreamSplit(BaseCrossValidator):
    """Split rows in order, into a short training set and a test set of all the later rows.

    Use it with :func:`prequential_scorer`, which goes on training during the test set.

    Parameters
    ----------
    n_splits : int, default=1
        The stream is cut into this many consecutive stretches, and each is split on its own.
        Several splits show how much the score varies, but each is measured on a shorter stream.
    train_size : int or float, default=None
        The size of the training set at the start of each stretch, in rows or as a fraction. The
        default is 100 rows, as in the evaluator's first batch, or half of a stretch that is shorter
        than 200.

    Examples
    --------
    >>> list(StreamSplit(2, train_size=1).split(np.zeros((6, 1))))
    [(array([0]), array([1, 2])), (array([3]), array([4, 5]))]
    """

    def __init__(self, n_splits: int = 1, *, train_size: float | None = None) -> None:
        check_count(n_splits, "n_splits", 1)
        if isinstance(train_size, numbers.Integral):
            check_count(train_size, "train_size", 1)
        elif train_size is not None and not (
            isinstance(train_size, float | np.floating) and 0 < train_size < 1
        ):
            raise ValueError(
                f"train_size must be a number of rows or a fraction below 1, got {train_size!r}."
            )
        self.n_splits = n_splits
        self.train_size = train_size

    def split(
        self, X: Any, y: Any = None, groups: Any = None
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the row numbers of each split.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows, in the order they arrived.
        y : object, default=None
            Ignored.
        groups : object, default=None
            Ignored.

        Yields
        ------
        train : ndarray of shape (n_train,)
            The start of a stretch.
        test : ndarray of shape (n_test,)
            The rest of it.
        """
        n_samples = count_rows(as_rows(X))
        edges = [n_samples * split // self.n_splits for split in range(self.n_splits + 1)]
        for start, stop in pairwise(edges):
            if self.train_size is None:
                n_train = min(DEFAULT_BATCH_SIZE, (stop - start) // 2)
            elif self.train_size < 1:
                n_train = round(self.train_size * (stop - start))
            else:
                n_train = int(self.train_size)
            if not 0 < n_train < stop - start:
                raise ValueError(
                    f"Fitting on {n_train} of a stretch's {stop - start} rows leaves none to fit "
                    "on or none to score. Change train_size, or lower n_splits."
                )
            yield np.arange(start, start + n_train), np.arange(start + n_train, stop)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """Return the number of splits.

        Parameters
        ----------
        X : object, default=None
            Ignored.
        y : object, default=None
            Ignored.
        groups : object, default=None
            Ignored.

        Returns
        -------
        int
            ``n_splits``.
        """
        return self.n_splits


def prequential_scorer(
    metric: Any = None, *, batch_size: int = DEFAULT_BATCH_SIZE, delay: int = 0
) -> Any:
    """Make a scorer that tests and then trains a copy of the model, batch after batch.

    Parameters
    ----------
    metric : str or callable, default=None
        Any one metric that :func:`~skdeepstream.evaluate.prequential` takes. None is
        ``"accuracy"`` for a classifier and ``"r2"`` for a regressor, as in their ``score``. A
        search keeps the greatest score, so ``"error"``, ``"mae"``, ``"rmse"``, and metrics
        whose name ends in ``_loss``, ``_error`` or ``_deviance`` are negated.
    batch_size : int, default=100
        The number of rows that are predicted together and then learned together. Use the size that
        the model will get in service, because the best learning rate depends on it.
    delay : int, default=0
        A row's label arrives once this many later rows have been predicted.

    Returns
    -------
    callable
        For the ``scoring`` of ``GridSearchCV``, ``RandomizedSearchCV`` or ``cross_val_score``,
        with ``cv=StreamSplit()``. It leaves the fitted estimator as it was, and takes no
        ``sample_weight``.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from sklearn.model_selection import cross_val_score
    >>> from sklearn.naive_bayes import MultinomialNB
    >>> X, y = load_digits(return_X_y=True)
    >>> cross_val_score(MultinomialNB(), X, y, scoring=prequential_scorer(), cv=StreamSplit())
    array([0.8615...])
    """
    # A search turns a scorer's errors into NaN, so refuse bad settings here.
    if not isinstance(metric, str | None) and not callable(metric):
        raise TypeError("A scorer has one metric. For several, give scoring a dict of scorers.")
    if is_for_regressors(metric):
        if resolve_regression_metrics({"score": metric})["score"].coverages:
            raise ValueError(
                "A search for the greatest coverage would pick the widest intervals. Use "
                "'pinball_loss', which also rewards narrow ones."
            )
    elif metric is not None:
        resolve_class_metrics(metric, classes=None)  # which knows all of scikit-learn's
    check_count(batch_size, "batch_size", 1)
    check_count(delay, "delay", 0)
    return _PrequentialScorer(metric, batch_size, delay)


class _PrequentialScorer:
    def __init__(self, metric: Any, batch_size: int, delay: int) -> None:
        self.metric, self.batch_size, self.delay = metric, batch_size, delay

    def __call__(self, estimator: Any, X: Any, y: Any) -> float:
        name, metric = type(estimator).__name__, self.metric
        if metric is None:
            metric = "r2" if kind_of(estimator) == "regressor" else "accuracy"
        result = prequential(
            {name: estimator},
            X,
            y,
            batch_size=self.batch_size,
            delay=self.delay,
            metrics={"score": metric},
            window=1,  # only the final, cumulative score is wanted
            record_every=max(1, count_rows(as_rows(X))),
            n_jobs=1,
            progress=False,
        )
        score = result.scores[name]["score"]
        return -score if is_loss(metric) else score

    def _accept_sample_weight(self) -> bool:
        # A search asks this of every scorer in a dict, and warns that the score is unweighted.
        return False

    def __repr__(self) -> str:
        return (
            f"prequential_scorer({self.metric!r}, batch_size={self.batch_size}, delay={self.delay})"
        )
