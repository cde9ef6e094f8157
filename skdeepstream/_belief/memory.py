"""The interface of the Adaptive DBN's memory, the generative model that replaces old rows."""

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
    """A memory's prediction for some rows, as float32 arrays on the host."""

    scores: np.ndarray  # logits, of shape (rows, classes)
    errors: np.ndarray  # each row's reconstruction error
    evidence: np.ndarray  # (rows, kinds, classes); it is passed back in the ``Lesson``


@dataclass(frozen=True)
class Lesson:
    """Rows to learn, with what the memory predicted for them beforehand."""

    values: np.ndarray
    codes: Array  # on the device
    labels: np.ndarray
    weights: np.ndarray
    is_new: np.ndarray  # False for a row that an earlier pass of fit has taught
    is_test: np.ndarray  # a fair test: new, of ordinary weight, and of a class already known
    evidence: np.ndarray
    # For each class:
    usual_weights: np.ndarray
    sources: np.ndarray  # the class whose model it continues, or ``NEW`` if it starts afresh


class Memory(Part, ABC):
    """A generative classifier of codes. Its networks are replaced, and never changed."""

    n_kinds = 0  # the number of kinds of evidence in a prediction
    wants_test = False  # whether some of its first rows should be held out to calibrate it

    @abstractmethod
    def __init__(self, backend: Backend) -> None:
        """Make an empty memory."""

    def prepare(self, coder: Coder) -> None:
        """Rebuild whatever ``predict`` caches. It is called after every change."""

    @abstractmethod
    def predict(
        self, X: np.ndarray, coder: Coder, n_classes: int, settings: Settings
    ) -> Prediction:
        """Score the rows, without changing the memory."""

    @abstractmethod
    def wants_lesson(self, waiting: np.ndarray, arrived: np.ndarray, learned: np.ndarray) -> bool:
        """Whether to learn rows before their chunk is full.

        Each argument counts rows by class. ``waiting`` includes those that ``arrived`` in this
        call.
        """

    def restart(self, labels: np.ndarray, wrong: np.ndarray) -> bool:
        """Whether these errors call for learning classes afresh. If so, it prepares for that."""
        return False

    def relabel(self, labels: np.ndarray, guesses: np.ndarray, sources: np.ndarray) -> np.ndarray:
        """The next lesson's ``sources``, changed if these test rows show that labels swapped."""
        return sources

    @abstractmethod
    def rearrange(self, rearrangement: Rearrangement) -> None:
        """Adapt the networks to codes that have been added or removed."""

    @abstractmethod
    def recode(self, old: Coder, new: Coder) -> None:
        """Adapt the networks to knots that have moved."""

    @abstractmethod
    def learn(
        self, lesson: Lesson, coder: Coder, settings: Settings, rng: np.random.Generator
    ) -> None: ...

    def forget(self, kept: np.ndarray, settings: Settings, rng: np.random.Generator) -> None:
        """Erase the other classes from any state that ``reindex``, which comes next, cannot."""

    def freeze(self) -> None:
        """Drop what only learning needs."""

    @abstractmethod
    def round_knots(self, coder: Coder) -> None:
        """Pass the knots that it holds through ``Coder.rounded``."""

    @abstractmethod
    def drop_rare(self, fewest: int) -> list[int]:
        """Erase whatever represents fewer than ``fewest`` rows. Returns the classes so lost."""

    @abstractmethod
    def held_out_errors(
        self, X: np.ndarray, n_held: int, coder: Coder, settings: Settings, rng: np.random.Generator
    ) -> np.ndarray:
        """Estimate the errors of the last ``n_held`` rows of ``X``, had they not been learned.

        ``X`` holds the first rows of a class, which the memory has just learned.
        """

    @abstractmethod
    def sample(
        self,
        n_samples: int,
        wanted: np.ndarray | None,
        coder: Coder,
        gibbs_steps: int,
        rng: np.random.Generator,
    ) -> tuple[Array, np.ndarray]:
        """Generate decoded rows with their class numbers, which are ``wanted`` if that is given."""

    @abstractmethod
    def first_weights(self) -> Array:
        """First-layer weights of shape (units, codes)."""


def in_wanted_order(rows: Array, wanted: np.ndarray, coder: Coder) -> Array:
    """Reorder rows that were generated class by class, to match the classes in ``wanted``."""
    places = np.argsort(np.argsort(wanted, kind="stable"))
    return rows.take(coder.backend.upload(places), axis=0)
