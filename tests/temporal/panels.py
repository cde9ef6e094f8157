"""Small panels whose truth is known, and regressors that show what they are given."""

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin

from skdeepstream.temporal import Forecaster

WEEK = np.array([1.0, 1.1, 0.9, 1.2, 1.6, 2.0, 0.4])


class Spy(RegressorMixin, BaseEstimator):
    """Keeps what it is taught and last asked, and leaves the baseline as it is."""

    def __init__(self, answer=0.0):
        self.answer = answer

    def fit(self, X, y):
        raise AssertionError("A forecaster teaches by partial_fit.")

    def partial_fit(self, X, y):
        self.taught_ = [*getattr(self, "taught_", []), pd.DataFrame(X).assign(target=y)]
        return self

    def predict(self, X):
        self.asked_ = X
        return np.full(len(X), self.answer)


def shops(n_shops=6, n_days=120, noise=0.05, sizes=None, seed=0):
    """Daily sales with a weekly season. Gives the frame, the sales, and their true means."""
    days = pd.date_range("2023-01-02", periods=n_days)
    X = pd.DataFrame({"shop": np.tile(np.arange(n_shops), n_days), "day": days.repeat(n_shops)})
    sizes = 10.0 * (1 + np.arange(n_shops)) if sizes is None else np.array(sizes)
    means = sizes[X.shop] * WEEK[X.day.dt.day_of_week]
    return X, means * (1 + noise * np.random.default_rng(seed).normal(size=len(X))), means


def forecaster(estimator=None, **params):
    return Forecaster(estimator, **{"by": "shop", "time": "day", "horizon": "1D"} | params)


def taught(model):
    return pd.concat(model.estimator_.taught_, ignore_index=True)


def day_by_day(model, X, y, first, ask):
    """Learn the days before ``first``; then ``ask`` about each day before it is learned."""
    days = X.day.unique()
    model.partial_fit(X[X.day < days[first]], y[X.day < days[first]])
    answers = []
    for day in days[first:]:
        answers.append(ask(X[X.day == day]))
        model.partial_fit(X[X.day == day], y[X.day == day])
    return np.concatenate(answers), (X.day >= days[first]).to_numpy()
