import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
import skops.io
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.compose import ColumnTransformer
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError, UnsetMetadataPassedError
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MinMaxScaler, Normalizer, OneHotEncoder, StandardScaler
from small_models import STREAM_CLASSIFIERS, blobs, each_stream_classifier, small_model

import skdeepstream
from skdeepstream.pipeline import StreamPipeline

X, Y = blobs(spread=1.0)
CLASSES = [0, 1, 2]


def stream_through(model, X, y, size=50):
    for start in range(0, len(y), size):
        model.partial_fit(X[start : start + size], y[start : start + size], classes=np.unique(y))
    return model


def before_bayes(step):
    return StreamPipeline([("step", step), ("skip", "passthrough"), ("bayes", GaussianNB())])


@pytest.mark.parametrize("name", [*STREAM_CLASSIFIERS, "DBNClassifier"])
def test_every_classifier_ends_a_plain_pipeline(name):
    model = getattr(skdeepstream, name)(hidden_layer_sizes=(16,), random_state=0)
    assert make_pipeline(MinMaxScaler(), model).fit(X[:200], Y[:200]).score(X[200:], Y[200:]) > 0.8


def test_the_belief_network_is_a_step_of_a_plain_pipeline():
    network = skdeepstream.DeepBeliefNetwork(hidden_layer_sizes=(16,), random_state=0)
    assert make_pipeline(MinMaxScaler(), network).fit_transform(X).shape == (300, 16)


@each_stream_classifier
def test_partial_fit_equals_updating_each_step_by_hand(name):
    pipeline = StreamPipeline([("scale", StandardScaler()), ("model", small_model(name))])
    scaler, model = StandardScaler(), small_model(name)
    weights = np.linspace(0.5, 2, 300)
    for rows in np.split(np.arange(300), 3):
        options = {"classes": [0, 1, 2, 3], "sample_weight": weights[rows]}
        pipeline.partial_fit(X[rows], Y[rows], **options)
        scaler.partial_fit(X[rows], sample_weight=weights[rows])
        model.partial_fit(scaler.transform(X[rows]), Y[rows], **options)
    assert_array_equal(pipeline.predict_proba(X), model.predict_proba(scaler.transform(X)))
    assert pipeline.classes_.tolist() == [0, 1, 2, 3]


class Centre(TransformerMixin, BaseEstimator):
    """Has state, but under a name that hides it from check_is_fitted."""

    def fit(self, X, y=None):
        self.mean = X.mean(axis=0)
        return self

    def transform(self, X):
        return X - self.mean


@pytest.mark.parametrize("step", [PCA(2), Centre(), make_pipeline(PCA(2), Normalizer())])
def test_a_step_without_partial_fit_learns_the_first_batch_only(step):
    pipeline = stream_through(before_bayes(clone(step)), X, Y)
    assert_allclose(pipeline[0].transform(X), clone(step).fit(X[:50]).transform(X))


@pytest.mark.parametrize(
    "step", [FrozenEstimator(StandardScaler().fit(X[-9:])), PCA(2).fit(X[-9:]), Normalizer()]
)
def test_frozen_fitted_and_stateless_steps_are_only_applied(step):
    expected = step.transform(X)
    assert_array_equal(stream_through(before_bayes(step), X, Y)[0].transform(X), expected)


def test_partial_fit_goes_on_from_fit():
    pipeline = before_bayes(Centre()).fit(X[:100], Y[:100]).partial_fit(X[100:], Y[100:])
    assert_array_equal(pipeline[0].mean, X[:100].mean(axis=0))
    assert pipeline[-1].class_count_.sum() == 300


@pytest.mark.parametrize("routing", [False, True])
def test_fit_routes_weights(routing):
    weights = np.linspace(0.5, 3, 300)
    with sklearn.config_context(enable_metadata_routing=routing):
        pipeline = before_bayes(StandardScaler())
        if routing:
            pipeline[0].set_fit_request(sample_weight=True)
            pipeline[-1].set_fit_request(sample_weight=True)
        pipeline.fit(X, Y, sample_weight=weights)
    assert_allclose(pipeline[0].mean_, np.average(X, axis=0, weights=weights))
    assert pipeline[-1].class_count_.sum() == pytest.approx(weights.sum())


def test_a_row_of_weight_zero_teaches_no_step():
    pipeline = before_bayes(MinMaxScaler())
    pipeline.partial_fit(X, Y, CLASSES, sample_weight=np.zeros(300))
    assert not hasattr(pipeline[0], "data_max_")
    pipeline.partial_fit(X, Y, CLASSES, sample_weight=np.arange(300) < 20)
    assert_array_equal(pipeline[0].data_max_, X[:20].max(axis=0))


@each_stream_classifier
def test_predicting_and_refused_calls_change_no_step(name):
    scaler = StandardScaler()
    pipeline = StreamPipeline([("scale", scaler), ("pca", PCA(3)), ("model", small_model(name))])
    twin = clone(pipeline)
    with pytest.raises(ValueError, match=r"continuous|whole"):
        pipeline.partial_fit(X[200:] * 9, X[200:, 0])
    with pytest.raises(NotFittedError):
        pipeline.predict(X)
    for model in (pipeline, twin):
        model.partial_fit(X[:100], Y[:100])
    pipeline.predict(X * 9)
    with pytest.raises(ValueError, match=r"99|100"):
        pipeline.partial_fit(X[200:] * 9, Y[201:])
    for model in (pipeline, twin):
        model.partial_fit(X[100:200], Y[100:200])
    assert_array_equal(pipeline.predict_proba(X), twin.predict_proba(X))
    assert pipeline[0] is scaler


@each_stream_classifier
def test_a_frame_with_strings_goes_through_a_column_transformer(name):
    frame = pd.DataFrame({"size": X[:, 3], "town": np.array(["Oslo", "Rome", "Lima"])[Y]})
    frame.loc[299, "town"] = "never seen before"
    towns = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    columns = ColumnTransformer([("towns", towns, ["town"])], remainder="passthrough")
    pipeline = StreamPipeline([("columns", columns), ("model", small_model(name))])
    stream_through(pipeline.set_output(transform="pandas"), frame, Y)
    assert pipeline.score(frame, Y) > 0.9
    assert pipeline.feature_names_in_.tolist() == ["size", "town"]
    assert pipeline[-1].feature_names_in_.tolist() == [
        "towns__town_Lima",
        "towns__town_Oslo",
        "towns__town_Rome",
        "remainder__size",
    ]


@each_stream_classifier
def test_text_goes_through_a_hashing_vectorizer(name):
    rng = np.random.default_rng(0)
    words = [["goal", "match", "team"], ["vote", "law", "party"], ["star", "orbit", "moon"]]
    texts = [" ".join(["the", *rng.choice(words[label], 3)]) for label in Y]
    steps = [("hash", HashingVectorizer(n_features=128)), ("model", small_model(name))]
    pipeline = stream_through(StreamPipeline(steps), texts[:200], Y[:200])
    assert pipeline.score(texts[200:], Y[200:]) > 0.9


def test_unlabelled_rows_update_the_transformers_too():
    pipeline = StreamPipeline([("s", StandardScaler()), ("m", small_model("SDAEClassifier"))])
    pipeline.partial_fit_unlabeled(X[:100]).partial_fit(X[100:], Y[100:])
    assert_allclose(pipeline[0].mean_, X.mean(axis=0))


def test_methods_exist_only_where_the_last_step_has_them():
    assert not hasattr(before_bayes(PCA()), "partial_fit_unlabeled")
    assert not hasattr(StreamPipeline([("knn", KNeighborsClassifier())]), "partial_fit")


def through_joblib(model, path):
    return joblib.load(joblib.dump(model, path)[0])


def through_skops(model, path):
    skops.io.dump(model, path)
    return skops.io.load(path, trusted=skops.io.get_untrusted_types(file=path))


@each_stream_classifier
@pytest.mark.parametrize(
    "reload", [lambda model, _: pickle.loads(pickle.dumps(model)), through_joblib, through_skops]
)
def test_a_saved_pipeline_resumes_exactly(name, reload, tmp_path):
    steps = [("scale", StandardScaler()), ("pca", PCA(3)), ("model", small_model(name))]
    pipeline = StreamPipeline(steps).partial_fit(X[:70], Y[:70])
    loaded = reload(pipeline, tmp_path / "model")
    for model in (pipeline, loaded):
        model.partial_fit(X[70:150], Y[70:150])
    assert_array_equal(loaded.predict_proba(X), pipeline.predict_proba(X))


@pytest.mark.parametrize("start_over", [clone, StreamPipeline.reset])
def test_a_clone_and_a_reset_start_over(start_over):
    fresh = start_over(stream_through(before_bayes(PCA(2)), X, Y))
    assert isinstance(fresh, Pipeline)
    fresh.partial_fit(X[-40:], Y[-40:], CLASSES)
    assert_allclose(fresh[0].mean_, X[-40:].mean(axis=0))
    assert fresh[-1].class_count_.sum() == 40


def test_a_step_swapped_in_mid_stream_is_fitted_on_its_first_batch():
    pipeline = stream_through(before_bayes(PCA(2)), X, Y).set_params(step=PCA(2))
    pipeline.partial_fit(X[:30], Y[:30]).partial_fit(X[30:], Y[30:])
    assert_allclose(pipeline[0].mean_, X[:30].mean(axis=0))


WEIGHTS = np.linspace(0, 3, 300)


@pytest.fixture
def with_routing():
    with sklearn.config_context(enable_metadata_routing=True):
        yield


def test_classes_declared_with_no_weight_are_kept():
    pipeline = before_bayes(StandardScaler()).partial_fit(X, Y, [0, 1, 7], sample_weight=0)
    pipeline.partial_fit(X, Y, {2: "two"}.keys(), sample_weight=0)
    assert pipeline.partial_fit(X, Y).partial_fit(X, Y).classes_.tolist() == [0, 1, 2, 7]
    pipeline.partial_fit(X, Y, [9], sample_weight=0).reset()
    assert pipeline.partial_fit(X, Y, CLASSES).classes_.tolist() == CLASSES


@pytest.mark.parametrize(("request_", "used"), [(True, WEIGHTS), (False, None), ("own", 1.0 + Y)])
def test_partial_fit_routes_weights(with_routing, request_, used):
    pipeline = before_bayes(StandardScaler().set_partial_fit_request(sample_weight=request_))
    pipeline[-1].set_partial_fit_request(sample_weight=None)  # scikit-learn 1.10 asks by default
    with pytest.raises(UnsetMetadataPassedError, match="GaussianNB"):
        pipeline.partial_fit(X, Y, CLASSES, sample_weight=WEIGHTS)
    pipeline[-1].set_partial_fit_request(sample_weight=True)
    own = {"own": used} if request_ == "own" else {}
    pipeline.partial_fit(X, Y, CLASSES, sample_weight=WEIGHTS, **own)
    assert_allclose(pipeline[0].mean_, np.average(X, axis=0, weights=used))
    assert pipeline[-1].class_count_.sum() == pytest.approx(WEIGHTS.sum())


def test_weights_are_routed_through_a_meta_estimator_and_into_a_nested_step(with_routing):
    scaler = StandardScaler().set_fit_request(sample_weight=True)
    pipeline = before_bayes(ColumnTransformer([("scale", scaler, [0, 1])]))
    pipeline[-1].set_partial_fit_request(sample_weight=True)
    outer = OneVsRestClassifier(pipeline).partial_fit(X, Y, CLASSES, sample_weight=WEIGHTS)
    columns, bayes = outer.estimators_[0][0], outer.estimators_[0][-1]
    assert_allclose(columns["scale"].mean_, np.average(X[:, :2], axis=0, weights=WEIGHTS))
    assert bayes.class_count_.sum() == pytest.approx(WEIGHTS.sum())


def test_other_metadata_needs_routing():
    with pytest.raises(TypeError, match=r"\['own'\].*enable_metadata_routing=True"):
        before_bayes(StandardScaler()).partial_fit(X, Y, CLASSES, own=WEIGHTS)
