"""Distributions of the inputs x. Each makes its inputs from standard normals."""

import functools
import math
from abc import ABC, abstractmethod

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

from theory.arrays import Array

_ROUNDING = 1e-12  # in a matrix of correlations
_BITS = 52  # in a coordinate of a Sobol point


class Inputs(ABC):
    """A distribution of x.

    Attributes:
        count: p, the number of inputs.
        normals: How many standard normals make one x.
        mean: Of each input.
        deviations: The standard deviation of each input.
        standard: Whether it is N(0, I), as in eq. 2.
    """

    count: int
    normals: int
    mean: Array
    deviations: Array
    standard = False

    @property
    def dimension(self) -> int:
        """Of the region that the inputs fill, which is under p if they are collinear."""
        return self.count

    @abstractmethod
    def from_normals(self, normals: Array) -> Array:
        """An x for each row of standard normals."""

    @abstractmethod
    def _weighted(self, cube: Array, heaviest: float = math.inf) -> tuple[Array, Array]:
        """An x for each point of the unit cube, and its weight, which has a mean of 1.

        Args:
            heaviest: The most weight that any x may get, to make up for those in the tails.
        """

    @abstractmethod
    def span(self, *, deviations: float) -> tuple[Array, Array]:
        """The corners of a box that holds all inputs, or each Gaussian to so many deviations."""

    def draw(self, random: np.random.Generator, count: int) -> Array:
        """Some inputs, as rows."""
        return self.from_normals(random.normal(size=(count, self.normals)))

    def nodes(self, count: int, *, seed: int, heaviest: float = math.inf) -> tuple[Array, Array]:
        """A Sobol rule of `count` inputs, and their weights, which add up to 1.

        Each seed scrambles it anew (Matoušek, 1998), so the errors of several are independent.
        """
        inputs, weights = self._weighted(_sobol(self.normals, count, seed), heaviest)
        return inputs, weights / weights.sum()

    def fresh_nodes(
        self, count: int, repeats: int, random: np.random.Generator
    ) -> tuple[Array, Array]:
        """Several independent rules, with `count` inputs in all and weights over (repeat, input).

        They are random digital shifts of one rule, which cost far less than scrambling. The weights
        add up to 1, and yet leave no bias: what one rule's weights lack is made up by the others.
        """
        digits = _digits_of_a_rule(self.normals, count // repeats)
        shifts = random.integers(2**_BITS, size=(repeats, 1, self.normals))
        inputs, weights = self._weighted(((digits ^ shifts).reshape(count, -1) + 0.5) / 2**_BITS)
        weights = weights.reshape(repeats, -1) / count
        totals = weights.sum(axis=1, keepdims=True)
        lacking = (1 / repeats - totals) / (totals.sum() - totals)
        return inputs, weights * (1 + lacking.sum() - lacking)


class GaussianInputs(Inputs):
    """A Gaussian, or a mixture of several with one covariance. By default it is N(0, I).

    Args:
        count: p.
        means: A row for each Gaussian.
        shares: Their proportions.
        covariance: One variance for all inputs, one for each, or the matrix.

    Attributes:
        root: A with AA' = covariance, or only its diagonal if the inputs are independent.
        thresholds: The values of a last normal at which one Gaussian gives way to the next.
    """

    def __init__(
        self,
        count: int,
        *,
        means: ArrayLike | None = None,
        shares: ArrayLike = (1.0,),
        covariance: ArrayLike = 1.0,
    ) -> None:
        self.means = np.zeros((1, count)) if means is None else np.array(means, dtype=float)
        self.shares = np.divide(shares, np.sum(shares))
        self.thresholds = _thresholds(self.shares)
        self.count = count
        self.normals = count + (len(self.shares) > 1)
        if np.ndim(covariance) == 2:
            variances = np.diagonal(covariance)
            self.root = root_of(np.array(covariance, dtype=float))
        else:
            variances = np.full(count, covariance, dtype=float)
            self.root = np.sqrt(variances)
        self.mean = self.shares @ self.means
        self.deviations = np.sqrt(variances + self.shares @ (self.means - self.mean) ** 2)
        unit_variances = self.root.ndim == 1 and (self.root == 1).all()
        self.standard = bool(unit_variances and len(self.means) == 1 and not self.means.any())

    @property
    def dimension(self) -> int:
        if self.root.ndim == 1:
            return self.count
        return int(np.linalg.matrix_rank(self.root / np.linalg.norm(self.root, axis=1)[:, None]))

    def span(self, *, deviations: float) -> tuple[Array, Array]:
        reach = deviations * np.linalg.norm(self.root.reshape(self.count, -1), axis=1)
        return self.means.min(axis=0) - reach, self.means.max(axis=0) + reach

    def from_normals(self, normals: Array) -> Array:
        return self._placed(normals[:, : self.count], self.thresholds.searchsorted(normals[:, -1]))

    def _weighted(self, cube: Array, heaviest: float = math.inf) -> tuple[Array, Array]:
        """From wider Gaussians in more even shares, since leverage lives where inputs are rare."""
        normals = ndtri(cube)
        evened = (self.shares + 1 / len(self.shares)) / 2
        which = _thresholds(evened).searchsorted(normals[:, -1])
        variance = min(widened_variance(self.count), heaviest ** (2 / self.count))
        wide = variance**0.5 * normals[:, : self.count]
        exponents = (
            self.count * math.log(variance) - np.vecdot(wide, wide) * (1 - 1 / variance)
        ) / 2
        return self._placed(wide, which), np.exp(exponents) * (self.shares / evened)[which]

    def _placed(self, normals: Array, which: Array) -> Array:
        spread = normals * self.root if self.root.ndim == 1 else normals @ self.root.T
        return self.means[which] + spread


class UniformInputs(Inputs):
    """Independent inputs, each of them uniform between its `low` and its `high`."""

    def __init__(self, low: ArrayLike, high: ArrayLike) -> None:
        self.low = np.array(low, dtype=float)
        self.high = np.array(high, dtype=float)
        self.count = self.normals = len(self.low)
        self.mean = (self.low + self.high) / 2
        self.deviations = (self.high - self.low) / 12**0.5

    def span(self, *, deviations: float) -> tuple[Array, Array]:
        return self.low, self.high

    def from_normals(self, normals: Array) -> Array:
        return self._weighted(ndtr(normals))[0]

    def _weighted(self, cube: Array, heaviest: float = math.inf) -> tuple[Array, Array]:
        return self.low + (self.high - self.low) * cube, np.ones(len(cube))


def widened_variance(inputs: int) -> float:
    """Of a Gaussian that reaches the tails of N(0, I), and keeps about half of its nodes useful."""
    return 1 + min(3.0, 6 / inputs)


def root_of(covariance: Array) -> Array:
    """A with AA' = covariance, which may be singular. A ValueError says why there is none."""
    if not (covariance.diagonal() > 0).all():
        raise ValueError("the variances on its diagonal must be positive")
    deviations = np.sqrt(covariance.diagonal())
    correlations = covariance / np.outer(deviations, deviations)
    if len(uneven := np.argwhere(np.abs(correlations - correlations.T) > _ROUNDING)):
        row, column = uneven[0] + 1
        raise ValueError(f"it must be symmetric, and is not in row {row}, column {column}")
    if np.count_nonzero(correlations) == len(correlations):
        return deviations
    variances, axes = np.linalg.eigh(correlations)
    rounding = _ROUNDING * variances[-1]
    if variances[0] < -rounding:
        raise ValueError("it gives some direction a negative variance, so it is no covariance")
    spreads = np.sqrt(np.where(variances > rounding, variances, 0.0))
    return deviations[:, None] * (axes * spreads) @ axes.T


def _sobol(dimensions: int, count: int, seed: int) -> Array:
    from scipy.stats import qmc  # slow to import, and closed forms have no use for it

    return qmc.Sobol(dimensions, bits=_BITS, rng=np.random.default_rng(seed)).random(count)


@functools.lru_cache(maxsize=2)
def _digits_of_a_rule(dimensions: int, count: int) -> Array:
    return (_sobol(dimensions, count, seed=0) * 2**_BITS).astype(np.int64)


def _thresholds(shares: Array) -> Array:
    return ndtri(np.cumsum(shares)[:-1])
