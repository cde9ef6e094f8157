"""
Predictions with an interval
============================

The model predicts the hours until a parcel is delivered, from its city, date and weight, and gives
a 90% interval. The relationship changes half-way through the stream. The interval then widens, and
narrows again as the model learns the new relationship.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from skdeepstream import RADAERegressor
from skdeepstream.datasets import make_frame_stream

batches = iter(make_frame_stream(n_batches=160, batch_size=25, regression=True, random_state=0))
model = RADAERegressor(random_state=0).partial_fit(*next(batches))
parts = []
for frame, hours in batches:
    low, high = model.predict_interval(frame, coverage=0.9).T
    parts.append(frame.assign(hours=hours, forecast=model.predict(frame), low=low, high=high))
    model.partial_fit(frame, hours)

parcels = pd.concat(parts, ignore_index=True)[100:]
covered = parcels.hours.between(parcels.low, parcels.high)
error = np.abs(parcels.hours - parcels.forecast).mean()
print(f"Mean absolute error {error:.1f} hours; the 90% band covers {covered.mean():.0%}.")

shown = parcels[parcels.city == parcels.city.mode()[0]][::4]
_, ax = plt.subplots(figsize=(9, 4), layout="constrained")
ax.fill_between(shown.sent, shown.low, shown.high, alpha=0.25, label="90% band")
ax.plot(shown.sent, shown.forecast, linewidth=1, label="Forecast")
ax.plot(shown.sent, shown.hours, "k.", markersize=4, label="Actual")
ax.set(title=f"Every fourth parcel to {shown.city.iloc[0]}", ylabel="Hours until delivery")
ax.legend()
plt.show()
