"""Learning curves read backwards: from which P on does something hold?"""

import math
from collections.abc import Callable

from theory.curves.cavity import cavity
from theory.curves.high_temperature import equipartition
from theory.curves.prediction import Curve, NoAnswer
from theory.fixed_basis import FixedBasis

MAX_EXAMPLES = 2**40
Schedule = Callable[[int], float]  # T as a function of P


def examples_needed(
    basis: FixedBasis, eps_g: float, temperature: float, curve: Curve = cavity
) -> float:
    """The least P from which a learning curve stays at or under an error.

    Args:
        basis: The student, with its target, prior and label noise.
        eps_g: The generalisation error to reach.
        temperature: T, which may be 0.
        curve: The theory to ask, such as `theory.replica`.

    Returns:
        P, to a part in 10⁶. It is inf if no P up to 2⁴⁰ will do, as for eps_g < ε₀.

    Raises:
        ArithmeticError: The curve has no answer at some P on the way. The message says why.

    Example:
        >>> from theory import LinearTarget, high_t
        >>> basis = FixedBasis([[-1.0], [1.0]], 1.0, LinearTarget([1.0]))
        >>> examples_needed(basis, basis.eps_0 + 0.003, temperature=0.1, curve=high_t)
        34
    """
    if not 0 <= eps_g < math.inf:
        raise ValueError(f"eps_g must be finite and at least 0, not {eps_g}")
    allowed = eps_g - basis.eps_0
    return _holds_from(basis, lambda _: temperature, curve, lambda _, excess: excess <= allowed)


def high_t_holds_from(
    basis: FixedBasis, temperature: Schedule, tolerance: float, curve: Curve
) -> float:
    """The least P from which `curve`'s excess error stays within `tolerance` of eq. 18's."""

    def close(examples: int, excess: float) -> bool:
        limit = equipartition(basis.rank, examples, temperature(examples))
        return abs(excess - limit) <= tolerance * limit

    return _holds_from(basis, temperature, curve, close)


def _holds_from(
    basis: FixedBasis, temperature: Schedule, curve: Curve, test: Callable[[int, float], bool]
) -> float:
    """Come down from large P, since curves can peak at P = k and cross eq. 18 by accident."""

    def holds(examples: int) -> bool:
        prediction = curve(basis, examples, temperature(examples))
        if math.isnan(prediction.excess):
            raise NoAnswer(f"at P = {examples}: {prediction.reason}")
        return test(examples, prediction.excess)

    shifts = [*range(0, 24, 4), *range(24, 41)]
    rungs = sorted({MAX_EXAMPLES >> shift for shift in shifts} | {basis.rank}, reverse=True)
    failed = next((index for index, examples in enumerate(rungs) if not holds(examples)), None)
    if failed is None:
        return 1
    if failed == 0:
        return math.inf
    low, high = rungs[failed], rungs[failed - 1]
    while high - low > max(1, high // 10**6):
        middle = (low + high) // 2
        low, high = (low, middle) if holds(middle) else (middle, high)
    return high
