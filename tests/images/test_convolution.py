"""The convolutional layer: its arithmetic, its gradient, and the transformer around it."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pictures import stripes
from sklearn.base import clone
from sklearn.linear_model import SGDClassifier
from subjects import SAVERS

from skdeepstream import ConvolutionalAutoencoder
from skdeepstream._images import denoising, pixels
from skdeepstream._kernels import HOST
from skdeepstream.pipeline import StreamPipeline
from skdeepstream.plotting import FilterDisplay


def quick(**parameters):
    return ConvolutionalAutoencoder(**{"max_iter": 10, "random_state": 0} | parameters)


def test_the_kernels_compute_a_normalised_convolution():
    rng = np.random.default_rng(0)
    images, filters = rng.normal(size=(2, 2, 4, 6)), rng.normal(size=(5, 2, 3, 3))
    cells, expected = rng.random((2, 4, 3)), np.zeros((2, 2, 5, 3))
    for image, down, across in np.ndindex(2, 2, 4):
        patch = images[image, :, down : down + 3, across : across + 3]
        patch = patch - patch.mean(axis=(1, 2), keepdims=True)
        responses = (filters * patch).sum(axis=(1, 2, 3)) / np.sqrt(patch.var() + 0.2)
        expected[image] += np.maximum([responses, -responses], 0.5)[..., None] * cells[down, across]
    images, filters, cells = (each.astype(np.float32) for each in (images, filters, cells))
    patches = HOST.patches(images, 3, 0.2)
    found = HOST.pool(patches, filters.reshape(5, -1), cells.reshape(-1, 3), 0.5)
    assert_allclose(found, expected, rtol=1e-5)


def test_the_gradient_agrees_with_finite_differences():
    rng = np.random.default_rng(0)
    filters, clean = rng.normal(size=(7, 5)), rng.normal(size=(11, 5))
    noisy = clean + rng.normal(size=clean.shape) / 2

    def loss(filters):
        codes = noisy @ filters.T
        np.put_along_axis(codes, abs(codes).argsort(axis=1)[:, :-4], 0, axis=1)
        return np.linalg.lstsq((codes @ filters).reshape(-1, 1), clean.ravel())[1][0] / 2

    steps = 1e-6 * np.eye(filters.size).reshape(-1, *filters.shape)
    expected = [(loss(filters + step) - loss(filters - step)) / 2e-6 for step in steps]
    assert_allclose(denoising.gradient(HOST, filters, clean, noisy).ravel(), expected, atol=1e-6)


def test_training_finds_the_patterns_that_the_patches_are_made_of():
    rng = np.random.default_rng(0)
    patterns = denoising.unit_rows(HOST, rng.standard_normal((12, 30), np.float32))
    patches = patterns[rng.integers(12, size=2000)] * rng.standard_normal((2000, 1), np.float32) * 5
    first = denoising.unit_rows(HOST, rng.standard_normal((60, 30), np.float32))
    learned = denoising.trained(HOST, first, patches, 150, rng)
    assert abs(patterns @ first.T).max() < 0.7 < 0.9 < abs(patterns @ learned.T).max(axis=1).min()


def test_features_do_not_depend_on_units_or_on_the_other_images():
    X = stripes(30, shape=(9, 6, 3))[0]
    expected = quick(max_iter=0).fit_transform(X)
    for other in (X / 255, X * 1e-30, X * 1e200, X + 1e12, X.astype(np.float16), X.tolist()):
        assert_allclose(quick(max_iter=0).fit_transform(other), expected, atol=2e-3)
    layer = quick().fit(X)
    assert_array_equal(layer.transform(X[7:8]), layer.transform(X)[7:8])
    wild = np.stack([X[0] * np.nan, X[0] * 1e305, X[0] * -1e305, X[0] * 0])
    assert np.abs(layer.transform(wild)).max() < 10
    assert layer.transform(X[:0]).shape == (0, len(layer.get_feature_names_out()))


def test_filters_learn_during_the_start_and_are_then_frozen():
    X, layer, seen = stripes(60)[0], quick(start_size=30), []
    layer.partial_fit(np.zeros((200, 6, 7)))  # these do not use up the start
    for image in X:
        seen.append(layer.partial_fit(image[None]).components_)
    changes = [i + 1 for i in range(1, 60) if not np.array_equal(seen[i - 1], seen[i])]
    assert changes == [4, 16, 30]
    assert len(pickle.dumps(layer)) < len(pickle.dumps(quick().fit(X[:1]))) + 100


@pytest.mark.parametrize("save", SAVERS)
def test_a_saved_transformer_resumes(save):
    X = stripes(40)[0]
    layer = quick().partial_fit(X[:5])
    copy = save(layer).partial_fit(X[5:])
    assert_array_equal(copy.transform(X), layer.partial_fit(X[5:]).transform(X))


def test_it_works_in_a_stream_pipeline_and_can_be_drawn():
    (X, y), test = stripes(120, shape=(6, 7, 3)), stripes(60, 1, shape=(6, 7, 3))
    pipeline = StreamPipeline([("layer", quick()), ("model", SGDClassifier(random_state=0))])
    for part in np.split(np.arange(120), 6):
        pipeline.partial_fit(X[part], y[part], classes=[0, 1, 2])
    assert pipeline.score(*test) > 0.9
    pyplot = pytest.importorskip("matplotlib.pyplot")
    grey = clone(pipeline[0]).fit(X[..., 0])
    assert FilterDisplay.from_estimator(grey, n_filters=4).image_.get_array().shape == (7, 11)
    colour = FilterDisplay.from_estimator(pipeline[0], n_filters=4).image_.get_array()
    kernel = pipeline[0].components_[0]
    assert_allclose(colour[:3, :3, :3], (kernel / abs(kernel).max() + 1) / 2, atol=1e-6)
    pyplot.close("all")


def test_bad_calls_are_refused_and_lose_nothing():
    X = stripes(5)[0]
    layer = quick().fit(X)
    before = layer.transform(X)
    for parameters, images, message in [
        ({}, X.reshape(5, -1), r"must hold images.* X.reshape\(-1, height"),
        ({}, X[:0], "no images"),
        ({"patch_size": 7}, X, "patch_size=7.* at most 6"),
        ({"n_filters": 10**4}, X, "max_features=20000"),
    ]:
        with pytest.raises(ValueError, match=message):
            layer.set_params(**quick(**parameters).get_params()).fit(images)
    assert_array_equal(layer.transform(X), before)
    with pytest.raises(ValueError, match="n_filters cannot change"):
        layer.partial_fit(X)


def test_speckled_images_get_nearly_the_features_of_clean_ones(monkeypatch):
    X = stripes(10, shape=(20, 20, 3))[0]
    speckled = X * (np.random.default_rng(0).random(X.shape) > 0.1)

    def distance(convert):
        own = quick(n_filters=8).fit(convert(speckled))
        return abs(own.transform(convert(speckled)) - own.transform(convert(X))).mean()

    repaired = max(distance(np.asarray), distance(lambda X: X / 127.5 - 1))
    monkeypatch.setattr(pixels, "_FEWEST_SPECKS", 10**6)
    assert repaired < distance(np.asarray) / 3


def test_only_specks_and_missing_values_are_repaired():
    drawing = np.full((1, 20, 20, 1), 9.0)
    drawing[0, 3], drawing[0, :, 5], drawing[0, 10, 10] = 0, 0, 0  # thin lines, and a dot
    assert_array_equal(pixels.prepared(drawing), drawing)
    holed = np.full((1, 20, 20, 1), 9.0)
    holed[0, ::3, ::3], holed[0, 1, 1] = 0, np.nan
    assert pixels.prepared(holed).min() > 7.5


def test_large_images_are_pooled_down():
    X = np.random.default_rng(0).random((2, 96, 192, 3)) + 1
    assert_allclose(pixels.prepared(X), X.reshape(2, 24, 4, 48, 4, 3).mean(axis=(2, 4)))
    assert pixels.pooled_shape((224, 224, 3)) == (48, 48, 3)
    assert pixels.pooled_shape((5, 1000)) == (5, 48, 1)
