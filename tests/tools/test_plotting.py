import io

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits
from sklearn.exceptions import NotFittedError
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import StandardScaler
from small_models import blobs, each_stream_classifier, small_model

from skdeepstream import DBNClassifier, DeepBeliefNetwork
from skdeepstream.evaluate import prequential
from skdeepstream.pipeline import StreamPipeline
from skdeepstream.plotting import (
    FilterDisplay,
    MetricDisplay,
    QValueDisplay,
    SampleDisplay,
    StructureDisplay,
)

matplotlib.use("agg")
X, Y = blobs()
DIGITS = load_digits(n_class=3, return_X_y=True)
NOT_MATHEMATICS = r"$\nosuchsymbol$"


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def legend_of(display):
    display.figure_.savefig(io.BytesIO())
    return [text.get_text() for text in display.ax_.get_legend().get_texts()]


@pytest.mark.parametrize("kind", ["window", "cumulative", "holdout"])
def test_metric_lines_are_the_recorded_curves(kind):
    result = prequential(GaussianNB(), X, Y, batch_size=20, window=40, holdout=(X[:30], Y[:30]))
    _, ax = plt.subplots()
    display = MetricDisplay.from_result(result, "kappa", kind=kind, ax=ax)
    assert display.ax_ is ax
    assert legend_of(display) == ["GaussianNB", "majority", "previous label"]
    for name, curve in result.curves.items():
        assert_array_equal(
            display.lines_[name].get_data(), (curve["n_samples_seen"], curve[f"{kind}_kappa"])
        )


def test_names_stay_text():
    models = {NOT_MATHEMATICS: GaussianNB(), "_mine": GaussianNB()}
    result = prequential(models, X, Y, metrics={NOT_MATHEMATICS: "accuracy"})
    display = MetricDisplay.from_result(result, baselines=False)
    assert legend_of(display) == [r"\$\nosuchsymbol\$", " _mine"]
    SampleDisplay(np.eye(2), [NOT_MATHEMATICS, "b"]).plot().figure_.savefig(io.BytesIO())


def test_actions_and_drifts_are_marked_where_they_happened():
    history = {
        "n_samples_seen": np.array([10, 20, 30, 40]),
        "width": np.array([4, 8, 8, 6]),
        "action": np.array(["none", "increment", "none", "merge"]),
        "drift": np.array([False, False, True, False]),
    }
    display = StructureDisplay(history).plot()
    assert legend_of(display) == ["width", "increment", "merge", "drift detected"]
    assert display.markers_["increment"].get_xydata().tolist() == [[20, 8]]
    assert display.markers_["merge"].get_xydata().tolist() == [[40, 6]]
    assert [segment[0, 0] for segment in display.markers_["drift"].get_segments()] == [30]


@each_stream_classifier
def test_width_and_filters_of_every_classifier_even_in_a_pipeline(name):
    pipeline = StreamPipeline([("s", StandardScaler()), ("m", small_model(name))]).fit(*DIGITS)
    model = pipeline[-1]
    display = StructureDisplay.from_estimator(pipeline)
    assert_array_equal(display.line_.get_ydata(), model.history_["width"])
    mosaic = FilterDisplay.from_estimator(pipeline, n_filters=6).image_.get_array()
    first, last = model.components_[[0, -1]]
    assert mosaic.shape == (2 * 9 - 1, 3 * 9 - 1)
    assert_allclose(mosaic[:8, :8].ravel(), first / np.abs(first).max(), rtol=1e-5)
    assert_allclose(mosaic[-8:, -8:].ravel(), last / np.abs(last).max(), rtol=1e-5)


def test_q_values_are_drawn_with_their_uncertainty():
    model = small_model("RADAEClassifier", chunk_size=10).fit(*blobs(800))
    display = QValueDisplay.from_estimator(model)
    for action in ("pool", "increment", "merge"):
        mean, spread = model.history_[f"q_{action}"], model.history_[f"q_{action}_std"]
        assert_array_equal(display.lines_[action].get_ydata(), mean)
        band = np.concatenate([path.vertices[:, 1] for path in display.bands_[action].get_paths()])
        assert_allclose(
            [band.min(), band.max()], [np.nanmin(mean - spread), np.nanmax(mean + spread)]
        )


def test_samples_have_a_line_for_each_class():
    images, digits = DIGITS
    model = small_model("AdaptiveDBNClassifier").fit(images, np.array(["c", "b", "a"])[digits])
    display = SampleDisplay.from_estimator(model, n_samples=12, random_state=0)
    assert [label.get_text() for label in display.ax_.get_yticklabels()] == ["a", "b", "c"]
    mosaic = display.image_.get_array()
    assert mosaic.shape == (3 * 9 - 1, 4 * 9 - 1)
    assert_allclose(mosaic[9:17, :8].ravel(), display.X[display.y == "b"][0])


def test_a_belief_network_has_samples_and_filters():
    network = DeepBeliefNetwork(hidden_layer_sizes=(8,), random_state=0).fit(DIGITS[0][:100] / 16)
    display = SampleDisplay.from_estimator(
        network, n_samples=1, image_shape=(4, 16), random_state=0
    )
    assert_allclose(display.image_.get_array(), network.sample(1, random_state=0).reshape(4, 16))
    assert len(FilterDisplay.from_estimator(network).filters) == 8


def test_a_table_is_drawn_as_strips():
    filters = FilterDisplay(np.array([[1, -2, 0, 0], [0, 0, 0, 0]])).plot()
    assert filters.image_.get_array().tolist() == [[0.5, -1, 0, 0], [0, 0, 0, 0]]
    samples = SampleDisplay(np.array([[0, 500, 7], [1, 100, 7]]), ["z", "a"]).plot()
    assert samples.image_.get_array().tolist() == [[1, 0, 0], [0, 1, 0]]


def fitted(name, n_rows=60):
    return small_model(name).fit(X[:n_rows], Y[:n_rows])


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: MetricDisplay.from_result(prequential(GaussianNB(), X, Y), "f1"), "not 'f1'"),
        (
            lambda: MetricDisplay.from_result(prequential(GaussianNB(), X, Y), kind="holdout"),
            "pass holdout",
        ),
        (lambda: StructureDisplay.from_estimator(small_model("SDAEClassifier")), "not fitted"),
        (lambda: StructureDisplay.from_estimator(fitted("SDAEClassifier", 9)), "chunk_size"),
        (lambda: QValueDisplay.from_estimator(fitted("SDAEClassifier")), "Only RADAE"),
        (lambda: QValueDisplay.from_estimator(fitted("RADAEClassifier")), "warm-up"),
        (lambda: SampleDisplay.from_estimator(fitted("SDAEClassifier")), "has none"),
        (
            lambda: FilterDisplay.from_estimator(fitted("SDAEClassifier"), image_shape=(2, 2)),
            "5 pixels",
        ),
    ],
)
def test_what_cannot_be_drawn_says_why_and_opens_no_figure(draw, message):
    with pytest.raises((NotFittedError, TypeError, ValueError), match=message):
        draw()
    assert not plt.get_fignums()


def test_samples_of_a_classifier_that_cannot_be_asked_for_each_class():
    static = DBNClassifier(hidden_layer_sizes=4, n_epochs=1, max_iter=2).fit(X, Y)
    declared = small_model("AdaptiveDBNClassifier").partial_fit(X, Y, classes=[7])
    for model in (static, declared):
        display = SampleDisplay.from_estimator(model, n_samples=12, random_state=0)
        rows, labels = model.sample(12, random_state=0)
        assert_array_equal(display.X, rows)
        assert_array_equal(display.y, labels)
