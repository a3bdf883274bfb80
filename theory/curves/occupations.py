"""How often each node of a population is in a training set: its occupation number n.

An example that is there n times keeps a share d = 1 / (1 + n h) of the residual that it would have
had outside the set, where h is its leverage there. The cavity equations need only a few averages
over n (Malzahn and Opper, Journal of Machine Learning Research 4, 2003).

All of them are written with `own` = T h, and per unit of the `rate` f = E[n], so that neither T = 0
nor f = 0 is a special case. Some are of two fits to the same set, under different ridges, whose
second has the leverage `other`. In equilibrium the two are one. In time the ridges are complex.
"""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np
from scipy.linalg import eigh_tridiagonal
from scipy.special import gammaln

from theory.arrays import Array

_LEAST_DENOMINATOR = 1 / 4
_NEGLIGIBLE = 1e-12  # a probability
_LARGE_RATE, _GAUSS_NODES = 20.0, 12


class Occupation(ABC):
    """The distribution of n, for sets of P examples from a population of N.

    Nodes of unequal weights, which only `WithoutReplacement` takes, each have their own N.

    Attributes:
        discrete: Whether a node is itself an example, whose own pull on the fit must be undone.
        distinct: How many different examples a set is expected to hold.
    """

    discrete: ClassVar[bool] = True
    distinct: float

    def __init__(self, examples: float, size: Any) -> None:
        self.examples = self.distinct = examples
        self.rate = examples / size

    @abstractmethod
    def counts(self, temperature: float, own: Array) -> Array:
        """w / fT, where w = E[n d] / E[d] is the weight that the node has in the mean fit."""

    @abstractmethod
    def covariances(self, temperature: float, own: Array, other: Array) -> Array:
        """v / fT², where v = E[d d' (n - w)(n - w')] says how much the node makes fits differ."""

    def trained(self, temperature: float, own: Array, other: Array) -> Array:
        """E[n d d'] / f: the share of the product of the node's residuals that training leaves."""
        return temperature / (temperature + own) * (temperature / (temperature + other))


class Continuum(Occupation):
    """Among infinitely many examples, none is drawn twice, and any given one is almost never."""

    discrete = False

    def counts(self, temperature: float, own: Array) -> Array:
        return 1 / (temperature + own)

    def covariances(self, temperature: float, own: Array, other: Array) -> Array:
        return self.counts(temperature, own) * self.counts(temperature, other)


class WithReplacement(Occupation):
    """n is Poisson."""

    def __init__(self, examples: float, size: float) -> None:
        super().__init__(examples, size)
        self.distinct = -size * np.expm1(-self.rate)
        self._empty = np.exp(-self.rate) if self.rate < _LARGE_RATE else 0.0
        self._rule = list(zip(*_poisson_rule(self.rate), strict=True))

    def counts(self, temperature: float, own: Array) -> Array:
        kept = np.full_like(own, self._empty)
        pulled = np.zeros_like(own)
        for number, probability in self._rule:
            share = probability / (temperature + number * own)
            kept += temperature * share
            pulled += number * share
        return pulled / (kept * self.rate)

    def covariances(self, temperature: float, own: Array, other: Array) -> Array:
        weights, others = (self.rate * self.counts(temperature, each) for each in (own, other))
        total = self._empty * weights * others  # of which each is w / T
        for number, probability in self._rule:
            first = (number - temperature * weights) / (temperature + number * own)
            second = (number - temperature * others) / (temperature + number * other)
            total += probability * first * second
        return total / self.rate

    def trained(self, temperature: float, own: Array, other: Array) -> Array:
        total = np.zeros_like(own)
        for number, probability in self._rule:
            total += (
                probability * number * super().trained(temperature, number * own, number * other)
            )
        return total / self.rate


class WithoutReplacement(Occupation):
    """n is 0 or 1, so that w = f / (1 + (1 - f) h) and v = w² (1/f - 1).

    These go on smoothly past f = 1, to sets with more rows than the table. There the denominator
    of a row with a large leverage would fall through zero, and is held at 1/4.
    """

    def counts(self, temperature: float, own: Array) -> Array:
        return 1 / np.maximum(temperature + (1 - self.rate) * own, _LEAST_DENOMINATOR * temperature)

    def covariances(self, temperature: float, own: Array, other: Array) -> Array:
        return (1 - self.rate) * self.counts(temperature, own) * self.counts(temperature, other)

    def bounded(self, temperature: float, own: Array) -> Array:
        """For each row, whether its denominator is held."""
        return temperature + (1 - self.rate) * own < _LEAST_DENOMINATOR * temperature


def _poisson_rule(rate: float) -> tuple[Array, Array]:
    """Values of n above 0 and their probabilities: all that matter, or Gauss's rule for so many."""
    if rate < _LARGE_RATE:
        numbers = np.arange(1.0, 5 * _LARGE_RATE)
        probabilities = np.exp(numbers * np.log(rate) - rate - gammaln(numbers + 1))
        matters = probabilities > _NEGLIGIBLE * probabilities.max()
        return numbers[matters], probabilities[matters]
    orders = np.arange(_GAUSS_NODES, dtype=float)
    offsets, vectors = eigh_tridiagonal(orders, np.sqrt(rate * orders[1:]))
    return rate + offsets, vectors[0] ** 2
