"""How far a student's units have found the target's, whatever their labels."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from theory.networks import Array, Network, require_same_inputs
from theory.populations.gaussian.overlaps import log_overlap


class OrderParameters(NamedTuple):
    """Numbers for one student, and arrays for many."""

    overlap: Array
    specialisation: Array


def order_parameters(centres: ArrayLike, widths: ArrayLike, target: Network) -> OrderParameters:
    """The overlap and the specialisation of a student's units with a target's, for x ~ N(0, I).

    Take the cosines I_ij / √(I_ii I_jj) between the two sets of units, and match them one to one so
    that their sum is greatest. `overlap` is the mean matched cosine. `specialisation` is that less
    the mean cosine of the matched target units with the student's other units. So it is 0 if the
    student's units are all alike, and NaN if it has only one.

    Args:
        centres: The student's, of shape (k, p), or (..., k, p) for many students.
        widths: Its widths σ: one number, or of shape (k,) or (..., k).
        target: The network that it learns from.

    Example:
        >>> target = Network([1.0, 1.0], [[-1.0], [1.0]], 1.0)
        >>> found = order_parameters([[1.0], [-1.0]], 1.0, target)
        >>> round(float(found.overlap), 3), round(float(found.specialisation), 3)
        (1.0, 0.798)
    """
    from scipy.optimize import linear_sum_assignment  # slow to import, and a fixed basis needs none

    if not isinstance(target, Network):
        raise TypeError(f"the target must be a Network, not a {type(target).__name__}")
    own = np.asarray(centres, dtype=float)
    require_same_inputs(own.shape[-1], target.centres.shape[1])
    cosines = _cosines(own, np.asarray(widths, dtype=float), target)
    found = np.full((2, *cosines.shape[:-2]), math.nan)
    for place in np.ndindex(cosines.shape[:-2]):
        if np.isfinite(table := cosines[place]).all():
            units, matches = linear_sum_assignment(table, maximize=True)
            matched, count = table[units, matches].sum(), len(matches)
            found[0, *place] = matched / count
            if others := count * (len(table) - 1):
                found[1, *place] = matched / count - (table[:, matches].sum() - matched) / others
    return OrderParameters(*found)


def _cosines(centres: Array, widths: Array, target: Network) -> Array:
    """Over (..., student unit, target unit). Logarithms keep far units from underflowing."""
    inputs = centres.shape[-1]
    a, uu = np.atleast_1d(1 / widths**2)[..., None], np.vecdot(centres, centres)[..., None]
    b, vv = 1 / target.widths**2, np.vecdot(target.centres, target.centres)
    distances = np.sum((centres[..., None, :] - target.centres) ** 2, axis=-1)
    norms = log_overlap(a, a, uu, uu, 0.0, inputs) + log_overlap(b, b, vv, vv, 0.0, inputs)
    return np.exp(log_overlap(a, b, uu, vv, distances, inputs) - norms / 2)
