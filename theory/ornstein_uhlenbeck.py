"""Linear Langevin dynamics, mode by mode, and where it starts."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import exprel

from theory.arrays import Array


class Relaxed(NamedTuple):
    """What some time does to modes dz = (force - rate z) dt + √(2 heat) dW.

    The mean becomes kept × z + gained × force, and the variance kept² × itself + spread × heat.
    """

    kept: Array
    gained: Array
    spread: Array


def relax(rates: Array, time: float) -> Relaxed:
    """The solution of Ornstein and Uhlenbeck. A rate may be zero."""
    return Relaxed(
        kept=np.exp(-rates * time),
        gained=time * exprel(-rates * time),
        spread=2 * time * exprel(-2 * rates * time),
    )


def first_weights(start: str | ArrayLike, *, units: int, prior: float) -> tuple[Array, float]:
    """The mean and the standard deviation of the weights at time 0."""
    if not isinstance(start, str):
        weights = np.asarray(start, dtype=float)
        if weights.shape == (units,) and np.isfinite(weights).all():
            return weights, 0.0
    elif start == "zero" or (start == "prior" and prior < math.inf):
        return np.zeros(units), prior if start == "prior" else 0.0
    raise ValueError(f'start must be "zero", "prior" if that is not flat, or {units} weights')
