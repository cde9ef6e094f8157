"""Meta-estimators for streams in which time matters."""

from ._forecaster import Forecaster
from ._late_labels import LateLabels

__all__ = ["Forecaster", "LateLabels"]

# A saved model names its class. The public name is the one that will always exist.
Forecaster.__module__ = LateLabels.__module__ = __name__
