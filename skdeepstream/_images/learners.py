"""The autoencoders' learner and the Adaptive DBN's memory, each with a linear discriminant."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._belief.class_memory import ClassMemory
from .._belief.coder import Coder
from .._belief.memory import Lesson
from .._belief.settings import Settings
from .._dae.learner import AutoencoderLearner
from .._data.rows import Rows
from .._nn.heads import Classes, Head
from .._stacking.stacker import Stacker
from .._state.axes import NEW, reindex
from .._state.parts import altered
from .._stream.examples import Examples
from .._stream.learner import Opinions, Update
from .discriminant import Discriminant

# The stacker's first weights of the networks, the discriminant and the classes' shares. The first
# two have seen the same rows, so neither counts in full. The networks' outputs are also the base to
# which these are added, so -0.5 leaves half of them.
_FIRST_TRUST = (-0.5, 0.4, 0.0)
_BATCH = 100  # rows in one of the stacker's steps
_MOST_TESTED = 200  # rows of a piece that the stacker learns from


class ImageLearner(AutoencoderLearner, kind="image_learner"):
    """Where each image has one class, its own stacker weighs the networks, the discriminant and the
    classes' shares of the whole stream. With other targets it adds nothing to its base class."""

    axes = {"log_shares": ("class",)}

    def __init__(self, learner: AutoencoderLearner) -> None:
        vars(self).update(vars(learner))
        self.discriminant = Discriminant(len(self.kinds))
        self.gathered: tuple[Examples, ...] = ()  # until the discriminant wants them
        self.stacker = Stacker(1 + len(_FIRST_TRUST))
        self.stacker.trust = np.array(_FIRST_TRUST)
        self.log_shares = np.zeros(0, np.float32)

    def opinions(self, rows: Rows) -> Opinions:
        opinions = super().opinions(rows)
        if not self.discriminant.is_solved.any():
            return opinions
        return opinions._replace(base=self.stacker.mix(self._evidence(rows, opinions.base)))

    def _evidence(self, rows: Rows, outputs: np.ndarray) -> np.ndarray:
        shares = np.broadcast_to(self.log_shares, outputs.shape)
        return np.stack([outputs, outputs, self.discriminant.evidence(rows.values), shares], axis=1)

    def update(self, update: Update, head: Head) -> Mapping[str, Any]:
        if isinstance(head, Classes) and update.is_new.any():
            new = update.examples
            new = Examples(new.values, None, new.targets, update.weights)[update.is_new]
            self._learn_trust(new[self.discriminant.is_solved[head.classes_of(new.targets)]], head)
            self.log_shares = np.log1p(head.totals, dtype=np.float32)
            self.gathered = (*self.gathered, new)
            if self.discriminant.wants(sum(map(len, self.gathered))):
                self.finish()
        return super().update(update, head)

    def _learn_trust(self, new: Examples, head: Head) -> None:
        """Teach the stacker, on rows that neither the networks nor the discriminant have seen."""
        new = new[:: 1 + len(new) // (_MOST_TESTED + 1)]
        for start in range(0, len(new), _BATCH):
            some = new[start : start + _BATCH]
            evidence = self._evidence(some.rows, super().opinions(some.rows).base)
            slopes = head.slopes(evidence, self.stacker.mix(evidence), head.truth(some.targets))
            self.stacker.learn(slopes, some.weights)

    def finish(self) -> None:
        if self.gathered:
            new, self.gathered = Examples.joined(self.gathered), ()
            labels = new.targets[:, 0].astype(np.int64)
            self.discriminant = self.discriminant.learned(new.values, labels, new.weights)

    def concept_changed(self, n_since: int) -> None:
        super().concept_changed(n_since)
        self.gathered = ()

    def forget(self, kept: np.ndarray) -> None:
        self.finish()

    def freeze(self, keep_rows: bool) -> None:
        super().freeze(keep_rows)
        self.discriminant, self.gathered = self.discriminant.frozen(), ()


class ImageMemory(ClassMemory, kind="image_memory"):
    """Images have no categories, so the discriminant gives evidence in place of the tallies."""

    discriminant: Discriminant | None = None  # it comes with the first lesson

    def _shared_evidence(self, X: np.ndarray, coder: Coder) -> np.ndarray:
        assert self.discriminant is not None
        return self.discriminant.evidence(X)

    def learn(
        self, lesson: Lesson, coder: Coder, settings: Settings, rng: np.random.Generator
    ) -> None:
        discriminant = altered(self.discriminant or Discriminant(lesson.values.shape[1]))
        reindex(
            discriminant, "class", lesson.sources if self.discriminant else lesson.sources * 0 + NEW
        )
        if (new := lesson.is_new).any():
            weights = lesson.weights[new]
            discriminant = discriminant.learned(lesson.values[new], lesson.labels[new], weights)
        super().learn(lesson, coder, settings, rng)
        self.discriminant = discriminant
        # A class's offset is learned against the classes that came at the same time, and would
        # mislead against the others.
        self.calibration.offsets = np.zeros_like(self.calibration.offsets)

    def freeze(self) -> None:
        self.discriminant = self.discriminant and self.discriminant.frozen()
