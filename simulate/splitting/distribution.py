"""A distribution held as a few weighted values, and what it says of a plain error bar."""

import math
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from scipy.special import stdtrit

from theory.networks import Array

_BIN_WIDTH = 0.15  # in the log odds of being exceeded, so that both tails keep their detail
_TRIALS = 2000
_NEARLY_NORMAL = 0.02  # skewness² / n, under which an interval misses at most 1% too often


@dataclass(frozen=True, eq=False)
class Distribution:
    """Values in increasing order, with probabilities that add up to 1."""

    values: Array
    weights: Array
    _miss_rates: dict[int, float] = field(default_factory=dict, repr=False)

    @classmethod
    def of(cls, values: Array, weights: Array) -> Self:
        """Merge a weighted sample into a few hundred values at most, with the same mean."""
        order = np.argsort(values, kind="stable")  # or ties would fall differently on each CPU
        values, weights = values[order], weights[order] / weights.sum()
        below, above = np.cumsum(weights), np.cumsum(weights[::-1])[::-1]
        _, bins = np.unique(np.log(below / above) // _BIN_WIDTH, return_inverse=True)
        merged = np.bincount(bins, weights)
        return cls(np.bincount(bins, weights * values) / merged, merged)

    @property
    def mean(self) -> float:
        return float(self.weights @ self.values)

    @property
    def deviations(self) -> Array:
        """Each value over the mean, less 1."""
        return self.values / self.mean - 1 if self.mean else np.zeros(len(self.values))

    @property
    def spread(self) -> float:
        """The standard deviation over the mean."""
        return math.sqrt(self.weights @ self.deviations**2)

    @property
    def survival(self) -> Array:
        """The probability of each value or a larger one."""
        return np.cumsum(self.weights[::-1])[::-1]

    def miss_rate(self, count: int) -> float:
        """How often Student's 95% interval, from `count` independent draws, misses the mean."""
        if count not in self._miss_rates:
            self._miss_rates[count] = self._simulate_miss_rate(count)
        return self._miss_rates[count]

    def _simulate_miss_rate(self, count: int) -> float:
        if count < 2 or self.spread < 1e-12:
            return 0.05
        scaled = self.deviations / self.spread
        if (self.weights @ scaled**3) ** 2 < _NEARLY_NORMAL * count:
            return 0.05
        # NumPy gives the last value whatever is left over, so the rare ones go first.
        drawn = np.random.default_rng(0).multinomial(count, self.weights[::-1], _TRIALS)[:, ::-1]
        means = drawn @ scaled / count
        variances = (drawn @ scaled**2 / count - means**2) / (count - 1)
        return float(np.mean(means**2 > stdtrit(count - 1, 0.975) ** 2 * variances))
