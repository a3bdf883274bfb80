"""A quasi-Monte Carlo rule over inputs from N(0, I), which is made to suit some Gaussian units."""

import numpy as np
from scipy.special import ndtri

from theory.arrays import Array
from theory.inputs import widened_variance


def importance_sample(centres: Array, widths: Array, count: int) -> tuple[Array, Array]:
    """Sobol points from a mixture, weighted to the Gaussian density of eq. 2.

    Half come from a wider Gaussian, since leverage lives in the tails. A quarter come from p(x)
    itself, and a quarter from φ_i² p(x), so that narrow and far units are reached.
    """
    from scipy.spatial.distance import cdist  # slow to import, and a simulation needs neither
    from scipy.stats import qmc

    units, inputs = centres.shape
    quarter = count // 4
    pull = 4 / widths**2
    wide = widened_variance(inputs)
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
