"""The Adaptive DBN: a stream classifier that remembers by generating."""

from typing import Any, ClassVar, Self

import numpy as np

from .._belief.adaptive import AdaptiveLearner
from .._belief.categories import as_keys
from .._belief.class_memory import ClassMemory
from .._belief.settings import Settings
from .._belief.single_memory import SingleMemory
from .._data.classes import read_labels
from .._data.labels import family, label_keys, plain_value
from .._data.reading import original_cells
from .._data.rows import CATEGORY, Rows
from .._data.schema import CATEGORICAL_FEATURES, Schema
from .._data.targets import count_targets
from .._images.learners import ImageMemory
from .._images.model import ImageModel
from .._kernels import Backend
from .._nn import heads
from .._stream.model import LoopSettings, StreamModel
from . import belief_docs as docs
from .base import Estimator
from .belief import (
    BELIEF_RULES,
    FIXED,
    IDLE,
    PAPER,
    PAPER_EPOCHS,
    SOLVER,
    read_bins,
    read_settings,
    sampling_generator,
)
from .cells import Cells
from .groups import grouped
from .idle import Idle
from .parameters import AUTO, Rule, draw_seed, integer, is_auto, options, real
from .stream import Table
from .stream_classifier import StreamClassifier

_MAX_WAITING = 32  # rows of small calls are queued, and then scored together to save time


class AdaptiveDBNClassifier(StreamClassifier):
    __doc__ = f"""A stream classifier that remembers old classes without storing their rows.

    By default, each class has a small generative network of its own, and a row is assigned to the
    class whose network explains it best. :meth:`from_paper` gives the published form, in which a
    single network is retrained on its own samples and the new rows. See :doc:`/adaptive_dbn`.

    ``X`` may be a data frame or dicts, with numbers, categories and times, but no free text. It may
    also hold images: see :doc:`/images`. ``y`` has one label for each row.

    Rows are queued until their chunk is full, and are then learned and discarded. They are learned
    sooner if they add much to a class that has had few rows. A saved model contains the queued
    rows, and the rows of a very small class can be recovered from it.

    Parameters
    ----------
    hidden_layer_sizes : tuple of int, int or "auto", default="auto"
        The width of each RBM in a network, from the input up. ``"auto"`` is ``(64,)`` for each
        class, or ``(256,)`` with ``memory="single"``.
    memory : {{"per-class", "single"}}, default="per-class"
        One network for each class, or the paper's single network with a classifier on top.
    chunk_size : int, default=1000
        The number of rows that are learned together, and that make one entry of ``history_``.
    replay_ratio : float or "auto", default="auto"
        The number of generated rows that are trained on for each new row. More of them mean less
        forgetting, and slower adaptation. ``"auto"`` is 0 for ``"per-class"``, where no class can
        overwrite another, and 2 for ``"single"``.
    n_epochs : int, default=4
        The number of training passes over each chunk, for each layer.
{docs.TRAINING}
    n_components : int, default=28
        The most Gaussians in each network's mixture, which helps to classify and gives the starting
        point for samples. With 0 there are only the RBMs, as in the paper. Unlike in
        ``BernoulliRBM``, this is not the number of hidden units.
{docs.SAMPLING}
    mixture_weight : float, default=0.9
        Only for ``"per-class"``. A class's error on a row is a weighted mean of the row's distance
        from the class's mixture, which has this weight, and of its RBMs' reconstruction error.
    horizon : int, default=5000
        About how many of a class's latest rows are reflected in its mixture, and in the quantiles
        of the columns. After a drift, an old and a new memory compete for twice this many rows.
    solver : {{"irprop-", "irprop+"}}, default="irprop-"
        Only for ``"single"``: the optimiser of the classifier on top of the network.
    n_solver_iter : int, default=50
        Only for ``"single"``: the number of steps of that optimiser after each regeneration.
    categorical_features : array-like of str, int or bool, default=None
        Columns to treat as categories although they look like numbers or dates, such as numeric
        ids. Give their names, their indices, or a boolean mask.
    class_weight : dict, "balanced" or None, default=None
        The weight of each class. ``"balanced"`` uses the inverse of the classes' counts so far.
    column_changes : {{"raise", "adapt"}}, default="raise"
        What to do if a call has other columns than earlier calls had. With ``"adapt"``, the columns
        of a frame or dict are matched by name. An absent one is treated as missing, and a new one
        is learned from then on.
    max_iter : int or "auto", default="auto"
        The number of passes that ``fit`` makes over the rows. ``"auto"`` is 1 with ``"single"``.
        Otherwise it is from 3 on a small table to 1 on a long one.
    shuffle : bool, default=True
        Whether ``fit`` shuffles the rows in each pass.
    max_categories : int, default=65_536
        The most categories that are counted, in all columns together. The rarest are dropped.
    max_classes : int, default=1000
        The most classes. A call that would exceed it raises an error.
    max_history : int, default=2000
        The number of chunks that ``history_`` keeps.
{docs.RUNNING}
    verbose : bool or int, default=False
        Whether to print a line after each chunk.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels seen or declared so far, sorted.
    components_ : ndarray of shape (n_units, n_features)
        The first RBM's weights, summed over each column's ``n_bins`` visible units. For a column of
        categories, it is the Euclidean norm of their weights. With ``"per-class"``, it has the
        units of every class, in the order in which the classes arrived. For images, it holds the
        convolutional filters.
    drift_detected_ : bool
        Whether a rise in the error rate on known classes was detected during the last call.
    drifted_features_ : ndarray
        The names, or else the indices, of the columns whose values have changed in about the last
        2,000 rows.
    hidden_layer_sizes_ : tuple of int
        The number of units in each hidden layer of a network.
    history_ : dict of ndarray
        One entry for each chunk, under these keys: ``n_samples_seen``; the ``error`` and the
        ``reconstruction_loss``, both measured before the rows were learned; the first layer's
        ``width``; and whether ``drift`` was detected.
    n_iter_ : int
        The number of passes that ``fit`` made.
    n_samples_seen_ : int
        The number of rows so far, including those that are still queued.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if ``X`` had string names.

    References
    ----------
{docs.PAPER}

    Examples
    --------
    The digits arrive one at a time, and never return:

    >>> from sklearn.datasets import load_digits
    >>> from sklearn.model_selection import train_test_split
    >>> from skdeepstream import AdaptiveDBNClassifier
    >>> X, X_test, y, y_test = train_test_split(*load_digits(return_X_y=True), random_state=0)
    >>> model = AdaptiveDBNClassifier(random_state=0)
    >>> for digit in range(10):
    ...     model = model.partial_fit(X[y == digit], y[y == digit])
    >>> model.score(X_test, y_test) > 0.96
    True
    >>> rows, labels = model.sample(3, y=0)
    >>> rows.shape, labels
    ((3, 64), array([0, 0, 0]))
    """
    __doc__ = grouped(__doc__, docs.WORTH_TURNING, docs.OF_THE_PAPER)

    _rules: ClassVar[dict[str, Rule]] = (
        StreamClassifier._rules
        | BELIEF_RULES
        | {
            "categorical_features": CATEGORICAL_FEATURES,
            "horizon": integer(1),
            "max_categories": integer(1),
            "memory": options("per-class", "single"),
            "mixture_weight": real(0, 1, ends="[]"),
            "n_epochs": integer(1),
            "n_solver_iter": integer(1),
            "replay_ratio": AUTO | real(0, 1000, ends="[]"),
            "solver": SOLVER,
        }
    )
    _fixed = (*FIXED, "categorical_features", "memory")
    _idle = (
        *IDLE,
        Idle(("solver", "n_solver_iter"), "memory", lambda memory: memory == "per-class"),
        Idle(("mixture_weight",), "memory", lambda memory: memory == "single"),
    )
    _paper: ClassVar[dict[str, Any]] = PAPER | {
        "chunk_size": 6000,
        "memory": "single",
        "n_epochs": PAPER_EPOCHS,
        "replay_ratio": 2.0,
    }
    _fitted_attributes = (*StreamClassifier._fitted_attributes, "_cells")
    _takes_columns = True
    _cells = Cells.of({})

    def __init__(
        self,
        hidden_layer_sizes: Any = "auto",
        *,
        memory: str = "per-class",
        chunk_size: int = 1000,
        replay_ratio: float | str = "auto",
        n_epochs: int = 4,
        batch_size: int = 50,
        learning_rate: str = "annealed",
        learning_rate_init: float = 0.5,
        init_scale: float = 0.01,
        sample_visible: bool = False,
        n_bins: int | str = "auto",
        n_components: int = 28,
        component_rank: int = 24,
        gibbs_steps: int = 0,
        mixture_weight: float = 0.9,
        horizon: int = 5000,
        solver: str = "irprop-",
        n_solver_iter: int = 50,
        categorical_features: Any = None,
        class_weight: Any = None,
        column_changes: str = "raise",
        max_iter: int | str = "auto",
        shuffle: bool = True,
        max_categories: int = 65_536,
        max_classes: int = 1000,
        max_history: int = 2000,
        max_features: int = 20_000,
        device: str = "cpu",
        random_state: Any = None,
        verbose: int = False,
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.memory = memory
        self.chunk_size = chunk_size
        self.replay_ratio = replay_ratio
        self.n_epochs = n_epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.learning_rate_init = learning_rate_init
        self.init_scale = init_scale
        self.sample_visible = sample_visible
        self.n_bins = n_bins
        self.n_components = n_components
        self.component_rank = component_rank
        self.gibbs_steps = gibbs_steps
        self.mixture_weight = mixture_weight
        self.horizon = horizon
        self.solver = solver
        self.n_solver_iter = n_solver_iter
        self.categorical_features = categorical_features
        self.class_weight = class_weight
        self.column_changes = column_changes
        self.max_iter = max_iter
        self.shuffle = shuffle
        self.max_categories = max_categories
        self.max_classes = max_classes
        self.max_history = max_history
        self.max_features = max_features
        self.device = device
        self.random_state = random_state
        self.verbose = verbose

    @classmethod
    def from_paper(cls, **overrides: Any) -> Self:
        """Make the Adaptive DBN as published: one network that regenerates itself.

        Parameters
        ----------
        **overrides : dict
            Parameters whose values replace the paper's.

        Returns
        -------
        estimator : object
            An ordinary, unfitted estimator, whose values ``get_params`` shows.
        """
        return cls(**cls._paper | overrides)

    def _settings(self) -> Settings:
        widths, ratio = ((256,), 2.0) if self.memory == "single" else ((64,), 0.0)
        return read_settings(
            self,
            widths,
            n_epochs=int(self.n_epochs),
            horizon=int(self.horizon),
            n_irprop_iter=int(self.n_solver_iter),
            backtrack=self.solver == "irprop+",
            chunk_size=int(self.chunk_size),
            max_categories=int(self.max_categories),
            mixture_weight=float(self.mixture_weight),
            replay_ratio=ratio if is_auto(self.replay_ratio) else float(self.replay_ratio),
        )

    def _loop_settings(self) -> LoopSettings:
        return LoopSettings(
            chunk_size=int(self.chunk_size),
            forget_on_drift=False,  # the learner keeps its old memory until a new one does better
            max_history=int(self.max_history),
            max_waiting=_MAX_WAITING,
            readout_window=0,  # a read-out would store rows
        )

    def _new_model(self, n_features: int, backend: Backend) -> StreamModel:
        memory = SingleMemory(backend) if self.memory == "single" else ClassMemory(backend)
        n_bins, seed = read_bins(self.n_bins, n_features), draw_seed(self.random_state)
        learner = AdaptiveLearner(memory, n_features, n_bins, self._settings(), seed)
        return StreamModel(learner, heads.Classes(), self._loop_settings())

    def _add_discriminant(self, model: StreamModel) -> None:
        if self.memory == "per-class":
            _learner_of(model).student.memory = ImageMemory(model.backend)

    def _configure(self, model: StreamModel) -> None:
        model.settings, _learner_of(model).settings = self._loop_settings(), self._settings()

    def _read_targets(
        self, rows: Any, y: Any, sample_weight: Any, backend: Backend
    ) -> tuple[Any, np.ndarray, np.ndarray | None]:
        try:
            return super()._read_targets(rows, y, sample_weight, backend)
        except ValueError:
            if (n_targets := count_targets(y)) == 1:
                raise
        raise ValueError(
            f"y has {n_targets} labels a row, but {type(self).__name__} learns one. Use "
            "RADAEClassifier, which learns several, or wrap this estimator in scikit-learn's "
            "MultiOutputClassifier."
        )

    def _auto_passes(self, n_rows: int, n_features: int) -> int:
        return 1 if self.memory == "single" else min(max(10_000 // n_rows, 1), 3)

    def _end_fit(self) -> None:
        self._model.finish()

    def _read_training_rows(self, X: Any, backend: Backend) -> tuple[Any, dict[str, Any]]:
        """Also record the original value of each new category, so that ``sample`` can return it."""
        rows, attributes = super()._read_training_rows(X, backend)
        schema: Schema = attributes.get("_schema") or self._schema
        if not schema._mixed or not len(columns := np.flatnonzero(schema.kinds == CATEGORY)):
            return rows, attributes
        if type(rows) is Rows and self._cells.has_all(as_keys(rows.values[:, columns], columns)):
            return rows, attributes
        cells = self._cells.including(Cells.of(original_cells(X, backend, schema)))
        cells.refuse_text(schema, type(self).__name__)
        return rows, attributes | {"_cells": cells}

    def _learn(self, table: Table, *args: Any, **kwargs: Any) -> None:
        model = self.__dict__.get("_model")
        n_rows, history = (model.n_rows, model.history) if model else (0, None)
        try:
            super()._learn(table, *args, **kwargs)
        finally:
            model = self.__dict__.get("_model")
            if model and model.n_rows > n_rows and self._schema._mixed:
                self._cells = table.first_attributes.get("_cells", self._cells)
                if model.history is not history:  # a chunk has ended
                    self._with_known_cells()

    def forget(self, classes: Any) -> Self:
        """Remove classes, and erase their networks and their stored rows and values.

        With ``memory="single"``, the network is regenerated from its samples of the other classes.
        A removed label can be learned again later.

        Parameters
        ----------
        classes : label or array-like of shape (n_classes,)
            Some of ``classes_``, but not all.

        Returns
        -------
        self : object
            The estimator.
        """
        return super().forget(classes)._with_known_cells()

    def snapshot(self, keep_rows: bool = True) -> Self:
        """Make a copy that only predicts and samples, for threads to read while this one learns.

        Parameters
        ----------
        keep_rows : bool, default=True
            With True, the copy predicts exactly as this model does now. With False, it leaves out
            each class and Gaussian of fewer than three rows, and each category of fewer than five,
            because those rows could be recovered from them.

        Returns
        -------
        snapshot : object
            An estimator of the same class, which never changes and refuses to learn.
        """
        twin = super().snapshot(keep_rows)
        return twin if keep_rows else twin._with_known_cells()

    def _with_known_cells(self) -> Self:
        if len(self._cells.keys):
            keys = _learner_of(self._model).category_keys(self._model.waiting)
            self._cells = self._cells.only(keys)
        return self

    def sample(
        self, n_samples: int = 1, y: Any = None, random_state: Any = None
    ) -> tuple[Any, np.ndarray]:
        """Generate labelled rows from the model's memory.

        Parameters
        ----------
        n_samples : int, default=1
            How many rows to generate.
        y : label or array-like of shape (n_samples,), default=None
            One class for all rows, or one for each row. By default, the classes are drawn at random
            in the proportions that the model has learned.
        random_state : int, RandomState, Generator or None, default=None
            The seed of these samples. The model does not change.

        Returns
        -------
        X : ndarray, data frame or list of dicts, of shape (n_samples, n_features)
            The rows, in the units of the training rows. It is a NumPy array if all columns are
            numbers. With categories or times, it is a data frame of the kind that the first call
            had, or a list of dicts. Times are in their columns' time zones.
        y : ndarray of shape (n_samples,)
            Their labels.
        """
        Estimator._check_parameters(self)  # a snapshot may sample too
        model, rng = self._placed_model(), sampling_generator(n_samples, random_state)
        learner = _learner_of(model)
        if type(model) is ImageModel:
            raise ValueError(
                "This model remembers the convolutional features of images, from which no image "
                "can be drawn. To generate images, train a model on X.reshape(len(X), -1), and "
                "reshape its samples."
            )
        if not learner.student.known.any():
            raise ValueError("No class that is left has been learned. Call partial_fit first.")
        with model.backend.scope():
            wanted = None if y is None else self._wanted_numbers(y, n_samples)
            rows, numbers = learner.sample(n_samples, wanted, int(self.gibbs_steps), rng)
        if self._schema._mixed:
            rows[:, learner.kinds != self._schema.kinds] = np.nan  # not yet learned
            rows = self._cells.table(rows, self._schema)
        return rows, self._classes.by_number()[numbers]

    def _wanted_numbers(self, y: Any, n_samples: int) -> np.ndarray:
        if np.ndim(y) == 0:
            y = y.reshape(1) if hasattr(y, "reshape") else [y]
        labels = read_labels(y, self._model.backend)
        if len(labels) not in (1, n_samples):
            raise ValueError(
                f"y has {len(labels)} labels, but n_samples is {n_samples}. "
                "Pass one label for all rows, or one for each."
            )
        taught = self._classes.by_number()[np.flatnonzero(_learner_of(self._model).student.known)]
        known = set(label_keys(taught)) if family(taught) == family(labels) else set()
        for label, key in zip(labels, label_keys(labels), strict=True):
            if key not in known:
                raise ValueError(
                    f"No row of class {plain_value(label)!r} has been learned, so none can be "
                    "generated. Choose y among the labels that partial_fit has seen."
                )
        return np.resize(self._classes.encode(labels), n_samples)


def _learner_of(model: StreamModel) -> AdaptiveLearner:
    assert isinstance(model.learner, AdaptiveLearner)
    return model.learner
