"""The synthetic parcels of ``make_frame_stream``, and their hours until delivery."""

from typing import Any

import numpy as np

PROMISED_HOURS = 48.0
_START = np.datetime64("2024-01-01T00:00:00")  # a Monday
_SECONDS_A_ROW = 600
_SHARE_UNWEIGHED = 0.1

# Each pair is the hours that a value adds to a delivery, before the drift and after it.
_CITIES = {"Cairo": (6, -6), "Lima": (9, 3), "Oslo": (-9, 6), "Pune": (0, -9), "Rome": (-6, 6)}
_REQUESTS = {
    "send it express": (-9, -3),
    "urgent, customer is waiting": (-6, -9),
    "leave at the door": (0, -6),
    "fragile, handle with care": (6, 9),
    "needs a customs form": (9, 0),
    "call before delivery": (0, 9),
}
_WEEKEND_HOURS = (7, -5)
_HOURS_FOR_WEIGHT = (6, -4)  # for each standard deviation of its logarithm
_SLOWEST_HOUR = (18, 8)
_CONTENTS = ["books", "two lamps", "spare parts", "a gift", "shoes", "tea", "a printer", "toys"]
_ENDINGS = ["", "", " please", ", thanks", " as agreed", " this time"]


def draw(
    positions: np.ndarray,
    changed: np.ndarray,
    rng: np.random.Generator,
    notes_rng: np.random.Generator | None,
) -> tuple[Any, np.ndarray, np.ndarray]:
    """The frame for these rows of the stream, and the mean and spread of each row's hours."""
    import pandas

    n_rows, era = len(positions), changed.astype(int)
    city = rng.integers(len(_CITIES), size=n_rows)
    seconds = positions * _SECONDS_A_ROW + rng.integers(_SECONDS_A_ROW, size=n_rows)
    heaviness = rng.standard_normal(n_rows)
    weight = np.round(2 * np.exp(0.6 * heaviness), 2)
    columns = {
        "city": pandas.Categorical.from_codes(city, list(_CITIES)),
        "sent": _START + seconds.astype("m8[s]"),
        "weight": np.where(rng.random(n_rows) < _SHARE_UNWEIGHED, np.nan, weight),
    }
    hour, is_weekend = seconds / 3600 % 24, seconds // 86_400 % 7 >= 5
    mean = (
        PROMISED_HOURS
        + np.array(list(_CITIES.values()))[city, era]
        + 6 * np.cos(2 * np.pi * (hour - np.take(_SLOWEST_HOUR, era)) / 24)
        + np.take(_WEEKEND_HOURS, era) * is_weekend
        + np.take(_HOURS_FOR_WEIGHT, era) * heaviness
    )
    if notes_rng is not None:
        requests = list(_REQUESTS)
        choices = notes_rng.integers(
            [len(_CONTENTS), len(requests), len(_ENDINGS)], size=(n_rows, 3)
        )
        columns["note"] = [
            f"{_CONTENTS[content]}: {requests[request]}{_ENDINGS[ending]}"
            for content, request, ending in choices
        ]
        mean += np.array(list(_REQUESTS.values()))[choices[:, 1], era]
    return pandas.DataFrame(columns, index=positions), mean, 0.5 + 0.75 * weight
