"""One class's network in the per-class memory."""

from copy import copy

import numpy as np

from .._kernels import Array
from .._state.parts import Part
from .coder import Coder
from .network import BeliefNetwork
from .rearrangement import Rearrangement
from .steps import Recoding, decode


class ClassModel(Part, kind="class_model"):
    """One class's network.

    When the coder's knots move, the mixture is converted to the new encoding. The RBMs cannot be
    converted, so they go on using ``old_knots`` until the class next learns.
    """

    on_device = ("old_knots",)

    def __init__(self, network: BeliefNetwork, n_rows: int, weight: float) -> None:
        self.backend, self.network = network.backend, network
        self.n_rows, self.weight = n_rows, weight  # the count and total weight of its rows
        self.old_knots: Array = None  # None if the knots have not moved since it last learned

    def recoded(self, recoding: Recoding, old: Coder) -> "ClassModel":
        new = ClassModel(self.network.with_mixture_recoded(recoding), self.n_rows, self.weight)
        new.old_knots = old.knots.copy() if self.old_knots is None else self.old_knots
        return new

    def rearranged(self, rearrangement: Rearrangement) -> "ClassModel":
        new = ClassModel(self.network.rearranged(rearrangement), self.n_rows, self.weight)
        new.old_knots = None if self.old_knots is None else rearrangement.knots(self.old_knots)
        return new

    def with_rounded_knots(self, coder: Coder) -> "ClassModel":
        new = copy(self)
        new.old_knots = None if self.old_knots is None else coder.rounded(self.old_knots)
        return new

    def of_crowds(self, fewest: int) -> "ClassModel | None":
        """A copy without any Gaussian of fewer than ``fewest`` rows, which could reveal them.

        It is None if the whole class has fewer rows than that.
        """
        if self.n_distinct < fewest:
            return None
        new = copy(self)
        new.network = copy(self.network)
        new.network.mixture = self.network.mixture and self.network.mixture.of_crowds(fewest)
        return new

    @property
    def n_distinct(self) -> int:
        """The number of rows that its network has learned, not counting later passes of ``fit``."""
        return self.network.mixture.n_rows if self.network.mixture else self.n_rows

    def sample(
        self, n_samples: int, coder: Coder, gibbs_steps: int, rng: np.random.Generator
    ) -> Array:
        """Generate rows, in the user's units."""
        if self.old_knots is None:
            return coder.decode(self.network.sample(n_samples, gibbs_steps, rng))
        xp = self.backend.xp
        recoding = Recoding(xp, coder.knots, self.old_knots)
        codes = self.network.sample(n_samples, gibbs_steps, rng, recoding)
        return decode(xp, codes, self.old_knots)
