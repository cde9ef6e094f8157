"""What the Adaptive DBN asks of the memory that stands in for old rows."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._kernels import Array, Backend
from .._state.parts import Part
from .coder import Coder
from .rearrangement import Rearrangement
from .settings import Settings


class Prediction(NamedTuple):
    """On the host, and in float32."""

    scores: np.ndarray  # whose softmax is the probabilities: (rows, classes)
    errors: np.ndarray  # of reconstruction, one a row
    evidence: np.ndarray  # what the memory wants back in its lesson: (rows, kinds, classes)


@dataclass(frozen=True)
class Lesson:
    """Rows to learn, and how the memory fared on them first."""

    values: np.ndarray
    codes: Array  # on the device
    labels: np.ndarray
    weights: np.ndarray
    is_new: np.ndarray  # False for a row that an earlier pass of fit has taught
    is_test: np.ndarray  # new, not light, and of a class that the memory knew
    evidence: np.ndarray
    # For each class:
    usual_weights: np.ndarray
    sources: np.ndarray  # the class whose past it has from now on, or ``NEW`` if it starts anew


class Memory(Part, ABC):
    """A generative classifier of codes. Its networks are replaced, and never changed."""

    n_kinds = 0  # of evidence
    wants_test = False  # whether to hold back some of its first rows, and be tested on them

    @abstractmethod
    def __init__(self, backend: Backend) -> None:
        """A memory of nothing."""

    def prepare(self, coder: Coder) -> None:
        """Make what speeds up ``predict``, after any change."""

    @abstractmethod
    def predict(
        self, X: np.ndarray, coder: Coder, n_classes: int, settings: Settings
    ) -> Prediction:
        """Changes nothing."""

    @abstractmethod
    def wants_lesson(self, waiting: np.ndarray, arrived: np.ndarray, learned: np.ndarray) -> bool:
        """Whether to learn rows before their chunk is full.

        Each argument counts rows by class. Those that ``arrived`` in one call are also ``waiting``.
        """

    def restart(self, labels: np.ndarray, wrong: np.ndarray) -> bool:
        """Get ready to have classes replaced, if these misses call for that. Says if they do."""
        return False

    def relabel(self, labels: np.ndarray, guesses: np.ndarray, sources: np.ndarray) -> np.ndarray:
        """The next lesson's ``sources``, amended if these test rows show that labels have moved."""
        return sources

    @abstractmethod
    def rearrange(self, rearrangement: Rearrangement) -> None:
        """Follow codes that have come or gone."""

    @abstractmethod
    def recode(self, old: Coder, new: Coder) -> None:
        """Follow knots that have moved."""

    @abstractmethod
    def learn(
        self, lesson: Lesson, coder: Coder, settings: Settings, rng: np.random.Generator
    ) -> None: ...

    def forget(self, kept: np.ndarray, settings: Settings, rng: np.random.Generator) -> None:
        """Do what ``reindex`` cannot, just before it keeps only these classes."""

    def freeze(self) -> None:
        """Drop what only learning needs."""

    @abstractmethod
    def round_knots(self, coder: Coder) -> None:
        """Pass the knots that it holds through ``Coder.rounded``."""

    @abstractmethod
    def drop_rare(self, fewest: int) -> list[int]:
        """Erase what stands for fewer rows than this. Returns the classes that are thereby lost."""

    @abstractmethod
    def held_out_errors(
        self, X: np.ndarray, n_held: int, coder: Coder, settings: Settings, rng: np.random.Generator
    ) -> np.ndarray:
        """It has just learned ``X``, a class's first rows. About what the errors of the last
        ``n_held`` would have been, had it learned only the others."""

    @abstractmethod
    def sample(
        self,
        n_samples: int,
        wanted: np.ndarray | None,
        coder: Coder,
        gibbs_steps: int,
        rng: np.random.Generator,
    ) -> tuple[Array, np.ndarray]:
        """Decoded rows, and their class numbers: those ``wanted``, if given."""

    @abstractmethod
    def first_weights(self) -> Array:
        """First-layer weights of shape (units, codes)."""


def in_wanted_order(rows: Array, wanted: np.ndarray, coder: Coder) -> Array:
    """Rows that were made class by class, in the order of ``wanted``."""
    places = np.argsort(np.argsort(wanted, kind="stable"))
    return rows.take(coder.backend.upload(places), axis=0)
