"""Means, errors, ESS and R-hat from running sums, in memory that does not grow with the steps.

Nothing here has an absolute scale, and a chain that does not move has no effective samples.
"""

import math
from typing import NamedTuple

import numpy as np

from simulate.potentials import ENERGY, EXCESS, VIRIAL, WATCHED
from theory.jit import kernel, routine
from theory.networks import Array

_BATCHES = 64


class Tally(NamedTuple):
    """Sums of each column's distance from `origin`, the first draw, which keeps their digits."""

    draws: int  # per chain
    origin: Array
    batches: Array  # by (chain, batch, column), for the columns before WATCHED
    sums: Array  # by (half of a chain, column)
    squares: Array


class Estimates(NamedTuple):
    """Arrays over the columns before WATCHED, and the split R-hat of every column."""

    mean: Array
    error: Array
    ess: Array
    r_hat: Array

    @property
    def worst_r_hat(self) -> float:
        """Where nothing at all varied, every chain is stuck at the same place."""
        worst = float(np.fmax.reduce(self.r_hat))
        return math.inf if math.isnan(worst) else worst

    def mixed(self, max_r_hat: float, min_ess: float) -> bool:
        """Judged by R-hat, ESS, and equipartition: <x·∇U> = q in any equilibrium."""
        miss = abs(self.mean[VIRIAL] - 1)
        balanced = miss < 0.1 or miss < 7 * self.error[VIRIAL]
        scarce = self.ess[EXCESS] < min_ess or self.ess[ENERGY] < min_ess
        return self.worst_r_hat < max_r_hat and balanced and not scarce


def new_tally(chains: int, draws: int, columns: int) -> Tally:
    batches = np.zeros((chains, min(_BATCHES, draws), WATCHED))
    return Tally(draws, np.zeros(columns), batches, *np.zeros((2, 2 * chains, columns)))


@kernel
def count_draws(tally: Tally, chain: int, first: int, values: Array) -> None:
    """Add the draws of a chain from number `first` on. Chain 0 must come first."""
    origin, size = tally.origin, tally.batches.shape[1]
    if chain == 0 and first == 0:
        for column in range(len(origin)):
            origin[column] = values[0, column]
    batch = first * size // tally.draws
    for n in range(len(values)):
        if (first + n) * size >= (batch + 1) * tally.draws:
            batch += 1
        for column in range(WATCHED):
            tally.batches[chain, batch, column] += values[n, column] - origin[column]
        half = 2 * chain + (2 * (first + n) >= tally.draws)
        row, sums, squares = values[n], tally.sums[half], tally.squares[half]
        for column in range(len(origin)):
            offset = row[column] - origin[column]
            sums[column] += offset
            squares[column] += offset * offset


def estimate(tally: Tally) -> Estimates:
    """Finish a tally. A column that never varied has no R-hat and no ESS: both are NaN."""
    mean, error, ess = np.empty((3, WATCHED))
    estimates = Estimates(mean, error, ess, r_hat=np.empty(len(tally.origin)))
    _estimate(tally, estimates, np.empty(tally.batches.shape[:2]))
    return estimates


@kernel
def _estimate(tally: Tally, out: Estimates, deviations: Array) -> None:
    halves, (chains, size) = len(tally.sums), deviations.shape
    for column in range(len(tally.origin)):
        mean = 0.0
        for half in range(halves):
            mean += tally.sums[half, column] / (chains * tally.draws)
        within = between = 0.0
        least = math.inf
        for half in range(halves):
            count = (tally.draws + 1 - half % 2) // 2
            own = tally.sums[half, column] / count
            variance = (tally.squares[half, column] - count * own * own) / (count - 1)
            within += variance / halves
            between += (own - mean) ** 2 / (halves - 1)
            least = min(least, variance)
        pooled = within * (1 - 2 / tally.draws) + between
        stuck = least <= 1e-10 * pooled and pooled > 0
        out.r_hat[column] = math.inf if stuck else math.sqrt(pooled / within)
        if column < WATCHED:
            for chain in range(chains):
                for batch in range(size):
                    count = -batch * tally.draws // size - -(batch + 1) * tally.draws // size
                    deviations[chain, batch] = tally.batches[chain, batch, column] - count * mean
            error = math.sqrt(_variance_of_sum(deviations)) / (chains * tally.draws)
            out.mean[column], out.error[column] = tally.origin[column] + mean, error
            out.ess[column] = pooled / error**2


@routine
def _variance_of_sum(deviations: Array) -> float:
    """Geyer's initial monotone sequence, on batches.

    They deviate from the mean of all chains, so chains that disagree count as a long memory.
    """
    chains, size = deviations.shape
    result, ceiling, lags, at_zero = 0.0, math.inf, -1, 0.0
    for even in range(0, size - 1, 2):
        pair = 0.0
        for lag in range(even, even + 2):
            for chain in range(chains):
                for batch in range(size - lag):
                    pair += deviations[chain, batch] * deviations[chain, batch + lag]
            if lag == 0:
                at_zero = pair
        if not pair > 0:
            break
        ceiling = min(ceiling, pair)
        result, lags = result + 2 * ceiling, lags + 4
    # Each lag loses a little to the estimated mean.
    return max(result - at_zero, at_zero / 2) / max(1 - lags / (chains * size), 0.5)
