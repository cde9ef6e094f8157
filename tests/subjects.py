"""The estimators under test, their data, and ways to compare two of them."""

import inspect
import io
import pickle
import tempfile
from contextlib import contextmanager
from copy import deepcopy
from pathlib import Path

import joblib
import numpy as np
import pytest
import skops.io
from sklearn.base import BaseEstimator, is_classifier, is_regressor
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import skdeepstream

ESTIMATORS = [
    cls
    for name, cls in inspect.getmembers(skdeepstream, inspect.isclass)
    if issubclass(cls, BaseEstimator) and not name.startswith("_")
    if cls._takes_rows  # one that takes only images is tested in tests/images
]
CHUNK = 40
N_FEATURES = 5

# Each estimator takes those of these values that it has a parameter for.
_QUICK = {"chunk_size": CHUNK, "max_iter": 2, "random_state": 0}
_EVENTFUL = _QUICK | {
    "action_rows": 30,
    "increment_init": 4,
    "increment_step": 2,
    "max_width": 40,
    "n_solver_iter": 30,
    "pool_size": 50,
    "refit_interval": 7,
    "warm_up": (1, 4),
}
_DEEP = _EVENTFUL | {
    "corruption": 0.1,
    "hidden_layer_sizes": (17, 13, 11),
    "init_scale": 0.3,
    "n_bins": 4,
    "n_components": 3,
    "n_epochs": 3,
}
_PAPER = _EVENTFUL | {
    "batch_size": 20,
    "gibbs_steps": 2,
    "hidden_layer_sizes": (19,),
    "init_scale": 1.0,
    "learning_rate_init": 0.5,
    "n_epochs": 2,
    "n_steps": 6,
    "pretrain_rows": CHUNK,
}
VARIANTS = {"default": _QUICK, "deep": _DEEP, "paper": _PAPER}


def having(estimator, **values):
    """``estimator``, with those of ``values`` set that it has a parameter for."""
    known = estimator.get_params()
    return estimator.set_params(**{name: v for name, v in values.items() if name in known})


def make(cls, variant="default", **values):
    estimator = having(cls.from_paper() if variant == "paper" else cls(), **VARIANTS[variant])
    if getattr(estimator, "loss", None) == "squashed":
        estimator.set_params(loss="binary")  # on so few rows it can lose a class
    if not hasattr(estimator, "partial_fit"):
        estimator.set_params(max_iter=40, n_epochs=3)  # its max_iter counts steps, not passes
    return having(estimator, **values)


def subjects(applies=lambda estimator: True, variants=VARIANTS):
    """Unfitted estimators, as parameters of a test. Clone one before using it."""
    return [
        pytest.param(make(cls, variant), id=f"{cls.__name__}-{variant}")
        for cls in ESTIMATORS
        for variant in variants
        if (variant != "paper" or hasattr(cls, "from_paper")) and applies(make(cls, variant))
    ]


def is_incremental(estimator):
    return hasattr(estimator, "partial_fit")


def is_stream_classifier(estimator):
    return is_classifier(estimator) and is_incremental(estimator)


def is_supervised(estimator):
    return is_classifier(estimator) or is_regressor(estimator)


def is_autoencoder(estimator):
    return hasattr(estimator, "partial_fit_unlabeled")


def blobs(n_rows, seed=0, n_classes=3):
    """Classes in random order that lie apart, each along a column of its own."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(n_rows) % n_classes)
    return rng.normal(size=(n_rows, N_FEATURES)) + 5 * np.eye(N_FEATURES)[y], y


PROBE = blobs(12, seed=99)[0]


def teach(model, X, y, **kwargs):
    return (model.partial_fit if is_incremental(model) else model.fit)(X, y, **kwargs)


def teach_in_calls(model, X, y, size):
    """Calls of ``size`` rows, or one ``fit`` for an estimator that knows no other way."""
    size = size if is_incremental(model) else len(y)
    for start in range(0, len(y), size):
        teach(model, X[start : start + size], y[start : start + size])
    return model


def answer(model, X):
    if is_regressor(model):
        return model.predict(X)
    return model.predict_proba(X) if is_classifier(model) else model.transform(X)


def accuracy(model, X, y):
    """For a transformer, that of a linear classifier on its features. A regressor rounds."""
    if is_regressor(model):
        return np.mean(model.predict(X).round() == y)
    if is_classifier(model):
        return model.score(X, y)
    features = model.transform(X).astype(np.float64)
    return LinearDiscriminantAnalysis().fit(features, y).score(features, y)


def learner_of(model):
    """The learner inside an autoencoder's loop."""
    return model._model.learner


def fitted_attributes(model):
    names = [name for name in dir(model) if name.endswith("_") and not name.startswith("_")]
    return {name: deepcopy(getattr(model, name)) for name in names if hasattr(model, name)}


def observe(model, X=PROBE):
    """Everything that a user can see of a model."""
    seen = fitted_attributes(model)
    if seen and (not is_classifier(model) or len(model.classes_)):
        seen["answer"] = answer(model, X)
    for method in ("encode", "reconstruction_error", "predict_interval"):
        if seen and hasattr(model, method):
            seen[method] = getattr(model, method)(X)
    return seen


def assert_alike(model, twin, X=PROBE):
    np.testing.assert_equal(observe(model, X), observe(twin, X))


def assert_same_future(model, twin, prepare=lambda X, y: (X, y)):
    """Alike now, and after each of several more calls: small ones, and some that end chunks."""
    X, y = blobs(2 * CHUNK + 9, seed=7)
    probe = prepare(X, y)[0]
    assert_alike(model, twin, probe)
    if is_incremental(model):
        for part in np.split(np.arange(len(y)), [1, 3, CHUNK]):
            for each in (model, twin):
                each.partial_fit(*prepare(X[part], y[part]))
            assert_alike(model, twin, probe)


def leaves(state):
    """Whatever a tree of dicts, lists and tuples holds, its keys included."""
    if type(state) is dict:
        for key, value in state.items():
            assert type(key) is str, f"the key {key!r} is not a string"
            yield from leaves(value)
    elif type(state) in (list, tuple):
        for value in state:
            yield from leaves(value)
    else:
        yield state


def through_pickle(model):
    return pickle.loads(pickle.dumps(model))


def through_joblib(model):
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        path = Path(folder) / "model.joblib"
        joblib.dump(model, path)
        return joblib.load(path, mmap_mode="r")


def through_skops(model):
    """Trusts the estimator's class and nothing else."""
    file = io.BytesIO()
    skops.io.dump(model, file)
    name = f"{type(model).__module__}.{type(model).__name__}"
    return skops.io.loads(file.getvalue(), trusted=[name])


SAVERS = (through_pickle, through_joblib, through_skops)


@contextmanager
def refused(match, error=ValueError):
    """As ``pytest.raises``, but a call that is accepted is an ordinary failed assertion."""
    try:
        with pytest.raises(error, match=match):
            yield
    except pytest.fail.Exception as failure:
        raise AssertionError(str(failure)) from None
