"""The high-temperature limit on its way to equilibrium."""

import math

import numpy as np
from numpy.typing import ArrayLike

from theory.curves.prediction import Errors, Prediction, Values, curve
from theory.fixed_basis import FixedBasis
from theory.linear_model import LinearModel
from theory.ornstein_uhlenbeck import first_weights, relax


def high_t_in_time(
    basis: FixedBasis,
    examples: Values,
    temperature: Values,
    time: Values,
    start: str | ArrayLike = "zero",
) -> Prediction:
    """The error after Langevin training for some time, in the high-temperature limit.

    With time counted per example, each eigendirection of Σ relaxes alone, at the rate
    r_i = η_i + λ/P, where λ = T/σ_α². Starting from a_i, with the variance v,

        ε_g = ε₀ + ½ Σ η_i [m_i² + v exp(-2 r_i t) + (T / P r_i)(1 - exp(-2 r_i t))]
        m_i = (a_i - w_i) exp(-r_i t) - w_i (λ / P r_i)(1 - exp(-r_i t))

    This tends to `high_t_prior`. At T = 0 it is gradient flow on ε itself.

    Args:
        basis: The student, with its target and prior.
        examples: P, or an array of them.
        temperature: T, which may be 0, or an array.
        time: t, from 0, or an array. The three broadcast together.
        start: "zero", "prior", or k weights.

    Example:
        >>> from theory import LinearTarget
        >>> basis = FixedBasis([[-1.0], [1.0]], 1.0, LinearTarget([1.0]), prior=10)
        >>> high_t_in_time(basis, 100, 0.1, [0, 10, 1000]).eps_g.round(3)
        array([0.5  , 0.212, 0.183])
    """
    weights, deviation = first_weights(start, units=basis.units, prior=basis.prior)

    def errors_at(time: float, basis: LinearModel, examples: float, temperature: float) -> Errors:
        scales, directions, goal = basis.spectrum
        heat = temperature / examples
        pull = heat / basis.prior**2
        kept, gained, spread = relax(scales**2 + pull, time)
        misses = kept * (scales * (weights @ directions) - goal) - pull * gained * goal
        bias = misses @ misses / 2
        excess = bias + scales**2 @ ((deviation * kept) ** 2 + heat * spread) / 2
        return Errors(excess, excess_bayes=bias, eps_t=basis.floor + excess)

    def at_point(examples: float, temperature: float, time: float) -> tuple[Values, ...]:
        if not 0 <= time < math.inf:
            raise ValueError(f"time must be finite and at least 0, not {time}")
        found = curve(lambda *point: errors_at(float(time), *point))(basis, examples, temperature)
        return *found, found.eps_bayes

    is_array = np.ndim(examples) or np.ndim(temperature) or np.ndim(time)
    with np.errstate(invalid="ignore"):  # vectorize would report each NaN
        everywhere = np.vectorize(at_point, otypes="dddOd") if is_array else at_point
        *fields, bayes = everywhere(examples, temperature, time)
    return Prediction(*fields).with_bayes(bayes)
