"""The autoencoder whose size is chosen by Q-learning."""

from numbers import Integral
from typing import Any, ClassVar

from .._dae.policies.base import Policy
from .._dae.policies.reinforced import ReinforcedPolicy, ReinforcedSettings
from .._dae.settings import Settings
from .._features.encoder import WIDEST_TABLE
from . import autoencoder_docs as docs
from .autoencoder_classifier import AutoencoderClassifier
from .groups import grouped
from .idle import Idle
from .parameters import AUTO, POSITIVE, Rule, integer, is_auto, options, real, sequence

_Q_LEARNING = (
    "discount",
    "epsilon",
    "epsilon_half_life",
    "max_observations",
    "q_learning_rate",
    "refit_interval",
    "reward",
    "state_space",
)


class RADAEClassifier(AutoencoderClassifier):
    __doc__ = f"""A denoising autoencoder that grows and merges units as Q-learning decides.

    After each chunk, a controller with one Gaussian process per action chooses to rehearse pooled
    rows (Pool), to add units to the first layer (Increment), or to join some (Merge).
    :meth:`from_paper` gives the published form.

    Parameters
    ----------
{docs.LAYERS}
    policy : {{"q-learning", "random", "pool"}} or callable, default="q-learning"
        How actions are chosen. ``"random"`` and ``"pool"`` (always Pool) are controls.

        A callable is your own controller. Once a chunk, with no warm-up, ``policy(observation)``
        returns ``(action, n_units)``: ``"pool"``, ``"increment"`` or ``"merge"``, and the units to
        add or remove. At most half of them go at once, and ``max_width`` holds. ``observation`` is
        a read-only mapping of ``n_samples_seen``, the chunk's ``error`` and
        ``reconstruction_loss``, the first layer's ``width``, and ``net_gain``, which is the state
        ``"gain"``, from -1 to 1. To be pickled, a function must be defined at a module's top level.
    state_space : {{"gain", 1, 2, 3, 4}}, default="gain"
        What the controller sees. ``"gain"`` is what the cheaper half of the units is worth, set
        against ``width_price``. The numbers are the paper's: moving averages of the errors and
        the relative width; 1 and 2 average over three horizons, and 2 and 4 add the KL divergence
        of the chunk's labels from the recent ones.
    reward : {{"utility", "accuracy"}}, default="utility"
        ``"utility"`` rewards adding units that are worth their price and merging those that are
        not. ``"accuracy"`` is the paper's: a low and falling error, less a size penalty.
    width_price : float or "auto", default="auto"
        The worth at which a width of 1,000 just pays; the price is in proportion to the
        width. Worth is the change in the predictions if those units were merged away, as a KL
        divergence, over the error rate. Raise it for a smaller, faster network. ``"auto"`` is 0.8
        on tables of up to 63 columns, and 0.25 on wider rows.
    resize_step : float or None, default=0.25
        Increment multiplies the width by ``1 + resize_step``, and Merge divides it. With None, the
        step follows the change in the error, as in the paper.
    action_rows : int, default=200
        The most pooled rows on which Pool and Increment train.
{docs.RESIZING}
    warm_up : tuple of two ints, default=(2, 5)
        Up to the first number of chunks the action is Pool; up to the second, each in turn.
    epsilon : float, default=0.1
        The chance of a random action after that.
    epsilon_half_life : int or None, default=30
        The chunks in which that chance halves, so that the width can settle; None for never.
    discount : float, default=0.3
        The weight of later rewards.
    q_learning_rate : float, default=0.8
        How far a new observation lies from the old value towards the reward's target. The Gaussian
        process weighs it against its other observations, and so moves by less.
    max_observations : int, default=50
        The latest values that each Gaussian process keeps.
    refit_interval : int or None, default=None
        Chunks between two fits of the Gaussian processes' kernels by marginal likelihood. With
        None they keep unit length and variance, on standardised data.
{docs.PARAMETERS}

    Attributes
    ----------
{docs.ATTRIBUTES} Also the ``reward`` for the previous action, and the values ``q_pool``,
        ``q_increment`` and ``q_merge``, each with its deviation, as in ``q_pool_std``; these are
        NaN where the controller did not compute them.

    References
    ----------
{docs.PAPER}

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from skdeepstream import RADAEClassifier
    >>> X, y = load_digits(return_X_y=True)
    >>> model = RADAEClassifier(random_state=0)
    >>> for start in range(0, 1500, 100):
    ...     model = model.partial_fit(X[start : start + 100], y[start : start + 100])
    >>> model.score(X[1500:], y[1500:]) > 0.85
    True
    >>> model.history_["n_samples_seen"]
    array([ 500, 1000, 1500])
    """
    __doc__ = grouped(__doc__, docs.WORTH_TURNING, docs.OF_THE_PAPER)

    _rules: ClassVar[dict[str, Rule]] = AutoencoderClassifier._rules | {
        "action_rows": integer(0),
        "discount": real(0, 1),
        "epsilon": real(0, 1, "[]"),
        "epsilon_half_life": options(None) | integer(1),
        "max_observations": integer(1),
        "max_width": integer(1),
        "merge_by": options("activity", "weights"),
        "policy": options("q-learning", "random", "pool") | Rule("a callable", callable),
        "q_learning_rate": real(0, 1, "(]"),
        "refit_interval": options(None) | integer(1),
        "resize_step": options(None) | real(0, 1, "(]"),
        "reward": options("utility", "accuracy"),
        "state_space": options("gain")
        | Rule("1, 2, 3 or 4", lambda value: isinstance(value, Integral) and value in range(1, 5)),
        "warm_up": Rule(
            "a pair of chunk counts, the first no larger than the second",
            lambda value: sequence(integer(0), 2).allows(value) and value[0] <= value[1],
        ),
        "width_price": AUTO | POSITIVE,
    }
    _fixed = (*AutoencoderClassifier._fixed, "reward", "state_space")
    _idle = (
        *AutoencoderClassifier._idle,
        Idle(_Q_LEARNING, "policy", lambda policy: policy != "q-learning"),
        Idle(("max_width", "merge_by", "resize_step"), "policy", lambda policy: policy == "pool"),
        Idle(("width_price",), "policy", lambda policy: policy in ("pool", "random")),
        Idle(("resize_step", "warm_up"), "policy", callable),
        Idle(("epsilon_half_life",), "epsilon", lambda epsilon: epsilon == 0),
    )
    _paper: ClassVar[dict[str, Any]] = AutoencoderClassifier._paper | {
        "action_rows": 10_000,
        "discount": 0.9,
        "epsilon": 0.1,
        "epsilon_half_life": None,
        "max_observations": 200,
        "max_width": 10_000,
        "merge_by": "weights",
        "q_learning_rate": 0.25,
        "refit_interval": 10,
        "resize_step": None,
        "reward": "accuracy",
        "state_space": 3,
        "warm_up": (30, 60),
    }

    policy: Any

    def __init__(
        self,
        hidden_layer_sizes: Any = "auto",
        *,
        policy: Any = "q-learning",
        state_space: int | str = "gain",
        reward: str = "utility",
        width_price: float | str = "auto",
        resize_step: float | None = 0.25,
        action_rows: int = 200,
        merge_by: str = "activity",
        max_width: int = 2048,
        warm_up: tuple[int, int] = (2, 5),
        epsilon: float = 0.1,
        epsilon_half_life: int | None = 30,
        discount: float = 0.3,
        q_learning_rate: float = 0.8,
        max_observations: int = 50,
        refit_interval: int | None = None,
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
        rule = self.policy if callable(self.policy) else None
        name = self.policy if rule is None else "callable"
        price = self._value("width_price")
        if is_auto(price):  # on a table, the companion network does much of the work
            price = 0.8 if n_features <= WIDEST_TABLE else 0.25
        own = self._collect(ReinforcedSettings, policy=name, width_price=price)
        return ReinforcedPolicy(own, width, rule)
