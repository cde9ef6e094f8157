"""The parameters that the three autoencoders share, with every "auto" resolved."""

from dataclasses import dataclass

from .._state.parts import Part


@dataclass
class Settings(Part, kind="autoencoder_settings"):
    """Each field means what the estimator parameter of the same name does."""

    activation: str
    averaging_rows: int
    batch_size: int
    chunk_size: int
    corruption: float
    diverse_share: float
    forget_on_drift: bool
    label_smoothing: float
    learning_rate_init: float
    loss: str
    max_categories: int
    max_history: int
    max_waiting: int
    pool_size: int
    pretrain_rows: int
    readout_window: int
    reconstruction_share: float
    reconstruction_weight: float
    regularization: float
    replay_rows: int
    scaling: str
    self_training: float
    similarity_threshold: float | None
    slowing_rows: int  # after which the rate has fallen by the root of 2; 0 for never
    solver: str
    steps_per_batch: int  # the parameter n_steps
