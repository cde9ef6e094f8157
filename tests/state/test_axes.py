"""Every saved array declares its axes, or a new class, column or snapshot would pass it by."""

import numpy as np
import pytest

import skdeepstream as sk
from skdeepstream._state.axes import every_part
from skdeepstream._state.parts import Part

pd = pytest.importorskip("pandas")

# The kinds of part whose arrays share no axis with another's, and those that follow such changes by
# methods of their own. This may only shrink.
WITHOUT_AXES = {"bags", "q_curve"} | {"column_watch", "oddness", "landmarks"}


def undeclared(root):
    """The saved arrays below ``root`` that are not in ``axes``, or have other dimensions there."""
    return {
        f"{part.kind}.{name}"
        for part in every_part(root)
        for name, value in vars(part).items()
        if isinstance(value, np.ndarray)
        and not name.startswith("_")
        and part.kind not in WITHOUT_AXES
        and value.ndim != len(part.axes.get(name, ()))
    }


@pytest.mark.parametrize(
    "model",
    [
        pytest.param(sk.RADAEClassifier(8), id="radae"),
        pytest.param(sk.MIDAEClassifier.from_paper(hidden_layer_sizes=(8, 4)), id="midae_paper"),
        pytest.param(sk.RADAERegressor(8), id="regressor"),
    ],
)
def test_every_saved_array_of_a_model_declares_its_axes(model):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "number": rng.normal(size=303),
            "name": rng.choice(["north", "south"], 303),
            "time": pd.date_range("2024-01-01", periods=303, freq="h"),
            "text": [f"the note on row {row}" for row in range(303)],
        }
    )
    y = rng.integers(2, size=303)
    model.set_params(chunk_size=50, random_state=0)
    model.partial_fit(X[:300], y[:300]).partial_fit(X[300:], y[300:])  # the last rows wait
    assert undeclared(model._model) == set()


def test_an_array_without_axes_or_with_too_few_is_found():
    class Careless(Part, kind="careless"):
        axes = {"declared": ("class",), "short": ("class",)}

    part = Careless()
    part.declared, part.short, part.missing = np.zeros(2), np.zeros((2, 2)), np.zeros(2)
    part._cache = np.zeros(2)
    assert undeclared(part) == {"careless.short", "careless.missing"}
