"""Evaluate models on a stream: each predicts a batch first, and only then learns from it."""

from ._grid import prequential_grid
from ._grid_result import GridResult
from ._prequential import prequential
from ._result import PrequentialResult

__all__ = ["GridResult", "PrequentialResult", "prequential", "prequential_grid"]
