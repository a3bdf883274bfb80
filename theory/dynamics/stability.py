"""The largest rate at which SGD on a linear model keeps a finite mean error."""

import functools
import math

import numpy as np

from theory.arrays import Array, weighted_gram
from theory.populations.population import Quadrature
from theory.students.fixed_basis import FixedBasis

_NEGLIGIBLE = 1e-12  # a curvature, as a share of the largest
_PRODUCTS = 3e10  # nodes × second moments², beyond which no finer rule is taken


def largest_rate(features: Array, weights: Array, *, batch: int, pull: float) -> float:
    """For batches that are drawn from these examples, with replacement.

    With A = Σ + pull, a step multiplies the second moments W of the weights' errors by less than 1
    while rate × μ < 1. Here μ is the largest eigenvalue of

        W → A W A + (E[ψψ' (ψ'Wψ)] - Σ W Σ) / batch,    relative to    W → A W + W A.

    Args:
        features: ψ, with a row for each example.
        weights: The probability of each.
        pull: That of the prior, T / Pσ_α².
    """
    from scipy.sparse.linalg import LinearOperator, eigsh  # slow to import

    curvatures, axes = np.linalg.eigh(weighted_gram(features, weights))
    seen = curvatures > _NEGLIGIBLE * curvatures[-1]
    if not curvatures[-1] > 0:
        return 2 / pull if pull else math.inf
    rows = features @ axes[:, seen]
    curvatures = curvatures[seen]
    rates = curvatures + pull
    scale = 1 / np.sqrt(np.add.outer(rates, rates))
    of_the_mean = np.outer(rates, rates) - np.outer(curvatures, curvatures) / batch

    def growth(flat: Array) -> Array:
        moments = scale * flat.reshape(scale.shape)
        moments = (moments + moments.T) / 2
        fourth = rows.T * (weights * np.vecdot(rows @ moments, rows)) @ rows
        return (scale * (of_the_mean * moments + fourth / batch)).ravel()

    start = np.eye(len(rates)).ravel()
    if len(rates) == 1:
        return float(1 / growth(start).item())
    operator = LinearOperator((len(start), len(start)), growth, dtype=float)
    return float(1 / eigsh(operator, k=1, v0=start, ncv=min(8, len(start)), tol=1e-6)[0].item())


def surely_stable(features: Array, weights: Array, *, batch: int, pull: float) -> float:
    """A rate under `largest_rate`, in one pass. Those arguments may have leading axes."""
    squares = np.vecdot(features, features)
    mean = np.vecdot(squares, weights)
    return 2 / (mean + (squares.max(axis=-1) - mean) / batch + 2 * pull + np.finfo(float).tiny)


@functools.lru_cache(maxsize=64)
def population_limit(basis: FixedBasis, batch: int, pull: float) -> float:
    """`largest_rate`, on fresh examples."""
    inputs, _, weights, _ = fine_rule(basis)
    return largest_rate(basis.features(inputs), weights, batch=batch, pull=pull)


@functools.lru_cache(maxsize=2)
def fine_rule(basis: FixedBasis) -> Quadrature:
    """For fourth moments: the finest that is quick, or else the first that is not rough."""
    moments = (basis.units + 1) * (basis.units + 2) / 2
    for rule in basis.population.quadratures(basis.functions):
        if not rule.rough and 2 * len(rule.weights) * moments**2 > _PRODUCTS:
            break
    return rule
