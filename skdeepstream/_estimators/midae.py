"""The autoencoder that merges and adds units by rule."""

from typing import Any, ClassVar

from .._dae.policies.base import MergeIncrementPolicy, MergeIncrementSettings, Policy
from .._dae.settings import Settings
from . import autoencoder_docs as docs
from .autoencoder_classifier import AutoencoderClassifier
from .groups import grouped
from .idle import Idle
from .parameters import Rule, integer, options, real, sequence


class MIDAEClassifier(AutoencoderClassifier):
    __doc__ = f"""A denoising autoencoder that merges and adds units by rule.

    A row is hard if it is reconstructed worse than the last 10,000 are on average. Whenever more
    than ``pool_size`` hard rows have gathered, the first layer merges some units, adds more, and
    trains the new ones on those rows. :meth:`from_paper` gives the baseline of the RA-DAE paper.

    Parameters
    ----------
{docs.LAYERS}
    increment_init : int, default=30
        The units added the first time.
    increment_step : int, default=30
        How many more are added each time while the error falls quickly.
    merge_ratio : float, default=0.2
        Pairs merged for each unit added.
    progress_thresholds : tuple of two floats, default=(0.025, 0.01)
        The error falls quickly if it fell by more than the first share since the last change. If
        it fell by less than the second, half as many units are added next time.
    action_rows : int, default=1000
        The most hard rows on which new units are trained.
{docs.RESIZING}
{docs.PARAMETERS}

    Attributes
    ----------
{docs.ATTRIBUTES}

    References
    ----------
    G. Zhou, K. Sohn and H. Lee, "Online Incremental Feature Learning with Denoising Autoencoders",
    2012.

{docs.PAPER}

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from skdeepstream import MIDAEClassifier
    >>> X, y = load_digits(return_X_y=True)
    >>> model = MIDAEClassifier(random_state=0)
    >>> for start in range(0, 1500, 100):
    ...     model = model.partial_fit(X[start : start + 100], y[start : start + 100])
    >>> model.score(X[1500:], y[1500:]) > 0.85
    True
    """
    __doc__ = grouped(__doc__, docs.WORTH_TURNING, docs.OF_THE_PAPER)

    _rules: ClassVar[dict[str, Rule]] = AutoencoderClassifier._rules | {
        "action_rows": integer(0),
        "increment_init": integer(1),
        "increment_step": integer(0),
        "max_width": integer(1),
        "merge_by": options("activity", "weights"),
        "merge_ratio": real(0),
        "progress_thresholds": sequence(real(0, 1), 2),
    }
    _fixed = (*AutoencoderClassifier._fixed, "increment_init")
    _idle = (
        *AutoencoderClassifier._idle,
        Idle(("merge_by",), "merge_ratio", lambda ratio: ratio == 0),
    )
    _paper: ClassVar[dict[str, Any]] = AutoencoderClassifier._paper | {
        "action_rows": 20_000,
        "increment_init": 100,
        "max_width": 10_000,
        "merge_by": "weights",
        "pretrain_rows": 12_000,
    }

    def __init__(
        self,
        hidden_layer_sizes: Any = "auto",
        *,
        increment_init: int = 30,
        increment_step: int = 30,
        merge_ratio: float = 0.2,
        progress_thresholds: tuple[float, float] = (0.025, 0.01),
        action_rows: int = 1000,
        merge_by: str = "activity",
        max_width: int = 2048,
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
        return MergeIncrementPolicy(
            self._collect(MergeIncrementSettings, pool_size=settings.pool_size)
        )
