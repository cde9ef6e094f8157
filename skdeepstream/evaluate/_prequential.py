"""Prequential evaluation: test on each batch, and then train on it."""

import copy
import numbers
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from sklearn.utils import check_random_state
from sklearn.utils.parallel import Parallel, delayed

from .._data.labels import read_classes
from .._rules import check_count
from ..compat import FromRiver
from ..compat._kinds import can_predict, is_frozen
from ..datasets import BatchStream
from ._baselines import Majority
from ._batch import Batch
from ._contestant import Contestant, Rules, takes
from ._delays import Delay, read_delay, without_arrivals
from ._forgetting import Curriculum, score_forgetting
from ._progress import ProgressBar
from ._result import PrequentialResult
from ._schedule import Step, schedule
from ._stream import Cuts, as_batch, open_source
from ._tasks import Task, task_of

# Rows read ahead and sent to the workers together, so that moving the models costs little.
_ROWS_PER_DISPATCH = 10_000


def prequential(
    models: Any,
    X: Any,
    y: Any = None,
    *,
    sample_weight: Any = None,
    batch_size: int | None = None,
    max_samples: int | None = None,
    classes: Any = None,
    pretrain_size: int = 0,
    wait_for_labels: bool = False,
    delay: Any = 0,
    time: str | None = None,
    label_fraction: float = 1.0,
    use_unlabeled: bool = True,
    metrics: Any = None,
    window: int = 1000,
    record_every: int | None = None,
    holdout: tuple[Any, Any] | None = None,
    n_jobs: int | None = None,
    progress: bool = True,
    random_state: Any = None,
) -> PrequentialResult:
    """Score models side by side: each predicts a batch, and then learns from it.

    Scoring starts once the first labels have been learned, or with the first row if every model
    is already fitted. Two baselines run beside the models and get the same labels at the same
    time: ``"majority"`` and ``"previous label"``, or for regressors ``"running mean"`` and
    ``"previous value"``.

    Parameters
    ----------
    models : estimator, list of estimators or dict of str to estimator
        All classifiers or all regressors: anything with ``partial_fit`` and ``predict``, or
        river's. They are copied; the result holds the trained copies. A snapshot or a
        :class:`~sklearn.frozen.FrozenEstimator` is scored, and never taught.
    X : {array-like, sparse matrix, data frame} of shape (n_samples, n_features), or iterable
        The rows, in the order in which they arrived. Besides an array, a frame or a list of dicts,
        it may be an iterable of ``(X, y)`` pairs, in which a dict is one row. It may also be an
        iterable of data frames or dicts that contain their labels, such as ``pandas.read_csv(path,
        chunksize=1000)``. An iterable is read once, as one stream.
    y : array-like of shape (n_samples,) or (n_samples, n_targets), str or list, default=None
        The labels or numeric targets. For data frames and dicts, it may be the name of their
        column. Leave it out if ``X`` yields pairs. A row whose label is None, NaN or masked is
        unlabelled, and is not scored. For several targets, give a 2-D array, a data frame, dicts,
        or a list of column names. Only the known targets of a row are scored.
    sample_weight : array-like of shape (n_samples,), str or None, default=None
        Each row's weight in the metrics and in ``partial_fit``, or the name of their column. A
        row of weight zero is neither scored nor learned.
    batch_size : int, default=None
        The number of rows that are predicted together and then learned together. With None, an
        iterable keeps its own batches, and anything else is cut into batches of 100.
    max_samples : int, default=None
        The most rows to read. An endless stream, such as a river generator, needs it.
    classes : array-like of shape (n_classes,), default=None
        Passed to each classifier's first ``partial_fit``. It is needed only if ``X`` is an iterable
        and a model requires its classes in advance, as ``MLPClassifier`` does.
    pretrain_size : int, default=0
        The number of rows at the start that are learned in one call, with all their labels and no
        delay, and are not scored.
    wait_for_labels : bool, default=False
        Whether to leave rows unscored until the first labels have been learned, even if every model
        is already fitted. Use it to score the same rows as a run with unfitted models does.
    delay : int, array-like of shape (n_samples,) or str, default=0
        A row's label arrives once this many later rows have been predicted. An array gives each
        row its own delay, and labels are then learned in the order in which they arrive. Labels
        still awaited at the end of the stream are learned then. A string names the column of the
        times at which the labels arrive. No model sees that column. Where it is empty, the row is
        scored, but its label never reaches the models. This library's estimators get late labels
        through :class:`~skdeepstream.temporal.LateLabels`.
    time : str, default=None
        The column of the rows' own times, if ``delay`` names a column. A batch is predicted with
        the labels that have arrived by the time of its earliest row.
    label_fraction : float, default=1.0
        The chance that a row's label ever reaches the models. Hidden labels are still scored.
    use_unlabeled : bool, default=True
        Whether a model that has ``partial_fit_unlabeled`` gets the rows without a label.
    metrics : str, callable, list or dict, default=None
        The metrics to record. A dict gives them names of your choice. :doc:`/evaluation` describes
        them all.

        For classifiers, the default is ``"accuracy"``, ``"balanced_accuracy"``, ``"kappa"`` and
        ``"temporal_kappa"``. There are also ``"error"``, ``"log_loss"`` and ``"kappa_m"``.
        ``"precision_by_class"``, ``"recall_by_class"`` and ``"f1_by_class"`` give a score for each
        class, with names such as ``recall[cat]``. ``"temporal_kappa"`` compares with the last label
        that had arrived, so it matches published values only with ``batch_size=1`` and no delay.
        For several labels a row, the default is ``"hamming_loss"``, ``"f1_macro"`` and
        ``"average_precision"``.

        For regressors, the default is ``"mae"``, ``"rmse"`` and ``"r2"``. ``"pinball_loss"`` scores
        ``predict_quantiles`` at 0.05, 0.5 and 0.95, and ``"coverage"`` scores the 90%
        ``predict_interval``. Choose another level as in ``"pinball_loss[0.8]"`` or
        ``"coverage[0.8]"``. With several targets, each metric is the mean over the targets.

        You may also give scikit-learn's scorer names, scorers and metric functions. If one cannot
        be computed from running sums, as ``"roc_auc"`` cannot, its value for the whole stream comes
        from a uniform sample of 10,000 rows.
    window : int, default=1000
        How many of the latest scored rows the windowed metrics cover.
    record_every : int, default=None
        The number of rows between two points of the curves. At most one point is recorded for each
        batch. The default is a tenth of ``window``, or ``window`` if there is a ``holdout``.
    holdout : tuple (X, y), default=None
        Held-out rows, which are scored at every point of the curves and never learned. The error on
        them is the RA-DAE paper's global error. On a stream that has ``tasks``, they also measure
        forgetting, and batches are then cut so that none spans two tasks.
    n_jobs : int, default=None
        How many models run at once, through joblib. The scores do not depend on it.
    progress : bool, default=True
        Whether to report progress on standard error: a bar in a terminal or notebook, and
        otherwise a line a minute.
    random_state : int, RandomState instance or None, default=None
        The seed that decides which labels ``label_fraction`` hides.

    Returns
    -------
    PrequentialResult
        The scores, the curves and the trained models.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from sklearn.naive_bayes import MultinomialNB
    >>> X, y = load_digits(return_X_y=True)
    >>> prequential(MultinomialNB(), X, y, metrics="accuracy", progress=False)
    model           accuracy  learn_seconds  predict_seconds  size_bytes
    MultinomialNB     0.8615 ...
    majority          0.0931 ...
    previous label    0.0949 ...
    1,697 of 1,797 rows scored
    """
    check_count(pretrain_size, "pretrain_size", 0)
    delay = read_delay(delay, time)
    check_count(window, "window", 1)
    if batch_size is not None:
        check_count(batch_size, "batch_size", 1)
    if max_samples is not None:
        check_count(max_samples, "max_samples", 1)
    if record_every is None:
        record_every = max(1, window // 10) if holdout is None else window
    check_count(record_every, "record_every", 1)
    if not isinstance(label_fraction, numbers.Real) or not 0 <= float(label_fraction) <= 1:
        raise ValueError(f"label_fraction must be from 0 to 1, got {label_fraction!r}.")

    models = copy_and_name(models)
    task = task_of(models)
    if any(not isinstance(name, str) or name in task.baselines for name in models):
        raise ValueError(f"A model's name must be a string other than {list(task.baselines)}.")
    if classes is not None:
        if not task.has_classes:
            raise ValueError("The models are regressors, which have no classes; leave classes out.")
        classes = read_classes(classes if hasattr(classes, "__array__") else list(classes))
    curriculum = None
    if isinstance(X, BatchStream) and X.tasks and holdout is not None and task.has_classes:
        curriculum = Curriculum(X.tasks, X._task_ends)
    cuts = Cuts(batch_size, pretrain_size, max_samples, curriculum.ends if curriculum else ())
    source = open_source(X, y, sample_weight, cuts, task)
    task = source.task
    if task.targets:
        classes = None  # the labels are the columns of y, whatever was declared
        for model in models.values():
            if isinstance(model, FromRiver) and not model._targets:
                model._targets = task.targets  # y reaches it as an array, without the names
    weighted = sample_weight is not None
    if weighted:
        _warn_of_unweighted(models)
    rules = Rules(
        task=task,
        metrics=task.resolve_metrics(
            metrics, source.classes if classes is None else classes, weighted
        ),
        window=window,
        holdout=_check_holdout(holdout, task, delay),
        use_unlabeled=use_unlabeled,
        declared_classes=classes,
        known_classes=source.classes,
        curriculum=curriculum,
    )
    all_fitted = not wait_for_labels and all(map(can_predict, models.values()))
    first_guess = task.first_guess(next(iter(models.values())) if all_fitted else None)
    entrants = models | {name: baseline(first_guess) for name, baseline in task.baselines.items()}
    contestants = [Contestant(name, model, rules) for name, model in entrants.items()]
    steps = schedule(
        source.batches,
        pretrain=pretrain_size > 0,
        can_predict=all_fitted,
        majority=Majority(first_guess) if task.is_one_label else None,
        delay=delay,
        max_samples=max_samples,
        label_fraction=label_fraction,
        record_every=record_every,
        rng=check_random_state(random_state),
    )
    bar = ProgressBar(source.n_samples) if progress else None
    n_seen = _run(contestants, steps, rules, n_jobs, bar)
    drifts = X.drifts if isinstance(X, BatchStream) else ()
    return _summarize(contestants, n_seen, rules, tuple(row for row in drifts if row < n_seen))


def _warn_of_unweighted(models: dict[str, Any]) -> None:
    if names := [name for name, model in models.items() if not takes(model, "sample_weight")]:
        warnings.warn(
            f"{names} take no sample_weight, so they learn without it. Their scores are weighted.",
            stacklevel=3,
        )


def name_models(models: Any) -> Mapping[str, Any]:
    if not isinstance(models, Mapping) or hasattr(models, "learn_one"):
        listed = list(models) if isinstance(models, list | tuple) else [models]
        names = [getattr(model, "__name__", type(model).__name__) for model in listed]
        totals, seen = Counter(names), Counter[str]()
        models = {}
        for name, model in zip(names, listed, strict=True):
            seen[name] += 1
            models[name if totals[name] == 1 else f"{name}-{seen[name]}"] = model
    if not models:
        raise ValueError("models is empty; pass at least one classifier or regressor.")
    return models


def copy_and_name(models: Any) -> dict[str, Any]:
    copies = {}
    for name, model in name_models(models).items():
        if isinstance(model, type):
            raise TypeError(f"Pass an instance, {model.__name__}(), not the class.")
        if is_frozen(model):
            copies[name] = model  # it never changes, so it needs no copy
            continue
        if not hasattr(model, "partial_fit") and hasattr(model, "learn_one"):
            model = FromRiver(model)
        if not (hasattr(model, "partial_fit") and hasattr(model, "predict")):
            raise TypeError(
                f"The model {name!r} needs partial_fit and predict to learn a stream. In place of "
                "scikit-learn's Pipeline, use skdeepstream.pipeline.StreamPipeline. To score a "
                "fitted model without teaching it, wrap it in sklearn.frozen.FrozenEstimator."
            )
        copies[name] = copy.deepcopy(model)
    return copies


def _check_holdout(holdout: Any, task: Task, delay: Delay) -> Batch | None:
    if holdout is None:
        return None
    if not isinstance(holdout, tuple | list) or len(holdout) != 2:
        raise TypeError(f"holdout must be a pair (X, y), got {type(holdout).__name__}.")
    batch = as_batch(holdout[0], holdout[1], task)
    if not batch.y or batch.where(labeled=False):
        raise ValueError("holdout must have at least one row, and a label for every row.")
    return without_arrivals(batch, delay)


def _run(
    contestants: list[Contestant],
    steps: Iterator[Step],
    rules: Rules,
    n_jobs: int | None,
    bar: ProgressBar | None,
) -> int:
    """Run every step, and return the number of rows. Contestants are replaced in the list."""
    n_models = len(contestants) - len(rules.task.baselines)
    in_parallel = n_models > 1 and effective_n_jobs(n_jobs) > 1
    n_seen = 0
    try:
        for block in _blocks(steps, _ROWS_PER_DISPATCH if in_parallel else 0):
            if in_parallel:
                # max_nbytes=None: joblib would hand over large weights as read-only maps.
                contestants[:n_models] = Parallel(n_jobs, max_nbytes=None, batch_size=1)(
                    delayed(Contestant.play)(contestant, block, rules)
                    for contestant in contestants[:n_models]
                )
            for contestant in contestants[n_models if in_parallel else 0 :]:
                contestant.play(block, rules)
            n_seen = block[-1].n_samples_seen
            if bar:
                bar.update(n_seen)
    finally:
        if bar:
            bar.update(n_seen, last=True)
    return n_seen


def _blocks(steps: Iterator[Step], n_rows: int) -> Iterator[list[Step]]:
    block, start = [], 0
    for step in steps:
        block.append(step)
        if step.n_samples_seen - start >= n_rows:
            yield block
            block, start = [], step.n_samples_seen
    if block:
        yield block


def _summarize(
    contestants: list[Contestant], n_seen: int, rules: Rules, drifts: tuple[int, ...]
) -> PrequentialResult:
    n_scored = contestants[0].tally.n_rows
    if not n_seen:
        raise ValueError("The stream has no rows. If it is an iterator, it may be used up.")
    if not n_scored:
        raise ValueError(
            f"None of the stream's {n_seen} rows could be scored, because no labelled row came "
            "after the first labels were learned. Use a smaller batch_size, pretrain_size or "
            "delay, or more labels."
        )
    curves, scores, task_accuracy = {}, {}, {}
    for contestant in contestants:
        name = contestant.name
        curves[name] = contestant.finish(n_seen, rules)
        scores[name] = {
            column.removeprefix("cumulative_"): float(values[-1])
            for column, values in curves[name].items()
            if column.startswith(("cumulative_", "holdout_"))
        }
        if rules.curriculum:
            n_tasks = len(contestant.task_accuracy)  # fewer, if max_samples cut the stream short
            rows = [row[:n_tasks] for row in contestant.task_accuracy]
            task_accuracy[name] = np.array(rows).reshape(n_tasks, n_tasks)
            scores[name] |= score_forgetting(task_accuracy[name])
        scores[name] |= contestant.seconds | {"size_bytes": contestant.size_in_bytes()}
        for column, reason in contestant.failures.items():
            if name not in rules.task.baselines and not column.startswith("window_"):
                warnings.warn(f"{column} of {name!r} is undefined: {reason}", stacklevel=3)
    models = {c.name: c.model for c in contestants if c.name not in rules.task.baselines}
    return PrequentialResult(
        scores,
        curves,
        models,
        n_seen,
        n_scored,
        alarms={
            c.name: np.array(c.alarms.rows, int) for c in contestants if c.alarms.rows is not None
        },
        task_accuracy=task_accuracy,
        _drifts=drifts,
        _signs={name: metric.sign for name, metric in rules.metrics.items()},
        _window_starts=contestants[0].window_starts(rules.window),
    )
