"""What the loop asks of the model inside it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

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
    n_since_drift: int = 0  # of the latest rows, if these showed that the error has risen; else 0
    n_arrived: int = 0  # of the rows, in the last call. The others have waited in the queue.
    is_repeated: bool = False  # whether they are of a later pass of ``fit``


class Learner(Part, ABC):
    """The experts, and how they train. Rows come on the host, and in the user's units.

    Classes are numbered in order of arrival, so a number never changes its meaning. A learner hears
    of new or forgotten classes and of new columns through ``reindex`` on the axes "class" and
    "column". A snapshot of it has lost the axis "pooled".

    One that ``keeps_rows`` learns each row at once. One that does not gathers rows until their
    chunk ends at the latest, and then nothing in the loop keeps them either. It has no window, and
    needs none of ``n_experts``, ``outline`` and ``latest_values``.
    """

    keeps_rows: ClassVar[bool] = True

    @property
    @abstractmethod
    def history_columns(self) -> Mapping[str, Any]:
        """The dtype of each value that ``update`` gives at the end of a chunk."""

    @property
    def n_experts(self) -> int:
        return 0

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

    def outline(self, values: np.ndarray) -> np.ndarray:
        """One float32 of about unit size a column, to compare rows by."""
        raise NotImplementedError

    def is_test(self, new: Examples) -> np.ndarray:
        """The rows that it should know how to answer. Only their misses can be a drift."""
        return np.ones(len(new), bool)

    def can_wait(self, new: Examples, n_queued: int) -> bool:
        """Whether these rows may join the ``n_queued`` that it has not been given yet."""
        return self.is_proven

    def longest_piece(self) -> float:
        """How many rows it can be given at once, and still be tested on later ones soon enough."""
        return np.inf

    @abstractmethod
    def update(self, update: Update, head: Head) -> Mapping[str, Any]:
        """Learn the rows. At the end of a chunk, gives its entries for the history."""

    def finish(self) -> None:
        """Learn any rows that it has gathered."""

    def forget(self, kept: np.ndarray) -> None:
        """Erase what ``reindex``, which comes next, would leave of the other classes."""

    def latest_values(self, n_rows: int) -> np.ndarray:
        """Those of the last rows learned, oldest first."""
        raise NotImplementedError

    @abstractmethod
    def novelty_signs(self, rows: Rows, head: Head) -> np.ndarray:
        """For each row, its doubt of its answer and its reconstruction error, in float32."""

    def rehearse(self, learned: Examples) -> list[np.ndarray]:
        """Rows that were no test have just been learned. Estimates, for some groups of them, the
        ``novelty_signs`` that others like them would have."""
        return []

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
