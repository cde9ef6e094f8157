"""
The digits that an Adaptive DBN remembers
=========================================

The ten digit classes arrive one after another and never return, and the model keeps none of their
rows. After each new class, it generates examples of every class that it knows. They make one line
of the picture.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from skdeepstream import AdaptiveDBNClassifier

X, X_test, y, y_test = train_test_split(*load_digits(return_X_y=True), random_state=0)
model = AdaptiveDBNClassifier(n_epochs=30, random_state=0)
tiles = np.zeros((10, 20, 8, 8))
accuracies = []
for digit in range(10):
    new = y == digit
    # End the chunk with this call, so that every row is learned and none stays queued.
    model.set_params(chunk_size=new.sum()).partial_fit(X[new], y[new])
    wanted = np.repeat(model.classes_, 2)
    rows, _ = model.sample(len(wanted), y=wanted, random_state=digit)
    tiles[digit, : len(rows)] = rows.reshape(-1, 8, 8)
    known = y_test <= digit
    accuracies.append(model.score(X_test[known], y_test[known]))
    print(f"after digit {digit}: {accuracies[-1]:.1%} of the known digits are recognised")

framed = np.pad(tiles, [(0, 0), (0, 0), (1, 1), (1, 1)])
figure, ax = plt.subplots(figsize=(8, 4), layout="constrained")
ax.imshow(np.block([list(line) for line in framed]), cmap="gray_r")
ax.set_yticks(10 * np.arange(10) + 4.5, [f"after {i}: {a:.0%}" for i, a in enumerate(accuracies)])
ax.set(xticks=[], title="Generated digits, and test accuracy on the digits seen so far")
figure.savefig("generated_digits.png")
