"""Every estimator keeps every promise."""

import pytest
from promises import PROMISES
from subjects import ESTIMATORS, subjects

import skdeepstream


def test_every_public_estimator_is_found():
    exported = {name for name in skdeepstream.__all__ if name[0].isupper()}
    assert {cls.__name__ for cls in ESTIMATORS} == exported - {"ConvolutionalAutoencoder"}


@pytest.mark.parametrize(
    ("check", "estimator"),
    [
        pytest.param(check, *subject.values, id=f"{check.__name__}-{subject.id}")
        for check, applies in PROMISES.items()
        for subject in subjects(applies)
    ],
)
def test_promise(check, estimator):
    check(estimator)
