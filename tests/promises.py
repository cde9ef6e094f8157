"""The eight promises, each as one check that takes an unfitted estimator and leaves it so.

``PROMISES`` maps each check to the test of whether it applies to an estimator.
"""

import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from copy import deepcopy
from unittest import mock

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from scipy import sparse
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency
from sklearn.utils.validation import check_is_fitted
from subjects import (
    CHUNK,
    N_FEATURES,
    PROBE,
    SAVERS,
    accuracy,
    answer,
    assert_alike,
    assert_same_future,
    blobs,
    fitted_attributes,
    having,
    is_autoencoder,
    is_incremental,
    is_supervised,
    leaves,
    observe,
    refused,
    teach,
    teach_in_calls,
)

from skdeepstream._nn import level
from skdeepstream._stacking import conformal
from skdeepstream._stream import column_drift, drift, gate, novelty


def check_any_call_size(estimator):
    X, y = blobs(4 * CHUNK)
    model = teach(clone(estimator), X[:1], y[:1])
    assert np.isfinite(answer(model, X)).all()
    if is_classifier(model):
        assert_array_equal(model.predict(X), y[0])
    if is_regressor(model):
        assert_array_equal(model.predict(X), y[0])
    if not (is_supervised(estimator) and is_incremental(estimator)):
        return

    # Chunks end at the same rows however the calls are cut, and only there does the width change.
    stops = [2, 3, 10, CHUNK - 1, CHUNK, CHUNK + 1, 2 * CHUNK + 30, *range(3 * CHUNK - 4, 125)]
    for start, stop in zip([1, *stops], stops, strict=False):
        before, widths = answer(model, X), model.hidden_layer_sizes_
        model.partial_fit(X[start:stop], y[start:stop])
        assert model.n_samples_seen_ == stop
        assert_array_equal(model.history_["n_samples_seen"], range(CHUNK, stop + 1, CHUNK))
        ends_chunk = stop // CHUNK > start // CHUNK
        assert ends_chunk or model.hidden_layer_sizes_ == widths
        if start >= 10 and (ends_chunk or is_autoencoder(model)):
            assert not np.array_equal(answer(model, X), before), f"row {start} taught nothing"

    # A young model cuts a long call into parts, and must still learn each row once.
    long_chunks = clone(estimator).set_params(chunk_size=1000)
    assert (
        long_chunks.partial_fit(X[:70], y[:70]).partial_fit(X[70:110], y[70:110]).n_samples_seen_
        == 110
    )

    # A later chunk's new class and new scale must not reach back to the earlier ones.
    X[2 * CHUNK :] *= 3
    y[-5:] = -1
    at_once = clone(estimator).partial_fit(X, y)
    in_chunks = teach_in_calls(clone(estimator), X, y, CHUNK)
    at_once.drift_detected_ = in_chunks.drift_detected_  # it speaks of the last call
    assert_same_future(at_once, in_chunks)

    one_pass = clone(estimator).set_params(max_iter=1, shuffle=False).fit(*blobs(9)).fit(X, y)
    assert_array_equal(answer(one_pass, X), answer(clone(estimator).partial_fit(X, y), X))


def check_any_units(estimator):
    X, y = blobs(6 * CHUNK)
    X_test, y_test = blobs(150, seed=1)

    def learned(X):
        return teach_in_calls(clone(estimator), X, y, CHUNK // 2)

    usual = accuracy(learned(X), X_test, y_test)
    assert usual > 0.75

    def assert_as_good(X, X_test):
        assert accuracy(learned(X), X_test, y_test) > usual - 0.15

    def with_column(X, value):
        return np.column_stack([X, np.broadcast_to(value, len(X))])

    assert_as_good(with_column(np.rint(X * 25 + 80), 7), with_column(np.rint(X_test * 25 + 80), 7))
    # scaling="unit" keeps to the range seen so far, with 0 and 1 in it, as the paper's pixels do.
    if estimator.get_params().get("scaling") != "unit":
        # The first two columns are lost unless they are centred in float64.
        scales, offsets = np.array([1, 1e-9, 1e12, 1, 1]), np.array([1.7e12, 1, -1e14, -50, 0])
        assert_as_good(X * scales + offsets, X_test * scales + offsets)
        wild = X.copy()
        wild[CHUNK + 3] = 1e15
        assert_as_good(wild, X_test)
    waking = np.where(np.arange(len(X)) < 3 * CHUNK, 0, 1e6 * X[:, -1])
    assert_as_good(with_column(X, waking), with_column(X_test, 1e6 * X_test[:, -1]))

    holed = np.where(np.random.default_rng(0).random(X.shape) < 0.1, np.nan, X)
    model = learned(holed)
    assert accuracy(model, X_test, y_test) > usual - 0.15
    assert np.isfinite(answer(model, np.vstack([holed, np.full(N_FEATURES, np.nan)]))).all()
    assert np.isfinite(answer(model, np.vstack([PROBE * 1e300, PROBE * -1e300]))).all()
    with refused("infinity"):
        teach(model, np.full((1, N_FEATURES), np.inf), y[:1])
    with refused("infinity"):
        answer(model, np.full((1, N_FEATURES), -np.inf))

    X = np.maximum(X, 0)
    from_sparse = learned(sparse.csr_array(X))
    assert_alike(from_sparse, learned(X))
    assert_array_equal(answer(from_sparse, sparse.csr_array(X)), answer(from_sparse, X))
    _assert_never_dense_whole(estimator)


def _assert_never_dense_whole(estimator):
    X, y = blobs(2100)
    frugal = having(clone(estimator), chunk_size=700, batch_size=700, n_epochs=1, max_iter=1)
    sizes = []

    toarray = sparse.csr_array.toarray

    def watched(self, *args, **kwargs):
        sizes.append(self.shape[0])
        return toarray(self, *args, **kwargs)

    sparse.csr_array.toarray = watched
    try:
        answer(teach(frugal, sparse.csr_array(X), y), sparse.csr_array(X))
    finally:
        del sparse.csr_array.toarray  # it is inherited
    assert 0 < max(sizes) < len(X)


def check_classes_at_any_time(estimator):
    X, y = blobs(8 * CHUNK)
    X_test, y_test = blobs(90, seed=1)
    # One class, then two, then three; each newcomer sorts before the others.
    y[:CHUNK], y[CHUNK : 2 * CHUNK] = 0, np.arange(CHUNK) % 2
    X = np.random.default_rng(0).normal(size=X.shape) + 5 * np.eye(N_FEATURES)[y]
    names = np.array(["zebra", "mule", "an ass"])

    model = teach(clone(estimator), X[:CHUNK], names[y[:CHUNK]])
    assert_array_equal(model.predict_proba(X_test), np.ones((90, 1)))
    rest = slice(CHUNK if is_incremental(model) else 0, None)
    teach_in_calls(model, X[rest], names[y[rest]], CHUNK)
    assert model.classes_.tolist() == sorted(names)
    assert model.score(X_test, names[y_test]) > 0.75
    probabilities = model.predict_proba(X_test)
    assert_allclose(probabilities.sum(axis=1), 1, rtol=1e-5)
    assert_array_equal(model.classes_[probabilities.argmax(axis=1)], model.predict(X_test))
    with refused("mix"):
        teach(model, X[:2], [1, "1"])
    if not is_incremental(estimator):
        return

    # Only the order of the columns depends on what the classes are called.
    numbered = teach_in_calls(clone(estimator), X, y, CHUNK)
    assert_array_equal(numbered.predict_proba(X_test)[:, ::-1], probabilities)

    numbered.partial_fit(X[:3], [1.0, 2.0, 5.0])
    assert repr(numbered.classes_.tolist()) == "[0, 1, 2, 5]"
    with refused("Mix of label types"):
        numbered.partial_fit(X[:1], ["1"])
    with refused("Mix of label types"):
        model.partial_fit(X[:1], [1])

    declared = clone(estimator).partial_fit(X[:5], y[:5], classes=[7, 0])
    assert_array_equal(declared.classes_, [0, 7])
    assert_array_equal(declared.predict(X[:5]), y[:5])
    declared.partial_fit(X[:1], [3], classes=[0, 9])  # never a limit, and it may change
    assert_array_equal(declared.classes_, [0, 3, 7, 9])
    assert declared.predict_proba(PROBE).shape == (len(PROBE), 4)


def check_refusal_changes_nothing(estimator):
    X, y = blobs(3 * CHUNK + 1)
    # Each fault lies in the last row, chunks after the first that could have been learned.
    bad_calls = [(np.vstack([X[1:], X[:1] * np.inf]), y, "infinity. Replace it")]
    if is_classifier(estimator):
        bad_calls += [(X, np.append(y[1:] + 3, 0.5), "continuous.* Bin the values")]
    if is_regressor(estimator):
        bad_calls += [(X, [*y[1:], "12 kg"], "must be a number.* '12 kg' in row 120")]
    if is_supervised(estimator):
        bad_calls += [
            (X, np.append(y[1:] + 3, np.nan), "NaN.* Leave those rows out"),
            (X, y[1:], "121 rows and y has 120 labels. Pass one label a row"),
        ]
    model, twin = clone(estimator), clone(estimator)
    for _ in ("unfitted", "fitted"):
        for bad_X, bad_y, message in bad_calls:
            for method in {"fit", "partial_fit"}.intersection(dir(model)):
                with refused(message):
                    getattr(model, method)(bad_X, bad_y)
                assert vars(model).keys() == vars(twin).keys()
        assert_alike(model, twin)
        for each in (model, twin):
            teach(teach(each, X[:-1], y[:-1]), X[-2:], y[-2:])
    assert_same_future(model, twin)

    X_more, y_more = blobs(2 * CHUNK, seed=2, n_classes=4)
    reckless = clone(estimator).set_params(learning_rate_init=1e300)
    if is_autoencoder(estimator):
        for victim in (reckless, model.set_params(learning_rate_init=1e300)):
            with refused("diverged.* learning_rate_init"):
                victim.partial_fit(X_more, y_more)
        assert not fitted_attributes(reckless)
        assert_same_future(model.set_params(learning_rate_init=estimator.learning_rate_init), twin)
    else:  # the steps of an RBM are bounded, so that none can overflow
        assert np.isfinite(answer(teach(reckless, X_more, y_more), X)).all()
        assert np.isfinite(reckless.components_).all()

    if is_supervised(estimator):
        weights = np.arange(len(y)) % 3
        spoiled_X, spoiled_y = np.where(weights[:, None], X, 1e9), np.where(weights, y, 8)
        teach(model, spoiled_X, spoiled_y, sample_weight=weights)
        teach(twin, X[weights > 0], y[weights > 0], sample_weight=weights[weights > 0])
        assert_same_future(model, twin)


@mock.patch.object(drift, "_MEMORY", 500)  # so that it fills in the first half
@mock.patch.object(level, "_REMEMBERED_ROWS", 500)
@mock.patch.object(conformal, "_WINDOW", 300)
@mock.patch.object(gate, "packed", np.asarray)  # its table has a fixed size, and packs while empty
@mock.patch.multiple(novelty, _N_REFERENCES=200, _BLOCK=100)
@mock.patch.object(column_drift, "BLOCK_ROWS", 100)  # so that as many rows wait after each call
def check_bounded_memory(estimator):
    X, y = blobs(CHUNK)
    model = having(clone(estimator), hidden_layer_sizes=(12,), max_classes=10, max_features=100)
    hashed = sparse.csr_array((np.ones(CHUNK), (range(CHUNK), range(CHUNK))), (CHUNK, 2**20))
    if is_autoencoder(model):  # it learns such columns as words, but no dense ones
        with _allocating_less_than(2**21):
            teach(clone(model), hashed, y)
        hashed = np.broadcast_to(0.0, (CHUNK, 101))
    with _allocating_less_than(2**20), refused("max_features=100"):
        teach(model, hashed, y)
    if is_classifier(model):
        with _allocating_less_than(2**20), refused("max_classes=10"):
            teach(model, X, np.arange(CHUNK))
    if not is_incremental(model):
        return

    limits = {"max_history": 5, "max_observations": 3, "max_width": 14, "n_components": 2}
    having(model, **limits, pool_size=50, epsilon=1.0, chunk_size=100, n_epochs=1, batch_size=50)
    sizes = []
    for step in range(24):
        model.partial_fit(*blobs(100, seed=step))
        sizes.append(len(pickle.dumps(model)))
        assert model.hidden_layer_sizes_[0] <= 14
    # The second half's rows would take 48,000 bytes, and their labels alone 9,600.
    assert max(sizes[12:]) - max(sizes[:12]) < 4000
    if is_classifier(model):
        assert_array_equal(pd.DataFrame(model.history_)["n_samples_seen"], range(2000, 2401, 100))
        with refused("max_classes=10"):
            model.partial_fit(X[:8], np.arange(3, 11))
        with refused("max_classes=10"):
            model.partial_fit(X, y, classes=np.arange(11))


@contextmanager
def _allocating_less_than(n_bytes):
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < n_bytes
    finally:
        tracemalloc.stop()


def check_reproducible(estimator):
    X, y = blobs(2 * CHUNK + 2)
    X[5, 1] = np.nan
    weights = 1.0 + np.arange(len(y)) % 2
    global_state = np.random.get_state()  # noqa: NPY002

    def learned(seed, scribble=False):
        model = clone(estimator).set_params(random_state=seed)
        for part in (slice(-2), slice(-2, None)) if is_incremental(model) else [slice(None)]:
            arrays = [array[part].copy() for array in (X, y, weights)]
            extra = {"sample_weight": arrays[2]} if is_supervised(model) else {}
            teach(model, *arrays[:2], **extra)
            answer(model, arrays[0])
            assert_equal(arrays, [X[part], y[part], weights[part]])
            for array in arrays if scribble else []:
                array[...] = 77
        return model

    model, twin = learned(0, scribble=True), learned(0)
    assert not np.array_equal(answer(model, PROBE), answer(learned(1), PROBE))
    assert_alike(learned(np.random.RandomState(3)), learned(np.random.RandomState(3)))

    state = deepcopy(model.__getstate__())
    pieces = [X[start : start + 30] for start in range(0, 80, 5)]
    with ThreadPoolExecutor(4) as threads:
        at_once = list(threads.map(lambda rows: answer(model, rows), pieces))
    assert_equal(at_once, [answer(model, rows) for rows in pieces])
    observe(model)
    if hasattr(model, "sample"):
        assert_equal(model.sample(3, random_state=0), model.sample(3, random_state=0))
    assert_equal(model.__getstate__(), state)
    for handed_out in (model.components_, *getattr(model, "history_", {}).values()):
        handed_out[...] = 0
    assert_same_future(model, twin)
    assert_equal(np.random.get_state(), global_state)  # noqa: NPY002

    # Seeding anew in each call would repeat the noise.
    if is_incremental(model):
        before = _generator_states(model.__getstate__())
        after = _generator_states(model.partial_fit(X, y).__getstate__())
        again = _generator_states(model.partial_fit(X, y).__getstate__())
        assert before != after != again


def _generator_states(state):
    if type(state) is not dict:
        return []
    if "bit_generator" in state:
        return [state["state"]["state"].tolist()]
    return [found for value in state.values() for found in _generator_states(value)]


def check_saved_model_resumes(estimator):
    X, y = blobs((9 if is_autoencoder(estimator) else 2) * CHUNK + 3)  # past RA-DAE's warm-up

    def prepare(X, y):
        labels = y if is_regressor(estimator) else np.array(["x", "y", "z"], object)[y]
        return pd.DataFrame(X, columns=list("abcde")), labels

    def learned():
        # It stops in mid-chunk, with rows that wait to be learned.
        model = teach(clone(estimator), *prepare(X[:-3], y[:-3]))
        return model.partial_fit(*prepare(X[-3:], y[-3:])) if is_incremental(model) else model

    model = learned()
    copies = [save(model) for save in SAVERS]
    state = model.__getstate__()
    for leaf in leaves(state):
        assert type(leaf) in (np.ndarray, type(None), bool, int, float, str), type(leaf)
        if type(leaf) is np.ndarray and leaf.dtype == object:
            assert {type(item) for item in leaf.flat} == {str}
    assert b"skdeepstream._" not in pickle.dumps(model)

    # The original goes on too, and was not changed by being saved.
    X_more, y_more = blobs(2 * CHUNK + 9, seed=7)
    unsaved, probe = learned(), prepare(X_more, y_more)[0]
    for part in np.split(np.arange(len(y_more)), [1, 3, CHUNK]):
        for each in (unsaved, model, *copies) if is_incremental(model) else ():
            each.partial_fit(*prepare(X_more[part], y_more[part]))
        expected = observe(unsaved, probe)
        for each in (model, *copies):
            assert_equal(observe(each, probe), expected)

    assert SAVERS[0](clone(estimator)).get_params() == estimator.get_params()
    with refused(f"format {state['_format'] + 1}.* Upgrade"):
        clone(estimator).__setstate__(state | {"_format": state["_format"] + 1})


def check_scikit_learn_conventions(estimator):
    """The traps that ``test_sklearn.py``, which runs scikit-learn's own suite, does not cover."""
    X, y = blobs(2 * CHUNK)
    methods = ["predict", "predict_proba", "predict_log_proba", "transform", "encode"]
    for unfitted in (clone(estimator), teach(clone(estimator), X, y).reset()):
        assert not fitted_attributes(unfitted)
        with refused("not fitted", NotFittedError):
            check_is_fitted(unfitted)
        for method in {*methods, "reconstruction_error"}.intersection(dir(unfitted)):
            with refused("not fitted", NotFittedError):
                getattr(unfitted, method)(X)
    check_dataframe_column_names_consistency(type(estimator).__name__, clone(estimator))

    model = teach(clone(estimator), X, y)
    assert_same_future(teach(unfitted, X, y), deepcopy(model))
    if is_classifier(model):
        assert_allclose(model.predict_log_proba(X), np.log(model.predict_proba(X)), 1e-5, 1e-6)
        assert np.isfinite(model.predict_log_proba(X * 1e6)).all()
    if is_incremental(model):
        # A parameter that is set in mid-stream takes effect, or is refused by name.
        slower = deepcopy(model).set_params(learning_rate_init=1e-4).partial_fit(X, y)
        assert not np.array_equal(slower.components_, deepcopy(model).partial_fit(X, y).components_)
        with refused("hidden_layer_sizes cannot change"):
            model.set_params(hidden_layer_sizes=(3,)).partial_fit(X, y)
    if is_autoencoder(model):
        unlabelled = clone(estimator).partial_fit_unlabeled(X)
        assert len(unlabelled.encode(X)) == len(X)
        with refused("seen no label", NotFittedError):
            unlabelled.predict(X)


def _always(estimator):
    return True


PROMISES = {
    check_any_call_size: _always,
    check_any_units: _always,
    check_classes_at_any_time: is_classifier,
    check_refusal_changes_nothing: _always,
    check_bounded_memory: _always,
    check_reproducible: _always,
    check_saved_model_resumes: _always,
    check_scikit_learn_conventions: _always,
}
