"""What the learning curves need to know of a student that is linear in its parameters."""

import math
import threading
from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property
from operator import itemgetter

import cachetools
import numpy as np
from scipy.linalg import lapack

from theory.arrays import Array
from theory.basis import Basis
from theory.no_answer import Diverges
from theory.populations.population import ROUNDING
from theory.students.regression import Regression
from theory.students.whitening import (
    Modes,
    Refinements,
    least_resolved,
    whitened_nodes,
)

_KEPT_FLOATS = 2**26
_MOST_KEPT = 12  # bases: a table's own and its five folds', for each of two experiments
_FEW_MODES, _MOST_BLUR = 128, 1e-2


class LinearModel(Regression):
    """f = a·ψ(x), with a prior N(0, prior²) on each a, and ε(a) = floor + |factor @ a - goal|² / 2.

    Attributes:
        functions: The units that its features are made from.
        rank: How many of its features are distinct, which is the k of eq. 18.
        realizable: Whether some parameters copy the target exactly.
        certain: Whether `floor` is ε₀, and the factor's least scale has digits.
    """

    functions: Basis
    factor: Array
    goal: Array
    rank: int
    realizable: bool
    certain: bool

    @abstractmethod
    def features(self, inputs: Array) -> Array:
        """ψ, with a row for each row of inputs."""

    def along(self, directions: Array) -> Callable[[Array], Array]:
        """What gives the `features` times this matrix."""
        return lambda inputs: self.features(inputs) @ directions

    def objection(self, curve: str) -> str:
        return "" if self.certain else self.doubt

    def require_enough_examples(self, examples: float, temperature: float) -> None:
        """Within one example of P = k an unregularised fit has no mean, for any features."""
        rank = self.rank
        if self.flat and examples <= rank + 1:
            raise Diverges(f"a flat prior needs P > k + 1 = {rank + 1}")
        if temperature == 0 and self.unexplained > 0 and abs(examples - rank) <= 1:
            raise Diverges(f"at T = 0 the fit is unbounded within one example of P = k = {rank}")

    @property
    def dimension(self) -> int:
        """How many parameters it has."""
        return self.factor.shape[1]

    @property
    def eps_0(self) -> float:
        """The least ε of any weights (eq. 15): exactly 0 if realizable, NaN if not certain."""
        return self.floor if self.certain or self.realizable else math.nan

    @property
    def peak(self) -> int:
        return self.rank

    @property
    def flat(self) -> bool:
        """Whether the prior is flat."""
        return self.prior == math.inf

    @cached_property
    def norms(self) -> Array:
        """What the rounding of each feature is relative to: E[ψ_i²]^(1/2), unless terms cancel."""
        return np.hypot.reduce(self.factor, axis=0, initial=0.0)

    @cached_property
    def spectrum(self) -> Modes:
        """Jacobi's SVD of the pivoted factor, which keeps the digits of even the least scale.

        It is slow for many units. The usual SVD then serves, if it blurs no mode that stands clear
        of the features' own rounding.
        """
        if not self.factor.size:
            return Modes(np.zeros(0), np.zeros((self.dimension, 0)), np.zeros(0))
        if self.dimension > _FEW_MODES:
            mixing, scales, rows = np.linalg.svd(self.factor, full_matrices=False)
            modes = Modes(scales, rows.T, mixing.T @ self.goal)
            least = np.maximum(scales, least_resolved(modes, self.norms)).min()
            if ROUNDING * scales[0] < _MOST_BLUR * least:
                return modes
        scales, directions, mixing, work, _, failed = lapack.dgejsv(self.factor.T, joba=2, jobp=1)
        if failed:
            raise FloatingPointError("the singular values of the overlaps did not converge")
        return Modes(scales * (work[0] / work[1]), directions, mixing.T @ self.goal)

    @property
    def kappa(self) -> float:
        """κ = E[h²]/k - 1, from the leverage h = ψ'Σ⁻¹ψ. Eq. 18 needs P ≫ κ. NaN if unknown."""
        return self._leverage_moments[0] - 1

    @property
    def t_eff(self) -> float:
        """T_eff = E[r²h]/k + s², where r is the best student's residual. NaN if unknown.

        It is the temperature that the labels' misfit and noise amount to. Eq. 18 needs T ≫ T_eff.
        """
        return self._leverage_moments[1] + self.noise**2

    @cached_property
    def _leverage_moments(self) -> tuple[float, float]:
        return self._measure_leverage()

    def _measure_leverage(self) -> tuple[float, float]:
        """E[h²]/k and E[r²h]/k."""
        found = best_sound = math.nan, math.nan
        for nodes in nodes_of(self) if self.certain else ():
            if not nodes.resolved.all():
                break
            leverage = np.einsum("ij,ij->i", nodes.features, nodes.features)
            weights = nodes.weights * leverage / self.rank
            coarser, found = found, (float(weights @ leverage), float(weights @ nodes.residuals**2))
            # κ only corrects a first order, and lives far out in the tails.
            if nodes.agree(coarser[0], found[0], leniency=2) and nodes.agree(coarser[1], found[1]):
                return found
            if nodes.sound:
                best_sound = found
        return best_sound


def nodes_of(basis: LinearModel) -> Refinements:
    """The nodes on which averages with no closed form are taken, the coarsest first."""
    return _kept_nodes(basis)[0]


@cachetools.cached(
    cachetools.LRUCache(_KEPT_FLOATS, itemgetter(1)), condition=threading.Condition()
)
def _kept_nodes(basis: LinearModel) -> tuple[Refinements, int]:
    """With their size, as they are too large for every basis to keep its own.

    A distribution's may grow to any size. Those of a table's folds are all wanted at each point.
    """
    nodes = Refinements(
        lambda: whitened_nodes(
            basis.population.quadratures(basis.functions),
            basis.along,
            spectrum=basis.spectrum,
            norms=basis.norms,
            realizable=basis.realizable,
        )
    )
    floats = basis.population.size * basis.dimension
    return nodes, int(np.clip(floats, _KEPT_FLOATS / _MOST_KEPT, _KEPT_FLOATS / 2))
