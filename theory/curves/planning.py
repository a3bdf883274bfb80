"""Learning curves read backwards: from which P on does something hold?"""

import functools
import itertools
import math
from collections.abc import Callable, Sequence

import numpy as np

from theory.curves.cavity import cavity
from theory.curves.high_temperature import equipartition
from theory.curves.prediction import Curve, Values
from theory.no_answer import NoAnswer
from theory.students.linear_model import LinearModel
from theory.students.regression import Regression

MAX_EXAMPLES = 2**40
Schedule = Callable[[int], float]  # T as a function of P


def examples_needed(
    basis: Regression, eps_g: Values, temperature: Values, curve: Curve = cavity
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

    return _holds_from(basis.peak, reached)


def fresh_examples_needed(
    peak: int | None, error_at: Callable[[int], Sequence[float]], wanted: float
) -> list[float]:
    """`examples_needed` by a forecast for a table, to a part in 10³.

    Args:
        peak: The student's.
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


def _holds_from(peak: int | None, holds: Callable[[int], bool], digits: int = 6) -> float:
    """The least P from which something holds, to so many digits."""
    low, high = _climbing(holds) if peak is None else _coming_down(peak, holds)
    if high > MAX_EXAMPLES:
        return math.inf
    while high - low > max(1, high // 10**digits):
        middle = (low + high) // 2
        low, high = (low, middle) if holds(middle) else (middle, high)
    return high


def _coming_down(peak: int, holds: Callable[[int], bool]) -> tuple[int, int]:
    """A P that fails, and a larger one from which all hold. Curves can cross eq. 18 by accident."""
    shifts = [*range(0, 24, 4), *range(24, 41)]
    rungs = sorted({MAX_EXAMPLES >> shift for shift in shifts} | {peak}, reverse=True)
    pairs = itertools.pairwise([2 * MAX_EXAMPLES, *rungs])
    return next(((low, high) for high, low in pairs if not holds(low)), (0, 1))


def _climbing(holds: Callable[[int], bool]) -> tuple[int, int]:
    """Likewise for a curve with no peak, whose theory may not reach far."""
    low, high = 0, 1
    while high <= MAX_EXAMPLES and not holds(high):
        low, high = high, high * (2 if high < 2**12 else 16)
    return low, high
