"""Measuring how much a model has forgotten of earlier tasks."""

import math
from typing import NamedTuple

import numpy as np

from .._data.labels import label_keys
from ._tally import Answer


class Curriculum(NamedTuple):
    """The tasks of a stream whose classes arrive a few at a time."""

    classes: tuple[np.ndarray, ...]
    ends: tuple[int, ...]  # the rows seen by the end of each

    def accuracies(self, answers: list[Answer]) -> list[float]:
        """The accuracy on each task's rows; NaN for a task that has none."""
        task_of = {key: task for task, own in enumerate(self.classes) for key in label_keys(own)}
        hits: list[list[bool]] = [[] for _ in self.classes]
        for answer in answers:
            if answer.truth in task_of:
                hits[task_of[answer.truth]].append(answer.truth == answer.guess)
        return [sum(own) / len(own) if own else math.nan for own in hits]


def score_forgetting(matrix: np.ndarray) -> dict[str, float]:
    """As in Lopez-Paz and Ranzato, "Gradient Episodic Memory for Continual Learning", 2017."""
    if not len(matrix):
        return {"average_accuracy": math.nan, "backward_transfer": math.nan}
    at_the_end, when_learned = matrix[-1], matrix.diagonal()
    changes = (at_the_end - when_learned)[:-1]
    return {
        "average_accuracy": float(at_the_end.mean()),
        "backward_transfer": float(changes.mean()) if len(changes) else math.nan,
    }
