"""What a pilot finds."""

import math
from typing import NamedTuple

import numpy as np

from simulate.rare.distribution import Distribution
from simulate.rare.repeats import Plan
from simulate.rare.survey import LIGHT
from simulate.spec.sweep import Point
from theory.arrays import Array


class Tail(NamedTuple):
    """How one observable's `above_floor` is distributed over sets.

    Attributes:
        reached: Whether the distribution holds the whole mean. If not, the mean is infinite, or
            comes from sets that are too rare or too singular to measure.
        good_for: The most sets that a run may have, and still see no more than the pilot did.
    """

    distribution: Distribution
    reached: bool
    good_for: float


class Quantity(NamedTuple):
    """What a tail is of.

    Attributes:
        time: None in equilibrium.
        under_levels: Whether each set that passes the first level of `splitting` counts with the
            mean of all that do. Only what is left of the tail then rests on a repeat's plain sets.
    """

    observable: str
    time: float | None = None
    under_levels: bool = False


class Pilot(NamedTuple):
    """All that was found at one point of one ensemble. Sets that cost too much give no tails.

    Attributes:
        plan: For `splitting`, if the sweep has that method.
    """

    tails: dict[Quantity, Tail]
    plan: Plan | None = None


Pilots = dict[tuple[str, Point], Pilot]  # of one experiment, by the ensemble's name and the point


def tail_of(values: Array, weights: Array, *, reached: bool, rounding: float) -> Tail:
    """From a weighted sample of sets. Any that could not be resolved is NaN, and is left out.

    Args:
        rounding: A scatter under this is no more than that, so the observable is a constant.
    """
    resolved = np.isfinite(values)
    values = values[resolved]
    weights = weights[resolved] / weights[resolved].sum()
    distribution = Distribution.of(values, weights)
    if distribution.deviation <= rounding:
        return Tail(Distribution(np.array([distribution.mean]), np.ones(1)), True, math.inf)
    shares_of_variance = weights * ((values - distribution.mean) / distribution.deviation) ** 2
    largest = shares_of_variance.argmax()
    good_for = math.inf if shares_of_variance[largest] <= LIGHT else 0.5 / weights[largest]
    return Tail(distribution, reached, good_for)
