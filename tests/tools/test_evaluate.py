"""What the evaluator asks, teaches and returns."""

import gc
import io
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from river.stream import simulate_qa
from scipy import sparse
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from small_models import STREAM_CLASSIFIERS, blobs, each_stream_classifier, small_model

from skdeepstream.datasets import make_class_incremental_stream
from skdeepstream.evaluate import _prequential, prequential
from skdeepstream.pipeline import StreamPipeline

X, Y = blobs()
ROW_NUMBERS = np.arange(8)[:, None]


class Diary:
    """Writes down the row numbers of every call."""

    def __init__(self):
        self.calls = []

    def _write(self, verb, X):
        self.calls.append(verb + "".join(map(str, X[:, 0])))

    def partial_fit(self, X, y):
        self._write("learn", X)

    def partial_fit_unlabeled(self, X):
        self._write("look", X)

    def predict(self, X):
        self._write("ask", X)
        return np.zeros(len(X), int)


def diary_of(y=(0, 1) * 4, **options):
    result = prequential(Diary(), ROW_NUMBERS, y, batch_size=2, **options)
    return " ".join(result.models["Diary"].calls)


def assert_same_curves(result, expected, rtol=0):
    assert list(result.curves) == list(expected.curves)
    for name, curve in expected.curves.items():
        for column, values in curve.items():
            assert_allclose(result.curves[name][column], values, rtol, err_msg=f"{name} {column}")


def test_every_row_is_asked_before_it_is_learned():
    assert diary_of() == "learn01 ask23 learn23 ask45 learn45 ask67 learn67"


def test_late_labels_wait_for_exactly_that_many_rows():
    assert diary_of(delay=3) == "learn0 ask45 learn12 ask67 learn34 learn567"


def test_each_row_can_have_its_own_delay():
    # The labels arrive when 6, 2, 4, 4, 14, 7, 9 and 8 rows have been seen.
    delay = [5, 0, 1, 0, 9, 1, 2, 0]
    assert diary_of(delay=delay) == "learn1 ask23 learn23 ask45 learn0 ask67 learn57 learn64"
    assert diary_of(delay=delay, max_samples=4) == "learn1 ask23 learn23 learn0"
    assert diary_of(delay=pd.Series([3.0] * 8)) == diary_of(delay=3)


class Order(Diary):
    def partial_fit(self, X, y, sample_weight):
        self.calls += zip(np.asarray(X)[:, 0], y, sample_weight - 1, strict=True)

    def predict(self, X):
        self.calls += [(row, None, None) for row in np.asarray(X)[:, 0]]
        return np.zeros(len(X), int)


@pytest.mark.parametrize("convert", [np.asarray, pd.DataFrame, pl.DataFrame])
def test_own_delays_keep_rivers_order_of_events(convert):
    rows, delay = np.arange(60), np.random.default_rng(0).permutation(60) % 13
    options = {"batch_size": 1, "pretrain_size": 1, "delay": delay, "sample_weight": rows + 1}
    calls = prequential(Order(), convert(rows[:, None]), rows, **options).models["Order"].calls
    # river counts the row itself into a delay. The fraction orders labels that come together.
    pairs = [({"row": row}, row) for row in rows[1:]]
    events = simulate_qa(pairs, "row", lambda x, row: delay[row] + 0.5 + row / 1000)
    assert calls[1:] == [(x["row"], y, y) for _, x, y in events]


def test_pretraining_is_one_call_without_delay():
    assert diary_of(pretrain_size=3, delay=2) == "learn012 ask34 ask56 learn34 ask7 learn5 learn67"


@pytest.mark.parametrize(
    "y",
    [
        [0, None, 1, None, None, None, 0, 1],
        ["a", np.nan, "b", np.nan, np.nan, np.nan, "a", "b"],
        np.array([0, np.nan, 1, np.nan, np.nan, np.nan, 0, 1]),
        pd.Series([0, None, 1, None, None, None, 0, 1], dtype="Int64"),
        pd.Series(["a", None, "b", None, None, None, "a", "b"], dtype="string"),
        pd.Series(["a", None, "b", None, None, None, "a", "b"], dtype="category"),
        pl.Series([False, None, True, None, None, None, False, True]),
    ],
)
def test_rows_without_labels_are_shown_but_not_scored(y):
    assert diary_of(y) == "look1 learn0 ask2 look3 learn2 look45 ask67 learn67"
    assert diary_of(y, use_unlabeled=False) == "learn0 ask2 learn2 ask67 learn67"


def test_hidden_labels_are_scored_but_reach_no_model():
    X, y = blobs(2000)
    result = prequential(GaussianNB(), X, y, label_fraction=0.2, random_state=0)
    assert result.n_samples_scored == 1900
    assert result.models["GaussianNB"].class_count_.sum() == pytest.approx(400, abs=50)
    again = prequential(GaussianNB(), X, y, label_fraction=0.2, random_state=0)
    assert_same_curves(again, result)


@each_stream_classifier
def test_few_late_labels_still_teach_our_models(name):
    X, y = blobs(600)
    options = {"label_fraction": 0.5, "delay": 30, "batch_size": 50, "random_state": 0}
    scores = prequential({name: small_model(name)}, X, y, **options).scores
    assert scores[name]["accuracy"] > scores["majority"]["accuracy"] + 0.15


def test_baselines_know_only_the_labels_that_have_arrived():
    y = [0, 0, 1, 1, 1, 1, 1, 0]
    prompt = prequential(Diary(), ROW_NUMBERS, y, batch_size=1).scores
    late = prequential(Diary(), ROW_NUMBERS, y, batch_size=1, delay=1).scores
    assert prompt["previous label"]["accuracy"] == 5 / 7
    assert prompt["majority"]["accuracy"] == 3 / 7
    assert late["previous label"]["accuracy"] == 3 / 6
    assert late["majority"]["accuracy"] == 1 / 6


def test_a_fitted_model_is_scored_from_the_first_row_and_left_alone():
    model = GaussianNB().fit(X[:50], Y[:50])
    before = pickle.dumps(model)
    result = prequential(model, X[50:], Y[50:])
    assert result.n_samples_scored == 250
    assert result.models["GaussianNB"].class_count_.sum() == 300
    assert pickle.dumps(model) == before
    assert prequential([model, GaussianNB()], X[50:], Y[50:]).n_samples_scored == 150


FROZEN = {
    "snapshot": lambda: small_model("SDAEClassifier").fit(X[:50], Y[:50]).snapshot(),
    "frozen learner": lambda: FrozenEstimator(small_model("SDAEClassifier").fit(X[:50], Y[:50])),
    "no partial_fit": lambda: FrozenEstimator(LogisticRegression().fit(X[:50], Y[:50])),
    "pipeline": lambda: StreamPipeline([("last", FROZEN["snapshot"]())]),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", FROZEN)
def test_a_frozen_model_is_scored_and_not_taught(kind):
    frozen = FROZEN[kind]()
    hits = frozen.predict(X) == Y
    options = {"label_fraction": 0.5, "sample_weight": np.ones(300), "random_state": 0}
    result = prequential({"frozen": frozen, "learner": GaussianNB()}, X, Y, **options)
    assert result.scores["frozen"]["accuracy"] == hits[100:].mean()
    assert_array_equal(result.models["frozen"].predict(X) == Y, hits)
    assert not result.alarms
    assert prequential({"alone": frozen}, X, Y).scores["alone"]["accuracy"] == hits.mean()


COUNTS = np.abs(X).round()
FRAME = pd.DataFrame(COUNTS, columns=list("abcde"), index=np.arange(300)[::-1]).assign(label=Y)
EDGES = [(0, 1), (1, 1), (1, 130), (130, 141), (141, 300)]


def reused_buffer():
    buffer = np.empty((10, 5))
    for start in range(0, 300, 10):
        buffer[:] = COUNTS[start : start + 10]
        yield buffer, Y[start : start + 10]


FORMS = {
    "lists": lambda: (COUNTS.tolist(), Y.tolist()),
    "float column of labels": lambda: (COUNTS, Y[:, None].astype(float)),
    "coo": lambda: (sparse.coo_matrix(COUNTS), Y),
    "pandas": lambda: (FRAME.drop(columns="label"), FRAME["label"]),
    "pandas with label": lambda: (FRAME, "label"),
    "polars with label": lambda: (pl.from_pandas(FRAME), "label"),
    "csv": lambda: (pd.read_csv(io.StringIO(FRAME.to_csv(index=False)), chunksize=37), "label"),
    "polars chunks": lambda: (pl.from_pandas(FRAME).iter_slices(37), "label"),
    "pairs": lambda: ([(COUNTS[a:b], Y[a:b]) for a, b in EDGES],),
    "list pairs": lambda: (((COUNTS[a:b].tolist(), Y[a:b].tolist()) for a, b in EDGES),),
    "sparse pairs": lambda: (((sparse.csc_array(COUNTS[a:b]), Y[a:b]) for a, b in EDGES),),
    "reused buffer": lambda: (reused_buffer(),),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_stream_gives_the_same_curves(form):
    options = {"batch_size": 25, "pretrain_size": 40, "delay": 7, "window": 60}
    options |= {"classes": [0, 1, 2], "metrics": ["accuracy", "log_loss"]}
    expected = prequential(MultinomialNB(), COUNTS, Y, **options)
    result = prequential(MultinomialNB(), *FORMS[form](), **options)
    # MultinomialNB rounds its sparse and dense products differently.
    assert_same_curves(result, expected, rtol=1e-12 if form in ("coo", "sparse pairs") else 0)
    assert (result.n_samples_seen, result.n_samples_scored) == (300, 260)


def test_an_iterable_keeps_its_own_batches_by_default():
    batches = ((ROW_NUMBERS[a:b], np.zeros(b - a)) for a, b in [(0, 3), (3, 4), (4, 8)])
    calls = prequential(Diary(), batches).models["Diary"].calls
    assert calls == ["learn012", "ask3", "learn3", "ask4567", "learn4567"]


def test_a_peer_that_insists_on_classes_gets_them_where_they_are_known():
    order = np.argsort(Y)
    for data in [(X[order], Y[order]), (make_class_incremental_stream(X, Y, classes_per_task=1),)]:
        result = prequential([MLPClassifier(3), SGDClassifier()], *data)
        assert [model.classes_.tolist() for model in result.models.values()] == [[0, 1, 2]] * 2
    with pytest.raises(ValueError, match=r"'MLPClassifier' must be told.*classes=\[\.\.\.\]"):
        prequential(MLPClassifier(3), iter([(X, Y)]))


def test_the_held_out_set_is_scored_after_the_last_late_label():
    options = {"holdout": (X[200:], Y[200:]), "batch_size": 20, "delay": 90, "record_every": 40}
    result = prequential(SGDClassifier(random_state=0), X[:200], Y[:200], **options)
    model = result.models["SGDClassifier"]
    assert result.scores["SGDClassifier"]["holdout_accuracy"] == model.score(X[200:], Y[200:])
    assert result.curves["SGDClassifier"]["n_samples_seen"].tolist() == [120, 160, 200]
    assert model.t_ == 201


def test_parallel_models_give_the_serial_result(monkeypatch):
    monkeypatch.setattr(_prequential, "_ROWS_PER_DISPATCH", 100)
    large = MLPClassifier((27_000,), random_state=0)  # joblib would map its weights read-only
    models = [*map(small_model, STREAM_CLASSIFIERS), large]
    options = {"batch_size": 50, "delay": 10, "metrics": ["kappa", "log_loss"], "window": 100}
    serial = prequential(models, X, Y, **options)
    parallel = prequential(models, X, Y, n_jobs=2, **options)
    assert_same_curves(parallel, serial)
    for name, model in serial.models.items():
        assert_array_equal(parallel.models[name].predict_proba(X), model.predict_proba(X))


class Forgetful:
    classes_ = np.array([0, 1])

    def partial_fit(self, X, y):
        pass

    def predict(self, X):
        return np.zeros(len(X), int)

    def predict_proba(self, X):
        return np.full((len(X), 2), 0.5)


def test_memory_does_not_grow_with_the_stream(monkeypatch):
    monkeypatch.setattr("skdeepstream.evaluate._contestant.SAMPLE_SIZE", 200)
    held = []

    def batches():
        for index in range(100):
            if index in (30, 99):
                gc.collect()
                held.append(tracemalloc.get_traced_memory()[0])
            yield np.ones((200, 20)), np.arange(200) % 2

    options = {"window": 100, "record_every": 10**6, "delay": 300}
    tracemalloc.start()
    try:
        prequential(Forgetful(), batches(), metrics=["kappa", "roc_auc"], **options)
    finally:
        tracemalloc.stop()
    assert held[1] - held[0] < 69 * 200 * 4  # less than half a pointer for each further row


def test_the_result_prints_and_converts():
    result = prequential([GaussianNB(), GaussianNB()], X, Y, metrics="accuracy")
    names = ["GaussianNB-1", "GaussianNB-2", "majority", "previous label"]
    header, first, *_, footer = str(result).splitlines()
    assert header.split() == ["model", "accuracy", "learn_seconds", "predict_seconds", "size_bytes"]
    assert first.split()[:2] == [names[0], f"{result.scores[names[0]]['accuracy']:.4f}"]
    assert footer == "200 of 300 rows scored"
    frame = result.to_frame()
    assert list(frame.index) == names
    assert frame.loc[names[0], "size_bytes"] == len(pickle.dumps(result.models[names[0]], -1))
    assert frame.loc[names[0], ["learn_seconds", "predict_seconds"]].min() > 0
    curves = result.to_frame(curves=True)
    assert curves.loc[("majority", 300), "cumulative_accuracy"] == frame.loc["majority", "accuracy"]


def test_a_model_that_cannot_be_pickled_has_no_size():
    model = StreamPipeline([("f", FunctionTransformer(lambda X: X)), ("nb", GaussianNB())])
    assert np.isnan(prequential(model, X, Y).scores["StreamPipeline"]["size_bytes"])


def test_progress_goes_to_standard_error(capsys):
    prequential(GaussianNB(), X, Y)
    out, err = capsys.readouterr()
    assert not out
    assert "#] 300 of 300 rows" in err
    prequential(GaussianNB(), X, Y, progress=False)
    assert not capsys.readouterr().err


def test_a_failing_model_is_named_with_its_place():
    broken = X.copy()
    broken[150] = np.inf
    with pytest.raises(ValueError, match="infinity") as caught:
        prequential({"mine": GaussianNB()}, broken, Y)
    assert caught.value.__notes__ == ["Raised by the model 'mine' at row 200."]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"models": []}, "models is empty"),
        ({"models": GaussianNB}, "Pass an instance"),
        ({"models": make_pipeline(GaussianNB())}, "StreamPipeline"),
        ({"models": {"majority": GaussianNB()}}, "other than"),
        ({"y": Y[1:]}, "300 rows but y has 299"),
        ({"y": None}, "y must hold its labels"),
        ({"y": X[:, 0]}, "not a class"),
        ({"y": X[:, :2]}, "several labels a row, each must be 0, 1"),
        ({"y": ["1", *Y[1:]]}, "a mix of int, str"),
        ({"X": "rows.csv", "y": "label"}, "read_csv"),
        ({"X": FRAME, "y": "Label"}, "no label column 'Label' among"),
        ({"X": [FRAME], "y": None}, "name of the label column"),
        ({"X": [FRAME[:50], FRAME.iloc[:, 1:]], "y": "label", "batch_size": 70}, "columns changed"),
        ({"X": [], "y": None}, "no rows"),
        ({"batch_size": 300}, "smaller batch_size"),
        ({"delay": 300}, "could be scored"),
        ({"delay": -1}, "delay"),
        ({"delay": np.full(300, -1)}, "whole number of rows"),
        ({"delay": np.full(300, 0.5)}, "whole number of rows"),
        ({"delay": np.full(300, np.nan)}, "never arrives"),
        ({"delay": np.zeros(299)}, "299 values, but X has more"),
        ({"delay": np.zeros(301)}, "301 values, but X had 300"),
        ({"batch_size": 0}, "batch_size"),
        ({"window": 0}, "window"),
        ({"label_fraction": 5}, "label_fraction"),
        ({"holdout": X}, "pair"),
        ({"metrics": "acuracy"}, "Unknown metric 'acuracy'"),
        ({"metrics": "f1"}, "'f1' does not suit these labels"),
        ({"metrics": []}, "metrics is empty"),
    ],
)
def test_bad_input_names_its_cause(arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        prequential(**{"models": GaussianNB(), "X": X, "y": Y} | arguments)


@pytest.mark.parametrize(("terminal", "start"), [(True, "\r["), (False, "[")])
def test_only_a_terminal_gets_carriage_returns(monkeypatch, terminal, start):
    stream = io.StringIO(newline="")
    stream.isatty = lambda: terminal
    monkeypatch.setattr("sys.stderr", stream)
    prequential(GaussianNB(), X, Y)
    assert stream.getvalue().startswith(start)
    assert ("\r" in stream.getvalue()) == terminal


@pytest.mark.filterwarnings("error")
def test_a_list_of_whole_streams_is_noticed():
    with pytest.warns(UserWarning, match="one stream of only 2 batches.*once for each"):
        prequential(GaussianNB(), [(X, Y), (X, Y)], classes=[0, 1, 2])
    prequential(GaussianNB(), [(X, Y), (X, Y)], classes=[0, 1, 2], batch_size=100)
    with pytest.raises(TypeError, match="whole streams, call prequential once for each"):
        prequential(GaussianNB(), 2 * [make_class_incremental_stream(X, Y)])
