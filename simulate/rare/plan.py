"""From a survey to the cheaper way of making repeats that are precise and nearly normal."""

import math

import numpy as np

from simulate.numerics.streams import streams
from simulate.rare.distribution import Distribution
from simulate.rare.particles import MOVES, SCORE, SetFunction
from simulate.rare.repeats import OUT_OF_REACH, Plan, estimate_means
from simulate.rare.survey import SURVIVING, Level, Survey
from theory.arrays import Array

_SPREAD = 0.15  # of a repeat, so that 200 give the mean to about 1%
_FEW_REPEATS, _MISS_RATE = 10, 0.08  # even so few should give an interval that misses no more
_SECONDS = 0.03  # the most that a repeat may cost, unless its levels need more to be passed
_FEWEST_PLAIN, _FEWEST_COPIES = 4, 16
_FIRST_PASSING = 1 / 16  # plain sets are cheap beside moved ones
_UNSPLIT = 1e-3  # the share of the mean that lies above the last level
_TRIAL_REPEATS = 16
_CAUTION = 3  # a survey finds the mean, but can understate the variance of plain sets


def make_plan(function: SetFunction, survey: Survey) -> Plan:
    """OUT_OF_REACH, unless the survey reached the mean."""
    if not survey.reached:
        return OUT_OF_REACH
    distribution = survey.distribution
    affordable = max(int(_SECONDS / function.seconds), 1)
    plain = _plain_sets_needed(distribution, affordable)
    if survey.levels and _CAUTION * plain > _FEWEST_COPIES * MOVES * len(survey.levels):
        split = _with_levels(function, survey, affordable)
        if split and split.evaluations * (split.spread / _SPREAD) ** 2 < _CAUTION * plain:
            return split
    plain = min(plain, affordable)
    return Plan(plain=plain, spread=distribution.spread / math.sqrt(plain))


def _plain_sets_needed(distribution: Distribution, affordable: int) -> int:
    count = max(math.ceil((distribution.spread / _SPREAD) ** 2), _FEWEST_PLAIN)
    while (
        count <= affordable and distribution.coverage(_FEW_REPEATS * count).miss_rate > _MISS_RATE
    ):
        count *= 2
    return count


def _with_levels(function: SetFunction, survey: Survey, affordable: int) -> Plan | None:
    """Share the effort among the stages by Neyman's rule, then see what spread it really gives.

    The rule takes a stage's copies to be independent, which they are not quite.
    """
    distribution = survey.distribution
    levels = _choose_levels(distribution, survey.levels)
    if not levels:
        return None
    variances = _stage_variances(distribution, [level.score for level in levels])
    costs = np.array([1, *[MOVES] * len(levels)])
    fewest = np.array([_FEWEST_COPIES / _FIRST_PASSING, *[_FEWEST_COPIES] * len(levels)])

    def sized(inefficiency: float) -> Plan:
        shares = np.sqrt(variances / costs) / np.sqrt(variances * costs).sum()
        wanted = inefficiency * np.sqrt(variances * costs).sum() ** 2 / _SPREAD**2
        counts = np.maximum(shares * min(wanted, affordable), fewest).astype(int)
        spread = math.sqrt(inefficiency * np.sum(variances / counts))
        return Plan(int(counts[0]), levels, tuple(counts[1:].tolist()), spread)

    trial = sized(1.0)
    own = streams(("trial", *function.shape, number) for number in range(_TRIAL_REPEATS))
    means = estimate_means(function, trial, own)[:, SCORE]
    observed = np.std(means / distribution.mean, ddof=1) / trial.spread
    return sized(float(np.fmax(observed**2, 1.0)))


def _choose_levels(distribution: Distribution, climbed: tuple[Level, ...]) -> tuple[Level, ...]:
    values, survival = distribution.values, distribution.survival
    mean_above = np.cumsum((distribution.weights * values)[::-1])[::-1] / distribution.mean
    scores: list[float] = []
    passing = _FIRST_PASSING
    while passing > survival[-1]:
        place = np.searchsorted(-survival, -passing) - 1
        if values[place] < values[-1] and values[place] not in scores:
            scores.append(float(values[place]))
        if mean_above[place] < _UNSPLIT:
            break
        passing *= SURVIVING
    finest = np.interp(scores, [at.score for at in climbed], [at.finest for at in climbed])
    return tuple(map(Level, scores, finest.tolist()))


def _stage_variances(distribution: Distribution, levels: list[float]) -> Array:
    """What one set of each stage adds to the variance of a repeat, over the squared mean.

    A set counts with its own score, or with the mean above the next level if it passes that.
    """
    values, weights = distribution.values / distribution.mean, distribution.weights
    stages = np.searchsorted(levels, distribution.values)
    variances = []
    for stage in range(len(levels) + 1):
        inside, passing = stages >= stage, stages > stage
        counted = values.copy()
        if passing.any():
            counted[passing] = np.average(values[passing], weights=weights[passing])
        deviations = counted[inside] - np.average(counted[inside], weights=weights[inside])
        variances.append(weights[inside].sum() * (weights[inside] @ deviations**2))
    return np.array(variances)
