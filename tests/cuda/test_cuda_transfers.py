"""How often rows cross to the device, and the host waits for it. doc/gpu.rst gives these counts."""

import cuda_devices
import numpy as np
import pandas as pd
import pytest
from cuda_devices import put
from estimator_tour import CHUNK, make, readings

from skdeepstream import SDAEClassifier

stand_in = cuda_devices.stand_in

X, y = readings()
# The experts' opinions, two signs of novelty (reconstruction and doubt), and divergence.
PIECE = 4
CHUNK_END = 1  # the reconstruction losses that the policy sees
# Two layers of 6 batches, 15 steps of iRprop+, the samples' labels, and the chunk's own scores.
REGENERATION = 2 * 6 + 15 + 1 + 1
BELIEF_WAITS = {"Adaptive DBN": PIECE, "DBN": 1, "paper's Adaptive DBN": REGENERATION + 5}
# What each action adds: training on a pool looks for divergence, and a merge reads which units go.
RADAE = {"pool": 1, "increment": 1, "merge": 1}
MIDAE = {"none": 0, "increment": 2}
TRIAL = {action: n + 1 for action, n in RADAE.items()}  # the outputs with half of the units
ACTION_WAITS = {
    "SDAE": {"none": 0},
    "MI-DAE": MIDAE,
    "RA-DAE": TRIAL,
    "RA-DAE by weights": TRIAL,
    "paper's MI-DAE": MIDAE,
    "paper's RA-DAE": RADAE,
}


def waits(cupy, call, *arguments):
    cupy.reset_counts()
    call(*arguments)
    return len(cupy.downloads)


def started(name, **params):
    """An autoencoder that is old enough to learn a whole chunk as one piece."""
    return make(name, "cuda", **params).partial_fit(X[: 3 * CHUNK], y[: 3 * CHUNK])


@pytest.mark.parametrize("name", ACTION_WAITS)
def test_an_autoencoders_chunk_waits_as_a_piece_does_and_for_its_policy(stand_in, name):
    model = started(name)
    for rows in np.split(np.arange(3 * CHUNK, len(y)), 3):
        n_waits = waits(stand_in, model.partial_fit, X[rows], y[rows])
        assert n_waits == PIECE + CHUNK_END + ACTION_WAITS[name][model.history_["action"][-1]]
        assert max(map(np.prod, stand_in.downloads)) <= 4 * CHUNK * 3  # experts, rows and classes


@pytest.mark.parametrize("batch_size", [2, 30])
def test_more_steps_categories_and_text_add_no_wait(stand_in, batch_size):
    frame = pd.DataFrame({"x": X[:, 0], "id": [f"id{i % 7}" for i in range(len(y))]})
    frame["note"] = [f"row {i} is of class {label} today" for i, label in enumerate(y)]
    model = make("SDAE", "cuda", batch_size=batch_size).partial_fit(frame[:80], y[:80])
    assert waits(stand_in, model.partial_fit, frame[80:110], y[80:110]) == PIECE
    assert stand_in.work["sparse_product"]


def test_a_row_that_joins_the_queue_waits_only_for_its_opinions(stand_in):
    model = started("RA-DAE")
    found = [waits(stand_in, model.partial_fit, X[[row]], y[[row]]) for row in range(120, 128)]
    assert found == [1, 1, 1, PIECE] * 2
    assert waits(stand_in, model.predict_proba, np.nan_to_num(X)) == 1


def test_an_autoencoder_reads_device_rows_back_after_one_look_for_infinity(stand_in):
    model, rows = started("RA-DAE"), put(X[120:150], "cuda")
    assert waits(stand_in, model.partial_fit, rows, y[120:150]) == PIECE + 2
    assert stand_in.downloads[:2] == [(), rows.shape]
    assert waits(stand_in, model.predict_proba, rows) == 3


def test_text_goes_to_the_card_as_its_non_zeros(stand_in):
    def n_bytes(n_words):
        """That are uploaded to predict and learn 100 rows of 60 words, out of so many."""
        rng = np.random.default_rng(0)
        words = ["".join(letters) for letters in rng.choice(list("abcdefghij"), (n_words, 8))]
        texts = pd.DataFrame({"text": [" ".join(rng.choice(words, 60, False)) for _ in range(300)]})
        labels, model = np.arange(300) % 2, SDAEClassifier(2, regularization=0.0, random_state=0)
        model.partial_fit(texts[:200], labels[:200]).set_params(device="cuda")
        stand_in.reset_counts()
        model.partial_fit(texts[200:], labels[200:])
        return sum(np.prod(shape) * dtype.itemsize for shape, dtype in stand_in.uploads)

    # Dense blocks would grow with the vocabulary.
    assert n_bytes(3000) < 3 * n_bytes(100)


def uploads_of_rows(cupy):
    return [shape for shape, dtype in cupy.uploads if dtype == X.dtype and shape[1:] == X.shape[1:]]


@pytest.mark.parametrize("name", BELIEF_WAITS)
def test_a_belief_networks_chunk_is_uploaded_once_for_each_use_and_few_numbers_come_back(stand_in, name):
    model = make(name, "cuda").partial_fit(X[:CHUNK], y[:CHUNK])
    for start in range(CHUNK, len(y), CHUNK):  # with a new class
        stand_in.reset_counts()
        model.partial_fit(X[start : start + CHUNK], y[start : start + CHUNK])
        assert len(uploads_of_rows(stand_in)) == (1 if name == "DBN" else PIECE)
        assert len(stand_in.downloads) == BELIEF_WAITS[name]
        assert max(map(np.prod, stand_in.downloads)) <= 6 * CHUNK


def test_more_steps_add_no_wait_to_an_adaptive_dbn(stand_in):
    model = make("Adaptive DBN", "cuda", batch_size=2).partial_fit(X[:CHUNK], y[:CHUNK])
    stand_in.reset_counts()
    model.partial_fit(X[CHUNK : 2 * CHUNK], y[CHUNK : 2 * CHUNK])
    assert len(stand_in.downloads) == PIECE


def test_an_adaptive_dbn_reads_device_rows_back_after_one_look_for_infinity(stand_in):
    model = make("Adaptive DBN", "cuda").partial_fit(X[:CHUNK], y[:CHUNK])
    rows = put(X[CHUNK:], "cuda")
    stand_in.reset_counts()
    model.partial_fit(rows, y[CHUNK:])
    assert len(stand_in.downloads) == 1 + (1 + PIECE) * len(rows) // CHUNK
    stand_in.reset_counts()
    model.predict_proba(rows)
    assert stand_in.downloads[:2] == [(), rows.shape]


@pytest.mark.parametrize(("solver", "n_waits"), [("irprop-", 0), ("irprop+", 10)])
def test_only_backtracking_makes_fine_tuning_wait(stand_in, solver, n_waits):
    make("DBN classifier", "cuda", solver=solver, max_iter=10, early_stopping=False).fit(X, y)
    assert len(stand_in.downloads) == n_waits
    assert uploads_of_rows(stand_in) == 3 * [X.shape]  # for the quantiles, the RBMs and iRprop
