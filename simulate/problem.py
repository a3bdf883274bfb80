"""What a spec's training sets all share, worked out once."""

import functools
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from threadpoolctl import ThreadpoolController

from simulate.experiment import Prior, Spec, Student, Target
from simulate.fixed.frame import Frame, frame_of
from theory.fixed_basis import FixedBasis

if TYPE_CHECKING:
    from theory.optimum import Fit


@dataclass(frozen=True)
class FixedProblem:
    basis: FixedBasis
    frame: Frame

    @property
    def eps_0(self) -> float:
        return self.basis.eps_0

    @property
    def floor(self) -> float:
        """The constant that measurements of ε leave out."""
        return self.basis.floor


@dataclass(frozen=True)
class AdaptiveProblem:
    fit: "Fit"
    floor = 0.0

    @property
    def eps_0(self) -> float:
        return self.fit.eps_0


Problem = FixedProblem | AdaptiveProblem


def problem_of(spec: Spec) -> Problem:
    return _solve(spec.student, spec.target, spec.prior)


@functools.cache
def blas() -> ThreadpoolController:
    """Work runs with one BLAS thread: more would fight the workers, and change the rounding."""
    return ThreadpoolController()


@functools.lru_cache(maxsize=8)
def _solve(student: Student, target: Target, prior: Prior) -> Problem:
    units = np.array(student.centres), np.array(student.widths)
    with blas().limit(limits=1):
        if student.adaptive:
            from theory.optimum import best_fit  # SciPy's optimisers are slow to import

            starts = min(max(16 * student.units, 32), 128)
            return AdaptiveProblem(best_fit(*units, target.rule, student.adapt, starts))
        basis = FixedBasis(*units, target.rule, prior.weights, target.noise)
        return FixedProblem(basis, frame_of(basis))
