"""
Under scikit-multiflow's evaluator
==================================

scikit-multiflow takes the classifiers without an adapter. ``ColdStartClassifier`` is needed here
only because of ``pretrain_size=0``, which asks for predictions before any learning.
"""

from sklearn.datasets import load_digits
from skmultiflow.data import DataStream
from skmultiflow.evaluation import EvaluatePrequential

from skdeepstream import RADAEClassifier, SDAEClassifier
from skdeepstream.compat import ColdStartClassifier

X, y = load_digits(return_X_y=True)
X, y = X[:1500], y[:1500]
models = [ColdStartClassifier(kind(random_state=0)) for kind in (RADAEClassifier, SDAEClassifier)]

evaluator = EvaluatePrequential(pretrain_size=0, batch_size=10)
evaluator.evaluate(DataStream(X, y), models, model_names=["RA-DAE", "SDAE"])

# If a model raises an error, the evaluator only prints it, and reports a partial score.
if evaluator.global_sample_count != len(y):
    raise RuntimeError(f"The evaluation stopped after {evaluator.global_sample_count} rows.")
