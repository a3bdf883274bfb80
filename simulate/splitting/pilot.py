"""The distribution of a score over training sets, found apart from any sweep's own sets."""

import math
from typing import NamedTuple

import numpy as np

from simulate.numerics.streams import streams
from simulate.splitting.distribution import Distribution
from simulate.splitting.particles import (
    Particles,
    SetFunction,
    copies_above,
    move_above,
    plain_sets,
)
from theory.networks import Array

SURVIVING = 1 / 4  # the share of the sets at one level that pass the next
_SECONDS = 0.04  # of plain sets
FEWEST_SETS, _MOST_SETS = 512, 8192  # plain ones
_FEWEST_PARTICLES, _PLAIN_PER_PARTICLE = 48, 48
_AT_ONCE = 2**20  # normals
_LIGHT = 0.06  # the largest share of the variance that one plain set holds, if the tail is light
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


def run_pilot(function: SetFunction) -> Pilot:
    """Draw plain sets. Unless their tail is light, climb it by adaptive multilevel splitting.

    Its stream is the same for every seed, so what it says of a point is not a run's luck.
    """
    stream = streams([("pilot", *function.shape)])
    count = min(max(int(_SECONDS / function.seconds), FEWEST_SETS), _MOST_SETS)
    size = max(count // _PLAIN_PER_PARTICLE, _FEWEST_PARTICLES)
    scores, particles = _plain_stage(function, stream, count, keep=size + 1)
    if np.isnan(scores).any():
        return Pilot(None, [], reached=False)

    climb = _Climb(scores)
    reached, finest, level = _is_light(scores), _FIRST_NUDGE, particles.scores.min()
    while not reached and climb.probability > _RAREST:
        if not (particles.scores > level).any():  # the largest scores are all equal
            reached = True
            break
        particles = copies_above(particles, level, stream, size)
        acceptance = move_above(function, particles, stream, level=level, finest=finest)
        (scores,) = particles.scores
        if np.isnan(scores).any():
            break
        climb.rise(Level(level, finest), scores.copy())
        finest = min(finest * math.exp(4 * (acceptance - 0.6)), _FIRST_NUDGE)
        level, reached = np.quantile(scores, 1 - SURVIVING), climb.rest_is_negligible()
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


def _plain_stage(
    function: SetFunction, stream: Array, count: int, *, keep: int
) -> tuple[Array, Particles]:
    """The scores of plain sets, and the `keep` highest sets themselves."""
    together = max(_AT_ONCE // math.prod(function.shape), keep)
    scores, highest = [], None
    for first in range(0, count, together):
        some = plain_sets(function, stream, min(together, count - first))
        scores.append(some.scores[0])
        if highest:
            some = Particles(
                *(np.concatenate(pair, axis=1) for pair in zip(highest, some, strict=True))
            )
        top = np.argsort(some.scores[0], kind="stable")[-keep:]
        highest = Particles(some.sets[:, top], some.values[:, top])
    assert highest
    return np.concatenate(scores), highest


def _is_light(scores: Array) -> bool:
    scaled = scores / (scores.max() or 1.0)  # or a square might overflow
    squares = (scaled - scaled.mean()) ** 2
    return bool(squares.max() <= _LIGHT * squares.sum())
