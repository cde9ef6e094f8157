"""What the loop asks of the model inside it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from .._data.rows import Rows
from .._nn.heads import Head
from .._state.parts import Part
from .examples import Examples


class DivergenceError(ValueError):
    """Training overflowed. The model is as it was before the chunk."""

    def __init__(self, message: str = "") -> None:
        super().__init__(
            message
            or "Training diverged: the weights would have become NaN or infinite, so this chunk "
            "was not learned. Lower learning_rate_init with set_params, and repeat the call."
        )


class Opinions(NamedTuple):
    """On the host."""

    outputs: np.ndarray  # of each expert, for the head: (experts, rows, outputs)
    base: np.ndarray  # the outputs that are the answer where there is no stacker: (rows, outputs)
    encodings: np.ndarray  # whatever must be stored with the rows: (rows, sources, ...)


class Update(NamedTuple):
    """Rows that have passed the gate, of which there may be none."""

    examples: Examples  # with the user's weights, and the targets as the head would store them
    weights: np.ndarray  # as multiples of the recent mean
    is_new: np.ndarray  # False for a row that was learned before
    encodings: np.ndarray  # from the rows' forecast
    earlier_targets: np.ndarray  # to replace those of the last rows before them
    rescaling: tuple[np.ndarray, np.ndarray] | None  # see ``Followed``
    chunk_error: float | None  # from 0 to 1, if the rows end a chunk
    n_samples_seen: int


class Learner(Part, ABC):
    """The experts, and how they train. Rows come on the host, and in the user's units.

    Classes are numbered in order of arrival, so a number never changes its meaning. A learner hears
    of new or forgotten classes and of new columns through ``reindex`` on the axes "class" and
    "column". A snapshot of it has lost the axis "pooled".
    """

    @property
    @abstractmethod
    def history_columns(self) -> Mapping[str, Any]:
        """The dtype of each value that ``update`` gives at the end of a chunk."""

    @property
    @abstractmethod
    def n_experts(self) -> int: ...

    @property
    @abstractmethod
    def kinds(self) -> np.ndarray:
        """Of the columns, as far as it has adopted them."""

    @property
    def is_proven(self) -> bool:
        """Whether it has trained under today's settings. If not, no row waits in the queue, so that
        a bad value fails at once."""
        return True

    @abstractmethod
    def adopt(self, kinds: np.ndarray, head: Head) -> None:
        """Make room for columns of these kinds, and for the head's outputs."""

    @abstractmethod
    def opinions(self, rows: Rows) -> Opinions:
        """Changes nothing, not even a buffer."""

    @abstractmethod
    def outline(self, values: np.ndarray) -> np.ndarray:
        """One float32 of about unit size a column, to compare rows by."""

    @abstractmethod
    def longest_piece(self) -> float:
        """How many rows it can be given at once, and still be tested on later ones soon enough."""

    @abstractmethod
    def update(self, update: Update, head: Head) -> Mapping[str, Any]:
        """Learn the rows. At the end of a chunk, gives its entries for the history."""

    @abstractmethod
    def latest_values(self, n_rows: int) -> np.ndarray:
        """Those of the last rows learned, oldest first, as far as it keeps any."""

    @abstractmethod
    def reconstruction_error(self, rows: Rows) -> np.ndarray: ...

    @abstractmethod
    def widths(self) -> tuple[int, ...]:
        """Today's hidden layer sizes."""

    @abstractmethod
    def filters(self) -> np.ndarray:
        """First-layer weights of shape (units, columns)."""

    @abstractmethod
    def freeze(self, keep_rows: bool) -> None:
        """Drop all that only learning needs. It is called on a copy that shares its arrays."""
