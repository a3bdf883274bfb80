"""The high-temperature limit of section 4: the density p(a) exp(-P ε(a) / T).

Its training energy is P ε itself, so ε_t = ε_g, and it depends on P and T only through the
*load* P/T = qαβ.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from theory.arrays import Array
from theory.curves.prediction import Errors, Prediction, Values, at_each, curve
from theory.students.linear_model import LinearModel


def equipartition(parameters: float, examples: Any, temperature: Any) -> Any:
    """Eq. 18's excess error, 1 / 2αβ = qT / 2P."""
    return parameters * temperature / (2 * examples)


def paper_curve(
    eps_0: float, parameters: float, examples: Values, temperature: Values
) -> Prediction:
    """`high_t` for a student of which only ε₀ and q are known."""
    excess = equipartition(parameters, examples, temperature)
    return Prediction(eps_0 + excess, excess, eps_0 + excess, reason="", eps_bayes=math.nan)


@curve
def high_t(basis: LinearModel, examples: float, temperature: float) -> Errors:
    """The paper's high-temperature limit (eq. 18), which drops the prior.

        ε_g = ε_t = ε₀ + kT / 2P

    Here k counts distinct units.
    """
    excess = equipartition(basis.rank, examples, temperature)
    return Errors(excess, excess_bayes=0.0, eps_t=basis.eps_0 + excess)


@curve
def high_t_prior(basis: LinearModel, examples: float, temperature: float) -> Errors:
    """The high-temperature limit with the prior kept (eq. 6).

        ε_g = ε_t = ε₀ + ½ Σ η_i [w_i² λ² / (λ + P η_i)² + T / (λ + P η_i)],    λ = T/σ_α²

    Here η_i are the eigenvalues of Σ = E[ψψ'], and w_i the best weights in its eigenbasis.
    """
    if temperature == 0:
        return Errors(excess=0.0, excess_bayes=0.0, eps_t=basis.eps_0)
    bias, *thermal = map(float, parts_at_load(basis, examples / temperature))
    excess = bias + sum(thermal)
    return Errors(excess, excess_bayes=bias, eps_t=basis.floor + excess)


def log_z0(basis: LinearModel, examples: Values, temperature: Values) -> Values:
    """The logarithm of the high-temperature partition function, Z₀ = ∫ p(a) exp(-P ε(a) / T) da.

    A flat prior has density 1. The result is -inf at T = 0, and NaN where ε₀ is not certain.

    Args:
        basis: The student, its target, the prior and the label noise.
        examples: P, the size of the training set, or an array of them.
        temperature: T, which may be 0, or an array that broadcasts with `examples`.
    """

    def at_point(examples: float, temperature: float) -> float:
        if not basis.certain:
            return math.nan
        if temperature == 0:
            return -math.inf
        load = examples / temperature
        return float(log_volume(basis, load)) - load * basis.eps_0

    return at_each(at_point, examples, temperature)


def free_energy(basis: LinearModel, examples: Values, temperature: Values) -> Values:
    """The free energy in the high-temperature limit, F = -T ln Z₀ (eq. 5). At T = 0 it is P ε₀.

    Args:
        basis: The student, its target, the prior and the label noise.
        examples: P, the size of the training set, or an array of them.
        temperature: T, which may be 0, or an array that broadcasts with `examples`.
    """

    def at_point(examples: float, temperature: float) -> float:
        log_z = log_z0(basis, examples, temperature)
        return -temperature * log_z if temperature else examples * basis.eps_0

    return at_each(at_point, examples, temperature)


def excess_at_load(basis: LinearModel, load: ArrayLike) -> Array:
    """ε_g - ε₀ at each load."""
    return np.sum(parts_at_load(basis, load), axis=0)


def parts_at_load(basis: LinearModel, load: ArrayLike) -> tuple[Array, Array, Array]:
    """The excess error from the mean's bias, from the prior's spread, and from thermal noise.

    Each direction keeps a share 1 / (1 + load σ_α² η) of its prior state.
    """
    if basis.flat:
        return (
            np.zeros(np.shape(load)),
            np.zeros(np.shape(load)),
            basis.rank / (2 * np.asarray(load)),
        )
    scales, _, goal = basis.spectrum
    variance = (basis.prior * scales) ** 2
    gain = np.multiply.outer(load, variance)
    kept = 1 / (1 + gain)
    return kept**2 @ goal**2 / 2, kept**2 @ variance / 2, (kept * gain * kept) @ variance / 2


def log_volume(basis: LinearModel, load: ArrayLike) -> Array:
    """ln Z₀ + load ε₀."""
    scales, _, goal = basis.spectrum
    if basis.flat:
        if basis.rank < basis.dimension or not scales.all():
            return np.full(np.shape(load), math.inf)
        return basis.rank / 2 * np.log(2 * np.pi / np.asarray(load)) - np.log(scales).sum()
    gain = np.multiply.outer(load, (basis.prior * scales) ** 2)
    return -(np.log1p(gain).sum(axis=-1) + load * ((1 / (1 + gain)) @ goal**2)) / 2
