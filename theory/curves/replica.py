"""The replica-symmetric solution, with the basis functions' outputs taken to be Gaussian."""

import numpy as np

from theory.arrays import Array
from theory.curves.prediction import (
    PERFECT,
    Errors,
    checked_point,
    curve,
    interpolates_exactly,
)
from theory.no_answer import NoAnswer
from theory.students.linear_model import LinearModel
from theory.students.regression import Regression

_LOG_RANGE = 660.0
_LEAST_VARIANCE = 1e-250  # far above the least root that is looked for


@curve
def replica(basis: LinearModel, examples: float, temperature: float) -> Errors:
    """The replica-symmetric solution, for basis functions whose outputs are taken to be Gaussian.

    It is the high-T curve with the ridge λ = T/σ_α² raised to x, plus a variance over sets:

        x = λ + Σ x η_i / (x + P η_i),    g = P Σ (η_i / (x + P η_i))²
        ε_g = ε₀ + [Σ η_i w_i² (x / (x + P η_i))² + (2ε₀ + s²) g] / 2(1 - g) + T (x - λ) / 2λ

    Here η_i are the eigenvalues of Σ = E[ψψ'], and w_i the best weights in its eigenbasis.
    """
    if interpolates_exactly(basis, examples, temperature):
        return PERFECT
    basis.require_enough_examples(examples, temperature)
    scales, _, goal = basis.spectrum
    if basis.flat or (temperature == 0 and examples > basis.rank):
        bias, overlap = 0.0, basis.rank / examples
        thermal, left = temperature * overlap / (1 - overlap), 1 - overlap
    else:
        variance = (basis.prior * scales) ** 2
        renormalised = renormalised_temperature(variance, examples, temperature)
        kept = renormalised / (renormalised + examples * variance)
        learnt = examples * variance / (renormalised + examples * variance)
        bias, overlap = float(kept**2 @ goal**2), float(learnt @ learnt) / examples
        thermal, left = float(kept @ variance), temperature / renormalised
    return errors_of_modes(basis, bias=bias, overlap=overlap, thermal=thermal, left=left)


def errors_of_modes(
    basis: Regression, *, bias: float, overlap: float, thermal: float, left: float
) -> Errors:
    """`replica`'s, from its sums over modes. `overlap` is its g, and `left` is λ/x."""
    if 1 - overlap < 1e-9:
        raise NoAnswer("too near the divergence at P = k to resolve")
    misfit = (bias + basis.unexplained * overlap) / (1 - overlap)
    residual = left**2 * (basis.unexplained + misfit) + left * thermal
    return Errors(excess=(misfit + thermal) / 2, excess_bayes=misfit / 2, eps_t=residual / 2)


def effective_ridge(basis: LinearModel, examples: float, temperature: float) -> float:
    """The x of `replica`: with it, the high-T limit shrinks the weights as P examples do."""
    eigenvalues = basis.spectrum.scales**2
    ridge = temperature / basis.prior**2
    if not ridge and examples >= np.sum(eigenvalues > _LEAST_VARIANCE):
        return 0.0
    return renormalised_temperature(eigenvalues, examples, ridge)


def left_to_the_prior(basis: LinearModel, examples: float, temperature: float) -> float:
    """The part of `replica`'s excess error that the prior makes, where examples do not reach.

    Each mode keeps a share x / (x + P η) of its prior state, with the prior's variance and its
    distance from the best weight. The high-T limit has the same with x = T/σ_α², as if even one
    example told something of every direction.
    """
    if basis.flat:
        return 0.0
    scales, _, goal = basis.spectrum
    learnt = shares_learnt(basis, examples, temperature)
    of_modes = (1 - learnt) ** 2 @ (goal**2 + (basis.prior * scales) ** 2)
    return float(of_modes / (2 * (1 - learnt @ learnt / examples)))


def shares_learnt(basis: LinearModel, examples: float, temperature: float) -> Array:
    """How much of each mode is learnt from P examples at T, in the order of `basis.eigenvalues`.

    It is the share of its best weight that the mean student has there: Pη / (Pη + x), with the x
    of `replica`. A flat prior is taken as the limit of a wide one. P and T are single numbers.

    Example:
        >>> from theory import FixedBasis, LinearTarget
        >>> basis = FixedBasis([[-1.0], [0.0], [1.0]], 2.0, LinearTarget([1.0]), prior=1)
        >>> shares_learnt(basis, 20, 0.1).round(2)
        array([0.99, 0.88, 0.16])
    """
    examples, temperature = checked_point(examples, temperature)
    strengths = examples * basis.spectrum.scales**2
    ridge = effective_ridge(basis, examples, temperature)
    return np.divide(strengths, strengths + ridge, out=0 * strengths, where=strengths > 0)


def renormalised_temperature(variance: Array, examples: float, temperature: float) -> float:
    """The root of x = T + Σ x v / (x + P v), where v = σ_α² η."""

    def surplus(log_root: float) -> float:
        root = np.exp(log_root)
        return float(temperature / root + np.sum(variance / (root + examples * variance)) - 1)

    low = np.log(temperature) - 1 if temperature else -_LOG_RANGE
    if surplus(low) <= 0:
        raise NoAnswer("the overlaps are too small for float64")
    high = np.log(temperature + variance.sum()) + 1
    from scipy.optimize import brentq  # slow to import, and a simulation has no use for it

    return float(np.exp(brentq(surplus, low, high, xtol=1e-14)))
