"""Whether a mean over sets and its plain error bar hold, given how the sets are distributed.

The runs that look calm are those that missed the outlier, so a run's own sets are a poor witness.
Wherever it is affordable a point is judged by a pilot, whose sets and streams are its own.
"""

import functools
import itertools
import math
from collections.abc import Iterable

import numpy as np
import pandas as pd

from analysis.estimates.statistics import tail
from simulate.ensembles import ENSEMBLES
from simulate.experiment import Point
from simulate.methods import METHODS
from simulate.models.fixed.model import FixedModel, Site
from simulate.models.fixed.rare_sets import (
    has_pilot,
    pilot_at,
    plain_scores,
    plan_at,
    seconds_per_set,
)
from simulate.models.problem import Problem
from simulate.splitting.distribution import Distribution
from simulate.splitting.pilot import FEWEST_SETS, Pilot
from simulate.sweep.workers import at_each_point, stop_flag
from theory.curves.prediction import Diverges, require_enough_examples
from theory.networks import Array

MAX_MISS_RATE = 0.09  # of a 95% interval
_AFFORDABLE = 6e-4  # seconds a set, for a pilot that `splitting` does not need anyway
_MORE_SETS = (100, 1_000, 10_000, 100_000)  # that advice may propose
_MIN_HITS = 10  # expected on one unit, over all the sets


def pilots(problem: Problem, ensemble: str, points: Iterable[Point]) -> dict[Point, Pilot]:
    """The pilots of those points that have one. Any that are new are run now."""
    experiment, model = problem
    if not isinstance(model, FixedModel):
        return {}
    limit = math.inf if "splitting" in experiment.sweep.methods else _AFFORDABLE
    sites = {
        point: Site(ENSEMBLES[ensemble].population(model), point)
        for point in points
        if seconds_per_set(model, point) <= limit
    }
    new = [site for site in sites.values() if site not in model.pilots and has_pilot(model, site)]
    if new:
        _run_pilots(model, new)
    return {point: model.pilots[site] for point, site in sites.items() if site in model.pilots}


def doubt(problem: Problem, sets: pd.DataFrame, *, unreached: bool) -> str:
    """Why the rows of one point give no error bar, and what would help; or nothing.

    Args:
        unreached: Whether the method itself gave up on the mean.
    """
    point = Point(int(sets["P"].iloc[0]), float(sets["T"].iloc[0]))
    unseen = rarely_hit(problem, sets)
    if unseen and not _meet_a_unit(problem, point.examples * FEWEST_SETS):  # nor would a pilot's
        return "too few examples met any unit: widen the units, or raise P"
    pilot = pilots(problem, sets["ensemble"].iloc[0], [point]).get(point)
    if unreached or not (pilot.reached if pilot else _may_be_finite(problem, point)):
        return _without_a_mean(problem, point)

    if unseen:
        holds = False
    elif _has_levels(sets):  # a repeat is then a product of many shares, and so about log-normal
        repeats = _log_normal(round(_spread_of_repeats(problem, point, sets), 2))
        holds = repeats.miss_rate(len(sets)) <= MAX_MISS_RATE
    elif pilot and pilot.distribution:
        holds = pilot.distribution.miss_rate(_sets_solved(sets)) <= MAX_MISS_RATE
    else:
        holds = not tail(sets["rough_excess"].to_numpy()).heavy
    return "" if holds else f"rare sets dominate the mean: {_remedy(problem, sets, pilot)}"


def error_by_pilot(problem: Problem, sets: pd.DataFrame) -> float:
    """The standard error of these rows' mean, rare sets included, or inf where that is unknown."""
    point = Point(int(sets["P"].iloc[0]), float(sets["T"].iloc[0]))
    pilot = pilots(problem, sets["ensemble"].iloc[0], [point]).get(point)
    if not (pilot and pilot.reached and pilot.distribution) or rarely_hit(problem, sets):
        return math.inf
    spread = pilot.distribution.spread
    if _has_levels(sets):
        spread = _spread_of_repeats(problem, point, sets)
    return spread * pilot.distribution.mean / math.sqrt(_sets_solved(sets))


def rarely_hit(problem: Problem, sets: pd.DataFrame) -> bool:
    """Whether the scatter comes from examples so rare that these sets may hold none of them."""
    return not _meet_a_unit(problem, int(sets["P"].iloc[0]) * _sets_solved(sets))


def _run_pilots(model: FixedModel, sites: list[Site]) -> None:
    """The dearest go first, so that the threads end together."""
    sites = sorted(sites, key=lambda site: site.point, reverse=True)
    by_size = [
        list(alike) for _, alike in itertools.groupby(sites, lambda site: site.point.examples)
    ]
    scores: dict[Site, Array] = {}
    for found in at_each_point(functools.partial(plain_scores, model), by_size, doing="pilots"):
        scores |= found
    at_each_point(
        lambda site, stop: pilot_at(model, site, stop, scores[site]), sites, doing="tails"
    )


def _meet_a_unit(problem: Problem, examples: int) -> bool:
    basis = problem.model.basis
    return not basis or basis.hit_rate * examples >= _MIN_HITS


def _sets_solved(sets: pd.DataFrame) -> int:
    """How many plain sets the rows stand on. A repeat with levels counts as one."""
    if METHODS[sets["method"].iloc[0]].one_set_a_row or _has_levels(sets):
        return len(sets)
    return int(sets["sets_solved"].sum())


def _has_levels(sets: pd.DataFrame) -> bool:
    return "levels" in sets and bool((sets["levels"] > 0).any())


def _may_be_finite(problem: Problem, point: Point) -> bool:
    """Without a pilot, trust no mean that would be infinite for Gaussian features."""
    try:
        if problem.model.basis:
            require_enough_examples(problem.model.basis, *point)
    except Diverges:
        return False
    return True


def _spread_of_repeats(problem: Problem, point: Point, sets: pd.DataFrame) -> float:
    """The sd over the mean that trial repeats had, or the rows' own if that is larger."""
    assert isinstance(problem.model, FixedModel)
    site = Site(ENSEMBLES[sets["ensemble"].iloc[0]].population(problem.model), point)
    with stop_flag() as stop:
        plan = plan_at(problem.model, site, stop)
    excess = sets["rough_excess"]
    return np.fmax(plan.spread if plan else math.nan, excess.std() / excess.mean())


@functools.lru_cache
def _log_normal(spread: float) -> Distribution:
    normal = np.linspace(-6, 6, 121)
    values = np.exp(math.sqrt(math.log1p(spread**2)) * normal)
    return Distribution.of(values, np.exp(-(normal**2) / 2))


def _without_a_mean(problem: Problem, point: Point) -> str:
    if problem.experiment.prior.weights == math.inf:
        regularise = "give prior.weights a finite value"
    else:
        regularise = "lower prior.weights" if point.temperature else "raise T above 0"
    return (
        "the mean over sets is infinite, or comes from sets too rare for any method to reach: "
        f"use the median and quantiles; for a mean, raise P or {regularise}"
    )


def _remedy(problem: Problem, sets: pd.DataFrame, pilot: Pilot | None) -> str:
    more = "raise sweep.training_sets"
    if not problem.model.basis or not METHODS[sets["method"].iloc[0]].one_set_a_row:
        return f"{more}, or use the median and quantiles"
    if "splitting" in problem.experiment.sweep.methods:
        return "take it from the row of splitting"
    if pilot and pilot.distribution:
        for count in _MORE_SETS:
            more_seen = count > len(sets) and _meet_a_unit(problem, count * int(sets["P"].iloc[0]))
            if more_seen and pilot.distribution.miss_rate(count) <= MAX_MISS_RATE:
                return f'add "splitting" to sweep.methods, or {more} to {count}'
    return 'add "splitting" to sweep.methods'
