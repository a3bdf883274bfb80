"""ε₀ of a network whose centres or widths adapt."""

from collections.abc import Callable, Collection
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from theory.fixed_basis import FixedBasis
from theory.jit import kernel
from theory.networks import Array, Network, Target, as_units, require_same_inputs
from theory.populations.energy import Energy, Units, units_at
from theory.populations.gaussian.population import as_population
from theory.populations.population import Population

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
    centres, widths = as_units(centres, widths)
    population = as_population(target)
    require_same_inputs(centres.shape[1], population.inputs)
    if perfect := population.perfect_student(centres, widths, adapt):
        return Fit(perfect, eps_0=0.0, realizable=True)

    random = np.random.default_rng(0)
    bases = [(centres, widths)]
    bases += [_scatter(centres, widths, population, adapt, random) for _ in range(1, starts)]
    descents = [_descend(*basis, population, adapt) for basis in bases]
    finalists = [network for _, network in sorted(descents, key=lambda end: end[0])[:_FINALISTS]]
    scored = [FixedBasis(network.centres, network.widths, population) for network in finalists]
    best = int(np.argmin([basis.floor for basis in scored]))
    return Fit(finalists[best], eps_0=scored[best].eps_0, realizable=False)


def error_and_gradient(
    population: Population, shape: tuple[int, ...]
) -> Callable[[Array], tuple[float, Array]]:
    """ε and its slopes, as a function of (amplitudes, centres of this shape, ln widths)."""
    count = shape[0]
    energy, no_covariance = population.mean_energy(count, examples=1), np.empty((0, 0))
    units = units_at(np.zeros(shape), np.ones(count))

    def at(point: Array) -> tuple[float, Array]:
        units.centres[:] = point[count:-count].reshape(shape)
        units.sharpness[:] = np.exp(-2 * point[-count:])
        slopes = np.empty(count)
        eps = _energy_and_slopes(energy, units, point[:count], no_covariance, slopes)
        return eps, np.concatenate([slopes, units.centre_slopes.ravel(), units.width_slopes])

    return at


def _scatter(
    centres: Array,
    widths: Array,
    population: Population,
    adapt: Collection[str],
    random: np.random.Generator,
) -> tuple[Array, Array]:
    """Random centres and widths to start from, in whichever of them adapt."""
    if "centres" in adapt:
        places = random.permutation(population.likely_centres(random, len(centres)))
        centres = places[: len(centres)] + 0.1 * random.normal(size=centres.shape)
    if "widths" in adapt:
        widths = widths * np.exp(0.5 * random.normal(size=len(widths)))
    return centres, widths


def _descend(
    centres: Array, widths: Array, population: Population, adapt: Collection[str]
) -> tuple[float, Network]:
    """A local minimum over (amplitudes, centres, ln widths), and its ε as a share of E[y²]."""
    from scipy.optimize import minimize  # slow to import, and a fixed basis has no use for it

    count, scale = len(centres), population.power or 1.0
    error_at = error_and_gradient(population, centres.shape)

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
    return result.fun, Network(amplitudes * count**0.5, moved.reshape(centres.shape), widths)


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
