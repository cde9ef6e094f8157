"""The parts of their docstrings that the autoencoders share."""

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
        How Merge removes units. With ``"activity"``, each of the least useful units hands its
        outgoing weights to the unit whose activations are most like its own. With ``"weights"``,
        the pairs of units with the closest incoming weights are averaged, as in the paper.
    max_width : int, default=2048
        The most units that the first hidden layer may have."""

PARAMETERS = """\
    activation : {"relu", "logistic", "tanh", "identity"}, default="relu"
        The activation function of the hidden units.
    solver : {"rmsprop", "adam", "sgd"}, default="rmsprop"
        The optimiser. ``"sgd"`` has no momentum.
    learning_rate_init : float or "auto", default="auto"
        The step size of the optimiser. A number gives a constant rate. ``"auto"`` starts at 0.006,
        or lower if there are many inputs. With small batches, it then decays for up to 30,000 rows.
    batch_size : int or "auto", default="auto"
        The most new rows in one gradient step. ``"auto"`` is ``n_features // 8``, kept between 8
        and 128. With replay, the batches are up to three times smaller early in the stream.
    n_steps : int, default=1
        The number of gradient steps on each batch.
    chunk_size : int, default=500
        The number of labelled rows in a chunk. After each chunk, ``history_`` gets an entry, and
        the first hidden layer may change its width.
    loss : {"categorical", "binary", "squashed"}, default="categorical"
        The loss on the labels. ``"categorical"`` is the usual cross-entropy of a softmax.
        ``"binary"`` is the paper's loss, the sum of a binary cross-entropy for each class.
        ``"squashed"`` is ``"binary"`` with a sigmoid before the softmax, in training only. That
        keeps large steps on a wide layer from overshooting.
    label_smoothing : float, default=0.01
        The share of each label's probability that the categorical loss spreads over all classes,
        in proportion to their frequencies. It keeps the weights from growing without limit on rows
        that the model already predicts correctly.
    corruption : float or "auto", default="auto"
        The share of the input cells that is masked in training. ``"auto"`` is 0.03 for up to about
        70 columns. It rises towards 0.35 for wider rows, such as pixels, whose columns are more
        redundant.
    regularization : float or "auto", default="auto"
        A factor on the weight decay and the dropout, from 0 to 2. If it is above 0 when learning
        begins, a small, more strongly regularised companion network is trained beside the
        autoencoder. ``"auto"`` is 1 for up to 63 columns, and 0 for wider rows.
    reconstruction_weight : float or "auto", default="auto"
        The weight of the reconstruction loss, relative to the loss on the labels. It must be below
        1e6. The reconstruction loss is a sum over the inputs, so ``"auto"`` is small: 0.0005 for up
        to 63 columns, and otherwise ``1.5 / n_features`` but at most 0.005.
    reconstruction_share : float, default=0.125
        The share of the gradient steps that include the reconstruction loss. It is also the share
        of a chunk's rows on which the ``reconstruction_loss`` in ``history_`` is measured.
    pretrain_rows : int, default=0
        The number of labelled rows of layer-wise pre-training, at the start of the stream.
        Meanwhile each hidden layer only learns to denoise its own input, the labels train only the
        output layer, and the width does not change.
    self_training : float, default=1.0
        The weight of pseudo-labels in ``partial_fit_unlabeled``, which trains the model on its own
        confident predictions. With 0, unlabelled rows train only the reconstruction.
    scaling : {"auto", "running", "unit"}, default="auto"
        How numbers and times are encoded. ``"running"`` centres and scales each column by its
        recent values, and reads a placeholder such as -9999 as missing. ``"auto"`` also adds the
        quantile bins, calendar features and target encodings that :doc:`/columns` describes.
        ``"unit"`` is min-max scaling by the range so far, which leaves data in [0, 1] unchanged. It
        also makes the reconstruction loss a cross-entropy, and not a squared error.
    categorical_features : array-like of str, int or bool, default=None
        Columns to treat as categories although they look like numbers or dates, such as numeric
        ids. Give their names, their indices, or a boolean mask. Columns of strings and category
        dtypes need not be listed.
    column_changes : {"raise", "adapt"}, default="raise"
        What to do if a call has other columns than earlier calls had. With ``"adapt"``, the columns
        of a frame or dict are matched by name. An absent one is treated as missing. A new one is
        ignored by ``predict`` until ``partial_fit`` has seen it.
    pool_size : int or "auto", default="auto"
        The number of past rows in each pool, or replay buffer. ``"auto"`` is 20,000, and as few as
        1,000 for very wide rows.
    replay_rows : int or "auto", default="auto"
        The number of rows from the pools that are added to each batch of new rows. ``"auto"`` is
        the automatic ``batch_size``, but at least 40.
    diverse_share : float, default=0.4
        The share of the replayed rows that comes from the diverse pool, which keeps rows of every
        class. The rest comes from the recent pool, which keeps the latest rows.
    similarity_threshold : float or None, default=None
        How the diverse pool is filled. With None, it holds the newest rows of each class, with
        equal room for each. With a number, it takes whole chunks, as in the paper. A chunk is
        admitted if the cosine similarity of its label histogram to that of every chunk in the pool
        is below that number.
    forget_on_drift : bool, default=True
        Whether to discard the pooled rows from before a severe drift, in which the error rate on
        well-known classes rises by 40 percentage points.
    averaging_rows : int or "auto", default="auto"
        About how many rows the moving average of the weights covers; 0 turns averaging off. The
        averaged weights are used in predictions and in ``encode``. ``"auto"`` is from about 1,000
        rows on narrow tables to over 100,000 on wide ones.
    readout_window : int, default=256
        The number of latest rows that the read-out consults. The read-out is a linear model that
        combines the networks' outputs with a nearest-neighbour vote among these rows, and with
        their labels. With 0, there is no read-out, and the averaged networks predict alone.
    max_waiting : int, default=63
        The most rows from small calls that may be queued before the networks train on them, up to
        1,000. Queuing makes one-row calls several times faster, and the read-out still uses each
        row at once. With 0, or with no read-out, every call trains the networks.
    class_weight : dict, "balanced" or None, default=None
        The weight of each class. ``"balanced"`` uses the inverse of the classes' counts so far.
    max_iter : int or "auto", default="auto"
        The number of passes that ``fit`` makes over the rows. ``"auto"`` makes one pass over a long
        table. On a short one it first trains a trial model, and makes as many passes as clearly
        helped that model on held-out rows, up to 50 passes or about 2,000 gradient steps.
    shuffle : bool, default=True
        Whether ``fit`` shuffles the rows in each pass.
    max_categories : int, default=65_536
        The most categories and words that are remembered, in all columns together. Beyond that, the
        rarest are dropped.
    max_classes : int, default=1000
        The most classes. A call that would exceed it raises an error.
    max_features : int, default=20_000
        The most columns. It does not select features: a wider dense ``X`` raises an error, and a
        wider sparse matrix is read as a bag of words.
    max_history : int, default=2000
        The number of chunks that ``history_`` keeps.
    device : str, default="cpu"
        ``"cpu"``, ``"cuda"`` or a particular GPU such as ``"cuda:1"``.
    random_state : int, RandomState, Generator or None, default=None
        The seed of the initial weights, the noise, the replay and the choice of actions.
    verbose : bool or int, default=False
        Whether to print a line after each chunk."""

COMMON_ATTRIBUTES = """\
    components_ : ndarray of shape (n_units, n_features)
        The first layer's weights, combined for each column. For a number or a time, it is the sum
        over the column's inputs. For categories and text, it is the root mean square over their
        embeddings. It is sparse if ``X`` was wider than ``max_features``. For images, it holds the
        convolutional filters.
    drift_detected_ : bool
        Whether a significant rise in the error rate was detected during the last call.
    drifted_features_ : ndarray of shape (n_drifted,)
        The columns whose values have changed in distribution in about the last 2,000 rows,
        labelled or not: their names, or their indices if they have none.
    feature_importances_ : ndarray of shape (n_features,)
        How much the predictions for the newest rows change when each column is shuffled. The values
        sum to 1.
    hidden_layer_sizes_ : tuple of int
        The current number of units in each hidden layer.
    n_iter_ : int
        The number of passes that ``fit`` made.
    n_samples_seen_ : int
        The number of rows learned so far, labelled or not. Each pass of ``fit`` counts again.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if ``X`` had string names.
    history_ : dict of ndarray
        One entry for each chunk, under these keys: ``n_samples_seen``; the mean ``error`` of the
        predictions made before learning; the ``reconstruction_loss``; the ``action`` taken
        (``"pool"``, ``"increment"``, ``"merge"`` or ``"none"``); the first layer's ``width`` after
        that action; and whether ``drift`` was detected."""

ATTRIBUTES = f"""\
    classes_ : ndarray of shape (n_classes,)
        The labels seen or declared so far, sorted.
{COMMON_ATTRIBUTES}"""

PAPER = """\
    T. Ganegedara, L. Ott and F. Ramos, "Online Adaptation of Deep Architectures with Reinforcement
    Learning", 2016."""


def entries(docstring: str | None, names: Iterable[str]) -> str:
    """The entries for the parameters ``names``, copied from another estimator's docstring."""
    found = re.findall(r"^(    (\w+) : .*(?:\n+        .*)*)", docstring or "", re.MULTILINE)
    by_name = {name: entry for entry, name in found}
    return "\n".join(by_name[name] for name in names)
