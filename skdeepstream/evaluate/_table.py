"""Scores as a table of text."""

import math

from ._drift import DRIFT_LOSSES


def format_table(rows: list[list[str]], n_names: int) -> str:
    """The first ``n_names`` columns go to the left, and the numbers to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join(
            (str.ljust if place < n_names else str.rjust)(cell, widths[place])
            for place, cell in enumerate(row)
        )
        for row in rows
    )


def format_number(column: str, value: float) -> str:
    if math.isnan(value):
        return "-"
    if column == "size_bytes":
        return f"{value:,.0f}"
    if column in DRIFT_LOSSES:
        return f"{value:,.1f}"
    units = ("mae", "rmse", "pinball_loss", "absolute_error", "squared_error")
    has_units = column.partition("[")[0].endswith(units)
    if abs(value) >= 1e7 or (has_units and 0 < abs(value) < 0.01):
        return f"{value:.3e}"
    return f"{value:.2f}" if column.endswith("_seconds") else f"{value:.4f}"
