"""The autoencoders learn categories, text, times and awkward numbers, and keep their promises."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.feature_extraction.text import HashingVectorizer
from subjects import SAVERS, answer, learner_of, refused, teach_in_calls

from skdeepstream import MIDAEClassifier, RADAEClassifier, RADAERegressor, SDAEClassifier
from skdeepstream._stream import drift
from skdeepstream.compat import to_river
from skdeepstream.datasets import make_frame_stream

MODELS = [
    RADAEClassifier(16, chunk_size=50, warm_up=(1, 4), pool_size=120, random_state=0),
    MIDAEClassifier(16, chunk_size=50, pool_size=60, increment_init=4, random_state=0),
    RADAERegressor(16, chunk_size=50, max_categories=150, random_state=0),
    SDAEClassifier.from_paper(hidden_layer_sizes=16, chunk_size=50, random_state=0),
]
each_model = pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)


def parcels(model, n_rows):
    regression = isinstance(model, RADAERegressor)
    options = {"batch_size": n_rows, "text": True, "regression": regression, "random_state": 0}
    return next(iter(make_frame_stream(n_batches=2, **options)))


def held_out_score(X, y, n_held=500, size=100, **params):
    model = SDAEClassifier(32, random_state=0, **params)
    return teach_in_calls(model, X[:-n_held], y[:-n_held], size).score(X[-n_held:], y[-n_held:])


def numbers(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.integers(3, size=n_rows)
    return rng.normal(size=(3, 6))[y] + rng.normal(size=(n_rows, 6)), y


@each_model
def test_every_form_and_every_cut_into_chunks_gives_one_model(model):
    X, y = parcels(model, 300)
    expected = answer(teach_in_calls(clone(model), X, y, 50), X)
    table = pa.Table.from_pandas(X, preserve_index=False)
    for form in (X, table, pl.from_arrow(table), X.to_dict("records")):
        assert_array_equal(answer(clone(model).partial_fit(form, y), form), expected)
    assert clone(model).partial_fit(X, y).components_.shape[1] == X.shape[1]


@each_model
def test_a_saved_or_refused_model_goes_on_as_before(model):
    X, y = parcels(model, 400)
    model = clone(model).partial_fit(X[:260], y[:260]).partial_fit(X[260:262], y[260:262])
    twins, rate = [save(model) for save in SAVERS], model.learning_rate_init
    with refused("'12 kg'"):
        model.partial_fit(X[262:].assign(weight=[*X["weight"][263:], "12 kg"]), y[262:])
    with refused("diverged"):
        model.set_params(learning_rate_init=1e300).partial_fit(X[262:], y[262:])
    expected = answer(model.set_params(learning_rate_init=rate).partial_fit(X[262:], y[262:]), X)
    for twin in twins:
        assert_array_equal(answer(twin.partial_fit(X[262:], y[262:]), X), expected)


@pytest.mark.parametrize("sentinel", [-9999, 1e9])
def test_sentinels_cost_no_more_than_gaps(sentinel):
    X, y = load_digits(return_X_y=True)
    spoiled = np.random.default_rng(0).random(X.shape) < 0.05
    with_gaps = held_out_score(np.where(spoiled, np.nan, X), y)
    assert held_out_score(np.where(spoiled, sentinel, X), y) > with_gaps - 0.025


@pytest.mark.parametrize("change", [lambda X: np.exp(3 * X), lambda X: -(X**5)])
def test_a_monotone_change_hardly_matters(change):
    X, y = numbers(3000)
    assert held_out_score(change(X), y, 1000) > held_out_score(X, y, 1000) - 0.02


def test_rounding_is_not_taken_for_spread():
    X, y = numbers(1500)
    still = np.where(np.random.default_rng(0).random((1500, 4)) < 0.01, 0.1 + 0.2, 0.3)
    X = np.hstack([X, still])
    model = teach_in_calls(SDAEClassifier(32, random_state=0), X, y, 100)
    assert_allclose(model.predict_proba(X.astype(np.float32)), model.predict_proba(X), atol=1e-3)


@pytest.mark.parametrize("size", [100, 3500])
def test_ids_are_names(size):
    rng = np.random.default_rng(0)
    ids = rng.integers(60, size=4000)
    X = pd.DataFrame(rng.normal(size=(4000, 3)), columns=list("abc"))
    X["id"] = pd.Categorical(1000 + ids)
    assert held_out_score(X, rng.integers(3, size=60)[ids], size=size) > 0.95


def test_unique_ids_cost_little_accuracy_and_bounded_memory(monkeypatch):
    monkeypatch.setattr(drift, "_MEMORY", 500)  # so that the drift tests are full at both sizes
    X, y = numbers(4000)
    frame = pd.DataFrame(X).add_prefix("x").assign(id=[f"row-{i}" for i in range(4000)])
    model, sizes = SDAEClassifier(32, max_categories=300, pool_size=300, random_state=0), []
    for part in (slice(1500), slice(1500, 3000)):
        sizes.append(len(pickle.dumps(teach_in_calls(model, frame[part], y[part], 100))))
    assert sizes[1] < 1.1 * sizes[0]
    assert held_out_score(frame, y, 1000) > held_out_score(X, y, 1000) - 0.015


def test_the_hour_and_the_weekday_are_learned_for_dates_never_seen():
    minutes = np.random.default_rng(0).integers(5, 75, size=4000).cumsum()
    times = pd.Series(pd.Timestamp("2024-01-01") + pd.to_timedelta(minutes, "min"))
    is_open = times.dt.hour.between(9, 16) & (times.dt.day_of_week < 5)
    assert held_out_score(times.to_frame("at"), is_open.to_numpy(), 1000) > 0.97


@pytest.mark.parametrize(
    ("letters", "space"),
    [("abcdefghij", " "), ("山川田中大小本日月水火木金土人口目耳手足雨石花草竹米犬虫貝車", "")],
)
@pytest.mark.parametrize("hashed", [False, True])
def test_one_word_among_many_decides(letters, space, hashed):
    rng = np.random.default_rng(0)
    words = np.array(["".join(word) for word in rng.choice(list(letters), (200, 4))])
    y = rng.integers(4, size=1000)
    chosen = np.column_stack([y + 4 * rng.integers(3, size=1000), rng.integers(12, 200, (1000, 5))])
    texts = [(" " if hashed else space).join(rng.permutation(row)) for row in words[chosen]]
    X = HashingVectorizer().transform(texts) if hashed else pd.DataFrame({"text": texts})
    model = teach_in_calls(SDAEClassifier(16, random_state=0), X[:800], y[:800], 100)
    assert model.score(X[800:], y[800:]) > 0.93
    assert model.components_.shape == (16, X.shape[1])
    assert sparse.issparse(model.components_) == hashed


def test_wide_rows_pay_for_no_bins():
    X = np.random.default_rng(0).normal(size=(200, 64))
    model = SDAEClassifier(8).partial_fit(X, X[:, 0] > 0)
    assert len(learner_of(model).experts.encoder.owners) == 64


@pytest.mark.parametrize("max_iter", [1, 6])
def test_target_encodings_leak_no_label(max_iter):
    X, y = numbers(2000)
    noise = np.random.default_rng(1).integers(400, size=2000).astype(str)
    frame = pd.DataFrame(X).add_prefix("x").assign(shop=np.char.add("shop-", noise))
    model = SDAEClassifier(32, max_iter=max_iter, random_state=0)
    without = clone(model).fit(X[:1000], y[:1000]).score(X[1000:], y[1000:])
    assert model.fit(frame[:1000], y[:1000]).score(frame[1000:], y[1000:]) > without - 0.04


def test_river_feeds_categories_and_dates_under_any_keys():
    X, y = parcels(MODELS[0], 60)
    rows, direct = X.set_axis(range(4), axis=1).to_dict("records"), clone(MODELS[0])
    adapter = to_river(clone(direct))
    for row, label in zip(rows, y, strict=True):
        adapter.learn_one(row, label)
        direct.partial_fit([list(row.values())], [label])
    expected = direct.predict_proba(X.to_numpy()[:1])[0]
    assert_allclose(list(adapter.predict_proba_one(rows[0]).values()), expected, rtol=1e-5)
