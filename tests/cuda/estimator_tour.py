"""Small models that between them take every path through the core, and a tour of their methods."""

import numpy as np
from sklearn.datasets import make_blobs

from skdeepstream import (
    AdaptiveDBNClassifier,
    DBNClassifier,
    DeepBeliefNetwork,
    MIDAEClassifier,
    RADAEClassifier,
    RADAERegressor,
    SDAEClassifier,
)
from skdeepstream.datasets import make_frame_stream

CHUNK = 40
_STREAM = {"chunk_size": CHUNK, "max_iter": 2}
_DEFAULT = _STREAM | {"replay_rows": 4}  # the emulator is slow over each row
_PAPER = _STREAM | {"batch_size": 10, "pool_size": 45, "pretrain_rows": CHUNK, "n_steps": 1}
_RESIZING = {"policy": "q-learning", "warm_up": (0, 9), "resize_step": 0.25, "action_rows": 20}
_BELIEF = {"batch_size": 20, "n_bins": 3, "gibbs_steps": 1}
_MIXTURE = _BELIEF | {"n_components": 2, "component_rank": 2}
_IRPROP = {"solver": "irprop+", "n_epochs": 1}

# Each is a way to make the estimator, its layers, and its other parameters.
MODELS = {
    "SDAE": (SDAEClassifier, (9, 7), _DEFAULT | {"solver": "adam", "corruption": 0.1}),
    "MI-DAE": (MIDAEClassifier, (9,), _DEFAULT | {"pool_size": 30, "increment_init": 3}),
    "RA-DAE": (RADAEClassifier, (12,), _DEFAULT | _RESIZING),
    "RA-DAE by weights": (RADAEClassifier, (12,), _DEFAULT | _RESIZING | {"merge_by": "weights"}),
    "paper's MI-DAE": (MIDAEClassifier.from_paper, (9, 7), _PAPER | {"increment_init": 3}),
    "paper's RA-DAE": (RADAEClassifier.from_paper, (12, 7), _PAPER | _RESIZING),
    "Adaptive DBN": (AdaptiveDBNClassifier, (6,), _STREAM | _MIXTURE | {"n_epochs": 1}),
    "paper's Adaptive DBN": (
        AdaptiveDBNClassifier.from_paper,
        (9, 7),
        _STREAM | _BELIEF | _IRPROP | {"n_solver_iter": 15, "init_scale": 0.5},
    ),
    "DBN": (DeepBeliefNetwork, (9, 7), _MIXTURE | {"max_iter": 1}),
    "DBN classifier": (DBNClassifier, (9,), _MIXTURE | {"n_epochs": 1, "max_iter": 10}),
}
STREAM_MODELS = [name for name, (_, _, params) in MODELS.items() if "chunk_size" in params]


def make(name, device, **params):
    constructor, layers, own = MODELS[name]
    return constructor(hidden_layer_sizes=layers, device=device, random_state=0, **own | params)


def readings(n_rows=6 * CHUNK, n_columns=5):
    """Three classes in raw units, with missing values. The third class comes late."""
    centres = 6 * np.eye(3, n_columns) + 3 * np.eye(3, n_columns, k=2)
    X, y = make_blobs(2 * n_rows, centers=centres, random_state=0)
    kept = np.flatnonzero((y < 2) | (np.arange(len(y)) > 2 * CHUNK))[:n_rows]
    X, y = X[kept] * np.geomspace(0.1, 100, n_columns) + 50, y[kept]
    X[::17, 1] = np.nan
    return X, y


def tour(model, place=np.asarray, n_columns=5):
    """Call every public method, on data that ``place`` puts somewhere. Returns what they gave."""
    X, y = readings(n_columns=n_columns)
    weights = np.arange(len(y)) % 5 / 2
    classifies = hasattr(model, "predict")
    model.fit(place(X[:CHUNK].astype(np.float32)), place(y[:CHUNK]))
    if hasattr(model, "partial_fit"):
        for rows in (slice(40, 41), slice(41, 42), slice(42, 43), slice(43, 150)):
            model.partial_fit(place(X[rows]), place(y[rows]))
        if hasattr(model, "partial_fit_unlabeled"):
            model.partial_fit_unlabeled(place(X[:20]))
        weighted = {"sample_weight": place(weights[150:])} if classifies else {}
        model.partial_fit(place(X[150:]), place(y[150:]), **weighted)
    else:
        model.fit(place(X), place(y), place(weights))

    names = ["predict_proba", "predict_log_proba", "encode", "reconstruction_error", "transform"]
    found = {name: getattr(model, name)(place(X[-30:])) for name in names if hasattr(model, name)}
    if classifies:
        found["predict"] = model.predict(place(X[-30:]))
        found["score"] = model.score(place(X), place(y))
    else:
        found["inverse_transform"] = model.inverse_transform(found["transform"])
    if hasattr(model, "sample"):
        found["sample"] = model.sample(9, random_state=0)
    if isinstance(model, AdaptiveDBNClassifier):
        found["chosen sample"] = model.sample(3, y=place(found["sample"][1][:3]), random_state=0)
    if hasattr(model, "regenerate"):
        found["regenerated"] = model.regenerate(40).components_
    return found | {"components_": model.components_, "widths": model.hidden_layer_sizes_}


_ADAPTING = {"chunk_size": 150, "batch_size": 150, "column_changes": "adapt", "random_state": 0}
FRAME_MODELS = {
    "classifier": lambda device: RADAEClassifier(6, replay_rows=4, device=device, **_ADAPTING),
    "regressor": lambda device: RADAERegressor(6, replay_rows=4, device=device, **_ADAPTING),
    "several labels": lambda device: SDAEClassifier(6, replay_rows=4, device=device, **_ADAPTING),
    "belief": lambda device: AdaptiveDBNClassifier(4, n_epochs=1, device=device, **_ADAPTING),
}


def several_targets(y, regression):
    """Two targets made of one. A third of the second are not known."""
    first = y.astype(float) if regression else 1.0 * (y == y[0])
    return np.column_stack([first, np.where(np.arange(len(y)) % 3, 1 - first, np.nan)])


def frame_tour(model, several=False):
    """Frames, a column that comes late, and all that a service would call."""
    options = {"text": hasattr(model, "explain"), "regression": isinstance(model, RADAERegressor)}
    X, y = next(iter(make_frame_stream(n_batches=2, batch_size=602, random_state=0, **options)))
    y = several_targets(y, options["regression"]) if several else y
    model.partial_fit(X[:150].drop(columns="weight"), y[:150]).partial_fit(X[150:-1], y[150:-1])
    model.partial_fit(X[-1:], y[-1:])
    for reader in (model, model.snapshot(keep_rows=False)):
        names = {"novelty", "predict", "predict_interval", "encode" if several else "explain"}
        for name in names.intersection(dir(reader)):
            getattr(reader, name)(X[:3])
    getattr(model, "feature_importances_", None)
    if hasattr(model, "forget") and not several:
        model.forget(y[0])
