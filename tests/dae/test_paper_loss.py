"""The sigmoid before the softmax, which ``from_paper()`` takes from the authors' code."""

from numpy.testing import assert_array_equal
from sklearn.datasets import load_digits

from skdeepstream import SDAEClassifier

PIXELS, DIGITS = load_digits(return_X_y=True)
X = PIXELS / 16


def test_the_sigmoid_keeps_the_papers_step_from_overshooting_on_a_wide_layer():
    def accuracy(**params):
        model = SDAEClassifier.from_paper(hidden_layer_sizes=1000, random_state=0, **params)
        for start in range(0, 600, 50):
            model.partial_fit(X[start : start + 50], DIGITS[start : start + 50])
        return model.score(X[-500:], DIGITS[-500:])

    assert accuracy() > accuracy(loss="binary") + 0.1


def test_the_loss_can_be_changed_between_calls_and_affects_only_training():
    def model_after(second_loss):
        model = SDAEClassifier.from_paper(hidden_layer_sizes=8, loss="binary", random_state=0)
        before = model.partial_fit(X[:50], DIGITS[:50]).predict_proba(X[-5:])
        assert_array_equal(model.set_params(loss=second_loss).predict_proba(X[-5:]), before)
        return model.partial_fit(X[50:100], DIGITS[50:100]).predict_proba(X[-5:])

    assert abs(model_after("squashed") - model_after("binary")).max() > 0.01
