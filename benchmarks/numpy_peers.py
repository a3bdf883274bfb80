"""The fixed basis in batched NumPy, and emcee on it. This shares no code with the package."""

from typing import Any, NamedTuple

import numpy as np

from benchmarks import cases
from benchmarks.cases import Attempt, effective_samples, over_sets, timed

CENTRES, WEIGHTS = cases.FIXED["student"]["centres"], cases.FIXED["target"]["weights"]
SHARPNESS = cases.FIXED["student"]["widths"] ** -2
TEMPERATURE, EXAMPLES = cases.FIXED["sweep"]["temperature"], cases.FIXED["sweep"]["examples"]
RIDGE = TEMPERATURE / cases.FIXED["prior"]["weights"] ** 2
UNITS, INPUTS = CENTRES.shape
_NORMS = (CENTRES**2).sum(axis=1)
_SPREAD = 1 + 4 * SHARPNESS
_PAIRS = np.add.outer(_NORMS, _NORMS)
SIGMA = np.exp(-SHARPNESS * (_PAIRS + 2 * SHARPNESS * (_PAIRS - 2 * CENTRES @ CENTRES.T)) / _SPREAD)
SIGMA /= UNITS * _SPREAD ** (INPUTS / 2)
# ln ψ is this matrix times (x, |x|², 1).
_EXPONENTS = SHARPNESS * np.column_stack([2 * CENTRES, -np.ones(UNITS), -_NORMS])
_EXPONENTS[:, -1] -= np.log(UNITS) / 2


class Whitened(NamedTuple):
    """U = x·curvature x / 2, and the halves of x @ slope + origin have half squares ε and E.

    The curvature is the identity but for rounding. Like our samplers, the peers multiply by it.
    """

    curvature: Any
    slope: Any
    origin: Any


def grams(random: np.random.Generator, sets: int, examples: int) -> Any:
    """Ψ'Ψ, the sufficient statistic of a realizable target, in pieces that stay in cache."""
    total, piece = np.zeros((sets, UNITS, UNITS)), min(examples, 1024)
    lifted = np.ones((sets, INPUTS + 2, piece))
    for _ in range(examples // piece):
        lifted[:, :INPUTS] = inputs = random.standard_normal((sets, INPUTS, piece))
        lifted[:, INPUTS] = np.einsum("sdn,sdn->sn", inputs, inputs)
        features = _EXPONENTS @ lifted
        np.exp(features, out=features)
        total += features @ features.mT
    return total


def exact(seed: int, examples: int, batch: int) -> Attempt:
    random = np.random.Generator(np.random.SFC64(seed))

    def averages() -> tuple[Any, Any, Any]:
        gram = grams(random, batch, examples)
        precision = gram + RIDGE * np.eye(UNITS)
        inverse = np.linalg.inv(precision)
        miss = -RIDGE * inverse @ WEIGHTS
        second = TEMPERATURE * inverse + miss[:, :, None] * miss[:, None]
        eps_g, energy = np.einsum("sij,ij->s", second, SIGMA), np.einsum("sij,sij->s", second, gram)
        return eps_g / 2, energy / 2, np.linalg.slogdet(precision)[1]

    count = cases.EXACT_SETS[examples]
    found, seconds = timed(lambda: np.hstack([averages() for _ in range(count // batch)]))
    return over_sets(count / seconds, found[0])


def many_units(seed: int, width: float, inputs: Any, labels: Any, centres: Any) -> Attempt:
    """By the normal equations. The table's own moments are not timed."""
    case, units = cases.many_units_case(width), len(centres)
    sweep, sharpness = case["sweep"], case["student"]["widths"] ** -2
    ridge = sweep["temperature"] / case["prior"]["weights"] ** 2
    lifted = np.column_stack([inputs, (inputs**2).sum(axis=1), np.ones(len(inputs))])
    exponents = sharpness * np.vstack([2 * centres.T, -np.ones(units), -(centres**2).sum(axis=1)])
    exponents[-1] -= np.log(units) / 2
    every = np.exp(lifted @ exponents)
    sigma, cross = every.T @ every / len(every), labels @ every / len(every)
    random = np.random.default_rng(seed)

    def averages() -> tuple[float, float, float]:
        rows = random.integers(len(labels), size=sweep["examples"])
        features = lifted[rows] @ exponents
        np.exp(features, out=features)
        gram, pull = features.T @ features, labels[rows] @ features
        precision = gram + ridge * np.eye(units)
        inverse = np.linalg.inv(precision)
        mean = inverse @ pull
        second = sweep["temperature"] * inverse + np.outer(mean, mean)
        eps_g = np.vdot(second, sigma) / 2 - mean @ cross + np.mean(labels**2) / 2
        return eps_g, np.vdot(second, gram) / 2 - mean @ pull, np.linalg.slogdet(precision)[1]

    found, seconds = timed(lambda: [averages() for _ in range(sweep["training_sets"])])
    return over_sets(len(found) / seconds, np.array(found)[:, 0])


def whitened(seed: int, sets: int) -> Whitened:
    gram = grams(np.random.default_rng(seed), sets, EXAMPLES)
    inverse = np.linalg.inv(gram + RIDGE * np.eye(UNITS))
    roots = np.concatenate(
        np.broadcast_arrays(np.linalg.cholesky(SIGMA), np.linalg.cholesky(gram)), axis=-1
    )
    miss = -RIDGE * inverse @ WEIGHTS
    axes = np.linalg.cholesky(TEMPERATURE * inverse)
    curvature = axes.mT @ (gram + RIDGE * np.eye(UNITS)) @ axes / TEMPERATURE
    return Whitened(curvature, axes.mT @ roots, np.einsum("si,sij->sj", miss, roots))


def measure(positions: Any, slope: Any, origin: Any) -> Any:
    """(ε, E) along a last axis, in NumPy or JAX."""
    return ((positions @ slope + origin).reshape(*positions.shape[:-1], 2, UNITS) ** 2).sum(
        axis=-1
    ) / 2


def independent_draws(seed: int) -> Attempt:
    """The limit: a fresh normal for each measurement, with no potential at all."""
    random = np.random.Generator(np.random.SFC64(seed))

    def draw() -> Any:
        _, *readouts = whitened(seed, cases.SETS)
        shape = cases.CHAINS * cases.STEPS // 500, 500, UNITS
        return [
            np.concatenate([measure(x, *one)[:, 0] for x in random.standard_normal(shape)])
            for one in zip(*readouts, strict=True)
        ]

    eps, seconds = timed(draw)
    return over_sets(np.size(eps) / seconds, np.mean(eps, axis=1))


def emcee_ess(seed: int) -> Attempt:
    """Differential evolution, its best move on a Gaussian, started in equilibrium on a few sets."""
    import emcee

    def sample(curvature: Any, slope: Any, origin: Any) -> Any:
        walkers, move = 4 * UNITS, emcee.moves.DEMove()
        sampler = emcee.EnsembleSampler(
            walkers, UNITS, lambda x: -np.vecdot(x @ curvature, x) / 2, moves=move, vectorize=True
        )
        sampler.run_mcmc(np.random.default_rng(seed).normal(size=(walkers, UNITS)), 400, thin_by=5)
        return measure(sampler.get_chain(), slope, origin)[..., 0].T

    draws, seconds = timed(lambda: [sample(*one) for one in zip(*whitened(seed, 4), strict=True)])
    return over_sets(sum(map(effective_samples, draws)) / seconds, np.mean(draws, axis=(1, 2)))
