"""iRprop (Igel and Hüsken, 2000): a step size for each weight, steered by the gradient's sign."""

import math

import numpy as np

from .._kernels import Array, Backend

FIRST_STEP = 0.0123


class IRprop:
    """iRprop⁻ or, if ``backtrack``, iRprop⁺. It needs gradients of the full batch."""

    def __init__(self, backend: Backend, n_weights: int, backtrack: bool) -> None:
        self.backend, self.backtrack = backend, backtrack
        self.signs = backend.xp.zeros(n_weights, np.float32)
        self.steps = backend.xp.full(n_weights, FIRST_STEP, np.float32)
        self.last_loss = math.inf

    def step(self, weights: Array, gradient: Array, loss: Array) -> None:
        """Move ``weights`` downhill. Only iRprop⁺ reads ``loss`` back from the device."""
        rose = False
        if self.backtrack:
            current = float(self.backend.download(loss))
            rose, self.last_loss = current > self.last_loss, current
        self.backend.irprop_step(weights, gradient, self.signs, self.steps, rose)
