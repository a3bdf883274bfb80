"""Linear Langevin dynamics, mode by mode, and where it starts."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import exprel

from theory.arrays import Array
from theory.schedule import Schedule


class Relaxed(NamedTuple):
    """What training does to each mode w, whose energy per example is curvature × w²/2 - force × w.

    Its mean becomes kept × w + gained × force. A mode that is measured from some other origin than
    the prior's mean also moves towards that mean, by the share `pulled` of the way.

    Attributes:
        variance: At the end, including what is left of the variance at the start.
    """

    kept: Array
    gained: Array
    pulled: Array
    variance: Array


class Course(NamedTuple):
    """Langevin training on P examples at T, for some time, under a prior of deviation `prior`.

    Attributes:
        weights: Their mean at time 0.
        deviation: Their standard deviation then.
    """

    examples: float
    temperature: float
    time: float
    prior: float
    weights: Array
    deviation: float
    schedule: Schedule

    def relax(self, curvatures: Array) -> Relaxed:
        """The solution of Ornstein and Uhlenbeck, piece by piece. A curvature may be zero."""
        kept = np.ones_like(curvatures)
        gained = pulled = 0 * kept
        variance = self.deviation**2 * kept
        for piece in self.schedule.until(self.time):
            length = piece.end - piece.start
            temperature_per_example = piece.temperature * self.temperature / self.examples
            pull = temperature_per_example / self.prior**2
            exponent = -(curvatures + pull) * length
            decay = np.exp(exponent)
            gain = length * exprel(exponent)
            kept = decay * kept
            gained = decay * gained + gain
            pulled = decay * pulled + pull * gain
            variance = decay**2 * variance + temperature_per_example * gain * (1 + decay)
        return Relaxed(kept, gained, pulled, variance)


def first_weights(start: str | ArrayLike, *, units: int, prior: float) -> tuple[Array, float]:
    """The mean and the standard deviation of the weights at time 0."""
    if not isinstance(start, str):
        weights = np.asarray(start, dtype=float)
        if weights.shape == (units,) and np.isfinite(weights).all():
            return weights, 0.0
    elif start == "zero" or (start == "prior" and prior < math.inf):
        return np.zeros(units), prior if start == "prior" else 0.0
    raise ValueError(f'start must be "zero", "prior" if that is not flat, or {units} weights')
