"""The compiled kernels for the CPU, if they were built."""

import os
from importlib import import_module
from typing import Any

FORCE_NUMPY = "SKDEEPSTREAM_FORCE_NUMPY"


def _load() -> tuple[Any, str]:
    """The extension, or None and the reason."""
    if os.environ.get(FORCE_NUMPY, "") not in ("", "0"):
        return None, f"{FORCE_NUMPY} is set"
    try:
        return import_module("._compiled", __name__), ""
    except ImportError as error:
        return None, f"the extension was not built, or does not load: {error}"


extension, _why_not = _load()


def describe() -> str:
    if extension is None:
        return f"NumPy ({_why_not})"
    return f"compiled ({extension.instructions_in_use()})"
