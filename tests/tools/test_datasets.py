import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.linear_model import LinearRegression

from skdeepstream.datasets import (
    make_class_incremental_stream,
    make_drifting_stream,
    make_frame_stream,
    make_stationary_stream,
)
from skdeepstream.datasets._drifting import _gaussian_process_curves

GENERATORS = [make_drifting_stream, make_stationary_stream, make_class_incremental_stream]
Y = np.repeat(["ant", "bee", "cat", "dog", "eel"], [100, 10, 40, 20, 30])
X = np.column_stack([np.arange(1.0, 201), np.arange(200) % 3, np.ones(200)])


def whole(stream):
    batches = list(stream)
    rows = [part.toarray() if sparse.issparse(part) else np.asarray(part) for part, _ in batches]
    return np.concatenate(rows), np.concatenate([y for _, y in batches])


def test_curves_have_the_squared_exponential_covariance():
    times = np.array([0, 0.13, 0.5, 1.0, 1.77, 3.0, 9.0])
    curves = _gaussian_process_curves(times, 100_000, np.random.default_rng(0))
    kernel = np.exp(-0.5 * (times[:, None] - times) ** 2)
    assert_allclose(curves @ curves.T / 100_000, kernel, atol=0.015)


def test_batches_follow_the_shares_and_the_shares_wander():
    stream = make_drifting_stream(X, Y, n_batches=30, batch_size=5000, random_state=0)
    counted = [(y[:, None] == stream.classes).mean(axis=0) for _, y in stream]
    assert_allclose(counted, stream.shares, atol=0.03)
    assert np.ptp(stream.shares, axis=0).max() > 0.4
    assert (len(stream), stream.n_samples) == (30, 150_000)


def test_a_shorter_length_scale_drifts_faster():
    slow, fast = (
        np.abs(np.diff(make_drifting_stream(X, Y, length_scale=s, random_state=0).shares, axis=0))
        for s in (0.3, 0.03)
    )
    assert fast.mean() > 4 * slow.mean()


def test_the_stationary_stream_evens_out_unequal_classes():
    _, y = whole(make_stationary_stream(X, Y, n_batches=20, random_state=0))
    assert_allclose(np.unique(y, return_counts=True)[1] / len(y), 0.2, atol=0.01)


def test_classes_arrive_in_turn_and_every_row_comes_once():
    stream = make_class_incremental_stream(X, Y, batch_size=60, random_state=0)
    assert [("".join(sorted({label[0] for label in y})), len(y)) for _, y in stream] == [
        ("ab", 60),
        ("ab", 50),
        ("cd", 60),
        ("e", 30),
    ]
    assert_array_equal(np.sort(whole(stream)[0][:, 0]), X[:, 0])
    assert_allclose(stream.shares[2], [0, 0, 2 / 3, 1 / 3, 0])


@pytest.mark.parametrize("make", GENERATORS)
def test_rows_keep_their_labels_and_every_pass_is_the_same(make):
    stream = make(X, Y, batch_size=20)
    rows, y = whole(stream)
    assert_array_equal(y, Y[rows[:, 0].astype(int) - 1])
    assert_array_equal(whole(stream)[0], rows)
    assert not np.array_equal(whole(make(X, Y, batch_size=20))[0], rows)


@pytest.mark.parametrize("make", GENERATORS)
@pytest.mark.parametrize(
    "hold",
    [
        np.ndarray.tolist,
        sparse.coo_matrix,
        sparse.csc_array,
        lambda X: pd.DataFrame(X, index=np.arange(len(X))[::-1]),
        pl.DataFrame,
    ],
)
def test_every_container_gives_the_same_noisy_stream_and_stays_unchanged(make, hold):
    options = {"batch_size": 70, "masking": 0.3, "random_state": 1}
    if make is not make_class_incremental_stream:
        options["n_batches"] = 4
    held = hold(X.copy())
    assert_array_equal(whole(make(held, list(Y), **options))[0], whole(make(X, Y, **options))[0])
    assert_array_equal(held.toarray() if sparse.issparse(held) else np.asarray(held), X)


def test_masking_zeroes_its_share_of_the_same_rows():
    clean, noisy = (
        whole(make_drifting_stream(X + 1, Y, n_batches=10, masking=share, random_state=0))[0]
        for share in (0, 0.2)
    )
    assert np.mean(noisy == 0) == pytest.approx(0.2, abs=0.01)
    assert_array_equal(noisy[noisy != 0], clean[noisy != 0])


def test_masking_leaves_text_columns_alone():
    frame = pd.DataFrame({"size": X[:, 0], "kind": Y})
    batch, y = next(iter(make_stationary_stream(frame, Y, masking=0.5, random_state=0)))
    assert_array_equal(batch["kind"], y)
    assert (batch["size"] == 0).any()


def test_a_stream_too_large_for_memory_starts():
    stream = make_drifting_stream(X, Y, n_batches=100_000, batch_size=100_000)
    assert next(iter(stream))[0].shape == (100_000, 3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y": Y[:-1]}, "200 rows but y has 199"),
        ({"X": X[:0], "y": Y[:0]}, "no rows"),
        ({"y": X[:, 0] / 7}, "not a class"),
        ({"y": [None, *Y[1:]]}, "Row 0 has no label"),
        ({"y": [1, *Y[1:]]}, "a mix of int, str"),
        ({"n_batches": 0}, "n_batches"),
        ({"batch_size": 2.5}, "batch_size"),
        ({"masking": 1}, "masking"),
        ({"amplitude": np.nan}, "amplitude"),
        ({"length_scale": 0}, "length_scale"),
    ],
)
def test_bad_input_is_refused_before_the_first_batch(arguments, message):
    with pytest.raises(ValueError, match=message):
        make_drifting_stream(**{"X": X, "y": Y} | arguments)


def parcels(**options):
    stream = make_frame_stream(**{"n_batches": 4, "random_state": 0} | options)
    frames, targets = zip(*stream, strict=True)
    return pd.concat(frames), np.concatenate(targets)


def test_made_up_frames_are_seeded_and_their_labels_follow_the_hours():
    frame, labels = parcels()
    assert [dtype.kind for dtype in frame.dtypes] == ["O", "M", "f"]
    assert frame["city"].dtype == "category"
    assert frame["sent"].is_monotonic_increasing
    assert frame["weight"].isna().mean() == pytest.approx(0.1, abs=0.02)
    assert frame.equals(parcels(text=True)[0].drop(columns="note"))
    assert not frame.equals(parcels(random_state=1)[0])
    assert_array_equal(labels == "late", parcels(regression=True)[1] > 48)
    stream = make_frame_stream(n_batches=4)
    assert (len(stream), stream.n_samples) == (4, 4000)
    assert_array_equal(next(iter(stream))[1], next(iter(stream))[1])
    shares = make_frame_stream(n_batches=4, random_state=0).shares
    assert_allclose(shares[:, 0], (labels == "late").reshape(4, -1).mean(axis=1), atol=0.03)


def test_the_made_up_rule_needs_every_column_and_changes_half_way():
    frame, hours = parcels(text=True, regression=True)
    hours, frame = hours[frame["weight"].notna()], frame.dropna()
    features = {
        "city": pd.get_dummies(frame["city"]),
        "hour": pd.get_dummies(frame["sent"].dt.hour),
        "day": frame["sent"].dt.day_of_week >= 5,
        "weight": np.log(frame["weight"]),
        "note": frame["note"].str.replace(",", "").str.get_dummies(" "),
    }
    early = frame.index < 2000

    def errors(without=None):
        table = np.column_stack([part for name, part in features.items() if name != without])
        return np.abs(LinearRegression().fit(table[early], hours[early]).predict(table) - hours)

    full, heavy = errors(), frame["weight"] > 2
    assert all(errors(name)[early].mean() > 1.3 * full[early].mean() for name in features)
    assert full[~early].mean() > 3 * full[early].mean()
    assert full[early & heavy].mean() > 1.5 * full[early & ~heavy].mean()


@pytest.mark.parametrize("name", ["n_batches", "batch_size", "text", "regression"])
def test_a_bad_setting_of_the_made_up_frames_is_named(name):
    with pytest.raises(ValueError, match=name):
        make_frame_stream(**{name: "many"})
