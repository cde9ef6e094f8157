"""A meta-estimator for labels that come late, by id."""

import copy
import warnings
from collections.abc import Set
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from .._data.containers import to_host
from .._data.reading import read_weights
from .._estimators.parameters import BOOLEAN, check_parameters
from .._kernels import HOST
from .._rules import Rule, integer
from ..compat._kinds import is_frozen, kind_of
from ._backlog import Backlog
from ._joins import PlainJoin, StreamJoin, join_for
from ._pending import is_scalar, read_ids
from ._timeout import Timeout, time_column_of
from ._wrapper import Wrapper

_RULES = {
    "estimator": Rule(
        "an instance of an estimator that has partial_fit, and is not frozen",
        lambda value: (
            hasattr(value, "partial_fit") and not isinstance(value, type) and not is_frozen(value)
        ),
    ),
    "time": Rule(
        "None, or a column's name or index",
        lambda value: isinstance(value, str | None) or integer(0).allows(value),
    ),
    "max_pending": integer(1),
}


class LateLabels(Wrapper):
    """Keep answered rows until their labels come, by id and in any order.

    Call :meth:`observe` right after predicting, and :meth:`label` when the truth is known. This
    library's estimators get each row back with the prediction that they made for it, so they learn
    from the errors that they really made. Any other estimator gets only the row and its label. See
    :doc:`/late_labels`.

    Parameters
    ----------
    estimator : classifier or regressor
        It needs ``partial_fit``. A copy of it learns. If it is fitted, the copy starts from there.
    time : str or int, default=None
        The name or index of the column that holds each row's time. The estimator gets it too.
    timeout : str, timedelta or float, default=None
        How long a row waits, such as ``"24h"`` or ``"7D"``, or a number if ``time`` holds numbers.
        A row is overdue once a row that is this much newer has been observed. With None, rows wait
        without limit.
    default : label, number or list of them, default=None
        The label of a row that is overdue and has no label. Labels that do come are then also held
        back until their rows are overdue, since otherwise the newest rows learned would all be
        positives. This library's classifiers still use those early labels at once, to correct
        their probabilities. With None, labels are learned at once, and overdue rows are dropped.
    max_pending : int, default=100_000
        The most rows that wait. Beyond it, the oldest are dropped. With a ``default`` the newest
        are dropped instead, so that the others can reach their timeout.

    Attributes
    ----------
    estimator_ : estimator
        The copy that learns. Its fitted attributes, such as ``classes_`` and
        ``drifted_features_``, can also be read from this object.
    n_observed_ : int
        The number of rows observed.
    n_pending_ : int
        The number of rows that wait, including those whose label is held back.
    n_timed_out_ : int
        The number of rows that were learned with the label ``default``.
    n_dropped_ : int
        The number of rows that were never learned: because of ``max_pending``, of a timeout with
        no ``default``, or of :meth:`discard`.
    n_labels_ignored_ : int
        The number of labels for which no row waited: the id was unknown, or its row already had a
        label, had timed out or had been dropped.

    References
    ----------
    O. Chapelle, "Modeling Delayed Feedback in Display Advertising", 2014.

    Examples
    --------
    >>> from skdeepstream import RADAEClassifier
    >>> from skdeepstream.temporal import LateLabels
    >>> model = LateLabels(RADAEClassifier(), time="sent", timeout="24h", default=False)
    >>> monday = [{"sent": "2024-01-01 09:00", "subject": name} for name in ("sale", "news")]
    >>> model = model.observe(monday, ["a", "b"]).label(["a"], [True])
    >>> model = model.observe({"sent": "2024-01-02 09:00", "subject": "sale"}, "c")
    >>> model.n_samples_seen_, model.n_timed_out_, model.n_pending_
    (2, 1, 1)
    """

    _fitted_attributes = ("estimator_", "n_observed_", "_pending")
    n_observed_ = 0
    _pending: Backlog

    def __init__(
        self,
        estimator: Any,
        *,
        time: str | int | None = None,
        timeout: Any = None,
        default: Any = None,
        max_pending: int = 100_000,
    ) -> None:
        self.estimator = estimator
        self.time = time
        self.timeout = timeout
        self.default = default
        self.max_pending = max_pending

    def observe(self, X: Any, ids: Any) -> Self:
        """Keep rows that have just been answered, until their labels come.

        Pending rows that these make overdue are learned or dropped. A refused call keeps none of
        the new rows.

        Parameters
        ----------
        X : {array-like, sparse matrix, data frame, dict} of shape (n_samples, n_features)
            The rows. They may come before the model has learned anything.
        ids : array-like of shape (n_samples,), or one id
            Whole numbers, strings, times, UUIDs or tuples. An id that is pending is refused.

        Returns
        -------
        self : object
            The updated estimator.
        """
        timeout, keys, join = self._checked_timeout(), read_ids(ids), self._join()
        pending = self._backlog()
        pending.require_new(keys)
        times = timeout.times_of(X) if timeout else []
        self._check_default(join)
        last = pending.entries[pending.newest(1)[0]] if pending else None
        entries = join.observe(X, len(keys), self.n_observed_, last)
        for entry, time in zip(entries, times, strict=False):
            entry.time = time
        self._keep(join.estimator, pending)
        pending.time_column = time_column_of(timeout)
        pending.add(keys, entries)
        self.n_observed_ += len(keys)
        if timeout and times:
            try:
                # By this call's latest time. By the latest of all calls, one date that is wrongly
                # far in the future would make every later row overdue.
                pending.close(join, timeout.cutoff(max(times)), self.default)
            except BaseException:
                pending.remove(unlearned := [key for key in keys if key in pending.entries])
                self.n_observed_ -= len(unlearned)
                raise
        self._keep_to_limit()
        if timeout and isinstance(join, StreamJoin):
            pending.expect(join, keys, timeout, self.default)
        return self

    def label(self, ids: Any, y: Any, *, classes: Any = None, sample_weight: Any = None) -> Self:
        """Give pending rows their labels. A refused call leaves them pending.

        The rows are learned at once, in this order, unless there is a ``default``. A label for
        which no row waits is ignored, and counted in ``n_labels_ignored_``.

        Parameters
        ----------
        ids : array-like of shape (n_samples,), or one id
            As they were given to :meth:`observe`. The ids 7, 7.0 and "7" are the same.
        y : array-like of shape (n_samples,) or (n_samples, n_targets), or one label
            Their labels or targets.
        classes : array-like of shape (n_classes,), default=None
            For a classifier's ``partial_fit``.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each row counts. A row that gets the label ``default`` has the weight 1.

        Returns
        -------
        self : object
            The updated estimator.
        """
        self._checked_timeout()
        keys, join = read_ids(ids), self._join()
        if classes is not None and kind_of(join.estimator) == "regressor":
            raise ValueError("The estimator is a regressor, which has no classes; leave them out.")
        if is_scalar(ids) and (is_scalar(y) or (np.ndim(y) == 1 and len(y) > 1)):
            y = y[None] if isinstance(y, np.ndarray) else [y]  # one row's label, or its targets
        labels = join.read(y)
        if len(labels) != len(keys):
            raise ValueError(
                f"y has {len(labels)} labels, but there are {len(keys)} ids. Pass one label an id."
            )
        weights = read_weights(to_host(sample_weight), len(keys), HOST)
        pending = self._backlog()
        pending.label(join, keys, labels, weights, classes, self.default)
        self._keep(join.estimator, pending)
        return self

    def expire(self, now: Any) -> Self:
        """Learn or drop the rows that are overdue at ``now``. Call it when no new rows come.

        Parameters
        ----------
        now : time or float
            A value like those of the column ``time``.

        Returns
        -------
        self : object
            The updated estimator.
        """
        if (timeout := self._checked_timeout()) is None:
            raise ValueError("No row can expire, because timeout is None. Set time and timeout.")
        cutoff = timeout.cutoff(timeout.times([now], "`now`")[0])
        if self.n_pending_:
            self._pending.close(self._join(), cutoff, self.default)
        return self

    def discard(self, ids: Any) -> Self:
        """Drop pending rows without learning them, and count them in ``n_dropped_``.

        Parameters
        ----------
        ids : array-like of shape (n_samples,), set, or one id
            Those that are not pending are skipped.

        Returns
        -------
        self : object
            The updated estimator.
        """
        self._refuse_if_snapshot()
        pending, keys = self._backlog(), read_ids(list(ids) if isinstance(ids, Set) else ids)
        pending.drop([key for key in dict.fromkeys(keys) if key in pending.entries])
        return self

    def fit(self, X: Any, y: Any, **params: Any) -> Self:
        """Forget everything, pending rows too, and fit a clone of the estimator.

        Parameters
        ----------
        X : {array-like, sparse matrix, data frame, dict} of shape (n_samples, n_features)
            Rows whose labels are final.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            Their labels or targets.
        **params : dict
            For the estimator's ``fit``, such as ``sample_weight``.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        self._read_parameters()
        estimator = clone(self.estimator)
        estimator.fit(X, y, **params)
        self.reset()._keep(estimator)
        return self

    def partial_fit(self, X: Any, y: Any, **params: Any) -> Self:
        """Learn rows that were never observed, such as a history, at once.

        Parameters
        ----------
        X : {array-like, sparse matrix, data frame, dict} of shape (n_samples, n_features)
            Rows whose labels are final.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            Their labels or targets.
        **params : dict
            For the estimator's ``partial_fit``, such as ``classes`` and ``sample_weight``.

        Returns
        -------
        self : object
            The updated estimator.
        """
        self._checked_timeout()
        estimator = self._join().estimator
        estimator.partial_fit(X, y, **params)
        self._keep(estimator)
        return self

    def snapshot(self, keep_rows: bool = True) -> Self:
        """Make a copy that only predicts, for other threads to read. It holds no pending row.

        Parameters
        ----------
        keep_rows : bool, default=True
            Passed to the estimator's ``snapshot``. An estimator without one is copied whole.

        Returns
        -------
        snapshot : LateLabels
            It never changes, and refuses to learn.
        """
        check_parameters("snapshot", {"keep_rows": keep_rows}, {"keep_rows": BOOLEAN})
        pending = self._backlog()
        frozen = join_for(self._fitted_estimator()).snapshot(bool(keep_rows), pending.numbers)
        return self._snapshot_with(estimator_=frozen, _pending=pending.without_rows())

    @property
    def n_pending_(self) -> int:
        """The number of rows that wait."""
        return len(self._backlog())

    @property
    def n_timed_out_(self) -> int:
        """The number of rows that were learned with the label ``default``."""
        return self._backlog().n_timed_out

    @property
    def n_dropped_(self) -> int:
        """The number of rows that were never learned."""
        return self._backlog().n_dropped

    @property
    def n_labels_ignored_(self) -> int:
        """The number of labels for which no row waited."""
        return self._backlog().n_labels_ignored

    def _read_parameters(self) -> Timeout | None:
        self._refuse_if_snapshot()
        check_parameters(type(self).__name__, vars(self), _RULES)
        if self.timeout is None:
            if self.default is not None:
                raise ValueError(
                    f"default={self.default!r} is the label of a row that times out, but timeout "
                    "is None. Set time and timeout, or leave default out."
                )
            return None
        if self.time is None:
            raise ValueError("A timeout runs by a column of times. Pass its name as `time`.")
        return Timeout.read(self.time, self.timeout)

    def _checked_timeout(self) -> Timeout | None:
        """``_read_parameters``, which here also refuses those that cannot change in mid-stream."""
        timeout = self._read_parameters()
        if "estimator_" in self.__dict__ and self.estimator is not self._copied_from:
            self._refuse_change("estimator")
        if self.n_pending_ and time_column_of(timeout) != self._pending.time_column:
            raise ValueError(
                "While rows are pending, time cannot change, and timeout can only become longer "
                "or shorter. Set them back, or start afresh with fit or reset."
            )
        return timeout

    # The first call makes the estimator's copy and the backlog. They are not stored until
    # ``_keep``, so that a refused call leaves neither behind.
    def _join(self) -> PlainJoin:
        has_copy = "estimator_" in self.__dict__
        return join_for(self.estimator_ if has_copy else copy.deepcopy(self.estimator))

    def _backlog(self) -> Backlog:
        return self._pending if "_pending" in self.__dict__ else Backlog()

    def _keep(self, estimator: Any, pending: Backlog | None = None) -> None:
        self.estimator_, self._copied_from = estimator, self.estimator
        self._pending = self._backlog() if pending is None else pending

    def _check_default(self, join: PlainJoin) -> None:
        if self.default is not None:
            try:
                join.check(join.read([self.default]))
            except ValueError as error:
                raise ValueError(f"default={self.default!r} cannot be learned. {error}") from error

    def _correction(self) -> tuple[int, float] | None:
        if (nowcast := self._backlog().nowcast) is None:
            return None
        column = join_for(self.estimator_).class_index(self.default)
        return None if column is None else (column, nowcast.shift)

    def _keep_to_limit(self) -> None:
        if (n_over := self.n_pending_ - self.max_pending) <= 0:
            return
        is_first, pending = not self.n_dropped_, self._pending
        pending.drop(pending.oldest(n_over) if self.default is None else pending.newest(n_over))
        if is_first:
            warnings.warn(
                f"More than max_pending={self.max_pending} rows wait for their labels, so some are "
                "dropped, and counted in n_dropped_. Raise max_pending, or observe fewer rows.",
                stacklevel=3,
            )

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        if "_pending" in state:
            state["_pending"] = self._pending.exported()
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "_pending" in state:
            self._pending = Backlog.restored(state["_pending"])
