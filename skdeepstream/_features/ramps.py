"""The coding of numbers, held as data: each input is a clipped straight line in one column."""

from typing import NamedTuple

import numpy as np

from .._kernels import Array, Backend
from .._state.axes import NEW, grown, places_in, reindex
from .._state.parts import Part, altered

# An input's role in its column: the scaled value, the flag of a missing one, or the first bin.
VALUE, MISSING, FIRST_BIN = range(3)
CENTRE, SLOPE, LOW, HIGH, BLANK = range(5)  # the rows of ``Ramps.coding``
_ROLE_BITS = 16
_STEPS = 64  # of a slope, and of the run over which an input rises by 1, in a rounded coding
_RIDGE = 3e-3  # of the sample's rows: where they cannot tell two inputs apart, weights stay put


class Recoding(NamedTuple):
    """How weights must change so that a network computes from new inputs what it did from the old.

    For each column, ``new_weights = mixing @ old_weights``, and the bias gains
    ``offsets @ old_weights``.
    """

    places: np.ndarray  # (columns, roles): each input's place, or the number of ramps for none
    mixing: np.ndarray  # (columns, roles, roles)
    offsets: np.ndarray  # (columns, roles)


class Ramps(Part, kind="ramps"):
    """An input is ``clip((x - centre) * slope, low, high)``, or ``blank`` where x is missing.

    That one form gives a standardised value, a flag for gaps, and the piecewise-linear bins of
    Gorishniy, Rubachev and Babenko (2022). Inputs are only ever added, at the end.
    """

    axes = {"columns": ("ramp",), "roles": ("ramp",), "coding": (None, "ramp")}

    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self.columns, self.roles = np.zeros((2, 0), np.int64)
        self.coding = np.zeros((5, 0))
        self.rebuild()

    def rebuild(self) -> None:
        self._on_device = self.backend.upload(self.columns), self.backend.upload(self.coding)

    def __len__(self) -> int:
        return len(self.columns)

    def encode(self, values: Array) -> Array:
        """Float32, on the device."""
        return self.backend.ramps(values, *self._on_device)

    def places(self, roles: np.ndarray | int, columns: np.ndarray) -> np.ndarray:
        """Of these columns' inputs in these roles, which broadcast; ``len(self)`` for none."""
        wanted = columns << _ROLE_BITS | roles
        found = places_in(self.columns << _ROLE_BITS | self.roles, wanted.ravel())
        return np.where(found == NEW, len(self), found).reshape(wanted.shape)

    def with_coding(
        self, roles: np.ndarray | int, columns: np.ndarray, *coding: np.ndarray | float
    ) -> "Ramps":
        """A copy in which these columns have inputs in these roles, coded so. All broadcast."""
        places, new = self.places(roles, columns), altered(self, coding=self.coding.copy())
        if n_more := np.count_nonzero(lacking := places == len(self)):
            reindex(new, "ramp", grown(len(self), len(self) + n_more))
            places[lacking] = np.arange(len(self), len(new))
            new.columns[places], new.roles[places] = columns, roles
        for row, values in zip(new.coding, coding, strict=True):
            row[places] = values
        return new

    def rounded(self) -> "Ramps":
        """A copy from which no row's exact value can be worked out."""
        coding = self.coding.copy()
        fractions, exponents = np.frexp(coding[SLOPE])
        coding[SLOPE] = np.ldexp(np.round(fractions * _STEPS) / _STEPS, exponents)
        grid = np.ldexp(1 / _STEPS, -exponents)
        coding[CENTRE] = (np.floor(coding[CENTRE] / grid) + 0.5) * grid * (fractions != 0)
        return altered(self, coding=coding)

    def recoding(self, old: "Ramps", sample: np.ndarray, host: Backend) -> Recoding:
        """By least squares on ``sample``, column by column."""
        roles = np.flatnonzero(np.bincount(self.roles))
        places = self.places(roles, np.arange(sample.shape[1])[:, None])

        def inputs(ramps: Ramps) -> tuple[np.ndarray, np.ndarray]:
            x = np.zeros((len(self) + 1, len(sample)), np.float32)
            x[: len(ramps)] = host.ramps(sample, ramps.columns, ramps.coding).T
            means = x.mean(axis=1)
            x -= means[:, None]
            return x.take(places, axis=0), means[places]

        (before, old_means), (after, new_means) = inputs(old), inputs(self)
        identity = np.eye(len(roles), dtype=np.float32)
        gram = after @ after.swapaxes(1, 2) + _RIDGE * len(sample) * identity
        mixing = identity + np.linalg.solve(gram, after @ (before - after).swapaxes(1, 2))
        return Recoding(places, mixing, old_means - (new_means[:, None] @ mixing)[:, 0])
