"""The Gibbs density of a fixed basis on a set, which is Gaussian.

Its mean is the ridge fit with λ = T/σ_α², and its covariance is T (Ψ'Ψ + λ)⁻¹.
"""

import math
from typing import NamedTuple

import numpy as np

from simulate.numerics.lanes import matrix, stack
from simulate.numerics.linalg import absorb, clear, condition, copy, dot, invert
from theory.arrays import Array
from theory.compiling.jit import kernel, spliced


class Gaussians(NamedTuple):
    """The density of each set's shift from the reference. Arrays are over sets, and are padded."""

    temperature: float
    prior: float
    ridge: float  # λ
    mean: Array
    root: Array  # a triangle with root root' = (Ψ'Ψ + λ)⁻¹
    log_z: Array
    condition: Array  # of the root, with each unit scaled alike


class _Scratch(NamedTuple):
    precision: Array  # a triangle like R, for the energy and the prior together
    prior_rows: Array
    rotated: Array  # one row


def solve(statistics: Array, reference: Array, *, temperature: float, prior: float) -> Gaussians:
    """The Gaussians of sets with these sufficient statistics. A singular one holds NaN."""
    sets, units = len(statistics), len(reference)
    gaussians = Gaussians(
        temperature=temperature,
        prior=prior,
        ridge=temperature / prior**2,
        mean=matrix(sets, units),
        root=stack(sets, units, units),
        log_z=np.full(sets, -math.inf),
        condition=np.empty(sets),
    )
    scratch = _Scratch(matrix(units + 1, units + 1), matrix(units + 1, units), matrix(1, units))
    _solve(statistics, reference, gaussians, scratch)
    return gaussians


@kernel
def _solve(statistics: Array, reference: Array, out: Gaussians, scratch: _Scratch) -> None:
    units, precision, rotated = len(reference), scratch.precision, scratch.rotated[0]
    for number in range(len(statistics)):
        root = out.root[number]
        _add_prior(statistics[number], reference, math.sqrt(out.ridge), scratch)
        invert(precision, root, units)
        out.condition[number] = condition(precision, root, units)

        log_determinant = 0.0
        for i in range(units):
            rotated[i] = precision[i, units]
            log_determinant += math.log(abs(precision[i, i]))
        for i in range(units):
            out.mean[number, i] = dot(root[i], rotated)
        if out.temperature > 0:  # a flat prior has density 1
            volume = math.log(out.ridge if out.ridge > 0 else 2 * math.pi * out.temperature)
            least = precision[units, units] ** 2 / (2 * out.temperature)
            out.log_z[number] = volume * units / 2 - log_determinant - least


@spliced
def _add_prior(statistic: Array, reference: Array, weight: float, scratch: _Scratch) -> None:
    """The prior acts as one more example for each unit, of this weight and with label zero."""
    units, rows = len(reference), scratch.prior_rows
    for row in range(units + 1):
        copy(statistic[row], scratch.precision[row])
    if weight > 0:
        clear(rows)
        for i in range(units):
            rows[i, i], rows[units, i] = weight, -weight * reference[i]
        absorb(scratch.precision, rows, units + 1, units, lower=True)
