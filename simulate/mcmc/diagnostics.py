"""Means, errors, ESS and R-hat from running sums, in memory that does not grow with the steps.

Nothing here has an absolute scale, and a chain that does not move has no effective samples.
"""

import math
from typing import NamedTuple

import numpy as np

from simulate.mcmc.potential import VIRIAL
from simulate.numerics.lanes import LANES, item, load, store, zeros
from theory.arrays import Array
from theory.compiling.jit import kernel, routine

_BATCHES = 64


class RunningSums(NamedTuple):
    """Sums of each column's distance from `origin`, the first draw, which keeps their digits."""

    draws: int  # per chain
    origin: Array  # over (system, column)
    batches: Array  # over (system, chain, batch, column), for the virial and the averaged columns
    sums: Array  # over (system, half of a chain, column)
    squares: Array


class Estimates(NamedTuple):
    """Arrays over (system, column). Only the split R-hat covers the watched columns too."""

    mean: Array
    error: Array
    variance: Array
    r_hat: Array

    @property
    def ess(self) -> Array:
        with np.errstate(all="ignore"):
            return self.variance / self.error**2

    @property
    def worst_r_hat(self) -> Array:
        """Each system's largest. Where nothing at all varied, every chain is stuck: inf."""
        worst = np.fmax.reduce(self.r_hat, axis=1)
        return np.where(np.isnan(worst), math.inf, worst)

    def mixed(self, max_r_hat: float, min_ess: float) -> Array:
        """Judge each system by R-hat, ESS, and equipartition: <x·∇U> = q in any equilibrium."""
        miss = np.abs(self.mean[:, VIRIAL] - 1)
        balanced = (miss < 0.1) | (miss < 7 * self.error[:, VIRIAL])
        scarce = (self.ess[:, VIRIAL + 1 :] < min_ess).any(axis=1)
        return (self.worst_r_hat < max_r_hat) & balanced & ~scarce


def blank_sums(
    *, systems: int, chains: int, draws: int, averaged: int, watched: int
) -> RunningSums:
    """Room for the virial, then the `averaged` columns, then the `watched` ones."""
    columns = 1 + averaged + watched
    return RunningSums(
        draws=draws,
        origin=np.zeros((systems, columns)),
        batches=np.zeros((systems, chains, min(_BATCHES, draws), 1 + averaged)),
        sums=np.zeros((systems, 2 * chains, columns)),
        squares=np.zeros((systems, 2 * chains, columns)),
    )


@kernel
def add_draws(running: RunningSums, system: int, chain: int, first: int, values: Array) -> None:
    """Add a chain's draws, from number `first` on. A system's chain 0 must come first."""
    origin, batches = running.origin[system], running.batches[system, chain]
    if chain == 0 and first == 0:
        for column in range(len(origin)):
            origin[column] = values[0, column]
    batch = first * len(batches) // running.draws
    for n in range(len(values)):
        if (first + n) * len(batches) >= (batch + 1) * running.draws:
            batch += 1
        for column in range(batches.shape[1]):
            batches[batch, column] += item(values, n, column) - origin[column]

    middle = min(max((running.draws + 1) // 2 - first, 0), len(values))
    for second, rows in enumerate((values[:middle], values[middle:])):
        sums, squares = running.sums[system], running.squares[system]
        half, whole = 2 * chain + second, len(origin) - len(origin) % LANES
        for column in range(0, whole, LANES):
            start, plain, squared = load(origin[None], 0, column), zeros(), zeros()
            for n in range(len(rows)):
                offsets = load(rows, n, column) - start
                plain, squared = plain + offsets, squared + offsets * offsets
            store(sums, half, column, load(sums, half, column) + plain)
            store(squares, half, column, load(squares, half, column) + squared)
        for column in range(whole, len(origin)):
            one_sum = one_square = 0.0
            for n in range(len(rows)):
                offset = item(rows, n, column) - origin[column]
                one_sum, one_square = one_sum + offset, one_square + offset * offset
            sums[half, column] += one_sum
            squares[half, column] += one_square


def estimate(running: RunningSums) -> Estimates:
    """What the sums say. A column that never varied has no R-hat and no ESS: both are NaN."""
    systems, chains, batches, columns = running.batches.shape
    mean, error, variance = np.empty((3, systems, columns))
    estimates = Estimates(mean, error, variance, r_hat=np.empty_like(running.origin))
    _estimate(running, estimates, np.empty((chains, batches)))
    return estimates


def half_means(running: RunningSums) -> Array:
    """The means of the watched columns, over (system, half of a chain, column)."""
    watched = slice(running.batches.shape[3], None)
    counts = (running.draws + 1 - np.arange(running.sums.shape[1]) % 2) // 2
    return running.origin[:, None, watched] + running.sums[..., watched] / counts[:, None]


@kernel
def _estimate(running: RunningSums, out: Estimates, deviations: Array) -> None:
    (chains, batches), draws = deviations.shape, running.draws
    for system in range(len(running.origin)):
        for column in range(running.origin.shape[1]):
            sums, squares = running.sums[system, :, column], running.squares[system, :, column]
            mean, variance, out.r_hat[system, column] = _split_r_hat(sums, squares, draws)
            if column >= out.mean.shape[1]:
                continue
            for batch in range(batches):
                length = -batch * draws // batches - -(batch + 1) * draws // batches
                for chain in range(chains):
                    in_batch = running.batches[system, chain, batch, column]
                    deviations[chain, batch] = in_batch - length * mean
            error = math.sqrt(_variance_of_sum(deviations)) / (chains * draws)
            out.mean[system, column] = running.origin[system, column] + mean
            out.error[system, column] = error
            out.variance[system, column] = variance


@routine
def _split_r_hat(sums: Array, squares: Array, draws: int) -> tuple[float, float, float]:
    """The mean, the variance, and Gelman and Rubin's R-hat, from each half of each chain."""
    halves, mean = len(sums), 0.0
    for half in range(halves):
        mean += sums[half] / (halves // 2 * draws)
    within = between = 0.0
    least = math.inf
    for half in range(halves):
        count = (draws + 1 - half % 2) // 2
        own_mean = sums[half] / count
        own_variance = (squares[half] - count * own_mean * own_mean) / (count - 1)
        within += own_variance / halves
        between += (own_mean - mean) ** 2 / (halves - 1)
        least = min(least, own_variance)
    variance = within * (1 - 2 / draws) + between
    stuck = least <= 1e-10 * variance and variance > 0
    return mean, variance, math.inf if stuck else math.sqrt(variance / within)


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
