"""On a real cluster of two worker processes, on this machine only."""

import os
import pickle

import dask
import dask.array as da
import joblib
import numpy as np
import pytest
from dask.distributed import Client, LocalCluster
from dask_ml.wrappers import Incremental, ParallelPostFit
from numpy.testing import assert_array_equal
from sklearn.model_selection import GridSearchCV
from small_models import STREAM_CLASSIFIERS, blobs, each_stream_classifier, small_model

from skdeepstream import DBNClassifier
from skdeepstream.evaluate import _prequential, prequential
from skdeepstream.model_selection import StreamSplit, prequential_scorer

MEMORY_LIMIT = 700 * 10**6
X, Y = blobs()


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    # A worker that runs out of memory should die and fail the test, not pause and hang it.
    with dask.config.set({"distributed.worker.memory.pause": False}):
        cluster = LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            memory_limit=MEMORY_LIMIT,
            host="127.0.0.1",
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            local_directory=str(tmp_path_factory.mktemp("dask")),
        )
    with cluster, Client(cluster) as client:
        yield client


def tasks_run(client):
    return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


@each_stream_classifier
def test_a_search_on_the_cluster_equals_the_serial_one(client, name):
    assert len(client.nthreads()) == 2
    grid = {"hidden_layer_sizes": [(8,), (16,)], "chunk_size": [50, 100]}
    scoring = prequential_scorer("log_loss")
    search = GridSearchCV(small_model(name), grid, scoring=scoring, cv=StreamSplit(), refit=False)
    serial = search.fit(X, Y).cv_results_["mean_test_score"]
    before = tasks_run(client)
    with joblib.parallel_config(backend="dask"):
        remote = search.fit(X, Y).cv_results_["mean_test_score"]
    assert tasks_run(client) > before
    assert np.isfinite(serial).all()
    assert_array_equal(remote, serial)


def test_an_evaluation_on_the_cluster_equals_the_serial_one(client, monkeypatch):
    monkeypatch.setattr(_prequential, "_ROWS_PER_DISPATCH", 100)
    models = [small_model(name) for name in STREAM_CLASSIFIERS]
    options = {"batch_size": 50, "delay": 20, "metrics": ["accuracy", "log_loss"]}
    serial = prequential(models, X, Y, **options)
    before = tasks_run(client)
    with joblib.parallel_config(backend="dask"):
        remote = prequential(models, X, Y, **options)
    assert tasks_run(client) >= before + 3 * len(models)
    assert remote.to_frame(curves=True).equals(serial.to_frame(curves=True))
    for name, model in serial.models.items():
        assert_array_equal(remote.models[name].predict_proba(X), model.predict_proba(X))


@each_stream_classifier
def test_incremental_equals_a_loop_over_the_blocks(client, name):
    wrapper = Incremental(small_model(name), shuffle_blocks=False)
    wrapper.fit(da.from_array(X, chunks=(100, -1)), da.from_array(Y, chunks=100))
    model = small_model(name)
    for start in range(0, 300, 100):
        model.partial_fit(X[start : start + 100], Y[start : start + 100])
    assert_array_equal(wrapper.estimator_.predict_proba(X), model.predict_proba(X))
    assert_array_equal(wrapper.predict(da.from_array(X)).compute(), model.predict(X))


@each_stream_classifier
def test_incremental_has_the_classes_so_far(name):
    wrapper = Incremental(small_model(name), shuffle_blocks=False)
    for labels, classes in (([3, 5], [3, 5]), ([4, 5], [3, 4, 5])):
        with dask.config.set(scheduler="synchronous"):
            wrapper.partial_fit(da.from_array(X[:2]), da.from_array(np.array(labels)))
        assert wrapper.classes_.tolist() == classes
    wrapper.classes_[:] = 0
    assert wrapper.estimator_.classes_.tolist() == [3, 4, 5]


def test_parallel_post_fit_has_the_classes():
    for model in (small_model("SDAEClassifier", max_iter=1), DBNClassifier(hidden_layer_sizes=4)):
        assert_array_equal(ParallelPostFit(model).fit(X[:30], Y[:30]).classes_, np.unique(Y))
        assert_array_equal(vars(pickle.loads(pickle.dumps(model)))["classes_"], np.unique(Y))
        with pytest.raises(AttributeError, match="cannot be set"):
            model.classes_ = np.arange(9)
        assert "classes_" not in vars(model.reset())


@pytest.mark.filterwarnings("ignore:Sending large graph")  # the model
def test_incremental_learns_an_array_larger_than_a_worker(client):
    n_rows, n_columns, block = 180_000, 500, 2000

    def make_rows(labels):
        rows = np.random.default_rng(0).random((len(labels), n_columns))
        rows += labels[:, None]
        return rows

    y = da.arange(n_rows, chunks=block) % 2
    X = y.map_blocks(make_rows, new_axis=1, chunks=(block, n_columns), meta=np.empty((0, 0)))
    assert X.nbytes > MEMORY_LIMIT
    small = {"pool_size": 100, "max_width": 16, "readout_window": 16}
    model = small_model("RADAEClassifier", chunk_size=1000, batch_size=1000, **small)

    # This test comes last and keeps one worker, or most of its time goes on moving blocks.
    client.retire_workers(list(client.nthreads())[:1], close_workers=True)
    workers = client.run(os.getpid)
    wrapper = Incremental(model, shuffle_blocks=False)
    for start in range(0, X.numblocks[0], 15):  # given all at once, Dask reads far ahead
        wrapper.partial_fit(X.blocks[start : start + 15], y.blocks[start : start + 15])
    assert wrapper.estimator_.n_samples_seen_ == n_rows
    labels = np.array([0, 1, 1, 0] * 25)
    assert wrapper.estimator_.score(make_rows(labels), labels) > 0.9
    assert client.run(os.getpid) == workers  # it was not killed for its memory
