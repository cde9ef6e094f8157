"""Each check of a promise fails on models that are broken on purpose."""

from contextlib import nullcontext

import numpy as np
import promises
import pytest
from scipy import sparse
from subjects import learner_of, make

from skdeepstream import SDAEClassifier
from skdeepstream._dae.learner import AutoencoderLearner
from skdeepstream._data.classes import Classes
from skdeepstream._state.parts import new_generator
from skdeepstream._stream import model as loop
from skdeepstream._stream.history import History

FAULTS = []


def breaks(check, owner, name):
    """Register ``fault(original, *args)`` as a replacement for ``owner.name``."""

    def register(fault):
        FAULTS.append(pytest.param(check, owner, name, fault, id=fault.__name__))
        return fault

    return register


@breaks(promises.check_any_call_size, loop.StreamModel, "room")
def counts_chunks_from_each_call(room, self):
    return self.settings.chunk_size


@breaks(promises.check_any_call_size, SDAEClassifier, "partial_fit")
def adds_classes_before_cutting_chunks(partial_fit, self, X, y):
    return partial_fit(self, X, y, classes=np.unique(y))


@breaks(promises.check_any_units, SDAEClassifier, "partial_fit")
def casts_before_centring(partial_fit, self, X, y):
    return partial_fit(self, X.astype(np.float32), y)


@breaks(promises.check_any_units, SDAEClassifier, "partial_fit")
def makes_sparse_rows_dense(partial_fit, self, X, y):
    return partial_fit(self, X.toarray() if sparse.issparse(X) else X, y)


@breaks(promises.check_classes_at_any_time, Classes, "__init__")
def leaves_weights_behind_when_sorting(init, self, labels=None, numbers=None):
    init(self, labels, None if numbers is None else np.sort(numbers))


@breaks(promises.check_refusal_changes_nothing, SDAEClassifier, "partial_fit")
def learns_before_checking_the_rest(partial_fit, self, X, y, **kwargs):
    if len(X) > 100 and not np.isfinite(X).all():
        partial_fit(self, X[:10], y[:10])
    return partial_fit(self, X, y, **kwargs)


@breaks(promises.check_refusal_changes_nothing, loop, "rolled_back_on_failure")
def does_not_undo_a_diverged_chunk(rolled_back_on_failure, owner):
    return nullcontext()


@breaks(promises.check_refusal_changes_nothing, SDAEClassifier, "partial_fit")
def learns_from_weightless_rows(partial_fit, self, X, y, sample_weight=None):
    return partial_fit(self, X, y, None, None if sample_weight is None else sample_weight + 1e-300)


@breaks(promises.check_bounded_memory, SDAEClassifier, "partial_fit")
def keeps_every_label(partial_fit, self, X, y, **kwargs):
    self.kept = np.append(getattr(self, "kept", []), y)
    return partial_fit(self, X, y, **kwargs)


@breaks(promises.check_bounded_memory, History, "appended")
def keeps_all_history(appended, self, entry, limit):
    return appended(self, entry, 10**9)


@breaks(promises.check_reproducible, AutoencoderLearner, "update")
def seeds_every_call(update, self, *args):
    details = update(self, *args)
    self.rng = new_generator(0)
    return details


@breaks(promises.check_reproducible, SDAEClassifier, "predict_proba")
def draws_noise_to_predict(predict_proba, self, X):
    learner_of(self).rng.random()
    return predict_proba(self, X)


@breaks(promises.check_reproducible, SDAEClassifier, "partial_fit")
def fills_holes_in_the_callers_array(partial_fit, self, X, y, **kwargs):
    return partial_fit(self, np.nan_to_num(X, copy=False), y, **kwargs)


@breaks(promises.check_saved_model_resumes, SDAEClassifier, "__setstate__")
def loses_the_generator(setstate, self, state):
    setstate(self, state)
    learner_of(self).rng = new_generator(0)


@breaks(promises.check_saved_model_resumes, SDAEClassifier, "__getstate__")
def saves_keys_that_are_not_strings(getstate, self):
    return getstate(self) | {"counts": {1: 2}}


@breaks(promises.check_scikit_learn_conventions, SDAEClassifier, "_configure")
def ignores_set_params(configure, self, model):
    return None


@breaks(promises.check_scikit_learn_conventions, SDAEClassifier, "encode")
def answers_before_fitting(encode, self, X):
    return encode(self, X) if hasattr(self, "classes_") else X


@pytest.mark.parametrize(("check", "owner", "name", "fault"), FAULTS)
def test_the_check_fails(check, owner, name, fault, monkeypatch):
    original = getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *args, **kwargs: fault(original, *args, **kwargs))
    with pytest.raises(AssertionError):
        check(make(SDAEClassifier))


def test_every_check_is_shown_to_fail():
    assert {fault.values[0] for fault in FAULTS} == set(promises.PROMISES)
    assert len(promises.PROMISES) == 8
