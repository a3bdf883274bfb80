"""A population's quadrature nodes, in the coordinates in which a basis is white."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from theory.curves.prediction import NoAnswer
from theory.fixed_basis import FixedBasis
from theory.networks import Array, activations
from theory.populations.population import ROUNDING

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
    mismatch = np.inf
    for rule in basis.population.quadratures(basis.centres, basis.widths):
        features = activations(rule.inputs, basis.centres, basis.widths) @ whitening
        variances, axes = np.linalg.eigh(features.T * rule.weights @ features)
        mismatch = np.sqrt(np.mean((variances - 1) ** 2))
        if mismatch < _GOOD:
            break
    if not mismatch < _ACCEPTABLE:
        return None

    # Make the known moments exact, E[zz'] = I and E[zr] = 0, so that the large-P limit is too.
    residuals = np.zeros(len(features))
    if not basis.realizable:
        residuals = rule.labels - features @ goal[resolved]
    features = features @ (axes / np.sqrt(variances)) @ axes.T
    residuals -= features @ (rule.weights * residuals @ features)
    return Nodes(rule.weights, features, residuals, resolved)
