"""
Labels that come late, and silence that means no
================================================

An offer goes out every minute. A sale is reported within a few hours, and an offer with no sale
after a day has failed. A model that learns each label as it arrives hears of a new product's sales
long before its failures, and overrates it. ``LateLabels`` avoids that. See :doc:`/late_labels`.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from skdeepstream import RADAEClassifier
from skdeepstream.temporal import LateLabels

N_ROWS, N_HISTORY, BATCH = 10_000, 2000, 50
rng, ids = np.random.default_rng(0), np.arange(N_ROWS)
offers = pd.DataFrame(
    {
        "sent": pd.date_range("2024-03-01", periods=N_ROWS, freq="min"),
        "product": [f"product {n}" for n in ids // 600 + rng.integers(4, size=N_ROWS)],
        "discount": rng.uniform(0, 30, N_ROWS),
    }
)
sold = rng.random(N_ROWS) < 0.02 + 0.2 * (offers["discount"].to_numpy() / 30) ** 2
minutes_to_know = np.where(sold, rng.integers(1, 240, N_ROWS), 24 * 60)
known_at = np.where(ids < N_HISTORY, -1, ids + minutes_to_know)

models = {
    "LateLabels": LateLabels(
        RADAEClassifier(random_state=0), time="sent", timeout="24h", default=False
    ),
    "labels as they arrive": RADAEClassifier(random_state=0),
}
late, hasty = (each.partial_fit(offers[:N_HISTORY], sold[:N_HISTORY]) for each in models.values())
chances = {name: [] for name in models}
for start in range(N_HISTORY, N_ROWS, BATCH):
    new = slice(start, start + BATCH)
    for name, model in models.items():
        chances[name].extend(model.predict_proba(offers[new])[:, 1])
    late.observe(offers[new], ids[new])

    arrived = ids[(start <= known_at) & (known_at < start + BATCH)]
    sales = arrived[sold[arrived]]
    late.label(sales, sold[sales])  # only sales are reported; the other offers time out
    hasty.partial_fit(offers.iloc[arrived], sold[arrived])

results = pd.DataFrame(chances | {"sold": sold[N_HISTORY:]}, index=offers["sent"][N_HISTORY:])
print(results.mean().round(3).to_string())
print(f"{late.n_timed_out_} offers timed out, and {late.n_pending_} are pending")
results.resample("12h").mean().plot(ylabel="Mean chance of a sale", ylim=0)
plt.savefig("late_labels.png")
