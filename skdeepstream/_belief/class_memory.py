"""The default memory: a small belief network for each class, which no other class can disturb."""

import numpy as np

from .._kernels import Array, Backend
from .._state.axes import NEW
from .blocks import Block
from .calibration import FIRST_SLOPES, Calibration
from .class_model import ClassModel
from .coder import Coder
from .memory import Lesson, Memory, Prediction, in_wanted_order
from .network import BeliefNetwork
from .prevalence import Prevalence
from .rearrangement import Rearrangement
from .relabelling import ErrorRates
from .settings import Settings
from .stack import Stacks
from .steps import Recoding, encode

_SMALLEST_ERROR = 0.05  # errors are compared by their ratios, which mean little below this
_GROWN_UP = 40  # the rows that a class needs before its errors are used uncorrected
# A very rare class needs more, or its correction would end before its offset had been learned.
_RARE_SHARE, _RARE_GROWN_UP = 0.01, 400
# The share of a new class's excess distance from its mean that is forgiven. With all of it, the new
# class would win too many rows of the old classes.
_CREDIT = 0.7
_EVERY_ROW_COUNTS = 5  # until a class has this many rows, each is learned at once


class ClassMemory(Memory, kind="class_memory"):
    """Assigns each row to the class whose network explains it best."""

    n_kinds, wants_test = len(FIRST_SLOPES), True
    _stacks: Stacks | None = None

    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        # Indexed by class number. It is a tuple so that walks over the parts skip these immutable
        # networks.
        self.models: tuple[ClassModel | None, ...] = ()
        self.calibration = Calibration()
        self.prevalence = Prevalence()
        self.error_rates = ErrorRates()

    def reindexed(self, axis: str, sources: np.ndarray) -> bool:
        if axis == "class":
            self.models = tuple(
                None if source == NEW else self.models[source] for source in sources
            )
        return axis == "class"

    def prepare(self, coder: Coder) -> None:
        self._known = np.flatnonzero([model is not None for model in self.models])
        if not len(self._known):
            return
        self._stacks = Stacks(self.models, coder.knots, self._stacks)
        self._weighted_priors = self._priors(weighted=True)
        sizes = np.array([model.n_distinct for model in self.models if model])
        self._youth = 1 - _maturity(sizes)
        # A new row's squared distance from the mean of n rows is 1 + 1/n times that from the true
        # mean.
        self._excess = np.log1p(1 / np.maximum(sizes, _EVERY_ROW_COUNTS))

    def _sizes(self, weighted: bool) -> np.ndarray:
        sizes = np.zeros(len(self.models))
        for number, model in enumerate(self.models):
            if model is not None:
                sizes[number] = model.weight if weighted else model.n_rows
        return sizes

    def _priors(self, weighted: bool) -> np.ndarray:
        sizes = self._sizes(weighted) * self.prevalence.tilts
        return sizes / sizes.sum()

    def predict(
        self, X: np.ndarray, coder: Coder, n_classes: int, settings: Settings
    ) -> Prediction:
        """Score the classes by three kinds of evidence.

        They are the error of the class's network, the distance from its mean, and the counts of
        categories. The mean is needed because a network needs many rows to do better than it.
        """
        assert self._stacks is not None
        filled = coder.filled(self.backend.upload(X))
        errors = self.backend.download(self._stacks.errors(filled, settings.mixture_weight))
        logs = -np.log(errors + _SMALLEST_ERROR)
        if len(logs) > 1 and self._youth.any():
            self._credit_young_classes(*logs)
        logs -= logs.max(axis=2, keepdims=True)
        # Any finite evidence serves for an unknown class, whose prior is 0.
        evidence = np.zeros((len(X), self.n_kinds, n_classes), np.float32)
        evidence[:, : len(logs), self._known] = logs.swapaxes(0, 1)
        evidence[:, -1] = self._shared_evidence(X, coder)
        scores = self.calibration.scores(evidence, self._weighted_priors)
        return Prediction(scores, errors[0].min(axis=1), evidence)

    def _shared_evidence(self, X: np.ndarray, coder: Coder) -> np.ndarray | float:
        """Log likelihoods from the statistics that are kept for all classes together."""
        return coder.categories.evidence(X)

    def _credit_young_classes(self, by_network: np.ndarray, by_mean: np.ndarray) -> None:
        """Correct, in place, the evidence of classes that have had few rows so far."""
        # Assume that their networks would improve on their means as the mature classes' do.
        gains = by_network - by_mean
        usual_gains = gains[:, self._youth == 0].mean(axis=1, keepdims=True)
        by_network += self._youth * (usual_gains - gains + self._excess)
        by_mean += _CREDIT * self._youth * self._excess

    def wants_lesson(self, waiting: np.ndarray, arrived: np.ndarray, learned: np.ndarray) -> bool:
        """Learn early if the queue would double a class's rows, so a new class is soon known."""
        return bool((waiting >= np.where(learned < _EVERY_ROW_COUNTS, 1, learned)).any())

    def restart(self, labels: np.ndarray, wrong: np.ndarray) -> bool:
        if self.error_rates.explain(labels, wrong):
            return False  # the error rose only because harder classes became more common
        self.calibration.unsettle()
        self.error_rates.clear()
        return True

    def relabel(self, labels: np.ndarray, guesses: np.ndarray, sources: np.ndarray) -> np.ndarray:
        sources, old_labels = sources.copy(), self.error_rates.update(labels, guesses)
        sources[list(old_labels.values())] = NEW
        sources[list(old_labels)] = list(old_labels.values())
        if old_labels:
            self.calibration.unsettle()
            self.calibration.offsets = np.zeros_like(self.calibration.offsets)
        return sources

    def rearrange(self, rearrangement: Rearrangement) -> None:
        self.models = tuple(model and model.rearranged(rearrangement) for model in self.models)

    def recode(self, old: Coder, new: Coder) -> None:
        recoding = Recoding(self.backend.xp, old.knots, new.knots)
        self.models = tuple(model and model.recoded(recoding, old) for model in self.models)

    def learn(
        self, lesson: Lesson, coder: Coder, settings: Settings, rng: np.random.Generator
    ) -> None:
        tests, sources = np.flatnonzero(lesson.is_test), lesson.sources
        is_relabelled = ((sources != NEW) & (sources != np.arange(len(sources)))).any()
        if is_relabelled:
            self.reindexed("class", sources)
        elif len(tests) and len(self._known) > 1:
            # Class weights are meant to bias the decision, so calibration must not see them.
            labels = lesson.labels[tests]
            weights = lesson.weights[tests] / lesson.usual_weights[labels]
            priors = self._priors(weighted=False)
            self.calibration.learn(lesson.evidence[tests], labels, weights, priors)
        models = list(self.models)
        for number in np.unique(lesson.labels).tolist():
            models[number] = self._taught(lesson, number, coder, settings, rng)
        self.models = tuple(models)
        self.prevalence.update(lesson.labels, self._sizes(weighted=False))

    def _taught(
        self,
        lesson: Lesson,
        number: int,
        coder: Coder,
        settings: Settings,
        rng: np.random.Generator,
    ) -> ClassModel:
        model, members = self.models[number], np.flatnonzero(lesson.labels == number)
        codes = lesson.codes.take(self.backend.upload(members), axis=0)
        weights = lesson.weights[members]
        n_rows = len(members) + (model.n_rows if model else 0)
        total = float(weights.sum()) + (model.weight if model else 0.0)
        if lesson.sources[number] == NEW:
            model = None  # it starts afresh, but keeps its counts and so its prior
        n_dreams = round(settings.replay_ratio * len(members))
        if model is not None and n_dreams:
            dreams = model.sample(n_dreams, coder, settings.gibbs_steps, rng)
            dreams = encode(self.backend.xp, dreams, coder.knots)
            codes = self.backend.xp.concatenate([codes, dreams])
            weights = np.concatenate([weights, np.full(n_dreams, lesson.usual_weights[number])])
        network = model.network if model else BeliefNetwork(self.backend)
        n_new = int(lesson.is_new[members].sum())
        network = network.learned([Block.of(codes, weights)], settings, rng, n_new)
        return ClassModel(network, n_rows, total)

    def round_knots(self, coder: Coder) -> None:
        self.models = tuple(model and model.with_rounded_knots(coder) for model in self.models)

    def drop_rare(self, fewest: int) -> list[int]:
        self.models = tuple(model and model.of_crowds(fewest) for model in self.models)
        return [number for number, model in enumerate(self.models) if model is None]

    def held_out_errors(
        self, X: np.ndarray, n_held: int, coder: Coder, settings: Settings, rng: np.random.Generator
    ) -> np.ndarray:
        """Train a separate network without the held rows, since the real one has memorised them."""
        rows = self.backend.upload(X)
        blocks = [Block.of(coder.encode(rows[:-n_held]))]
        model = ClassModel(BeliefNetwork(self.backend).learned(blocks, settings, rng), 0, 0.0)
        stacks = Stacks([model], coder.knots)
        errors = stacks.errors(coder.filled(rows[-n_held:]), settings.mixture_weight)
        return self.backend.download(errors)[0, :, 0]

    def sample(
        self,
        n_samples: int,
        wanted: np.ndarray | None,
        coder: Coder,
        gibbs_steps: int,
        rng: np.random.Generator,
    ) -> tuple[Array, np.ndarray]:
        if wanted is None:
            sizes = self._sizes(weighted=True)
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


def _maturity(sizes: np.ndarray) -> np.ndarray:
    """For each class, from 0 to 1: whether it has enough rows, relative to the largest class."""
    largest = int(sizes.max())
    needed = max(min(largest / 2, _GROWN_UP), min(_RARE_SHARE * largest, _RARE_GROWN_UP), 1)
    return np.minimum(sizes / needed, 1)
