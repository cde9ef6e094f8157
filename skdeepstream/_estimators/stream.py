"""What the stream estimators share: cutting calls into chunks, and passes of ``fit``."""

from collections.abc import Iterator
from itertools import count, islice
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from .._data.images import Images
from .._data.reading import on_host
from .._images.layer import Convolution, auto_filters, auto_patch_size
from .._images.model import ImageModel
from .._kernels import Array, Backend
from .._nn.heads import Classes
from .._state.parts import altered, new_generator
from .._stream.model import StreamModel
from .._stream.observed import Observed
from .._stream.weights import TypicalWeights
from .base import Estimator
from .parameters import (
    AUTO,
    BOOLEAN,
    LAYERS,
    Rule,
    check_parameters,
    draw_seed,
    integer,
    is_auto,
    options,
)
from .snapshots import MayBeSnapshot

_NO_COUNTS = np.zeros(0, np.int64)


class Table(NamedTuple):
    """A call's checked input, and the attributes to set once some of it has been learned."""

    rows: Any
    labels: np.ndarray
    weights: np.ndarray | None
    first_attributes: dict[str, Any]


class Piece(NamedTuple):
    """The labels of rows that go to the model together."""

    targets: np.ndarray  # as ``StreamModel.learn`` takes them
    numbers: Any  # of their classes; amounts count as one
    n_classes: int  # or of labels, or of targets
    known: Any  # see ``StreamEstimator._open_call``


class StreamEstimator(MayBeSnapshot, Estimator):
    """A classifier or regressor whose model is a ``StreamModel``."""

    _rules: ClassVar[dict[str, Rule]] = {
        "chunk_size": integer(1),
        "column_changes": options("raise", "adapt"),
        "hidden_layer_sizes": LAYERS,
        "max_history": integer(1),
        "max_iter": AUTO | integer(1),
        "shuffle": BOOLEAN,
    }
    _fitted_attributes = (
        *Estimator._fitted_attributes,
        "_class_counts",
        "_typical_weights",
        "_n_left_out",
        "drift_detected_",
    )

    _takes_images = True

    class_weight: Any = None  # a parameter of the classifiers
    max_iter: Any
    shuffle: bool
    _model: StreamModel
    _class_counts: np.ndarray  # rows so far, by class number
    _typical_weights = TypicalWeights()
    _n_left_out = 0  # rows whose weight was negligible

    def _read_targets(
        self, rows: Any, y: Any, sample_weight: Any, backend: Backend
    ) -> tuple[Any, np.ndarray, np.ndarray | None]:
        """Rows, labels and weights, less the weightless rows."""
        raise NotImplementedError

    def _open_call(self, labels: np.ndarray, declared: np.ndarray | None) -> Any:
        """Refuse what cannot be learned, and give what is known of the labels so far."""

    def _choose_head(self, model: StreamModel, labels: np.ndarray) -> None:
        """Where the first labels decide which head a model needs."""

    def _piece(self, known: Any, labels: np.ndarray) -> Piece:
        raise NotImplementedError

    def _known_piece(self, label: np.ndarray) -> Piece | None:
        """The ``_piece`` of one label, if the model has learned its like before."""
        return self._piece(None, label) if "_class_counts" in self.__dict__ else None

    def _close_piece(self, known: Any) -> None:
        """Keep what is known of the labels, now that a piece has been learned."""

    def _auto_passes(self, n_rows: int, n_features: int) -> int:
        """How many passes ``max_iter="auto"`` makes over a table of this shape."""
        raise NotImplementedError

    def _end_fit(self) -> None:
        """Learn whatever rows the model still holds in waiting."""

    def _block(self, rows: Any, part: slice, backend: Backend) -> Any:
        return on_host(rows, part, backend)

    def _model_for_rows(
        self, rows: Any, backend: Backend, labels: np.ndarray | None = None
    ) -> StreamModel:
        """``_model_for_learning``, with a convolutional layer in front if the rows are images."""
        if "_model" in self.__dict__ or type(rows) is not Images:
            model = self._model_for_learning(rows.shape[1], backend)
            if type(model) is not ImageModel:
                return model
        else:
            shape, seed = rows.pooled_shape, draw_seed(self.random_state)
            layer = Convolution(backend, shape, auto_filters(shape), auto_patch_size(shape), seed)
            layer.refuse_more_than(self.max_features)
            new = self._model_for_learning(layer.n_features, backend)
            self._add_discriminant(new)
            model = ImageModel(new, layer)
        for checkpoint in model.checkpoints:  # it may take the model's place
            self._configure(checkpoint)
        if labels is not None:
            for each in (model, *model.checkpoints):
                self._choose_head(each, labels)
                if isinstance(each.head, Classes):
                    # The window would favour the classes of the moment, and its vote on thousands
                    # of features is slow. An image's class is judged from the image.
                    each.settings = altered(each.settings, readout_window=0)
        return model

    def _add_discriminant(self, model: StreamModel) -> None:
        """To an untrained model of images, if it can use one."""

    def _require_targets(self, n_targets: int, n_known: int | None) -> None:
        if n_known not in (None, n_targets):
            raise ValueError(
                f"y has {n_targets} target(s) a row, but this {type(self).__name__} has learned "
                f"{n_known}. Pass the same targets in every call, with NaN for one that is not "
                "known, or start afresh with fit or reset."
            )

    def _check_parameters(self) -> None:
        self._refuse_if_snapshot()  # it is never configured, so every call that learns comes here
        super()._check_parameters()

    def reset(self) -> Self:
        """Forget everything learned, and keep the parameters.

        Returns
        -------
        self : object
            The estimator, unfitted.
        """
        self._refuse_if_snapshot()
        return super().reset()

    @property
    def n_samples_seen_(self) -> int:
        """The number of rows learned, counting each pass of ``fit``."""
        return self._fitted_model().n_rows + self._n_left_out

    @property
    def hidden_layer_sizes_(self) -> tuple[int, ...]:
        """Today's number of units in each hidden layer."""
        return self._fitted_model().widths()

    @property
    def history_(self) -> dict[str, np.ndarray]:
        """One entry for each of the last ``max_history`` chunks."""
        columns = self._fitted_model().history.columns
        return {name: column.copy() for name, column in columns.items()}

    @property
    def components_(self) -> np.ndarray:
        """The first layer's weights, of shape (n_units, n_features); for images, the filters."""
        model = self._fitted_model()
        with model.backend.scope():
            return model.layer.kernels() if type(model) is ImageModel else model.learner.filters()

    @property
    def drifted_features_(self) -> np.ndarray:
        """The columns whose values have changed in about the last 2,000 rows."""
        columns, names = self._fitted_model().column_drift.drifted(), self._schema.names
        return columns if names is None else np.array(names, object)[columns]

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Forget everything, then learn every row, in ``max_iter`` passes.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows, in any units. NaN marks a missing value. Images have the shape (n_samples,
            height, width) or (n_samples, height, width, n_channels): see :doc:`/images`.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            Their labels or, for a regressor, their targets. See :meth:`partial_fit`.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each row counts. A row of weight zero is ignored.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        if y is None:
            learns_unlabelled = hasattr(self, "partial_fit_unlabeled")
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None. To "
                "learn from rows without labels, use "
                + ("partial_fit_unlabeled(X)." if learns_unlabelled else "DeepBeliefNetwork.")
            )
        with self._afresh():
            backend = self._backend_for_learning()
            with backend.scope():
                rows, first_attributes = self._read_training_rows(X, backend)
                rows, labels, weights = self._read_targets(rows, y, sample_weight, backend)
                self._require_rows(labels, y)
                table = Table(rows, labels, weights, first_attributes)
                n_passes = (
                    self._choose_passes(table, backend) if is_auto(self.max_iter) else self.max_iter
                )
                for _ in islice(self._passes(table, backend), n_passes):
                    pass
                self._end_fit()
            self.n_iter_ = int(n_passes)
        return self

    def _choose_passes(self, table: Table, backend: Backend) -> int:
        return self._auto_passes(*table.rows.shape)

    def _passes(
        self, table: Table, backend: Backend, used: np.ndarray | None = None
    ) -> Iterator[None]:
        """Learn the table, or its ``used`` rows, once more each time that this is advanced."""
        rng = new_generator(draw_seed(self.random_state) + 1) if self.shuffle else None
        for done in count():
            order = used
            if rng is not None:
                order = rng.permutation(len(table.labels) if used is None else used)
            self._learn(table, backend, None, order, repeated=done > 0)
            yield

    def _learn(
        self,
        table: Table,
        backend: Backend,
        declared: np.ndarray | None = None,
        order: np.ndarray | None = None,
        repeated: bool = False,
        observed: Observed | None = None,
    ) -> None:
        """Feed checked rows to the model, piece by piece, in ``order`` if one is given."""
        rows, labels, weights, first_attributes = table
        if declared is None and not repeated and self._learn_routine_row(table, backend, observed):
            return
        known = self._open_call(labels, declared)
        model = self._model_for_rows(rows, backend, labels)
        self._choose_head(model, labels)
        counts = self.__dict__.get("_class_counts", _NO_COUNTS)
        start, drifted = 0, False
        if not len(labels) and "_model" in self.__dict__:
            self.drift_detected_ = False  # it speaks of the last call
        while start < len(labels if order is None else order):
            stop = start + model.room()
            piece: Any = slice(start, stop) if order is None else order[start:stop]
            targets, numbers, n_classes, known = self._piece(known, labels[piece])
            totals = np.bincount(numbers, minlength=n_classes)
            if len(totals) > len(counts):
                counts = np.pad(counts, (0, len(totals) - len(counts)))
            totals += counts
            typical, piece_weights, n_left_out = self._typical_weights, None, 0
            if weights is not None or self.class_weight is not None:
                given = None if weights is None else weights[piece]
                typical, piece_weights = self._weigh(labels[piece], numbers, given, counts, totals)
                if n_left_out := len(numbers) - int(np.count_nonzero(piece_weights)):
                    kept = np.flatnonzero(piece_weights)
                    piece = start + kept if order is None else piece[kept]
                    targets, piece_weights = targets[kept], piece_weights[kept]
            history = model.history
            if len(targets):
                X = on_host(rows, piece, backend)
                earlier = None if observed is None else observed[piece]
                model.learn(X, targets, piece_weights, n_classes, repeated, earlier)
                drifted = drifted or model.drifted
            self._keep(model, first_attributes)
            self._close_piece(known)
            self._class_counts = counts = totals
            self._typical_weights, self._n_left_out = typical, self._n_left_out + n_left_out
            self.drift_detected_ = drifted
            if self.verbose and model.history is not history:
                self._report_chunk()
            start = stop

    def _learn_routine_row(self, table: Table, backend: Backend, observed: Observed | None) -> bool:
        """Learn a single row that brings nothing new to check, weigh or report, and say if it was.

        The general way gives the same model, but takes longer than queueing the row does.
        """
        rows, labels, weights, first_attributes = table
        if not (self._is_configured and labels.shape == (1,) and weights is None):
            return False
        if first_attributes or self.verbose or self.class_weight is not None:
            return False
        if type(model := self._model) is ImageModel or not (piece := self._known_piece(labels)):
            return False
        counts = self._class_counts.copy()
        counts[piece.numbers[0]] += 1
        row = on_host(rows, slice(1), backend)
        model.learn(row, piece.targets, None, piece.n_classes, False, observed)
        self.__dict__.update(_class_counts=counts, drift_detected_=model.drifted)
        return True

    def _weigh(
        self,
        labels: np.ndarray,
        numbers: np.ndarray,
        weights: np.ndarray | None,
        n_before: np.ndarray,
        n_after: np.ndarray,
    ) -> tuple[TypicalWeights, np.ndarray]:
        """A piece's final weights, given the counts of each class before and after it."""
        assert weights is not None
        return self._typical_weights.tamed(weights, numbers, n_before)

    def _report_chunk(self) -> None:
        last = {name: column[-1] for name, column in self._model.history.columns.items()}
        print(
            f"{type(self).__name__}: {last['n_samples_seen']} rows, error {last['error']:.3f}, "
            f"width {last['width']}{', drift' if last['drift'] else ''}"
        )

    def reconstruction_error(self, X: Any) -> Array:
        """Say how badly each row is reconstructed, so that odd rows stand out.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows. NaN marks a missing value.

        Returns
        -------
        errors : ndarray of shape (n_samples,)
            The reconstruction loss in the model's own scale. A CuPy array if ``X`` is one.
        """
        return self._map_rows(X, lambda model, rows: model.reconstruction_error(rows))

    def novelty(self, X: Any) -> Array:
        """Say how unlike the recent rows each row is.

        Recent rows are scored before they are learned, so ``novelty(X) > 0.99`` marks about 1% of
        the rows that are like them, on any stream.

        Parameters
        ----------
        X : {array-like, sparse matrix, data frame, dict} of shape (n_samples, n_features)
            The rows. NaN marks a missing value.

        Returns
        -------
        novelty : ndarray of shape (n_samples,)
            From 0 to 1: the share of recent rows that were less odd. A CuPy array if ``X`` is one.
        """
        return self._map_rows(X, lambda model, rows: model.novelty(rows))

    def snapshot(self, keep_rows: bool = True) -> Self:
        """Make a small copy that only predicts, for other threads to read while this one learns.

        Parameters
        ----------
        keep_rows : bool, default=True
            With True, the copy predicts exactly as this model does now. With False, it holds no
            training row, and does without what those add: see :doc:`/production`.

        Returns
        -------
        snapshot : object
            An estimator of the same class, which never changes and refuses to learn.
        """
        check_parameters("snapshot", {"keep_rows": keep_rows}, {"keep_rows": BOOLEAN})
        model = self._placed_model()
        with model.backend.scope():
            frozen = model.snapshot(bool(keep_rows))
        twin = object.__new__(type(self))
        # The other fitted attributes are replaced as the model learns, and never changed.
        twin.__dict__.update(vars(self), _model=frozen, _is_configured=False, _is_snapshot=True)
        return twin
