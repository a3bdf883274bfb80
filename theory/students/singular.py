"""The learning coefficients that are known, for a network whose units move."""

import math


def known_rlct(*, spare_units: int, prior_on_centres: float, width: float) -> float:
    """For one input from N(0, 1), units of one fixed width, and a target of one such unit.

    The moments of the units' centres must match the target's, which is a singularity of the
    Vandermonde type. Aoyagi (2010) found its coefficient for a mixture of H normal densities. With
    i the largest whole number such that i(i + 1) ≤ 2H, and ½ more for the free sum of the weights,

        L = ½ + (i(i + 1) + 2H) / 4(i + 1),    which is 1, 5/4, 3/2, 5/3, 11/6, ...

    A spare unit can also leave the data, at a cost of about (width² + 4) / 4c² under a prior of
    deviation c on its centre. Where that is the cheaper way, no value is known, and this is NaN.
    """
    units = spare_units + 1
    order = (math.isqrt(8 * units + 1) - 1) // 2
    if spare_units and width**2 + 4 < prior_on_centres**2:  # than the first spare unit's ¼
        return math.nan
    return 1 / 2 + (order * (order + 1) + 2 * units) / (4 * (order + 1))
