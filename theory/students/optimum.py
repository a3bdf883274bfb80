"""ε₀ of a network whose centres or widths adapt."""

import math
from collections.abc import Callable, Collection
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from theory.arrays import Array, require_same_inputs
from theory.basis import Basis
from theory.compiling.jit import kernel
from theory.networks import Network, Target
from theory.populations.energy import Energy, Units, units_at
from theory.populations.population import Population
from theory.populations.rule import as_population
from theory.students.fixed_basis import FixedBasis

_LOG_WIDTH_RANGE = 7.0
_FINALISTS = 4


class Fit(NamedTuple):
    """The result of `best_fit`.

    Attributes:
        network: The best network found.
        eps_0: Its error ε. Unless `realizable`, the true least error may lie below it.
        realizable: Whether the student can copy the target, so that `eps_0` is exactly 0.
    """

    network: Network
    eps_0: float
    realizable: bool


def best_fit(
    centres: ArrayLike,
    widths: ArrayLike,
    target: Target | Population,
    adapt: Collection[str] = ("centres", "widths"),
    starts: int = 32,
) -> Fit:
    """Minimise ε(w) = E[(f - y)²] / 2 over the weights, and over the centres or widths too.

    Each start descends by L-BFGS. A minimiser can exploit the rounding of ε, so the best few
    bases are scored again with certain digits: `eps_0` is an error that some network really has.

    Args:
        centres: The student's centres, of shape (k, p): the first start, or their fixed values.
        widths: Its widths σ, likewise: one number, or k.
        target: The rule to learn, on inputs from N(0, I).
        adapt: Which of "centres" and "widths" may change. The weights always do.
        starts: How many descents to make. All but the first start at seeded random places.

    Example:
        >>> target = Network([2.0, -1.0], [[0.5], [-1.0]], 0.7)
        >>> round(best_fit([[0.0]], 1.0, target).eps_0, 4)
        0.0451
    """
    if unknown := set(adapt) - {"weights", "centres", "widths"}:
        raise ValueError(f"adapt takes weights, centres and widths, not {sorted(unknown)}")
    basis = Basis(centres, widths)
    population = as_population(target, basis)
    require_same_inputs(basis.inputs, population.inputs)
    return search(basis, population, adapt, starts)


def search(basis: Basis, population: Population, adapt: Collection[str], starts: int) -> Fit:
    """`best_fit`, for Gaussian units with any scales on any population."""
    if perfect := population.perfect_student(basis, adapt):
        return Fit(perfect, eps_0=0.0, realizable=True)

    random = np.random.default_rng(0)
    bases = [basis, *(_scatter(basis, population, adapt, random) for _ in range(1, starts))]
    descents = [_descend(each, population, adapt) for each in bases]
    finalists = [network for _, network in sorted(descents, key=lambda end: end[0])[:_FINALISTS]]
    scored = [held_fixed(network, population) for network in finalists]
    best = int(np.argmin([each.floor for each in scored]))
    return Fit(finalists[best], eps_0=scored[best].eps_0, realizable=False)


def held_fixed(network: Network, population: Population, prior: float = math.inf) -> FixedBasis:
    """The units of an adaptive network, where they now are."""
    scales = network.basis.scales
    return FixedBasis(network.centres, network.widths, population, prior, scales=scales)


def error_and_gradient(
    population: Population, basis: Basis
) -> Callable[[Array], tuple[float, Array]]:
    """ε and its slopes, as a function of these units' (amplitudes, centres, ln widths)."""
    count, shape = basis.units, basis.centres.shape
    energy, no_covariance = population.mean_energy(basis, examples=1), np.empty((0, 0))
    units = units_at(basis.centres, basis.widths)

    def at(point: Array) -> tuple[float, Array]:
        units.centres[:] = point[count:-count].reshape(shape)
        units.sharpness[:] = np.exp(-2 * point[-count:])
        slopes = np.empty(count)
        eps = _energy_and_slopes(energy, units, point[:count], no_covariance, slopes)
        return eps, np.concatenate([slopes, units.centre_slopes.ravel(), units.width_slopes])

    return at


def _scatter(
    basis: Basis, population: Population, adapt: Collection[str], random: np.random.Generator
) -> Basis:
    """Random centres and widths to start from, in whichever of them adapt."""
    centres, widths = basis.centres, basis.widths
    if "centres" in adapt:
        places = random.permutation(population.likely_centres(random, len(centres)))
        nudges = 0.1 * population.deviations * random.normal(size=centres.shape)
        centres = places[: len(centres)] + nudges
    if "widths" in adapt:
        widths = widths * np.exp(0.5 * random.normal(size=len(widths)))
    return basis.moved(centres, widths)


def _descend(basis: Basis, population: Population, adapt: Collection[str]) -> tuple[float, Network]:
    """A local minimum over (amplitudes, centres, ln widths), and its ε as a share of E[y²]."""
    from scipy.optimize import minimize  # slow to import, and a fixed basis has no use for it

    centres, widths = basis.centres, basis.widths
    count, scale = len(centres), population.power or 1.0
    error_at = error_and_gradient(population, basis)

    def objective(point: Array) -> tuple[float, Array]:
        eps, gradient = error_at(point)
        return eps / scale, gradient / scale

    start = np.concatenate([np.zeros(count), centres.ravel(), np.log(widths)])
    reach = np.repeat(
        [np.inf, np.inf if "centres" in adapt else 0, _LOG_WIDTH_RANGE * ("widths" in adapt)],
        [count, centres.size, count],
    )
    bounds = np.column_stack([start - reach, start + reach])
    options = {"ftol": 1e-15, "gtol": 1e-11, "maxiter": 2000, "maxcor": 20}
    result = minimize(objective, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    amplitudes, moved, log_widths = np.split(result.x, [count, -count])
    widths = np.exp(log_widths) if "widths" in adapt else widths
    found = basis.moved(moved.reshape(centres.shape), widths)
    return result.fun, Network.of(found, amplitudes * count**0.5)


@kernel
def _energy_and_slopes(
    energy: Energy, units: Units, amplitudes: Array, covariance: Array, amplitude_slopes: Array
) -> float:
    energy.place(units)
    value = energy.energy(amplitudes)
    energy.unit_slopes(units, amplitudes, covariance)
    for unit in range(len(amplitudes)):
        amplitude_slopes[unit] = energy.amplitude_slope(amplitudes, unit)
    return value
