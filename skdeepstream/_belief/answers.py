"""What a memory said of rows before it learned them."""

from .._kernels import Array, Backend
from .._state.parts import Part


class Answers(Part, kind="answers"):
    """For each row the likeliest class, the reconstruction error, and any evidence. Immutable."""

    on_device = ("guesses", "errors", "evidence")

    def __init__(self, backend: Backend, guesses: Array, errors: Array, evidence: Array) -> None:
        self.backend = backend
        self.guesses, self.errors, self.evidence = guesses, errors, evidence

    def __len__(self) -> int:
        return len(self.guesses)

    def after(self, earlier: "Answers | None") -> "Answers":
        if earlier is None:
            return self
        join, evidence = self.backend.xp.concatenate, self.evidence
        return Answers(
            self.backend,
            join([earlier.guesses, self.guesses]),
            join([earlier.errors, self.errors]),
            None if evidence is None else join([earlier.evidence, evidence], axis=1),
        )
