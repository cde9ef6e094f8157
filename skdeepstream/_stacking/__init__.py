"""Mixing the experts with the latest rows, and calibrating the quantiles of the result."""
