"""What the two meta-estimators share: each teaches a copy of its ``estimator``."""

from datetime import timedelta
from typing import Any, ClassVar, NoReturn, Self

from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone

from .._estimators.snapshots import MayBeSnapshot
from .._state.formats import refuse_newer_format

FORMAT = 1  # of a saved meta-estimator. The estimator inside it has a format of its own.


class MetaEstimator(MayBeSnapshot, MetaEstimatorMixin, BaseEstimator):
    _fitted_attributes: ClassVar[tuple[str, ...]]

    estimator: Any
    estimator_: Any  # the copy
    _copied_from: Any = False  # the ``estimator`` that was copied. None is a possible one.

    def set_params(self, **params: Any) -> Self:
        """Set parameters. Those named ``estimator__*`` also reach the copy that learns.

        One that cannot change in mid-stream is refused, by name, at the next call that learns.

        Parameters
        ----------
        **params : dict
            Estimator parameters.

        Returns
        -------
        self : object
            The estimator.
        """
        prefix = "estimator__"
        inner = {n.removeprefix(prefix): v for n, v in params.items() if n.startswith(prefix)}
        if inner and params.get("estimator", self.estimator) is None:
            raise ValueError(
                f"{prefix}{next(iter(inner))} cannot be set while estimator is None. Pass one "
                "first, such as estimator=RADAERegressor()."
            )
        super().set_params(**params)
        if inner and self.estimator is self._copied_from:
            self.estimator_.set_params(**clone(inner, safe=False))
        return self

    def reset(self) -> Self:
        """Forget every row and all that has been learned, and keep the parameters.

        Returns
        -------
        self : object
            The estimator, as it was made.
        """
        self._refuse_if_snapshot()
        for name in (*self._fitted_attributes, "_copied_from"):
            self.__dict__.pop(name, None)
        return self

    def _refuse_change(self, parameter: str) -> NoReturn:
        raise ValueError(
            f"{parameter} cannot change in mid-stream. Set it back, or start afresh with fit or "
            "reset."
        )

    def _snapshot_with(self, **frozen: Any) -> Self:
        twin = object.__new__(type(self))
        estimator = clone(self.estimator, safe=False)  # a fitted one would bring its rows along
        twin.__dict__.update(vars(self) | frozen, estimator=estimator, _copied_from=estimator)
        twin._is_snapshot = True
        return twin

    def __getstate__(self) -> dict[str, Any]:
        state = vars(self) | {"_format": FORMAT}
        # Not every way of saving keeps two references to one object as one.
        state["_copied_from"] = self.estimator is self._copied_from
        for name, value in vars(self).items():
            if isinstance(value, timedelta):  # skops cannot open pandas' subclass of it
                state[name] = timedelta(seconds=value.total_seconds())
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        refuse_newer_format(state.pop("_format"), FORMAT, type(self).__name__)
        state["_copied_from"] = state["estimator"] if state["_copied_from"] else False
        self.__dict__.update(state)
