"""Learning curves read backwards: from which P on does something hold?"""

import functools
import math
from collections.abc import Callable, Sequence

import numpy as np

from theory.curves.cavity import cavity
from theory.curves.high_temperature import equipartition
from theory.curves.prediction import Curve, Values
from theory.no_answer import NoAnswer
from theory.students.linear_model import LinearModel

MAX_EXAMPLES = 2**40
Schedule = Callable[[int], float]  # T as a function of P


def examples_needed(
    basis: LinearModel, eps_g: Values, temperature: Values, curve: Curve = cavity
) -> Values:
    """The least P from which a learning curve stays at or under an error.

    Args:
        basis: The student, with its target, prior and label noise.
        eps_g: The generalisation error to reach, or an array of them.
        temperature: T, which may be 0, or an array that broadcasts with `eps_g`.
        curve: The theory to ask, such as `theory.replica`.

    Returns:
        P, to a part in 10⁶. It is inf if no P up to 2⁴⁰ will do, as for eps_g < ε₀.

    Raises:
        ArithmeticError: The curve has no answer at some P on the way. The message says why.

    Example:
        >>> from theory import FixedBasis, LinearTarget, high_t
        >>> basis = FixedBasis([[-1.0], [1.0]], 1.0, LinearTarget([1.0]))
        >>> examples_needed(basis, basis.eps_0 + 0.003, temperature=0.1, curve=high_t)
        34
    """
    if np.ndim(eps_g) or np.ndim(temperature):
        needed = functools.partial(examples_needed, basis, curve=curve)
        return np.vectorize(needed, otypes="d")(eps_g, temperature)
    if not 0 <= eps_g < math.inf:
        raise ValueError(f"eps_g must be finite and at least 0, not {eps_g}")

    def reached(examples: int) -> bool:
        prediction = curve(basis, examples, temperature)
        excess = _known(prediction.excess, examples, prediction.reason or basis.doubt)
        return excess <= eps_g - basis.eps_0

    return _holds_from(basis.rank, reached)


def fresh_examples_needed(
    peak: int, error_at: Callable[[int], Sequence[float]], wanted: float
) -> list[float]:
    """`examples_needed` by a forecast for a table, to a part in 10³.

    Args:
        peak: A P at which the error may be higher than on either side, as at P = k.
        error_at: From P, the error at its lowest, as it is forecast, and at its highest. There is
            an answer for each.
    """

    def reached(which: int, examples: int) -> bool:
        return error_at(examples)[which] <= wanted

    return [_holds_from(peak, functools.partial(reached, which), digits=3) for which in range(3)]


def high_t_holds_from(
    basis: LinearModel, temperature: Schedule, tolerance: float, curve: Curve
) -> float:
    """The least P from which `curve`'s excess error stays within `tolerance` of eq. 18's.

    It is found to a part in 10³, which is as well as the cavity's nodes allow.
    """

    def close(examples: int) -> bool:
        prediction = curve(basis, examples, temperature(examples))
        limit = equipartition(basis.rank, examples, temperature(examples))
        excess = _known(prediction.excess, examples, prediction.reason or basis.doubt)
        return abs(excess - limit) <= tolerance * limit

    return _holds_from(basis.rank, close, digits=3)


def _known(value: float, examples: int, reason: str) -> float:
    if math.isnan(value):
        raise NoAnswer(f"at P = {examples}: {reason}")
    return value


def _holds_from(peak: int, holds: Callable[[int], bool], digits: int = 6) -> float:
    """Come down from large P, since curves can peak at P = k and cross eq. 18 by accident."""
    shifts = [*range(0, 24, 4), *range(24, 41)]
    rungs = sorted({MAX_EXAMPLES >> shift for shift in shifts} | {peak}, reverse=True)
    failed = next((index for index, examples in enumerate(rungs) if not holds(examples)), None)
    if failed is None:
        return 1
    if failed == 0:
        return math.inf
    low, high = rungs[failed], rungs[failed - 1]
    while high - low > max(1, high // 10**digits):
        middle = (low + high) // 2
        low, high = (low, middle) if holds(middle) else (middle, high)
    return high
