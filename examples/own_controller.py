"""
Try a controller of your own
============================

``policy`` may be a function of your own. After each chunk it gets some statistics, and returns an
action for the first hidden layer and a number of units. This one adds units while the error is
high. It is compared with the default Q-learning, and both models start with only four units.
"""

import matplotlib.pyplot as plt
from sklearn.datasets import load_digits

from skdeepstream import RADAEClassifier
from skdeepstream.datasets import make_stationary_stream


def grow_while_wrong(observation):
    if observation["error"] > 0.05:
        return "increment", observation["width"] // 2
    return "pool", 0


X, y = load_digits(return_X_y=True)
figure, (errors, widths) = plt.subplots(2, sharex=True)
for name, policy in {"Q-learning": "q-learning", "Grow while wrong": grow_while_wrong}.items():
    model = RADAEClassifier(4, policy=policy, chunk_size=200, random_state=0)
    for batch in make_stationary_stream(X, y, n_batches=30, batch_size=200, random_state=0):
        model.partial_fit(*batch)
    history = model.history_
    errors.plot(history["n_samples_seen"], history["error"], label=name)
    widths.step(history["n_samples_seen"], history["width"], where="post")
errors.set(ylabel="Error")
errors.legend()
widths.set(xlabel="Rows", ylabel="Units")
figure.savefig("own_controller.png")
