"""What the three autoencoders that classify share."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import Tags

from .._data.classes import Classes
from .._data.reading import read_weights, require_one_a_row, without_weightless
from .._data.targets import count_targets, read_label_matrix
from .._kernels import Backend
from .._nn import heads
from .._stream.model import StreamModel
from .autoencoder import Autoencoder
from .parameters import Rule
from .stream import Piece
from .stream_classifier import StreamClassifier

_LOSS_NAMES = {"categorical": "softmax", "binary": "binary_softmax", "squashed": "squashed_softmax"}


class AutoencoderClassifier(Autoencoder, StreamClassifier):
    """Subclasses choose the policy."""

    _rules: ClassVar[dict[str, Rule]] = StreamClassifier._rules | Autoencoder._rules
    _paper: ClassVar[dict[str, Any]] = {
        "activation": "logistic",
        "averaging_rows": 0,
        "batch_size": 1000,
        "chunk_size": 1000,
        "corruption": 0.2,
        "forget_on_drift": False,
        "hidden_layer_sizes": (500,),
        "label_smoothing": 0.0,
        "learning_rate_init": 0.2,
        "loss": "squashed",
        "max_waiting": 0,
        "n_steps": 10,
        "pool_size": 10_000,
        "readout_window": 0,
        "reconstruction_share": 1.0,
        "reconstruction_weight": 0.2,
        "regularization": 0.0,
        "replay_rows": 0,
        "scaling": "unit",
        "self_training": 0.0,
        "similarity_threshold": 0.7,
        "solver": "sgd",
    }

    @classmethod
    def from_paper(cls, **overrides: Any) -> Self:
        """Make the estimator of Ganegedara, Ott and Ramos (2016), as they ran it on MNIST.

        Parameters
        ----------
        **overrides : dict
            Parameters to set otherwise.

        Returns
        -------
        estimator : object
            An ordinary, unfitted estimator; ``get_params()`` shows every value.
        """
        return cls(**cls._paper | overrides)

    loss: str

    def _keep(self, model: Any, first_attributes: dict[str, Any]) -> None:
        super()._keep(model, first_attributes)
        if "_classes" not in self.__dict__:  # the first rows may have no label
            self._classes = Classes()

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _new_head(self) -> heads.Head:
        return heads.Classes(_LOSS_NAMES[self.loss])

    def _configure(self, model: StreamModel) -> None:
        super()._configure(model)
        if isinstance(model.head, heads.Classes):
            model.head.loss_name = _LOSS_NAMES[self.loss]

    @property
    def _has_several_labels(self) -> bool:
        return "_model" in self.__dict__ and type(self._model.head) is heads.Labels

    def _read_targets(
        self, rows: Any, y: Any, sample_weight: Any, backend: Backend
    ) -> tuple[Any, np.ndarray, np.ndarray | None]:
        n_labels, n_known = count_targets(y), len(self.__dict__.get("_classes", ()))
        if n_known and rows.shape[0]:
            self._require_targets(n_labels, n_known if self._has_several_labels else 1)
        if n_labels == 1:
            return super()._read_targets(rows, y, sample_weight, backend)
        if self.class_weight is not None:
            raise ValueError(
                "class_weight is for one label a row, and y has several. Leave it as None, and "
                "weigh rows with sample_weight."
            )
        labels = read_label_matrix(y)
        require_one_a_row(labels, rows)
        return without_weightless(
            rows, labels, read_weights(sample_weight, len(labels), backend), backend
        )

    def _choose_head(self, model: StreamModel, labels: np.ndarray) -> None:
        if not model.head.n_classes:
            model.head = heads.Labels() if labels.ndim > 1 else self._new_head()

    def _open_call(self, labels: np.ndarray, declared: np.ndarray | None) -> Any:
        if labels.ndim == 1:
            return super()._open_call(labels, declared)
        return super()._open_call(np.arange(labels.shape[1]), None)

    def _piece(self, known: Any, labels: np.ndarray) -> Piece:
        if labels.ndim == 1:
            return super()._piece(known, labels)
        *_, n_labels, known = super()._piece(known, np.arange(labels.shape[1]))
        return Piece(labels, np.zeros(len(labels), np.int64), n_labels, known)

    def _truth(self, labels: np.ndarray) -> np.ndarray:
        return labels if labels.ndim > 1 else labels[:, None] == self._classes.by_number()

    def _likeliest(self, probabilities: np.ndarray) -> np.ndarray:
        if self._has_several_labels:
            return (probabilities > 0.5).astype(np.int64)
        return super()._likeliest(probabilities)

    def _refuse_to_forget(self) -> None:
        super()._refuse_to_forget()
        if self._has_several_labels:
            raise ValueError(
                "forget removes a class and its rows, but here a row has several labels. Pass NaN "
                "for a label from now on, or train afresh without its column."
            )
