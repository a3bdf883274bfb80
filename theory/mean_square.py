"""The mean of squared errors on a table's rows, and its error bar."""

import math

import numpy as np
from scipy.special import chdtri, ndtri, stdtrit

from theory.arrays import Array

FEWEST_BLOCKS = 10  # whose scatter measures an error bar
TOO_FEW = f"under {FEWEST_BLOCKS} independent rows, groups or stretches of time were tested"
_TAIL = 0.025


def mean_square(squares: Array, blocks: Array) -> tuple[float, float]:
    """The mean, and its standard error.

    Blocks of rows are taken to be independent, and the rows of one block are not. A table
    that lacks the rare large errors has both a low mean and a small scatter. So the mean is taken
    to be a χ² variable with the degrees of freedom that its scatter implies (Satterthwaite, 1946),
    and the error is widened until two of it reach the upper end of that 95% interval of the RMSE.
    With too few blocks it is NaN.

    Args:
        blocks: A number from 0 for each square.
    """
    mean, sizes = float(squares.mean()), np.bincount(blocks)
    sums = np.bincount(blocks, squares)[sizes > 0]
    if len(sums) < FEWEST_BLOCKS:
        return mean, math.nan
    error = math.sqrt(len(sums) * np.var(sums - mean * sizes[sizes > 0], ddof=1)) / len(squares)
    if not error > 1e-9 * abs(mean) > 0:
        return mean, error
    error *= stdtrit(len(sums) - 1, _TAIL) / ndtri(_TAIL)  # as the scatter is itself measured
    freedom = 2 * (mean / error) ** 2
    highest = math.sqrt(freedom / chdtri(freedom, 1 - _TAIL))
    return mean, 2 * mean * (highest - 1) / ndtri(1 - _TAIL)
