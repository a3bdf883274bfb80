"""The metric that warm-up learns between its windows."""

import numpy as np

from simulate.mcmc.chains import Chains, Draws
from simulate.numerics.lanes import padded_copy
from theory.arrays import Array


def learn_metric(chains: Chains, draws: Draws) -> Chains:
    """Take the geometric mean of cov(x) and cov(∇U)⁻¹, for each chain and rung.

    On a Gaussian that is its covariance even from a chain that has barely moved, and on several
    modes it stays nearer the shape of one than cov(x) does. Directions that the window did not
    explore keep the metric they had.
    """
    count, dimension = draws.positions.shape[-2], chains.dimension
    old = chains.metrics[..., :dimension]
    spread = _covariance(draws.positions[..., :dimension] @ np.linalg.inv(old))
    forces = _covariance(draws.gradients[..., :dimension] @ old)
    size = np.sqrt(np.linalg.trace(spread) * np.linalg.trace(forces))[..., None, None] / dimension
    shrinkage = (size * 0.1 / count + 1e-12) * np.eye(dimension)
    spread, forces = spread + shrinkage, forces + shrinkage

    root, inverse_root = _powers(forces, 0.5, -0.5)
    (middle,) = _powers(root @ spread @ root, 0.5)
    covariance = inverse_root @ middle @ inverse_root
    (metrics,) = _powers(old @ covariance @ old, 0.5)
    return chains._replace(metrics=padded_copy(metrics))


def _covariance(draws: Array) -> Array:
    centred = draws - draws.mean(axis=-2, keepdims=True)
    return centred.mT @ centred / draws.shape[-2]


def _powers(matrices: Array, *exponents: float) -> list[Array]:
    """Powers of positive definite matrices.

    A metric sets a chain's speed and never its law, so eigenvalues lost in rounding may be raised.
    """
    values, vectors = np.linalg.eigh(matrices)
    values = np.maximum(values, 1e-14 * values[..., -1:])
    return [vectors * values[..., None, :] ** exponent @ vectors.mT for exponent in exponents]
