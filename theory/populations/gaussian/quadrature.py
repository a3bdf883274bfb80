"""Quasi-Monte Carlo rules over Gaussian inputs."""

from collections.abc import Iterator

import numpy as np
from scipy.special import ndtri

from theory.networks import Array, Target
from theory.populations.population import Quadrature

_COUNTS = (2**11, 2**12, 2**13, 2**14, 2**15, 2**17)
_FEWEST_TRUSTED = 2**13
_MAX_ENTRIES = 2**25  # in an array over nodes


def quadratures(centres: Array, widths: Array, target: Target) -> Iterator[Quadrature]:
    """Importance samples of growing size, as many as fit in memory."""
    units, inputs = centres.shape
    columns = max(inputs, units + len(target.terms.centres))
    for count in _COUNTS:
        if count * columns <= _MAX_ENTRIES:
            points, weights = _importance_sample(centres, widths, count)
            yield Quadrature(points, target(points), weights, rough=count < _FEWEST_TRUSTED)


def _importance_sample(centres: Array, widths: Array, count: int) -> tuple[Array, Array]:
    """Sobol points from a mixture, weighted to the Gaussian density of eq. 2.

    Half come from a wider Gaussian, since leverage lives in the tails. A quarter come from p(x)
    itself, and a quarter from φ_i² p(x), so that narrow and far units are reached.
    """
    from scipy.spatial.distance import cdist  # slow to import, and a simulation needs neither
    from scipy.stats import qmc

    units, inputs = centres.shape
    quarter = count // 4
    pull = 4 / widths**2
    wide = 1 + min(3.0, 6 / inputs)
    means = np.vstack([np.zeros((2, inputs)), centres * (pull / (1 + pull))[:, None]])
    variances = np.concatenate([[wide, 1.0], 1 / (1 + pull)])
    sizes = [2 * quarter, quarter, *map(len, np.array_split(np.arange(quarter), units))]

    cube = qmc.Sobol(inputs, bits=52, rng=np.random.default_rng(0)).random(count)
    component = np.repeat(np.arange(len(sizes)), sizes)
    points = means[component] + np.sqrt(variances[component])[:, None] * ndtri(cube)
    exponents = -cdist(points, means, "sqeuclidean") / (2 * variances)
    exponents -= inputs / 2 * np.log(variances)
    densities = np.exp(exponents - exponents.max(axis=1, keepdims=True))
    return points, densities[:, 1] / (densities @ np.array(sizes, dtype=float))
