"""The one part that a learner holds, and shows each row before learning it."""

import numpy as np

from ..._kernels import Array, get_backend
from ..._state.parts import Part, altered
from .columns import ColumnWatch
from .landmarks import Landmarks
from .oddness import Oddness, Opinions


class Lookout(Part, kind="lookout"):
    def __init__(self, n_columns: int) -> None:
        self.backend = backend = get_backend("cpu")
        self.columns = ColumnWatch(backend, n_columns)
        self.oddness = Oddness(backend, n_columns)

    def follow(
        self,
        values: Array,
        labels: np.ndarray,
        kinds: np.ndarray,
        opinions: Opinions | None,
        any_labelled: bool,
    ) -> None:
        """``labels`` are class numbers, or -1 for none."""
        values = values.copy()
        self.columns.follow(values, kinds)
        self.oddness.follow(values, labels, opinions)
        if self.oddness.is_due():
            self.oddness.measure(kinds, self.columns, any_labelled)

    def distrust_opinions(self) -> None:
        """Learning rows again changes the network, and brings no row to test it on."""
        self.oddness.n_tested = 0

    def add_columns(self, n_more: int) -> None:
        self.columns.add_columns(n_more)
        self.oddness.add_columns(n_more)

    def forget(self, numbers: np.ndarray) -> None:
        """``numbers`` has each class's new number, or -1. A row without a label may be of any."""
        backend, oddness, landmarks = self.backend, self.oddness, self.oddness.landmarks
        labels = np.append(numbers, -1)[backend.download(landmarks.labels)]
        landmarks.labels = backend.upload(labels)
        landmarks.keep(backend.upload(np.flatnonzero(labels >= 0)))
        oddness.n_tested -= len(oddness.waiting_sample)
        oddness.drop_waiting()
        self.columns = ColumnWatch(backend, len(self.columns.named_for))

    def stripped(self, keep_rows: bool) -> "Lookout":
        """With only what reading needs. It shares its arrays."""
        oddness, landmarks = self.oddness, self.oddness.landmarks
        if keep_rows:
            landmarks = altered(landmarks, rows=landmarks.rows[:0], labels=landmarks.labels[:0])
        else:
            landmarks = Landmarks(self.backend, len(self.columns.named_for))
        n_tested = oddness.n_tested - len(oddness.waiting_sample)
        oddness = altered(oddness, landmarks=landmarks, n_tested=n_tested)
        oddness.drop_waiting()
        columns = altered(ColumnWatch(self.backend, 0), named_for=self.columns.named_for)
        return altered(self, columns=columns, oddness=oddness)
