"""A fixed basis, with its weights measured from a reference near the best student."""

import math
from typing import NamedTuple

import numpy as np

from theory.arrays import Array
from theory.basis import Basis
from theory.students.fixed_basis import FixedBasis


class Expansion(NamedTuple):
    """Weights are `reference` + shift, and labels are held as residuals from its output.

    Small errors are then never differences of large numbers:

        ε = floor + |factor @ shift + offset|² / 2.
    """

    reference: Array
    realizable: bool  # if so, the reference is the target itself
    factor: Array
    offset: Array
    norms: Array  # as in `LinearModel`
    condition: float  # of the units' own factor, as `linalg.condition` measures it
    optimum: Array  # the best weights: zero if no prior acts on them, and NaN if out of reach

    def to_subtract(self, basis: Basis) -> Array:
        """The reference as weights of φ/√k, or none if the labels are drawn without its output."""
        return np.zeros(0) if self.realizable else basis.unit_weights(self.reference)


class Errors(NamedTuple):
    """The ε that is measured, as `Expansion` has it. Arrays are over sets, or one serves all.

    Each factor is an upper triangle, whose zeros need not be multiplied.
    """

    factor: Array
    offset: Array
    floor: Array

    @classmethod
    def of_population(cls, expansion: Expansion, floor: float) -> "Errors":
        rotation, triangle = np.linalg.qr(expansion.factor)
        return cls(triangle[None], (expansion.offset @ rotation)[None], np.array([floor]))

    @classmethod
    def of_rows(cls, statistics: Array, counts: Array) -> "Errors":
        """The mean error on so many rows, from their sufficient statistics."""
        units = statistics.shape[1] - 1
        means = statistics / np.sqrt(counts)[:, None, None]
        floor = means[:, units, units] ** 2 / 2
        return cls(means[:, :units, :units], -means[:, :units, units], floor)

    def at(self, places: Array) -> "Errors":
        """Those of some of the sets."""
        return self if len(self.floor) == 1 else Errors(*(each[places] for each in self))


def expand(basis: FixedBasis) -> Expansion:
    """Any reference gives the same answers. A little ridge keeps this one free of huge weights."""
    if basis.realizable:
        reference, offset = basis.optimal_weights, np.zeros(len(basis.factor))
    else:
        scales, directions, goal = basis.spectrum
        size = max(scales.max(initial=0) ** 2, basis.population.power / basis.prior**2, 1e-280)
        ridge = size * (1e-12 if basis.certain else 1e-3)
        reference = directions @ (scales * goal / (scales**2 + ridge))
        offset = basis.factor @ reference - basis.goal
    try:
        optimum = np.zeros(basis.units) if basis.flat else basis.optimal_weights
    except FloatingPointError:
        optimum = np.full(basis.units, np.nan)
    return Expansion(
        reference=reference,
        realizable=basis.realizable,
        factor=basis.factor,
        offset=offset,
        norms=basis.norms,
        condition=_condition(basis),
        optimum=optimum,
    )


def _condition(basis: FixedBasis) -> float:
    norms = basis.unit_norms
    if len(basis.factor) < basis.units or not norms.all():
        return math.inf
    with np.errstate(divide="ignore", over="ignore"):
        return float(np.linalg.norm(1 / np.linalg.svdvals(basis.unit_factor / norms)))
