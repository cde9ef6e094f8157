"""
A pipeline that goes on learning
================================

``StreamPipeline`` adds ``partial_fit`` to scikit-learn's ``Pipeline``. Here the scaler is updated
with every batch, and the PCA is fitted on the first batch only. Half-way through, the pipeline is
saved and loaded again.
"""

import joblib
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.preprocessing import MaxAbsScaler

from skdeepstream import RADAEClassifier
from skdeepstream.pipeline import StreamPipeline

X, y = load_digits(return_X_y=True)
model = StreamPipeline(
    [("scale", MaxAbsScaler()), ("pca", PCA(30)), ("radae", RADAEClassifier(random_state=0))]
)
for start in range(0, 1400, 200):
    model.partial_fit(X[start : start + 200], y[start : start + 200])
    print(f"After {start + 200:4} rows: accuracy {model.score(X[1400:], y[1400:]):.3f}")
    if start == 600:
        joblib.dump(model, "pipeline.joblib")
        model = joblib.load("pipeline.joblib")

print(f"The scaler saw {model['scale'].n_samples_seen_} rows, the PCA {model['pca'].n_samples_}.")
