"""The mean predictor on the first P examples of one set, for several P at once.

With K + λ = LL' and M = L⁻¹, the mean at x is the sum of the first P terms of (Mk)_i (My)_i. Every
error is quadratic in the labels y, so it can also be averaged over the targets of a process.
"""

from abc import ABC, abstractmethod

import numpy as np

from simulate.models.endless.kernels import among, between
from theory.arrays import Array
from theory.cholesky import Cholesky, InverseFactor, leading_sums, multiply
from theory.populations.population import ROUNDING
from theory.students.endless import TargetProcess


class Fit(ABC):
    """Arrays have a row for each size P. With A = (K + λ)⁻¹ on so many examples:

    Attributes:
        root: M.
        squared_weights: (Ay)², where Ay are the weights of the mean's units on the examples.
        misfit: y'Ay.
    """

    root: InverseFactor
    squared_weights: Array
    misfit: Array

    @abstractmethod
    def squared_misses(self, inputs: Array, labels: Array, whitened: Array) -> Array:
        """(mean - target)² at some test inputs, given Mk with a column for each."""

    @abstractmethod
    def rounding(self, squared_miss: Array) -> Array:
        """About what rounding adds to a mean squared miss of this size."""


class FitToLabels(Fit):
    """The fit to given labels, which have a row for each size, or one row for all."""

    def __init__(self, factor: Cholesky, sizes: Array, labels: Array) -> None:
        self.root = factor.inverted()
        is_seen = np.arange(factor.rank) < sizes[:, None]
        self._whitened = np.where(is_seen, labels[:, : factor.rank] @ self.root.lower.T, 0.0)
        self.squared_weights = (self._whitened @ self.root.lower) ** 2
        self.misfit = np.vecdot(self._whitened, self._whitened)

    def squared_misses(self, inputs: Array, labels: Array, whitened: Array) -> Array:
        return (self._whitened @ whitened - labels) ** 2

    def rounding(self, squared_miss: Array) -> Array:
        return 2 * ROUNDING * np.sqrt(self.squared_weights.sum(axis=1) * squared_miss)


class FitToProcess(Fit):
    """The average over targets and noise, in which My has the covariance G = M(C + s²)M'.

    For any v, the mean square of v·My is v'Gv. Its first P terms are those of Σ v_i (Hv)_i, where
    H is G's diagonal plus twice what lies under it.
    """

    def __init__(
        self, factor: Cholesky, sizes: Array, inputs: Array, process: TargetProcess
    ) -> None:
        self._sizes, self._variance = sizes, process.variance
        self._units = process.unit.at(inputs[: factor.rank])
        folded = factor.whiten(among(self._units, process.variance, diagonal=process.noise**2))
        self.misfit = np.cumsum(folded.diagonal())[sizes - 1]
        folded *= 2
        folded[np.diag_indices_from(folded)] /= 2
        self._folded = folded
        self.root = factor.inverted()
        self.squared_weights = self._mean_squares(self.root.lower)

    def squared_misses(self, inputs: Array, labels: Array, whitened: Array) -> Array:
        """c(x, x) - 2 k'Ac + k'A(C + s²)Ak."""
        of_target = multiply(self.root.lower, between(self._units, inputs, self._variance))
        shared = leading_sums(whitened, of_target, self._sizes)
        return self._variance - 2 * shared + self._mean_squares(whitened)

    def rounding(self, squared_miss: Array) -> Array:
        return ROUNDING * self._variance * np.sqrt(self._sizes)

    def _mean_squares(self, columns: Array) -> Array:
        return leading_sums(columns, multiply(self._folded, columns.copy()), self._sizes)
