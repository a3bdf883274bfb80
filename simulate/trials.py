"""A trial is one training set at one grid point, ready for any method."""

import functools
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from simulate.experiment import Point, Spec
from simulate.fixed.exact import gibbs_averages, solve
from simulate.fixed.triangles import high_t_triangle, quenched_triangles
from simulate.mcmc.landscape import Landscape
from simulate.potentials.adaptive import adaptive_landscape
from simulate.potentials.examples import Examples, examples
from simulate.potentials.quadratic import fixed_landscape
from simulate.problem import AdaptiveProblem, FixedProblem, Problem
from simulate.status import Status
from simulate.training_sets import draw_set, set_streams
from theory.networks import Array
from theory.populations.gaussian.energy import MeanEnergy as Population
from theory.populations.gaussian.energy import mean_energy
from theory.populations.population import ROUNDING

_BATCH_BYTES = 2**21
_MAX_ROUNDING = 1e-3  # in U, which is about 1 per parameter


class Trials(NamedTuple):
    """Consecutive sets at one point. A set whose `status` is not OK has nothing to sample."""

    point: Point
    sets: range
    status: Array
    landscape: Callable[[int], Landscape]  # by position in `sets`
    energy_offset: float = 0.0  # a constant of E that the landscapes leave out
    exact: dict[str, Any] | None = None  # ε less the floor, E, and more, for each set
    unbounded: bool = False  # whether there are fewer examples than distinct units


def trials(
    spec: Spec, problem: Problem, ensemble: str, grid: list[Point], sets: range, stop: Array
) -> Iterator[Trials]:
    if isinstance(problem, FixedProblem):
        return _fixed(spec, problem, ensemble, grid, sets, stop)
    return _adaptive(spec, problem, ensemble, grid, sets)


def _fixed(
    spec: Spec, problem: FixedProblem, ensemble: str, grid: list[Point], sets: range, stop: Array
) -> Iterator[Trials]:
    basis, frame = problem.basis, problem.frame
    sizes = sorted({point.examples for point in grid})
    batch_size = max(_BATCH_BYTES // (8 * len(sizes) * (basis.units + 8) ** 2), 1)
    for first in range(0, len(sets), batch_size):
        batch = sets[first : first + batch_size]
        if ensemble == "quenched":
            triangles = quenched_triangles(
                frame, set_streams(spec.seed, batch, basis.noise), np.array(sizes), stop
            )
        else:
            limits = np.array([high_t_triangle(frame, size) for size in sizes])
            triangles = np.repeat(limits[None], len(batch), axis=0)
        for point in grid:
            if stop[0]:
                raise InterruptedError("the sweep was stopped")
            size, heat = point
            own = triangles[:, sizes.index(size)]
            rank = min(size, basis.rank) if ensemble == "quenched" else basis.rank
            offset = 0.0 if ensemble == "quenched" else size * basis.floor
            gibbs, status = gibbs_averages(basis, frame, own, rank, heat)
            exact = {
                "error": gibbs.excess,
                "energy": gibbs.energy,
                "excess_clean": gibbs.clean if basis.certain else math.nan,
                "log_z": gibbs.log_z - offset / heat if heat else gibbs.log_z,
            }
            landscape = functools.partial(_fixed_landscape, spec, problem, own, heat)
            yield Trials(point, batch, status, landscape, offset, exact, rank < basis.rank)


def _fixed_landscape(
    spec: Spec, problem: FixedProblem, triangles: Array, heat: float, index: int
) -> Landscape:
    basis, frame = problem.basis, problem.frame
    gibbs = solve(frame, triangles[index : index + 1], heat, basis.prior)
    return fixed_landscape(frame, triangles[index], gibbs, heat, basis.prior, spec.sampler)


def _adaptive(
    spec: Spec, problem: AdaptiveProblem, ensemble: str, grid: list[Point], sets: range
) -> Iterator[Trials]:
    units, rule = spec.student.units, spec.target.rule.terms

    def landscape(point: Point, index: int) -> Landscape:
        size = point.examples
        source: Examples | Population
        if ensemble == "quenched":
            source = examples(
                units, size, *draw_set(spec.seed, sets[index], size, rule, spec.target.noise)
            )
        else:
            source = mean_energy(rule, units=units, examples=size)
        return adaptive_landscape(spec, source, *point, problem.fit.network)

    # The closed-form ε is a difference of terms as large as the target's power and the prior's.
    largest = mean_energy(rule, units=units, examples=1).power + spec.prior.weights**2
    for point in grid:
        blurred = ROUNDING * largest * point.examples / point.temperature > _MAX_ROUNDING
        status = np.full(len(sets), Status.ILL_CONDITIONED if blurred else Status.OK)
        yield Trials(point, sets, status, functools.partial(landscape, point))
