"""On-line learning: SGD that sees each example once, after Freeman and Saad (1997)."""

import functools
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize_scalar

from theory.arrays import Array, in_pieces
from theory.curves.prediction import Prediction, Values, checked_point
from theory.dynamics.curve import checked_time
from theory.dynamics.stability import fine_rule, population_limit
from theory.ornstein_uhlenbeck import first_weights
from theory.schedule import CONSTANT, Schedule
from theory.students.fixed_basis import FixedBasis
from theory.students.whitening import resolved_modes

MOST_MODES = 64  # the work goes as their sixth power
DIVERGES = "the mean error diverges at this rate"
_ROUNDED = 1e-13  # a step that changes a mode by less has lost its digits
_VECTORS_ARE_SLOWER = 8  # than a product of matrices, for each of their operations


class Rate(NamedTuple):
    """A constant rate, and the ε_g that it gives."""

    rate: float
    eps_g: float


class OnLine:
    """The exact mean error of SGD on fresh examples, for a fixed basis.

    Let v = (w, 1), W = E[vv'], a = (ψ, -y) and A = E[ψa'], and let M be the mean step. Then

        W ← M W M' + (rate² / batch) (E[ψψ' (a'Wa + s²)] - A W A') + (2 T rate / P) I

    with the last two terms on the weights' block. The fourth moments are the true ones, which for
    local units are far from a Gaussian's. The map is linear, so n steps cost only log n products.

    Args:
        basis: The student, with its target, prior and label noise.
        batch: How many examples a step averages over.
        examples: P. It matters only through T/P, and so not at T = 0.
        temperature: T.
        start: The weights at time 0: "zero", "prior", or k of them.

    Example:
        >>> from theory import LinearTarget
        >>> learning = OnLine(FixedBasis([[-1.0], [1.0]], 1.0, LinearTarget([1.0])))
        >>> round(learning.largest_rate, 1), learning.error(1.0, [0, 10, 1000]).eps_g.round(3)
        (5.4, array([0.5  , 0.223, 0.193]))
    """

    def __init__(
        self,
        basis: FixedBasis,
        *,
        batch: int = 1,
        examples: float = 1.0,
        temperature: float = 0.0,
        start: str | ArrayLike = "zero",
    ) -> None:
        if not (batch >= 1 and batch % 1 == 0):
            raise ValueError(f"batch must be a whole number, at least 1, not {batch}")
        examples, temperature = checked_point(examples, temperature)
        self.basis = basis
        self.batch = batch
        self._temperature_per_example = temperature / examples
        self._start = first_weights(start, units=basis.units, prior=basis.prior)

    @property
    def largest_rate(self) -> float:
        """The rate above which the mean error grows without bound, however calm most paths are."""
        return population_limit(
            self.basis, self.batch, self._temperature_per_example / self.basis.prior**2
        )

    @property
    def objection(self) -> str:
        """Why there is no `error` at any rate, if that is so."""
        if resolved_modes(self.basis.spectrum, self.basis.norms).sum() > MOST_MODES:
            return f"it is left out beyond {MOST_MODES} units, as it takes minutes"
        return ""

    @np.errstate(over="ignore", invalid="ignore")
    def error(self, rate: float, time: Values, schedule: Schedule = CONSTANT) -> Prediction:
        """After the steps that have ended by this time, or by each of an array of times.

        A step lasts as long as its rate, so by time t it has seen batch × t / rate examples.
        """
        _require_rate(rate)
        times = np.ravel(time).tolist()
        counts = np.array(
            [schedule.steps(rate, checked_time(each)) for each in times], dtype=object
        )
        if self.objection:
            return self._predicted(np.full((2, len(times)), math.nan), self.objection, time)
        moments = _moments_of(self.basis)
        states = np.tile(moments.at_start(*self._start), (len(times), 1))
        for piece, left in zip(schedule.pieces, counts.T, strict=True):
            if left.any():
                power = self._change(rate * piece.rate, piece.temperature) + np.eye(moments.count)
            while left.any():
                is_odd = (left % 2).astype(bool)
                states[is_odd] = states[is_odd] @ power.T
                left = left - is_odd
                if left.sum() * _VECTORS_ARE_SLOWER > moments.count:
                    power, left = power @ power, left // 2
                elif left.any():  # so few are left that they are quicker one by one
                    for place, count in enumerate(left):
                        for _ in range(count):
                            states[place] = power @ states[place]
                    break
        excesses = np.nan_to_num(moments.excesses(states), nan=math.inf, posinf=math.inf)
        if rate * moments.eigenvalues.min(initial=1) < _ROUNDED:
            excesses[:, counts.sum(axis=1) > 1 / _ROUNDED] = math.nan
        return self._predicted(excesses, "float64 cannot resolve so many steps", time)

    def settled(self, rate: float) -> Prediction:
        """The level at which the error settles. At a small rate its excess is

        rate × E[(r² + s²) |ψ|²] / (4 batch), where r is the best student's residual.
        """
        _require_rate(rate)
        if rate >= self.largest_rate or self.objection:
            value = math.inf if rate >= self.largest_rate else math.nan
            return self._predicted(np.full((2, 1), value), self.objection, 0)
        change = self._change(rate, 1.0)[:-1]
        change /= -change.diagonal()[:, None]
        state = np.append(np.linalg.solve(change[:, :-1], -change[:, -1]), 1.0)
        return self._predicted(_moments_of(self.basis).excesses(state[None]), "", 0)

    def best_rate(self, steps: int) -> Rate:
        """The constant rate that leaves the least error after so many steps, to about 1%.

        Time is counted in steps here, since by a given t a smaller rate just sees more examples.
        """
        if not (steps >= 1 and steps % 1 == 0):
            raise ValueError(f"steps must be a whole number, at least 1, not {steps}")
        if self.objection or self.largest_rate == math.inf:
            return Rate(math.nan, math.nan)

        @functools.cache
        def at(log_rate: float) -> Prediction:
            return self.error(math.exp(log_rate), steps * math.exp(log_rate))

        def log_excess(log_rate: float) -> float:
            found = at(log_rate)
            excess = found.eps_g if math.isnan(found.excess) else found.excess
            return math.log(max(excess, np.finfo(float).tiny))

        # The error can have a dip for each mode, so the best decade is found first. Without a pull
        # from the prior, a lower rate only leaves the mean weights further off.
        best = highest = math.log(self.largest_rate)
        for tried in np.arange(highest, highest - math.log(100 * steps), -1.0):
            best = min(best, tried, key=log_excess)
            if not self._temperature_per_example and at(tried).eps_bayes > at(best).eps_g:
                break
        bounds = best - 1, min(best + 1, highest)
        found = minimize_scalar(log_excess, bounds=bounds, options={"xatol": 0.01}).x
        return Rate(math.exp(found), at(found).eps_g)

    def _change(self, rate: float, factor: float) -> Array:
        return _moments_of(self.basis).change(
            rate, self.batch, factor * self._temperature_per_example
        )

    def _predicted(self, excesses: Array, why_not: str, like: Values) -> Prediction:
        excess, bayes = excesses.reshape(2, *np.shape(like))
        reason = np.where(np.isnan(excess), why_not, np.where(np.isinf(excess), DIVERGES, ""))
        eps_g = self.basis.floor + excess
        excess = excess + (self.basis.floor - self.basis.eps_0)
        fields = [eps_g, excess, eps_g, reason.astype(object), self.basis.floor + bayes]
        fields = fields if np.ndim(like) else [np.asarray(each).item() for each in fields]
        return Prediction(*fields)


class _Moments:
    """The upper triangle of W as a vector, and what a step does to it.

    The weights are held as u, their distance from the best ones in units in which the excess error
    is |u|²/2. Small errors are then never differences of large numbers. A mode that rounding hides
    is taken never to move.
    """

    def __init__(self, basis: FixedBasis) -> None:
        self._basis = basis
        scales, directions, goal = basis.spectrum
        resolved = resolved_modes(basis.spectrum, basis.norms)
        self._to_modes = directions[:, resolved] * scales[resolved]
        self._goal = goal[resolved]
        self._unlearnt = goal[~resolved] @ goal[~resolved] / 2
        self.eigenvalues = scales[resolved] ** 2
        self._pairs = self._rows, self._columns = np.triu_indices(len(self._goal) + 1)
        self.count = len(self._rows)

        self._fourth = np.zeros((self.count, self.count))
        whitening = directions[:, resolved] / scales[resolved]
        for inputs, labels, weights in in_pieces(*fine_rule(basis)[:3]):
            features = basis.features(inputs) @ whitening
            residuals = 0 * labels if basis.realizable else labels - features @ self._goal
            lifted = np.column_stack([features, -residuals]) * weights[:, None] ** 0.25
            products = lifted[:, self._rows] * lifted[:, self._columns]
            self._fourth += products.T @ products
        self._fourth *= np.where(self._rows == self._columns, 1, 2)

    def at_start(self, weights: Array, deviation: float) -> Array:
        mean = np.append(weights @ self._to_modes - self._goal, 1.0)
        variances = np.append(deviation**2 * self.eigenvalues, 0.0)
        return (np.outer(mean, mean) + np.diag(variances))[self._pairs]

    def change(self, rate: float, batch: int, temperature_per_example: float) -> Array:
        """The matrix of one step, less the identity."""
        rows, columns = self._pairs
        pull = temperature_per_example / self._basis.prior**2
        curvatures = np.append(self.eigenvalues, 0.0)
        drift = -rate * np.diag(np.append(self.eigenvalues + pull, 0.0))
        drift[:-1, -1] = -rate * pull * self._goal

        # M W M' - W = D W N' + N W D', where M = I + D and N = I + D/2.
        halfway = np.eye(len(drift)) + drift / 2
        change = np.zeros_like(self._fourth)
        for left, right in (drift, halfway), (halfway, drift):
            change += left[np.ix_(rows, rows)] * right[np.ix_(columns, columns)]
            change += left[np.ix_(rows, columns)] * right[np.ix_(columns, rows)]
        change[:, rows == columns] /= 2

        scatter = self._fourth - np.eye(self.count)
        scatter[rows == columns, -1] += self._basis.noise**2
        change += rate**2 / batch * (curvatures[rows] * curvatures[columns])[:, None] * scatter
        change[rows == columns, -1] += 2 * temperature_per_example * rate * curvatures
        return change

    def excesses(self, states: Array) -> Array:
        """Over (kind, state): those of the mean error, and of the mean weights."""
        squares = states[:, self._rows == self._columns][:, :-1]
        means = states[:, self._columns == len(self._goal)][:, :-1]
        return self._unlearnt + np.array([squares.sum(axis=1), np.vecdot(means, means)]) / 2


_moments_of = functools.lru_cache(maxsize=2)(_Moments)


def _require_rate(rate: float) -> None:
    if not 0 < rate < math.inf:
        raise ValueError(f"rate must be finite and positive, not {rate}")
