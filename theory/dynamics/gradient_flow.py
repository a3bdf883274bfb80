"""An adaptive network sliding down ε itself, which on-line learning follows as its rate falls."""

import math
from collections.abc import Collection, Sequence

import numpy as np

from theory.arrays import Array
from theory.networks import Network
from theory.populations.population import ROUNDING, Population
from theory.students.optimum import error_and_gradient

_MOST_PRODUCTS, _MOST_SLOPES = 2e10, 2e5  # over the whole path: examples × units, and gradients


def gradient_flow(
    first: Network, population: Population, adapt: Collection[str], times: Sequence[float]
) -> Array:
    """ε at increasing times along dw/dt = -∇ε, in the weights, centres and ln widths that adapt.

    The equation is stiff, so it is solved by backward differences. It is NaN from where the path
    has taken some seconds, and where rounding hides ε.
    """
    from scipy.integrate import BDF  # slow to import, and a fixed basis has no use for it

    units = len(first.weights)
    error_at = error_and_gradient(population, first.basis)
    start = np.concatenate([first.amplitudes, first.centres.ravel(), np.log(first.widths)])
    mobility = np.repeat(  # an amplitude is a weight over √k
        [1 / units, "centres" in adapt, "widths" in adapt], [units, first.centres.size, units]
    )
    moves = mobility > 0
    cost = units * (population.node_count or 10 * units) * first.centres.shape[1]
    left = min(_MOST_PRODUCTS / cost, _MOST_SLOPES)

    def at(moved: Array) -> tuple[float, Array]:
        nonlocal left
        left -= 1
        point = start.copy()
        point[moves] = moved
        return error_at(point)

    def velocity(_: float, moved: Array) -> Array:
        return -(mobility * at(moved)[1])[moves]

    errors = np.full(len(times), math.nan)
    solver = BDF(velocity, 0.0, start[moves], times[-1], rtol=1e-8, atol=1e-10)
    for place, time in enumerate(times):
        while solver.t < time and solver.status == "running" and left > 0:
            solver.step()
        if solver.t >= time:
            errors[place] = at(solver.dense_output()(time) if time else start[moves])[0]
    return np.where(errors > 1e3 * ROUNDING * population.power, errors, math.nan)
