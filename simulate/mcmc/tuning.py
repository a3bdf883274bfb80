"""What warm-up learns between its windows: the metric, and the ladder of temperatures."""

import math

import numpy as np

from simulate.mcmc.chains import Chains, Log
from simulate.numerics.lanes import padded_copy
from theory.networks import Array

MAX_RUNGS = 48
_REJECTION = 0.5  # of swaps; the best for a ladder that replicas drift along


def learn_metric(chains: Chains, log: Log) -> Chains:
    """Take the geometric mean of cov(x) and cov(∇U)⁻¹, for each chain and rung.

    On a Gaussian that is its covariance even from a chain that has barely moved, and on several
    modes it stays nearer the shape of one than cov(x) does. Directions that the window did not
    explore keep the metric they had.
    """
    draws, dimension = log.positions.shape[-2], chains.dimension
    old = chains.metrics[..., :dimension]
    spread = _covariance(log.positions[..., :dimension] @ np.linalg.inv(old))
    forces = _covariance(log.gradients[..., :dimension] @ old)
    size = np.sqrt(np.linalg.trace(spread) * np.linalg.trace(forces))[..., None, None] / dimension
    shrinkage = (size * 0.1 / draws + 1e-12) * np.eye(dimension)
    spread, forces = spread + shrinkage, forces + shrinkage

    root, inverse_root = _powers(forces, 0.5, -0.5)
    (middle,) = _powers(root @ spread @ root, 0.5)
    covariance = inverse_root @ middle @ inverse_root
    (metrics,) = _powers(old @ covariance @ old, 0.5)
    return chains._replace(metrics=padded_copy(metrics))


def first_ladder(beta: float, prior_beta: float, dimension: int) -> Array:
    """Rungs from β down to the prior itself, β = 0, evenly spaced in ln(β + prior_beta)."""
    span = math.log1p(beta / prior_beta)
    rungs = min(2 + math.ceil(span * math.sqrt(dimension) / 2.5), MAX_RUNGS)
    return _betas(np.linspace(span, 0, rungs), beta, prior_beta)


def respace_ladder(chains: Chains, swap_rates: Array, prior_beta: float) -> Chains:
    """Choose the rungs, and how many, so that every pair rejects about half of its swaps."""
    barrier = np.concatenate([[0], np.cumsum(np.maximum(1 - swap_rates, 0.01))])
    rungs = min(1 + math.ceil(barrier[-1] / _REJECTION), MAX_RUNGS)
    marks = np.linspace(0, barrier[-1], rungs)
    heights = np.interp(marks, barrier, np.log1p(chains.betas / prior_beta))
    nearest = np.rint(np.interp(marks, barrier, np.arange(len(barrier)))).astype(int)
    by_rung = ("positions", "momenta", "steps", "metrics", "headings")
    copied = {name: getattr(chains, name).take(nearest, axis=1) for name in by_rung}
    return chains._replace(betas=_betas(heights, chains.betas[0], prior_beta), **copied)


def _betas(heights: Array, beta: float, prior_beta: float) -> Array:
    return np.concatenate([[beta], prior_beta * np.expm1(heights[1:])])


def _covariance(draws: Array) -> Array:
    centred = draws - draws.mean(axis=-2, keepdims=True)
    return centred.mT @ centred / draws.shape[-2]


def _powers(matrices: Array, *exponents: float) -> list[Array]:
    """Powers of positive definite matrices. A metric only sets a chain's speed, never its law, so
    eigenvalues lost in rounding may be raised."""
    values, vectors = np.linalg.eigh(matrices)
    values = np.maximum(values, 1e-14 * values[..., -1:])
    return [vectors * values[..., None, :] ** exponent @ vectors.mT for exponent in exponents]
