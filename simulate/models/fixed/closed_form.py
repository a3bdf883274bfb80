"""Thermal averages over a fixed basis's Gaussians, and whether float64 can resolve them.

With mean m and covariance TG, ⟨ε⟩ = ε(m) + (T/2) tr ΣG and ⟨E⟩ = E(m) + (T/2) tr Ψ'ΨG. At the
mean weights w the prior's pull λw balances the slope of E, so that

    Var(E) = T λ² w'Gw + (T²/2) tr (Ψ'ΨG)².
"""

import math
from typing import NamedTuple

import numpy as np

from simulate.models.fixed.expansion import Errors, Expansion
from simulate.models.fixed.gaussian import Gaussians
from simulate.numerics.lanes import matrix, padded_copy
from simulate.numerics.linalg import BOTH_UPPER, UPPER, add_products, clear, dot, multiply, row_dot
from theory.arrays import Array
from theory.compiling.jit import kernel, routine
from theory.populations.population import MOST_ROUNDING, ROUNDING
from theory.students.fixed_basis import FixedBasis

_MAX_CONDITION = 1e11  # leaves about five digits


class Averages(NamedTuple):
    """Arrays over sets."""

    eps: Array  # <ε> - floor
    eps_clean: Array  # the same had the labels been the best student's own outputs
    energy: Array  # <E>
    eps_bayes: Array  # ε(m) - floor
    energy_bayes: Array  # E(m)
    specific_heat: Array  # Var(E)/T²
    log_z: Array
    condition: Array
    magnitude: Array  # Σ_i E[ψ_i²]^(1/2) (|mean shift_i| + its sd): what rounding is relative to

    def put(self, places: Array, others: "Averages") -> None:
        """Replace the entries of some of the sets."""
        for column, values in zip(self, others, strict=True):
            column[places] = values


def blank_averages(sets: int) -> Averages:
    """NaN for every set."""
    return Averages(*np.full((len(Averages._fields), sets), math.nan))


def gaussian_averages(
    expansion: Expansion, errors: Errors, statistics: Array, gaussians: Gaussians
) -> Averages:
    """The averages of sets whose densities are these proper Gaussians."""
    units = len(expansion.reference)
    out = blank_averages(len(statistics))._replace(
        log_z=gaussians.log_z, condition=gaussians.condition
    )
    factors = padded_copy(errors.factor)
    offsets = np.ascontiguousarray(errors.offset)
    vectors = np.array([expansion.optimum, expansion.reference, expansion.norms])
    _average(vectors, factors, offsets, statistics, gaussians, out, matrix(2 * units + 4, units))
    return out


def zero_temperature_averages(
    expansion: Expansion, errors: Errors, statistics: Array, *, rank: int, prior: float
) -> Averages:
    """The limit T → 0 where Ψ has only this rank: the free directions keep the prior's variance."""
    units, factor = len(expansion.reference), errors.factor
    design, residuals = statistics[..., :units], statistics[..., units, None]
    left, values, right = np.linalg.svd(design, full_matrices=False)
    sound = values[:, rank - 1] > values[:, 0] / _MAX_CONDITION
    scales = np.where(sound[:, None], values[:, :rank], math.nan)  # which spreads to all else
    fixed, free = right[:, :rank].mT, right[:, rank:].mT

    def free_part(weights: Array) -> Array:
        return free @ (free.mT @ weights[:, None])

    def half_square(matrices: Array) -> Array:
        return np.sum(matrices**2, axis=(1, 2)) / 2

    with np.errstate(over="ignore", invalid="ignore"):
        shift = fixed @ (left[..., :rank].mT @ residuals / scales[..., None])
        shift -= free_part(expansion.reference)
        thermal = half_square(prior * factor @ free)
        eps_bayes = half_square(factor @ shift + errors.offset[..., None])
        energy = half_square(design @ shift - residuals)
        return Averages(
            eps=eps_bayes + thermal,
            eps_clean=half_square(factor @ free_part(expansion.optimum)) + thermal,
            energy=energy,
            eps_bayes=eps_bayes,
            energy_bayes=energy,
            specific_heat=np.full(len(statistics), rank / 2),
            log_z=np.full(len(statistics), -math.inf),
            condition=scales[:, 0] / scales[:, -1],
            magnitude=(np.abs(shift[..., 0]) + prior) @ expansion.norms,
        )


def is_resolved(basis: FixedBasis, expansion: Expansion, averages: Averages) -> Array:
    """For each set, whether rounding is small beside what is measured."""
    magnitude = averages.magnitude
    if not expansion.realizable:
        magnitude = magnitude + expansion.norms @ np.abs(expansion.reference)
    eps = averages.eps + (0 if basis.certain else basis.floor)
    with np.errstate(over="ignore", invalid="ignore"):
        sharp = (basis.resolution * magnitude / MOST_ROUNDING) ** 2 <= 2 * eps
    return sharp & (averages.condition < _MAX_CONDITION) & np.isfinite(averages.eps)


def resolved_clean_excess(basis: FixedBasis, expansion: Expansion, averages: Averages) -> Array:
    """`eps_clean`, or NaN where the best weights, which it needs, are too huge to resolve it."""
    with np.errstate(over="ignore", invalid="ignore"):
        rounding = ROUNDING * averages.condition * (expansion.norms @ np.abs(expansion.optimum))
        sharp = (rounding / MOST_ROUNDING) ** 2 <= 2 * averages.eps
    return np.where(basis.certain & (expansion.realizable | sharp), averages.eps_clean, math.nan)


@kernel
def _average(
    of_expansion: Array,
    factors: Array,
    offsets: Array,
    statistics: Array,
    gaussians: Gaussians,
    out: Averages,
    scratch: Array,
) -> None:
    optimum, reference, norms = of_expansion[0], of_expansion[1], of_expansion[2]
    units, temperature = len(optimum), gaussians.temperature
    vectors, product, square = scratch[:4], scratch[4 : 4 + units], scratch[4 + units :]
    weights, rotated, shrinkage = vectors[:2], vectors[2:], vectors[0]
    for number in range(len(statistics)):
        statistic, mean, root = statistics[number], gaussians.mean[number], gaussians.root[number]
        factor, offset = factors[number % len(factors)], offsets[number % len(factors)]
        clear(vectors)  # a singular set leaves NaN even in the padding
        for i in range(units):
            weights[0, i] = optimum[i]
            weights[1, i] = reference[i] + mean[i]
        multiply(weights, root, rotated, units, units, UPPER)
        magnitude = 0.0
        for i in range(units):
            # How far the prior would pull a fit to the best student's own labels.
            shrinkage[i] = gaussians.ridge * dot(root[i], rotated[0])
            spread = math.sqrt(temperature * row_dot(root, i, i, units))
            magnitude += norms[i] * (abs(mean[i]) + spread)

        thermal = temperature * _squared_product(factor, root, product)
        misses = clean_misses = residuals = 0.0
        for row in range(len(factor)):
            misses += (dot(factor[row], mean) + offset[row]) ** 2
            clean_misses += dot(factor[row], shrinkage) ** 2
        thermal_energy = temperature * _squared_product(statistic[:units], root, product)
        pulled = gaussians.ridge / gaussians.prior**2 * dot(rotated[1], rotated[1])
        clear(square)  # product product', whose trace was just taken
        add_products(product, product, units, square, BOTH_UPPER)
        half_squares = 0.0
        for i in range(units):
            half_squares += row_dot(square, i, i, units) - square[i, i] ** 2 / 2
        out.specific_heat[number] = pulled + half_squares
        for row in range(units + 1):
            residuals += (dot(statistic[row], mean) - statistic[row, units]) ** 2
        out.eps[number], out.eps_bayes[number] = (misses + thermal) / 2, misses / 2
        out.energy[number] = (residuals + thermal_energy) / 2
        out.energy_bayes[number] = residuals / 2
        out.eps_clean[number], out.magnitude[number] = (clean_misses + thermal) / 2, magnitude


@routine
def _squared_product(left: Array, root: Array, product: Array) -> float:
    """|left @ root|², in Frobenius' norm, for two upper triangles."""
    multiply(left, root, product, len(root), len(root), BOTH_UPPER)
    result = 0.0
    for row in range(len(left)):
        result += row_dot(product, row, row, len(root))
    return result
