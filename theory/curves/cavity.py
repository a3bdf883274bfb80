"""The cavity solution, which assumes nothing about the distribution of the features."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from theory.curves.nodes import nodes
from theory.curves.prediction import (
    NoAnswer,
    check_point,
    curve,
    interpolates_exactly,
    require_enough_examples,
)
from theory.curves.replica import renormalised_temperature
from theory.fixed_basis import FixedBasis
from theory.networks import Array

LARGE_FLUCTUATION = 0.02
_FLUCTUATION_NODES = 512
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
    if interpolates_exactly(basis, examples, temperature):
        return 0.0, 0.0
    require_enough_examples(basis, examples, temperature)
    (weights, features, residuals, resolved), goal = nodes(basis), basis.spectrum.goal
    variance, covariance, counts, solved_at, thermal = _response(basis, examples, temperature)
    unlearnt = np.sum(goal[~resolved] ** 2 + variance[~resolved])
    precision = 1 / variance[resolved]

    def at_nodes(matrix: Array) -> Array:
        return _quadratic_forms(features, matrix)

    pull = examples * (weights * counts * residuals) @ features - precision * goal[resolved]
    bias = covariance @ pull
    misses = (residuals - features @ bias) ** 2 + basis.noise**2

    def scatter_given(spread: Array) -> Array:
        factors = examples * weights * counts**2 * np.abs(misses + spread)
        return covariance @ _moments(features, factors) @ covariance

    spread = at_nodes(scatter_given(np.zeros_like(misses)))
    if unit := spread.max():
        spread = unit * _fixed_point(
            lambda v: at_nodes(scatter_given(unit * v)) / unit, spread / unit
        )

    left = solved_at * counts  # the share of its cavity residual that a trained example keeps
    excess = bias @ bias + weights @ spread + thermal * covariance.trace() + unlearnt
    shares = examples * weights * counts**2 * (misses + spread) * at_nodes(covariance @ covariance)
    if shares.max() > _LARGEST_SHARE * excess:
        raise NoAnswer("rare inputs dominate the cavity average, which may be infinite")
    eps_t = weights @ (left**2 * (misses + spread) + thermal * left * at_nodes(covariance))
    return excess / 2, eps_t / 2


def cavity_fluctuation(basis: FixedBasis, examples: float, temperature: float) -> float:
    """How much the leverages vary between training sets, which `cavity` takes to be nothing.

    With K(x, z) = ψ(x)'Gψ(z), the leverage h = K(x, x) and d = 1 / (1 + h),

        φ = E_x[h d² v] / E[h],    v(x) = P E_z[d(z)² K(x, z)⁴]

    Above φ = 0.02 the cavity theory is often far off, in either direction.

    Args:
        basis: The student, with its target, prior and label noise.
        examples: P, the size of a training set. It need not be whole.
        temperature: T, which may be 0.

    Returns:
        φ, to about a tenth of itself, or NaN where the cavity equations have no solution.
    """
    check_point(examples, temperature)
    if interpolates_exactly(basis, examples, temperature):
        return 0.0
    try:
        require_enough_examples(basis, examples, temperature)
        response, (weights, features, *_) = _response(basis, examples, temperature), nodes(basis)
    except NoAnswer:
        return math.nan

    # K(x, z)⁴ is h(x)² h(z)² cos⁴, so draw x and z by all else, and average the cosines alone.
    own = _quadratic_forms(features, response.covariance)
    for_z = weights * (own * response.counts) ** 2
    for_x = for_z * own / response.covariance.trace()
    if not for_x.sum() > 0:
        return 0.0
    generator, directions = np.random.default_rng(0), []
    for mass in for_x, for_z:
        drawn = generator.choice(len(mass), _FLUCTUATION_NODES, p=mass / mass.sum())
        directions.append(features[drawn] / np.sqrt(own[drawn, None]))
    squares = (directions[0] @ response.covariance @ directions[1].T) ** 2
    return float(examples * for_x.sum() * for_z.sum() * np.mean(squares**2))


class _Response(NamedTuple):
    """The solution for G, in coordinates z with E[zz'] = I.

    It is held as the thermal covariance TG, so that T = 0 is no special case. An example then acts
    at a local temperature T/d.
    """

    variance: Array  # of the prior, in each direction
    covariance: Array
    counts: Array  # at each node, 1 over the local temperature
    solved_at: float  # T, or 1 where the prior drops out and the covariance is proportional to T
    thermal: float  # what scales `covariance` to the real T


@lru_cache(maxsize=4)
def _response(basis: FixedBasis, examples: float, temperature: float) -> _Response:
    (weights, features, _, resolved), scales = nodes(basis), basis.spectrum.scales
    least_squares = basis.flat or (temperature == 0 and examples > basis.rank)
    solved_at = 1.0 if least_squares else temperature
    variance = np.full(len(scales), np.inf) if least_squares else (basis.prior * scales) ** 2
    if (examples * variance[~resolved] > _UNLEARNT * solved_at).any():
        raise NoAnswer("float64 cannot resolve directions of the basis that the data would fix")
    precision = 1 / variance[resolved]

    def covariance_given(log_local: Array) -> Array:
        from_examples = _moments(features, examples * weights * np.exp(-log_local))
        return np.linalg.inv(np.diag(precision) + from_examples)

    def log_local_temperatures(covariance: Array) -> Array:
        own = _quadratic_forms(features, covariance)
        return np.log(solved_at + own + np.finfo(float).tiny ** 0.5)

    guess = (
        solved_at if least_squares else renormalised_temperature(variance, examples, temperature)
    )
    start = np.diag(1 / (precision + examples / guess))
    log_local = _fixed_point(
        lambda v: log_local_temperatures(covariance_given(v)), log_local_temperatures(start)
    )
    return _Response(
        variance=variance,
        covariance=covariance_given(log_local),
        counts=np.exp(-log_local),
        solved_at=solved_at,
        thermal=temperature if least_squares else 1.0,
    )


def _moments(features: Array, factors: Array) -> Array:
    """Σ factors z z', over the nodes."""
    rows = features * np.sqrt(factors)[:, None]
    return rows.T @ rows


def _quadratic_forms(features: Array, matrix: Array) -> Array:
    """z' matrix z, at each node."""
    return np.einsum("ij,ij->i", features @ matrix, features)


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
