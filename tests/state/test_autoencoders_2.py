"""Autoencoders of format 2, and their snapshots, against what release 0.2.0 said of real flights.

Release 0.2.0 made ``saved/format_2/flights`` by running this file as a script. For each case it
pickled a model and its two snapshots, and recorded their answers, and the model's losses as it
learned on. Those files are never written again.
"""

import gzip
import pickle
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.feature_extraction.text import HashingVectorizer

import skdeepstream as sk

pd = pytest.importorskip("pandas")

TESTS = Path(__file__).parents[1]
SAVED = TESTS / "saved" / "format_2" / "flights"
CALLS = [*range(0, 701, 100), 730, 731, 737]  # the last two leave rows in waiting
N_LEARNED = CALLS[-1]
HELD_OUT = slice(N_LEARNED, N_LEARNED + 300)
SMALL = {"pool_size": 150, "chunk_size": 100, "readout_window": 64, "random_state": 0}
PAPER = {"pool_size": 150, "chunk_size": 50, "batch_size": 10, "random_state": 0}
CASES = {
    "frame": lambda: sk.RADAEClassifier((8, 6), **SMALL),
    "words": lambda: sk.MIDAEClassifier(8, solver="adam", class_weight="balanced", **SMALL),
    "rare_class": lambda: sk.SDAEClassifier(8, scaling="running", **SMALL),
    "regressor": lambda: sk.RADAERegressor(8, **SMALL),
    "paper_radae": lambda: sk.RADAEClassifier.from_paper(
        hidden_layer_sizes=8, warm_up=(2, 8), **PAPER
    ),
    "paper_midae": lambda: sk.MIDAEClassifier.from_paper(
        hidden_layer_sizes=(8, 6), increment_init=2, increment_step=2, **PAPER
    ),
    "unlabelled": lambda: sk.RADAERegressor(8, **SMALL),
}
LABELLED = [case for case in CASES if case != "unlabelled"]
FORMS = ("model", "snapshot", "snapshot_without_rows")
each_form = pytest.mark.parametrize("form", FORMS)


@cache
def stream(case):
    X = pd.read_csv(TESTS / "streams" / "flights.csv.gz", parse_dates=["departure"], nrows=2000)
    late, places = X.pop("y").to_numpy(), np.arange(len(X))
    trip = (
        X.carrier + " from " + X.origin + " to " + X.dest + " in the " + (places % 97).astype(str)
    )
    if case == "words":
        return HashingVectorizer().transform(trip), X.distance.to_numpy() // 1000
    if case.startswith("paper"):
        return X[["distance", "temp", "humid", "wind_gust"]].to_numpy(), late
    if case == "rare_class":
        return X[["carrier", "distance"]], np.where(places % 130 == 5, 2, X.distance > 1000)
    frame = X[["departure", "carrier", "wind_gust"]].assign(
        # A placeholder that often tells the label, and an id with more digits than float32 holds.
        temp=X.temp.where((places % 3 > 0) | ~late, -9999),
        route=123_456_789 + 1000 * (X.distance // 200),
        trip=trip,
    )
    if case == "frame":
        return frame, late
    return frame, X.distance.to_numpy() * (1 + places * 0.618034 % 1)  # with noise that grows


def answers(model, X):
    if hasattr(model, "predict_interval"):
        return np.column_stack([model.predict(X), model.predict_interval(X)])
    return model.predict_proba(X)


def loss(model, given, y):
    if hasattr(model, "predict_interval"):
        return np.abs(given[:, 0] - y).mean()
    return -np.log(given[model.classes_ == y[:, None]]).mean()


def losses_while_learning(model, X, y):
    """Each call is predicted and then learned. The coding is refitted many times on the way."""
    losses = []
    for start in range(N_LEARNED, len(y), 50):
        rows = slice(start, start + 50)
        losses.append(loss(model, answers(model, X[rows]), y[rows]))
        model.partial_fit(X[rows], y[rows])
    return np.array(losses)


def record(case):
    (X, y), model, said = stream(case), CASES[case](), {}
    model.partial_fit_unlabeled(X[-200:])
    for start, stop in zip(CALLS, CALLS[1:] if case in LABELLED else [], strict=False):
        model.partial_fit(X[start:stop], y[start:stop])
    forms = dict(zip(FORMS, [model, model.snapshot(), model.snapshot(False)], strict=True))
    (SAVED / f"{case}.pickle.gz").write_bytes(gzip.compress(pickle.dumps(forms, protocol=4)))
    said |= {f"history_{name}": column for name, column in model.history_.items()}
    said |= {"codes": model.encode(X[HELD_OUT]), "novelty": model.novelty(X[HELD_OUT])}
    if case in LABELLED:
        said |= {form: answers(each, X[HELD_OUT]) for form, each in forms.items()}
        said["losses"] = losses_while_learning(model, X, y)
        said["later_widths"] = model.history_["width"]
    np.savez_compressed(SAVED / f"{case}.npz", **said)


def opened(case, form="model"):
    """The estimator, and what release 0.2.0 said."""
    forms = pickle.loads(gzip.decompress((SAVED / f"{case}.pickle.gz").read_bytes()))
    with np.load(SAVED / f"{case}.npz") as said:
        return forms[form], dict(said)


@each_form
@pytest.mark.parametrize("case", CASES)
def test_the_history_the_row_count_and_the_hidden_units_are_as_they_were(case, form):
    model, said = opened(case, form)
    assert model.n_samples_seen_ == 200 + N_LEARNED * (case in LABELLED)
    history = {name[8:]: column for name, column in said.items() if name.startswith("history_")}
    np.testing.assert_equal(model.history_, history)
    assert_allclose(model.encode(stream(case)[0][HELD_OUT]), said["codes"], atol=1e-4)


@each_form
@pytest.mark.parametrize("case", [case for case in LABELLED if case != "regressor"])
def test_probabilities_are_as_they_were(case, form):
    (model, said), (X, y) = opened(case, form), stream(case)
    given, before = model.predict_proba(X[HELD_OUT]), said[form]
    if case == "rare_class" and form != "snapshot_without_rows":  # see ``heads._floors``
        assert np.abs(given - before).mean() < 0.01
        assert_allclose(*(loss(model, p, y[HELD_OUT]) for p in (given, before)), rtol=0.02)
    else:
        assert_allclose(given, before, atol=1e-5)


@each_form
def test_a_regressor_keeps_its_error_and_its_intervals(form):
    (model, said), (X, y) = opened("regressor", form), stream("regressor")
    X, y, before = X[HELD_OUT], y[HELD_OUT], said[form]
    given = answers(model, X)
    assert_allclose(loss(model, given, y), loss(model, before, y), rtol=0.02)
    covered = [((each[:, 1] <= y) & (y <= each[:, 2])).mean() for each in (given, before)]
    assert_allclose(*covered, atol=0.03)
    widths = [np.mean(each[:, 2] - np.maximum(each[:, 1], 0)) for each in (given, before)]
    assert_allclose(*widths, rtol=0.1)
    quantiles = model.predict_quantiles(X, [0.01, 0.25, 0.5, 0.75, 0.99])
    assert (np.diff(quantiles) >= 0).all()
    assert_allclose(quantiles[:, 2], given[:, 0], atol=0.01 * widths[0])


@pytest.mark.parametrize("case", CASES)
def test_novelty_is_as_it_was(case):
    model, said = opened(case)
    assert np.abs(model.novelty(stream(case)[0][HELD_OUT]) - said["novelty"]).mean() < 0.1


@pytest.mark.parametrize("case", LABELLED)
def test_the_stored_and_the_waiting_rows_are_those_of_the_stream(case):
    (model, _), (_, y) = opened(case), stream(case)
    loop, replay = model._model, model._model.learner.replay
    waiting = [call.targets for call in loop.waiting]
    assert list(map(len, waiting)) == ([] if case.startswith("paper") else [1, 6])
    stored = replay.store.targets[replay.recent]
    if case == "regressor":
        held = np.concatenate([stored + loop.head.level.level, *waiting])[:, 0]
    else:
        numbers = np.concatenate([stored, *waiting])[:, 0].astype(int)
        held = model._classes.by_number()[numbers]
    assert_allclose(held, y[N_LEARNED - SMALL["pool_size"] - loop.n_waiting : N_LEARNED])
    assert len(replay.diverse) > 0


@pytest.mark.parametrize("case", ["paper_radae", "paper_midae"])
def test_a_model_of_the_paper_learns_on_exactly_as_it_would_have(case):
    model, said = opened(case)
    assert_allclose(losses_while_learning(model, *stream(case)), said["losses"], rtol=1e-4)
    assert_array_equal(model.history_["width"], said["later_widths"])


@pytest.mark.parametrize("case", ["frame", "words", "rare_class", "regressor"])
def test_a_default_model_learns_on_about_as_well_as_it_would_have(case):
    model, said = opened(case)
    losses = losses_while_learning(model, *stream(case))
    first = slice(6)  # the calls around the first refits
    assert losses[first].mean() < 1.15 * said["losses"][first].mean()
    assert losses.mean() < 1.1 * said["losses"].mean()


def test_a_model_that_had_seen_no_label_takes_its_first():
    (model, _), (X, y) = opened("unlabelled"), stream("unlabelled")
    assert model.partial_fit(X[:1500], y[:1500]).score(X[1500:], y[1500:]) > 0.7


@pytest.mark.parametrize("case", LABELLED)
def test_an_opened_model_resumes_exactly_when_it_is_saved_again(case):
    (model, _), (X, y) = opened(case), stream(case)
    twin = pickle.loads(pickle.dumps(model))
    for each in (model, twin):
        each.partial_fit(X[HELD_OUT], y[HELD_OUT])
    assert_array_equal(answers(model, X[:50]), answers(twin.snapshot(), X[:50]))


def test_an_opened_model_takes_a_new_column_and_a_new_class_and_forgets_one():
    (model, _), (X, y) = opened("rare_class"), stream("rare_class")
    X, y = X.assign(noise=np.arange(len(X)) % 7), np.where(X.distance > 2000, 3, y)
    model.set_params(column_changes="adapt").partial_fit(X[N_LEARNED:], y[N_LEARNED:]).forget([2])
    assert model.classes_.tolist() == [0, 1, 3]
    assert model.score(X[:N_LEARNED], y[:N_LEARNED]) > 0.9


if __name__ == "__main__":
    assert sk.__version__ == "0.2.0"
    SAVED.mkdir()
    for name in CASES:
        record(name)
