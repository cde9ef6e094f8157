"""Meta-estimators for streams in which time matters."""

from ._forecaster import Forecaster

__all__ = ["Forecaster"]

# A saved model names its class. The public name is the one that will always exist.
Forecaster.__module__ = __name__
