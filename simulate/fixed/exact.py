"""The method `exact`: for a fixed basis the Gibbs density of a set is Gaussian.

Its mean is the ridge fit with λ = T/σ_α², and its covariance is T (Ψ'Ψ + λ)⁻¹.
"""

import math
from typing import NamedTuple

import numpy as np

from simulate.fixed.frame import Frame
from simulate.numerics.lanes import matrix
from simulate.numerics.linalg import absorb, clear, condition, copy, dot, invert, multiply, row_dot
from simulate.status import Status
from theory.fixed_basis import FixedBasis
from theory.jit import kernel, routine, spliced
from theory.networks import Array
from theory.populations.population import ROUNDING

_MAX_CONDITION = 1e11  # leaves about five digits
_MAX_BLUR = 1e-3  # rounding in the network's output, as a share of its distance from the best


class Gibbs(NamedTuple):
    """Gaussian averages, with an entry per set; and the density itself of the last set."""

    excess: Array  # <ε> - floor
    clean: Array  # the same had the labels been the best student's own outputs
    energy: Array  # <E>
    log_z: Array
    condition: Array
    reach: Array  # Σ_i E[ψ_i²]^(1/2) (|mean shift_i| + its sd): what rounding is relative to
    shift: Array  # the mean
    root: Array  # a triangle with root' root = Ψ'Ψ + λ
    inverse: Array


def gibbs_averages(
    basis: FixedBasis, frame: Frame, triangles: Array, rank: int, temperature: float
) -> tuple[Gibbs, Array]:
    """The averages and status of each set. `rank` is the rank of Ψ: the lesser of P and k."""
    if rank < basis.units and basis.flat:
        return _blank(frame, len(triangles)), np.full(len(triangles), Status.IMPROPER)
    if rank < basis.units and temperature == 0:
        gibbs = _blank(frame, len(triangles))
        for number, triangle in enumerate(triangles):
            _freeze(frame, triangle, rank, basis.prior, gibbs, number)
        if rank < basis.rank:
            gibbs.energy[:] = 0.0  # fewer examples than units are fitted exactly
    else:
        gibbs = solve(frame, triangles, temperature, basis.prior)

    size = gibbs.reach + (0 if frame.realizable else frame.norms @ np.abs(frame.reference))
    error = gibbs.excess + (0 if basis.certain else basis.floor)
    with np.errstate(over="ignore", invalid="ignore"):
        sharp = (basis.resolution * size / _MAX_BLUR) ** 2 <= 2 * error
        blur = ROUNDING * gibbs.condition * (frame.norms @ np.abs(frame.optimum))
        if not frame.realizable:  # the optimum can be huge, where the reference is not
            gibbs.clean[~((blur / _MAX_BLUR) ** 2 <= 2 * gibbs.excess)] = np.nan
    resolved = sharp & (gibbs.condition < _MAX_CONDITION) & np.isfinite(gibbs.excess)
    return gibbs, np.where(resolved, Status.OK, Status.ILL_CONDITIONED)


def solve(frame: Frame, triangles: Array, temperature: float, prior: float) -> Gibbs:
    """The averages alone, where the density is known to be proper."""
    gibbs, units = _blank(frame, len(triangles)), len(frame.centres)
    work = matrix(units + 3, units)
    _solve(frame, np.ascontiguousarray(triangles), temperature, prior, gibbs, work[2:], work[:2])
    return gibbs


def _blank(frame: Frame, sets: int) -> Gibbs:
    units = len(frame.centres)
    vectors, root = matrix(units + 1, units), matrix(units + 1, units + 1)
    excess, clean, energy, log_z, conditions, reach = np.full((6, sets), np.nan)
    return Gibbs(excess, clean, energy, log_z, conditions, reach, vectors[0], root, vectors[1:])


@kernel
def _solve(
    frame: Frame,
    triangles: Array,
    temperature: float,
    prior: float,
    gibbs: Gibbs,
    work: Array,
    vectors: Array,
) -> None:
    units, ridge = len(frame.centres), temperature / prior**2
    root, inverse, shift = gibbs.root, gibbs.inverse, gibbs.shift
    half_way, shrinkage = vectors[0], vectors[1]
    for number in range(len(triangles)):
        triangle = triangles[number]
        clear(vectors)  # a singular set leaves NaN even in the padding
        clear(inverse)
        _add_prior(triangle, frame.reference, math.sqrt(ridge), root, work)
        invert(root, inverse, units)

        reach = log_determinant = 0.0
        for i in range(units):
            half_way[i] = root[i, units]
        for i in range(units):
            shift[i] = dot(inverse[i], half_way)
            spread = math.sqrt(temperature * row_dot(inverse, i, i, units))
            reach += frame.norms[i] * (abs(shift[i]) + spread)
            log_determinant += math.log(abs(root[i, i]))
        multiply(frame.optimum[None], inverse, vectors, units, units)
        for i in range(units):  # how far the prior would pull the fit to the best student's labels
            shrinkage[i] = ridge * dot(inverse[i], half_way)

        excess = clean = temperature * _squared_product(frame.factor, inverse, work)
        for row in range(len(frame.factor)):
            excess += (dot(frame.factor[row], shift) + frame.offset[row]) ** 2
            clean += dot(frame.factor[row], shrinkage) ** 2
        energy = temperature * _squared_product(triangle[:units], inverse, work)
        for row in range(units + 1):
            energy += (dot(triangle[row], shift) - triangle[row, units]) ** 2
        gibbs.excess[number], gibbs.clean[number] = excess / 2, clean / 2
        gibbs.energy[number], gibbs.reach[number] = energy / 2, reach
        gibbs.condition[number], gibbs.log_z[number] = condition(root, inverse, units), -math.inf
        if temperature > 0:
            volume = math.log(ridge if ridge > 0 else 2 * math.pi * temperature) * units / 2
            least = root[units, units] ** 2 / (2 * temperature)
            gibbs.log_z[number] = volume - log_determinant - least


@spliced
def _add_prior(triangle: Array, reference: Array, weight: float, root: Array, work: Array) -> None:
    """The prior acts as one more example for each unit, of this weight and with label zero."""
    units = len(reference)
    for row in range(units + 1):
        copy(triangle[row], root[row])
    if weight > 0:
        clear(work)
        for i in range(units):
            work[i, i], work[units, i] = weight, -weight * reference[i]
        absorb(root, work, units + 1, units)


@routine
def _squared_product(left: Array, inverse: Array, work: Array) -> float:
    """|left @ inverse|², in Frobenius' norm."""
    multiply(left, inverse, work, len(inverse), len(inverse))
    result = 0.0
    for row in range(len(left)):
        result += row_dot(work, row, row, len(inverse))
    return result


def _freeze(
    frame: Frame, triangle: Array, rank: int, prior: float, gibbs: Gibbs, number: int
) -> None:
    """The limit T → 0 where the data leave directions free: those keep their prior variance."""
    units = len(frame.centres)
    factor, design, residuals = frame.factor[:, :units], triangle[:, :units], triangle[:, units]
    left, values, right = np.linalg.svd(design, full_matrices=False)
    if not values[rank - 1] > values[0] / _MAX_CONDITION:
        return
    fixed, free = right[:rank].T, right[rank:].T
    shift = fixed @ (residuals @ left[:, :rank] / values[:rank]) - free @ (frame.reference @ free)
    thermal = np.sum((prior * factor @ free) ** 2) / 2
    gibbs.excess[number] = np.sum((factor @ shift + frame.offset) ** 2) / 2 + thermal
    gibbs.clean[number] = np.sum((factor @ free @ (frame.optimum @ free)) ** 2) / 2 + thermal
    gibbs.energy[number] = np.sum((design @ shift - residuals) ** 2) / 2
    gibbs.log_z[number], gibbs.condition[number] = -math.inf, values[0] / values[rank - 1]
    gibbs.reach[number] = frame.norms @ (np.abs(shift) + prior)
