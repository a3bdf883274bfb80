"""The expansion of the quenched average in 1/P, for a flat prior."""

import math

from theory.curves.prediction import (
    NO_QUADRATURE,
    PERFECT,
    Errors,
    curve,
    interpolates_exactly,
)
from theory.no_answer import NoAnswer
from theory.students.linear_model import LinearModel, nodes_of


@curve
def asymptotic(basis: LinearModel, examples: float, temperature: float) -> Errors:
    """The expansion of the quenched average in 1/P. It ignores the prior, whatever that is.

        ε_g = ε₀ + (k/2P) [T (1 + κ/P) + T_eff],    κ = E[h²]/k - 1,    T_eff = E[r²h]/k + s²

    Here h = ψ'Σ⁻¹ψ is an input's leverage, and r is the best student's residual. It needs P ≫ κ.
    """
    if interpolates_exactly(basis, examples, temperature):
        return PERFECT
    basis.require_enough_examples(examples, temperature)
    kappa, t_eff = basis.kappa, basis.t_eff
    if math.isnan(kappa):
        if all(nodes.resolved.all() for nodes in nodes_of(basis)):
            raise NoAnswer(NO_QUADRATURE)
        raise NoAnswer("float64 cannot resolve the leverage of so ill-conditioned a basis")
    share = basis.rank / (2 * examples)
    eps_t = basis.unexplained / 2 + share * (temperature - t_eff)
    holds = examples >= basis.rank and eps_t >= 0
    return Errors(
        excess=share * (temperature * (1 + kappa / examples) + t_eff),
        excess_bayes=share * t_eff,
        eps_t=eps_t if holds else math.nan,
    )
