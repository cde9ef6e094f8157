"""What the three autoencoders that classify share."""

from typing import Any, ClassVar, Self

import numpy as np

from .._dae.targets import Target
from .._data.classes import Classes
from .._stacking.blend import Blend
from .autoencoder import Autoencoder
from .parameters import Rule
from .stream_classifier import StreamClassifier


class AutoencoderClassifier(Autoencoder, StreamClassifier):
    """Subclasses choose the policy."""

    _rules: ClassVar[dict[str, Rule]] = StreamClassifier._rules | Autoencoder._rules
    _target, _blend = Target, Blend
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
        "loss": "binary",
        "max_waiting": 0,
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

    def _keep(self, model: Any, first_attributes: dict[str, Any]) -> None:
        super()._keep(model, first_attributes)
        if "_classes" not in self.__dict__:  # the first rows may have no label
            self._classes = Classes()

    def _row_losses(self, answers: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """The Brier score."""
        errors = answers - (labels[:, None] == self._classes.by_number())
        return (errors * errors).sum(axis=1)
