"""Solving x = f(x) by iteration, with the acceleration of Anderson (1965)."""

import collections
import math
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from theory.arrays import Array
from theory.no_answer import NoAnswer

TOLERANCE = 1e-7
_MAX_ITERATIONS = 200
_MEMORY = 6  # steps

Found = TypeVar("Found")


def fixed_point(
    update: Callable[[Array], tuple[Array, Found]],
    value: Array,
    tolerance: float = TOLERANCE,
    *,
    is_linear: bool = False,
) -> Found:
    """Iterate from a first value. Acceleration matters near P = k, where the rate nears 1.

    It stops once the accelerated step is small, since a plain one is small there long before.

    Args:
        update: Gives the next value, and what it found on the way, of which the last is returned.
        is_linear: Whether the value may be of any size. If not, it is a logarithm.
    """
    last_image, last_residual, last_size = value, value, -math.inf
    changes: collections.deque[tuple[Array, Array]] = collections.deque(maxlen=_MEMORY)
    for _ in range(_MAX_ITERATIONS):
        try:
            with np.errstate(all="ignore"):
                image, found = update(value)
        except np.linalg.LinAlgError:
            break
        residual = image - value
        size = np.abs(residual).max()
        if not math.isfinite(size):
            break
        scale = max(np.abs(image).max(), 0.0 if is_linear else 1.0)
        if size <= TOLERANCE * scale:
            return found

        if size < last_size:
            changes.append(((image - last_image) / size, (residual - last_residual) / size))
        else:
            changes.clear()
        last_image, last_residual, last_size = image, residual, size
        following = image
        if changes and (is_linear or size < 1):
            following = image - _correction(changes, residual)
        if changes and max(size, np.abs(following - value).max()) <= tolerance * scale:
            return found
        value = following
    raise NoAnswer("the cavity iteration did not converge")


def _correction(changes: Sequence[tuple[Array, Array]], residual: Array) -> Array:
    """Mix the past changes of the image as those of the residual would best cancel this one."""
    of_images, of_residuals = (np.array(each) for each in zip(*changes, strict=True))
    adjoint = of_residuals.conj()
    return np.linalg.lstsq(adjoint @ of_residuals.T, adjoint @ residual)[0] @ of_images
