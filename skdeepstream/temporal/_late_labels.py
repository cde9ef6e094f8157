"""A meta-estimator for labels that come late, by id."""

import copy
import warnings
from datetime import timedelta
from itertools import compress
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from .._data.containers import to_host
from .._data.labels import label_list, plain_value, read_classes, read_every_label
from .._data.reading import read_weights
from .._data.targets import count_targets, read_numbers
from .._estimators.parameters import BOOLEAN, check_parameters
from .._estimators.snapshots import MayBeSnapshot
from .._kernels import HOST
from .._rules import Rule, integer
from .._state.formats import refuse_newer_format
from .._state.parts import duplicate, export, restore
from ..compat._kinds import is_frozen, kind_of
from ._joins import ForecastJoin, PlainJoin, join_for
from ._nowcast import Nowcast
from ._pending import Entry, Pending, is_one_id, read_ids
from ._timeout import Timeout
from ._wrapper import Wrapper

FORMAT = 1  # of a saved LateLabels. The estimator inside it has a format of its own.
_RULES = {
    "estimator": Rule(
        "an instance of an estimator that has partial_fit, and is not frozen",
        lambda value: (
            hasattr(value, "partial_fit") and not isinstance(value, type) and not is_frozen(value)
        ),
    ),
    "time": Rule(
        "None, or a column's name or index",
        lambda value: isinstance(value, str | None) or (type(value) is int and value >= 0),
    ),
    "max_pending": integer(1),
}
_COUNTS = ("n_observed_", "n_timed_out_", "n_dropped_", "n_labels_ignored_")


class LateLabels(MayBeSnapshot, Wrapper):
    """Keep answered rows until their labels come, by id and in any order.

    Call :meth:`observe` right after predicting, and :meth:`label` when the truth is known. This
    library's estimators get each row back with what they thought of it then, and so learn how stale
    they really are. Around any other estimator it is a plain join. See :doc:`/late_labels`.

    Parameters
    ----------
    estimator : classifier or regressor
        It needs ``partial_fit``. A copy of it learns, and goes on from where it is if it is fitted.
    time : str or int, default=None
        The name or index of the column that holds each row's time. The estimator gets it too.
    timeout : str, timedelta or float, default=None
        How long a row waits, such as ``"24h"`` or ``"7D"``, or a number if ``time`` holds numbers.
        A row is overdue once one that is so much newer is observed. None waits without limit.
    default : label, number or list of them, default=None
        The label of an overdue row that has got none. Labels that do come are then held back until
        their rows' timeout too, or the newest rows learned would all be positives. This
        library's classifiers still correct their probabilities by them at once. With None,
        labels are learned at once, and overdue rows are dropped.
    max_pending : int, default=100_000
        The most rows that wait. Beyond it the oldest are dropped or, with a ``default``, the
        newest, so that the others can reach their timeout.

    Attributes
    ----------
    estimator_ : estimator
        The copy that learns. Its fitted attributes, such as ``classes_`` and
        ``drifted_features_``, can also be read from this object.
    n_observed_ : int
        The number of rows observed.
    n_pending_ : int
        The number of rows that wait, with those whose label is held back.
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

    n_observed_: int
    n_timed_out_: int
    n_dropped_: int
    n_labels_ignored_: int
    _pending: Pending
    _clock: list[Any]  # the column by which the pending rows time out, and whether it holds numbers
    _classes: Any = None  # declared with labels that are held back
    _nowcast: Nowcast | None = None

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
        """Keep rows that have just been answered, and close those that are overdue by their time.

        A refused call keeps none of the rows.

        Parameters
        ----------
        X : {array-like, sparse matrix, data frame, dict} of shape (n_samples, n_features)
            The rows. They may come before the model has learned anything.
        ids : array-like of shape (n_samples,), or one id
            Whole numbers, strings, times, UUIDs or tuples. None may be pending already.

        Returns
        -------
        self : object
            The updated estimator.
        """
        timeout, keys, join = self._checked_timeout(), read_ids(ids), self._join()
        pending = self.__dict__.get("_pending", Pending())
        pending.require_new(keys)
        times = timeout.times_of(X) if timeout else []
        self._check_default(join)
        last = pending.entries[pending.newest(1)[0]] if pending else None
        entries = join.observe(X, len(keys), self.__dict__.get("n_observed_", 0), last)
        for entry, time in zip(entries, times, strict=False):
            entry.time = time
        self._keep(join.estimator)
        self._clock, pending = _clock_of(timeout), self._pending
        pending.add(keys, entries)
        self.n_observed_ += len(keys)
        if timeout and times:
            try:
                # Not the latest time so far: one wrong date would then close every later row.
                self._close(timeout.cutoff(max(times)))
            except BaseException:
                pending.remove(unlearned := [key for key in keys if key in pending.entries])
                self.n_observed_ -= len(unlearned)
                raise
        self._keep_to_limit()
        if timeout and entries and isinstance(join, ForecastJoin):
            self._expect(join, keys, entries, timeout)
        return self

    def label(self, ids: Any, y: Any, *, classes: Any = None, sample_weight: Any = None) -> Self:
        """Teach pending rows their labels, in this order. A refused call leaves them pending.

        A label for which no row waits is ignored, and counted in ``n_labels_ignored_``.

        Parameters
        ----------
        ids : array-like of shape (n_samples,), or one id
            As they were given to :meth:`observe`. The ids 7, 7.0 and "7" are the same.
        y : array-like of shape (n_samples,) or (n_samples, n_targets), or one label
            Their labels or targets.
        classes : array-like of shape (n_classes,), default=None
            For a classifier's ``partial_fit``.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each row counts. A row that times out has the weight 1.

        Returns
        -------
        self : object
            The updated estimator.
        """
        self._checked_timeout()
        keys, join = read_ids(ids), self._join()
        if classes is not None and kind_of(join.estimator) == "regressor":
            raise ValueError("The estimator is a regressor, which has no classes; leave them out.")
        labels = self._read_labels([y] if is_one_id(ids) and is_one_id(y) else y)
        if len(labels) != len(keys):
            raise ValueError(
                f"y has {len(labels)} labels, but there are {len(keys)} ids. Pass one label an id."
            )
        weights = read_weights(to_host(sample_weight), len(keys), HOST)
        entries = self._pending.entries if "_pending" in self.__dict__ else {}
        found: dict[str, int] = {}
        for place, key in enumerate(keys):
            if key in entries and entries[key].label is None:
                found.setdefault(key, place)
        if len(found) < len(keys):
            places = np.array(list(found.values()), np.int64)
            labels, weights = labels[places], None if weights is None else weights[places]
        if found and self.default is None:
            self._teach(list(found), labels, weights, classes)
        elif found:
            self._hold(list(found), labels, weights, classes)
        self._keep(join.estimator)
        self.n_labels_ignored_ += len(keys) - len(found)
        return self

    def expire(self, now: Any) -> Self:
        """Close the rows that are overdue at a time, for when no new rows come to tell it.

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
            self._close(cutoff)
        return self

    def discard(self, ids: Any) -> Self:
        """Drop pending rows without learning them, and count them in ``n_dropped_``.

        Parameters
        ----------
        ids : array-like of shape (n_samples,), or one id
            Those that are not pending are passed over.

        Returns
        -------
        self : object
            The updated estimator.
        """
        self._refuse_if_snapshot()
        keys = dict.fromkeys(read_ids(ids))
        if self.n_pending_:
            self._drop([key for key in keys if key in self._pending.entries])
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
            Goes to the estimator's ``snapshot``. One that has none is copied whole.

        Returns
        -------
        snapshot : LateLabels
            It never changes, and refuses to learn.
        """
        check_parameters("snapshot", {"keep_rows": keep_rows}, {"keep_rows": BOOLEAN})
        pending = self.__dict__.get("_pending", Pending())
        frozen = join_for(self._fitted_estimator()).snapshot(bool(keep_rows), pending.numbers)
        twin = type(self)(**self.get_params(deep=False))
        twin.estimator = clone(self.estimator, safe=False)
        twin._keep(frozen)
        twin._nowcast = duplicate(self._nowcast)
        twin.__dict__.update({name: vars(self).get(name, 0) for name in _COUNTS}, _is_snapshot=True)
        return twin

    def reset(self) -> Self:
        """Forget every pending row and all that the copy has learned, and keep the parameters.

        Returns
        -------
        self : object
            The estimator, as it was made.
        """
        self._refuse_if_snapshot()
        for name in ("estimator_", "_pending", "_clock", "_classes", "_nowcast", *_COUNTS):
            self.__dict__.pop(name, None)
        return self

    @property
    def n_pending_(self) -> int:
        """The number of rows that wait."""
        return len(self.__dict__.get("_pending", ()))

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
        """Also refuses the parameters that cannot change in mid-stream."""
        timeout = self._read_parameters()
        if "estimator_" in self.__dict__ and self.estimator is not self._copied_from:
            raise ValueError(
                "estimator cannot change in mid-stream. Set it back, or start afresh with fit or "
                "reset."
            )
        if self.n_pending_ and _clock_of(timeout) != self._clock:
            raise ValueError(
                "While rows are pending, time cannot change, and timeout can only become longer "
                "or shorter. Set them back, or start afresh with fit or reset."
            )
        return timeout

    def _join(self) -> PlainJoin:
        """A first copy of the estimator is not kept until ``_keep``."""
        has_copy = "estimator_" in self.__dict__
        return join_for(self.estimator_ if has_copy else copy.deepcopy(self.estimator))

    def _keep(self, estimator: Any) -> None:
        if "estimator_" not in self.__dict__:
            self.estimator_, self._copied_from = estimator, self.estimator
            self.__dict__.update(dict.fromkeys(_COUNTS, 0), _pending=Pending())

    def _read_labels(self, y: Any) -> np.ndarray:
        y = to_host(y)
        is_classes = kind_of(self.estimator) != "regressor" and count_targets(y) == 1
        return read_every_label(y) if is_classes else read_numbers(y)

    def _check_default(self, join: PlainJoin) -> None:
        if self.default is not None:
            try:
                join.check(self._read_labels([self.default]))
            except ValueError as error:
                raise ValueError(f"default={self.default!r} cannot be learned. {error}") from error

    def _hold(self, keys: list[str], labels: np.ndarray, weights: Any, classes: Any) -> None:
        """Check the labels now, since at their timeout nobody would be there to correct them."""
        held = label_list(labels) if labels.dtype.kind in "mM" else labels.tolist()
        if np.shape(self.default) != labels.shape[1:]:
            raise ValueError(
                f"default={self.default!r} and y have different numbers of targets. Give default "
                "one value for each column of y."
            )
        self._join().check(self._read_labels([self.default, *held]))
        if classes is not None:
            self._classes = read_classes(classes, [self.default])
        for place, (key, label) in enumerate(zip(keys, held, strict=True)):
            entry = self._pending.entries[key]
            entry.label, entry.weight = label, 1.0 if weights is None else float(weights[place])
        if self._nowcast is not None:
            entries = [self._pending.entries[key] for key in keys]
            self._nowcast.count(list(compress(entries, self._are_positive(entries))))

    def _are_positive(self, entries: list[Entry]) -> np.ndarray:
        default = plain_value(self.default)
        return np.array([each.label is not None and each.label != default for each in entries])

    def _expect(
        self, join: ForecastJoin, keys: list[str], entries: list[Entry], timeout: Timeout
    ) -> None:
        """Tell the nowcast of the rows just observed, as far as they are still pending."""
        column = join.column_of(self.default)
        places = [place for place, key in enumerate(keys) if key in self._pending.entries]
        if column is None or not places or (chances := join.chances_against(column)) is None:
            return
        length = timeout.duration.longest_seconds
        if self._nowcast is None or self._nowcast.timeout != length:
            self._nowcast = Nowcast(length)
        self._nowcast.expect([entries[place] for place in places], chances[places])

    def _correction(self) -> tuple[int, float] | None:
        """The default's column in ``predict_proba``, and the shift of the log odds against it."""
        if self._nowcast is None:
            return None
        column = join_for(self.estimator_).column_of(self.default)
        return None if column is None else (column, self._nowcast.shift)

    def _teach(self, keys: list[str], labels: np.ndarray, weights: Any, classes: Any) -> None:
        join = self._join()
        try:
            join.teach([self._pending.entries[key] for key in keys], labels, weights, classes)
        finally:
            self._pending.remove(keys[: join.n_learned])

    def _close(self, cutoff: float) -> None:
        """Learn the overdue rows in the order of their times, whenever their labels came."""
        keys, pending = self._pending.until(cutoff), self._pending.entries
        if self.default is None:  # a label can only be held from when there was one
            self._drop([key for key in keys if pending[key].label is None])
            keys = [key for key in keys if key in pending]
        if not keys:
            return
        entries, n_before = [pending[key] for key in keys], len(pending)
        labels = [self.default if each.label is None else each.label for each in entries]
        weights = np.array([each.weight for each in entries])
        try:
            given = None if (weights == 1).all() else weights
            self._teach(keys, self._read_labels(labels), given, self._classes)
            self._classes = None
        except Exception as error:
            error.add_note(
                f"Raised while {len(keys)} overdue rows were learned, from the id {keys[0]!r} on. "
                "They stay pending: mend the cause, or discard them."
            )
            raise
        finally:
            learned = entries[: n_before - len(pending)]
            self.n_timed_out_ += sum(each.label is None for each in learned)
            if self._nowcast is not None:
                self._nowcast.learn(learned, self._are_positive(learned))

    def _keep_to_limit(self) -> None:
        if (n_over := self.n_pending_ - self.max_pending) <= 0:
            return
        is_first, pending = not self.n_dropped_, self._pending
        self._drop(pending.oldest(n_over) if self.default is None else pending.newest(n_over))
        if is_first:
            warnings.warn(
                f"More than max_pending={self.max_pending} rows wait for their labels, so some are "
                "dropped, and counted in n_dropped_. Raise max_pending, or observe fewer rows.",
                stacklevel=3,
            )

    def _drop(self, keys: list[str]) -> None:
        self._pending.remove(keys)
        self.n_dropped_ += len(keys)

    def __getstate__(self) -> dict[str, Any]:
        state = vars(self) | {"_format": FORMAT}
        # Not every way of saving keeps two references to one object as one.
        state["_copied_from"] = self.estimator is self._copied_from
        if isinstance(self.timeout, timedelta):  # skops cannot open pandas' subclass of it
            state["timeout"] = timedelta(seconds=self.timeout.total_seconds())
        state["_nowcast"] = export(self._nowcast)
        if "_pending" in state:
            state["_pending"] = self._pending.exported()
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        refuse_newer_format(state.pop("_format"), FORMAT, type(self).__name__)
        state["_copied_from"] = state["estimator"] if state["_copied_from"] else None
        state["_nowcast"] = restore(state["_nowcast"], HOST)
        if "_pending" in state:
            state["_pending"] = Pending.restored(state["_pending"])
        self.__dict__.update(state)


def _clock_of(timeout: Timeout | None) -> list[Any]:
    return [] if timeout is None else [timeout.column, timeout.is_number]
