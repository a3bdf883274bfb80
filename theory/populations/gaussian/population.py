"""Gaussian inputs with a rule, as a `Population`."""

import math
from collections.abc import Collection, Iterator

import numpy as np

from theory.networks import Array, Network, Target, embed
from theory.populations.energy import Energy
from theory.populations.gaussian import factorisation, overlaps, quadrature
from theory.populations.gaussian.energy import mean_energy
from theory.populations.population import Factorisation, Population, Quadrature


class GaussianPopulation(Population):
    """Inputs x ~ N(0, I) (eq. 2), with labels target(x) + noise × N(0, 1)."""

    def __init__(self, target: Target, noise: float = 0.0) -> None:
        if not 0 <= noise < math.inf:
            raise ValueError(f"noise must be finite and at least 0, not {noise}")
        self.target, self.noise = target, float(noise)
        self.inputs = len(target.terms.slope)
        self.power = float(overlaps.target_power(target.terms))

    def factorise(self, centres: Array, widths: Array, *, realizable: bool) -> Factorisation:
        return factorisation.factorise(centres, widths, self.target.terms, realizable)

    def quadratures(self, centres: Array, widths: Array) -> Iterator[Quadrature]:
        return quadrature.quadratures(centres, widths, self.target)

    def hit_rates(self, centres: Array, widths: Array) -> Array:
        return overlaps.hit_rates(centres, widths)

    def mean_energy(self, units: int, examples: float) -> Energy:
        return mean_energy(self.target.terms, units=units, examples=examples)

    def error(self, network: Network) -> float:
        return overlaps.generalisation_error(network, self.target)

    def likely_centres(self, random: np.random.Generator, count: int) -> Array:
        return np.vstack([random.normal(size=(count, self.inputs)), self.target.terms.centres])

    def perfect_student(
        self, centres: Array, widths: Array, adapt: Collection[str] = ()
    ) -> Network | None:
        return embed(self.target, centres, widths, adapt)


def as_population(target: Target | Population, noise: float = 0.0) -> Population:
    """A rule stands for the paper's population of Gaussian inputs."""
    if isinstance(target, Target):
        return GaussianPopulation(target, noise)
    if not isinstance(target, Population):
        raise TypeError(
            f"target must be a Network or a LinearTarget, not a {type(target).__name__}. To learn "
            "any other function, give a spec's data.table the rows of simulate.make_table"
        )
    if noise:
        raise ValueError("a population has its own noise, so it takes no other")
    return target
