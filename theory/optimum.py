"""ε₀ of a network whose centres or widths adapt."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize

from theory.fixed_basis import FixedBasis
from theory.jit import kernel
from theory.networks import Array, Network, Target, as_units, embed, require_same_inputs
from theory.population import Population, Units, population, units_at

_LOG_WIDTH_RANGE = 7.0
_FINALISTS = 4


class Fit(NamedTuple):
    """The best network found. Unless `realizable`, the true ε₀ may lie below `eps_0`."""

    network: Network
    eps_0: float
    realizable: bool


def best_fit(
    centres: ArrayLike,
    widths: ArrayLike,
    target: Target,
    adapt: Collection[str] = ("centres", "widths"),
    starts: int = 32,
) -> Fit:
    """Minimise ε(w) over the weights and over what `adapt` names, from several starts.

    A minimiser can exploit the rounding of ε, so the best few bases are scored again with certain
    digits: `eps_0` is an error that some network really has.
    """
    if unknown := set(adapt) - {"weights", "centres", "widths"}:
        raise ValueError(f"adapt takes weights, centres and widths, not {sorted(unknown)}")
    units = as_units(centres, widths)
    require_same_inputs(units[0].shape[1], len(target.terms.slope))
    if copy := embed(target, *units, adapt):
        return Fit(copy, 0.0, True)

    random = np.random.default_rng(0)
    found = [_descend(*units, target, adapt)]
    found += [
        _descend(*_scatter(*units, target, adapt, random), target, adapt) for _ in range(1, starts)
    ]
    found.sort(key=lambda result: result[0])
    bases = [FixedBasis(net.centres, net.widths, target) for _, net in found[:_FINALISTS]]
    best = int(np.argmin([basis.floor for basis in bases]))
    network = found[best][1]
    return Fit(network, bases[best].eps_0, False)


def _scatter(
    centres: Array,
    widths: Array,
    target: Target,
    adapt: Collection[str],
    random: np.random.Generator,
) -> tuple[Array, Array]:
    """A start with its units among the inputs and near the target's own."""
    if "centres" in adapt:
        pool = np.vstack([random.normal(size=centres.shape), target.terms.centres])
        centres = random.permutation(pool)[: len(centres)] + 0.1 * random.normal(size=centres.shape)
    if "widths" in adapt:
        widths = widths * np.exp(0.5 * random.normal(size=len(widths)))
    return centres, widths


def _descend(
    centres: Array, widths: Array, target: Target, adapt: Collection[str]
) -> tuple[float, Network]:
    count = len(centres)
    energy, units = population(count, target.terms), units_at(centres, widths)
    scale = energy.power or 1.0

    def objective(point: Array) -> tuple[float, Array]:
        units.centres[:] = point[count:-count].reshape(centres.shape)
        units.sharpness[:] = np.exp(-2 * point[-count:])
        slopes = np.empty(count)
        error = _error(energy, units, point[:count], slopes, np.empty((0, 0)))
        gradient = np.concatenate([slopes, units.centre_slopes.ravel(), units.width_slopes])
        return error / scale, gradient / scale

    start = np.concatenate([np.zeros(count), centres.ravel(), np.log(widths)])
    reach = np.repeat(
        [np.inf, np.inf if "centres" in adapt else 0, _LOG_WIDTH_RANGE * ("widths" in adapt)],
        [count, centres.size, count],
    )
    bounds = np.column_stack([start - reach, start + reach])
    options = {"ftol": 1e-15, "gtol": 1e-11, "maxiter": 2000, "maxcor": 20}
    result = minimize(objective, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    weights, moved, logs = np.split(result.x, [count, -count])
    widths = np.exp(logs) if "widths" in adapt else widths
    return result.fun, Network(weights * count**0.5, moved.reshape(centres.shape), widths)


@kernel
def _error(
    energy: Population, units: Units, amplitudes: Array, slopes: Array, none: Array
) -> float:
    energy.meet(units)
    error = energy.energy(amplitudes)
    energy.unit_slopes(units, amplitudes, none)
    for unit in range(len(slopes)):
        slopes[unit] = energy.amplitude_slope(amplitudes, unit)
    return error
