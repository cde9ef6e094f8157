"""DeepBeliefNetwork, DBNClassifier, and the coding of columns that they share."""

import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import load_digits, load_wine
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import r2_score
from sklearn.model_selection import train_test_split

from skdeepstream import DBNClassifier, DeepBeliefNetwork
from skdeepstream._belief.coder import Coder
from skdeepstream._belief.mixture import Mixture
from skdeepstream._belief.steps import Recoding, decode, encode
from skdeepstream._kernels import get_backend
from skdeepstream._state.parts import new_generator

BACKEND = get_backend("cpu")
X, X_TEST, Y, Y_TEST = train_test_split(*load_digits(return_X_y=True), random_state=0)
SMALL = {"n_bins": 1, "n_components": 16, "component_rank": 8, "random_state": 0}


@pytest.fixture(scope="module")
def network():
    return DeepBeliefNetwork((64, 48), max_iter=30, **SMALL).fit(X)


def explained(network, rows):
    rebuilt = network.inverse_transform(network.transform(rows))
    return r2_score(rows, rebuilt, multioutput="variance_weighted")


def coder_after(chunks, n_steps, labels=None, horizon=500):
    coder, rng = Coder(BACKEND, chunks[0].shape[1], n_steps, 64 * n_steps), new_generator(0)
    with BACKEND.scope():
        for i, chunk in enumerate(chunks):
            numbers = None if labels is None else np.full(len(chunk), labels[i])
            coder, _ = coder.observed(chunk, numbers, horizon, rng).refitted()
    return coder


def test_soft_steps_by_hand():
    knots = np.array([[0.0], [1.0], [5.0]])
    codes = encode(np, np.array([[-1.0], [0.5], [2.0], [9.0]]), knots)
    assert_array_equal(codes, [[0, 0], [0.5, 0], [1, 0.25], [1, 1]])
    assert_array_equal(decode(np, codes, knots), [[0], [0.5], [2], [5]])


@pytest.mark.parametrize("n_steps", [1, 4])
def test_recoding_is_exact_at_the_old_knots(n_steps):
    rng = np.random.default_rng(0)
    old, new = np.sort(rng.normal(size=(2, n_steps + 1, 3)), axis=1)
    moved = Recoding(np, old, new).points(encode(np, old, old))
    assert_allclose(moved, encode(np, old, new), atol=1e-6)


def test_knots_are_the_quantiles():
    values = np.random.default_rng(0).lognormal(size=(4000, 2))
    knots = coder_after(np.split(values, 8), 4).knots
    assert_allclose((values[:, None] <= knots).mean(axis=0).T, [np.linspace(0, 1, 5)] * 2, atol=0.1)


@pytest.mark.parametrize("n_steps", [1, 8])
@pytest.mark.parametrize("start", ["constant", "missing", "elsewhere", "wild"])
def test_codes_follow_a_column(start, n_steps):
    rng = np.random.default_rng(0)
    first = {
        "constant": np.full((200, 1), 7.0),
        "missing": np.full((200, 1), np.nan),
        "elsewhere": rng.normal(size=(200, 1)),
        "wild": np.array([[1e308], [-1e308], [1.7e9]]),
    }[start]
    later = 1.7e9 + rng.normal(size=(8000, 1))  # float32 could not tell these apart
    coder = coder_after([first, *np.split(later, 40)], n_steps)
    codes = coder.encode(later)
    assert codes.std(axis=0).mean() > 0.05
    assert r2_score(later - 1.7e9, coder.decode(codes) - 1.7e9) > 0.9


def test_the_range_of_an_absent_class_is_kept():
    rng = np.random.default_rng(0)
    old, new = rng.random((200, 1)), 5 + rng.random((8000, 1))
    coder = coder_after([old, *np.split(new, 20)], 8, labels=[0] + [1] * 20)
    assert_allclose(coder.decode(coder.encode(old)), old, atol=0.05)


def test_one_gaussian_finds_the_principal_axes():
    rng = np.random.default_rng(0)
    rows = (0.5 + rng.normal(size=(6000, 3)) @ rng.normal(0, 0.06, (3, 30))).astype(np.float32)
    settings = DeepBeliefNetwork(n_components=1)._settings(1)
    mixture = Mixture(BACKEND, 30, 3, new_generator(0))
    for chunk in np.split(rows, 12):
        mixture = mixture.learned(chunk, np.ones(500), 500, settings)
    covariance = (mixture.principal_axes[0].T * mixture.variances[0]) @ mixture.principal_axes[0]
    assert_allclose(mixture.means[0], rows.mean(axis=0), atol=0.01)
    assert_allclose(covariance, np.cov(rows.T), atol=0.002)
    assert_allclose(np.cov(mixture.sample(9000, new_generator(0)).T), covariance, atol=0.004)


def test_features_reconstruct_and_classify(network):
    assert explained(network, X_TEST) > 0.7
    probe = LogisticRegression(max_iter=500).fit(network.transform(X), Y)
    assert probe.score(network.transform(X_TEST), Y_TEST) > 0.92
    assert network.components_.shape == (64, 64)
    assert network.get_feature_names_out()[[0, -1]].tolist() == [
        "deepbeliefnetwork0",
        "deepbeliefnetwork47",
    ]


def test_both_precisions_give_the_same_features(network):
    single, double = network.transform(X.astype(np.float32)), network.transform(X)
    assert (single.dtype, double.dtype) == (np.float32, np.float64)
    assert_allclose(single, double, atol=1e-5)


def test_a_table_in_its_own_units_is_reconstructed_and_generated():
    wine, _ = load_wine(return_X_y=True)
    network = DeepBeliefNetwork(64, random_state=0).fit(wine)
    assert r2_score(wine, network.inverse_transform(network.transform(wine))) > 0.8
    samples = network.sample(2000, random_state=0)
    assert (abs(samples.mean(axis=0) - wine.mean(axis=0)) < 0.25 * wine.std(axis=0)).all()
    assert_allclose(np.corrcoef(samples.T), np.corrcoef(wine.T), atol=0.3)


def test_samples_cover_every_digit_and_leave_the_model_alone(network):
    before = pickle.dumps(network)
    samples = network.sample(1500, random_state=0)
    judge = LogisticRegression(max_iter=500).fit(X / 16, Y)
    assert (
        np.bincount(judge.predict(samples / 16), minlength=10).min() > 60
    )  # an equal share is 150
    assert_array_equal(samples, network.sample(1500, random_state=0))
    assert not np.array_equal(samples, network.sample(1500, random_state=1))
    assert pickle.dumps(network) == before


def test_belief_regeneration_needs_enough_samples(network):
    before = pickle.dumps(network)
    rich, poor = network.regenerate(1500), network.regenerate(10)
    assert explained(rich, X_TEST) > 0.55 > 0.3 > explained(poor, X_TEST)
    assert abs(np.corrcoef(rich.components_.ravel(), network.components_.ravel())[0, 1]) < 0.3
    assert pickle.dumps(network) == before
    assert rich.partial_fit(X[:60]).get_params() == network.get_params()


def test_binary_samples_keep_their_variance_through_a_chain():
    """Probabilities in place of states once shrank each generation, until all rows were equal."""
    pixels = (X > 8).astype(np.float32)
    network = DeepBeliefNetwork.from_paper(hidden_layer_sizes=(32, 24), max_iter=5, random_state=0)
    network.set_params(learning_rate="annealed", learning_rate_init=0.5, init_scale=0.1).fit(pixels)
    for generation in range(4):
        network = network.regenerate(1000, generation)
    samples = network.sample(1000, random_state=0)
    assert set(samples.ravel()) == {0, 1}
    assert samples.var(axis=0).sum() == pytest.approx(pixels.var(axis=0).sum(), rel=0.2)


def test_single_rows_teach_the_weights():
    network = DeepBeliefNetwork(32, batch_size=10, **SMALL)
    for row in X:
        network.partial_fit(row[None])
    assert explained(network, X_TEST) > 0.4


def test_a_sparse_table_is_never_dense_whole():
    table = sparse.random(8000, 2000, density=0.002, format="csr", random_state=0)
    parameters = {"hidden_layer_sizes": 4, "max_iter": 1, "n_components": 0, "random_state": 0}
    tracemalloc.start()
    network = DeepBeliefNetwork(**parameters).fit(table)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8000 * 2000 * 4
    dense = DeepBeliefNetwork(**parameters).fit(table.toarray())
    assert_array_equal(network.components_, dense.components_)


@pytest.mark.parametrize("rate", [1e3, 1e300])
@pytest.mark.parametrize("schedule", ["annealed", "adaptive"])
def test_an_absurd_rate_gives_no_nan(rate, schedule):
    model = DBNClassifier((8, 8), n_epochs=3, max_iter=3, **SMALL)
    model.set_params(learning_rate_init=rate, learning_rate=schedule).fit(X[:200], Y[:200])
    assert np.isfinite(model.components_).all()
    assert np.isfinite(model.sample(5)[0]).all()
    assert_allclose(model.predict_proba(X_TEST).sum(axis=1), 1, rtol=1e-5)


def test_refusals_name_the_cause(network):
    with pytest.raises(ValueError, match="top layer has 48 units"):
        network.inverse_transform(X)
    with pytest.raises(ValueError, match=r"'n_samples'.*at least 1"):
        network.sample(0)
    with pytest.raises(NotFittedError):
        DeepBeliefNetwork().regenerate()
    with pytest.raises(ValueError, match="must be a fitted DeepBeliefNetwork"):
        DBNClassifier().fit(X, Y, network=LogisticRegression())
    with pytest.raises(ValueError, match="expecting 64 features"):
        DBNClassifier().fit(X[:, :5], Y, network=network)


@pytest.mark.parametrize(
    "parameters",
    [{}, {"solver": "irprop+"}, {"loss": "squared_error"}, {"fine_tune": False}],
    ids=str,
)
def test_classifier_learns_from_a_given_network(network, parameters):
    before = pickle.dumps(network)
    model = DBNClassifier(**parameters).fit(X, Y, network=network)
    assert model.score(X_TEST, Y_TEST) > 0.92
    assert model.hidden_layer_sizes_ == (64, 48)
    assert pickle.dumps(network) == before


def test_classifier_regeneration_keeps_the_labels():
    names = np.array(list("jihgfedcba"))
    model = DBNClassifier(64, n_epochs=20, **SMALL).fit(X, names[Y])
    rows, labels = model.sample(200, random_state=0)
    assert (model.predict(rows) == labels).mean() > 0.98
    successor = model.regenerate(2000)
    assert model.score(X_TEST, names[Y_TEST]) > 0.95
    assert successor.score(X_TEST, names[Y_TEST]) > 0.9


def test_the_papers_classifier_learns():
    model = DBNClassifier.from_paper(hidden_layer_sizes=(48,), random_state=0)
    model.set_params(init_scale=0.1, learning_rate_init=0.1)  # the table is small
    assert model.fit(X, Y).score(X_TEST, Y_TEST) > 0.8
