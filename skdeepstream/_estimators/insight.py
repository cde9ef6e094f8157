"""Explaining an autoencoder's predictions in terms of the user's columns."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from .._dae import importance
from .._data.reading import block_slices, on_host, read_rows
from .._data.rows import COLUMN_BITS, Bags, Rows
from .._images import occlusion
from .._images.model import ImageModel
from .._kernels import Array
from .._stream import explanation
from .stream import StreamEstimator

_ROWS_OF_WORDS = 100  # rows on which the importances of a very wide sparse matrix are measured


class Insight(StreamEstimator):
    """Explanations and importances."""

    _require_labels: Callable[..., None]  # refuses to predict if only unlabelled rows have come

    @property
    def feature_importances_(self) -> np.ndarray:
        """How much shuffling each column changes the newest rows' predictions. They sum to 1."""
        model = self._fitted_model()
        if self._is_snapshot:
            raise AttributeError(
                "A snapshot has no feature_importances_, which are measured on stored rows. "
                "Ask the model that it was taken from."
            )
        if type(model) is ImageModel:
            raise AttributeError(
                "A model of images has no feature_importances_, since it stores no pixels to "
                "shuffle. Use abs(model.explain(X)).mean(axis=0)."
            )
        with model.backend.scope():
            if not self._schema.hashed:
                harm = importance.by_shuffling(model.learner, model.head)
            else:
                replay = model.learner.replay
                rows = replay.store.rows(replay.newest(_ROWS_OF_WORDS))
                harm = np.asarray(abs(self._explain_words(model, rows)).sum(axis=0)).ravel()
        total = harm.sum()
        return harm / total if 0 < total < np.inf else np.full(len(harm), 1 / len(harm))

    def explain(self, X: Any) -> Array:
        """Measure how much each cell changed its row's prediction, compared with a missing value.

        A cell that is already missing is compared with a typical value of its column. In an image,
        49 overlapping windows are covered in turn, each a quarter of the image's height and width.

        Parameters
        ----------
        X : {array-like, sparse matrix, data frame, dict} of shape (n_samples, n_features)
            The rows. NaN marks a missing value.

        Returns
        -------
        effects : ndarray of shape (n_samples, n_features)
            What each cell adds to the log odds of the predicted class or, for a regressor, to the
            prediction. A CuPy array if ``X`` is one, and a sparse array if the model was fitted on
            a sparse matrix wider than ``max_features``. For images it has the shape of ``X``, and
            holds the mean effect of the windows that cover each pixel.
        """
        model = self._placed_model()
        self._require_labels()
        backend = model.backend
        if type(model) is ImageModel:
            return self._explain_images(X)
        if not self._schema.hashed:
            typical = model.learner.experts.encoder.typical_row()
            return self._map_rows(
                X,
                lambda model, rows: explanation.by_cell(
                    rows, typical, model.answers, model.head.lead
                ),
            )
        with backend.scope():
            rows = read_rows(X, backend, self)
            blocks = (on_host(rows, part, backend) for part in block_slices(*rows.shape))
            return sparse.csr_array(sparse.vstack([self._explain_words(model, b) for b in blocks]))

    def _explain_images(self, X: Any) -> Array:
        def maps(model: ImageModel, rows: Rows) -> np.ndarray:
            found = occlusion.by_window(rows, model.layer.shape, model.answers, model.head.lead)
            return occlusion.enlarged(found, np.shape(X[0]) if len(X) else np.shape(X)[1:])

        return self._map_rows(X, maps)

    def _explain_words(self, model: Any, rows: Rows) -> sparse.csr_array:
        words, effects = rows.words or Bags.empty(len(rows)), np.zeros(0)
        if len(words.keys):
            effects = explanation.by_word(rows, words, model.answers, model.head.lead)
        places = words.owners(), words.keys >> COLUMN_BITS
        return sparse.csr_array((effects, places), (len(rows), self._schema.n_features))
