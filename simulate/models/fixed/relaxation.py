"""Langevin training of a fixed basis on a set, which is an Ornstein-Uhlenbeck process.

With A = (Ψ'Ψ + λ)/P, the weights are Gaussian at every time, with the mean and covariance

    m(t) = e^(-At) m(0) + A⁻¹ (1 - e^(-At)) Ψ'y / P
    C(t) = e^(-At) C(0) e^(-At) + (T/P) A⁻¹ (1 - e^(-2At))

The modes come from the singular values of the set's R, which keep twice the digits that A would.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from simulate.models.fixed.closed_form import Averages, blank_averages
from simulate.models.fixed.expansion import Errors, Expansion
from theory.arrays import Array
from theory.ornstein_uhlenbeck import Course


def averages_in_time(
    expansion: Expansion, errors: Errors, statistics: Array, courses: Iterable[Course]
) -> Iterator[Averages]:
    """`eps`, `energy` and what bounds their rounding, at the end of each course."""
    units = len(expansion.reference)
    left, scales, modes = np.linalg.svd(statistics[:, :units, :units])
    residuals = np.vecdot(left.mT, statistics[:, None, :units, units])
    unfitted = statistics[:, units, units] ** 2
    reference = modes @ expansion.reference
    outputs = modes @ errors.factor.mT
    gains = np.vecdot(outputs, outputs)
    mode_sizes, output_sizes = np.abs(modes) @ expansion.norms, np.sqrt(gains)
    # A singular value is only known to a rounding of the largest, so each force is too.
    force_scale = scales[:, 0] * np.linalg.norm(residuals, axis=1)

    for course in courses:
        examples = course.examples
        curvatures = scales**2 / examples
        kept, gained, pulled, variances = course.relax(curvatures)
        first = modes @ (course.weights - expansion.reference)
        means = kept * first + gained * scales * residuals / examples - pulled * reference
        misses = np.vecdot(outputs.mT, means[:, None]) + errors.offset
        unlearnt = scales * means - residuals
        sizes = np.vecdot(np.abs(means) + np.sqrt(variances), mode_sizes)
        yield blank_averages(len(statistics))._replace(
            eps=(np.vecdot(misses, misses) + np.vecdot(gains, variances)) / 2,
            energy=(np.vecdot(unlearnt, unlearnt) + np.vecdot(scales**2, variances) + unfitted) / 2,
            condition=np.sqrt(curvatures[:, 0] * gained[:, -1] + pulled[:, -1]),
            magnitude=sizes + force_scale / examples * np.vecdot(output_sizes, gained),
        )
