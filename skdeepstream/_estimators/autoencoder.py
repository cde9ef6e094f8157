"""What SDAE, MI-DAE and RA-DAE share: everything but the structure policy and the target."""

import math
from dataclasses import fields
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
from sklearn.base import clone

from .._dae.filters import by_word
from .._dae.learner import AutoencoderLearner
from .._dae.optimizers import N_MOMENTS
from .._dae.policies import Policy
from .._dae.settings import Settings
from .._dae.targets import Target
from .._data.reading import block_slices, to_device
from .._data.schema import CATEGORICAL_FEATURES
from .._features.coder import WIDEST_TABLE
from .._kernels import Array, Backend
from .._kernels.network_kernels import ACTIVATIONS
from .._stacking.amount_blend import AmountBlend
from .._stacking.blend import Blend
from .._stacking.learner import Readout
from .idle import Idle
from .insight import Insight
from .parameters import (
    AUTO,
    BOOLEAN,
    POSITIVE,
    Rule,
    draw_seed,
    integer,
    is_auto,
    layer_sizes,
    options,
    real,
)
from .stream import StreamEstimator, Table

T = TypeVar("T")

Model = AutoencoderLearner | Readout

_POOL_VALUES = 2**23  # at most this many numbers in a pool whose size is "auto"
_MOST_MASKED = 0.35
_SLOWING_ROWS = 5000
_FIT_STEPS, _MOST_PASSES = 2000, 50  # that max_iter="auto" aims at, and allows
_HELD_BACK, _FEWEST_TO_HOLD_BACK = 4, 20  # one row in so many, of a table of at least so many
_STANDARD_ERRORS = 1.5  # by which more passes must beat one
_PATIENCE = 2  # passes without gain, beyond as many again as the best took


def _automatic(n_features: int, scaling: str, smallest_batch: int) -> dict[str, Any]:
    """The values of "auto". They depend on the number of columns and their coding alone."""
    is_table = scaling == "auto" and n_features <= WIDEST_TABLE  # so a column has many inputs
    # A step on a wide table costs mostly its optimiser, so there more rows share one.
    batch_size = min(128, max(8, n_features // 8))
    # The weights of a wide table are many and noisy, and gain from being averaged over more steps:
    # 64 for the narrowest, which must follow drift, and about a thousand for images.
    n_averaged_steps = 8 * batch_size
    shortest_average = 500  # rows
    # Up to 50 columns every one counts; beyond that, others can more and more stand in for it.
    redundancy = max(0, n_features - 50) / (n_features + 200)
    return {
        "averaging_rows": shortest_average + n_averaged_steps * batch_size,
        "batch_size": min(batch_size, max(smallest_batch, n_features // 8)),
        "corruption": _MOST_MASKED * redundancy,
        # Every weight moves by about the rate, so a unit's input moves with the root of its fan-in.
        "learning_rate_init": 0.003 if is_table else 0.01 / math.sqrt(max(1, n_features / 100)),
        "pool_size": max(1000, min(10_000, _POOL_VALUES // n_features)),
        # The reconstruction loss is a sum over the columns, and must not drown the labels' loss.
        "reconstruction_weight": min(0.005, 1.5 / n_features),
        "regularization": float(is_table),
        "replay_rows": max(40, batch_size),
    }


class Autoencoder(Insight):
    """A stacked denoising autoencoder on a stream. Subclasses choose the policy and the target."""

    _rules: ClassVar[dict[str, Rule]] = StreamEstimator._rules | {
        "activation": options(*ACTIVATIONS),
        "averaging_rows": AUTO | integer(0),
        "batch_size": AUTO | integer(1),
        "categorical_features": CATEGORICAL_FEATURES,
        "corruption": AUTO | real(0, 1),
        "diverse_share": real(0, 1, "[]"),
        "forget_on_drift": BOOLEAN,
        "label_smoothing": real(0, 1),
        "learning_rate_init": AUTO | POSITIVE,
        "loss": options("categorical", "binary"),
        "max_categories": integer(1),
        "max_waiting": integer(0, 1000),  # the read-out's table grows with its square
        "n_steps": integer(1),
        "pool_size": AUTO | integer(1),
        "pretrain_rows": integer(0),
        "readout_window": integer(0),
        "reconstruction_share": real(0, 1, "(]"),
        "reconstruction_weight": AUTO | real(0, 1e6),
        "regularization": AUTO | real(0, 2, "[]"),
        "replay_rows": AUTO | integer(0),
        "scaling": options("auto", "running", "unit"),
        "self_training": real(0, 1e6),
        "similarity_threshold": options(None) | real(0, 1, "[]"),
        "solver": options(*N_MOMENTS),
    }
    _fixed: ClassVar[tuple[str, ...]] = (
        "activation",
        "categorical_features",
        "chunk_size",
        "hidden_layer_sizes",
        "max_waiting",
        "pool_size",
        "readout_window",
        "scaling",
        "similarity_threshold",
        "solver",
    )
    _idle: ClassVar[tuple[Idle, ...]] = (
        Idle(("label_smoothing",), "loss", lambda loss: loss == "binary"),
        Idle(("max_waiting",), "readout_window", lambda size: size == 0),
        Idle(("diverse_share",), "replay_rows", lambda n_rows: n_rows == 0),
    )
    _constants: ClassVar[dict[str, Any]] = {}  # settings that are no parameter
    _smallest_batch: ClassVar[int] = 8
    _target: ClassVar[type[Target]]
    _blend: ClassVar[type[Blend] | type[AmountBlend]]

    _takes_columns = _takes_text = True
    hidden_layer_sizes: Any
    _model: Model

    def _store(self, arguments: dict[str, Any]) -> None:
        """Keep each argument of ``__init__`` under its own name, as scikit-learn requires."""
        self.__dict__.update({name: value for name, value in arguments.items() if name != "self"})

    def _new_policy(
        self, backend: Backend, settings: Settings, n_features: int, width: int
    ) -> Policy:
        raise NotImplementedError

    def _value(self, name: str) -> Any:
        return self._constants[name] if name in self._constants else getattr(self, name)

    def _collect(self, settings_class: type[T], **given: Any) -> T:
        """A dataclass of ``given`` values and the parameters of the other names, as builtins."""
        values = {}
        for field in fields(settings_class):  # type: ignore[arg-type]
            value = given[field.name] if field.name in given else self._value(field.name)
            value = np.asarray(value).tolist()
            values[field.name] = tuple(value) if isinstance(value, list) else value
        return settings_class(**values)

    def _settings(self, n_features: int) -> Settings:
        automatic = _automatic(n_features, self._value("scaling"), self._smallest_batch)
        chosen = {name: value for name, value in automatic.items() if is_auto(self._value(name))}
        slows = "learning_rate_init" in chosen and automatic["regularization"]
        chosen["slowing_rows"] = _SLOWING_ROWS if slows else 0
        return self._collect(Settings, steps_per_batch=self._value("n_steps"), **chosen)

    def _new_model(self, n_features: int, backend: Backend) -> Model:
        auto_width = min(512, max(128, n_features))
        widths = list(layer_sizes(self.hidden_layer_sizes, (auto_width,)))
        settings = self._settings(n_features)
        policy = self._new_policy(backend, settings, n_features, widths[0])
        seed = draw_seed(self.random_state)
        target = self._target(backend)
        learner = AutoencoderLearner(target, settings, policy, n_features, widths, seed)
        return (
            Readout(learner, self._blend(backend), n_features)
            if settings.readout_window
            else learner
        )

    def _configure(self, model: Model) -> None:
        n_columns = model.n_columns  # a very wide sparse matrix is one
        settings = self._settings(n_columns)
        policy = self._new_policy(model.backend, settings, n_columns, model.widths()[0])
        model.configure(settings, policy)

    @property
    def components_(self) -> Any:
        """The first layer's weights, of shape (n_units, n_features); sparse if ``X`` was words."""
        model = self._fitted_model()
        if not self._schema.hashed:
            return super().components_
        learner = model.learner if isinstance(model, Readout) else model
        with model.backend.scope():
            return by_word(learner.trainer.network, learner.coder, self._schema.n_features)

    def _auto_passes(self, n_rows: int, n_features: int) -> int:
        n_batches = math.ceil(n_rows / self._settings(n_features).batch_size)
        return min(_MOST_PASSES, math.ceil(_FIT_STEPS / n_batches))

    def _choose_passes(self, table: Table, backend: Backend) -> int:
        """As many as help on rows held back from a trial: more would memorise wrong labels."""
        n_rows, most = len(table.labels), self._auto_passes(*table.rows.shape)
        if most == 1 or n_rows < _FEWEST_TO_HOLD_BACK:
            return most
        held = np.zeros(n_rows, bool)
        held[table.labels.argsort(kind="stable")[_HELD_BACK // 2 :: _HELD_BACK]] = True
        held_rows = np.flatnonzero(held)
        rows = table.rows[backend.upload(held_rows) if backend.owns(table.rows) else held_rows]
        labels = table.labels[held]
        trial = clone(self).set_params(verbose=False)
        weights = np.ones(len(held_rows)) if table.weights is None else table.weights[held]
        if self.class_weight == "balanced":
            _, numbers, counts = np.unique(labels, return_inverse=True, return_counts=True)
            weights = weights / counts[numbers]
        weights = weights / weights.max()
        losses, best = [], 0
        for done, _ in enumerate(trial._passes(table, backend, np.flatnonzero(~held))):
            losses.append(weights * trial._row_losses(trial._host_answers(rows), labels))
            if losses[done].sum() < losses[best].sum():
                best = done
            if done + 1 in (most, 2 * (best + 1) + _PATIENCE):
                break
        gains = losses[0] - losses[best]
        is_real = gains.mean() * math.sqrt(len(gains)) > _STANDARD_ERRORS * gains.std()
        return best + 1 if is_real else 1

    def _row_losses(self, answers: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """A loss that a few wrong labels cannot blow up."""
        raise NotImplementedError

    def _host_answers(self, rows: Any) -> np.ndarray:
        model = self._model
        blocks = (to_device(rows[part], model.backend) for part in block_slices(*rows.shape))
        return np.concatenate([model.backend.download(model.answers(X)) for X in blocks])

    def partial_fit_unlabeled(self, X: Any) -> Self:
        """Learn from rows that have no label. They may come first, or between labelled ones.

        The rows train the reconstruction and, with ``self_training``, the classifier too. They
        join no pool and do not count towards a chunk.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows, in any units. NaN marks a missing value.

        Returns
        -------
        self : object
            The updated estimator.
        """
        backend = self._backend_for_learning()
        with backend.scope():
            rows, first_attributes = self._read_training_rows(X, backend)
            model = self._model_for_learning(rows.shape[1], backend)
            size, drifted = model.settings.chunk_size, False
            for start in range(0, rows.shape[0], size):
                model.learn_unlabelled(to_device(rows[start : start + size], backend))
                self._keep(model, first_attributes)
                self.drift_detected_ = drifted = drifted or model.drifted
        return self

    def encode(self, X: Any) -> Array:
        """Give the top hidden layer's code for each row.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows. NaN marks a missing value.

        Returns
        -------
        codes : ndarray of shape (n_samples, hidden_layer_sizes_[-1])
            Float32. A CuPy array if ``X`` is one.
        """
        return self._map_rows(X, lambda model, rows: model.encode(rows))
