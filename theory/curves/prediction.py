"""What a learning curve returns, and the rules that all curves share."""

import inspect
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from theory.fixed_basis import FixedBasis


class Prediction(NamedTuple):
    """What a learning curve gives at one P and T.

    Attributes:
        eps_g: The generalisation error ε_g, averaged over the thermal noise and the training sets.
        excess: ε_g - ε₀, computed without subtracting.
        eps_t: The training error per example, ε_t = ⟨E⟩/P, averaged likewise.
        reason: Why `eps_g` is inf or NaN. It is empty where there is a number.
    """

    eps_g: float
    excess: float
    eps_t: float
    reason: str = ""


class NoAnswer(ArithmeticError):
    """Raised inside a curve where it has no number to give."""

    value = math.nan


class Diverges(NoAnswer):
    """Raised inside a curve where its ε_g is infinite."""

    value = math.inf


Curve = Callable[[FixedBasis, float, float], Prediction]

_CURVE_USAGE = """

Args:
    basis: The student, with its target, prior and label noise.
    examples: P, the size of a training set. It need not be whole.
    temperature: T, which may be 0.

Returns:
    A `Prediction` of ε_g, its excess over ε₀, and ε_t, or of the reason that there are none.
"""


def curve(formula: Callable[[FixedBasis, float, float], tuple[float, float]]) -> Curve:
    """Turn a formula for (excess, ε_t) into a curve that checks its input and gives reasons.

    The formula's docstring gains the arguments and the result, which are the same for all curves.
    """

    def predict(basis: FixedBasis, examples: float, temperature: float) -> Prediction:
        examples, temperature = checked_point(examples, temperature)
        try:
            if not basis.certain:
                raise NoAnswer(basis.doubt)
            excess, eps_t = formula(basis, examples, temperature)
        except NoAnswer as stop:
            return Prediction(stop.value, stop.value, math.nan, str(stop))
        return Prediction(basis.eps_0 + float(excess), float(excess), float(eps_t))

    predict.__module__, predict.__doc__ = (
        formula.__module__,
        f"{inspect.getdoc(formula)}{_CURVE_USAGE}",
    )
    predict.__name__ = predict.__qualname__ = formula.__name__
    return predict


def checked_point(examples: float, temperature: float) -> tuple[float, float]:
    """One P and one T as Python's floats, since NumPy's small types would overflow or round."""
    if np.ndim(examples) or np.ndim(temperature):
        raise ValueError("examples and temperature must be single numbers: loop over a grid")
    if not 0 < examples < math.inf:
        raise ValueError(f"examples must be finite and positive, not {examples}")
    if not 0 <= temperature < math.inf:
        raise ValueError(f"temperature must be finite and at least 0, not {temperature}")
    return float(examples), float(temperature)


def unexplained(basis: FixedBasis) -> float:
    """The variance of the labels about the best student: 2ε₀ + s²."""
    return 2 * basis.eps_0 + basis.noise**2


def interpolates_exactly(basis: FixedBasis, examples: float, temperature: float) -> bool:
    """Whether training can only end on the target itself."""
    return temperature == 0 and unexplained(basis) == 0 and examples >= basis.rank


def require_enough_examples(basis: FixedBasis, examples: float, temperature: float) -> None:
    """Within one example of P = k an unregularised fit has no mean, even for Gaussian features."""
    if basis.flat and examples <= basis.rank + 1:
        raise Diverges(f"a flat prior needs P > k + 1 = {basis.rank + 1}")
    if temperature == 0 and unexplained(basis) > 0 and abs(examples - basis.rank) <= 1:
        raise Diverges(f"at T = 0 the fit is unbounded within one example of P = k = {basis.rank}")
