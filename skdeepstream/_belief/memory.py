"""What the Adaptive DBN asks of the memory that stands in for old rows."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from .._kernels import Array, Backend
from .._state.parts import Part
from .coder import Coder
from .rearrangement import Rearrangement
from .settings import Settings


@dataclass(frozen=True)
class Lesson:
    """Rows to learn, and how the memory fared on them first."""

    codes: Array  # on the device
    labels: np.ndarray
    weights: np.ndarray
    fresh: np.ndarray  # False for a row that an earlier pass of fit has taught
    tested: np.ndarray  # fresh, not light, and of a class that the memory knew
    guesses: np.ndarray
    evidence: Array  # from Memory.examine, on the device
    # By class number:
    usual_weights: np.ndarray
    outdated: np.ndarray  # what is known of these classes is to be replaced

    @property
    def n_classes(self) -> int:
        return len(self.outdated)


class Memory(Part, ABC):
    """A generative classifier of codes."""

    @abstractmethod
    def __init__(self, backend: Backend) -> None:
        """A memory of nothing."""

    def prepare(self, coder: Coder) -> None:
        """Make what speeds up ``predict``. Call it on a memory that is new, or has new knots."""

    @abstractmethod
    def predict(
        self, X: Array, coder: Coder, n_classes: int, settings: Settings
    ) -> tuple[Array, Array]:
        """Probabilities of shape (rows, classes), and one reconstruction error a row."""

    def examine(
        self, X: Array, coder: Coder, n_classes: int, settings: Settings
    ) -> tuple[Array, Array, Array]:
        """As ``predict``, and whatever it wants back in the ``Lesson`` on these rows."""
        return *self.predict(X, coder, n_classes, settings), None

    @abstractmethod
    def wants_lesson(self, labels: np.ndarray, n_arrived: int, class_rows: np.ndarray) -> bool:
        """Whether to learn rows before their chunk is full. The last ``n_arrived`` came at once."""

    def restarted(self, labels: np.ndarray, wrong: np.ndarray) -> "Memory | None":
        """This memory, ready to have its classes replaced, if these misses call for that."""
        return None

    def wants_test(self) -> bool:
        """Whether to hold back some rows of a lesson, so as to be examined on them."""
        return False

    def old_labels(self, labels: np.ndarray, guesses: np.ndarray, n_classes: int) -> dict[int, int]:
        """For each class that will take over another's place on these tested rows, that other."""
        return {}

    @abstractmethod
    def rearranged(self, rearrangement: Rearrangement) -> "Memory":
        """This memory after codes have come or gone."""

    @abstractmethod
    def recoded(self, old: Coder, new: Coder) -> "Memory":
        """This memory after the coder's knots have moved."""

    @abstractmethod
    def learned(
        self, lesson: Lesson, coder: Coder, settings: Settings, rng: np.random.Generator
    ) -> "Memory":
        """This memory after a lesson."""

    @abstractmethod
    def of_classes(
        self, kept: np.ndarray, settings: Settings, rng: np.random.Generator
    ) -> "Memory":
        """A memory of these classes alone, numbered anew, whose knots are ``rounded``."""

    @abstractmethod
    def of_crowds(self, fewest: int) -> tuple["Memory", list[int]]:
        """With ``rounded`` knots, and without what stands for fewer rows than this: it would give
        them away. Also the classes that are thereby left out."""

    @abstractmethod
    def first_errors(
        self, X: Array, n_tried: int, coder: Coder, settings: Settings, rng: np.random.Generator
    ) -> Array:
        """It has just learned ``X``, a class's first rows. About what the errors of the last
        ``n_tried`` would have been, had it learned only the others."""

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
