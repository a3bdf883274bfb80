"""The high-temperature limit on its way to equilibrium."""

from theory.curves.prediction import Errors
from theory.dynamics.curve import curve_in_time
from theory.ornstein_uhlenbeck import Course
from theory.students.fixed_basis import FixedBasis


@curve_in_time
def high_t_in_time(basis: FixedBasis, course: Course) -> Errors:
    """The error after Langevin training for some time, in the high-temperature limit.

    With time counted per example, each eigendirection of Σ relaxes alone, at the rate
    r_i = η_i + λ/P, where λ = T/σ_α². Starting from a_i, with the variance v,

        ε_g = ε₀ + ½ Σ η_i [m_i² + v exp(-2 r_i t) + (T / P r_i)(1 - exp(-2 r_i t))]
        m_i = (a_i - w_i) exp(-r_i t) - w_i (λ / P r_i)(1 - exp(-r_i t))

    This tends to `high_t_prior`. At T = 0 it is gradient flow on ε itself.

    Example:
        >>> from theory import LinearTarget
        >>> basis = FixedBasis([[-1.0], [1.0]], 1.0, LinearTarget([1.0]), prior=10)
        >>> high_t_in_time(basis, 100, 0.1, [0, 10, 1000]).eps_g.round(3)
        array([0.5  , 0.212, 0.183])
    """
    scales, directions, goal = basis.spectrum
    kept, _, pulled, variance = course.relax(scales**2)
    misses = kept * (scales * (course.weights @ directions) - goal) - pulled * goal
    bias = misses @ misses / 2
    excess = bias + scales**2 @ variance / 2
    return Errors(excess, excess_bayes=bias, eps_t=basis.floor + excess)
