"""Models saved by every released format still open, predict as they did, and go on learning.

When a new format is released, ``python tests/state/test_saved_models.py`` adds a folder for it.
The older folders are never written again.
"""

import gzip
import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_iris

import skdeepstream as sk
from skdeepstream._dae.policies.reinforced import ReinforcedPolicy
from skdeepstream._state.formats import FORMAT

SAVED = Path(__file__).parents[1] / "saved"
AUTOENCODER = {"hidden_layer_sizes": (12, 6), "chunk_size": 20, "pool_size": 40}
FIRST_MODELS = {
    "sdae": lambda: sk.SDAEClassifier(**AUTOENCODER),
    "midae": lambda: sk.MIDAEClassifier(**AUTOENCODER, increment_init=2, increment_step=2),
    "radae": lambda: sk.RADAEClassifier(**AUTOENCODER),
    "radae_paper": lambda: sk.RADAEClassifier.from_paper(
        **AUTOENCODER | {"hidden_layer_sizes": 12}, warm_up=(2, 8), n_steps=30
    ),
    "adaptive_dbn": lambda: sk.AdaptiveDBNClassifier(8, chunk_size=20),
    "adaptive_dbn_single": lambda: sk.AdaptiveDBNClassifier(32, memory="single", n_epochs=30),
    "dbn_classifier": lambda: sk.DBNClassifier((8,)),
    "belief_network": lambda: sk.DeepBeliefNetwork((8, 4)),
}
MODELS = FIRST_MODELS | {
    "radae_frame": lambda: sk.RADAEClassifier(12, chunk_size=20, pool_size=40),
    "adaptive_dbn_frame": lambda: sk.AdaptiveDBNClassifier(8, chunk_size=20),
    "regressor": lambda: sk.RADAERegressor(12, chunk_size=20, pool_size=40),
    "regressor_frame": lambda: sk.RADAERegressor(12, chunk_size=20, pool_size=40),
}


def stream(name):
    """Iris, with no random numbers: those may change with NumPy, and the saved outputs may not."""
    X, species = load_iris(return_X_y=True)
    order = np.arange(450) * 67 % 150
    X, species = X[order], species[order]
    y = np.array(["setosa", "versicolor", "virginica"])[species]
    if name.startswith("regressor"):
        X, y = X[:, :3], X[:, 3]
    if not name.endswith("frame"):
        return X, y
    pd = pytest.importorskip("pandas")
    frame = pd.DataFrame(
        {
            "petal": np.where(order % 11, X[:, 2], np.nan),
            "bed": np.array(["north", "south", "east", "west"])[species + order % 2],
            "picked": pd.Timestamp("2024-05-01") + pd.to_timedelta(order * 7, unit="h"),
        }
    )
    if not name.startswith("adaptive_dbn"):  # which takes no text
        frame["note"] = [
            f"a sepal of {a:.0f} cm by {b:.0f} cm, row {i}" for i, (a, b, *_) in enumerate(X)
        ]
    return frame, y


def outputs(model, X):
    if hasattr(model, "predict_interval"):
        return np.column_stack([model.predict(X), model.predict_interval(X)])
    return model.predict_proba(X) if hasattr(model, "predict_proba") else model.transform(X)


def trained(name):
    X, y = stream(name)
    model = MODELS[name]().set_params(random_state=0)
    if not hasattr(model, "partial_fit"):
        return model.fit(X, y)
    # The last call leaves rows in waiting.
    return model.partial_fit(X[:440], y[:440]).partial_fit(X[440:443], y[440:443])


def save_current_format():
    folder = SAVED / f"format_{FORMAT}"
    folder.mkdir(parents=True)
    for name in MODELS:
        model, (X, _) = trained(name), stream(name)
        (folder / f"{name}.pickle.gz").write_bytes(gzip.compress(pickle.dumps(model, protocol=4)))
        np.save(folder / f"{name}.npy", outputs(model, X[:30]))


@pytest.mark.parametrize("number", [1, 2])
def test_each_released_format_has_a_saved_model_of_each_kind(number):
    saved = {path.stem for path in (SAVED / f"format_{number}").glob("*.npy")}
    assert saved == set(FIRST_MODELS if number == 1 else MODELS)


each_saved_model = pytest.mark.parametrize(
    "expected", sorted(SAVED.glob("*/*.npy")), ids=lambda path: f"{path.parent.name}-{path.stem}"
)


def opened(expected):
    return pickle.loads(gzip.decompress(expected.with_suffix(".pickle.gz").read_bytes()))


@each_saved_model
def test_a_saved_model_opens_and_goes_on(expected):
    model = opened(expected)
    X, y = stream(expected.stem)
    before, recorded = outputs(model, X[:30]), np.load(expected)
    if hasattr(model, "predict_interval"):
        # The intervals of format 2 are converted by a fit, and now stop at 0 as the targets do.
        assert_allclose(before[:, 0], recorded[:, 0], atol=1e-4)
        ends = np.maximum(recorded[:, 1:], 0)
        assert np.abs(before[:, 1:] - ends).mean() < 0.1 * np.diff(ends).mean()
    else:
        assert_allclose(before, recorded, atol=1e-4)
    getattr(model, "partial_fit", model.fit)(X[::-1], y[::-1])
    assert not np.array_equal(outputs(model, X[:30]), before)
    if hasattr(model, "score"):
        assert model.score(X, y) > 0.8


def shape_of(state):
    """The kinds of a saved state's parts, and the names of their attributes."""
    if type(state) in (list, tuple):
        return set().union(*map(shape_of, state))
    if type(state) is not dict:
        return set()
    own = {(state["__kind__"], name) for name in state} if "__kind__" in state else set()
    return own.union(*map(shape_of, state.values()))


@each_saved_model
def test_an_opened_model_has_the_parameters_and_parts_of_a_new_one(expected):
    old, new = opened(expected), trained(expected.stem).__getstate__()
    assert old.__getstate__().keys() == new.keys()
    old_shape, new_shape = shape_of(old.__getstate__()), shape_of(new)
    shared = {kind for kind, _ in old_shape} & {kind for kind, _ in new_shape}
    assert {pair for pair in old_shape ^ new_shape if pair[0] in shared} == set()


@pytest.mark.parametrize("kind", [None, "reinforced_policy"])
def test_a_part_that_would_be_saved_as_its_parent_is_refused(kind):
    with pytest.raises(TypeError, match="Mine needs a kind of its own"):

        class Mine(ReinforcedPolicy, kind=kind):
            pass


if __name__ == "__main__":
    save_current_format()
