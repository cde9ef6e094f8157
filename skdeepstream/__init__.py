"""scikit-learn estimators for data that keeps arriving and keeps changing."""

from . import compat, datasets, evaluate, model_selection, pipeline, plotting, temporal
from ._estimators.adaptive_dbn import AdaptiveDBNClassifier
from ._estimators.convolutional import ConvolutionalAutoencoder
from ._estimators.dbn import DeepBeliefNetwork
from ._estimators.dbn_classifier import DBNClassifier
from ._estimators.midae import MIDAEClassifier
from ._estimators.radae import RADAEClassifier
from ._estimators.regressor import RADAERegressor
from ._estimators.sdae import SDAEClassifier
from ._versions import show_versions

__all__ = [
    "AdaptiveDBNClassifier",
    "ConvolutionalAutoencoder",
    "DBNClassifier",
    "DeepBeliefNetwork",
    "MIDAEClassifier",
    "RADAEClassifier",
    "RADAERegressor",
    "SDAEClassifier",
    "compat",
    "datasets",
    "evaluate",
    "model_selection",
    "pipeline",
    "plotting",
    "show_versions",
    "temporal",
]
__version__ = "0.3.0"

# A saved model names its class. The public name is the one that will always exist.
for _estimator in (
    AdaptiveDBNClassifier,
    ConvolutionalAutoencoder,
    DBNClassifier,
    DeepBeliefNetwork,
    MIDAEClassifier,
    RADAEClassifier,
    RADAERegressor,
    SDAEClassifier,
):
    _estimator.__module__ = __name__
