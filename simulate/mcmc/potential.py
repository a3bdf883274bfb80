"""What a sampler samples: a potential for the kernels, and a density that describes it.

Both hold several independent *systems* of the same dimension, such as the training sets of a
block, so that one call of a kernel serves them all.
"""

from abc import ABC, abstractmethod
from typing import ClassVar, Protocol

from theory.arrays import Array

VIRIAL = 0  # the column of the observed values that the loop itself fills, with x·∇U / dimension


class Potential(Protocol):
    """U(x) = β E(x) - ln p(x), as a NamedTuple under `theory.compiling.jit.compiled_methods`.

    Vectors are rows of a `lanes.matrix`: they are padded with zeros, which must stay zeros.
    """

    def evaluate(self, system: int, position: Array, gradient: Array, beta: float) -> float:
        """Return one system's U, up to a constant, and write its gradient."""

    def observe(self, system: int, positions: Array, beta: float, values: Array) -> None:
        """Write a row of `values` for each position, in the columns that `Density` counts."""


class Density(ABC):
    """exp(-U) for each system of a potential, with all that the driver must know about it.

    Attributes:
        potential: U.
        systems: How many systems it holds. Unless it is `gaussian` that is one, since the metric
            and the ladder of temperatures that warm-up learns are a single system's.
        dimension: Of a position.
        beta: The inverse temperature to sample at.
        averaged: How many columns after VIRIAL are wanted with their means and errors.
        watched: How many columns after those are only for R-hat to watch.
        recorded: How many columns after those are only kept with the draws.
        standard_normal: For each system, whether U has been seen to be very nearly |x|²/2.
        scales: The prior's standard deviation in each coordinate, from which a metric is learnt.
        prior_beta: A β below which E hardly matters beside the prior, for tempering.
    """

    gaussian: ClassVar[bool]  # whether U is quadratic

    potential: Potential
    systems: int
    dimension: int
    beta: float
    averaged: int
    watched: int
    recorded: int = 0
    standard_normal: Array
    scales: Array  # not needed if `gaussian`
    prior_beta: float  # likewise

    @abstractmethod
    def stiffness(self, betas: Array) -> Array:
        """The largest curvature of U, over (system, β). Unless `gaussian`, a cautious guess."""

    @abstractmethod
    def starts(self, streams: Array, count: int) -> Array:
        """Positions to start from, over (system, count, dimension), with a stream per system.

        The first of them goes to the first chain, at the temperature that was asked for.
        """
