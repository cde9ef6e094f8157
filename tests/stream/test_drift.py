"""The drift test against SciPy's G-test, and what the classifiers do when it fires."""

import math
from copy import copy

import numpy as np
import pytest
from scipy.stats import chi2_contingency
from sklearn.base import clone
from subjects import blobs, is_stream_classifier, learner_of, make, subjects

from skdeepstream import SDAEClassifier
from skdeepstream._stream.drift import DriftTest


def misses(seed, *stretches):
    rng = np.random.default_rng(seed)
    return np.concatenate([rng.random(n_rows) < rate for n_rows, rate in stretches])


def alarms(wrong, size):
    """For each alarm, the rows seen by then, and the row at which it dates the change."""
    test, found = DriftTest(), []
    for stop in range(size, len(wrong) + 1, size):
        if since := test.update(wrong[stop - size : stop]):
            found.append((stop, stop - since))
    return found


def test_the_evidence_is_scipys_g_statistic():
    wrong = np.concatenate([np.arange(100) % 10 == 0, [True] * 5])
    wrong[95:100] = False
    g = chi2_contingency([[10, 90], [5, 0]], correction=False, lambda_="log-likelihood").statistic
    evidence = g / 2 + math.log(100 * 5 / 105)
    assert DriftTest(evidence - 1e-6).update(wrong) == 5
    assert DriftTest(evidence + 1e-6).update(wrong) == 0
    assert DriftTest(evidence - 1e-6, least_rise=0.95).update(wrong) == 0


def test_a_rise_is_measured_from_the_rate_after_a_fall():
    [(found, _)] = alarms(misses(0, (3000, 0.5), (1000, 0.05), (500, 0.3)), 20)
    assert 4000 < found < 4200


@pytest.mark.parametrize("rate", [0, 0.01, 0.2, 0.5, 0.9, 1])
@pytest.mark.parametrize("size", [25, 1000])
def test_no_alarm_on_a_steady_error(rate, size):
    assert alarms(misses(0, (30_000, rate)), size) == []


def test_no_alarm_on_a_falling_error():
    assert alarms(misses(0, *[(1000, rate) for rate in (0.9, 0.5, 0.2, 0.05, 0.01)]), 20) == []


@pytest.mark.parametrize("size", [5, 500])
@pytest.mark.parametrize(("before", "after", "slack"), [(0.02, 0.9, 30), (0.1, 0.3, 150)])
def test_a_rise_is_found_once_and_dated(before, after, slack, size):
    [(found, dated)] = alarms(misses(0, (2200, before), (2800, after)), size)
    assert 2200 < found <= 2200 + 2 * slack + size
    assert abs(dated - 2200) <= slack


def test_a_shallow_copy_is_a_snapshot():
    test = DriftTest()
    test.update(misses(0, (500, 0.1)))
    snapshot, wrong = copy(test), misses(1, (100, 0.1), (100, 0.9))
    assert test.update(wrong) == snapshot.update(wrong) > 0


@pytest.mark.parametrize("estimator", subjects(is_stream_classifier, ["default"]))
def test_a_classifier_reports_drift_in_the_call_that_has_it(estimator):
    model, flags = clone(estimator).set_params(chunk_size=100), []
    for step in range(7):
        X, y = blobs(100, step)
        flags.append(model.partial_fit(X, (y + (step >= 5)) % 3).drift_detected_)
    assert flags == model.history_["drift"].tolist() == [step == 5 for step in range(7)]


def test_forgetting_speeds_recovery_from_a_change_of_meaning():
    errors = {}
    for forget in (True, False):
        model = make(SDAEClassifier, chunk_size=100, forget_on_drift=forget, readout_window=0)
        X, y = blobs(2500)
        model.partial_fit(X, (y + (np.arange(2500) >= 1500)) % 3)
        errors[forget] = model.history_["error"][15:].mean()
    assert errors[True] < errors[False] / 2


def test_a_new_class_is_no_reason_to_forget():
    X, y = blobs(2000, n_classes=4)
    model = make(SDAEClassifier, chunk_size=200).partial_fit(X[y < 3], y[y < 3])
    model.partial_fit(X[y == 3], y[y == 3])
    assert len(learner_of(model).replay.recent) == len(y)
    assert model.score(X, y) > 0.9
