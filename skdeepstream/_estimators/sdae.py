"""The stacked denoising autoencoder of fixed size."""

from typing import Any

from .._dae.policies.base import Policy
from .._dae.settings import Settings
from . import autoencoder_docs as docs
from .autoencoder_classifier import AutoencoderClassifier
from .groups import grouped


class SDAEClassifier(AutoencoderClassifier):
    __doc__ = f"""A stream classifier on a stacked denoising autoencoder of fixed size.

    It is :class:`RADAEClassifier` without the controller. :meth:`from_paper` gives the baseline
    of the RA-DAE paper, which has no replay, no averaging and no read-out.

    Parameters
    ----------
{docs.LAYERS}
{docs.PARAMETERS}

    Attributes
    ----------
{docs.ATTRIBUTES}

    References
    ----------
{docs.PAPER}

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from skdeepstream import SDAEClassifier
    >>> X, y = load_digits(return_X_y=True)
    >>> model = SDAEClassifier(random_state=0)
    >>> for start in range(0, 1500, 100):
    ...     model = model.partial_fit(X[start : start + 100], y[start : start + 100])
    >>> model.score(X[1500:], y[1500:]) > 0.85
    True
    >>> model.encode(X[:5]).shape
    (5, 96)
    """
    __doc__ = grouped(__doc__, docs.WORTH_TURNING, docs.OF_THE_PAPER)

    def __init__(
        self,
        hidden_layer_sizes: Any = "auto",
        *,
        activation: str = "relu",
        solver: str = "rmsprop",
        learning_rate_init: float | str = "auto",
        batch_size: int | str = "auto",
        n_steps: int = 1,
        chunk_size: int = 500,
        loss: str = "categorical",
        label_smoothing: float = 0.01,
        corruption: float | str = "auto",
        regularization: float | str = "auto",
        reconstruction_weight: float | str = "auto",
        reconstruction_share: float = 0.125,
        pretrain_rows: int = 0,
        self_training: float = 1.0,
        scaling: str = "auto",
        categorical_features: Any = None,
        column_changes: str = "raise",
        pool_size: int | str = "auto",
        replay_rows: int | str = "auto",
        diverse_share: float = 0.4,
        similarity_threshold: float | None = None,
        forget_on_drift: bool = True,
        averaging_rows: int | str = "auto",
        readout_window: int = 256,
        max_waiting: int = 63,
        class_weight: Any = None,
        max_iter: int | str = "auto",
        shuffle: bool = True,
        max_categories: int = 65_536,
        max_classes: int = 1000,
        max_features: int = 20_000,
        max_history: int = 2000,
        device: str = "cpu",
        random_state: Any = None,
        verbose: int = False,
    ) -> None:
        self._store(locals())

    def _new_policy(self, settings: Settings, width: int, n_features: int) -> Policy:
        return Policy()
