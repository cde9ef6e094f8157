"""The estimators' docstrings say what the estimators are."""

import inspect
import re

import pytest
from numpydoc.docscrape import ClassDoc
from sklearn.base import BaseEstimator
from sklearn.datasets import load_iris

import skdeepstream

ESTIMATORS = [
    value
    for value in map(vars(skdeepstream).get, skdeepstream.__all__)
    if inspect.isclass(value) and issubclass(value, BaseEstimator)
]
each_estimator = pytest.mark.parametrize("cls", ESTIMATORS, ids=lambda cls: cls.__name__)


@each_estimator
def test_every_parameter_is_documented_with_its_default_and_has_a_rule(cls):
    documented = {entry.name: entry.type for entry in ClassDoc(cls)["Parameters"]}
    defaults = cls().get_params()
    assert documented.keys() == defaults.keys()
    for name, default in defaults.items():
        assert eval(documented[name].rpartition("default=")[2]) == default, name
        with pytest.raises(ValueError, match=name):
            cls(**{name: "nonsense"}).fit([[0.0], [1.0]], [0, 1])


@each_estimator
def test_documented_and_real_attributes_match(cls):
    X, y = load_iris(return_X_y=True, as_frame=True)
    model = cls(max_iter=1).fit(X if cls._takes_rows else X.to_numpy().reshape(-1, 5, 4), y)
    real = {name for name in dir(model) if name.endswith("_") and not name.startswith("_")}
    assert {entry.name for entry in ClassDoc(cls)["Attributes"]} == real


def test_the_autoencoders_defaults_differ_only_in_their_policies():
    shared = skdeepstream.SDAEClassifier().get_params().items()
    for cls in (skdeepstream.MIDAEClassifier, skdeepstream.RADAEClassifier):
        assert shared <= cls().get_params().items()


@each_estimator
def test_each_parameter_is_in_one_group(cls):
    groups = inspect.getdoc(cls).split("\n- ", 1)[1].split("\n\n")[0]
    listed = re.findall(r"``(\w+)``[,.]", groups)
    assert sorted(listed) == sorted(cls().get_params())
