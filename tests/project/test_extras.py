"""Optional packages stay optional. Each test needs a fresh interpreter."""

import subprocess
import sys

BLOCK_EXTRAS = """
import sys

class NotInstalled:
    def find_spec(self, name, path=None, target=None):
        if name in ("matplotlib", "pandas", "river", "cupy", "polars", "dask"):
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)

sys.meta_path.insert(0, NotInstalled())
"""
IMPORT_EVERYTHING = """
import skdeepstream
from skdeepstream import compat, datasets, evaluate, model_selection, pipeline, plotting
"""


def output_of(code):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def test_importing_loads_no_extra():
    # scikit-learn itself imports pandas where it finds it, so pandas is left to the next test.
    report = "import sys; print(sorted({'matplotlib', 'river', 'cupy', 'dask'} & set(sys.modules)))"
    assert output_of(IMPORT_EVERYTHING + report) == ["[]"]


def test_the_core_runs_without_extras_and_a_missing_one_is_named():
    use = """
from sklearn.datasets import load_digits

X, y = load_digits(return_X_y=True)
stream = datasets.make_drifting_stream(X, y, n_batches=3, batch_size=50)
model = skdeepstream.RADAEClassifier()
result = evaluate.prequential(model, stream)
print(result.n_samples_scored)
for needs_extra in [
    result.to_frame,
    lambda: plotting.MetricDisplay.from_result(result),
    lambda: compat.to_river(model),
    lambda: model.set_params(device="cuda").fit(X, y),
]:
    try:
        needs_extra()
    except ImportError as error:
        print(str(error).replace("\\n", " "))
"""
    scored, *errors = output_of(BLOCK_EXTRAS + IMPORT_EVERYTHING + use)
    assert scored == "100"
    expected = {"pandas": "pandas", "matplotlib": "plot", "river": "river", "cupy": "cuda12"}
    for error, (package, extra) in zip(errors, expected.items(), strict=True):
        assert package in error.lower()
        assert f'pip install ".[{extra}]"' in error
