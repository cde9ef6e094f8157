"""Snapshots, small files, forgetting, and columns that change."""

import gzip
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from river import checks
from sklearn.base import clone
from subjects import SAVERS, assert_same_future, blobs, learner_of, leaves, make, through_pickle

from skdeepstream import MIDAEClassifier, RADAEClassifier, RADAERegressor, SDAEClassifier
from skdeepstream._state.packing import packed, unpacked
from skdeepstream._state.parts import Part
from skdeepstream.compat import to_river
from skdeepstream.datasets import make_frame_stream

KINDS = {
    "default": make(RADAEClassifier),
    "hard pool": make(MIDAEClassifier, "deep", pool_size=200),
    "paper": make(RADAEClassifier, "paper"),
}
each_kind = pytest.mark.parametrize("estimator", KINDS.values(), ids=KINDS)


def parcels(n_rows, **options):
    return next(iter(make_frame_stream(n_batches=1, batch_size=n_rows, random_state=0, **options)))


def arrays_in(value):
    """Every array that a live model can reach, caches and spare room included."""
    if isinstance(value, np.ndarray):
        yield value
    elif isinstance(value, Part | dict | list | tuple):
        items = vars(value) if isinstance(value, Part) else value
        for item in items.values() if isinstance(items, dict) else items:
            yield from arrays_in(item)


def holds_any(model, rows):
    """Whether a value of ``rows`` is in the model's memory or its file, other than as a statistic
    of its column: the rows' second value must follow the first."""
    matrices = [a for a in arrays_in(vars(model)) if a.ndim == 2 and a.shape[1] == rows.shape[1]]
    return any(np.isin(a[:, :2], rows[:, :2]).all(axis=1).any() for a in matrices)


@pytest.mark.parametrize("regression", [False, True])
def test_a_snapshot_answers_as_the_model_did_whatever_the_model_learns_next(regression):
    X, y = parcels(700, text=True, regression=regression)
    model = (RADAERegressor if regression else RADAEClassifier)(16, random_state=0)
    model.partial_fit(X[:400], y[:400]).partial_fit(X[400:403], y[400:403])  # three rows wait
    methods = ["predict_interval" if regression else "predict_proba", "novelty", "explain"]

    def answers(each):
        return [getattr(each, name)(X[-20:]) for name in methods], each.n_samples_seen_

    snapshot, expected = model.snapshot(), answers(model)
    model.partial_fit(X[403:404], y[403:404]).partial_fit(X[404:], y[404:])
    assert not np.array_equal(answers(model)[0][0], expected[0][0])
    for each in (snapshot, snapshot.snapshot(), *(save(snapshot) for save in SAVERS)):
        assert_equal(answers(each), expected)
    assert len(pickle.dumps(snapshot)) < len(pickle.dumps(model))


def test_a_snapshot_refuses_every_change_even_after_saving_but_its_clone_learns():
    X, y = blobs(60)
    snapshot = through_pickle(make(SDAEClassifier).partial_fit(X, y).snapshot())
    before = snapshot.predict_proba(X)
    calls = {"fit": (X, y), "partial_fit": (X, y), "partial_fit_unlabeled": (X,), "forget": (0,)}
    for method, arguments in (calls | {"reset": ()}).items():
        with pytest.raises(ValueError, match="is a snapshot, which only predicts"):
            getattr(snapshot, method)(*arguments)
    assert_array_equal(snapshot.predict_proba(X), before)
    assert not hasattr(snapshot, "feature_importances_")
    assert clone(snapshot).fit(X, y).score(X, y) > 0.9
    with pytest.raises(ValueError, match="keep_rows"):
        snapshot.snapshot("no")


@pytest.mark.parametrize("n_rows", [50, 300])
def test_a_snapshot_without_rows_has_none_raw_or_scaled(n_rows):
    X, y = blobs(n_rows)
    model = make(RADAEClassifier).partial_fit(X[:-1], y[:-1]).partial_fit(X[-1:], y[-1:])
    scaled = learner_of(model).outline(X)[-1]

    def has_scaled_row(each):
        arrays = [a for a in arrays_in(vars(each)) if a.dtype == np.float32]
        return any(np.isin(scaled, a).all() for a in arrays)

    assert holds_any(model, X)
    assert has_scaled_row(model.snapshot())
    bare = model.snapshot(keep_rows=False)
    assert not holds_any(bare, X)
    assert not has_scaled_row(bare)
    assert bare._model.novelty_detector.distances is None
    assert bare.score(*blobs(100, seed=1)) > 0.9
    assert bare.n_samples_seen_ == n_rows


RNG = np.random.default_rng(0)
PIXELS = RNG.integers(256, size=(400, 300)) * (RNG.random((400, 300)) < 0.2) / 255
MIXED = np.column_stack(
    [
        RNG.normal(size=3000),
        RNG.normal(size=3000).astype(np.float32),
        RNG.integers(-300, 300, 3000),
        RNG.choice([np.nan, -0.0, 0.0, 0.1, 2.0**48 - 1], 3000),
    ]
)


@pytest.mark.parametrize(
    ("array", "bytes_per_value"),
    [(PIXELS, 0.4), (MIXED, 3.9), (MIXED[:, :1], 8.1), (RNG.integers(2**62, size=9)[[0] * 999], 2)],
)
def test_packing_is_small_and_loses_no_bit(array, bytes_per_value):
    saved = packed(array)
    assert unpacked(saved).tobytes() == array.tobytes()
    assert len(pickle.dumps(saved)) < bytes_per_value * array.size
    kept = np.array([7, 2])
    expected = np.zeros_like(array)
    expected[kept] = array[kept]
    assert unpacked(packed(array, kept)).tobytes() == expected.tobytes()


def test_a_file_has_no_spare_room_and_resumes_exactly():
    y = np.arange(len(PIXELS)) % 3
    model = SDAEClassifier(4, chunk_size=130, random_state=0).partial_fit(PIXELS, y)
    pools = model.__getstate__()["_model"]["learner"]["replay"]
    n_bytes = sum(leaf.nbytes for leaf in leaves(pools) if isinstance(leaf, np.ndarray))
    assert n_bytes < PIXELS.size  # for two pools of float64
    resumed = through_pickle(model)
    assert_array_equal(*(m.partial_fit(PIXELS, y).predict_proba(PIXELS) for m in (model, resumed)))


@each_kind
@pytest.mark.parametrize("gone", ["a", "c"])
def test_forgetting_erases_a_class_spares_the_others_and_lets_it_return(estimator, gone):
    (X, y), (X_test, y_test) = blobs(363), blobs(90, seed=1)
    y, y_test = (np.array(list("bac"))[labels] for labels in (y, y_test))
    model = clone(estimator).partial_fit(X[:360], y[:360]).partial_fit(X[360:], y[360:])
    others = y_test != gone
    before = model.score(X_test[others], y_test[others])
    assert holds_any(model, X[y == gone])

    assert model.forget([gone]) is model
    assert model.classes_.tolist() == sorted({*"abc"} - {gone})
    assert not holds_any(model, X[y == gone])
    assert not holds_any(through_pickle(model), X[y == gone])
    assert holds_any(model, X[y != gone])
    assert model.score(X_test[others], y_test[others]) >= before - 0.02
    assert_allclose(model.predict_proba(X_test).sum(axis=1), 1, rtol=1e-5)
    assert_same_future(model, through_pickle(model), lambda X, y: (X, np.array(list("bac"))[y]))
    assert model.partial_fit(X[:200], y[:200]).score(X_test, y_test) > 0.8


@each_kind
def test_a_model_goes_on_after_forgetting_all_of_its_recent_rows(estimator):
    X, y = blobs(300)
    model = clone(estimator).partial_fit(X[:50], np.ones(50, int), classes=[0, 1]).forget(1)
    assert_array_equal(model.partial_fit_unlabeled(X[:5]).predict(X[:3]), 0)
    assert model.partial_fit(X, y).score(X, y) > 0.8


def test_forgetting_what_cannot_be_forgotten_changes_nothing():
    X, y = blobs(50)
    model, twin = (make(SDAEClassifier).partial_fit(X, y) for _ in range(2))
    for classes, message in [([0, 7], "7 is not a class"), ("0", "not a class"), (y, "reset")]:
        with pytest.raises(ValueError, match=message):
            model.forget(classes)
    assert_same_future(model.forget([]), twin)


def test_adapting_matches_by_name_and_an_absent_column_is_missing():
    X, y = parcels(300)
    strict, adapting = (
        RADAEClassifier(16, column_changes=mode, random_state=0).partial_fit(X[:200], y[:200])
        for mode in ("raise", "adapt")
    )
    blank, shuffled = X.assign(weight=np.nan), X[["sent", "city"]]
    with pytest.raises(ValueError, match="feature names"):
        strict.partial_fit(shuffled, y)
    expected = strict.partial_fit(blank[200:], y[200:]).predict_proba(blank)
    adapting.partial_fit(shuffled[200:], y[200:])
    with_more = shuffled.assign(unseen=1.0)
    for rows in (shuffled, with_more, with_more.to_dict("records"), pl.from_pandas(with_more)):
        assert_array_equal(adapting.predict_proba(rows), expected)
    assert adapting.n_features_in_ == 3


@pytest.mark.parametrize("estimator", [*KINDS.values(), RADAERegressor(16, random_state=0)])
def test_new_columns_are_learned_without_starting_again(estimator):
    X, y = blobs(1000)
    frame = pd.DataFrame({"old": X[:, 0], "number": X[:, 1], "id": (y == 2) * 1000 + 7})
    listed = None if estimator is KINDS["paper"] else ["id"]  # it is slow to learn categories
    model = clone(estimator).set_params(column_changes="adapt", categorical_features=listed)
    model.partial_fit(frame[["old"]][:299], y[:299]).partial_fit(
        frame[["old"]][299:300], y[299:300]
    )
    before = model.score(frame[900:], y[900:])
    assert before < 0.8
    model.partial_fit(frame[300:301], y[300:301])
    assert model.feature_names_in_.tolist() == ["old", "number", "id"]
    assert model.score(frame[["old"]][900:], y[900:]) > before - 0.1
    resumed = through_pickle(model)
    for each in (model, resumed):
        each.partial_fit(frame[301:900], y[301:900])
    assert_array_equal(model.predict(frame), resumed.predict(frame))
    assert model.score(frame[900:], y[900:]) > 0.9
    assert model.n_samples_seen_ == 900
    assert model.explain(frame[:2]).shape == (2, 3)


def test_a_refused_call_adds_no_column():
    X, y = blobs(50)
    frame = pd.DataFrame(X, columns=list("abcde"))
    model = make(SDAEClassifier, column_changes="adapt", max_features=6).partial_fit(frame, y)
    state = model.__getstate__()
    for rows, labels, message in [
        (frame.assign(f=1, g=2), y, "max_features=6"),
        (frame.assign(f=np.inf), y, "infinity"),
        (frame.assign(f=1), y.astype(str), "Mix of label types"),
        (frame.rename(columns={"b": "a"}), y, "several columns named 'a'"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.partial_fit(rows, labels)
    with pytest.raises(ValueError, match="diverged"):
        model.set_params(learning_rate_init=1e300).partial_fit(frame.assign(f=1), y)
    assert_equal(model.set_params(learning_rate_init="auto").n_features_in_, 5)
    assert_equal(model.__getstate__()["_schema"], state["_schema"])
    assert model.partial_fit(frame, y).score(frame, y) > 0.9


@pytest.mark.parametrize(
    "name",
    [
        "check_emerging_features",
        "check_disappearing_features",
        "check_radically_disappearing_features",
        "check_shuffle_features_no_impact",
    ],
)
def test_rivers_checks_for_features_that_come_and_go(name):
    if "radically" in name:
        pytest.importorskip("river", minversion="0.27", reason="older ones may lack this check")
    check = getattr(checks.common, name)
    X, y = blobs(30)
    rows = [(dict(enumerate(row)), label) for row, label in zip(X, y, strict=True)]
    check(to_river(make(RADAEClassifier, column_changes="adapt")), rows)


def test_river_learns_a_feature_that_comes_late():
    model = to_river(make(SDAEClassifier, column_changes="adapt"))
    model.learn_one({0: 1.0}, "no")
    for answer in ["yes", "no", "no"] * 20:
        model.learn_one({"said": answer}, answer)
    model.learn_many(pd.DataFrame({1: [2.0], "said": "no"}), pd.Series(["no"]))
    assert model.estimator_.feature_names_in_.tolist() == ["0", "said", "1"]
    assert [model.predict_one({"said": answer}) for answer in ("yes", "no")] == ["yes", "no"]


@pytest.mark.parametrize("name", ["midae", "radae", "radae_paper"])
def test_a_released_file_gets_every_feature(name):
    path = Path(__file__).parents[1] / "saved" / "format_1" / f"{name}.pickle.gz"
    model = pickle.loads(gzip.decompress(path.read_bytes()))
    X = np.random.default_rng(0).normal([5.8, 3, 3.8, 1.2], 0.3, (700, 4))
    assert_array_equal(model.snapshot().predict_proba(X), model.predict_proba(X))
    with pytest.raises(ValueError, match="kept no record"):
        model.novelty(X)
    assert model.feature_importances_[2:].sum() > 0.5  # the petals tell irises apart
    assert model.forget("setosa").classes_.tolist() == ["versicolor", "virginica"]
    model.partial_fit(X[:460], model.predict(X[:460]))
    assert model.novelty(X[:1] * 3) > 0.99
    assert model.partial_fit_unlabeled(X * [1, 50, 1, 1]).drifted_features_.tolist() == [1]
