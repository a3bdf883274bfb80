"""Training sets as particles: drawing them, copying those above a level, and moving the copies."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from simulate.numerics.streams import normals
from theory.arrays import Array

SCORE = 0  # the column that levels are set on. It is never negative
MOVES = 12  # for each copy at each level
COARSEST = 0.7  # of the local moves


class SetFunction(NamedTuple):
    """What is measured on a training set.

    Attributes:
        evaluate: From normals over (set, example, normal) to values over (set, column). A set that
            cannot be resolved has the score NaN.
        shape: Of one set's normals.
        seconds: Roughly what one set costs. It is a formula and not a timing, so results repeat.
    """

    evaluate: Callable[[Array], Array]
    shape: tuple[int, int]
    seconds: float

    def __call__(self, sets: Array) -> Array:
        """Values over (group, particle, column), for sets over (group, particle, ...)."""
        return self.evaluate(sets.reshape(-1, *self.shape)).reshape(*sets.shape[:2], -1)


class Particles(NamedTuple):
    """Independent groups of sets. Each group draws from its own stream alone."""

    sets: Array  # over (group, particle, example, normal)
    values: Array  # over (group, particle, column)

    @property
    def scores(self) -> Array:
        """Over (group, particle)."""
        return self.values[..., SCORE]


def plain_sets(function: SetFunction, streams: Array, count: int) -> Particles:
    """`count` independent sets for each stream."""
    sets = normals(streams, count, *function.shape)
    return Particles(sets, function(sets))


def copies_above(particles: Particles, level: float, streams: Array, count: int) -> Particles:
    """`count` copies in each group, shared evenly among its sets above the level.

    A random offset makes every such set's expected share the same. A group with none is given
    copies of its first set, which its caller must weigh by zero.
    """
    above = particles.scores > level
    survivors_first = np.argsort(~above, axis=1, kind="stable")
    survivors = above.sum(axis=1, keepdims=True)
    offset = (ndtr(normals(streams, 1)) * survivors).astype(int) % np.maximum(survivors, 1)
    places = (np.arange(count) * survivors + offset) // count
    groups = np.arange(len(above))[:, None]
    chosen = groups, survivors_first[groups, places]
    return Particles(particles.sets[chosen], particles.values[chosen])


def move_above(
    function: SetFunction, particles: Particles, streams: Array, *, level: float, finest: float
) -> float:
    """Move the sets in place, keeping their law, which is a plain set's given score > level.

    A proposal x' = √(1 - r²) x + r ξ keeps a standard normal, so it is accepted just when it stays
    above the level. Moves alternate between replacing some examples (r = 1), and nudging all of
    them by an r from `finest` up. With the first kind alone a set would stick in the deep tail.
    A proposal that cannot be resolved is kept for good, so that the caller sees its NaN.

    Returns the share of the finest nudges that were accepted.
    """
    examples, rounds = function.shape[0], MOVES // 2
    counts = np.ceil(examples * np.geomspace(1 / 2, 1 / 32, rounds)).astype(int)
    nudges = np.geomspace(COARSEST, finest, rounds)

    def attempt(which: Array | slice, reach: float) -> float:
        proposed = particles.sets.copy()
        old = proposed[:, :, which]
        fresh = normals(streams, *old.shape[1:])
        proposed[:, :, which] = math.sqrt(1 - reach**2) * old + reach * fresh
        values = function(proposed)
        accepted = ~(values[..., SCORE] <= level) & ~np.isnan(particles.scores)
        particles.sets[accepted], particles.values[accepted] = proposed[accepted], values[accepted]
        return float(accepted.mean())

    for count, end, nudge in zip(counts, np.cumsum(counts), nudges, strict=True):
        attempt(np.arange(end - count, end) % examples, 1.0)
        acceptance = attempt(slice(None), nudge)
    return acceptance
