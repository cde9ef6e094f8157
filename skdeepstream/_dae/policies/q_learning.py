"""Q-learning in a continuous state space, with one Gaussian process per action."""

import warnings

import numpy as np
from scipy.linalg.blas import dtrsm
from scipy.linalg.lapack import dpotrs
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel

from ..._state.parts import Part

_NOISE = 0.1  # variance, in units of the standardised targets


def _moments(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the deviation by which to standardise, or 1 where there is none."""
    spread = values.std(axis=0)
    return values.mean(axis=0), np.where(spread > 1e-9, spread, 1.0)


class QCurve(Part, kind="q_curve"):
    """One action's value as a function of the state (the paper's Section 3.5). Immutable.

    Only the observations and the kernel's two values are saved.
    """

    def __init__(
        self, states: np.ndarray, values: np.ndarray, variance: float = 1.0, length: float = 1.0
    ) -> None:
        self.states, self.values = states, values
        self.variance, self.length = variance, length
        self.rebuild()

    def rebuild(self) -> None:
        if len(self.values):
            self._centre, self._spread = _moments(self.states)
            self._level, self._scale = _moments(self.values)
            self._points = (self.states - self._centre) / self._spread
            self._targets = (self.values - self._level) / self._scale
            noise = _NOISE / self.variance * np.eye(len(self.values))
            self._factor = np.linalg.cholesky(self._correlations(self._points) + noise)
            self._weights = dpotrs(self._factor, self._targets, lower=True)[0]

    def _correlations(self, points: np.ndarray) -> np.ndarray:
        """With the observed states, under a radial basis function."""
        gaps = points[:, None] - self._points
        return np.exp((gaps * gaps).sum(axis=2) * (-0.5 / self.length**2))

    def at(self, states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and deviation of the value in each state; 0 and NaN with no observation."""
        if not len(self.values):
            return np.zeros(len(states)), np.full(len(states), np.nan)
        correlations = self._correlations((states - self._centre) / self._spread)
        explained = dtrsm(1.0, self._factor, correlations.T, lower=True)
        variances = self.variance * np.maximum(1 - (explained * explained).sum(axis=0), 0)
        means = self._level + self._scale * correlations.dot(self._weights)
        return means, self._scale * np.sqrt(variances)

    def observed(self, state: np.ndarray, value: float, limit: int) -> "QCurve":
        """This curve with one more observation, and without the oldest beyond ``limit``."""
        states = np.vstack([self.states, state])[-limit:]
        return QCurve(states, np.append(self.values, value)[-limit:], self.variance, self.length)

    def tuned(self) -> "QCurve":
        """This curve with the kernel that maximises the marginal likelihood."""
        if len(self.values) < 3:
            return self
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # a value at its bound will do
            start = ConstantKernel(self.variance, (1e-2, 1e2)) * RBF(self.length, (1e-1, 1e2))
            regressor = GaussianProcessRegressor(start, alpha=_NOISE)
            kernel = regressor.fit(self._points, self._targets).kernel_
        variance, length = float(kernel.k1.constant_value), float(kernel.k2.length_scale)
        return QCurve(self.states, self.values, variance, length)


class QLearner(Part, kind="q_learner"):
    """Learns the value of each action from the rewards that follow it."""

    def __init__(self, n_actions: int, n_dimensions: int) -> None:
        self.curves = [QCurve(np.zeros((0, n_dimensions)), np.zeros(0)) for _ in range(n_actions)]
        # The state, the action, its value then, and the part of that which no curve holds.
        self.last: tuple[np.ndarray, int, float, float] | None = None

    def values(self, state: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each action's value in ``state``, and its standard deviation."""
        means, deviations = np.array([curve.at(state[None]) for curve in self.curves])[..., 0].T
        return means, deviations

    def note_choice(self, state: np.ndarray, action: int, value: float, guess: float) -> None:
        self.last = (state, action, value, guess)

    def drop_choice(self) -> None:
        """The next reward will be for somebody else's action."""
        self.last = None

    def update(self, target: float, rate: float, limit: int) -> None:
        """Equation 11: observe the last state and action's value, moved towards ``target``.

        The curve weighs that point against its others (Section 3.5), and so moves by less.
        """
        if self.last is not None:
            state, action, value, guess = self.last
            curves = list(self.curves)
            value += rate * (target - value)
            curves[action] = curves[action].observed(state, value - guess, limit)
            self.curves = curves

    def tune(self) -> None:
        self.curves = [curve.tuned() for curve in self.curves]
