"""Any inputs with any rule, as a `Population` that takes its averages over Sobol nodes."""

import functools
import math
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np

from theory.arrays import Array
from theory.basis import Basis
from theory.inputs import GaussianInputs, Inputs
from theory.networks import Network, Rule, Target, embed
from theory.populations.gaussian.population import GaussianPopulation
from theory.populations.nodes import NodePopulation
from theory.populations.population import Population, Quadrature, checked_noise, ever_finer

REPEATS = 16
MAX_NODE_FLOATS = 2**26
_USUAL_NODE_FLOATS = 2**23


class RulePopulation(NodePopulation):
    """Labels are rule(x) + noise × N(0, 1). Unlike a table's, the noise is no part of ε.

    The nodes depend on nothing but the inputs and their count. So students that are compared
    share the nodes' error, as they share the sampling error of their training sets.

    Args:
        nodes: How many, as a power of two.
    """

    def __init__(self, distribution: Inputs, rule: Rule, noise: float, nodes: int) -> None:
        inputs, weights = nodes_of(distribution, nodes)
        super().__init__(Quadrature(inputs, rule(inputs), weights), repeats=REPEATS)
        self.distribution = distribution
        self.rule = rule
        self.noise = checked_noise(noise)

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker makes the nodes again, which is quicker than sending them."""
        return type(self), (self.distribution, self.rule, self.noise, self.node_count)

    def quadratures(self, basis: Basis) -> Iterator[Quadrature]:
        """On other nodes, since theories check a rule against the moments of these."""
        sample = functools.partial(self.distribution.nodes, seed=REPEATS)
        return ever_finer(sample, self.rule, columns=max(basis.inputs, basis.units))

    def likely_centres(self, random: np.random.Generator, count: int) -> Array:
        drawn = self.distribution.draw(random, count)
        return np.vstack([drawn, self.rule.centres]) if isinstance(self.rule, Network) else drawn

    def perfect_student(self, basis: Basis, adapt: Collection[str] = ()) -> Network | None:
        return embed(self.rule, basis, adapt)


@functools.lru_cache(maxsize=2)
def nodes_of(distribution: Inputs, count: int) -> tuple[Array, Array]:
    """The inputs and weights of REPEATS rules, with this many nodes in all."""
    rules = [distribution.nodes(count // REPEATS, seed=seed) for seed in range(REPEATS)]
    inputs, weights = zip(*rules, strict=True)
    return np.vstack(inputs), np.concatenate(weights) / REPEATS


def usual_nodes(*, units: int, inputs: int, adaptive: bool = False) -> int:
    """As many as take about a second.

    An adaptive network passes over them at every step, and endless units for every set.
    """
    if units == math.inf:
        return 2**10
    if adaptive:
        count = 2**12
    else:
        count = 2**18 if units <= 32 else 2**17 if units <= 128 else 2**16
    return min(count, 2 ** int(np.log2(_USUAL_NODE_FLOATS / inputs)))


def has_closed_forms(distribution: Inputs, rule: Rule, basis: Basis) -> bool:
    """Whether this is the setting of the paper."""
    return distribution.standard and rule.plain and basis.plain


def as_population(target: Target | Population, basis: Basis, noise: float = 0.0) -> Population:
    """A rule stands for its examples on inputs from N(0, I)."""
    if isinstance(target, Target):
        distribution = GaussianInputs(target.inputs)
        nodes = usual_nodes(units=basis.units, inputs=basis.inputs)
        on_nodes = functools.partial(RulePopulation, distribution, target, noise, nodes)
        if has_closed_forms(distribution, target, basis):
            return GaussianPopulation(target, noise, on_nodes)
        return on_nodes()
    if not isinstance(target, Population):
        raise TypeError(
            f"target must be a Network or a LinearTarget, not a {type(target).__name__}. To learn "
            "any other function, give a spec a target.formula"
        )
    if noise:
        raise ValueError("a population has its own noise, so it takes no other")
    return target
