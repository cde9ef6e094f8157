"""The models in ``tests/saved``, and the streams that they learned.

When a new format is released, ``python tests/state/saved_cases.py`` adds a folder for it. The older
folders are never written again. No stream uses random numbers, since those may change with NumPy.
"""

import gzip
import pickle
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from sklearn.datasets import load_digits, load_iris

import skdeepstream as sk
from skdeepstream._state.formats import FORMAT
from skdeepstream.temporal import Forecaster, LateLabels

SAVED = Path(__file__).parents[1] / "saved"
ORDER = np.arange(450) * 67 % 150
FLOWERS, SPECIES = (array[ORDER] for array in load_iris(return_X_y=True))
NAMES = np.array(["setosa", "versicolor", "virginica"])[SPECIES]
PENDING = range(430, 443)  # the ids that have no label yet in a LateLabels


def names():
    return FLOWERS, NAMES


def widths():
    return FLOWERS[:, :3], FLOWERS[:, 3]


def petals():
    return FLOWERS[:, :3], FLOWERS[:, 2:]


def tags():
    return FLOWERS, np.column_stack([SPECIES == 0, FLOWERS[:, 2] > 4.9]).astype(int)


def frame():
    pd = pytest.importorskip("pandas")
    columns = {
        "petal": np.where(ORDER % 11, FLOWERS[:, 2], np.nan),
        "bed": np.array(["north", "south", "east", "west"])[SPECIES + ORDER % 2],
        "picked": pd.Timestamp("2024-05-01") + pd.to_timedelta(ORDER * 7, unit="h"),
        "note": [
            f"a sepal of {a:.0f} cm by {b:.0f} cm, row {i}" for i, (a, b, *_) in enumerate(FLOWERS)
        ],
    }
    return pd.DataFrame(columns), NAMES


def frame_without_text():
    return frame()[0].drop(columns="note"), NAMES


def frame_of_widths():
    return frame()[0], FLOWERS[:, 3]


def hourly():
    hours = np.datetime64("2024-05-01T00:00:00") + np.timedelta64(1, "h") * np.arange(len(ORDER))
    return frame_without_text()[0].assign(picked=hours), SPECIES == 2


def flat_digits():
    return load_digits(n_class=3, return_X_y=True)


def digits():
    """Cropped, so that they give few features and the files stay small."""
    X, y = flat_digits()
    return X.reshape(-1, 8, 8)[:, 1:7, 2:7].astype(np.uint8), y


def sales():
    pd = pytest.importorskip("pandas")
    days = pd.date_range("2024-01-01", periods=160, tz="Europe/Paris").repeat(3)
    shops, sizes = np.tile(["kiosk", "mall", "market"], 160), np.tile([10, 500, 80], 160)
    X = pd.DataFrame({"day": days, "shop": shops, "bed": np.resize(NAMES, len(days))})
    return X, sizes * (5 + 4 * (days.day_of_week == 5) + np.resize(FLOWERS[:, 1], len(days)))


def streamed(model, X, y):
    """The last call leaves rows in the queue."""
    return model.partial_fit(X[:440], y[:440]).partial_fit(X[440:443], y[440:443])


def fitted(model, X, y):
    return model.fit(X, y)


def in_the_start(model, X, y):
    return model.partial_fit(X[:60], y[:60])


def past_the_start(model, X, y):
    return model.partial_fit(X, y)


def snapshot(model, X, y):
    return streamed(model, X, y).snapshot()


def snapshot_without_rows(model, X, y):
    return streamed(model, X, y).snapshot(keep_rows=False)


def labelled_late(model, X, y):
    """With a default, only the positives are reported."""
    model.partial_fit(X[:340], y[:340])
    for ids in np.split(np.arange(340, PENDING.start), [20, 40, 60, 80, 87]):
        known = ids if model.default is None else ids[y[ids]]
        model.observe(X[ids[0] : ids[-1] + 1], ids).label(known, y[known])
    return model.observe(X[PENDING.start : PENDING.stop], PENDING)


class Case(NamedTuple):
    make: Callable
    stream: Callable = names
    train: Callable = streamed
    asked: slice = slice(30)  # the rows whose answers are recorded
    later: slice = slice(None, None, -1)  # the rows with which it goes on learning

    def outputs(self, model):
        X = self.stream()[0][self.asked]
        if hasattr(model, "predict_interval"):
            return np.column_stack(
                [model.predict(X), model.predict_interval(X).reshape(len(X), -1)]
            )
        return model.predict_proba(X) if hasattr(model, "predict_proba") else model.transform(X)


SMALL = {"chunk_size": 20, "pool_size": 40}
DEEP = SMALL | {"hidden_layer_sizes": (12, 6)}
PAPER = SMALL | {"hidden_layer_sizes": 12, "n_steps": 30}
GROWTH = {"increment_init": 2, "increment_step": 2}


def radae():
    return sk.RADAEClassifier(12, **SMALL, max_categories=200)


def regressor():
    return sk.RADAERegressor(12, **SMALL, max_categories=200)


def adaptive_dbn():
    return sk.AdaptiveDBNClassifier(8, chunk_size=20)


def forecaster():
    return Forecaster(regressor(), by="shop", time="day", horizon="7D")


def with_default():
    return LateLabels(radae(), time="picked", timeout="24h", default=False)


CASES = {}  # by format
CASES[1] = {
    "sdae": Case(lambda: sk.SDAEClassifier(**DEEP)),
    "midae": Case(lambda: sk.MIDAEClassifier(**DEEP, **GROWTH)),
    "radae": Case(lambda: sk.RADAEClassifier(**DEEP)),
    "radae_paper": Case(
        lambda: sk.RADAEClassifier.from_paper(**PAPER, loss="binary", warm_up=(2, 8))
    ),
    "adaptive_dbn": Case(adaptive_dbn),
    "adaptive_dbn_single": Case(lambda: sk.AdaptiveDBNClassifier(32, memory="single", n_epochs=30)),
    "dbn_classifier": Case(lambda: sk.DBNClassifier((8,)), train=fitted),
    "belief_network": Case(lambda: sk.DeepBeliefNetwork((8, 4))),
}
CASES[2] = CASES[1] | {
    "radae_frame": Case(radae, frame),
    "adaptive_dbn_frame": Case(adaptive_dbn, frame_without_text),
    "regressor": Case(regressor, widths),
    "regressor_frame": Case(regressor, frame_of_widths),
}
CASES[3] = CASES[2] | {
    "sdae_paper": Case(lambda: sk.SDAEClassifier.from_paper(**PAPER)),
    "midae_paper": Case(lambda: sk.MIDAEClassifier.from_paper(**PAPER, **GROWTH)),
    "adaptive_dbn_paper": Case(  # the paper's tiny first weights would need far more rows
        lambda: sk.AdaptiveDBNClassifier.from_paper(
            hidden_layer_sizes=32, chunk_size=200, init_scale=0.3
        ),
        flat_digits,
    ),
    "several_numbers": Case(regressor, petals),
    "several_labels": Case(radae, tags),
    "snapshot": Case(radae, frame, snapshot),
    "snapshot_without_rows": Case(radae, frame, snapshot_without_rows),
    "snapshot_regressor": Case(regressor, widths, snapshot),
    "snapshot_adaptive_dbn": Case(adaptive_dbn, names, snapshot_without_rows),
    "images_in_start": Case(radae, digits, in_the_start, later=slice(60, 260)),
    "images_adaptive_dbn": Case(
        lambda: adaptive_dbn().set_params(n_components=2), digits, past_the_start, later=slice(40)
    ),
    "convolutional": Case(
        lambda: sk.ConvolutionalAutoencoder(4, max_iter=20), digits, in_the_start
    ),
    "late_labels": Case(with_default, hourly, labelled_late),
    "late_targets": Case(lambda: LateLabels(regressor()), widths, labelled_late),
    "forecaster": Case(forecaster, sales, asked=slice(443, 464), later=slice(443, None)),
}


@cache
def trained(name):
    case = CASES[FORMAT][name]
    model = case.make()
    getattr(model, "estimator", model).set_params(random_state=0)
    return case.train(model, *case.stream())


def save_current_format():
    folder = SAVED / f"format_{FORMAT}"
    folder.mkdir()
    for name, case in CASES[FORMAT].items():
        saved = gzip.compress(pickle.dumps(trained(name), protocol=4), mtime=0)
        (folder / f"{name}.pickle.gz").write_bytes(saved)
        np.save(folder / f"{name}.npy", case.outputs(trained(name)))


if __name__ == "__main__":
    save_current_format()
