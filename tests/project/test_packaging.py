"""Each way of installing gives a package that runs the quick start, outside the checkout."""

import os
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

pytest.importorskip("setuptools", minversion="77", reason="builds with the installed setuptools")
ROOT = Path(__file__).resolve().parents[2]
NO_COMPILER = os.environ | {"CC": "no-such-compiler"}


def python(*arguments, **options):
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    """The source distribution, and the wheel built from it, without a compiler."""
    source = tmp_path_factory.mktemp("build") / "source"
    leftovers = shutil.ignore_patterns(
        ".*", "*.egg-info", "build", "dist", "_build", "output", "*.so"
    )
    shutil.copytree(ROOT, source, ignore=leftovers)
    python("-m", "build", "--no-isolation", cwd=source, env=NO_COMPILER)
    return source / "dist"


def test_the_wheel_holds_the_whole_package_and_nothing_else(dist):
    (wheel,) = dist.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        shipped = {name for name in archive.namelist() if ".dist-info/" not in name}
    files = (path for path in (ROOT / "skdeepstream").rglob("*") if path.is_file())
    assert shipped == {
        p.relative_to(ROOT).as_posix() for p in files if p.suffix not in (".pyc", ".so")
    }


def test_the_source_distribution_can_be_tested_and_documented(dist):
    with tarfile.open(next(dist.glob("*.tar.gz"))) as archive:
        shipped = {name.partition("/")[2] for name in archive.getnames()}
    assert shipped >= {"LICENSE", "tests/small_models.py", "examples/quickstart.py", "doc/dask.rst"}


@pytest.mark.parametrize("form", ["*.whl", "*.tar.gz", "git"])
def test_an_installed_package_runs_the_quick_start(form, dist, tmp_path):
    if form == "git" and not (ROOT / ".git").exists():
        pytest.skip("not a git checkout")
    source = f"git+{ROOT.as_uri()}" if form == "git" else next(dist.glob(form))
    site = tmp_path / "site"
    offline = ["--no-deps", "--no-index", "--no-build-isolation", "--no-cache-dir"]
    python(
        "-m", "pip", "install", *offline, "--target", site, source, cwd=tmp_path, env=NO_COMPILER
    )
    shutil.copy(ROOT / "examples" / "quickstart.py", tmp_path)
    code = "import quickstart, skdeepstream as s; s.show_versions(); print(s.__file__)"
    environment = os.environ | {"PYTHONPATH": str(site), "MPLBACKEND": "agg"}
    output = python("-c", code, cwd=tmp_path, env=environment)
    assert Path(output.splitlines()[-1]).is_relative_to(site)
    assert "RADAEClassifier" in output
    assert "path: NumPy" in output
    assert (tmp_path / "quickstart.png").stat().st_size > 10_000
