"""Each family's learner, with a linear discriminant beside its networks."""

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
from .._state.axes import NEW, reindex
from .._state.parts import altered
from .._stream.examples import Examples
from .._stream.learner import Opinions, Update
from .discriminant import Discriminant

_TRUST = 0.7  # in the discriminant's evidence, which is too sure of itself


class ImageLearner(AutoencoderLearner, kind="image_learner"):
    """With one class a row, the discriminant's evidence is added to the networks' outputs."""

    def __init__(self, learner: AutoencoderLearner) -> None:
        vars(self).update(vars(learner))
        self.discriminant = Discriminant(len(self.kinds))
        self.gathered: tuple[Examples, ...] = ()  # until the discriminant wants them

    def opinions(self, rows: Rows) -> Opinions:
        opinions = super().opinions(rows)
        if not self.discriminant.is_solved.any():
            return opinions
        return opinions._replace(base=opinions.base + _TRUST * self.discriminant.evidence(rows.values))

    def update(self, update: Update, head: Head) -> Mapping[str, Any]:
        if isinstance(head, Classes) and update.is_new.any():
            new = update.examples
            new = Examples(new.values, None, new.targets, update.weights)[update.is_new]
            self.gathered = (*self.gathered, new)
            if self.discriminant.wants(sum(map(len, self.gathered))):
                self.finish()
        return super().update(update, head)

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
    """Images have no categories, so the discriminant's evidence takes the place of their tallies'."""

    discriminant: Discriminant | None = None  # it comes with the first lesson

    def _shared_evidence(self, X: np.ndarray, coder: Coder) -> np.ndarray:
        assert self.discriminant is not None
        return self.discriminant.evidence(X)

    def learn(
        self, lesson: Lesson, coder: Coder, settings: Settings, rng: np.random.Generator
    ) -> None:
        discriminant = altered(self.discriminant or Discriminant(lesson.values.shape[1]))
        reindex(discriminant, "class", lesson.sources if self.discriminant else lesson.sources * 0 + NEW)
        if (new := lesson.is_new).any():
            weights = lesson.weights[new]
            discriminant = discriminant.learned(lesson.values[new], lesson.labels[new], weights)
        super().learn(lesson, coder, settings, rng)
        self.discriminant = discriminant

    def freeze(self) -> None:
        self.discriminant = self.discriminant and self.discriminant.frozen()
