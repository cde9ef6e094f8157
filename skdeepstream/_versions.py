"""What to put in a bug report."""

import platform
from importlib import metadata

from ._kernels.native import describe

_PACKAGES = ("scikit-learn", "numpy", "scipy", "joblib", "narwhals", "pandas", "polars", "pyarrow")


def show_versions() -> None:
    """Print the versions in use, and whether the compiled path or NumPy does the work.

    Examples
    --------
    >>> import skdeepstream
    >>> skdeepstream.show_versions()
    skdeepstream: ...
    path: ...
    """
    from . import __version__

    print(f"skdeepstream: {__version__}")
    print(f"path: {describe()}")
    print(f"python: {platform.python_version()} on {platform.system()} {platform.machine()}")
    for name in _PACKAGES:
        try:
            print(f"{name}: {metadata.version(name)}")
        except metadata.PackageNotFoundError:
            print(f"{name}: not installed")
