"""The arguments and the result that all curves in time share."""

import inspect
import math
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from theory.curves.prediction import Errors, Prediction, Values, checked_point, curve
from theory.ornstein_uhlenbeck import Course, first_weights
from theory.schedule import CONSTANT, Schedule
from theory.students.fixed_basis import FixedBasis

_USAGE = """

Args:
    basis: The student, with its target, prior and label noise.
    examples: P, or an array of them.
    temperature: T, which may be 0, or an array.
    time: t, counted per example from 0, or an array. The three broadcast together.
    start: The weights at time 0: "zero", "prior", or k of them.
    schedule: Factors on T in the course of training.
"""


class InTime(Protocol):
    """A function of a student, and of how it is trained."""

    def __call__(
        self,
        basis: FixedBasis,
        examples: Values,
        temperature: Values,
        time: Values,
        start: str | ArrayLike = "zero",
        schedule: Schedule = CONSTANT,
    ) -> Any: ...


def over_courses(function: Callable[[FixedBasis, Course], Any], kinds: str = "d") -> InTime:
    """Turn a function of one `Course` into one that takes arrays, and checks them.

    Args:
        kinds: NumPy's type code for each thing that the function returns.
    """

    def on_arrays(
        basis: FixedBasis,
        examples: Values,
        temperature: Values,
        time: Values,
        start: str | ArrayLike = "zero",
        schedule: Schedule = CONSTANT,
    ) -> Any:
        first = first_weights(start, units=basis.units, prior=basis.prior)

        def at_one(examples: float, temperature: float, time: float) -> Any:
            point = checked_point(examples, temperature)
            return function(
                basis, Course(*point, checked_time(time), basis.prior, *first, schedule)
            )

        if not (np.ndim(examples) or np.ndim(temperature) or np.ndim(time)):
            return at_one(examples, temperature, time)
        with np.errstate(invalid="ignore"):  # vectorize would report each NaN
            return np.vectorize(at_one, otypes=kinds)(examples, temperature, time)

    return _named_after(function, on_arrays)


def curve_in_time(formula: Callable[[FixedBasis, Course], Errors]) -> InTime:
    """As `curve` does in equilibrium: the result is a `Prediction`, with a reason if it is NaN."""

    def predicted(basis: FixedBasis, course: Course) -> tuple[Values, ...]:
        return curve(lambda *_: formula(basis, course))(basis, *course[:2])

    as_arrays = over_courses(predicted, kinds="dddOd")

    def predict(*arguments: Any, **options: Any) -> Prediction:
        return Prediction(*as_arrays(*arguments, **options))

    predict.__dict__["__signature__"] = inspect.signature(as_arrays).replace(
        return_annotation=Prediction
    )
    return _named_after(formula, predict)


def checked_time(time: float) -> float:
    if not 0 <= time < math.inf:
        raise ValueError(f"time must be finite and at least 0, not {time}")
    return float(time)


def _named_after(original: Any, wrapper: Any) -> InTime:
    wrapper.__module__ = original.__module__
    wrapper.__name__ = wrapper.__qualname__ = original.__name__
    wrapper.__doc__ = f"{inspect.getdoc(original)}{_USAGE}"
    return wrapper
