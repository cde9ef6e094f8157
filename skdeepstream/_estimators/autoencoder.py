"""What SDAE, MI-DAE and RA-DAE share: everything but the structure policy and the target."""

import math
from dataclasses import fields
from typing import Any, ClassVar, Self, TypeVar

import numpy as np

from .._dae.filters import by_word
from .._dae.learner import AutoencoderLearner
from .._dae.policies.base import Policy
from .._dae.settings import Settings
from .._data.reading import on_host
from .._data.rows import Rows
from .._data.schema import CATEGORICAL_FEATURES
from .._features.encoder import WIDEST_TABLE
from .._images.learners import ImageLearner
from .._images.model import ImageModel
from .._kernels import Array, Backend
from .._kernels.network_kernels import ACTIVATIONS
from .._nn.heads import Head
from .._nn.optimizers import N_MOMENTS
from .._stream.model import LoopSettings, StreamModel
from . import passes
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


_POOL_VALUES = 2**23  # at most this many numbers in a pool whose size is "auto"
_LEAST_MASKED, _MOST_MASKED = 0.03, 0.35
_FIT_STEPS, _MOST_PASSES = 2000, 50  # that max_iter="auto" aims at, and allows


def _automatic(n_features: int, scaling: str) -> dict[str, Any]:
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
        "batch_size": batch_size,
        # A little is masked even so, or a column that goes blank would leave the model as sure.
        "corruption": max(_LEAST_MASKED, _MOST_MASKED * redundancy),
        "learning_rate_init": None,
        "pool_size": max(1000, min(20_000, _POOL_VALUES // n_features)),
        # The reconstruction loss is a sum over the inputs, and must not drown the labels' loss.
        "reconstruction_weight": 0.0005 if is_table else min(0.005, 1.5 / n_features),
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
        "loss": options("categorical", "binary", "squashed"),
        "max_categories": integer(1),
        "max_waiting": integer(0, 1000),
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
        Idle(("label_smoothing",), "loss", lambda loss: loss in ("binary", "squashed")),
        Idle(("max_waiting",), "readout_window", lambda size: size == 0),
        Idle(("diverse_share",), "replay_rows", lambda n_rows: n_rows == 0),
    )
    _constants: ClassVar[dict[str, Any]] = {}  # settings that are no parameter
    _takes_columns = _takes_text = True
    hidden_layer_sizes: Any

    def _store(self, arguments: dict[str, Any]) -> None:
        """Keep each argument of ``__init__`` under its own name, as scikit-learn requires."""
        self.__dict__.update({name: value for name, value in arguments.items() if name != "self"})

    def _new_policy(self, settings: Settings, width: int, n_features: int) -> Policy:
        raise NotImplementedError

    def _new_head(self) -> Head:
        raise NotImplementedError

    def _truth(self, labels: np.ndarray) -> np.ndarray:
        """The answers that would be right for these checked labels."""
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
        automatic = _automatic(n_features, self._value("scaling"))
        chosen = {name: value for name, value in automatic.items() if is_auto(self._value(name))}
        return self._collect(Settings, **chosen)

    def _new_model(self, n_features: int, backend: Backend) -> StreamModel:
        auto_width = min(512, max(96, n_features))
        widths = list(layer_sizes(self.hidden_layer_sizes, (auto_width,)))
        settings, seed = self._settings(n_features), draw_seed(self.random_state)
        policy = self._new_policy(settings, widths[0], n_features)
        learner = AutoencoderLearner(backend, settings, policy, n_features, widths, seed)
        return StreamModel(learner, self._new_head(), self._collect(LoopSettings))

    def _add_discriminant(self, model: Any) -> None:
        model.learner = ImageLearner(model.learner)

    def _configure(self, model: StreamModel) -> None:
        learner: Any = model.learner
        settings = self._settings(len(learner.kinds))  # a very wide sparse matrix is one column
        model.settings = self._collect(LoopSettings)
        learner.policy.configure(self._new_policy(settings, model.widths()[0], len(learner.kinds)))
        learner.settings = settings

    @property
    def components_(self) -> Any:
        """The first layer's weights, of shape (n_units, n_features); sparse if ``X`` was words."""
        model = self._fitted_model()
        if not self._schema.hashed:
            return super().components_
        experts = model.learner.experts
        with model.backend.scope():
            return by_word(experts.autoencoder, experts.encoder, self._schema.n_features)

    def _auto_passes(self, n_rows: int, n_features: int) -> int:
        n_batches = math.ceil(n_rows / self._settings(n_features).batch_size)
        return min(_MOST_PASSES, math.ceil(_FIT_STEPS / n_batches))

    def _choose_passes(self, table: Table, backend: Backend) -> int:
        return passes.by_trial(self, table, backend, self._auto_passes(*table.rows.shape))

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
            model = self._model_for_rows(rows, backend)
            size, drifted = model.settings.chunk_size, False
            for start in range(0, rows.shape[0], size):
                model.learn_unlabelled(on_host(rows, slice(start, start + size), backend))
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
        return self._map_rows(X, _codes)


def _codes(model: Any, rows: Rows) -> np.ndarray:
    return model.learner.experts.encode(model.features(rows) if type(model) is ImageModel else rows)
