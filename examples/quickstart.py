"""
Quick start: a drifting stream of digits
========================================

RA-DAE and scikit-learn's ``MLPClassifier`` each predict a batch of handwritten digits, and then
learn from it. The share of each digit drifts over time. A model that forgets the digits that have
become rare can still do well on the next batch, but does badly on a held-out set of all digits. The
data ships with scikit-learn (E. Alpaydin and C. Kaynak, UCI).
"""

import matplotlib.pyplot as plt
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler

from skdeepstream import RADAEClassifier
from skdeepstream.datasets import make_drifting_stream
from skdeepstream.evaluate import prequential
from skdeepstream.pipeline import StreamPipeline
from skdeepstream.plotting import MetricDisplay, StructureDisplay

X, y = load_digits(return_X_y=True)
X, X_test, y, y_test = train_test_split(X, y, stratify=y, random_state=0)
stream = make_drifting_stream(X, y, n_batches=100, batch_size=100, masking=0.1, random_state=0)

# The MLP gets a scaler, and a learning rate and batch size that were tuned on this stream. RA-DAE
# gets raw pixels. Its only change from the defaults is a smaller chunk, so that it can adjust its
# width more often on this short stream.
mlp = MLPClassifier(learning_rate_init=0.003, batch_size=10, random_state=0)
models = {
    "RADAEClassifier": RADAEClassifier(chunk_size=200, random_state=0),
    "MLPClassifier": StreamPipeline([("scale", StandardScaler()), ("mlp", mlp)]),
}
result = prequential(models, stream, metrics="error", holdout=(X_test, y_test), record_every=200)
print(result)

figure, axes = plt.subplots(3, sharex=True, figsize=(8, 8), layout="constrained")
MetricDisplay.from_result(result, baselines=False, ax=axes[0])
MetricDisplay.from_result(result, kind="holdout", baselines=False, ax=axes[1])
StructureDisplay.from_estimator(result.models["RADAEClassifier"], ax=axes[2])
axes[0].set(title="Handwritten digits whose class shares drift", ylim=(0, 0.25))
axes[1].set(ylim=(0, 0.25))
axes[2].set(ylabel="RA-DAE's hidden units")
for ax in axes:
    ax.label_outer()
figure.savefig("quickstart.png", dpi=120)
print("Saved quickstart.png")
