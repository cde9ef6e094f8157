"""The parts of their docstrings that the three belief networks share."""

WORTH_TURNING = "n_components"
OF_THE_PAPER = """
    memory replay_ratio learning_rate init_scale sample_visible gibbs_steps solver n_solver_iter
    loss fine_tune"""

TRAINING = """\
    batch_size : int, default=50
        The number of rows in a step of contrastive divergence (CD-1), which trains the RBMs. It
        must be at least 2, because the gradient is computed from covariances.
    learning_rate : {"annealed", "adaptive"}, default="annealed"
        The schedule of the learning rate. ``"annealed"`` lowers it during the second half of the
        passes. ``"adaptive"`` is the paper's. At each step it raises or lowers the rate by 1% if
        that improves the likelihood of the next batch, up to ten times the initial rate. That more
        than doubles the cost of a step, and suits a GPU badly.
    learning_rate_init : float, default=0.5
        The initial learning rate of CD-1. It is capped at a million, so that weights stay finite.
    init_scale : float, default=0.01
        The standard deviation of the initial weights.
    sample_visible : bool, default=False
        Whether the visible units are sampled as 0 or 1, both in CD-1 and in generated rows.
        Otherwise their probabilities are used. True suits binary data, and networks that are
        regenerated many times.
    n_bins : int or "auto", default="auto"
        The number of visible units for each column. Each unit rises from 0 to 1 between two
        neighbouring quantiles of the column, so 1 is min-max scaling. ``"auto"`` is ``512 //
        n_features``, kept between 1 and 16."""

SAMPLING = """\
    component_rank : int, default=24
        The number of principal axes of each Gaussian.
    gibbs_steps : int, default=0
        Gibbs steps in the top RBM for each generated row. Use at least 1 if ``n_components=0``."""

RUNNING = """\
    max_features : int, default=20_000
        The most columns. It does not select features: a wider ``X`` raises an error.
    device : str, default="cpu"
        ``"cpu"``, ``"cuda"`` or a particular GPU such as ``"cuda:1"``.
    random_state : int, RandomState, Generator or None, default=None
        The seed of the initial weights, the batches and the sampled units."""

PAPER = """\
    R. Calandra, T. Raiko, M. P. Deisenroth and F. Montesino Pouzols, "Learning Deep Belief
    Networks from Non-Stationary Streams", 2012."""
