"""Any mix of calls gives the same model with and without refused calls and saving in between."""

import enum

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)
from sklearn.base import clone
from subjects import (
    CHUNK,
    PROBE,
    SAVERS,
    assert_alike,
    assert_same_future,
    blobs,
    having,
    is_autoencoder,
    is_stream_classifier,
    subjects,
)

NAMES = np.array(["m", "c", "x", "a", "q"])
CHANGES = [
    {"batch_size": 7},
    {"class_weight": "balanced"},
    {"class_weight": {"c": 3}},
    {"epsilon": 1.0, "merge_ratio": 1.0},
    {"learning_rate_init": 0.02},
    {"max_history": 3},
    {"policy": "random", "replay_rows": 3, "replay_ratio": 1},
]
Name = enum.StrEnum("Name", NAMES.tolist())
FORMS = {
    "masked": lambda X, y: (np.ma.array(np.nan_to_num(X, nan=77), mask=np.isnan(X)), y),
    "masked rows": lambda X, y: (list(FORMS["masked"](X, y)[0]), y),
    "enum labels": lambda X, y: (X, [Name(label) for label in y]),
}
sizes = st.sampled_from([1, 1, 2, 5, CHUNK - 1, CHUNK, 2 * CHUNK + 3])
seeds = st.integers(0, 99)


class Stream(RuleBasedStateMachine):
    """``model`` suffers everything; ``twin`` gets only the calls that are meant to teach."""

    def __init__(self, estimator):
        super().__init__()
        self.model, self.twin = clone(estimator), clone(estimator)
        self.classes, self.n_rows, self.n_labelled = set(), 0, 0
        self.some_may_be_negligible = False  # such rows count towards no chunk

    def both(self, method, *args, **kwargs):
        for each in (self.model, self.twin):
            getattr(each, method)(*args, **kwargs)

    @initialize(under_way=st.booleans())
    def start(self, under_way):
        if under_way:
            self.learn(3 * CHUNK, 0, 2, False, None)

    @rule(
        size=sizes,
        seed=seeds,
        n_classes=st.integers(1, len(NAMES)),
        weighted=st.booleans(),
        declared=st.sampled_from([None, None, ["b", "m"]]),
    )
    def learn(self, size, seed, n_classes, weighted, declared):
        X, y = blobs(size, seed, n_classes)
        weights = (np.arange(size) + 1) % 4 if weighted else None
        self.both("partial_fit", X, NAMES[y], declared, weights)
        y = y[weights > 0] if weighted else y
        self.classes |= set(declared or [])
        self.count(NAMES[y])

    @rule(size=sizes, seed=seeds, form=st.sampled_from(sorted(FORMS)))
    def learn_another_form(self, size, seed, form):
        """The model gets the rows in some form, and its twin gets them plain."""
        X, y = blobs(size, seed)
        X[::3, 1] = np.nan
        self.model.partial_fit(*FORMS[form](X, NAMES[y]))
        self.twin.partial_fit(X, NAMES[y])
        self.count(NAMES[y])

    @rule(size=sizes, value=st.sampled_from([np.nan, 0.0, 1e9]))
    def outage(self, size, value):
        labels = NAMES[blobs(size)[1]]
        self.both("partial_fit", np.full((size, PROBE.shape[1]), value), labels)
        self.count(labels)

    @rule(seed=seeds, weight=st.sampled_from([1e6, 1e280]))
    def learn_a_heavy_row(self, seed, weight):
        self.both("partial_fit", blobs(1, seed)[0], NAMES[:1], None, [weight])
        self.count(NAMES[:1])
        self.some_may_be_negligible = True

    def count(self, labels):
        self.classes |= set(labels)
        self.n_rows += len(labels)
        self.n_labelled += len(labels)

    @rule(seed=seeds)
    def learn_one_row(self, seed):
        self.learn(1, seed, 1, False, None)

    @precondition(lambda self: is_autoencoder(self.model))
    @rule(size=sizes, seed=seeds)
    def learn_unlabelled(self, size, seed):
        self.both("partial_fit_unlabeled", blobs(size, seed)[0])
        self.n_rows += size

    @rule(change=st.sampled_from(CHANGES))
    def change_parameters(self, change):
        having(self.model, **change), having(self.twin, **change)

    @rule(size=sizes, fault=st.sampled_from(["row", "label", "length"]), fit=st.booleans())
    def refused_data(self, size, fault, fit):
        X, y = blobs(size)[0], ["new"] * size
        if fault == "row":
            X[-1, -1] = np.inf
        else:
            y[-1:] = [None] if fault == "label" else ["new", "new"]
        with pytest.raises(ValueError, match=r"infinity|missing label|inconsistent"):
            (self.model.fit if fit else self.model.partial_fit)(X, y)

    @rule(size=sizes, rate=st.sampled_from([-1, 1e300]))
    def refused_rate(self, size, rate):
        self.model.set_params(learning_rate_init=rate if is_autoencoder(self.model) else -1)
        with pytest.raises(ValueError, match="learning_rate_init"):
            self.model.partial_fit(blobs(size)[0], ["m"] * size, classes=["new"] * (size % 2))
        self.model.set_params(learning_rate_init=self.twin.learning_rate_init)

    @rule(save=st.sampled_from(SAVERS))
    def save_and_load(self, save):
        self.model = save(self.model)

    @invariant()
    def the_twins_agree_and_add_up(self):
        assert_alike(self.model, self.twin)
        assert getattr(self.model, "n_samples_seen_", 0) == self.n_rows
        assert list(getattr(self.model, "classes_", [])) == sorted(self.classes)
        if self.classes:
            np.testing.assert_allclose(self.model.predict_proba(PROBE).sum(axis=1), 1, rtol=1e-5)
            n_chunks, n_entries = self.n_labelled // CHUNK, len(self.model.history_["error"])
            assert (0 if self.some_may_be_negligible else min(n_chunks, 3)) <= n_entries <= n_chunks

    def teardown(self):
        assert_same_future(self.model, self.twin, lambda X, y: (X, NAMES[y]))


@pytest.mark.parametrize("estimator", subjects(is_stream_classifier, ["deep", "paper"]))
def test_any_mix_of_calls(estimator):
    quick = settings(max_examples=5, stateful_step_count=25)
    run_state_machine_as_test(lambda: Stream(estimator), settings=quick)
