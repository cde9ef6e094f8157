"""The parts of their docstrings that the three autoencoders share."""

import re
from collections.abc import Iterable

WORTH_TURNING = "learning_rate_init replay_rows pool_size readout_window max_waiting"
OF_THE_PAPER = """
    activation solver loss n_steps corruption reconstruction_weight pretrain_rows scaling
    similarity_threshold merge_by action_rows policy state_space reward resize_step warm_up epsilon
    discount q_learning_rate refit_interval increment_init increment_step merge_ratio
    progress_thresholds"""

LAYERS = """\
    hidden_layer_sizes : tuple of int, int or "auto", default="auto"
        The initial width of each hidden layer. ``"auto"`` is one layer as wide as the input, kept
        between 96 and 512."""

RESIZING = """\
    merge_by : {"activity", "weights"}, default="activity"
        ``"activity"`` hands the outgoing weights of the least useful units to the units that fire
        most like them. ``"weights"`` averages the pairs whose incoming weights are closest.
    max_width : int, default=2048
        The first layer does not grow past this."""

PARAMETERS = """\
    activation : {"relu", "logistic", "tanh", "identity"}, default="relu"
        The hidden units.
    solver : {"rmsprop", "adam", "sgd"}, default="rmsprop"
        The optimiser. ``"sgd"`` has no momentum.
    learning_rate_init : float or "auto", default="auto"
        The step size, which is constant if it is a number.
        ``"auto"`` is 0.006, and lower for many inputs. With small batches it also falls
        over the first 30,000 rows.
    batch_size : int or "auto", default="auto"
        The most new rows in a gradient step. ``"auto"`` is ``n_features // 8``, kept between 8 and
        128. With replay, a young model takes up to three times as many steps.
    n_steps : int, default=1
        Gradient steps on each batch, new or pooled.
    chunk_size : int, default=500
        Labelled rows between two decisions on the structure, and in an entry of ``history_``.
    loss : {"categorical", "binary", "squashed"}, default="categorical"
        The cross-entropy of the softmax, or the paper's sum of one binary cross-entropy a class.
        ``"squashed"`` is ``"binary"`` with a sigmoid before the softmax, in training only. It keeps
        large steps on a wide layer from overshooting.
    label_smoothing : float, default=0.01
        The share of each target that the categorical loss spreads over the classes, in proportion
        to their rows. It keeps the weights from growing without end on rows that they know.
    corruption : float or "auto", default="auto"
        The share of the cells that is masked in training. ``"auto"`` is 0.03 on a table, and rises
        towards 0.35 on wider rows, whose columns can stand in for each other.
    regularization : float or "auto", default="auto"
        From 0 to 2. It scales the weight decay and the dropout. A model that starts with more than
        0 also trains a small, more strongly regularised network beside the autoencoder.
        ``"auto"`` is 1 on tables of up to 63 columns, and 0 on wider rows.
    reconstruction_weight : float or "auto", default="auto"
        The weight of the reconstruction loss, which is summed over the inputs, beside the label
        loss. ``"auto"`` is 0.001 on tables, and otherwise ``1.5 / n_features`` but at most 0.005.
        It must be below 1e6.
    reconstruction_share : float, default=0.125
        The share of the steps that reconstruct, and of the rows that ``history_`` scores.
    pretrain_rows : int, default=0
        For this many labelled rows each hidden layer only denoises its own input, the labels train
        only the output layer, and the structure stays as it is.
    self_training : float, default=1.0
        In ``partial_fit_unlabeled``, the weight of the labels that the model is sure of. With 0,
        unlabelled rows train the reconstruction alone.
    scaling : {"auto", "running", "unit"}, default="auto"
        ``"running"`` centres and scales each column by its recent values, and reads a placeholder
        such as -9999 as missing. ``"auto"`` also adds the inputs that :doc:`/columns` describes.
        ``"unit"`` maps a column's whole range into [0, 1], leaves data that is there
        already as it is, and reconstructs under a cross-entropy instead of a squared error.
    categorical_features : array-like of str, int or bool, default=None
        Further columns whose values are names and not amounts, such as numeric ids: by name, by
        index, or as a mask. Strings and category dtypes need no listing.
    column_changes : {"raise", "adapt"}, default="raise"
        With ``"adapt"``, the columns of a frame or dict are matched by name: an absent one is
        missing, and a new one is ignored in predictions until a call that learns has brought it.
    pool_size : int or "auto", default="auto"
        The rows in each pool. ``"auto"`` is 20,000, and down to 1,000 for very wide rows.
    replay_rows : int or "auto", default="auto"
        Pooled rows that join each batch of new ones. ``"auto"`` is the automatic ``batch_size``,
        and at least 40.
    diverse_share : float, default=0.4
        The share of those that comes from the diverse pool. The rest comes from the recent pool.
    similarity_threshold : float or None, default=None
        With None, the diverse pool holds the newest rows of each class, in equal numbers. With a
        number, it admits a whole chunk if the cosine between its label histogram and that of
        every chunk in the pool is below that number, as in the paper.
    forget_on_drift : bool, default=True
        Whether to empty the pools when the error on familiar classes leaps.
    averaging_rows : int or "auto", default="auto"
        The horizon of the moving average of the weights, which predicts and encodes; 0 for none.
        ``"auto"`` is from about 1,000 rows on narrow tables to over 100,000 on wide ones.
    readout_window : int, default=256
        The latest rows that the read-out consults. The read-out is a stacker, which weighs the
        networks, the nearest of these rows, and their labels by how well each has predicted the
        stream. With 0, the averaged weights predict alone.
    max_waiting : int, default=63
        Rows of small calls enter the read-out at once, but up to this many may wait for their
        gradient step, which makes one-row calls several times faster. With 0, or with no
        read-out, every call ends in a step. At most 1,000.
    class_weight : dict, "balanced" or None, default=None
        How much each class's rows count. ``"balanced"`` uses the classes' counts so far.
    max_iter : int or "auto", default="auto"
        Passes that ``fit`` makes. ``"auto"`` makes one, or as many as clearly help on rows held
        back from a trial, up to about 2,000 gradient steps and 50 passes.
    shuffle : bool, default=True
        Whether ``fit`` shuffles the rows in each pass.
    max_categories : int, default=65_536
        The most categories and words, of all columns, that are remembered. Past it, the rarest
        give way.
    max_classes : int, default=1000
        More classes are refused.
    max_features : int, default=20_000
        A limit on the input, which selects nothing: more dense columns are refused, and a wider
        sparse matrix is learned as words are.
    max_history : int, default=2000
        The number of chunks that ``history_`` keeps.
    device : str, default="cpu"
        ``"cpu"``, ``"cuda"`` or a card such as ``"cuda:1"``.
    random_state : int, RandomState, Generator or None, default=None
        The seed of the initial weights, the noise, the replay and the choice of actions.
    verbose : bool or int, default=False
        Whether to print a line after each chunk."""

COMMON_ATTRIBUTES = """\
    components_ : ndarray of shape (n_units, n_features)
        The first layer's weights: for a number or a time their sum over its inputs, and for
        categories and text their root mean square. Sparse if ``X`` was wider than ``max_features``.
    drift_detected_ : bool
        Whether the error was found to have risen during the last call.
    drifted_features_ : ndarray of shape (n_drifted,)
        The columns whose values have changed in distribution in about the last 2,000 rows,
        labelled or not: their names, or their indices if they have none.
    feature_importances_ : ndarray of shape (n_features,)
        How much the predictions for the newest rows depend on each column. They sum to 1.
    hidden_layer_sizes_ : tuple of int
        Today's number of units in each hidden layer.
    n_iter_ : int
        The passes that ``fit`` made.
    n_samples_seen_ : int
        The rows learned so far, labelled or not, counting each pass of ``fit``.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if ``X`` had string names.
    history_ : dict of ndarray
        For each chunk: ``n_samples_seen``; the ``error`` of each row's prediction before it was
        learned; the ``reconstruction_loss``; the ``action`` (``"pool"``, ``"increment"``,
        ``"merge"`` or ``"none"``) and the first layer's ``width`` after it; and whether ``drift``
        was detected."""

ATTRIBUTES = f"""\
    classes_ : ndarray of shape (n_classes,)
        The labels seen or declared so far, sorted.
{COMMON_ATTRIBUTES}"""

PAPER = """\
    T. Ganegedara, L. Ott and F. Ramos, "Online Adaptation of Deep Architectures with Reinforcement
    Learning", 2016."""


def entries(docstring: str | None, names: Iterable[str]) -> str:
    """What another estimator's docstring says of these parameters."""
    found = re.findall(r"^(    (\w+) : .*(?:\n+        .*)*)", docstring or "", re.MULTILINE)
    by_name = {name: entry for entry, name in found}
    return "\n".join(by_name[name] for name in names)
