"""The static classifier: a deep belief network, pre-trained and then fine-tuned."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np

from .._belief.classifier import NetworkClassifier
from .._belief.settings import Settings
from .._belief.static import ClassifierModel, FeatureModel
from .._data.classes import Classes, weigh_classes
from .._data.reading import read_rows
from .._kernels import Backend
from .._state.parts import restore
from .._stream.weights import TypicalWeights
from . import belief_docs as docs
from .belief import (
    BELIEF_RULES,
    IDLE,
    PAPER,
    PAPER_EPOCHS,
    SOLVER,
    next_generation,
    read_bins,
    read_epochs,
    read_settings,
    sampling_generator,
    shuffled_blocks,
    with_model,
)
from .classifier import Classifier
from .dbn import DeepBeliefNetwork
from .groups import grouped
from .parameters import AUTO, BOOLEAN, CLASS_WEIGHT, Rule, draw_seed, integer, options, real


class DBNClassifier(Classifier):
    __doc__ = f"""A classifier that is pre-trained as a deep belief network, and then fine-tuned.

    The layers are first trained one after another without labels. The classifier is then trained on
    the labels by iRprop, a full-batch optimiser. It learns one fixed table of numbers. For a
    stream, use :class:`AdaptiveDBNClassifier`.

    Parameters
    ----------
    hidden_layer_sizes : tuple of int, int or "auto", default="auto"
        The width of each RBM, from the input up. ``"auto"`` is ``(256,)``.
    max_iter : int, default=50
        The number of iRprop steps, each of which uses all rows.
    solver : {{"irprop-", "irprop+"}}, default="irprop-"
        When a gradient changes sign, ``"irprop+"`` also undoes that weight's last move if the
        loss rose.
    loss : {{"log_loss", "squared_error"}}, default="log_loss"
        Softmax outputs with cross-entropy, or the paper's logistic outputs with squared error.
    alpha : float, default=0.01
        The strength of the L2 penalty on the weights that iRprop trains. As in ``MLPClassifier``,
        it is divided by the number of rows.
    fine_tune : bool, default=True
        Whether iRprop trains a copy of every layer, or only an output layer on top of the
        network (the paper's DBN/classifier). The network can still generate either way.
    early_stopping : bool, default=True
        Whether to stop iRprop at the step after which it would overfit. That step is found in a
        trial run that holds out a fifth of the rows, which doubles iRprop's work. There is no early
        stopping on a table of under about 100 rows.
    n_epochs : int or "auto", default="auto"
        The number of pre-training passes for each layer. ``"auto"`` is from 50 on a small table to
        5 on a long one.
{docs.TRAINING}
    n_components : int, default=28
        The most Gaussians in the mixture that gives the starting point for samples. With 0,
        sampling starts from noise, as in the paper. Unlike in ``BernoulliRBM``, this is not the
        number of hidden units.
{docs.SAMPLING}
    class_weight : dict, "balanced" or None, default=None
        The weight of each class. ``"balanced"`` uses the inverse of the classes' counts.
    max_classes : int, default=1000
        The most classes. A ``y`` with more raises an error.
{docs.RUNNING}
    verbose : bool or int, default=False
        Whether to print a line after each stage of training.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    components_ : ndarray of shape (n_units, n_features)
        The first RBM's weights, summed over each column's ``n_bins`` visible units.
    hidden_layer_sizes_ : tuple of int
        The number of units in each hidden layer.
    n_iter_ : int
        The number of iRprop steps that were taken.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if ``X`` had string names.

    References
    ----------
{docs.PAPER}

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from skdeepstream import DBNClassifier
    >>> X, y = load_wine(return_X_y=True)
    >>> model = DBNClassifier((32,), random_state=0).fit(X[::2], y[::2])
    >>> model.score(X[1::2], y[1::2]) > 0.9
    True
    """
    __doc__ = grouped(__doc__, docs.WORTH_TURNING, docs.OF_THE_PAPER)

    _rules: ClassVar[dict[str, Rule]] = BELIEF_RULES | {
        "alpha": real(0, 1e6),
        "class_weight": CLASS_WEIGHT,
        "early_stopping": BOOLEAN,
        "fine_tune": BOOLEAN,
        "loss": options("log_loss", "squared_error"),
        "max_classes": integer(1),
        "max_iter": integer(1),
        "n_epochs": AUTO | integer(1),
        "solver": SOLVER,
    }
    _idle = IDLE
    _paper: ClassVar[dict[str, Any]] = PAPER | {
        "alpha": 0.0,
        "early_stopping": False,
        "fine_tune": False,
        "loss": "squared_error",
        "n_epochs": PAPER_EPOCHS,
    }
    _fitted_attributes = (*Classifier._fitted_attributes, "_lineage")
    _model: ClassifierModel

    def __init__(
        self,
        hidden_layer_sizes: Any = "auto",
        *,
        max_iter: int = 50,
        solver: str = "irprop-",
        loss: str = "log_loss",
        alpha: float = 0.01,
        fine_tune: bool = True,
        early_stopping: bool = True,
        n_epochs: int | str = "auto",
        batch_size: int = 50,
        learning_rate: str = "annealed",
        learning_rate_init: float = 0.5,
        init_scale: float = 0.01,
        sample_visible: bool = False,
        n_bins: int | str = "auto",
        n_components: int = 28,
        component_rank: int = 24,
        gibbs_steps: int = 0,
        class_weight: Any = None,
        max_classes: int = 1000,
        max_features: int = 20_000,
        device: str = "cpu",
        random_state: Any = None,
        verbose: int = False,
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.max_iter = max_iter
        self.solver = solver
        self.loss = loss
        self.alpha = alpha
        self.fine_tune = fine_tune
        self.early_stopping = early_stopping
        self.n_epochs = n_epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.learning_rate_init = learning_rate_init
        self.init_scale = init_scale
        self.sample_visible = sample_visible
        self.n_bins = n_bins
        self.n_components = n_components
        self.component_rank = component_rank
        self.gibbs_steps = gibbs_steps
        self.class_weight = class_weight
        self.max_classes = max_classes
        self.max_features = max_features
        self.device = device
        self.random_state = random_state
        self.verbose = verbose

    @classmethod
    def from_paper(cls, **overrides: Any) -> Self:
        """Make the paper's DBN/classifier; add ``fine_tune=True`` for its fine-tuned perceptron.

        Parameters
        ----------
        **overrides : dict
            Parameters whose values replace the paper's.

        Returns
        -------
        estimator : object
            An ordinary, unfitted estimator, whose values ``get_params`` shows.
        """
        return cls(**cls._paper | overrides)

    @property
    def components_(self) -> np.ndarray:
        """The first RBM's weights, of shape (n_units, n_features)."""
        return self._read_from_model(lambda model: model.filters())

    @property
    def hidden_layer_sizes_(self) -> tuple[int, ...]:
        """The number of units in each hidden layer."""
        return tuple(layer.n_hidden for layer in self._fitted_model().network.layers)

    def _settings(self, n_rows: int) -> Settings:
        return read_settings(
            self,
            (256,),
            n_epochs=read_epochs(self.n_epochs, n_rows),
            n_irprop_iter=int(self.max_iter),
            alpha=float(self.alpha),
            backtrack=self.solver == "irprop+",
            fine_tune=bool(self.fine_tune),
            early_stopping=bool(self.early_stopping),
            squared_error=self.loss == "squared_error",
        )

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, network: Any = None) -> Self:
        """Forget everything, pre-train the network, then train the classifier.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows, in any units. NaN marks a missing value.
        y : array-like of shape (n_samples,)
            Their labels.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each row counts. A row of weight zero is ignored, and an extreme weight is
            capped at 30 times the usual one.
        network : DeepBeliefNetwork, default=None
            A fitted network to copy in place of pre-training, such as one that has learned from
            unlabelled rows. Its layers replace ``hidden_layer_sizes``.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        with self._afresh():
            backend = self._backend_for_learning()
            self._warn_of_idle()
            with backend.scope():
                rows, first_attributes = self._read_training_rows(X, backend)
                features = None if network is None else _copy_model(network, X, backend)
                rows, labels, weights = self._read_targets(rows, y, sample_weight, backend)
                self._require_rows(labels, y)
                classes = Classes().including(labels, self.max_classes)
                numbers = classes.encode(labels)
                if sample_weight is not None:
                    weights = self._capped(weights, labels, numbers)
                if self.class_weight == "balanced":
                    weights = (1 if weights is None else weights) / np.bincount(numbers)[numbers]
                settings, seed = self._settings(len(labels)), draw_seed(self.random_state)
                blocks = shuffled_blocks(rows, backend, seed, weights, numbers)
                if features is None:
                    n_bins = read_bins(self.n_bins, rows.shape[1])
                    features = FeatureModel(backend, rows.shape[1], n_bins, seed)
                    features = features.learned(blocks, settings)
                    self._report(f"pre-trained for {settings.n_epochs} passes a layer")
                classifier = NetworkClassifier(
                    features.network, features.encoded(blocks), len(classes), settings
                )
            self._keep(ClassifierModel(features.coder, classifier), first_attributes)
            self._classes, self.n_iter_ = classes, settings.n_irprop_iter
        self._report(f"took {self.n_iter_} steps of iRprop")
        return self

    def _capped(self, weights: Any, labels: np.ndarray, numbers: np.ndarray) -> np.ndarray:
        """Cap extreme sample weights, which may be mistakes. Class weights are left as given."""
        by_class = np.ones(len(labels))
        if isinstance(self.class_weight, Mapping):
            by_class = weigh_classes(None, labels, self.class_weight)
        no_rows = np.zeros(numbers.max() + 1, np.int64)
        tamed = TypicalWeights().tamed(weights / by_class, numbers, no_rows)[1]
        return np.where(tamed > 0, tamed * by_class, weights)  # tiny weights are harmless here

    def _report(self, progress: str) -> None:
        if self.verbose:
            print(f"{type(self).__name__}: {progress}")

    def sample(self, n_samples: int = 1, random_state: Any = None) -> tuple[np.ndarray, np.ndarray]:
        """Generate rows with the network, and label them with the classifier.

        Parameters
        ----------
        n_samples : int, default=1
            How many rows to generate.
        random_state : int, RandomState, Generator or None, default=None
            The seed of these samples. The model does not change.

        Returns
        -------
        X : ndarray of shape (n_samples, n_features)
            A NumPy array, in the units of the training rows.
        y : ndarray of shape (n_samples,)
            Their predicted labels.
        """
        self._check_parameters()
        model, rng = self._placed_model(), sampling_generator(n_samples, random_state)
        with model.backend.scope():
            codes, numbers = model.classifier.sample(n_samples, self.gibbs_steps, rng)
            rows = model.backend.download(model.coder.decode(codes))
        return rows, self._classes.by_number()[numbers]

    def regenerate(self, n_samples: int = 10_000, random_state: Any = None) -> Self:
        """Train a new model on this one's samples alone: the paper's classifier regeneration.

        The new model uses the current parameters, and keeps the classes and the columns' encoding.

        Parameters
        ----------
        n_samples : int, default=10_000
            How many rows to generate and train on.
        random_state : int, RandomState, Generator or None, default=None
            The seed of the samples and of the training. ``None`` takes the estimator's own.
            If you regenerate repeatedly with one seed, each generation still gets new noise.

        Returns
        -------
        classifier : DBNClassifier
            The next generation, fitted. This one does not change.
        """
        self._check_parameters()
        model = self._placed_model()
        rng, lineage = next_generation(self, n_samples, random_state)
        settings = self._settings(n_samples)
        with model.backend.scope():
            successor = model.regenerated(n_samples, settings, rng)
        return with_model(self, successor, settings.n_irprop_iter, lineage)


def _copy_model(network: Any, X: Any, backend: Backend) -> FeatureModel:
    """Copy a fitted ``network``'s model to ``backend``, if it has the same columns as ``X``."""
    if not isinstance(network, DeepBeliefNetwork):
        raise ValueError(
            f"network must be a fitted DeepBeliefNetwork or None. Got {type(network).__name__}."
        )
    model = network._fitted_model()
    read_rows(X, backend, network)
    return restore(network._export(model), backend)
