"""Bad input gets an error that names its cause, and the model goes on as if it had not come."""

import re
from copy import deepcopy

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.base import clone, is_classifier
from subjects import (
    CHUNK,
    N_FEATURES,
    answer,
    assert_alike,
    assert_same_future,
    blobs,
    fitted_attributes,
    is_autoencoder,
    is_incremental,
    learner_of,
    make,
    subjects,
    teach,
)

from skdeepstream import RADAEClassifier, SDAEClassifier
from skdeepstream._kernels import HOST

X, y = blobs(CHUNK + 5)
NAMES = list("abcde")
FRAME = pd.DataFrame(X, columns=NAMES)


def ending_in(values, last, dtype=None):
    spoiled = np.array(values, dtype)
    spoiled.flat[-1] = last
    return spoiled


BAD_ROWS = {
    "infinity": (ending_in(X, np.inf), "contains infinity. Replace it"),
    "minus infinity": (ending_in(X, -np.inf, np.float32), "contains infinity"),
    "sparse infinity": (sparse.csc_array(ending_in(X, np.inf)), "contains infinity"),
    "infinite object": (ending_in(X, np.inf, object), "contains infinity"),
    "past float64": (X.astype(np.longdouble) * 1e300 * 1e300, "contains infinity"),
    "huge integer": (ending_in(X, 10**400, object), "too large"),
    "string object": (ending_in(X, "red", object), "X holds strings.*'red'"),
    "string in a list": (ending_in(X, "red", object).tolist(), "X holds strings"),
    "complex": (X + 1j, "Complex data not supported"),
    "masked complex": (np.ma.array(X + 1j), "Complex data not supported"),
    "no columns": (X[:, :0], r"0 feature\(s\)"),
    "one dimension": (X[0], "(?s)Expected 2D array.*Reshape"),
    "three dimensions": (X[:, :, None], "dim 3"),
    "ragged": ([[1, 2], [3]], "inhomogeneous"),
    "dict": (dict(zip(NAMES, X[0], strict=True)), "X is a dict.*compat.to_river"),
}
TAKEN_BY_STREAM_ESTIMATORS = ("dict",)
OTHER_COLUMNS = {
    "fewer": (X[:, 1:], "X has 4 features, but .* is expecting 5"),
    "more": (np.hstack([X, X]), "X has 10 features, but .* is expecting 5"),
    "fewer, sparse": (sparse.csr_array(X[:, 1:]), "X has 4 features"),
}
BAD_FRAMES = {
    "order": (FRAME[NAMES[::-1]], "same order"),
    "polars order": (pl.from_pandas(FRAME[NAMES[::-1]]), "same order"),
    "renamed": (FRAME.rename(columns={"a": "z"}), "unseen at fit time:\n- z"),
    "dropped": (FRAME[NAMES[1:]], "now missing:\n- a"),
    "text": (FRAME.assign(c="red"), "strings.* in column 'c'"),
    "categories": (FRAME.assign(d="red").astype({"d": "category"}), "strings.* in column 'd'"),
    "polars text": (pl.from_pandas(FRAME.assign(c="red")), "strings.* in column 'c'"),
    "complex": (FRAME.assign(b=1j), "in column 'b'.*complex"),
}
BAD_LABELS = {
    "none": (None, "requires y to be passed"),
    "NaN": (ending_in(y, np.nan, float), "NaN.* Leave those rows out"),
    "None": ([*y[1:], None], "missing label"),
    "NaN among strings": (ending_in(y.astype(str), np.nan, object), "missing label"),
    "pandas.NA": (pd.Series([*y[1:], None], dtype="Int64"), "missing label"),
    "missing category": (pd.Series([*"a" * (len(y) - 1), None], dtype="category"), "missing"),
    "polars null": (pl.Series([*y[1:].tolist(), None]), "missing label"),
    "masked": (np.ma.masked_equal(y, 2), "missing label"),
    "infinity": (ending_in(y, np.inf, float), "infinity"),
    "continuous": (ending_in(y, 0.25, float), "continuous.* such as 0.25"),
    "complex": (y + 1j, "Unknown label type: complex"),
    "mixed": ([*y[1:].tolist(), "1"], "mix of int, str"),
    "intervals": (pd.cut(y, 2), "Interval objects"),
    "too few": (y[1:], "45 rows and y has 44 labels"),
    "too many": (np.append(y, 0), "45 rows and y has 46 labels"),
    "bare label": (1, "Put a single label in a list"),
}
# The autoencoders take a table of 0 and 1 as several labels, unless they have learned classes.
ONE_HOT = {"one-hot": (np.eye(3)[y], "should be a 1d array|y has 3 (target|label)")}
BAD_WEIGHTS = {
    "negative": (ending_in(np.ones(len(y)), -1), "negative"),
    "NaN": (ending_in(np.ones(len(y)), np.nan), "NaN"),
    "infinity": (ending_in(np.ones(len(y)), np.inf), "infinite"),
    "too few": (np.ones(3), r"shape \(3,\), but X has 45 rows"),
    "table": (np.ones((len(y), 2)), "one weight a row"),
    "text": (["heavy"] * len(y), "one number a row"),
}
each_estimator = pytest.mark.parametrize("estimator", subjects(variants=["default"]))


def learning_methods(model):
    return [getattr(model, name) for name in ("fit", "partial_fit") if hasattr(model, name)]


def assert_all_refused(cases, calls):
    """``calls(bad)`` lists the calls to try for each bad value."""
    for case, (bad, message) in cases.items():
        for call in calls(bad):
            try:
                call()
            except ValueError as error:
                assert re.search(message, str(error)), case  # noqa: PT017
            else:
                pytest.fail(f"{case} was accepted")


def calls_with_rows(model, bad, learners):
    calls = [lambda learn=learn: learn(bad, y) for learn in learners]
    if is_autoencoder(model):
        calls.append(lambda: model.partial_fit_unlabeled(bad))
    if fitted_attributes(model):
        calls.append(lambda: answer(model, bad))
    return calls


@each_estimator
def test_bad_rows_labels_and_weights(estimator):
    model, twin = clone(estimator), clone(estimator)
    taken = TAKEN_BY_STREAM_ESTIMATORS if "chunk_size" in model.get_params() else ()
    bad_rows = {case: bad for case, bad in BAD_ROWS.items() if case not in taken}
    for stage in ("unfitted", "fitted"):
        learners = learning_methods(model)
        assert_all_refused(bad_rows, lambda bad, f=learners: calls_with_rows(model, bad, f))
        for learn in learners if is_classifier(model) else []:
            takes_tables = is_autoencoder(model) and (stage == "unfitted" or learn == model.fit)
            bad_labels = BAD_LABELS if takes_tables else BAD_LABELS | ONE_HOT
            assert_all_refused(bad_labels, lambda bad, f=learn: [lambda: f(X, bad)])
            assert_all_refused(
                BAD_WEIGHTS, lambda bad, f=learn: [lambda: f(X, y, sample_weight=bad)]
            )
        assert_alike(model, twin)
        teach(model, X, y), teach(twin, X, y)
    learners = learning_methods(model)[1:]  # fit may change the columns
    assert_all_refused(OTHER_COLUMNS, lambda bad: calls_with_rows(model, bad, learners))
    assert_same_future(model, twin)


@each_estimator
def test_bad_frames(estimator):
    model, twin = (teach(clone(estimator), FRAME, y) for _ in range(2))
    learners = learning_methods(model)[1:]
    assert_all_refused(BAD_FRAMES, lambda bad: calls_with_rows(model, bad, learners))
    assert_same_future(model, twin, lambda X, y: (pd.DataFrame(X, columns=NAMES), y))


@each_estimator
def test_every_parameter_refuses_what_is_out_of_range(estimator):
    model, twin = (teach(clone(estimator), X, y) for _ in range(2))
    for name, value in estimator.get_params().items():
        for bad in (-1, np.nan, np.inf, "nonsense", [], [[1]], object()):
            if (name, bad) == ("categorical_features", []):
                continue  # it lists none
            for learn in learning_methods(model):
                with pytest.raises(ValueError, match=f"The '{name}' parameter of .* must be"):  # noqa: PT012
                    model.set_params(**{name: bad})
                    learn(X, y)
                model.set_params(**{name: value})
    assert_same_future(model, twin)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("chunk_size", 0, "an integer of at least 1"),
        ("chunk_size", 10.0, "an integer"),
        ("chunk_size", True, "an integer"),
        ("max_waiting", 10**4, "at most 1000"),
        ("corruption", 1, r"\[0, 1\)"),
        ("learning_rate_init", 0, r"\(0, inf\)"),
        ("hidden_layer_sizes", (4, 0), "each an integer of at least 1"),
        ("warm_up", (5, 2), "no larger than the second"),
        ("state_space", 5, "1, 2, 3 or 4"),
        ("random_state", 2**32, r"2\*\*32"),
        ("self_training", 1e300, "a number in"),
        ("reconstruction_weight", 1e20, "a number in"),
        ("class_weight", {0: -1}, "weights of at least 0"),
        ("class_weight", {"0": 1}, "keys of class_weight"),
        ("device", "gpu", "'cuda:1'"),
    ],
)
def test_a_value_just_out_of_range(name, value, message):
    model = RADAEClassifier(**{name: value})
    with pytest.raises(ValueError, match=message):
        model.partial_fit(X, y)
    assert not fitted_attributes(model)


@pytest.mark.parametrize("estimator", subjects(is_incremental, ["default"]))
def test_what_cannot_change_in_mid_stream_is_refused_by_name(estimator):
    model, twin = (teach(clone(estimator), X, y) for _ in range(2))
    others = {
        "activation": "tanh",
        "categorical_features": [0],
        "memory": "single",
        "init_scale": 0.5,
        "reward": "accuracy",
        "scaling": "unit",
        "similarity_threshold": 0.5,
        "solver": "adam",
    }
    for name in (*estimator._fixed, "random_state"):
        with pytest.raises(ValueError, match=f"{name} cannot change in mid-stream"):
            model.set_params(**{name: others.get(name, 3)}).partial_fit(X, y)
        model.set_params(**{name: getattr(estimator, name)})
    assert_same_future(model, twin)


def test_rows_that_all_weigh_nothing():
    model, twin = (make(SDAEClassifier).partial_fit(X, y) for _ in range(2))
    model.drift_detected_ = True
    model.partial_fit(X, y + 5, sample_weight=0)
    with pytest.raises(ValueError, match="Every row has weight zero"):
        model.fit(X, y, sample_weight=np.zeros(len(y)))
    assert_same_future(model, twin)


def test_the_chunks_before_a_diverging_one_are_kept():
    model, twin = (make(SDAEClassifier, "paper", activation="relu") for _ in range(2))
    X, y = blobs(20 * CHUNK)
    for each in (model, twin):
        each.set_params(learning_rate_init=3.0, n_steps=1, scaling="running")
    with pytest.raises(ValueError, match="diverged"):
        model.partial_fit(X, y)
    n_kept = model.n_samples_seen_
    assert n_kept in range(CHUNK, len(X), CHUNK)
    assert_alike(model, twin.partial_fit(X[:n_kept], y[:n_kept]))
    assert np.isfinite(answer(model, X)).all()


KERNELS = [
    name
    for name in dir(HOST)
    if name[0] != "_" and name != "scope" and callable(getattr(HOST, name))
]


@pytest.fixture
def kernel_calls(monkeypatch):
    """Counts the backend's calls in ``n``, and raises ``error`` in place of call ``fatal``."""
    calls = {"n": 0, "fatal": None, "error": None}

    def guarded(kernel):
        def call(*args, **kwargs):
            calls["n"] += 1
            if calls["n"] == calls["fatal"]:
                raise calls["error"]
            return kernel(*args, **kwargs)

        return call

    for name in KERNELS:
        monkeypatch.setitem(vars(HOST), name, guarded(getattr(HOST, name)))
    return calls


def interrupt_throughout(calls, model, learn, n_places):
    """Interrupt ``learn(model)`` at places from its first kernel to its last."""
    rehearsal = deepcopy(model)
    calls.update(n=0, fatal=None)
    learn(rehearsal)
    for turn, place in enumerate(np.unique(np.linspace(1, calls["n"], n_places, dtype=int))):
        calls.update(n=0, fatal=place, error=(MemoryError, KeyboardInterrupt)[turn % 2])
        with pytest.raises(calls["error"]):
            learn(model)
    calls["fatal"] = None


@pytest.mark.parametrize("estimator", subjects(variants=["deep"]))
def test_an_interrupted_chunk_is_undone(estimator, kernel_calls):
    model, twin = clone(estimator), clone(estimator)
    n_chunks = 8 if is_autoencoder(model) else 2  # enough for every action
    for seed in range(n_chunks):
        X, y = blobs(CHUNK, seed, n_classes=min(2 + seed, N_FEATURES))
        for part in (slice(-2), slice(-2, -1), slice(-1, None))[
            : 3 if is_incremental(model) else 1
        ]:

            def learn(each, rows=X[part], labels=y[part]):
                return teach(each, rows, labels)

            interrupt_throughout(kernel_calls, model, learn, 6)
            assert_alike(model, twin)
            learn(model), learn(twin)
    if is_autoencoder(model):
        interrupt_throughout(kernel_calls, model, lambda each: each.partial_fit_unlabeled(X), 6)
    interrupt_throughout(kernel_calls, model, lambda each: each.fit(X, y), 3)
    assert_same_future(model, twin)


def test_an_interrupted_chunk_that_forgot_the_pools_is_undone(kernel_calls):
    X, y = blobs(1500)
    model, twin = (make(SDAEClassifier, chunk_size=100).partial_fit(X, y) for _ in range(2))

    def learn_other_labels(each):
        return each.partial_fit(X[:100], (y[:100] + 1) % 3)

    assert len(learner_of(learn_other_labels(deepcopy(model))).replay.recent) < 120
    interrupt_throughout(kernel_calls, model, learn_other_labels, 4)
    assert_same_future(model, twin)
