"""The replica and cavity theories at every time, which see overfitting as it sets in."""

import functools
import itertools
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize_scalar

from theory.curves.cavity import errors_of, independent_draws, settled_level
from theory.curves.cavity_equations import Response, fluctuation
from theory.curves.occupations import WithoutReplacement
from theory.curves.prediction import Errors, checked_point
from theory.dynamics.curve import InTime, curve_in_time, over_courses
from theory.dynamics.expansion import slowest_rate
from theory.dynamics.ridge_fits import CavityFits, ReplicaFits
from theory.no_answer import NoAnswer
from theory.ornstein_uhlenbeck import Course
from theory.schedule import CONSTANT, Schedule
from theory.students.fixed_basis import FixedBasis
from theory.students.linear_model import nodes_of

_PER_DECADE, _MOST_DECADES = 3, 14  # of the times among which the best is looked for
_WORTHWHILE = 1e-3  # a gain from stopping, as a share of the excess error


@curve_in_time
def replica_in_time(basis: FixedBasis, course: Course) -> Errors:
    """`replica` after Langevin training for some time, on sets of P examples.

    Example:
        >>> from theory import LinearTarget
        >>> basis = FixedBasis([[-1.0], [1.0]], 1.0, LinearTarget([1.0]), prior=10)
        >>> replica_in_time(basis, 20, 0.1, [0, 10, 1000]).eps_g.round(3)
        array([0.5  , 0.236, 0.208])
    """
    return _replica_fits(basis, course.examples, tuple(course.weights)).errors(course)


@curve_in_time
def cavity_in_time(basis: FixedBasis, course: Course) -> Errors:
    """`cavity` after Langevin training for some time, on sets of P examples.

    The weights at time t are a sum of ridge fits m_i at complex ridges, with coefficients c_i. With
    the residuals r_i of their means, two fits to the same set have the covariance

        C_ij = P G_i E[d_i d_j (r_i r_j + s² + ψ'C_ij ψ) ψψ'] G_j

    and ε_g = ε(Σ c_i m_i) + ½ Σ c_i c_j tr(ΣC_ij), plus a thermal term that is a sum of tr(ΣG_i).
    `cavity_fluctuation_in_time` says where to doubt it.
    """
    fits = _cavity(basis, course)
    errors_of(basis, _like_equilibrium(fits, course))  # which objects if rare inputs dominate
    return fits.errors(course)


@curve_in_time
def held_out_in_time(basis: FixedBasis, course: Course) -> Errors:
    """The same for P of a table's N rows, with ε_g measured on the others. It needs P < N."""
    return _cavity(basis, course, held_out=True).errors(course)


@over_courses
def cavity_fluctuation_in_time(basis: FixedBasis, course: Course) -> float:
    """`cavity_fluctuation` for the modes that have been learnt by then. Doubt any φ above 0.02."""
    try:
        return fluctuation(_like_equilibrium(_cavity(basis, course), course))
    except NoAnswer:
        return math.nan


class Stop(NamedTuple):
    """When the error is least, and that ε_g. The time is inf if stopping gains nothing."""

    time: float
    eps_g: float


def best_stopping_time(
    basis: FixedBasis,
    examples: float,
    temperature: float,
    start: str | ArrayLike = "zero",
    schedule: Schedule = CONSTANT,
    *,
    curve: InTime = cavity_in_time,
) -> Stop:
    """The time at which the mean error over sets is least, by theory alone.

    Both numbers are NaN if the error is still falling where the theory has no more answers.

    Args:
        basis: The student, with its target, prior and label noise.
        examples: P.
        temperature: T, which may be 0.
        start: The weights at time 0: "zero", "prior", or k of them.
        schedule: Factors on T in the course of training.
        curve: `cavity_in_time`, or `replica_in_time`, which is quicker and rougher.

    Example:
        >>> import simulate
        >>> stop = best_stopping_time(simulate.fixed_basis("early-stopping"), 16, 0.004)
        >>> round(stop.time, -1), round(stop.eps_g, 4)
        (100.0, 0.0055)
    """
    examples, temperature = checked_point(examples, temperature)
    if not len(rates := basis.eigenvalues[basis.eigenvalues > 0]):
        return Stop(math.nan, math.nan)
    last = schedule.pieces[-1]
    pull = last.temperature * temperature / (examples * basis.prior**2)
    earliest = 0.1 / (rates[0] + pull)
    # A set has slower modes than the population, most of all near P = k.
    latest = last.start + min(10 / (pull + rates[-1] / 1e3), earliest * 10**_MOST_DECADES)
    count = math.ceil(_PER_DECADE * math.log10(latest / earliest))
    changes = [piece.start for piece in schedule.pieces]
    times = np.union1d(np.geomspace(earliest, latest, count), changes)

    def error_at(time: ArrayLike) -> np.ndarray:
        return curve(basis, examples, temperature, time, start, schedule).eps_g

    errors = error_at(times)
    known = errors[: np.append(np.isfinite(errors), False).argmin()]
    if not len(known):
        return Stop(math.nan, math.nan)
    best = int(known.argmin())
    if known[-1] - known[best] <= _WORTHWHILE * abs(known[-1] - basis.floor):
        is_whole = len(known) == len(errors)
        return Stop(math.inf, float(known[-1])) if is_whole else Stop(math.nan, math.nan)
    around = times[max(best - 1, 0)], times[best + 1]
    found = minimize_scalar(error_at, bounds=around, options={"xatol": 1e-3 * around[1]})
    eps_g, time = min((found.fun, found.x), (known[best], times[best]))
    return Stop(float(time), float(eps_g))


def _like_equilibrium(fits: CavityFits, course: Course) -> Response:
    """Stopping holds back the slow modes, as a ridge of P/t more would."""
    response = fits.response(course.examples * slowest_rate(course))
    return response._replace(
        thermal=course.schedule.at(course.time).temperature * course.temperature
    )


@functools.lru_cache(maxsize=8)
def _replica_fits(basis: FixedBasis, examples: float, weights: tuple[float, ...]) -> ReplicaFits:
    return ReplicaFits(basis, examples, np.array(weights))


def _cavity(basis: FixedBasis, course: Course, *, held_out: bool = False) -> CavityFits:
    """On the nodes that equilibrium takes, so that late times end on its very answer."""
    level = settled_level(basis, course.examples, course.temperature)
    return _cavity_fits(basis, course.examples, tuple(course.weights), level, held_out)


@functools.lru_cache(maxsize=4)
def _cavity_fits(
    basis: FixedBasis, examples: float, weights: tuple[float, ...], level: int, held_out: bool
) -> CavityFits:
    nodes = next(itertools.islice(nodes_of(basis), level, None))
    occupation = independent_draws(basis, examples)
    if held_out:
        occupation = WithoutReplacement(examples, basis.population.size)
    return CavityFits(basis, np.array(weights), nodes, occupation)
