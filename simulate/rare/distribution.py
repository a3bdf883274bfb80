"""A distribution held as a few weighted values, and what it says of a plain error bar."""

import functools
import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit, stdtrit

from theory.arrays import Array

_BIN_WIDTH = 0.15  # in the log odds of being exceeded, so that both tails keep their detail
_TRIALS = 4000
_NEARLY_NORMAL = 0.02  # skewness² / n, under which an interval misses at most 1% too often
_TWO_VALUED = 1.15
_PEAKS = 0.4  # of a binomial's miss rate, over 5%, for each unit of skewness² / n
# The chances that part each half of any distribution into the same bins, from its far end inwards.
_EDGES = np.append(0.0, expit(-4 * np.sinh(np.linspace(2.5, 0, 48))))


class Coverage(NamedTuple):
    """How the mean of some independent draws fares.

    Attributes:
        miss_rate: How often Student's 95% interval misses the true mean.
        error: The standard error that would give it an honest 95% interval.
    """

    miss_rate: float
    error: float


@dataclass(frozen=True, eq=False)
class Distribution:
    """Values in increasing order, with probabilities that add up to 1."""

    values: Array
    weights: Array

    @classmethod
    def of(cls, values: Array, weights: Array) -> Self:
        """Merge a weighted sample into a few hundred values at most, with the same mean."""
        order = np.argsort(values)
        if (values[order[1:]] == values[order[:-1]]).any():  # each CPU breaks ties its own way
            order = np.argsort(values, kind="stable")
        values = values[order]
        weights = weights[order] / weights.sum()
        log_odds = np.log(np.cumsum(weights) / np.cumsum(weights[::-1])[::-1])
        firsts = np.flatnonzero(np.diff(np.floor(log_odds / _BIN_WIDTH), prepend=-math.inf))
        merged = np.add.reduceat(weights, firsts)
        return cls(np.add.reduceat(weights * values, firsts) / merged, merged)

    @classmethod
    @functools.lru_cache(maxsize=1024)
    def log_normal(cls, spread: float) -> Self:
        """With this standard deviation over its mean."""
        normal = np.linspace(-6, 6, 121)
        values = np.exp(math.sqrt(math.log1p(spread**2)) * normal)
        return cls.of(values, np.exp(-(normal**2) / 2))

    @functools.cached_property
    def mean(self) -> float:
        return float(self.weights @ self.values)

    @functools.cached_property
    def deviation(self) -> float:
        """The standard deviation."""
        return float(np.hypot.reduce(np.sqrt(self.weights) * (self.values - self.mean), initial=0))

    @property
    def spread(self) -> float:
        """The standard deviation over the mean."""
        return self.deviation / self.mean if self.mean else 0.0

    @property
    def survival(self) -> Array:
        """The probability of each value or a larger one."""
        return np.cumsum(self.weights[::-1])[::-1]

    def coverage(self, count: int) -> Coverage:
        """That of `count` draws, from trials that are the same for every distribution."""
        plain_error = self.deviation / math.sqrt(count)
        if count < 2 or self.deviation <= 1e-12 * abs(self.mean):
            return Coverage(0.05, plain_error)
        scaled = (self.values - self.mean) / self.deviation
        skewness = self.weights @ scaled**3
        if skewness**2 < _NEARLY_NORMAL * count:
            return Coverage(0.05, plain_error)

        halves = [_binned(scaled, self.weights), _binned(scaled[::-1], self.weights[::-1])]
        in_bins = np.concatenate(halves if skewness > 0 else halves[::-1])  # alike for x and -x
        shares = _shares_of_bins(count)
        means = shares @ in_bins
        variances = (shares @ in_bins**2 - means**2) / (count - 1)
        misses = means**2 > stdtrit(count - 1, 0.975) ** 2 * variances
        reach = np.partition(np.abs(means), within := round(0.95 * _TRIALS))[within]
        miss_rate = max(float(misses.mean()), self._worst_if_two_valued(scaled, count))
        return Coverage(miss_rate, float(self.deviation * reach / 1.96))

    def _worst_if_two_valued(self, scaled: Array, count: int) -> float:
        """The peaks of the miss rate, if the draws are of just two kinds, and otherwise 0.

        The rate then swings with the expected number of rare draws (Brown, Cai and DasGupta,
        2001), which is not known finely enough to tell a peak from a trough. Two values make the
        kurtosis as low as it can be, which is 1 + skewness².
        """
        squared_skewness = float(self.weights @ scaled**3) ** 2
        is_two_valued = self.weights @ scaled**4 < _TWO_VALUED * (1 + squared_skewness)
        return min(0.05 + _PEAKS * squared_skewness / count, 1.0) if is_two_valued else 0.0


def _binned(values: Array, weights: Array) -> Array:
    """The mean value in each bin of _EDGES, counting chances from the first value."""
    chances = np.append(0.0, np.cumsum(weights))
    sums = np.append(0.0, np.cumsum(weights * values))
    return np.diff(np.interp(_EDGES, chances, sums)) / np.diff(_EDGES)


@functools.lru_cache(maxsize=16)
def _shares_of_bins(count: int) -> Array:
    """For each trial, the share of its `count` draws that fall in each bin of both halves."""
    chances = np.tile(np.diff(_EDGES), 2)
    return np.random.default_rng(0).multinomial(count, chances, _TRIALS) / count
