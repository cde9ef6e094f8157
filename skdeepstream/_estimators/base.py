"""What every estimator shares: checked parameters, a model on a device, and saving."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from .._data.reading import (
    blank_rows,
    block_slices,
    column_attributes,
    read_rows,
    read_with_schema,
    to_device,
)
from .._data.schema import Schema
from .._kernels import HOST, Array, Backend, get_backend
from .._state.formats import FORMAT, migrated
from .._state.parts import Part, duplicate, export, restore
from .._state.rollback import rolled_back_on_failure
from .idle import Idle, warn_of_idle
from .parameters import COMMON_RULES, Rule, check_parameters, comparable


class Estimator(BaseEstimator):
    """An estimator whose learned state is one ``Part``, in ``_model``."""

    _rules: ClassVar[dict[str, Rule]] = {}  # for each parameter beyond COMMON_RULES
    _fixed: ClassVar[tuple[str, ...]] = ()  # parameters that cannot change in mid-stream
    _idle: ClassVar[tuple[Idle, ...]] = ()
    _paper: ClassVar[dict[str, Any]] = {}  # what ``from_paper`` sets
    _takes_columns: ClassVar[bool] = False  # whether the model learns categories and times
    _takes_text: ClassVar[bool] = False  # and words, of text or of a very wide sparse matrix
    _takes_images: ClassVar[bool] = False
    _takes_rows: ClassVar[bool] = True  # and not only images
    _fitted_attributes: ClassVar[tuple[str, ...]] = (
        "_model",
        "_schema",
        "_fixed_values",
        "_is_configured",
        "n_features_in_",
        "feature_names_in_",
        "n_iter_",
    )

    categorical_features: Any = None  # these three are parameters if _takes_columns
    column_changes: str = "raise"
    chunk_size: int
    device: str
    max_features: int
    random_state: Any
    verbose: int
    n_features_in_: int
    _model: Any
    _schema: Schema
    _fixed_values: dict[str, Any]
    _is_configured = False  # whether the model runs with today's parameter values
    _warned: frozenset[str] = frozenset()  # idle parameters

    def __setattr__(self, name: str, value: Any) -> None:
        # Comparing all the parameters in every call would cost a tenth of learning one row.
        if name in self._rules or name in COMMON_RULES:
            self.__dict__.pop("_is_configured", None)
        super().__setattr__(name, value)

    def _new_model(self, n_features: int, backend: Backend) -> Any:
        """An untrained model, from parameters that passed their rules."""
        raise NotImplementedError

    def _configure(self, model: Any) -> None:
        """Hand a fitted model the current parameters. Refuse before changing anything."""
        raise NotImplementedError

    def _check_parameters(self) -> None:
        check_parameters(type(self).__name__, vars(self), COMMON_RULES | self._rules)

    def __sklearn_is_fitted__(self) -> bool:
        return "_model" in self.__dict__

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        tags.input_tags.dict = self._takes_columns
        return tags

    def reset(self) -> Self:
        """Forget everything learned, and keep the parameters.

        Returns
        -------
        self : object
            The estimator, unfitted.
        """
        for name in self._fitted_attributes:
            self.__dict__.pop(name, None)
        return self

    def set_params(self, **params: Any) -> Self:
        """Set parameters. They take effect at the next call that learns.

        One that cannot change in mid-stream is refused, by name, at the next ``partial_fit``.
        A new ``device`` moves a fitted model at once.

        Parameters
        ----------
        **params : dict
            Estimator parameters.

        Returns
        -------
        self : object
            The estimator.
        """
        moved = None
        if "device" in params and self.__sklearn_is_fitted__():
            moved = self._model_on(params["device"])
        super().set_params(**params)
        if moved is not None:
            self._model, self._is_configured = moved, False
        return self

    def _model_on(self, device: str) -> Any:
        check_parameters(type(self).__name__, {"device": device}, COMMON_RULES)
        backend = get_backend(device)
        if backend is self._model.backend:
            return self._model
        state = self._export(self._model)
        with backend.scope():
            return restore(state, backend)

    def _fitted_model(self) -> Any:
        """The model, wherever it is. Raises an error that ``hasattr`` understands."""
        if "_model" not in self.__dict__:
            raise NotFittedError(
                f"This {type(self).__name__} instance is not fitted yet. "
                "Call 'fit' or 'partial_fit' before using it."
            )
        return self._model

    def _placed_model(self) -> Any:
        """The model on ``device``. A saved one opens on the host, and moves at its first use."""
        if self._fitted_model().backend.device != self.device:
            self._model, self._is_configured = self._model_on(self.device), False
        return self._model

    def _backend_for_learning(self) -> Backend:
        """Check the parameters, if they changed, and give the backend to read the data with."""
        if self._is_configured:
            return self._model.backend
        self._check_parameters()
        if not self.__sklearn_is_fitted__():
            return get_backend(self.device)
        for name, value in self._fixed_values.items():
            if comparable(getattr(self, name)) != value:
                raise ValueError(
                    f"{name} cannot change in mid-stream: it was {value!r}, and is now "
                    f"{getattr(self, name)!r}. Set it back, or start afresh with fit or reset."
                )
        return self._placed_model().backend

    def _read_training_rows(self, X: Any, backend: Backend) -> tuple[Any, dict[str, Any]]:
        """The checked rows, and the attributes for ``_keep`` to set once they are accepted."""
        known = self.__dict__.get("_schema")
        rows, schema = read_with_schema(X, backend, self, known, learning=True)
        if known is not None:
            return rows, {} if schema is known else {"_schema": schema}
        fixed = {name: comparable(getattr(self, name)) for name in (*self._fixed, "random_state")}
        return rows, column_attributes(schema) | {"_schema": schema, "_fixed_values": fixed}

    def _model_for_learning(self, n_features: int, backend: Backend) -> Any:
        """The model under today's parameters. A new or wider one is not kept until ``_keep``."""
        self._warn_of_idle()
        if "_model" not in self.__dict__:
            return self._new_model(n_features, backend)
        if not self._is_configured:
            self._configure(self._model)
            self._is_configured = True
        if n_more := n_features - len(self._schema.kinds):
            wider = duplicate(self._model)
            wider.add_columns(n_more)
            self._configure(wider)
            return wider
        return self._model

    def _warn_of_idle(self) -> None:
        """Only once the rows are accepted, since a refused call must change nothing."""
        if not self._is_configured and (warned := warn_of_idle(self, self._warned)):
            self._warned = warned

    def _require_rows(self, labels: np.ndarray, y: Any) -> None:
        """The checks that only ``fit`` can make. ``labels`` is ``y`` less the weightless rows."""
        if not len(labels):
            raise ValueError(
                "Every row has weight zero, or X has no rows, so there is nothing to fit. "
                "Sample weights must contain at least one non-zero number."
            )

    def _keep(self, model: Any, first_attributes: dict[str, Any]) -> None:
        """Become fitted, if this is the first success. Later only the columns can be new."""
        if "_model" not in self.__dict__:
            for name, value in first_attributes.items():
                setattr(self, name, value)
            self._model, self._is_configured = model, True
        elif "_schema" in first_attributes:
            self._schema = first_attributes["_schema"]
            if model is not self._model:
                self.__dict__.update(column_attributes(self._schema), _model=model)

    @contextmanager
    def _afresh(self) -> Iterator[None]:
        """Forget everything, unless the body fails: a refused ``fit`` loses nothing."""
        with rolled_back_on_failure(self):
            self.reset()
            yield

    def _map_rows(self, X: Any, function: Callable[[Any, Array], Array]) -> Array:
        """``function(model, rows)`` over blocks of ``X``. Device input gives device output."""
        model = self._placed_model()
        backend = model.backend
        with backend.scope():
            rows, stays = read_rows(X, backend, self), backend.owns(X)
            n_rows = rows.shape[0]
            if n_rows == 1 and backend is HOST:
                return function(model, self._block(rows, slice(1), backend))
            if not n_rows:  # one blank row gives the answers' shape and dtype
                rows = blank_rows(1, self._schema)
            blocks = []
            for part in block_slices(*rows.shape):
                block = function(model, self._block(rows, part, backend))
                if stays != backend.owns(block):
                    block = backend.upload(block) if stays else backend.download(block)
                blocks.append(block)
            if len(blocks) == 1:
                return blocks[0][:n_rows]
            return (backend.xp if stays else np).concatenate(blocks)

    def _block(self, rows: Any, part: slice, backend: Backend) -> Any:
        """Some of the checked rows, as the model takes them."""
        return to_device(rows[part], backend)

    def _read_from_model(self, function: Callable[[Any], Array]) -> np.ndarray:
        """A host copy of the device array ``function(model)``."""
        model = self._fitted_model()
        with model.backend.scope():
            return np.array(model.backend.download(function(model)))

    def _export(self, part: Part) -> Any:
        with self._model.backend.scope():
            return export(part)

    def __getstate__(self) -> dict[str, Any]:
        state = {
            name: self._export(value) if isinstance(value, Part) else value
            for name, value in super().__getstate__().items()
            if name not in ("_is_configured", "_warned", "feature_names_in_")
        }
        return state | {"_format": FORMAT}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = migrated(state, type(self).__name__)
        # No scikit-learn object is inside, so its warning about other versions would be false.
        state.pop("_sklearn_version", None)
        host = get_backend("cpu")
        for name in state.keys() & self._fitted_attributes:
            state[name] = restore(state[name], host)
        self.__dict__.update(state)
        if "_schema" in state:
            self.__dict__.update(column_attributes(self._schema))
