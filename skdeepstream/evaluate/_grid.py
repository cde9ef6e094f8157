"""Every model on every stream, with every seed."""

import inspect
import math
import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from itertools import product
from os import PathLike
from pathlib import Path
from typing import Any

from sklearn.utils.parallel import Parallel, delayed

from .._rules import integer
from ..compat._kinds import can_predict
from . import _cache
from ._fingerprint import fingerprint, fingerprint_stream
from ._grid_result import GridResult
from ._prequential import copy_and_name, name_models, prequential
from ._progress import ProgressBar
from ._result import PrequentialResult
from ._seeding import check_repeatable, seeded_arguments, seeded_model
from ._tasks import Task, task_of

_OPTIONS = set(inspect.signature(prequential).parameters) - {"models", "X", "random_state"}

Cell = tuple[str, str, int]  # a stream, a model and a seed


def prequential_grid(
    models: Any,
    streams: Mapping[str, Any],
    *,
    seeds: Iterable[int] = (0, 1, 2),
    extra_scores: Callable[[Any], Mapping[str, float]] | None = None,
    cache: str | PathLike[str] | None = None,
    n_jobs: int | None = None,
    progress: bool = True,
    **options: Any,
) -> GridResult:
    """Run :func:`prequential` for every model, stream and seed.

    Parameters
    ----------
    models : estimator, list of estimators or dict of str to estimator
        As for :func:`prequential`. Each run's seed replaces every ``random_state`` in a model that
        is not yet fitted, and the ``seed`` of a river model. In place of a model, you may give a
        function that takes the seed and returns one.
    streams : dict of str to stream
        Each is a pair ``(X, y)``; an iterable that can be read again, such as a ``BatchStream`` or
        a river data set; a dict of :func:`prequential`'s arguments, such as ``X``, ``y`` and
        ``holdout``; or a function that returns one of these. The function gets the seed as its
        ``random_state`` or ``seed``, or else as its only argument. A river generator's own seed is
        replaced; any other stream is the same for every seed.
    seeds : list of int, default=(0, 1, 2)
        The seeds of the models and the streams. They also decide which labels ``label_fraction``
        hides.
    extra_scores : callable, default=None
        A function that takes a trained model and returns a dict of further scores. Use it to read
        anything else from the models, because the result does not keep them.
    cache : path, default=None
        A folder in which each run is pickled when it ends. A run is loaded from there if its names,
        seed, parameters, rows, options, functions and library versions are unchanged. To compare
        the rows, each stream is read once more for each seed. A run with something that cannot be
        hashed, such as an open file, is not cached, and a warning says so.
    n_jobs : int, default=None
        How many runs are made at once, through joblib. The scores do not depend on it.
    progress : bool, default=True
        Whether to count the runs on standard error.
    **options : dict
        Further arguments of :func:`prequential`. A stream that is a dict can override them.

    Returns
    -------
    GridResult
        The runs, and their means, spreads and ranks. For a stream with known ``drifts``, these
        include :meth:`PrequentialResult.drift_scores`.

    Examples
    --------
    >>> from functools import partial
    >>> from sklearn.datasets import load_digits
    >>> from sklearn.naive_bayes import MultinomialNB
    >>> from skdeepstream.datasets import make_drifting_stream
    >>> X, y = load_digits(return_X_y=True)
    >>> drifting = partial(make_drifting_stream, X, y, n_batches=5, batch_size=100)
    >>> streams = {"in order": (X, y), "drifting": drifting}
    >>> prequential_grid(MultinomialNB(), streams, metrics="accuracy", progress=False)
    stream    model                  accuracy  rank
    in order  MultinomialNB   0.8615 ± 0.0000     1
    ...
    """
    seeds = _check_seeds(seeds)
    models = name_models(models)
    _check_entries(streams, options)
    built = copy_and_name({name: seeded_model(model, seeds[0]) for name, model in models.items()})
    task = task_of(built)
    if not all(map(can_predict, built.values())):  # so that all are scored on the same rows
        options["wait_for_labels"] = True
    cells = list(product(streams, models, seeds))
    paths: dict[Cell, Path] = {}
    if cache is not None:
        Path(cache).mkdir(parents=True, exist_ok=True)
        paths = _find_paths(cache, models, streams, seeds, options, extra_scores, task)
    done = {cell: run for cell, path in paths.items() if (run := _cache.load(path))}
    runs = Parallel(n_jobs, return_as="generator_unordered", max_nbytes=None, batch_size=1)(
        delayed(_run)(cell, models[cell[1]], streams[cell[0]], options, extra_scores)
        for cell in [cell for cell in cells if cell not in done]
    )
    bar = ProgressBar(len(cells), "runs") if progress else None
    try:
        for cell, run in runs:
            done[cell] = run
            if cell in paths:
                _cache.save(paths[cell], run)
            if bar:
                bar.update(len(done))
    finally:
        if bar:
            bar.update(len(done), last=True)
    return GridResult(
        {
            (stream, seed): _side_by_side({model: done[stream, model, seed] for model in models})
            for stream, seed in product(streams, seeds)
        }
    )


def _check_seeds(seeds: Any) -> list[int]:
    listed = list(seeds) if isinstance(seeds, Iterable) else []
    allowed = all(map(integer(0, 2**32 - 1).allows, listed))
    if not listed or not allowed or len(set(listed)) < len(listed):
        raise ValueError(
            f"seeds must be distinct integers from 0, such as range(5); got {seeds!r}."
        )
    return list(map(int, listed))


def _check_entries(streams: Any, options: dict[str, Any]) -> None:
    """Refuse bad arguments now, so that they do not fail after hours of runs, or go unnoticed."""
    if unknown := sorted(options.keys() - _OPTIONS):
        raise TypeError(f"prequential_grid takes no {unknown}; see prequential's arguments.")
    if not (isinstance(streams, Mapping) and streams and all(type(n) is str for n in streams)):
        raise TypeError("streams must be a dict of name: stream, such as {'digits': (X, y)}.")
    for name, stream in streams.items():
        check_repeatable(name, stream)


def _find_paths(
    cache: str | PathLike[str],
    models: Mapping[str, Any],
    streams: Mapping[str, Any],
    seeds: list[int],
    options: dict[str, Any],
    extra_scores: Any,
    task: Task,
) -> dict[Cell, Path]:
    """The cache file of each run. Runs that cannot be hashed are left out, with a warning."""
    paths, uncached = {}, {}
    for stream, seed in product(streams, seeds):
        arguments = options | seeded_arguments(streams[stream], seed)
        setting = fingerprint_stream(arguments | {"extra_scores": extra_scores}, task)
        for name, model in models.items():
            own = fingerprint(seeded_model(model, seed))
            if setting and own:
                paths[stream, name, seed] = _cache.path_of(cache, stream, name, seed, own, setting)
            else:
                uncached[f"{name!r} on {stream!r}"] = True
    if uncached:
        warnings.warn(
            f"The runs of {', '.join(uncached)} are not cached, because a model, stream or option "
            "holds something that cannot be hashed, such as an open file or a module of your own.",
            stacklevel=3,
        )
    return paths


def _run(
    cell: Cell, model: Any, stream: Any, options: dict[str, Any], extra_scores: Any
) -> tuple[Cell, PrequentialResult]:
    stream_name, name, seed = cell
    try:
        arguments = {"progress": False, "random_state": seed, **options}
        arguments |= seeded_arguments(stream, seed)
        result = prequential({name: seeded_model(model, seed)}, **arguments)
        if extra_scores:
            extra = extra_scores(result.models[name])
            result.scores[name] |= {key: float(value) for key, value in extra.items()}
    except Exception as error:
        error.add_note(f"In the run of {name!r} on the stream {stream_name!r} with seed {seed}.")
        raise
    return cell, replace(result, models={})


def _side_by_side(runs: dict[str, PrequentialResult]) -> PrequentialResult:
    """Merge the models' results. All have the same baselines, so those come from the first."""
    first_name, first = next(iter(runs.items()))
    owners = runs | {name: first for name in first.scores if name != first_name}
    columns = dict.fromkeys((c for name in runs for c in runs[name].scores[name]), math.nan)
    scores = {name: columns | run.scores[name] for name, run in owners.items()}
    merged = replace(
        first,
        scores=scores,
        curves={name: run.curves[name] for name, run in owners.items()},
        alarms={name: run.alarms[name] for name, run in owners.items() if name in run.alarms},
        task_accuracy={
            name: run.task_accuracy[name] for name, run in owners.items() if run.task_accuracy
        },
    )
    if merged._drifts:
        for name, measures in merged.drift_scores().items():
            scores[name] |= measures
    return merged
