"""The contestants, by name, behind one interface: ``partial_fit`` and ``predict``."""

from functools import partial

import _frame_peers as frame_peers
import _peers as peers
import numpy as np
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler

import skdeepstream
from skdeepstream.pipeline import StreamPipeline

OURS = {
    "RA-DAE": skdeepstream.RADAEClassifier,
    "MI-DAE": skdeepstream.MIDAEClassifier,
    "SDAE": skdeepstream.SDAEClassifier,
    "Adaptive DBN": skdeepstream.AdaptiveDBNClassifier,
}
BOOSTING = {"learning_rate": 0.05, "colsample_bytree": 0.7, "cat_smooth": 50, "cat_l2": 50}
SMALL_TREES = {"num_leaves": 8, "min_child_samples": 40, "learning_rate": 0.08}
ABSOLUTE_ERROR = {"objective": "l1", "learning_rate": 0.1, "n_estimators": 200}
LIGHTGBM = {"LightGBM": BOOSTING, "LightGBM, small trees": BOOSTING | SMALL_TREES}
PEERS = {
    "river ARF": peers.Forest,
    "MOA SRP": lambda seed: peers.Moa("StreamingRandomPatches", seed),
    "MOA SAM-kNN": lambda seed: peers.Moa("SAMkNN", seed),
    **{
        name: partial(frame_peers.RefittedLightGBM, settings=settings)
        for name, settings in LIGHTGBM.items()
    },
    "LightGBM for MAE": partial(frame_peers.RefittedLightGBMRegressor, settings=ABSOLUTE_ERROR),
    "LightGBM with lags": partial(frame_peers.LaggedLightGBM, settings=ABSOLUTE_ERROR),
    "Vowpal Wabbit": lambda seed: frame_peers.VowpalWabbit(),
    "Vowpal Wabbit, tuned": lambda seed: frame_peers.VowpalWabbit(learning_rate=1, quadratic="nn"),
    "naive Bayes": lambda seed: frame_peers.NaiveBayes(),
    "streaming LDA": lambda seed: peers.StreamingLDA(),
    "MLP with replay": peers.ReplayMLP,
    "MLP": lambda seed, **params: MLPClassifier((500,), random_state=seed, **params),
    "scaled MLP": lambda seed, **params: StreamPipeline(
        [("scale", StandardScaler()), ("mlp", MLPClassifier(random_state=seed, **params))]
    ),
}
LEAST_PROBABILITY = 1e-4


class Floored:
    """Gives every class some probability, so that one unmet class does not decide the log loss."""

    def __init__(self, model, tell_classes):
        self.model, self.tell_classes = model, tell_classes

    def partial_fit(self, X, y, classes=None):
        if classes is not None:
            self.classes_ = classes
        self.model.partial_fit(X, y, classes=classes if self.tell_classes else None)
        self._answered = None, None

    def predict(self, X):
        return self.classes_[self.predict_proba(X).argmax(axis=1)]

    def predict_proba(self, X):
        if self._answered[0] is not X:  # each batch is asked twice: for labels and for these
            table = np.zeros((len(X), len(self.classes_)))
            table[:, self.classes_.searchsorted(self.model.classes_)] = self.model.predict_proba(X)
            self._answered = X, np.maximum(table, LEAST_PROBABILITY)
        return self._answered[1]


def threshold_rule(observation):
    """A plain rule on the controller's own signal, to show what learning adds to it. Its steps and
    its two chunks of warm-up are the controller's."""
    gain, width = observation["net_gain"], observation["width"]
    if abs(gain) < 0.3 or observation["n_samples_seen"] <= 1000:
        return "pool", 0
    if gain > 0:
        return "increment", max(1, round(width / 4))
    return "merge", max(1, round(width / 5))


def build(name, seed, **params):
    if name in PEERS:
        return PEERS[name](seed, **params)
    return OURS[name](random_state=seed, **params)


def build_floored(name, seed, **params):
    return Floored(build(name, seed, **params), tell_classes=name in PEERS)


def build_regressor(name, seed, **params):
    if name == "RA-DAE":
        return skdeepstream.RADAERegressor(random_state=seed, **params)
    if name in LIGHTGBM:
        return frame_peers.RefittedLightGBMRegressor(seed, LIGHTGBM[name], **params)
    return build(name, seed, **params)
