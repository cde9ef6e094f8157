"""What an autoencoder can say of the user's columns."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from .._dae import importance
from .._dae.learner import AutoencoderLearner
from .._data.reading import block_slices, read_rows, to_device
from .._data.rows import COLUMN_BITS, Bags, Rows
from .._kernels import Array
from .._stacking.learner import Readout
from .._stream import explanation
from .stream import StreamEstimator

_ROWS_OF_WORDS = 100  # whose words show which matter, in a very wide sparse matrix


class Insight(StreamEstimator):
    """Explanations, importances and changed columns."""

    _model: AutoencoderLearner | Readout
    _require_labels: Callable[..., None]  # refuses to predict if only unlabelled rows have come

    def _learner(self) -> AutoencoderLearner:
        model = self._fitted_model()
        return model.learner if isinstance(model, Readout) else model

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each column's share of the harm that shuffling does to the newest rows' answers."""
        learner = self._learner()
        if self._is_snapshot:
            raise AttributeError(
                "A snapshot has no feature_importances_, which are measured on stored rows. "
                "Ask the model that it was taken from."
            )
        with learner.backend.scope():
            if not self._schema.hashed:
                harm = importance.by_shuffling(learner)
            else:
                rows = importance.newest_rows(learner, _ROWS_OF_WORDS)
                harm = np.asarray(abs(self._explain_words(learner, rows)).sum(axis=0)).ravel()
        total = harm.sum()
        return harm / total if 0 < total < np.inf else np.full(len(harm), 1 / len(harm))

    @property
    def drifted_features_(self) -> np.ndarray:
        """The columns whose values have changed in about the last 2,000 rows."""
        learner, names = self._learner(), self._schema.names
        with learner.backend.scope():
            columns = learner.lookout.columns.drifted()
        return columns if names is None else np.array(names, object)[columns]

    def explain(self, X: Any) -> Array:
        """Say how far each cell moved its row's prediction, compared with leaving it blank.

        Parameters
        ----------
        X : {array-like, sparse matrix, data frame, dict} of shape (n_samples, n_features)
            The rows. NaN marks a missing value.

        Returns
        -------
        effects : ndarray of shape (n_samples, n_features)
            What each cell adds to the log odds of the predicted class or, for a regressor, to the
            prediction. A CuPy array if ``X`` is one, and a sparse array if the model was fitted on
            a sparse matrix wider than ``max_features``.
        """
        model = self._placed_model()
        self._require_labels()
        backend = model.backend
        if not self._schema.hashed:
            return self._map_rows(
                X,
                lambda model, rows: explanation.by_cell(
                    Rows.of(rows), model.answers, model.target.lead, backend
                ),
            )
        with backend.scope():
            rows = read_rows(X, backend, self)
            blocks = (to_device(rows[part], backend) for part in block_slices(*rows.shape))
            return sparse.csr_array(sparse.vstack([self._explain_words(model, b) for b in blocks]))

    def _explain_words(self, model: AutoencoderLearner | Readout, rows: Rows) -> sparse.csr_array:
        words, effects = rows.words or Bags.empty(len(rows)), np.zeros(0)
        if len(words.keys):
            lead = model.target.lead
            effects = explanation.by_word(rows, words, model.answers, lead, model.backend)
        places = words.owners(), words.keys >> COLUMN_BITS
        return sparse.csr_array((effects, places), (len(rows), self._schema.n_features))
