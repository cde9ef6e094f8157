"""The read-out's learning, and the errors that a model records of itself."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import log_softmax
from skdeepstream._stacking.blend import Blend
from sklearn.base import is_classifier
from subjects import CHUNK, blobs, is_autoencoder, make, subjects

from skdeepstream import SDAEClassifier
from skdeepstream._kernels import get_backend


def random_scores(n_rows):
    readout, rng = Blend(get_backend("cpu")), np.random.default_rng(0)
    readout.add_classes(3)
    return readout, rng.normal(size=(len(readout.trust), n_rows, 3)).astype(np.float32), rng


def test_slopes_agree_with_finite_differences():
    readout, scores, rng = random_scores(11)
    labels, weights = rng.integers(3, size=11), rng.random(11).astype(np.float32)

    def losses(trust):
        return -log_softmax(np.tensordot(trust, scores, 1), axis=1)[np.arange(11), labels]

    def differences(function, trust):
        steps = 1e-4 * np.eye(len(trust))
        return np.array([(function(trust + h) - function(trust - h)) / 2e-4 for h in steps])

    by_row = differences(losses, readout.trust)
    hessian = differences(lambda trust: differences(losses, trust) @ weights, readout.trust)
    slopes = readout.slopes(scores, readout.mix(scores), labels, weights)
    assert_allclose(slopes[: len(scores)], by_row @ weights, atol=1e-4)
    curvature = (hessian + by_row * weights @ by_row.T) / 2
    assert_allclose(slopes[len(scores) :], curvature.ravel(), atol=1e-3)


def test_trust_finds_the_mixture_that_made_the_labels():
    readout, scores, rng = random_scores(4000)
    truth = np.array([0.25, 1, 0.5, -0.5, 0, 0.75, 0.3])
    labels = (np.tensordot(truth, scores, 1) + rng.gumbel(size=(4000, 3))).argmax(axis=1)
    for part in np.split(np.arange(4000), 200):
        some, even = scores.take(part, axis=1), np.ones(20, np.float32)
        slopes = readout.slopes(some, readout.mix(some), labels[part], even)
        readout._step(slopes.astype(np.float64), n_misses=1)
    assert_allclose(readout.trust, truth, atol=0.12)


def test_an_expert_that_was_always_wrong_is_ignored_and_not_inverted():
    readout, scores, rng = random_scores(2000)
    labels = (scores[1] - scores[0] + rng.gumbel(size=(2000, 3))).argmax(axis=1)
    for part in np.split(np.arange(2000), 100):
        some, even = scores.take(part, axis=1), np.ones(20, np.float32)
        slopes = readout.slopes(some, readout.mix(some), labels[part], even)
        readout._step(slopes.astype(np.float64), n_misses=1)
    assert readout.trust[0] == pytest.approx(0, abs=1e-12)
    assert readout.trust[1] > 0.6


def test_labels_that_come_in_runs_are_predicted_from_their_order():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(600, 3)), np.arange(600) // 25 % 3
    model = make(SDAEClassifier, chunk_size=300, learning_rate_init=1e-9)
    for row in range(600):
        model.partial_fit(X[row : row + 1], y[row : row + 1])
    assert model.history_["error"][-1] < 0.1


@pytest.mark.parametrize("estimator", subjects(lambda e: is_autoencoder(e) and is_classifier(e)))
def test_the_recorded_error_is_that_of_a_test_then_train_loop(estimator):
    """Rows that wait, and are scored later, are scored as ``predict`` scored them."""
    rng = np.random.default_rng(0)
    X, y = blobs(14 * CHUNK)
    X += 3 * rng.normal(size=X.shape)  # so that many rows are near a boundary
    y[10 * CHUNK + 7 :: 9] = 3
    model, missed, start = make(type(estimator), **estimator.get_params()), [], 0
    while start < len(y):
        size = min(rng.choice([1, 1, 2, 5]) if start > 6 * CHUNK else 20, CHUNK - start % CHUNK)
        rows, labels = X[start : start + size], y[start : start + size]
        missed.extend(model.predict(rows) != labels if start else [True] * size)
        model.partial_fit(rows, labels)
        if rng.random() < 0.1:
            model.partial_fit_unlabeled(X[rng.integers(len(X), size=30)])
        start += size
    assert_allclose(model.history_["error"], np.reshape(missed, (-1, CHUNK)).mean(axis=1))
