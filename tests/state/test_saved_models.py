"""Models saved by every released format still open, predict as they did, and go on learning."""

import gzip
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from saved_cases import CASES, PENDING, SAVED, trained
from sklearn.base import BaseEstimator

from skdeepstream._dae.policies.reinforced import ReinforcedPolicy
from skdeepstream._state.formats import FORMAT

each_saved_model = pytest.mark.parametrize(
    ("number", "name"),
    [(number, name) for number in range(1, FORMAT + 1) for name in CASES[number]],
)


class PublicUnpickler(pickle.Unpickler):
    """A private class may be renamed in any release, and another package's may change."""

    def find_class(self, module, name):
        assert module in ("skdeepstream", "skdeepstream.temporal") or module.startswith("numpy")
        return super().find_class(module, name)


def opened(number, name):
    with gzip.open(SAVED / f"format_{number}" / f"{name}.pickle.gz") as file:
        return PublicUnpickler(file).load()


@each_saved_model
def test_a_saved_model_opens_and_goes_on(number, name):
    model, case = opened(number, name), CASES[number][name]
    before, recorded = case.outputs(model), np.load(SAVED / f"format_{number}" / f"{name}.npy")
    if number == 2 and hasattr(model, "predict_interval"):
        # The intervals of format 2 are converted by a fit, and now stop at 0 as the targets do.
        assert_allclose(before[:, 0], recorded[:, 0], atol=1e-4)
        ends = np.maximum(recorded[:, 1:], 0)
        assert np.abs(before[:, 1:] - ends).mean() < 0.1 * np.diff(ends).mean()
    else:
        assert_allclose(before, recorded, rtol=1e-5, atol=1e-4)
    X, y = case.stream()
    learn = getattr(model, "partial_fit", model.fit)
    if name.startswith("snapshot"):
        with pytest.raises(ValueError, match="snapshot"):
            learn(X, y)
    else:
        learn(X[case.later], y[case.later])
        assert not np.array_equal(case.outputs(model), before)
    if hasattr(model, "score"):
        assert model.score(X, y) > 0.8


def shape_of(state, owner=None):
    """Pairs of an estimator's class or a part's kind, and the name of one of its attributes."""
    if isinstance(state, BaseEstimator):
        return shape_of(state.__getstate__(), type(state).__name__)
    if type(state) in (list, tuple):
        return set().union(*map(shape_of, state))
    if type(state) is not dict:
        return set()
    owner = state.get("__kind__", owner)
    own = {(owner, name) for name in state} if owner else set()
    # A meta-estimator's own state is a dict without a kind.
    below = (shape_of(v, n if n in ("_model", "_pending") else None) for n, v in state.items())
    return own.union(*below)


@each_saved_model
def test_an_opened_model_has_the_parameters_and_parts_of_a_new_one(number, name):
    old, new = opened(number, name), trained(name)
    old_shape, new_shape = shape_of(old), shape_of(new)
    shared = {kind for kind, _ in old_shape} & {kind for kind, _ in new_shape}
    assert {pair for pair in old_shape ^ new_shape if pair[0] in shared} == set()
    for attribute in ("n_samples_seen_", "classes_", "feature_names_in_", "n_pending_"):
        assert np.array_equal(getattr(old, attribute, None), getattr(new, attribute, None))


@pytest.mark.parametrize("name", ["radae", "regressor_frame", "several_labels", "late_targets"])
def test_the_rows_in_the_queue_are_kept(name):
    model = opened(3, name)
    assert getattr(model, "estimator_", model)._model.n_waiting > 0


@pytest.mark.parametrize("name", ["late_labels", "late_targets"])
def test_pending_rows_are_learned_when_their_labels_come(name):
    model, (X, y) = opened(3, name), CASES[3][name].stream()
    model.label(PENDING, y[PENDING])
    if model.timeout:
        model.expire("2030-01-01")
        assert model.n_timed_out_ == np.sum(~y[340 : PENDING.start])  # no held label was lost
    assert (model.n_samples_seen_, model.n_pending_, model.n_labels_ignored_) == (443, 0, 0)
    assert model.score(X, y) > 0.8


@pytest.mark.parametrize("kind", [None, "reinforced_policy"])
def test_a_part_that_would_be_saved_as_its_parent_is_refused(kind):
    with pytest.raises(TypeError, match="Mine needs a kind of its own"):

        class Mine(ReinforcedPolicy, kind=kind):
            pass
