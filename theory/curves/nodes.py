"""Quasi-Monte Carlo nodes for the averages over inputs that have no closed form."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, ndtri
from scipy.stats import qmc

from theory.curves.prediction import NoAnswer
from theory.factorisation import ROUNDING
from theory.fixed_basis import FixedBasis
from theory.networks import Array, activations, squared_distances

_COUNTS = (2**13, 2**15, 2**17)
_MAX_ENTRIES = 2**25
_GOOD, _ACCEPTABLE = 0.025, 0.05  # rms error in the eigenvalues of E[zz'], which are all 1
_RESOLVED = 1e4 * ROUNDING


class Nodes(NamedTuple):
    """E[g] ≈ weights @ g, over the whitened features z (E[zz'] = I) and the best residual r."""

    weights: Array
    features: Array
    residuals: Array
    resolved: Array  # the directions of the spectrum that `features` holds; rounding hides the rest


def nodes(basis: FixedBasis) -> Nodes:
    """Nodes that reproduce the known second moments, or NoAnswer where none were found."""
    found = _search(basis)
    if found is None:
        raise NoAnswer("the quadrature over inputs did not converge")
    return found


@lru_cache(maxsize=2)
def _search(basis: FixedBasis) -> Nodes | None:
    scales, directions, goal = basis.spectrum
    resolved = scales > np.maximum(_RESOLVED * (basis.norms @ np.abs(directions)), 1e-150)
    if not resolved.any():
        return None
    whitening = directions[:, resolved] / (scales[resolved] * basis.units**0.5)
    size = max(basis.inputs, basis.units + len(basis.target.terms.centres))
    error = np.inf
    for count in (count for count in _COUNTS if count * size <= _MAX_ENTRIES):
        points, weights = _importance_sample(basis, count)
        features = activations(points, basis.centres, basis.widths) @ whitening
        spread, axes = np.linalg.eigh(features.T * weights @ features)
        error = np.sqrt(np.mean((spread - 1) ** 2))
        if error < _GOOD:
            break
    if not error < _ACCEPTABLE:
        return None

    # Make the known moments exact, E[zz'] = I and E[zr] = 0, so that the large-P limit is too.
    residuals = np.zeros(len(points))
    if not basis.realizable:
        residuals = basis.target(points) - features @ goal[resolved]
    features = features @ (axes / np.sqrt(spread)) @ axes.T
    residuals -= features @ (weights * residuals @ features)
    return Nodes(weights, features, residuals, resolved)


def _importance_sample(basis: FixedBasis, count: int) -> tuple[Array, Array]:
    """Points from a mixture, weighted to the Gaussian density of eq. 2.

    Half come from a wider Gaussian, since leverage lives in the tails. A quarter come from p(x)
    itself, and a quarter from φ_i² p(x), so that narrow and far units are met.
    """
    inputs, quarter = basis.inputs, count // 4
    pull = 4 / basis.widths**2
    wide = 1 + min(3.0, 6 / inputs)
    means = np.vstack([np.zeros((2, inputs)), basis.centres * (pull / (1 + pull))[:, None]])
    variances = np.concatenate([[wide, 1.0], 1 / (1 + pull)])
    sizes = [2 * quarter, quarter, *map(len, np.array_split(np.arange(quarter), basis.units))]

    cube = qmc.Sobol(inputs, bits=52, rng=np.random.default_rng(0)).random(count)
    source = np.repeat(np.arange(len(sizes)), sizes)
    points = means[source] + np.sqrt(variances[source])[:, None] * ndtri(cube)
    exponents = -squared_distances(points, means) / (2 * variances) - inputs / 2 * np.log(variances)
    return points, np.exp(exponents[:, 1] - logsumexp(exponents, b=sizes, axis=1))
