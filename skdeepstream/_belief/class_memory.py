"""The default memory: a small belief network for each class, which no other class can disturb."""

from copy import copy

import numpy as np

from .._kernels import Array, Backend
from .blocks import Block, as_shares
from .calibration import Calibration
from .class_model import ClassModel
from .coder import Coder
from .memory import Lesson, Memory, in_wanted_order
from .network import BeliefNetwork
from .prevalence import Prevalence
from .rearrangement import Rearrangement
from .relabelling import ErrorRates
from .settings import Settings
from .stack import Stacks
from .steps import Recoding, encode

_SMALLEST_ERROR = 0.05  # errors are compared by their ratios, which mean little below this
_GROWN_UP = 40  # rows, from which on a class's own errors are trusted
# A very rare class needs more, or it would lose its credit faster than its offset could follow.
_RARE_SHARE, _RARE_GROWN_UP = 0.01, 400
_CREDIT = 0.7  # of a young mean's handicap; all of it would take too many rows from old classes
_EVERY_ROW_COUNTS = 5  # until a class has this many rows, each is learned at once


class ClassMemory(Memory, kind="class_memory"):
    """The class whose network explains a row best wins it."""

    _stacks: Stacks | None = None
    _youth: Array = None  # see _levelled

    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self.models: list[ClassModel | None] = []  # by class number
        self.maturity = np.ones(0)  # by class number; below 1 for one with far fewer rows than most
        self.calibration = Calibration(backend)
        self.prevalence = Prevalence()
        self.error_rates = ErrorRates()

    def prepare(self, coder: Coder) -> None:
        known = {number: model for number, model in enumerate(self.models) if model}
        if not known:
            return
        self._stacks = Stacks(self.models, coder.knots, self._stacks)
        self._known, self._log_priors = list(known), np.log(self._priors(len(self.models)))
        self._youth, youth = None, 1 - self.maturity[self._known]
        if youth.any():
            # The mean of n rows is 1 + 1/n times as far from the next as the true mean is.
            sizes = np.maximum([model.n_distinct for model in known.values()], _EVERY_ROW_COUNTS)
            rows = [youth, np.log1p(1 / sizes), as_shares(1.0 * (youth == 0))]
            self._youth = self.backend.upload(np.array(rows, np.float32))

    def _sizes(self, n_classes: int, weighted: bool) -> np.ndarray:
        sizes = np.zeros(n_classes)
        for number, model in enumerate(self.models):
            if model is not None:
                sizes[number] = model.weight if weighted else model.n_rows
        return sizes

    def _priors(self, n_classes: int, weighted: bool = True) -> np.ndarray:
        sizes = self._sizes(n_classes, weighted)
        sizes[: len(self.prevalence.tilts)] *= self.prevalence.tilts
        return sizes / sizes.sum()

    def _evidence(
        self, X: Array, coder: Coder, n_classes: int, settings: Settings
    ) -> tuple[Array, Array]:
        """Evidence of shape (kinds, rows, classes), and each row's least error.

        A class's network needs many rows to beat its mean, so both speak. The tallies of
        categories are a third kind, if there are any.
        """
        xp, upload = self.backend.xp, self.backend.upload
        assert self._stacks is not None
        errors, from_means = self._stacks.errors(coder.filled(X), settings.mixture_weight)
        by_network = -xp.log(errors + _SMALLEST_ERROR)
        by_mean = xp.zeros_like(by_network)
        if from_means is not None:
            by_mean = -xp.log(from_means + _SMALLEST_ERROR)
            by_network, by_mean = self._levelled(by_network, by_mean)
        evidence = xp.stack([by_network, by_mean])
        evidence -= evidence.max(axis=2, keepdims=True)
        if len(self._known) < n_classes:  # any finite value serves for the others, whose prior is 0
            places = np.zeros(n_classes, np.int64)
            places[self._known] = np.arange(len(self._known))
            evidence = evidence.take(upload(places), axis=2)
        if coder.categories.tallies is not None:
            by_tallies = coder.categories.evidence(self.backend.download(X), n_classes)
            evidence = xp.concatenate([evidence, upload(by_tallies)[None]])
        return evidence, errors.min(axis=1)

    def _levelled(self, by_network: Array, by_mean: Array) -> tuple[Array, Array]:
        """The evidence that young classes would have if they had the others' rows."""
        if self._youth is None:
            return by_network, by_mean
        youth, excess, shares_of_grown = self._youth
        # They are credited with what the others' networks gain over their means on each row.
        gains = by_network - by_mean
        usual_gains = (gains * shares_of_grown).sum(axis=1, keepdims=True)
        by_network = by_network + youth * (usual_gains - gains + excess)
        return by_network, by_mean + _CREDIT * youth * excess

    def predict(
        self, X: Array, coder: Coder, n_classes: int, settings: Settings
    ) -> tuple[Array, Array]:
        return self.examine(X, coder, n_classes, settings)[:2]

    def examine(
        self, X: Array, coder: Coder, n_classes: int, settings: Settings
    ) -> tuple[Array, Array, Array]:
        evidence, errors = self._evidence(X, coder, n_classes, settings)
        log_priors = np.full(n_classes, -np.inf)
        log_priors[: len(self._log_priors)] = self._log_priors
        probabilities = self.calibration.probabilities(evidence, self.backend.upload(log_priors))
        return probabilities, errors, evidence

    def wants_test(self) -> bool:
        return not self.calibration.n_rows

    def wants_lesson(self, labels: np.ndarray, n_arrived: int, class_rows: np.ndarray) -> bool:
        """Rows that double what is known of a class make it predictable at once."""
        enough = np.where(class_rows < _EVERY_ROW_COUNTS, 1, class_rows)
        return bool((np.bincount(labels, minlength=len(class_rows)) >= enough).any())

    def restarted(self, labels: np.ndarray, wrong: np.ndarray) -> Memory | None:
        if self.error_rates.explain(labels, wrong):
            return None  # harder classes have come, but none has changed
        memory = copy(self)
        memory.calibration = self.calibration.unsettled(keep_offsets=True)
        memory.error_rates = ErrorRates()
        return memory

    def old_labels(self, labels: np.ndarray, guesses: np.ndarray, n_classes: int) -> dict[int, int]:
        return self.error_rates.updated(labels, guesses, n_classes)[1]

    def rearranged(self, rearrangement: Rearrangement) -> Memory:
        memory = copy(self)
        memory.models = [model and model.rearranged(rearrangement) for model in self.models]
        return memory

    def recoded(self, old: Coder, new: Coder) -> Memory:
        recoding = Recoding(self.backend.xp, old.knots, new.knots)
        memory = copy(self)
        memory.models = [model and model.recoded(recoding, old) for model in self.models]
        return memory

    def learned(
        self, lesson: Lesson, coder: Coder, settings: Settings, rng: np.random.Generator
    ) -> Memory:
        new, n_classes = copy(self), lesson.n_classes
        known = self.models + [None] * (n_classes - len(self.models))
        labels, guesses = lesson.labels[lesson.tested], lesson.guesses[lesson.tested]
        new.error_rates, old_labels = self.error_rates.updated(labels, guesses, n_classes)
        new.models = [None if c in old_labels.values() else model for c, model in enumerate(known)]
        for new_label, old_label in old_labels.items():
            new.models[new_label] = known[old_label]
        if old_labels:
            new.calibration = self.calibration.unsettled(keep_offsets=False)
        elif len(labels) and sum(model is not None for model in known) > 1:
            # A class's weight tilts the decision on purpose: calibrating under it would undo that.
            weights = lesson.tested * lesson.weights / lesson.usual_weights[lesson.labels]
            priors = self._priors(n_classes, weighted=False)
            mature = np.pad(self.maturity, (0, n_classes - len(self.maturity))) == 1
            new.calibration = self.calibration.updated(
                lesson.evidence, lesson.labels, weights, priors, mature
            )
        for number in np.unique(lesson.labels).tolist():
            new.models[number] = self._taught(
                new.models[number], lesson, number, coder, settings, rng
            )
        new.prevalence = self.prevalence.updated(lesson.labels, new._sizes(n_classes, False))
        new.maturity = _maturity(new.models)
        return new

    def _taught(
        self,
        model: ClassModel | None,
        lesson: Lesson,
        number: int,
        coder: Coder,
        settings: Settings,
        rng: np.random.Generator,
    ) -> ClassModel:
        members = np.flatnonzero(lesson.labels == number)
        codes = lesson.codes.take(self.backend.upload(members), axis=0)
        weights = lesson.weights[members]
        n_rows = len(members) + (model.n_rows if model else 0)
        total = float(weights.sum()) + (model.weight if model else 0.0)
        n_fresh = int(lesson.fresh[members].sum())
        if model is None or lesson.outdated[number]:
            model, n_fresh = None, len(members)
        n_dreams = round(settings.replay_ratio * len(members))
        if model is not None and n_dreams:
            dreams = model.sample(n_dreams, coder, settings.gibbs_steps, rng)
            dreams = encode(self.backend.xp, dreams, coder.knots)
            codes = self.backend.xp.concatenate([codes, dreams])
            weights = np.concatenate([weights, np.full(n_dreams, lesson.usual_weights[number])])
        network = model.network if model else BeliefNetwork(self.backend)
        network = network.learned([Block.of(codes, weights)], settings, rng, n_fresh)
        return ClassModel(network, n_rows, total)

    def of_classes(self, kept: np.ndarray, settings: Settings, rng: np.random.Generator) -> Memory:
        new, models = copy(self), (self.models[c] for c in kept if c < len(self.models))
        new.models = [model and model.with_rounded_knots() for model in models]
        new.maturity = _maturity(new.models)
        new.calibration = self.calibration.of_classes(kept)
        new.prevalence = self.prevalence.of_classes(kept)
        new.error_rates = self.error_rates.of_classes(kept)
        return new

    def of_crowds(self, fewest: int) -> tuple[Memory, list[int]]:
        new = copy(self)
        new.models = [model and model.of_crowds(fewest) for model in self.models]
        return new, [number for number, model in enumerate(new.models) if model is None]

    def first_errors(
        self, X: Array, n_tried: int, coder: Coder, settings: Settings, rng: np.random.Generator
    ) -> Array:
        """A small network knows its few rows by heart, so this trains another."""
        blocks = [Block.of(coder.encode(X[:-n_tried]))]
        model = ClassModel(BeliefNetwork(self.backend).learned(blocks, settings, rng), 0, 0.0)
        stacks = Stacks([model], coder.knots)
        return stacks.errors(coder.filled(X[-n_tried:]), settings.mixture_weight)[0][:, 0]

    def sample(
        self,
        n_samples: int,
        wanted: np.ndarray | None,
        coder: Coder,
        gibbs_steps: int,
        rng: np.random.Generator,
    ) -> tuple[Array, np.ndarray]:
        if wanted is None:
            sizes = self._sizes(len(self.models), weighted=True)
            wanted = rng.choice(len(sizes), n_samples, p=sizes / sizes.sum())
        rows = [
            model.sample(int(count), coder, gibbs_steps, rng)
            for model, count in zip(self.models, np.bincount(wanted), strict=False)
            if model and count
        ]
        return in_wanted_order(self.backend.xp.concatenate(rows), wanted, coder), wanted

    def first_weights(self) -> Array:
        layers = [model.network.layers[0] for model in self.models if model]
        return self.backend.xp.concatenate([layer.weights for layer in layers])


def _maturity(models: list[ClassModel | None]) -> np.ndarray:
    """From 0 to 1 for each class, by its rows and those of the largest."""
    sizes = np.array([model.n_distinct if model else 0 for model in models])
    largest = int(sizes.max())
    needed = max(min(largest / 2, _GROWN_UP), min(_RARE_SHARE * largest, _RARE_GROWN_UP), 1)
    return np.minimum(sizes / needed, 1)
