"""What the Adaptive DBN is for: new classes, changed classes, and no old rows."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import load_digits, make_blobs
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split
from sklearn.multioutput import MultiOutputClassifier
from sklearn.neighbors import KNeighborsClassifier

from skdeepstream import AdaptiveDBNClassifier
from skdeepstream._belief.mixture import NOISE
from skdeepstream._belief.steps import Recoding, encode
from skdeepstream._kernels import NumpyBackend

X, X_TEST, Y, Y_TEST = train_test_split(*load_digits(return_X_y=True), random_state=0)


def small(**parameters):
    values = {"n_components": 6, "component_rank": 6, "n_bins": 2, "random_state": 0}
    return AdaptiveDBNClassifier(**{"hidden_layer_sizes": 16} | values | parameters)


def one_class_at_a_time(model, rows=X, labels=Y, order=range(10)):
    for label in order:
        members = labels == label
        model.set_params(chunk_size=members.sum()).partial_fit(rows[members], labels[members])
    return model


def blobs(n_rows, seed=0):
    centres = 6 * np.eye(4)
    return make_blobs(n_rows, centers=centres, random_state=seed)


def arrays_in(state):
    if isinstance(state, np.ndarray):
        yield state
    elif isinstance(state, dict | list | tuple):
        for item in state.values() if isinstance(state, dict) else state:
            yield from arrays_in(item)


@pytest.fixture(scope="module")
def model():
    return one_class_at_a_time(AdaptiveDBNClassifier(random_state=0))


def test_classes_that_never_return_are_remembered(model):
    assert model.score(X_TEST, Y_TEST) > 0.96
    assert model.components_.shape == (10 * model.hidden_layer_sizes_[0], 64)


def test_class_order_and_units_hardly_matter():
    scale = np.geomspace(1e-6, 1e6, 64)
    model = one_class_at_a_time(small(), X * scale - 1e3, order=[8, 6, 4, 9, 0, 3, 1, 7, 2, 5])
    assert model.score(X_TEST * scale - 1e3, Y_TEST) > 0.95


@pytest.mark.parametrize(
    ("parameters", "floor"),
    [
        ({"hidden_layer_sizes": (32, 24, 16)}, 0.94),
        ({"n_components": 0, "n_epochs": 30}, 0.9),
        ({"mixture_weight": 1}, 0.94),
        ({"replay_ratio": 1, "gibbs_steps": 2}, 0.94),
    ],
    ids=str,
)
def test_variants_of_the_default_memory(parameters, floor):
    assert small(chunk_size=500, max_iter=1, **parameters).fit(X, Y).score(X_TEST, Y_TEST) > floor


def test_samples_are_of_the_class_asked_for(model):
    wanted = np.random.default_rng(0).integers(10, size=300)
    before = pickle.dumps(model)
    rows, labels = model.sample(300, wanted, random_state=0)
    assert_array_equal(labels, wanted)
    assert KNeighborsClassifier().fit(X, Y).score(rows, labels) > 0.95
    assert 0 <= rows.min() < 12 < rows.max() <= 16
    assert set(model.sample(300, random_state=0)[1]) == set(range(10))
    assert pickle.dumps(model) == before


@pytest.mark.parametrize("memory", ["per-class", "single"])
def test_samples_are_in_the_users_labels_and_units(memory):
    rows, numbers = blobs(600)
    names = np.array(["d", "b", "c", "a"])
    model = small(memory=memory, n_epochs=30).partial_fit(rows * 100 + 1e9, names[numbers], ["z"])
    samples, labels = model.sample(60, ["b", "d", "d"] * 20, random_state=0)
    assert labels.tolist() == ["b", "d", "d"] * 20
    assert ((samples - 1e9).argmax(axis=1) == [1, 0, 0] * 20).mean() > 0.9
    for unknown in ("z", "y", 1):
        with pytest.raises(ValueError, match=f"No row of class {unknown!r}"):
            model.sample(1, unknown)
    with pytest.raises(ValueError, match="2 labels, but n_samples is 3"):
        model.sample(3, ["a", "b"])


@pytest.mark.parametrize("memory", ["per-class", "single"])
def test_no_row_outlives_its_chunk_and_the_size_is_flat(memory):
    rows = np.random.default_rng(0).random((4000, 12), np.float32)
    labels = np.arange(4000) % 2
    model = small(memory=memory, n_bins=1, chunk_size=200, max_history=3, n_solver_iter=3)

    def rows_held():
        held = [a.reshape(-1, 12) for a in arrays_in(model.__getstate__()) if a.shape[-1] == 12]
        return len({tuple(row) for row in np.vstack(held)} & {tuple(row) for row in rows.tolist()})

    def size():
        """Without the loop's records of misses, hashes and scores, which are still filling."""
        filling = dict.fromkeys(["monitor", "gate", "novelty_detector"])
        return len(pickle.dumps(model.__getstate__()["_model"] | filling))

    model.partial_fit(rows[:1000], labels[:1000])
    early = size()
    model.partial_fit(rows[1000:1030], labels[1000:1030])
    assert rows_held() == 30
    model.partial_fit(rows[1030:], labels[1030:])
    assert rows_held() == 0
    assert size() == pytest.approx(early, rel=0.02)


def test_a_new_class_is_predicted_before_its_chunk_is_full():
    rows, labels = blobs(1000)
    model = small().partial_fit(rows[labels < 3], labels[labels < 3])
    for row in rows[labels == 3][:40]:
        model.partial_fit(row[None], [3])
    assert model.score(*blobs(200, seed=1)) > 0.95


def test_small_calls_learn_as_well_as_large_ones():
    model = small(chunk_size=200)
    for start in range(0, len(Y), 10):
        model.partial_fit(X[start : start + 10], Y[start : start + 10])
    assert model.score(X_TEST, Y_TEST) > 0.95
    assert model.history_["n_samples_seen"].tolist() == list(range(200, len(Y), 200))
    assert model.history_["error"][0] > 0.15 > model.history_["error"][-1]


def test_switched_labels_are_followed_within_a_chunk():
    rows, labels = blobs(2800)
    model = small(chunk_size=400).partial_fit(rows[:2000], labels[:2000])
    assert not model.drift_detected_
    model.partial_fit(rows[2000:2400], (labels[2000:2400] + 1) % 4)
    assert model.drift_detected_
    assert model.history_["drift"].tolist() == [False] * 5 + [True]
    assert model.score(rows[2400:], (labels[2400:] + 1) % 4) > 0.98


def test_a_class_that_moves_gives_up_its_old_place():
    rng = np.random.default_rng(0)
    model, labels = small(n_bins="auto", chunk_size=200, horizon=500), np.arange(200) % 2
    for shift in np.r_[np.linspace(0, 4, 30), [4] * 10]:
        rows = rng.normal(size=(200, 2))
        rows[:, 0] += shift + 4 * labels  # class 0 ends where class 1 began
        model.partial_fit(rows, labels)
    assert model.history_["error"][-5:].mean() < 0.07  # the best possible is 0.023


@pytest.mark.parametrize("n_bins", [1, "auto"])
def test_old_classes_survive_a_range_that_moves_and_a_column_that_wakes(n_bins):
    rng = np.random.default_rng(0)
    labels = np.repeat(np.arange(4), 300)
    rows = rng.normal(size=(1200, 3))
    rows[:, 0] += np.array([0, 8, 40, 40])[labels]
    rows[:, 1] = np.where(labels == 3, rows[:, 1] - 9, 5.0)
    model = one_class_at_a_time(small(n_bins=n_bins), rows[::2], labels[::2], range(4))
    assert model.score(rows[1::2], labels[1::2]) > 0.97
    samples, _ = model.sample(200, y=1, random_state=0)
    assert_allclose(np.median(samples, axis=0), [8, 5, 0], atol=1)


def test_probabilities_are_calibrated_where_classes_overlap():
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=8000)
    rows = rng.normal(size=(8000, 3))
    rows[:, 0] += 2 * labels - 1
    model = AdaptiveDBNClassifier(random_state=0).partial_fit(rows[:6000], labels[:6000])
    best = log_loss(labels[6000:], 1 / (1 + np.exp(-2 * rows[6000:, 0])))
    assert log_loss(labels[6000:], model.predict_proba(rows[6000:])) < best + 0.08


def test_odd_rows_have_large_reconstruction_errors(model):
    scrambled = np.random.default_rng(0).permuted(X_TEST, axis=1)
    assert model.reconstruction_error(scrambled).min() > model.reconstruction_error(X_TEST).mean()


@pytest.mark.parametrize("memory", ["per-class", "single"])
def test_an_interrupted_chunk_changes_nothing(memory, monkeypatch):
    model = small(memory=memory, chunk_size=300).partial_fit(X[:450], Y[:450])
    before, step, countdown = pickle.dumps(model), NumpyBackend.enhance_biases, iter(range(20))

    def failing_step(*arguments):
        if next(countdown, None) is None:
            raise KeyboardInterrupt
        step(*arguments)

    monkeypatch.setattr(NumpyBackend, "enhance_biases", failing_step)
    with pytest.raises(KeyboardInterrupt):
        model.partial_fit(3 * X[450:600], Y[450:600])
    assert pickle.dumps(model) == before


@pytest.mark.parametrize("widths", [(48,), (48, 32)])
def test_the_single_memory_remembers_only_through_its_samples(widths):
    known = np.isin(Y_TEST, [8, 6, 4])

    def accuracy_on_old_digits(ratio):
        model = small(memory="single", hidden_layer_sizes=widths, n_epochs=30, replay_ratio=ratio)
        for digits in ([8, 6, 4], [0], [1]):
            members = np.isin(Y, digits)
            model.set_params(chunk_size=members.sum()).partial_fit(X[members], Y[members])
        assert model.score(X_TEST[Y_TEST == 1], Y_TEST[Y_TEST == 1]) > 0.85
        return model.score(X_TEST[known], Y_TEST[known])

    assert accuracy_on_old_digits(0) == 0
    assert accuracy_on_old_digits(4) > 0.8


@pytest.mark.parametrize("form", [np.array, np.ndarray.tolist, pd.DataFrame, sparse.csr_array])
def test_several_labels_are_refused_and_the_cure_works(form):
    rows, labels = blobs(200)
    several = np.column_stack([labels % 2, labels // 2])
    with pytest.raises(ValueError, match=r"2 labels a row.*RADAEClassifier.*MultiOutputClassifier"):
        small().partial_fit(rows, form(several))
    assert MultiOutputClassifier(small()).fit(rows, several).score(rows, several) > 0.95


def test_from_paper_is_an_ordinary_estimator_with_the_papers_values():
    values = AdaptiveDBNClassifier.from_paper(gibbs_steps=3).get_params()
    assert values["hidden_layer_sizes"] == (600, 500, 400)
    assert (values["memory"], values["n_components"], values["gibbs_steps"]) == ("single", 0, 3)
    assert (values["solver"], values["n_solver_iter"]) == ("irprop-", 50)
    model = AdaptiveDBNClassifier(**values | {"hidden_layer_sizes": 32, "random_state": 0})
    model.set_params(init_scale=0.1, learning_rate_init=0.1)  # the table is small
    first, held_out = np.isin(Y, [8, 6, 4]), np.isin(Y_TEST, [8, 6, 4])
    assert model.fit(X[first], Y[first]).score(X_TEST[held_out], Y_TEST[held_out]) > 0.9


@pytest.mark.parametrize("widths", [(8,), (8, 5)])
def test_stacked_classes_have_the_errors_of_each_one_alone(widths):
    rng = np.random.default_rng(0)
    labels = np.r_[np.arange(34), rng.integers(3, size=266)]
    rows = rng.exponential(size=(300, 12)) * (rng.random((300, 12)) < 0.2)
    model = small(hidden_layer_sizes=widths, n_components=3, component_rank=2, chunk_size=300)
    model.partial_fit(rows, labels, classes=[-1]).partial_fit(3 * rows, 1 + labels % 2)
    student, expected = model._model.learner.student, []
    knots = student.coder.knots
    with np.errstate(all="ignore"):
        codes = encode(np, rows, knots)
        for each in filter(None, student.memory.models):
            network, mixture = each.network, each.network.mixture
            own = knots if each.old_knots is None else each.old_knots
            image = Recoding(np, own, knots).points(network.down(network.up(encode(np, rows, own))))
            spread = (
                mixture.principal_axes.swapaxes(1, 2) * mixture.variances[:, None]
            ) @ mixture.principal_axes
            gaps = codes - mixture.means[:, None]
            distances = (gaps @ np.linalg.inv(np.eye(24) + spread / NOISE) * gaps).sum(axis=2)
            expected.append(0.9 * distances.min(axis=0) + 0.1 * ((image - codes) ** 2).sum(axis=1))
        together = student.memory._stacks.errors(rows, 0.9)[0]
        singly = [student.memory._stacks.errors(row[None], 0.9)[0, 0] for row in rows[:20]]
    assert len(student.memory._stacks.stacks) == 3  # 32 at most, and those with old knots apart
    assert_allclose(together, np.transpose(expected), atol=2e-3)
    assert_allclose(singly, together[:20], atol=1e-4)
