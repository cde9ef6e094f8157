"""What the four stream classifiers share: classes that come at any time, and their weights."""

from collections.abc import Mapping, Set
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from .._data.classes import Classes, read_labels, weigh_classes
from .._data.labels import label_keys
from .._state.parts import duplicate
from .._stream.weights import TypicalWeights
from .classifier import Classifier
from .parameters import CLASS_WEIGHT, Rule, integer
from .stream import Piece, StreamEstimator, Table

_NONE = Classes()


class _Known(NamedTuple):
    classes: Classes
    are_all: bool  # whether the call has no others


class StreamClassifier(Classifier, StreamEstimator):
    """A classifier whose model is a ``StreamModel``."""

    _rules: ClassVar[dict[str, Rule]] = StreamEstimator._rules | {
        "class_weight": CLASS_WEIGHT,
        "max_classes": integer(1),
    }
    _fitted_attributes = (
        *Classifier._fitted_attributes,
        *StreamEstimator._fitted_attributes,
        "_declared_labels",
    )

    _declared_labels: np.ndarray  # by a call of no weight

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn the next rows of the stream: any number of them, with any classes.

        A call that raises changes nothing, except that the chunks learned before a diverging
        one are kept.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows, oldest first, in any units. NaN marks a missing value.
        y : array-like of shape (n_samples,) or (n_samples, n_labels)
            Their labels. The autoencoders also take several a row, each 0, 1, or NaN if it is not
            known.
        classes : array-like of shape (n_classes,), default=None
            Labels to give a column of ``predict_proba`` before they occur. Never required.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each row counts. A row of weight zero is ignored.

        Returns
        -------
        self : object
            The updated estimator.
        """
        backend = self._backend_for_learning()
        with backend.scope():
            rows, first_attributes = self._read_training_rows(X, backend)
            rows, labels, weights = self._read_targets(rows, y, sample_weight, backend)
            declared = None if classes is None else read_labels(classes, backend, "classes")
            self._learn(Table(rows, labels, weights, first_attributes), backend, declared)
        return self

    def _keep(self, model: Any, first_attributes: dict[str, Any]) -> None:
        super()._keep(model, first_attributes)
        if "_classes" not in self.__dict__:  # the first rows may only have been observed
            self._classes = _NONE

    def _probabilities_by_number(self, model: Any, rows: Any) -> np.ndarray:
        return model.answers(rows)

    def forget(self, classes: Any) -> Self:
        """Remove classes, and erase every row that is stored of them.

        The weights that all classes share still bear their trace. A label can be learned anew.

        Parameters
        ----------
        classes : label or array-like of shape (n_classes,)
            Some of ``classes_``, but not all.

        Returns
        -------
        self : object
            The estimator.
        """
        self._refuse_to_forget()
        model = self._placed_model()
        backend = model.backend
        with backend.scope():
            if isinstance(classes, Set):
                classes = list(classes)
            elif not backend.owns(classes) and np.ndim(classes) == 0:
                classes = [classes]
            if not len(classes):
                return self
            remaining, kept = self._classes.without(read_labels(classes, backend, "classes"))
            model = duplicate(model)  # so that a failure loses nothing
            model.forget(kept)
        self._model, self._classes, self._is_configured = model, remaining, False
        self._class_counts = self._class_counts[kept]
        self._typical_weights = self._typical_weights.of_classes(kept)
        if "_declared_labels" in self.__dict__:  # they include the classes of their day
            gone = set(label_keys(read_labels(classes, backend, "classes")))
            declared = self._declared_labels
            self._declared_labels = declared[[key not in gone for key in label_keys(declared)]]
        return self

    def _refuse_to_forget(self) -> None:
        self._refuse_if_snapshot()

    def _open_call(self, labels: np.ndarray, declared: np.ndarray | None) -> _Known:
        classes = self.__dict__.get("_classes", _NONE)
        if "_declared_labels" in self.__dict__:
            classes = classes.including(self._declared_labels, self.max_classes)
        if declared is not None:
            classes = classes.including(declared, self.max_classes)
        # Refuse a bad label anywhere in the call before learning any of it.
        are_all = classes.including(labels, self.max_classes) is classes
        if not len(labels) and len(classes) > len(self.__dict__.get("_classes", _NONE)):
            self._declared_labels = classes.labels  # they are added along with the next rows
        return _Known(classes, are_all)

    def _piece(self, known: _Known, labels: np.ndarray) -> Piece:
        if not known.are_all:
            known = _Known(known.classes.including(labels, self.max_classes), False)
        numbers = known.classes.encode(labels)
        return Piece(numbers, numbers, len(known.classes), known)

    def _known_piece(self, label: np.ndarray) -> Piece | None:
        classes = self.__dict__["_classes"]
        if "_declared_labels" in self.__dict__ or (number := classes.number_of(label)) is None:
            return None
        return Piece(np.array([number], np.float64), (number,), len(classes.labels), None)

    def _close_piece(self, known: _Known) -> None:
        self._classes = known.classes
        self.__dict__.pop("_declared_labels", None)

    def _weigh(
        self,
        labels: np.ndarray,
        numbers: np.ndarray,
        weights: np.ndarray | None,
        n_before: np.ndarray,
        n_after: np.ndarray,
    ) -> tuple[TypicalWeights, np.ndarray]:
        """A piece's final weights. Only a row's own part can be extreme by mistake."""
        by_class = np.ones(len(labels))
        if isinstance(self.class_weight, Mapping):
            by_class = weigh_classes(None, labels, self.class_weight)
        own = np.ones(len(labels)) if weights is None else weights / by_class
        typical, own = self._typical_weights.tamed(own, numbers, n_before)
        if self.class_weight == "balanced":
            by_class = n_after.sum() / (np.count_nonzero(n_after) * n_after[numbers])
        return typical, own * by_class
