"""The deep belief network as a transformer."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags

from .._belief.settings import Settings
from .._belief.static import FeatureModel
from .._data.reading import block_slices, read_rows, to_device
from .._kernels import Array, Backend
from . import belief_docs as docs
from .base import Estimator
from .belief import (
    BELIEF_RULES,
    FIXED,
    IDLE,
    PAPER,
    PAPER_EPOCHS,
    next_generation,
    read_bins,
    read_epochs,
    read_settings,
    sampling_generator,
    shuffled_blocks,
    with_model,
)
from .groups import grouped
from .parameters import AUTO, Rule, draw_seed, integer


class DeepBeliefNetwork(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    __doc__ = f"""Stacked restricted Boltzmann machines, which extract features and generate rows.

    The layers are trained one after another, by contrastive divergence (CD-1) with the enhanced
    gradient. The columns must be numbers, and may be in any units. See :doc:`/adaptive_dbn`.

    Parameters
    ----------
    hidden_layer_sizes : tuple of int, int or "auto", default="auto"
        The width of each RBM, from the input up. ``"auto"`` is ``(256,)``.
    max_iter : int or "auto", default="auto"
        The number of passes that ``fit`` makes for each layer. ``"auto"`` is from 50 on a small
        table to 5 on a long one. ``partial_fit`` always makes one.
{docs.TRAINING}
    n_components : int, default=28
        The most Gaussians in the mixture that gives the starting point for samples. With 0,
        sampling starts from noise, as in the paper. Unlike in ``BernoulliRBM``, this is not the
        number of hidden units.
{docs.SAMPLING}
{docs.RUNNING}
    verbose : bool or int, default=False
        Whether to print a line after each call that learns.

    Attributes
    ----------
    components_ : ndarray of shape (n_units, n_features)
        The first RBM's weights, summed over each column's ``n_bins`` visible units.
    hidden_layer_sizes_ : tuple of int
        The number of units in each hidden layer.
    n_iter_ : int
        The number of passes that ``fit`` made for each layer.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if ``X`` had string names.

    References
    ----------
{docs.PAPER}

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from skdeepstream import DeepBeliefNetwork
    >>> X, _ = load_iris(return_X_y=True)
    >>> network = DeepBeliefNetwork((32, 8), random_state=0).fit(X)
    >>> network.transform(X).shape
    (150, 8)
    >>> network.regenerate(200).sample(3).shape
    (3, 4)
    """
    __doc__ = grouped(__doc__, docs.WORTH_TURNING, docs.OF_THE_PAPER)

    _rules: ClassVar[dict[str, Rule]] = BELIEF_RULES | {"max_iter": AUTO | integer(1)}
    _fixed = FIXED
    _idle = IDLE
    _fitted_attributes = (*Estimator._fitted_attributes, "_lineage")
    _model: FeatureModel

    def __init__(
        self,
        hidden_layer_sizes: Any = "auto",
        *,
        max_iter: int | str = "auto",
        batch_size: int = 50,
        learning_rate: str = "annealed",
        learning_rate_init: float = 0.5,
        init_scale: float = 0.01,
        sample_visible: bool = False,
        n_bins: int | str = "auto",
        n_components: int = 28,
        component_rank: int = 24,
        gibbs_steps: int = 0,
        max_features: int = 20_000,
        device: str = "cpu",
        random_state: Any = None,
        verbose: int = False,
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.max_iter = max_iter
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.learning_rate_init = learning_rate_init
        self.init_scale = init_scale
        self.sample_visible = sample_visible
        self.n_bins = n_bins
        self.n_components = n_components
        self.component_rank = component_rank
        self.gibbs_steps = gibbs_steps
        self.max_features = max_features
        self.device = device
        self.random_state = random_state
        self.verbose = verbose

    @classmethod
    def from_paper(cls, **overrides: Any) -> Self:
        """Make the paper's network.

        Parameters
        ----------
        **overrides : dict
            Parameters whose values replace the paper's.

        Returns
        -------
        estimator : object
            An ordinary, unfitted estimator, whose values ``get_params`` shows.
        """
        values: dict[str, Any] = {"max_iter": PAPER_EPOCHS}
        return cls(**(PAPER | values | overrides))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    @property
    def components_(self) -> np.ndarray:
        """The first RBM's weights, of shape (n_units, n_features)."""
        return self._read_from_model(lambda model: model.filters())

    @property
    def hidden_layer_sizes_(self) -> tuple[int, ...]:
        """The number of units in each hidden layer."""
        return tuple(layer.n_hidden for layer in self._fitted_model().network.layers)

    @property
    def _n_features_out(self) -> int:
        return self.hidden_layer_sizes_[-1]

    def _settings(self, n_epochs: int) -> Settings:
        return read_settings(self, (256,), n_epochs=n_epochs)

    def _new_model(self, n_features: int, backend: Backend) -> FeatureModel:
        n_bins = read_bins(self.n_bins, n_features)
        return FeatureModel(backend, n_features, n_bins, draw_seed(self.random_state))

    def _configure(self, model: FeatureModel) -> None:
        """Nothing to do: the settings are passed to the model in each call."""

    def fit(self, X: Any, y: Any = None) -> Self:
        """Forget everything, then train each layer in turn.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows, in any units. NaN marks a missing value.
        y : None
            Ignored.

        Returns
        -------
        self : object
            The fitted network.
        """
        with self._afresh():
            backend = self._backend_for_learning()
            self._warn_of_idle()
            with backend.scope():
                rows, first_attributes = self._read_training_rows(X, backend)
                if not rows.shape[0]:
                    raise ValueError("X has no rows, so there is nothing to fit.")
                settings = self._settings(read_epochs(self.max_iter, rows.shape[0]))
                blocks = shuffled_blocks(rows, backend, draw_seed(self.random_state))
                model = self._new_model(rows.shape[1], backend).learned(blocks, settings)
            self._keep(model, first_attributes)
            self.n_iter_ = settings.n_epochs
        self._report(rows.shape[0], settings.n_epochs)
        return self

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Make one pass of each layer over the next rows of a stream.

        After the first call, rows are queued until there are ``batch_size`` of them. A call refits
        the columns' quantiles, shuffles its rows, and trains each layer on all of them before the
        next layer. The result therefore depends on how the rows are divided among calls.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows, in any units. NaN marks a missing value.
        y : None
            Ignored.

        Returns
        -------
        self : object
            The updated network.
        """
        backend = self._backend_for_learning()
        with backend.scope():
            rows, first_attributes = self._read_training_rows(X, backend)
            if not rows.shape[0]:
                return self
            model, settings = self._model_for_learning(rows.shape[1], backend), self._settings(1)
            for part in block_slices(*rows.shape):
                model = model.followed(to_device(rows[part], backend), settings)
        self._keep(model, first_attributes)
        self._model = model
        self._report(rows.shape[0], 1)
        return self

    def _report(self, n_rows: int, n_epochs: int) -> None:
        if self.verbose:
            print(f"{type(self).__name__}: {n_rows} rows, {n_epochs} passes a layer")

    def transform(self, X: Any) -> Array:
        """Give the probability that each unit of the top layer is on.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows, in any units. NaN marks a missing value.

        Returns
        -------
        features : ndarray of shape (n_samples, hidden_layer_sizes_[-1])
            Between 0 and 1. Float32 if ``X`` is, or holds small integers; otherwise float64.
            A CuPy array if ``X`` is one.
        """
        return self._map_rows(X, FeatureModel.features)

    def inverse_transform(self, X: Any) -> Array:
        """Reconstruct rows from the top layer, in one pass down.

        Parameters
        ----------
        X : array-like of shape (n_samples, hidden_layer_sizes_[-1])
            Values of the top layer, between 0 and 1.

        Returns
        -------
        rows : ndarray of shape (n_samples, n_features)
            Float64, in the units of the training rows. A CuPy array if ``X`` is one.
        """
        model = self._placed_model()
        backend, xp = model.backend, model.backend.xp
        with backend.scope():
            hidden = read_rows(X, backend, None)
            if hidden.shape[1] != self._n_features_out:
                raise ValueError(
                    f"X has {hidden.shape[1]} columns, but the top layer has "
                    f"{self._n_features_out} units. Pass what transform returns."
                )
            stays, blocks = backend.owns(hidden), []
            for part in block_slices(hidden.shape[0], self.n_features_in_):
                units = to_device(hidden[part], backend).astype(np.float32)
                units = xp.where(xp.isnan(units), 0.5, xp.clip(units, 0, 1))
                rows = model.coder.decode(model.network.down(units))
                blocks.append(rows if stays else backend.download(rows))
            return (xp if stays else np).concatenate(blocks)

    def sample(self, n_samples: int = 1, random_state: Any = None) -> np.ndarray:
        """Generate rows: ``gibbs_steps`` in the top RBM, then one pass down.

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
        """
        self._check_parameters()
        model, rng = self._placed_model(), sampling_generator(n_samples, random_state)
        with model.backend.scope():
            codes = model.network.sample(n_samples, self.gibbs_steps, rng)
            return model.backend.download(model.coder.decode(codes))

    def regenerate(self, n_samples: int = 10_000, random_state: Any = None) -> Self:
        """Train a new network on this one's samples alone: the paper's belief regeneration.

        The new network uses the estimator's current parameters, and keeps the columns' encoding.

        Parameters
        ----------
        n_samples : int, default=10_000
            How many rows to generate and train on.
        random_state : int, RandomState, Generator or None, default=None
            The seed of the samples and of the training. ``None`` takes the estimator's own.
            If you regenerate repeatedly with one seed, each generation still gets new noise.

        Returns
        -------
        network : DeepBeliefNetwork
            The next generation, fitted. This one does not change.
        """
        self._check_parameters()
        model = self._placed_model()
        rng, lineage = next_generation(self, n_samples, random_state)
        settings = self._settings(read_epochs(self.max_iter, n_samples))
        with model.backend.scope():
            successor = model.regenerated(n_samples, settings, rng)
        return with_model(self, successor, settings.n_epochs, lineage)
