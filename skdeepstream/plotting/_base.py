"""What all displays share."""

from typing import Any, Self

from sklearn.exceptions import NotFittedError
from sklearn.pipeline import Pipeline

from .._extras import import_extra


class Display:
    ax_: Any
    figure_: Any

    def plot(self, ax: Any = None) -> Self:
        """Draw the figure.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, default=None
            Where to draw. None makes a new figure.

        Returns
        -------
        self
            The display, with ``ax_`` and ``figure_`` set.
        """
        if ax is None:
            pyplot = import_extra("matplotlib.pyplot", type(self).__name__)
            _, ax = pyplot.subplots(layout="constrained")
        self.ax_, self.figure_ = ax, ax.figure
        self._draw(ax)
        return self

    def _draw(self, ax: Any) -> None:
        raise NotImplementedError


def as_text(label: Any) -> str:
    """Keep matplotlib from reading a label as mathematics, or hiding it from the legend."""
    text = str(label).replace("$", r"\$")
    return f" {text}" if text.startswith("_") else text


def fitted_attribute(estimator: Any, name: str) -> Any:
    """Read an attribute of an estimator, or of a pipeline's last step."""
    while isinstance(estimator, Pipeline):
        estimator = estimator[-1]
    kind = type(estimator).__name__
    if hasattr(estimator, name):
        return getattr(estimator, name)
    if hasattr(estimator, "fit") and not hasattr(estimator, "n_features_in_"):
        raise NotFittedError(
            f"This {kind} is not fitted yet. After evaluate.prequential, the trained copies are "
            "in the result's `models`."
        )
    raise TypeError(f"This figure needs an estimator that has `{name}`, and {kind} has none.")


def finish_curves(ax: Any, ylabel: str) -> None:
    """Label the axes of a plot over the rows of a stream, and add its legend."""
    ax.set(xlabel="Rows seen", ylabel=ylabel)
    ax.xaxis.set_major_formatter("{x:,.0f}")
    ax.locator_params(axis="x", nbins=6)
    if ax.get_legend_handles_labels()[0]:
        ax.legend(fontsize="small")
