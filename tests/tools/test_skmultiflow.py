"""Under the real scikit-multiflow, whose evaluators print an exception and report a part score."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from river import metrics, stream
from river.evaluate import progressive_val_score
from small_models import blobs, each_stream_classifier, small_model

from skdeepstream.compat import ColdStartClassifier, to_river
from skdeepstream.evaluate import prequential
from skdeepstream.pipeline import StreamPipeline

pytest.importorskip("skmultiflow", reason="scikit-multiflow 0.5.3 must be built from source")
from skmultiflow.core import Pipeline
from skmultiflow.data import DataStream, TemporalDataStream
from skmultiflow.evaluation import EvaluateHoldout, EvaluatePrequential, EvaluatePrequentialDelayed
from skmultiflow.transform import OneHotToCategorical

pytestmark = [
    pytest.mark.filterwarnings("ignore::FutureWarning:skmultiflow"),
    pytest.mark.filterwarnings("ignore::FutureWarning:.*pandas"),
]
N_ROWS = 120
X, Y = blobs(N_ROWS)


def run(evaluator, data, model):
    evaluator.evaluate(data, [model])
    assert evaluator.global_sample_count == N_ROWS
    return evaluator.get_mean_measurements(0)


def ours(name, X=X, **options):
    result = prequential({name: small_model(name)}, X, Y, classes=[0, 1, 2], **options)
    assert result.n_samples_seen == result.models[name].n_samples_seen_ == N_ROWS
    return result.scores[name]


@each_stream_classifier
def test_three_evaluators_report_one_accuracy(name):
    model, adapter = small_model(name), to_river(small_model(name), classes=[0, 1, 2])
    multiflow = run(EvaluatePrequential(pretrain_size=1), DataStream(X, Y), model)
    river = progressive_val_score(stream.iter_array(X, Y), adapter, metrics.Accuracy())
    assert model.n_samples_seen_ == adapter.estimator_.n_samples_seen_ == N_ROWS
    assert ours(name, batch_size=1)["accuracy"] == multiflow.accuracy_score() == river.get()


@each_stream_classifier
@pytest.mark.parametrize("batch_size", [1, 20])
def test_prequential_with_pretraining(name, batch_size):
    options = {"pretrain_size": 60, "batch_size": batch_size}
    theirs = run(EvaluatePrequential(**options), DataStream(X, Y), small_model(name))
    scores = ours(name, **options)
    assert theirs.accuracy_score() == scores["accuracy"] > 0.5
    assert theirs.kappa_score() == pytest.approx(scores["kappa"])
    if batch_size == 1:  # their previous label is 0 at the first row, which moves it a little
        assert theirs.kappa_t_score() == pytest.approx(scores["temporal_kappa"], abs=0.02)


@each_stream_classifier
@pytest.mark.parametrize("batch_size", [1, 20])
def test_prequential_without_pretraining(name, batch_size):
    evaluator = EvaluatePrequential(pretrain_size=0, batch_size=batch_size)
    theirs = run(evaluator, DataStream(X, Y), ColdStartClassifier(small_model(name)))
    hits = ours(name, batch_size=batch_size)["accuracy"] * (N_ROWS - batch_size)
    assert theirs.accuracy_score() == pytest.approx((hits + sum(Y[:batch_size] == 0)) / N_ROWS)


@each_stream_classifier
@pytest.mark.parametrize(("batch_size", "pretrain_size"), [(1, 60), (20, 60), (20, 20), (1, 1)])
def test_delayed(name, batch_size, pretrain_size):
    """With pretrain_size=0 this evaluator fails for any model, so one batch is the least."""
    options = {"pretrain_size": pretrain_size, "batch_size": batch_size}
    model = small_model(name)
    data = TemporalDataStream(X, Y, sample_delay=40)
    theirs = run(EvaluatePrequentialDelayed(n_wait=20, **options), data, model)
    assert model.n_samples_seen_ == N_ROWS
    # They hand over the labels that are due before they predict a batch, and we do it after.
    # In a pipeline the model gets late labels as they give them: without its earlier answers.
    plain = {name: StreamPipeline([("model", small_model(name))])}
    result = prequential(plain, X, Y, classes=[0, 1, 2], delay=40 - batch_size, **options)
    assert theirs.accuracy_score() == result.scores[name]["accuracy"]


@each_stream_classifier
@pytest.mark.parametrize("batch_size", [1, 20])
@pytest.mark.parametrize("pretrained", [False, True])
def test_holdout(name, batch_size, pretrained):
    model = small_model(name)
    if pretrained:
        model.partial_fit(X[-50:], Y[-50:])
    evaluator = EvaluateHoldout(n_wait=80, test_size=40, batch_size=batch_size)
    theirs = run(evaluator, DataStream(X, Y), model)
    assert model.n_samples_seen_ == 80 + 50 * pretrained
    assert theirs.accuracy_score() == model.score(X[:40], Y[:40]) > 0.5


@each_stream_classifier
@pytest.mark.parametrize("batch_size", [1, 20])
@pytest.mark.parametrize("pretrain_size", [0, 60])
def test_their_pipeline_passes_rows_and_classes_on(name, batch_size, pretrain_size):
    one_hot = np.column_stack([X, np.eye(2)[(X[:, 0] > 1).astype(int)]])
    model = small_model(name) if pretrain_size else ColdStartClassifier(small_model(name))
    pipeline = Pipeline([("decode", OneHotToCategorical([[5, 6]])), ("model", model)])
    data = DataStream(one_hot, Y)
    data.target_values = [0, 1, 2, 3]
    run(EvaluatePrequential(pretrain_size=pretrain_size, batch_size=batch_size), data, pipeline)
    learner = getattr(model, "estimator_", model)
    assert (learner.n_samples_seen_, learner.n_features_in_) == (N_ROWS, 6)
    assert_array_equal(model.classes_, [0, 1, 2, 3])


@each_stream_classifier
def test_a_cold_start_guesses_again_after_reset(name):
    model = ColdStartClassifier(small_model(name), default=2).fit(X, Y, classes=[0, 1, 2])
    assert_array_equal(model.predict_proba(X), small_model(name).fit(X, Y).predict_proba(X))
    assert model.reset().predict(X[:2]).tolist() == [2, 2]
    assert model.predict_proba(X[:2]).tolist() == [[1], [1]]
