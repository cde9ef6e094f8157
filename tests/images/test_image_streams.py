"""The stream estimators keep their promises on images."""

import pickle
import tracemalloc
from copy import deepcopy

import numpy as np
import pytest
from numpy.testing import assert_array_equal, assert_equal
from pictures import CHUNK, START, accuracy, answer, in_calls, small, stripes
from subjects import SAVERS, leaves

from skdeepstream import (
    AdaptiveDBNClassifier,
    MIDAEClassifier,
    RADAEClassifier,
    RADAERegressor,
    SDAEClassifier,
)
from skdeepstream._data.rows import Rows
from skdeepstream._images import model as image_model
from skdeepstream.evaluate import prequential
from skdeepstream.temporal import LateLabels

X, y = stripes(160)
X_TEST, Y_TEST = stripes(45, seed=1)
both_families = pytest.mark.parametrize("cls", [RADAEClassifier, AdaptiveDBNClassifier])


@pytest.fixture(autouse=True)
def _short_start(monkeypatch):
    monkeypatch.setattr(image_model, "START_IMAGES", START)
    monkeypatch.setattr(image_model, "N_STEPS", 10)


def holds_an_image(model):
    arrays = [leaf for leaf in leaves(model.__getstate__()) if isinstance(leaf, np.ndarray)]
    return any(X[0].size in array.shape[1:] for array in arrays)


@pytest.mark.parametrize(
    "cls", [RADAEClassifier, MIDAEClassifier, SDAEClassifier, RADAERegressor, AdaptiveDBNClassifier]
)
def test_every_estimator_learns_from_one_image_on(cls):
    model = small(cls).partial_fit(X[:1], y[:1])
    assert_array_equal(model.predict(X_TEST), y[0])
    in_calls(in_calls(model, X[1:7], y[1:7], 1), X[7:], y[7:], 33)
    assert accuracy(model, X_TEST, Y_TEST) > 0.9
    assert (model.n_samples_seen_, model.n_features_in_) == (160, 42)
    assert_array_equal(model.history_["n_samples_seen"], range(CHUNK, 161, CHUNK))
    assert model.components_.shape == (24, 3, 3, 1)
    assert model.reconstruction_error(X[:3]).shape == (3,)
    assert len(answer(model, X[:0])) == 0


@both_families
def test_one_call_of_whole_chunks_equals_that_many_calls(cls):
    at_once, in_chunks = (in_calls(small(cls), X[:80], y[:80], size) for size in (80, CHUNK))
    assert_array_equal(answer(at_once, X_TEST), answer(in_chunks, X_TEST))
    fitted = small(cls, max_iter=1, shuffle=False).fit(X[:80, :, :, None], y[:80])
    assert_array_equal(answer(fitted, X_TEST), answer(at_once, X_TEST))


@both_families
def test_fit_makes_several_passes(cls):
    model = small(cls, max_iter=2).fit(X[:30], y[:30])
    assert accuracy(model, X_TEST, Y_TEST) > 0.9
    assert model.n_samples_seen_ == 60
    assert not holds_an_image(model)


@both_families
def test_a_stream_may_open_with_blank_images_and_then_one_class(cls):
    model = small(cls, chunk_size=100).partial_fit(np.full((1, 6, 7), np.nan), [3])
    random_filters = model.partial_fit(np.zeros((5 * START, 6, 7)), [3] * 5 * START).components_
    assert not holds_an_image(model)
    model.partial_fit(X[y == 1], y[y == 1]).partial_fit(X, y)
    assert not np.allclose(model.components_, random_filters)
    assert accuracy(model, X_TEST, Y_TEST) > 0.9


def test_images_of_one_colour_are_learned_and_end_the_start():
    levels = np.random.default_rng(0).random(4 * START + 20)
    images = np.broadcast_to(levels[:, None, None], (len(levels), 6, 7))
    model = small(RADAERegressor, chunk_size=60).partial_fit(images, levels)
    assert model.score(images, levels) > 0.8
    assert not holds_an_image(model)


def test_stored_rows_are_what_todays_filters_give():
    model = small(RADAEClassifier)
    for stop in range(5, 70, 5):
        inner = model.partial_fit(X[stop - 5 : stop], y[stop - 5 : stop])._model
        features = inner.features(Rows(X[: inner.n_labelled].reshape(-1, 42))).values
        assert_array_equal(inner.learner.latest_values(100), features)


@both_families
def test_no_image_is_kept_after_the_start_or_in_a_snapshot(cls):
    model = small(cls).partial_fit(X[:30], y[:30])
    assert holds_an_image(model)
    snapshot, before = model.snapshot(), answer(model, X_TEST)
    assert not holds_an_image(snapshot)
    assert not holds_an_image(model.partial_fit(X[30:60], y[30:60]))
    assert_array_equal(answer(pickle.loads(pickle.dumps(snapshot)), X_TEST), before)
    assert accuracy(model.snapshot(keep_rows=False), X_TEST, Y_TEST) > 0.9


@both_families
def test_a_forgotten_class_does_not_come_back_with_the_start(cls):
    model = small(cls).partial_fit(X[:10], y[:10]).forget(0)
    assert not holds_an_image(model)
    model.partial_fit(X[y > 0], y[y > 0])
    assert_array_equal(model.classes_, [1, 2])
    assert accuracy(model, X_TEST[Y_TEST > 0], Y_TEST[Y_TEST > 0]) > 0.9


@both_families
def test_a_model_saved_during_its_start_resumes_exactly(cls):
    given = X[:9].astype(np.float32)
    model = small(cls).partial_fit(given, y[:9])
    given[...] = 0
    copies = [small(cls).partial_fit(X[:9], y[:9]), *(save(model) for save in SAVERS[:2])]
    expected = answer(model.partial_fit(X[9:60], y[9:60]), X_TEST)
    for copy in copies:
        assert_array_equal(answer(copy.partial_fit(X[9:60], y[9:60]), X_TEST), expected)


@pytest.mark.parametrize(
    ("images", "message"),
    [
        (np.ones((2, 7, 6)), "learned images of 6 x 7 pixels.* Resize or crop"),
        (np.ones((2, 1, 6, 7)), r"channels must come last.* X.transpose\(0, 2, 3, 1\)"),
        (np.ones((6, 7, 1)), r"single image as X\[None\]"),
        (np.ones((2, 42)), r"X.reshape\(-1, 6, 7, 1\)"),
        ([np.ones((6, 7)), np.ones((6, 8))], "different shapes"),
        (np.full((2, 6, 7), np.inf), "infinity"),
        (np.full((2, 6, 7), "a"), "real numbers"),
    ],
)
def test_other_images_are_refused_with_a_cure(images, message):
    model = small(SDAEClassifier).partial_fit(X[:2], y[:2])
    state = model.__getstate__()
    for call in (model.predict, lambda images: model.partial_fit(images, [0, 1])):
        with pytest.raises(ValueError, match=message):
            call(images)
    assert_equal(model.__getstate__(), state)


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        ((2, 3, 32, 32), r"X.transpose\(0, 2, 3, 1\)"),
        ((2, 1, 8, 8), r"X.transpose\(0, 2, 3, 1\)"),
        ((2, 8, 3), r"one colour image, pass X\[None\]"),
        ((2, 5, 8, 8, 3), "one image a row"),
    ],
)
def test_a_first_call_must_look_like_images(shape, message):
    with pytest.raises(ValueError, match=message):
        small(SDAEClassifier).partial_fit(np.ones(shape), [0, 1])


def test_a_model_of_flat_rows_refuses_images():
    with pytest.raises(ValueError, match="learned flat rows"):
        small(SDAEClassifier).partial_fit(X[:2].reshape(2, -1), y[:2]).predict(X)


def test_a_failure_while_the_start_is_learned_again_loses_nothing():
    model = small(RADAEClassifier).partial_fit(X[:4], y[:4])
    twin = deepcopy(model)
    with pytest.raises(ValueError, match="diverged"):
        model.set_params(learning_rate_init=1e300).partial_fit(X[4:20], y[4:20])
    for each in (model.set_params(learning_rate_init="auto"), twin):
        each.partial_fit(X[4:20], y[4:20])
    assert_array_equal(answer(model, X_TEST), answer(twin, X_TEST))


def test_unlabelled_images_weights_and_several_labels():
    model = small(RADAEClassifier).partial_fit_unlabeled(X[:4])
    assert model.encode(X[:2]).shape == (2, 8)
    labels, weights = np.column_stack([y == 0, y > 0]), np.arange(160) % 2
    labels[weights == 0] ^= True
    in_calls(model, X[1:7:2], labels[1:7:2], 1).partial_fit(X, labels, sample_weight=weights)
    assert model.n_samples_seen_ == 87
    assert model.score(X_TEST, np.column_stack([Y_TEST == 0, Y_TEST > 0])) > 0.9


@both_families
def test_other_pictures_are_novel(cls):
    model = small(cls).partial_fit(X[y < 2], y[y < 2])
    noise = np.random.default_rng(0).integers(256, size=(10, 6, 7))
    assert np.median(model.novelty(X_TEST[Y_TEST < 2])) < 0.8 < 0.95 < model.novelty(noise).min()


def test_an_explanation_points_at_what_tells_the_classes_apart():
    images, labels = stripes(80, shape=(8, 16, 2), n_classes=2)
    images[:, :, 6:] = stripes(80, 5, shape=(8, 10, 2))[0]
    model = small(RADAEClassifier).partial_fit(images, labels)
    effects = model.explain(images[:4])
    assert effects.shape == (4, 8, 16, 2)
    assert effects[:, :, :6].mean() > 3 * abs(effects[:, :, 10:].mean())
    assert not hasattr(model, "feature_importances_")


def test_large_photographs_take_little_memory_and_are_explained_at_their_own_size():
    photographs = np.broadcast_to(stripes(1, shape=(224, 160))[0], (40, 224, 160))
    model = small(SDAEClassifier).partial_fit(photographs[:2], [0, 1])
    tracemalloc.start()
    model.predict(photographs)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * photographs.size
    assert model.explain(photographs[:1]).shape == (1, 224, 160)


def test_sample_names_the_cure():
    with pytest.raises(ValueError, match=r"train a model on X.reshape\(len\(X\), -1\)"):
        small(AdaptiveDBNClassifier).partial_fit(X[:2], y[:2]).sample()


def test_quantiles_and_prequential_evaluation():
    result = prequential({"model": small(RADAERegressor)}, X[:80], y[:80] * 1.5, batch_size=CHUNK)
    model = result.models["model"]
    low, median, high = model.predict_quantiles(X_TEST, [0.1, 0.5, 0.9]).T
    assert np.median(abs(median - 1.5 * Y_TEST)) < 0.3
    assert np.mean((low <= 1.5 * Y_TEST) & (high >= 1.5 * Y_TEST)) > 0.6
    assert np.mean(high - low) < 1.5 * np.ptp(Y_TEST)


@both_families
def test_labels_may_come_late(cls):
    model = LateLabels(small(cls)).partial_fit(X[:1], y[:1])
    for ids in np.split(np.arange(120), 6):
        model.observe(X[ids], ids)
        if ids[0]:
            model.label(ids - 20, y[ids - 20])
    assert accuracy(model, X_TEST, Y_TEST) > 0.9


def test_labels_that_change_their_meaning_are_learned_anew():
    images, labels = stripes(650)
    labels[500:] = (labels[500:] + 1) % 3
    model = in_calls(small(RADAEClassifier, chunk_size=100), images, labels, 25)
    assert accuracy(model, X_TEST, (Y_TEST + 1) % 3) > 0.9
