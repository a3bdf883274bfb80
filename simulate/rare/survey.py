"""The distribution of a score over training sets, followed deep into its tail."""

import itertools
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple, Self

import numpy as np

from simulate.numerics.streams import normals, streams
from simulate.rare.distribution import Distribution
from simulate.rare.particles import SCORE, Particles, SetFunction, copies_above, move_above
from theory.arrays import Array

SURVIVING = 1 / 4  # the share of the sets at one level that pass the next
_SECONDS = 0.04  # of plain sets
FEWEST_SETS, _MOST_SETS = 512, 8192  # plain ones
_FEWEST_PARTICLES, _PLAIN_PER_PARTICLE = 48, 48
_AT_ONCE = 2**20  # normals
# A tail is light once no one set stands for more than this share of the variance. Moved sets are
# not independent, and are looked at again at every level, so they are held to less.
LIGHT, _LIGHT_IF_MOVED = 0.06, 0.01
GROSS = 0.25  # the share that one of the FEWEST_SETS nearly always has, if the mean is infinite
_CALM_SKEWNESS = 2.0  # with which an interval on 100 sets misses under 7% of the time
_NEGLIGIBLE = 3e-4  # a share of the mean
_RAREST = 1e-15
_FIRST_NUDGE = 0.1
_LEVELS_FOR_INDEX = 6


class Level(NamedTuple):
    """A score, and the finest move that suits the sets above it."""

    score: float
    finest: float


class Survey(NamedTuple):
    """A weighted sample of sets, whose top was replaced by a finer sample at each level.

    Attributes:
        values: Over (set, column), with the score in the column SCORE.
        levels: Those that it climbed, if the tail was not light.
        reached: Whether it went deep enough to hold the whole mean of the score. If not, that is
            infinite, or comes from sets that are too rare or too singular to measure.
    """

    values: Array
    weights: Array
    levels: tuple[Level, ...] = ()
    reached: bool = False

    @classmethod
    def of_plain_sets(cls, values: Array) -> Self:
        """Before any climb."""
        return cls(values, np.full(len(values), 1 / len(values)))

    @property
    def scores(self) -> Array:
        return self.values[:, SCORE]

    @property
    def distribution(self) -> Distribution:
        """Of the score."""
        return Distribution.of(self.scores, self.weights)

    def is_light(self, values: Array, share: float = LIGHT) -> bool:
        """Whether no one set above the highest level makes much of the variance of this column."""
        scaled = values / (np.abs(values).max() or 1.0)  # or a square might overflow
        squares = self.weights * (scaled - self.weights @ scaled) ** 2
        if not self.levels:
            return bool(squares.max() <= share * squares.sum())
        above = self.scores > self.levels[-1].score
        return bool(squares[above].max() <= _LIGHT_IF_MOVED * squares.sum())

    def chance_above(self, level: Level) -> float:
        """That of a score that passes it."""
        return self.weights[self.scores > level.score].sum()

    def refined(self, level: Level, values_above: Array) -> Self:
        """With these sets in place of those above a new level."""
        below = self.scores <= level.score
        finer = np.full(len(values_above), self.chance_above(level) / len(values_above))
        return self._replace(
            values=np.vstack([self.values[below], values_above]),
            weights=np.concatenate([self.weights[below], finer]),
            levels=(*self.levels, level),
        )

    def rest_is_negligible(self) -> bool:
        """Above a level L, a Pareto tail of index ξ holds chance × L / (1 - ξ) of the mean."""
        low, *_ = self.levels[-_LEVELS_FOR_INDEX:]
        high = self.levels[-1]
        if not 0 < low.score < high.score:
            return False
        chance = self.chance_above(high)
        index = math.log(high.score / low.score) / math.log(self.chance_above(low) / chance)
        return chance * high.score < _NEGLIGIBLE * (1 - index) * (self.weights @ self.scores)


def plain_count(function: SetFunction) -> int:
    """How many plain sets a survey starts from."""
    return min(max(int(_SECONDS / function.seconds), FEWEST_SETS), _MOST_SETS)


def is_calm(plain: Array) -> bool:
    """Whether every column of some plain sets is so light that more would change no verdict."""
    values = plain[:, np.isfinite(plain).any(axis=0)]
    with np.errstate(all="ignore"):  # a constant gives NaN, and raises no doubt
        deviations = values - values.mean(axis=0)
        deviations /= np.abs(deviations).max(axis=0)
        scaled = deviations / deviations.std(axis=0)
        is_skewed = np.abs(np.mean(scaled**3, axis=0)) > _CALM_SKEWNESS
        is_heavy = np.max(scaled**2, axis=0) > LIGHT * len(values)
    return bool(np.isfinite(values).all() and not (is_skewed | is_heavy).any())


def in_groups(shape: tuple[int, int], count: int) -> list[range]:
    """The numbers of `count` sets of this shape, as many at a time as are worth holding."""
    together = max(_AT_ONCE // math.prod(shape), 1)
    return [range(count)[first : first + together] for first in range(0, count, together)]


def plain_normals(shape: tuple[int, int], count: int) -> Iterator[Array]:
    """The first `count` plain sets, some at a time, over (set, example, normal).

    They are the same for every seed, so what a survey says of a point does not vary between runs.
    """
    stream = streams([("pilot", *shape)])
    return (normals(stream, len(group), *shape)[0] for group in in_groups(shape, count))


def survey(function: SetFunction, plain: Array, observe: Callable[[Array], Array]) -> Survey:
    """Unless the tail of the plain sets is light, climb it by adaptive multilevel splitting.

    Args:
        function: What gives the score as sets are moved.
        plain: What `observe` gives for the first of the `plain_normals`.
        observe: Like `function.evaluate`, with the same score, but with any further columns.
    """
    found = Survey.of_plain_sets(plain)
    if not np.isfinite(found.scores).all():
        return found
    if found.is_light(found.scores):
        return found._replace(reached=True)

    size = max(len(plain) // _PLAIN_PER_PARTICLE, _FEWEST_PARTICLES)
    particles = _highest_plain_sets(function, found.scores, size)
    stream = streams([("climb", *function.shape)])
    finest = _FIRST_NUDGE
    while not found.levels or found.chance_above(found.levels[-1]) > _RAREST:
        level = np.quantile(particles.scores, 1 - SURVIVING)
        if not (particles.scores > level).any():  # the largest scores are all equal
            return found._replace(reached=True)
        particles = copies_above(particles, level, stream, size)
        acceptance = move_above(function, particles, stream, level=level, finest=finest)
        if not np.isfinite(particles.scores).all():
            break
        found = found.refined(Level(level, finest), observe(particles.sets[0]))
        if found.is_light(found.scores) or found.rest_is_negligible():
            return found._replace(reached=True)
        finest = min(finest * math.exp(4 * (acceptance - 0.6)), _FIRST_NUDGE)
    return found


def _highest_plain_sets(function: SetFunction, scores: Array, count: int) -> Particles:
    """They are drawn again, since all of the plain sets together may not fit in memory."""
    highest = np.argsort(scores, kind="stable")[-count:]
    every = itertools.chain.from_iterable(plain_normals(function.shape, len(scores)))
    wanted = np.isin(np.arange(len(scores)), highest)
    sets = np.array([[each.copy() for each in itertools.compress(every, wanted)]])
    return Particles(sets, function(sets))
