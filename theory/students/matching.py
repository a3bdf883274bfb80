"""How far a student's units have found the target's, whatever their labels."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from theory.arrays import Array, require_same_inputs
from theory.networks import Network
from theory.populations.gaussian import overlaps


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
    if not isinstance(target, Network):
        raise TypeError(f"the target must be a Network, not a {type(target).__name__}")
    own = np.asarray(centres, dtype=float)
    require_same_inputs(own.shape[-1], target.inputs)
    terms = target.terms
    return matched(overlaps.cosines(own, np.asarray(widths, float), terms.centres, terms.widths))


def matched(cosines: Array) -> OrderParameters:
    """`order_parameters`, from cosines over (..., student unit, target unit)."""
    from scipy.optimize import linear_sum_assignment  # slow to import, and a fixed basis needs none

    *many, units, targets = cosines.shape
    tables = cosines.reshape(-1, units, targets)
    is_matched = np.zeros(tables.shape, dtype=bool)
    for table, pairs in zip(np.nan_to_num(tables), is_matched, strict=True):
        pairs[linear_sum_assignment(table, maximize=True)] = True
    is_rival = is_matched.any(axis=1, keepdims=True) & ~is_matched

    with np.errstate(invalid="ignore"):  # one unit has no rivals
        overlap, of_rivals = (
            np.sum(tables * chosen, axis=(1, 2)) / chosen.sum(axis=(1, 2))
            for chosen in (is_matched, is_rival)
        )
    return OrderParameters(*np.reshape([overlap, overlap - of_rivals], (2, *many)))
