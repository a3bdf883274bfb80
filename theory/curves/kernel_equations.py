"""The cavity equations written with a kernel on N nodes, in place of a basis's features.

They are those of `cavity_equations`, for any `Occupation` of the nodes. With the weight w that a
node has in the mean fit, its leverage h on the sets that it is not in, and B = (K + λ/w)⁻¹,

    h_i = 1 / λB_ii - 1 / w_i
    Q_i = ((By)_i / B_ii)² + Σ_(j≠i) (B_ij / B_ii)² [v_j (Q_j + s²) / w_j² + s²]

where Q is a node's mean squared miss on those sets (Malzahn and Opper, 2003).
"""

from typing import NamedTuple

import numpy as np

from theory.arrays import Array
from theory.cholesky import Cholesky, InverseFactor, multiply
from theory.curves.fixed_point import fixed_point
from theory.curves.occupations import Occupation
from theory.no_answer import NoAnswer
from theory.populations.population import MOST_ROUNDING, ROUNDING
from theory.students.endless import EndlessNetwork, KernelNodes

UNRESOLVED = "float64 cannot resolve the modes of the kernel that so many examples would fix"
_TOLERANCE = 1e-3  # in any leverage. Their mean is then far closer than the nodes allow


class LeftOut(NamedTuple):
    """For each node, on the sets that it is not in."""

    misses: Array  # Q
    own: Array  # T h, which is the thermal variance of the output


def solve(
    student: EndlessNetwork,
    nodes: KernelNodes,
    occupation: Occupation,
    temperature: float,
    guess: Array | float,
) -> LeftOut:
    """The solution, given a guess at `own`."""
    variance, size = student.prior**2, len(nodes)

    def update(logs: Array) -> tuple[Array, tuple[Array, InverseFactor]]:
        ridges = 1 / (occupation.rate * occupation.counts(temperature, np.exp(logs)))
        covariance = np.multiply(variance, nodes.kernel, order="C")
        covariance[np.diag_indices(size)] += ridges
        if (factor := Cholesky(covariance)).rank < size:
            raise NoAnswer(UNRESOLVED)
        root = factor.inverted()
        (precisions,) = root.precisions([size])
        if not ROUNDING * variance * precisions.sum() < MOST_ROUNDING:
            raise NoAnswer(UNRESOLVED)
        own = np.maximum(1 / precisions - ridges, ROUNDING * ridges)
        return np.log(own), (own, root)

    own, root = fixed_point(update, np.log(np.broadcast_to(guess, size)), _TOLERANCE)
    pulls = root.lower.T @ multiply(root.lower, nodes.labels.copy())
    couplings = root.inverse()
    squares = couplings.diagonal() ** 2
    np.fill_diagonal(couplings, 0.0)
    couplings = (couplings + couplings.T) ** 2 / squares[:, None]

    with np.errstate(divide="ignore", invalid="ignore"):
        counts = occupation.counts(temperature, own)
        spreads = occupation.covariances(temperature, own, own) / (occupation.rate * counts**2)
    spreads[np.isinf(counts)] = 0.0  # at T = 0, of a node that is in every set
    given = np.vecdot(pulls, pulls) / squares + student.noise**2 * (couplings @ (1 + spreads))

    def with_scatter(misses: Array) -> tuple[Array, Array]:
        image = given + couplings @ (spreads * misses)
        return image, image

    return LeftOut(fixed_point(with_scatter, given, is_linear=True), own)
