"""Training for some time, written as a sum of ridge fits to the same set.

On a set with the curvature H = Ψ'Ψ/P, the weights at time t are Gaussian, with the mean
kept(H) w(0) + gained(H) Ψ'y/P and the covariance variance(H). Each of those three functions of one
number x ≥ 0 is fitted here by a sum of poles, Σ c / (x + p), and a pole is a fit with the ridge Pp.
So whatever theory knows of ridge fits, it knows of training in time.

This inverts a Laplace transform, as Talbot's contour does (Weideman and Trefethen, 2007). But the
poles lie on one lattice, so that all times share them, and any schedule can be fitted too.
"""

import cmath
import math
from typing import NamedTuple

import numpy as np

from theory.no_answer import NoAnswer
from theory.ornstein_uhlenbeck import Course

_PER_DECADE = 4
_ANGLE = math.radians(75)  # nearer the real axis the sums cancel, and further off they fit badly
_BELOW, _ABOVE, _MOST_ABOVE = 2, 6, 62  # poles on each side of the slowest rate that matters
_TOLERANCE = 3e-5
ENDLESS = 60 * _PER_DECADE  # the level of a ridge so large that the fit stays at its prior mean


class Expansion(NamedTuple):
    """Coefficients by the level of their pole. Each sum also has the conjugate of every term.

    Attributes:
        of_labels: The mean is these times the ridge fits to the labels, and they add up to 1 ...
        of_start: ... plus these times the fits to labels of 0, with w(0) as the prior's mean.
        of_variance: The covariance is these times (H + p)⁻¹.
        error_of_mean: The largest, as a share of what a mode has to learn or to forget.
        error_of_variance: The largest in x variance(x).
    """

    of_labels: dict[int, complex]
    of_start: dict[int, complex]
    of_variance: dict[int, complex]
    error_of_mean: float = 0.0
    error_of_variance: float = 0.0


def pole_at(level: int) -> complex:
    """A point of the lattice."""
    return cmath.rect(10 ** (level / _PER_DECADE), _ANGLE)


def slowest_rate(course: Course) -> float:
    """About 1/t + λ/P: a mode with less curvature has hardly learnt. At t = 0 it is endless."""
    gained = course.relax(np.zeros(1)).gained.item()
    return min(1 / gained if gained else math.inf, abs(pole_at(ENDLESS)))


def expand(course: Course) -> Expansion:
    """With nine poles, or as many more as the last changes of a schedule need."""
    slowest = slowest_rate(course)
    middle = round(_PER_DECADE * math.log10(slowest))
    if middle + _MOST_ABOVE >= ENDLESS:  # nothing has happened yet
        whole = {ENDLESS: 0.5 + 0j}
        return Expansion(whole, whole, {ENDLESS: course.deviation**2 * pole_at(ENDLESS) / 2})

    for above in range(_ABOVE, _MOST_ABOVE + 1, 2):
        levels = range(middle - _BELOW - (above > _ABOVE) * 2, middle + above + 1)
        poles = np.array([pole_at(level) for level in levels]) / slowest
        # In units of the slowest rate, and times 1 + x, every function is of one size throughout.
        x = np.append(0, np.logspace(-3, 4 + above / _PER_DECADE, 12 * len(poles) + 100))
        kept, gained, _, variance = course.relax(slowest * x)
        wanted = (1 + x[:, None]) * np.column_stack([slowest * gained, kept, variance])
        terms = (1 + x[:, None]) / (x[:, None] + poles)
        design = 2 * np.hstack([terms.real, -terms.imag])
        found = np.linalg.lstsq(design, wanted, rcond=1e-10)[0]
        errors = np.abs(design @ found - wanted).max(axis=0)
        if (errors <= _TOLERANCE * np.maximum(np.abs(wanted).max(axis=0), [1, 1, 0])).all():
            real, imaginary = np.split(found, 2)
            of_gained, of_kept, of_variance = (real + 1j * imaginary).T
            return Expansion(
                of_labels=dict(zip(levels, of_gained, strict=True))
                | {ENDLESS: 0.5 - of_gained.real.sum()},
                of_start=dict(zip(levels, of_kept / poles, strict=True)),
                of_variance=dict(zip(levels, slowest * of_variance, strict=True)),
                error_of_mean=errors[:2].max(),
                error_of_variance=slowest * errors[2],
            )
    raise NoAnswer("the schedule changed too shortly before this time")
