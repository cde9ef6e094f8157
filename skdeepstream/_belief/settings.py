"""The parameter values that a belief model runs with."""

from dataclasses import dataclass

from .._state.parts import Part


@dataclass
class Settings(Part, kind="belief_settings"):
    """Each estimator sets the fields that it has parameters for."""

    widths: tuple[int, ...]
    batch_size: int
    n_epochs: int
    rate: float
    adaptive_rate: bool
    init_scale: float
    sample_visible: bool
    gibbs_steps: int
    n_components: int
    component_rank: int
    horizon: int = 5000
    # For a classifier that is trained by iRprop:
    n_irprop_iter: int = 0
    alpha: float = 0.0
    backtrack: bool = False
    fine_tune: bool = False
    squared_error: bool = True
    early_stopping: bool = False
    # For the Adaptive DBN:
    chunk_size: int = 1000
    max_categories: int = 65_536
    mixture_weight: float = 0.0
    replay_ratio: float = 0.0
