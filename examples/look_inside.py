"""
Look inside the models
======================

The figure shows RA-DAE's width, Q-values and filters on a stream whose labels change their meaning
half-way. It also shows digits that an Adaptive DBN generates.
"""

import matplotlib.pyplot as plt
from sklearn.datasets import load_digits

from skdeepstream import AdaptiveDBNClassifier, RADAEClassifier
from skdeepstream.datasets import make_drifting_stream
from skdeepstream.plotting import FilterDisplay, QValueDisplay, SampleDisplay, StructureDisplay

X, y = load_digits(return_X_y=True)
stream = make_drifting_stream(X, y, n_batches=60, batch_size=100, masking=0.1, random_state=0)
radae = RADAEClassifier(chunk_size=100, random_state=0)
for index, (rows, labels) in enumerate(stream):
    radae.partial_fit(rows, labels if index < 30 else (labels + 1) % 10)
dbn = AdaptiveDBNClassifier(random_state=0).partial_fit(X, y)

figure, axes = plt.subplots(2, 2, figsize=(11, 8), layout="constrained")
StructureDisplay.from_estimator(radae, ax=axes[0, 0]).ax_.set_title("RA-DAE: width and actions")
QValueDisplay.from_estimator(radae, ax=axes[0, 1]).ax_.set_title("RA-DAE: value of each action")
FilterDisplay.from_estimator(radae, ax=axes[1, 0]).ax_.set_title("RA-DAE: filters")
SampleDisplay.from_estimator(dbn, random_state=0, ax=axes[1, 1])
axes[1, 1].set_title("Adaptive DBN: samples")
figure.savefig("look_inside.png")
