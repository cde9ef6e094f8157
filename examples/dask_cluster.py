"""
On a Dask cluster
=================

This runs a search and an evaluation on a cluster, and learns an array one block at a time. The
cluster here is two processes on this machine. To use your own, pass its address to ``Client``.
"""

import dask.array as da
import joblib
from dask.distributed import Client, LocalCluster
from dask_ml.wrappers import Incremental
from sklearn.datasets import load_digits
from sklearn.model_selection import GridSearchCV

from skdeepstream import RADAEClassifier, SDAEClassifier
from skdeepstream.evaluate import prequential
from skdeepstream.model_selection import StreamSplit, prequential_scorer

if __name__ == "__main__":  # the workers import this file
    X, y = load_digits(return_X_y=True)
    model = RADAEClassifier(max_iter=1, shuffle=False, random_state=0)
    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    )
    with cluster, Client(cluster), joblib.parallel_config(backend="dask"):
        grid = {"learning_rate_init": [0.0003, 0.003]}
        search = GridSearchCV(model, grid, scoring=prequential_scorer(), cv=StreamSplit())
        print("Best:", search.fit(X, y).best_params_)

        print(prequential([model, SDAEClassifier(random_state=0)], X, y, metrics="accuracy"))

        rows = da.random.default_rng(0).normal(size=(10_000, 20), chunks=(2000, 20))
        labels = rows[:, 0] * rows[:, 1] > 0
        learner = Incremental(model, shuffle_blocks=False)  # keep the stream's order
        for part in (slice(0, 2), slice(2, 4)):  # with more blocks, Dask reads far ahead
            learner.partial_fit(rows.blocks[part], labels.blocks[part])
        hits = learner.predict(rows[8000:]) == labels[8000:]
        print(f"Accuracy on the last block: {hits.mean().compute():.3f}")
