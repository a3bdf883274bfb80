"""The distribution of a score over training sets, found apart from any sweep's own sets."""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from simulate.numerics.streams import normals, streams
from simulate.splitting.distribution import Distribution
from simulate.splitting.particles import SCORE, Particles, SetFunction, copies_above, move_above
from theory.networks import Array

SURVIVING = 1 / 4  # the share of the sets at one level that pass the next
_SECONDS = 0.04  # of plain sets
FEWEST_SETS, _MOST_SETS = 512, 8192  # plain ones
_FEWEST_PARTICLES, _PLAIN_PER_PARTICLE = 48, 48
_AT_ONCE = 2**20  # normals
# A tail is light once no one set stands for more than this share of the variance. Moved sets are
# not independent, and are looked at again at every level, so they are held to less.
_LIGHT_IF_PLAIN, _LIGHT_IF_MOVED = 0.06, 0.01
_NEGLIGIBLE = 3e-4  # a share of the mean
_RAREST = 1e-15
_FIRST_NUDGE = 0.1
_LEVELS_FOR_INDEX = 6


class Level(NamedTuple):
    """A score, and the finest move that suits the sets above it."""

    score: float
    finest: float


class Pilot(NamedTuple):
    """What a pilot found.

    Attributes:
        distribution: Of the score. It is None if even some plain sets could not be resolved.
        levels: Those that it climbed, if the tail was not light.
        reached: Whether it went deep enough to hold the whole mean. If not, the mean is infinite,
            or comes from sets that are too rare or too singular to measure.
    """

    distribution: Distribution | None
    levels: list[Level]
    reached: bool


def plain_count(function: SetFunction) -> int:
    """How many plain sets a pilot starts from."""
    return min(max(int(_SECONDS / function.seconds), FEWEST_SETS), _MOST_SETS)


def plain_normals(shape: tuple[int, int], count: int) -> Iterator[Array]:
    """The first `count` of the pilots' plain sets, some at a time, over (set, example, normal).

    They are the same for every seed, so what a pilot says of a point is not a run's luck.
    """
    stream, together = streams([("pilot", *shape)]), max(_AT_ONCE // math.prod(shape), 1)
    for first in range(0, count, together):
        yield normals(stream, min(together, count - first), *shape)[0]


def run_pilot(function: SetFunction, scores: Array | None = None) -> Pilot:
    """Score plain sets. Unless their tail is light, climb it by adaptive multilevel splitting.

    Args:
        scores: Those of at least `plain_count` of the `plain_normals`, if they are known already.
    """
    count = plain_count(function)
    if scores is None:
        plain = plain_normals(function.shape, count)
        scores = np.concatenate([function.evaluate(some)[:, SCORE] for some in plain])
    scores = scores[:count]
    if np.isnan(scores).any():
        return Pilot(None, [], reached=False)

    climb = _Climb(scores)
    reached = climb.largest_share <= _LIGHT_IF_PLAIN or _climb_to_the_mean(function, climb)
    return Pilot(Distribution.of(climb.scores, climb.weights), climb.levels, reached)


class _Climb:
    """A weighted sample of scores, whose top is replaced by a finer sample at each level."""

    def __init__(self, scores: Array) -> None:
        self.scores, self.weights = scores, np.full(len(scores), 1 / len(scores))
        self.levels: list[Level] = []
        self.probabilities: list[float] = []

    @property
    def probability(self) -> float:
        """Of passing the highest level."""
        return self.probabilities[-1] if self.levels else 1.0

    @property
    def largest_share(self) -> float:
        """Of the variance, that any one set above the highest level stands for."""
        scaled = self.scores / (self.scores.max() or 1.0)  # or a square might overflow
        squares = self.weights * (scaled - self.weights @ scaled) ** 2
        above = self.scores > (self.levels[-1].score if self.levels else -math.inf)
        return float(squares[above].max() / (squares.sum() or 1.0))

    def rise(self, level: Level, scores_above: Array) -> None:
        below = self.scores <= level.score
        self.levels.append(level)
        self.probabilities.append(self.weights[~below].sum())
        finer = np.full(len(scores_above), self.probability / len(scores_above))
        self.scores = np.concatenate([self.scores[below], scores_above])
        self.weights = np.concatenate([self.weights[below], finer])

    def rest_is_negligible(self) -> bool:
        """Above a level L, a Pareto tail of index ξ holds probability × L / (1 - ξ) of the mean."""
        first = max(len(self.levels) - _LEVELS_FOR_INDEX, 0)
        low, high = self.levels[first].score, self.levels[-1].score
        if not 0 < low < high:
            return False
        index = math.log(high / low) / math.log(self.probabilities[first] / self.probability)
        return self.probability * high < _NEGLIGIBLE * (1 - index) * (self.weights @ self.scores)


def _climb_to_the_mean(function: SetFunction, climb: _Climb) -> bool:
    """Add levels to a sample of plain sets, and say whether they came to hold the whole mean."""
    size = max(len(climb.scores) // _PLAIN_PER_PARTICLE, _FEWEST_PARTICLES)
    particles = _highest_plain_sets(function, climb.scores, size)
    stream, finest = streams([("climb", *function.shape)]), _FIRST_NUDGE
    while climb.probability > _RAREST:
        level = np.quantile(particles.scores, 1 - SURVIVING)
        if not (particles.scores > level).any():  # the largest scores are all equal
            return True
        particles = copies_above(particles, level, stream, size)
        acceptance = move_above(function, particles, stream, level=level, finest=finest)
        if np.isnan(particles.scores).any():
            return False
        climb.rise(Level(level, finest), particles.scores[0].copy())
        if climb.largest_share <= _LIGHT_IF_MOVED or climb.rest_is_negligible():
            return True
        finest = min(finest * math.exp(4 * (acceptance - 0.6)), _FIRST_NUDGE)
    return False


def _highest_plain_sets(function: SetFunction, scores: Array, count: int) -> Particles:
    """They are drawn again, since all of the plain sets together may not fit in memory."""
    highest = np.argsort(scores, kind="stable")[-count:]
    every = itertools.chain.from_iterable(plain_normals(function.shape, len(scores)))
    wanted = np.isin(np.arange(len(scores)), highest)
    sets = np.array([[each.copy() for each in itertools.compress(every, wanted)]])
    return Particles(sets, function(sets))
