"""The high-temperature limit of section 4: the density p(a) exp(-P ε(a) / T).

Its training energy is P ε itself, so ε_t = ε_g, and it depends on P and T only through the
*load* P/T = qαβ.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from theory.curves.prediction import checked_point, curve
from theory.fixed_basis import FixedBasis
from theory.networks import Array


def equipartition(parameters: int, examples: Any, temperature: Any) -> Any:
    """Eq. 18's excess error, 1 / 2αβ = qT / 2P."""
    return parameters * temperature / (2 * examples)


@curve
def high_t(basis: FixedBasis, examples: float, temperature: float) -> tuple[float, float]:
    """The paper's high-temperature limit (eq. 18), which drops the prior.

        ε_g = ε_t = ε₀ + kT / 2P

    Here k counts distinct units.
    """
    excess = equipartition(basis.rank, examples, temperature)
    return excess, basis.eps_0 + excess


@curve
def high_t_prior(basis: FixedBasis, examples: float, temperature: float) -> tuple[float, float]:
    """The high-temperature limit with the prior kept (eq. 6).

        ε_g = ε_t = ε₀ + ½ Σ η_i [w_i² λ² / (λ + P η_i)² + T / (λ + P η_i)],    λ = T/σ_α²

    Here η_i are the eigenvalues of Σ = E[ψψ'], and w_i the best weights in its eigenbasis.
    """
    excess = float(excess_at_load(basis, examples / temperature)) if temperature else 0.0
    return excess, basis.eps_0 + excess


def log_z0(basis: FixedBasis, examples: float, temperature: float) -> float:
    """The logarithm of the high-temperature partition function, Z₀ = ∫ p(a) exp(-P ε(a) / T) da.

    A flat prior has density 1. The result is -inf at T = 0, and NaN where ε₀ is not certain.

    Args:
        basis: The student, its target, the prior and the label noise.
        examples: P, the size of the training set.
        temperature: T, which may be 0.
    """
    examples, temperature = checked_point(examples, temperature)
    if not basis.certain:
        return math.nan
    if temperature == 0:
        return -math.inf
    load = examples / temperature
    return float(log_volume(basis, load)) - load * basis.eps_0


def free_energy(basis: FixedBasis, examples: float, temperature: float) -> float:
    """The free energy in the high-temperature limit, F = -T ln Z₀ (eq. 5). At T = 0 it is P ε₀.

    Args:
        basis: The student, its target, the prior and the label noise.
        examples: P, the size of the training set.
        temperature: T, which may be 0.
    """
    examples, temperature = checked_point(examples, temperature)
    log_z = log_z0(basis, examples, temperature)
    return -temperature * log_z if temperature else examples * basis.eps_0


def excess_at_load(basis: FixedBasis, load: ArrayLike) -> Array:
    """ε_g - ε₀: each direction keeps a share 1 / (1 + load σ_α² η) of its prior state."""
    if basis.flat:
        return basis.rank / (2 * np.asarray(load))
    scales, _, goal = basis.spectrum
    variance = (basis.prior * scales) ** 2
    kept = 1 / (1 + np.multiply.outer(load, variance))
    return (kept**2 @ goal**2 + kept @ variance) / 2


def log_volume(basis: FixedBasis, load: ArrayLike) -> Array:
    """ln Z₀ + load ε₀."""
    scales, _, goal = basis.spectrum
    if basis.flat:
        if basis.rank < basis.units or not scales.all():
            return np.full(np.shape(load), math.inf)
        return basis.rank / 2 * np.log(2 * np.pi / np.asarray(load)) - np.log(scales).sum()
    gain = np.multiply.outer(load, (basis.prior * scales) ** 2)
    return -(np.log1p(gain).sum(axis=-1) + load * ((1 / (1 + gain)) @ goal**2)) / 2
