"""The expansion of the quenched average in 1/P, for a flat prior."""

from typing import NamedTuple

from theory.curves.nodes import nodes
from theory.curves.prediction import (
    NoAnswer,
    curve,
    interpolates_exactly,
    require_enough_examples,
    unexplained,
)
from theory.fixed_basis import FixedBasis


class Scales(NamedTuple):
    """Eq. 18 needs P ≫ kappa and T ≫ t_eff."""

    kappa: float
    t_eff: float


def scales(basis: FixedBasis) -> Scales:
    """κ = E[h²]/k - 1 and T_eff = E[r²h]/k + s², from the leverage h = ψ'Σ⁻¹ψ."""
    if not basis.certain:
        raise NoAnswer(basis.doubt)
    weights, features, residuals, resolved = nodes(basis)
    if not resolved.all():
        raise NoAnswer("float64 cannot resolve the leverage of so ill-conditioned a basis")
    leverage = (features**2).sum(axis=1)
    return Scales(
        float(weights @ leverage**2 / basis.rank - 1),
        float(weights @ (residuals**2 * leverage) / basis.rank + basis.noise**2),
    )


@curve
def asymptotic(basis: FixedBasis, examples: float, temperature: float) -> tuple[float, float]:
    """The expansion of the quenched average in 1/P. It ignores the prior, whatever that is.

        ε_g = ε₀ + (k/2P) [T (1 + κ/P) + T_eff],    κ = E[h²]/k - 1,    T_eff = E[r²h]/k + s²

    Here h = ψ'Σ⁻¹ψ is an input's leverage, and r is the best student's residual. It needs P ≫ κ.
    """
    if interpolates_exactly(basis, examples, temperature):
        return 0.0, 0.0
    require_enough_examples(basis, examples, temperature)
    kappa, t_eff = scales(basis)
    share = basis.rank / (2 * examples)
    eps_t = unexplained(basis) / 2 + share * (temperature - t_eff)
    holds = examples >= basis.rank and eps_t >= 0
    return share * (temperature * (1 + kappa / examples) + t_eff), eps_t if holds else float("nan")
