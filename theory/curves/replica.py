"""The replica-symmetric solution, with the basis functions' outputs taken to be Gaussian."""

import numpy as np
from scipy.optimize import brentq

from theory.curves.prediction import (
    NoAnswer,
    curve,
    interpolates_exactly,
    require_enough_examples,
    unexplained,
)
from theory.fixed_basis import FixedBasis
from theory.networks import Array

_LOG_RANGE = 660.0


@curve
def replica(basis: FixedBasis, examples: float, temperature: float) -> tuple[float, float]:
    """The high-T curve at a renormalised temperature, plus the variance from the sample."""
    if interpolates_exactly(basis, examples, temperature):
        return 0.0, 0.0
    require_enough_examples(basis, examples, temperature)
    scales, _, goal = basis.spectrum
    if basis.flat or (temperature == 0 and examples > basis.rank):
        bias, overlap = 0.0, basis.rank / examples
        thermal, left = temperature * overlap / (1 - overlap), 1 - overlap
    else:
        variance = (basis.prior * scales) ** 2
        heat = renormalised_temperature(variance, examples, temperature)
        kept = heat / (heat + examples * variance)
        learnt = examples * variance / (heat + examples * variance)
        bias, overlap = float(kept**2 @ goal**2), float(learnt @ learnt) / examples
        thermal, left = float(kept @ variance), temperature / heat
    if 1 - overlap < 1e-9:
        raise NoAnswer("too near the divergence at P = k to resolve")
    misfit = (bias + unexplained(basis) * overlap) / (1 - overlap)
    residual = left**2 * (unexplained(basis) + misfit) + left * thermal
    return (misfit + thermal) / 2, residual / 2


def renormalised_temperature(variance: Array, examples: float, temperature: float) -> float:
    """The root of x = T + Σ x v / (x + P v), where v = σ_α² η."""

    def surplus(log_heat: float) -> float:
        heat = np.exp(log_heat)
        return float(temperature / heat + np.sum(variance / (heat + examples * variance)) - 1)

    low = np.log(temperature) - 1 if temperature else -_LOG_RANGE
    if surplus(low) <= 0:
        raise NoAnswer("the overlaps are too small for float64")
    high = np.log(temperature + variance.sum()) + 1
    return float(np.exp(brentq(surplus, low, high, xtol=1e-14)))
