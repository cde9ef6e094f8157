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
    label_smoothing: float
    learning_rate_init: float | None  # None for "auto", which follows the inputs and the stream
    max_categories: int
    n_steps: int
    pool_size: int
    pretrain_rows: int
    reconstruction_share: float
    reconstruction_weight: float
    regularization: float
    replay_rows: int
    scaling: str
    self_training: float
    similarity_threshold: float | None
    solver: str
