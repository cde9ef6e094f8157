"""The estimators on the CUDA backend, end to end."""

import pickle
import subprocess
import sys
from functools import partial
from unittest.mock import patch

import cuda_devices
import numpy as np
import pytest
from cuda_devices import SameNoiseBackend, put
from estimator_tour import CHUNK, MODELS, STREAM_MODELS, make, readings, several_targets, tour
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from scipy import sparse

from skdeepstream import MIDAEClassifier, RADAEClassifier, RADAERegressor, SDAEClassifier
from skdeepstream._kernels import get_backend
from skdeepstream._state.parts import export
from skdeepstream.datasets import make_frame_stream
from skdeepstream.evaluate import prequential

device, stand_in = cuda_devices.device, cuda_devices.stand_in

STAY_ON_THE_DEVICE = {
    *("encode", "inverse_transform", "predict_log_proba", "predict_proba"),
    *("reconstruction_error", "transform"),
}
X, y = readings()


def reference(name):
    """The tour on the CPU, under the same noise."""
    with patch("skdeepstream._estimators.base.get_backend") as backends:
        backends.return_value = SameNoiseBackend()
        return tour(make(name, "cpu"))


@pytest.mark.parametrize("name", MODELS)
def test_every_method_gives_what_the_cpu_gives_wherever_the_rows_are(name, device):
    backend, expected = get_backend(device), reference(name)
    from_host = tour(make(name, device))
    from_device = tour(make(name, device), partial(put, device=device))

    assert {key for key, value in from_device.items() if backend.owns(value)} == (
        STAY_ON_THE_DEVICE & expected.keys()
    )
    for key, value in from_device.items():
        assert_equal(backend.download(value) if backend.owns(value) else value, from_host[key])

    assert from_host["widths"] == expected["widths"]
    assert from_host.get("score", 0) == pytest.approx(expected.get("score", 0), abs=0.05)
    for key in STAY_ON_THE_DEVICE & expected.keys() | {"components_"}:
        scale = np.abs(expected[key]).max()
        assert_allclose(from_host[key], expected[key], 0, 2e-3 * scale, err_msg=key, strict=True)


@pytest.mark.parametrize("name", ["MI-DAE", "RA-DAE", "paper's RA-DAE"])
def test_layers_grow_and_merge(name, device):
    history = make(name, device).partial_fit(X, y).history_
    assert "increment" in history["action"]
    assert len(set(history["width"])) > 1
    assert "merge" in history["action"] or name == "MI-DAE"  # whose every Increment also merges


@pytest.mark.parametrize("name", ["SDAE", "Adaptive DBN"])
def test_rows_in_any_form_give_one_result(name, device):
    pixels = np.random.default_rng(0).integers(0, 4, (CHUNK, 37)).astype(np.uint8)
    expected = make(name, device).partial_fit(pixels, y[:CHUNK]).predict_proba(pixels)
    transposed, strided = put(pixels.T, device).T, put(pixels.repeat(2, axis=1), device)[:, ::2]
    for rows in (sparse.csr_array(pixels), transposed, strided):
        model = make(name, device).partial_fit(rows, y[:CHUNK])
        assert_array_equal(model.predict_proba(pixels), expected)
    assert_array_equal(get_backend(device).download(transposed), pixels)


@pytest.mark.parametrize("name", STREAM_MODELS)
def test_a_saved_or_moved_model_resumes_exactly(name, device):
    model = make(name, device).partial_fit(X[:90], y[:90])
    saved = pickle.dumps(model)
    assert b"cupy" not in saved
    reopened = pickle.loads(saved)
    travelled = pickle.loads(saved).set_params(device="cpu")
    assert_allclose(travelled.predict_proba(X), model.predict_proba(X), atol=1e-3)
    travelled.set_params(device=device)
    assert travelled._model.backend is get_backend(device)
    for each in (model, reopened, travelled):
        each.partial_fit(X[90:130], y[90:130])
    assert_array_equal(reopened.predict_proba(X), model.predict_proba(X))
    assert_array_equal(travelled.predict_proba(X), model.predict_proba(X))


@pytest.mark.parametrize("name", MODELS)
def test_a_cpu_model_moves_to_the_device_and_back_unchanged(name, device):
    model = make(name, "cpu").fit(X[:100], y[:100])
    method = model.transform if name == "DBN" else model.predict_proba
    before, state = method(X), export(model._model)
    model.set_params(device=device)
    assert_allclose(get_backend(device).download(method(put(X, device))), before, atol=1e-3)
    assert_equal(export(model.set_params(device="cpu")._model), state)


def test_saved_models_resume_where_cupy_cannot_be_imported(device, tmp_path):
    names = ["RA-DAE", "Adaptive DBN"]
    models = [make(name, device).partial_fit(X[:90], y[:90]) for name in names]
    (tmp_path / "saved").write_bytes(pickle.dumps((models, X, y)))
    resume = """
import pickle, sys
sys.modules["cupy"] = None
models, X, y = pickle.load(open("saved", "rb"))
found = [m.set_params(device="cpu").partial_fit(X[90:], y[90:]).predict_proba(X) for m in models]
pickle.dump(found, open("found", "wb"))
"""
    subprocess.run([sys.executable, "-c", resume], cwd=tmp_path, check=True)
    for model, found in zip(models, pickle.loads((tmp_path / "found").read_bytes()), strict=True):
        model.set_params(device="cpu").partial_fit(X[90:], y[90:])
        assert_allclose(found, model.predict_proba(X), atol=1e-6)


def test_infinity_on_the_device_is_refused(device):
    with pytest.raises(ValueError, match="contains infinity"):
        make("SDAE", device).fit(put(np.where(X > 100, np.inf, X), device), y)


@pytest.mark.parametrize("solver", ["sgd", "rmsprop", "adam"])
def test_a_diverging_chunk_is_not_kept(device, solver):
    model = make("SDAE", device, solver=solver).partial_fit(X[:CHUNK], y[:CHUNK])
    before = model.predict_proba(X)
    with pytest.raises(ValueError, match="diverged"):
        model.set_params(learning_rate_init=1e30).partial_fit(X[:CHUNK], y[:CHUNK])
    assert_array_equal(model.predict_proba(X), before)


def test_the_evaluator_takes_rows_and_labels_on_the_device(device):
    def scores(rows, labels):
        metrics = ["log_loss", "accuracy"]
        result = prequential({"m": make("SDAE", device)}, rows, labels, metrics=metrics)
        return [result.scores["m"][name] for name in metrics]

    assert scores(put(X, device), put(y, device)) == scores(X, y)


def test_no_work_is_left_queued_when_a_call_returns(stand_in):
    model = make("SDAE", "cuda").partial_fit(X[:100], y[:100])
    stand_in.reset_counts()
    model.partial_fit(X[100:101], y[100:101])
    assert stand_in.n_finished == stand_in.work.total() > 0


@pytest.mark.parametrize("several", [False, True], ids=["one target", "several"])
@pytest.mark.parametrize("kind", [RADAEClassifier, RADAERegressor])
def test_frames_with_text_give_what_the_cpu_gives(kind, several, device):
    regression = kind is RADAERegressor
    options = {"batch_size": 3 * CHUNK + 2, "text": True, "regression": regression}
    frame, targets = next(iter(make_frame_stream(n_batches=2, random_state=0, **options)))
    targets = several_targets(targets, regression) if several else targets

    def answers(device):
        model = kind(9, chunk_size=CHUNK, replay_rows=8, device=device, random_state=0)
        model.partial_fit(frame[:-1], targets[:-1]).partial_fit_unlabeled(frame[:9])
        model = pickle.loads(pickle.dumps(model)).partial_fit(frame[-1:], targets[-1:])
        method = "predict_interval" if regression else "predict_proba"
        readers = (model, model.snapshot(), model.snapshot(keep_rows=False))
        return [getattr(each, method)(frame) for each in readers]

    assert_allclose(answers(device), answers("cpu"), rtol=0.02, atol=0.01)


@pytest.mark.parametrize("kind", [SDAEClassifier, MIDAEClassifier, RADAEClassifier, RADAERegressor])
def test_the_defaults_go_on_past_their_first_chunk(kind, device):
    """Nothing is patched or turned off, so whatever the installed package has compiled is on."""
    X, y = readings(560, 3)
    model = kind(device=device, random_state=0).partial_fit(X[:500], y[:500])
    for row in range(500, 520):
        model.partial_fit(X[row : row + 1], y[row : row + 1])
    assert len(model.history_["error"]) == 1
    assert model.score(X[520:], y[520:]) > 0.8
