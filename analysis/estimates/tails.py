"""Whether a mean over sets and its plain error bar hold, given how the sets are distributed.

Each observable is judged by its own tail: by a pilot wherever one is affordable, since the runs
that look calm are those that missed the outlier, and otherwise by the run's own sets.
"""

import functools
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from analysis.estimates.points import Points, Site
from analysis.statistics import Mean, average, standard_error
from simulate.common.status import Status
from simulate.observables import EPS_G, Observable
from simulate.rare.distribution import Coverage, Distribution
from simulate.rare.survey import FEWEST_SETS
from simulate.rare.tails import Pilot, Quantity
from theory.arrays import Array

MAX_MISS_RATE = 0.09  # of a 95% interval
_NEGLIGIBLE = 0.5  # of the chains' own error: what a heavy tail may add to it unseen
_MIN_HITS = 10  # expected on one unit, over all the sets
_CONTRADICTS = 3.0  # the ratio of a run's scatter to its pilot's, from which the pilot is not all
_UNDERSTATED = 3.0  # how far a heavy-tailed sample may understate its own error
_MAX_VARIANCE_SHARE, _SETS_FOR_SHARE = 0.8, 25  # of any one set, among at least so many
_SETS_FOR_INDEX = 30  # versions of arviz-stats differ below this
_DISTINCT_LARGEST = 6  # or there is no tail to fit
_ROUNDING = 1e-9  # as a share of ε_g
_MORE_SETS = (100, 1_000, 10_000, 100_000)  # that advice may propose
_COLD = 0.9  # T/s², under which a fit to the noise is favoured more than chance would have it
_QUANTILES = "use the median and quantiles"
_NO_HITS = "too few examples met any unit: widen the units, or raise P"
_RARE_DRAWS = "rare draws dominate the mean: take it draw by draw"


class _Sample(NamedTuple):
    """One observable on the rows of one draw at one point.

    Attributes:
        plain_sets: How many the rows stand on, which for repeats of `splitting` is many each.
        has_levels: Whether they are repeats that also climb levels.
        gave_up: Whether the method itself gave up on the mean.
        spread: Their sd over their mean, for an error that no row has under its floor, or else 0.
            A sampler's noise can put it there, and then says nothing of a tail.
        scatter: The standard deviation of the rows, or 0 if it is no more than rounding.
        largest_share: That of any one row in their variance.
    """

    observable: Observable
    site: Site
    rows: int
    plain_sets: int
    has_levels: bool
    gave_up: bool
    spread: float
    scatter: float
    largest_share: float


class _Doubt(NamedTuple):
    """That a sample's error bar would have to be `error`, or inf if that is not known."""

    sample: _Sample
    error: float
    advice: Callable[[_Sample], str]


def doubts(points: Points, observable: Observable, mean: Mean, judged: Array) -> dict[int, str]:
    """The advice at each of the `judged` points where the observable's error bar does not hold.

    A draw's heavy tail is forgiven where it is lost in the scatter of the draws or the chains.
    """
    gave_up = (points.status == Status.HEAVY_TAIL).any(axis=(1, 2)) & (observable is EPS_G)
    judged = judged & (np.isfinite(mean.value) | gave_up)
    draws = points.present.any(axis=2).sum(axis=1)
    allowed = np.nan_to_num(np.where(draws > 1, draws * mean.error, _NEGLIGIBLE * mean.noise))
    found = {}
    for place, samples in _samples(points, observable, judged & points.drawn):
        unseen = [doubt for sample in samples if (doubt := _doubt(sample))]
        if observable.rare_draws and len(samples) > 1 and not samples[0].site.realizable:
            unseen.append(_Doubt(samples[0], math.inf, lambda _: _RARE_DRAWS))
        if sum(doubt.error for doubt in unseen) > allowed[place]:
            worst = max(unseen, key=lambda doubt: doubt.error)
            found[place] = worst.advice(worst.sample)
    return found


def pareto_index(values: Array) -> float:
    """k̂ of the upper tail, whose moments exist up to 1/k̂. Too few or tied values have none."""
    if len(values) < _SETS_FOR_INDEX or not (mean := values.mean()) > 0:
        return math.nan
    distinct = np.unique(values)
    if len(distinct) <= len(values) // 2 or not np.diff(np.sort(values)[-_DISTINCT_LARGEST:]).all():
        return math.nan
    from arviz_stats.base import array_stats  # slow to import, and theory has no use for it

    with np.errstate(all="ignore"):
        return float(array_stats.pareto_khat(values[None] / mean, r_eff=1.0, tail="right"))


def _samples(
    points: Points, observable: Observable, wanted: Array
) -> Iterator[tuple[int, list[_Sample]]]:
    """Those of each wanted point's draws, after its place."""
    values = points.series[observable].above_floor
    present = points.present
    with np.errstate(all="ignore"):
        rows = present.sum(axis=2)
        means = average(values, present)
        scatter = standard_error(values, present) * np.sqrt(rows)
        furthest = np.max(np.abs(values - means[..., None]), axis=2, where=present, initial=0)
        largest_share = (furthest / scatter) ** 2 / rows
        spread = scatter / means
    rounding = _ROUNDING * np.abs(np.fmin.reduce(points.series[EPS_G].above_floor, axis=2))
    rounding = np.fmax(rounding, _ROUNDING * np.fmin.reduce(np.abs(values), axis=2))
    is_positive = (means > 0) & (np.fmin.reduce(values, axis=2) >= -rounding)
    facts: list[Any] = [
        rows,
        np.sum(np.nan_to_num(points["sets_solved"], nan=1), axis=2, where=present).astype(int),
        (points["levels"] > 0).any(axis=2),
        (points.status == Status.HEAVY_TAIL).any(axis=2),
        np.where(observable.is_error & is_positive, spread, 0.0),
        np.where(scatter <= rounding, 0.0, scatter),
        largest_share,
    ]
    for place in np.flatnonzero(wanted).tolist():
        draws = zip(points.sites[place], *(each[place].tolist() for each in facts), strict=True)
        samples = [_Sample(observable, *draw) for draw in draws]
        yield place, [_with_its_plan(sample) for sample in samples if sample.rows]


def _with_its_plan(sample: _Sample) -> _Sample:
    """Of the sets that a repeat with levels solves, only those that it starts from are plain."""
    if sample.has_levels and (plan := sample.site.pilot.plan):
        return sample._replace(plain_sets=sample.rows * plan.plain)
    return sample


def _doubt(sample: _Sample) -> _Doubt | None:
    site = sample.site
    tail = site.pilot.tails.get(Quantity(sample.observable.name, site.time, sample.has_levels))
    rarely_hit = not _meets_a_unit(site, sample.plain_sets)
    if rarely_hit and not _meets_a_unit(site, FEWEST_SETS):  # nor would a pilot's sets
        return _Doubt(sample, math.inf, lambda _: _NO_HITS)
    is_reached = tail.reached if tail else site.may_be_finite
    if sample.observable.unbounded and (sample.gave_up or not is_reached):
        return _Doubt(sample, math.inf, _without_a_mean)
    if rarely_hit:
        return _Doubt(sample, math.inf, _remedy)
    if sample.rows < 2:
        return None
    if sample.rows < _fewest_sets(sample):
        return _Doubt(sample, math.inf, _for_spare_units)

    if tail:
        coverage = _coverage(tail.distribution, sample.plain_sets)
        if coverage.miss_rate > MAX_MISS_RATE:
            return _Doubt(sample, coverage.error, _remedy)
        saw_all = sample.plain_sets <= tail.good_for and not sample.has_levels
        if saw_all and sample.scatter <= _CONTRADICTS * tail.distribution.deviation:
            return None
    if _looks_light(sample):
        return None
    return _Doubt(sample, _UNDERSTATED * sample.scatter / math.sqrt(sample.rows), _remedy)


def _fewest_sets(sample: _Sample) -> int:
    """On rare sets a spare unit finds noise to fit, and there is no pilot to show those sets."""
    site = sample.site
    target = site.experiment.target
    if not (target and target.noise and site.realizable):
        return 0
    if site.time is not None or (site.experiment.spare_units or 0) <= 0:
        return 0
    warm, cold = sample.observable.sets_with_spare_units
    return cold if site.point.temperature < _COLD * target.noise**2 else warm


def _looks_light(sample: _Sample) -> bool:
    """By the rows alone: none dominates, and an error as spread as this would do if log-normal."""
    if not sample.scatter > 0:
        return True
    if sample.rows >= _SETS_FOR_SHARE and sample.largest_share > _MAX_VARIANCE_SHARE:
        return False
    if not (spread := sample.spread):
        return True
    if sample.has_levels:
        spread = max(spread, _planned_spread(sample.site.pilot, sample.observable))
    coverage = _coverage(Distribution.log_normal(round(spread, 2)), sample.rows)
    return coverage.miss_rate <= MAX_MISS_RATE


def _planned_spread(pilot: Pilot, observable: Observable) -> float:
    """That of a repeat. Its levels are planned for ε_g, so a longer tail is left more spread."""
    own, planned_for = (pilot.tails.get(Quantity(each.name)) for each in (observable, EPS_G))
    if not (pilot.plan and own and planned_for):
        return 0.0
    return pilot.plan.spread * max(own.distribution.spread / planned_for.distribution.spread, 1)


@functools.lru_cache(maxsize=2**14)
def _coverage(distribution: Distribution, count: int) -> Coverage:
    return distribution.coverage(count)


def _meets_a_unit(site: Site, sets: int) -> bool:
    """If not, the scatter comes from examples so rare that these sets may hold none of them."""
    return site.examples == math.inf or site.hit_rate * site.examples * sets >= _MIN_HITS


def _without_a_mean(sample: _Sample) -> str:
    site = sample.site
    regularise = "lower prior.weights" if site.point.temperature else "raise T above 0"
    if site.experiment.prior.weights == math.inf:
        regularise = "give prior.weights a finite value"
    return (
        "the mean over sets is infinite, or comes from sets too rare for any method to reach: "
        f"{_QUANTILES}; for a mean, raise P or {regularise}"
    )


def _for_spare_units(sample: _Sample) -> str:
    return (
        "on rare sets a spare unit fits the noise: "
        f"raise sweep.training_sets to {_fewest_sets(sample)}"
    )


def _remedy(sample: _Sample) -> str:
    site = sample.site
    more = "raise sweep.training_sets"
    tail = site.pilot.tails.get(Quantity(EPS_G.name, site.time))
    if tail and site.method.one_set_a_row and sample.observable is EPS_G:
        for count in _MORE_SETS:
            more_seen = count > sample.plain_sets and _meets_a_unit(site, count)
            if more_seen and _coverage(tail.distribution, count).miss_rate <= MAX_MISS_RATE:
                more += f" to {count}"
                break
    remedy = f"{more}, or {_QUANTILES}"
    if site.can_be_split:
        remedy = f'add "splitting" to sweep.methods, or {more}'
        if "splitting" in site.experiment.sweep.methods:
            remedy = "take it from the row of splitting"
    return f"rare sets dominate the mean: {remedy}"
