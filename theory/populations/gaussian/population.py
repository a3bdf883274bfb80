"""The paper's setting as a `Population`: Gaussian inputs, units and targets have closed forms."""

import functools
from collections.abc import Callable, Collection, Iterator

import numpy as np

from theory.arrays import Array
from theory.basis import Basis
from theory.inputs import GaussianInputs, Inputs
from theory.networks import Network, Rule, Target, embed
from theory.populations.energy import Energy
from theory.populations.gaussian import factorisation, overlaps
from theory.populations.gaussian.energy import mean_energy
from theory.populations.gaussian.quadrature import importance_sample
from theory.populations.population import (
    Factorisation,
    Population,
    Quadrature,
    checked_noise,
    ever_finer,
)


class GaussianPopulation(Population):
    """Inputs x ~ N(0, I) (eq. 2), with labels rule(x) + noise × N(0, 1). Every basis is `plain`.

    Args:
        on_nodes: What makes the same examples over nodes, for a basis that closed forms fail on.
    """

    def __init__(
        self, rule: Target, noise: float = 0.0, on_nodes: Callable[[], Population] | None = None
    ) -> None:
        self._on_nodes = on_nodes
        self.distribution: Inputs = GaussianInputs(rule.inputs)
        self.rule: Rule = rule
        self._target = rule
        self.noise = checked_noise(noise)
        self.inputs = rule.inputs
        self._terms = rule.terms
        self.power = float(overlaps.target_power(self._terms))

    @property
    def deviations(self) -> Array:
        return self.distribution.deviations

    def factorise(self, basis: Basis, *, realizable: bool) -> Factorisation:
        return factorisation.factorise(basis.centres, basis.widths, self._terms, realizable)

    def over_nodes(self, basis: Basis) -> Population | None:
        nodes = self._on_nodes() if self._on_nodes else None
        has_enough = nodes and nodes.node_count >= nodes.repeats * basis.units
        return nodes if has_enough else None

    def quadratures(self, basis: Basis) -> Iterator[Quadrature]:
        sample = functools.partial(importance_sample, basis.centres, basis.widths)
        columns = max(basis.inputs, basis.units + len(self._terms.centres))
        return ever_finer(sample, self.rule, columns=columns)

    def hit_rates(self, basis: Basis) -> Array:
        return overlaps.hit_rates(basis.centres, basis.widths)

    def mean_energy(self, basis: Basis, examples: float) -> Energy:
        return mean_energy(self._terms, units=basis.units, examples=examples)

    def error(self, network: Network) -> float:
        return overlaps.generalisation_error(network, self._target)

    def cosines(self, centres: Array, widths: Array, like: Basis, others: Basis) -> Array:
        return overlaps.cosines(centres, widths, others.centres, others.widths)

    def likely_centres(self, random: np.random.Generator, count: int) -> Array:
        return np.vstack([self.distribution.draw(random, count), self._terms.centres])

    def perfect_student(self, basis: Basis, adapt: Collection[str] = ()) -> Network | None:
        return embed(self.rule, basis, adapt)
