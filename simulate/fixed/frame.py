"""A fixed basis as the kernels see it."""

from typing import NamedTuple

import numpy as np

from simulate.numerics.lanes import padded_copy
from theory.fixed_basis import FixedBasis
from theory.networks import Array, Terms


class Frame(NamedTuple):
    """Weights are held as a shift from `reference`, and labels as residuals from its output.

    The reference is near the best student, so small errors are never differences of large numbers.
    With it, ε = floor + |factor @ shift + offset|² / 2.
    """

    centres: Array
    sharpness: Array
    reference: Array
    optimum: Array  # for the prior to act on: zero if that is flat, and NaN if out of reach
    factor: Array  # padded, as a `lanes.matrix`
    offset: Array
    norms: Array  # E[ψ_i²]^(1/2)
    rule: Terms  # what labels the examples: nothing, if the reference is the target itself
    realizable: bool
    noise: float


def frame_of(basis: FixedBasis) -> Frame:
    rule = basis.target.terms
    if basis.realizable:
        reference, offset = basis.optimal_weights, np.zeros(len(basis.factor))
        rule = Terms(rule.amplitudes[:0], rule.centres[:0], rule.widths[:0], rule.slope)
    else:
        # Any reference gives the same answers. A little ridge keeps it free of huge weights.
        scales, directions, goal = basis.spectrum
        size = max(scales.max(initial=0) ** 2, basis.population.power / basis.prior**2, 1e-280)
        ridge = size * (1e-12 if basis.certain else 1e-3)
        reference = directions @ (scales * goal / (scales**2 + ridge))
        offset = basis.factor @ reference - basis.goal
    try:
        optimum = np.zeros(basis.units) if basis.flat else basis.optimal_weights
    except FloatingPointError:
        optimum = np.full(basis.units, np.nan)
    units = basis.centres, 1 / basis.widths**2
    error = padded_copy(basis.factor), offset, basis.norms
    return Frame(*units, reference, optimum, *error, rule, basis.realizable, basis.noise)
