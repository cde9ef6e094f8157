"""The RA-DAE paper's data, streams and protocol, as runs that can be interrupted."""

import argparse
import pickle
import time
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

import joblib
import numpy as np
from _common import load_images
from scipy import ndimage
from sklearn.datasets import load_sample_images

from skdeepstream import MIDAEClassifier, RADAEClassifier, SDAEClassifier
from skdeepstream.datasets import BatchStream, make_drifting_stream, make_stationary_stream

Images = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]  # as load_images gives them
Curves = dict[str, np.ndarray]

MODELS: dict[str, tuple[Any, dict[str, Any]]] = {
    "SDAE": (SDAEClassifier, {}),
    "MI-DAE": (MIDAEClassifier, {}),
    "RA-DAE": (RADAEClassifier, {}),
    "always-Pool": (RADAEClassifier, {"policy": "pool"}),
}
WIDTHS = {"mnist": 500, "cifar10": 1000, "mnist-rot-back": 1500}  # the paper's Table 2
MASKING = 0.1  # makes redrawn images differ; the paper does not give its level
CHECKPOINT_SECONDS = 60
BATCH_SIZE = 1000
QUICK_BATCHES, QUICK_WIDTH, QUICK_BATCH_SIZE = 24, 32, 100
QUICK_SHRINK = 10  # a quick run's pre-training and warm-ups are so many times shorter


@dataclass(frozen=True)
class Run:
    """One model on one stream. ``overrides`` are passed to ``from_paper``."""

    model: str
    layers: tuple[int, ...]
    n_batches: int
    drifting: bool = True
    overrides: dict[str, Any] = field(default_factory=dict)


def add_options(parser: argparse.ArgumentParser, n_batches: int) -> None:
    parser.add_argument("--dataset", choices=WIDTHS, default="mnist")
    parser.add_argument(
        "--batches", type=positive, help=f"the length of a stream (default: {n_batches})"
    )
    parser.add_argument(
        "--batch-size",
        type=positive,
        help=f"images in a batch; the pools shrink in proportion (default: {BATCH_SIZE})",
    )
    parser.add_argument("--width", type=positive, help="units a layer (default: the paper's)")
    parser.add_argument("--seed", type=int, default=0, help="of the stream and the models")
    parser.set_defaults(full_batches=n_batches)


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be at least 1, got {text}")
    return int(text)


def sizes(args: argparse.Namespace) -> tuple[int, int]:
    """The length of a stream and the width of a layer."""
    if args.quick:
        return args.batches or QUICK_BATCHES, args.width or QUICK_WIDTH
    return args.batches or args.full_batches, args.width or WIDTHS[args.dataset]


def load_dataset(args: argparse.Namespace) -> Images:
    if args.dataset != "mnist-rot-back":
        return load_images(args, args.dataset)
    X, y, X_test, y_test = load_images(args, "mnist")
    rng = np.random.default_rng(0)
    return rotate_over_photographs(X, rng), y, rotate_over_photographs(X_test, rng), y_test


def rotate_over_photographs(X: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A reconstruction of MNIST-rot-back: each digit turned by a uniform angle, then laid over a
    random grey patch of one of scikit-learn's two sample photographs."""
    photographs = [image.mean(axis=2) / 255 for image in load_sample_images().images]
    side = round(X.shape[1] ** 0.5)
    result = np.empty_like(X)
    for row, digit in zip(result, X.reshape(-1, side, side), strict=True):
        turned = ndimage.rotate(digit, rng.uniform(0, 360), reshape=False, order=1)
        photograph = photographs[rng.integers(len(photographs))]
        top, left = rng.integers(np.array(photograph.shape) - side + 1)
        row[:] = np.maximum(turned, photograph[top : top + side, left : left + side]).ravel()
    return result


class Experiment:
    """Carries out runs on one data set, and keeps them in ``args.output``.

    A file's name holds a digest of the data and of the model's parameters, so that both scripts
    share their runs, and no result is taken for that of other settings.
    """

    def __init__(self, args: argparse.Namespace, images: Images) -> None:
        self.args, self.images = args, images
        self.batch_size = args.batch_size or (QUICK_BATCH_SIZE if args.quick else BATCH_SIZE)
        self.folder: Path = args.output / ("quick" if args.quick else "full") / "ra_dae"
        self.folder.mkdir(parents=True, exist_ok=True)
        self.digest = joblib.hash((images, args.seed, args.device, self.batch_size))

    def stream(self, run: Run) -> BatchStream:
        make = make_drifting_stream if run.drifting else make_stationary_stream
        return make(
            *self.images[:2],
            n_batches=run.n_batches,
            batch_size=self.batch_size,
            masking=MASKING,
            random_state=self.args.seed,
        )

    def estimator(self, run: Run) -> Any:
        cls, own = MODELS[run.model]
        model = cls.from_paper(
            hidden_layer_sizes=run.layers,
            max_history=run.n_batches,
            device=self.args.device,
            random_state=self.args.seed,
            **own | run.overrides,
        )
        if not run.drifting:
            model.set_params(similarity_threshold=0.995)
        params = model.get_params()
        for name in ("batch_size", "chunk_size", "pool_size", "pretrain_rows"):
            params[name] = params[name] * self.batch_size // BATCH_SIZE
        if self.args.quick:
            params["n_steps"] = run.overrides.get("n_steps", 1)
            params["pretrain_rows"] //= QUICK_SHRINK
            if "warm_up" in params:
                params["warm_up"] = tuple(n // QUICK_SHRINK for n in params["warm_up"])
        return model.set_params(**params)

    def path(self, run: Run) -> Path:
        params = sorted(self.estimator(run).get_params().items())
        digest = joblib.hash(f"{self.digest} {run.drifting} {params}")[:10]
        return self.folder / f"{run.model}-{len(run.layers)}-{run.n_batches}-{digest}.npz"

    def curves(self, run: Run) -> Curves:
        """The model's ``history_``, with ``global_error`` after each of ``tested_batches``."""
        path = self.path(run)
        checkpoint = path.with_suffix(".pickle")
        if not path.exists():
            curves = self._learn(run, checkpoint)
            np.savez_compressed(path.with_suffix(".part.npz"), allow_pickle=False, **curves)
            path.with_suffix(".part.npz").replace(path)
            checkpoint.unlink(missing_ok=True)
        with np.load(path) as file:
            return dict(file)

    def _learn(self, run: Run, checkpoint: Path) -> Curves:
        model, n_done, errors = self.estimator(run), 0, {}
        if checkpoint.exists():
            model, n_done, errors = pickle.loads(checkpoint.read_bytes())
        stream, tested, saved_at = self.stream(run), tested_batches(run.n_batches), time.monotonic()
        for batch, (X, y) in islice(enumerate(stream, start=1), n_done, None):
            model.partial_fit(X, y, classes=stream.classes)
            if batch == 1 and run.model == "MI-DAE":
                # A row is hard if its loss is above the mean of the last ten batches. No parameter
                # sets that span, and with small batches 10,000 rows would reach back too far.
                model._model.learner.policy.n_mean_rows = 10 * self.batch_size
            if batch in tested:
                errors[batch] = 1 - model.score(*self.images[2:])
            if time.monotonic() - saved_at >= CHECKPOINT_SECONDS:
                checkpoint.with_suffix(".part").write_bytes(pickle.dumps((model, batch, errors)))
                checkpoint.with_suffix(".part").replace(checkpoint)
                saved_at = time.monotonic()
                print(f"{checkpoint.stem}: batch {batch} of {run.n_batches}", flush=True)
        return model.history_ | {
            "tested_batches": np.array(list(errors)),
            "global_error": np.array(list(errors.values())),
        }


def tested_batches(n_batches: int) -> list[int]:
    """After which batches the test set is scored. That is slow, so it is done half as often
    before the last quarter, which alone counts for the table."""
    batches = range(n_batches, 0, -max(5, n_batches // 50))
    return [n for i, n in enumerate(batches) if n > 3 * n_batches // 4 or i % 2 == 0]


def last_quarter(curves: Curves) -> tuple[np.ndarray, np.ndarray]:
    """E_lcl and E_glb in percent, over what the paper calls the last 250 batches.

    The history's error is measured on each batch before it is learned, which is E_lcl.
    """
    start = 3 * len(curves["error"]) // 4
    overall = curves["global_error"][curves["tested_batches"] > start]
    return 100 * curves["error"][start:], 100 * overall
