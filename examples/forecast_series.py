"""
Forecasts for many series
=========================

There are twelve simulated shops, from a kiosk to a hypermarket, and each has its own weekly
pattern. Every week, one model forecasts the next seven days for all of them, knowing which days
have an offer. It then learns what was sold.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from skdeepstream.temporal import Forecaster

rng, days = np.random.default_rng(0), pd.date_range("2024-01-01", periods=7 * 40)
frame = pd.MultiIndex.from_product([days, range(12)], names=["date", "shop"]).to_frame(index=False)
frame["offer"] = rng.random(len(frame)) < 0.1
usual = np.geomspace(5, 50_000, 12)[:, None] * rng.uniform(0.6, 1.4, (12, 7))
luck = rng.lognormal(0, 0.1, len(frame))
sales = rng.poisson(usual[frame.shop, frame.date.dt.day_of_week] * (1 + 0.5 * frame.offer) * luck)

week = (frame.date - days[0]).dt.days // 7
model = Forecaster(by="shop", time="date", horizon="7D").fit(frame[week < 30], sales[week < 30])
parts = []
for number in range(30, 40):
    rows, sold = frame[week == number], sales[week == number]
    low, median, high = model.predict_quantiles(rows, [0.05, 0.5, 0.95]).T
    parts.append(rows.assign(sold=sold, low=low, median=median, high=high))
    model.partial_fit(rows, sold)

result = pd.concat(parts)
error = (result.sold - result["median"]).abs().sum() / result.sold.sum()
covered = result.sold.between(result.low, result.high).mean()
print(f"The error is {error:.0%} of sales; the 90% band covers {covered:.0%}.")

_, axes = plt.subplots(2, sharex=True, figsize=(9, 5), layout="constrained")
for ax, shop in zip(axes, (1, 11), strict=True):
    shown = result[result.shop == shop]
    ax.fill_between(shown.date, shown.low, shown.high, alpha=0.25, label="90% band")
    ax.plot(shown.date, shown["median"], linewidth=1, label="Forecast")
    ax.plot(shown.date, shown.sold, "k.", markersize=4, label="Actual")
    ax.set(title=f"Shop {shop}", ylabel="Units sold")
axes[0].legend(ncols=3)
plt.show()
