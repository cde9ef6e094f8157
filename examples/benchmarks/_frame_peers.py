"""Other people's learners for data frames. Each imports its package only when it learns."""

import re
from collections import defaultdict

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.naive_bayes import MultinomialNB


def prepared(X):
    """A frame as a user would hand it to a peer: each date as its day, hour and weekday."""
    frame = pd.DataFrame(X).rename(columns=str)
    for name in frame.select_dtypes("datetime"):
        times = frame[name]
        frame[name] = (times - pd.Timestamp("1970-01-01")).dt.total_seconds() / 86_400
        frame[f"{name}_hour"] = times.dt.hour + times.dt.minute / 60
        frame[f"{name}_weekday"] = times.dt.day_of_week
    return frame


def named_columns(frame):
    return list(frame.select_dtypes(exclude=["number", "bool"]))


class RefittedLightGBM(BaseEstimator):
    """Fitted anew on the latest rows: every so often, and at first whenever they have doubled."""

    kind = "LGBMClassifier"

    def __init__(self, seed, settings, every=1000, window=20_000):
        self.seed, self.settings, self.every, self.window = seed, settings, every, window

    def partial_fit(self, X, y, classes=None):
        if not hasattr(self, "batches_"):
            self.batches_, self.n_due_ = [], 0
        self.batches_.append((prepared(X), y))
        self.n_due_ -= len(y)
        if self.n_due_ <= 0:
            self._refit()

    def predict(self, X):
        return self.trees_.predict(self._coded(prepared(X)))

    def predict_proba(self, X):
        return self.trees_.predict_proba(self._coded(prepared(X)))[:, : len(self.classes_)]

    def _refit(self):
        import lightgbm

        frames, targets = zip(*self.batches_, strict=True)
        frame, y = pd.concat(frames).tail(self.window), np.concatenate(targets)[-self.window :]
        self.batches_, self.n_due_ = [(frame, y)], min(self.every, len(y))
        self.trees_ = getattr(lightgbm, self.kind)(
            **self.settings,
            reg_lambda=1.0,
            random_state=self.seed,
            n_jobs=1,
            verbose=-1,
        ).fit(self._coded(frame), y)
        self.classes_ = getattr(self.trees_, "classes_", None)

    def _coded(self, frame):
        return frame.astype(dict.fromkeys(named_columns(frame), "category"))


class RefittedLightGBMRegressor(RegressorMixin, RefittedLightGBM):
    kind = "LGBMRegressor"


class LaggedLightGBM(RefittedLightGBMRegressor):
    """For the bike rentals. Each row also gets the means of recent targets, and of like hours."""

    def _lagged(self, X):
        def means(values, counts):
            return [np.mean(values[-n:]) if values else np.nan for n in counts]

        recent = means(self.seen_["all"], (1, 24, 168))
        lags = [
            [ahead, *recent, *means(self.seen_[a], (1, 4, 12)), *means(self.seen_[b], (1, 4))]
            for ahead, (a, b) in enumerate(self._keys(X))
        ]
        return X.reset_index(drop=True).join(pd.DataFrame(lags).add_prefix("lag"))

    def _keys(self, X):
        return [((r.hr, "work", r.workingday), (r.hr, "day", r.weekday)) for r in X.itertuples()]

    def partial_fit(self, X, y):
        if not hasattr(self, "seen_"):
            self.seen_ = defaultdict(list)
        for start in range(0, len(y), 100):
            rows, own = X.iloc[start : start + 100], y[start : start + 100]
            super().partial_fit(self._lagged(rows), own)
            for keys, target in zip(self._keys(rows), own, strict=True):
                for key in ("all", *keys):
                    self.seen_[key].append(target)

    def predict(self, X):
        return super().predict(self._lagged(X))


class VowpalWabbit:
    """One-against-all logistic regression on hashed features. Numbers are in the namespace n."""

    def __init__(self, **settings):
        self.settings = settings

    def partial_fit(self, X, y, classes=None):
        if classes is not None:
            from vowpalwabbit import Workspace

            self.classes_ = classes
            self.workspace = Workspace(
                quiet=True,
                bit_precision=22,
                oaa=len(classes),
                probabilities=True,
                loss_function="logistic",
                **self.settings,
            )
        for code, example in zip(self.classes_.searchsorted(y), self._examples(X), strict=True):
            self.workspace.learn(f"{code + 1} {example}")

    def predict_proba(self, X):
        return np.array(list(map(self.workspace.predict, self._examples(X))))

    def _examples(self, X):
        frame = prepared(X)
        is_named = frame.columns.isin(named_columns(frame))
        for row in frame.itertuples(index=False):
            spaces = []
            for place, cell in enumerate(row):
                if pd.isna(cell):
                    continue
                if is_named[place]:  # a bar or a colon would be read as syntax
                    spaces.append(f"|c{place} " + re.sub(r"[\s|:]", " ", str(cell).lower()))
                else:
                    spaces.append(f"|n x{place}:{float(cell)}")
            yield " ".join(spaces) or "|"


class NaiveBayes:
    """On the hashed words and pairs of words of the column ``text``."""

    def __init__(self):
        self.hasher = HashingVectorizer(n_features=2**15, ngram_range=(1, 2), alternate_sign=False)
        self.bayes = MultinomialNB(alpha=0.03)

    def partial_fit(self, X, y, classes=None):
        self.bayes.partial_fit(self.hasher.transform(X["text"]), y, classes=classes)
        self.classes_ = self.bayes.classes_

    def predict_proba(self, X):
        return self.bayes.predict_proba(self.hasher.transform(X["text"]))
