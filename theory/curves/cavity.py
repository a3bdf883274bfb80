"""The cavity solution, which assumes nothing about the distribution of the features."""

from collections.abc import Callable

import numpy as np

from theory.curves.nodes import nodes
from theory.curves.prediction import NoAnswer, curve, interpolates_exactly, require_enough_examples
from theory.curves.replica import renormalised_temperature
from theory.fixed_basis import FixedBasis
from theory.networks import Array

_TOLERANCE = 1e-7
_MAX_ITERATIONS = 200
_MEMORY = 6
_UNLEARNT = 1e-6
_LARGEST_SHARE = 0.02  # of the answer, from any one node


@curve
def cavity(basis: FixedBasis, examples: float, temperature: float) -> tuple[float, float]:
    """The cavity solution, which assumes nothing about the distribution of the features.

    An example added to a network trained on the rest keeps a share d = 1 / (1 + ψ'Gψ) of its
    residual, and counts with that weight. With λ = T/σ_α², asking this of every example gives

        G = (λ + P E[d ψψ'])⁻¹,    m = P G E[d ψ y]
        C = P G E[d² R ψψ'] G,     R = (y - ψ'm)² + s² + ψ'Cψ
        ε_g = ε(m) + tr(ΣC)/2 + T tr(ΣG)/2

    where m and C are the mean and covariance of the fit over training sets.
    """
    # The code works in coordinates z with E[zz'] = I, and with the thermal covariance TG, so that
    # T = 0 is no special case. An example then acts at a local temperature T/d.
    if interpolates_exactly(basis, examples, temperature):
        return 0.0, 0.0
    require_enough_examples(basis, examples, temperature)
    weights, features, residuals, resolved = nodes(basis)
    scales, _, goal = basis.spectrum
    # At T = 0 with P > k the prior drops out and K ∝ T, so solve for K/T.
    least_squares = basis.flat or (temperature == 0 and examples > basis.rank)
    solved_at = 1.0 if least_squares else temperature
    variance = np.full(len(scales), np.inf) if least_squares else (basis.prior * scales) ** 2
    if (examples * variance[~resolved] > _UNLEARNT * solved_at).any():
        raise NoAnswer("float64 cannot resolve directions of the basis that the data would fix")
    unlearnt = np.sum(goal[~resolved] ** 2 + variance[~resolved])
    precision = 1 / variance[resolved]

    def summed(factors: Array) -> Array:
        """P E[factors z z']."""
        rows = features * np.sqrt(examples * weights * factors)[:, None]
        return rows.T @ rows

    def at_nodes(matrix: Array) -> Array:
        """z' matrix z."""
        return np.einsum("ij,ij->i", features @ matrix, features)

    def covariance_given(log_local: Array) -> Array:
        return np.linalg.inv(np.diag(precision) + summed(np.exp(-log_local)))

    def log_local_temperatures(covariance: Array) -> Array:
        return np.log(solved_at + at_nodes(covariance) + np.finfo(float).tiny ** 0.5)

    guess = (
        solved_at if least_squares else renormalised_temperature(variance, examples, temperature)
    )
    start = np.diag(1 / (precision + examples / guess))
    log_local = _fixed_point(
        lambda v: log_local_temperatures(covariance_given(v)), log_local_temperatures(start)
    )
    covariance, counts = covariance_given(log_local), np.exp(-log_local)
    pull = examples * (weights * counts * residuals) @ features - precision * goal[resolved]
    bias = covariance @ pull
    misses = (residuals - features @ bias) ** 2 + basis.noise**2

    def scatter_given(spread: Array) -> Array:
        return covariance @ summed(counts**2 * np.abs(misses + spread)) @ covariance

    spread = at_nodes(scatter_given(np.zeros_like(misses)))
    if unit := spread.max():
        spread = unit * _fixed_point(
            lambda v: at_nodes(scatter_given(unit * v)) / unit, spread / unit
        )

    left = solved_at * counts  # the share of its cavity residual that a trained example keeps
    thermal = temperature if least_squares else 1.0
    excess = bias @ bias + weights @ spread + thermal * covariance.trace() + unlearnt
    shares = examples * weights * counts**2 * (misses + spread) * at_nodes(covariance @ covariance)
    if shares.max() > _LARGEST_SHARE * excess:
        raise NoAnswer("rare inputs dominate the cavity average, which may be infinite")
    eps_t = weights @ (left**2 * (misses + spread) + thermal * left * at_nodes(covariance))
    return excess / 2, eps_t / 2


def _fixed_point(update: Callable[[Array], Array], value: Array) -> Array:
    """Iterate with Anderson's acceleration, which matters near P = k, where the rate nears 1."""
    images: list[Array] = []
    residuals: list[Array] = []
    for _ in range(_MAX_ITERATIONS):
        try:
            with np.errstate(all="ignore"):
                image = update(value)
        except np.linalg.LinAlgError:
            break
        residual = image - value
        size = np.abs(residual).max()
        if size < _TOLERANCE * max(1.0, np.abs(image).max()):
            return image
        if not np.isfinite(size):
            break
        if residuals and size > np.abs(residuals[-1]).max():
            images, residuals = [], []
        images, residuals = [*images[-_MEMORY:], image], [*residuals[-_MEMORY:], residual]
        value = image
        if len(residuals) > 1 and size < 1:
            mixing = np.linalg.lstsq(np.diff(residuals, axis=0).T, residual)[0]
            value = image - mixing @ np.diff(images, axis=0)
    raise NoAnswer("the cavity iteration did not converge")
