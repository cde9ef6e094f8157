"""
Tune a model on a stream
========================

This is scikit-learn's ``GridSearchCV``, with a splitter that keeps the rows in order, and a scorer
that tests on each batch and then trains on it. See :doc:`/search`.
"""

from sklearn.datasets import load_digits
from sklearn.model_selection import GridSearchCV

from skdeepstream import RADAEClassifier
from skdeepstream.model_selection import StreamSplit, prequential_scorer

X, y = load_digits(return_X_y=True)
search = GridSearchCV(
    RADAEClassifier(max_iter=1, shuffle=False, random_state=0),  # fit is then one pass, in order
    {"learning_rate_init": [0.00001, 0.003, 1.0]},
    scoring=prequential_scorer(batch_size=50),
    cv=StreamSplit(),
    n_jobs=2,
).fit(X[:1200], y[:1200])

results = search.cv_results_
for params, score in zip(results["params"], results["mean_test_score"], strict=True):
    print(f"{score:.3f}  {params}")

model = search.best_estimator_.partial_fit(X[1200:1500], y[1200:1500])  # it goes on learning
print(f"Accuracy on the last rows: {model.score(X[1500:], y[1500:]):.3f}")
