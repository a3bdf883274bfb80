"""Independent, unbiased estimates of the mean of a function of training sets."""

import math
from typing import NamedTuple

import numpy as np

from simulate.rare.particles import (
    MOVES,
    SCORE,
    SetFunction,
    copies_above,
    move_above,
    plain_sets,
)
from simulate.rare.survey import Level
from theory.arrays import Array

_AT_ONCE = 2**20  # normals, so that few calls are made and little memory is held


class Plan(NamedTuple):
    """How one repeat is made.

    Attributes:
        plain: How many plain sets it starts from. With no levels, that is all.
        levels: In increasing order.
        copies: How many sets it follows above each level.
        spread: The standard deviation that a repeat is expected to have, over its mean.
    """

    plain: int
    levels: tuple[Level, ...] = ()
    copies: tuple[int, ...] = ()
    spread: float = math.nan

    @property
    def evaluations(self) -> int:
        """How many sets one repeat solves."""
        return self.plain + MOVES * sum(self.copies)


OUT_OF_REACH = Plan(plain=0)


def estimate_means(function: SetFunction, plan: Plan, streams: Array) -> Array:
    """One repeat for each stream, over (repeat, column). It is NaN if it met an unresolved set."""
    largest = max(plan.plain, *plan.copies, 1) * math.prod(function.shape)
    together = max(_AT_ONCE // largest, 1)
    groups = (streams[first : first + together] for first in range(0, len(streams), together))
    return np.concatenate([_estimate_together(function, plan, group) for group in groups])


def _estimate_together(function: SetFunction, plan: Plan, streams: Array) -> Array:
    """Each stage credits the sets under the next level, weighed by the chance of getting so far."""
    particles = plain_sets(function, streams, plan.plain)
    probability, means = np.ones(len(streams)), np.zeros(particles.values[:, 0].shape)
    for level, copies in zip(plan.levels, plan.copies, strict=True):
        above = particles.scores > level.score
        means += _credit(particles.values, ~above, probability)
        probability = probability * above.mean(axis=1)
        particles = copies_above(particles, level.score, streams, copies)
        move_above(function, particles, streams, level=level.score, finest=level.finest)
    means += _credit(particles.values, np.ones(particles.scores.shape, dtype=bool), probability)
    means[np.isnan(means[:, SCORE])] = math.nan
    return means


def _credit(values: Array, chosen: Array, probability: Array) -> Array:
    counted = chosen & (probability > 0)[:, None]
    return probability[:, None] * np.where(counted[..., None], values, 0.0).mean(axis=1)
