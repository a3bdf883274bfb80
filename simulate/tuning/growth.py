"""How the error of a tuned network falls with more rows, by its own Gaussian process.

The process's variance for a label, given the others, needs no labels and is smooth in the number of
rows. Its part above the noise is taken to fall as a power of that number.
"""

import math
from typing import NamedTuple

import numpy as np

from simulate.tuning.process import MOST_ROWS, Process, Sample, left_out
from theory.arrays import Array

_NOTHING = 1e-15  # of the prior's variance, which is what rounding leaves


class Growth(NamedTuple):
    """The squared error with f times the rows is (1 - unlearnt) + unlearnt × f⁻ᵇ of today's.

    Attributes:
        unlearnt: The share of today's squared error that is not noise.
        exponent: b.
    """

    unlearnt: float
    exponent: float


def growth_of(inputs: Array, process: Process) -> Growth:
    """From the variances on the first rows, and on each half of those.

    What the linear part adds falls as 1/P, and the rest by a power of its own, which may be far
    slower. The one exponent is that which gives their sum at ten times the rows.
    """

    def above_the_noise(rows: Array, of: Process) -> float:
        variances = left_out(Sample(rows, np.ones(len(rows))), of)[1]
        return max(variances.mean() - process.ridge, _NOTHING)

    some, units_alone = inputs[:MOST_ROWS], process._replace(linear=0.0)
    of_units = above_the_noise(some, units_alone)
    of_the_line = max(above_the_noise(some, process) - of_units, 0.0)
    halves = [above_the_noise(part, units_alone) for part in (some[::2], some[1::2]) if len(part)]
    exponent = max(math.log2(np.mean(halves) / of_units), 0.0)

    def unlearnt(rows: int) -> float:
        times = rows / len(some)
        return of_units * times**-exponent + of_the_line / times

    now, later = unlearnt(len(inputs)), unlearnt(10 * len(inputs))
    return Growth(now / (now + process.ridge), math.log10(now / later))
