import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from river import checks, compose, feature_extraction, metrics, naive_bayes, preprocessing, stream
from river.evaluate import progressive_val_score
from river.forest import ARFClassifier
from river.linear_model import SoftmaxRegression
from river.time_series import SNARIMAX
from river.tree import HoeffdingTreeClassifier
from scipy import sparse
from sklearn.linear_model import SGDClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.utils import get_tags
from small_models import blobs, each_stream_classifier, small_model

from skdeepstream import RADAERegressor
from skdeepstream.compat import ColdStartClassifier, FromRiver, to_river
from skdeepstream.evaluate import prequential
from skdeepstream.pipeline import StreamPipeline

X, CODES = blobs(150)
Y = np.array(["pear", "fig", "apple"])[CODES]
FRAME = pd.DataFrame(X, columns=list("abcde"), index=np.arange(150) + 1000)
LABELS = pd.Series(Y, index=FRAME.index)


def rows():
    return stream.iter_array(X, Y, feature_names=list(FRAME.columns))


@each_stream_classifier
@pytest.mark.parametrize("delay", [0, 10])
def test_rivers_evaluator_agrees_with_ours(name, delay):
    model = to_river(small_model(name))
    # river counts the row itself into its delay.
    theirs = progressive_val_score(rows(), model, metrics.Accuracy(), delay=delay + 1)
    # In a pipeline the model gets late labels as river gives them: without its earlier answers.
    ours = StreamPipeline([("model", small_model(name))]) if delay else small_model(name)
    result = prequential({name: ours}, X, Y, batch_size=1, delay=delay)
    assert theirs.get() == result.scores[name]["accuracy"]
    assert theirs.cm.n_samples == result.n_samples_scored == 149 - delay
    assert model.estimator_.n_samples_seen_ == 150


@each_stream_classifier
def test_in_a_river_pipeline_row_by_row_and_in_mini_batches(name):
    by_row = preprocessing.StandardScaler() | to_river(small_model(name))
    assert progressive_val_score(rows(), by_row, metrics.CrossEntropy()).get() > 0
    by_batch = preprocessing.StandardScaler() | to_river(small_model(name))
    for start in range(0, 150, 50):
        by_batch.learn_many(FRAME.iloc[start : start + 50], LABELS.iloc[start : start + 50])
    for model in (by_row, by_batch):
        assert (model.predict_many(FRAME) == LABELS).mean() > 0.6


@each_stream_classifier
def test_features_match_by_name_and_probabilities_by_label(name):
    adapter, model = to_river(small_model(name)), small_model(name)
    assert adapter.predict_one({"a": 1}) is None
    assert adapter.predict_proba_one({"a": 1}) == {}
    assert adapter.predict_proba_many(FRAME).empty
    first, weights = Y == "pear", np.linspace(1, 2, 150)  # the later labels sort before it
    adapter.learn_many(FRAME[first].iloc[:, ::-1], LABELS[first])
    adapter.learn_many(pl.from_pandas(FRAME), pl.Series(Y), w=weights)
    model.partial_fit(X[first], Y[first]).partial_fit(X, Y, sample_weight=weights)

    expected = pd.DataFrame(model.predict_proba(X), FRAME.index, model.classes_, dtype=float)
    pd.testing.assert_frame_equal(adapter.predict_proba_many(FRAME[list("cabed")]), expected)
    gappy = dict(zip("edcb", X[0, :0:-1], strict=True))
    shares = model.predict_proba([[np.nan, *X[0, 1:]]])[0]
    assert adapter.predict_proba_one(gappy) == pytest.approx(
        dict(zip(model.classes_, shares, strict=True)), abs=1e-6
    )


@pytest.mark.parametrize("data", [X, FRAME[list("edcba")]], ids=["array", "frame"])
def test_an_estimator_that_comes_fitted_keeps_its_columns(data):
    model = GaussianNB().fit(data, Y)
    adapter, row = to_river(model), dict(zip("edcba", np.asarray(data)[0], strict=True))
    assert_allclose(list(adapter.predict_proba_one(row).values()), model.predict_proba(data)[0])
    assert adapter.clone().predict_one(row) is None


def test_late_features_warn_once_unless_they_were_listed():
    adapter = to_river(small_model("SDAEClassifier"))
    adapter.learn_one({"a": 1.0}, 0)
    with pytest.warns(UserWarning, match=r"new features \['b'\].*features=") as caught:
        [adapter.learn_one({"a": 1.0, "b": 2.0}, 1) for _ in range(3)]
    assert len(caught) == 1
    listed = to_river(small_model("SDAEClassifier"), features=["a", "b"])
    listed.learn_one({"a": 1.0}, 0)
    assert listed.estimator_.n_features_in_ == 2


def test_a_refused_first_row_fixes_no_columns():
    adapter = to_river(SGDClassifier(), classes=[0, 1])
    with pytest.raises(ValueError, match="OneHotEncoder"):
        adapter.learn_one({"town": "Oslo"}, 0)
    adapter.learn_one({"a": 1, "b": True}, 1)
    assert adapter.estimator_.n_features_in_ == 2


@pytest.mark.filterwarnings("ignore:Ignoring the new features")
@pytest.mark.parametrize("name", ["RADAEClassifier", "RADAERegressor"])
def test_rivers_own_checks(name, monkeypatch):
    targets = Y if name.endswith("Classifier") else X[:, 0]
    data = list(stream.iter_array(X[:40], targets[:40], feature_names=list("abcde")))
    monkeypatch.setattr(checks, "_yield_datasets", lambda model, scale=1: [data] * (scale == 1))
    checks.check_estimator(to_river(small_model(name, random_state=None)))


@pytest.mark.filterwarnings("error")
def test_a_forecaster_learns_lags_that_start_empty():
    series = 20 + np.resize([0.0, 0, 5, 5], 600)  # the last value alone says nothing of the next
    model = SNARIMAX(p=2, d=0, q=0, regressor=to_river(RADAERegressor(random_state=0)))
    for value in series:
        model.learn_one(value)
    assert model.regressor.estimator_.feature_names_in_.tolist() == ["y-1", "y-2"]
    assert_allclose(model.forecast(4), series[:4], atol=0.5)


def test_a_row_with_no_known_feature_is_all_missing():
    adapter = to_river(small_model("SDAEClassifier", column_changes="adapt"))
    adapter.learn_many(FRAME, LABELS)
    blank = adapter.predict_proba_one(dict.fromkeys("abcde"))
    assert adapter.predict_proba_one({}) == adapter.predict_proba_one({"new": 1.0}) == blank
    adapter.learn_one({}, "fig")
    assert adapter.estimator_.n_samples_seen_ == 151


@pytest.mark.parametrize(
    "model",
    [
        HoeffdingTreeClassifier(grace_period=20),
        ARFClassifier(n_models=3, seed=0),
        preprocessing.StandardScaler() | SoftmaxRegression(),
        compose.Select("a", "c") | naive_bayes.GaussianNB(),
    ],
    ids=["tree", "forest", "pipeline", "by name"],
)
def test_a_river_model_scores_in_our_evaluator_as_in_rivers(model):
    result = prequential(model, FRAME, LABELS, batch_size=1, metrics=["accuracy", "log_loss"])
    theirs = progressive_val_score(rows(), model.clone(), metrics.Accuracy())
    scores = result.scores[type(model).__name__]
    assert theirs.cm.n_samples == result.n_samples_scored
    assert scores["accuracy"] == theirs.get()
    assert np.isfinite(scores["log_loss"])


def test_from_river_takes_sparse_rows_gaps_and_text():
    dense = FromRiver(naive_bayes.MultinomialNB()).fit(np.abs(X), Y)
    assert_array_equal(dense.classes_, ["apple", "fig", "pear"])
    thin = FromRiver(naive_bayes.MultinomialNB()).fit(sparse.csr_array(np.abs(X)), Y)
    assert_allclose(thin.predict_proba(sparse.coo_array(np.abs(X))), dense.predict_proba(np.abs(X)))
    assert_allclose(
        dense.predict_proba([[np.nan, 1, None, 2, 3]]), dense.predict_proba([[0, 1, 0, 2, 3]])
    )
    words = FromRiver(feature_extraction.BagOfWords() | naive_bayes.MultinomialNB())
    assert words.fit(["cheap pills", "lunch today"], [1, 0]).predict(["pills"]).tolist() == [1]


@pytest.mark.parametrize(
    ("convert", "series"), [(pl.DataFrame, pl.Series), (pa.table, pa.ChunkedArray)]
)
def test_a_mini_batch_is_answered_in_its_own_library(convert, series):
    frame = convert(FRAME.to_dict("list"))
    model, twin = (to_river(small_model("SDAEClassifier")) for _ in range(2))
    assert len(model.predict_many(frame)) == len(Y)
    model.learn_many(frame, pl.Series(Y))
    twin.learn_many(FRAME, LABELS)
    guesses, shares = model.predict_many(frame), model.predict_proba_many(frame)
    assert isinstance(guesses, series)
    assert type(shares) is type(frame)
    assert_array_equal(np.asarray(guesses), twin.predict_many(FRAME))
    assert_array_equal(np.asarray(shares["fig"]), twin.predict_proba_many(FRAME)["fig"])


@pytest.mark.parametrize(
    ("adapter", "accepted"),
    [
        (FromRiver(HoeffdingTreeClassifier()), True),
        (ColdStartClassifier(small_model("SDAEClassifier")), True),
        (ColdStartClassifier(GaussianNB()), False),
    ],
)
def test_an_adapters_tags_say_what_it_takes(adapter, accepted):
    tags = get_tags(adapter).input_tags
    assert (tags.allow_nan, tags.sparse) == (accepted, accepted)
