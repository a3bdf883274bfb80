"""A population's quadrature nodes, in the coordinates in which a basis is white."""

from typing import NamedTuple

import numpy as np

from theory.networks import Array, activations
from theory.populations.population import ROUNDING, Population

_GOOD, _ACCEPTABLE = 0.025, 0.05  # rms error in the eigenvalues of E[zz'], which are all 1
_RESOLVED = 1e4 * ROUNDING


class Spectrum(NamedTuple):
    """ε(a) = ε₀ + |scales * (directions' a) - goal|² / 2. The eigenvalues η of Σ are scales²."""

    scales: Array
    directions: Array
    goal: Array


class Nodes(NamedTuple):
    """E[g] ≈ weights @ g, over the whitened features z (E[zz'] = I) and the best residual r."""

    weights: Array
    features: Array
    residuals: Array
    resolved: Array  # the directions of the spectrum that `features` holds; rounding hides the rest


def whitened_nodes(
    population: Population,
    centres: Array,
    widths: Array,
    *,
    spectrum: Spectrum,
    norms: Array,
    realizable: bool,
) -> Nodes | None:
    """The coarsest nodes that reproduce a basis's known second moments, if any do."""
    scales, directions, goal = spectrum
    resolved = scales > np.maximum(_RESOLVED * (norms @ np.abs(directions)), 1e-150)
    if not resolved.any():
        return None
    whitening = directions[:, resolved] / (scales[resolved] * len(centres) ** 0.5)
    mismatch = np.inf
    for rule in population.quadratures(centres, widths):
        features = activations(rule.inputs, centres, widths) @ whitening
        variances, axes = np.linalg.eigh(features.T * rule.weights @ features)
        mismatch = np.sqrt(np.mean((variances - 1) ** 2))
        if mismatch < _GOOD:
            break
    if not mismatch < _ACCEPTABLE:
        return None

    # Make the known moments exact, E[zz'] = I and E[zr] = 0, so that the large-P limit is too.
    residuals = np.zeros(len(features))
    if not realizable:
        residuals = rule.labels - features @ goal[resolved]
    features = features @ (axes / np.sqrt(variances)) @ axes.T
    residuals -= features @ (rule.weights * residuals @ features)
    return Nodes(rule.weights, features, residuals, resolved)
