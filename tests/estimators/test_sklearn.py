"""scikit-learn's own checks, on every estimator."""

import ast
from functools import partial
from pathlib import Path

from sklearn.base import clone
from sklearn.utils import estimator_checks
from sklearn.utils.estimator_checks import parametrize_with_checks
from subjects import ESTIMATORS, having, make

import skdeepstream

WEIGHTS_ARE_NOT_REPEATS = {
    f"check_sample_weight_equivalence_on_{kind}_data": "rows are sampled and masked at random"
    for kind in ("dense", "sparse")
}


@parametrize_with_checks(
    [make(cls, hidden_layer_sizes=(32,), chunk_size=100, n_epochs=2) for cls in ESTIMATORS],
    expected_failed_checks=lambda estimator: WEIGHTS_ARE_NOT_REPEATS,
)
def test_scikit_learn_check(estimator, check, monkeypatch):
    if check.func.__name__ == "check_methods_sample_order_invariance":
        # BLAS rounds a float32 row by its place, and the check asks for more than float32 holds.
        close = partial(estimator_checks.assert_allclose_dense_sparse, rtol=1e-6)
        monkeypatch.setattr(estimator_checks, "assert_allclose_dense_sparse", close)
    if check.func.__name__ == "check_class_weight_classifiers":  # it makes 1,000 passes
        estimator = having(clone(estimator), batch_size=50, chunk_size=10_000, n_epochs=1)
    check(estimator)


def test_nothing_private_is_imported_from_scikit_learn():
    imported = set()
    for path in Path(skdeepstream.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                module = getattr(node, "module", None)
                imported |= {f"{module}.{a.name}" if module else a.name for a in node.names}
    from_sklearn = {name for name in imported if name.startswith("sklearn.")}
    assert "sklearn.base.BaseEstimator" in from_sklearn
    assert not {name for name in from_sklearn if "._" in name}
