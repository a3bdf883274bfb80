"""What a learning curve returns, and the rules that all curves share."""

import functools
import inspect
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from theory.no_answer import NoAnswer
from theory.students.linear_model import LinearModel
from theory.students.regression import Regression

NO_QUADRATURE = "the quadrature over inputs did not converge"
_WITHOUT_PRIOR = ("high_t", "asymptotic")

Values = Any  # a number, or an array of them


class Prediction(NamedTuple):
    """What a learning curve gives: numbers for one P and T, and arrays for arrays of them.

    Attributes:
        eps_g: The generalisation error ε_g, averaged over the thermal noise and the training sets.
        excess: ε_g - ε₀, computed without subtracting.
        eps_t: The training error per example, ε_t = ⟨E⟩/P, averaged likewise.
        reason: Why `eps_g` is inf or NaN. It is empty where there is a number.
        eps_bayes: The error of the mean predictor, which is ε_g without its thermal term.
    """

    eps_g: Values
    excess: Values
    eps_t: Values
    reason: Any
    eps_bayes: Values

    def __repr__(self) -> str:
        shown = [
            f"{name}={np.array2string(np.asarray(getattr(self, name)), precision=6, threshold=8)}"
            for name in ("eps_g", "excess", "eps_t", "eps_bayes")
        ]
        reasons = [str(reason) for reason in np.unique(self.reason) if reason]
        return f"Prediction({', '.join(shown + [f'reason={each!r}' for each in reasons])})"


class Errors(NamedTuple):
    """What a curve's formula gives at one point."""

    excess: float  # ε_g - ε₀
    excess_bayes: float  # the same for the mean predictor
    eps_t: float


PERFECT = Errors(excess=0.0, excess_bayes=0.0, eps_t=0.0)


Curve = Callable[[Any, Values, Values], Prediction]

_CURVE_USAGE = """

Args:
    basis: The student, with its target, prior and label noise.
    examples: P, the size of a training set, or an array of them. It need not be whole.
    temperature: T, which may be 0, or an array that broadcasts with `examples`.

Returns:
    A `Prediction` of ε_g, its excess over ε₀, ε_t and the mean predictor's error, or of the reason
    that there are none.
"""


def curve(formula: Callable[[Any, float, float], Errors]) -> Curve:
    """Turn a formula for one point into a curve that takes arrays, checks them and gives reasons.

    The formula's docstring gains the arguments and the result, which are the same for all curves.
    """

    keeps_prior = formula.__name__ not in _WITHOUT_PRIOR

    def at_point(basis: Regression, examples: float, temperature: float) -> tuple[Any, ...]:
        try:
            objection = basis.objection(formula.__name__)
            if objection and not (keeps_prior and basis.prior_hides_doubt(examples, temperature)):
                raise NoAnswer(objection)
            excess, bayes, eps_t = map(float, formula(basis, examples, temperature))
        except NoAnswer as stop:
            # With nothing unexplained in the labels, only the thermal term need diverge.
            bayes = stop.value if basis.unexplained else math.nan
            return stop.value, stop.value, math.nan, str(stop), bayes
        eps_bayes = basis.floor + bayes if basis.has_mean_predictor else math.nan
        known_excess = math.nan if math.isnan(basis.eps_0) else excess
        return basis.floor + excess, known_excess, eps_t, "", eps_bayes

    def predict(basis: Regression, examples: Values, temperature: Values) -> Prediction:
        at_one = functools.partial(at_point, basis)
        return Prediction(*at_each(at_one, examples, temperature, kinds="dddOd"))

    predict.__module__, predict.__doc__ = (
        formula.__module__,
        f"{inspect.getdoc(formula)}{_CURVE_USAGE}",
    )
    predict.__name__ = predict.__qualname__ = formula.__name__
    return predict


def at_each(
    function: Callable[[float, float], Any], examples: Values, temperature: Values, kinds: str = "d"
) -> Values:
    """A function of one checked P and T: at those, or over the arrays that they broadcast to.

    Args:
        kinds: NumPy's type code for each thing that the function returns.
    """

    def checked(*point: float) -> Any:
        return function(*checked_point(*point))

    if not (np.ndim(examples) or np.ndim(temperature)):
        return checked(examples, temperature)
    with np.errstate(invalid="ignore"):  # vectorize would report each NaN that the function makes
        return np.vectorize(checked, otypes=kinds)(examples, temperature)


def checked_point(examples: float, temperature: float) -> tuple[float, float]:
    """One P and one T as Python's floats, since NumPy's small types would overflow or round."""
    if not 0 < examples < math.inf:
        raise ValueError(f"examples must be finite and positive, not {examples}")
    if not 0 <= temperature < math.inf:
        raise ValueError(f"temperature must be finite and at least 0, not {temperature}")
    return float(examples), float(temperature)


def interpolates_exactly(basis: LinearModel, examples: float, temperature: float) -> bool:
    """Whether training can only end on the target itself."""
    return temperature == 0 and basis.unexplained == 0 and examples >= basis.rank
