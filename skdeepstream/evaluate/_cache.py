"""The cache of a grid's finished runs, with one file for each run."""

import os
import pickle
import re
from os import PathLike
from pathlib import Path

import joblib

from ._result import PrequentialResult


def path_of(folder: str | PathLike[str], stream: str, model: str, seed: int, *keys: str) -> Path:
    name = f"{_plain(stream)}-{seed}-{joblib.hash([stream, model, *keys])}.pickle"
    return Path(folder, _plain(model), name)


def _plain(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9-]+", "_", name)[:60] or "_"


def load(path: Path) -> PrequentialResult | None:
    try:
        return pickle.loads(path.read_bytes())
    except (FileNotFoundError, EOFError, pickle.UnpicklingError):  # so the run is repeated
        return None


def save(path: Path, result: PrequentialResult) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_suffix(f".{os.getpid()}.part")
    unfinished.write_bytes(pickle.dumps(result))
    unfinished.replace(path)
