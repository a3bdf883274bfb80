"""A point's status: the worst of its sets' own, and what only all of them together can show."""

import functools
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc, ndtr, stdtrit

from analysis.estimates.points import Points, Site
from analysis.statistics import Mean, average, error_of_average, freedom_of, standard_error
from simulate.common.status import Status
from simulate.methods.dynamics.sgd import NEAR_THE_LIMIT
from simulate.observables import EPS_G, EXCESS, Observable
from simulate.tasks.ensembles import ENSEMBLES
from theory.arrays import Array
from theory.curves.node_error import MOST_NODE_ERROR

_MAX_Z = 6.0
_CLEAR_BIAS = 4.0  # standard errors
_SLIGHT_BIAS = 0.003  # of ε_g, under which a bias only widens the error bar
_MAX_SCATTER, _BY_CHANCE = 4.0, 1e-6  # of repeats, over the variance that each claims
_ROUNDING = 1e-9  # as a share of an error
_SLOWER = "keep dynamics.rate, times any factor of a schedule, well under that"
_UNSTABLE = (
    "nothing is random at T = 0, and yet repeats differ, since rounding decides how an unstable "
    "symmetry breaks: start the units or their weights apart, or raise T"
)


class Estimate(NamedTuple):
    """An observable's mean at each point, and that of the bias that steps give it."""

    mean: Mean
    bias: Mean


Estimates = dict[Observable, Estimate]


class Failure(NamedTuple):
    """The points that fail a check, their status, and what would help at one of them."""

    where: Array
    status: Status
    advice: Callable[[Site], str]


def unstable_rate(points: Points, _: Estimates) -> Iterator[Failure]:
    """Beyond the largest stable rate of SGD the mean diverges, though most paths may be calm."""
    yield from _near_the_limit(points, 1.0, Status.DIVERGED, "the mean error diverges")


def nearly_unstable_rate(points: Points, _: Estimates) -> Iterator[Failure]:
    """Just under it, the mean is finite but comes from paths that are too rare to meet."""
    cause = "rare paths dominate the mean, which diverges"
    yield from _near_the_limit(points, NEAR_THE_LIMIT, Status.HEAVY_TAIL, cause)


def flagged_sets(points: Points, _: Estimates) -> Iterator[Failure]:
    """One flagged set flags its point."""
    worst = points.status.max(axis=(1, 2))
    for status in Status.IMPROPER, Status.ILL_CONDITIONED, Status.DIVERGED, Status.UNMIXED:
        yield Failure(worst == status, status, _methods_advice(status))


def under_the_resolution(points: Points, estimates: Estimates) -> Iterator[Failure]:
    """Steps cannot follow an error down for ever."""
    least = np.array([max(site.resolution for site in sites) for sites in points.sites])
    has_stepped = points.of_each(lambda site: bool(site.time)) & (least > 0)
    too_small = has_stepped & (estimates[EPS_G].mean.value < least)
    yield Failure(too_small, Status.ILL_CONDITIONED, _methods_advice(Status.ILL_CONDITIONED))


def too_few_nodes(points: Points, estimates: Estimates) -> Iterator[Failure]:
    """Nodes misplace the best student a little, which matters once training comes as near to it."""
    for observable in EXCESS, EPS_G:  # the first is not known where ε₀ is not
        value = estimates[observable].mean.value
        where = (value > 0) & (points.node_error(observable) > MOST_NODE_ERROR * value)
        yield Failure(where, Status.ILL_CONDITIONED, _more_nodes)


def repeats_disagree(points: Points, _: Estimates) -> Iterator[Failure]:
    """Without training sets, rows should differ by no more than their own errors."""
    errors = points.series[EPS_G]
    counts = points.present.sum(axis=2)
    scatter = standard_error(errors.above_floor, points.present)
    claimed = error_of_average(errors.own_errors, points.present)
    are_repeats = ~points.drawn[:, None]
    differ = are_repeats & (scatter > _ROUNDING * np.abs(average(errors.values, points.present)))
    yield Failure((differ & (claimed == 0)).any(axis=1), Status.UNMIXED, lambda _: _UNSTABLE)

    with np.errstate(all="ignore"):
        ratio = (scatter / claimed) ** 2
    chance = fdtrc(counts - 1, np.minimum(_own_freedom(points)[:, None], 1e6), ratio)
    where = (differ & (ratio > _MAX_SCATTER) & (chance < _BY_CHANCE)).any(axis=1)
    yield Failure(where, Status.UNMIXED, _methods_advice(Status.UNMIXED, "repeats disagree: "))


def biased_steps(points: Points, estimates: Estimates) -> Iterator[Failure]:
    """A bias that is clear, not slight, and larger than the error bar."""
    slight = _SLIGHT_BIAS * estimates[EPS_G].mean.value
    for observable, (mean, bias) in estimates.items():
        if observable.is_error:
            by_scatter = _in_errors(_CLEAR_BIAS, freedom_of(points.present)) * bias.error
            # Even a path on other noise would differ by only √2 of the rows' own errors.
            by_own_errors = _in_errors(_CLEAR_BIAS, _own_freedom(points)) * 2**0.5 * mean.noise
            allowed = np.fmax.reduce([np.fmin(by_scatter, by_own_errors), slight, mean.error])
            yield Failure(np.abs(bias.value) > allowed, Status.UNMIXED, _shorter_steps)


def disagrees_with_exact(points: Points, _: Estimates) -> Iterator[Failure]:
    """On the same sets, a sampler can be checked far more finely than its error bar."""
    where = np.abs(z_exact(points)) > _in_errors(_MAX_Z, _own_freedom(points))
    advice = _methods_advice(Status.UNMIXED, "the sampler disagrees with exact: ")
    yield Failure(where, Status.UNMIXED, advice)


# A point gets the status of the first that it fails. The tails of what passes are judged after.
CHECKS = (
    unstable_rate,
    flagged_sets,
    under_the_resolution,
    too_few_nodes,
    repeats_disagree,
    biased_steps,
    disagrees_with_exact,
    nearly_unstable_rate,
)


def judge(points: Points, estimates: Estimates) -> tuple[Array, list[str]]:
    """Each point's `Status` by the CHECKS, and its advice."""
    status = np.full(len(points.keys), Status.OK)
    advice = [""] * len(status)
    for check in CHECKS:
        for failure in check(points, estimates):
            for place in np.flatnonzero(failure.where & (status == Status.OK)):
                status[place] = failure.status
                advice[place] = failure.advice(points.sites[place][0])
    return status, advice


@np.errstate(all="ignore")
def z_exact(points: Points) -> Array:
    """ε_g less exact's, in the errors of the chains or paths and of their steps.

    The chains of all draws share their random numbers, so their z would not add up. The largest
    is given.
    """
    errors = points.series[EPS_G]
    noise = error_of_average(errors.own_errors, points.present)
    noise = np.where(np.isnan(noise), standard_error(points["from_exact"], points.present), noise)
    bias = np.nan_to_num(average(errors.step_biases, points.present))
    rounding = _ROUNDING * average(errors.above_floor, points.present)
    z = average(points["from_exact"], points.present) / np.hypot.reduce([noise, bias, rounding])
    z[np.isinf(z)] = math.nan
    return z[np.arange(len(z)), np.nan_to_num(np.abs(z), nan=-1).argmax(axis=1)]


def _near_the_limit(points: Points, share: float, status: Status, cause: str) -> Iterator[Failure]:
    limits = np.fmin.reduce(points["rate_limit"], axis=(1, 2))
    where = (points["highest_rate"] >= share * points["rate_limit"]).any(axis=(1, 2))
    has_sets = np.array([ENSEMBLES[name].draws_sets for name in points.keys["ensemble"]])
    for limit, of_sets in set(zip(limits[where], has_sets[where], strict=True)):
        which = " on the least stable set" if of_sets else ""
        advice = f"{cause} from a rate of {limit:.3g}{which}: {_SLOWER}"
        yield Failure(where & (limits == limit), status, functools.partial(_always, advice))


def _always(advice: str, _: Site) -> str:
    return advice


def _own_freedom(points: Points) -> Array:
    """The degrees of freedom in the own errors of one draw's rows together."""
    of_a_row = points.of_each(lambda site: site.method.own_freedom(site.experiment))
    return of_a_row * points.present.sum(axis=2).max(axis=1)


def _in_errors(z: float, freedom: Array) -> Array:
    """How many estimated errors chance goes as seldom as it goes z true ones."""
    return -stdtrit(freedom, ndtr(-z))


def _methods_advice(status: Status, cause: str = "") -> Callable[[Site], str]:
    return lambda site: cause + site.method.advice(status, site.experiment)


def _more_nodes(site: Site) -> str:
    count = site.experiment.scenario.nodes
    return f"{count:,} nodes cannot resolve this excess: raise inputs.nodes"


def _shorter_steps(site: Site) -> str:
    return f"the step's bias exceeds the error: {site.method.shorter_steps}"
